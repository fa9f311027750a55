//! The matrix instructions, MFMA and WMMA, and where their elements lie among a wave's lanes.
//!
//! Each computes `D = A * B + C` for some blocks side by side, with `A` of `size` by `depth`. See "General input and
//! output layout" in the CDNA3 manual, and "Matrix Element Storage in VGPRs" in the RDNA manuals.

use super::Isa::*;
use super::narrow;
use super::{Cell, Generation, Isa, Key, NO, Opcodes, key, only, since, until};
use crate::float::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Float(Format),
    /// An `f32` of which only the upper 19 bits count.
    Truncated,
    /// Of this many bits.
    Integer(u32),
}

impl Element {
    pub fn width(self) -> u32 {
        match self {
            Self::Float(format) => format.width(),
            Self::Truncated => 32,
            Self::Integer(width) => width,
        }
    }
}

#[derive(Debug)]
pub struct MatrixOpcode {
    /// Its name is only the part that gives the factors' type.
    pub key: Key,
    pub size: usize,
    pub depth: usize,
    pub blocks: usize,
    pub factors: [Element; 2],
    /// How long it occupies the matrix unit, in passes of four cycles: on gfx90a or gfx11, and on their successors.
    passes: [u64; 2],
    pub sum: Element,
    /// Whether the instruction's fields choose each factor's type, from [`CHOSEN_FACTORS`].
    pub chooses_factors: bool,
}

const F16: Element = Element::Float(Format::F16);
const BF16: Element = Element::Float(Format::BF16);
const F32: Element = Element::Float(Format::F32);
const F64: Element = Element::Float(Format::F64);
const FP8: Element = Element::Float(narrow::FP8);
const BF8: Element = Element::Float(narrow::BF8);
const I4: Element = Element::Integer(4);
const I8: Element = Element::Integer(8);

/// By the value of `cbsz` for `A`, and of `blgp` for `B` (CDNA4 ISA, "8-bit and Smaller Matrix Operations and Layouts").
pub const CHOSEN_FACTORS: [Format; 5] = [Format::E4M3, Format::E5M2, Format::E2M3, Format::E3M2, Format::E2M1];

/// How many steps of a line share one scale (CDNA4 ISA, "Block Scaled Matrices").
const SCALED_STEPS: usize = 32;

const fn row(name: &'static str, opcodes: Opcodes, shape: [usize; 3], of: Element, passes: [u64; 2]) -> MatrixOpcode {
    let sum = match of {
        Element::Integer(_) => Element::Integer(32),
        Element::Float(Format::F64) => F64,
        _ => F32,
    };
    let [size, depth, blocks] = shape;
    MatrixOpcode { key: key(name, opcodes), size, depth, blocks, factors: [of; 2], passes, sum, chooses_factors: false }
}

/// The shape is the size, the depth and the blocks.
const fn mfma(name: &'static str, opcode: Cell, shape: [usize; 3], of: Element, passes: [u64; 2]) -> MatrixOpcode {
    row(name, [since(Gfx908, opcode), NO, NO, NO], shape, of, passes)
}

const fn wmma(name: &'static str, [gfx11, gfx12]: [Cell; 2], of: Element, passes: [u64; 2]) -> MatrixOpcode {
    row(name, [NO, NO, gfx11, gfx12], [16, 16, 1], of, passes)
}

pub const ROWS: &[MatrixOpcode] = &[
    mfma("f32", 64, [32, 1, 2], F32, [16; 2]),
    mfma("f32", 65, [16, 1, 4], F32, [8; 2]),
    mfma("f32", 66, [4, 1, 16], F32, [2; 2]),
    mfma("f32", 68, [32, 2, 1], F32, [16; 2]),
    mfma("f32", 69, [16, 4, 1], F32, [8; 2]),
    mfma("xf32", only(Gfx942, 62), [16, 8, 1], Element::Truncated, [4; 2]),
    mfma("xf32", only(Gfx942, 63), [32, 4, 1], Element::Truncated, [8; 2]),
    mfma("f64", since(Gfx90a, 110), [16, 4, 1], F64, [8; 2]),
    mfma("f64", since(Gfx90a, 111), [4, 4, 4], F64, [4; 2]),
    mfma("f16", 72, [32, 4, 2], F16, [16; 2]),
    mfma("f16", 73, [16, 4, 4], F16, [8; 2]),
    mfma("f16", 74, [4, 4, 16], F16, [2; 2]),
    mfma("f16", 76, [32, 8, 1], F16, [16, 8]),
    mfma("f16", 77, [16, 16, 1], F16, [8, 4]),
    mfma("f16", only(Gfx950, 84), [16, 32, 1], F16, [4; 2]),
    mfma("f16", only(Gfx950, 85), [32, 16, 1], F16, [8; 2]),
    mfma("bf16", until(Gfx90a, 104), [32, 2, 2], BF16, [16; 2]),
    mfma("bf16", until(Gfx90a, 105), [16, 2, 4], BF16, [8; 2]),
    mfma("bf16", until(Gfx90a, 107), [4, 2, 16], BF16, [2; 2]),
    mfma("bf16", until(Gfx90a, 108), [32, 4, 1], BF16, [16; 2]),
    mfma("bf16", until(Gfx90a, 109), [16, 8, 1], BF16, [8; 2]),
    mfma("bf16_1k", only(Gfx90a, 99), [32, 4, 2], BF16, [16; 2]),
    mfma("bf16_1k", only(Gfx90a, 100), [16, 4, 4], BF16, [8; 2]),
    mfma("bf16_1k", only(Gfx90a, 101), [4, 4, 16], BF16, [2; 2]),
    mfma("bf16_1k", only(Gfx90a, 102), [32, 8, 1], BF16, [16; 2]),
    mfma("bf16_1k", only(Gfx90a, 103), [16, 16, 1], BF16, [8; 2]),
    mfma("bf16", since(Gfx942, 93), [32, 4, 2], BF16, [16; 2]),
    mfma("bf16", since(Gfx942, 94), [16, 4, 4], BF16, [8; 2]),
    mfma("bf16", since(Gfx942, 95), [4, 4, 16], BF16, [2; 2]),
    mfma("bf16", since(Gfx942, 96), [32, 8, 1], BF16, [8; 2]),
    mfma("bf16", since(Gfx942, 97), [16, 16, 1], BF16, [4; 2]),
    mfma("bf16", only(Gfx950, 53), [16, 32, 1], BF16, [4; 2]),
    mfma("bf16", only(Gfx950, 55), [32, 16, 1], BF16, [8; 2]),
    mfma("i8", 80, [32, 4, 2], I8, [16; 2]),
    mfma("i8", 81, [16, 4, 4], I8, [8; 2]),
    mfma("i8", 82, [4, 4, 16], I8, [2; 2]),
    mfma("i8", until(Gfx90a, 84), [32, 8, 1], I8, [16; 2]),
    mfma("i8", until(Gfx90a, 85), [16, 16, 1], I8, [8; 2]),
    mfma("i8", since(Gfx942, 86), [32, 16, 1], I8, [8; 2]),
    mfma("i8", since(Gfx942, 87), [16, 32, 1], I8, [4; 2]),
    mfma("i8", only(Gfx950, 54), [16, 64, 1], I8, [4; 2]),
    mfma("i8", only(Gfx950, 56), [32, 32, 1], I8, [8; 2]),
    mfma("bf8_bf8", since(Gfx942, 112), [16, 32, 1], BF8, [4; 2]),
    mfma("bf8_fp8", since(Gfx942, 113), [16, 32, 1], BF8, [4; 2]).times(FP8),
    mfma("fp8_bf8", since(Gfx942, 114), [16, 32, 1], FP8, [4; 2]).times(BF8),
    mfma("fp8_fp8", since(Gfx942, 115), [16, 32, 1], FP8, [4; 2]),
    mfma("bf8_bf8", since(Gfx942, 116), [32, 16, 1], BF8, [8; 2]),
    mfma("bf8_fp8", since(Gfx942, 117), [32, 16, 1], BF8, [8; 2]).times(FP8),
    mfma("fp8_bf8", since(Gfx942, 118), [32, 16, 1], FP8, [8; 2]).times(BF8),
    mfma("fp8_fp8", since(Gfx942, 119), [32, 16, 1], FP8, [8; 2]),
    MatrixOpcode { chooses_factors: true, ..mfma("f8f6f4", only(Gfx950, 45), [16, 128, 1], FP8, [4; 2]) },
    MatrixOpcode { chooses_factors: true, ..mfma("f8f6f4", only(Gfx950, 46), [32, 64, 1], FP8, [8; 2]) },
    wmma("f16", [64; 2], F16, [8, 4]),
    wmma("bf16", [65; 2], BF16, [8, 4]),
    MatrixOpcode { sum: F16, ..wmma("f16", [66; 2], F16, [8, 4]) },
    MatrixOpcode { sum: BF16, ..wmma("bf16", [67; 2], BF16, [8, 4]) },
    wmma("iu8", [68; 2], I8, [8, 2]),
    wmma("iu4", [69; 2], I4, [4, 2]),
    wmma("fp8_fp8", [NO, 70], FP8, [2; 2]),
    wmma("fp8_bf8", [NO, 71], FP8, [2; 2]).times(BF8),
    wmma("bf8_fp8", [NO, 72], BF8, [2; 2]).times(FP8),
    wmma("bf8_bf8", [NO, 73], BF8, [2; 2]),
    MatrixOpcode { depth: 32, ..wmma("iu4", [NO, 74], I4, [2; 2]) },
];

pub fn find(isa: Isa, opcode: u64) -> Option<&'static MatrixOpcode> {
    ROWS.iter().find(|row| row.key.is(isa, opcode))
}

impl MatrixOpcode {
    const fn times(self, second: Element) -> Self {
        MatrixOpcode { factors: [self.factors[0], second], ..self }
    }

    pub fn name(&self, isa: Isa) -> String {
        let &MatrixOpcode { size, depth, blocks, .. } = self;
        let unit = if isa.generation().is_rdna() { "wmma" } else { "mfma" };
        let sum = match self.sum {
            BF16 => "bf16".into(),
            Element::Integer(width) => format!("i{width}"),
            sum => format!("f{}", sum.width()),
        };
        let between = match (isa, blocks) {
            (Gfx908 | Gfx90a, _) => String::new(),
            (_, 1) => "_".into(),
            _ => format!("_{blocks}b_"),
        };
        format!("v_{unit}_{sum}_{size}x{size}x{depth}{between}{}", self.key.names)
    }

    pub fn passes(&self, isa: Isa, factors: [Element; 2]) -> u64 {
        let is_larger_double = self.sum == F64 && self.blocks == 1;
        let chose_bytes = self.chooses_factors && factors.iter().any(|factor| factor.width() == 8);
        // CDNA4 ISA, the table "MFMA VALU Opcodes".
        let is_halved = isa == Gfx950 && (is_larger_double || chose_bytes);
        self.passes[usize::from(matches!(isa, Gfx942 | Gfx950 | Gfx1200))] << u32::from(is_halved)
    }
}

/// A lane, and an item there. Items of an element's width fill its registers from the lowest bits up.
pub type Slot = (usize, usize);

/// Where one instruction keeps its matrices.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub opcode: &'static MatrixOpcode,
    pub generation: Generation,
    pub wave_size: usize,
}

impl Layout {
    /// gfx11 wants the whole of `A` and `B` in every 16 lanes.
    pub fn repeats_factors(self) -> bool {
        self.generation == Generation::Gfx11
    }

    /// How many elements of `A` a lane holds: at least a register's worth.
    fn run(self) -> usize {
        let &MatrixOpcode { size, depth, blocks, factors, .. } = self.opcode;
        let share = if self.repeats_factors() { depth } else { blocks * size * depth / self.wave_size };
        share.max(32 / factors[0].width() as usize)
    }

    pub fn factor_registers(self, element: Element) -> u16 {
        (self.run() as u32 * element.width() / 32) as u16
    }

    /// The bits from one item of `C` or `D` to the next. gfx11 gives a 16-bit one half of a register of its own.
    pub fn sum_stride(self) -> u32 {
        if self.repeats_factors() { 32 } else { self.opcode.sum.width() }
    }

    pub fn sum_registers(self) -> u16 {
        let &MatrixOpcode { size, blocks, .. } = self.opcode;
        ((blocks * size * size / self.wave_size) as u32 * self.sum_stride() / 32) as u16
    }

    /// `A[line][step]` or `B[step][line]`. gfx12's manual numbers the steps in another order, alike for both.
    pub fn factor(self, element: Element, block: usize, line: usize, step: usize) -> Slot {
        let &MatrixOpcode { size, depth, blocks, chooses_factors, .. } = self.opcode;
        // A lane's 32 bytes are 16 from each half of the steps: `input_loc` in rocjitsu, AMD's emulator.
        let halves = if chooses_factors && element.width() == 8 { 2 } else { 1 };
        let run = self.run() / halves;
        let half = step / (depth / halves);
        let step = step % (depth / halves);
        (line + size * (block + blocks * (step / run)), half * run + step % run)
    }

    /// The lane that has the scale of `A[line][step]` or `B[step][line]`.
    pub fn scale_lane(self, line: usize, step: usize) -> usize {
        line + self.opcode.size * (step / SCALED_STEPS)
    }

    /// `C[row][column]` or `D[row][column]`.
    pub fn sum(self, block: usize, row: usize, column: usize) -> Slot {
        let &MatrixOpcode { size, sum, .. } = self.opcode;
        let groups = self.wave_size / size;
        let (group, item) = match self.generation {
            Generation::Gfx11 => (row % groups, row / groups),
            Generation::Gfx12 if groups == 2 => (row / 8, row % 8),
            Generation::Gfx12 => (row / 8 + row / 4 % 2 * 2, row % 4),
            // The manual's formula, with its blocks next to each other, holds for every other shape.
            _ if sum == F64 && size == 4 => (row * 4 + block, 0),
            _ => {
                // Bands of rows are dealt out to the groups of lanes in turn.
                let height = if sum == F64 { 1 } else { 4 };
                let band = (block * size + row) / height;
                (band % groups, band / groups * height + row % height)
            }
        };
        (group * size + column, item)
    }
}
