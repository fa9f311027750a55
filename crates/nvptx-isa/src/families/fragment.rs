//! What the matrix instructions share: shapes, element types, and how a matrix is dealt out to the lanes of a warp.

use std::fmt;

use crate::name::{Name, Word, decimal};
use crate::signature::{F16X2, F32, F64, I32, Slot};

pub(super) const LAYOUTS: &[Word] = &[".row", ".col"];

/// The sizes in `D = A * B + C`: A is `m` by `k`, B is `k` by `n`, and C and D are `m` by `n`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
}

impl Shape {
    /// Reads a word like `.m16n8k32`. Each instruction has few shapes, and checks that this is one of them.
    pub fn parse(name: &mut Name<'_>) -> Option<Self> {
        name.read(|word| {
            let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            let size = |digits| decimal(digits).filter(|&size| size <= 256);
            Some(Self { m: size(m)?, n: size(n)?, k: size(k)? })
        })
    }

    pub fn sizes(self) -> (u32, u32, u32) {
        (self.m, self.n, self.k)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".m{}n{}k{}", self.m, self.n, self.k)
    }
}

/// Element types that the instructions treat alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Bit,
    Int4,
    Int8,
    Int32,
    Float4,
    Float6,
    Float8,
    Half,
    BFloat,
    TensorFloat,
    Single,
    Double,
}

/// The type of a matrix's elements. It displays as its modifier.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Element {
    pub word: Word,
    pub class: Class,
}

impl Element {
    pub const F16: Self = Self { word: ".f16", class: Class::Half };
    const F32: Self = Self { word: ".f32", class: Class::Single };
    const S32: Self = Self { word: ".s32", class: Class::Int32 };

    pub fn parse(name: &mut Name<'_>) -> Option<Self> {
        const CLASSES: &[(&[Word], Class)] = &[
            (&[".f16"], Class::Half),
            (&[".f32"], Class::Single),
            (&[".bf16"], Class::BFloat),
            (&[".tf32"], Class::TensorFloat),
            (&[".f64"], Class::Double),
            (&[".e4m3", ".e5m2"], Class::Float8),
            (&[".e3m2", ".e2m3"], Class::Float6),
            (&[".e2m1"], Class::Float4),
            (&[".s32"], Class::Int32),
            (&[".s8", ".u8"], Class::Int8),
            (&[".s4", ".u4"], Class::Int4),
            (&[".b1"], Class::Bit),
        ];
        CLASSES.iter().find_map(|&(words, class)| Some(Self { word: name.one_of(words)?, class }))
    }

    pub fn bits(self) -> u32 {
        match self.class {
            Class::Bit => 1,
            Class::Int4 | Class::Float4 => 4,
            Class::Float6 => 6,
            Class::Int8 | Class::Float8 => 8,
            Class::Half | Class::BFloat => 16,
            Class::Int32 | Class::TensorFloat | Class::Single => 32,
            Class::Double => 64,
        }
    }

    /// The type of a register that holds such elements.
    pub fn slot(self) -> Slot {
        match self.class {
            Class::Half => F16X2,
            Class::Single => F32,
            Class::Double => F64,
            _ => I32,
        }
    }

    /// The only type in which products of this one can be summed; `None` where there is a choice, or no product.
    pub fn accumulator(self) -> Option<Self> {
        match self.class {
            Class::Bit | Class::Int4 | Class::Int8 => Some(Self::S32),
            Class::BFloat | Class::TensorFloat => Some(Self::F32),
            Class::Double => Some(self),
            _ => None,
        }
    }

    /// Whether products of halves and smaller floats can be summed in this type.
    pub fn is_float_accumulator(self) -> bool {
        matches!(self.class, Class::Half | Class::Single)
    }

    /// Each lane's registers for a matrix of this many elements.
    pub fn registers(self, elements: u32) -> u32 {
        registers(elements, self.bits())
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word)
    }
}

/// Each lane's registers for a matrix whose elements take `bits` each, dealt evenly to 32 lanes.
pub(super) fn registers(elements: u32, bits: u32) -> u32 {
    elements * bits / (32 * bits.max(32))
}

/// The operation that stands in for multiplication in a matrix of bits.
pub(super) fn bit_operation(name: &mut Name<'_>) -> Word {
    name.one_of(&[".xor.popc", ".and.popc"]).unwrap_or("")
}
