//! Every register in one numbering, and the registers of a wave.

use std::fmt;

use super::instruction::Field;
use crate::bits::{field, low_mask, set_bits};
use crate::float::{Format, Rounding};
use crate::runtime::junk;

pub const MAX_LANES: usize = 64;

/// One value for each lane.
pub type Lanes<T> = [T; MAX_LANES];

/// Consecutive 32-bit registers of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first: u16,
    pub count: u16,
}

impl Span {
    pub const VCC: u16 = 106;
    /// On gfx1250, `ttmp6` has the block's place in its cluster, and the next ones then name the cluster.
    pub const CLUSTER: u16 = 114;
    /// On gfx12, `ttmp7` has the block's y and z, `ttmp8` the wave's number and `ttmp9` the block's x.
    pub const BLOCK_IDS: u16 = 115;
    pub const BLOCK_X: u16 = 117;
    /// Where a flat or scratch access finds the wave's scratch, in place of two temporaries that no kernel can name.
    pub const FLAT_SCRATCH: u16 = 120;
    pub const M0: u16 = 124;
    pub const EXEC: u16 = 126;
    /// The registers of `s_getreg` and `s_setreg`, which are numbered here only so that hazards can name them.
    pub const HARDWARE: u16 = 128;
    pub const VECTOR: u16 = 256;
    pub const ACCUMULATOR: u16 = Self::VECTOR + 1024;

    pub const fn new(first: u16, count: u16) -> Span {
        Span { first, count }
    }

    pub fn end(self) -> u16 {
        self.first + self.count
    }

    pub fn is_vector(self) -> bool {
        self.first >= Self::VECTOR
    }

    pub fn is_scalar(self) -> bool {
        self.first < Self::HARDWARE
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.first < other.end() && other.first < self.end()
    }

    /// The `index`th run of `count` registers.
    pub fn part(self, index: usize, count: u16) -> Span {
        Span::new(self.first + index as u16 * count, count)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (prefix, base) = match self.first {
            Self::ACCUMULATOR.. => ("a", Self::ACCUMULATOR),
            Self::VECTOR.. => ("v", Self::VECTOR),
            Self::HARDWARE.. => ("hardware register ", Self::HARDWARE),
            Self::EXEC.. => return f.write_str("exec"),
            Self::M0 => return f.write_str("m0"),
            Self::FLAT_SCRATCH.. => return f.write_str("flat_scratch"),
            Self::CLUSTER.. => ("ttmp", Self::VCC + 2),
            Self::VCC.. => return f.write_str("vcc"),
            _ => ("s", 0),
        };
        match (self.first - base, self.count) {
            (first, 1) => write!(f, "{prefix}{first}"),
            (first, count) => write!(f, "{prefix}[{first}:{}]", first + count - 1),
        }
    }
}

/// How many registers of each kind a wave has.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub scalars: u16,
    pub vectors: u16,
    pub accumulators: u16,
}

/// The upper bits of the numbers of an instruction's VGPRs (CDNA5 ISA, "Waves with up to 1024 VGPRs"): two for its
/// destination, and then two for each source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Banks(pub u8);

impl Banks {
    pub fn destination(self, number: u64) -> u64 {
        number + 256 * field(self.0, 0, 2)
    }

    pub fn source(self, slot: u32, number: u64) -> u64 {
        number + 256 * field(self.0, 2 + 2 * slot, 2)
    }
}

/// The `MODE` register.
#[derive(Clone, Copy, Debug)]
pub struct Mode(pub u32);

impl Mode {
    /// Its number for `s_getreg` and `s_setreg`.
    pub const ID: u16 = 1;
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    /// The other bits enable traps and debugging.
    pub const SIMULATED: u32 = 0x3ff | Self::FP16_OVFL;
    /// On gfx1250: where the [`Banks`] are, and the bit that lets accesses be replayed in several groups.
    pub const BANKS: Field = Field { low: 12, width: 8 };
    pub const REPLAYS_GROUPS: u32 = 1 << 25;
    /// Results of 16 and 8 bits that overflow are the largest number instead.
    pub const FP16_OVFL: u32 = 1 << 23;
    pub const SIMULATED_ON_GFX1250: u32 = 0xff | 0xff << 12 | Self::REPLAYS_GROUPS | Self::FP16_OVFL | Self::DX10_CLAMP;

    /// Of each pair of settings, `f32` has the first and the other formats share the second.
    fn setting(self, low: u32, format: Format) -> u64 {
        /// bfloat16 rounds to nearest and keeps subnormal numbers in every mode (CDNA5 ISA, "Packed Math").
        const FIXED: u32 = 0b11_0000;
        match format {
            Format::F32 => field(self.0, low, 2),
            Format::BF16 => field(FIXED, low, 2),
            _ => field(self.0, low + 2, 2),
        }
    }

    pub fn rounding(self, format: Format) -> Rounding {
        [Rounding::NearestEven, Rounding::Up, Rounding::Down, Rounding::TowardZero][self.setting(0, format) as usize]
    }

    /// What to round in place of a number that may be too large for a format. An infinity stays one.
    #[inline]
    pub fn saturate(self, format: Format, number: f64) -> f64 {
        if self.has(Self::FP16_OVFL)
            && number.is_finite()
            && [Format::F16, Format::E4M3, Format::E5M2].contains(&format)
        {
            let largest = format.to_f64(format.largest());
            return number.clamp(-largest, largest);
        }
        number
    }

    pub fn flushes_inputs(self, format: Format) -> bool {
        self.setting(4, format) & 1 == 0
    }

    pub fn flushes_results(self, format: Format) -> bool {
        self.setting(4, format) & 2 == 0
    }

    #[inline]
    pub fn banks(self) -> Banks {
        Banks(Self::BANKS.extract(self.0.into()) as u8)
    }

    pub fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }
}

/// The registers of one wave. Every [`Span`] given to it has been checked against its [`Budget`].
pub struct Registers {
    scalars: [u32; Span::HARDWARE as usize],
    /// The AGPRs follow the ordinary ones.
    vectors: Vec<Lanes<u32>>,
    first_accumulator: u16,
    pub wave_size: usize,
    /// The address of the memory behind the wave's scratch, which its code must arrive at.
    pub scratch_base: u64,
    pub scc: bool,
    pub mode: Mode,
}

impl Registers {
    pub fn junk(budget: Budget, wave_size: usize, mode: Mode, seed: u64) -> Registers {
        let word = |register: usize, lane: usize| junk(seed << 16 | (register * MAX_LANES + lane) as u64) as u32;
        let rows = 1..=usize::from(budget.vectors + budget.accumulators);
        Registers {
            scalars: std::array::from_fn(|index| word(0, 0).wrapping_mul(word(index, 1) | 1)),
            vectors: rows.map(|row| std::array::from_fn(|lane| word(row, lane))).collect(),
            first_accumulator: budget.vectors,
            wave_size,
            scratch_base: 0,
            scc: word(0, 2) & 1 == 1,
            mode,
        }
    }

    /// One or two SGPRs.
    #[inline]
    pub fn scalar(&self, span: Span) -> u64 {
        let word = |index: u16| u64::from(self.scalars[usize::from(span.first + index)]);
        if span.count == 1 { word(0) } else { word(0) | word(1) << 32 }
    }

    #[inline]
    pub fn set_scalar(&mut self, span: Span, value: u64) {
        self.scalars[usize::from(span.first)] = value as u32;
        if span.count > 1 {
            self.scalars[usize::from(span.first) + 1] = (value >> 32) as u32;
        }
    }

    /// The lane mask that starts at register `first`.
    #[inline]
    pub fn mask(&self, first: u16) -> u64 {
        self.scalar(Span::new(first, 2)) & low_mask(self.wave_size as u32)
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(Span::EXEC)
    }

    pub fn m0(&self) -> u64 {
        self.scalar(Span::new(Span::M0, 1))
    }

    #[inline]
    fn rows_of(&self, span: Span) -> std::ops::Range<usize> {
        let first = match span.first.checked_sub(Span::ACCUMULATOR) {
            Some(number) => self.first_accumulator + number,
            None => span.first - Span::VECTOR,
        };
        first.into()..(first + span.count).into()
    }

    #[inline]
    pub fn rows(&self, span: Span) -> &[Lanes<u32>] {
        &self.vectors[self.rows_of(span)]
    }

    #[inline]
    pub fn rows_mut(&mut self, span: Span) -> &mut [Lanes<u32>] {
        let rows = self.rows_of(span);
        &mut self.vectors[rows]
    }

    /// `width` bits of one lane, whose registers are taken as one long number.
    #[inline]
    pub fn bits(&self, span: Span, lane: usize, low: u32, width: u32) -> u64 {
        let dwords = self.rows(span)[low as usize / 32..].iter().take(2);
        field(dwords.rev().fold(0, |bits, row| bits << 32 | u64::from(row[lane])), low % 32, width)
    }

    #[inline]
    pub fn set_bits(&mut self, span: Span, lane: usize, low: u32, width: u32, value: u64) {
        let mask = low_mask(width) << (low % 32);
        let value = value << (low % 32) & mask;
        for (row, shift) in self.rows_mut(span)[low as usize / 32..].iter_mut().zip([0, 32]) {
            row[lane] = row[lane] & !(mask >> shift) as u32 | (value >> shift) as u32;
        }
    }

    /// One or two VGPRs.
    #[inline]
    pub fn vector(&self, span: Span) -> Lanes<u64> {
        match self.rows(span) {
            [low, high] => std::array::from_fn(|lane| u64::from(low[lane]) | u64::from(high[lane]) << 32),
            rows => std::array::from_fn(|lane| rows[0][lane].into()),
        }
    }

    #[inline]
    pub fn set_vector(&mut self, span: Span, lanes: u64, values: &Lanes<u64>) {
        for (row, shift) in self.rows_mut(span).iter_mut().zip([0, 32]) {
            for lane in set_bits(lanes) {
                row[lane] = (values[lane] >> shift) as u32;
            }
        }
    }
}
