//! The instruction set: what each instruction takes and does, and its bytes and text.

macro_rules! opcodes {
    ($($variant:ident $names:literal $kinds:literal [$($column:tt)*] $($trait:ident)* $(($feature:ident))?;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Opcode { $($variant),* }

        impl Opcode {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Every row's, in one string, so that the table has no pointers to relocate.
            pub(super) const NAMES: &str = concat!($($names),*);

            #[inline]
            pub(super) fn row(self) -> &'static Row {
                static ROWS: [Row; Opcode::ALL.len()] = Row::with_names_in_order([$(Row::new(
                    $names,
                    $kinds,
                    &[$(stringify!($column)),*],
                    Traits::empty()$(.union(Traits::$trait))*,
                    Features::empty()$(.union(Features::$feature))?,
                )),*]);
                &ROWS[self as usize]
            }
        }
    };
}

pub mod accesses;
pub mod buffer_formats;
pub mod constants;
pub mod counts;
pub mod dpp;
mod dwords;
pub mod encode;
pub mod forms;
pub mod image;
mod inst;
pub mod matrices;
mod mods;
pub mod parse;
pub mod print;
mod registers;
mod row;
pub mod samples;
pub mod sdwa;
mod table;

pub use self::dwords::{Dword, Physical, Reg, is_consecutive, overlap};
pub use self::inst::{Inst, Line};
pub use self::mods::{Buffer, Form, HIGH_RESULT, Mods, Motion, OUTPUT_MODIFIERS, Segment};
pub use self::registers::{Clobbers, Registers};
pub use self::table::Opcode;
use crate::processor::{Features, Generation};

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
    Tensor,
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
    /// Which of the row's names it has.
    name: u8,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct Traits: u32 {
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
        /// Goes through the sampler.
        const SAMPLES = 1 << 11;
        /// Writes only the part of its result that bits 2 and 3 of `high` pick.
        const PARTIAL = 1 << 12;
        /// Takes each operand as a `float` where its bit of `low` is set, and as a `half` otherwise.
        const MIXED = 1 << 13;
        /// A load that puts each lane's data in LDS, from the address in M0 on.
        const TO_SHARED = 1 << 14;
        /// Converts from or to floats of 8 or 4 bits.
        const TINY_FLOATS = 1 << 15;
        /// Works on one of the device's barriers and semaphores, which M0 numbers.
        const GLOBAL_SYNC = 1 << 16;
        /// Takes part in indexing registers. Of a tuple, it names only the first element.
        const INDEXES = 1 << 17;
        /// A buffer access that names its own format.
        const TYPED = 1 << 18;
        /// Finds part of an address, an index or a mask in M0.
        const READS_M0 = 1 << 19;
        /// Writes EXEC besides its result.
        const WRITES_EXEC = 1 << 20;
        /// A load into one half of a VGPR.
        const KEEPS_HALF = 1 << 21;
        /// A `Sopp` instruction that is written without its immediate.
        const NO_IMMEDIATE = 1 << 22;
        /// An atomic update that cannot give the old value.
        const NEVER_RETURNS = 1 << 23;
        /// An access that takes no data, although it is no load.
        const NO_DATA = 1 << 24;
        /// An access that has the lane's number in place of a vector address.
        const ADDS_LANE = 1 << 25;
        /// A matrix instruction whose first multiplicand has only two of every four elements.
        const SPARSE = 1 << 26;
        /// Works on tuples of VGPRs, whose [sizes](Opcode::tuple_dwords) its name tells.
        const TUPLES = 1 << 27;
        /// An access that the program waits for itself, on a counter of its own.
        const ASYNC = 1 << 28;
        /// A load that the work-groups of a cluster can share. M0 says which do.
        const MULTICAST = 1 << 29;
        /// Brings an address into a cache. It has no result, and nothing waits for it.
        const PREFETCHES = 1 << 30;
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
    /// `m`: one bit for each lane, in SGPRs.
    Mask,
    /// `c`: a mask that the instruction finds in VCC without naming it.
    ImpliedMask,
    /// `s`: a dword that must not be in a VGPR.
    Scalar,
    /// `v`: a dword that must be.
    Vector,
    /// `t`: the result's registers as they were before.
    Tied,
    /// `K`: a constant that follows the instruction.
    Literal,
    /// `S`: a VGPR with a multiplicand's scales, which has its place in two dwords before the instruction.
    Scale,
    /// `*`: any number of VGPRs.
    Tuple,
}

impl Kind {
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
    pub fn dwords(self, mask_dwords: usize) -> usize {
        match self {
            Self::Bits64 | Self::Double | Self::PackedFloats => 2,
            Self::Mask | Self::ImpliedMask => mask_dwords,
            _ => 1,
        }
    }
}

/// The most results and operands of one instruction.
pub const MOST_GROUPS: usize = 6;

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

    /// What a processor of a generation that has it must have besides.
    #[inline]
    pub fn needs(self) -> Features {
        self.row().needs
    }

    #[inline]
    pub fn encoding(self, generation: Generation) -> Encoding {
        self.row().encodings[generation as usize]
    }

    /// What a generation calls it, or the nearest one that has it.
    pub fn name(self, generation: Generation) -> &'static str {
        self.names().nth(self.encoding(generation).name.into()).unwrap_or_default()
    }

    /// Oldest first.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let [start, end] = self.row().names;
        Self::NAMES[start as usize..end as usize].split('|')
    }

    pub fn newest_name(self) -> &'static str {
        self.names().last().unwrap_or_default()
    }

    /// The format of the first generation that has it. Only among the VALU's can that differ in another.
    #[inline]
    pub fn format(self) -> Format {
        self.row().format
    }

    /// Empty for most memory instructions, whose groups are [laid out](accesses) by format.
    #[inline]
    pub fn result_kinds(self) -> &'static [Kind] {
        &self.row().kinds[..self.row().results.into()]
    }

    #[inline]
    pub fn operand_kinds(self) -> &'static [Kind] {
        &self.row().kinds[self.row().results.into()..self.row().count.into()]
    }
}
