//! The instruction set: what each instruction takes and does, and its bytes and text.

macro_rules! opcodes {
    ($($variant:ident $names:literal $kinds:literal [$($format:ident $number:literal),*] $($trait:ident)*;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Opcode { $($variant),* }

        impl Opcode {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            #[inline]
            pub(super) fn row(self) -> &'static Row {
                static ROWS: [Row; Opcode::ALL.len()] = [$(Row::new(
                    $names,
                    $kinds,
                    [$(Encoding { format: Format::$format, number: $number }),*],
                    Traits::empty()$(.union(Traits::$trait))*,
                )),*];
                &ROWS[self as usize]
            }
        }
    };
}

pub mod constants;
pub mod encode;
pub mod forms;
pub mod print;
pub mod samples;
mod table;

pub use self::table::Opcode;
use crate::processor::Generation;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Format {
    /// The generation has no such instruction.
    Absent,
    Pseudo,
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    /// These three also have the long form of `Vop3`.
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Vopd,
    Ds,
    Flat,
    Buffer,
    Image,
}

/// What runs an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Unit {
    Pseudo,
    Scalar,
    Vector,
    ScalarMemory,
    SharedMemory,
    VectorMemory,
}

#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub format: Format,
    pub number: u16,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Traits: u16 {
        const WRITES_SCC = 1;
        const READS_SCC = 1 << 1;
        /// In its first two operands.
        const COMMUTES = 1 << 2;
        /// Does more than its operands say, so it stays, and nothing moves past it.
        const ORDERED = 1 << 3;
        const STORES = 1 << 4;
        const TRANSCENDENTAL = 1 << 5;
        const CROSS_LANE = 1 << 6;
        /// Reads only one scalar operand, even where others read two.
        const NARROW_BUS = 1 << 7;
        const DOT = 1 << 8;
        const MATRIX = 1 << 9;
        /// An LDS access with two offsets, counted in elements.
        const TWO_ADDRESSES = 1 << 10;
    }
}

/// What an ALU instruction takes a result or operand to be. The table spells each as the letter given here.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    /// `b`
    Bits32,
    /// `w`
    Bits16,
    /// `q`
    Bits64,
    /// `h`
    Half,
    /// `f`
    Float,
    /// `d`
    Double,
    /// `k`: small integers side by side.
    PackedBits,
    /// `p`
    PackedHalves,
    /// `x`
    PackedFloats,
    /// `m`: one bit for each lane, in scalar registers.
    Mask,
    /// `c`: a mask that the instruction finds in VCC without naming it.
    ImpliedMask,
    /// `s`: a word that must not be in a vector register.
    Scalar,
    /// `v`: a word that must be.
    Vector,
    /// `t`: the result's registers as they were before.
    Tied,
    /// `K`: a constant that follows the instruction.
    Literal,
    /// `*`: any number of vector registers.
    Tuple,
}

impl Kind {
    const fn spelled(letter: u8) -> Self {
        match letter {
            b'b' => Self::Bits32,
            b'w' => Self::Bits16,
            b'q' => Self::Bits64,
            b'h' => Self::Half,
            b'f' => Self::Float,
            b'd' => Self::Double,
            b'k' => Self::PackedBits,
            b'p' => Self::PackedHalves,
            b'x' => Self::PackedFloats,
            b'm' => Self::Mask,
            b'c' => Self::ImpliedMask,
            b's' => Self::Scalar,
            b'v' => Self::Vector,
            b't' => Self::Tied,
            b'K' => Self::Literal,
            b'*' => Self::Tuple,
            _ => panic!("no kind has this letter"),
        }
    }

    pub fn is_mask(self) -> bool {
        matches!(self, Self::Mask | Self::ImpliedMask)
    }

    pub fn is_16_bit(self) -> bool {
        matches!(self, Self::Bits16 | Self::Half)
    }

    pub fn is_packed(self) -> bool {
        matches!(self, Self::PackedBits | Self::PackedHalves | Self::PackedFloats)
    }

    #[inline]
    pub fn words(self, mask_words: usize) -> usize {
        match self {
            Self::Bits64 | Self::Double | Self::PackedFloats => 2,
            Self::Mask | Self::ImpliedMask => mask_words,
            _ => 1,
        }
    }
}

/// The most results and operands of one instruction.
pub const MOST_GROUPS: usize = 6;

struct Row {
    names: &'static str,
    kinds: [Kind; MOST_GROUPS],
    results: u8,
    count: u8,
    encodings: [Encoding; 2],
    unit: Unit,
    traits: Traits,
}

impl Row {
    const fn new(names: &'static str, letters: &str, encodings: [Encoding; 2], traits: Traits) -> Self {
        let (mut kinds, mut results, mut count, mut index) = ([Kind::Tuple; MOST_GROUPS], 0, 0, 0);
        while index < letters.len() {
            match letters.as_bytes()[index] {
                b':' => results = count,
                letter => (kinds[count as usize], count) = (Kind::spelled(letter), count + 1),
            }
            index += 1;
        }
        let present = if matches!(encodings[0].format, Format::Absent) { encodings[1] } else { encodings[0] };
        let unit = match present.format {
            Format::Absent | Format::Pseudo => Unit::Pseudo,
            Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk | Format::Sopp => Unit::Scalar,
            Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vop3 | Format::Vop3p | Format::Vopd => Unit::Vector,
            Format::Smem => Unit::ScalarMemory,
            Format::Ds => Unit::SharedMemory,
            Format::Flat | Format::Buffer | Format::Image => Unit::VectorMemory,
        };
        Self { names, kinds, results, count, encodings, unit, traits }
    }
}

impl Opcode {
    #[inline]
    pub fn unit(self) -> Unit {
        self.row().unit
    }

    /// Whether it has any of these traits.
    #[inline]
    pub fn has(self, traits: Traits) -> bool {
        self.row().traits.intersects(traits)
    }

    #[inline]
    pub fn encoding(self, generation: Generation) -> Encoding {
        self.row().encodings[generation as usize]
    }

    pub fn exists_in(self, generation: Generation) -> bool {
        self.encoding(generation).format != Format::Absent
    }

    pub fn name(self, generation: Generation) -> &'static str {
        let names = self.row().names;
        names.split_once('|').map_or(names, |(new, old)| if generation == Generation::Gfx9 { old } else { new })
    }

    /// Empty for memory instructions, whose groups are [laid out](forms) by format.
    #[inline]
    pub fn result_kinds(self) -> &'static [Kind] {
        &self.row().kinds[..self.row().results.into()]
    }

    #[inline]
    pub fn operand_kinds(self) -> &'static [Kind] {
        &self.row().kinds[self.row().results.into()..self.row().count.into()]
    }
}
