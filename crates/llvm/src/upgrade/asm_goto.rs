//! `callbr`, which is C's `asm goto`. Assembly that names none of its labels always falls through, so it is a plain call.

use warpsmith_ir::{Block, Module, Op, Result, Type};

use super::{Body, unsupported};

impl Body {
    /// Ends the block after the call that was just read. The fall-through is the first target. The edges that are never
    /// taken stay for their phis.
    pub fn end_asm_goto(&mut self, module: &mut Module, targets: &[Block]) -> Result<()> {
        let call = self.subject;
        let callee = call.and_then(|call| self.function.operands(call).first().copied());
        let Some(Op::Asm(asm)) = callee.map(|callee| self.function[callee].op) else {
            return Err(unsupported("a `callbr` of anything but inline assembly"));
        };
        let asm = &mut module.asms[asm];
        let constraints = Vec::from_iter(asm.constraints.split(',').filter(|constraint| !constraint.starts_with('!')));
        let operands = constraints.iter().filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'));
        let first_label = operands.count();
        if placeholders(&asm.text).any(|number| number >= first_label) {
            return Err(unsupported("inline assembly that branches to a label of its function"));
        }
        asm.constraints = constraints.join(",").into();
        let cases = Vec::from_iter((0..targets.len()).map(|case| self.function.constant(Type::I32, case as u128)));
        self.switch(&cases, targets);
        self.subject = call;
        Ok(())
    }
}

/// The number of each `$1` or `${1:l}`.
fn placeholders(text: &str) -> impl Iterator<Item = usize> {
    text.split("$$")
        .flat_map(|piece| piece.split('$').skip(1))
        .filter_map(|rest| rest.trim_start_matches('{').split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}
