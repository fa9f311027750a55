//! Does two operations on floats as one packed operation, where their operands lie side by side already.
//!
//! It starts from the lanes of vectors, such as the loads that the vectorizer has merged, and follows their users. An
//! operation waits in a table until the same one turns up on the neighbouring lanes. Their results are then lanes too.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    BinaryOp, Block, Builder, CastOp, EntitySet, Function, Intrinsic, Node, Op, Position, Result, SecondaryMap, Type,
    Types, Value, ValueList, fold,
};

use crate::analysis::{Users, pressure};
use crate::legalize::Action;
use crate::{Change, Context, dead_code};

/// What must be the same of an operand in both halves of a pair.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    /// One of the two lanes at this bit of a value.
    Lanes(Value, u32),
    Constant,
    /// One of the two members from this index of a call's result.
    Members(Value, u32),
    /// Any phi of this block, such as an accumulator.
    Phi(Block),
    /// One value for both.
    Same(Value),
}

type Key = (Block, Op, SmallVec<[Source; 3]>);

fn is_candidate(node: &Node, bits: u32) -> bool {
    use Intrinsic::*;
    node.ty.is_float()
        && node.ty.lane_bits() == bits
        && match node.op {
            Op::Binary { op, .. } => matches!(op, BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul),
            Op::Intrinsic { id, .. } => matches!(id, Fma | FMulAdd | Fabs | MinNum | MaxNum),
            op => matches!(op, Op::FNeg(_)),
        }
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    pair(function, context, 16)
}

/// The same for `float`.
pub fn singles(function: &mut Function, context: &Context) -> Result<Change> {
    pair(function, context, 32)
}

fn pair(function: &mut Function, context: &Context, bits: u32) -> Result<Change> {
    let is_candidate = |node: &Node| is_candidate(node, bits);
    if !function.any(is_candidate) {
        return Ok(Change::Nothing);
    }
    let users = Users::new(function);
    let mut places = SecondaryMap::<Value, usize>::new();
    let mut pending = Vec::new();
    // Two floats need an aligned pair of registers, which makes worse the spilling of a block that is short of them.
    let overfull = if bits == 32 { pressure::overfull_blocks(function, context) } else { EntitySet::new() };
    let blocks = function.blocks().filter(|&block| !overfull.contains(block));
    for value in blocks.flat_map(|block| function.instructions(block)).filter(|&value| is_candidate(&function[value])) {
        pending.push(value);
        places[value] = pending.len();
    }
    pending.reverse();
    let mut waiting = FxHashMap::<(Key, bool), Value>::default();
    let mut changed = false;
    while let Some(value) = pending.pop() {
        let Some((key, is_upper)) = key_of(function, context.types, value) else { continue };
        let partner = waiting.remove(&(key.clone(), !is_upper));
        let Some(partner) =
            partner.filter(|&partner| key_of(function, context.types, partner) == Some((key.clone(), !is_upper)))
        else {
            waiting.insert((key, is_upper), value);
            continue;
        };
        let pair = if is_upper { [partner, value] } else { [value, partner] };
        if pack(function, context, pair, if places[value] < places[partner] { value } else { partner }).is_some() {
            pending.extend(pair.iter().flat_map(|&half| users.of(half)).filter(|&&user| places[user] != 0));
            changed = true;
        }
    }
    if changed {
        dead_code::sweep(function, context.module);
    }
    Ok(Change::instructions_if(changed))
}

/// The vector that a value is a lane of, and the lane's first bit.
fn as_lane(function: &Function, types: &Types, value: Value) -> Option<(Value, u32)> {
    let bits = function.ty(value).lane_bits();
    let (whole, offset) = match function[value].op {
        Op::ExtractElement([vector, lane]) => {
            (vector, bits * function.bits(lane).filter(|&lane| lane < function.ty(vector).lanes().into())? as u32)
        }
        _ => (value, 0),
    };
    let (whole, offset) = fold::locate_bits(function, types, whole, offset, bits);
    (offset.is_multiple_of(bits) && (offset | bits) + bits <= types.bits(function.ty(whole))).then_some((whole, offset))
}

/// The result of a call that a `float` is a member of, and the member's index. A machine instruction gives such
/// results in neighbouring registers.
fn as_member(function: &Function, mut value: Value) -> Option<(Value, u32)> {
    (function.ty(value) == Type::F32).then_some(())?;
    if let Op::Cast { op: CastOp::Bitcast, arg } = function[value].op {
        value = function.resolve(arg);
    }
    let Op::ExtractValue { arg, index } = function[value].op else { return None };
    matches!(function[arg].op, Op::Call { .. }).then_some((arg, index))
}

/// The key, and whether the operation is on upper lanes. `None` if it is on none, or on both kinds.
fn key_of(function: &mut Function, types: &Types, value: Value) -> Option<(Key, bool)> {
    let block = function.block_of(value)?;
    let mut is_upper = None;
    function.resolve_operands(value);
    let bits = function.ty(value).lane_bits();
    let mut is_on_side = |upper: bool| *is_upper.get_or_insert(upper) == upper;
    let source = |&operand: &Value| match (as_lane(function, types, operand), function[operand].op) {
        (Some((whole, offset)), _) => is_on_side(offset & bits != 0).then_some(Source::Lanes(whole, offset & !bits)),
        _ if let Some((whole, index)) = as_member(function, operand) => {
            is_on_side(index & 1 != 0).then_some(Source::Members(whole, index & !1))
        }
        // Two floats do not share a register, so putting a pair together is not free.
        _ if bits == 32 => Some(Source::Same(operand)),
        (_, Op::Phi(_)) => function.block_of(operand).map(Source::Phi),
        (_, op) => Some(if op.is_constant() { Source::Constant } else { Source::Same(operand) }),
    };
    let sources = function.operands(value).iter().map(source).collect::<Option<_>>()?;
    let nothing = function.poison(function.ty(value));
    let op = match function[value].op {
        Op::Binary { op, .. } => Op::Binary { op, args: [nothing; 2] },
        Op::Intrinsic { id, .. } => Op::Intrinsic { id, args: ValueList::new() },
        _ => Op::FNeg(nothing),
    };
    Some(((block, op, sources), is_upper?))
}

/// Builds before `first`, the earlier of the two, where the operands of both are available.
fn pack(function: &mut Function, context: &Context, pair: [Value; 2], first: Value) -> Option<()> {
    let element = function.ty(first);
    let flags = function[pair[0]].flags & function[pair[1]].flags;
    let ty = (function.ty(pair[0]) == function.ty(pair[1])).then_some(element.vector(2))?;
    let mut node = Node { ty, flags, ..function.duplicate(first) };
    let nothing = function.poison(ty);
    function.operands_of_mut(&mut node).fill(nothing);
    let packed = function.create(node);
    matches!(context.target.legality(function, packed, context), Action::Legal | Action::Expand).then_some(())?;
    for index in 0..function.operands(packed).len() {
        let halves = pair.map(|half| function.resolve(function.operands(half)[index]));
        let b = &mut Builder::before(function, context.types, first);
        let operand = match as_lane(b.function, b.types, halves[0]) {
            Some((whole, offset)) => b.slice(whole, offset, ty),
            None if let Some((whole, index)) = as_member(b.function, halves[0]) => {
                let members = [index, index + 1].map(|index| b.extract_value(whole, index));
                b.concat(&members, ty)
            }
            None if halves[0] != halves[1] && b.function[halves[0]].op.is_phi() => pack_phis(b, halves, ty),
            None => b.concat(&halves, ty),
        };
        function.operands_mut(packed)[index] = operand;
    }
    function.insert(packed, Position::Before(first));
    function.set_location(packed, function.location(first));
    let lanes = [0, 1].map(|lane| Builder::before(function, context.types, first).lane(packed, lane));
    for (half, lane) in pair.into_iter().zip(lanes) {
        function.replace(half, lane);
    }
    Some(())
}

/// Inputs that become lanes of one vector later on fold back into that.
fn pack_phis(b: &mut Builder, phis: [Value; 2], ty: Type) -> Value {
    let block = b.function.block_at(Position::Before(phis[0]));
    let edges = b.function.predecessors(block).to_vec();
    let mut packed_from = FxHashMap::default();
    let input = |(edge, from): (usize, Block)| {
        b.position = Position::Before(b.function.terminator(from));
        let halves = phis.map(|phi| b.function.resolve(b.function.operands(phi)[edge]));
        *packed_from.entry(from).or_insert_with(|| b.concat(&halves, ty))
    };
    let inputs: Vec<Value> = edges.into_iter().enumerate().map(input).collect();
    let packed = b.function.add_phi(block, ty, &inputs);
    b.position = b.function.start_of(block);
    for (phi, lane) in phis.into_iter().zip(0..) {
        let lane = b.lane(packed, lane);
        b.function.replace(phi, lane);
    }
    packed
}
