//! CDNA5's products of matrices, and the sparse ones of every processor. Their intrinsics have constants among the
//! matrices, and which those are depends on the type of the multiplicands.

use warpsmith_ir::{Result, Type, Value, bail, ensure, error};

use super::{Dwords, Selector};
use crate::isa::matrices::{Mfma, Shape, Timing};
use crate::isa::{Form, Opcode, Traits};
use crate::machine::{Dword, File, Inst, Mods};
use crate::processor::{Features, Generation};

/// The arguments that are still to be read.
struct Arguments<'a>(std::slice::Iter<'a, Value>);

impl Arguments<'_> {
    fn next(&mut self) -> Result<Value> {
        self.0.next().copied().ok_or_else(|| error!("it has too few arguments"))
    }
}

/// A product as its intrinsic gives it.
struct Product {
    multiplicands: [Dwords; 2],
    /// The indices of a sparse multiplicand, or the two scales.
    extras: Vec<Dwords>,
    addend: Dwords,
    mods: Mods,
    fields: Mfma,
}

impl Selector<'_> {
    pub(super) fn wmma(&mut self, value: Value, op: Opcode, args: &[Value]) -> Result<Dwords> {
        let shape = Shape::of(op, self.subtarget);
        let Product { mut multiplicands, mut extras, mut addend, mods, mut fields } =
            self.read_product(op, shape, args)?;
        if op.chooses_formats() {
            fields.timing = self.cut_to_formats(&mut multiplicands, [fields.cbsz, fields.blgp], shape)?;
        }
        ensure!(
            (op.chooses_formats() || multiplicands.each_ref().map(Dwords::len) == shape.multiplicand_dwords)
                && addend.len() == shape.addend_dwords
                && self.data_count(self.ty(value)) == shape.result_dwords,
            "its matrices are not of the shapes that `{}` takes in waves of {} lanes",
            op.name(self.subtarget.generation()),
            self.subtarget.lanes
        );
        if op.takes_constant_accumulator() && addend.iter().all(|&dword| dword == Dword::ZERO) {
            addend.truncate(1);
        } else {
            self.move_to_vectors(&mut addend);
        }
        for group in multiplicands.iter_mut().chain(&mut extras) {
            self.move_to_vectors(group);
        }
        let operands: Vec<_> = multiplicands.iter().chain(&extras).chain([&addend]).map(Dwords::as_slice).collect();
        let result = self.fresh_row(File::Vector, shape.result_dwords);
        self.insts.push(Inst::new(op, Mods { form: Form::Mfma(fields), ..mods }, &[&result], &operands));
        Ok(result)
    }

    /// Drops the dwords that narrow multiplicands do not fill, and says how long their product takes.
    pub(super) fn cut_to_formats(
        &self,
        multiplicands: &mut [Dwords],
        formats: [u8; 2],
        shape: Shape,
    ) -> Result<Timing> {
        let is_filled = |shape: &Shape| {
            multiplicands
                .iter()
                .zip(shape.multiplicand_dwords)
                .all(|(multiplicand, dwords)| dwords <= multiplicand.len())
        };
        let shape = shape.with_formats(formats, self.subtarget.generation()).filter(is_filled);
        let shape =
            shape.ok_or_else(|| error!("its multiplicands cannot have formats {} and {}", formats[0], formats[1]))?;
        for (multiplicand, dwords) in multiplicands.iter_mut().zip(shape.multiplicand_dwords) {
            multiplicand.truncate(dwords);
        }
        Ok(shape.timing)
    }

    fn next_constant(&self, args: &mut Arguments, mask: u8) -> Result<u8> {
        Ok(self.immediate(args.next()?)? as u8 & mask)
    }

    fn next_extra(&mut self, args: &mut Arguments, shape: Shape) -> Result<Dwords> {
        let arg = args.next()?;
        ensure!(self.ty(arg).is_int(), "its indices or scales must be an integer");
        Ok(self.extended(arg, false, shape.extra_dwords))
    }

    fn read_product(&mut self, op: Opcode, shape: Shape, args: &[Value]) -> Result<Product> {
        let has_signs = args.first().is_some_and(|&first| self.ty(first) == Type::I1);
        let args = &mut Arguments(args.iter());
        let is_cdna5 = self.subtarget.generation() == Generation::Cdna5;
        let element = op.name(self.subtarget.generation()).rsplit('_').next().unwrap_or_default();
        let is_integer = element.starts_with("iu");
        let is_half = is_cdna5 && element.ends_with("f16");
        // A constant before each multiplicand gives its format, or says that it has a sign, or negates it.
        let mut before = [0; 2];
        let mut multiplicands = [Dwords::new(), Dwords::new()];
        for (before, multiplicand) in before.iter_mut().zip(&mut multiplicands) {
            if has_signs || op.chooses_formats() {
                *before = self.next_constant(args, if has_signs { 1 } else { 7 })?;
            }
            *multiplicand = self.data(args.next()?);
        }
        let mut mods = Mods::default();
        let mut fields = Mfma::plain(shape.timing);
        if has_signs {
            mods.neg = before[0] | before[1] << 1;
            mods.abs = if is_half { mods.neg } else { 0 };
        } else {
            [fields.cbsz, fields.blgp] = before;
        }
        ensure!(!has_signs || is_integer || is_half || element == "f32", "its multiplicands can have no signs");
        if !op.has(Traits::SPARSE) && !is_integer {
            let addend_modifiers = self.next_constant(args, 3)?;
            mods.neg |= (addend_modifiers & 1) << 2;
            mods.abs |= (addend_modifiers & 2) << 1;
        }
        let addend = self.data(args.next()?);
        let mut extras = Vec::new();
        if op.has(Traits::SPARSE) {
            extras.push(self.next_extra(args, shape)?);
        }
        for index in 0..if op.takes_scales() { 2 } else { 0 } {
            mods.high |= self.next_constant(args, 1)? << index;
            fields.scale_formats[index] = self.next_constant(args, 3)?;
            extras.push(self.next_extra(args, shape)?);
        }
        // CDNA5's two promises that the next product has the same multiplicands are dropped, since products may be reordered.
        match *args.0.as_slice() {
            [cbsz, abid] if self.subtarget.has(Features::MFMA) => {
                fields.cbsz = self.immediate(cbsz)? as u8 & 7;
                fields.abid = self.immediate(abid)? as u8 & 15;
            }
            [clamp] | [_, _, clamp] if is_integer => mods.clamp = self.immediate(clamp)? != 0,
            [] | [_, _] => {}
            _ => bail!("it has too many arguments"),
        }
        Ok(Product { multiplicands, extras, addend, mods, fields })
    }
}
