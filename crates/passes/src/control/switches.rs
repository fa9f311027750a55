//! Switches with few cases that matter, and switches that only pick constants.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Builder, Function, IntPredicate, Op, Type, Value, low_bits};

use super::is_dead_end;
use super::{MOST_EDGES, after_arm, edge_inputs, jump_instead, pass_hints, push_inputs};
use crate::Context;

/// The most cases that become a chain of selects.
const MOST_SELECTED: usize = 3;

/// Each case's constant and target.
fn cases(function: &Function, block: Block) -> impl Iterator<Item = (Value, Block)> {
    let constants = function.operands(function.terminator(block))[1..].iter().copied();
    constants.zip(function.successors(block)[1..].iter().copied())
}

/// Drops the cases that lead where the default does or nowhere. One case left is a branch, and none a jump.
pub(super) fn prune(function: &mut Function, context: &Context, block: Block) -> bool {
    let switch = function.terminator(block);
    if !matches!(function[switch].op, Op::Switch { .. }) {
        return false;
    }
    let tested = function.operands(switch)[0];
    let count = function.successors(block).len() - 1;
    let mut default = function.successors(block)[0];
    let mut kept: Vec<(Value, Block)> =
        cases(function, block).filter(|&(_, target)| !is_dead_end(function, context, target)).collect();
    if let Some(last) = kept.last().filter(|_| is_dead_end(function, context, default)) {
        default = last.1;
    }
    kept.retain(|&(_, target)| target != default);
    if kept.len() == count && count > 1 || count > MOST_EDGES * MOST_EDGES {
        return false;
    }
    let targets: Vec<Block> = [default].into_iter().chain(kept.iter().map(|&(_, target)| target)).collect();
    let op = match kept[..] {
        [] => Op::Jump(default),
        [(constant, target)] => {
            let cond = Builder::before(function, context.types, switch).icmp(IntPredicate::Eq, tested, constant);
            Op::Branch { cond, targets: [target, default] }
        }
        _ => {
            let args: Vec<Value> = [tested].into_iter().chain(kept.iter().map(|&(key, _)| key)).collect();
            Op::Switch { args: function.make_list(&args), targets: function.make_block_list(&targets) }
        }
    };
    let inputs: Vec<_> = targets.iter().map(|&target| edge_inputs(function, block, target)).collect();
    let location = function.location(switch);
    function.remove_terminator(block);
    let terminator = function.terminate(block, op);
    function.set_location(terminator, location);
    for (&target, inputs) in targets.iter().zip(inputs) {
        push_inputs(function, target, &inputs);
    }
    true
}

/// Turns a switch whose every case goes straight to one block into the arithmetic that gives that block's phis.
pub(super) fn convert(function: &mut Function, context: &Context, block: Block) -> bool {
    let switch = function.terminator(block);
    let tested = function.operands(switch)[0];
    let targets = function.successors(block);
    let is_passage =
        |target: Block| function.first(target) == function.last(target) && after_arm(function, target).is_some();
    let beyond = |target: Block| if is_passage(target) { function.successors(target)[0] } else { target };
    let join = beyond(targets[0]);
    if function.predecessors(join).len() > MOST_EDGES
        || function.ty(tested).lane_bits() > 64
        || targets.iter().any(|&target| beyond(target) != join)
    {
        return false;
    }
    let passages: Vec<Block> = targets.iter().copied().filter(|&target| target != join).collect();
    let rows: Vec<_> = targets
        .iter()
        .map(|&target| edge_inputs(function, if target == join { block } else { target }, join))
        .collect();
    let keys: Vec<Value> = cases(function, block).map(|(key, _)| key).collect();
    let columns: Vec<Vec<Value>> = (0..rows[0].len()).map(|phi| rows.iter().map(|row| row[phi]).collect()).collect();
    let is_small =
        |column: &Vec<Value>| column[1..].iter().filter(|&&value| value != column[0]).count() <= MOST_SELECTED;
    if columns.len() > 2
        || !columns.iter().all(|column| is_small(column) || Table::of(function, &keys, column).is_some())
    {
        return false;
    }
    let b = &mut Builder::before(function, context.types, switch);
    let compute = |column: &Vec<Value>| match Table::of(b.function, &keys, column).filter(|_| !is_small(column)) {
        Some(table) => table.look_up(b, tested, column[0]),
        None => keys.iter().zip(&column[1..]).filter(|&(_, &entry)| entry != column[0]).fold(
            column[0],
            |otherwise, (&key, &value)| {
                let matches = b.icmp(IntPredicate::Eq, tested, key);
                b.select(matches, value, otherwise)
            },
        ),
    };
    let inputs: SmallVec<[Value; 2]> = columns.iter().map(compute).collect();
    let jump = jump_instead(function, block, join, &inputs);
    for passage in passages {
        pass_hints(function, function.terminator(passage), jump);
        function.delete_block(passage);
    }
    true
}

/// Small integers for a run of keys, packed into one constant.
struct Table {
    first: u64,
    count: u64,
    entry_bits: u32,
    packed: u64,
}

impl Table {
    /// `column` is the default's value, and then each key's.
    fn of(function: &Function, keys: &[Value], column: &[Value]) -> Option<Self> {
        let keys: Vec<u64> = keys.iter().map(|&key| function.bits(key)).collect::<Option<_>>()?;
        let first = *keys.iter().min()?;
        let count = (keys.iter().max()? - first).checked_add(1).filter(|&count| count <= 64)?;
        let entry = |key: u64| function.bits(column[keys.iter().position(|&case| case == key).map_or(0, |at| at + 1)]);
        let entries: Vec<u64> = (0..count).map(|index| entry(first + index)).collect::<Option<_>>()?;
        let entry_bits = (entries.iter().max()? | 1).ilog2() + 1;
        let pack = |packed: u64, &entry: &u64| packed.unbounded_shl(entry_bits) | entry;
        (function.ty(column[0]).is_int() && count * u64::from(entry_bits) <= 64).then(|| Self {
            first,
            count,
            entry_bits,
            packed: entries.iter().rev().fold(0, pack),
        })
    }

    fn look_up(&self, b: &mut Builder, tested: Value, default: Value) -> Value {
        let ty = if self.count * u64::from(self.entry_bits) <= 32 { Type::I32 } else { Type::I64 };
        let index = b.add_with(tested, u128::from(self.first).wrapping_neg());
        let is_inside = b.icmp_with(IntPredicate::Ule, index, (self.count - 1).into());
        let index = b.zext(index, ty);
        let packed = b.constant(ty, self.packed.into());
        let place = b.mul_with(index, self.entry_bits.into());
        let shifted = b.lshr(packed, place);
        let entry = b.and_with(shifted, low_bits(self.entry_bits));
        let entry = b.zext(entry, b.ty(default));
        b.select(is_inside, entry, default)
    }
}
