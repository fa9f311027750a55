//! Tidies the branches of allocated code: those to empty blocks, those that skip less than they cost, and the changes
//! of EXEC that nothing sees.

use warpsmith_ir::{EntityRef, EntitySet, SecondaryMap};

use super::{Dword, Exit, Inst, Label, MachineBlock, MachineFunction, Mods, Motion, Physical, Test};
use crate::isa::Opcode::*;
use crate::isa::forms::immediate_of;
use crate::isa::{Traits, Unit};

/// An arm of this many instructions is cheaper to run with no lanes than to branch around.
const SHORT_ARM: usize = 5;

pub fn run(function: &mut MachineFunction) {
    // From the bottom up, so that what a forward branch leads to is in its final form.
    let mut reads_exec = SecondaryMap::<Label, bool>::with_default(true);
    for label in function.blocks.keys().rev() {
        let exit = match function.blocks[label].exit {
            Exit::None => Exit::None,
            Exit::Jump(target) => Exit::Jump(beyond_empty(function, target)),
            Exit::Branch(test, targets) => match targets.map(|target| beyond_empty(function, target)) {
                [skipped_to, arm]
                    if skipped_to == arm || test == Test::NoLanes && is_short(function, arm, skipped_to) =>
                {
                    Exit::Jump(arm)
                }
                targets if let Some((choice, join)) = scalar_choice(function, test, targets) => {
                    function.blocks[label].insts.push(choice);
                    Exit::Jump(join)
                }
                targets => Exit::Branch(test, targets),
            },
        };
        let block = &mut function.blocks[label];
        block.exit = exit;
        let is_read_after = !matches!(exit, Exit::Jump(target) if !reads_exec[target]);
        reads_exec[label] = drop_unseen_masks(block, is_read_after);
    }
    end_in_place(function);
    clear_unreachable(function);
}

fn beyond_empty(function: &MachineFunction, mut target: Label) -> Label {
    // An empty block that jumps back can only be an edge to a header, which may itself be empty and jump forward.
    for _ in 0..4 {
        match function.blocks[target] {
            MachineBlock { exit: Exit::Jump(next), ref insts, .. } if insts.is_empty() => target = next,
            _ => break,
        }
    }
    target
}

/// A uniform branch whose arms only set one SGPR, as an `s_cselect`, and the block where they meet.
fn scalar_choice(function: &MachineFunction, test: Test, arms: [Label; 2]) -> Option<(Inst, Label)> {
    let [first, second] = arms.map(|arm| &function.blocks[arm]);
    let ([a], [b], Exit::Jump(join)) = (&first.insts[..], &second.insts[..], first.exit) else { return None };
    let op = match a.op {
        SMovB32 => SCselectB32,
        SMovB64 => SCselectB64,
        _ => return None,
    };
    let is_literal = |inst: &Inst| {
        immediate_of(inst.op.operand_kinds()[0], inst.operands()).is_some_and(|immediate| immediate.literal().is_some())
    };
    let is_alike = test.reads_scc() && second.exit == first.exit && (a.op, a.results()) == (b.op, b.results());
    let [set, clear] = if test == Test::SccSet { [a, b] } else { [b, a] };
    (is_alike && !(is_literal(a) && is_literal(b)))
        .then(|| (Inst::new(op, Mods::default(), &[a.results()], &[set.operands(), clear.operands()]), join))
}

fn is_short(function: &MachineFunction, mut arm: Label, end: Label) -> bool {
    let is_harmless = |inst: &Inst| {
        matches!(inst.op.unit(), Unit::Scalar | Unit::Vector)
            && inst.mods.motion != Motion::Pinned
            && !inst.op.has(Traits::CROSS_LANE)
            && (!inst.op.has(Traits::ORDERED) || matches!(inst.op, SAndSaveexecB32 | SAndSaveexecB64))
            && inst.results().iter().all(|dword| dword.physical() != Some(crate::abi::STACK_POINTER))
    };
    let mut length = 0;
    while arm != end {
        let block = &function.blocks[arm];
        length += block.insts.len().max(1);
        match block.exit {
            Exit::Jump(next) if next > arm && length <= SHORT_ARM && block.insts.iter().all(is_harmless) => arm = next,
            _ => return false,
        }
    }
    true
}

/// Returns whether the mask that a block starts with matters.
fn drop_unseen_masks(block: &mut MachineBlock, mut is_read: bool) -> bool {
    let exec = Dword::Physical(Physical::EXEC);
    for index in (0..block.insts.len()).rev() {
        let inst = &block.insts[index];
        if inst.mods.motion == Motion::Pinned {
            is_read = true;
        } else if inst.results().first() == Some(&exec) {
            if is_read {
                is_read = inst.operands().contains(&exec);
            } else {
                block.insts.remove(index);
            }
        } else if inst.op == SEndpgm {
            is_read = false;
        } else {
            is_read |=
                inst.op.unit() != Unit::Scalar || inst.op.has(Traits::ORDERED) || inst.operands().contains(&exec);
        }
    }
    is_read
}

/// A jump to the end of the program is no shorter than ending it there.
fn end_in_place(function: &mut MachineFunction) {
    for label in function.blocks.keys() {
        if let Exit::Jump(target) = function.blocks[label].exit
            && matches!(&function.blocks[target].insts[..], [end] if end.op == SEndpgm)
            && (label.index() + 1..target.index())
                .take(8)
                .any(|between| !function.blocks[Label::new(between)].insts.is_empty())
        {
            function.blocks[label].insts.push(Inst::bare(SEndpgm, 0));
            function.blocks[label].exit = Exit::None;
        }
    }
}

fn clear_unreachable(function: &mut MachineFunction) {
    let mut reached = EntitySet::new();
    let mut pending = vec![Label::new(0)];
    while let Some(label) = pending.pop() {
        if reached.insert(label) {
            pending.extend(function.blocks[label].exit.targets());
        }
    }
    for (_, block) in function.blocks.iter_mut().filter(|(label, _)| !reached.contains(*label)) {
        block.insts.clear();
        block.exit = Exit::None;
    }
}
