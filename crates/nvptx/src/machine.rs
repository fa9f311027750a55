//! The machine IR: PTX instructions over virtual registers, with modifiers as fields.
//!
//! Selection leaves it in SSA form, with phis. Operands of all instructions lie in one array, results first.

pub mod coalesce;
pub mod dead_code;
pub mod in_flight;
pub mod layout;
mod opcode;
pub mod phis;
mod template;
pub mod verify;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Align, Bits, EntityRef, EntitySet, Md, PackedOption, PrimaryMap, Symbol, Value};
use warpsmith_nvptx_isa::PtxVersion;

pub use self::opcode::*;
pub use self::template::*;
use crate::abi::Interface;

warpsmith_ir::ids! {
    /// A virtual register.
    Reg "reg";
    /// A block. The IR's blocks keep their numbers.
    Label "label";
}

/// The kind of a register. Registers have widths but no types: each instruction says how it reads them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Class {
    Pred,
    B16,
    B32,
    B64,
    /// Only inline assembly and 128-bit atomics have these.
    B128,
}

impl Class {
    /// The narrowest class that holds this many bits.
    pub const fn holding(bits: u32) -> Self {
        match bits {
            ..=1 => Self::Pred,
            2..=16 => Self::B16,
            17..=32 => Self::B32,
            33..=64 => Self::B64,
            _ => Self::B128,
        }
    }

    pub const fn bits(self) -> u32 {
        [1, 16, 32, 64, 128][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Operand {
    Reg(Reg),
    /// Printed as a signed number.
    Int(Bits),
    F32(u32),
    F64(Bits),
    /// The address of a variable, in its own state space, or of a function.
    Symbol(Symbol),
    Variable(Variable),
    Label(Label),
}

impl Operand {
    pub const fn int(value: i64) -> Self {
        Self::Int(Bits::new(value as u64))
    }

    pub fn label(self) -> Option<Label> {
        match self {
            Self::Label(label) => Some(label),
            _ => None,
        }
    }

    pub fn reg(self) -> Option<Reg> {
        match self {
            Self::Reg(reg) => Some(reg),
            _ => None,
        }
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

/// A variable that the function declares for itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Variable {
    Param(u32),
    Result,
    /// An argument of the call being made.
    Argument(u32),
    CallResult,
    /// The array that holds the fixed-size allocas.
    Frame,
}

/// Runs an instruction only where a predicate is as `when` says.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Guard {
    pub predicate: Reg,
    pub when: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    pub guard: Option<Guard>,
    pub location: PackedOption<Md>,
    start: u32,
    defs: u32,
    len: u32,
}

const _: () = assert!(size_of::<Inst>() <= 36);

#[derive(Clone, Default, Debug)]
pub struct MachineBlock {
    pub insts: Vec<Inst>,
    /// In the order of the phis' inputs. Kept only for a block that has phis.
    pub predecessors: Vec<Label>,
    /// Whether ptxas is told not to unroll the loop that starts here.
    pub no_unroll: bool,
}

pub struct MachineFunction {
    pub symbol: Symbol,
    pub interface: Interface,
    pub classes: PrimaryMap<Reg, Class>,
    pub blocks: PrimaryMap<Label, MachineBlock>,
    /// The blocks as they will be printed.
    pub layout: Vec<Label>,
    /// The blocks in an order where definitions come before their uses, phis aside.
    pub reverse_postorder: Vec<Label>,
    operands: Vec<Operand>,
    /// What each call passes and gets back.
    pub calls: Vec<Interface>,
    /// The registers that may hold a result [in flight](in_flight).
    pub asynchronous: EntitySet<Reg>,
    /// Whether the copies that are left are there to stay.
    pub is_coalesced: bool,
    pub frame_size: u64,
    pub frame_align: Align,
    /// Of each static `alloca`.
    pub frame_offsets: FxHashMap<Value, u64>,
    /// The least version that has all its instructions.
    pub version: PtxVersion,
    /// The source location that new instructions get.
    pub location: PackedOption<Md>,
}

impl MachineFunction {
    pub fn new(symbol: Symbol, interface: Interface, version: PtxVersion, size_hint: usize) -> Self {
        Self {
            symbol,
            interface,
            classes: PrimaryMap::with_capacity(size_hint),
            blocks: PrimaryMap::new(),
            layout: Vec::new(),
            reverse_postorder: Vec::new(),
            operands: Vec::with_capacity(3 * size_hint),
            calls: Vec::new(),
            asynchronous: EntitySet::new(),
            is_coalesced: false,
            frame_size: 0,
            frame_offsets: FxHashMap::default(),
            frame_align: Align::ONE,
            version,
            location: None.into(),
        }
    }

    /// Makes an instruction that is in no block yet.
    #[inline]
    pub fn inst(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> Inst {
        let start = self.operands.len() as u32;
        self.operands.extend_from_slice(defs);
        self.operands.extend_from_slice(uses);
        Inst {
            opcode,
            guard: None,
            location: self.location,
            start,
            defs: defs.len() as u32,
            len: (defs.len() + uses.len()) as u32,
        }
    }

    pub fn copy(&mut self, to: Reg, from: Operand) -> Inst {
        self.inst(Opcode::plain(Mnemonic::Mov, Ty::bits(self.classes[to])), &[to.into()], &[from])
    }

    #[inline]
    pub fn operands(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.start as usize..][..inst.len as usize]
    }

    #[inline]
    pub fn defs(&self, inst: &Inst) -> &[Operand] {
        &self.operands(inst)[..inst.defs as usize]
    }

    #[inline]
    pub fn uses(&self, inst: &Inst) -> &[Operand] {
        &self.operands(inst)[inst.defs as usize..]
    }

    pub fn uses_mut(&mut self, inst: &Inst) -> &mut [Operand] {
        &mut self.operands[inst.start as usize..][inst.defs as usize..inst.len as usize]
    }

    /// The registers that an instruction reads, its guard included.
    #[inline]
    pub fn read_registers(&self, inst: &Inst) -> impl Iterator<Item = Reg> {
        self.uses(inst).iter().filter_map(|operand| operand.reg()).chain(inst.guard.map(|guard| guard.predicate))
    }

    /// The destination and the source of a copy between registers.
    pub fn as_copy(&self, inst: &Inst) -> Option<(Reg, Reg)> {
        self.as_move(inst).and_then(|(to, from)| Some((to, from.reg()?)))
    }

    /// The destination and the source of a `mov`.
    pub fn as_move(&self, inst: &Inst) -> Option<(Reg, Operand)> {
        match (inst.opcode, self.operands(inst)) {
            (Opcode::Compute { op: Mnemonic::Mov, .. }, &[Operand::Reg(to), from]) => Some((to, from)),
            _ => None,
        }
    }

    /// Where a `bra` goes.
    pub fn target(&self, inst: &Inst) -> Option<Label> {
        match *self.operands(inst) {
            [Operand::Label(target)] => Some(target),
            _ => None,
        }
    }

    pub fn rename(&mut self, mut new_name: impl FnMut(Reg) -> Reg) {
        for operand in &mut self.operands {
            if let Operand::Reg(reg) = operand {
                *reg = new_name(*reg);
            }
        }
        let guards = self.blocks.values_mut().flat_map(|block| &mut block.insts).filter_map(|inst| inst.guard.as_mut());
        for guard in guards {
            guard.predicate = new_name(guard.predicate);
        }
    }

    /// Each block's place in `order`.
    pub fn ranks(&self, order: &[Label]) -> Vec<u32> {
        let mut ranks = vec![u32::MAX; self.blocks.len()];
        for (label, rank) in order.iter().zip(0..) {
            ranks[label.index()] = rank;
        }
        ranks
    }
}
