//! What each arithmetic opcode computes, and which units can do it. The numbers are Evergreen's.

use std::f64::consts::TAU;

use crate::float::{Format, Rounding};

/// Where an opcode can run, on the processors with five slots. Cayman spreads the last two over its four.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Any,
    Vector,
    /// The transcendental unit, though any of Cayman's slots will do.
    Conversion,
    /// The transcendental unit, or Cayman's first three slots.
    Transcendental,
    /// The transcendental unit, or all of Cayman's slots.
    Multiplier,
}

#[derive(Clone, Copy)]
pub enum Meaning {
    Compute(fn([u32; 3]) -> u32),
    /// Sets the predicate or the mask of lanes.
    Test(fn([u32; 3]) -> bool),
    /// A product that is summed over the four vector slots.
    Dot(fn([u32; 3]) -> u32),
    SetIndex,
    Barrier,
    /// An operation on the local data share, by its number.
    Lds(u32),
}

#[derive(Clone, Copy)]
pub struct Opcode {
    pub sources: usize,
    pub unit: Unit,
    pub meaning: Meaning,
}

/// A row that computes on operands read as `$ty`, and gives anything that [`Word`] can store.
macro_rules! row {
    ($unit:ident, $ty:ty, |$($name:ident),*| $body:expr) => { row!($unit, Compute, $ty, |$($name),*| Word::bits($body)) };
    ($unit:ident, $meaning:ident, $ty:ty, |$($name:ident),*| $body:expr) => {
        Opcode {
            sources: [$(stringify!($name)),*].len(),
            unit: Unit::$unit,
            meaning: Meaning::$meaning(|operands| {
                let [$($name,)* ..] = operands.map(<$ty as Word>::of);
                $body
            }),
        }
    };
}

trait Word {
    fn of(bits: u32) -> Self;
    fn bits(self) -> u32;
}

macro_rules! words {
    ($($ty:ty: $of:expr, $bits:expr;)*) => {$(
        impl Word for $ty {
            fn of(bits: u32) -> Self { $of(bits) }
            fn bits(self) -> u32 { $bits(self) }
        }
    )*};
}

words! {
    u32: u32::from, u32::from;
    i32: u32::cast_signed, i32::cast_unsigned;
    f32: f32::from_bits, f32::to_bits;
    // The approximations are computed in double precision and rounded.
    f64: |bits| f64::from(f32::from_bits(bits)), |number| (number as f32).to_bits();
    bool: |bits| bits != 0, |holds| u32::from(holds).wrapping_neg();
}

const LOW_24: u32 = (1 << 24) - 1;

/// Direct3D 9's product, in which zero times anything is zero.
fn legacy_product(a: f32, b: f32) -> f32 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// Ignores a NaN, and puts -0 below +0.
fn extreme(a: f32, b: f32, wanted: std::cmp::Ordering) -> f32 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b) == wanted { a } else { b }
}

fn one_if(holds: bool) -> f32 {
    u8::from(holds).into()
}

fn finite(number: f64) -> f64 {
    number.clamp(f32::MIN.into(), f32::MAX.into())
}

fn signed_24(bits: u32) -> u32 {
    (bits.cast_signed() << 8 >> 8).cast_unsigned()
}

/// A field's bits at the top of a word, and how far down they belong; `None` if it is empty.
fn bit_field(bits: u32, offset: u32, width: u32) -> Option<(u32, u32)> {
    let width = (width % 32).min(32 - offset % 32);
    let offset = offset % 32;
    (width > 0).then(|| (bits << (32 - offset - width), 32 - width))
}

/// The opcodes with at most two sources.
pub fn binary(number: u32) -> Option<Opcode> {
    use std::cmp::Ordering::{Greater, Less};
    Some(match number {
        0x00 => row!(Any, f32, |a, b| a + b),
        0x01 => row!(Any, f32, |a, b| legacy_product(a, b)),
        0x02 => row!(Any, f32, |a, b| a * b),
        0x03 => row!(Any, f32, |a, b| if a > b { a } else { b }),
        0x04 => row!(Any, f32, |a, b| if a < b { a } else { b }),
        0x05 => row!(Any, f32, |a, b| extreme(a, b, Greater)),
        0x06 => row!(Any, f32, |a, b| extreme(a, b, Less)),
        0x08 => row!(Any, f32, |a, b| one_if(a == b)),
        0x09 => row!(Any, f32, |a, b| one_if(a > b)),
        0x0A => row!(Any, f32, |a, b| one_if(a >= b)),
        0x0B => row!(Any, f32, |a, b| one_if(a != b)),
        0x0C => row!(Any, f32, |a, b| a == b),
        0x0D => row!(Any, f32, |a, b| a > b),
        0x0E => row!(Any, f32, |a, b| a >= b),
        0x0F => row!(Any, f32, |a, b| a != b),
        0x10 => row!(Any, f32, |a| a - a.floor()),
        0x11 => row!(Any, f32, |a| a.trunc()),
        0x12 => row!(Any, f32, |a| a.ceil()),
        0x13 => row!(Any, f32, |a| a.round_ties_even()),
        0x14 => row!(Any, f32, |a| a.floor()),
        0x15 => row!(Any, i32, |a, b| a >> (b & 31)),
        0x16 => row!(Any, u32, |a, b| a >> (b & 31)),
        0x17 => row!(Any, u32, |a, b| a << (b & 31)),
        0x19 => row!(Any, u32, |a| a),
        0x1E => row!(Any, Test, u32, |a, b| a > b),
        0x1F => row!(Any, Test, u32, |a, b| a >= b),
        0x20 => row!(Any, Test, f32, |a, b| a == b),
        0x21 => row!(Any, Test, f32, |a, b| a > b),
        0x22 => row!(Any, Test, f32, |a, b| a >= b),
        0x23 => row!(Any, Test, f32, |a, b| a != b),
        0x30 => row!(Any, u32, |a, b| a & b),
        0x31 => row!(Any, u32, |a, b| a | b),
        0x32 => row!(Any, u32, |a, b| a ^ b),
        0x33 => row!(Any, u32, |a| !a),
        0x34 => row!(Any, u32, |a, b| a.wrapping_add(b)),
        0x35 => row!(Any, u32, |a, b| a.wrapping_sub(b)),
        0x36 => row!(Any, i32, |a, b| a.max(b)),
        0x37 => row!(Any, i32, |a, b| a.min(b)),
        0x38 => row!(Any, u32, |a, b| a.max(b)),
        0x39 => row!(Any, u32, |a, b| a.min(b)),
        0x3A => row!(Any, i32, |a, b| a == b),
        0x3B => row!(Any, i32, |a, b| a > b),
        0x3C => row!(Any, i32, |a, b| a >= b),
        0x3D => row!(Any, i32, |a, b| a != b),
        0x3E => row!(Any, u32, |a, b| a > b),
        0x3F => row!(Any, u32, |a, b| a >= b),
        0x42 => row!(Any, Test, i32, |a, b| a == b),
        0x43 => row!(Any, Test, i32, |a, b| a > b),
        0x44 => row!(Any, Test, i32, |a, b| a >= b),
        0x45 => row!(Any, Test, i32, |a, b| a != b),
        0x50 => row!(Any, f32, |a| a as i32),
        0x51 => row!(Any, u32, |a| a.reverse_bits()),
        0x52 => row!(Any, u32, |a, b| u32::from(a.overflowing_add(b).1)),
        0x53 => row!(Any, u32, |a, b| u32::from(a < b)),
        0x54 => Opcode { sources: 0, unit: Unit::Any, meaning: Meaning::Barrier },
        0x5B => row!(Vector, u32, |a, b| signed_24(a).wrapping_mul(signed_24(b))),
        0x81 => row!(Transcendental, f64, |a| a.exp2()),
        0x83 => row!(Transcendental, f64, |a| a.log2()),
        0x84 => row!(Transcendental, f64, |a| finite(a.recip())),
        0x86 => row!(Transcendental, f64, |a| a.recip()),
        0x87 => row!(Transcendental, f64, |a| finite(a.sqrt().recip())),
        0x89 => row!(Transcendental, f64, |a| a.sqrt().recip()),
        0x8A => row!(Transcendental, f64, |a| a.sqrt()),
        0x8D => row!(Transcendental, f64, |turns| (turns * TAU).sin()),
        0x8E => row!(Transcendental, f64, |turns| (turns * TAU).cos()),
        0x8F | 0x91 => row!(Multiplier, u32, |a, b| a.wrapping_mul(b)),
        0x90 => row!(Multiplier, i32, |a, b| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        0x92 => row!(Multiplier, u32, |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        0x94 => row!(Transcendental, u32, |a| u32::MAX.checked_div(a).unwrap_or(u32::MAX)),
        0x9A => row!(Conversion, f32, |a| a as u32),
        0x9B => row!(Conversion, i32, |a| a as f32),
        0x9C => row!(Conversion, u32, |a| a as f32),
        0xA0 => row!(Vector, u32, |width, offset| ((1u32 << (width % 32)) - 1) << (offset % 32)),
        0xA2 => row!(Vector, f64, |a| Format::F16.round(a, Rounding::NearestEven) as u32),
        0xA3 => row!(Vector, u32, |a| Format::F16.to_f64(u64::from(a as u16))),
        0xAA => row!(Vector, u32, |a| a.count_ones()),
        0xAB => row!(Vector, u32, |a| if a == 0 { u32::MAX } else { a.leading_zeros() }),
        0xAC => row!(Vector, u32, |a| if a == 0 { u32::MAX } else { a.trailing_zeros() }),
        0xB2 => row!(Vector, u32, |a, b| ((u64::from(a & LOW_24) * u64::from(b & LOW_24)) >> 32) as u32),
        0xB5 => row!(Vector, u32, |a, b| (a & LOW_24).wrapping_mul(b & LOW_24)),
        0xBE => row!(Vector, Dot, f32, |a, b| legacy_product(a, b).bits()),
        0xBF => row!(Vector, Dot, f32, |a, b| (a * b).bits()),
        0xCC => Opcode { sources: 1, unit: Unit::Vector, meaning: Meaning::SetIndex },
        _ => return None,
    })
}

pub const FMA: u32 = 0x07;
pub const LDS: u32 = 0x11;

/// The opcodes with three sources.
pub fn ternary(number: u32) -> Option<Opcode> {
    Some(match number {
        0x04 => row!(Vector, u32, |a, b, c| bit_field(a, b, c).map_or(0, |(top, down)| top >> down)),
        0x05 => row!(Vector, u32, |a, b, c| bit_field(a, b, c).map_or(0, |(top, down)| top.cast_signed() >> down)),
        0x06 => row!(Vector, u32, |mask, a, b| mask & a | !mask & b),
        FMA => row!(Vector, f32, |a, b, c| a.mul_add(b, c)),
        0x08 => row!(Vector, u32, |a, b, c| signed_24(a).wrapping_mul(signed_24(b)).wrapping_add(c)),
        0x0C => row!(Vector, u32, |high, low, by| ((u64::from(high) << 32 | u64::from(low)) >> (by % 32)) as u32),
        0x10 => row!(Vector, u32, |a, b, c| (a & LOW_24).wrapping_mul(b & LOW_24).wrapping_add(c)),
        0x14 => row!(Any, f32, |a, b, c| legacy_product(a, b) + c),
        0x18 => row!(Any, f32, |a, b, c| a * b + c),
        0x19 => row!(Any, f32, |a, b, c| if a == 0.0 { b } else { c }),
        0x1A => row!(Any, f32, |a, b, c| if a > 0.0 { b } else { c }),
        0x1B => row!(Any, f32, |a, b, c| if a >= 0.0 { b } else { c }),
        0x1C => row!(Any, i32, |a, b, c| if a == 0 { b } else { c }),
        0x1D => row!(Any, i32, |a, b, c| if a > 0 { b } else { c }),
        0x1E => row!(Any, i32, |a, b, c| if a >= 0 { b } else { c }),
        _ => return None,
    })
}

/// The operations on the local data share. From 0x20 up they put a result in the queue.
pub fn lds(number: u32) -> Option<Opcode> {
    let sources = match number {
        0x32 | 0x36..=0x39 => 1,
        0x00..=0x0B | 0x0D | 0x12 | 0x13 | 0x20..=0x2B | 0x2D => 2,
        0x0C | 0x10 | 0x2C | 0x30 => 3,
        _ => return None,
    };
    Some(Opcode { sources, unit: Unit::Vector, meaning: Meaning::Lds(number) })
}
