//! Floats of any format taken apart into integers and rounded back, and the conversions that this gives.

use warpsmith_ir::{CastOp, Type};

use super::code::Number;
use super::pair::format;

/// `significand * 2^exponent`, with a sign.
#[derive(Clone, Copy)]
pub struct Parts<'c> {
    pub is_negative: Number<'c>,
    /// An `i32`.
    pub exponent: Number<'c>,
    pub significand: Number<'c>,
}

/// A float's bits, with what they say without arithmetic.
#[derive(Clone, Copy)]
pub struct Bits<'c> {
    pub all: Number<'c>,
    pub magnitude: Number<'c>,
    pub is_negative: Number<'c>,
    pub is_zero: Number<'c>,
    pub is_infinite: Number<'c>,
    pub is_nan: Number<'c>,
    ty: Type,
}

pub fn infinity(like: Number, ty: Type) -> Number {
    let (fraction_bits, bias) = format(ty);
    like.constant(Type::int(ty.lane_bits()), (2 * bias as u128 + 1) << fraction_bits)
}

pub fn quiet_nan(like: Number, ty: Type) -> Number {
    let infinity = infinity(like, ty);
    infinity | infinity.like(1) << (format(ty).0 - 1)
}

/// The bits of a magnitude, given this sign.
pub fn signed<'c>(magnitude: Number<'c>, is_negative: Number<'c>) -> Number<'c> {
    magnitude | is_negative.resize(magnitude.ty()) << (magnitude.width() - 1)
}

/// Shifts right by any amount that is not negative, and sets the lowest bit if any that were set are lost.
pub fn shift_sticky<'c>(x: Number<'c>, amount: Number<'c>) -> Number<'c> {
    let amount = amount.min(x.width() - 1);
    let kept = x >> amount;
    kept | (kept << amount).ne(x).resize(x.ty())
}

impl<'c> Bits<'c> {
    pub fn of(x: Number<'c>) -> Self {
        let all = x.bits();
        let infinity = infinity(x, x.ty());
        let magnitude = all & all.like(-1) >> 1;
        let is_zero = magnitude.eq(0);
        let is_infinite = magnitude.eq(infinity);
        let is_nan = magnitude.gt(infinity);
        Self { all, magnitude, is_negative: all.lt(0), is_zero, is_infinite, is_nan, ty: x.ty() }
    }

    /// Of a finite number, with a significand of 128 bits. A denormal has the least normal exponent and no implicit one.
    pub fn parts(self) -> Parts<'c> {
        let (fraction_bits, bias) = format(self.ty);
        let magnitude = self.magnitude.resize(Type::I128);
        let steps = ((magnitude >> fraction_bits).resize(Type::I32) - 1).max(0);
        let significand = magnitude - (steps.resize(Type::I128) << fraction_bits);
        Parts { is_negative: self.is_negative, exponent: steps + (1 - bias - fraction_bits), significand }
    }
}

impl<'c> Parts<'c> {
    /// With the leading one at this bit, which is no lower than where it is.
    pub fn normalized(self, top: i64) -> Self {
        let shift = (self.significand | 1).leading_zeros() - (self.significand.width() - 1 - top);
        Self { exponent: self.exponent - shift, significand: self.significand << shift, ..self }
    }

    /// The bits of the nearest float, or of the even one of two. The significand has at least 128 bits.
    pub fn round(self, ty: Type) -> Number<'c> {
        /// Where the leading one is put, with room above it for a carry.
        const TOP: i64 = 125;
        let (fraction_bits, bias) = format(ty);
        let width = self.significand.width();
        let leading = self.normalized(width - 1);
        let exponent = leading.exponent + (width - 1);
        let short = shift_sticky(leading.significand, exponent.like(width - 1 - TOP)).resize(Type::I128);
        let short = shift_sticky(short, (-exponent + (1 - bias)).max(0));
        let dropped = TOP - fraction_bits;
        let almost_half = short.constant(Type::I128, (1 << (dropped - 1)) - 1);
        let rounded = (short + almost_half + (short >> dropped & 1)) >> dropped;
        // The implicit one, and any carry out of the fraction, add themselves to the exponent.
        let field = (exponent + (bias - 1)).max(0).resize(Type::I128) << fraction_bits;
        let magnitude = (field + rounded).resize(Type::int(ty.lane_bits()));
        signed(
            magnitude.unless(exponent.gt(bias), infinity(exponent, ty)).unless(self.significand.eq(0), 0),
            self.is_negative,
        )
    }
}

pub fn convert(op: CastOp, x: Number, to: Type) -> Number {
    let room = |ty: Type| Type::int(ty.lane_bits().max(128));
    match op {
        CastOp::SiToFp | CastOp::UiToFp => {
            let is_negative = if op == CastOp::SiToFp { x.lt(0) } else { x.constant(Type::I1, 0) };
            let significand = x.negated_if(is_negative).resize(room(x.ty()));
            Parts { is_negative, exponent: x.constant(Type::I32, 0), significand }.round(to).cast(CastOp::Bitcast, to)
        }
        // What is out of range is poison, so signed and unsigned are alike.
        CastOp::FpToSi | CastOp::FpToUi => {
            let Parts { is_negative, exponent, significand } = Bits::of(x).parts();
            let whole = (significand >> (-exponent).max(0).min(127)).resize(room(to));
            (whole << exponent.max(0).min(whole.width() - 1)).resize(to).negated_if(is_negative)
        }
        _ => {
            let bits = Bits::of(x);
            let special = signed(bits.is_nan.select(quiet_nan(x, to), infinity(x, to)), bits.is_negative);
            bits.parts().round(to).unless(bits.is_nan | bits.is_infinite, special).cast(CastOp::Bitcast, to)
        }
    }
}
