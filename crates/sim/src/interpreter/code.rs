//! The decoded form of a function, and the program that decodes each on first use.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{BulkOp, EntityRef, Function, Module, Op, RmwOp, Symbol, Type, Value};

use super::arguments::Arguments;
use super::compute::Operation;
use super::globals::Globals;
use super::memory::Access;
use super::shape::Shapes;
use super::target::{Target, Window};
use super::word::{Field, Word};
use super::{Prepared, decode};
use crate::ptx::Snippet;
use crate::runtime::{Fault, FaultKind, Machine, Origin, Space};

/// Everything about a launch that does not change while it runs.
pub struct Program<'m> {
    pub module: &'m Module,
    pub target: Target,
    pub shapes: Shapes<'m>,
    pub globals: Globals,
    pub arguments: Arguments,
    code: Vec<OnceCell<Prepared<Code>>>,
}

impl<'m> Program<'m> {
    pub fn new(module: &'m Module, target: Target, shapes: Shapes<'m>, globals: Globals, arguments: Arguments) -> Self {
        let code = module.symbols.keys().map(|_| OnceCell::new()).collect();
        Program { module, target, shapes, globals, arguments, code }
    }

    pub fn body(&self, function: Symbol) -> Option<&'m Function> {
        self.module.bodies[function].as_deref()
    }

    pub fn code(&self, function: Symbol) -> Prepared<&Code> {
        let decode = || match self.body(function) {
            Some(body) => decode::function(self, body),
            None => Err(format!("{} is called but not defined", self.module.display(function))),
        };
        self.code[function.index()].get_or_init(decode).as_ref().map_err(String::clone)
    }

    /// Places a fault at a thread of the running block.
    pub fn fault(&self, machine: &Machine, kind: FaultKind, thread: usize, origin: Origin) -> Box<Fault> {
        self.locate(machine.fault(kind, thread, String::new()), origin)
    }

    /// Names the instruction of a fault, after any place in inline assembly that it has already.
    pub fn locate(&self, mut fault: Box<Fault>, origin: Origin) -> Box<Fault> {
        let body = self.body(origin.function).expect("only a function with a body runs");
        let block = body.block_of(origin.instruction).expect("only an instruction in a block runs");
        let opcode = match body[origin.instruction].op {
            Op::Binary { op, .. } => op.to_string(),
            Op::Cast { op, .. } => op.to_string(),
            Op::Bulk { op, .. } => op.to_string(),
            Op::Intrinsic { id, .. } => id.to_string(),
            op => format!("{op:?}").chars().take_while(char::is_ascii_alphabetic).collect::<String>().to_lowercase(),
        };
        let position = 1 + body.instructions(block).take_while(|&other| other != origin.instruction).count();
        let block = match body.block_name(block) {
            "" => (1 + body.blocks().take_while(|&other| other != block).count()).to_string(),
            name => format!("%{name}"),
        };
        let function = self.module.display(origin.function);
        let place = format!("instruction {position} ({opcode}) of block {block} in {function}");
        fault.instruction =
            if fault.instruction.is_empty() { place } else { format!("{place}, {}", fault.instruction) };
        fault.origin = Some(origin);
        fault
    }
}

/// A run of words in a thread's frame, or among the function's constants.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub start: u32,
    pub len: u32,
    pub is_constant: bool,
}

impl Slot {
    /// The top of the thread's stack before the call.
    pub const STACK_MARK: Slot = Slot { start: 0, len: 1, is_constant: false };
    /// The generic address of the variadic arguments.
    pub const VARIADIC: Slot = Slot { start: 1, len: 1, is_constant: false };
    /// The words at the start of each frame that hold no value.
    pub const RESERVED: u32 = 2;

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }

    pub fn part(self, start: u32, len: u32) -> Slot {
        Slot { start: self.start + start, len, ..self }
    }
}

pub struct Code {
    pub symbol: Symbol,
    /// The blocks in weak topological order, so that lanes at the lowest index should run first.
    pub steps: Vec<Step>,
    pub constants: Vec<Word>,
    pub params: Vec<Param>,
    pub frame_words: usize,
}

pub struct Param {
    pub slot: Slot,
    pub by_value: Option<Pointee>,
}

/// An object that is passed by copying what a pointer into `window` points to.
#[derive(Clone, Copy)]
pub struct Pointee {
    pub size: u64,
    pub align: u64,
    pub window: Window,
}

/// An instruction, or part of one.
pub struct Step {
    pub action: Action,
    pub operands: SmallVec<[Slot; 3]>,
    pub result: Slot,
    pub instruction: Value,
    /// What it counts for against the step limit: more than one if its values are huge.
    pub weight: u32,
}

pub enum Action {
    Compute(Compute),
    Effect(Effect),
    Control(Control),
}

/// A function of the operands alone.
pub enum Compute {
    Lanewise(Operation),
    /// Folds the lanes of all the operands, in order.
    Reduce(Operation),
    /// Joins the operands' words.
    Gather,
    /// Lays the operands' words into one image, and reads the result from it.
    Repack {
        from: Box<[Field]>,
        to: Box<[Field]>,
        bytes: usize,
    },
    Select,
    Freeze,
    ExtractLane,
    InsertLane,
}

/// What one thread does with the machine around it.
pub enum Effect {
    Alloca {
        size: u64,
        align: u64,
        window: Window,
    },
    StackSave,
    StackRestore,
    Load(Access),
    /// Takes the address and the value.
    Store(Access),
    /// Takes the address and the operand.
    Update(Access, Operation),
    CompareExchange(Access),
    /// Takes the address or addresses, the mask, and the vector to store or to fall back on.
    Masked {
        lane: Access,
        is_contiguous: bool,
        is_store: bool,
    },
    Bulk {
        op: BulkOp,
        spaces: [Space; 2],
        aligns: [u64; 2],
    },
    /// Takes the address of the list. Arguments lie `stride` bytes apart, rounded up to their alignment.
    VaArg {
        list: Access,
        argument: Access,
        stride: u64,
    },
    Assume,
    Query(Query),
    Reflect(Window),
    Printf,
    Malloc,
    Free,
    FailAssertion,
    Fault(FaultKind),
}

#[derive(Clone, Copy)]
pub enum Query {
    ThreadId(usize),
    BlockId(usize),
    BlockSize(usize),
    /// In blocks.
    GridSize(usize),
    /// In threads.
    GlobalSize(usize),
    /// The bits of the first operand, shifted up by this much, that stand for lower lanes; plus the second operand.
    CountBelow(u32),
    Clock,
}

/// What concerns the lanes of a warp together.
pub enum Control {
    Jump(Edge),
    /// The edges for false and for true.
    Branch(Box<[Edge; 2]>),
    /// The default edge is the first.
    Switch {
        cases: FxHashMap<SmallVec<[u64; 1]>, usize>,
        edges: Box<[Edge]>,
    },
    /// Takes the callee's address, then the arguments.
    Call(Box<Call>),
    Return,
    Exit,
    /// With no slot for the mask of `members`, they are the lanes that arrive together.
    Collective {
        collective: Collective,
        members: Option<Slot>,
    },
    Assembly(Box<Assembly>),
}

pub struct Edge {
    pub target: usize,
    /// Each phi and its input.
    pub moves: Box<[(Slot, Slot)]>,
}

pub struct Call {
    /// The function type that the caller assumes.
    pub ty: Type,
    pub extras: Vec<Extra>,
    pub extra_bytes: u64,
    pub extra_align: u64,
}

/// A variadic argument, and its place in the buffer that holds them all.
pub struct Extra {
    pub offset: u64,
    pub access: Access,
    pub by_value: Option<Pointee>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collective {
    /// Takes the value, the lane or distance, and PTX's packed clamp and segment mask.
    Shuffle(ShuffleMode),
    Vote(Vote),
    MatchAny,
    MatchAll,
    Reduce(RmwOp),
    Elect,
    Meet,
    /// Takes the lane, then the value.
    ReadLane,
    ReadFirstLane,
    /// Takes four times the lane to read from, then the value.
    Pull,
    /// Takes four times the lane to write to, then the value.
    Push,
    /// Takes the barrier's number, the threads that take part or zero for all, and the predicate to reduce.
    Barrier {
        reduction: Option<Vote>,
        waits: bool,
        is_aligned: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShuffleMode {
    Index,
    Up,
    Down,
    Butterfly,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

/// PTX statements, with the slot that each word of their registers starts from and ends in.
pub struct Assembly {
    pub snippet: Snippet,
    pub inputs: Vec<Option<Slot>>,
    pub outputs: Vec<Option<Slot>>,
    pub touches_memory: bool,
}

/// The fields of a type, shared among all accesses of it.
pub type Fields = Rc<[Field]>;
