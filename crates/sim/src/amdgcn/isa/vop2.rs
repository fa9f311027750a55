//! The vector instructions with two sources that have a short encoding.

use super::NO;
use super::Type::*;
use super::packed::{DOT2_F16, DOT2_I16, DOT4_I8, DOT8_I4};
use super::vector::Compute::*;
use super::vector::*;

const ACCUMULATES: Traits = Traits::ACCUMULATES;
const CARRIES_OUT: Traits = Traits::WRITES_MASK;
const CARRIES: Traits = Traits::READS_MASK.union(CARRIES_OUT);
const DOT: Traits = Traits::DOT.union(ACCUMULATES);
const UNFUSED: Traits = Traits::FLUSHES.union(Traits::KEEPS_HALF);

pub const ROWS: &[VectorOpcode] = &[
    row("v_cndmask_b32", [0, 1], &[U32; 3], SELECT).with(Traits::READS_MASK).with(Traits::BITWISE),
    // 32-bit integers.
    row("v_add_u32|v_add_nc_u32", [52, 37], &[U32; 3], ADD),
    row("v_sub_u32|v_sub_nc_u32", [53, 38], &[U32; 3], SUBTRACT),
    row("v_subrev_u32|v_subrev_nc_u32", [54, 39], &[U32; 3], SUBTRACT_FROM),
    row("v_add_co_u32", [25, NO], &[U32; 3], ADD_CARRY).with(CARRIES_OUT),
    row("v_sub_co_u32", [26, NO], &[U32; 3], SUBTRACT_CARRY).with(CARRIES_OUT),
    row("v_subrev_co_u32", [27, NO], &[U32; 3], SUBTRACT_FROM_CARRY).with(CARRIES_OUT),
    row("v_addc_co_u32|v_add_co_ci_u32", [28, 32], &[U32; 3], ADD_CARRY).with(CARRIES),
    row("v_subb_co_u32|v_sub_co_ci_u32", [29, 33], &[U32; 3], SUBTRACT_CARRY).with(CARRIES),
    row("v_subbrev_co_u32|v_subrev_co_ci_u32", [30, 34], &[U32; 3], SUBTRACT_FROM_CARRY).with(CARRIES),
    row("v_mul_i32_i24", [6, 9], &[I32; 3], MAD_I24),
    row("v_mul_u32_u24", [8, 11], &[U32; 3], MAD_U24),
    row("v_mul_hi_i32_i24", [7, 10], &[I32; 3], Integer(|a, b, _| (signed_24(a) * signed_24(b)) >> 32)),
    row("v_mul_hi_u32_u24", [9, 12], &[U32; 3], Integer(|a, b, _| ((a & 0xff_ffff) * (b & 0xff_ffff)) >> 32)),
    row("v_min_i32", [12, 17], &[I32; 3], MIN),
    row("v_max_i32", [13, 18], &[I32; 3], MAX),
    row("v_min_u32", [14, 19], &[U32; 3], MIN),
    row("v_max_u32", [15, 20], &[U32; 3], MAX),
    row("v_lshlrev_b32", [18, 24], &[U32; 3], Integer(|a, b, _| b << (a & 31))),
    row("v_lshrrev_b32", [16, 25], &[U32; 3], Integer(|a, b, _| b >> (a & 31))),
    row("v_ashrrev_i32", [17, 26], &[I32; 3], Integer(|a, b, _| b >> (a & 31))),
    row("v_and_b32", [19, 27], &[U32; 3], AND),
    row("v_or_b32", [20, 28], &[U32; 3], OR),
    row("v_xor_b32", [21, 29], &[U32; 3], XOR),
    row("v_xnor_b32", [61, 30], &[U32; 3], Integer(|a, b, _| !(a ^ b))),
    // 16-bit integers, which RDNA has only in the long encoding.
    row("v_add_u16", [38, NO], &[U16; 3], ADD),
    row("v_sub_u16", [39, NO], &[U16; 3], SUBTRACT),
    row("v_subrev_u16", [40, NO], &[U16; 3], SUBTRACT_FROM),
    row("v_mul_lo_u16", [41, NO], &[U16; 3], MAD),
    row("v_lshlrev_b16", [42, NO], &[U16; 3], LEFT_16),
    row("v_lshrrev_b16", [43, NO], &[U16; 3], RIGHT_16),
    row("v_ashrrev_i16", [44, NO], &[I16; 3], RIGHT_16),
    row("v_max_u16", [47, NO], &[U16; 3], MAX),
    row("v_max_i16", [48, NO], &[I16; 3], MAX),
    row("v_min_u16", [49, NO], &[U16; 3], MIN),
    row("v_min_i16", [50, NO], &[I16; 3], MIN),
    // Floats.
    row("v_add_f32", [1, 3], &[F32; 3], FADD),
    row("v_sub_f32", [2, 4], &[F32; 3], FSUB),
    row("v_subrev_f32", [3, 5], &[F32; 3], FSUB_FROM),
    row("v_mul_f32", [5, 8], &[F32; 3], FMUL),
    row("v_min_f32", [10, 15], &[F32; 3], FMIN),
    row("v_max_f32", [11, 16], &[F32; 3], FMAX),
    row("v_fmac_f32", [59, 43], &[F32; 4], FMA).with(ACCUMULATES),
    row("v_fmamk_f32", [23, 44], &[F32; 4], FMA).with(Traits::LITERAL_FACTOR),
    row("v_fmaak_f32", [24, 45], &[F32; 4], FMA).with(Traits::LITERAL_ADDEND),
    row("v_mul_dx9_zero_f32", [NO, 7], &[F32; 3], FMUL_DX9),
    row("v_fmac_dx9_zero_f32", [NO, 6], &[F32; 4], FMA_DX9).with(ACCUMULATES),
    row("v_fmac_f64", [4, NO], &[F64; 4], FMA).with(ACCUMULATES),
    row("v_add_f16", [31, 50], &[F16; 3], FADD),
    row("v_sub_f16", [32, 51], &[F16; 3], FSUB),
    row("v_subrev_f16", [33, 52], &[F16; 3], FSUB_FROM),
    row("v_mul_f16", [34, 53], &[F16; 3], FMUL),
    row("v_max_f16", [45, 57], &[F16; 3], FMAX),
    row("v_min_f16", [46, 58], &[F16; 3], FMIN),
    row("v_ldexp_f16", [51, 59], &[F16, F16, I16], LDEXP),
    row("v_fmac_f16", [NO, 54], &[F16; 4], FMA).with(ACCUMULATES),
    row("v_fmamk_f16", [NO, 55], &[F16; 4], FMA).with(Traits::LITERAL_FACTOR),
    row("v_fmaak_f16", [NO, 56], &[F16; 4], FMA).with(Traits::LITERAL_ADDEND),
    row("v_mac_f16", [35, NO], &[F16; 4], FMAD).with(UNFUSED).with(ACCUMULATES),
    row("v_madmk_f16", [36, NO], &[F16; 4], FMAD).with(UNFUSED).with(Traits::LITERAL_FACTOR),
    row("v_madak_f16", [37, NO], &[F16; 4], FMAD).with(UNFUSED).with(Traits::LITERAL_ADDEND),
    row("v_cvt_pk_rtz_f16_f32", [NO, 47], &[Pair, F32, F32], PACK_TOWARD_ZERO),
    // Packed operands.
    row("v_pk_fmac_f16", [60, 60], &[F16; 4], FMA).with(Traits::PACKED).with(ACCUMULATES),
    row("v_dot2c_f32_f16|v_dot2acc_f32_f16", [55, 2], &[F32, Pair, Pair, F32], DOT2_F16).with(DOT),
    row("v_dot2c_i32_i16", [56, NO], &[I32; 4], DOT2_I16).with(DOT),
    row("v_dot4c_i32_i8", [57, NO], &[I32; 4], DOT4_I8).with(DOT),
    row("v_dot8c_i32_i4", [58, NO], &[I32; 4], DOT8_I4).with(DOT),
];
