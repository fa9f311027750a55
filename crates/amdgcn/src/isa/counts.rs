//! The hardware's counters of accesses in flight, and the instructions that wait for them to fall.
//!
//! Each generation splits the counters further. GFX9 has one for vector memory and one for the rest, RDNA counts stores
//! apart, and RDNA4 samples and scalar loads too.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use super::Opcode;
use super::Opcode::*;
use crate::isa::Inst;
use crate::processor::{Features, Generation, Subtarget};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Counter {
    /// `vmcnt`, later `loadcnt`.
    Vector,
    /// `lgkmcnt`, later `dscnt`.
    Shared,
    Samples,
    Scalar,
    Stores,
    Exports,
}

impl Counter {
    pub const ALL: [Self; 6] = [Self::Vector, Self::Shared, Self::Samples, Self::Scalar, Self::Stores, Self::Exports];

    /// The counter that does this one's job on a processor.
    #[inline]
    pub fn on(self, subtarget: Subtarget) -> Self {
        match self {
            Self::Samples | Self::Exports if subtarget.generation() == Generation::Cdna5 => Self::Vector,
            _ if subtarget.has(Features::SPLIT_COUNTERS) => self,
            Self::Scalar => Self::Shared,
            Self::Samples => Self::Vector,
            Self::Stores if !subtarget.has(Features::STORE_COUNTER) => Self::Vector,
            _ => self,
        }
    }

    /// The count that means no wait.
    pub fn most(self, subtarget: Subtarget) -> u8 {
        match self {
            Self::Exports => 7,
            Self::Scalar => 31,
            Self::Shared if !subtarget.generation().is_rdna() => 15,
            Self::Vector if subtarget.generation() == Generation::Gcn3 => 15,
            _ => 63,
        }
    }
}

/// RDNA4's instruction for each counter.
const OWN_WAITS: [Opcode; 6] = [SWaitLoadcnt, SWaitDscnt, SWaitSamplecnt, SWaitKmcnt, SWaitStorecnt, SWaitExpcnt];

/// The counters that `s_waitcnt` has, and their names there.
pub const JOINT: [(Counter, &str); 3] =
    [(Counter::Vector, "vmcnt"), (Counter::Exports, "expcnt"), (Counter::Shared, "lgkmcnt")];

/// For each counter, the count to wait for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Counts([u8; 6]);

impl Index<Counter> for Counts {
    type Output = u8;

    fn index(&self, counter: Counter) -> &u8 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Counts {
    fn index_mut(&mut self, counter: Counter) -> &mut u8 {
        &mut self.0[counter as usize]
    }
}

impl Counts {
    pub const NO_WAIT: u8 = u8::MAX;
    pub const NONE: Self = Self([Self::NO_WAIT; 6]);

    /// Until all is done that could still write a register.
    pub fn all_results(subtarget: Subtarget) -> Self {
        let counters = Counter::ALL.into_iter().filter(|&counter| counter != Counter::Stores);
        counters.fold(Self::NONE, |counts, counter| counts.and(counter.on(subtarget), 0))
    }

    pub fn and(mut self, counter: Counter, count: u8) -> Self {
        self[counter] = self[counter].min(count);
        self
    }

    pub fn min(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].min(other.0[index])))
    }

    /// The immediate of `s_waitcnt`.
    pub fn pack(self, subtarget: Subtarget) -> i32 {
        let [vector, exports, others] = JOINT.map(|(counter, _)| i32::from(self[counter].min(counter.most(subtarget))));
        match subtarget.generation() {
            Generation::Rdna3 | Generation::Rdna4 => vector << 10 | others << 4 | exports,
            _ => vector >> 4 << 14 | others << 8 | exports << 4 | vector & 15,
        }
    }

    pub fn unpack(bits: i32, subtarget: Subtarget) -> Self {
        let fields = match subtarget.generation() {
            Generation::Rdna3 | Generation::Rdna4 => [bits >> 10, bits, bits >> 4],
            _ => [bits >> 14 << 4 | bits & 15, bits >> 4, bits >> 8],
        };
        JOINT
            .iter()
            .zip(fields)
            .fold(Self::NONE, |counts, (&(counter, _), field)| counts.and_field(counter, field, subtarget))
    }

    fn and_field(self, counter: Counter, field: i32, subtarget: Subtarget) -> Self {
        let most = counter.most(subtarget);
        if field as u8 & most == most { self } else { self.and(counter, field as u8 & most) }
    }

    /// What an instruction waits for, if it is a wait that [`Self::instructions`] could have given.
    pub fn of(inst: &Inst, subtarget: Subtarget) -> Option<Self> {
        let imm = inst.mods.immediate();
        let only = |counter, field| Self::NONE.and_field(counter, field, subtarget);
        Some(match inst.op {
            SWaitcnt if !subtarget.has(Features::SPLIT_COUNTERS) => Self::unpack(imm, subtarget),
            SWaitcntVscnt => only(Counter::Stores, imm),
            SWaitLoadcntDscnt => only(Counter::Vector, imm >> 8).min(only(Counter::Shared, imm)),
            op => only(Counter::ALL[OWN_WAITS.iter().position(|&wait| wait == op)?], imm),
        })
    }

    pub fn instructions(mut self, subtarget: Subtarget) -> SmallVec<[Inst; 2]> {
        let mut insts = SmallVec::new();
        let waits = |counts: Self, counter: Counter| counts[counter] != Self::NO_WAIT;
        if !subtarget.has(Features::SPLIT_COUNTERS) {
            let is_joint = JOINT.iter().any(|&(counter, _)| waits(self, counter));
            if is_joint {
                insts.push(Inst::bare(SWaitcnt, self.pack(subtarget)));
            }
            if waits(self, Counter::Stores) {
                insts.push(Inst::bare(SWaitcntVscnt, self[Counter::Stores].into()));
            }
            return insts;
        }
        if waits(self, Counter::Vector) && waits(self, Counter::Shared) {
            let [loads, shared] =
                [Counter::Vector, Counter::Shared].map(|counter| std::mem::replace(&mut self[counter], Self::NO_WAIT));
            insts.push(Inst::bare(SWaitLoadcntDscnt, i32::from(loads) << 8 | i32::from(shared)));
        }
        let rest = Counter::ALL.into_iter().zip(OWN_WAITS).filter(|&(counter, _)| waits(self, counter));
        insts.extend(rest.map(|(counter, op)| Inst::bare(op, self[counter].into())));
        insts
    }
}

/// The immediates of `s_waitcnt_depctr`, each of which waits for one kind of ALU result. `&` joins them.
pub mod alu_results {
    pub const VECTOR_TO_VECTORS: i32 = 0x0FFF;
    pub const VECTOR_TO_SCALARS: i32 = 0xF1FF;
    pub const VECTOR_TO_VCC: i32 = 0xFFFD;
    pub const SCALAR: i32 = 0xFFFE;
    /// Not a result, but the reads of vector memory instructions.
    pub const MEMORY_SOURCES: i32 = 0xFFE3;
    pub const NONE: i32 = 0xFFFF;
}
