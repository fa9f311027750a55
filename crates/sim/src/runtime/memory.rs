//! The state spaces of a device, and the generic addresses that reach all of them.
//!
//! A global address is its own generic address. Every other space starts near zero and has a window of generic
//! addresses, so an address used in the wrong space faults. Each access is checked against a single allocation.
//!
//! Each resident block has a copy of shared memory. As on NVIDIA's GPUs, the bits of a shared address from 24 up are
//! the rank of a block in the running one's cluster.

use std::fmt;
use std::ops::Range;

use super::region::Region;
use super::watch::Watch;
use super::{Access, FaultKind, Manner, Stack, StackMark};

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

    /// The lowest windowed address. With 64 bits no address survives truncation to 32, and hosts put nothing nearby.
    #[inline]
    fn first_window(self) -> u64 {
        match self {
            Self::Bits32 => WINDOW_SIZE,
            Self::Bits64 => 0x1e00_0000_0000,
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
    regions: Vec<Region>,
    /// The global addresses that the simulator hands out. All others are the host's to map.
    allocated: Range<u64>,
    heap_start: u64,
    dynamic_shared: u64,
    /// The positions, among the resident blocks, of those in the running one's cluster.
    cluster: Range<usize>,
    /// Of all resident blocks, and the position of the running one's first.
    stacks: Vec<Stack>,
    first_stack: usize,
    pub(super) watch: Option<Box<Watch>>,
    /// The instruction that is running, by a number that its executor chooses.
    pub site: u32,
    pub(super) manner: Manner,
    /// The atomic and volatile loads of global memory since the resident blocks began, or since an atomic changed memory.
    pub(super) polls: u64,
}

impl Memory {
    /// The lowest shared address.
    pub const FIRST_SHARED: u64 = 1 << 20;
    /// Where dynamic shared memory is unless it is [packed](Memory::pack_shared): above every shared variable.
    pub const DYNAMIC_SHARED: u64 = 1 << 23;
    /// The distance between the shared addresses of neighbours in a cluster.
    pub const RANK_STRIDE: u64 = 1 << 24;
    const GLOBAL: usize = 0;
    const CONSTANT: usize = 1;
    const PARAM: usize = 2;
    const HEAP: usize = 3;
    const MAPPED: usize = 4;
    /// That of the first resident block. The others' follow.
    const SHARED: usize = 5;

    pub fn new(width: AddressWidth) -> Self {
        let global_start = width.first_window() + WINDOWED.len() as u64 * WINDOW_SIZE;
        let (heap_start, end, gap) = match width {
            AddressWidth::Bits32 => (0xe000_0000, 1 << 32, 1 << 12),
            AddressWidth::Bits64 => (0x1f80_0000_0000, 0x2000_0000_0000, 1 << 20),
        };
        // The small spaces start apart, so that an address of one is rarely valid in another.
        let regions = vec![
            Region::new(global_start..heap_start, gap, GLOBAL_SIZE),
            Region::new(1 << 24..1 << 27, 256, 16 << 20),
            Region::new(1 << 27..WINDOW_SIZE, 256, 16 << 20),
            Region::new(heap_start..end, 64, HEAP_SIZE),
            Region::new(1..1 << 48, gap, 0),
            Region::new(Self::FIRST_SHARED..Self::RANK_STRIDE, 256, 4 << 20),
        ];
        Memory {
            width,
            regions,
            allocated: width.first_window()..end,
            heap_start,
            dynamic_shared: Self::DYNAMIC_SHARED,
            cluster: 0..1,
            stacks: Vec::new(),
            first_stack: 0,
            watch: None,
            site: 0,
            manner: Manner::Plain,
            polls: 0,
        }
    }

    pub fn width(&self) -> AddressWidth {
        self.width
    }

    /// The region that holds an address, unless it is local, and the address there.
    #[inline]
    fn region(&self, space: Space, address: u64) -> Option<(usize, u64)> {
        let region = match space {
            Space::Generic | Space::Global if !self.allocated.contains(&address) => Self::MAPPED,
            Space::Generic | Space::Global if address >= self.heap_start => Self::HEAP,
            Space::Generic | Space::Global => Self::GLOBAL,
            Space::Shared if address / Self::RANK_STRIDE >= self.cluster.len() as u64 => Self::SHARED,
            Space::Shared => {
                let resident = (self.shared_key(address) / Self::RANK_STRIDE) as usize;
                return Some((Self::SHARED + resident, address % Self::RANK_STRIDE));
            }
            Space::Constant => Self::CONSTANT,
            Space::Param => Self::PARAM,
            Space::Local => return None,
        };
        Some((region, address))
    }

    /// A number for a shared address that is the same from every resident block that can reach it, and only for it.
    #[inline]
    pub fn shared_key(&self, address: u64) -> u64 {
        address + self.cluster.start as u64 * Self::RANK_STRIDE
    }

    /// Puts dynamic shared memory just after the variables so far, so that 18 bits tell all shared addresses apart.
    pub fn pack_shared(&mut self) {
        /// The period of the widest swizzle.
        const ALIGNMENT: u64 = 1024;
        self.dynamic_shared = self.regions[Self::SHARED].top().next_multiple_of(ALIGNMENT);
    }

    pub fn dynamic_shared(&self) -> u64 {
        self.dynamic_shared
    }

    /// Adds global memory at the host's own address, which must be above all mapped so far. Returns whether it could.
    pub(super) fn map(&mut self, name: &str, address: u64, bytes: &[u8]) -> bool {
        let is_clear =
            address >= self.allocated.end || address.saturating_add(bytes.len() as u64) <= self.allocated.start;
        is_clear && self.regions[Self::MAPPED].map(name, address, bytes)
    }

    pub(super) fn global_size(&self) -> u64 {
        [Self::GLOBAL, Self::HEAP, Self::MAPPED].into_iter().map(|region| self.regions[region].size()).sum()
    }

    /// Allocates junk for the whole launch. `name` appears in faults. Local objects go on a [`Stack`] instead.
    pub fn allocate(&mut self, space: Space, name: &str, size: u64, alignment: u64) -> Result<u64, FaultKind> {
        let region = match space {
            Space::Generic | Space::Global => Some(Self::GLOBAL),
            _ => self.region(space, 0).map(|(region, _)| region),
        };
        let address = region.and_then(|region| self.regions[region].allocate(name, size, alignment));
        address.ok_or(FaultKind::OutOfMemory { space, size })
    }

    pub(super) fn allocate_dynamic_shared(&mut self, size: u64) -> Result<u64, FaultKind> {
        let address = self.regions[Self::SHARED].allocate_at("dynamic shared memory", size, self.dynamic_shared);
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

    pub(super) fn begin_blocks(&mut self, blocks: usize, threads: usize) {
        self.polls = 0;
        self.regions.resize(Self::SHARED + blocks, Region::new(0..0, 0, 0));
        let (first, others) = self.regions[Self::SHARED..].split_first_mut().expect("a block is resident");
        first.forget_contents();
        for other in others.iter_mut() {
            other.clone_from(first);
        }
        self.stacks.resize_with(blocks * threads, Stack::default);
        for stack in &mut self.stacks {
            stack.release(StackMark::default());
        }
    }

    pub(super) fn switch_to(&mut self, first_stack: usize, cluster: Range<usize>) {
        self.first_stack = first_stack;
        self.cluster = cluster;
    }

    /// The local memory of a thread of the running block.
    pub fn stack(&mut self, thread: usize) -> &mut Stack {
        &mut self.stacks[self.first_stack + thread]
    }

    /// The bytes of a load that nothing [watches](Memory::load). `alignment` is a power of two.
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
            Some((region, address)) => self.regions[region].get(address, size),
            None => self.stacks[self.first_stack + thread].get(address, size),
        };
        let bytes = bytes.filter(|_| address & (alignment - 1) == 0);
        bytes.ok_or_else(|| self.explain(thread, Access { is_write: false, space, address, size }, alignment))
    }

    /// The bytes of a store that nothing [watches](Memory::store). `alignment` is a power of two.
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
            Some((region, address)) => self.regions[region].get_mut(address, size),
            None => self.stacks[self.first_stack + thread].get_mut(address, size),
        };
        Ok(bytes.expect("the access was just checked"))
    }

    #[cold]
    fn explain(&self, thread: usize, access: Access, alignment: u64) -> FaultKind {
        let (is_inside, nearest) = match self.region(access.space, access.address) {
            Some((region, address)) => {
                let region = &self.regions[region];
                (region.get(address, access.size).is_some(), region.describe(address))
            }
            None => {
                let stack = &self.stacks[self.first_stack + thread];
                (stack.get(access.address, access.size).is_some(), stack.describe(access.address))
            }
        };
        if is_inside {
            return FaultKind::Misaligned { access, alignment };
        }
        FaultKind::OutOfBounds { access, nearest: nearest.unwrap_or_else(|| "nothing is allocated nearby".into()) }
    }
}
