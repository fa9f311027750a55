//! The vector instructions with two sources that have a short encoding.

use super::Isa::*;
use super::Type::*;
use super::packed::{DOT2_BF16, DOT2_F16, DOT2_I16, DOT4_I8, DOT8_I4};
use super::vector::Compute::*;
use super::vector::*;
use super::{NO, only, since, until};

const ACCUMULATES: Traits = Traits::ACCUMULATES;
const CARRIES_OUT: Traits = Traits::WRITES_MASK;
const CARRIES: Traits = Traits::READS_MASK.union(CARRIES_OUT);
const DOT: Traits = Traits::DOT.union(ACCUMULATES);
const UNFUSED: Traits = Traits::FLUSHES.union(Traits::KEEPS_HALF);

pub const ROWS: &[VectorOpcode] = &[
    row("v_cndmask_b32", [0, 1, 1, 1], &[U32; 3], SELECT).with(Traits::READS_MASK).with(Traits::BITWISE),
    // 32-bit integers.
    row("v_add_u32|v_add_nc_u32", [since(Gfx900, 52), 37, 37, 37], &[U32; 3], ADD),
    row("v_sub_u32|v_sub_nc_u32", [since(Gfx900, 53), 38, 38, 38], &[U32; 3], SUBTRACT),
    row("v_subrev_u32|v_subrev_nc_u32", [since(Gfx900, 54), 39, 39, 39], &[U32; 3], SUBTRACT_FROM),
    row("v_add_co_u32", [25, NO, NO, NO], &[U32; 3], ADD_CARRY).with(CARRIES_OUT),
    row("v_sub_co_u32", [26, NO, NO, NO], &[U32; 3], SUBTRACT_CARRY).with(CARRIES_OUT),
    row("v_subrev_co_u32", [27, NO, NO, NO], &[U32; 3], SUBTRACT_FROM_CARRY).with(CARRIES_OUT),
    row("v_addc_co_u32|v_add_co_ci_u32", [28, 40, 32, 32], &[U32; 3], ADD_CARRY).with(CARRIES),
    row("v_subb_co_u32|v_sub_co_ci_u32", [29, 41, 33, 33], &[U32; 3], SUBTRACT_CARRY).with(CARRIES),
    row("v_subbrev_co_u32|v_subrev_co_ci_u32", [30, 42, 34, 34], &[U32; 3], SUBTRACT_FROM_CARRY).with(CARRIES),
    row("v_mul_i32_i24", [6, 9, 9, 9], &[I32; 3], MAD_I24),
    row("v_mul_u32_u24", [8, 11, 11, 11], &[U32; 3], MAD_U24),
    row("v_mul_hi_i32_i24", [7, 10, 10, 10], &[I32; 3], Integer(|a, b, _| (signed_24(a) * signed_24(b)) >> 32)),
    row("v_mul_hi_u32_u24", [9, 12, 12, 12], &[U32; 3], Integer(|a, b, _| ((a & 0xff_ffff) * (b & 0xff_ffff)) >> 32)),
    row("v_min_i32", [12, 17, 17, 17], &[I32; 3], MIN),
    row("v_max_i32", [13, 18, 18, 18], &[I32; 3], MAX),
    row("v_min_u32", [14, 19, 19, 19], &[U32; 3], MIN),
    row("v_max_u32", [15, 20, 20, 20], &[U32; 3], MAX),
    row("v_lshlrev_b32", [18, 26, 24, 24], &[U32; 3], Integer(|a, b, _| b << (a & 31))),
    row("v_lshrrev_b32", [16, 22, 25, 25], &[U32; 3], Integer(|a, b, _| b >> (a & 31))),
    row("v_ashrrev_i32", [17, 24, 26, 26], &[I32; 3], Integer(|a, b, _| b >> (a & 31))),
    row("v_and_b32", [19, 27, 27, 27], &[U32; 3], AND),
    row("v_or_b32", [20, 28, 28, 28], &[U32; 3], OR),
    row("v_xor_b32", [21, 29, 29, 29], &[U32; 3], XOR),
    row("v_xnor_b32", [since(Gfx906, 61), 30, 30, 30], &[U32; 3], Integer(|a, b, _| !(a ^ b))),
    row("v_lshlrev_b64", [NO, NO, NO, 31], &[U64, U32, U64], LEFT_64).with(Traits::ONE_SCALAR),
    // 16-bit integers, which RDNA has only in the long encoding.
    row("v_add_u16", [38, NO, NO, NO], &[U16; 3], ADD),
    row("v_sub_u16", [39, NO, NO, NO], &[U16; 3], SUBTRACT),
    row("v_subrev_u16", [40, NO, NO, NO], &[U16; 3], SUBTRACT_FROM),
    row("v_mul_lo_u16", [41, NO, NO, NO], &[U16; 3], MAD),
    row("v_lshlrev_b16", [42, NO, NO, NO], &[U16; 3], LEFT_16),
    row("v_lshrrev_b16", [43, NO, NO, NO], &[U16; 3], RIGHT_16),
    row("v_ashrrev_i16", [44, NO, NO, NO], &[I16; 3], RIGHT_16),
    row("v_max_u16", [47, NO, NO, NO], &[U16; 3], MAX),
    row("v_max_i16", [48, NO, NO, NO], &[I16; 3], MAX),
    row("v_min_u16", [49, NO, NO, NO], &[U16; 3], MIN),
    row("v_min_i16", [50, NO, NO, NO], &[I16; 3], MIN),
    // Floats.
    row("v_add_f32", [1, 3, 3, 3], &[F32; 3], FADD),
    row("v_sub_f32", [2, 4, 4, 4], &[F32; 3], FSUB),
    row("v_subrev_f32", [3, 5, 5, 5], &[F32; 3], FSUB_FROM),
    row("v_mul_f32", [5, 8, 8, 8], &[F32; 3], FMUL),
    row("v_min_f32|||v_min_num_f32", [10, 15, 15, 21], &[F32; 3], FMIN),
    row("v_max_f32|||v_max_num_f32", [11, 16, 16, 22], &[F32; 3], FMAX),
    row("v_fmac_f32", [since(Gfx906, 59), 43, 43, 43], &[F32; 4], FMA).with(ACCUMULATES),
    row("v_fmamk_f32", [since(Gfx942, 23), 44, 44, 44], &[F32; 4], FMA).with(Traits::LITERAL_FACTOR),
    row("v_fmaak_f32", [since(Gfx942, 24), 45, 45, 45], &[F32; 4], FMA).with(Traits::LITERAL_ADDEND),
    row("v_mac_f32", [until(Gfx90a, 22), until(Gfx1011, 31), NO, NO], &[F32; 4], FMAD)
        .with(Traits::FLUSHES)
        .with(ACCUMULATES),
    row("v_madmk_f32", [until(Gfx90a, 23), until(Gfx1011, 32), NO, NO], &[F32; 4], FMAD)
        .with(Traits::FLUSHES)
        .with(Traits::LITERAL_FACTOR),
    row("v_madak_f32", [until(Gfx90a, 24), until(Gfx1011, 33), NO, NO], &[F32; 4], FMAD)
        .with(Traits::FLUSHES)
        .with(Traits::LITERAL_ADDEND),
    row("v_mul_legacy_f32||v_mul_dx9_zero_f32", [until(Gfx908, 4), 7, 7, 7], &[F32; 3], FMUL_DX9),
    row("v_fmac_legacy_f32||v_fmac_dx9_zero_f32", [NO, since(Gfx1030, 6), 6, NO], &[F32; 4], FMA_DX9).with(ACCUMULATES),
    row("v_fmac_f64", [since(Gfx90a, 4), NO, NO, only(Gfx1250, 23)], &[F64; 4], FMA).with(ACCUMULATES),
    row("v_add_f64", [NO, NO, NO, 2], &[F64; 3], FADD),
    row("v_mul_f64", [NO, NO, NO, 6], &[F64; 3], FMUL),
    row("v_min_num_f64", [NO, NO, NO, 13], &[F64; 3], FMIN),
    row("v_max_num_f64", [NO, NO, NO, 14], &[F64; 3], FMAX),
    row("v_add_f16", [31, 50, 50, 50], &[F16; 3], FADD),
    row("v_sub_f16", [32, 51, 51, 51], &[F16; 3], FSUB),
    row("v_subrev_f16", [33, 52, 52, 52], &[F16; 3], FSUB_FROM),
    row("v_mul_f16", [34, 53, 53, 53], &[F16; 3], FMUL),
    row("v_max_f16|||v_max_num_f16", [45, 57, 57, 49], &[F16; 3], FMAX),
    row("v_min_f16|||v_min_num_f16", [46, 58, 58, 48], &[F16; 3], FMIN),
    row("v_ldexp_f16", [51, 59, 59, 59], &[F16, F16, I16], LDEXP),
    row("v_fmac_f16", [NO, 54, 54, 54], &[F16; 4], FMA).with(ACCUMULATES),
    row("v_fmamk_f16", [NO, 55, 55, 55], &[F16; 4], FMA).with(Traits::LITERAL_FACTOR),
    row("v_fmaak_f16", [NO, 56, 56, 56], &[F16; 4], FMA).with(Traits::LITERAL_ADDEND),
    row("v_mac_f16", [35, NO, NO, NO], &[F16; 4], FMAD).with(UNFUSED).with(ACCUMULATES),
    row("v_madmk_f16", [36, NO, NO, NO], &[F16; 4], FMAD).with(UNFUSED).with(Traits::LITERAL_FACTOR),
    row("v_madak_f16", [37, NO, NO, NO], &[F16; 4], FMAD).with(UNFUSED).with(Traits::LITERAL_ADDEND),
    row("v_cvt_pkrtz_f16_f32||v_cvt_pk_rtz_f16_f32", [NO, 47, 47, 47], &[Pair, F32, F32], PACK_TOWARD_ZERO),
    // Packed operands.
    row("v_pk_fmac_f16", [since(Gfx908, 60), 60, 60, 60], &[F16; 4], FMA).with(Traits::PACKED).with(ACCUMULATES),
    row(
        "v_dot2c_f32_f16||v_dot2acc_f32_f16",
        [since(Gfx908, 55), since(Gfx1011, 2), 2, NO],
        &[F32, Pair, Pair, F32],
        DOT2_F16,
    )
    .with(DOT),
    row("v_dot2c_f32_bf16", [only(Gfx950, 22), NO, NO, NO], &[F32, Pair, Pair, F32], DOT2_BF16).with(DOT),
    row("v_dot2c_i32_i16", [since(Gfx908, 56), NO, NO, NO], &[I32; 4], DOT2_I16).with(DOT),
    row("v_dot4c_i32_i8", [since(Gfx908, 57), since(Gfx1011, 13), NO, NO], &[I32; 4], DOT4_I8).with(DOT),
    row("v_dot8c_i32_i4", [since(Gfx908, 58), NO, NO, NO], &[I32; 4], DOT8_I4).with(DOT),
];
