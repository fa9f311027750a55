//! Text with holes for operands: the form that both intrinsics and inline assembly take.

use std::ops::Range;

warpsmith_ir::ids! {
    TemplateId "template";
}

#[derive(Clone, Debug)]
pub enum Hole {
    /// These operands of the instruction, separated by commas.
    Operands(Range<u32>),
    /// The base at this operand and the offset at the next, in brackets.
    Address(u32),
    /// The negative of the integer at this operand.
    Negated(u32),
    /// A number that differs for each instruction, for labels.
    Unique,
}

#[derive(Clone, Default, Debug)]
pub struct Template {
    pub text: String,
    /// Each with its place in the text.
    pub holes: Vec<(usize, Hole)>,
}

impl Template {
    pub fn is_one_statement(&self) -> bool {
        self.text.matches(';').nth(1).is_none()
    }

    pub fn push_hole(&mut self, hole: Hole) {
        self.holes.push((self.text.len(), hole));
    }
}
