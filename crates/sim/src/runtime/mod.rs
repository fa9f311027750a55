//! The parts of a GPU that no instruction set owns: memory, barriers, output, faults and limits.
//!
//! An executor makes a [`Machine`] for a launch and runs the blocks one after another on it. Blocks that must run
//! together, such as a cluster, are *resident* at once and take turns as the running block. Executors can share a
//! machine, which is how inline assembly reaches the memory and barriers of the interpreter around it.

mod barrier;
mod fault;
mod footprint;
mod memory;
mod order;
mod parallel;
mod printf;
mod region;
mod residency;
mod sanitizer;
mod stack;
mod watch;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use barrier::{Arrival, Barriers, Tally};
pub use fault::{Access, Fault, FaultKind, Origin, Witness, source_line};
pub use memory::{AddressWidth, Memory, Space};
pub(crate) use order::weak_topological_order;
pub use parallel::Totals;
pub use printf::PrintArguments;
pub use residency::Residency;
use sanitizer::Warps;
pub use sanitizer::{Actor, Manner, Sanitizer, SyncObject, UNINITIALIZED};
pub use stack::{Stack, StackMark};

use crate::launch::{Launch, LaunchError, Mapping, Outcome};

/// Output past this many bytes is dropped, as on a GPU whose buffer is full.
const MAX_PRINTED: usize = 16 << 20;

const STEPS_BETWEEN_POLLS: u64 = 4096;

/// Why a simulated launch gave no outcome.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(transparent)]
    Fault(#[from] Box<Fault>),
}

/// Bounds on a simulated run, and how closely it is checked.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most instructions to issue, each counted once for its warp or wave.
    pub steps: u64,
    /// Asked every few thousand instructions, and stops the run by saying yes.
    pub is_interrupted: fn() -> bool,
    /// The most host threads for the PTX and AMD simulators, or 0 for one on each core. It never changes a result.
    pub threads: usize,
    /// Whether those two look for races, uninitialized reads and divergent barriers.
    pub sanitize: bool,
}

impl Limits {
    pub const fn steps(steps: u64) -> Self {
        Limits { steps, is_interrupted: || false, threads: 1, sanitize: false }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Limits::steps(200_000_000)
    }
}

/// The state of a launch that all its threads share.
#[derive(Clone, Debug)]
pub struct Machine {
    pub memory: Memory,
    /// Those of the running block.
    pub barriers: Barriers,
    pub grid_size: [u32; 3],
    pub block_size: [u32; 3],
    /// The block that is running.
    pub block: [u32; 3],
    pub dynamic_shared_size: u32,
    /// In blocks.
    pub cluster_size: [u32; 3],
    /// Each resident block with its barriers, a cluster at a time. The running one's barriers are swapped out.
    residents: Vec<([u32; 3], Barriers)>,
    running: usize,
    /// Whether it is a fault for a block to keep polling global memory.
    minds_polling: bool,
    issued: u64,
    limits: Limits,
    /// For a speculative run: the most instructions that it is still allowed in all.
    leash: Option<Arc<AtomicU64>>,
    printed: String,
    /// The address of each buffer, by the position of its argument.
    buffers: BTreeMap<usize, u64>,
}

impl Machine {
    /// Validates `launch`, and adds its buffers and dynamic shared memory to a `memory` with the module's variables.
    pub fn new(launch: &Launch, mut memory: Memory, limits: Limits) -> Result<Machine, LaunchError> {
        const BUFFER_ALIGNMENT: u64 = 256;
        launch.validate()?;
        let too_large = |fault: FaultKind| LaunchError::Invalid(fault.to_string());
        let mut buffers = BTreeMap::new();
        for (index, buffer) in launch.buffers() {
            let name = format!("argument {index}");
            let size = buffer.bytes().len() as u64;
            let address = memory.allocate(Space::Global, &name, size, BUFFER_ALIGNMENT).map_err(too_large)?;
            memory.initialize(Space::Global, address, buffer.bytes()).map_err(too_large)?;
            buffers.insert(index, address);
        }
        let mut mappings = Vec::from_iter(&launch.mappings);
        mappings.sort_by_key(|mapping| mapping.address);
        for Mapping { name, address, bytes } in mappings {
            if !memory.map(name, *address, bytes) {
                return Err(LaunchError::Invalid(format!("{name} cannot be at {address:#x}: that address is taken")));
            }
        }
        if limits.sanitize {
            memory.sanitize();
        }
        memory.allocate_dynamic_shared(launch.shared.into()).map_err(too_large)?;
        Ok(Machine {
            memory,
            barriers: Barriers::new(0),
            grid_size: launch.grid,
            block_size: launch.block,
            block: [0; 3],
            dynamic_shared_size: launch.shared,
            cluster_size: [1; 3],
            residents: Vec::new(),
            running: 0,
            minds_polling: false,
            issued: 0,
            limits,
            leash: None,
            printed: String::new(),
            buffers,
        })
    }

    /// The bytes of each argument of the launch that this machine was made for.
    pub fn arg_bytes(&self, launch: &Launch) -> Vec<Vec<u8>> {
        launch.arg_bytes(self.memory.width().bits() as usize / 8, |index| self.buffers[&index])
    }

    /// Every block of the grid, with x varying fastest.
    pub fn blocks(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let [width, height, depth] = self.grid_size;
        (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
    }

    pub fn block_count(&self) -> u64 {
        self.grid_size.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    pub fn threads_per_block(&self) -> usize {
        self.block_size.iter().product::<u32>() as usize
    }

    /// The coordinates of the block's `thread`th thread.
    pub fn thread_id(&self, thread: usize) -> [u32; 3] {
        coordinates(thread as u64, self.block_size)
    }

    /// Starts `block` with empty stacks, idle barriers and junk in shared memory.
    pub fn begin_block(&mut self, block: [u32; 3], warp_size: usize) {
        self.begin_blocks(&[block], warp_size);
    }

    /// Makes blocks resident whose warps run in lockstep, and the first of them the running one.
    pub fn begin_blocks(&mut self, blocks: &[[u32; 3]], warp_size: usize) {
        self.begin_residency(blocks, warp_size, true);
    }

    /// Makes whole clusters of blocks resident, and the first of them the running one.
    /// Their lanes are scheduled independently, as on NVIDIA's GPUs.
    pub fn begin_clusters(&mut self, blocks: &[[u32; 3]], warp_size: usize) {
        self.begin_residency(blocks, warp_size, false);
    }

    fn begin_residency(&mut self, blocks: &[[u32; 3]], warp_size: usize, are_waves: bool) {
        let per_block = self.threads_per_block().div_ceil(warp_size);
        self.memory.begin_blocks(blocks.len(), self.threads_per_block());
        if let Some(sanitizer) = self.memory.sanitizer() {
            sanitizer.begin_blocks(
                blocks,
                Warps { size: warp_size, per_block, are_in_lockstep: are_waves, hide_atomic_stores: are_waves },
            );
        }
        self.residents = blocks.iter().map(|&block| (block, Barriers::new(per_block))).collect();
        self.barriers = Barriers::new(per_block);
        self.running = 0;
        self.switch_to(0);
    }

    /// Makes the resident block at this position the running one.
    pub fn switch_to(&mut self, resident: usize) {
        std::mem::swap(&mut self.barriers, &mut self.residents[self.running].1);
        std::mem::swap(&mut self.barriers, &mut self.residents[resident].1);
        self.running = resident;
        self.block = self.residents[resident].0;
        self.memory.switch_to(resident * self.threads_per_block(), self.cluster());
        if let Some(sanitizer) = self.memory.sanitizer() {
            sanitizer.switch_to(resident);
        }
    }

    /// The position of the running block among the resident ones.
    pub fn resident(&self) -> usize {
        self.running
    }

    /// The positions of the resident blocks that are in the running one's cluster.
    pub fn cluster(&self) -> Range<usize> {
        let blocks = self.cluster_size.iter().product::<u32>() as usize;
        let first = self.running / blocks * blocks;
        first..first + blocks
    }

    /// The position of the running block in its cluster.
    pub fn cluster_rank(&self) -> usize {
        self.running - self.cluster().start
    }

    /// A warp of the running block arrives at a barrier. If it waits, it then polls [`Barriers::take_release`].
    pub fn arrive(&mut self, warp: usize, arrival: Arrival) -> Result<(), FaultKind> {
        let released = self.barriers.arrive(warp, arrival)?;
        if let Some(sanitizer) = self.memory.sanitizer() {
            sanitizer.arrive(warp, arrival.barrier, released);
        }
        Ok(())
    }

    /// Counts one issued instruction.
    #[inline]
    pub fn issue(&mut self) -> Result<(), FaultKind> {
        self.issued += 1;
        if self.issued.is_multiple_of(STEPS_BETWEEN_POLLS) {
            self.poll()?;
            self.check_polling()?;
        }
        if self.issued > self.limits.steps { Err(FaultKind::StepLimit(self.limits.steps)) } else { Ok(()) }
    }

    fn poll(&self) -> Result<(), FaultKind> {
        let is_called_back = self.leash.as_ref().is_some_and(|leash| self.issued > leash.load(Ordering::Relaxed));
        if is_called_back || (self.limits.is_interrupted)() { Err(FaultKind::Interrupted) } else { Ok(()) }
    }

    /// What a kernel reads as the time.
    pub fn clock(&self) -> Result<u64, FaultKind> {
        self.memory.require_order().map(|()| self.issued)
    }

    /// The instructions issued so far.
    pub fn issued(&self) -> u64 {
        self.issued
    }

    /// CUDA's `vprintf`, given generic addresses. Returns the number of arguments used, or -1 for a null format.
    pub fn vprintf(&mut self, thread: usize, format: u64, arguments: u64) -> Result<i32, FaultKind> {
        if format == 0 {
            return Ok(-1);
        }
        self.memory.require_order()?;
        let format = self.memory.c_string(thread, format, usize::MAX)?;
        let mut arguments = printf::InMemory { memory: &self.memory, thread, next: arguments, used: 0 };
        let text = printf::format(format, &mut arguments, MAX_PRINTED.saturating_sub(self.printed.len()))?;
        self.printed.push_str(&String::from_utf8_lossy(&text));
        Ok(arguments.used)
    }

    /// The host's `printf`, on a kernel's behalf. Returns the number of bytes printed.
    pub fn printf(&mut self, format: &[u8], arguments: &mut dyn PrintArguments) -> Result<usize, FaultKind> {
        self.memory.require_order()?;
        let text = printf::format(format, arguments, MAX_PRINTED.saturating_sub(self.printed.len()))?;
        self.printed.push_str(&String::from_utf8_lossy(&text));
        Ok(text.len())
    }

    /// The fault for a call of CUDA's `__assertfail`, given generic addresses.
    pub fn failed_assertion(&self, thread: usize, condition: u64, file: u64, line: u32) -> FaultKind {
        let text = |address| self.memory.c_string(thread, address, usize::MAX).map(String::from_utf8_lossy);
        match (text(condition), text(file)) {
            (Ok(condition), Ok(file)) => FaultKind::Assertion(format!("`{condition}` at {file}:{line}")),
            (Err(fault), _) | (_, Err(fault)) => fault,
        }
    }

    /// Places a fault at a thread of the running block. `instruction` says where it is and what it reads.
    pub fn fault(&self, kind: FaultKind, thread: usize, instruction: String) -> Box<Fault> {
        let printed = self.printed.clone();
        Box::new(Fault { kind, block: self.block, thread: self.thread_id(thread), instruction, origin: None, printed })
    }

    /// The same at a site, which `describe` puts into words. The fault's second thread is placed too.
    pub fn fault_at(&self, kind: FaultKind, thread: usize, site: u32, describe: impl Fn(u32) -> String) -> Box<Fault> {
        let mut place = describe(site);
        if let Some(&Witness { deed, block, thread, site }) = kind.witness() {
            let thread = self.thread_id(thread);
            place +=
                &format!("\nthe other is {deed}\n  in thread {thread:?} of block {block:?}\n  at {}", describe(site));
        }
        self.fault(kind, thread, place)
    }

    /// Collects the results of the launch that this machine was made for.
    pub fn finish(self, launch: &Launch) -> Outcome {
        let buffers = launch.buffers().map(|(index, initial)| {
            let mut buffer = initial.clone();
            let address = self.buffers[&index];
            let size = initial.bytes().len();
            let bytes = self.memory.read(0, Space::Global, address, size, 1).expect("buffers are never freed");
            buffer.bytes_mut().copy_from_slice(bytes);
            (index, buffer)
        });
        let buffers = buffers.collect();
        let mappings = launch.mappings.iter().map(|Mapping { address, bytes, .. }| {
            self.memory.read(0, Space::Global, *address, bytes.len(), 1).map(<[u8]>::to_vec).unwrap_or_default()
        });
        let mappings = mappings.collect();
        Outcome { buffers, mappings, printed: self.printed, instructions: Some(self.issued), ..Outcome::default() }
    }
}

/// The `index`th point of a box, with x varying fastest.
pub fn coordinates(index: u64, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let row = index / u64::from(width);
    [index % u64::from(width), row % u64::from(height), row / u64::from(height)].map(|coordinate| coordinate as u32)
}

/// Repeatable bits that stand in for whatever nothing wrote. No byte is zero.
#[inline]
pub fn junk(seed: u64) -> u64 {
    let mixed = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) | 0x0410_0208_2004_1008
}

pub(crate) fn fill_with_junk(bytes: &mut [u8], seed: u64) {
    for (index, chunk) in bytes.chunks_mut(8).enumerate() {
        crate::bits::write_le(chunk, junk(seed.wrapping_add(index as u64)));
    }
}
