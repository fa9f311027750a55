//! One run of one kernel: its geometry and arguments going in, its buffers coming out.
//!
//! A [`Launch`] is plain data, read from a `launch.toml` or built in memory, and says nothing about what executes it.
//! Every executor turns it into an [`Outcome`], so any two can be compared.

mod buffer;
mod compare;
mod file;
mod npy;
mod outcome;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use buffer::{Buffer, Element};
pub use compare::{Mismatch, Tolerance};
pub use outcome::{Outcome, Utilization};

/// The most threads in a block, on every supported target.
const MAX_BLOCK_THREADS: u64 = 1024;

/// Why a launch could not be read, written or used.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: std::io::Error },
    #[error("{}: {message}", path.display())]
    Malformed { path: PathBuf, message: String },
    #[error("{0}")]
    Invalid(String),
}

/// A kernel's name, geometry and arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub kernel: String,
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory.
    pub shared: u32,
    pub args: Vec<Arg>,
    pub mappings: Vec<Mapping>,
    /// For PTX: whether all the blocks are resident at once, so that they can wait for each other.
    pub is_cooperative: bool,
    /// For PTX: contents that replace those of global and constant variables. If set, the outcome has them all.
    pub variables: Option<BTreeMap<String, Vec<u8>>>,
}

/// Global memory at an address of the host's choice, so that pointers to it may be passed or stored in any way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// What faults call it.
    pub name: String,
    pub address: u64,
    pub bytes: Vec<u8>,
}

/// One kernel argument.
#[derive(Clone, Debug, PartialEq)]
pub enum Arg {
    /// A scalar, vector or struct passed by value, little-endian.
    Value(Vec<u8>),
    /// A pointer to a buffer in global memory.
    Buffer { initial: Buffer, expect: Option<Buffer>, tolerance: Option<Tolerance> },
    /// A pointer `offset` bytes into the buffer of argument `of`.
    Alias { of: usize, offset: u64 },
}

impl From<Buffer> for Arg {
    fn from(initial: Buffer) -> Self {
        Arg::Buffer { initial, expect: None, tolerance: None }
    }
}

impl Launch {
    /// A launch with no arguments yet and no dynamic shared memory.
    pub fn new(kernel: impl Into<String>, grid: [u32; 3], block: [u32; 3]) -> Self {
        Launch {
            kernel: kernel.into(),
            grid,
            block,
            shared: 0,
            args: Vec::new(),
            mappings: Vec::new(),
            is_cooperative: false,
            variables: None,
        }
    }

    /// Appends an argument.
    #[must_use]
    pub fn arg(mut self, arg: impl Into<Arg>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// The initial buffers, each with the position of its argument.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.args.iter().enumerate().filter_map(|(index, arg)| match arg {
            Arg::Buffer { initial, .. } => Some((index, initial)),
            _ => None,
        })
    }

    /// Checks everything that does not depend on the kernel. Executors call this first.
    pub fn validate(&self) -> Result<(), LaunchError> {
        let invalid = |message: String| Err(LaunchError::Invalid(message));
        if self.grid.contains(&0) || self.block.contains(&0) {
            return invalid(format!("grid {:?} and block {:?} must be at least 1 each way", self.grid, self.block));
        }
        if self.block.iter().fold(1u64, |threads, &n| threads.saturating_mul(n.into())) > MAX_BLOCK_THREADS {
            return invalid(format!("block {:?} has more than {MAX_BLOCK_THREADS} threads", self.block));
        }
        for (index, arg) in self.args.iter().enumerate() {
            if let Err(message) = self.validate_arg(arg) {
                return invalid(format!("argument {index}: {message}"));
            }
        }
        Ok(())
    }

    fn validate_arg(&self, arg: &Arg) -> Result<(), String> {
        match arg {
            Arg::Buffer { initial, expect: Some(expect), .. } if !initial.same_layout(expect) => {
                Err(format!("the buffer is {}, but `expect` is {}", initial.layout(), expect.layout()))
            }
            Arg::Buffer { tolerance: Some(tolerance), .. } if !(tolerance.rtol >= 0.0 && tolerance.atol >= 0.0) => {
                Err("`rtol` and `atol` must be zero or more".into())
            }
            Arg::Alias { of, offset } => match self.args.get(*of) {
                Some(Arg::Buffer { initial, .. }) if *offset <= initial.bytes().len() as u64 => Ok(()),
                Some(Arg::Buffer { initial, .. }) => {
                    Err(format!("offset {offset} is past the {} bytes of argument {of}", initial.bytes().len()))
                }
                _ => Err(format!("it aliases argument {of}, which is not a buffer")),
            },
            _ => Ok(()),
        }
    }

    /// The bytes that the kernel receives for each argument, given the address of each buffer argument.
    pub fn arg_bytes(&self, pointer_size: usize, address_of: impl Fn(usize) -> u64) -> Vec<Vec<u8>> {
        let pointer = |address: u64| address.to_le_bytes().into_iter().take(pointer_size).collect();
        let bytes = |(index, arg): (usize, &Arg)| match arg {
            Arg::Value(bytes) => bytes.clone(),
            Arg::Buffer { .. } => pointer(address_of(index)),
            Arg::Alias { of, offset } => pointer(address_of(*of).wrapping_add(*offset)),
        };
        self.args.iter().enumerate().map(bytes).collect()
    }
}

/// Checks arguments, as [`Launch::arg_bytes`] gives them, against the sizes of a kernel's parameters.
pub fn check_arg_sizes(kernel: &str, args: &[Vec<u8>], sizes: &[usize]) -> Result<(), LaunchError> {
    let message = if args.len() != sizes.len() {
        format!("kernel `{kernel}` takes {} arguments, but the launch gives {}", sizes.len(), args.len())
    } else if let Some(index) = (0..args.len()).find(|&index| args[index].len() != sizes[index]) {
        let wanted = sizes[index];
        let given = args[index].len();
        format!("argument {index} of kernel `{kernel}` takes {wanted} bytes, but the launch gives {given}")
    } else {
        return Ok(());
    };
    Err(LaunchError::Invalid(message))
}
