//! What a value is: a parameter, a constant or an instruction, in 24 bytes.
//!
//! Semantics are LLVM's. The forms are fewer: one `PtrAdd` term stands for `getelementptr`, aggregates take one index
//! at a time, and constant expressions are ordinary instructions.

use std::slice;

use cranelift_entity::{EntityList, ListPool};

use crate::{
    Access, Align, Asm, BinaryOp, Block, BulkOp, CallSite, CastOp, Flags, FloatPredicate, IntPredicate, Intrinsic, Md,
    Ordering, RmwOp, Scope, Symbol, Type, Value,
};

pub type ValueList = EntityList<Value>;
pub type BlockList = EntityList<Block>;

/// A run of `u32`s that its function stores: see [`crate::Function::words`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Words(pub(crate) u32);

/// A `u64` that needs only four-byte alignment.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Bits([u32; 2]);

impl Bits {
    pub const fn new(bits: u64) -> Self {
        Self([bits as u32, (bits >> 32) as u32])
    }

    pub const fn get(self) -> u64 {
        self.0[0] as u64 | (self.0[1] as u64) << 32
    }
}

/// In a shuffle's mask, a lane that is poison.
pub const POISON_LANE: u32 = u32::MAX;

/// A value's type and definition. An instruction without a result has type `void`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
}

const _: () = assert!(size_of::<Node>() == 24);

impl Node {
    pub const fn new(ty: Type, op: Op) -> Self {
        Self { op, ty, flags: Flags::empty() }
    }

    pub const fn with(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    /// Whether it says where a source variable is, and does nothing else.
    pub fn is_debug_record(&self) -> bool {
        matches!(self.op, Op::Intrinsic { id: Intrinsic::DebugDeclare | Intrinsic::DebugValue, .. })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[rustfmt::skip]
pub enum Op {
    /// The function's parameter of this index.
    Param(u32),
    /// A value that a reader has seen used and not yet defined.
    Placeholder,
    /// Replaced by another value, until [`crate::Function::resolve_aliases`] rewrites its users.
    Alias(Value),

    /// An integer or float of at most 64 bits, zero-extended; or a null pointer.
    Scalar(Bits),
    /// A wider integer or float, lowest word first.
    Wide(Words),
    /// A vector or aggregate of zeros.
    Zero,
    /// Some fixed value, never poison.
    Undef,
    Poison,
    /// A vector or aggregate of constants.
    Aggregate(ValueList),
    /// The address of a function or variable.
    Symbol(Symbol),
    /// Inline assembly, as a callee.
    Asm(Asm),
    /// Metadata, as an argument.
    Metadata(Md),

    Binary { op: BinaryOp, args: [Value; 2] },
    FNeg(Value),
    ICmp { pred: IntPredicate, args: [Value; 2] },
    FCmp { pred: FloatPredicate, args: [Value; 2] },
    Cast { op: CastOp, arg: Value },
    /// The condition, the value if it holds, the value if not.
    Select([Value; 3]),
    Freeze(Value),
    /// `args[0] + args[1] * stride` bytes, the index sign-extended or truncated to the pointer's index width.
    /// Either operand may be a vector, and then the result is.
    PtrAdd { args: [Value; 2], stride: u32 },
    Intrinsic { id: Intrinsic, args: ValueList },

    /// The vector and the lane.
    ExtractElement([Value; 2]),
    /// The vector, the element and the lane.
    InsertElement([Value; 3]),
    /// Picks lanes of both operands, numbered as one; see [`POISON_LANE`].
    Shuffle { args: [Value; 2], mask: Words },
    ExtractValue { arg: Value, index: u32 },
    /// The aggregate and the new member.
    InsertValue { args: [Value; 2], index: u32 },
    /// The bits of scalars and vectors, lowest first, as one scalar or vector of exactly their total width.
    /// All pieces but the last are equally wide, and the last is no wider, so a bit's piece is found by division.
    /// With `Slice`, this is how the legalizer takes values apart; a target need only rename registers.
    Concat(ValueList),
    /// The bits of a scalar or vector from `offset` up, as many as the result has.
    Slice { arg: Value, offset: u32 },

    /// Stack space for `count` objects.
    Alloca { allocated: Type, count: Value, align: Align },
    Load { access: Access, ptr: Value },
    /// The value and the address.
    Store { access: Access, args: [Value; 2] },
    /// The address and the operand.
    AtomicRmw { op: RmwOp, access: Access, args: [Value; 2] },
    /// The address, the expected value and the new one.
    CmpXchg { access: Access, failure: Ordering, args: ValueList },
    Fence { ordering: Ordering, scope: Scope },
    /// The destination, the source (for `Set`, the byte) and the length; with the alignments of the first two.
    Bulk { op: BulkOp, aligns: [Align; 2], args: [Value; 3] },
    /// The next variadic argument from the list at this address.
    VaArg(Value),
    /// The callee, then the arguments. Calls of a target's own intrinsics are calls like any other.
    Call { site: CallSite, args: ValueList },
    /// One input for each of the block's predecessors, in their order.
    Phi(ValueList),

    Jump(Block),
    /// To the first target if `cond` holds.
    Branch { cond: Value, targets: [Block; 2] },
    /// The tested value and the default target come first, then each case's constant and target.
    Switch { args: ValueList, targets: BlockList },
    Return(Value),
    ReturnVoid,
    Unreachable,
}

/// The one description of where each instruction keeps its operands, for shared and for mutable access.
macro_rules! operands {
    ($op:expr, $pool:expr, $one:path, $list:ident, $none:expr) => {
        match $op {
            Op::FNeg(arg)
            | Op::Freeze(arg)
            | Op::VaArg(arg)
            | Op::Return(arg)
            | Op::Cast { arg, .. }
            | Op::ExtractValue { arg, .. }
            | Op::Slice { arg, .. }
            | Op::Alloca { count: arg, .. }
            | Op::Load { ptr: arg, .. }
            | Op::Branch { cond: arg, .. } => $one(arg),
            Op::Binary { args, .. }
            | Op::ICmp { args, .. }
            | Op::FCmp { args, .. }
            | Op::PtrAdd { args, .. }
            | Op::ExtractElement(args)
            | Op::Shuffle { args, .. }
            | Op::InsertValue { args, .. }
            | Op::Store { args, .. }
            | Op::AtomicRmw { args, .. } => args,
            Op::Select(args) | Op::InsertElement(args) | Op::Bulk { args, .. } => args,
            Op::Intrinsic { args, .. }
            | Op::Concat(args)
            | Op::CmpXchg { args, .. }
            | Op::Call { args, .. }
            | Op::Phi(args)
            | Op::Switch { args, .. } => args.$list($pool),
            _ => $none,
        }
    };
}

impl Op {
    #[inline]
    pub(crate) fn operands<'a>(&'a self, pool: &'a ListPool<Value>) -> &'a [Value] {
        operands!(self, pool, slice::from_ref, as_slice, &[])
    }

    #[inline]
    pub(crate) fn operands_mut<'a>(&'a mut self, pool: &'a mut ListPool<Value>) -> &'a mut [Value] {
        operands!(self, pool, slice::from_mut, as_mut_slice, &mut [])
    }

    /// The pooled operand list, for the instructions that have one.
    pub(crate) fn list_mut(&mut self) -> Option<&mut ValueList> {
        match self {
            Self::Intrinsic { args, .. }
            | Self::Concat(args)
            | Self::CmpXchg { args, .. }
            | Self::Call { args, .. }
            | Self::Phi(args)
            | Self::Switch { args, .. } => Some(args),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn targets<'a>(&'a self, pool: &'a ListPool<Block>) -> &'a [Block] {
        match self {
            Self::Jump(target) => slice::from_ref(target),
            Self::Branch { targets, .. } => targets,
            Self::Switch { targets, .. } => targets.as_slice(pool),
            _ => &[],
        }
    }

    pub(crate) fn targets_mut<'a>(&'a mut self, pool: &'a mut ListPool<Block>) -> &'a mut [Block] {
        match self {
            Self::Jump(target) => slice::from_mut(target),
            Self::Branch { targets, .. } => targets,
            Self::Switch { targets, .. } => targets.as_mut_slice(pool),
            _ => &mut [],
        }
    }

    /// Whether this is data known at link time.
    #[inline]
    pub fn is_constant(&self) -> bool {
        use Op::*;
        matches!(self, Scalar(_) | Wide(_) | Zero | Undef | Poison | Aggregate(_) | Symbol(_))
    }

    #[inline]
    pub fn is_instruction(&self) -> bool {
        use Op::*;
        !self.is_constant() && !matches!(self, Param(_) | Placeholder | Alias(_) | Asm(_) | Metadata(_))
    }

    #[inline]
    pub fn is_terminator(&self) -> bool {
        use Op::*;
        matches!(self, Jump(_) | Branch { .. } | Switch { .. } | Return(_) | ReturnVoid | Unreachable)
    }

    #[inline]
    pub fn is_phi(&self) -> bool {
        matches!(self, Self::Phi(_))
    }

    /// The terms of a load, store or atomic operation.
    pub fn access(&self) -> Option<Access> {
        match *self {
            Self::Load { access, .. }
            | Self::Store { access, .. }
            | Self::AtomicRmw { access, .. }
            | Self::CmpXchg { access, .. } => Some(access),
            _ => None,
        }
    }

    /// Which operand is the address of a load, store or atomic operation.
    pub fn address_operand(&self) -> Option<usize> {
        match self {
            Self::Load { .. } | Self::AtomicRmw { .. } | Self::CmpXchg { .. } => Some(0),
            Self::Store { .. } => Some(1),
            _ => None,
        }
    }
}
