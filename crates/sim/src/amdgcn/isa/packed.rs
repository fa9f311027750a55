//! The vector instructions on several narrow values at once, and the others of their encoding.

use super::Isa::*;
use super::Type::*;
use super::narrow::dot4;
use super::vector::Compute::*;
use super::vector::*;
use super::{Lane, NO, bit_field, only, since};
use crate::bits::{bit, field};
use crate::float::{Format, Operation, Rounding};

pub(super) const DOT2_F16: Compute = General(|lane, a, b, c| float_dot(lane, Format::F16, [a, b, c]));
pub(super) const DOT2_I16: Compute = Integer(|a, b, c| dot(a, b, 16, [true; 2]) + c);
pub(super) const DOT4_I8: Compute = Integer(|a, b, c| dot(a, b, 8, [true; 2]) + c);
pub(super) const DOT8_I4: Compute = Integer(|a, b, c| dot(a, b, 4, [true; 2]) + c);
pub(super) const DOT2_BF16: Compute = General(|lane, a, b, c| float_dot(lane, Format::BF16, [a, b, c]));
pub(super) const DOT2_TO_BF16: Compute = General(|_, a, b, c| {
    Format::BF16.round(products(Format::BF16, a, b) + Format::BF16.to_f64(c), Rounding::NearestEven)
});
pub(super) const FMA_TO_HALF: Compute = General(|lane, a, b, c| to_half(lane, lane.apply(Operation::Fma, [a, b, c])));
const MAD_TO_HALF: Compute = General(|lane, a, b, c| {
    let single = lane.unfused_mad(a, b, c);
    to_half(lane, single)
});
const DOT4_IU8: Compute = General(|lane, a, b, c| chosen_dot(lane, 8, [a, b, c]));
const DOT8_IU4: Compute = General(|lane, a, b, c| chosen_dot(lane, 4, [a, b, c]));

const PACKED: Traits = Traits::PACKED;
const DOT: Traits = Traits::DOT;
const MIXED: Traits = Traits::MIXED;
const TO_HIGH: Traits = MIXED.union(Traits::TO_HIGH_HALF);
const ANY_SIGNS: Traits = DOT.union(Traits::CHOOSES_SIGNS);

pub const ROWS: &[VectorOpcode] = &[
    row("v_pk_mad_i16", [since(Gfx900, 0), 0, 0, 0], &[I16; 4], MAD).with(PACKED),
    row("v_pk_mul_lo_u16", [since(Gfx900, 1), 1, 1, 1], &[U16; 3], MAD).with(PACKED),
    row("v_pk_add_i16", [since(Gfx900, 2), 2, 2, 2], &[I16; 3], ADD).with(PACKED),
    row("v_pk_sub_i16", [since(Gfx900, 3), 3, 3, 3], &[I16; 3], SUBTRACT).with(PACKED),
    row("v_pk_lshlrev_b16", [since(Gfx900, 4), 4, 4, 4], &[U16; 3], LEFT_16).with(PACKED),
    row("v_pk_lshrrev_b16", [since(Gfx900, 5), 5, 5, 5], &[U16; 3], RIGHT_16).with(PACKED),
    row("v_pk_ashrrev_i16", [since(Gfx900, 6), 6, 6, 6], &[I16; 3], RIGHT_16).with(PACKED),
    row("v_pk_max_i16", [since(Gfx900, 7), 7, 7, 7], &[I16; 3], MAX).with(PACKED),
    row("v_pk_min_i16", [since(Gfx900, 8), 8, 8, 8], &[I16; 3], MIN).with(PACKED),
    row("v_pk_mad_u16", [since(Gfx900, 9), 9, 9, 9], &[U16; 4], MAD).with(PACKED),
    row("v_pk_add_u16", [since(Gfx900, 10), 10, 10, 10], &[U16; 3], ADD).with(PACKED),
    row("v_pk_sub_u16", [since(Gfx900, 11), 11, 11, 11], &[U16; 3], SUBTRACT).with(PACKED),
    row("v_pk_max_u16", [since(Gfx900, 12), 12, 12, 12], &[U16; 3], MAX).with(PACKED),
    row("v_pk_min_u16", [since(Gfx900, 13), 13, 13, 13], &[U16; 3], MIN).with(PACKED),
    row("v_pk_fma_f16", [since(Gfx900, 14), 14, 14, 14], &[F16; 4], FMA).with(PACKED),
    row("v_pk_add_f16", [since(Gfx900, 15), 15, 15, 15], &[F16; 3], FADD).with(PACKED),
    row("v_pk_mul_f16", [since(Gfx900, 16), 16, 16, 16], &[F16; 3], FMUL).with(PACKED),
    row("v_pk_min_f16|||v_pk_min_num_f16", [since(Gfx900, 17), 17, 17, 27], &[F16; 3], FMIN).with(PACKED),
    row("v_pk_max_f16|||v_pk_max_num_f16", [since(Gfx900, 18), 18, 18, 28], &[F16; 3], FMAX).with(PACKED),
    row("v_pk_minimum_f16", [NO, NO, NO, 29], &[F16; 3], FMINIMUM).with(PACKED),
    row("v_pk_maximum_f16", [NO, NO, NO, 30], &[F16; 3], FMAXIMUM).with(PACKED),
    row("v_pk_minimum3_f16", [only(Gfx950, 27), NO, NO, only(Gfx1250, 54)], &[F16; 4], FMINIMUM3).with(PACKED),
    row("v_pk_maximum3_f16", [only(Gfx950, 28), NO, NO, only(Gfx1250, 55)], &[F16; 4], FMAXIMUM3).with(PACKED),
    row("v_pk_fma_f32", [since(Gfx90a, 48), NO, NO, only(Gfx1250, 31)], &[F32; 4], FMA).with(PACKED),
    row("v_pk_mul_f32", [since(Gfx90a, 49), NO, NO, only(Gfx1250, 40)], &[F32; 3], FMUL).with(PACKED),
    row("v_pk_add_f32", [since(Gfx90a, 50), NO, NO, only(Gfx1250, 41)], &[F32; 3], FADD).with(PACKED),
    row("v_pk_mov_b32", [since(Gfx90a, 51), NO, NO, NO], &[U32; 2], MOVE).with(PACKED).with(Traits::GATHERS_HALVES),
    row("v_fma_mix_f32", [since(Gfx904, 32), 32, 32, 32], &[F32; 4], FMA).with(MIXED),
    row("v_fma_mixlo_f16", [since(Gfx904, 33), 33, 33, 33], &[F16, F32, F32, F32], FMA_TO_HALF).with(MIXED),
    row("v_fma_mixhi_f16", [since(Gfx904, 34), 34, 34, 34], &[F16, F32, F32, F32], FMA_TO_HALF).with(TO_HIGH),
    row("v_mad_mix_f32", [only(Gfx900, 32), NO, NO, NO], &[F32; 4], FMAD).with(MIXED),
    row("v_mad_mixlo_f16", [only(Gfx900, 33), NO, NO, NO], &[F16, F32, F32, F32], MAD_TO_HALF).with(MIXED),
    row("v_mad_mixhi_f16", [only(Gfx900, 34), NO, NO, NO], &[F16, F32, F32, F32], MAD_TO_HALF).with(TO_HIGH),
    row(
        "v_dot2_f32_f16",
        [since(Gfx906, 35), since(Gfx1011, 19), 19, only(Gfx1200, 19)],
        &[F32, Pair, Pair, F32],
        DOT2_F16,
    )
    .with(DOT),
    row("v_dot2_f32_bf16", [only(Gfx950, 26), NO, 26, only(Gfx1200, 26)], &[F32, Pair, Pair, F32], DOT2_BF16).with(DOT),
    row("v_dot2_i32_i16", [since(Gfx906, 38), since(Gfx1011, 20), NO, NO], &[I32; 4], DOT2_I16).with(DOT),
    row(
        "v_dot2_u32_u16",
        [since(Gfx906, 39), since(Gfx1011, 21), NO, NO],
        &[U32; 4],
        Integer(|a, b, c| dot(a, b, 16, [false; 2]) + c),
    )
    .with(DOT),
    row("v_dot4_i32_i8", [since(Gfx906, 40), since(Gfx1011, 22), NO, NO], &[I32; 4], DOT4_I8).with(DOT),
    row(
        "v_dot4_u32_u8",
        [since(Gfx906, 41), since(Gfx1011, 23), 23, 23],
        &[U32; 4],
        Integer(|a, b, c| dot(a, b, 8, [false; 2]) + c),
    )
    .with(DOT),
    row("v_dot8_i32_i4", [since(Gfx906, 42), since(Gfx1011, 24), NO, NO], &[I32; 4], DOT8_I4).with(DOT),
    row(
        "v_dot8_u32_u4",
        [since(Gfx906, 43), since(Gfx1011, 25), 25, 25],
        &[U32; 4],
        Integer(|a, b, c| dot(a, b, 4, [false; 2]) + c),
    )
    .with(DOT),
    row("v_dot4_i32_iu8", [NO, NO, 22, 22], &[I32; 4], DOT4_IU8).with(ANY_SIGNS),
    row("v_dot8_i32_iu4", [NO, NO, 24, 24], &[I32; 4], DOT8_IU4).with(ANY_SIGNS),
    row("v_dot4_f32_fp8_bf8", [NO, NO, NO, only(Gfx1200, 36)], &[F32, U32, U32, F32], General(dot4::<0, 1>)),
    row("v_dot4_f32_bf8_fp8", [NO, NO, NO, only(Gfx1200, 37)], &[F32, U32, U32, F32], General(dot4::<1, 0>)),
    row("v_dot4_f32_fp8_fp8", [NO, NO, NO, only(Gfx1200, 38)], &[F32, U32, U32, F32], General(dot4::<0, 0>)),
    row("v_dot4_f32_bf8_bf8", [NO, NO, NO, only(Gfx1200, 39)], &[F32, U32, U32, F32], General(dot4::<1, 1>)),
    row("v_accvgpr_read_b32", [since(Gfx908, 88), NO, NO, NO], &[U32; 2], MOVE).with(Traits::FROM_ACCUMULATOR),
    row("v_accvgpr_write_b32", [since(Gfx908, 89), NO, NO, NO], &[U32; 2], MOVE).with(Traits::TO_ACCUMULATOR),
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

fn products(element: Format, a: u64, b: u64) -> f64 {
    let product = |low| element.to_f64(field(a, low, 16)) * element.to_f64(field(b, low, 16));
    product(0) + product(16)
}

/// The manuals do not say how the sum is rounded. This rounds once, from double precision.
fn float_dot(lane: &Lane, element: Format, [a, b, c]: [u64; 3]) -> u64 {
    let addend = lane.result.format().map_or(0.0, |format| format.to_f64(c));
    lane.real([0; 3], products(element, a, b) + addend)
}

/// Rounds a second time, as the manuals' pseudocode does.
fn to_half(lane: &Lane, single: u64) -> u64 {
    lane.real([single, 0, 0], lane.number(single))
}
