//! The parts of a GPU that no instruction set owns: memory, barriers, output, faults and limits.
//!
//! An executor makes a [`Machine`] for a launch and runs the blocks one after another on it. Executors can share a
//! machine, which is how inline assembly reaches the memory and barriers of the interpreter around it.

mod barrier;
mod fault;
mod memory;
mod order;
mod printf;
mod region;
mod stack;

use std::collections::BTreeMap;

pub use barrier::{Arrival, Barriers, Tally};
pub use fault::{Access, Fault, FaultKind, Origin};
pub use memory::{AddressWidth, Memory, Space};
pub(crate) use order::weak_topological_order;
pub use stack::{Stack, StackMark};

use crate::launch::{Launch, LaunchError, Outcome};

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

/// Bounds on a simulated run.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most instructions to issue, each counted once for its warp or wave.
    pub steps: u64,
    /// Asked every few thousand instructions, and stops the run by saying yes.
    pub is_interrupted: fn() -> bool,
}

impl Limits {
    pub const fn steps(steps: u64) -> Self {
        Limits { steps, is_interrupted: || false }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Limits::steps(200_000_000)
    }
}

/// The state of a launch that all its threads share.
#[derive(Debug)]
pub struct Machine {
    pub memory: Memory,
    pub barriers: Barriers,
    pub grid_size: [u32; 3],
    pub block_size: [u32; 3],
    /// The block that is running.
    pub block: [u32; 3],
    pub dynamic_shared_size: u32,
    issued: u64,
    limits: Limits,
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
        memory.allocate_dynamic_shared(launch.shared.into()).map_err(too_large)?;
        Ok(Machine {
            memory,
            barriers: Barriers::new(0),
            grid_size: launch.grid,
            block_size: launch.block,
            block: [0; 3],
            dynamic_shared_size: launch.shared,
            issued: 0,
            limits,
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

    pub fn threads_per_block(&self) -> usize {
        self.block_size.iter().product::<u32>() as usize
    }

    /// The coordinates of the block's `thread`th thread.
    pub fn thread_id(&self, thread: usize) -> [u32; 3] {
        let [width, height, _] = self.block_size;
        let thread = thread as u32;
        [thread % width, thread / width % height, thread / width / height]
    }

    /// Starts `block` with empty stacks, idle barriers and junk in shared memory.
    pub fn begin_block(&mut self, block: [u32; 3], warp_size: usize) {
        self.block = block;
        self.memory.begin_block(self.threads_per_block());
        self.barriers = Barriers::new(self.threads_per_block().div_ceil(warp_size));
    }

    /// Counts one issued instruction.
    #[inline]
    pub fn issue(&mut self) -> Result<(), FaultKind> {
        self.issued += 1;
        if self.issued.is_multiple_of(STEPS_BETWEEN_POLLS) && (self.limits.is_interrupted)() {
            return Err(FaultKind::Interrupted);
        }
        if self.issued > self.limits.steps { Err(FaultKind::StepLimit(self.limits.steps)) } else { Ok(()) }
    }

    /// The instructions issued so far, which also serves as the clock.
    pub fn issued(&self) -> u64 {
        self.issued
    }

    /// CUDA's `vprintf`, given generic addresses. Returns the number of arguments used, or -1 for a null format.
    pub fn vprintf(&mut self, thread: usize, format: u64, arguments: u64) -> Result<i32, FaultKind> {
        if format == 0 {
            return Ok(-1);
        }
        let room = MAX_PRINTED.saturating_sub(self.printed.len());
        let (text, count) = printf::format(&self.memory, thread, format, arguments, room)?;
        self.printed.push_str(&String::from_utf8_lossy(&text));
        Ok(count)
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
        Outcome { buffers, printed: self.printed, instructions: Some(self.issued), ..Outcome::default() }
    }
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
