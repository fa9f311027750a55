//! Loop strength reduction: an address that is affine in a loop, and dear to compute, becomes a pointer that the loop
//! carries and steps.
//!
//! That takes registers for the whole loop, and a GPU computes `base + 4 * i` in one instruction, so cheap addresses
//! stay as they are. Only accesses that every iteration reaches count: for others the step would be extra work.

use warpsmith_ir::*;

use crate::analysis::{Cost, KnownBits, Loop, Recurrences};
use crate::{Change, Context, dead_code};

/// The most pointers that one loop gets to carry.
const MOST_POINTERS: u32 = 8;

fn is_dear(cost: Cost) -> bool {
    cost.multiplies > 0
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let (dominators, loops) = (context.dominators(function), context.loops(function));
    let (mut known, mut carried) = (KnownBits::new(context.module), SecondaryMap::<Loop, u32>::new());
    let (mut tried, mut reduced) = (EntitySet::new(), Vec::new());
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
            let Some(mut address) = function.address(access) else { return };
            // Addresses that differ by an invariant share one pointer.
            for _ in 0..4 {
                match function[address].op {
                    Op::PtrAdd { args: [base, index], .. } if recurrences.is_invariant(function, index) => {
                        address = function.resolve(base)
                    }
                    _ => break,
                }
            }
            if carried[id] < MOST_POINTERS
                && tried.insert(address)
                && recurrences.cost(function, &mut known, address).is_some_and(is_dear)
            {
                carried[id] += 1;
                reduced.push((address, carry(function, context.types, &recurrences, address)));
            }
        });
    }
    if reduced.is_empty() {
        return Ok(Change::Nothing);
    }
    reduced.into_iter().for_each(|(address, pointer)| function.replace(address, pointer));
    dead_code::sweep(function, context.module);
    Ok(Change::Instructions)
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
