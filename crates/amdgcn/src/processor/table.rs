//! The processors, each as what it changes in an earlier one.
//!
//! The numbers are from LLVM's "User Guide for AMDGPU Backend", and the features from its `AMDGPU.td`. A generic processor
//! has the instructions that all of its members have, and the errata that any of them has.

use super::{Features, Generation, Processor};

/// The features of a processor, with more after `+` and fewer after `-`.
macro_rules! features {
    ($base:ident $(+ $added:ident)* $(- $removed:ident)*) => {
        $base.features$(.union(Features::$added))*$(.difference(Features::$removed))*
    };
}

const GFX803: Processor = Processor {
    name: "gfx803",
    machine: 0x2A,
    generation: Generation::Gcn3,
    vgprs_per_simd: 256,
    vgpr_granule: 4,
    most_waves: 10,
    shared_kib: 64,
    flat_reach: 1,
    buffer_reach: 1 << 12,
    most_prefetched_lines: 0,
    features: Features::WAIT_STATES
        .union(Features::IEEE_MODE)
        .union(Features::UNFUSED_MAD)
        .union(Features::SCALAR_STORES)
        .union(Features::DS_SRC2)
        .union(Features::BARE_SCRATCH_OFFSETS),
};

const GFX801: Processor = Processor { name: "gfx801", machine: 0x28, features: features!(GFX803 + XNACK), ..GFX803 };

const GFX802: Processor =
    Processor { name: "gfx802", machine: 0x29, features: features!(GFX803 + FIXED_SGPR_COUNT), ..GFX803 };

const GFX810: Processor =
    Processor { name: "gfx810", machine: 0x2B, features: features!(GFX801 + D16_FORMATS), ..GFX801 };

const GFX900: Processor = Processor {
    name: "gfx900",
    machine: 0x2C,
    generation: Generation::Vega,
    flat_reach: 1 << 12,
    features: features! {
        GFX801 + CARRYLESS_ADD + SDWA + FULL_RANGE_TRIG + DOORBELL_ID + SEGMENT_ACCESSES + TWO_SCALAR_OFFSETS
            + APERTURE_REGISTERS + UNRESTRICTED_LDS + PACKED_D16 + D16_FORMATS + GATHER_D16_MISCOUNTS
            + MAD_MIX - BARE_SCRATCH_OFFSETS
    },
    ..GFX803
};

const GFX904: Processor =
    Processor { name: "gfx904", machine: 0x2E, features: features!(GFX900 + FMA_MIX - MAD_MIX), ..GFX900 };

const GFX906: Processor = Processor {
    name: "gfx906",
    machine: 0x2F,
    features: features!(GFX904 + DEEP_LEARNING + DOT_PRODUCTS + SRAMECC),
    ..GFX900
};

const GFX908: Processor = Processor {
    name: "gfx908",
    machine: 0x30,
    features: features!(GFX906 + MFMA + PACKED_FMAC + ACCUMULATING_DOTS),
    ..GFX900
};

const GFX90A: Processor = Processor {
    name: "gfx90a",
    machine: 0x3F,
    generation: Generation::Cdna2,
    vgprs_per_simd: 512,
    vgpr_granule: 8,
    most_waves: 8,
    features: features! {
        GFX908 + UNIFIED_AGPRS + ALIGNED_TUPLES + FULL_RATE_64 + PACKED_THREAD_IDS + KERNARG_PRELOAD + BACK_OFF_BARRIER
            + SHIFT_COUNT_NOT_LAST - GATHER_D16_MISCOUNTS - DS_SRC2
    },
    ..GFX900
};

const GFX9_4_GENERIC: Processor = Processor {
    name: "gfx9-4-generic",
    machine: 0x5F,
    generation: Generation::Cdna3,
    features: features! {
        GFX90A + ARCHITECTED_SCRATCH + BARE_SCRATCH_OFFSETS + REMOTE_ATOMICS + FLAT_FLOAT_ADD + FORWARDING_HAZARDS
            + SLOW_MATRIX_RESULTS - UNFUSED_MAD - SHIFT_COUNT_NOT_LAST
    },
    ..GFX90A
};

const GFX942: Processor = Processor {
    name: "gfx942",
    machine: 0x4C,
    features: features!(GFX9_4_GENERIC + FP8 + XF32 + FP8_WIDENS_BY_SDWA - SLOW_MATRIX_RESULTS),
    ..GFX9_4_GENERIC
};

const GFX950: Processor = Processor {
    name: "gfx950",
    machine: 0x4F,
    shared_kib: 160,
    features: features!(GFX9_4_GENERIC + FP8 + GFX950_INSTS + DOT2_BF16 + MINIMUM3 + BUFFER_ADD_BF16),
    ..GFX9_4_GENERIC
};

const GFX1010: Processor = Processor {
    name: "gfx1010",
    machine: 0x33,
    generation: Generation::Rdna2,
    vgprs_per_simd: 1024,
    vgpr_granule: 8,
    most_waves: 20,
    flat_reach: 1 << 11,
    features: features! {
        GFX904 + DEEP_LEARNING + WAVE32 + VOP3_LITERAL + DPP8 + WORKGROUP_PROCESSOR + STORE_COUNTER + BACK_OFF_BARRIER
            + MEMORY_WAR_HAZARDS + FLAT_OFFSET_IGNORED + LDS_MISALIGNED + BRANCH_OFFSET_3F + PACKED_FMAC
            - WAIT_STATES - GATHER_D16_MISCOUNTS
    },
    ..GFX900
};

const GFX1011: Processor = Processor {
    name: "gfx1011",
    machine: 0x34,
    features: features!(GFX1010 + DOT_PRODUCTS + ACCUMULATING_DOTS),
    ..GFX1010
};

const GFX1030: Processor = Processor {
    name: "gfx1030",
    machine: 0x36,
    vgpr_granule: 16,
    most_waves: 16,
    features: features! {
        GFX1011 + GFX10_3_INSTS + BARE_SCRATCH_OFFSETS
            - XNACK - UNFUSED_MAD - MEMORY_WAR_HAZARDS - FLAT_OFFSET_IGNORED - LDS_MISALIGNED - BRANCH_OFFSET_3F
            - SCALAR_STORES - DS_SRC2
    },
    ..GFX1010
};

const GFX1150: Processor = Processor {
    name: "gfx1150",
    machine: 0x43,
    generation: Generation::Rdna3,
    flat_reach: 1 << 12,
    most_prefetched_lines: 63,
    features: features! {
        GFX1030 + DOT2_BF16 + TRUE16 + MIXED_SIGN_DOT + WIDE_WMMA + PACKED_THREAD_IDS + ARCHITECTED_SCRATCH
            + FLAT_FLOAT_ADD + LDS_SWAP_NEW_FIRST + WAVE64_HAZARDS + DUAL_SOURCE_PARITY + SCALAR_FLOATS - SDWA
    },
    ..GFX1030
};

const GFX1103: Processor = Processor {
    name: "gfx1103",
    machine: 0x44,
    features: features!(GFX1150 + MAD_FORWARDING + TRANSCENDENTAL_USE + TRAP_MAY_PASS - SCALAR_FLOATS),
    ..GFX1150
};

const GFX1102: Processor =
    Processor { name: "gfx1102", machine: 0x47, features: features!(GFX1103 + PADS_USER_REGISTERS), ..GFX1103 };

const GFX1200: Processor = Processor {
    name: "gfx1200",
    machine: 0x48,
    generation: Generation::Rdna4,
    flat_reach: 1 << 23,
    buffer_reach: 1 << 23,
    most_prefetched_lines: 255,
    features: features! {
        GFX1150 + FP8 + MINIMUM3 + BUFFER_ADD_BF16 + WIDE_CYCLE_COUNTER + ARCHITECTED_SGPRS + SPLIT_COUNTERS
            + CACHE_SCOPES + REMOTE_ATOMICS + SGPR_READ_HAZARD + SYSTEM_STORES_OVERTAKE + DUAL_KEEPS_SOURCES
            + RESTRICTED_SOFFSET + PC_UNEXTENDED - TRUE16 - WIDE_WMMA - IEEE_MODE - WAVE64_HAZARDS - DUAL_SOURCE_PARITY
    },
    ..GFX1150.with_more_vgprs()
};

const GFX1250: Processor = Processor {
    name: "gfx1250",
    machine: 0x49,
    generation: Generation::Cdna5,
    vgprs_per_simd: 1024,
    vgpr_granule: 16,
    shared_kib: 320,
    features: features! {
        GFX1200 + GFX950_INSTS + ALIGNED_TUPLES + FIXED_MODES + PACKED_SCALARS_REPEAT + KERNARG_PRELOAD + ALWAYS_PRELOADS
            + CLUSTERS + XNACK + SRAMECC + GLOBAL_SCRATCH + SIGNED_VECTOR_OFFSETS + WIDE_BUFFERS + TRANSLATION_COUNTER
            + COEXECUTION + UPPER_VGPRS - SGPR_READ_HAZARD - SYSTEM_STORES_OVERTAKE - PC_UNEXTENDED
    },
    ..GFX1200
};

const GFX1251: Processor = Processor {
    name: "gfx1251",
    machine: 0x5A,
    features: features!(GFX1250 + FULL_RATE_64 + SLOW_MATRIX_RESULTS),
    ..GFX1250
};

impl Processor {
    const fn sibling(self, name: &'static str, machine: u32) -> Self {
        Self { name, machine, ..self }
    }

    /// LLVM's `allocate1_5xvgprs`.
    const fn with_more_vgprs(self) -> Self {
        Self { vgprs_per_simd: 1536, vgpr_granule: 24, ..self }
    }
}

pub const PROCESSORS: &[Processor] = &[
    GFX801,
    GFX802,
    GFX803,
    GFX802.sibling("gfx805", 0x3C),
    GFX810,
    GFX900,
    GFX900.sibling("gfx902", 0x2D),
    GFX904,
    GFX906,
    GFX908,
    GFX900.sibling("gfx909", 0x31),
    GFX90A,
    GFX900.sibling("gfx90c", 0x32),
    GFX942,
    GFX950,
    GFX1010,
    GFX1011,
    GFX1011.sibling("gfx1012", 0x35),
    GFX1010.sibling("gfx1013", 0x42),
    GFX1030,
    GFX1030.sibling("gfx1031", 0x37),
    GFX1030.sibling("gfx1032", 0x38),
    GFX1030.sibling("gfx1033", 0x39),
    GFX1030.sibling("gfx1034", 0x3E),
    GFX1030.sibling("gfx1035", 0x3D),
    GFX1030.sibling("gfx1036", 0x45),
    GFX1102.sibling("gfx1100", 0x41).with_more_vgprs(),
    GFX1103.sibling("gfx1101", 0x46).with_more_vgprs(),
    GFX1102,
    GFX1103,
    GFX1150,
    GFX1150.sibling("gfx1151", 0x4A).with_more_vgprs(),
    GFX1150.sibling("gfx1152", 0x55),
    GFX1150.sibling("gfx1153", 0x58),
    GFX1200,
    GFX1200.sibling("gfx1201", 0x4E),
    GFX1250,
    GFX1251,
    Processor { name: "gfx9-generic", machine: 0x51, features: features!(GFX900 - MAD_MIX), ..GFX900 },
    GFX9_4_GENERIC,
    GFX1010.sibling("gfx10-1-generic", 0x52),
    GFX1030.sibling("gfx10-3-generic", 0x53),
    GFX1102.sibling("gfx11-generic", 0x54),
    GFX1200.sibling("gfx12-generic", 0x59),
];
