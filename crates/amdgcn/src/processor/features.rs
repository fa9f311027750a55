//! What a processor can do, and what it gets wrong. The rest of the compiler asks for these by name, and never for a
//! generation. A name in brackets is that of the feature in LLVM's `AMDGPU.td`.

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Features: u128 {
        // Groups of instructions that only some processors of a generation have. The instruction table names these.

        /// Additions that write no carry (`add-no-carry-insts`).
        const CARRYLESS_ADD = 1;
        /// `v_fmac_f32` and `v_xnor_b32` (`dl-insts`).
        const DEEP_LEARNING = 1 << 1;
        /// (`fma-mix-insts`)
        const FMA_MIX = 1 << 2;
        /// (`dot1-insts`, `dot2-insts`, `dot7-insts`, `dot10-insts`)
        const DOT_PRODUCTS = 1 << 3;
        /// (`dot12-insts`)
        const DOT2_BF16 = 1 << 4;
        /// (`minimum3-maximum3-f32`)
        const MINIMUM3 = 1 << 5;
        /// (`atomic-buffer-pk-add-bf16-inst`)
        const BUFFER_ADD_BF16 = 1 << 6;
        /// Matrix instructions with AGPRs (`mai-insts`).
        const MFMA = 1 << 7;
        /// (`xf32-insts`)
        const XF32 = 1 << 8;
        /// (`fp8-insts`, `fp8-conversion-insts`)
        const FP8 = 1 << 9;
        /// What CDNA4 added to CDNA3 (`gfx950-insts`). CDNA5 has those that have a number in its column.
        const GFX950_INSTS = 1 << 10;
        /// (`gfx10-3-insts`)
        const GFX10_3_INSTS = 1 << 11;
        /// `v_mad_f32` and `v_mac_f32`, which round twice and flush denormals (`mad-mac-f32-insts`).
        const UNFUSED_MAD = 1 << 12;
        /// (`mad-mix-insts`)
        const MAD_MIX = 1 << 13;
        /// The scalar unit stores and updates memory (`scalar-stores`, `scalar-atomics`).
        const SCALAR_STORES = 1 << 14;
        /// (`ds-src2-insts`)
        const DS_SRC2 = 1 << 15;
        /// (`pk-fmac-f16-inst`)
        const PACKED_FMAC = 1 << 122;
        /// Dot products that add to their result (`dot3-insts` to `dot6-insts`).
        const ACCUMULATING_DOTS = 1 << 123;
        /// (`salu-float`)
        const SCALAR_FLOATS = 1 << 120;
        /// Formatted buffer accesses of 16-bit elements, two to a VGPR (the opposite of `unpacked-d16-vmem`).
        const D16_FORMATS = 1 << 121;

        // The VALU.

        /// Waves of 32 lanes. One of 64 then runs in two passes, and its VGPRs take twice the room.
        const WAVE32 = 1 << 16;
        /// The constant bus carries two scalars, and an instruction of any length can have a literal (`vop3-literal`).
        const VOP3_LITERAL = 1 << 17;
        /// Sub-dword addressing, of SGPRs too (`sdwa-scalar`).
        const SDWA = 1 << 18;
        /// (`dpp8`)
        const DPP8 = 1 << 19;
        /// Any 16-bit instruction can name the upper half of a VGPR, in LLVM's assembler too (`real-true16`).
        const TRUE16 = 1 << 20;
        /// One dot product serves all signs, which its `neg` bits give (`dot8-insts`).
        const MIXED_SIGN_DOT = 1 << 21;
        /// WMMA repeats its multiplicands in each row of 16 lanes, and gives each element of its result a whole dword.
        const WIDE_WMMA = 1 << 22;
        /// A 64-bit multiply-add is as fast as an addition (`full-rate-64-ops`).
        const FULL_RATE_64 = 1 << 23;
        /// `v_sin` and `v_cos` take any angle (the opposite of `trig-reduced-range`).
        const FULL_RANGE_TRIG = 1 << 24;
        /// AGPRs are the upper part of the VGPRs' file, and MFMA and memory instructions take either (`gfx90a-insts`).
        const UNIFIED_AGPRS = 1 << 25;
        /// A tuple of VGPRs starts at an even one (`vgpr-align2`).
        const ALIGNED_TUPLES = 1 << 26;
        /// The mode register has the bits `IEEE` and `DX10_CLAMP`.
        const IEEE_MODE = 1 << 27;
        /// The cycle counter has 64 bits, in two hardware registers (`shader-cycles-hi-lo-registers`).
        const WIDE_CYCLE_COUNTER = 1 << 28;
        /// Waves have 32 lanes and never 64, and a work-group is always on one compute unit of four SIMDs.
        const FIXED_MODES = 1 << 29;
        /// An operand of two `float`s in SGPRs gives its first dword to both halves (CDNA5 ISA, "Scalar Constants with Packed Math").
        const PACKED_SCALARS_REPEAT = 1 << 30;
        /// A mode gives each operand two more bits of its VGPR's number (`1024-addressable-vgprs`). The second 256 are
        /// allocated [as AGPRs are](crate::machine::upper_vgprs).
        const UPPER_VGPRS = 1 << 31;

        // What a wave starts with.

        /// A thread's three ids share `v0` (`packed-tid`).
        const PACKED_THREAD_IDS = 1 << 32;
        /// The hardware sets up a wave's scratch memory (`architected-flat-scratch`).
        const ARCHITECTED_SCRATCH = 1 << 33;
        /// The ids of the work-group and the wave are in the trap handler's SGPRs (`architected-sgprs`).
        const ARCHITECTED_SGPRS = 1 << 34;
        /// The hardware can load a kernel's first arguments into SGPRs (`kernarg-preload`).
        const KERNARG_PRELOAD = 1 << 35;
        /// A work-group may spread over two compute units. Every wave then has all the SGPRs, and `flat_scratch` and
        /// the mask for replays are not among them.
        const WORKGROUP_PROCESSOR = 1 << 36;
        /// The trap handler finds the queue by its doorbell. Otherwise it must be given the queue in `s[0:1]`.
        const DOORBELL_ID = 1 << 37;
        /// Work-groups can be launched in clusters, and the ids that a wave gets are then its cluster's (`clusters`).
        const CLUSTERS = 1 << 38;
        /// No firmware fails to preload arguments, so a kernel has no prologue that loads them.
        const ALWAYS_PRELOADS = 1 << 39;

        // Memory.

        /// (`xnack-support`)
        const XNACK = 1 << 40;
        /// (`sramecc-support`)
        const SRAMECC = 1 << 41;
        /// `global_*` and `scratch_*` instructions, at any alignment. Otherwise global memory takes `flat_*` ones, and
        /// scratch takes `buffer_*` ones, an aligned dword at a time (`flat-global-insts`, `flat-scratch-insts`).
        const SEGMENT_ACCESSES = 1 << 42;
        /// A scratch access can do with its offset alone, and no register.
        const BARE_SCRATCH_OFFSETS = 1 << 43;
        /// A scalar load can add both a register and a constant to its base.
        const TWO_SCALAR_OFFSETS = 1 << 44;
        /// Registers tell where LDS and scratch lie among flat addresses (`aperture-regs`).
        const APERTURE_REGISTERS = 1 << 45;
        /// LDS takes any alignment, and M0 does not bound it (`unaligned-ds-access`).
        const UNRESTRICTED_LDS = 1 << 46;
        /// Stores have a counter of their own (`vscnt`).
        const STORE_COUNTER = 1 << 47;
        /// So do samples and scalar loads, and each counter has its own wait.
        const SPLIT_COUNTERS = 1 << 48;
        /// An access has a scope and a hint, in place of cache bits.
        const CACHE_SCOPES = 1 << 49;
        /// A wave can leave a barrier to serve a page fault, so it need not wait for memory first (`back-off-barrier`).
        const BACK_OFF_BARRIER = 1 << 50;
        /// Below the system's scope, every atomic works on fine-grained and remote memory
        /// (`agent-scope-fine-grained-remote-memory-atomics`).
        const REMOTE_ATOMICS = 1 << 51;
        /// Atomic additions of `float`s take flat addresses, and keep denormals (`flat-atomic-fadd-f32-inst`).
        const FLAT_FLOAT_ADD = 1 << 52;
        /// A compare-and-swap in LDS takes the new value first, as in other memory.
        const LDS_SWAP_NEW_FIRST = 1 << 53;
        /// Images pack two 16-bit elements in a VGPR, and take 16-bit coordinates (`a16`).
        const PACKED_D16 = 1 << 54;
        /// A flat address of scratch memory names its lane, so any thread can use it (`globally-addressable-scratch`).
        const GLOBAL_SCRATCH = 1 << 55;
        /// The VGPR that is added to a scalar address has a sign, and can count in units of the access's size (`gfx1250-insts`).
        const SIGNED_VECTOR_OFFSETS = 1 << 56;
        /// A buffer's descriptor has a base of 57 bits and a size of 45 (`45-bit-num-records-buffer-resource`).
        const WIDE_BUFFERS = 1 << 57;
        /// `xcnt` counts the accesses that a page fault could still issue again (`wait-xcnt`).
        const TRANSLATION_COUNTER = 1 << 58;

        // Dependences that the hardware does not check.

        /// The manuals' tables of wait states apply (the opposite of `no-data-dep-hazard`).
        const WAIT_STATES = 1 << 64;
        /// So do the rules that CDNA3 added, since it forwards fewer results.
        const FORWARDING_HAZARDS = 1 << 65;
        /// Matrix results come later, as on CDNA4 and gfx1251.
        const SLOW_MATRIX_RESULTS = 1 << 66;
        /// In waves of 64: `VALUMaskWriteHazard` and `VALUPartialForwardingHazard`.
        const WAVE64_HAZARDS = 1 << 67;
        /// `VALUReadSGPRHazard`.
        const SGPR_READ_HAZARD = 1 << 68;
        /// The hardware does not always wait for a transcendental result (`valu-trans-use-hazard`).
        const TRANSCENDENTAL_USE = 1 << 69;
        /// (`vmem-to-scalar-write-hazard`, `smem-to-vector-write-hazard`, `lds-branch-vmem-war-hazard`)
        const MEMORY_WAR_HAZARDS = 1 << 70;
        /// A store to the system's scope can pass earlier accesses (`waits-before-system-scope-stores`).
        const SYSTEM_STORES_OVERTAKE = 1 << 71;
        /// Vector instructions run beside a transcendental one or a WMMA, and do not wait for it.
        const COEXECUTION = 1 << 72;

        // Errata.

        /// A wave32 kernel must be given at least 16 SGPRs at its start (`user-sgpr-init16-bug`).
        const PADS_USER_REGISTERS = 1 << 80;
        /// The result of `v_mad_u64_u32` must not overlap its operands (`mad-intra-fwd-bug`).
        const MAD_FORWARDING = 1 << 81;
        /// Two sources in one slot of a dual issue must differ in parity, or one can lose its interlock
        /// (`FeatureVOPDInterlockHazard`, pull request 220348).
        const DUAL_SOURCE_PARITY = 1 << 82;
        /// The first half of a dual issue must not write a source of the second (RDNA4 ISA, "Dual Issue VALU").
        const DUAL_KEEPS_SOURCES = 1 << 83;
        /// The VOP1 form of a conversion from 8-bit floats is unreliable (`cvt-fp8-vop1-bug`).
        const FP8_WIDENS_BY_SDWA = 1 << 84;
        /// The count of a 64-bit shift must not be in a wave's last VGPR (LLVM's `fixShift64HighRegBug`).
        const SHIFT_COUNT_NOT_LAST = 1 << 85;
        /// A privileged wave runs through `s_trap 2` (`priv-enabled-trap2-nop-bug`).
        const TRAP_MAY_PASS = 1 << 86;
        /// The hardware miscounts the registers of a 16-bit gather (`image-gather4-d16-bug`).
        const GATHER_D16_MISCOUNTS = 1 << 87;
        /// A buffer's scalar offset cannot be a constant (`restricted-soffset`).
        const RESTRICTED_SOFFSET = 1 << 88;
        /// A `flat_*` access ignores its offset (`flat-segment-offset-bug`).
        const FLAT_OFFSET_IGNORED = 1 << 89;
        /// An access to LDS of more than a dword must be aligned to its size (`lds-misaligned-bug`).
        const LDS_MISALIGNED = 1 << 90;
        /// A branch must not go exactly 0x3f dwords (`offset-3f-bug`).
        const BRANCH_OFFSET_3F = 1 << 91;
        /// `s_getpc_b64` does not extend the sign of its 48 bits.
        const PC_UNEXTENDED = 1 << 92;
        /// A wave's SGPRs are set up rightly only if its kernel asks for exactly 96 (`sgpr-init-bug`).
        const FIXED_SGPR_COUNT = 1 << 93;
    }
}
