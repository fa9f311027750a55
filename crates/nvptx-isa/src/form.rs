//! The vocabulary in which the families describe an intrinsic.
//!
//! A [`Form`] gathers effects, signature and needs, and becomes an [`Intrinsic`] when it is given its text. Long
//! signatures are declared a parameter at a time, each giving back its placeholder, so that no family counts operands.

use std::fmt;
use std::fmt::Write;
use std::sync::Arc;

use warpsmith_ir::{Effects, Type};

use crate::intrinsic::{Intrinsic, Template};
use crate::name::{Word, when};
use crate::needs::Needs;
use crate::signature::Argument;
use crate::signature::{Signature, Slot};

pub(crate) const PURE: Effects = Effects::empty();
/// Touches no memory, but is computed only where the program asks for it.
pub(crate) const UNSPECULATED: Effects = Effects::MAY_TRAP;
/// A function of the operands of a whole warp.
pub(crate) const COLLECTIVE: Effects = Effects::CONVERGENT.union(Effects::MAY_TRAP);
/// Meets other threads, but orders no memory.
pub(crate) const RENDEZVOUS: Effects = COLLECTIVE.union(Effects::OBSERVABLE);
pub(crate) const LOAD: Effects = Effects::READS.union(Effects::MAY_TRAP);
pub(crate) const STORE: Effects = Effects::WRITES.union(Effects::MAY_TRAP);
pub(crate) const UPDATE: Effects = LOAD.union(STORE);
/// No access to memory may move across it.
pub(crate) const FENCE: Effects = UPDATE.union(Effects::OBSERVABLE);
/// A fence at which threads meet.
pub(crate) const BARRIER: Effects = FENCE.union(Effects::CONVERGENT);

/// An intrinsic that still lacks its text.
pub(crate) struct Form {
    signature: Signature,
    effects: Effects,
    needs: Needs,
}

impl Form {
    pub fn new(effects: Effects, results: &[Slot], params: &[Slot]) -> Self {
        let signature = Signature { results: results.to_vec(), params: params.to_vec() };
        Self { signature, effects, needs: Needs::NOTHING }
    }

    /// Adds to what the intrinsic needs.
    pub fn needs(self, needs: Needs) -> Self {
        Self { needs: self.needs.and(needs), ..self }
    }

    pub fn since(self, sm: u32, ptx: u32) -> Self {
        self.needs(Needs::new(sm, ptx))
    }

    pub fn since_if(self, condition: bool, sm: u32, ptx: u32) -> Self {
        if condition { self.since(sm, ptx) } else { self }
    }

    /// Declares the next parameter.
    pub fn param(&mut self, slot: Slot) -> Param {
        self.signature.params.push(slot);
        Param(self.signature.params.len() - 1)
    }

    /// Declares the next parameter and gives the placeholder that keeps it in registers.
    pub fn register(&mut self, slot: Slot) -> String {
        format!("$!{}", self.param(slot).0)
    }

    /// Declares the next `count` parameters and gives them as a PTX vector.
    pub fn vector(&mut self, slot: Slot, count: u32) -> String {
        braced("$!", (0..count).map(|_| self.param(slot).0))
    }

    /// Declares `count` results and gives them as a PTX vector.
    pub fn result_vector(&mut self, slot: Slot, count: u32) -> String {
        self.signature.results = vec![slot; count as usize];
        braced("$r", 0..count as usize)
    }

    /// Finishes with an instruction that takes the result and then each argument in order.
    pub fn instruction(self, mnemonic: impl Into<String>) -> Intrinsic {
        let mut text = mnemonic.into();
        let results = (0..self.signature.results.len()).map(|index| ("$r", index));
        let params = (0..self.signature.params.len()).map(|index| ("$", index));
        for (position, (prefix, index)) in results.chain(params).enumerate() {
            _ = write!(text, "{} {prefix}{index}", when(position > 0, ","));
        }
        self.text(text + ";")
    }

    pub fn text(self, text: impl Into<String>) -> Intrinsic {
        self.finish(Template::Fixed(text.into()))
    }

    /// Finishes with text that depends on the call's immediates or types.
    pub fn varying(self, write: impl Fn(&mut Call<'_>) -> Result<String, String> + Send + Sync + 'static) -> Intrinsic {
        self.finish(Template::Varying(Arc::new(write)))
    }

    /// Finishes with an instruction whose only operand is the immediate first argument.
    pub fn with_immediate(self, mnemonic: impl Into<String>) -> Intrinsic {
        let mnemonic = mnemonic.into();
        self.varying(move |call| Ok(format!("{mnemonic} {};", call.value(Param(0)))))
    }

    /// Finishes an intrinsic that LLVM declares although PTX has no such instruction: a call of it is an error.
    pub fn missing(self, what: &'static str) -> Intrinsic {
        self.varying(move |_| Err(format!("PTX has no {what}")))
    }

    fn finish(self, template: Template) -> Intrinsic {
        Intrinsic { signature: self.signature, effects: self.effects, needs: self.needs, template }
    }
}

/// Placeholders in braces, as in `{$!1, $!2}`.
pub(crate) fn braced(prefix: &str, indices: impl Iterator<Item = usize>) -> String {
    let mut text = String::from("{");
    for (position, index) in indices.enumerate() {
        _ = write!(text, "{}{prefix}{index}", when(position > 0, ", "));
    }
    text + "}"
}

/// An operand with the comma before it, or nothing.
pub(crate) fn trailing(operand: Option<impl fmt::Display>) -> String {
    operand.map_or_else(String::new, |operand| format!(", {operand}"))
}

/// A parameter, by position. It displays as its placeholder.
#[derive(Clone, Copy)]
pub(crate) struct Param(pub usize);

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.0)
    }
}

/// A call that fits its signature, so every declared parameter is there and every immediate is in range.
pub(crate) struct Call<'a> {
    pub results: &'a [Type],
    pub arguments: &'a [Argument],
    pub needs: Needs,
}

impl Call<'_> {
    pub fn ty(&self, param: Param) -> Type {
        self.arguments[param.0].ty
    }

    pub fn bits(&self, param: Param) -> u32 {
        self.arguments[param.0].bits
    }

    pub fn value(&self, immediate: Param) -> u64 {
        self.arguments[immediate.0].unsigned().expect("the signature's check finds missing immediates")
    }

    pub fn is_set(&self, flag: Param) -> bool {
        self.value(flag) != 0
    }

    /// The choice that an immediate picks.
    pub fn select(&self, selector: Param, choices: &[Word]) -> Word {
        choices[self.value(selector) as usize]
    }

    /// Adds to what this call needs.
    pub fn require(&mut self, needs: Needs) {
        self.needs = self.needs.and(needs);
    }
}
