//! Where a register or a stack slot is taken, as it grows by coalescing.
//!
//! The segments are kept last first: intervals mostly grow backwards as the copies are tried, and so only append. Those
//! of a large `switch` arrive in any order, so a segment that would shift many others goes into a tree instead.
//!
//! Finding the segments is the client's job, since each has its own graph and its own numbering of points.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

/// Shifting this many segments costs about as much as an insertion into the tree.
const MOST_SHIFTED: usize = 256;

/// The points from `start` up to but not including `end`, and which value is held there if the client tracks that.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Segment<V = ()> {
    pub start: u32,
    pub end: u32,
    pub value: V,
}

impl From<Range<u32>> for Segment {
    fn from(Range { start, end }: Range<u32>) -> Self {
        Self { start, end, value: () }
    }
}

impl<V> Segment<V> {
    fn absorb(&mut self, other: Self) {
        self.start = self.start.min(other.start);
        self.end = self.end.max(other.end);
    }
}

/// Each of the two parts is disjoint. Where they overlap each other, they hold the same value.
pub struct LiveInterval<V = ()> {
    list: SmallVec<[Segment<V>; 3]>,
    /// By their starts.
    tree: BTreeMap<u32, Segment<V>>,
}

impl<V> Default for LiveInterval<V> {
    fn default() -> Self {
        Self { list: SmallVec::new(), tree: BTreeMap::new() }
    }
}

impl<V: Copy + PartialEq> LiveInterval<V> {
    /// From disjoint segments in ascending order.
    pub fn of(segments: impl DoubleEndedIterator<Item = Segment<V>>) -> Self {
        Self { list: segments.rev().collect(), tree: BTreeMap::new() }
    }

    pub fn segment_count(&self) -> usize {
        self.list.len() + self.tree.len()
    }

    /// In no particular order.
    pub fn segments(&self) -> impl Iterator<Item = Segment<V>> {
        self.list.iter().chain(self.tree.values()).copied()
    }

    fn overlapping_in_list(&self, segment: Segment<V>) -> Range<usize> {
        let first = self.list.partition_point(|other| other.start >= segment.end);
        first..first + self.list[first..].iter().take_while(|other| other.end > segment.start).count()
    }

    fn overlapping_in_tree(&self, segment: Segment<V>) -> impl Iterator<Item = Segment<V>> {
        let earlier = self.tree.range(..segment.end).rev().map(|(_, &other)| other);
        earlier.take_while(move |other| other.end > segment.start)
    }

    pub fn overlaps(&self, segment: Segment<V>) -> bool {
        let first = self.list.partition_point(|other| other.start >= segment.end);
        self.list.get(first).is_some_and(|other| other.end > segment.start)
            || self.overlapping_in_tree(segment).next().is_some()
    }

    /// Whether it holds another value anywhere in the segment.
    pub fn conflicts(&self, segment: Segment<V>) -> bool {
        let in_list = self.list[self.overlapping_in_list(segment)].iter().copied();
        in_list.chain(self.overlapping_in_tree(segment)).any(|other| other.value != segment.value)
    }

    /// Adds a segment that does not conflict, which absorbs those that it overlaps.
    pub fn insert(&mut self, mut segment: Segment<V>) {
        let overlapped = self.overlapping_in_list(segment);
        if self.list.len() - overlapped.end <= MOST_SHIFTED {
            for other in self.list.drain(overlapped.clone()) {
                segment.absorb(other);
            }
            return self.list.insert(overlapped.start, segment);
        }
        let overlapped: SmallVec<[Segment<V>; 4]> = self.overlapping_in_tree(segment).collect();
        for other in overlapped {
            self.tree.remove(&other.start);
            segment.absorb(other);
        }
        self.tree.insert(segment.start, segment);
    }
}

impl<V: Copy + PartialEq> Extend<Segment<V>> for LiveInterval<V> {
    fn extend<I: IntoIterator<Item = Segment<V>>>(&mut self, segments: I) {
        for segment in segments {
            self.insert(segment);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlaps_are_found_in_the_list_and_in_the_tree() {
        let mut interval = LiveInterval::default();
        // Ascending order is the worst for the list, so the later segments go into the tree.
        interval.extend((0..1000).map(|index| Segment::from(4 * index..4 * index + 2)));
        assert!(!interval.tree.is_empty());
        for point in 0..4000 {
            assert_eq!(interval.overlaps((point..point + 1).into()), point % 4 < 2, "{point}");
        }
    }
}
