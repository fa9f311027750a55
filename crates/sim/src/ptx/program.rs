//! Decoded PTX: what the parser makes and the executor runs.
//!
//! A register is a *slot* of its function's frame, with one word for each lane, always zero-extended from the
//! register's width. A `.b128` register takes two slots. Special registers, the carry flag and the addresses of stack
//! objects have slots too, so an operand is always just a slot or a constant.

use std::collections::BTreeMap;
use std::ops::Range;

use super::exec::Step;
use super::source::SourceMap;
use super::special::Special;
use crate::runtime::{FaultKind, Memory, Space, Tally};

pub const WARP_SIZE: usize = 32;

/// One value for each thread of a warp.
pub type Lanes = [u64; WARP_SIZE];

pub(super) type Slot = u32;

/// A PTX module, ready to run.
pub struct Program {
    pub(super) source: String,
    pub(super) functions: Vec<Function>,
    /// Immediate operands, each repeated in every lane.
    pub(super) constants: Vec<Lanes>,
    /// The module's variables as every launch first sees them.
    pub(super) image: Memory,
    /// `.extern` variables that are used and never defined.
    pub(super) missing_variables: Vec<String>,
    /// The global and constant variables of the module's scope.
    pub(super) variables: BTreeMap<String, Variable>,
    pub(super) source_map: SourceMap,
}

#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub space: Space,
    pub address: u64,
    pub size: usize,
}

impl Program {
    /// Functions have addresses in a range that no memory has.
    const FIRST_FUNCTION: u64 = 0x0800_0000;
    const FUNCTION_SPACING: u64 = 16;

    pub(super) fn function_address(index: usize) -> u64 {
        Self::FIRST_FUNCTION + index as u64 * Self::FUNCTION_SPACING
    }

    pub(super) fn function_at(&self, address: u64) -> Option<&Function> {
        let offset =
            address.checked_sub(Self::FIRST_FUNCTION).filter(|it| it.is_multiple_of(Self::FUNCTION_SPACING))?;
        let function = self.functions.get(usize::try_from(offset / Self::FUNCTION_SPACING).ok()?)?;
        Some(function.alias_of.map_or(function, |index| &self.functions[index]))
    }

    /// The names of the module's kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().filter(|function| function.is_runnable_kernel()).map(|function| &*function.name)
    }
}

#[derive(Default)]
pub(super) struct Function {
    pub name: String,
    pub kernel: Option<Kernel>,
    pub alias_of: Option<usize>,
    pub params: Vec<Place>,
    pub results: Vec<Place>,
    /// Empty for a declaration. Otherwise it ends with a return.
    pub code: Vec<Instruction>,
    /// The instruction that each branch target stands for.
    pub targets: Vec<u32>,
    /// What each slot holds before anything writes it.
    pub junk: Vec<u64>,
    pub specials: Vec<(Slot, Special)>,
    pub objects: Vec<StackObject>,
}

impl Function {
    pub fn is_runnable_kernel(&self) -> bool {
        self.kernel.is_some() && !self.code.is_empty()
    }
}

#[derive(Default)]
pub(super) struct Kernel {
    /// The address in the parameter space and the size of each parameter.
    pub params: Vec<(u64, usize)>,
    pub max_threads: Option<u64>,
    pub required_block: Option<[u64; 3]>,
    pub cluster_size: Option<[u64; 3]>,
}

/// A `.local` or `.param` variable, pushed on entry.
#[derive(Clone, Copy)]
pub(super) struct StackObject {
    pub address: Slot,
    pub size: u64,
    pub alignment: u64,
}

/// Where an argument or result of a call lives, on either side of the call.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Stack {
        address: Slot,
        size: usize,
    },
    Register {
        slot: Slot,
        bits: u32,
    },
    Immediate(u64),
    /// A final parameter of no fixed size. The callee reads the caller's copy.
    Unsized {
        address: Slot,
    },
}

pub(super) struct Instruction {
    pub op: Op,
    pub guard: Option<Guard>,
    /// The place in the order in which divergent lanes run; see [`super::order`].
    pub rank: u32,
    /// Whether a branch leads here, so that other lanes may be waiting to rejoin.
    pub is_join: bool,
    /// Whether it only moves or selects values.
    pub is_copy: bool,
    pub line: u32,
    pub text: Range<usize>,
    /// Its entry in the [`SourceMap`].
    pub source: Option<u32>,
}

impl Instruction {
    /// A number that no other instruction of the program has.
    pub fn site(&self) -> u32 {
        self.text.start as u32
    }
}

#[derive(Clone, Copy)]
pub(super) struct Guard {
    pub predicate: Src,
    pub negated: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Src {
    Slot(Slot),
    Constant(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Dst {
    pub slot: Slot,
    /// The bits that the register has.
    pub mask: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Address {
    pub space: Space,
    pub base: Src,
    pub offset: u64,
    /// The bits that an address in the space has.
    pub mask: u64,
}

/// Computes a result for each of the lanes in a mask.
pub(super) type Formula = Box<dyn Fn([&Lanes; 4], u32, &mut Lanes) + Send + Sync>;

pub(super) struct Assignment {
    pub dst: Dst,
    pub srcs: [Src; 4],
    pub formula: Formula,
}

/// What an instruction does that reaches the [units](super::units) beside the warps, or moves whole matrices.
pub(super) type Action = Box<dyn Fn(&mut Step) -> Result<(), FaultKind> + Send + Sync>;

pub(super) enum Op {
    /// Assignments that all read their operands before any writes. With none, the instruction does nothing.
    Compute(Vec<Assignment>),
    Access(Access),
    /// Runs once for each lane.
    Act(Action),
    /// The lanes that execute this together.
    ActiveMask(Dst),
    Clock {
        dst: Dst,
        shift: u32,
    },
    Control(Control),
}

/// An operation on memory. Vectors and `.b128` are several elements of `size` bytes, aligned as a whole.
pub(super) enum Access {
    /// A strong access is one that can observe or announce a thread's progress.
    Load {
        address: Address,
        dsts: Vec<Dst>,
        size: usize,
        signed: bool,
        is_strong: bool,
    },
    Store {
        address: Address,
        srcs: Vec<Src>,
        size: usize,
        is_strong: bool,
    },
    Atomic(Atomic),
    Alloca {
        dst: Dst,
        size: Src,
        alignment: u64,
    },
    StackSave(Dst),
    StackRestore(Src),
}

pub(super) struct Atomic {
    pub address: Address,
    pub size: usize,
    /// Empty for `red`.
    pub dsts: Vec<Dst>,
    /// Memory is updated only if it equals these; empty but for `cas`.
    pub expected: Vec<Src>,
    pub operands: Vec<Src>,
    pub update: Update,
}

/// From the space reached, an element's old value and its operand, to its new value.
pub(super) type Update = Box<dyn Fn(Space, u64, u64) -> u64 + Send + Sync>;

/// An operation after which the scheduler chooses again which lanes run.
pub(super) enum Control {
    /// To the target with this index in [`Function::targets`].
    Branch(usize),
    BranchIndexed {
        index: Src,
        targets: Range<usize>,
    },
    Call(Call),
    Return,
    Exit,
    Trap,
    Collective(Collective),
}

pub(super) struct Call {
    pub callee: Src,
    pub args: Vec<Place>,
    pub results: Vec<Place>,
}

/// An operation that waits for a set of lanes, which may be at different instructions, and combines their operands.
pub(super) struct Collective {
    /// Lanes meet only at operations with the same mnemonic.
    pub mnemonic: String,
    /// Whether they must also be at the same instruction.
    pub is_aligned: bool,
    pub members: Src,
    pub srcs: Vec<Src>,
    pub dsts: Vec<Dst>,
    pub effect: Effect,
}

/// From every lane's operands, the mask of those that take part and one lane, to that lane's results.
pub(super) type Exchange = Box<dyn Fn(&[Lanes], u32, usize) -> [u64; 4] + Send + Sync>;

pub(super) enum Effect {
    Exchange(Exchange),
    /// Runs once for the warp, and reads its operands itself.
    Act {
        action: Action,
        needs_all_lanes: bool,
    },
    /// The operands are the barrier's number, the thread count (zero for the whole block) and a predicate.
    Barrier {
        waits: bool,
        negated: bool,
        reduce: fn(Tally) -> u64,
    },
}
