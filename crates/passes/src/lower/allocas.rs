//! Gives stack objects their place: fixed-size ones in the entry block, and all in the private address space.
//!
//! Each run of an `alloca` makes a new object. One in a cycle may share a slot of the frame with its earlier objects
//! only if nothing can reach those any more.

use std::cell::LazyCell;

use rustc_hash::FxHashSet;
use warpsmith_ir::{
    Block, Builder, CastOp, Dominators, Function, Intrinsic, Module, Node, Op, Position, Result, SymbolData, Type,
    Types, Value, limits,
};

use crate::analysis::{Loops, Use, Users, fixed_size, is_reducible, use_by};
use crate::{Change, Context};

/// How many blocks are searched for the end of an object's lifetime.
const MOST_BLOCKS: usize = 256;

/// The functions of the CUDA runtime that keep no pointer, though front ends declare them without attributes.
const NON_CAPTURING: [&str; 2] = ["vprintf", "__assertfail"];

fn allocas(function: &Function) -> Vec<Value> {
    function.collect(|node| matches!(node.op, Op::Alloca { .. }))
}

/// What the fixed-size allocas of the entry take, in their order and with their padding.
pub fn frame_bytes(function: &Function, types: &Types) -> u64 {
    let append = |end: u64, value: Value| match (function[value].op, fixed_size(function, types, value)) {
        (Op::Alloca { align, .. }, Some(size)) => align.round_up(end).saturating_add(size).min(limits::TYPE_BYTES),
        _ => end,
    };
    function.instructions(function.entry()).fold(0, append)
}

/// Moves fixed-size allocas to the entry, where they become part of the frame.
pub fn hoist(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(Change::instructions_if(move_to_entry(function, context.module)))
}

pub(crate) fn move_to_entry(function: &mut Function, module: &Module) -> bool {
    let entry = function.entry();
    let mut late = allocas(function);
    late.retain(|&alloca| {
        function.block_of(alloca) != Some(entry) && fixed_size(function, &module.types, alloca).is_some()
    });
    if !late.is_empty() {
        retain_single_objects(function, module, &mut late);
    }
    for &alloca in late.iter().rev() {
        function.move_to(alloca, function.start_of(entry));
    }
    !late.is_empty()
}

/// Keeps the allocas that have at most one object in use at a time.
fn retain_single_objects(function: &Function, module: &Module, allocas: &mut Vec<Value>) {
    let dominators = Dominators::new(function);
    let loops = Loops::new(function, &dominators);
    let all_cycles_are_loops = is_reducible(function, &dominators);
    let users = LazyCell::new(|| Users::new(function));
    allocas.retain(|&alloca| {
        let block = function.block_at(Position::Before(alloca));
        let runs_once = all_cycles_are_loops && loops.of(block).is_none();
        runs_once
            || !may_be_carried(function, module, &dominators, &users, alloca)
            || dies_before_next_run(function, &users, alloca)
    });
}

/// Whether an object's address may still be held, in memory or in a phi, when its alloca runs again.
fn may_be_carried(function: &Function, module: &Module, dominators: &Dominators, users: &Users, alloca: Value) -> bool {
    let home = function.block_at(Position::Before(alloca));
    let mut derived = FxHashSet::default();
    let mut pending = vec![alloca];
    while let Some(ptr) = pending.pop() {
        for &user in users.of(ptr) {
            let block = function.block_at(Position::Before(user));
            match function[user].op {
                Op::Phi(_) if block == home || !dominators.dominates(home, block) => return true,
                Op::Phi(_) | Op::Select(_) | Op::PtrAdd { .. } | Op::Cast { op: CastOp::AddrSpaceCast, .. } => {
                    let is_new = derived.insert(user);
                    if is_new {
                        pending.push(user);
                    }
                }
                _ if captures(function, module, user, ptr) => return true,
                _ => {}
            }
        }
    }
    false
}

fn captures(function: &Function, module: &Module, user: Value, ptr: Value) -> bool {
    let callee = function.callee(user).map(|callee| &module.symbols[callee]);
    let is_runtime_call = callee.is_some_and(|callee| NON_CAPTURING.contains(&&*callee.name));
    let is_intrinsic = matches!(function[user].op, Op::Intrinsic { .. }) || callee.is_some_and(SymbolData::is_reserved);
    if is_runtime_call || is_intrinsic && !function.ty(user).element().is_pointer() {
        return false;
    }
    let mut operands = function.operands(user).iter().enumerate();
    operands.any(|(index, &operand)| operand == ptr && use_by(function, module, user, index).contains(Use::CAPTURED))
}

/// Whether every path from an alloca back to itself ends the object's lifetime.
fn dies_before_next_run(function: &Function, users: &Users, alloca: Value) -> bool {
    let home = function.block_at(Position::Before(alloca));
    let is_end = |user: &&Value| matches!(function[**user].op, Op::Intrinsic { id: Intrinsic::LifetimeEnd, .. });
    let ends = users.of(alloca).iter().filter(is_end);
    let mut closed: FxHashSet<Block> = ends.filter_map(|&end| function.block_of(end)).collect();
    let mut pending = Vec::from_iter((!closed.contains(&home)).then_some(home));
    while let Some(block) = pending.pop() {
        if closed.len() > MOST_BLOCKS || function.successors(block).contains(&home) {
            return false;
        }
        pending.extend(function.successors(block).iter().filter(|&&next| closed.insert(next)));
    }
    true
}

/// Makes each generic alloca a private one behind a cast, which address-space inference can then see through.
pub fn make_private(function: &mut Function, context: &Context) -> Result<Change> {
    let private = Type::pointer(context.target.private_space());
    let mut generic = allocas(function);
    generic.retain(|&alloca| function.ty(alloca) != private);
    for &alloca in &generic {
        let node = Node { ty: private, ..function[alloca] };
        let arg = Builder::before(function, context.types, alloca).emit(node);
        function.inherit_name(alloca, arg);
        function[alloca].op = Op::Cast { op: CastOp::AddrSpaceCast, arg };
    }
    if generic.is_empty() {
        return Ok(Change::Nothing);
    }
    // Lifetime markers must name the alloca itself.
    let is_marker =
        |node: &Node| matches!(node.op, Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. });
    for marker in function.collect(is_marker) {
        if let Op::Cast { op: CastOp::AddrSpaceCast, arg } = function[function.operands(marker)[0]].op {
            function.operands_mut(marker)[0] = arg;
        }
    }
    Ok(Change::Instructions)
}
