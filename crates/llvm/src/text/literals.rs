//! The spellings of numbers, from LLVM 7's hexadecimal doubles to LLVM 23's `f0x`, `+inf` and `+nan(0x1)`.

use num_bigint::{BigInt, Sign};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use warpsmith_ir::{FloatKind, Result, Type, limits};

use super::cursor::Cursor;
use crate::spelling::is_name_byte;
use crate::upgrade::TermKind;

/// Converting digits takes quadratic time, and the widest integer has fewer than this.
const MAX_DIGITS: usize = limits::INTEGER_BITS as usize / 3;

impl Cursor<'_> {
    /// Eats a decimal integer that fits an `i64`.
    #[inline]
    pub fn eat_small_integer(&mut self) -> Option<i64> {
        let sign = usize::from(self.peek() == b'-');
        let (magnitude, length) = self.peek_digits(sign)?;
        let magnitude = i64::try_from(magnitude).ok()?;
        self.advance(sign + length);
        Some(if sign == 1 { -magnitude } else { magnitude })
    }

    /// An integer of any size, which is cut to the width of `ty`.
    pub fn integer(&mut self, ty: Type) -> Result<TermKind> {
        if let Some(number) = self.eat_small_integer() {
            return Ok(TermKind::signed(ty, number));
        }
        let word = self.peek_word();
        let number = match word {
            _ if word.len() > MAX_DIGITS || word.contains(&b'_') => None,
            [b'u', b'0', b'x', digits @ ..] => BigInt::parse_bytes(digits, 16),
            // Its highest set bit is its sign.
            [b's', b'0', b'x', digits @ ..] => BigInt::parse_bytes(digits, 16)
                .map(|bits| if bits.sign() == Sign::NoSign { bits } else { &bits - (BigInt::from(1) << bits.bits()) }),
            _ => BigInt::parse_bytes(word, 10),
        };
        let number = number.ok_or_else(|| self.expected("an integer"))?;
        self.advance(word.len());
        let (_, words) = (number & ((BigInt::from(1) << ty.lane_bits()) - 1u8)).to_u32_digits();
        Ok(match *words {
            [] => TermKind::Scalar(0),
            [low] => TermKind::Scalar(low.into()),
            [low, high] => TermKind::Scalar(u64::from(high) << 32 | u64::from(low)),
            _ => TermKind::Wide(words.into()),
        })
    }

    pub fn float(&mut self, kind: FloatKind) -> Result<TermKind> {
        let rest = self.rest();
        let mut length = rest.iter().take_while(|&&byte| is_name_byte(byte) || byte == b'+').count();
        if rest[..length].ends_with(b"nan") && rest.get(length) == Some(&b'(') {
            length += rest[length..].iter().take(40).position(|&byte| byte == b')').map_or(0, |close| close + 1);
        }
        let literal = str::from_utf8(&rest[..length]).ok().filter(|_| length <= MAX_DIGITS);
        let bits = literal.and_then(|literal| float_bits(literal, kind));
        let bits = bits.ok_or_else(|| self.expected(&format!("a constant of type {}", kind.name())))?;
        self.advance(length);
        Ok(match u64::try_from(bits) {
            Ok(bits) => TermKind::Scalar(bits),
            Err(_) => TermKind::Wide([0, 32, 64, 96].map(|shift| (bits >> shift) as u32).into()),
        })
    }
}

fn float_bits(literal: &str, kind: FloatKind) -> Option<u128> {
    let pattern = |digits: &str, of: FloatKind| {
        u128::from_str_radix(digits, 16).ok().filter(|bits| of == kind && bits.unbounded_shr(kind.bits()) == 0)
    };
    match literal.as_bytes() {
        [b'f', b'0', b'x', ..] => pattern(&literal[3..], kind),
        [b'0', b'x', b'H', ..] => pattern(&literal[3..], FloatKind::Half),
        [b'0', b'x', b'R', ..] => pattern(&literal[3..], FloatKind::BFloat),
        // The lower half comes first.
        [b'0', b'x', b'L', ..] => pattern(&literal[3..], FloatKind::Quad).map(|bits| bits.rotate_left(64)),
        [b'0', b'x', ..] if let Ok(bits) = u64::from_str_radix(&literal[2..], 16) => Some(from_double(bits, kind)),
        [sign @ (b'+' | b'-'), b'a'..=b'z', ..] => special(*sign == b'-', &literal[1..], kind),
        [b'+' | b'-' | b'0'..=b'9', ..] => match (kind, literal.parse::<f64>()) {
            (FloatKind::Double, Ok(number)) => Some(number.to_bits().into()),
            (FloatKind::Single, Ok(_)) => Some(literal.parse::<f32>().ok()?.to_bits().into()),
            (_, Ok(number)) if number == 0.0 && kind != FloatKind::Quad => Some(from_double(number.to_bits(), kind)),
            (FloatKind::Half, _) => parse::<Half>(literal),
            (FloatKind::BFloat, _) => parse::<BFloat>(literal),
            (FloatKind::Single, _) => parse::<Single>(literal),
            (FloatKind::Double, _) => parse::<Double>(literal),
            (FloatKind::Quad, _) => parse::<Quad>(literal),
        },
        _ => None,
    }
}

fn parse<F: Float>(literal: &str) -> Option<u128> {
    F::from_str_r(literal, Round::NearestTiesToEven).ok().map(|parsed| parsed.value.to_bits())
}

/// An infinity or a NaN, after its sign.
fn special(negative: bool, name: &str, kind: FloatKind) -> Option<u128> {
    let quiet = 1 << (kind.fraction_bits() - 1);
    let payload = |prefix: &str| {
        u128::from_str_radix(name.strip_prefix(prefix)?.strip_suffix(')')?, 16).ok().filter(|&payload| payload < quiet)
    };
    let fraction = match name {
        "inf" => 0,
        "qnan" | "nan" => quiet,
        _ => payload("nan(0x").map(|payload| payload | quiet).or(payload("snan(0x").filter(|&payload| payload != 0))?,
    };
    Some(non_finite(negative, fraction, kind))
}

fn non_finite(negative: bool, fraction: u128, kind: FloatKind) -> u128 {
    let sign = 1 << (kind.bits() - 1);
    (if negative { sign } else { 0 }) | (sign - (1 << kind.fraction_bits())) | fraction
}

/// Rounds a double to another format. A NaN keeps its leading bits, and does not become quiet.
fn from_double(bits: u64, kind: FloatKind) -> u128 {
    fn convert<F: Float>(double: Double) -> u128
    where
        Double: FloatConvert<F>,
    {
        double.convert(&mut false).value.to_bits()
    }
    let double = Double::from_bits(bits.into());
    match kind {
        _ if double.is_nan() => {
            let fraction = u128::from(bits << 12) << 64 >> (128 - kind.fraction_bits());
            non_finite(double.is_negative(), fraction.max(1), kind)
        }
        FloatKind::Half => convert::<Half>(double),
        FloatKind::BFloat => convert::<BFloat>(double),
        FloatKind::Single => (f64::from_bits(bits) as f32).to_bits().into(),
        FloatKind::Double => bits.into(),
        FloatKind::Quad => convert::<Quad>(double),
    }
}
