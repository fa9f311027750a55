//! A decoded instruction, in a form that has forgotten its encoding.
//!
//! SDWA, `op_sel` and the halves of true 16-bit registers all become a [`Field`] of an operand. Dual-issue and packed
//! instructions both become two [`VectorOperation`]s that read before either writes.

mod control;

pub use control::{AluWait, Control, Counter, Counts, NamedBarrier};

use super::isa::Type;
use super::isa::matrix::{Element, Layout};
use super::isa::memory::Action;
use super::isa::scalar::ScalarOpcode;
use super::isa::vector::VectorOpcode;
use super::registers::{Lanes, Span};
use crate::bits::{field, low_mask};
use crate::float::Format;

#[derive(Clone, Debug)]
pub struct Instruction {
    /// As the processor's assembler spells it, without the suffix for its encoding.
    pub name: String,
    pub size: u64,
    pub kind: Kind,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Scalar(ScalarOperation),
    Control(Control),
    ScalarLoad(ScalarLoad),
    Vector(Vec<VectorOperation>),
    Transfer(Transfer),
    Permute(Permute),
    Matrix(Box<Matrix>),
    Tensor(Tensor),
}

impl Kind {
    /// Empty unless it is an ordinary vector instruction.
    pub fn operations(&self) -> &[VectorOperation] {
        if let Kind::Vector(operations) = self { operations } else { &[] }
    }

    /// Every instruction is one, and `s_nop n` is `n + 1`.
    pub fn wait_states(&self) -> u64 {
        if let Kind::Control(Control::Idle(states)) = *self { states.into() } else { 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Registers(Span),
    Constant(u64),
    /// A constant that follows the instruction, and takes a place on the constant bus.
    Literal(u64),
    Condition(Condition),
}

impl Operand {
    pub fn registers(self) -> Option<Span> {
        if let Operand::Registers(span) = self { Some(span) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Scc,
    VccIsZero,
    ExecIsZero,
}

/// Some bits of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub low: u32,
    pub width: u32,
}

impl Field {
    pub fn whole(ty: Type) -> Field {
        Field { low: 0, width: ty.width() }
    }

    pub fn half(is_high: bool) -> Field {
        Field { low: if is_high { 16 } else { 0 }, width: 16 }
    }

    #[inline]
    pub fn extract(self, bits: u64) -> u64 {
        field(bits, self.low, self.width)
    }

    /// `bits` with this field replaced by `value`.
    #[inline]
    pub fn insert(self, bits: u64, value: u64) -> u64 {
        let mask = low_mask(self.width) << self.low;
        bits & !mask | value << self.low & mask
    }
}

#[derive(Clone, Debug)]
pub struct ScalarOperation {
    pub opcode: &'static ScalarOpcode,
    pub sources: [Operand; 3],
    pub destination: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct ScalarLoad {
    pub destination: Span,
    /// In bytes. One or two are extended to fill a register.
    pub size: usize,
    pub is_signed: bool,
    /// An address, or the four registers of a resource.
    pub base: Span,
    pub index: Operand,
    /// The bytes that it counts in.
    pub stride: u64,
    pub offset: i64,
}

#[derive(Clone, Debug)]
pub struct VectorOperation {
    pub opcode: &'static VectorOpcode,
    pub sources: smallvec::SmallVec<[Source; 3]>,
    pub destination: Option<Destination>,
    /// A bit for each lane: a carry, a choice or a comparison.
    pub mask_in: Option<Operand>,
    pub mask_out: Option<Span>,
    /// For `v_cmpx`, the `exec` register.
    pub exec_out: Option<Span>,
    /// Saturate an integer, or keep a float between 0 and 1.
    pub clamp: bool,
    /// The power of two that a float result is multiplied by.
    pub scale: i32,
    /// Bits whose meaning is the opcode's own, such as a comparison's condition.
    pub variant: u8,
    /// Applies to the first source.
    pub shuffle: Option<Box<Shuffle>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub operand: Operand,
    pub ty: Type,
    pub field: Field,
    pub extends_sign: bool,
    /// The sign bits that `abs` clears, and that `neg` then flips.
    pub clear: u64,
    pub flip: u64,
}

impl Source {
    pub fn new(operand: Operand, ty: Type) -> Source {
        Source { operand, ty, field: Field::whole(ty), extends_sign: false, clear: 0, flip: 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Destination {
    pub registers: Span,
    pub field: Field,
    pub rest: Rest,
}

/// What becomes of the bits of a destination outside its field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rest {
    Zeroed,
    SignExtended,
    Preserved,
}

/// Which lane each lane reads.
#[derive(Clone, Debug)]
pub struct Shuffle {
    pub from: Lanes<Option<u8>>,
    /// The lanes that may be written.
    pub enabled: u64,
    pub reads_inactive: bool,
    /// Whether a lane with nothing to read takes zero, rather than being left out.
    pub fills_with_zero: bool,
}

impl Shuffle {
    /// One that writes every active lane, with zero where there is nothing to read.
    pub fn new(from: impl Fn(u64) -> Option<u64>) -> Shuffle {
        let from = std::array::from_fn(|lane| from(lane as u64).map(|from| from as u8));
        Shuffle { from, enabled: u64::MAX, reads_inactive: false, fills_with_zero: true }
    }
}

/// A load, store or atomic operation with an address for each lane.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub segment: Segment,
    pub action: Action,
    /// The address is the sum of these two and an offset.
    pub vector_address: Option<Span>,
    pub scalar_address: Option<Span>,
    /// On gfx1250, a vector address that is added to a scalar one has a sign, and counts in this many bytes.
    pub stride: Option<i64>,
    /// One offset for each element; paired LDS instructions have two.
    pub offsets: smallvec::SmallVec<[i64; 2]>,
    /// The operands of the one element, or one for each of two.
    pub data: smallvec::SmallVec<[Span; 2]>,
    pub destination: Option<Span>,
    pub delivery: Delivery,
    /// Whether its cache policy is that of an atomic or volatile access.
    pub is_coherent: bool,
}

/// Where the result of a load goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    OwnLane,
    /// What the lanes load is a matrix of elements of this many bits. Each lane gets a column.
    Transposed(u32),
    /// To LDS, from the address in `m0` plus the offset. The lanes follow each other there.
    Lds,
    /// To LDS, or for a store from there, at each lane's address in this register plus the offset.
    Async(Span),
    /// Nowhere: it is an arrival at a barrier in LDS, once the asynchronous loads before it are done.
    AfterAsync,
}

/// A copy of a tile between memory and LDS, which a descriptor of up to four groups of SGPRs lays out.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub groups: [Option<Span>; 4],
    pub is_store: bool,
}

impl Transfer {
    /// The bytes of LDS that a lane fills, for [`Delivery::Lds`].
    pub fn lds_bytes(&self, m0: u64, lane: usize) -> std::ops::Range<u64> {
        let size = 4 * u64::from(self.action.registers());
        let start = (field(m0, 0, 18) + lane as u64 * size.next_power_of_two()).wrapping_add_signed(self.offsets[0]);
        start..start.saturating_add(size)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Segment {
    /// Whichever of the others the address falls in.
    Flat,
    Global,
    Scratch,
    Lds,
    /// The scalar address is a resource, and the vector address an index, an offset or both.
    Buffer(BufferAddress),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferAddress {
    pub has_index: bool,
    pub has_offset: bool,
    /// The scalar offset, which moves the whole buffer.
    pub displacement: Operand,
}

/// An exchange between lanes that goes through the LDS hardware but touches none of its memory.
#[derive(Clone, Debug)]
pub struct Permute {
    pub route: Route,
    /// An address names one of this many lanes, among which is the lane that has it.
    pub reach: u64,
    pub data: Span,
    pub destination: Span,
}

#[derive(Clone, Debug)]
pub enum Route {
    Swizzle(Box<Shuffle>),
    /// To the lane that has this address, when lanes are four bytes apart.
    Push {
        address: Span,
        offset: u64,
    },
    /// From it.
    Pull {
        address: Span,
        offset: u64,
    },
}

/// `destination = inputs[0] * inputs[1] + inputs[2]`.
#[derive(Clone, Debug)]
pub struct Matrix {
    pub layout: Layout,
    pub passes: u64,
    pub inputs: [MatrixInput; 3],
    pub destination: Span,
    /// Whether 16-bit sums that have a register each lie in its upper half.
    pub is_high: bool,
    /// For a sparse `A`: which of each four steps its elements stand for, in two bits each from this bit on.
    pub indices: Option<(Span, u32)>,
    pub clamp: bool,
    /// Which kind of 8-bit floats the processor has.
    pub has_one_zero: bool,
}

impl Matrix {
    pub fn is_scaled(&self) -> bool {
        self.inputs[0].scale.is_some()
    }
}

#[derive(Clone, Debug)]
pub struct MatrixInput {
    pub operand: Operand,
    pub element: Element,
    pub scale: Option<Scale>,
    pub shuffle: Shuffle,
    pub is_signed: bool,
    pub abs: bool,
    /// For a lane's even items and its odd ones.
    pub negates: [bool; 2],
}

/// Where a multiplicand's scales are. They are exponents with a bias of 127, unless they have a format.
#[derive(Clone, Copy, Debug)]
pub enum Scale {
    Lanes {
        register: Span,
        byte: u32,
    },
    Constant(u64),
    /// On gfx1250, a line's scales are the bytes of one lane, counted from the first. A scalar has one for all.
    Bytes {
        operand: Operand,
        first_lane: usize,
        /// How many steps share one.
        steps: usize,
        format: Option<Format>,
    },
}

impl MatrixInput {
    pub fn new(operand: Operand, element: Element) -> MatrixInput {
        let shuffle = Shuffle::new(Some);
        MatrixInput { operand, element, scale: None, shuffle, is_signed: false, abs: false, negates: [false; 2] }
    }
}
