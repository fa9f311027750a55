//! Loop strength reduction: an address that is affine in a loop, and dear to compute, becomes a pointer that the loop
//! carries and steps.
//!
//! That takes registers for the whole loop, and a GPU computes `base + 4 * i` in one instruction, so cheap addresses
//! stay as they are. Only accesses that every iteration reaches count: for others the step would be extra work.

use warpsmith_ir::{
    Builder, CastOp, Effects, EntityRef, EntitySet, Flags, Function, Node, Op, Result, SecondaryMap, Type, Types, Value,
};

use crate::analysis::{Cost, Counter, KnownBits, Loop, Recurrences, pressure};
use crate::edit::walk;
use crate::{Change, Context, dead_code};

/// The most pointers that one loop gets to carry.
const MOST_POINTERS: u32 = 8;
/// The same in a function that is short of registers.
const FEW_POINTERS: u32 = 2;

/// How far into a header the search for an extended counter goes.
const MOST_SEARCHED: usize = 64;

fn is_dear(cost: Cost) -> bool {
    cost.multiplies + cost.casts > 0
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let dominators = context.dominators(function);
    let loops = context.loops(function);
    let mut known = KnownBits::new(context.module);
    let mut carried = SecondaryMap::<Loop, u32>::new();
    let mut tried = EntitySet::new();
    let mut reduced = Vec::new();
    let mut widened = false;
    let mut is_tight = None;
    let mut all: Vec<_> = loops.all().map(|id| Recurrences::of(function, context, id)).collect();
    for &block in dominators.reverse_postorder() {
        let Some(id) = loops.of(block) else { continue };
        let Some(recurrences) = &mut all[id.index()] else { continue };
        if !dominators.dominates(block, function.predecessors(loops.header(id))[recurrences.latch]) {
            continue;
        }
        if block == loops.header(id) {
            let is_narrow = |&phi: &Value| function.ty(phi) == Type::I32;
            for counter in function.phis(block).filter(is_narrow).collect::<Vec<_>>() {
                widened |= widen(function, context, recurrences, &mut known, counter).is_some();
            }
        }
        walk(function, &[block], |function, _, access| {
            let Some(mut address) = address_of(function, context, access) else { return };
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
                && !indexes_by_wide_counter(function, address)
                && recurrences.cost(function, &mut known, address).is_some_and(is_dear)
                && (carried[id] < FEW_POINTERS
                    || !*is_tight.get_or_insert_with(|| pressure::is_tight(function, context)))
            {
                carried[id] += 1;
                reduced.push((address, carry(function, context.types, recurrences, address)));
            }
        });
    }
    if reduced.is_empty() && !widened {
        return Ok(Change::Nothing);
    }
    for (address, pointer) in reduced {
        function.replace(address, pointer);
    }
    dead_code::sweep(function, context.module);
    Ok(Change::Instructions)
}

/// The address of an access, or of an intrinsic that moves memory, such as a matrix load.
fn address_of(function: &Function, context: &Context, access: Value) -> Option<Value> {
    function.address(access).or_else(|| {
        function.callee(access).filter(|&callee| context.module.symbols[callee].is_reserved())?;
        // Only what must be dereferenced is known not to be poison.
        let effects = context.module.effects(function, access);
        function
            .operands(access)
            .get(1)
            .copied()
            .filter(|&ptr| function.ty(ptr).is_pointer() && effects.intersects(Effects::READS | Effects::WRITES))
    })
}

/// Whether an address is one addition from a counter already.
fn indexes_by_wide_counter(function: &Function, address: Value) -> bool {
    let Op::Cast { op: CastOp::AddrSpaceCast, arg } = function[address].op else { return false };
    let Op::PtrAdd { args: [_, index], stride: 1 } = function[arg].op else { return false };
    function[function.resolve(index)].op.is_phi()
}

/// Makes a 32-bit counter 64 bits wide if the header extends it to index bytes: there no widening multiply hides the
/// extension. Its other users take the low half, which is free.
fn widen(
    function: &mut Function,
    context: &Context,
    recurrences: &mut Recurrences,
    known: &mut KnownBits,
    counter: Value,
) -> Option<()> {
    let Counter { next, start, step, .. } = recurrences.counter(function, counter)?;
    let header = recurrences.loops.header(recurrences.id);
    let extends_counter = |value: Value| match function[value] {
        Node { op: Op::Cast { op: op @ (CastOp::SExt | CastOp::ZExt), arg }, ty: Type::I64, .. } if arg == counter => {
            Some((value, op))
        }
        _ => None,
    };
    let (extension, op) =
        function.instructions(header).take(MOST_SEARCHED).find_map(|value| match function[value].op {
            Op::PtrAdd { args: [_, index], stride: 1 }
                if !context.target.is_small(function.ty(value).address_space()?) =>
            {
                extends_counter(index)
            }
            _ => None,
        })?;
    let signed = op == CastOp::SExt
        || function[extension].flags.contains(Flags::NNEG) && function[next].flags.contains(Flags::NSW);
    known.wrap_flags(function, next).contains(if signed { Flags::NSW } else { Flags::NUW }).then_some(())?;

    let before = function.terminator(function.predecessors(header)[recurrences.entry]);
    let mut b = Builder::before(function, context.types, before);
    let [start, step] = [start, step].map(|narrow| b.resize(narrow, Type::I64, signed));
    let wide = function.add_phi(header, Type::I64, &[start, start]);
    let wide_next = Builder::before(function, context.types, next).add(wide, step);
    function.operands_mut(wide)[recurrences.latch] = wide_next;
    recurrences.add(Counter { phi: wide, next: wide_next, start, step, stride: 1 });
    function.replace(extension, wide);
    for (narrow, wide) in [(counter, wide), (next, wide_next)] {
        let low_half = Builder::at(function, context.types, function.after(wide)).trunc(wide, Type::I32);
        function.replace(narrow, low_half);
    }
    Some(())
}

/// A phi that has the value of `address` in each iteration.
fn carry(function: &mut Function, types: &Types, recurrences: &Recurrences, address: Value) -> Value {
    let header = recurrences.loops.header(recurrences.id);
    let ty = function.ty(address);
    let [before, latch] =
        [recurrences.entry, recurrences.latch].map(|edge| function.terminator(function.predecessors(header)[edge]));
    let mut b = Builder::before(function, types, before);
    let start = recurrences.start(&mut b, address);
    let step = recurrences.step(&mut b, address, types.index_type(ty), true);
    let phi = function.add_phi(header, ty, &[start, start]);
    function.operands_mut(phi)[recurrences.latch] =
        Builder::before(function, types, latch).ptr_add(phi, step, 1, Flags::empty());
    phi
}
