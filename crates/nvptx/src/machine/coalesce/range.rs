//! A live range that grows as registers are merged into it.
//!
//! The segments are kept last first: ranges mostly grow backwards as the copies are tried, and so only append. Those of
//! a large `switch` arrive in any order, so a segment that would shift many others goes into a tree instead.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use crate::machine::Reg;

/// Shifting this many segments costs about as much as an insertion into the tree.
const MOST_SHIFTED: usize = 256;

/// Where a register is live, and which value it holds there. An instruction reads at `2n` and writes at `2n + 1`.
#[derive(Clone, Copy)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
    pub value: Reg,
}

impl Segment {
    fn absorb(&mut self, other: Self) {
        self.start = self.start.min(other.start);
        self.end = self.end.max(other.end);
    }
}

/// Each of the two parts is disjoint. Where they overlap each other, they hold the same value.
#[derive(Default)]
pub struct Range {
    list: SmallVec<[Segment; 3]>,
    /// By their starts.
    tree: BTreeMap<u32, Segment>,
}

impl Range {
    /// From segments in ascending order.
    pub fn of(segments: &[Segment]) -> Self {
        Self { list: segments.iter().rev().copied().collect(), tree: BTreeMap::new() }
    }

    pub fn len(&self) -> usize {
        self.list.len() + self.tree.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = Segment> {
        self.list.iter().chain(self.tree.values()).copied()
    }

    fn overlapping_in_list(&self, segment: Segment) -> std::ops::Range<usize> {
        let first = self.list.partition_point(|other| other.start >= segment.end);
        first..first + self.list[first..].iter().take_while(|other| other.end > segment.start).count()
    }

    fn overlapping_in_tree(&self, segment: Segment) -> impl Iterator<Item = Segment> {
        let earlier = self.tree.range(..segment.end).rev().map(|(_, &other)| other);
        earlier.take_while(move |other| other.end > segment.start)
    }

    pub fn conflicts(&self, segment: Segment) -> bool {
        let in_list = self.list[self.overlapping_in_list(segment)].iter().copied();
        in_list.chain(self.overlapping_in_tree(segment)).any(|other| other.value != segment.value)
    }

    /// Adds a segment that does not conflict, which absorbs those that it overlaps.
    pub fn insert(&mut self, mut segment: Segment) {
        let overlapped = self.overlapping_in_list(segment);
        if self.list.len() - overlapped.end <= MOST_SHIFTED {
            self.list.drain(overlapped.clone()).for_each(|other| segment.absorb(other));
            return self.list.insert(overlapped.start, segment);
        }
        let overlapped: SmallVec<[Segment; 4]> = self.overlapping_in_tree(segment).collect();
        for other in overlapped {
            self.tree.remove(&other.start);
            segment.absorb(other);
        }
        self.tree.insert(segment.start, segment);
    }
}
