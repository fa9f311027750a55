//! One thread's local memory: a stack of objects, each with its own bounds.

use std::ops::Range;

use super::{FaultKind, fill_with_junk};

/// The most local memory that a thread has on NVIDIA's GPUs.
const CAPACITY: u64 = 512 << 10;
/// Unmapped bytes before each object. They also keep an object from having address zero.
const GAP: u64 = 16;

#[derive(Clone, Debug, Default)]
pub struct Stack {
    /// Indexed by address.
    bytes: Vec<u8>,
    /// In order of address.
    objects: Vec<Range<usize>>,
}

/// The top of a stack at some time, as an address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StackMark(pub u64);

impl Stack {
    /// Adds an object full of junk and returns its address.
    pub fn push(&mut self, size: u64, alignment: u64) -> Result<u64, FaultKind> {
        let start = (self.mark().0 + GAP).checked_next_multiple_of(alignment.max(1));
        let object = start.and_then(|start| Some(start..start.checked_add(size).filter(|&end| end <= CAPACITY)?));
        let Range { start, end } = object.ok_or(FaultKind::StackOverflow)?;
        self.bytes.resize(end as usize, 0);
        fill_with_junk(&mut self.bytes[start as usize..], start);
        self.objects.push(start as usize..end as usize);
        Ok(start)
    }

    pub fn mark(&self) -> StackMark {
        StackMark(self.bytes.len() as u64)
    }

    /// Pops every object pushed since `mark`.
    pub fn release(&mut self, mark: StackMark) {
        self.objects.truncate(self.objects.partition_point(|object| object.end as u64 <= mark.0));
        self.bytes.truncate(self.objects.last().map_or(0, |object| object.end));
    }

    fn object_below(&self, address: u64) -> Option<&Range<usize>> {
        self.objects[..self.objects.partition_point(|object| object.start as u64 <= address)].last()
    }

    #[inline]
    fn find(&self, address: u64, size: usize) -> Option<Range<usize>> {
        let end = address.checked_add(size as u64)?;
        (end <= self.object_below(address)?.end as u64).then_some(address as usize..end as usize)
    }

    #[inline]
    pub(super) fn get(&self, address: u64, size: usize) -> Option<&[u8]> {
        self.find(address, size).map(|range| &self.bytes[range])
    }

    #[inline]
    pub(super) fn get_mut(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        self.find(address, size).map(|range| &mut self.bytes[range])
    }

    pub(super) fn describe(&self, address: u64) -> Option<String> {
        let object = self.object_below(address)?;
        Some(format!("offset {} of a stack object of {} bytes", address - object.start as u64, object.len()))
    }
}
