//! The processors, as rows of a table, and the modes that one can be put in.

use std::fmt;

use warpsmith_ir::{Result, bail, ensure, error};

use crate::isa::{Format, Opcode, Traits};

/// A family of encodings. Each is a column of the instruction table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Generation {
    /// GFX9, of which the next two are dialects.
    Vega,
    Cdna2,
    /// And CDNA4.
    Cdna3,
    /// GFX10.3.
    Rdna2,
    /// GFX11.
    Rdna3,
    /// GFX12.
    Rdna4,
}

impl Generation {
    pub const COUNT: usize = Self::Rdna4 as usize + 1;
}

bitflags::bitflags! {
    /// What sets a processor apart from others of its generation.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Quirks: u32 {
        /// The first Vega, which has no dot products, no `v_fmac_f32` and no `sramecc` setting.
        const VEGA10 = 1;
        /// Has more matrix instructions and conversions than CDNA3, no `xf32` format, and slower matrix results.
        const CDNA4 = 1 << 1;
        /// A wave32 kernel must be given at least 16 SGPRs at its start.
        const PADS_USER_REGISTERS = 1 << 2;
        /// The result of `v_mad_u64_u32` must not overlap its operands.
        const MAD_FORWARDING = 1 << 3;
        /// The hardware does not always wait for a transcendental result.
        const TRANSCENDENTAL_USE = 1 << 4;
        /// Two sources in one slot of a dual issue must differ in parity, or one can lose its interlock (LLVM's
        /// `FeatureVOPDInterlockHazard`, pull request 220348).
        const DUAL_SOURCE_PARITY = 1 << 5;
        /// The first half of a dual issue must not write a source of the second (RDNA4 ISA, "Dual Issue VALU").
        const DUAL_KEEPS_SOURCES = 1 << 6;
        /// The VOP1 form of a conversion from 8-bit floats is unreliable (LLVM's `FeatureCvtFP8VOP1Bug`).
        const FP8_WIDENS_BY_SDWA = 1 << 7;
        /// The count of a 64-bit shift must not be in a wave's last VGPR (LLVM's `fixShift64HighRegBug`).
        const SHIFT_COUNT_NOT_LAST = 1 << 8;
        /// A privileged wave runs through `s_trap 2` (LLVM's `FeaturePrivEnabledTrap2NopBug`).
        const TRAP_MAY_PASS = 1 << 9;
        /// The hardware miscounts the registers of a 16-bit gather (LLVM's `FeatureImageGather4D16Bug`).
        const GATHER_D16_MISCOUNTS = 1 << 10;
        /// Below the system's scope, every atomic works on fine-grained and remote memory (LLVM's
        /// `FeatureAgentScopeFineGrainedRemoteMemoryAtomics`).
        const REMOTE_ATOMICS = 1 << 11;
        /// An instruction can name bytes and halves of its operands: sub-dword addressing.
        const SDWA = 1 << 12;
        /// The hardware can load a kernel's first arguments into SGPRs (LLVM's `FeatureKernargPreload`).
        const KERNARG_PRELOAD = 1 << 13;
    }
}

#[derive(PartialEq, Eq, Debug)]
pub struct Processor {
    pub name: &'static str,
    /// Its `EF_AMDGPU_MACH` number.
    pub machine: u32,
    pub generation: Generation,
    /// The VGPRs of one SIMD, for waves of the default size, and the step in which a wave gets them.
    pub vector_file: (u32, u32),
    /// The most shared memory for one work-group, in KiB.
    pub shared_kib: u32,
    pub quirks: Quirks,
}

const VEGA: Quirks = Quirks::SDWA.union(Quirks::GATHER_D16_MISCOUNTS);
const CDNA: Quirks = Quirks::SDWA.union(Quirks::KERNARG_PRELOAD);
const CDNA3: Quirks = CDNA.union(Quirks::REMOTE_ATOMICS);
const RDNA2: Quirks = Quirks::SDWA;
const RDNA3_5: Quirks = Quirks::DUAL_SOURCE_PARITY;
const RDNA3: Quirks =
    RDNA3_5.union(Quirks::MAD_FORWARDING).union(Quirks::TRANSCENDENTAL_USE).union(Quirks::TRAP_MAY_PASS);
const RDNA4: Quirks = Quirks::DUAL_KEEPS_SOURCES.union(Quirks::REMOTE_ATOMICS);

const fn row(
    name: &'static str,
    machine: u32,
    generation: Generation,
    vector_file: (u32, u32),
    shared_kib: u32,
    quirks: Quirks,
) -> Processor {
    Processor { name, machine, generation, vector_file, shared_kib, quirks }
}

/// The numbers are from LLVM's "User Guide for AMDGPU Backend". The quirks are from its `AMDGPU.td`.
pub const PROCESSORS: &[Processor] = {
    use Generation::*;
    &[
        row("gfx900", 0x2C, Vega, (256, 4), 64, VEGA.union(Quirks::VEGA10)),
        row("gfx906", 0x2F, Vega, (256, 4), 64, VEGA),
        row("gfx90a", 0x3F, Cdna2, (512, 8), 64, CDNA.union(Quirks::SHIFT_COUNT_NOT_LAST)),
        row("gfx942", 0x4C, Cdna3, (512, 8), 64, CDNA3.union(Quirks::FP8_WIDENS_BY_SDWA)),
        row("gfx950", 0x4F, Cdna3, (512, 8), 160, CDNA3.union(Quirks::CDNA4)),
        row("gfx1030", 0x36, Rdna2, (1024, 16), 64, RDNA2),
        row("gfx1031", 0x37, Rdna2, (1024, 16), 64, RDNA2),
        row("gfx1032", 0x38, Rdna2, (1024, 16), 64, RDNA2),
        row("gfx1100", 0x41, Rdna3, (1536, 24), 64, RDNA3.union(Quirks::PADS_USER_REGISTERS)),
        row("gfx1101", 0x46, Rdna3, (1536, 24), 64, RDNA3),
        row("gfx1102", 0x47, Rdna3, (1024, 16), 64, RDNA3.union(Quirks::PADS_USER_REGISTERS)),
        row("gfx1103", 0x44, Rdna3, (1024, 16), 64, RDNA3),
        row("gfx1150", 0x43, Rdna3, (1024, 16), 64, RDNA3_5),
        row("gfx1151", 0x4A, Rdna3, (1536, 24), 64, RDNA3_5),
        row("gfx1152", 0x55, Rdna3, (1024, 16), 64, RDNA3_5),
        row("gfx1153", 0x58, Rdna3, (1024, 16), 64, RDNA3_5),
        row("gfx1200", 0x48, Rdna4, (1536, 24), 64, RDNA4),
        row("gfx1201", 0x4E, Rdna4, (1536, 24), 64, RDNA4),
    ]
};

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
    /// `None` makes code that is right with either setting.
    pub xnack: Option<bool>,
    pub sramecc: Option<bool>,
}

impl Subtarget {
    /// From a processor's name or a target id such as `gfx942:xnack-`.
    pub fn named(id: &str) -> Result<Self> {
        let mut parts = id.split(':');
        let name = parts.next().unwrap_or(id);
        let processor = PROCESSORS.iter().find(|row| row.name == name).ok_or_else(|| {
            let names: Vec<&str> = PROCESSORS.iter().map(|row| row.name).collect();
            error!("`{name}` is not a supported AMD processor; those are {}", names.join(", "))
        })?;
        let lanes = if processor.generation < Generation::Rdna2 { 64 } else { 32 };
        let mut subtarget =
            Self { processor, lanes, cu_mode: false, precise_memory: false, xnack: None, sramecc: None };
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
            "cumode" => self.cu_mode = on,
            "precise-memory" => self.precise_memory = on,
            "xnack" if self.has_xnack() => self.xnack = Some(on),
            "sramecc" if self.has_sramecc() => self.sramecc = Some(on),
            "wavefrontsize32" if on && !self.is_rdna() => bail!("{name} has only waves of 64 lanes"),
            "wavefrontsize32" if on => self.lanes = 32,
            "wavefrontsize64" if on => self.lanes = 64,
            "tgsplit" if on => bail!("the `tgsplit` mode is not supported"),
            "xnack" | "sramecc" | "wavefrontsize32" | "wavefrontsize64" | "tgsplit" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Switches the modes of a list such as `+cumode,-xnack`. Returns the first feature that is not a mode.
    pub fn set_all<'a>(&mut self, features: &'a str) -> Result<Option<&'a str>> {
        let mut other = None;
        for feature in features.split(',').map(str::trim).filter(|feature| !feature.is_empty()) {
            let Some(name) = feature.strip_prefix(['+', '-']) else {
                bail!("feature `{feature}` must start with + or -");
            };
            if !self.set(name, feature.starts_with('+'))? {
                other = other.or(Some(feature));
            }
        }
        Ok(other)
    }

    #[inline]
    pub fn generation(self) -> Generation {
        self.processor.generation
    }

    #[inline]
    pub fn is_rdna(self) -> bool {
        self.generation() >= Generation::Rdna2
    }

    /// Tuples of VGPRs start at even ones there, and the file's upper half holds AGPRs.
    #[inline]
    pub fn is_cdna(self) -> bool {
        matches!(self.generation(), Generation::Cdna2 | Generation::Cdna3)
    }

    pub fn has_xnack(self) -> bool {
        !self.is_rdna()
    }

    pub fn has_sramecc(self) -> bool {
        self.has_xnack() && !self.has(Quirks::VEGA10)
    }

    /// Whether a kernel must work out where its wave's scratch memory is. Later hardware does that itself.
    pub fn sets_up_scratch(self) -> bool {
        matches!(self.generation(), Generation::Vega | Generation::Cdna2 | Generation::Rdna2)
    }

    /// Whether a scratch instruction can do with its offset alone, and no register.
    pub fn has_bare_scratch_offsets(self) -> bool {
        self.generation() >= Generation::Cdna3
    }

    /// Whether a kernel gets a thread's three ids in one register.
    pub fn packs_thread_ids(self) -> bool {
        !matches!(self.generation(), Generation::Vega | Generation::Rdna2)
    }

    /// Whether any 16-bit instruction can name the upper half of a register. LLVM's assembler takes that only for RDNA3.
    pub fn names_halves(self) -> bool {
        self.generation() == Generation::Rdna3
    }

    /// A `Flat` instruction's offset is below this, and for a global address not below its negative.
    pub fn flat_reach(self) -> u32 {
        match self.generation() {
            Generation::Rdna2 => 1 << 11,
            Generation::Rdna4 => 1 << 23,
            _ => 1 << 12,
        }
    }

    /// A `Buffer` instruction's offset is below this.
    pub fn buffer_reach(self) -> u32 {
        if self.generation() == Generation::Rdna4 { 1 << 23 } else { 1 << 12 }
    }

    #[inline]
    pub fn has(self, quirk: Quirks) -> bool {
        self.processor.quirks.contains(quirk)
    }

    /// The SGPRs of a lane mask.
    #[inline]
    pub fn mask_words(self) -> usize {
        self.lanes as usize / 32
    }

    pub fn has_instruction(self, op: Opcode) -> bool {
        let excluded = match self.generation() {
            Generation::Vega if self.has(Quirks::VEGA10) => Traits::NOT_VEGA10,
            Generation::Cdna3 if self.has(Quirks::CDNA4) => Traits::NOT_CDNA4,
            Generation::Cdna3 => Traits::ONLY_CDNA4,
            _ => Traits::empty(),
        };
        op.encoding(self.generation()).format != Format::Absent && !op.has(excluded)
    }

    /// Whether a memory instruction may be run again after a page fault, so that it must not overwrite its address.
    pub fn may_replay(self) -> bool {
        self.has_xnack() && self.xnack != Some(false)
    }

    /// Whether a scalar instruction may have to wait for the one before it.
    pub fn loses_scalar_writes(self) -> bool {
        self.generation() == Generation::Rdna4 || self.generation() == Generation::Rdna3 && self.lanes == 64
    }

    pub fn most_waves(self) -> u32 {
        match self.generation() {
            Generation::Vega => 10,
            Generation::Cdna2 | Generation::Cdna3 => 8,
            _ => 16,
        }
    }

    /// On RDNA, a register of 64 lanes takes the room of two.
    fn vector_file(self) -> (u32, u32) {
        let (file, step) = self.processor.vector_file;
        let share = if self.is_rdna() { self.lanes / 32 } else { 1 };
        (file / share, step / share)
    }

    /// The step in which a descriptor counts VGPRs.
    pub fn register_step(self) -> u32 {
        if self.is_cdna() || self.lanes == 32 { 8 } else { 4 }
    }

    /// The VGPRs that each wave can have if a SIMD is to hold this many waves.
    pub fn registers_at(self, waves: u32) -> u32 {
        let (file, step) = self.vector_file();
        (file / waves.clamp(1, self.most_waves()) / step * step).min(if self.is_cdna() { 512 } else { 256 })
    }

    /// The waves that a SIMD can hold if each has this many VGPRs.
    pub fn occupancy(self, registers: u32) -> u32 {
        let (file, step) = self.vector_file();
        (file / registers.max(1).next_multiple_of(step)).min(self.most_waves())
    }

    /// The waves that one SIMD must hold for a work-group to fit.
    pub fn waves_for(self, threads: u32) -> u32 {
        threads.div_ceil(self.lanes).div_ceil(if self.is_rdna() && self.cu_mode { 2 } else { 4 })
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
