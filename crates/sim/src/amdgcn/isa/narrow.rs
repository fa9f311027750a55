//! Conversions to and from the 8-bit floats and bfloat16, without [a scale](super::scaled).

use super::Lane;
use crate::amdgcn::registers::Mode;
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
const EIGHTS: [Format; 2] = [FP8, BF8];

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

    fn largest(self) -> f64 {
        self.to_f64(if self.has_one_zero { Self::SIGN - 1 } else { self.layout.largest() })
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

/// The low bytes of `bits` as `f32`s: as many as the result holds.
pub(super) fn widen(lane: &Lane, layout: Format, bits: u64) -> u64 {
    let single = |index| (Eight::of(lane, layout).to_f64(field(bits, 8 * index, 8)), 32 * index);
    let singles = (0..lane.result.width() / 32).map(single);
    singles.map(|(number, low)| Format::F32.round(number, Rounding::NearestEven) << low).sum()
}

/// The same, as `f16`s.
pub(super) fn widen_to_halves(lane: &Lane, layout: Format, bits: u64) -> u64 {
    let half = |index| Format::F16.round(layout.to_f64(field(bits, 8 * index, 8)), Rounding::NearestEven);
    (0..lane.result.width() / 16).map(|index| half(index) << (16 * index)).sum()
}

/// Under `FP16_OVFL`, these conversions make the largest number even of an infinity (CDNA3 ISA, "CVT_*FP8_F32
/// and CVT*_BF8_F32 FP16_OVFL rule"; CDNA5 ISA, 7.6.2).
fn saturated(lane: &Lane, layout: Format, number: f64) -> f64 {
    let largest = Eight::of(lane, layout).largest();
    if lane.mode.has(Mode::FP16_OVFL) { number.clamp(-largest, largest) } else { number }
}

pub(super) fn narrow_halves(lane: &Lane, layout: Format, pair: u64) -> u64 {
    let number = |index: u32| saturated(lane, layout, Format::F16.to_f64(field(pair, 16 * index, 16)));
    let byte = |index| layout.round(number(index), Rounding::NearestEven);
    byte(0) | byte(1) << 8
}

pub(super) fn narrow(lane: &Lane, layout: Format, singles: [u64; 2]) -> u64 {
    let numbers = singles.map(|bits| saturated(lane, layout, Format::F32.to_f64(bits)));
    let [low, high] = numbers.map(|number| Eight::of(lane, layout).round(number, Rounding::NearestEven));
    low | high << 8
}

/// Adds random bits below the last place that is kept, and then cuts those places off.
pub(super) fn narrow_at_random(lane: &Lane, layout: Format, bits: u64, random: u64) -> u64 {
    let eight = Eight::of(lane, layout);
    let number = saturated(lane, layout, lane.number(bits));
    if !number.is_finite() {
        return eight.round(number, Rounding::NearestEven);
    }
    let below = eight.round(number.abs(), Rounding::TowardZero);
    let floor = eight.to_f64(below);
    let ceiling = eight.to_f64(below + 1);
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

/// Two `f32`s as 16-bit floats, rounded to nearest in every mode.
pub(super) fn pack_nearest(lane: &Lane, format: Format, pair: [u64; 2]) -> u64 {
    let [low, high] = pair.map(|bits| match lane.number(bits) {
        number if number.is_nan() => lane.nan([bits, 0, 0], format),
        number => format.round(lane.mode.saturate(format, number), Rounding::NearestEven),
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
            for bits in 0..256 {
                assert_eq!(eight.round(eight.to_f64(bits), Rounding::NearestEven), bits);
            }
            assert_eq!([-0.0, 2.0 * largest].map(|value| eight.round(value, Rounding::NearestEven)), [0, 0x80]);
        }
    }
}
