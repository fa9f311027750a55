//! Sets of registers.

use std::ops::{BitAnd, BitOr, BitOrAssign, Shr, Sub};

use super::Physical;

/// A set of the registers of one file.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Registers([u128; 2]);

impl Registers {
    pub const ALL: Self = Self([u128::MAX; 2]);

    pub fn of(numbers: impl IntoIterator<Item = u32>) -> Self {
        numbers.into_iter().fold(Self::default(), |set, number| set | Self::only(number))
    }

    #[inline]
    pub fn only(number: u32) -> Self {
        Self([0, 1].map(|half| u128::from(number / 128 == half) << (number % 128)))
    }

    /// For a number below 256.
    #[inline]
    pub fn insert(&mut self, number: u32) {
        self.0[number as usize / 128] |= 1 << (number % 128);
    }

    pub fn below(count: u32) -> Self {
        Self([!u128::MAX.unbounded_shl(count), !u128::MAX.unbounded_shl(count.saturating_sub(128))])
    }

    /// For a step of 1, 2 or 4.
    pub fn multiples_of(step: u32) -> Self {
        const PATTERNS: [u128; 3] = [u128::MAX, u128::MAX / 3, u128::MAX / 15];
        Self([PATTERNS[step.ilog2() as usize]; 2])
    }

    pub fn contains(self, number: u32) -> bool {
        self.0.get(number as usize / 128).is_some_and(|half| half >> (number % 128) & 1 == 1)
    }

    pub fn len(self) -> u32 {
        self.0[0].count_ones() + self.0[1].count_ones()
    }

    /// The multiples of `align` at which `width` consecutive registers of the set start.
    pub fn windows(self, width: u32, align: u32) -> Self {
        (0..width).fold(Self::multiples_of(align), |starts, index| starts & self >> index)
    }

    pub fn lowest(self) -> Option<u32> {
        match self.0 {
            [0, 0] => None,
            [0, high] => Some(128 + high.trailing_zeros()),
            [low, _] => Some(low.trailing_zeros()),
        }
    }

    /// One more than the highest.
    pub fn end(self) -> u32 {
        if self.0[1] == 0 { 128 - self.0[0].leading_zeros() } else { 256 - self.0[1].leading_zeros() }
    }

    pub fn numbers(mut self) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || self.lowest().inspect(|&lowest| self = self - Self::only(lowest)))
    }
}

impl BitOr for Registers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }
}

impl BitOrAssign for Registers {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for Registers {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self([self.0[0] & other.0[0], self.0[1] & other.0[1]])
    }
}

impl Sub for Registers {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self([0, 1].map(|half| self.0[half] & !other.0[half]))
    }
}

/// Lowers each number by less than 128.
impl Shr<u32> for Registers {
    type Output = Self;

    fn shr(self, count: u32) -> Self {
        Self([self.0[0] >> count | self.0[1].unbounded_shl(128 - count), self.0[1] >> count])
    }
}

/// A set of SGPRs and VGPRs.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Clobbers {
    pub scalars: Registers,
    pub vectors: Registers,
}

impl Clobbers {
    pub fn contains(self, register: Physical) -> bool {
        let set = if register.is_vector() { self.vectors } else { self.scalars };
        !register.is_agpr() && set.contains(register.number())
    }
}

impl BitOr for Clobbers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { scalars: self.scalars | other.scalars, vectors: self.vectors | other.vectors }
    }
}

impl FromIterator<Physical> for Clobbers {
    fn from_iter<I: IntoIterator<Item = Physical>>(registers: I) -> Self {
        let mut this = Self::default();
        for register in registers {
            *if register.is_vector() { &mut this.vectors } else { &mut this.scalars } |=
                Registers::only(register.number());
        }
        this
    }
}
