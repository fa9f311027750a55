//! Tests the compiler on random kernels.
//!
//! A seed gives a [`Case`]: a kernel that is free of undefined behaviour and has exactly one right answer, with a
//! processor, a level and a launch. The IR interpreter works out that answer, and the compiled code must give it in the
//! simulator. A case that fails is shrunk, in ways that keep its answer unique, until little but the cause is left.

mod case;
mod dice;
mod generate;
mod judge;
mod listing;
mod mutate;
mod shrink;
mod survive;

pub use crate::case::{Case, Settings};
pub use crate::judge::{Compiler, Failure, Stage, judge, warpsmith};
pub use crate::mutate::mutate;
pub use crate::survive::{on_small_stack, survives};

/// What to make kernels for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Target<'a> {
    /// Each seed picks one of NVIDIA's processors.
    Nvptx,
    /// This one of AMD's, with any features, as in `gfx1100+wavefrontsize64:+cumode`.
    Amdgcn(&'a str),
    /// The same, for testing calls against llc: every kernel makes some, and has nothing that llc is known to refuse.
    AmdgcnWithCalls(&'a str),
    /// This one of the R600 family.
    R600(&'a str),
}

impl<'a> Target<'a> {
    pub fn of(arch: &'a str) -> Self {
        match arch {
            _ if arch.starts_with("sm_") => Self::Nvptx,
            _ if arch.starts_with("gfx") => Self::Amdgcn(arch),
            _ => Self::R600(arch),
        }
    }
}

/// Splits the name of an AMD processor from the features after it, as in `gfx1100+wavefrontsize64:+cumode`.
pub fn split_features(arch: &str) -> (&str, &str) {
    // A generic target has dashes of its own.
    let end = arch.find("generic").map(|start| start + "generic".len()).or(arch.find(['+', '-']));
    arch.split_at(end.unwrap_or(arch.len()))
}

/// A seed that fails.
#[derive(Clone, Debug)]
pub struct Finding {
    pub seed: u64,
    /// The smallest case found that fails in the same way.
    pub case: Case,
    pub failure: Failure,
}

/// The case of a seed, which is the same on every machine.
pub fn generate(target: Target, seed: u64) -> Case {
    let (settings, listing) = generate::kernel(target, seed);
    Case { settings, ir: listing.whole() }
}

/// Tries each seed in turn, as the iterator is advanced, and yields those that fail.
pub fn run(target: Target, seeds: impl Iterator<Item = u64>, compiler: &Compiler) -> impl Iterator<Item = Finding> {
    seeds.filter_map(move |seed| {
        let failure = judge(&generate(target, seed), compiler).err()?;
        let (settings, listing) = generate::kernel(target, seed);
        let (case, failure) = shrink::shrink(settings, &listing, failure, compiler);
        Some(Finding { seed, case, failure })
    })
}
