//! An estimate of register pressure. Each value is taken to live from its definition to its last use in the order of a
//! structured program, and through every loop that it is used in but comes from outside of.

use warpsmith_ir::{Block, EntityRef, EntitySet, Function, Op, SecondaryMap, Type, Types};

use super::{Loop, Nesting};
use crate::Context;

/// The share of the budget from which a longer live range may cause a spill, in percent. Scheduling needs the rest.
const TIGHT_PERCENT: u64 = 75;

/// The 32-bit registers that a value of this type takes.
pub fn registers(types: &Types, ty: Type) -> u32 {
    match ty {
        _ if ty.is_aggregate() => 0,
        _ if ty.is_data() => types.bits(ty).div_ceil(32),
        _ => 0,
    }
}

/// Whether a function is near the number of registers that its target allows it.
pub fn is_tight(function: &Function, context: &Context) -> bool {
    let Some(budget) = context.target.register_budget(context.prototype) else { return false };
    let limit = u64::from(budget) * TIGHT_PERCENT / 100;
    function.instruction_count() as u64 >= limit / 2 && peaks(function, context).values().any(|&peak| peak > limit)
}

/// The blocks in which a thread has given up registers that it needs, and so will spill. Nearer the full budget the
/// estimate is too rough to say so.
pub fn overfull_blocks(function: &Function, context: &Context) -> EntitySet<Block> {
    let mut overfull = EntitySet::new();
    let Some(initial) = context.target.register_budget(context.prototype) else { return overfull };
    let dominators = context.dominators(function);
    let peaks = std::cell::LazyCell::new(|| peaks(function, context));
    let mut budgets = SecondaryMap::<Block, u32>::new();
    for &block in dominators.preorder() {
        let inherited = dominators.parent(block).map_or(initial, |parent| budgets[parent]);
        let change = |value| context.target.new_register_budget(context.module, function, value);
        budgets[block] = function.instructions(block).filter_map(change).last().unwrap_or(inherited);
        let budget = budgets[block].max(inherited);
        if budget < initial && peaks[block] > budget.into() {
            overfull.insert(block);
        }
    }
    overfull
}

/// The most registers that are live at once in each block.
fn peaks(function: &Function, context: &Context) -> SecondaryMap<Block, u64> {
    let loops = context.loops(function);
    let nesting = Nesting::new(function, context.dominators(function), loops);
    let mut block_ends = SecondaryMap::<Block, u32>::new();
    let mut instructions = Vec::with_capacity(function.instruction_count());
    for &block in nesting.order() {
        for value in function.instructions(block) {
            instructions.push((block, value));
        }
        block_ends[block] = instructions.len() as u32;
    }
    let loop_end = |id: Loop| block_ends[nesting.order()[nesting.last_position(id) as usize]];
    // Where a value from `home` is needed until, for a use at this place in `block`.
    let needed_until = |home: Block, block: Block, place: u32| {
        let around = std::iter::successors(loops.of(block), |&id| loops.parent(id)).take(8);
        around.take_while(|&id| !loops.contains(id, home)).last().map_or(place, loop_end)
    };

    let mut ends = vec![0u32; function.value_count()];
    for (&(block, user), place) in instructions.iter().zip(1..) {
        for (index, &operand) in function.operands(user).iter().enumerate() {
            let Some(home) = function.block_of(operand) else { continue };
            let end = match function[user].op {
                Op::Phi(_) => {
                    let from = function.predecessors(block)[index];
                    needed_until(home, from, block_ends[from])
                }
                _ if home == block => place,
                _ => needed_until(home, block, place),
            };
            ends[operand.index()] = ends[operand.index()].max(end);
        }
    }
    let mut freed = vec![0u64; instructions.len() + 1];
    let mut live = 0;
    let mut peaks = SecondaryMap::<Block, u64>::new();
    for (&(block, value), place) in instructions.iter().zip(1..) {
        live -= freed[place as usize];
        let end = ends[value.index()];
        // An aggregate's members are counted as they are taken out of it.
        if end > place && !function.ty(value).is_aggregate() {
            let size = u64::from(registers(context.types, function.ty(value)));
            live += size;
            freed[end as usize] += size;
            peaks[block] = peaks[block].max(live);
        }
    }
    peaks
}
