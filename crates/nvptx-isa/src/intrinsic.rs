//! An intrinsic as the instruction selector sees it.

use std::fmt;
use std::sync::Arc;

use warpsmith_ir::{Effects, Type};

use crate::form::Call;
use crate::needs::Needs;
use crate::signature::{Argument, Signature, Slot};

impl Argument {
    /// The constant without any bits that extend it past its type.
    pub(crate) fn unsigned(&self) -> Option<u64> {
        let mask = u64::MAX >> (64 - self.ty.lane_bits().clamp(1, 64));
        Some(self.constant? & mask)
    }
}

/// The PTX for a call.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Spelling {
    /// Statements, one to a line, with placeholders:
    ///
    /// | Placeholder | Stands for |
    /// |---|---|
    /// | `$r0` | The register of a result |
    /// | `$0` | An argument: a register, a literal, or the name of a texture, sampler or surface |
    /// | `$!0` | An argument that must be in a register |
    /// | `[$0]` | An address, into which a symbol and an offset may be folded |
    /// | `$$` | A dollar sign |
    ///
    /// A value of several registers stands for them all, separated by commas. Immediates are already written in.
    pub text: String,
    pub needs: Needs,
}

/// Writes the text of a call whose signature has been checked.
pub(crate) type Writer = dyn Fn(&mut Call<'_>) -> Result<String, String> + Send + Sync;

#[derive(Clone)]
pub(crate) enum Template {
    /// The name says everything.
    Fixed(String),
    /// Immediates or overloaded types have a say.
    Varying(Arc<Writer>),
}

/// An `llvm.nvvm.*` function: see [`lookup`](crate::lookup).
#[derive(Clone)]
pub struct Intrinsic {
    pub(crate) signature: Signature,
    pub(crate) effects: Effects,
    pub(crate) needs: Needs,
    pub(crate) template: Template,
}

impl Intrinsic {
    pub fn effects(&self) -> Effects {
        self.effects
    }

    /// Whether this argument, counted from 0, must be a constant.
    pub fn is_immediate(&self, argument: usize) -> bool {
        matches!(self.signature.params.get(argument), Some(Slot::Immediate { .. }))
    }

    /// The PTX for a call. `results` are the fields of a returned struct, or the one result, or nothing.
    ///
    /// # Errors
    ///
    /// If the types are not the intrinsic's, an immediate is missing or out of range, or PTX has no such instruction.
    /// The message counts arguments from 1, and leaves it to the caller to name the intrinsic.
    pub fn spell(&self, results: &[Type], arguments: &[Argument]) -> Result<Spelling, String> {
        self.signature.check(results, arguments)?;
        let mut call = Call { results, arguments, needs: self.needs };
        let text = match &self.template {
            Template::Fixed(text) => text.clone(),
            Template::Varying(write) => write(&mut call)?,
        };
        Ok(Spelling { text, needs: call.needs })
    }
}

impl fmt::Debug for Intrinsic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Intrinsic")
            .field("signature", &self.signature)
            .field("effects", &self.effects)
            .finish_non_exhaustive()
    }
}
