//! A launch as the API's users build it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use warpsmith_sim::launch::{self as sim, Arg, Buffer, Element, Mapping};
use warpsmith_sim::runtime::Limits;

use crate::Error;

/// A kernel's name, its grid and its arguments, built by chaining. It runs in a simulator unless it says otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Launch {
    pub(crate) spec: sim::Launch,
    pub(crate) limits: Limits,
    /// How many runs to time, if it is for an NVIDIA GPU.
    pub(crate) gpu_runs: Option<NonZeroU32>,
}

impl Launch {
    /// `grid` counts blocks, and `block` their threads.
    pub fn new(kernel: impl Into<String>, grid: [u32; 3], block: [u32; 3]) -> Self {
        Self::of(sim::Launch::new(kernel, grid, block))
    }

    /// Reads a launch file. A run fails unless it leaves the buffers that the file expects.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        sim::Launch::read(path.as_ref()).map(Self::of).map_err(Error::input)
    }

    pub(crate) fn of(spec: sim::Launch) -> Self {
        Self { spec, limits: Limits { threads: 0, ..Limits::default() }, gpu_runs: None }
    }

    /// Appends an argument that is passed by value, little-endian.
    pub fn value(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.arg(Arg::Value(bytes.into()))
    }

    /// Appends a pointer to a buffer in global memory with these contents.
    pub fn buffer(self, bytes: impl AsRef<[u8]>) -> Self {
        self.arg(Buffer::from_bits(Element::U8, bytes.as_ref().iter().map(|&byte| byte.into())).into())
    }

    /// Appends a pointer into the buffer of the argument at position `of`.
    pub fn alias(self, of: usize, offset: u64) -> Self {
        self.arg(Arg::Alias { of, offset })
    }

    fn arg(mut self, arg: Arg) -> Self {
        self.spec.args.push(arg);
        self
    }

    /// The dynamic shared memory of a block.
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.spec.shared = bytes;
        self
    }

    /// Gives a simulation global memory at an address of the caller's choice, which values and other memory may hold.
    ///
    /// Faults call it `name`. Mappings must not overlap.
    pub fn map(mut self, name: impl Into<String>, address: u64, bytes: impl Into<Vec<u8>>) -> Self {
        self.spec.mappings.push(Mapping { name: name.into(), address, bytes: bytes.into() });
        self
    }

    /// Replaces the contents of some global and constant variables of PTX. The outcome then has all of them.
    pub fn variables(mut self, contents: BTreeMap<String, Vec<u8>>) -> Self {
        self.spec.variables = Some(contents);
        self
    }

    /// Simulates all blocks of PTX or of a code object at once. A grid too large for that is an error.
    pub fn cooperative(mut self) -> Self {
        self.spec.is_cooperative = true;
        self
    }

    /// Fails on data races, reads of uninitialized memory and barriers that not all threads reach. IR is compiled first.
    pub fn sanitize(mut self) -> Self {
        self.limits.sanitize = true;
        self
    }

    /// The most threads that simulate blocks, or 0, the default, for one on each core. It never changes the result.
    pub fn threads(mut self, count: usize) -> Self {
        self.limits.threads = count;
        self
    }

    /// Stops a simulation after this many instructions.
    pub fn max_steps(mut self, steps: u64) -> Self {
        self.limits.steps = steps;
        self
    }

    /// A simulation asks this every few thousand instructions, and stops if it says yes.
    pub fn stop_when(mut self, is_interrupted: fn() -> bool) -> Self {
        self.limits.is_interrupted = is_interrupted;
        self
    }

    /// Runs on an NVIDIA GPU, through its driver. IR is compiled first.
    pub fn on_gpu(self) -> Self {
        Self { gpu_runs: Some(NonZeroU32::MIN), ..self }
    }
}
