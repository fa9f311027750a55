//! The matrix instructions, MFMA and WMMA, and where their elements lie among a wave's lanes.
//!
//! Each computes `D = A * B + C` for some blocks side by side, with `A` of `size` by `depth`. See "General input and
//! output layout" in the CDNA3 manual, and "Matrix Element Storage in VGPRs" in the RDNA manuals.

use super::Isa::*;
use super::narrow;
use super::{Cell, Generation, Isa, Key, NO, Opcodes, key, only, since, until};
use crate::float::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float(Format),
    /// An `f32` of which only the upper 19 bits count.
    Truncated,
    /// Of this many bits.
    Integer(u32),
}

impl Element {
    pub fn width(self) -> u32 {
        match self {
            Self::Float(format) => format.width(),
            Self::Truncated => 32,
            Self::Integer(width) => width,
        }
    }
}

#[derive(Debug)]
pub struct MatrixOpcode {
    /// Its name is only the part that gives the multiplicands' type.
    pub key: Key,
    pub size: usize,
    pub depth: usize,
    pub blocks: usize,
    pub multiplicands: [Element; 2],
    /// How long it occupies the matrix unit, in passes of four cycles: on gfx90a or gfx11, and on their successors.
    passes: [u64; 2],
    pub accumulator: Element,
    /// Whether the instruction's fields choose each multiplicand's type, from [`CHOSEN_MULTIPLICANDS`].
    pub chooses_multiplicands: bool,
    /// Whether only two of each four steps of `A` are stored.
    pub is_sparse: bool,
    /// The type of `C`, where it is not that of `D`.
    addend: Option<Element>,
}

const F16: Element = Element::Float(Format::F16);
const BF16: Element = Element::Float(Format::BF16);
const F32: Element = Element::Float(Format::F32);
const F64: Element = Element::Float(Format::F64);
const FP8: Element = Element::Float(narrow::FP8);
const BF8: Element = Element::Float(narrow::BF8);
const I4: Element = Element::Integer(4);
const I8: Element = Element::Integer(8);

/// By the value of `cbsz` for `A`, and of `blgp` for `B` (CDNA4 ISA, "8-bit and Smaller Matrix Operations and Layouts").
pub const CHOSEN_MULTIPLICANDS: [Format; 5] = [Format::E4M3, Format::E5M2, Format::E2M3, Format::E3M2, Format::E2M1];

/// How many steps of a line share one scale (CDNA4 ISA, "Block Scaled Matrices").
const SCALED_STEPS: usize = 32;

const fn row(name: &'static str, opcodes: Opcodes, shape: [usize; 3], of: Element, passes: [u64; 2]) -> MatrixOpcode {
    let accumulator = match of {
        Element::Integer(_) => Element::Integer(32),
        Element::Float(Format::F64) => F64,
        _ => F32,
    };
    let [size, depth, blocks] = shape;
    let key = key(name, opcodes);
    let multiplicands = [of; 2];
    MatrixOpcode {
        key,
        size,
        depth,
        blocks,
        multiplicands,
        passes,
        accumulator,
        chooses_multiplicands: false,
        is_sparse: false,
        addend: None,
    }
}

/// The shape is the size, the depth and the blocks.
const fn mfma(name: &'static str, opcode: Cell, shape: [usize; 3], of: Element, passes: [u64; 2]) -> MatrixOpcode {
    row(name, [since(Gfx908, opcode), NO, NO, NO], shape, of, passes)
}

const fn wmma(name: &'static str, [gfx11, gfx12]: [Cell; 2], of: Element, passes: [u64; 2]) -> MatrixOpcode {
    row(name, [NO, NO, gfx11, only(Gfx1200, gfx12)], [16, 16, 1], of, passes)
}

/// CDNA3 and CDNA4 ISAs, "SMFMA VALU Opcodes".
const fn smfmac(name: &'static str, opcode: Cell, size: usize, depth: usize, of: Element) -> MatrixOpcode {
    mfma(name, since(Gfx942, opcode), [size, depth, 1], of, [size as u64 / 4; 2]).sparse()
}

/// A WMMA of gfx12. The passes of gfx1250's are from LLVM's `getWMMAHazardInstInCategory`.
const fn deep(name: &'static str, opcode: Cell, depth: usize, of: Element, passes: u64) -> MatrixOpcode {
    row(name, [NO, NO, NO, opcode], [16, depth, 1], of, [passes; 2])
}

pub const ROWS: &[MatrixOpcode] = &[
    mfma("f32", 64, [32, 1, 2], F32, [16; 2]),
    mfma("f32", 65, [16, 1, 4], F32, [8; 2]),
    mfma("f32", 66, [4, 1, 16], F32, [2; 2]),
    mfma("f32", 68, [32, 2, 1], F32, [16; 2]),
    mfma("f32", 69, [16, 4, 1], F32, [8; 2]),
    mfma("xf32", only(Gfx942, 62), [16, 8, 1], Element::Truncated, [4; 2]),
    mfma("xf32", only(Gfx942, 63), [32, 4, 1], Element::Truncated, [8; 2]),
    mfma("f64", since(Gfx90a, 110), [16, 4, 1], F64, [8; 2]),
    mfma("f64", since(Gfx90a, 111), [4, 4, 4], F64, [4; 2]),
    mfma("f16", 72, [32, 4, 2], F16, [16; 2]),
    mfma("f16", 73, [16, 4, 4], F16, [8; 2]),
    mfma("f16", 74, [4, 4, 16], F16, [2; 2]),
    mfma("f16", 76, [32, 8, 1], F16, [16, 8]),
    mfma("f16", 77, [16, 16, 1], F16, [8, 4]),
    mfma("f16", only(Gfx950, 84), [16, 32, 1], F16, [4; 2]),
    mfma("f16", only(Gfx950, 85), [32, 16, 1], F16, [8; 2]),
    mfma("bf16", until(Gfx90a, 104), [32, 2, 2], BF16, [16; 2]),
    mfma("bf16", until(Gfx90a, 105), [16, 2, 4], BF16, [8; 2]),
    mfma("bf16", until(Gfx90a, 107), [4, 2, 16], BF16, [2; 2]),
    mfma("bf16", until(Gfx90a, 108), [32, 4, 1], BF16, [16; 2]),
    mfma("bf16", until(Gfx90a, 109), [16, 8, 1], BF16, [8; 2]),
    mfma("bf16_1k", only(Gfx90a, 99), [32, 4, 2], BF16, [16; 2]),
    mfma("bf16_1k", only(Gfx90a, 100), [16, 4, 4], BF16, [8; 2]),
    mfma("bf16_1k", only(Gfx90a, 101), [4, 4, 16], BF16, [2; 2]),
    mfma("bf16_1k", only(Gfx90a, 102), [32, 8, 1], BF16, [16; 2]),
    mfma("bf16_1k", only(Gfx90a, 103), [16, 16, 1], BF16, [8; 2]),
    mfma("bf16", since(Gfx942, 93), [32, 4, 2], BF16, [16; 2]),
    mfma("bf16", since(Gfx942, 94), [16, 4, 4], BF16, [8; 2]),
    mfma("bf16", since(Gfx942, 95), [4, 4, 16], BF16, [2; 2]),
    mfma("bf16", since(Gfx942, 96), [32, 8, 1], BF16, [8; 2]),
    mfma("bf16", since(Gfx942, 97), [16, 16, 1], BF16, [4; 2]),
    mfma("bf16", only(Gfx950, 53), [16, 32, 1], BF16, [4; 2]),
    mfma("bf16", only(Gfx950, 55), [32, 16, 1], BF16, [8; 2]),
    mfma("i8", 80, [32, 4, 2], I8, [16; 2]),
    mfma("i8", 81, [16, 4, 4], I8, [8; 2]),
    mfma("i8", 82, [4, 4, 16], I8, [2; 2]),
    mfma("i8", until(Gfx90a, 84), [32, 8, 1], I8, [16; 2]),
    mfma("i8", until(Gfx90a, 85), [16, 16, 1], I8, [8; 2]),
    mfma("i8", since(Gfx942, 86), [32, 16, 1], I8, [8; 2]),
    mfma("i8", since(Gfx942, 87), [16, 32, 1], I8, [4; 2]),
    mfma("i8", only(Gfx950, 54), [16, 64, 1], I8, [4; 2]),
    mfma("i8", only(Gfx950, 56), [32, 32, 1], I8, [8; 2]),
    mfma("bf8_bf8", since(Gfx942, 112), [16, 32, 1], BF8, [4; 2]),
    mfma("bf8_fp8", since(Gfx942, 113), [16, 32, 1], BF8, [4; 2]).times(FP8),
    mfma("fp8_bf8", since(Gfx942, 114), [16, 32, 1], FP8, [4; 2]).times(BF8),
    mfma("fp8_fp8", since(Gfx942, 115), [16, 32, 1], FP8, [4; 2]),
    mfma("bf8_bf8", since(Gfx942, 116), [32, 16, 1], BF8, [8; 2]),
    mfma("bf8_fp8", since(Gfx942, 117), [32, 16, 1], BF8, [8; 2]).times(FP8),
    mfma("fp8_bf8", since(Gfx942, 118), [32, 16, 1], FP8, [8; 2]).times(BF8),
    mfma("fp8_fp8", since(Gfx942, 119), [32, 16, 1], FP8, [8; 2]),
    MatrixOpcode { chooses_multiplicands: true, ..mfma("f8f6f4", only(Gfx950, 45), [16, 128, 1], FP8, [4; 2]) },
    MatrixOpcode { chooses_multiplicands: true, ..mfma("f8f6f4", only(Gfx950, 46), [32, 64, 1], FP8, [8; 2]) },
    wmma("f16", [64; 2], F16, [8, 4]),
    wmma("bf16", [65; 2], BF16, [8, 4]),
    wmma("f16", [66; 2], F16, [8, 4]).into(F16),
    wmma("bf16", [67; 2], BF16, [8, 4]).into(BF16),
    wmma("iu8", [68; 2], I8, [8, 2]),
    wmma("iu4", [69; 2], I4, [4, 2]),
    wmma("fp8_fp8", [NO, 70], FP8, [2; 2]),
    wmma("fp8_bf8", [NO, 71], FP8, [2; 2]).times(BF8),
    wmma("bf8_fp8", [NO, 72], BF8, [2; 2]).times(FP8),
    wmma("bf8_bf8", [NO, 73], BF8, [2; 2]),
    MatrixOpcode { depth: 32, ..wmma("iu4", [NO, 74], I4, [2; 2]) },
    // Sparse.
    smfmac("f16", 98, 16, 32, F16),
    smfmac("f16", 100, 32, 16, F16),
    smfmac("bf16", 102, 16, 32, BF16),
    smfmac("bf16", 104, 32, 16, BF16),
    smfmac("i8", 106, 16, 64, I8),
    smfmac("i8", 108, 32, 32, I8),
    smfmac("bf8_bf8", 120, 16, 64, BF8),
    smfmac("bf8_fp8", 121, 16, 64, BF8).times(FP8),
    smfmac("fp8_bf8", 122, 16, 64, FP8).times(BF8),
    smfmac("fp8_fp8", 123, 16, 64, FP8),
    smfmac("bf8_bf8", 124, 32, 32, BF8),
    smfmac("bf8_fp8", 125, 32, 32, BF8).times(FP8),
    smfmac("fp8_bf8", 126, 32, 32, FP8).times(BF8),
    smfmac("fp8_fp8", 127, 32, 32, FP8),
    smfmac("f16", only(Gfx950, 90), 16, 64, F16),
    smfmac("f16", only(Gfx950, 91), 32, 32, F16),
    smfmac("bf16", only(Gfx950, 57), 16, 64, BF16),
    smfmac("bf16", only(Gfx950, 70), 32, 32, BF16),
    smfmac("i8", only(Gfx950, 58), 16, 128, I8),
    smfmac("i8", only(Gfx950, 71), 32, 64, I8),
    smfmac("bf8_bf8", only(Gfx950, 59), 16, 128, BF8),
    smfmac("bf8_fp8", only(Gfx950, 60), 16, 128, BF8).times(FP8),
    smfmac("fp8_bf8", only(Gfx950, 61), 16, 128, FP8).times(BF8),
    smfmac("fp8_fp8", only(Gfx950, 67), 16, 128, FP8),
    smfmac("bf8_bf8", only(Gfx950, 75), 32, 64, BF8),
    smfmac("bf8_fp8", only(Gfx950, 78), 32, 64, BF8).times(FP8),
    smfmac("fp8_bf8", only(Gfx950, 79), 32, 64, FP8).times(BF8),
    smfmac("fp8_fp8", only(Gfx950, 83), 32, 64, FP8),
    deep("f16", only(Gfx1200, 80), 32, F16, 4).sparse(),
    deep("bf16", only(Gfx1200, 81), 32, BF16, 4).sparse(),
    deep("f16", only(Gfx1200, 82), 32, F16, 4).sparse().into(F16),
    deep("bf16", only(Gfx1200, 83), 32, BF16, 4).sparse().into(BF16),
    deep("iu8", only(Gfx1200, 84), 32, I8, 2).sparse(),
    deep("iu4", only(Gfx1200, 85), 32, I4, 2).sparse(),
    deep("iu4", only(Gfx1200, 86), 64, I4, 2).sparse(),
    deep("fp8_fp8", only(Gfx1200, 87), 32, FP8, 2).sparse(),
    deep("fp8_bf8", only(Gfx1200, 88), 32, FP8, 2).sparse().times(BF8),
    deep("bf8_fp8", only(Gfx1200, 89), 32, BF8, 2).sparse().times(FP8),
    deep("bf8_bf8", only(Gfx1200, 90), 32, BF8, 2).sparse(),
    // gfx1250.
    deep("f32", only(Gfx1250, 93), 4, F32, 4),
    deep("f16", only(Gfx1250, 96), 32, F16, 2),
    deep("f16", only(Gfx1250, 97), 32, F16, 2).into(F16),
    deep("bf16", only(Gfx1250, 98), 32, BF16, 2),
    deep("bf16", only(Gfx1250, 99), 32, BF16, 2).into(BF16),
    MatrixOpcode { addend: Some(F32), ..deep("bf16", only(Gfx1250, 100), 32, BF16, 2).into(BF16) },
    deep("f16", only(Gfx1250, 101), 64, F16, 2).sparse(),
    deep("bf16", only(Gfx1250, 102), 64, BF16, 2).sparse(),
    deep("f16", only(Gfx1250, 103), 64, F16, 2).sparse().into(F16),
    deep("bf16", only(Gfx1250, 104), 64, BF16, 2).sparse().into(BF16),
    deep("fp8_fp8", only(Gfx1250, 106), 64, FP8, 1),
    deep("fp8_bf8", only(Gfx1250, 107), 64, FP8, 1).times(BF8),
    deep("bf8_fp8", only(Gfx1250, 108), 64, BF8, 1).times(FP8),
    deep("bf8_bf8", only(Gfx1250, 109), 64, BF8, 1),
    deep("fp8_fp8", only(Gfx1250, 110), 64, FP8, 1).into(F16),
    deep("fp8_bf8", only(Gfx1250, 111), 64, FP8, 1).times(BF8).into(F16),
    deep("bf8_fp8", only(Gfx1250, 112), 64, BF8, 1).times(FP8).into(F16),
    deep("bf8_bf8", only(Gfx1250, 113), 64, BF8, 1).into(F16),
    deep("iu8", only(Gfx1250, 114), 64, I8, 4),
    deep("fp8_fp8", only(Gfx1250, 115), 128, FP8, 2).sparse(),
    deep("fp8_bf8", only(Gfx1250, 116), 128, FP8, 2).sparse().times(BF8),
    deep("bf8_fp8", only(Gfx1250, 117), 128, BF8, 2).sparse().times(FP8),
    deep("bf8_bf8", only(Gfx1250, 118), 128, BF8, 2).sparse(),
    deep("fp8_fp8", only(Gfx1250, 119), 128, FP8, 2).sparse().into(F16),
    deep("fp8_bf8", only(Gfx1250, 120), 128, FP8, 2).sparse().times(BF8).into(F16),
    deep("bf8_fp8", only(Gfx1250, 121), 128, BF8, 2).sparse().times(FP8).into(F16),
    deep("bf8_bf8", only(Gfx1250, 122), 128, BF8, 2).sparse().into(F16),
    deep("iu8", only(Gfx1250, 123), 128, I8, 4).sparse(),
    deep("fp8_fp8", only(Gfx1250, 128), 128, FP8, 2),
    deep("fp8_bf8", only(Gfx1250, 129), 128, FP8, 2).times(BF8),
    deep("bf8_fp8", only(Gfx1250, 130), 128, BF8, 2).times(FP8),
    deep("bf8_bf8", only(Gfx1250, 131), 128, BF8, 2),
    deep("fp8_fp8", only(Gfx1250, 132), 128, FP8, 2).into(F16),
    deep("fp8_bf8", only(Gfx1250, 133), 128, FP8, 2).times(BF8).into(F16),
    deep("bf8_fp8", only(Gfx1250, 134), 128, BF8, 2).times(FP8).into(F16),
    deep("bf8_bf8", only(Gfx1250, 135), 128, BF8, 2).into(F16),
    MatrixOpcode { chooses_multiplicands: true, ..deep("f8f6f4", only(Gfx1250, 51), 128, FP8, 2) },
    MatrixOpcode { blocks: 2, ..deep("f4", only(Gfx1250, 136), 128, Element::Float(Format::E2M1), 2) },
];

pub fn find(isa: Isa, opcode: u64) -> Option<&'static MatrixOpcode> {
    ROWS.iter().find(|row| row.key.is(isa, opcode))
}

impl MatrixOpcode {
    const fn times(self, second: Element) -> Self {
        MatrixOpcode { multiplicands: [self.multiplicands[0], second], ..self }
    }

    const fn into(self, accumulator: Element) -> Self {
        MatrixOpcode { accumulator, ..self }
    }

    const fn sparse(self) -> Self {
        MatrixOpcode { is_sparse: true, ..self }
    }

    pub fn addend(&self) -> Element {
        self.addend.unwrap_or(self.accumulator)
    }

    pub fn name(&self, isa: Isa) -> String {
        let &MatrixOpcode { size, depth, blocks, .. } = self;
        let unit = match (isa.generation().is_rdna(), self.is_sparse) {
            (false, false) => "mfma",
            (false, true) => "smfmac",
            (true, false) => "wmma",
            (true, true) => "swmmac",
        };
        let rows = if isa == Gfx1250 { blocks * size } else { size };
        let accumulator = match self.accumulator {
            BF16 if self.addend.is_some() => "bf16f32".into(),
            BF16 => "bf16".into(),
            Element::Integer(width) => format!("i{width}"),
            accumulator => format!("f{}", accumulator.width()),
        };
        let between = match (isa, blocks) {
            (Gfx908 | Gfx90a, _) => String::new(),
            (Gfx1250, _) | (_, 1) => "_".into(),
            _ => format!("_{blocks}b_"),
        };
        format!("v_{unit}_{accumulator}_{rows}x{size}x{depth}{between}{}", self.key.names)
    }

    pub fn passes(&self, isa: Isa, multiplicands: [Element; 2]) -> u64 {
        if isa == Gfx1250
            && self.chooses_multiplicands
            && multiplicands.iter().all(|multiplicand| multiplicand.width() == 4)
        {
            return 1;
        }
        let is_larger_double = self.accumulator == F64 && self.blocks == 1;
        let chose_bytes =
            self.chooses_multiplicands && multiplicands.iter().any(|multiplicand| multiplicand.width() == 8);
        // CDNA4 ISA, the table "MFMA VALU Opcodes".
        let is_halved = isa == Gfx950 && (is_larger_double || chose_bytes);
        let [at_first, on_successors] = self.passes;
        let passes = if matches!(isa, Gfx942 | Gfx950 | Gfx1200) { on_successors } else { at_first };
        passes << u32::from(is_halved)
    }
}

/// A lane, and an item there. Items of an element's width fill its registers from the lowest bits up.
pub type Slot = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Multiplicand {
    A,
    B,
}

/// Where one instruction keeps its matrices.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub opcode: &'static MatrixOpcode,
    pub isa: Isa,
    pub wave_size: usize,
}

impl Layout {
    /// gfx11 wants the whole of `A` and `B` in every 16 lanes.
    pub fn repeats_multiplicands(self) -> bool {
        self.isa.generation() == Generation::Gfx11
    }

    /// On gfx1250, two blocks are the halves of one `A` of 32 rows, and share their `B`.
    pub fn blocks(self, multiplicand: Multiplicand) -> usize {
        if self.isa == Gfx1250 && multiplicand == Multiplicand::B { 1 } else { self.opcode.blocks }
    }

    /// How many steps of each line are stored.
    pub fn depth(self, multiplicand: Multiplicand) -> usize {
        self.opcode.depth >> u32::from(self.opcode.is_sparse && multiplicand == Multiplicand::A)
    }

    /// How many elements of a multiplicand a lane holds: at least a register's worth.
    pub fn run(self, multiplicand: Multiplicand) -> usize {
        let depth = self.depth(multiplicand);
        let lines = self.blocks(multiplicand) * self.opcode.size;
        let share = if self.repeats_multiplicands() { depth } else { lines * depth / self.wave_size };
        share.max(32 / self.opcode.multiplicands[0].width() as usize)
    }

    pub fn multiplicand_registers(self, multiplicand: Multiplicand, element: Element) -> u16 {
        (self.run(multiplicand) as u32 * element.width() / 32) as u16
    }

    /// The bits from one item of `C` or `D` to the next. gfx11 gives a 16-bit one half of a register of its own.
    pub fn accumulator_stride(self, element: Element) -> u32 {
        if self.repeats_multiplicands() { 32 } else { element.width() }
    }

    pub fn accumulator_registers(self, element: Element) -> u16 {
        let &MatrixOpcode { size, blocks, .. } = self.opcode;
        ((blocks * size * size / self.wave_size) as u32 * self.accumulator_stride(element) / 32) as u16
    }

    /// `A[line][step]` or `B[step][line]`. gfx12's manual numbers the steps in another order, alike for both.
    pub fn multiplicand(
        self,
        multiplicand: Multiplicand,
        element: Element,
        block: usize,
        line: usize,
        step: usize,
    ) -> Slot {
        let &MatrixOpcode { size, blocks, chooses_multiplicands, is_sparse, .. } = self.opcode;
        let depth = self.depth(multiplicand);
        if self.isa == Gfx1250 {
            // The halves of the wave take turns (CDNA5 ISA, "Matrix Data Layout"). How long a turn is matters only
            // beside scales, or a multiplicand of another width.
            let is_scalable = chooses_multiplicands || element.width() == 4;
            let turn = if !is_scalable {
                depth / 2
            } else if element.width() == 8 {
                16
            } else {
                32
            };
            return (line + size * (step / turn % 2), block * depth / 2 + step / turn / 2 * turn + step % turn);
        }
        // A lane's 32 bytes are 16 from each half of the steps: `input_loc` in rocjitsu, AMD's emulator, and "Sparse Matrix
        // Index Layout" in the CDNA4 ISA.
        let has_32_bytes = self.run(multiplicand) as u32 * element.width() == 256;
        let halves = if has_32_bytes && (chooses_multiplicands || is_sparse && self.isa == Gfx950) { 2 } else { 1 };
        let run = self.run(multiplicand) / halves;
        let half = step / (depth / halves);
        let step = step % (depth / halves);
        (line + size * (block + blocks * (step / run)), half * run + step % run)
    }

    /// The lane that has the scale of `A[line][step]` or `B[step][line]`.
    pub fn scale_lane(self, line: usize, step: usize) -> usize {
        line + self.opcode.size * (step / SCALED_STEPS)
    }

    /// `C[row][column]` or `D[row][column]`.
    pub fn sum(self, block: usize, row: usize, column: usize) -> Slot {
        let &MatrixOpcode { size, accumulator, .. } = self.opcode;
        let groups = self.wave_size / size;
        let (group, item) = match self.isa.generation() {
            Generation::Gfx11 => (row % groups, row / groups),
            Generation::Gfx12 if groups == 2 => (row / 8, 8 * block + row % 8),
            Generation::Gfx12 => (row / 8 + row / 4 % 2 * 2, row % 4),
            // The manual's formula, with its blocks next to each other, holds for every other shape.
            _ if accumulator == F64 && size == 4 => (row * 4 + block, 0),
            _ => {
                // Bands of rows are dealt out to the groups of lanes in turn.
                let height = if accumulator == F64 { 1 } else { 4 };
                let band = (block * size + row) / height;
                (band % groups, band / groups * height + row % height)
            }
        };
        (group * size + column, item)
    }
}
