//! The machine IR: AMD's instructions, in SSA form until registers are allocated.
//!
//! Every value is one dword. An instruction takes its dwords in *groups*, and it is the allocator's job to put a
//! group in consecutive registers. So taking a wide value apart, or putting one together, is never an instruction.
//!
//! A function has two control-flow graphs, as in Mesa's ACO. The *logical* one is the path of one lane, and says where
//! a VGPR is alive. The *linear* one is the path of the wave, which runs both arms of a divergent branch one
//! after the other, and says where an SGPR is. The branches that skip an arm which no lane takes are in
//! neither graph: what the arm would have left in registers matters to no lane.
//!
//! SCC is not a value. The instructions that read it follow the one that set it, and it is dead between blocks.

mod arithmetic;
pub mod combine;
pub mod dead_code;
mod definitions;
pub mod descriptors;
pub mod dominators;
pub mod dual_issue;
mod dump;
mod flow;
pub mod hazards;
pub mod hints;
pub mod indexing;
pub mod layout;
pub mod liveness;
pub mod loops;
pub mod merge;
pub mod pack_floats;
pub mod pack_halves;
pub mod phis;
pub mod preload;
#[cfg(test)]
mod read;
pub mod replays;
pub mod reserved;
pub mod restrictions;
pub mod shrink;
pub mod sub_dwords;
pub mod substitute;
pub mod upper_vgprs;
pub mod verbatim;
pub mod verify;
pub mod waits;

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{PrimaryMap, Symbol, Value, ids};

use crate::abi::InitialState;
use crate::abi::convention::Convention;
pub use crate::abi::convention::Place;
use crate::bounds::Budget;
pub use crate::isa::{Clobbers, Dword, Inst, Line, Mods, Motion, Physical, Reg, Registers};
use crate::isa::{Form, Opcode};
use crate::processor::Subtarget;

ids! {
    /// A block. Blocks are laid out in the order of their labels.
    Label "bb";
}

/// Where a virtual register lives.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum File {
    Scalar,
    Vector,
    /// CDNA's AGPRs, which only matrix instructions, the data of memory instructions, and copies can use.
    Accumulator,
    /// A spilled SGPR: in a lane of a VGPR, or else in scratch.
    ScalarSlot,
    /// A VGPR or AGPR that is spilled to scratch.
    VectorSlot,
}

impl File {
    pub const COUNT: usize = Self::VectorSlot as usize + 1;

    /// Whether each lane has a value of its own, so that it follows the logical graph.
    pub fn is_per_lane(self) -> bool {
        matches!(self, Self::Vector | Self::Accumulator | Self::VectorSlot)
    }

    pub fn is_slot(self) -> bool {
        matches!(self, Self::ScalarSlot | Self::VectorSlot)
    }

    /// The file that its values spill to.
    pub fn slots(self) -> Self {
        if self.is_per_lane() { Self::VectorSlot } else { Self::ScalarSlot }
    }
}

/// A guess at how often a block runs, from its loop depth: eight trips for each loop, up to four deep.
pub fn frequency(depth: u32) -> u64 {
    1 << (3 * depth.min(4))
}

/// What a conditional branch tests.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Test {
    SccSet,
    SccClear,
    NoLanes,
    SomeLanes,
    /// Only inline assembly has these two.
    VccSet,
    VccClear,
}

impl Test {
    pub fn inverse(self) -> Self {
        [Self::SccClear, Self::SccSet, Self::SomeLanes, Self::NoLanes, Self::VccClear, Self::VccSet][self as usize]
    }

    pub fn reads_scc(self) -> bool {
        matches!(self, Self::SccSet | Self::SccClear)
    }

    pub fn reads_vcc(self) -> bool {
        matches!(self, Self::VccSet | Self::VccClear)
    }
}

/// Where the wave goes after a block.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Exit {
    /// The block's last instruction does not come back.
    #[default]
    None,
    Jump(Label),
    /// To the first target if the test holds.
    Branch(Test, [Label; 2]),
}

impl Exit {
    pub fn targets(&self) -> &[Label] {
        match self {
            Self::None => &[],
            Self::Jump(target) => std::slice::from_ref(target),
            Self::Branch(_, targets) => targets,
        }
    }

    pub fn reads_scc(self) -> bool {
        matches!(self, Self::Branch(test, _) if test.reads_scc())
    }
}

#[derive(Clone, Debug)]
pub struct Phi {
    pub result: Reg,
    /// One for each logical predecessor, which has no other logical successor.
    pub inputs: SmallVec<[Dword; 2]>,
}

#[derive(Clone, Default, Debug)]
pub struct MachineBlock {
    pub phis: Vec<Phi>,
    pub insts: Vec<Inst>,
    pub exit: Exit,
    /// In the logical graph.
    pub predecessors: SmallVec<[Label; 2]>,
    /// At the second arm and the join of a divergent branch, the one predecessor in the linear graph.
    pub linear_predecessor: Option<Label>,
    /// There, the block whose branch comes straight here if that predecessor's arm has no lanes.
    pub skipped_from: Option<Label>,
    /// How many loops hold it.
    pub depth: u32,
}

impl MachineBlock {
    pub fn predecessors_for(&self, file: File) -> &[Label] {
        match &self.linear_predecessor {
            Some(only) if !file.is_per_lane() => std::slice::from_ref(only),
            _ => &self.predecessors,
        }
    }

    /// The instructions that run with EXEC holding the block's own lanes: after the write that a join or a second arm starts
    /// with, and before the one that a divergent branch ends with. Only there can a vector value be moved.
    pub fn lane_code(&self) -> Range<usize> {
        use Opcode::{SMovB32, SMovB64, SXorB32, SXorB64};
        let widens = |&index: &usize| matches!(self.insts[index].op, SMovB32 | SMovB64 | SXorB32 | SXorB64);
        let first_write = self.insts.iter().position(Inst::writes_exec);
        let last_write = self.insts.iter().rposition(Inst::writes_exec);
        let is_divergent = matches!(self.exit, Exit::Branch(test, _) if !test.reads_scc());
        let start = first_write.filter(widens).map_or(0, |index| index + 1);
        let end = last_write.filter(|index| is_divergent && !widens(index)).unwrap_or(self.insts.len());
        start..end
    }

    /// Puts each instruction before the one that has its index now. The indices must not fall.
    pub fn insert_all(&mut self, additions: impl IntoIterator<Item = (usize, Inst)>) {
        let mut additions = additions.into_iter().peekable();
        let old = std::mem::take(&mut self.insts);
        self.insts.reserve(old.len() + additions.size_hint().0);
        for (index, inst) in old.into_iter().enumerate() {
            while let Some((_, added)) = additions.next_if(|&(place, _)| place <= index) {
                self.insts.push(added);
            }
            self.insts.push(inst);
        }
        self.insts.extend(additions.map(|(_, added)| added));
    }
}

/// Where the calling convention has each result and operand of an `Entry`, `Call` or `Return`.
#[derive(Clone, Default, Debug)]
pub struct Transfer {
    pub results: Vec<Place>,
    pub operands: Vec<Place>,
    /// Of a `Call`, see [`Convention::scales_stack_pointer`].
    pub scales_stack_pointer: bool,
    /// Of a `Call` that stands for inline assembly, its code.
    pub verbatim: Option<verbatim::Verbatim>,
}

#[derive(Clone, Copy, Default, Debug)]
pub struct Frame {
    pub bytes: u32,
    /// The most bytes of arguments that a call passes on the stack.
    pub outgoing_bytes: u32,
    pub makes_calls: bool,
    /// Whether it has objects whose size is known only when it runs.
    pub is_dynamic: bool,
    /// In a kernel that must set up its scratch memory, where it is given the dispatch's base and its wave's offset.
    pub scratch_inputs: Option<[Physical; 2]>,
}

impl Frame {
    pub fn uses_scratch(&self) -> bool {
        self.bytes > 0 || self.makes_calls || self.is_dynamic
    }
}

/// How many values the allocator spilled from each file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spills {
    pub sgprs: u32,
    pub vgprs: u32,
}

#[derive(Clone, Debug)]
pub struct MachineFunction {
    pub symbol: Symbol,
    pub subtarget: Subtarget,
    pub is_kernel: bool,
    /// In a kernel, what the hardware sets up.
    pub initial_state: Option<InitialState>,
    pub convention: Convention,
    /// Whether it must give back the registers that the calling convention preserves.
    pub preserves_registers: bool,
    /// All that its calls may change.
    pub call_clobbered: Clobbers,
    /// Those among them that [verbatim] code uses.
    pub verbatim_vgprs: Registers,
    /// Whether it runs in the lanes that its caller has switched off too.
    pub is_whole_wave: bool,
    pub is_allocated: bool,
    pub blocks: PrimaryMap<Label, MachineBlock>,
    pub files: PrimaryMap<Reg, File>,
    /// Indexed by [`Form::Transfer`].
    pub transfers: Vec<Transfer>,
    pub frame: Frame,
    /// Of each static `alloca` that needs no realignment.
    pub frame_offsets: FxHashMap<Value, u32>,
    pub budget: Budget,
    pub spills: Spills,
}

impl MachineFunction {
    /// Where an `Entry`, `Call` or `Return` has its results and operands.
    pub fn transfer(&self, inst: &Inst) -> &Transfer {
        let Form::Transfer(index) = inst.mods.form else { unreachable!("{:?} moves no control", inst.op) };
        &self.transfers[index as usize]
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }

    #[inline]
    pub fn is_vector(&self, dword: Dword) -> bool {
        match dword {
            Dword::Virtual(reg) => self.files[reg].is_per_lane(),
            Dword::Physical(register) => register.is_vector(),
            _ => false,
        }
    }

    /// The file of a group of virtual registers.
    #[inline]
    pub fn file_of_group(&self, group: &[Dword]) -> Option<File> {
        Some(self.files[group.first()?.reg()?])
    }

    pub fn is_leaf_kernel(&self) -> bool {
        self.is_kernel && !self.frame.makes_calls
    }

    /// All that a call of it may change, once it is allocated.
    pub fn clobbers(&self) -> Clobbers {
        self.insts().flat_map(Inst::results).filter_map(|dword| dword.physical()).collect::<Clobbers>()
            | self.call_clobbered
    }

    /// For each block, those whose exits lead to it.
    pub fn sources_of_branches(&self) -> PrimaryMap<Label, SmallVec<[Label; 2]>> {
        let mut sources: PrimaryMap<Label, SmallVec<_>> = self.blocks.keys().map(|_| SmallVec::new()).collect();
        for (label, block) in &self.blocks {
            for &target in block.exit.targets() {
                sources[target].push(label);
            }
        }
        sources
    }
}
