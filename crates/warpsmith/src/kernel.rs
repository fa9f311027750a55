//! What a launch needs to know of a kernel.

/// An entry point and its resources. For NVIDIA, these are what is known before ptxas has run.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Kernel {
    /// The name to look it up by.
    pub name: String,
    pub params: Vec<Param>,
    /// The size of its parameters, padding included.
    pub param_bytes: u64,
    /// The static shared memory (LDS) of a block, that of its callees included.
    pub shared_bytes: u64,
    /// Its own fixed-size stack objects, for each thread.
    pub frame_bytes: u64,
    /// Its frame with the deepest chain of its callees' and, on AMD, with spills.
    pub stack_bytes: u64,
    /// Whether a dynamic `alloca`, recursion or an indirect call may take more than `stack_bytes`.
    pub has_dynamic_stack: bool,
    pub launch_bounds: LaunchBounds,
    /// For AMD's GCN and RDNA. NVIDIA's are for ptxas to decide.
    pub registers: Option<Registers>,
}

/// A parameter's place among a kernel's arguments, in bytes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Param {
    pub offset: u64,
    pub size: u64,
    pub align: u64,
}

/// What a launch must keep to.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub struct LaunchBounds {
    /// The most threads in a block.
    pub max_threads: Option<u32>,
    /// The only size of a block that is allowed.
    pub block: Option<[u32; 3]>,
    /// The only number of blocks in a cluster that is allowed.
    pub cluster: Option<[u32; 3]>,
}

/// What a wave takes of AMD's register files.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Registers {
    pub sgprs: u32,
    /// With the AGPRs, which lie in the same file.
    pub vgprs: u32,
    pub agprs: u32,
    pub sgpr_spills: u32,
    pub vgpr_spills: u32,
    /// How many waves fit on a SIMD, as far as registers decide.
    pub occupancy: u32,
    /// The lanes of a wave.
    pub wave_size: u32,
}

impl Kernel {
    /// One whose parameters, each a size and an alignment, lie one after the other.
    pub(crate) fn new(name: String, params: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut end = 0_u64;
        let place = |(size, align)| {
            let offset = end.checked_next_multiple_of(align).unwrap_or(u64::MAX);
            end = offset.saturating_add(size);
            Param { offset, size, align }
        };
        let params = params.into_iter().map(place).collect();
        Self { name, params, param_bytes: end, ..Self::default() }
    }
}
