//! Turns generic pointers into pointers of the one address space that they can be in.
//!
//! The space of each pointer that is computed from others starts unknown and falls, through one specific space, to
//! generic; so a loop's pointer keeps the space that it entered with. Those that end specific change their type in
//! place, and whoever needs the generic pointer gets a cast. Each value falls at most twice.
//!
//! An address that is rounded or moved a little as an integer stays in its space too.

mod integers;

use warpsmith_ir::{Builder, CastOp, Function, Intrinsic, Node, Op, PackedOption, Result, SecondaryMap, Type, Value};

use crate::{Change, Context, propagate};

/// How many times in a row an address is followed through an integer.
const MOST_ROUND_TRIPS: usize = 4;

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
pub(crate) fn sources(function: &Function, value: Value) -> &[Value] {
    let operands = function.operands(value);
    match function[value].op {
        Op::PtrAdd { .. } | Op::Freeze(_) | Op::Intrinsic { id: Intrinsic::PtrMask, .. } => &operands[..1],
        Op::Select(_) => &operands[1..],
        Op::Phi(_) => operands,
        _ => &[],
    }
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(rewrite(function, context, None))
}

/// Follows only the pointers that come from one address space.
pub fn of_one_space(function: &mut Function, context: &Context, space: u32) -> Change {
    rewrite(function, context, Some(Type::pointer(space)))
}

fn rewrite(function: &mut Function, context: &Context, only: Option<Type>) -> Change {
    let Some(generic) = context.target.generic_space().map(Type::pointer) else { return Change::Nothing };
    if !function.any(|node| node.ty == generic && matches!(node.op, Op::Cast { op: CastOp::AddrSpaceCast, .. })) {
        return Change::Nothing;
    }
    let mut known = infer(function, context, generic, only);
    let mut conversions =
        function.collect(|node| node.ty == generic && matches!(node.op, Op::Cast { op: CastOp::IntToPtr, .. }));
    for _ in (0..MOST_ROUND_TRIPS).take_while(|_| only.is_none()) {
        if !integers::mark_addresses(function, context, &known, &mut conversions) {
            break;
        }
        known = infer(function, context, generic, only);
    }
    let space_of = |value: Value| if let Known::Specific(ty) = known[value] { Some(ty) } else { None };
    // For each pointer that changes its type in place, the cast back to generic, once something needs it.
    let mut widened = SecondaryMap::<Value, PackedOption<Value>>::new();
    let mut round_trips = Vec::new();
    let mut answers = Vec::new();
    for user in function.collect(|_| true) {
        let node = function[user];
        let user_space = space_of(user);
        if user_space.is_none() && !function.operands(user).iter().any(|&operand| space_of(operand).is_some()) {
            continue;
        }
        let compares_alike = matches!(node.op, Op::ICmp { args: [a, b], .. } if known[a] == known[b]);
        for index in 0..function.operands(user).len() {
            let operand = function.operands(user)[index];
            let Some(ty) = space_of(operand) else {
                if let Some(ty) = user_space.filter(|_| known[operand] == Known::Nothing) {
                    function.operands_mut(user)[index] = function.leaf(ty, function[operand].op);
                }
                continue;
            };
            let narrow = if let Op::Cast { arg, .. } = function[operand].op { arg } else { operand };
            match node.op {
                Op::Cast { op: CastOp::AddrSpaceCast, .. } if node.ty == ty => round_trips.push((user, narrow)),
                Op::Intrinsic { id: Intrinsic::InSpace, .. }
                    if let Some(answer) = is_in_space(function, context, user, ty) =>
                {
                    answers.push((user, function.constant(Type::I1, answer.into())));
                }
                _ if user_space.is_some() || compares_alike || accesses_through(&node.op, index, ty, context) => {
                    function.operands_mut(user)[index] = narrow;
                }
                _ if narrow != operand => {}
                _ => {
                    if widened[operand].is_none() {
                        let cast = Node::new(generic, Op::Cast { op: CastOp::AddrSpaceCast, arg: operand });
                        widened[operand] =
                            Builder::at(function, context.types, function.after(operand)).emit(cast).into();
                    }
                    function.operands_mut(user)[index] = widened[operand].unwrap();
                }
            }
        }
        if let Some(ty) = user_space.filter(|_| !matches!(node.op, Op::Cast { .. })) {
            function[user].ty = ty;
        }
    }
    for (cast, narrow) in round_trips {
        function.replace(cast, narrow);
    }
    if answers.is_empty() {
        return Change::Instructions;
    }
    for (query, answer) in answers {
        function.replace(query, answer);
    }
    propagate::replacements(function, context.types)
}

/// The answer to an `InSpace` query about a pointer that is known to be a `ty`, if that settles it.
fn is_in_space(function: &Function, context: &Context, query: Value, ty: Type) -> Option<bool> {
    let asked = function.bits(function.operands(query)[1])? as u32;
    let actual = ty.address_space()?;
    // Read-only spaces may lie within another's window.
    (asked == actual || !context.target.spaces_overlap(asked, actual) && !context.target.is_read_only(actual))
        .then_some(asked == actual)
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

fn infer(function: &Function, context: &Context, generic: Type, only: Option<Type>) -> SecondaryMap<Value, Known> {
    let mut known = SecondaryMap::<Value, Known>::new();
    let mut pending = Vec::new();
    known.resize(function.value_count());
    for (value, node) in function.values().rev().filter(|(_, node)| node.ty == generic) {
        known[value] = match node.op {
            Op::Undef | Op::Poison => Known::Nothing,
            _ if function.block_of(value).is_none() => Known::Generic,
            Op::Cast { op: CastOp::AddrSpaceCast, arg } if only.is_none_or(|only| only == function.ty(arg)) => {
                Known::Specific(function.ty(arg))
            }
            _ if sources(function, value).is_empty() => Known::Generic,
            _ => {
                pending.push(value);
                Known::Nothing
            }
        };
    }
    let derived = pending.clone();
    // Each derived pointer with each that is derived from it.
    let edges_to = |&user: &Value| sources(function, user).iter().map(move |&source| (source, user));
    let mut edges: Vec<(Value, Value)> =
        derived.iter().flat_map(edges_to).filter(|&(source, _)| known[source] == Known::Nothing).collect();
    edges.sort_unstable();
    let users_of = |value: Value| {
        edges[edges.partition_point(|&(source, _)| source < value)..]
            .iter()
            .take_while(move |&&(source, _)| source == value)
            .map(|&(_, user)| user)
    };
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
                pending.extend(users_of(value).filter(|&user| known[user] != Known::Generic));
            }
        }
    };
    settle(&mut known, pending);
    // What is computed from undefined pointers alone stays generic, and so must its users.
    let unfounded: Vec<Value> = derived.into_iter().filter(|&value| known[value] == Known::Nothing).collect();
    for &value in &unfounded {
        known[value] = Known::Generic;
    }
    settle(&mut known, unfounded.into_iter().flat_map(users_of).collect());
    known
}
