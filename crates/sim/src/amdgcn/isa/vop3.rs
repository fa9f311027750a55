//! The vector instructions that have only the long encoding.

use super::Isa::*;
use super::Type::*;
use super::packed::{DOT2_F16, DOT2_TO_BF16, parts};
use super::vector::Compute::*;
use super::vector::{Across, *};
use super::vop1::{RECIPROCAL, RECIPROCAL_ROOT};
use super::{Lane, NO, bit_field, division, only, since, until};
use crate::bits::{low_mask, set_bits};

pub(super) const MIN3: Compute = Integer(|a, b, c| a.min(b).min(c));
pub(super) const MAX3: Compute = Integer(|a, b, c| a.max(b).max(c));
const MED3: Compute = Integer(|a, b, c| a.min(b).max(a.max(b).min(c)));
const MAX_MIN: Compute = Integer(|a, b, c| a.max(b).min(c));
const MIN_MAX: Compute = Integer(|a, b, c| a.min(b).max(c));
const MULTIPLY_HIGH: Compute = Integer(|a, b, _| a.wrapping_mul(b) >> 32);
pub(super) const FMIN3: Compute = General(|lane, a, b, c| lane.min(lane.min(a, b), c));
pub(super) const FMAX3: Compute = General(|lane, a, b, c| lane.max(lane.max(a, b), c));
const FMED3: Compute = General(Lane::median);
const FMAX_MIN: Compute = General(|lane, a, b, c| lane.min(lane.max(a, b), c));
const FMIN_MAX: Compute = General(|lane, a, b, c| lane.max(lane.min(a, b), c));
const FIX_UP: Compute = General(division::fix_up);
const FMINIMUM_MAXIMUM: Compute = General(|lane, a, b, c| lane.maximum(lane.minimum(a, b), c));
const FMAXIMUM_MINIMUM: Compute = General(|lane, a, b, c| lane.minimum(lane.maximum(a, b), c));

const HALF: Traits = Traits::KEEPS_HALF;
const CARRIES_OUT: Traits = Traits::WRITES_MASK;
const WIDE_MAD: Traits = Traits::WIDE_MAD.union(CARRIES_OUT).union(Traits::SLOW);
const ONCE: Traits = Traits::TRANSCENDENTAL.union(Traits::TO_SCALAR);
const WIDE_SHIFT: Traits = Traits::ONE_SCALAR;

pub const ROWS: &[VectorOpcode] = &[
    // Lanes.
    row("v_readlane_b32", [649, 864, 864, 864], &[U32; 3], Across(Across::Read)),
    row("v_writelane_b32", [650, 865, 865, 865], &[U32; 3], Across(Across::Write)),
    row("v_permlane16_b32", [NO, 887, 603, 603], &[U32; 4], Across(Across::Permute { crosses_rows: false })),
    row("v_permlanex16_b32", [NO, 888, 604, 604], &[U32; 4], Across(Across::Permute { crosses_rows: true })),
    row("v_permlane16_var_b32", [NO, NO, NO, 783], &[U32; 3], Across(Across::PermuteEach { crosses_rows: false })),
    row("v_permlanex16_var_b32", [NO, NO, NO, 784], &[U32; 3], Across(Across::PermuteEach { crosses_rows: true })),
    row("v_mbcnt_lo_u32_b32", [652, 869, 799, 799], &[U32; 3], General(|lane, a, b, _| count_below(lane, a) + b)),
    row("v_mbcnt_hi_u32_b32", [653, 870, 800, 800], &[U32; 3], General(|lane, a, b, _| count_below(lane, a << 32) + b)),
    // 32-bit arithmetic.
    row("v_add_co_u32", [NO, 783, 768, 768], &[U32; 3], ADD_CARRY).with(CARRIES_OUT),
    row("v_sub_co_u32", [NO, 784, 769, 769], &[U32; 3], SUBTRACT_CARRY).with(CARRIES_OUT),
    row("v_subrev_co_u32", [NO, 793, 770, 770], &[U32; 3], SUBTRACT_FROM_CARRY).with(CARRIES_OUT),
    row("v_add_i32|v_add_nc_i32", [since(Gfx900, 668), 895, 806, 806], &[I32; 3], ADD),
    row("v_sub_i32|v_sub_nc_i32", [since(Gfx900, 669), 886, 805, 805], &[I32; 3], SUBTRACT),
    row("v_add3_u32", [since(Gfx900, 511), 877, 597, 597], &[U32; 4], Integer(|a, b, c| a + b + c)),
    row("v_xad_u32", [since(Gfx900, 499), 837, 581, 581], &[U32; 4], Integer(|a, b, c| (a ^ b) + c)),
    row(
        "v_lshl_add_u32",
        [since(Gfx900, 509), 838, 582, 582],
        &[U32; 4],
        Integer(|a, b, c| (a << (b & 31)).wrapping_add(c)),
    ),
    row("v_add_lshl_u32", [since(Gfx900, 510), 839, 583, 583], &[U32; 4], Integer(|a, b, c| (a + b) << (c & 31))),
    row("v_mul_lo_u32", [645, 361, 812, 812], &[U32; 3], MAD).with(Traits::SLOW),
    row("v_mul_hi_u32", [646, 362, 813, 813], &[U32; 3], MULTIPLY_HIGH).with(Traits::SLOW),
    row("v_mul_hi_i32", [647, 364, 814, 814], &[I32; 3], MULTIPLY_HIGH).with(Traits::SLOW),
    row("v_mad_i32_i24", [450, 322, 522, 522], &[I32; 4], MAD_I24),
    row("v_mad_u32_u24", [451, 323, 523, 523], &[U32; 4], MAD_U24),
    row("v_mad_u32_u16", [since(Gfx900, 497), 883, 601, 601], &[U32, U16, U16, U32], MAD).with(HALF),
    row("v_mad_i32_i16", [since(Gfx900, 498), 885, 602, 602], &[I32, I16, I16, I32], MAD).with(HALF),
    row("v_min3_i32", [465, 338, 538, 538], &[I32; 4], MIN3),
    row("v_min3_u32", [466, 339, 539, 539], &[U32; 4], MIN3),
    row("v_max3_i32", [468, 341, 541, 541], &[I32; 4], MAX3),
    row("v_max3_u32", [469, 342, 542, 542], &[U32; 4], MAX3),
    row("v_med3_i32", [471, 344, 544, 544], &[I32; 4], MED3),
    row("v_med3_u32", [472, 345, 545, 545], &[U32; 4], MED3),
    row("v_maxmin_u32", [NO, NO, 610, 610], &[U32; 4], MAX_MIN),
    row("v_minmax_u32", [NO, NO, 611, 611], &[U32; 4], MIN_MAX),
    row("v_maxmin_i32", [NO, NO, 612, 612], &[I32; 4], MAX_MIN),
    row("v_minmax_i32", [NO, NO, 613, 613], &[I32; 4], MIN_MAX),
    // Bits and bytes.
    row("v_or3_b32", [since(Gfx900, 514), 882, 600, 600], &[U32; 4], OR),
    row("v_xor3_b32", [NO, 376, 576, 576], &[U32; 4], XOR),
    row("v_bitop3_b16", [only(Gfx950, 563), NO, NO, only(Gfx1250, 563)], &[U16; 4], General(truth_table))
        .with(Traits::TRUTH_TABLE)
        .with(HALF),
    row("v_bitop3_b32", [only(Gfx950, 564), NO, NO, only(Gfx1250, 564)], &[U32; 4], General(truth_table))
        .with(Traits::TRUTH_TABLE),
    row("v_and_or_b32", [since(Gfx900, 513), 881, 599, 599], &[U32; 4], Integer(|a, b, c| a & b | c)),
    row("v_lshl_or_b32", [since(Gfx900, 512), 879, 598, 598], &[U32; 4], Integer(|a, b, c| a << (b & 31) | c)),
    row("v_bfe_u32", [456, 328, 528, 528], &[U32; 4], Integer(|a, b, c| bit_field(a, b & 31, c & 31, false))),
    row("v_bfe_i32", [457, 329, 529, 529], &[I32; 4], Integer(|a, b, c| bit_field(a, b & 31, c & 31, true))),
    row("v_bfi_b32", [458, 330, 530, 530], &[U32; 4], Integer(|a, b, c| a & b | !a & c)),
    row("v_bfm_b32", [659, 867, 797, 797], &[U32; 3], Integer(|a, b, _| !(-1 << (a & 31)) << (b & 31))),
    row("v_bcnt_u32_b32", [651, 868, 798, 798], &[U32; 3], Integer(|a, b, _| i64::from(a.count_ones()) + b)),
    row("v_alignbit_b32", [462, 334, 534, 534], &[U32, U32, U32, U16], Integer(|a, b, c| (a << 32 | b) >> (c & 31))),
    row(
        "v_alignbyte_b32",
        [463, 335, 535, 535],
        &[U32, U32, U32, U16],
        Integer(|a, b, c| (a << 32 | b) >> (8 * (c & 3))),
    ),
    row("v_perm_b32", [493, 836, 580, 580], &[U32; 4], Integer(permute_bytes)),
    row("v_lerp_u8", [461, 333, 533, 533], &[U32; 4], Integer(average_bytes)),
    row("v_sad_u8", [473, 346, 546, 546], &[U32; 4], Integer(|a, b, c| distance(a, b, 8) + c)),
    row("v_sad_hi_u8", [474, 347, 547, 547], &[U32; 4], Integer(|a, b, c| (distance(a, b, 8) << 16) + c)),
    row("v_sad_u16", [475, 348, 548, 548], &[U32; 4], Integer(|a, b, c| distance(a, b, 16) + c)),
    row("v_sad_u32", [476, 349, 549, 549], &[U32; 4], Integer(|a, b, c| distance(a, b, 32) + c)),
    row("v_msad_u8", [484, 369, 569, 569], &[U32; 4], Integer(|a, b, c| masked_distance(a, b) + c)),
    // 64-bit integers.
    row("v_mad_u64_u32|||v_mad_co_u64_u32", [488, 374, 766, 766], &[U64, U32, U32, U64], General(wide_mad))
        .with(WIDE_MAD),
    row("v_mad_i64_i32|||v_mad_co_i64_i32", [489, 375, 767, 767], &[I64, I32, I32, I64], General(wide_mad))
        .with(WIDE_MAD),
    row(
        "v_lshl_add_u64",
        [since(Gfx942, 520), NO, NO, only(Gfx1250, 594)],
        &[U64, U64, U32, U64],
        Integer(shift_and_add),
    ),
    row("v_lshlrev_b64", [655, 767, 828, NO], &[U64, U32, U64], LEFT_64).with(WIDE_SHIFT),
    row("v_lshrrev_b64", [656, 768, 829, 829], &[U64, U32, U64], General(|_, a, b, _| b >> (a & 63))).with(WIDE_SHIFT),
    row("v_ashrrev_i64", [657, 769, 830, 830], &[I64, U32, I64], Integer(|a, b, _| b >> (a & 63))).with(WIDE_SHIFT),
    // 16-bit integers.
    row("v_cndmask_b16", [NO, NO, 605, 605], &[U16; 3], SELECT).with(Traits::READS_MASK).with(Traits::BITWISE),
    row("v_add_nc_u16", [NO, 771, 771, 771], &[U16; 3], ADD),
    row("v_sub_nc_u16", [NO, 772, 772, 772], &[U16; 3], SUBTRACT),
    row("v_add_i16|v_add_nc_i16", [since(Gfx900, 670), 781, 781, 781], &[I16; 3], ADD).with(HALF),
    row("v_sub_i16|v_sub_nc_i16", [since(Gfx900, 671), 782, 782, 782], &[I16; 3], SUBTRACT).with(HALF),
    row("v_mul_lo_u16", [NO, 773, 773, 773], &[U16; 3], MAD),
    row("v_mad_u16", [since(Gfx900, 516), 832, 577, 577], &[U16; 4], MAD).with(HALF),
    row("v_mad_i16", [since(Gfx900, 517), 862, 595, 595], &[I16; 4], MAD).with(HALF),
    row("v_mad_legacy_u16", [491, NO, NO, NO], &[U16; 4], MAD),
    row("v_mad_legacy_i16", [492, NO, NO, NO], &[I16; 4], MAD),
    row("v_max_u16", [NO, 777, 777, 777], &[U16; 3], MAX),
    row("v_max_i16", [NO, 778, 778, 778], &[I16; 3], MAX),
    row("v_min_u16", [NO, 779, 779, 779], &[U16; 3], MIN),
    row("v_min_i16", [NO, 780, 780, 780], &[I16; 3], MIN),
    row("v_min3_i16", [since(Gfx900, 501), 850, 586, 586], &[I16; 4], MIN3).with(HALF),
    row("v_min3_u16", [since(Gfx900, 502), 851, 587, 587], &[U16; 4], MIN3).with(HALF),
    row("v_max3_i16", [since(Gfx900, 504), 853, 589, 589], &[I16; 4], MAX3).with(HALF),
    row("v_max3_u16", [since(Gfx900, 505), 854, 590, 590], &[U16; 4], MAX3).with(HALF),
    row("v_med3_i16", [since(Gfx900, 507), 856, 592, 592], &[I16; 4], MED3).with(HALF),
    row("v_med3_u16", [since(Gfx900, 508), 857, 593, 593], &[U16; 4], MED3).with(HALF),
    row("v_lshlrev_b16", [NO, 788, 824, 824], &[U16; 3], LEFT_16),
    row("v_lshrrev_b16", [NO, 775, 825, 825], &[U16; 3], RIGHT_16),
    row("v_ashrrev_i16", [NO, 776, 826, 826], &[I16; 3], RIGHT_16),
    row("v_and_b16", [NO, NO, 866, 866], &[U16; 3], AND),
    row("v_or_b16", [NO, NO, 867, 867], &[U16; 3], OR),
    row("v_xor_b16", [NO, NO, 868, 868], &[U16; 3], XOR),
    // Floats.
    row("v_fma_f16", [since(Gfx900, 518), 843, 584, 584], &[F16; 4], FMA).with(HALF),
    row("v_fma_legacy_f16", [494, NO, NO, NO], &[F16; 4], FMA),
    row("v_mad_f16", [since(Gfx900, 515), NO, NO, NO], &[F16; 4], FMAD).with(Traits::FLUSHES).with(HALF),
    row("v_mad_legacy_f16", [490, NO, NO, NO], &[F16; 4], FMAD).with(Traits::FLUSHES),
    row("v_min3_f16|||v_min3_num_f16", [since(Gfx900, 500), 849, 585, 555], &[F16; 4], FMIN3).with(HALF),
    row("v_max3_f16|||v_max3_num_f16", [since(Gfx900, 503), 852, 588, 556], &[F16; 4], FMAX3).with(HALF),
    row("v_med3_f16|||v_med3_num_f16", [since(Gfx900, 506), 855, 591, 562], &[F16; 4], FMED3).with(HALF),
    row("v_maxmin_f16|||v_maxmin_num_f16", [NO, NO, 608, 619], &[F16; 4], FMAX_MIN),
    row("v_minmax_f16|||v_minmax_num_f16", [NO, NO, 609, 618], &[F16; 4], FMIN_MAX),
    row("v_dot2_f16_f16", [NO, NO, 614, only(Gfx1200, 614)], &[F16, Pair, Pair, F16], DOT2_F16).with(Traits::DOT),
    row("v_dot2_bf16_bf16", [NO, NO, 615, only(Gfx1200, 615)], &[U16, Pair, Pair, U16], DOT2_TO_BF16)
        .with(Traits::DOT)
        .with(Traits::BITWISE),
    row("v_fma_f32", [459, 331, 531, 531], &[F32; 4], FMA),
    row("v_mad_f32", [until(Gfx90a, 449), until(Gfx1011, 321), NO, NO], &[F32; 4], FMAD).with(Traits::FLUSHES),
    row(
        "v_mad_legacy_f32",
        [until(Gfx90a, 448), until(Gfx1011, 320), NO, NO],
        &[F32; 4],
        General(Lane::unfused_mad_dx9),
    )
    .with(Traits::FLUSHES),
    row("v_mul_legacy_f32", [since(Gfx90a, 673), NO, NO, NO], &[F32; 3], FMUL_DX9),
    row("v_fma_legacy_f32||v_fma_dx9_zero_f32", [NO, since(Gfx1030, 320), 521, 521], &[F32; 4], FMA_DX9),
    row("v_min3_f32|||v_min3_num_f32", [464, 337, 537, 553], &[F32; 4], FMIN3),
    row("v_max3_f32|||v_max3_num_f32", [467, 340, 540, 554], &[F32; 4], FMAX3),
    row("v_med3_f32|||v_med3_num_f32", [470, 343, 543, 561], &[F32; 4], FMED3),
    row("v_maxmin_f32|||v_maxmin_num_f32", [NO, NO, 606, 617], &[F32; 4], FMAX_MIN),
    row("v_minmax_f32|||v_minmax_num_f32", [NO, NO, 607, 616], &[F32; 4], FMIN_MAX),
    row("v_ldexp_f32", [648, 866, 796, 796], &[F32, F32, I32], LDEXP),
    row("v_add_f64", [640, 356, 807, NO], &[F64; 3], FADD),
    row("v_mul_f64", [641, 357, 808, NO], &[F64; 3], FMUL),
    row("v_fma_f64", [460, 332, 532, 532], &[F64; 4], FMA),
    row("v_min_f64", [642, 358, 809, NO], &[F64; 3], FMIN),
    row("v_max_f64", [643, 359, 810, NO], &[F64; 3], FMAX),
    row("v_ldexp_f64", [644, 360, 811, 811], &[F64, F64, I32], LDEXP),
    // Extremes in which a NaN wins.
    row("v_minimum_f16", [NO, NO, NO, 871], &[F16; 3], FMINIMUM),
    row("v_minimum_f32", [NO, NO, NO, 869], &[F32; 3], FMINIMUM),
    row("v_minimum_f64", [NO, NO, NO, 833], &[F64; 3], FMINIMUM),
    row("v_maximum_f16", [NO, NO, NO, 872], &[F16; 3], FMAXIMUM),
    row("v_maximum_f32", [NO, NO, NO, 870], &[F32; 3], FMAXIMUM),
    row("v_maximum_f64", [NO, NO, NO, 834], &[F64; 3], FMAXIMUM),
    row("v_minimum3_f16", [NO, NO, NO, 559], &[F16; 4], FMINIMUM3),
    row("v_minimum3_f32", [only(Gfx950, 680), NO, NO, 557], &[F32; 4], FMINIMUM3),
    row("v_maximum3_f16", [NO, NO, NO, 560], &[F16; 4], FMAXIMUM3),
    row("v_maximum3_f32", [only(Gfx950, 681), NO, NO, 558], &[F32; 4], FMAXIMUM3),
    row("v_minimummaximum_f16", [NO, NO, NO, 622], &[F16; 4], FMINIMUM_MAXIMUM),
    row("v_minimummaximum_f32", [NO, NO, NO, 620], &[F32; 4], FMINIMUM_MAXIMUM),
    row("v_maximumminimum_f16", [NO, NO, NO, 623], &[F16; 4], FMAXIMUM_MINIMUM),
    row("v_maximumminimum_f32", [NO, NO, NO, 621], &[F32; 4], FMAXIMUM_MINIMUM),
    // Steps of division and of range reduction.
    row("v_div_scale_f32", [480, 365, 764, 764], &[F32; 4], General(division::scale)).with(Traits::WRITES_MASK),
    row("v_div_scale_f64", [481, 366, 765, 765], &[F64; 4], General(division::scale)).with(Traits::WRITES_MASK),
    row("v_div_fmas_f32", [482, 367, 567, 567], &[F32; 4], General(division::fused_unscale)).with(Traits::READS_VCC),
    row("v_div_fmas_f64", [483, 368, 568, 568], &[F64; 4], General(division::fused_unscale)).with(Traits::READS_VCC),
    row("v_div_fixup_f16", [since(Gfx900, 519), 863, 596, 596], &[F16; 4], FIX_UP).with(HALF),
    row("v_div_fixup_legacy_f16", [495, NO, NO, NO], &[F16; 4], FIX_UP),
    row("v_div_fixup_f32", [478, 351, 551, 551], &[F32; 4], FIX_UP),
    row("v_div_fixup_f64", [479, 352, 552, 552], &[F64; 4], FIX_UP),
    row("v_trig_preop_f64", [658, 372, 815, 815], &[F64, F64, U32], General(division::two_over_pi)),
    // Approximations of one scalar.
    row("v_s_exp_f16", [NO, NO, NO, 641], &[F16; 2], Real(f64::exp2)).with(ONCE),
    row("v_s_exp_f32", [NO, NO, NO, 640], &[F32; 2], Real(f64::exp2)).with(ONCE).with(Traits::FLUSHES),
    row("v_s_log_f16", [NO, NO, NO, 643], &[F16; 2], Real(f64::log2)).with(ONCE),
    row("v_s_log_f32", [NO, NO, NO, 642], &[F32; 2], Real(f64::log2)).with(ONCE).with(Traits::FLUSHES),
    row("v_s_rcp_f16", [NO, NO, NO, 645], &[F16; 2], RECIPROCAL).with(ONCE),
    row("v_s_rcp_f32", [NO, NO, NO, 644], &[F32; 2], RECIPROCAL).with(ONCE).with(Traits::FLUSHES),
    row("v_s_rsq_f16", [NO, NO, NO, 647], &[F16; 2], RECIPROCAL_ROOT).with(ONCE),
    row("v_s_rsq_f32", [NO, NO, NO, 646], &[F32; 2], RECIPROCAL_ROOT).with(ONCE).with(Traits::FLUSHES),
    row("v_s_sqrt_f16", [NO, NO, NO, 649], &[F16; 2], Real(f64::sqrt)).with(ONCE),
    row("v_s_sqrt_f32", [NO, NO, NO, 648], &[F32; 2], Real(f64::sqrt)).with(ONCE).with(Traits::FLUSHES),
];

fn count_below(lane: &Lane, mask: u64) -> u64 {
    (mask & low_mask(lane.index)).count_ones().into()
}

/// The lane's flag is bit 64 of the sum.
fn wide_mad(lane: &mut Lane, a: u64, b: u64, c: u64) -> u64 {
    let addend = if lane.result.is_signed() { i128::from(c as i64) } else { i128::from(c) };
    let sum = i128::from(a as i64) * i128::from(b as i64) + addend;
    lane.flag = sum >> 64 & 1 == 1;
    sum as u64
}

/// The hardware shifts by at most 4, and takes any other count as 0.
fn shift_and_add(value: i64, count: i64, addend: i64) -> i64 {
    (value << if count & 7 <= 4 { count & 7 } else { 0 }).wrapping_add(addend)
}

fn permute_bytes(high: i64, low: i64, selectors: i64) -> i64 {
    let bytes = high << 32 | low;
    let choose = |selector: i64| match selector {
        0..8 => bytes >> (8 * selector),
        // The sign of one of the four 16-bit words.
        8..12 => bytes << (48 - 16 * (selector - 8)) >> 63,
        12 => 0,
        _ => -1,
    };
    parts(selectors, 8, false).zip(0..).map(|(selector, index)| (choose(selector) & 0xff) << (8 * index)).sum()
}

fn average_bytes(a: i64, b: i64, round_up: i64) -> i64 {
    let sums = parts(a, 8, false).zip(parts(b, 8, false)).zip(parts(round_up, 8, false));
    sums.zip(0..).map(|(((a, b), up), index)| ((a + b + (up & 1)) >> 1) << (8 * index)).sum()
}

fn distance(a: i64, b: i64, width: i64) -> i64 {
    parts(a, width, false).zip(parts(b, width, false)).map(|(a, b)| (a - b).abs()).sum()
}

/// Leaves out the bytes where `b` is zero.
fn masked_distance(a: i64, b: i64) -> i64 {
    parts(a, 8, false).zip(parts(b, 8, false)).filter(|&(_, b)| b != 0).map(|(a, b)| (a - b).abs()).sum()
}

/// The instruction's variant has a bit for each combination of the sources' bits, with the first source's highest.
fn truth_table(lane: &mut Lane, a: u64, b: u64, c: u64) -> u64 {
    let matching = |bits: u64, is_set| if is_set { bits } else { !bits };
    set_bits(lane.variant)
        .map(|row| matching(a, row & 4 != 0) & matching(b, row & 2 != 0) & matching(c, row & 1 != 0))
        .sum()
}
