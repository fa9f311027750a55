//! `mma`: a warp's dense product of matrices in its registers.

use super::Decoder;
use crate::bits::field;
use crate::float::Format;
use crate::ptx::Parsed;
use crate::ptx::exec::Step;
use crate::ptx::program::{Dst, Src};
use crate::ptx::types::Type;
use crate::ptx::units::matrix::{Fragment, Layout, Matrix, Scale, Term, element_type};
use crate::runtime::FaultKind;

/// The rows and columns of the result, and the length of the sums.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Decoder<'_, '_> {
    pub(super) fn matrix_shape(&mut self) -> Parsed<Shape> {
        let shape = self.take(|name| {
            let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            let [m, n, k] = [m, n, k].map(|digits| digits.parse::<u16>().ok().map(usize::from));
            Some(Shape { m: m?, n: n?, k: k? })
        });
        shape.ok_or_else(|| "it needs a shape".into())
    }

    pub(super) fn element_type(&mut self) -> Parsed<Type> {
        self.take(element_type).ok_or_else(|| "a type is missing or not supported".into())
    }

    /// Takes the operation on single bits, if the multiplicands have those.
    pub(super) fn term(&mut self, multiplicand: Type) -> Parsed<Term> {
        match multiplicand.bits {
            1 if self.one_of(&["popc"]).and(self.one_of(&["and", "xor"]))? == "xor" => Ok(Term::Xor),
            64 => Ok(Term::FusedProduct),
            _ => Ok(Term::Product),
        }
    }

    pub(super) fn fragment_srcs(&mut self, fragment: Fragment) -> Parsed<Vec<Src>> {
        self.src_words(fragment.register_type(), fragment.registers(), Type::accepts)
    }

    pub(super) fn fragment_dsts(&mut self, fragment: Fragment) -> Parsed<Vec<Dst>> {
        self.dst_words(fragment.register_type(), fragment.registers(), Type::accepts)
    }
}

/// Whether sums of products of `multiplicand` can be kept as `accumulator`.
pub(super) fn accumulates(accumulator: Type, multiplicand: Type) -> bool {
    match multiplicand.format() {
        None => accumulator == Type::S32 && multiplicand.bits <= 8,
        Some(Format::F64) => accumulator == multiplicand,
        Some(Format::F32) => false,
        Some(_) => matches!(accumulator.format(), Some(Format::F16 | Format::F32)),
    }
}

/// The scale factors of a matrix's blocks, and which bytes of which lanes hold them (PTX ISA 9.1, "Block Scaling").
#[derive(Clone, Copy)]
struct BlockScales {
    format: Scale,
    blocks: usize,
    data: Src,
    byte: Src,
    lane: Src,
}

impl BlockScales {
    fn decode(d: &mut Decoder, kind: &str) -> Parsed<[BlockScales; 2]> {
        let format = if d.one_of(&["ue8m0", "ue4m3"])? == "ue8m0" { Scale::Ue8m0 } else { Scale::Ue4m3 };
        let blocks = match d.any_of(&["scale_vec::1X", "scale_vec::2X", "scale_vec::4X"]) {
            Some(name) => usize::from(name.as_bytes()["scale_vec::".len()] - b'0'),
            None if kind == "kind::mxf8f6f4" => 1,
            None => 2,
        };
        let mut operands = || {
            let data = d.src(Type::B32)?;
            let selectors = d.src_words(Type::B16, 2, Type::accepts)?;
            Ok::<_, String>(BlockScales { format, blocks, data, byte: selectors[0], lane: selectors[1] })
        };
        Ok([operands()?, operands()?])
    }

    fn apply(self, step: &Step, matrix: &mut Matrix) -> Result<(), FaultKind> {
        let data = step.registers(&[self.data])[0];
        let first_byte = step.get(self.byte) as usize;
        let first_lane = step.get(self.lane) as usize * (matrix.rows() / 8);
        if !first_byte.is_multiple_of(self.blocks) || first_byte >= 4 || first_lane >= 4 {
            return Err(FaultKind::Undefined("a selector of the scale factors is out of range".into()));
        }
        matrix.scale_blocks(self.blocks, |row, block| {
            let word = data[row % 8 * 4 + first_lane + row / 8];
            Ok(self.format.value(field(word, 8 * (first_byte + block) as u32, 8) as u8))
        })
    }
}

pub(super) fn multiply(d: &mut Decoder) -> Parsed<()> {
    d.sync_aligned()?;
    if d.any_of(&["sp", "sp::ordered_metadata"]).is_some() {
        return Err("sparse matrices are not supported".into());
    }
    let Shape { m, n, k } = d.matrix_shape()?;
    let kind = d.any_of(&["kind::f8f6f4", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"]);
    let in_bytes =
        |ty: Type| if kind.is_some_and(|kind| kind.ends_with("f8f6f4")) { Type { bits: 8, ..ty } } else { ty };
    let result = d.element_type()?;
    let a = in_bytes(d.element_type()?);
    let b = in_bytes(d.element_type()?);
    let c = d.element_type()?;
    if (m, k, a.bits) == (8, 4, 16) {
        return Err("Volta's shape for `.f16` is not supported".into());
    }
    d.one_of(&["row"]).and(d.one_of(&["col"]))?;
    let saturates = result == Type::S32 && d.flag("satfinite");
    let term = d.term(a)?;
    let bits_along_k = k * a.bits as usize;
    let is_known_depth =
        if a.bits == 64 { [256, 512, 1024].contains(&bits_along_k) } else { [128, 256].contains(&bits_along_k) };
    let is_known_shape = [8, 16].contains(&m) && n == 8 && is_known_depth;
    if a.bits != b.bits || !is_known_shape || !accumulates(result, a) || !accumulates(c, b) {
        return Err("these types do not go with this shape".into());
    }
    let result = Fragment::new(Layout::Accumulator, result, m, n);
    let operands = [
        Fragment::new(Layout::Multiplicand, a, m, k),
        Fragment::new(Layout::Multiplicand, b, n, k),
        Fragment::new(Layout::Accumulator, c, m, n),
    ];
    let dsts = d.fragment_dsts(result)?;
    let srcs = [d.fragment_srcs(operands[0])?, d.fragment_srcs(operands[1])?, d.fragment_srcs(operands[2])?];
    let scales = kind.filter(|_| d.flag("block_scale")).map(|kind| BlockScales::decode(d, kind)).transpose()?;
    d.full_warp(Vec::new(), move |step| {
        let [mut a, mut b, mut accumulators] =
            [0, 1, 2].map(|index| operands[index].read(&step.registers(&srcs[index])));
        if let Some([for_a, for_b]) = scales {
            for_a.apply(step, &mut a)?;
            for_b.apply(step, &mut b)?;
        }
        accumulators.accumulate(&a, &b, term);
        step.set_registers(&dsts, &result.write(&accumulators, saturates));
        Ok(())
    })
}
