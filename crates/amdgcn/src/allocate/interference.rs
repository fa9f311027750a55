//! Which registers are taken at each point of a function.
//!
//! It is a set of registers for each point, under a tree of wider ranges, so that a long span costs little more than a
//! short one. Two spans overlap only if one holds the other's start, so only the points where some span starts count.

use crate::machine::Registers;
use crate::machine::liveness::Span;

/// The logarithm of how many ranges of one level make a range of the next.
const FAN: u32 = 3;

/// A range of the tree.
#[derive(Clone, Copy, Default)]
struct Cell {
    /// Taken over the whole range, and not recorded in the levels below.
    throughout: Registers,
    somewhere: Registers,
}

/// For each point, how many before it are the start of a span.
pub struct Ranks(Vec<u32>);

impl Ranks {
    pub fn of(spans: impl Iterator<Item = Span>, points: usize) -> Self {
        let mut ranks = vec![0; points + 1];
        let mut count = 0;
        for span in spans {
            ranks[span.start as usize] = 1;
        }
        for rank in &mut ranks {
            count += std::mem::replace(rank, count);
        }
        Self(ranks)
    }

    fn of_span(&self, Span { start, end }: Span) -> Span {
        Span { start: self.0[start as usize], end: self.0[end as usize] }
    }
}

pub struct Interference<'a> {
    ranks: &'a Ranks,
    levels: Vec<Vec<Cell>>,
}

/// Visits the cells that make up a span exactly, as `true`, and those above its two ends, as `false`.
#[inline]
fn cover(span: Span, levels: usize, mut visit: impl FnMut(usize, usize, bool)) {
    let mut start = span.start as usize;
    let mut end = span.end as usize;
    for level in 0..levels {
        let inner_start = start.next_multiple_of(1 << FAN);
        let inner_end = end >> FAN << FAN;
        if inner_start < inner_end {
            for index in start..inner_start {
                visit(level, index, true);
            }
            for index in inner_end..end {
                visit(level, index, true);
            }
            start = inner_start >> FAN;
            end = inner_end >> FAN;
        } else {
            for index in start..end {
                visit(level, index, true);
            }
            start = 0;
            end = 0;
        }
        if level > 0 {
            let [first, last] = [span.start, span.end - 1].map(|point| point as usize >> (FAN as usize * level));
            visit(level, first, false);
            if last != first {
                visit(level, last, false);
            }
        }
    }
}

impl<'a> Interference<'a> {
    /// It takes only the spans that the ranks were made of.
    pub fn new(ranks: &'a Ranks) -> Self {
        let points = ranks.0.last().map_or(0, |&count| count as usize);
        let sizes = std::iter::successors(Some(points + 1), |&size| (size >= 1 << FAN).then(|| (size >> FAN) + 1));
        Self { ranks, levels: sizes.map(|size| vec![Cell::default(); size]).collect() }
    }

    /// The registers that are taken anywhere in a span.
    pub fn taken(&self, span: Span) -> Registers {
        let mut taken = Registers::default();
        cover(self.ranks.of_span(span), self.levels.len(), |level, index, is_within| {
            let cell = &self.levels[level][index];
            taken |= if is_within { cell.somewhere } else { cell.throughout };
        });
        taken
    }

    pub fn take(&mut self, span: Span, number: u32) {
        cover(self.ranks.of_span(span), self.levels.len(), |level, index, is_within| {
            let cell = &mut self.levels[level][index];
            cell.somewhere.insert(number);
            if is_within {
                cell.throughout.insert(number);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_finds_exactly_those_that_overlap_it() {
        let span = |seed: u32| {
            let start = seed.wrapping_mul(2_654_435_761) % 5000;
            Span { start, end: (start + 1 + seed.wrapping_mul(40_503) % [3, 40, 3000][seed as usize % 3]).min(5000) }
        };
        let ranks = Ranks::of((0..3000).map(span), 5000);
        let mut interference = Interference::new(&ranks);
        for number in 0..256 {
            interference.take(span(number), number);
        }
        for asked in (1000..3000).map(span) {
            let overlaps = |&number: &u32| span(number).start < asked.end && asked.start < span(number).end;
            assert_eq!(interference.taken(asked), Registers::of((0..256).filter(overlaps)));
        }
    }
}
