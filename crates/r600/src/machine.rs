//! The machine IR before scheduling: operations on 32-bit variables, in blocks that nest as the hardware's stack does.
//!
//! There are no phis. Selection gives each one a variable that the incoming edges copy into, and every other variable
//! is written once. Lanes that are switched off keep their registers, so liveness is that of one thread.

pub mod arms;
pub mod coalesce;
pub mod dead_code;
pub mod liveness;
mod print;
pub mod tuples;

use smallvec::SmallVec;
use warpsmith_ir::{CallConv, PrimaryMap, entity_impl};

use crate::isa::{AluOp, Class, TextureOp, WriteOp};
use crate::processor::Processor;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Var(u32);
entity_impl!(Var, "%");

/// Variables that must share a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Group(u32);
entity_impl!(Group, "group");

/// A word of a private array: the one at `offset`, or that many past the one that the index register picks.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Element {
    pub array: u16,
    pub offset: u8,
    pub is_indexed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Operand {
    Var(Var),
    Literal(u32),
    /// The address this many bytes into the module's constant tables.
    Table(u32),
    /// A word of a constant buffer.
    Constant {
        buffer: u8,
        word: u16,
    },
    Undefined,
    WaveId,
    EngineId,

    /// This and the rest appear only in bundles.
    Element(Element),
    /// What a slot of the bundle before computed.
    Forwarded(u8),
    /// The result of the last operation on the local data share.
    Queue,
}

impl Operand {
    pub const ZERO: Self = Self::Literal(0);
    pub const ONES: Self = Self::Literal(u32::MAX);
    pub const FLOAT_ONE: Self = Self::float(1.0);

    pub const fn float(number: f32) -> Self {
        Self::Literal(number.to_bits())
    }

    pub fn var(self) -> Option<Var> {
        if let Self::Var(var) = self { Some(var) } else { None }
    }

    pub fn literal(self) -> Option<u32> {
        if let Self::Literal(bits) = self { Some(bits) } else { None }
    }

    /// The source code of a number that needs no word of the clause.
    pub fn inline_code(self) -> Option<u32> {
        const NUMBERS: [u32; 5] = [0, 1f32.to_bits(), 1, u32::MAX, 0.5f32.to_bits()];
        let bits = self.literal()?;
        NUMBERS.iter().position(|&number| number == bits).map(|index| 248 + index as u32)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Source {
    pub operand: Operand,
    pub negate: bool,
    pub absolute: bool,
}

impl From<Operand> for Source {
    fn from(operand: Operand) -> Self {
        Self { operand, negate: false, absolute: false }
    }
}

/// The buffers that a driver binds for fetches.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Buffer {
    Global,
    Tables,
    Parameters,
    /// Where atomics leave the old value, indexed by words.
    Returned,
    /// A constant buffer, indexed by vectors of four words.
    Constants(u8),
}

/// How a load may move past other accesses.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Order {
    /// Nothing writes what it reads.
    Free,
    AfterWrites,
    Fixed,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Op {
    Alu(AluOp),
    /// An operation on the local data share, with an address first. It has a result if the old value is wanted.
    Lds(AluOp, Order),
    /// The source, if the element is indexed, is the index.
    ReadArray(Element),
    /// The value, and then any index.
    WriteArray(Element),
    /// One result for each word, or for fewer than four bytes one zero-extended.
    Fetch {
        buffer: Buffer,
        offset: u16,
        bytes: u8,
        order: Order,
    },
    Texture {
        op: &'static TextureOp,
        offsets: [u8; 3],
        resource: u8,
        sampler: u8,
        normalized: u8,
    },
    /// The index, which for a typed store has four words, and then a source for each of the `channels`.
    Write {
        op: WriteOp,
        target: u8,
        channels: u8,
        returns: bool,
    },
    WaitForWrites,
    Export {
        kind: u8,
        base: u16,
        is_last: bool,
    },
    StreamOut {
        buffer: u8,
        base: u16,
        channels: u8,
    },
    /// Keeps accesses on their sides of it, and leaves no code.
    Fence,
    /// Starts a variable's live range, and leaves no code.
    Undefine,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub results: SmallVec<[Var; 4]>,
    pub sources: SmallVec<[Source; 3]>,
}

impl Inst {
    pub fn new(op: Op, results: &[Var], operands: &[Operand]) -> Self {
        Self {
            op,
            results: SmallVec::from_slice(results),
            sources: operands.iter().copied().map(Source::from).collect(),
        }
    }

    pub fn copy(to: Var, from: Operand) -> Self {
        match from {
            Operand::Undefined => Self::new(Op::Undefine, &[to], &[]),
            _ => Self::new(Op::Alu(AluOp::Move), &[to], &[from]),
        }
    }

    pub fn reads(&self) -> impl Iterator<Item = Var> {
        self.sources.iter().filter_map(|source| source.operand.var())
    }

    pub fn is_test(&self) -> bool {
        matches!(self.op, Op::Alu(op) if op.class() == Class::Test)
    }

    /// Whether it is harmless in lanes that did not ask for it.
    pub fn is_speculable(&self) -> bool {
        matches!(self.op, Op::Alu(op) if op.is_pure()) || self.op == Op::Undefine
    }
}

/// What follows a block. The last instruction before an `If` or a `Repeat` is a test.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum End {
    Next,
    /// The lanes that pass go on, up to the matching `Else` or `Join`.
    If,
    Else,
    Join,
    Loop,
    /// The lanes that pass leave the loop, and the others repeat it.
    Repeat,
    #[default]
    Return,
}

#[derive(Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub end: End,
}

/// What is settled about where a variable lives.
#[derive(Clone, Copy, Default)]
pub struct Placement {
    pub channel: Option<u8>,
    pub group: Option<Group>,
    /// For what the hardware provides as the program starts.
    pub register: Option<u8>,
}

impl Placement {
    pub fn is_free(self) -> bool {
        self.channel.is_none() && self.group.is_none()
    }
}

/// Private memory: one channel of consecutive registers.
#[derive(Clone, Copy)]
pub struct Array {
    pub channel: u8,
    pub length: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Stage {
    Kernel,
    Vertex,
    Geometry,
    Pixel,
    /// A compute shader, whose arguments come in registers.
    Compute,
}

impl Stage {
    pub fn of(convention: CallConv) -> Option<Self> {
        match convention.0 {
            _ if convention.is_kernel() => Some(Self::Kernel),
            87 => Some(Self::Vertex),
            88 => Some(Self::Geometry),
            89 => Some(Self::Pixel),
            90 => Some(Self::Compute),
            _ => None,
        }
    }
}

/// An argument of a kernel, in bytes.
#[derive(Clone, Copy)]
pub struct Argument {
    pub size: u32,
    pub align: u32,
}

pub struct MachineFunction {
    pub processor: Processor,
    pub stage: Stage,
    pub blocks: Vec<Block>,
    pub vars: PrimaryMap<Var, Placement>,
    pub groups: PrimaryMap<Group, SmallVec<[Var; 4]>>,
    pub arrays: Vec<Array>,
    /// How many registers the hardware fills as the program starts.
    pub input_registers: u32,
    pub lds_bytes: u32,
    pub arguments: Vec<Argument>,
}

impl MachineFunction {
    pub fn fresh(&mut self) -> Var {
        self.vars.push(Placement::default())
    }

    pub fn bind(&mut self, members: &[Var]) {
        if members.len() > 1 {
            let group = self.groups.push(SmallVec::from_slice(members));
            for &member in members {
                self.vars[member].group = Some(group);
            }
        }
    }

    /// Where a thread can go from each block. For an `If`, the second is where it goes on failing the test.
    pub fn successors(&self) -> Vec<SmallVec<[usize; 2]>> {
        let mut successors = vec![SmallVec::new(); self.blocks.len()];
        let mut open = Vec::new();
        for (index, block) in self.blocks.iter().enumerate() {
            if !matches!(block.end, End::Else | End::Return) {
                successors[index].push(index + 1);
            }
            if matches!(block.end, End::Else | End::Join | End::Repeat) {
                let start: usize = open.pop().expect("blocks nest");
                if block.end == End::Repeat {
                    successors[index].push(start + 1)
                } else {
                    successors[start].push(index + 1)
                }
            }
            if matches!(block.end, End::If | End::Else | End::Loop) {
                open.push(index);
            }
        }
        successors
    }
}
