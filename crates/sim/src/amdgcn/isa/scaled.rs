//! gfx950's and gfx1250's conversions between floats of 4, 6 or 8 bits and wider ones, each with a power of two as its scale.
//!
//! A narrow number stands for itself times the scale. From the CDNA4 and CDNA5 ISAs, "BF8 / FP8 and Smaller Formats and
//! Conversions", and each instruction's pseudocode.

use super::Isa::{Gfx950, Gfx1250};
use super::Type::{self, F16, F32, Pair, Tuple, U16, U32, U64};
use super::vector::{Compute, Traits, VectorOpcode, row};
use super::{Lane, NO, only};
use crate::amdgcn::registers::Mode;
use crate::bits::field;
use crate::float::{Format, Rounding};

/// A format's place in [`FORMATS`], since a constant parameter cannot be a struct.
type Code = usize;

const FORMATS: [Format; 8] =
    [Format::E2M1, Format::E2M3, Format::E3M2, Format::E4M3, Format::E5M2, Format::F16, Format::BF16, Format::F32];
const FP4: Code = 0;
const FP6: Code = 1;
const BF6: Code = 2;
const FP8: Code = 3;
const BF8: Code = 4;
const HALF: Code = 5;
const BF16: Code = 6;
const SINGLE: Code = 7;

const TO_BYTE: Traits = Traits::TO_BYTE;
const FROM_BYTE: Traits = Traits::FROM_BYTE;
/// A bfloat16 source has no type of its own, and takes `abs` and `neg` on its bits.
const BF16_TO_BYTE: Traits = TO_BYTE.union(Traits::BITWISE);

pub const ROWS: &[VectorOpcode] = &[
    // To 8 bits.
    scaled("v_cvt_scalef32_pk_fp8_f32", 565, &[U16, F32, F32, F32], from_singles::<FP8>),
    scaled("v_cvt_scalef32_pk_bf8_f32", 566, &[U16, F32, F32, F32], from_singles::<BF8>),
    scaled("v_cvt_scalef32_pk_fp8_f16", 576, &[U16, Pair, F32], narrow_pair::<FP8, HALF>),
    scaled("v_cvt_scalef32_pk_bf8_f16", 577, &[U16, Pair, F32], narrow_pair::<BF8, HALF>),
    scaled("v_cvt_scalef32_pk_fp8_bf16", 580, &[U16, Pair, F32], narrow_pair::<FP8, BF16>),
    scaled("v_cvt_scalef32_pk_bf8_bf16", 581, &[U16, Pair, F32], narrow_pair::<BF8, BF16>),
    scaled("v_cvt_scalef32_sr_fp8_f32", 567, &[U32, F32, U32, F32], stochastic::<FP8, SINGLE>).with(TO_BYTE),
    scaled("v_cvt_scalef32_sr_bf8_f32", 568, &[U32, F32, U32, F32], stochastic::<BF8, SINGLE>).with(TO_BYTE),
    scaled("v_cvt_scalef32_sr_fp8_f16", 578, &[U32, F16, U32, F32], stochastic::<FP8, HALF>).with(TO_BYTE),
    scaled("v_cvt_scalef32_sr_bf8_f16", 579, &[U32, F16, U32, F32], stochastic::<BF8, HALF>).with(TO_BYTE),
    scaled("v_cvt_scalef32_sr_fp8_bf16", 582, &[U32, U16, U32, F32], stochastic::<FP8, BF16>).with(BF16_TO_BYTE),
    scaled("v_cvt_scalef32_sr_bf8_bf16", 583, &[U32, U16, U32, F32], stochastic::<BF8, BF16>).with(BF16_TO_BYTE),
    // From 8 bits.
    scaled("v_cvt_scalef32_pk_f16_fp8", 584, &[U32, U16, F32], widen::<HALF, FP8>),
    scaled("v_cvt_scalef32_pk_f16_bf8", 585, &[U32, U16, F32], widen::<HALF, BF8>),
    scaled("v_cvt_scalef32_pk_bf16_fp8", 617, &[U32, U16, F32], widen::<BF16, FP8>),
    scaled("v_cvt_scalef32_pk_bf16_bf8", 618, &[U32, U16, F32], widen::<BF16, BF8>),
    scaled("v_cvt_scalef32_pk_f32_fp8", 569, &[U64, U16, F32], widen::<SINGLE, FP8>),
    scaled("v_cvt_scalef32_pk_f32_bf8", 570, &[U64, U16, F32], widen::<SINGLE, BF8>),
    scaled("v_cvt_scalef32_f32_fp8", 571, &[U32, U32, F32], widen::<SINGLE, FP8>).with(FROM_BYTE),
    scaled("v_cvt_scalef32_f32_bf8", 572, &[U32, U32, F32], widen::<SINGLE, BF8>).with(FROM_BYTE),
    scaled("v_cvt_scalef32_f16_fp8", 586, &[U16, U32, F32], widen::<HALF, FP8>).with(FROM_BYTE),
    scaled("v_cvt_scalef32_f16_bf8", 587, &[U16, U32, F32], widen::<HALF, BF8>).with(FROM_BYTE),
    // 4 bits.
    scaled("v_cvt_scalef32_pk_fp4_f32", 573, &[U32, F32, F32, F32], from_singles::<FP4>).with(TO_BYTE),
    scaled("v_cvt_scalef32_pk_fp4_f16", 588, &[U32, Pair, F32], narrow_pair::<FP4, HALF>).with(TO_BYTE),
    scaled("v_cvt_scalef32_pk_fp4_bf16", 589, &[U32, Pair, F32], narrow_pair::<FP4, BF16>).with(TO_BYTE),
    scaled("v_cvt_scalef32_sr_pk_fp4_f32", 574, &[U32, U64, U32, F32], stochastic::<FP4, SINGLE>).with(TO_BYTE),
    scaled("v_cvt_scalef32_sr_pk_fp4_f16", 590, &[U32, Pair, U32, F32], stochastic::<FP4, HALF>).with(TO_BYTE),
    scaled("v_cvt_scalef32_sr_pk_fp4_bf16", 591, &[U32, Pair, U32, F32], stochastic::<FP4, BF16>).with(TO_BYTE),
    scaled("v_cvt_scalef32_pk_f32_fp4", 575, &[U64, U32, F32], widen::<SINGLE, FP4>).with(FROM_BYTE),
    scaled("v_cvt_scalef32_pk_f16_fp4", 592, &[U32, U32, F32], widen::<HALF, FP4>).with(FROM_BYTE),
    scaled("v_cvt_scalef32_pk_bf16_fp4", 593, &[U32, U32, F32], widen::<BF16, FP4>).with(FROM_BYTE),
    // 6 bits, 32 at a time.
    tuple("v_cvt_scalef32_2xpk16_fp6_f32", 594, &[Tuple(6), Tuple(16), Tuple(16), F32], FP6, SINGLE),
    tuple("v_cvt_scalef32_2xpk16_bf6_f32", 595, &[Tuple(6), Tuple(16), Tuple(16), F32], BF6, SINGLE),
    tuple("v_cvt_scalef32_pk32_fp6_f16", 600, &[Tuple(6), Tuple(16), F32], FP6, HALF),
    tuple("v_cvt_scalef32_pk32_fp6_bf16", 601, &[Tuple(6), Tuple(16), F32], FP6, BF16),
    tuple("v_cvt_scalef32_pk32_bf6_f16", 602, &[Tuple(6), Tuple(16), F32], BF6, HALF),
    tuple("v_cvt_scalef32_pk32_bf6_bf16", 603, &[Tuple(6), Tuple(16), F32], BF6, BF16),
    tuple("v_cvt_scalef32_sr_pk32_fp6_f32", 596, &[Tuple(6), Tuple(32), U32, F32], FP6, SINGLE),
    tuple("v_cvt_scalef32_sr_pk32_bf6_f32", 597, &[Tuple(6), Tuple(32), U32, F32], BF6, SINGLE),
    tuple("v_cvt_scalef32_sr_pk32_fp6_f16", 604, &[Tuple(6), Tuple(16), U32, F32], FP6, HALF),
    tuple("v_cvt_scalef32_sr_pk32_fp6_bf16", 605, &[Tuple(6), Tuple(16), U32, F32], FP6, BF16),
    tuple("v_cvt_scalef32_sr_pk32_bf6_f16", 606, &[Tuple(6), Tuple(16), U32, F32], BF6, HALF),
    tuple("v_cvt_scalef32_sr_pk32_bf6_bf16", 607, &[Tuple(6), Tuple(16), U32, F32], BF6, BF16),
    tuple("v_cvt_scalef32_pk32_f32_fp6", 598, &[Tuple(32), Tuple(6), F32], SINGLE, FP6),
    tuple("v_cvt_scalef32_pk32_f32_bf6", 599, &[Tuple(32), Tuple(6), F32], SINGLE, BF6),
    tuple("v_cvt_scalef32_pk32_f16_fp6", 608, &[Tuple(16), Tuple(6), F32], HALF, FP6),
    tuple("v_cvt_scalef32_pk32_bf16_fp6", 609, &[Tuple(16), Tuple(6), F32], BF16, FP6),
    tuple("v_cvt_scalef32_pk32_f16_bf6", 610, &[Tuple(16), Tuple(6), F32], HALF, BF6),
    tuple("v_cvt_scalef32_pk32_bf16_bf6", 611, &[Tuple(16), Tuple(6), F32], BF16, BF6),
    // 8 or 16 at a time.
    short_tuple("v_cvt_scalef32_sr_pk8_fp4_f32", 663, &[Tuple(1), Tuple(8), U32, F32], FP4, SINGLE),
    short_tuple("v_cvt_scalef32_sr_pk8_fp8_f32", 664, &[Tuple(2), Tuple(8), U32, F32], FP8, SINGLE),
    short_tuple("v_cvt_scalef32_sr_pk8_bf8_f32", 665, &[Tuple(2), Tuple(8), U32, F32], BF8, SINGLE),
    short_tuple("v_cvt_scale_pk8_f16_fp4", 671, &[Tuple(4), Tuple(1), U32], HALF, FP4),
    short_tuple("v_cvt_scale_pk8_bf16_fp4", 672, &[Tuple(4), Tuple(1), U32], BF16, FP4),
    short_tuple("v_cvt_scale_pk8_f32_fp4", 673, &[Tuple(8), Tuple(1), U32], SINGLE, FP4),
    short_tuple("v_cvt_scale_pk8_f16_fp8", 680, &[Tuple(4), Tuple(2), U32], HALF, FP8),
    short_tuple("v_cvt_scale_pk8_bf16_fp8", 681, &[Tuple(4), Tuple(2), U32], BF16, FP8),
    short_tuple("v_cvt_scale_pk8_f32_fp8", 682, &[Tuple(8), Tuple(2), U32], SINGLE, FP8),
    short_tuple("v_cvt_scale_pk8_f16_bf8", 683, &[Tuple(4), Tuple(2), U32], HALF, BF8),
    short_tuple("v_cvt_scale_pk8_bf16_bf8", 684, &[Tuple(4), Tuple(2), U32], BF16, BF8),
    short_tuple("v_cvt_scale_pk8_f32_bf8", 685, &[Tuple(8), Tuple(2), U32], SINGLE, BF8),
    short_tuple("v_cvt_scalef32_pk8_fp4_f32", 688, &[Tuple(1), Tuple(8), F32], FP4, SINGLE),
    short_tuple("v_cvt_scalef32_pk8_fp4_f16", 691, &[Tuple(1), Tuple(4), F32], FP4, HALF),
    short_tuple("v_cvt_scalef32_pk8_fp8_bf16", 692, &[Tuple(2), Tuple(4), F32], FP8, BF16),
    short_tuple("v_cvt_scalef32_pk8_bf8_bf16", 693, &[Tuple(2), Tuple(4), F32], BF8, BF16),
    short_tuple("v_cvt_scalef32_pk8_fp4_bf16", 696, &[Tuple(1), Tuple(4), F32], FP4, BF16),
    short_tuple("v_cvt_scalef32_sr_pk8_fp4_f16", 697, &[Tuple(1), Tuple(4), U32, F32], FP4, HALF),
    short_tuple("v_cvt_scalef32_sr_pk8_fp4_bf16", 700, &[Tuple(1), Tuple(4), U32, F32], FP4, BF16),
    short_tuple("v_cvt_scalef32_sr_pk8_fp8_f16", 703, &[Tuple(2), Tuple(4), U32, F32], FP8, HALF),
    short_tuple("v_cvt_scalef32_sr_pk8_fp8_bf16", 704, &[Tuple(2), Tuple(4), U32, F32], FP8, BF16),
    short_tuple("v_cvt_scalef32_sr_pk8_bf8_f16", 705, &[Tuple(2), Tuple(4), U32, F32], BF8, HALF),
    short_tuple("v_cvt_scalef32_sr_pk8_bf8_bf16", 706, &[Tuple(2), Tuple(4), U32, F32], BF8, BF16),
    short_tuple("v_cvt_scalef32_pk8_fp8_f32", 707, &[Tuple(2), Tuple(8), F32], FP8, SINGLE),
    short_tuple("v_cvt_scalef32_pk8_fp8_f16", 708, &[Tuple(2), Tuple(4), F32], FP8, HALF),
    short_tuple("v_cvt_scalef32_pk8_bf8_f32", 709, &[Tuple(2), Tuple(8), F32], BF8, SINGLE),
    short_tuple("v_cvt_scalef32_pk8_bf8_f16", 710, &[Tuple(2), Tuple(4), F32], BF8, HALF),
    short_tuple("v_cvt_scale_pk16_f16_fp6", 711, &[Tuple(8), Tuple(3), U32], HALF, FP6),
    short_tuple("v_cvt_scale_pk16_bf16_fp6", 712, &[Tuple(8), Tuple(3), U32], BF16, FP6),
    short_tuple("v_cvt_scale_pk16_f32_fp6", 713, &[Tuple(16), Tuple(3), U32], SINGLE, FP6),
    short_tuple("v_cvt_scale_pk16_f16_bf6", 714, &[Tuple(8), Tuple(3), U32], HALF, BF6),
    short_tuple("v_cvt_scale_pk16_bf16_bf6", 715, &[Tuple(8), Tuple(3), U32], BF16, BF6),
    short_tuple("v_cvt_scale_pk16_f32_bf6", 716, &[Tuple(16), Tuple(3), U32], SINGLE, BF6),
    short_tuple("v_cvt_scalef32_pk16_fp6_f32", 717, &[Tuple(3), Tuple(16), F32], FP6, SINGLE),
    short_tuple("v_cvt_scalef32_pk16_bf6_f32", 718, &[Tuple(3), Tuple(16), F32], BF6, SINGLE),
    short_tuple("v_cvt_scalef32_pk16_fp6_f16", 719, &[Tuple(3), Tuple(8), F32], FP6, HALF),
    short_tuple("v_cvt_scalef32_pk16_bf6_f16", 720, &[Tuple(3), Tuple(8), F32], BF6, HALF),
    short_tuple("v_cvt_scalef32_pk16_fp6_bf16", 721, &[Tuple(3), Tuple(8), F32], FP6, BF16),
    short_tuple("v_cvt_scalef32_pk16_bf6_bf16", 722, &[Tuple(3), Tuple(8), F32], BF6, BF16),
    short_tuple("v_cvt_scalef32_sr_pk16_fp6_f32", 723, &[Tuple(3), Tuple(16), U32, F32], FP6, SINGLE),
    short_tuple("v_cvt_scalef32_sr_pk16_bf6_f32", 724, &[Tuple(3), Tuple(16), U32, F32], BF6, SINGLE),
    short_tuple("v_cvt_scalef32_sr_pk16_fp6_f16", 725, &[Tuple(3), Tuple(8), U32, F32], FP6, HALF),
    short_tuple("v_cvt_scalef32_sr_pk16_bf6_f16", 726, &[Tuple(3), Tuple(8), U32, F32], BF6, HALF),
    short_tuple("v_cvt_scalef32_sr_pk16_fp6_bf16", 727, &[Tuple(3), Tuple(8), U32, F32], FP6, BF16),
    short_tuple("v_cvt_scalef32_sr_pk16_bf6_bf16", 728, &[Tuple(3), Tuple(8), U32, F32], BF6, BF16),
];

type Meaning = fn(&mut Lane, u64, u64, u64) -> u64;

const fn scaled(name: &'static str, opcode: u32, types: &'static [Type], meaning: Meaning) -> VectorOpcode {
    row(name, [only(Gfx950, opcode), NO, NO, NO], types, Compute::General(meaning))
        .with(Traits::EIGHT_BIT)
        .with(Traits::KEEPS_HALF)
}

const fn tuple(name: &'static str, opcode: u32, types: &'static [Type], to: Code, from: Code) -> VectorOpcode {
    row(name, [only(Gfx950, opcode), NO, NO, NO], types, Compute::Tuple(Conversion::new(to, from)))
}

const fn short_tuple(name: &'static str, opcode: u32, types: &'static [Type], to: Code, from: Code) -> VectorOpcode {
    let traits = if to >= HALF { Traits::SHARES_SCALES } else { Traits::empty() };
    row(name, [NO, NO, NO, only(Gfx1250, opcode)], types, Compute::Tuple(Conversion::new(to, from))).with(traits)
}

#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub to: Format,
    pub from: Format,
}

impl Conversion {
    const fn new(to: Code, from: Code) -> Self {
        Conversion { to: FORMATS[to], from: FORMATS[from] }
    }

    /// Converts one element, by the exponent of the `f32` `scale`. With a seed it rounds stochastically, and steps the
    /// seed for the next element.
    pub fn apply(self, bits: u64, scale: u64, mode: Mode, seed: Option<&mut u64>) -> u64 {
        let number = self.from.to_f64(bits);
        let narrows = self.to.width() < self.from.width();
        let scale = power_of_two(field(scale, 23, 8));
        let number = mode.saturate(self.to, if narrows { number / scale } else { number * scale });
        match seed {
            Some(seed) => round_stochastically(self.to, number, std::mem::replace(seed, next_random(*seed))),
            None => self.to.round(number, Rounding::NearestEven),
        }
    }

    /// Converts the first `count` elements that are packed in `bits`.
    fn apply_packed(self, count: u32, bits: u64, scale: u64, mode: Mode, mut seed: Option<u64>) -> u64 {
        let mut packed = 0;
        for index in 0..count {
            let element = field(bits, index * self.from.width(), self.from.width());
            let mut converted = self.apply(element, scale, mode, seed.as_mut());
            // CDNA4 ISA, "CVT_*FP8_F32 and CVT*_BF8_F32 FP16_OVFL rule": even an infinity saturates.
            let number = self.from.to_f64(element);
            if mode.has(Mode::FP16_OVFL) && self.to.width() == 8 && number.is_infinite() {
                converted = self.to.largest() | if number < 0.0 { self.to.sign_bit() } else { 0 };
            }
            packed |= converted << (index * self.to.width());
        }
        packed
    }
}

fn from_singles<const TO: Code>(lane: &mut Lane, low: u64, high: u64, scale: u64) -> u64 {
    narrow_pair::<TO, SINGLE>(lane, low | high << 32, scale, 0)
}

fn narrow_pair<const TO: Code, const FROM: Code>(lane: &mut Lane, pair: u64, scale: u64, _: u64) -> u64 {
    Conversion::new(TO, FROM).apply_packed(2, pair, scale, lane.mode, None)
}

/// As many as fill a byte.
fn stochastic<const TO: Code, const FROM: Code>(lane: &mut Lane, bits: u64, seed: u64, scale: u64) -> u64 {
    Conversion::new(TO, FROM).apply_packed(8 / FORMATS[TO].width(), bits, scale, lane.mode, Some(seed))
}

/// As many as fill the result.
fn widen<const TO: Code, const FROM: Code>(lane: &mut Lane, bits: u64, scale: u64, _: u64) -> u64 {
    Conversion::new(TO, FROM).apply_packed(lane.result.width() / FORMATS[TO].width(), bits, scale, lane.mode, None)
}

/// A scale, from an exponent with a bias of 127.
pub fn power_of_two(exponent: u64) -> f64 {
    if exponent == 255 { f64::NAN } else { 2f64.powi(exponent as i32 - 127) }
}

/// `v_prng_b32`, a linear feedback shift register.
pub(super) fn next_random(seed: u64) -> u64 {
    field(seed << 1, 0, 32) ^ (197 * field(seed, 31, 1))
}

/// Adds `random` below the last place, and truncates. The manual does not say which of its bits count; here the highest.
fn round_stochastically(format: Format, number: f64, random: u64) -> u64 {
    let below = format.round(number.abs(), Rounding::TowardZero);
    if below >= format.largest() {
        return format.round(number, Rounding::NearestEven);
    }
    let last_place = format.to_f64(below + 1) - format.to_f64(below);
    let nudge = last_place * random as f64 / 2f64.powi(32);
    format.round(number + nudge.copysign(number), Rounding::TowardZero)
}
