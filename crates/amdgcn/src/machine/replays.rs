//! Waits for address translation. After a page fault, CDNA5 issues again every access that it has not yet translated, so
//! until then an access's operands must stay as they are, and so must EXEC. `xcnt` counts those accesses.
//!
//! The rules are those of LLVM's `SIInsertWaitcnts`. Vector accesses are translated in order, and scalar ones in any.
//! The hardware finishes one kind before it starts the other. What has completed has been translated.

use super::{Dword, Inst, MachineFunction, Mods, Motion, Physical, flow};
use crate::isa::Opcode::*;
use crate::isa::counts::{Counter, Counts};
use crate::isa::forms::cache;
use crate::isa::{Form, Format, Segment, Traits, Unit};
use crate::processor::{Features, Subtarget};

/// The bit of the hardware register `MODE` that lets more than one run of accesses be outstanding.
const REPLAY_MODE: i32 = 1 | 25 << 6;
/// One more than the highest count that can be waited for.
const MOST: u8 = 63;

#[derive(Clone, PartialEq, Eq, Default)]
struct Untranslated {
    /// The registers that vector accesses read, in order, and how many accesses have followed the last to read each.
    by_vector: Vec<(Physical, u8)>,
    /// Whether any of those accesses is other than a load that `loadcnt` counts.
    has_others: bool,
    /// While a store may be in flight, LLVM infers nothing from `loadcnt`, and neither does this pass.
    may_be_storing: bool,
    /// The registers that scalar loads read, in order.
    by_scalar: Vec<Physical>,
}

fn registers(dwords: &[Dword]) -> impl Iterator<Item = Physical> {
    dwords.iter().filter_map(|dword| dword.physical()).filter(|&register| register != Physical::NULL)
}

/// Controls of the caches have no address, and tensors have an engine of their own.
fn is_translated(inst: &Inst, unit: Unit) -> bool {
    inst.op.unit() == unit && !inst.op.has(Traits::ORDERED)
}

/// A replay must not repeat an atomic or volatile access, so no earlier one may be left to cause it.
fn must_run_once(inst: &Inst) -> bool {
    inst.op.is_atomic() || inst.mods.motion == Motion::Pinned && !inst.op.has(Traits::ASYNC | Traits::PREFETCHES)
}

impl Untranslated {
    /// The count at which the vector accesses have read all that an instruction writes.
    fn vector_count(&self, inst: &Inst) -> Option<u8> {
        let written = registers(inst.results()).chain(inst.writes_exec().then_some(Physical::EXEC));
        let position = |register| self.by_vector.binary_search_by_key(&register, |&(read, _)| read).ok();
        written.filter_map(position).map(|index| self.by_vector[index].1).min()
    }

    fn needed(&self, inst: &Inst) -> Option<u8> {
        let is_empty = self.by_vector.is_empty() && self.by_scalar.is_empty();
        match inst.op {
            _ if is_empty => None,
            SSwappcB64 | SSetpcB64 | SSleep | SMonitorSleep => Some(0),
            // Its result comes only once it has been translated itself.
            _ if is_translated(inst, Unit::VectorMemory) => must_run_once(inst).then_some(0),
            _ if registers(inst.results()).any(|register| self.by_scalar.binary_search(&register).is_ok()) => Some(0),
            _ => self.vector_count(inst),
        }
    }

    fn reach(&mut self, count: u8) {
        self.by_vector.retain(|&(_, age)| age < count);
        self.has_others &= !self.by_vector.is_empty();
    }

    fn issue_vector(&mut self, inst: &Inst) {
        self.by_scalar.clear();
        for entry in &mut self.by_vector {
            entry.1 = (entry.1 + 1).min(MOST - 1);
        }
        self.by_vector.extend(registers(inst.operands()).chain([Physical::EXEC]).map(|register| (register, 0)));
        if inst.op.has(Traits::MULTICAST | Traits::READS_M0) {
            self.by_vector.push((Physical::M0, 0));
        }
        self.has_others |= inst.results().is_empty();
        self.may_be_storing |= inst.results().is_empty() && !inst.op.has(Traits::ASYNC | Traits::PREFETCHES);
    }

    fn sort(&mut self) {
        self.by_vector.sort_unstable();
        self.by_vector.dedup_by_key(|&mut (register, _)| register);
        self.by_scalar.sort_unstable();
        self.by_scalar.dedup();
    }
}

impl flow::State for Untranslated {
    type Wait = u8;

    fn join(&mut self, other: &Self) {
        self.by_vector.extend(&other.by_vector);
        self.by_scalar.extend(&other.by_scalar);
        self.has_others |= other.has_others;
        self.may_be_storing |= other.may_be_storing;
        self.sort();
    }

    fn step(&mut self, inst: &Inst, subtarget: Subtarget) -> Option<u8> {
        let wait = self.needed(inst);
        if let Some(count) = wait {
            self.reach(count);
        }
        if wait == Some(0) {
            self.by_scalar.clear();
        }
        self.may_be_storing |= matches!(inst.op, SSwappcB64 | GlobalWb);
        if is_translated(inst, Unit::VectorMemory) {
            self.issue_vector(inst);
            self.sort();
        } else if is_translated(inst, Unit::ScalarMemory) {
            self.reach(0);
            self.by_scalar.extend(registers(inst.operands()));
            self.sort();
        } else if inst.op.format() == Format::Sopp
            && let Some(counts) = Counts::of(inst, subtarget)
        {
            if counts[Counter::Scalar] == 0 {
                self.by_scalar.clear();
            }
            self.may_be_storing &= counts[Counter::Stores] != 0;
            if !self.has_others && !self.may_be_storing {
                self.reach(counts[Counter::Vector]);
            }
        }
        wait
    }
}

/// A kernel's first vector access must be in no clause, so it starts with a harmless one (LLVM's
/// `FeatureRequiresInitialUnclausedVmem`). The hardware gives no wave anything in these SGPRs.
fn prologue() -> [Inst; 4] {
    let base = Physical(64).pair();
    let prefetch = Mods { cache: cache::ENGINE, ..Form::Flat(Segment::Global).into() };
    [
        Inst::new(SSetregImm32B32, Form::Immediate(REPLAY_MODE).into(), &[], &[&[1.into()]]),
        Inst::new(SMovB64, Mods::default(), &[&base], &[&[Dword::ZERO; 2]]),
        Inst::bare(VNop, 0),
        Inst::new(FlatPrefetchB8, prefetch, &[&[]], &[&[Physical::vgpr(0).into()], &[], &base]),
    ]
}

pub fn run(function: &mut MachineFunction) {
    if !function.subtarget.has(Features::TRANSLATION_COUNTER) {
        return;
    }
    if function.is_kernel {
        let entry = function.blocks.values_mut().next().expect("a function has a block");
        entry.insts.splice(..0, prologue());
    }
    let waits = flow::waits(function, Untranslated { may_be_storing: !function.is_kernel, ..Untranslated::default() });
    for (label, block) in &mut function.blocks {
        block.insert_all(waits[label].iter().map(|&(index, count)| (index, Inst::bare(SWaitXcnt, count.into()))));
    }
}
