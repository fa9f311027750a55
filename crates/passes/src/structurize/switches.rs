//! A `switch` as a balanced tree of two-way branches over the runs of its cases.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Block, Builder, Function, IntPredicate, Op, Position, Types, Value};

/// This many runs are tested one after the other.
const LEAF_RUNS: usize = 3;

/// Consecutive cases with one target.
#[derive(Clone, Copy)]
struct Run {
    first: Value,
    length: u64,
    target: Block,
}

pub fn lower(function: &mut Function, types: &Types, block: Block) {
    let switch = function.terminator(block);
    let tested = function.operands(switch)[0];
    let default = function.successors(block)[0];
    let location = function.location(switch);
    let mut inputs = FxHashMap::<Block, SmallVec<[(Value, Value); 4]>>::default();
    for &target in function.successors(block) {
        let phi_inputs = || function.phis(target).map(|phi| (phi, function.phi_input(phi, block))).collect();
        inputs.entry(target).or_insert_with(phi_inputs);
    }
    let (runs, is_sorted) = runs_of(function, switch, block);
    let is_exhaustive = function.first(default).is_some_and(|first| function[first].op == Op::Unreachable);
    function.remove_terminator(block);

    let mut pending = vec![(block, &runs[..])];
    while let Some((block, runs)) = pending.pop() {
        let b = &mut Builder { function, types, position: Position::End(block), location };
        let mut subtree = |b: &mut Builder, part: std::ops::Range<usize>| match runs[part.clone()] {
            [] => default,
            [Run { target, .. }] if is_exhaustive => target,
            _ => {
                pending.push((b.function.add_block(None), &runs[part]));
                pending[pending.len() - 1].0
            }
        };
        let op = match runs {
            [] => Op::Jump(default),
            _ if runs.len() > LEAF_RUNS && is_sorted => {
                let middle = runs.len() / 2;
                let cond = b.icmp(IntPredicate::Ult, tested, runs[middle].first);
                Op::Branch { cond, targets: [subtree(b, 0..middle), subtree(b, middle..runs.len())] }
            }
            [run, ..] => match [run.target, subtree(b, 1..runs.len())] {
                [first, second] if first == second => Op::Jump(first),
                targets => Op::Branch { cond: covers(b, run, tested), targets },
            },
        };
        let terminator = function.terminate(block, op);
        function.set_location(terminator, location);
        for index in 0..function.successors(block).len() {
            for &(phi, input) in inputs.get(&function.successors(block)[index]).into_iter().flatten() {
                function.push_phi_input(phi, input);
            }
        }
    }
}

/// The runs that do not lead to the default, and whether they are in order. Cases past 64 bits stay as they come.
fn runs_of(function: &Function, switch: Value, block: Block) -> (Vec<Run>, bool) {
    let targets = function.successors(block);
    let cases = function.operands(switch).iter().zip(targets).skip(1).filter(|&(_, &target)| target != targets[0]);
    let mut runs: Vec<Run> = cases.map(|(&first, &target)| Run { first, length: 1, target }).collect();
    if runs.iter().any(|run| function.bits(run.first).is_none()) {
        return (runs, false);
    }
    runs.sort_by_key(|run| function.bits(run.first));
    runs.dedup_by(|next, run| {
        let end = function.bits(run.first).and_then(|first| first.checked_add(run.length));
        let continues = next.target == run.target && end == function.bits(next.first);
        run.length += u64::from(continues);
        continues
    });
    (runs, true)
}

fn covers(b: &mut Builder, run: &Run, tested: Value) -> Value {
    if run.length == 1 {
        return b.icmp(IntPredicate::Eq, tested, run.first);
    }
    let offset = b.sub(tested, run.first);
    b.icmp_with(IntPredicate::Ule, offset, (run.length - 1).into())
}
