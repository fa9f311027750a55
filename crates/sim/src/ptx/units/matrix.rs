//! The arithmetic of tensor cores, and how a warp's registers hold their matrices.
//!
//! Products are summed in double precision and rounded once, where the manual leaves order and rounding open. Every
//! sum of integers is exact that way.

use crate::bits::low_mask;
use crate::float::{Format, Rounding};
use crate::ptx::types::{Kind, Type};
use crate::ptx::{Lanes, WARP_SIZE};

/// A multiplicand has a row for each row or column of the result, and a column for each step along k.
pub struct Matrix {
    columns: usize,
    values: Vec<f64>,
}

/// What is summed for each pair of elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Term {
    Product,
    /// Doubles, whose products are not exact.
    FusedProduct,
    /// Of single bits.
    Xor,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Matrix { columns, values: vec![0.0; rows * columns] }
    }

    pub fn try_from_fn<E>(
        rows: usize,
        columns: usize,
        mut element: impl FnMut(usize, usize) -> Result<f64, E>,
    ) -> Result<Self, E> {
        let values = (0..rows * columns).map(|index| element(index / columns, index % columns));
        Ok(Matrix { columns, values: values.collect::<Result<_, E>>()? })
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    /// Adds the rows of `other` below.
    pub fn append(&mut self, other: Matrix) {
        self.values.extend(other.values);
    }

    pub fn scale(&mut self, factor: f64) {
        for value in &mut self.values {
            *value *= factor;
        }
    }

    /// Cuts each row into `blocks`, and multiplies each by the scale factor for its row and position.
    pub fn scale_blocks<E>(
        &mut self,
        blocks: usize,
        mut factor: impl FnMut(usize, usize) -> Result<f64, E>,
    ) -> Result<(), E> {
        for (index, block) in self.values.chunks_mut(self.columns / blocks).enumerate() {
            let factor = factor(index / blocks, index % blocks)?;
            for value in block.iter_mut() {
                *value *= factor;
            }
        }
        Ok(())
    }

    /// Adds the product of two multiplicands.
    pub fn accumulate(&mut self, a: &Matrix, b: &Matrix, term: Term) {
        let mut b_step = vec![0.0; self.columns];
        for k in 0..a.columns {
            for (column, value) in b_step.iter_mut().enumerate() {
                *value = b[(column, k)];
            }
            for (row, sums) in self.values.chunks_mut(self.columns).enumerate() {
                let a = a[(row, k)];
                let pairs = sums.iter_mut().zip(&b_step);
                match term {
                    Term::Product => {
                        for (sum, b) in pairs {
                            *sum += a * b;
                        }
                    }
                    Term::FusedProduct => {
                        for (sum, &b) in pairs {
                            *sum = a.mul_add(b, *sum);
                        }
                    }
                    Term::Xor => {
                        for (sum, b) in pairs {
                            *sum += (a - b).abs();
                        }
                    }
                }
            }
        }
    }
}

impl std::ops::Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline]
    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.values[row * self.columns + column]
    }
}

impl std::ops::IndexMut<(usize, usize)> for Matrix {
    #[inline]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.values[row * self.columns + column]
    }
}

/// The type of a matrix's elements, by its name in an instruction.
pub fn element_type(name: &str) -> Option<Type> {
    let float = |format: Format| Some(Type::new(Kind::Float(format), format.width()));
    match name {
        "e2m1" => float(Format::E2M1),
        "e2m3" => float(Format::E2M3),
        "e3m2" => float(Format::E3M2),
        "e4m3" => float(Format::E4M3),
        "e5m2" => float(Format::E5M2),
        "b1" => Some(Type::new(Kind::Unsigned, 1)),
        "s4" => Some(Type::new(Kind::Signed, 4)),
        "u4" => Some(Type::new(Kind::Unsigned, 4)),
        "f16" | "bf16" | "tf32" | "f32" | "f64" | "s8" | "u8" | "s32" => Type::parse(name),
        _ => None,
    }
}

/// The number in the low `ty.bits` bits. A `tf32` is at the top of those, and an `e2m1` in the middle of a byte.
#[inline]
pub fn value(ty: Type, bits: u64) -> f64 {
    let Some(format) = ty.format() else { return ty.number(bits) as f64 };
    let padding = match (format, ty.bits) {
        (Format::TF32, _) => 13,
        (Format::E2M1, 8) => 2,
        _ => 0,
    };
    format.to_f64(bits >> padding & low_mask(format.width()))
}

/// The bits of a sum in an accumulator.
#[inline]
pub fn rounded(ty: Type, sum: f64, saturates: bool) -> u64 {
    match ty.format() {
        Some(format) => format.round(sum, Rounding::NearestEven),
        None if saturates => ty.saturate(sum as i128) & low_mask(ty.bits),
        None => sum as i64 as u64 & low_mask(ty.bits),
    }
}

/// The format of the scale factors of the blocks of a matrix.
#[derive(Clone, Copy)]
pub enum Scale {
    Ue8m0,
    Ue4m3,
}

impl Scale {
    pub fn value(self, byte: u8) -> f64 {
        match self {
            Scale::Ue8m0 if byte == u8::MAX => f64::NAN,
            Scale::Ue8m0 => 2f64.powi(i32::from(byte) - 127),
            Scale::Ue4m3 => Format::E4M3.to_f64(Format::E4M3.abs(byte.into())),
        }
    }
}

/// Which element of a matrix each element of a lane's registers is.
#[derive(Clone, Copy)]
pub enum Layout {
    /// Each register is a tile of 8 rows, whose row `r` is in lanes `4r` to `4r + 3`. Tiles go down, then along.
    /// (PTX ISA 9.1, "Matrix Fragments for mma.m16n8k16" and its neighbours.)
    Multiplicand,
    /// The same with two elements of a tile in each lane, whatever their size.
    Accumulator,
    /// `wmma` leaves it open. Here the lanes hold the matrix in row-major order, repeated to fill their registers.
    Opaque,
}

/// A matrix in the registers of a warp.
#[derive(Clone, Copy)]
pub struct Fragment {
    pub layout: Layout,
    pub ty: Type,
    pub rows: usize,
    pub columns: usize,
    /// The elements in each lane.
    pub length: usize,
}

impl Fragment {
    pub fn new(layout: Layout, ty: Type, rows: usize, columns: usize) -> Self {
        Fragment { layout, ty, rows, columns, length: rows * columns / WARP_SIZE }
    }

    pub fn register_type(self) -> Type {
        if self.ty.bits == 64 { Type::B64 } else { Type::B32 }
    }

    fn per_register(self) -> usize {
        (self.register_type().bits / self.ty.bits) as usize
    }

    pub fn registers(self) -> usize {
        self.length / self.per_register()
    }

    /// The row and column of a lane's `index`th element.
    #[inline]
    pub fn place(self, lane: usize, index: usize) -> (usize, usize) {
        let run = match self.layout {
            Layout::Multiplicand => self.per_register(),
            Layout::Accumulator => 2,
            Layout::Opaque => {
                let position = lane * self.length + index;
                return (position / self.columns % self.rows, position % self.columns);
            }
        };
        let tile = index / run;
        let tiles_down = self.rows / 8;
        (tile % tiles_down * 8 + lane / 4, (tile / tiles_down * 4 + lane % 4) * run + index % run)
    }

    /// Calls `visit` with the place and the bits of each element of `registers`.
    pub fn unpack(self, registers: &[&Lanes], mut visit: impl FnMut((usize, usize), u64)) {
        let per_register = self.per_register();
        for index in 0..self.length {
            let shift = (index % per_register) as u32 * self.ty.bits;
            for (lane, word) in registers[index / per_register].iter().enumerate() {
                visit(self.place(lane, index), word >> shift & low_mask(self.ty.bits));
            }
        }
    }

    /// The registers whose elements have the bits that `element` gives for their places.
    pub fn pack(self, mut element: impl FnMut((usize, usize)) -> u64) -> Vec<Lanes> {
        let per_register = self.per_register();
        let mut registers = vec![[0; WARP_SIZE]; self.registers()];
        for index in 0..self.length {
            let shift = (index % per_register) as u32 * self.ty.bits;
            for (lane, word) in registers[index / per_register].iter_mut().enumerate() {
                *word |= element(self.place(lane, index)) << shift;
            }
        }
        registers
    }

    pub fn read(self, registers: &[&Lanes]) -> Matrix {
        let mut matrix = Matrix::zeros(self.rows, self.columns);
        self.unpack(registers, |place, bits| matrix[place] = value(self.ty, bits));
        matrix
    }

    pub fn write(self, matrix: &Matrix, saturates: bool) -> Vec<Lanes> {
        self.pack(|place| rounded(self.ty, matrix[place], saturates))
    }
}
