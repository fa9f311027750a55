//! Conversions to and from the 8-bit and 4-bit floats and bfloat16.

use super::Lane;
use crate::bits::field;
use crate::float::{Format, Rounding};

/// The bit of an instruction's variant that says its 8-bit floats are [unsigned at zero](Eight::has_one_zero).
pub const ONE_ZERO: u8 = 1;

/// A format of 8-bit floats.
#[derive(Clone, Copy)]
pub struct Eight {
    /// The Open Compute Project's format with the same fields.
    pub layout: Format,
    /// gfx942's own kind has a bias greater by one and no infinity, and its only NaN is where negative zero would be.
    pub has_one_zero: bool,
}

/// AMD's names for the two layouts.
pub const FP8: Format = Format::E4M3;
pub const BF8: Format = Format::E5M2;
/// For the functions that take a layout as a constant parameter.
pub(super) const EIGHTS: [Format; 2] = [FP8, BF8];

impl Eight {
    const SIGN: u64 = 0x80;

    fn of(lane: &Lane, layout: Format) -> Eight {
        Eight { layout, has_one_zero: lane.variant & ONE_ZERO != 0 }
    }

    /// One step of the exponent.
    fn binade(self) -> u64 {
        1 << self.layout.fraction_bits()
    }

    pub fn to_f64(self, bits: u64) -> f64 {
        match bits {
            _ if !self.has_one_zero => self.layout.to_f64(bits),
            Self::SIGN => f64::NAN,
            // One binade down, the other kind has the same numbers. Its subnormal ones are twice these.
            _ if self.layout.abs(bits) >= 2 * self.binade() => self.layout.to_f64(bits - self.binade()),
            _ => self.layout.to_f64(bits) / 2.0,
        }
    }

    fn round(self, value: f64, rounding: Rounding) -> u64 {
        if !self.has_one_zero {
            return self.layout.round(value, rounding);
        }
        let magnitude = if value.abs() < 1.0 {
            self.layout.round(2.0 * value.abs(), rounding)
        } else {
            self.layout.round(value.abs(), rounding) + self.binade()
        };
        match magnitude {
            0 => 0,
            Self::SIGN.. => Self::SIGN,
            _ if value < 0.0 => magnitude | Self::SIGN,
            _ => magnitude,
        }
    }
}

/// The low bytes of `bits`, scaled, as floats of `format`: as many as the result holds.
pub(super) fn widen(lane: &Lane, layout: Format, bits: u64, format: Format, scale: f64) -> u64 {
    let value = |index| Eight::of(lane, layout).to_f64(field(bits, 8 * index, 8)) * scale;
    let count = lane.result.width() / format.width();
    (0..count).map(|index| format.round(value(index), Rounding::NearestEven) << (format.width() * index)).sum()
}

pub(super) fn narrow(lane: &Lane, layout: Format, pair: [f64; 2], scale: f64) -> u64 {
    let [low, high] = pair.map(|value| Eight::of(lane, layout).round(value / scale, Rounding::NearestEven));
    low | high << 8
}

/// The magnitudes of E2M1, which has no infinity and no NaN, and the bit of its sign.
const FOURS: [f64; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
const FOUR_SIGN: u64 = 8;

/// Rounds to nearest even, and saturates. The manual does not say what a NaN becomes; here it saturates too.
pub(super) fn narrow_to_fours(pair: [f64; 2], scale: f64) -> u64 {
    let [low, high] = pair.map(|value| {
        let magnitude = (value / scale).abs();
        let is_enough = |&code: &usize| {
            let middle = (FOURS[code] + FOURS[code + 1]) / 2.0;
            magnitude < middle || magnitude == middle && code % 2 == 0
        };
        (0..7).find(is_enough).unwrap_or(7) as u64 | if value.is_sign_negative() { FOUR_SIGN } else { 0 }
    });
    low | high << 4
}

pub(super) fn widen_fours(byte: u64, format: Format, scale: f64) -> u64 {
    let [low, high] = [0, 4].map(|shift| {
        let sign = if byte >> shift & FOUR_SIGN == 0 { 1.0 } else { -1.0 };
        format.round(sign * FOURS[field(byte, shift, 3) as usize] * scale, Rounding::NearestEven)
    });
    low | high << format.width()
}

/// Adds random bits below the last place that is kept, and then cuts those places off.
pub(super) fn narrow_at_random(lane: &Lane, layout: Format, single: u64, random: u64) -> u64 {
    let (eight, number) = (Eight::of(lane, layout), Format::F32.to_f64(single));
    if !number.is_finite() {
        return eight.round(number, Rounding::NearestEven);
    }
    let below = eight.round(number.abs(), Rounding::TowardZero);
    let (floor, ceiling) = (eight.to_f64(below), eight.to_f64(below + 1));
    let nudged = number.abs() + (ceiling - floor) * (random as f64 / 2f64.powi(32));
    let rounded = if !ceiling.is_finite() {
        number.abs()
    } else if nudged >= ceiling {
        ceiling
    } else {
        floor
    };
    eight.round(rounded.copysign(number), Rounding::NearestEven)
}

/// The power of two in an `f32`, whose sign and fraction are ignored.
pub(super) fn scale_of(single: u64) -> f64 {
    match field(single, 23, 8) {
        255 => f64::NAN,
        exponent => 2f64.powi(exponent as i32 - 127),
    }
}

pub(super) fn singles(a: u64, b: u64) -> [f64; 2] {
    [a, b].map(|bits| Format::F32.to_f64(bits))
}

pub(super) fn halves(format: Format, pair: u64) -> [f64; 2] {
    [0, 16].map(|low| format.to_f64(field(pair, low, 16)))
}

/// Two `f32`s as 16-bit floats, rounded to nearest in every mode.
pub(super) fn pack_nearest(lane: &Lane, format: Format, pair: [u64; 2]) -> u64 {
    let [low, high] = pair.map(|bits| match lane.number(bits) {
        number if number.is_nan() => lane.nan([bits, 0, 0], format),
        number => format.round(number, Rounding::NearestEven),
    });
    low | high << 16
}

/// The sum of `c` and four products of bytes.
pub(super) fn dot4<const A: usize, const B: usize>(lane: &mut Lane, a: u64, b: u64, c: u64) -> u64 {
    let product = |low| EIGHTS[A].to_f64(field(a, low, 8)) * EIGHTS[B].to_f64(field(b, low, 8));
    lane.real([0; 3], (0..32).step_by(8).map(product).sum::<f64>() + Format::F32.to_f64(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gfx942s_formats_have_the_manuals_limits_and_round_back() {
        for (layout, least, largest) in [(FP8, 2f64.powi(-10), 240.0), (BF8, 2f64.powi(-17), 57344.0)] {
            let eight = Eight { layout, has_one_zero: true };
            assert_eq!([1, 0x7f].map(|bits| eight.to_f64(bits)), [least, largest]);
            (0..256).for_each(|bits| assert_eq!(eight.round(eight.to_f64(bits), Rounding::NearestEven), bits));
            assert_eq!([-0.0, 2.0 * largest].map(|value| eight.round(value, Rounding::NearestEven)), [0, 0x80]);
        }
    }
}
