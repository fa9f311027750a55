//! The vector instructions that have only the long encoding.

use super::Type::{self, *};
use super::float::normalize;
use super::packed::{DOT2_F16, parts};
use super::vector::Compute::*;
use super::vector::{Across, *};
use super::{Lane, NO, bit_field, division, pack};
use crate::bits::{field, low_mask};

const MIN3: Compute = Integer(|a, b, c| a.min(b).min(c));
const MAX3: Compute = Integer(|a, b, c| a.max(b).max(c));
const MED3: Compute = Integer(|a, b, c| a.min(b).max(a.max(b).min(c)));
const MAX_MIN: Compute = Integer(|a, b, c| a.max(b).min(c));
const MIN_MAX: Compute = Integer(|a, b, c| a.min(b).max(c));
const MULTIPLY_HIGH: Compute = Integer(|a, b, _| a.wrapping_mul(b) >> 32);
const FMIN3: Compute = General(|lane, a, b, c| lane.min(lane.min(a, b), c));
const FMAX3: Compute = General(|lane, a, b, c| lane.max(lane.max(a, b), c));
const FMED3: Compute = General(Lane::median);
const FMAX_MIN: Compute = General(|lane, a, b, c| lane.min(lane.max(a, b), c));
const FMIN_MAX: Compute = General(|lane, a, b, c| lane.max(lane.min(a, b), c));
const FIX_UP: Compute = General(division::fix_up);
const PACK_SIGNED_NORMS: Compute = General(|lane, a, b, _| pack_floats(lane, [a, b], I16, normalize));
const PACK_UNSIGNED_NORMS: Compute = General(|lane, a, b, _| pack_floats(lane, [a, b], U16, normalize));

const HALF: Traits = Traits::KEEPS_HALF;
const CARRIES_OUT: Traits = Traits::WRITES_MASK;
const WIDE_MAD: Traits = Traits::WIDE_MAD.union(CARRIES_OUT);
const WIDE_SHIFT: Traits = Traits::ONE_SCALAR;

pub const ROWS: &[VectorOpcode] = &[
    // Lanes.
    row("v_readlane_b32", [649, 864], &[U32; 3], Across(Across::Read)),
    row("v_writelane_b32", [650, 865], &[U32; 3], Across(Across::Write)),
    row("v_permlane16_b32", [NO, 603], &[U32; 4], Across(Across::Permute { crosses_rows: false })),
    row("v_permlanex16_b32", [NO, 604], &[U32; 4], Across(Across::Permute { crosses_rows: true })),
    row("v_mbcnt_lo_u32_b32", [652, 799], &[U32; 3], General(|lane, a, b, _| count_below(lane, a) + b)),
    row("v_mbcnt_hi_u32_b32", [653, 800], &[U32; 3], General(|lane, a, b, _| count_below(lane, a << 32) + b)),
    // 32-bit arithmetic.
    row("v_add_co_u32", [NO, 768], &[U32; 3], ADD_CARRY).with(CARRIES_OUT),
    row("v_sub_co_u32", [NO, 769], &[U32; 3], SUBTRACT_CARRY).with(CARRIES_OUT),
    row("v_subrev_co_u32", [NO, 770], &[U32; 3], SUBTRACT_FROM_CARRY).with(CARRIES_OUT),
    row("v_add_i32|v_add_nc_i32", [668, 806], &[I32; 3], ADD),
    row("v_sub_i32|v_sub_nc_i32", [669, 805], &[I32; 3], SUBTRACT),
    row("v_add3_u32", [511, 597], &[U32; 4], Integer(|a, b, c| a + b + c)),
    row("v_xad_u32", [499, 581], &[U32; 4], Integer(|a, b, c| (a ^ b) + c)),
    row("v_lshl_add_u32", [509, 582], &[U32; 4], Integer(|a, b, c| (a << (b & 31)).wrapping_add(c))),
    row("v_add_lshl_u32", [510, 583], &[U32; 4], Integer(|a, b, c| (a + b) << (c & 31))),
    row("v_mul_lo_u32", [645, 812], &[U32; 3], MAD),
    row("v_mul_hi_u32", [646, 813], &[U32; 3], MULTIPLY_HIGH),
    row("v_mul_hi_i32", [647, 814], &[I32; 3], MULTIPLY_HIGH),
    row("v_mad_i32_i24", [450, 522], &[I32; 4], MAD_I24),
    row("v_mad_u32_u24", [451, 523], &[U32; 4], MAD_U24),
    row("v_mad_u32_u16", [497, 601], &[U32, U16, U16, U32], MAD).with(HALF),
    row("v_mad_i32_i16", [498, 602], &[I32, I16, I16, I32], MAD).with(HALF),
    row("v_min3_i32", [465, 538], &[I32; 4], MIN3),
    row("v_min3_u32", [466, 539], &[U32; 4], MIN3),
    row("v_max3_i32", [468, 541], &[I32; 4], MAX3),
    row("v_max3_u32", [469, 542], &[U32; 4], MAX3),
    row("v_med3_i32", [471, 544], &[I32; 4], MED3),
    row("v_med3_u32", [472, 545], &[U32; 4], MED3),
    row("v_maxmin_u32", [NO, 610], &[U32; 4], MAX_MIN),
    row("v_minmax_u32", [NO, 611], &[U32; 4], MIN_MAX),
    row("v_maxmin_i32", [NO, 612], &[I32; 4], MAX_MIN),
    row("v_minmax_i32", [NO, 613], &[I32; 4], MIN_MAX),
    // Bits and bytes.
    row("v_or3_b32", [514, 600], &[U32; 4], OR),
    row("v_xor3_b32", [NO, 576], &[U32; 4], XOR),
    row("v_and_or_b32", [513, 599], &[U32; 4], Integer(|a, b, c| a & b | c)),
    row("v_lshl_or_b32", [512, 598], &[U32; 4], Integer(|a, b, c| a << (b & 31) | c)),
    row("v_bfe_u32", [456, 528], &[U32; 4], Integer(|a, b, c| bit_field(a, b & 31, c & 31, false))),
    row("v_bfe_i32", [457, 529], &[I32; 4], Integer(|a, b, c| bit_field(a, b & 31, c & 31, true))),
    row("v_bfi_b32", [458, 530], &[U32; 4], Integer(|a, b, c| a & b | !a & c)),
    row("v_bfm_b32", [659, 797], &[U32; 3], Integer(|a, b, _| !(-1 << (a & 31)) << (b & 31))),
    row("v_bcnt_u32_b32", [651, 798], &[U32; 3], Integer(|a, b, _| i64::from(a.count_ones()) + b)),
    row("v_alignbit_b32", [462, 534], &[U32, U32, U32, U16], Integer(|a, b, c| (a << 32 | b) >> (c & 31))),
    row("v_alignbyte_b32", [463, 535], &[U32, U32, U32, U16], Integer(|a, b, c| (a << 32 | b) >> (8 * (c & 3)))),
    row("v_perm_b32", [493, 580], &[U32; 4], Integer(permute_bytes)),
    row("v_lerp_u8", [461, 533], &[U32; 4], Integer(average_bytes)),
    row("v_sad_u8", [473, 546], &[U32; 4], Integer(|a, b, c| distance(a, b, 8) + c)),
    row("v_sad_hi_u8", [474, 547], &[U32; 4], Integer(|a, b, c| (distance(a, b, 8) << 16) + c)),
    row("v_sad_u16", [475, 548], &[U32; 4], Integer(|a, b, c| distance(a, b, 16) + c)),
    row("v_sad_u32", [476, 549], &[U32; 4], Integer(|a, b, c| distance(a, b, 32) + c)),
    row("v_msad_u8", [484, 569], &[U32; 4], Integer(|a, b, c| masked_distance(a, b) + c)),
    // 64-bit integers.
    row("v_mad_u64_u32", [488, 766], &[U64, U32, U32, U64], General(wide_mad)).with(WIDE_MAD),
    row("v_mad_i64_i32", [489, 767], &[I64, I32, I32, I64], General(wide_mad)).with(WIDE_MAD),
    row("v_lshl_add_u64", [520, NO], &[U64, U64, U32, U64], Integer(shift_and_add)),
    row("v_lshlrev_b64", [655, 828], &[U64, U32, U64], Integer(|a, b, _| b << (a & 63))).with(WIDE_SHIFT),
    row("v_lshrrev_b64", [656, 829], &[U64, U32, U64], General(|_, a, b, _| b >> (a & 63))).with(WIDE_SHIFT),
    row("v_ashrrev_i64", [657, 830], &[I64, U32, I64], Integer(|a, b, _| b >> (a & 63))).with(WIDE_SHIFT),
    // 16-bit integers.
    row("v_cndmask_b16", [NO, 605], &[U16; 3], SELECT).with(Traits::READS_MASK).with(Traits::BITWISE),
    row("v_add_nc_u16", [NO, 771], &[U16; 3], ADD),
    row("v_sub_nc_u16", [NO, 772], &[U16; 3], SUBTRACT),
    row("v_add_i16|v_add_nc_i16", [670, 781], &[I16; 3], ADD).with(HALF),
    row("v_sub_i16|v_sub_nc_i16", [671, 782], &[I16; 3], SUBTRACT).with(HALF),
    row("v_mul_lo_u16", [NO, 773], &[U16; 3], MAD),
    row("v_mad_u16", [516, 577], &[U16; 4], MAD).with(HALF),
    row("v_mad_i16", [517, 595], &[I16; 4], MAD).with(HALF),
    row("v_mad_legacy_u16", [491, NO], &[U16; 4], MAD),
    row("v_mad_legacy_i16", [492, NO], &[I16; 4], MAD),
    row("v_max_u16", [NO, 777], &[U16; 3], MAX),
    row("v_max_i16", [NO, 778], &[I16; 3], MAX),
    row("v_min_u16", [NO, 779], &[U16; 3], MIN),
    row("v_min_i16", [NO, 780], &[I16; 3], MIN),
    row("v_min3_i16", [501, 586], &[I16; 4], MIN3).with(HALF),
    row("v_min3_u16", [502, 587], &[U16; 4], MIN3).with(HALF),
    row("v_max3_i16", [504, 589], &[I16; 4], MAX3).with(HALF),
    row("v_max3_u16", [505, 590], &[U16; 4], MAX3).with(HALF),
    row("v_med3_i16", [507, 592], &[I16; 4], MED3).with(HALF),
    row("v_med3_u16", [508, 593], &[U16; 4], MED3).with(HALF),
    row("v_lshlrev_b16", [NO, 824], &[U16; 3], LEFT_16),
    row("v_lshrrev_b16", [NO, 825], &[U16; 3], RIGHT_16),
    row("v_ashrrev_i16", [NO, 826], &[I16; 3], RIGHT_16),
    row("v_and_b16", [NO, 866], &[U16; 3], AND),
    row("v_or_b16", [NO, 867], &[U16; 3], OR),
    row("v_xor_b16", [NO, 868], &[U16; 3], XOR),
    // Floats.
    row("v_fma_f16", [518, 584], &[F16; 4], FMA).with(HALF),
    row("v_fma_legacy_f16", [494, NO], &[F16; 4], FMA),
    row("v_mad_f16", [515, NO], &[F16; 4], FMAD).with(Traits::FLUSHES).with(HALF),
    row("v_mad_legacy_f16", [490, NO], &[F16; 4], FMAD).with(Traits::FLUSHES),
    row("v_min3_f16", [500, 585], &[F16; 4], FMIN3).with(HALF),
    row("v_max3_f16", [503, 588], &[F16; 4], FMAX3).with(HALF),
    row("v_med3_f16", [506, 591], &[F16; 4], FMED3).with(HALF),
    row("v_maxmin_f16", [NO, 608], &[F16; 4], FMAX_MIN),
    row("v_minmax_f16", [NO, 609], &[F16; 4], FMIN_MAX),
    row("v_dot2_f16_f16", [NO, 614], &[F16, Pair, Pair, F16], DOT2_F16).with(Traits::DOT),
    row("v_fma_f32", [459, 531], &[F32; 4], FMA),
    row("v_mul_legacy_f32", [673, NO], &[F32; 3], FMUL_DX9),
    row("v_fma_dx9_zero_f32", [NO, 521], &[F32; 4], FMA_DX9),
    row("v_min3_f32", [464, 537], &[F32; 4], FMIN3),
    row("v_max3_f32", [467, 540], &[F32; 4], FMAX3),
    row("v_med3_f32", [470, 543], &[F32; 4], FMED3),
    row("v_maxmin_f32", [NO, 606], &[F32; 4], FMAX_MIN),
    row("v_minmax_f32", [NO, 607], &[F32; 4], FMIN_MAX),
    row("v_ldexp_f32", [648, 796], &[F32, F32, I32], LDEXP),
    row("v_add_f64", [640, 807], &[F64; 3], FADD),
    row("v_mul_f64", [641, 808], &[F64; 3], FMUL),
    row("v_fma_f64", [460, 532], &[F64; 4], FMA),
    row("v_min_f64", [642, 809], &[F64; 3], FMIN),
    row("v_max_f64", [643, 810], &[F64; 3], FMAX),
    row("v_ldexp_f64", [644, 811], &[F64, F64, I32], LDEXP),
    // Steps of division and of range reduction.
    row("v_div_scale_f32", [480, 764], &[F32; 4], General(division::scale)).with(Traits::WRITES_MASK),
    row("v_div_scale_f64", [481, 765], &[F64; 4], General(division::scale)).with(Traits::WRITES_MASK),
    row("v_div_fmas_f32", [482, 567], &[F32; 4], General(division::fused_unscale)).with(Traits::READS_VCC),
    row("v_div_fmas_f64", [483, 568], &[F64; 4], General(division::fused_unscale)).with(Traits::READS_VCC),
    row("v_div_fixup_f16", [519, 596], &[F16; 4], FIX_UP).with(HALF),
    row("v_div_fixup_legacy_f16", [495, NO], &[F16; 4], FIX_UP),
    row("v_div_fixup_f32", [478, 551], &[F32; 4], FIX_UP),
    row("v_div_fixup_f64", [479, 552], &[F64; 4], FIX_UP),
    row("v_trig_preop_f64", [658, 815], &[F64, F64, U32], General(division::two_over_pi)),
    // Packing.
    row("v_pack_b32_f16", [672, 785], &[Pair, F16, F16], Integer(|a, b, _| pack(a, b))).with(HALF),
    row("v_cvt_pkrtz_f16_f32", [662, NO], &[Pair, F32, F32], PACK_TOWARD_ZERO),
    row("v_cvt_pk_u16_u32", [663, 803], &[U32; 3], Integer(|a, b, _| pack(U16.saturate(a), U16.saturate(b)))),
    row("v_cvt_pk_i16_i32", [664, 804], &[I32; 3], Integer(|a, b, _| pack(I16.saturate(a), I16.saturate(b)))),
    row("v_cvt_pk_i16_f32", [NO, 774], &[U32, F32, F32], General(|it, a, b, _| pack_floats(it, [a, b], I16, |x, _| x))),
    row("v_cvt_pk_u16_f32", [NO, 775], &[U32, F32, F32], General(|it, a, b, _| pack_floats(it, [a, b], U16, |x, _| x))),
    row("v_cvt_pknorm_i16_f32|v_cvt_pk_norm_i16_f32", [660, 801], &[U32, F32, F32], PACK_SIGNED_NORMS),
    row("v_cvt_pknorm_u16_f32|v_cvt_pk_norm_u16_f32", [661, 802], &[U32, F32, F32], PACK_UNSIGNED_NORMS),
    row("v_cvt_pknorm_i16_f16|v_cvt_pk_norm_i16_f16", [665, 786], &[U32, F16, F16], PACK_SIGNED_NORMS).with(HALF),
    row("v_cvt_pknorm_u16_f16|v_cvt_pk_norm_u16_f16", [666, 787], &[U32, F16, F16], PACK_UNSIGNED_NORMS).with(HALF),
    row("v_cvt_pk_u8_f32", [477, 550], &[U32, F32, U32, U32], General(insert_byte)),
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

fn pack_floats(lane: &Lane, floats: [u64; 2], ty: Type, prepare: fn(f64, Type) -> f64) -> u64 {
    let [low, high] = floats.map(|bits| ty.saturate(prepare(lane.number(bits), ty) as i64));
    pack(low, high) as u64
}

fn insert_byte(lane: &mut Lane, float: u64, position: u64, word: u64) -> u64 {
    let shift = 8 * field(position, 0, 2);
    word & !(0xff << shift) | u64::from(lane.number(float).round_ties_even() as u8) << shift
}
