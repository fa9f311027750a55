//! The processors, and all that differs between them apart from their opcodes.
//!
//! The numbers are from the ISA manuals and LLVM's "User Guide for AMDGPU Backend". The errata are those that LLVM
//! works around for each processor.

use bitflags::bitflags;

use super::check::hazards::{self, Rule};

/// An instruction set: its encodings, and a column in the tables of opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    Cdna3,
    Rdna3,
}

impl Generation {
    pub const COUNT: usize = 2;

    /// Whether the encodings descend from gfx10's, rather than gfx9's.
    pub fn is_rdna(self) -> bool {
        self == Self::Rdna3
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub struct Features: u16 {
        /// The upper part of the vector register file holds accumulation registers.
        const ACCUMULATORS = 1;
        /// A tuple of vector registers must start at an even one.
        const EVEN_TUPLES = 1 << 1;
        /// Stores have a counter of their own, and leave `vmcnt` to loads.
        const STORE_COUNTER = 1 << 2;
        /// `flat_*` accesses complete in order with the others that their counters count.
        const ORDERED_FLAT = 1 << 3;
        /// Erratum: a wave32 kernel must have at least 16 scalar registers initialized.
        const INITIALIZES_16_SCALARS = 1 << 4;
        /// Erratum: a 64-bit multiply-add must not write over its sources.
        const WIDE_MAD_CLOBBERS_EARLY = 1 << 5;
        /// Erratum: a scratch address goes wrong if adding its vector and scalar parts carries out of bit 1.
        const SCRATCH_SWIZZLE_LOSES_CARRY = 1 << 6;
    }
}

#[derive(Debug)]
pub struct Processor {
    pub name: &'static str,
    /// `EF_AMDGPU_MACH` in the ELF header.
    pub machine: u8,
    pub generation: Generation,
    pub wave_size: usize,
    /// The numbered scalar registers.
    pub scalars: u16,
    /// How many of a descriptor's scalar registers go to `vcc` and the like, or `None` if every wave has them all.
    pub reserved_scalars: Option<u16>,
    /// A descriptor counts vector registers in groups of this many.
    pub vector_granule: u16,
    /// How many different scalar registers and literals one vector instruction can read.
    pub constant_bus: usize,
    /// Bytes for each block.
    pub max_lds: u64,
    /// Bytes for each lane.
    pub max_scratch: u64,
    pub features: Features,
    pub hazards: &'static [Rule],
}

const GFX942: Processor = Processor {
    name: "gfx942",
    machine: 0x4c,
    generation: Generation::Cdna3,
    wave_size: 64,
    scalars: 102,
    reserved_scalars: Some(6),
    vector_granule: 8,
    constant_bus: 1,
    max_lds: 64 << 10,
    max_scratch: 131_056,
    features: Features::ACCUMULATORS.union(Features::EVEN_TUPLES),
    hazards: hazards::CDNA3,
};

const GFX1100: Processor = Processor {
    name: "gfx1100",
    machine: 0x41,
    generation: Generation::Rdna3,
    wave_size: 32,
    scalars: 106,
    reserved_scalars: None,
    vector_granule: 8,
    constant_bus: 2,
    max_lds: 64 << 10,
    max_scratch: 262_136,
    features: Features::STORE_COUNTER
        .union(Features::ORDERED_FLAT)
        .union(Features::INITIALIZES_16_SCALARS)
        .union(Features::WIDE_MAD_CLOBBERS_EARLY)
        .union(Features::SCRATCH_SWIZZLE_LOSES_CARRY),
    hazards: hazards::RDNA3_WAVE32,
};

const GFX1101: Processor = Processor {
    name: "gfx1101",
    machine: 0x46,
    features: GFX1100.features.difference(Features::INITIALIZES_16_SCALARS),
    ..GFX1100
};

/// RDNA3.5 mends two errata. The scalar float instructions that it adds are not modelled.
const GFX1150: Processor = Processor {
    name: "gfx1150",
    machine: 0x43,
    features: GFX1101.features.difference(Features::WIDE_MAD_CLOBBERS_EARLY),
    hazards: hazards::RDNA3_WAVE32.split_at(1).1,
    ..GFX1101
};

pub const PROCESSORS: &[Processor] = &[
    GFX942,
    // Only the instructions that it shares with gfx942 are modelled.
    Processor { name: "gfx950", machine: 0x4f, max_lds: 160 << 10, ..GFX942 },
    GFX1100,
    GFX1101,
    Processor { name: "gfx1102", machine: 0x47, ..GFX1100 },
    Processor { name: "gfx1103", machine: 0x44, ..GFX1101 },
    GFX1150,
    Processor { name: "gfx1151", machine: 0x4a, ..GFX1150 },
    Processor { name: "gfx1152", machine: 0x55, ..GFX1150 },
    Processor { name: "gfx1153", machine: 0x58, ..GFX1150 },
];

impl Processor {
    pub fn has(&self, feature: Features) -> bool {
        self.features.contains(feature)
    }
}

/// A processor, with the settings that a code object says it may run under.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub processor: &'static Processor,
    /// A memory instruction may be issued again after a page fault.
    pub may_replay: bool,
    /// Registers may have error correction, under which a load always writes a whole one.
    pub may_correct_errors: bool,
}
