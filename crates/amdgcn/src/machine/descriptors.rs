//! Builds each buffer or image descriptor once.
//!
//! A descriptor is a tuple of SGPRs, and its dwords are seldom its own: one is half of a pointer that a wide load brought,
//! and its size and flags are constants that other descriptors have too. The allocator would copy those into place at
//! every use. Here each descriptor that is used more than once, or in a loop, gets its own copies, at one point that
//! dominates all its uses.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::SecondaryMap;

use super::dominators::Dominators;
use super::loops::Loops;
use super::{Dword, File, Inst, Label, MachineFunction, Reg};
use crate::isa::{Opcode, Unit};

const NARROWEST: usize = 4;

/// A descriptor's dwords, with constants in place of the registers that hold them.
type Contents = SmallVec<[Dword; NARROWEST]>;

#[derive(Clone, Copy)]
struct Use {
    label: Label,
    index: usize,
    /// Where the descriptor starts among the instruction's dwords.
    position: usize,
}

#[derive(Clone, Copy, Default)]
struct Definition {
    label: Option<Label>,
    constant: Option<Dword>,
    /// Whether it is in a tuple already: its instruction's, or another descriptor.
    is_taken: bool,
}

pub fn run(function: &mut MachineFunction) {
    let is_descriptor =
        |group: &[Dword]| group.len() >= NARROWEST && function.file_of_group(group) == Some(File::Scalar);
    if !function.insts().any(|inst| inst.op.unit() == Unit::VectorMemory && inst.operand_groups().any(is_descriptor)) {
        return;
    }
    let mut definitions = SecondaryMap::<Reg, Definition>::with_capacity(function.files.len());
    let mut descriptors = Vec::<(Contents, Vec<Use>)>::new();
    let mut indices = FxHashMap::default();
    for (label, block) in &function.blocks {
        for phi in &block.phis {
            definitions[phi.result].label = Some(label);
        }
        for (index, inst) in block.insts.iter().enumerate() {
            let operands = inst.group_ranges().filter(|range| range.start >= inst.results().len());
            for range in operands.filter(|range| is_descriptor(&inst.dwords()[range.clone()])) {
                let content = |&dword: &Dword| dword.reg().and_then(|reg| definitions[reg].constant).unwrap_or(dword);
                let contents: Contents = inst.dwords()[range.clone()].iter().map(content).collect();
                let number = *indices.entry(contents.clone()).or_insert(descriptors.len());
                if number == descriptors.len() {
                    descriptors.push((contents, Vec::new()));
                }
                descriptors[number].1.push(Use { label, index, position: range.start });
            }
            let constant =
                inst.operands().first().copied().filter(|w| inst.op == Opcode::SMovB32 && w.constant().is_some());
            for reg in inst.defs() {
                definitions[reg] = Definition { label: Some(label), constant, is_taken: inst.results().len() > 1 };
            }
        }
    }

    let dominators = Dominators::of(function, File::Vector);
    let loops = Loops::of(function);
    let mut copies = Vec::new();
    for (contents, uses) in descriptors {
        let regs = || contents.iter().filter_map(|dword| dword.reg());
        let homes: SmallVec<[Label; NARROWEST]> = regs().filter_map(|reg| definitions[reg].label).collect();
        let Some((label, index)) = site(function, &dominators, &loops, &homes, &uses) else { continue };
        if is_one_result(&contents) {
            continue;
        }
        let mut tuple = contents.clone();
        for dword in &mut tuple {
            let is_free = dword.reg().is_some_and(|reg| !std::mem::replace(&mut definitions[reg].is_taken, true));
            if !is_free {
                let copy = function.files.push(File::Scalar).into();
                copies.push((label, index, Inst::copy(copy, std::mem::replace(dword, copy))));
            }
        }
        for Use { label, index, position } in uses {
            function.blocks[label].insts[index].dwords_mut()[position..][..tuple.len()].copy_from_slice(&tuple);
        }
    }
    copies.sort_by_key(|&(label, index, _)| (label, index));
    for in_block in copies.chunk_by(|&(label, ..), &(next, ..)| label == next) {
        function.blocks[in_block[0].0].insert_all(in_block.iter().map(|(_, index, copy)| (*index, copy.clone())));
    }
}

/// One that was loaded whole has consecutive virtual registers, and is in place.
fn is_one_result(contents: &[Dword]) -> bool {
    contents
        .windows(2)
        .all(|pair| matches!(*pair, [Dword::Virtual(a), Dword::Virtual(b)] if a.as_u32() + 1 == b.as_u32()))
}

/// Where to build a descriptor whose registers are defined in `homes`, unless that is at its only use.
fn site(
    function: &MachineFunction,
    dominators: &Dominators,
    loops: &Loops,
    homes: &[Label],
    uses: &[Use],
) -> Option<(Label, usize)> {
    let first = uses[0];
    let mut label = uses.iter().fold(first.label, |common, next| dominators.common(common, next.label));
    let invariant = loops.around(label).take_while(|around| homes.iter().all(|&home| home < around.header));
    if let Some(outermost) = invariant.last() {
        label = dominators.parent(outermost.header)?;
    }
    let is_available = homes.iter().all(|&home| dominators.dominates(home, label));
    let block = &function.blocks[label];
    // A write of M0 stays with the load that it is for.
    let before_first = || first.index - usize::from(first.index > 0 && block.insts[first.index - 1].sets_m0());
    let index = if label == first.label { before_first() } else { block.insts.len() };
    (is_available && (uses.len() > 1 || label != first.label)).then_some((label, index))
}
