//! The processors, as rows of a table, and the modes that one can be put in.

mod features;
mod llvm_features;
mod table;

use std::fmt;

use warpsmith_ir::{Result, bail, ensure, error};

pub use self::features::Features;
pub use self::table::PROCESSORS;

/// A family of encodings. Each is a column of the instruction table, and of the tables of costs and caches. All else
/// that sets processors apart is a [feature](Features).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Generation {
    /// GFX8.
    Gcn3,
    /// GFX9, of which the next two are dialects.
    Vega,
    Cdna2,
    /// And CDNA4.
    Cdna3,
    /// GFX10, so RDNA1 too.
    Rdna2,
    /// GFX11.
    Rdna3,
    /// GFX12.
    Rdna4,
    /// GFX12.5, a dialect of the last.
    Cdna5,
}

impl Generation {
    pub const COUNT: usize = Self::Cdna5 as usize + 1;

    /// Whether it has RDNA's formats, as CDNA5 does.
    pub fn is_rdna(self) -> bool {
        self >= Self::Rdna2
    }
}

#[derive(PartialEq, Eq, Debug)]
pub struct Processor {
    pub name: &'static str,
    /// Its `EF_AMDGPU_MACH` number.
    pub machine: u32,
    pub generation: Generation,
    /// The VGPRs of one SIMD, for waves of the default size, and the step in which a wave gets them.
    pub vgprs_per_simd: u32,
    pub vgpr_granule: u32,
    /// On one SIMD.
    pub most_waves: u32,
    /// The most LDS for one work-group, in KiB.
    pub shared_kib: u32,
    /// The offsets of `Flat` and of `Buffer` instructions are below these.
    pub flat_reach: u32,
    pub buffer_reach: u32,
    /// The most cache lines of code that a kernel's descriptor can ask to have prefetched.
    pub most_prefetched_lines: u32,
    pub features: Features,
}

impl Processor {
    /// Whether it stands for a family, on all of which its code runs.
    pub fn is_generic(&self) -> bool {
        self.name.ends_with("-generic")
    }

    /// As ROCm's device libraries count: gfx90a is 9010, and gfx1030 is 10300. A generic processor has that of its oldest
    /// member.
    pub fn isa_version(&self) -> u32 {
        if self.is_generic() {
            let start = self.name.trim_end_matches("generic").replace('-', "");
            let is_member = |other: &&Self| other.name.starts_with(&start) && !other.is_generic();
            return PROCESSORS.iter().find(is_member).map_or(0, Self::isa_version);
        }
        let digits = &self.name["gfx".len()..];
        let (major, rest) = digits.split_at(digits.len() - 2);
        let minor_and_step = u32::from_str_radix(rest, 16).unwrap_or(0);
        1000 * major.parse().unwrap_or(0) + 100 * (minor_and_step / 16) + minor_and_step % 16
    }
}

/// A processor in one set of modes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Subtarget {
    pub processor: &'static Processor,
    /// The lanes of a wave.
    pub lanes: u32,
    /// On RDNA, whether a work-group stays on one compute unit, and so behind one cache.
    pub cu_mode: bool,
    /// Whether each access to memory is waited for at once, so that a fault is reported at its instruction.
    pub precise_memory: bool,
    /// Whether calls follow the convention of LLVM's `enable-flat-scratch`, as they do where scratch is architected.
    pub flat_scratch_calls: bool,
    /// `None` makes code that is right with either setting.
    pub xnack: Option<bool>,
    pub sramecc: Option<bool>,
}

impl Subtarget {
    /// What every kernel declares under [`Features::FIXED_SGPR_COUNT`].
    pub const FIXED_SGPRS: u32 = 96;

    /// From a processor's name or a target id such as `gfx942:xnack-`.
    pub fn named(id: &str) -> Result<Self> {
        let mut parts = id.split(':');
        let name = parts.next().unwrap_or(id);
        let processor = PROCESSORS.iter().find(|row| row.name == name).ok_or_else(|| {
            let names: Vec<&str> = PROCESSORS.iter().map(|row| row.name).collect();
            error!("`{name}` is not a supported AMD processor; those are {}", names.join(", "))
        })?;
        let lanes = if processor.features.contains(Features::WAVE32) { 32 } else { 64 };
        let mut subtarget = Self {
            processor,
            lanes,
            cu_mode: false,
            precise_memory: false,
            flat_scratch_calls: false,
            xnack: None,
            sramecc: None,
        };
        for setting in parts {
            let known = match (setting.strip_suffix('+'), setting.strip_suffix('-')) {
                (Some(feature), _) => subtarget.set(feature, true)?,
                (_, Some(feature)) => subtarget.set(feature, false)?,
                _ => false,
            };
            ensure!(known, "`{setting}` is not a setting of a target id, such as `xnack-`");
        }
        Ok(subtarget)
    }

    /// Switches a mode. Returns false if the feature is not a mode.
    pub fn set(&mut self, feature: &str, on: bool) -> Result<bool> {
        let name = self.processor.name;
        match feature {
            "cumode" => self.cu_mode = on && !self.has(Features::FIXED_MODES),
            "precise-memory" => self.precise_memory = on,
            "enable-flat-scratch" => self.flat_scratch_calls = on && self.has(Features::SEGMENT_ACCESSES),
            "xnack" if self.has(Features::XNACK) => self.xnack = Some(on),
            "sramecc" if self.has(Features::SRAMECC) => self.sramecc = Some(on),
            "wavefrontsize32" if on && !self.has(Features::WAVE32) => bail!("{name} has only waves of 64 lanes"),
            "wavefrontsize64" if on && self.has(Features::FIXED_MODES) => bail!("{name} has only waves of 32 lanes"),
            "wavefrontsize32" if on => self.lanes = 32,
            "wavefrontsize64" if on => self.lanes = 64,
            "tgsplit" if on => bail!("the `tgsplit` mode is not supported"),
            "xnack" | "sramecc" | "wavefrontsize32" | "wavefrontsize64" | "tgsplit" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Switches the modes of a list such as `+cumode,-xnack`. Returns the first feature that is neither a mode nor so anyway.
    pub fn set_all<'a>(&mut self, features: &'a str) -> Result<Option<&'a str>> {
        let mut other = None;
        for feature in features.split(',').map(str::trim).filter(|feature| !feature.is_empty()) {
            // As in LLVM, a feature without a sign is switched on.
            let name = feature.strip_prefix(['+', '-']).unwrap_or(feature);
            let on = !feature.starts_with('-');
            if !self.set(name, on)? && !self.agrees_with(name, on) {
                other = other.or(Some(feature));
            }
        }
        Ok(other)
    }

    #[inline]
    pub fn generation(self) -> Generation {
        self.processor.generation
    }

    /// Whether the processor has all of these.
    #[inline]
    pub fn has(self, features: Features) -> bool {
        self.processor.features.contains(features)
    }

    /// Whether a kernel must work out where its wave's scratch memory is. Later hardware does that itself.
    pub fn sets_up_scratch(self) -> bool {
        !self.has(Features::ARCHITECTED_SCRATCH)
    }

    /// Whether LLVM's functions reach their frames through a buffer, whose descriptor their callers must provide.
    pub fn has_scratch_descriptor(self) -> bool {
        self.sets_up_scratch() && !self.flat_scratch_calls
    }

    /// Whether each vector instruction runs twice, for half of the lanes each time.
    pub fn issues_twice(self) -> bool {
        self.has(Features::WAVE32) && self.lanes == 64
    }

    /// The SGPRs of a lane mask.
    #[inline]
    pub fn mask_dwords(self) -> usize {
        self.lanes as usize / 32
    }

    /// Whether a memory instruction may be run again after a page fault, so that it must not overwrite its address.
    pub fn may_replay(self) -> bool {
        self.has(Features::XNACK) && self.xnack != Some(false)
    }

    /// Whether a scalar instruction may have to wait for the one before it.
    pub fn loses_scalar_writes(self) -> bool {
        self.has(Features::SGPR_READ_HAZARD) || self.has(Features::WAVE64_HAZARDS) && self.lanes == 64
    }

    /// The most SGPRs that are allocated. A pair of temporaries and the hardware's own six come after them.
    pub fn allocatable_sgprs(self) -> u32 {
        if self.has(Features::FIXED_SGPR_COUNT) { Self::FIXED_SGPRS - 8 } else { 100 }
    }

    pub fn most_waves(self) -> u32 {
        self.processor.most_waves
    }

    /// On RDNA, a register of 64 lanes takes the room of two.
    fn vector_file(self) -> (u32, u32) {
        let share = if self.issues_twice() { 2 } else { 1 };
        (self.processor.vgprs_per_simd / share, self.processor.vgpr_granule / share)
    }

    /// The step in which a descriptor counts VGPRs.
    pub fn register_step(self) -> u32 {
        match self.lanes {
            _ if self.generation() == Generation::Cdna5 => 16,
            32 => 8,
            _ if self.has(Features::UNIFIED_AGPRS) => 8,
            _ => 4,
        }
    }

    /// The VGPRs that each wave can have if a SIMD is to hold this many waves.
    pub fn registers_at(self, waves: u32) -> u32 {
        let (file, step) = self.vector_file();
        let has_two_banks = self.has(Features::UNIFIED_AGPRS) || self.has(Features::UPPER_VGPRS);
        (file / waves.clamp(1, self.most_waves()) / step * step).min(if has_two_banks { 512 } else { 256 })
    }

    /// The waves that a SIMD can hold if each has this many VGPRs.
    pub fn occupancy(self, registers: u32) -> u32 {
        let (file, step) = self.vector_file();
        (file / registers.max(1).next_multiple_of(step)).min(self.most_waves())
    }

    /// The waves that one SIMD must hold for a work-group to fit.
    pub fn waves_for(self, threads: u32) -> u32 {
        threads.div_ceil(self.lanes).div_ceil(if self.has(Features::WORKGROUP_PROCESSOR) && self.cu_mode {
            2
        } else {
            4
        })
    }
}

/// The target id.
impl fmt::Display for Subtarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.processor.name)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            setting.map_or(Ok(()), |on| write!(f, ":{name}{}", if on { '+' } else { '-' }))?;
        }
        Ok(())
    }
}
