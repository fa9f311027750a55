//! Fuses a vector instruction into its one user, where the hardware has an instruction of three operands for the pair,
//! or where the first only moves a dword between lanes.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warpsmith_ir::EntityRef;

use super::{Dword, Inst, MachineFunction, dead_code};
use crate::isa::Opcode::*;
use crate::isa::constants::is_inline;
use crate::isa::{Form, Opcode, Traits, Unit};
use crate::processor::Features;

/// Fusing moves the uses of the first instruction's operands down; this is how far.
pub(super) const MOST_DISTANCE: usize = 24;

/// The user, the instruction that it uses, the fused one, and its operands: 0 and 1 are the used instruction's, and 2 is
/// the user's other one.
const FUSIONS: &[(Opcode, Opcode, Opcode, [usize; 3])] = &[
    (VAddNcU32, VMulU32U24, VMadU32U24, [0, 1, 2]),
    (VAddNcU32, VMulI32I24, VMadI32I24, [0, 1, 2]),
    (VAddNcU32, VLshlrevB32, VLshlAddU32, [1, 0, 2]),
    (VAddNcU32, VAddNcU32, VAdd3U32, [0, 1, 2]),
    (VAddNcU32, VXorB32, VXadU32, [0, 1, 2]),
    (VLshlrevB32, VAddNcU32, VAddLshlU32, [0, 1, 2]),
    (VOrB32, VLshlrevB32, VLshlOrB32, [1, 0, 2]),
    (VOrB32, VAndB32, VAndOrB32, [0, 1, 2]),
    (VOrB32, VOrB32, VOr3B32, [0, 1, 2]),
    (VXorB32, VXorB32, VXor3B32, [0, 1, 2]),
    (VMinI32, VMinI32, VMin3I32, [0, 1, 2]),
    (VMinU32, VMinU32, VMin3U32, [0, 1, 2]),
    (VMaxI32, VMaxI32, VMax3I32, [0, 1, 2]),
    (VMaxU32, VMaxU32, VMax3U32, [0, 1, 2]),
    (VMinF32, VMinF32, VMin3F32, [0, 1, 2]),
    (VMaxF32, VMaxF32, VMax3F32, [0, 1, 2]),
];

pub fn run(function: &mut MachineFunction) {
    let mut uses = vec![0u32; function.files.len()];
    for block in function.blocks.values() {
        let inputs = block.phis.iter().flat_map(|phi| &phi.inputs).filter_map(|input| input.reg());
        for reg in inputs.chain(block.insts.iter().flat_map(Inst::uses)) {
            uses[reg.index()] += 1;
        }
    }
    // For each register, the instruction that defines it, counted through the whole function.
    let has_movements = function.insts().any(Inst::is_dpp);
    let constants = if has_movements { constants(function) } else { Constants::default() };
    let mut numbers = vec![0; function.files.len()];
    let mut first = 1;
    for label in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[label].insts);
        let mut fused = vec![false; insts.len()];
        let mut barrier = 0;
        for index in 0..insts.len() {
            barrier = if insts[index].is_pinned() { index } else { barrier };
            let earliest =
                first + (barrier + usize::from(insts[barrier].is_pinned())).max(index.saturating_sub(MOST_DISTANCE));
            let definition = |dword: Dword| {
                let reg = dword.reg().filter(|reg| uses[reg.index()] == 1 && numbers[reg.index()] >= earliest)?;
                Some(numbers[reg.index()] - first)
            };
            if let Some((inners, inst)) = bit_select(function, &insts, &insts[index], definition) {
                for inner in inners {
                    fused[inner] = true;
                }
                insts[index] = inst.on(insts[index].line);
            } else if let Some((inner, inst)) = fuse(function, &insts, &insts[index], definition, &constants) {
                fused[inner] = true;
                insts[index] = inst.on(insts[index].line);
            }
            for reg in insts[index].defs() {
                numbers[reg.index()] = first + index;
            }
        }
        first += insts.len();
        let mut fused = fused.into_iter();
        insts.retain(|_| fused.next() == Some(false));
        function.blocks[label].insts = insts;
    }
    // What fused movements started from is now unused.
    if has_movements {
        dead_code::run(function);
    }
}

fn fuse(
    function: &MachineFunction,
    insts: &[Inst],
    user: &Inst,
    definition: impl Fn(Dword) -> Option<usize>,
    constants: &Constants,
) -> Option<(usize, Inst)> {
    let (&[result], &[a, b]) = (user.results(), user.operands()) else { return None };
    if user.op.unit() != Unit::Vector || user.is_pinned() || !user.mods.is_plain() || user.is_dpp() {
        return None;
    }
    let choices = [[b, a], [a, b]].into_iter().take(1 + usize::from(user.op.has(Traits::COMMUTES)));
    choices.filter_map(|[used, other]| Some((definition(used)?, other))).find_map(|(index, other)| {
        let inner = &insts[index];
        if inner.is_dpp() {
            return with_movement(function, user, inner, other, constants).map(|inst| (index, inst));
        }
        let &[x, y] = inner.operands() else { return None };
        let (op, operands) =
            match FUSIONS.iter().find(|&&(outer_op, inner_op, ..)| (outer_op, inner_op) == (user.op, inner.op)) {
                Some(&(_, _, op, order)) => (op, order.map(|from| [x, y, other][from])),
                None => match with_constants([user.op, inner.op], x, y, other) {
                    Some(special) => special,
                    None => (VBitop3B32, [x, y, other]),
                },
            };
        let is_legal = inner.mods.is_plain() && function.subtarget.has_instruction(op) && fits(function, &operands);
        let mut fused = is_legal.then(|| Inst::simple(op, result, &operands))?;
        if op == VBitop3B32 {
            fused.mods.form = Form::TruthTable(truth_table(user.op, inner.op)?);
        }
        Some((index, fused))
    })
}

/// Of `outer(inner(x, y), z)`, if both work bit by bit. In the number of each of its bits, `x` is the highest.
fn truth_table(outer: Opcode, inner: Opcode) -> Option<u8> {
    let apply = |op: Opcode, a: u8, b: u8| match op {
        VAndB32 => Some(a & b),
        VOrB32 => Some(a | b),
        VXorB32 => Some(a ^ b),
        _ => None,
    };
    apply(outer, apply(inner, 0xF0, 0xCC)?, 0xAA)
}

/// `(a ^ b) & mask ^ b`, or `a & mask | b & !mask`, with the instructions that it replaces besides the last.
fn bit_select(
    function: &MachineFunction,
    insts: &[Inst],
    user: &Inst,
    definition: impl Fn(Dword) -> Option<usize>,
) -> Option<(SmallVec<[usize; 3]>, Inst)> {
    let both_ways = |inst: &Inst| {
        match *inst.operands() {
            [a, b] if !inst.is_dpp() => Some([[a, b], [b, a]]),
            _ => None,
        }
        .into_iter()
        .flatten()
    };
    let parts = |dword: Dword, op: Opcode| {
        let found = definition(dword).filter(|&index| insts[index].op == op);
        found.into_iter().flat_map(move |index| both_ways(&insts[index]).map(move |operands| (index, operands)))
    };
    let by_differences = |[masked, b]: [Dword; 2]| {
        parts(masked, VAndB32).find_map(|(and, [differing, mask])| {
            let (xor, [a, _]) = parts(differing, VXorB32).find(|(_, operands)| operands[1] == b)?;
            Some((smallvec![and, xor], [mask, a, b]))
        })
    };
    let by_halves = |[first, second]: [Dword; 2]| {
        parts(second, VAndB32).find_map(|(and_not, [inverse, b])| {
            let (not, [_, mask]) = parts(inverse, VXorB32).find(|(_, operands)| operands[0] == Dword::ONES)?;
            let (and, [a, _]) = parts(first, VAndB32).find(|(_, operands)| operands[1] == mask)?;
            Some((smallvec![and_not, not, and], [mask, a, b]))
        })
    };
    let (inners, operands) = match user.op {
        VXorB32 => both_ways(user).find_map(by_differences)?,
        VOrB32 => both_ways(user).find_map(by_halves)?,
        _ => return None,
    };
    (!user.is_pinned() && fits(function, &operands))
        .then(|| (inners, Inst::simple(VBfiB32, user.results()[0], &operands)))
}

/// What the lanes that a movement does not reach are left with, where that is a constant.
type Constants = FxHashMap<Dword, u32>;

fn constants(function: &MachineFunction) -> Constants {
    let constant = |inst: &Inst| match (inst.op, inst.dwords()) {
        (VMovB32, &[result, Dword::Constant(bits)]) => Some((result, bits)),
        _ => None,
    };
    function.insts().filter_map(constant).collect()
}

/// The constant that leaves an instruction's other operand as it is.
fn identity(op: Opcode) -> Option<u32> {
    match op {
        VAddNcU32 | VOrB32 | VXorB32 | VMaxU32 => Some(0),
        VAndB32 | VMinU32 => Some(u32::MAX),
        VMaxI32 => Some(i32::MIN as u32),
        VMinI32 => Some(i32::MAX as u32),
        _ => None,
    }
}

/// A lane that the fused instruction does not reach keeps `other`, where the pair would have computed with the old dword.
fn with_movement(
    function: &MachineFunction,
    user: &Inst,
    movement: &Inst,
    other: Dword,
    constants: &Constants,
) -> Option<Inst> {
    let can = movement.op == VMovB32
        && user.op.has(Traits::COMMUTES)
        && user.op.can_move_lanes(function.subtarget)
        && function.is_vector(other);
    let kept: &[Dword] = match movement.operand(1) {
        [] => &[],
        old if Some(*constants.get(&old[0])?) == identity(user.op) => &[other],
        _ => return None,
    };
    can.then(|| Inst::new(user.op, movement.mods, &[user.results()], &[movement.operand(0), &[other], kept]))
}

/// A bit field, or a clamp between two bounds. A constant is the first operand of its instruction.
fn with_constants(ops: [Opcode; 2], inner: Dword, value: Dword, outer: Dword) -> Option<(Opcode, [Dword; 3])> {
    let second = outer.constant()?;
    if ops == [VAndB32, VLshrrevB32] && second.trailing_ones() == second.count_ones() && second != u32::MAX {
        return Some((VBfeU32, [value, inner, second.count_ones().into()]));
    }
    let first = inner.constant()?;
    let clamp = |op: Opcode, is_in_order: bool| is_in_order.then_some((op, [value, inner, outer]));
    match ops {
        [VMinI32, VMaxI32] => clamp(VMed3I32, first as i32 <= second as i32),
        [VMaxI32, VMinI32] => clamp(VMed3I32, second as i32 <= first as i32),
        // A NaN comes out as the lower bound, so the other order is no clamp.
        [VMinF32, VMaxF32] => clamp(VMed3F32, f32::from_bits(first) < f32::from_bits(second)),
        [VMinU32, VMaxU32] => clamp(VMed3U32, first <= second),
        [VMaxU32, VMinU32] => clamp(VMed3U32, second <= first),
        _ => None,
    }
}

/// Whether the long form can take these operands.
pub(super) fn fits(function: &MachineFunction, operands: &[Dword]) -> bool {
    let needs_bus = |index: &usize| {
        let dword = operands[*index];
        !function.is_vector(dword) && !dword.constant().is_some_and(is_inline) && !operands[..*index].contains(&dword)
    };
    let literals = (0..operands.len()).filter(needs_bus).filter(|&index| operands[index].constant().is_some()).count();
    let extra = usize::from(function.subtarget.has(Features::VOP3_LITERAL));
    literals <= extra && (0..operands.len()).filter(needs_bus).count() <= 1 + extra
}
