//! Joins two accesses from one base into one instruction: any two near each other in LDS, which has instructions with two
//! offsets, and adjacent ones elsewhere.
//!
//! A load rises to the earlier one and a store sinks to the later one, so nothing between them may conflict.

use super::{Dword, Inst, MachineFunction, Mods};
use crate::isa::Opcode::*;
use crate::isa::forms::cache;
use crate::isa::{Form, Opcode, Traits, Unit};

/// How many instructions back an access looks for its partner.
const WINDOW: usize = 48;

/// Accesses of one kind, each with its dwords.
const SIZES: [&[(Opcode, usize)]; 5] = [
    &[(SLoadB32, 1), (SLoadB64, 2), (SLoadB128, 4), (SLoadB256, 8), (SLoadB512, 16)],
    &[(FlatLoadB32, 1), (FlatLoadB64, 2), (FlatLoadB96, 3), (FlatLoadB128, 4)],
    &[(FlatStoreB32, 1), (FlatStoreB64, 2), (FlatStoreB96, 3), (FlatStoreB128, 4)],
    // CDNA3 ISA, "Range Checking", and RDNA's likewise: each dword of these is checked by itself.
    &[(BufferLoadB32, 1), (BufferLoadB64, 2), (BufferLoadB96, 3), (BufferLoadB128, 4)],
    &[(BufferStoreB32, 1), (BufferStoreB64, 2), (BufferStoreB96, 3), (BufferStoreB128, 4)],
];

/// An LDS access, and the ones with two offsets that count in its elements and in 64 of them.
const PAIRS: [(Opcode, [Opcode; 2]); 4] = [
    (DsLoadB32, [DsLoad2addrB32, DsLoad2addrStride64B32]),
    (DsLoadB64, [DsLoad2addrB64, DsLoad2addrStride64B64]),
    (DsStoreB32, [DsStore2addrB32, DsStore2addrStride64B32]),
    (DsStoreB64, [DsStore2addrB64, DsStore2addrStride64B64]),
];

pub fn run(function: &mut MachineFunction) {
    for block in function.blocks.values_mut().filter(|block| block.insts.iter().any(Inst::accesses_memory)) {
        let mut insts: Vec<Inst> = Vec::with_capacity(block.insts.len());
        for inst in block.insts.drain(..) {
            insts.push(inst);
            let mut index = insts.len() - 1;
            while let Some((partner, merged)) = find_partner(&insts, index) {
                let (kept, dropped) = if merged.op.has(Traits::STORES) { (index, partner) } else { (partner, index) };
                insts[kept] = merged.on(insts[kept].line);
                insts.remove(dropped);
                index = kept - usize::from(dropped < kept);
            }
        }
        block.insts = insts;
    }
}

/// The dwords that an access moves.
fn data(inst: &Inst) -> &[Dword] {
    if inst.op.has(Traits::STORES) { inst.operand(1) } else { inst.result(0) }
}

fn same_base(a: &Inst, b: &Inst) -> bool {
    let last = if a.op.unit() == Unit::ScalarMemory { 1 } else { 2 };
    (a.op.unit(), a.mods.form) == (b.op.unit(), b.mods.form)
        && (a.mods.cache | b.mods.cache) & cache::SCALED == 0
        && a.operand(0) == b.operand(0)
        && (a.op.unit() == Unit::SharedMemory || a.operand(last) == b.operand(last))
        && a.operand(3) == b.operand(3)
}

/// Whether it moves whole dwords at an offset into a buffer that is neither indexed nor swizzled.
fn is_raw_buffer_access(inst: &Inst) -> bool {
    let is_raw = matches!(inst.mods.form, Form::Buffer(buffer) if !buffer.idxen);
    is_raw && inst.mods.is_linear && SIZES.iter().copied().flatten().any(|&(op, _)| op == inst.op)
}

/// Whether two accesses are known to touch different bytes, by their offsets from one base.
pub fn are_apart(a: &Inst, b: &Inst) -> bool {
    let is_plain = |inst: &Inst| {
        !inst.op.has(Traits::TWO_ADDRESSES | Traits::CROSS_LANE)
            && (inst.op.unit() == Unit::SharedMemory || inst.segment().is_some() || is_raw_buffer_access(inst))
    };
    let end = |inst: &Inst| inst.mods.offset + 4 * data(inst).len() as i32;
    is_plain(a) && is_plain(b) && same_base(a, b) && (end(a) <= b.mods.offset || end(b) <= a.mods.offset)
}

fn find_partner(insts: &[Inst], index: usize) -> Option<(usize, Inst)> {
    let later = Some(&insts[index]).filter(|inst| inst.accesses_memory() && !inst.is_pinned())?;
    let window = (index.saturating_sub(WINDOW)..index).rev().take_while(|&other| !insts[other].is_pinned());
    window.filter(|&other| insts[other].accesses_memory() && same_base(&insts[other], later)).find_map(|partner| {
        let earlier = &insts[partner];
        let merged = merge(&insts[partner], later)?;
        let moved = if later.op.has(Traits::STORES) { earlier } else { later };
        let is_free =
            insts[partner + 1..index].iter().all(|between| !moved.conflicts_with(between) || are_apart(moved, between));
        is_free.then_some((partner, merged))
    })
}

fn merge(a: &Inst, b: &Inst) -> Option<Inst> {
    let [low, high] = if a.mods.offset <= b.mods.offset { [a, b] } else { [b, a] };
    if (Mods { offset: 0, ..a.mods }) != (Mods { offset: 0, ..b.mods })
        || !are_apart(a, b) && a.op.unit() != Unit::ScalarMemory
    {
        return None;
    }
    let joined = [data(low), data(high)].concat();
    let stores = a.op.has(Traits::STORES);
    let results = if stores { &[][..] } else { &joined };
    let bytes = 4 * data(low).len() as i32;
    if let Some((_, ops)) = PAIRS.iter().find(|&&(op, _)| op == a.op && a.op == b.op) {
        let fits =
            |step: &i32| [low, high].iter().all(|inst| inst.mods.offset % step == 0 && inst.mods.offset / step < 256);
        let (&op, step) = ops.iter().zip([bytes, 64 * bytes]).find(|choice| fits(&choice.1))?;
        let offsets = [low, high].map(|inst| (inst.mods.offset / step) as u8);
        let mods = Mods { offset: 0, form: Form::TwoOffsets(offsets), ..a.mods };
        return Some(Inst::new(op, mods, &[results], &[a.operand(0), low.operand(1), high.operand(1)]));
    }
    let sizes = SIZES.iter().find(|sizes| [a, b].iter().all(|inst| sizes.iter().any(|&(op, _)| op == inst.op)))?;
    let &(op, _) =
        sizes.iter().find(|&&(_, dwords)| dwords == joined.len() && low.mods.offset + bytes == high.mods.offset)?;
    let mut operands = Vec::from_iter(a.operand_groups());
    if stores {
        operands[1] = &joined;
    }
    Some(Inst::new(op, low.mods, &[results], &operands))
}
