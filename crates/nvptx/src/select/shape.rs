//! How a scalar or vector lies in registers.
//!
//! - An integer takes a register for each 64 bits or part of them.
//! - A vector of 8- or 16-bit lanes takes one for each 32 bits or part of them.
//! - Any other vector takes what its lanes would.
//!
//! Each register is of the narrowest class that holds its bits, and what lies above them is junk. An aggregate's
//! registers are its members', in order.

use warpsmith_ir::{Type, Types};

use crate::legality::packed_lanes;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Shape {
    pub bits: u32,
    /// No register straddles a multiple of this many bits.
    unit: u32,
    /// The most bits in one register.
    chunk: u32,
}

/// One register of a shape.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub index: u32,
    pub start: u32,
    pub bits: u32,
}

impl Shape {
    #[inline]
    pub fn of(types: &Types, ty: Type) -> Self {
        let lane = types.lane_bits(ty);
        let bits = lane * ty.lanes();
        if ty.is_vector() && packed_lanes(ty.element()) > 1 {
            Self::even(bits, 32)
        } else {
            Self { bits, unit: lane, chunk: 64 }
        }
    }

    /// `bits` in registers of `chunk` bits each.
    pub fn even(bits: u32, chunk: u32) -> Self {
        Self { bits, unit: bits, chunk }
    }

    #[inline]
    pub fn is_single(self) -> bool {
        self.bits == self.unit && self.bits <= self.chunk
    }

    #[inline]
    pub fn count(self) -> u32 {
        if self.is_single() { 1 } else { self.bits / self.unit * self.unit.div_ceil(self.chunk) }
    }

    /// The register that holds bit `offset`.
    #[inline]
    pub fn part_at(self, offset: u32) -> Part {
        if self.is_single() {
            return Part { index: 0, start: 0, bits: self.bits };
        }
        let unit = offset / self.unit;
        let within = offset % self.unit / self.chunk;
        Part {
            index: unit * self.unit.div_ceil(self.chunk) + within,
            start: unit * self.unit + within * self.chunk,
            bits: self.chunk.min(self.unit - within * self.chunk),
        }
    }

    pub fn parts(self) -> impl Iterator<Item = Part> {
        let next =
            move |part: &Part| Some(part.start + part.bits).filter(|&end| end < self.bits).map(|end| self.part_at(end));
        std::iter::successors(Some(self.part_at(0)), next)
    }
}
