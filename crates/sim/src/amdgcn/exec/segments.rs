//! The memory that a wave can reach: global memory, its block's LDS and each lane's scratch.
//!
//! Where hardware would read zero or drop a write past the end of a segment, this faults.

use crate::amdgcn::check::scalar_cache::ScalarCache;
use crate::amdgcn::dispatch::{Dispatch, PRIVATE_APERTURE, SHARED_APERTURE, SHARED_SCRATCH};
use crate::bits::{field, low_mask};
use crate::runtime::{Access, FaultKind, Memory, Space, fill_with_junk};

/// Scratch is given host memory in steps of this many bytes, as it is reached.
const SCRATCH_STEP: usize = 256;

/// An address, resolved to its segment.
#[derive(Clone, Copy)]
pub struct Place {
    pub space: Space,
    pub address: u64,
    pub thread: usize,
}

/// The segment that a flat address falls in, and the address there.
pub fn resolve_flat(address: u64) -> (Space, u64) {
    match address & !low_mask(32) {
        SHARED_APERTURE => (Space::Shared, address - SHARED_APERTURE),
        PRIVATE_APERTURE => (Space::Local, address - PRIVATE_APERTURE),
        _ => (Space::Global, address),
    }
}

/// The same on gfx1250, where an address of scratch says whose it is.
pub fn resolve_shared_flat(address: u64, thread: usize) -> Place {
    if address >> 58 == SHARED_SCRATCH >> 58 {
        let offset = address.wrapping_sub(SHARED_SCRATCH);
        let owner = 32 * field(offset, 32, 20) + field(offset, 52, 5);
        return Place { space: Space::Local, address: field(offset, 0, 32), thread: owner as usize };
    }
    let (space, address) =
        if address >> 32 == SHARED_APERTURE >> 32 { resolve_flat(address) } else { (Space::Global, address) };
    Place { space, address, thread }
}

/// The memory that a block has to itself.
#[derive(Default)]
pub struct OnChip {
    lds: Vec<u8>,
    /// For each lane of the block, including those that have no thread: whole-wave code spills them too.
    scratch: Vec<Vec<u8>>,
}

impl OnChip {
    pub fn new(dispatch: &Dispatch, lanes: usize) -> Self {
        let mut lds = vec![0; dispatch.lds_size as usize];
        fill_with_junk(&mut lds, 0);
        OnChip { lds, scratch: vec![Vec::new(); lanes] }
    }
}

pub struct Segments<'a> {
    pub dispatch: &'a Dispatch<'a>,
    pub scalar_cache: &'a mut ScalarCache,
    pub on_chip: OnChip,
}

impl<'a> Segments<'a> {
    pub fn new(dispatch: &'a Dispatch<'a>, scalar_cache: &'a mut ScalarCache) -> Self {
        Segments { dispatch, scalar_cache, on_chip: OnChip::default() }
    }

    /// Fills `bytes`, and returns how many of them exist.
    ///
    /// Compilers widen a load as far as its alignment shows to be safe, since it cannot cross into another page. So an
    /// aligned load may overhang the end of its object, and finds junk there.
    #[inline]
    pub fn read(&mut self, memory: &mut Memory, place: Place, bytes: &mut [u8]) -> Result<usize, FaultKind> {
        match self.read_exactly(memory, place, bytes) {
            Ok(()) => Ok(bytes.len()),
            Err(fault @ (FaultKind::Race { .. } | FaultKind::Uninitialized(_))) => Err(fault),
            Err(fault) => self.read_overhanging(memory, place, bytes).ok_or(fault),
        }
    }

    #[cold]
    fn read_overhanging(&mut self, memory: &mut Memory, place: Place, bytes: &mut [u8]) -> Option<usize> {
        let is_aligned = place.address.is_multiple_of(bytes.len().next_power_of_two() as u64);
        fill_with_junk(bytes, place.address);
        (1..bytes.len()).rev().find(|&size| is_aligned && self.read_exactly(memory, place, &mut bytes[..size]).is_ok())
    }

    #[inline]
    fn read_exactly(&mut self, memory: &mut Memory, place: Place, bytes: &mut [u8]) -> Result<(), FaultKind> {
        let Place { space, address, thread } = place;
        bytes.copy_from_slice(match space {
            Space::Global => memory.load(thread, space, address, bytes.len(), 1)?,
            _ => self.on_chip(place, bytes.len(), false)?,
        });
        if space == Space::Shared { memory.observe_shared(thread, address, bytes, None) } else { Ok(()) }
    }

    #[inline]
    pub fn write(&mut self, memory: &mut Memory, place: Place, bytes: &[u8]) -> Result<(), FaultKind> {
        let Place { space, address, thread } = place;
        let size = bytes.len();
        match space {
            Space::Global if self.is_read_only(address) => {
                return Err(FaultKind::ReadOnly(Access { is_write: true, space, address, size }));
            }
            Space::Global => {
                memory.store(thread, space, address, bytes, 1)?;
                self.scalar_cache.store(address, size)?;
            }
            Space::Shared => {
                let old = self.on_chip(place, size, true)?;
                memory.observe_shared(thread, address, old, Some(bytes))?;
                old.copy_from_slice(bytes);
            }
            _ => self.on_chip(place, size, true)?.copy_from_slice(bytes),
        }
        Ok(())
    }

    #[inline]
    fn is_read_only(&self, address: u64) -> bool {
        let image = &self.dispatch.object.image;
        let offset = address.wrapping_sub(self.dispatch.base);
        self.dispatch.runtime_data.contains(&address) || offset < image.size() && !image.is_writable(offset)
    }

    /// Bytes of LDS or scratch.
    #[inline]
    fn on_chip(&mut self, place: Place, size: usize, is_write: bool) -> Result<&mut [u8], FaultKind> {
        let Place { space, address, thread } = place;
        let (limit, what) = match space {
            Space::Shared => (self.dispatch.lds_size, "LDS for each block"),
            _ => (self.dispatch.scratch_size, "scratch for each lane"),
        };
        if address.saturating_add(size as u64) > limit {
            let nearest = format!("the dispatch has {limit} bytes of {what}");
            return Err(FaultKind::OutOfBounds { access: Access { is_write, space, address, size }, nearest });
        }
        let range = address as usize..address as usize + size;
        if space == Space::Shared {
            return Ok(&mut self.on_chip.lds[range]);
        }
        let Some(scratch) = self.on_chip.scratch.get_mut(thread) else {
            return Err(FaultKind::Undefined(format!(
                "the address is in the scratch of thread {thread}, which the block lacks"
            )));
        };
        if let reached = scratch.len()
            && reached < range.end
        {
            scratch.resize(range.end.next_multiple_of(SCRATCH_STEP), 0);
            fill_with_junk(&mut scratch[reached..], (thread << 20 | reached) as u64);
        }
        Ok(&mut scratch[range])
    }
}
