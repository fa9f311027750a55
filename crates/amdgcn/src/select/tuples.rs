//! The instructions that convert or pick from whole tuples of small elements.

use warpsmith_ir::{Result, Value, ensure};

use super::{Dwords, Selector};
use crate::isa::Opcode;
use crate::machine::{File, Inst, Mods};

impl Selector<'_> {
    pub(super) fn on_tuples(&mut self, value: Value, op: Opcode, args: &[Value]) -> Result<Dwords> {
        self.require(op)?;
        let count = op.operand_kinds().len();
        let expected = count + usize::from(op.picks_scale());
        ensure!(args.len() == expected, "it takes {expected} arguments, not {}", args.len());
        let [result_dwords, operand_dwords @ ..] = op.tuple_dwords();
        let mut operands: Vec<Dwords> = args[..count].iter().map(|&arg| self.data(arg)).collect();
        ensure!(
            operands.iter().map(Dwords::len).eq(operand_dwords[..count].iter().copied())
                && self.data_count(self.ty(value)) == result_dwords,
            "its arguments or its result are of the wrong size"
        );
        let scale_sel = args.get(count).map_or(Ok(0), |&arg| self.immediate(arg))?;
        for operand in &mut operands {
            self.move_to_tuple(operand);
        }
        let operands: Vec<_> = operands.iter().map(Dwords::as_slice).collect();
        let result = self.fresh_row(File::Vector, result_dwords);
        self.insts.push(Inst::new(op, Mods { high: scale_sel as u8 & 15, ..Mods::default() }, &[&result], &operands));
        Ok(result)
    }
}
