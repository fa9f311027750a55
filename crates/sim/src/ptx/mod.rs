//! A simulator for PTX from any compiler, written from NVIDIA's manual.
//!
//! [`Program::parse`] reads the text once. It resolves every name, checks every operand's type, and turns each
//! instruction into a form that acts on a whole warp, so that running does no lookups and no decoding.
//!
//! ```
//! use warpsmith_sim::launch::{Buffer, Element, Launch};
//! use warpsmith_sim::ptx::Program;
//!
//! let program = Program::parse(
//!     ".version 8.0 .target sm_80 .address_size 64
//!      .entry count(.param .u64 out) {
//!          .reg .b64 %address;
//!          ld.param.u64 %address, [out];
//!          red.global.add.u32 [%address], 1;
//!      }",
//! )?;
//! let launch = Launch::new("count", [2, 1, 1], [48, 1, 1]).arg(Buffer::from_bits(Element::U32, [0]));
//! let outcome = program.run(&launch, Default::default())?;
//! assert_eq!(outcome.buffers[&0].bits().next(), Some(96));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod decode;
mod exec;
mod order;
mod parse;
mod program;
mod snippet;
mod source;
mod special;
mod types;
mod units;

pub use exec::Progress;
pub use program::{Lanes, Program, WARP_SIZE};
pub use snippet::{Snippet, SnippetRun};

/// Why PTX text was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    pub line: u32,
    pub message: String,
}

/// While reading, an error is only its message; the line is added on the way out.
type Parsed<T> = Result<T, String>;
