//! Tests the compiler on random kernels.
//!
//! A seed gives a [`Case`]: a kernel that is free of undefined behaviour and has exactly one right answer, with a
//! processor, a level and a launch. The IR interpreter works out that answer, and the compiled PTX must give it in the
//! simulator. A case that fails is shrunk, in ways that keep its answer unique, until little but the cause is left.

mod case;
mod dice;
mod generate;
mod judge;
mod listing;
mod shrink;

pub use crate::case::{Case, Settings};
pub use crate::judge::{Compiler, Failure, Stage, judge, warpsmith};

/// A seed that fails.
#[derive(Clone, Debug)]
pub struct Finding {
    pub seed: u64,
    /// The smallest case found that fails in the same way.
    pub case: Case,
    pub failure: Failure,
}

/// The case of a seed, which is the same on every machine.
pub fn generate(seed: u64) -> Case {
    let (settings, listing) = generate::kernel(seed);
    Case { settings, ir: listing.whole() }
}

/// Tries each seed in turn, as the iterator is advanced, and yields those that fail.
pub fn run(seeds: impl Iterator<Item = u64>, compiler: &Compiler) -> impl Iterator<Item = Finding> {
    seeds.filter_map(move |seed| {
        let failure = judge(&generate(seed), compiler).err()?;
        let (settings, listing) = generate::kernel(seed);
        let (case, failure) = shrink::shrink(settings, &listing, failure, compiler);
        Some(Finding { seed, case, failure })
    })
}
