//! What a function's attributes promise of its launches, and the registers that leaves it.

use warpsmith_ir::{Error, Md, Module, Prototype, Result, Symbol, error};

use crate::processor::Subtarget;

const MOST_THREADS: u32 = 1024;
/// Fewer registers than this would not hold the operands of every instruction beside what a spill needs.
pub const FEWEST_REGISTERS: u32 = 20;

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// In one work-group.
    pub most_threads: u32,
    pub(crate) least_threads: u32,
    /// Nor does anything that it calls.
    pub(crate) needs_no_agprs: bool,
    pub required_size: Option<[u32; 3]>,
    pub clusters: Clusters,
    /// How many waves each SIMD should have room for.
    least_waves: u32,
    /// And how many it will hold at most.
    most_waves: Option<u32>,
    most_scalars: Option<u32>,
    most_vectors: Option<u32>,
}

/// What `"amdgpu-cluster-dims"` says of the clusters that work-groups are launched in.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Clusters {
    Unknown,
    None,
    OfAnySize,
    /// The work-groups along each axis.
    OfSize([u32; 3]),
}

impl Clusters {
    const MOST_GROUPS: u32 = 16;

    fn of(prototype: &Prototype) -> Result<Self> {
        let is_size = |count: u32| (1..=Self::MOST_GROUPS).contains(&count);
        Ok(match numbers(prototype, "amdgpu-cluster-dims")?[..] {
            [] => Self::Unknown,
            [0, 0, 0] => Self::None,
            [1024, 1024, 1024] => Self::OfAnySize,
            [x, y, z] if [x, y, z].into_iter().all(is_size) => Self::OfSize([x, y, z]),
            _ => return Err(error!("\"amdgpu-cluster-dims\" must be three sizes of at most {}", Self::MOST_GROUPS)),
        })
    }
}

/// The numbers of an attribute such as `"amdgpu-flat-work-group-size"="1,256"`.
fn numbers(prototype: &Prototype, key: &str) -> Result<Vec<u32>> {
    let Some(text) = prototype.string(key) else { return Ok(Vec::new()) };
    let parsed: Option<Vec<u32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    parsed.ok_or_else(|| error!("\"{key}\"={text:?} must be numbers, separated by commas"))
}

/// The node that a function has attached under this name.
pub fn attached(module: &Module, function: Symbol, name: &str) -> Option<Md> {
    let attachments = &module.symbols[function].metadata;
    attachments.iter().find(|&&(kind, _)| module.metadata.kind_name(kind) == name).map(|&(_, node)| node)
}

impl Bounds {
    pub fn of(module: &Module, function: Symbol) -> Result<Self> {
        let prototype = module.prototype(function);
        let first = |key: &str| Ok::<_, Error>(numbers(prototype, key)?.first().copied().filter(|&number| number > 0));
        let size = |sizes: Md, axis: usize| {
            let size = module.metadata_number(module.metadata.item(sizes, axis)?)?;
            (1..=MOST_THREADS.into()).contains(&size).then_some(size as u32)
        };
        let required_size = attached(module, function, "reqd_work_group_size")
            .and_then(|sizes| Some([size(sizes, 0)?, size(sizes, 1)?, size(sizes, 2)?]));
        let required_threads = required_size.map(|sizes| sizes.iter().product());
        let sizes = numbers(prototype, "amdgpu-flat-work-group-size")?;
        let most_threads = sizes.get(1).copied().filter(|&most| most > 0).or(required_threads).unwrap_or(MOST_THREADS);
        Ok(Self {
            least_threads: sizes.first().copied().into_iter().chain(required_threads).max().unwrap_or(1),
            most_threads: most_threads.min(MOST_THREADS),
            needs_no_agprs: numbers(prototype, "amdgpu-agpr-alloc")?.first() == Some(&0),
            required_size,
            clusters: Clusters::of(prototype)?,
            least_waves: first("amdgpu-waves-per-eu")?.unwrap_or(1),
            most_waves: numbers(prototype, "amdgpu-waves-per-eu")?.get(1).copied().filter(|&most| most > 0),
            most_scalars: first("amdgpu-num-sgpr")?,
            most_vectors: first("amdgpu-num-vgpr")?,
        })
    }

    /// One more than the highest id that a thread can have along an axis.
    pub fn extent(&self, axis: usize) -> u32 {
        self.required_size.map_or(self.most_threads, |sizes| sizes[axis])
    }

    /// The most VGPRs with which a work-group still fits on the hardware.
    pub fn hard_limit(&self, subtarget: Subtarget) -> u32 {
        subtarget.registers_at(subtarget.waves_for(self.most_threads))
    }

    /// Halves the largest work-group until each of its waves can have so many VGPRs.
    pub(crate) fn make_room_for(&mut self, vgprs: u32, subtarget: Subtarget) {
        while self.hard_limit(subtarget) < vgprs && self.most_threads > self.least_threads.max(1) {
            self.most_threads = (self.most_threads.next_power_of_two() / 2).max(self.least_threads);
        }
    }

    /// The limit of a function that promises nothing.
    pub fn default_limit(subtarget: Subtarget) -> u32 {
        subtarget.registers_at(subtarget.waves_for(MOST_THREADS))
    }

    /// `cap` lowers both files' limits, to force spilling.
    pub fn budget(&self, subtarget: Subtarget, cap: Option<u32>) -> Budget {
        let within =
            |most: u32, asked: Option<u32>| asked.into_iter().chain(cap).fold(most, u32::min).max(FEWEST_REGISTERS);
        let vectors =
            within(self.hard_limit(subtarget).min(subtarget.registers_at(self.least_waves)), self.most_vectors);
        Budget {
            scalars: within(subtarget.allocatable_sgprs(), self.most_scalars),
            vectors: vectors.min(256),
            useful_waves: UsefulWaves {
                // A bound that was stated is most likely the size of the launch.
                step: if self.most_threads < MOST_THREADS { subtarget.waves_for(self.most_threads) } else { 1 },
                most: self.most_waves.unwrap_or(subtarget.most_waves()),
            },
            accumulators: match cap {
                // So that a cap also forces values into them.
                Some(cap) => self.hard_limit(subtarget).saturating_sub(256).min(2 * cap),
                None => vectors.saturating_sub(256),
            },
        }
    }
}

/// The most registers of each file that a function may be given.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub scalars: u32,
    pub vectors: u32,
    pub accumulators: u32,
    pub useful_waves: UsefulWaves,
}

/// The occupancies that are worth saving registers for.
#[derive(Clone, Copy, Debug)]
pub struct UsefulWaves {
    /// The waves that each work-group puts on one SIMD.
    pub step: u32,
    pub most: u32,
}

impl UsefulWaves {
    /// Of so many waves that would fit, those that would run.
    pub fn of(self, fitting: u32) -> u32 {
        (fitting.min(self.most) / self.step * self.step).max(self.step.min(fitting))
    }
}
