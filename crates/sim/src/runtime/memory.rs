//! The state spaces of a device, and the generic addresses that reach all of them.
//!
//! A global address is its own generic address. Every other space starts near zero and has a window of generic
//! addresses, so an address used in the wrong space faults. Each access is checked against a single allocation.

use std::fmt;

use super::region::Region;
use super::{Access, FaultKind, Stack, StackMark};

const WINDOW_SIZE: u64 = 1 << 28;
const WINDOWED: [Space; 4] = [Space::Shared, Space::Local, Space::Constant, Space::Param];
const GLOBAL_SIZE: u64 = 2 << 30;
const HEAP_SIZE: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Whichever other space the address falls in.
    Generic,
    Global,
    /// One copy for each block.
    Shared,
    /// One copy for each thread.
    Local,
    Constant,
    /// The arguments of the kernel.
    Param,
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The width of generic and global addresses. Those of the other spaces always fit in 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressWidth {
    Bits32,
    Bits64,
}

impl AddressWidth {
    pub fn bits(self) -> u32 {
        match self {
            Self::Bits32 => 32,
            Self::Bits64 => 64,
        }
    }

    /// The lowest windowed address. With 64 bits no address survives truncation to 32.
    #[inline]
    fn first_window(self) -> u64 {
        match self {
            Self::Bits32 => WINDOW_SIZE,
            Self::Bits64 => 0x7e00_0000_0000,
        }
    }

    /// What to add to an address in `space` to make it generic.
    pub fn window(self, space: Space) -> u64 {
        let index = WINDOWED.iter().position(|&windowed| windowed == space);
        index.map_or(0, |index| self.first_window() + index as u64 * WINDOW_SIZE)
    }

    /// The space that a generic address falls in, and the address there. Other addresses pass through.
    #[inline]
    pub fn resolve(self, space: Space, address: u64) -> (Space, u64) {
        if space != Space::Generic {
            return (space, address);
        }
        match address.wrapping_sub(self.first_window()) / WINDOW_SIZE {
            index @ 0..4 => (WINDOWED[index as usize], address % WINDOW_SIZE),
            _ => (Space::Global, address),
        }
    }
}

/// All the memory of a launch. Methods that take a `thread`, counted within its block, use it for local memory.
#[derive(Clone, Debug)]
pub struct Memory {
    width: AddressWidth,
    /// Indexed by [`Memory::region`].
    regions: [Region; 5],
    heap_start: u64,
    stacks: Vec<Stack>,
}

impl Memory {
    /// The shared address of dynamic shared memory, above every shared variable.
    pub const DYNAMIC_SHARED: u64 = 1 << 23;
    const GLOBAL: usize = 0;
    const SHARED: usize = 1;
    const CONSTANT: usize = 2;
    const PARAM: usize = 3;
    const HEAP: usize = 4;

    pub fn new(width: AddressWidth) -> Self {
        let global_start = width.first_window() + WINDOWED.len() as u64 * WINDOW_SIZE;
        let (heap_start, end, gap) = match width {
            AddressWidth::Bits32 => (0xe000_0000, 1 << 32, 1 << 12),
            AddressWidth::Bits64 => (0x7f80_0000_0000, 1 << 47, 1 << 20),
        };
        // The small spaces start apart, so that an address of one is rarely valid in another.
        let regions = [
            Region::new(global_start..heap_start, gap, GLOBAL_SIZE),
            Region::new(1 << 20..1 << 24, 256, 4 << 20),
            Region::new(1 << 24..1 << 27, 256, 16 << 20),
            Region::new(1 << 27..WINDOW_SIZE, 256, 16 << 20),
            Region::new(heap_start..end, 64, HEAP_SIZE),
        ];
        Memory { width, regions, heap_start, stacks: Vec::new() }
    }

    pub fn width(&self) -> AddressWidth {
        self.width
    }

    /// The region that holds an address, unless it is local.
    #[inline]
    fn region(&self, space: Space, address: u64) -> Option<usize> {
        match space {
            Space::Generic | Space::Global => Some(if address >= self.heap_start { Self::HEAP } else { Self::GLOBAL }),
            Space::Shared => Some(Self::SHARED),
            Space::Constant => Some(Self::CONSTANT),
            Space::Param => Some(Self::PARAM),
            Space::Local => None,
        }
    }

    /// Allocates junk for the whole launch. `name` appears in faults. Local objects go on a [`Stack`] instead.
    pub fn allocate(&mut self, space: Space, name: &str, size: u64, alignment: u64) -> Result<u64, FaultKind> {
        let address = self.region(space, 0).and_then(|region| self.regions[region].allocate(name, size, alignment));
        address.ok_or(FaultKind::OutOfMemory { space, size })
    }

    pub(super) fn allocate_dynamic_shared(&mut self, size: u64) -> Result<u64, FaultKind> {
        let address = self.regions[Self::SHARED].allocate_at("dynamic shared memory", size, Self::DYNAMIC_SHARED);
        address.ok_or(FaultKind::OutOfMemory { space: Space::Shared, size })
    }

    /// A kernel's `malloc`: a global address, or null once the heap is full.
    pub fn malloc(&mut self, size: u64) -> u64 {
        self.regions[Self::HEAP].allocate("a block from malloc", size, 16).unwrap_or(0)
    }

    /// A kernel's `free`.
    pub fn free(&mut self, address: u64) -> Result<(), FaultKind> {
        if address == 0 || self.regions[Self::HEAP].free(address) {
            return Ok(());
        }
        Err(FaultKind::Undefined(format!("free of {address:#x}, which is not a live block from malloc")))
    }

    pub(super) fn begin_block(&mut self, threads: usize) {
        self.regions[Self::SHARED].forget_contents();
        self.stacks.resize_with(threads, Stack::default);
        self.stacks.iter_mut().for_each(|stack| stack.release(StackMark::default()));
    }

    /// The local memory of a thread of the running block.
    pub fn stack(&mut self, thread: usize) -> &mut Stack {
        &mut self.stacks[thread]
    }

    /// The bytes of a load. `alignment` is a power of two.
    #[inline]
    pub fn read(
        &self,
        thread: usize,
        space: Space,
        address: u64,
        size: usize,
        alignment: u64,
    ) -> Result<&[u8], FaultKind> {
        let (space, address) = self.width.resolve(space, address);
        let bytes = match self.region(space, address) {
            Some(region) => self.regions[region].get(address, size),
            None => self.stacks[thread].get(address, size),
        };
        let bytes = bytes.filter(|_| address & (alignment - 1) == 0);
        bytes.ok_or_else(|| self.explain(thread, Access { is_write: false, space, address, size }, alignment))
    }

    /// The bytes of a store. `alignment` is a power of two.
    #[inline]
    pub fn write(
        &mut self,
        thread: usize,
        space: Space,
        address: u64,
        size: usize,
        alignment: u64,
    ) -> Result<&mut [u8], FaultKind> {
        let (space, address) = self.width.resolve(space, address);
        let access = Access { is_write: true, space, address, size };
        if matches!(space, Space::Constant | Space::Param) {
            return Err(FaultKind::ReadOnly(access));
        }
        self.bytes_mut(thread, access, alignment)
    }

    /// The bytes of an atomic operation, which are naturally aligned and not in local memory.
    pub fn atomic(&mut self, thread: usize, space: Space, address: u64, size: usize) -> Result<&mut [u8], FaultKind> {
        match self.width.resolve(space, address) {
            (Space::Local, _) => Err(FaultKind::LocalAtomic),
            (space, address) => self.write(thread, space, address, size, size.next_power_of_two() as u64),
        }
    }

    /// Writes from the host, which may also fill the read-only spaces.
    pub fn initialize(&mut self, space: Space, address: u64, bytes: &[u8]) -> Result<(), FaultKind> {
        self.bytes_mut(0, Access { is_write: true, space, address, size: bytes.len() }, 1)?.copy_from_slice(bytes);
        Ok(())
    }

    /// The string at a generic address, up to its terminator or `limit` bytes.
    pub fn c_string(&self, thread: usize, address: u64, limit: usize) -> Result<&[u8], FaultKind> {
        let mut length = 0;
        while length < limit && self.read(thread, Space::Generic, address, length + 1, 1)?[length] != 0 {
            length += 1;
        }
        self.read(thread, Space::Generic, address, length, 1)
    }

    #[inline]
    fn bytes_mut(&mut self, thread: usize, access: Access, alignment: u64) -> Result<&mut [u8], FaultKind> {
        let Access { space, address, size, .. } = access;
        // Checked through a shared borrow, because explaining a fault needs the whole memory.
        if self.read(thread, space, address, size, alignment).is_err() {
            return Err(self.explain(thread, access, alignment));
        }
        let bytes = match self.region(space, address) {
            Some(region) => self.regions[region].get_mut(address, size),
            None => self.stacks[thread].get_mut(address, size),
        };
        Ok(bytes.expect("the access was just checked"))
    }

    #[cold]
    fn explain(&self, thread: usize, access: Access, alignment: u64) -> FaultKind {
        let (is_inside, nearest) = match self.region(access.space, access.address).map(|index| &self.regions[index]) {
            Some(region) => (region.get(access.address, access.size).is_some(), region.describe(access.address)),
            None => {
                let stack = &self.stacks[thread];
                (stack.get(access.address, access.size).is_some(), stack.describe(access.address))
            }
        };
        if is_inside {
            return FaultKind::Misaligned { access, alignment };
        }
        FaultKind::OutOfBounds { access, nearest: nearest.unwrap_or_else(|| "nothing is allocated nearby".into()) }
    }
}
