//! What a front end asks of a loop through `!llvm.loop`.

use warpsmith_ir::{Flags, Function, KnownKind, Module, Value};

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Unrolling {
    /// As the optimizer sees fit.
    #[default]
    Unstated,
    Disabled,
    /// `#pragma unroll`: fully if possible, and else in part.
    Enabled,
    /// Fully or not at all.
    Full,
    Count(u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    pub unrolling: Unrolling,
    /// Unrolling may not leave a loop for the remaining iterations.
    pub no_remainder: bool,
    /// Running for ever without an effect is undefined.
    pub must_progress: bool,
}

impl Hints {
    /// The hints on the branch that closes a loop.
    pub fn of(module: &Module, function: &Function, branch: Value) -> Self {
        let metadata = &module.metadata;
        let mut hints = Self::default();
        let mut disabled = function[branch].flags.contains(Flags::ROLLED);
        let properties = metadata.attached(function.attachments(branch), KnownKind::Loop);
        for &property in properties.iter().flat_map(|&list| metadata.items(list)).flatten() {
            let name = metadata.item(property, 0).and_then(|name| metadata.string(name)?.strip_prefix("llvm.loop."));
            match (name, metadata.item(property, 1).and_then(|number| module.metadata_number(number))) {
                (Some("unroll.disable"), _) | (Some("unroll.count"), Some(1)) => disabled = true,
                (Some("unroll.count"), Some(count @ 2..)) => {
                    hints.unrolling = Unrolling::Count(count.min(1 << 20) as u32)
                }
                (Some("unroll.full"), _) => hints.unrolling = Unrolling::Full,
                (Some("unroll.enable"), _) if hints.unrolling == Unrolling::Unstated => {
                    hints.unrolling = Unrolling::Enabled
                }
                (Some("unroll.runtime.disable"), _) => hints.no_remainder = true,
                (Some("mustprogress"), _) => hints.must_progress = true,
                _ => {}
            }
        }
        Self { unrolling: if disabled { Unrolling::Disabled } else { hints.unrolling }, ..hints }
    }
}
