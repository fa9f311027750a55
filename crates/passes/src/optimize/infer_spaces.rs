//! Turns generic pointers into pointers of the one address space that they can be in.
//!
//! The space of each pointer that is computed from others starts unknown and falls, through one specific space, to
//! generic; so a loop's pointer keeps the space that it entered with. Those that end specific change their type in
//! place, and whoever needs the generic pointer gets a cast. Each value falls at most twice.

use warpsmith_ir::*;

use crate::analysis::Users;
use crate::{Change, Context};

#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Known {
    Nothing,
    /// Always this type of pointer.
    Specific(Type),
    #[default]
    Generic,
}

impl Known {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, known) | (known, Self::Nothing) => known,
            _ if self == other => self,
            _ => Self::Generic,
        }
    }
}

/// The operands that a pointer is computed from.
fn sources(function: &Function, value: Value) -> &[Value] {
    let operands = function.operands(value);
    match function[value].op {
        Op::PtrAdd { .. } | Op::Freeze(_) | Op::Intrinsic { id: Intrinsic::PtrMask, .. } => &operands[..1],
        Op::Select(_) => &operands[1..],
        Op::Phi(_) => operands,
        _ => &[],
    }
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let Some(generic) = context.target.generic_space().map(Type::pointer) else { return Ok(Change::Nothing) };
    let is_seed = |node: &Node| node.ty == generic && matches!(node.op, Op::Cast { op: CastOp::AddrSpaceCast, .. });
    if !function.any(is_seed) {
        return Ok(Change::Nothing);
    }
    let users = Users::new(function);
    let known = infer(function, context, &users, generic);
    let specific: Vec<(Value, Type)> = function
        .values_since(0)
        .filter_map(|value| if let Known::Specific(ty) = known[value] { Some((value, ty)) } else { None })
        .collect();

    // What stands for each in its own space: a cast's operand, or the instruction itself.
    let narrowed = |function: &Function, value: Value| match function[value].op {
        Op::Cast { arg, .. } => arg,
        _ => value,
    };
    for &(value, ty) in specific.iter().filter(|entry| !is_seed(&function[entry.0])).collect::<Vec<_>>() {
        function[value].ty = ty;
        let undefined: Vec<Value> =
            sources(function, value).iter().copied().filter(|&source| function.is_undefined(source)).collect();
        for source in undefined {
            let retyped = function.leaf(ty, function[source].op);
            function.replace_operand(value, source, retyped);
        }
    }
    let mut round_trips = Vec::new();
    for &(value, ty) in &specific {
        let narrow = narrowed(function, value);
        let mut wide = (narrow != value).then_some(value);
        for &user in users.of(value) {
            let node = function[user];
            let follows = match node.op {
                Op::ICmp { args, .. } => {
                    args.iter().all(|&arg| known[arg] == Known::Specific(ty) || function.ty(arg) == ty)
                }
                Op::Cast { op: CastOp::AddrSpaceCast, .. } if node.ty == ty => {
                    round_trips.push((user, narrow));
                    continue;
                }
                _ => known[user] == Known::Specific(ty),
            };
            for index in 0..function.operands(user).len() {
                if function.operands(user)[index] != value {
                    continue;
                }
                function.operands_mut(user)[index] = if follows || accesses_through(&node.op, index, ty, context) {
                    narrow
                } else {
                    *wide.get_or_insert_with(|| {
                        let cast = Node::new(generic, Op::Cast { op: CastOp::AddrSpaceCast, arg: narrow });
                        Builder::at(function, context.types, function.after(narrow)).emit(cast)
                    })
                };
            }
        }
    }
    round_trips.into_iter().for_each(|(cast, narrow)| function.replace(cast, narrow));
    Ok(Change::Instructions)
}

/// Whether this operand is only an address to access, in a way that the space allows.
fn accesses_through(op: &Op, operand: usize, ty: Type, context: &Context) -> bool {
    let writable = ty.address_space().is_some_and(|space| !context.target.is_read_only(space));
    match op {
        Op::Load { .. } => true,
        Op::Bulk { .. } => operand == 1 || writable,
        _ => op.address_operand() == Some(operand) && writable,
    }
}

fn infer(function: &Function, context: &Context, users: &Users, generic: Type) -> SecondaryMap<Value, Known> {
    let (mut known, mut pending) = (SecondaryMap::<Value, Known>::new(), Vec::new());
    known.resize(function.value_count());
    for (value, node) in function.values().rev().filter(|(_, node)| node.ty == generic) {
        known[value] = match node.op {
            Op::Undef | Op::Poison => Known::Nothing,
            _ if function.block_of(value).is_none() => Known::Generic,
            Op::Cast { op: CastOp::AddrSpaceCast, arg } => Known::Specific(function.ty(arg)),
            _ if sources(function, value).is_empty() => Known::Generic,
            _ => {
                pending.push(value);
                Known::Nothing
            }
        };
    }
    let derived = pending.clone();
    let settle = |known: &mut SecondaryMap<Value, Known>, mut pending: Vec<Value>| {
        while let Some(value) = pending.pop() {
            let mut now = sources(function, value).iter().fold(known[value], |all, &source| all.meet(known[source]));
            // A mask is as wide as the pointer.
            if let (Op::Intrinsic { .. }, Known::Specific(ty)) = (function[value].op, now)
                && context.types.bits(ty) != context.types.bits(generic)
            {
                now = Known::Generic;
            }
            if std::mem::replace(&mut known[value], now) != now {
                pending.extend(
                    users
                        .of(value)
                        .iter()
                        .filter(|&&user| known[user] != Known::Generic && !sources(function, user).is_empty()),
                );
            }
        }
    };
    settle(&mut known, pending);
    // What is computed from undefined pointers alone stays generic, and so must its users.
    let unfounded: Vec<Value> = derived.into_iter().filter(|&value| known[value] == Known::Nothing).collect();
    unfounded.iter().for_each(|&value| known[value] = Known::Generic);
    let affected =
        unfounded.iter().flat_map(|&value| users.of(value)).filter(|&&user| !sources(function, user).is_empty());
    settle(&mut known, affected.copied().collect());
    known
}
