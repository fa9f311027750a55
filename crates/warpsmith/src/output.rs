//! What a compile gives back.

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// What [`Emit`](crate::Emit) asked for. Text is UTF-8, with no terminating zero.
    pub code: Vec<u8>,
    pub kernels: Vec<Kernel>,
    pub warnings: Vec<String>,
    /// What debugging flags such as `-print-after-all` and `-time-passes` wrote.
    pub log: String,
}

/// An entry point, and the resources that are known before the driver has compiled it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// The name to look it up by.
    pub name: String,
    /// The size of its arguments, padding included.
    pub param_bytes: u64,
    /// Its own fixed-size stack objects, for each thread. Callees and spills add to this.
    pub frame_bytes: u64,
}
