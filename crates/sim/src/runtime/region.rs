//! A range of addresses that holds allocations with unmapped gaps between them.
//!
//! Addresses are never reused, so an overrun or a use after `free` faults instead of landing in a neighbour.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::fill_with_junk;

#[derive(Clone, Debug)]
struct Allocation {
    start: u64,
    bytes: Vec<u8>,
    name: Box<str>,
}

impl Allocation {
    #[inline]
    fn range(&self, address: u64, size: usize) -> Option<Range<usize>> {
        let start = usize::try_from(address.checked_sub(self.start)?).ok()?;
        Some(start..start.checked_add(size).filter(|&end| end <= self.bytes.len())?)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Region {
    /// In order of address.
    allocations: Vec<Allocation>,
    unused: Range<u64>,
    gap: u64,
    /// The bytes that may still be allocated.
    budget: u64,
    /// Neighbouring lanes nearly always hit the same allocation.
    last_hit: Hint,
}

/// An index that any thread may set, and that need not be right.
#[derive(Debug, Default)]
struct Hint(AtomicUsize);

impl Clone for Hint {
    fn clone(&self) -> Self {
        Hint::default()
    }
}

impl Region {
    /// What an allocation costs the host beyond its bytes.
    const OVERHEAD: u64 = size_of::<Allocation>() as u64;

    pub fn new(addresses: Range<u64>, gap: u64, budget: u64) -> Self {
        Region { allocations: Vec::new(), unused: addresses, gap, budget, last_hit: Hint::default() }
    }

    /// Allocates junk, at an address no better aligned than asked, so that code which assumes more faults.
    pub fn allocate(&mut self, name: &str, size: u64, alignment: u64) -> Option<u64> {
        let alignment = alignment.max(1);
        self.allocate_at(name, size, self.unused.start.checked_next_multiple_of(alignment.checked_mul(2)?)? | alignment)
    }

    pub fn allocate_at(&mut self, name: &str, size: u64, start: u64) -> Option<u64> {
        let next = start.checked_add(size)?.checked_add(self.gap)?;
        if start < self.unused.start || next > self.unused.end {
            return None;
        }
        self.budget = self.budget.checked_sub(size + Self::OVERHEAD)?;
        self.unused.start = next;
        let mut bytes = vec![0; size as usize];
        fill_with_junk(&mut bytes, start);
        self.allocations.push(Allocation { start, bytes, name: name.into() });
        Some(start)
    }

    /// Adds an allocation at an address that the host chose. Returns false if it is not after all the others.
    pub fn map(&mut self, name: &str, start: u64, bytes: &[u8]) -> bool {
        let Some(end) = start.checked_add(bytes.len() as u64) else { return false };
        if start < self.unused.start || end > self.unused.end {
            return false;
        }
        self.unused.start = end;
        self.allocations.push(Allocation { start, bytes: bytes.to_vec(), name: name.into() });
        true
    }

    /// The lowest address that a new allocation could have.
    pub fn top(&self) -> u64 {
        self.unused.start
    }

    pub fn size(&self) -> u64 {
        self.allocations.iter().map(|allocation| allocation.bytes.len() as u64).sum()
    }

    /// Returns whether an allocation started at `address`.
    pub fn free(&mut self, address: u64) -> bool {
        let Ok(index) = self.allocations.binary_search_by_key(&address, |it| it.start) else { return false };
        self.budget += self.allocations.remove(index).bytes.len() as u64 + Self::OVERHEAD;
        true
    }

    pub fn forget_contents(&mut self) {
        for allocation in &mut self.allocations {
            fill_with_junk(&mut allocation.bytes, allocation.start);
        }
    }

    fn last_starting_by(&self, address: u64) -> Option<usize> {
        self.allocations.partition_point(|allocation| allocation.start <= address).checked_sub(1)
    }

    #[inline]
    fn find(&self, address: u64, size: usize) -> Option<(usize, Range<usize>)> {
        let within = |index: usize| Some((index, self.allocations.get(index)?.range(address, size)?));
        within(self.last_hit.0.load(Relaxed)).or_else(|| {
            let index = self.last_starting_by(address)?;
            self.last_hit.0.store(index, Relaxed);
            within(index)
        })
    }

    #[inline]
    pub fn get(&self, address: u64, size: usize) -> Option<&[u8]> {
        self.find(address, size).map(|(index, range)| &self.allocations[index].bytes[range])
    }

    #[inline]
    pub fn get_mut(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        self.find(address, size).map(|(index, range)| &mut self.allocations[index].bytes[range])
    }

    /// Describes an address by the allocation that it most likely meant.
    pub fn describe(&self, address: u64) -> Option<String> {
        let distance =
            |it: &&Allocation| it.start.abs_diff(address).min(address.abs_diff(it.start + it.bytes.len() as u64));
        let nearest = self.allocations.iter().min_by_key(distance).filter(|it| distance(it) <= self.gap)?;
        let offset = address.wrapping_sub(nearest.start) as i64;
        Some(format!("offset {offset} of {}, which has {} bytes", nearest.name, nearest.bytes.len()))
    }
}
