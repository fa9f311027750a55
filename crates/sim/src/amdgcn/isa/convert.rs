//! The long instructions that convert floats and pack the results.

use super::Isa::*;
use super::Type::{self, *};
use super::float::normalize;
use super::narrow::{BF8, FP8, narrow, narrow_at_random, pack_nearest};
use super::vector::Compute::*;
use super::vector::*;
use super::{Lane, NO, only, pack, since};
use crate::bits::field;
use crate::float::Format;

const SIGNED: Compute = General(|lane, a, b, _| pack_floats(lane, [a, b], I16, |x, _| x));
const UNSIGNED: Compute = General(|lane, a, b, _| pack_floats(lane, [a, b], U16, |x, _| x));
const SIGNED_NORMS: Compute = General(|lane, a, b, _| pack_floats(lane, [a, b], I16, normalize));
const UNSIGNED_NORMS: Compute = General(|lane, a, b, _| pack_floats(lane, [a, b], U16, normalize));
const TO_F16: Compute = General(|lane, a, b, _| pack_nearest(lane, Format::F16, [a, b]));
const TO_BF16: Compute = General(|lane, a, b, _| pack_nearest(lane, Format::BF16, [a, b]));
const TO_FP8: Compute = General(|lane, a, b, _| narrow(lane, FP8, [a, b]));
const TO_BF8: Compute = General(|lane, a, b, _| narrow(lane, BF8, [a, b]));
const RANDOM_FP8: Compute = General(|lane, a, b, _| narrow_at_random(lane, FP8, a, b));
const RANDOM_BF8: Compute = General(|lane, a, b, _| narrow_at_random(lane, BF8, a, b));

const HALF: Traits = Traits::KEEPS_HALF;
const EIGHT: Traits = Traits::EIGHT_BIT.union(HALF);
const TO_BYTE: Traits = EIGHT.union(Traits::TO_BYTE);

pub const ROWS: &[VectorOpcode] = &[
    row("v_pack_b32_f16", [672, 785, 785, 785], &[Pair, F16, F16], Integer(|a, b, _| pack(a, b))).with(HALF),
    row("v_cvt_pkrtz_f16_f32", [662, NO, NO, NO], &[Pair, F32, F32], PACK_TOWARD_ZERO),
    row("v_cvt_pk_f16_f32", [only(Gfx950, 615), NO, NO, only(Gfx1250, 879)], &[Pair, F32, F32], TO_F16),
    row("v_cvt_pk_bf16_f32", [only(Gfx950, 616), NO, NO, only(Gfx1250, 877)], &[Pair, F32, F32], TO_BF16),
    row("v_cvt_pk_u16_u32", [663, 874, 803, 803], &[U32; 3], Integer(|a, b, _| pack_saturated(U16, a, b))),
    row("v_cvt_pk_i16_i32", [664, 875, 804, 804], &[I32; 3], Integer(|a, b, _| pack_saturated(I16, a, b))),
    row("v_cvt_pk_i16_f32", [NO, NO, 774, 774], &[U32, F32, F32], SIGNED),
    row("v_cvt_pk_u16_f32", [NO, NO, 775, 775], &[U32, F32, F32], UNSIGNED),
    row("v_cvt_pknorm_i16_f32||v_cvt_pk_norm_i16_f32", [660, 872, 801, 801], &[U32, F32, F32], SIGNED_NORMS),
    row("v_cvt_pknorm_u16_f32||v_cvt_pk_norm_u16_f32", [661, 873, 802, 802], &[U32, F32, F32], UNSIGNED_NORMS),
    row("v_cvt_pknorm_i16_f16||v_cvt_pk_norm_i16_f16", [665, 786, 786, 786], &[U32, F16, F16], SIGNED_NORMS).with(HALF),
    row("v_cvt_pknorm_u16_f16||v_cvt_pk_norm_u16_f16", [666, 787, 787, 787], &[U32, F16, F16], UNSIGNED_NORMS)
        .with(HALF),
    row("v_cvt_pk_u8_f32", [477, 350, 550, 550], &[U32, F32, U32, U32], General(insert_byte)),
    row(
        "v_ashr_pk_i8_i32",
        [only(Gfx950, 613), NO, NO, only(Gfx1250, 656)],
        &[U16, I32, I32, U32],
        Integer(pack_bytes::<-128>),
    )
    .with(HALF),
    row(
        "v_ashr_pk_u8_i32",
        [only(Gfx950, 614), NO, NO, only(Gfx1250, 657)],
        &[U16, I32, I32, U32],
        Integer(pack_bytes::<0>),
    )
    .with(HALF),
    // 8-bit floats.
    row("v_cvt_pk_fp8_f32", [since(Gfx942, 674), NO, NO, 873], &[U16, F32, F32], TO_FP8).with(EIGHT),
    row("v_cvt_pk_bf8_f32", [since(Gfx942, 675), NO, NO, 874], &[U16, F32, F32], TO_BF8).with(EIGHT),
    row("v_cvt_sr_fp8_f32", [since(Gfx942, 676), NO, NO, 875], &[U32, F32, U32], RANDOM_FP8).with(TO_BYTE),
    row("v_cvt_sr_bf8_f32", [since(Gfx942, 677), NO, NO, 876], &[U32, F32, U32], RANDOM_BF8).with(TO_BYTE),
];

fn pack_saturated(ty: Type, low: i64, high: i64) -> i64 {
    pack(ty.saturate(low), ty.saturate(high))
}

fn pack_floats(lane: &Lane, floats: [u64; 2], ty: Type, prepare: fn(f64, Type) -> f64) -> u64 {
    let [low, high] = floats.map(|bits| prepare(lane.number(bits), ty) as i64);
    pack_saturated(ty, low, high) as u64
}

fn pack_bytes<const LEAST: i64>(a: i64, b: i64, shift: i64) -> i64 {
    let [low, high] = [a, b].map(|value| (value >> (shift & 31)).clamp(LEAST, LEAST + 255) & 0xff);
    low | high << 8
}

fn insert_byte(lane: &mut Lane, float: u64, position: u64, word: u64) -> u64 {
    let shift = 8 * field(position, 0, 2);
    word & !(0xff << shift) | u64::from(lane.number(float).round_ties_even() as u8) << shift
}
