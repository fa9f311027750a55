//! Which processors have a feature, and from which version of PTX.
//!
//! "This processor or later" does not describe every feature: some belong to one architecture or family, some reached
//! an older processor in a newer PTX, and a few were taken away. So the answer is kept for each processor.

use std::fmt;

use crate::processor::{Processor, PtxVersion, Variant};

/// Stands for a version that never comes, so that `min` and `max` combine requirements.
const NEVER: u8 = u8::MAX;

/// The processors and PTX versions that have something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Needs {
    /// For each processor, the first version with the feature.
    first: [u8; Processor::COUNT],
    /// The first version that no longer has it.
    removed: u8,
}

/// Which processors a [`Needs`] is made for.
#[derive(Clone, Copy)]
enum Set {
    Between(u32, u32),
    Architectures(&'static [u32]),
    Families(&'static [u32]),
}

impl Set {
    const fn contains(self, processor: Processor) -> bool {
        match (self, processor.variant()) {
            (Self::Between(first, end), _) => first <= processor.sm() && processor.sm() < end,
            (Self::Architectures(numbers), Variant::Architecture) => is_among(processor.sm(), numbers),
            (Self::Families(numbers), Variant::Architecture | Variant::Family) => is_among(processor.family(), numbers),
            _ => false,
        }
    }
}

const fn is_among(number: u32, numbers: &[u32]) -> bool {
    match numbers {
        [] => false,
        [first, rest @ ..] => *first == number || is_among(number, rest),
    }
}

impl Needs {
    /// What every processor has.
    pub const NOTHING: Self = Self::new(0, 0);

    /// Processor `sm` or later, with PTX version `ptx` or later.
    pub const fn new(sm: u32, ptx: u32) -> Self {
        Self::of(Set::Between(sm, u32::MAX), ptx)
    }

    /// Processors from `first` up to but not including `end`.
    pub(crate) const fn between(first: u32, end: u32) -> Self {
        Self::of(Set::Between(first, end), 0)
    }

    /// The `a` variants of exactly these processors.
    pub const fn architectures(numbers: &'static [u32], ptx: u32) -> Self {
        Self::of(Set::Architectures(numbers), ptx)
    }

    /// The `a` and `f` variants of every processor in these families, each named by its first member.
    pub const fn families(numbers: &'static [u32], ptx: u32) -> Self {
        Self::of(Set::Families(numbers), ptx)
    }

    const fn of(set: Set, ptx: u32) -> Self {
        let mut first = [NEVER; Processor::COUNT];
        let mut index = 0;
        while index < Processor::COUNT {
            let processor = Processor::from_index(index);
            if set.contains(processor) && ptx < NEVER as u32 {
                let least = processor.least_ptx().0;
                first[index] = if ptx > least { ptx } else { least } as u8;
            }
            index += 1;
        }
        Self { first, removed: NEVER }
    }

    /// The same, until PTX version `ptx` removed it.
    pub(crate) const fn until(self, ptx: u8) -> Self {
        Self { removed: ptx, ..self }
    }

    /// What it takes to have both.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let first = std::array::from_fn(|index| self.first[index].max(other.first[index]));
        Self { first, removed: self.removed.min(other.removed) }
    }

    /// A feature that either way provides.
    pub(crate) fn or(self, other: Self) -> Self {
        let first = std::array::from_fn(|index| self.first[index].min(other.first[index]));
        Self { first, removed: self.removed.max(other.removed) }
    }

    /// The least PTX version that gives the feature on this processor, or `None` if the processor lacks it.
    pub fn on(self, processor: Processor) -> Option<PtxVersion> {
        let first = self.first[processor.index()];
        (first < self.removed).then_some(PtxVersion(first.into()))
    }

    /// The PTX version that removed the feature, if one did.
    pub fn removed_in(self) -> Option<PtxVersion> {
        (self.removed != NEVER).then_some(PtxVersion(self.removed.into()))
    }
}

/// Names the processors: `sm_80 or later`, `sm_30 to sm_62` or `sm_100a, sm_101a or sm_103a`.
impl fmt::Display for Needs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let having: Vec<_> = Processor::all().filter(|&processor| self.on(processor).is_some()).collect();
        match having[..] {
            [] => f.write_str("no known processor"),
            [only] => write!(f, "{only}"),
            [first, ..] if first.index() + having.len() == Processor::COUNT => write!(f, "{first} or later"),
            [first, _, .., last] if first.index() + having.len() == last.index() + 1 => write!(f, "{first} to {last}"),
            [first, ref middle @ .., last] => {
                write!(f, "{first}")?;
                for processor in middle {
                    write!(f, ", {processor}")?;
                }
                write!(f, " or {last}")
            }
        }
    }
}

impl fmt::Debug for Needs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(Processor::all().filter_map(|processor| Some((processor, self.on(processor)?.0))))
            .finish()
    }
}
