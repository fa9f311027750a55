//! What a compile gives back.

use crate::{Kernel, Remark};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// What [`Emit`](crate::Emit) asked for. Text is UTF-8, with no terminating zero.
    pub code: Vec<u8>,
    /// Empty unless [`Options::listing`](crate::Options::listing) asks for it.
    pub listing: String,
    pub kernels: Vec<Kernel>,
    pub warnings: Vec<String>,
    /// Empty unless [`Options::remarks`](crate::Options::remarks) asks for them.
    pub remarks: Vec<Remark>,
    /// What debugging flags such as `-print-after-all` and `-time-passes` wrote.
    pub log: String,
}
