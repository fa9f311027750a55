//! The processors, and all that differs between them apart from their opcodes.
//!
//! The numbers are from the ISA manuals and LLVM's "User Guide for AMDGPU Backend". The errata are those that LLVM
//! works around for each processor.

use bitflags::bitflags;

use super::check::matrix::{self, WaitStates};
use super::check::rules::{self, Rule};
use super::instruction::Counter;
use super::isa::{Generation, Isa};
use super::timing::compute_unit::{self, Capacity};
use super::timing::speeds::{self, Speeds};

bitflags! {
    #[derive(Clone, Copy, Debug)]
    pub struct Features: u32 {
        /// The upper part of the VGPR file holds AGPRs.
        const ACCUMULATORS = 1;
        /// A tuple of VGPRs must start at an even one.
        const EVEN_TUPLES = 1 << 1;
        /// Stores have a counter of their own, and leave `vmcnt` to loads.
        const STORE_COUNTER = 1 << 2;
        /// Scalar loads have a counter of their own.
        const SCALAR_COUNTER = 1 << 3;
        /// `flat_*` accesses complete in order with the others that their counters count.
        const ORDERED_FLAT = 1 << 4;
        /// Loads from vector memory are counted in order, but may write their registers in any.
        const UNORDERED_WRITES = 1 << 5;
        /// A thread's three ids share `v0`.
        const PACKED_IDS = 1 << 6;
        /// The hardware sets up a wave's scratch. Otherwise the kernel does, from registers that it asks for.
        const OWN_SCRATCH = 1 << 7;
        /// A block's ids arrive in the trap handler's registers, rather than after the user's.
        const IDS_IN_TEMPORARIES = 1 << 8;
        /// In a wave of 64, `ds_permute` and `ds_bpermute` stay within each half.
        const PERMUTES_HALVES = 1 << 9;
        /// The 8-bit floats have no negative zero.
        const ONE_ZERO_FP8 = 1 << 10;
        /// Erratum: a wave32 kernel must have at least 16 SGPRs initialized.
        const INITIALIZES_16_SCALARS = 1 << 11;
        /// Erratum: a 64-bit multiply-add must not write over its sources.
        const WIDE_MAD_CLOBBERS_EARLY = 1 << 12;
        /// Erratum: a scratch address goes wrong if adding its vector and scalar parts carries out of bit 1.
        const SCRATCH_SWIZZLE_LOSES_CARRY = 1 << 13;
        /// Errata of waves of 64: `VALUMaskWriteHazard` and `VALUPartialForwardingHazard`.
        const FORWARDS_HALVES = 1 << 14;
        /// Erratum: `VALUReadSGPRHazard`.
        const CACHES_SCALARS = 1 << 15;
        /// Erratum: `VOPDInterlockHazard`. Two sources in one slot of a dual issue must differ in parity.
        const DUAL_SOURCES_BY_PARITY = 1 << 16;
        /// The first half of a dual issue must not write a source of the second (RDNA4 ISA, "Dual Issue VALU").
        const DUAL_WRITES_EARLY = 1 << 17;
        /// Erratum: `CvtFP8VOP1Bug`. The one-word form of a conversion from 8-bit floats is unreliable.
        const SHORT_FP8_WIDENING_FAILS = 1 << 18;
        /// Erratum: `Shift64HighRegBug`. The count of a 64-bit shift must not be in the wave's last VGPR.
        const SHIFT_READS_PAST_COUNT = 1 << 19;
        /// AGPRs are a file of their own, as large as that of the VGPRs, and an MFMA's sums are always there.
        const SEPARATE_ACCUMULATORS = 1 << 20;
        /// There are only `flat_*` accesses, with no offset, beside those to buffers and LDS. Scratch takes an aligned
        /// dword at most, and `flat_scratch` holds a size and an offset.
        const ONLY_FLAT = 1 << 21;
        /// M0 bounds LDS, where an access must also be aligned to its size.
        const BOUNDED_LDS = 1 << 22;
        /// Errata: `VMEMtoScalarWriteHazard`, `SMEMtoVectorWriteHazard` and `LdsBranchVmemWARHazard`.
        const WRITES_OVERTAKE_READS = 1 << 23;
        /// Erratum: `FlatSegmentOffsetBug`.
        const FLAT_OFFSET_FAILS = 1 << 24;
        /// Erratum: `Offset3fBug`.
        const BRANCH_OF_3F_FAILS = 1 << 25;
        /// `xcnt` counts the accesses that may yet be replayed.
        const TRANSLATION_COUNTER = 1 << 26;
        /// A flat address of scratch names its wave and its lane, so that any thread can use it.
        const SHARED_SCRATCH = 1 << 27;
        /// Erratum: `SGPRInitBug`. Every kernel must declare 96 SGPRs.
        const FIXED_SCALARS = 1 << 28;
    }
}

#[derive(Debug)]
pub struct Processor {
    pub name: &'static str,
    /// `EF_AMDGPU_MACH` in the ELF header.
    pub machine: u8,
    pub isa: Isa,
    /// The numbered SGPRs.
    pub scalars: u16,
    /// A descriptor counts the VGPRs of a wave of 64 in groups of this many.
    pub vector_granule: u16,
    /// How many different SGPRs and literals one vector instruction can read.
    pub constant_bus: usize,
    /// Bytes for each block.
    pub max_lds: u64,
    /// Bytes for each wave.
    pub max_scratch: u64,
    pub features: Features,
    pub hazards: &'static [Rule],
    pub matrix_hazards: Option<&'static WaitStates>,
    pub speeds: &'static Speeds,
    pub capacity: &'static Capacity,
}

const GFX900: Processor = Processor {
    name: "gfx900",
    machine: 0x2c,
    isa: Isa::Gfx900,
    scalars: 102,
    vector_granule: 4,
    constant_bus: 1,
    max_lds: 64 << 10,
    max_scratch: 8191 << 10,
    features: Features::empty(),
    hazards: rules::GFX900,
    matrix_hazards: None,
    speeds: &speeds::VEGA,
    capacity: &compute_unit::VEGA,
};

const GFX803: Processor = Processor {
    name: "gfx803",
    machine: 0x2a,
    isa: Isa::Gfx803,
    features: Features::ONLY_FLAT.union(Features::BOUNDED_LDS),
    ..GFX900
};

const GFX908: Processor = Processor {
    name: "gfx908",
    machine: 0x30,
    isa: Isa::Gfx908,
    features: Features::SEPARATE_ACCUMULATORS,
    hazards: rules::GFX908,
    matrix_hazards: Some(&matrix::GFX908),
    ..GFX900
};

const CDNA: Features = Features::ACCUMULATORS.union(Features::EVEN_TUPLES).union(Features::PACKED_IDS);

const GFX90A: Processor = Processor {
    name: "gfx90a",
    machine: 0x3f,
    isa: Isa::Gfx90a,
    vector_granule: 8,
    features: CDNA.union(Features::SHIFT_READS_PAST_COUNT),
    hazards: rules::GFX90A,
    matrix_hazards: Some(&matrix::GFX90A),
    speeds: &speeds::CDNA,
    capacity: &compute_unit::CDNA2,
    ..GFX900
};

const GFX950: Processor = Processor {
    name: "gfx950",
    machine: 0x4f,
    isa: Isa::Gfx950,
    max_lds: 160 << 10,
    features: CDNA.union(Features::OWN_SCRATCH),
    hazards: rules::GFX942,
    matrix_hazards: Some(&matrix::GFX950),
    capacity: &compute_unit::CDNA4,
    ..GFX90A
};

const GFX942: Processor = Processor {
    name: "gfx942",
    machine: 0x4c,
    isa: Isa::Gfx942,
    max_lds: 64 << 10,
    features: GFX950.features.union(Features::ONE_ZERO_FP8).union(Features::SHORT_FP8_WIDENING_FAILS),
    matrix_hazards: Some(&matrix::GFX942),
    capacity: &compute_unit::CDNA2,
    ..GFX950
};

const RDNA: Features = Features::STORE_COUNTER.union(Features::ORDERED_FLAT);
const RDNA3: Features = RDNA.union(Features::PACKED_IDS).union(Features::OWN_SCRATCH);

const GFX1030: Processor = Processor {
    name: "gfx1030",
    machine: 0x36,
    isa: Isa::Gfx1030,
    scalars: 106,
    constant_bus: 2,
    features: RDNA.union(Features::PERMUTES_HALVES),
    hazards: &[],
    speeds: &speeds::RDNA,
    capacity: &compute_unit::RDNA,
    ..GFX900
};

const GFX1010: Processor = Processor {
    name: "gfx1010",
    machine: 0x33,
    isa: Isa::Gfx1010,
    features: GFX1030
        .features
        .union(Features::WRITES_OVERTAKE_READS)
        .union(Features::FLAT_OFFSET_FAILS)
        .union(Features::BRANCH_OF_3F_FAILS),
    hazards: rules::GFX1010,
    capacity: &Capacity { wave_slots: 20, vgpr_granule: 4, ..compute_unit::RDNA },
    ..GFX1030
};

const GFX1150: Processor = Processor {
    name: "gfx1150",
    machine: 0x43,
    isa: Isa::Gfx1150,
    max_scratch: 32767 << 8,
    features: RDNA3
        .union(Features::PERMUTES_HALVES)
        .union(Features::SCRATCH_SWIZZLE_LOSES_CARRY)
        .union(Features::FORWARDS_HALVES)
        .union(Features::DUAL_SOURCES_BY_PARITY),
    hazards: rules::GFX1150,
    ..GFX1030
};

const GFX1101: Processor = Processor {
    name: "gfx1101",
    machine: 0x46,
    isa: Isa::Gfx1100,
    features: GFX1150.features.union(Features::WIDE_MAD_CLOBBERS_EARLY),
    hazards: rules::GFX1100,
    capacity: &compute_unit::LARGE_RDNA,
    ..GFX1150
};

const GFX1100: Processor = Processor {
    name: "gfx1100",
    machine: 0x41,
    features: GFX1101.features.union(Features::INITIALIZES_16_SCALARS),
    ..GFX1101
};

const GFX1200: Processor = Processor {
    name: "gfx1200",
    machine: 0x48,
    isa: Isa::Gfx1200,
    max_scratch: 262_143 << 8,
    features: RDNA3
        .union(Features::SCALAR_COUNTER)
        .union(Features::UNORDERED_WRITES)
        .union(Features::IDS_IN_TEMPORARIES)
        .union(Features::CACHES_SCALARS)
        .union(Features::DUAL_WRITES_EARLY),
    capacity: &compute_unit::LARGE_RDNA,
    ..GFX1150
};

const GFX1250: Processor = Processor {
    name: "gfx1250",
    machine: 0x49,
    isa: Isa::Gfx1250,
    vector_granule: 8,
    max_lds: 320 << 10,
    features: GFX1200
        .features
        .difference(Features::CACHES_SCALARS)
        .difference(Features::DUAL_WRITES_EARLY)
        .union(Features::EVEN_TUPLES)
        .union(Features::TRANSLATION_COUNTER)
        .union(Features::SHARED_SCRATCH),
    hazards: rules::GFX1250,
    speeds: &speeds::CDNA5,
    capacity: &compute_unit::CDNA5,
    ..GFX1200
};

const GFX802: Processor =
    Processor { name: "gfx802", machine: 0x29, features: GFX803.features.union(Features::FIXED_SCALARS), ..GFX803 };

pub const PROCESSORS: &[Processor] = &[
    Processor { name: "gfx801", machine: 0x28, ..GFX803 },
    GFX802,
    GFX803,
    Processor { name: "gfx805", machine: 0x3c, ..GFX802 },
    Processor { name: "gfx810", machine: 0x2b, ..GFX803 },
    GFX900,
    Processor { name: "gfx902", machine: 0x2d, ..GFX900 },
    Processor { name: "gfx904", machine: 0x2e, isa: Isa::Gfx904, ..GFX900 },
    Processor { name: "gfx906", machine: 0x2f, isa: Isa::Gfx906, ..GFX900 },
    GFX908,
    Processor { name: "gfx909", machine: 0x31, ..GFX900 },
    GFX90A,
    Processor { name: "gfx90c", machine: 0x32, ..GFX900 },
    GFX942,
    GFX950,
    GFX1010,
    Processor { name: "gfx1011", machine: 0x34, isa: Isa::Gfx1011, ..GFX1010 },
    Processor { name: "gfx1012", machine: 0x35, isa: Isa::Gfx1011, ..GFX1010 },
    Processor { name: "gfx1013", machine: 0x42, ..GFX1010 },
    GFX1030,
    Processor { name: "gfx1031", machine: 0x37, ..GFX1030 },
    Processor { name: "gfx1032", machine: 0x38, ..GFX1030 },
    Processor { name: "gfx1033", machine: 0x39, ..GFX1030 },
    Processor { name: "gfx1034", machine: 0x3e, ..GFX1030 },
    Processor { name: "gfx1035", machine: 0x3d, ..GFX1030 },
    Processor { name: "gfx1036", machine: 0x45, ..GFX1030 },
    GFX1100,
    GFX1101,
    Processor { name: "gfx1102", machine: 0x47, capacity: &compute_unit::RDNA, ..GFX1100 },
    Processor { name: "gfx1103", machine: 0x44, capacity: &compute_unit::RDNA, ..GFX1101 },
    GFX1150,
    Processor { name: "gfx1151", machine: 0x4a, capacity: &compute_unit::LARGE_RDNA, ..GFX1150 },
    Processor { name: "gfx1152", machine: 0x55, ..GFX1150 },
    Processor { name: "gfx1153", machine: 0x58, ..GFX1150 },
    GFX1200,
    Processor { name: "gfx1201", machine: 0x4e, ..GFX1200 },
    GFX1250,
    Processor { name: "gfx1251", machine: 0x5a, ..GFX1250 },
    // A generic processor's code runs as on one of its members.
    Processor { name: "gfx9-generic", machine: 0x51, ..GFX900 },
    Processor { name: "gfx9-4-generic", machine: 0x5f, ..GFX942 },
    Processor { name: "gfx10-1-generic", machine: 0x52, ..GFX1010 },
    Processor { name: "gfx10-3-generic", machine: 0x53, ..GFX1030 },
    Processor { name: "gfx11-generic", machine: 0x54, capacity: &compute_unit::RDNA, ..GFX1100 },
    Processor { name: "gfx12-generic", machine: 0x59, ..GFX1200 },
];

impl Processor {
    pub fn has(&self, feature: Features) -> bool {
        self.features.contains(feature)
    }

    /// The counter of scalar loads.
    pub fn scalar_counter(&self) -> Counter {
        if self.has(Features::SCALAR_COUNTER) { Counter::Scalar } else { Counter::Lds }
    }

    pub fn generation(&self) -> Generation {
        self.isa.generation()
    }
}

/// A processor, with the settings that a kernel runs under.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub processor: &'static Processor,
    pub wave_size: usize,
    /// A memory instruction may be issued again after a page fault.
    pub may_replay: bool,
    /// Registers may have error correction, under which a load always writes a whole one.
    pub may_correct_errors: bool,
}

impl Target {
    /// The registers of a lane mask.
    pub fn mask_registers(self) -> u16 {
        self.wave_size as u16 / 32
    }
}
