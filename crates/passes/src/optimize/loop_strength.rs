//! Loop strength reduction: an address that is affine in a loop, and dear to compute, becomes a pointer that the loop
//! carries and steps.
//!
//! That takes registers for the whole loop, and a GPU computes `base + 4 * i` in one instruction, so cheap addresses
//! stay as they are. Only accesses that every iteration reaches count: for others the step would be extra work.

use rustc_hash::FxHashMap;
use warpsmith_ir::*;

use crate::analysis::{Cost, KnownBits, Loop, Recurrences, split_offset};
use crate::{Change, Context, dead_code};

/// The most pointers that one loop gets to carry.
const MOST_POINTERS: u32 = 8;

fn is_dear(cost: Cost) -> bool {
    cost.multiplies > 0
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let (dominators, loops) = (context.dominators(function), context.loops(function));
    let (mut known, mut carried) = (KnownBits::new(context.module), SecondaryMap::<Loop, u32>::new());
    let mut reduced = FxHashMap::<(Value, Loop), Option<Value>>::default();
    for &block in dominators.reverse_postorder() {
        let Some((id, [entry, latch])) =
            loops.of(block).and_then(|id| Some((id, loops.entry_and_latch(function, id)?)))
        else {
            continue;
        };
        if !dominators.dominates(block, function.predecessors(loops.header(id))[latch]) {
            continue;
        }
        let recurrences = Recurrences { loops, id, entry, latch };
        super::walk(function, &[block], |function, _, access| {
            let Some(operand) = function[access].op.address_operand() else { return };
            let (base, offset) = split_offset(function, function.operands(access)[operand]);
            let pointer = *reduced.entry((base, id)).or_insert_with(|| {
                let worthwhile =
                    carried[id] < MOST_POINTERS && recurrences.cost(function, &mut known, base).is_some_and(is_dear);
                carried[id] += u32::from(worthwhile);
                worthwhile.then(|| carry(function, context.types, &recurrences, base))
            });
            if let Some(pointer) = pointer {
                let mut b = Builder::before(function, context.types, access);
                let offset = b.function.signed_constant(Type::I32, offset);
                function.operands_mut(access)[operand] = b.ptr_add(pointer, offset, 1, Flags::empty());
            }
        });
    }
    let changed = reduced.values().any(Option::is_some);
    if changed {
        dead_code::sweep(function, context.module);
    }
    Ok(Change::instructions_if(changed))
}

/// A phi that has the value of `address` in each iteration.
fn carry(function: &mut Function, types: &Types, recurrences: &Recurrences, address: Value) -> Value {
    let (header, ty) = (recurrences.loops.header(recurrences.id), function.ty(address));
    let [before, latch] =
        [recurrences.entry, recurrences.latch].map(|edge| function.terminator(function.predecessors(header)[edge]));
    let mut b = Builder::before(function, types, before);
    let (start, step) =
        (recurrences.start(&mut b, address), recurrences.step(&mut b, address, types.index_type(ty), true));
    let phi = function.add_phi(header, ty, &[start, start]);
    function.operands_mut(phi)[recurrences.latch] =
        Builder::before(function, types, latch).ptr_add(phi, step, 1, Flags::empty());
    phi
}
