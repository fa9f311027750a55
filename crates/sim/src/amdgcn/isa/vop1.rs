//! The vector instructions with one source.

use std::f64::consts::TAU;

use super::Isa::*;
use super::Type::*;
use super::float::{exponent, fraction, mantissa, normalize};
use super::narrow::{BF8, FP8, widen};
use super::scaled::next_random;
use super::vector::Compute::{self, *};
use super::vector::{Across, MOVE, Traits, VectorOpcode, row};
use super::{NO, leading_signs, leading_zeros, only, since, trailing_zeros};

pub(super) const CONVERT: Compute = Real(|x| x);
pub(super) const TRUNC: Compute = Real(f64::trunc);
pub(super) const CEIL: Compute = Real(f64::ceil);
pub(super) const FLOOR: Compute = Real(f64::floor);
pub(super) const ROUND_EVEN: Compute = Real(f64::round_ties_even);
pub(super) const RECIPROCAL: Compute = Real(f64::recip);
pub(super) const RECIPROCAL_ROOT: Compute = Real(|x| x.sqrt().recip());
pub(super) const SINE: Compute = Real(|turns| sine(turns % 1.0));
pub(super) const COSINE: Compute = Real(|turns| sine(0.25 - (turns % 1.0).abs()));
const NOT: Compute = Integer(|a, _, _| !a);
const FROM_FP8: Compute = General(|lane, a, _, _| widen(lane, FP8, a));
const FROM_BF8: Compute = General(|lane, a, _, _| widen(lane, BF8, a));

const FROM_BYTE: Traits = Traits::EIGHT_BIT.union(Traits::FROM_BYTE);
const TRANSCENDENTAL: Traits = Traits::TRANSCENDENTAL;
const COARSE: Traits = TRANSCENDENTAL.union(Traits::FLUSHES);

/// The sine of less than one turn either way, exact at every quarter.
fn sine(turns: f64) -> f64 {
    let folded = match turns.abs() {
        far @ 0.75.. => far - 1.0,
        middle @ 0.25.. => 0.5 - middle,
        near => near,
    };
    (folded * TAU).sin() * turns.signum()
}

pub const ROWS: &[VectorOpcode] = &[
    row("v_mov_b16", [NO, NO, 28, 28], &[U16; 2], MOVE).with(Traits::BITWISE),
    row("v_mov_b32", [1, 1, 1, 1], &[U32; 2], MOVE).with(Traits::BITWISE),
    row("v_mov_b64", [since(Gfx942, 56), NO, NO, only(Gfx1250, 29)], &[U64; 2], MOVE),
    row("v_swap_b16", [NO, NO, 102, 102], &[U16; 2], MOVE).with(Traits::SWAPS),
    row("v_swap_b32", [since(Gfx900, 81), 101, 101, 101], &[U32; 2], MOVE).with(Traits::SWAPS),
    row("v_movreld_b32", [only(Gfx803, 54), 66, 66, 66], &[U32; 2], MOVE).with(Traits::INDEXES_DESTINATION),
    row("v_movrels_b32", [only(Gfx803, 55), 67, 67, 67], &[U32; 2], MOVE).with(Traits::INDEXES_SOURCE),
    row("v_movrelsd_b32", [only(Gfx803, 56), 68, 68, 68], &[U32; 2], MOVE)
        .with(Traits::INDEXES_SOURCE)
        .with(Traits::INDEXES_DESTINATION),
    row("v_accvgpr_mov_b32", [since(Gfx90a, 82), NO, NO, NO], &[U32; 2], MOVE)
        .with(Traits::FROM_ACCUMULATOR)
        .with(Traits::TO_ACCUMULATOR),
    row("v_readfirstlane_b32", [2, 2, 2, 2], &[U32; 2], Across(Across::ReadFirst)),
    row("v_permlane64_b32", [NO, NO, 103, 103], &[U32; 2], Across(Across::OtherHalf)),
    row(
        "v_permlane16_swap_b32",
        [only(Gfx950, 89), NO, NO, only(Gfx1250, 73)],
        &[U32; 2],
        Across(Across::Exchange(16)),
    )
    .with(Traits::SWAPS),
    row("v_permlane32_swap_b32", [only(Gfx950, 90), NO, NO, NO], &[U32; 2], Across(Across::Exchange(32)))
        .with(Traits::SWAPS),
    // Integers.
    row("v_not_b16", [NO, NO, 105, 105], &[U16; 2], NOT),
    row("v_not_b32", [43, 55, 55, 55], &[U32; 2], NOT),
    row("v_bfrev_b32", [44, 56, 56, 56], &[U32; 2], Integer(|a, _, _| a.reverse_bits() >> 32)),
    row("v_ffbh_u32||v_clz_i32_u32", [45, 57, 57, 57], &[U32; 2], Integer(|a, _, _| leading_zeros(a, 32))),
    row("v_ffbl_b32||v_ctz_i32_b32", [46, 58, 58, 58], &[U32; 2], Integer(|a, _, _| trailing_zeros(a))),
    row("v_ffbh_i32||v_cls_i32", [47, 59, 59, 59], &[I32; 2], Integer(|a, _, _| leading_signs(a, 32))),
    row(
        "v_prng_b32",
        [only(Gfx950, 88), NO, NO, only(Gfx1250, 75)],
        &[U32; 2],
        General(|_, seed, _, _| next_random(seed)),
    ),
    row("v_cvt_i32_i16", [NO, NO, 106, 106], &[I32, I16], MOVE),
    row("v_cvt_u32_u16", [NO, NO, 107, 107], &[U32, U16], MOVE),
    row(
        "v_sat_pk_u8_i16",
        [since(Gfx900, 79), 98, 98, 98],
        &[U16, I32],
        Integer(|a, _, _| byte(a << 48 >> 48) | byte(a >> 16) << 8),
    ),
    // Conversions.
    row("v_cvt_i32_f64", [3, 3, 3, 3], &[I32, F64], CONVERT),
    row("v_cvt_u32_f64", [21, 21, 21, 21], &[U32, F64], CONVERT),
    row("v_cvt_i32_f32", [8, 8, 8, 8], &[I32, F32], CONVERT),
    row("v_cvt_u32_f32", [7, 7, 7, 7], &[U32, F32], CONVERT),
    row("v_cvt_i16_f16", [60, 83, 83, 83], &[I16, F16], CONVERT),
    row("v_cvt_u16_f16", [59, 82, 82, 82], &[U16, F16], CONVERT),
    row("v_cvt_f64_i32", [4, 4, 4, 4], &[F64, I32], CONVERT),
    row("v_cvt_f64_u32", [22, 22, 22, 22], &[F64, U32], CONVERT),
    row("v_cvt_f32_i32", [5, 5, 5, 5], &[F32, I32], CONVERT),
    row("v_cvt_f32_u32", [6, 6, 6, 6], &[F32, U32], CONVERT),
    row("v_cvt_f16_i16", [58, 81, 81, 81], &[F16, I16], CONVERT),
    row("v_cvt_f16_u16", [57, 80, 80, 80], &[F16, U16], CONVERT),
    row("v_cvt_f16_f32", [10, 10, 10, 10], &[F16, F32], CONVERT),
    row("v_cvt_f32_f16", [11, 11, 11, 11], &[F32, F16], CONVERT),
    row("v_cvt_f32_f64", [15, 15, 15, 15], &[F32, F64], CONVERT),
    row("v_cvt_f64_f32", [16, 16, 16, 16], &[F64, F32], CONVERT),
    row("v_cvt_f32_bf16", [only(Gfx950, 91), NO, NO, only(Gfx1250, 114)], &[F32, U16], Integer(|a, _, _| a << 16))
        .with(Traits::BITWISE),
    row("v_cvt_f32_fp8", [since(Gfx942, 84), NO, NO, 108], &[U32; 2], FROM_FP8).with(FROM_BYTE),
    row("v_cvt_f32_bf8", [since(Gfx942, 85), NO, NO, 109], &[U32; 2], FROM_BF8).with(FROM_BYTE),
    row("v_cvt_pk_f32_fp8", [since(Gfx942, 86), NO, NO, 110], &[U64, U16], FROM_FP8).with(Traits::EIGHT_BIT),
    row("v_cvt_pk_f32_bf8", [since(Gfx942, 87), NO, NO, 111], &[U64, U16], FROM_BF8).with(Traits::EIGHT_BIT),
    row("v_cvt_rpi_i32_f32||v_cvt_nearest_i32_f32", [12, 12, 12, 12], &[I32, F32], Real(|x| (x + 0.5).floor())),
    row("v_cvt_flr_i32_f32||v_cvt_floor_i32_f32", [13, 13, 13, 13], &[I32, F32], FLOOR),
    row("v_cvt_off_f32_i4", [14, 14, 14, 14], &[F32, U32], Real(|x| ((x + 8.0) % 16.0 - 8.0) / 16.0)),
    row("v_cvt_f32_ubyte0", [17, 17, 17, 17], &[F32, U32], Real(|x| (x as u32 as u8).into())),
    row("v_cvt_f32_ubyte1", [18, 18, 18, 18], &[F32, U32], Real(|x| ((x as u32 >> 8) as u8).into())),
    row("v_cvt_f32_ubyte2", [19, 19, 19, 19], &[F32, U32], Real(|x| ((x as u32 >> 16) as u8).into())),
    row("v_cvt_f32_ubyte3", [20, 20, 20, 20], &[F32, U32], Real(|x| (x as u32 >> 24).into())),
    row("v_cvt_norm_i16_f16", [since(Gfx900, 77), 99, 99, 99], &[I16, F16], Real(|x| normalize(x, I16))),
    row("v_cvt_norm_u16_f16", [since(Gfx900, 78), 100, 100, 100], &[U16, F16], Real(|x| normalize(x, U16))),
    // Parts of a float.
    row("v_trunc_f16", [70, 93, 93, 93], &[F16; 2], TRUNC),
    row("v_trunc_f32", [28, 33, 33, 33], &[F32; 2], TRUNC),
    row("v_trunc_f64", [23, 23, 23, 23], &[F64; 2], TRUNC),
    row("v_ceil_f16", [69, 92, 92, 92], &[F16; 2], CEIL),
    row("v_ceil_f32", [29, 34, 34, 34], &[F32; 2], CEIL),
    row("v_ceil_f64", [24, 24, 24, 24], &[F64; 2], CEIL),
    row("v_rndne_f16", [71, 94, 94, 94], &[F16; 2], ROUND_EVEN),
    row("v_rndne_f32", [30, 35, 35, 35], &[F32; 2], ROUND_EVEN),
    row("v_rndne_f64", [25, 25, 25, 25], &[F64; 2], ROUND_EVEN),
    row("v_floor_f16", [68, 91, 91, 91], &[F16; 2], FLOOR),
    row("v_floor_f32", [31, 36, 36, 36], &[F32; 2], FLOOR),
    row("v_floor_f64", [26, 26, 26, 26], &[F64; 2], FLOOR),
    row("v_fract_f16", [72, 95, 95, 95], &[F16; 2], General(fraction)),
    row("v_fract_f32", [27, 32, 32, 32], &[F32; 2], General(fraction)),
    row("v_fract_f64", [50, 62, 62, 62], &[F64; 2], General(fraction)),
    row("v_frexp_mant_f16", [66, 89, 89, 89], &[F16; 2], Real(mantissa)),
    row("v_frexp_mant_f32", [52, 64, 64, 64], &[F32; 2], Real(mantissa)),
    row("v_frexp_mant_f64", [49, 61, 61, 61], &[F64; 2], Real(mantissa)),
    row("v_frexp_exp_i16_f16", [67, 90, 90, 90], &[I16, F16], Real(|x| exponent(x).into())),
    row("v_frexp_exp_i32_f32", [51, 63, 63, 63], &[I32, F32], Real(|x| exponent(x).into())),
    row("v_frexp_exp_i32_f64", [48, 60, 60, 60], &[I32, F64], Real(|x| exponent(x).into())),
    // Approximations.
    row("v_rcp_f16", [61, 84, 84, 84], &[F16; 2], RECIPROCAL).with(TRANSCENDENTAL),
    row("v_rcp_f32", [34, 42, 42, 42], &[F32; 2], RECIPROCAL).with(COARSE),
    row("v_rcp_iflag_f32", [35, 43, 43, 43], &[F32; 2], RECIPROCAL).with(COARSE),
    row("v_rcp_f64", [37, 47, 47, 47], &[F64; 2], RECIPROCAL).with(TRANSCENDENTAL),
    row("v_rsq_f16", [63, 86, 86, 86], &[F16; 2], RECIPROCAL_ROOT).with(TRANSCENDENTAL),
    row("v_rsq_f32", [36, 46, 46, 46], &[F32; 2], RECIPROCAL_ROOT).with(COARSE),
    row("v_rsq_f64", [38, 49, 49, 49], &[F64; 2], RECIPROCAL_ROOT).with(TRANSCENDENTAL),
    row("v_sqrt_f16", [62, 85, 85, 85], &[F16; 2], Real(f64::sqrt)).with(TRANSCENDENTAL),
    row("v_sqrt_f32", [39, 51, 51, 51], &[F32; 2], Real(f64::sqrt)).with(COARSE),
    row("v_sqrt_f64", [40, 52, 52, 52], &[F64; 2], Real(f64::sqrt)).with(TRANSCENDENTAL),
    row("v_exp_f16", [65, 88, 88, 88], &[F16; 2], Real(f64::exp2)).with(TRANSCENDENTAL),
    row("v_exp_f32", [32, 37, 37, 37], &[F32; 2], Real(f64::exp2)).with(COARSE),
    row("v_log_f16", [64, 87, 87, 87], &[F16; 2], Real(f64::log2)).with(TRANSCENDENTAL),
    row("v_log_f32", [33, 39, 39, 39], &[F32; 2], Real(f64::log2)).with(COARSE),
    row("v_sin_f16", [73, 96, 96, 96], &[F16; 2], SINE).with(TRANSCENDENTAL),
    row("v_sin_f32", [41, 53, 53, 53], &[F32; 2], SINE).with(TRANSCENDENTAL),
    row("v_cos_f16", [74, 97, 97, 97], &[F16; 2], COSINE).with(TRANSCENDENTAL),
    row("v_cos_f32", [42, 54, 54, 54], &[F32; 2], COSINE).with(TRANSCENDENTAL),
];

fn byte(value: i64) -> i64 {
    value.clamp(0, 255)
}
