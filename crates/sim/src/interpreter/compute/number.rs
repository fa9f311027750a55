//! Whole numbers with room to spare, so that each operation is written once, as in mathematics, and then cut to width.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use num_bigint::{BigInt, Sign};

use crate::bits::low_mask;
use crate::interpreter::word::Word;

/// For lanes of up to 64 bits. Only an unsigned product can reach the sign bit, and its bits are still right.
pub type Narrow = Wrapping<i128>;

pub trait Integer:
    Clone
    + Ord
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Neg<Output = Self>
    + Not<Output = Self>
    + Shl<usize, Output = Self>
    + Shr<usize, Output = Self>
{
    fn of(number: u128) -> Self;

    /// The unsigned number in one lane.
    fn read(words: &[Word]) -> Self;

    /// Fills one lane with the lowest `width` bits.
    fn write(self, width: u32, is_poison: bool, words: &mut [Word]);

    /// The lowest 128 bits of a number that is not negative.
    fn low_bits(&self) -> u128;

    /// The bits that a number that is not negative needs.
    fn bit_length(&self) -> u32;

    fn population(&self) -> u32;

    #[inline]
    fn bool(holds: bool) -> Self {
        Self::of(holds.into())
    }

    #[inline]
    fn power_of_two(exponent: u32) -> Self {
        Self::of(1) << exponent as usize
    }

    #[inline]
    fn is_zero(&self) -> bool {
        *self == Self::of(0)
    }

    #[inline]
    fn is_negative(&self) -> bool {
        *self < Self::of(0)
    }

    /// The lowest `width` bits, as a signed or an unsigned number.
    #[inline]
    fn wrap(&self, width: u32, signed: bool) -> Self {
        let low = self.clone() & (Self::power_of_two(width) - Self::of(1));
        if signed { (low ^ Self::power_of_two(width - 1)) - Self::power_of_two(width - 1) } else { low }
    }

    #[inline]
    fn fits(&self, width: u32, signed: bool) -> bool {
        self.wrap(width, signed) == *self
    }

    /// The nearest number that fits.
    fn saturate(self, width: u32, signed: bool) -> Self {
        let least = if signed { -Self::power_of_two(width - 1) } else { Self::of(0) };
        self.clamp(least.clone(), least + Self::power_of_two(width) - Self::of(1))
    }
}

impl Integer for Narrow {
    #[inline]
    fn of(number: u128) -> Self {
        Wrapping(number as i128)
    }

    #[inline]
    fn read(words: &[Word]) -> Self {
        Wrapping(words.first().map_or(0, |word| word.bits.into()))
    }

    #[inline]
    fn write(self, width: u32, is_poison: bool, words: &mut [Word]) {
        words[0] = Word::new(self.0 as u64 & low_mask(width)).poisoned_if(is_poison);
    }

    #[inline]
    fn low_bits(&self) -> u128 {
        self.0 as u128
    }

    fn bit_length(&self) -> u32 {
        i128::BITS - self.0.leading_zeros()
    }

    fn population(&self) -> u32 {
        self.0.count_ones()
    }
}

impl Integer for BigInt {
    fn of(number: u128) -> Self {
        number.into()
    }

    fn read(words: &[Word]) -> Self {
        BigInt::new(Sign::Plus, words.iter().flat_map(|word| [word.bits as u32, (word.bits >> 32) as u32]).collect())
    }

    fn write(self, width: u32, is_poison: bool, words: &mut [Word]) {
        let unsigned = self.wrap(width, false);
        let mut digits = unsigned.iter_u64_digits();
        words.fill_with(|| Word::new(digits.next().unwrap_or(0)).poisoned_if(is_poison));
    }

    fn low_bits(&self) -> u128 {
        self.iter_u64_digits().zip([0, 64]).map(|(digit, shift)| u128::from(digit) << shift).sum()
    }

    fn bit_length(&self) -> u32 {
        self.bits() as u32
    }

    fn population(&self) -> u32 {
        self.magnitude().count_ones() as u32
    }
}
