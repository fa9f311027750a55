//! The vector instructions on several narrow values at once, and the others of their encoding.

use super::Type::*;
use super::vector::Compute::*;
use super::vector::*;
use super::{Lane, NO, bit_field};
use crate::bits::{bit, field};
use crate::float::{Format, Operation};

pub(super) const DOT2_F16: Compute = General(|lane, a, b, c| float_dot(lane, Format::F16, [a, b, c]));
pub(super) const DOT2_I16: Compute = Integer(|a, b, c| dot(a, b, 16, [true; 2]) + c);
pub(super) const DOT4_I8: Compute = Integer(|a, b, c| dot(a, b, 8, [true; 2]) + c);
pub(super) const DOT8_I4: Compute = Integer(|a, b, c| dot(a, b, 4, [true; 2]) + c);
const DOT2_BF16: Compute = General(|lane, a, b, c| float_dot(lane, Format::BF16, [a, b, c]));
const FMA_TO_HALF: Compute = General(fma_to_half);

const PACKED: Traits = Traits::PACKED;
const DOT: Traits = Traits::DOT;
const MIXED: Traits = Traits::MIXED;
const ANY_SIGNS: Traits = DOT.union(Traits::CHOOSES_SIGNS);

pub const ROWS: &[VectorOpcode] = &[
    row("v_pk_mad_i16", [0, 0], &[I16; 4], MAD).with(PACKED),
    row("v_pk_mul_lo_u16", [1, 1], &[U16; 3], MAD).with(PACKED),
    row("v_pk_add_i16", [2, 2], &[I16; 3], ADD).with(PACKED),
    row("v_pk_sub_i16", [3, 3], &[I16; 3], SUBTRACT).with(PACKED),
    row("v_pk_lshlrev_b16", [4, 4], &[U16; 3], LEFT_16).with(PACKED),
    row("v_pk_lshrrev_b16", [5, 5], &[U16; 3], RIGHT_16).with(PACKED),
    row("v_pk_ashrrev_i16", [6, 6], &[I16; 3], RIGHT_16).with(PACKED),
    row("v_pk_max_i16", [7, 7], &[I16; 3], MAX).with(PACKED),
    row("v_pk_min_i16", [8, 8], &[I16; 3], MIN).with(PACKED),
    row("v_pk_mad_u16", [9, 9], &[U16; 4], MAD).with(PACKED),
    row("v_pk_add_u16", [10, 10], &[U16; 3], ADD).with(PACKED),
    row("v_pk_sub_u16", [11, 11], &[U16; 3], SUBTRACT).with(PACKED),
    row("v_pk_max_u16", [12, 12], &[U16; 3], MAX).with(PACKED),
    row("v_pk_min_u16", [13, 13], &[U16; 3], MIN).with(PACKED),
    row("v_pk_fma_f16", [14, 14], &[F16; 4], FMA).with(PACKED),
    row("v_pk_add_f16", [15, 15], &[F16; 3], FADD).with(PACKED),
    row("v_pk_mul_f16", [16, 16], &[F16; 3], FMUL).with(PACKED),
    row("v_pk_min_f16", [17, 17], &[F16; 3], FMIN).with(PACKED),
    row("v_pk_max_f16", [18, 18], &[F16; 3], FMAX).with(PACKED),
    row("v_pk_fma_f32", [48, NO], &[F32; 4], FMA).with(PACKED),
    row("v_pk_mul_f32", [49, NO], &[F32; 3], FMUL).with(PACKED),
    row("v_pk_add_f32", [50, NO], &[F32; 3], FADD).with(PACKED),
    row("v_pk_mov_b32", [51, NO], &[U32; 2], MOVE).with(PACKED).with(Traits::GATHERS_HALVES),
    row("v_fma_mix_f32", [32, 32], &[F32; 4], FMA).with(MIXED),
    row("v_fma_mixlo_f16", [33, 33], &[F16, F32, F32, F32], FMA_TO_HALF).with(MIXED),
    row("v_fma_mixhi_f16", [34, 34], &[F16, F32, F32, F32], FMA_TO_HALF).with(MIXED).with(Traits::TO_HIGH_HALF),
    row("v_dot2_f32_f16", [35, 19], &[F32, Pair, Pair, F32], DOT2_F16).with(DOT),
    row("v_dot2_f32_bf16", [NO, 26], &[F32, Pair, Pair, F32], DOT2_BF16).with(DOT),
    row("v_dot2_i32_i16", [38, NO], &[I32; 4], DOT2_I16).with(DOT),
    row("v_dot2_u32_u16", [39, NO], &[U32; 4], Integer(|a, b, c| dot(a, b, 16, [false; 2]) + c)).with(DOT),
    row("v_dot4_i32_i8", [40, NO], &[I32; 4], DOT4_I8).with(DOT),
    row("v_dot4_u32_u8", [41, 23], &[U32; 4], Integer(|a, b, c| dot(a, b, 8, [false; 2]) + c)).with(DOT),
    row("v_dot8_i32_i4", [42, NO], &[I32; 4], DOT8_I4).with(DOT),
    row("v_dot8_u32_u4", [43, 25], &[U32; 4], Integer(|a, b, c| dot(a, b, 4, [false; 2]) + c)).with(DOT),
    row("v_dot4_i32_iu8", [NO, 22], &[I32; 4], General(|lane, a, b, c| chosen_dot(lane, 8, [a, b, c]))).with(ANY_SIGNS),
    row("v_dot8_i32_iu4", [NO, 24], &[I32; 4], General(|lane, a, b, c| chosen_dot(lane, 4, [a, b, c]))).with(ANY_SIGNS),
    row("v_accvgpr_read_b32", [88, NO], &[U32; 2], MOVE).with(Traits::FROM_ACCUMULATOR),
    row("v_accvgpr_write_b32", [89, NO], &[U32; 2], MOVE).with(Traits::TO_ACCUMULATOR),
];

/// The pieces of a 32-bit word, lowest first.
pub(super) fn parts(word: i64, width: i64, is_signed: bool) -> impl Iterator<Item = i64> {
    (0..32 / width).map(move |index| bit_field(word, index * width, width, is_signed))
}

fn dot(a: i64, b: i64, width: i64, is_signed: [bool; 2]) -> i64 {
    parts(a, width, is_signed[0]).zip(parts(b, width, is_signed[1])).map(|(a, b)| a * b).sum()
}

fn chosen_dot(lane: &Lane, width: i64, operands: [u64; 3]) -> u64 {
    let [a, b, c] = operands.map(|bits| bits as i64);
    (dot(a, b, width, [0, 1].map(|source| bit(lane.variant, source))) + c) as u64
}

/// The manuals do not say how the sum is rounded. This rounds once, from double precision.
fn float_dot(lane: &Lane, element: Format, [a, b, c]: [u64; 3]) -> u64 {
    let product = |low| element.to_f64(field(a, low, 16)) * element.to_f64(field(b, low, 16));
    let addend = lane.result.format().map_or(0.0, |format| format.to_f64(c));
    lane.real([0; 3], product(0) + product(16) + addend)
}

/// Rounds twice, as the manuals' pseudocode does.
fn fma_to_half(lane: &mut Lane, a: u64, b: u64, c: u64) -> u64 {
    let single = lane.apply(Operation::Fma, [a, b, c]);
    lane.real([single, 0, 0], lane.number(single))
}
