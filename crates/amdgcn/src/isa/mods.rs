//! An instruction's fields other than its operands.
//!
//! Those that many formats share are fields of [`Mods`]. Those that one format has are a [`Form`].

use warpsmith_ir::Symbol;

use super::dpp::Dpp;
use super::image::Image;
use super::matrices::Mfma;
use super::sdwa::Sdwa;

/// What may move past a memory instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Motion {
    /// Whatever does not conflict with it.
    #[default]
    Plain,
    /// Anything: it reads what nothing writes.
    Invariant,
    /// Nothing.
    Pinned,
    /// Whatever is not a spill or a reload, as this is. It need not be a memory instruction: SGPRs spill to VGPR lanes.
    Spill,
}

/// The first four have a bit for each operand.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Mods {
    pub neg: u8,
    /// In a packed instruction this is `neg_hi`: it negates the upper half.
    pub abs: u8,
    /// `op_sel`: reads the upper half where the lower would be read.
    pub high: u8,
    /// The complement of `op_sel_hi`: reads the lower half where the upper would be read.
    pub low: u8,
    pub clamp: bool,
    /// The [cache policy](super::forms::cache) of an access.
    pub cache: u8,
    pub motion: Motion,
    /// Whether a buffer is known not to be swizzled, so that adjacent offsets are adjacent dwords.
    pub is_linear: bool,
    /// The offset field of a memory instruction, in bytes.
    pub offset: i32,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Form {
    #[default]
    Plain,
    /// The `simm16` field of a scalar instruction, or the number that a pseudo-instruction takes.
    Immediate(i32),
    /// The hardware's number for a comparison's [predicate](super::forms::predicates).
    Compare(u8),
    /// The first operand comes from another lane. One more operand is tied to the result, unless it is empty.
    /// The number, here and in `Sdwa`, is the instruction's [detail](Mods::detail).
    Dpp(Dpp, u8),
    Sdwa(Sdwa, u8),
    Mfma(Mfma),
    /// Scales a float result: `mul:2`, `mul:4` or `div:2`, numbered from 1 as the `OMOD` field is.
    OutputModifier(u8),
    /// What `v_bitop3` computes.
    TruthTable(u8),
    /// The [numbers](super::forms::DUAL) of the two halves of a dual issue.
    Dual([u8; 2]),
    /// The offsets of an LDS access with two addresses, counted in elements.
    TwoOffsets([u8; 2]),
    /// A `Ds` instruction on the global data share.
    Gds,
    Flat(Segment),
    Buffer(Buffer),
    Image(Image),
    /// What the pseudo-instruction `Address` finds, and whether it loads that from the global offset table.
    Address {
        symbol: Symbol,
        through_got: bool,
    },
    /// Which of its function's transfers an `Entry`, `Call` or `Return` follows.
    Transfer(u32),
}

pub const OUTPUT_MODIFIERS: [&str; 4] = ["mul:1", "mul:2", "mul:4", "div:2"];
/// The bit of [`Mods::high`] with which a 16-bit result goes to the upper half.
pub const HIGH_RESULT: u8 = 8;

/// The memory that a `Flat` instruction reaches, numbered as its `SEG` field is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Segment {
    Flat,
    Scratch,
    Global,
}

impl Segment {
    pub const ALL: [Self; 3] = [Self::Flat, Self::Scratch, Self::Global];

    /// How its instructions' mnemonics start.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Flat => "flat_",
            Self::Scratch => "scratch_",
            Self::Global => "global_",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Buffer {
    /// The vector address starts with an index.
    pub idxen: bool,
    /// The vector address ends with an offset.
    pub offen: bool,
    /// The format that a typed access converts from or to.
    pub format: u8,
}

impl Buffer {
    /// An untyped access at the offset in one VGPR.
    pub const AT_OFFSET: Self = Self { idxen: false, offen: true, format: 0 };

    pub fn address_vgprs(self) -> usize {
        usize::from(self.idxen) + usize::from(self.offen)
    }
}

impl From<Form> for Mods {
    fn from(form: Form) -> Self {
        Self { form, ..Self::default() }
    }
}

impl Mods {
    pub fn at_offset(offset: i32) -> Self {
        Self { offset, ..Self::default() }
    }

    /// Whether an ALU instruction takes its operands as they are, and gives its result as it is.
    pub fn is_plain(self) -> bool {
        self.neg | self.abs | self.high | self.low == 0 && !self.clamp && !self.is_sdwa() && !self.scales_result()
    }

    #[inline]
    pub fn scales_result(self) -> bool {
        matches!(self.form, Form::OutputModifier(_))
    }

    #[inline]
    pub fn is_dpp(self) -> bool {
        matches!(self.form, Form::Dpp(..))
    }

    #[inline]
    pub fn is_sdwa(self) -> bool {
        matches!(self.form, Form::Sdwa(..))
    }

    /// Zero for an instruction that has none.
    #[inline]
    pub fn immediate(self) -> i32 {
        if let Form::Immediate(number) = self.form { number } else { 0 }
    }

    /// The predicate, the truth table or the output modifier, of which no opcode takes two. Zero for none.
    pub fn detail(self) -> u8 {
        use Form::*;
        match self.form {
            Compare(number) | TruthTable(number) | OutputModifier(number) | Dpp(_, number) | Sdwa(_, number) => number,
            _ => 0,
        }
    }

    #[inline]
    pub fn segment(self) -> Option<Segment> {
        if let Form::Flat(segment) = self.form { Some(segment) } else { None }
    }

    /// No address at all for an instruction that only controls a cache.
    pub fn buffer(self) -> Buffer {
        if let Form::Buffer(buffer) = self.form { buffer } else { Buffer::default() }
    }

    pub fn image(self) -> Image {
        let Form::Image(image) = self.form else { unreachable!("only an image instruction is asked") };
        image
    }

    pub fn mfma(self) -> Mfma {
        let Form::Mfma(mfma) = self.form else { unreachable!("only a matrix instruction is asked") };
        mfma
    }
}
