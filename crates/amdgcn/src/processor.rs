//! The processors, as rows of a table, and the modes that one can be put in.

use std::fmt;

use warpsmith_ir::{Result, bail, ensure, error};

use crate::isa::Opcode;

/// A family of encodings. Each is a column of the instruction table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Generation {
    /// Vega and CDNA.
    Gfx9,
    /// RDNA3.
    Gfx11,
}

bitflags::bitflags! {
    /// What sets a processor apart from others of its generation.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Quirks: u32 {
        /// Tuples of vector registers start at even ones, and the file's upper half holds accumulation registers.
        const UNIFIED_FILE = 1;
        /// The target id has `xnack` and `sramecc` settings.
        const REPLAYS = 1 << 1;
        /// Matrix results take one more wait state than on CDNA3, and there is no `xf32` format.
        const CDNA4 = 1 << 2;
        /// A wave32 kernel must be given at least 16 scalar registers at its start.
        const PADS_USER_REGISTERS = 1 << 3;
        /// The result of `v_mad_u64_u32` must not overlap its operands.
        const MAD_FORWARDING = 1 << 4;
        /// The hardware does not always wait for a transcendental result.
        const TRANSCENDENTAL_USE = 1 << 5;
    }
}

#[derive(PartialEq, Eq, Debug)]
pub struct Processor {
    pub name: &'static str,
    /// Its `EF_AMDGPU_MACH` number.
    pub machine: u32,
    pub generation: Generation,
    /// The vector registers of one SIMD, for waves of the default size, and the step in which a wave gets them.
    pub vector_file: (u32, u32),
    /// The most shared memory for one work-group, in KiB.
    pub shared_kib: u32,
    pub quirks: Quirks,
}

const CDNA3: Quirks = Quirks::UNIFIED_FILE.union(Quirks::REPLAYS);
const RDNA3: Quirks = Quirks::MAD_FORWARDING.union(Quirks::TRANSCENDENTAL_USE);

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

/// The numbers are from LLVM's "User Guide for AMDGPU Backend". The quirks are those that llc 22 works around.
pub const PROCESSORS: &[Processor] = {
    use Generation::*;
    &[
        row("gfx942", 0x4C, Gfx9, (512, 8), 64, CDNA3),
        row("gfx950", 0x4F, Gfx9, (512, 8), 160, CDNA3.union(Quirks::CDNA4)),
        row("gfx1100", 0x41, Gfx11, (1536, 24), 64, RDNA3.union(Quirks::PADS_USER_REGISTERS)),
        row("gfx1101", 0x46, Gfx11, (1536, 24), 64, RDNA3),
        row("gfx1102", 0x47, Gfx11, (1024, 16), 64, RDNA3.union(Quirks::PADS_USER_REGISTERS)),
        row("gfx1103", 0x44, Gfx11, (1024, 16), 64, RDNA3),
        row("gfx1150", 0x43, Gfx11, (1024, 16), 64, Quirks::empty()),
        row("gfx1151", 0x4A, Gfx11, (1536, 24), 64, Quirks::empty()),
        row("gfx1152", 0x55, Gfx11, (1024, 16), 64, Quirks::empty()),
        row("gfx1153", 0x58, Gfx11, (1024, 16), 64, Quirks::empty()),
    ]
};

/// A processor in one set of modes.
#[derive(Clone, Copy, Debug)]
pub struct Subtarget {
    pub processor: &'static Processor,
    /// The lanes of a wave.
    pub lanes: u32,
    /// On RDNA, whether a work-group stays on one compute unit, and so behind one cache.
    pub cu_mode: bool,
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
        let lanes = if processor.generation == Generation::Gfx9 { 64 } else { 32 };
        let mut subtarget = Self { processor, lanes, cu_mode: false, xnack: None, sramecc: None };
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
        let (name, replays) = (self.processor.name, self.has(Quirks::REPLAYS));
        match feature {
            "cumode" => self.cu_mode = on,
            "xnack" if replays => self.xnack = Some(on),
            "sramecc" if replays => self.sramecc = Some(on),
            "wavefrontsize32" if on && !self.is_rdna() => bail!("{name} has only waves of 64 lanes"),
            "wavefrontsize64" if on && self.is_rdna() => bail!("waves of 64 lanes are not supported on {name}"),
            "tgsplit" if on => bail!("the `tgsplit` mode is not supported"),
            "xnack" | "sramecc" | "wavefrontsize32" | "wavefrontsize64" | "tgsplit" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    #[inline]
    pub fn generation(self) -> Generation {
        self.processor.generation
    }

    #[inline]
    pub fn is_rdna(self) -> bool {
        self.generation() > Generation::Gfx9
    }

    #[inline]
    pub fn has(self, quirk: Quirks) -> bool {
        self.processor.quirks.contains(quirk)
    }

    /// The scalar registers of a lane mask.
    #[inline]
    pub fn mask_words(self) -> usize {
        self.lanes as usize / 32
    }

    pub fn has_instruction(self, op: Opcode) -> bool {
        let is_dropped =
            matches!(op, Opcode::VMfmaF3232x32x4Xf32 | Opcode::VMfmaF3216x16x8Xf32) && self.has(Quirks::CDNA4);
        op.exists_in(self.generation()) && !is_dropped
    }

    /// Whether a memory instruction may be run again after a page fault, so that it must not overwrite its address.
    pub fn may_replay(self) -> bool {
        self.has(Quirks::REPLAYS) && self.xnack != Some(false)
    }

    pub fn most_waves(self) -> u32 {
        if self.is_rdna() { 16 } else { 8 }
    }

    /// The vector registers that each wave can have if a SIMD is to hold this many waves.
    pub fn registers_at(self, waves: u32) -> u32 {
        let (file, step) = self.processor.vector_file;
        (file / waves.clamp(1, self.most_waves()) / step * step).min(if self.has(Quirks::UNIFIED_FILE) {
            512
        } else {
            256
        })
    }

    /// The waves that a SIMD can hold if each has this many vector registers.
    pub fn occupancy(self, registers: u32) -> u32 {
        let (file, step) = self.processor.vector_file;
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
