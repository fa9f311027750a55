//! Follows addresses through integers. One that differs from a pointer by far less than the distance between two
//! address spaces is in that pointer's space.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{BinaryOp, Builder, CastOp, Function, Node, Op, SecondaryMap, Type, Value};

use super::Known;
use crate::Context;
use crate::analysis::KnownBits;

/// Room for a scaled 32-bit index.
const OFFSET_BITS: u32 = 36;
/// Room for a mask that rounds to a page or a tile.
const MASK_BITS: u32 = 20;

/// Casts to its space and back each `inttoptr` of an address whose space is known. Returns whether there was one.
pub(super) fn mark_addresses(
    function: &mut Function,
    context: &Context,
    pointers: &SecondaryMap<Value, Known>,
    conversions: &mut Vec<Value>,
) -> bool {
    conversions.retain(
        |&ptr| matches!(function[ptr].op, Op::Cast { op: CastOp::IntToPtr, arg } if function.ty(arg) == Type::I64),
    );
    let addresses = conversions.iter().map(|&ptr| function.operands(ptr)[0]).collect();
    let spaces = infer(function, context, pointers, addresses);
    let mut changed = false;
    for &ptr in &*conversions {
        let Known::Specific(ty) = spaces[&function.operands(ptr)[0]] else { continue };
        if ty.address_space().is_some_and(|space| context.target.is_read_only(space)) {
            continue;
        }
        // The pointer keeps no link to its origin, since it may be in another object.
        let node = function[ptr];
        let mut b = Builder::before(function, context.types, ptr);
        let plain = b.emit(node);
        let specific = b.emit(Node::new(ty, Op::Cast { op: CastOp::AddrSpaceCast, arg: plain }));
        function[ptr] = Node::new(node.ty, Op::Cast { op: CastOp::AddrSpaceCast, arg: specific });
        changed = true;
    }
    changed
}

/// The spaces of these integers, and of the addresses that they are computed from.
fn infer(
    function: &Function,
    context: &Context,
    pointers: &SecondaryMap<Value, Known>,
    mut pending: Vec<Value>,
) -> FxHashMap<Value, Known> {
    let mut bits = KnownBits::new(context.module);
    let mut spaces = FxHashMap::default();
    let mut users = FxHashMap::<Value, SmallVec<[Value; 2]>>::default();
    let mut fallen = Vec::new();
    while let Some(int) = pending.pop() {
        if spaces.contains_key(&int) {
            continue;
        }
        let sources = sources(function, &mut bits, int);
        let space = match function[int].op {
            Op::Cast { op: CastOp::PtrToInt, arg } => pointers[arg],
            _ if sources.is_empty() => Known::Generic,
            _ => Known::Nothing,
        };
        spaces.insert(int, space);
        if space != Known::Nothing {
            fallen.push(int);
        }
        for source in sources {
            users.entry(source).or_default().push(int);
            pending.push(source);
        }
    }
    while let Some(source) = fallen.pop() {
        for &user in users.get(&source).into_iter().flatten() {
            let space = spaces[&user].meet(spaces[&source]);
            if spaces.insert(user, space) != Some(space) {
                fallen.push(user);
            }
        }
    }
    spaces
}

/// The operands one of which an integer is near.
fn sources(function: &Function, bits: &mut KnownBits, int: Value) -> SmallVec<[Value; 2]> {
    let mut stays_near = |op: BinaryOp, term: Value| match op {
        BinaryOp::Add | BinaryOp::Sub => bits.magnitude(function, term) >> OFFSET_BITS == 0,
        BinaryOp::Or | BinaryOp::Xor => bits.of(function, term).fits(MASK_BITS),
        BinaryOp::And => !bits.of(function, term).ones >> MASK_BITS == 0,
        _ => false,
    };
    match function[int].op {
        Op::Select([_, then, otherwise]) => smallvec![then, otherwise],
        Op::Phi(_) => function.operands(int).into(),
        Op::Binary { op, args: [address, term] } if stays_near(op, term) => smallvec![address],
        Op::Binary { op, args: [term, address] } if op.is_commutative() && stays_near(op, term) => smallvec![address],
        _ => SmallVec::new(),
    }
}
