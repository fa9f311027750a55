//! Sparse conditional constant propagation (Wegman and Zadeck). It is optimistic: an edge is not taken, and a phi does
//! not vary, until that is shown. So it finds what stays the same round a loop, which folding alone cannot.
//!
//! A phi may also turn out to be one value that is no constant. Each value changes its state at most twice.

use warpsmith_ir::{Block, EntityRef, EntitySet, Function, Op, PackedOption, Result, SecondaryMap, Types, Value, fold};

use crate::analysis::Users;
use crate::{Change, Context, propagate};

/// Evaluating a phi takes time in its inputs, so one with more is given up on.
const MOST_INPUTS: usize = 64;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    if !function.any(|node| node.op.is_phi()) {
        return Ok(Change::Nothing);
    }
    let mut solver = Solver {
        types: context.types,
        users: Users::new(function),
        equals: vec![None.into(); function.value_count()],
        reached: EntitySet::with_capacity(function.block_count()),
        taken: SecondaryMap::new(),
        pending: Vec::new(),
    };
    solver.reach(function, function.entry());
    while let Some(value) = solver.pending.pop() {
        solver.evaluate(function, value);
    }
    let mut change = Change::Nothing;
    for block in function.blocks().collect::<Vec<_>>() {
        if let Taken::Only(target) = solver.taken[block]
            && function.successors(block).len() > 1
        {
            function.keep_only_edge(block, target);
            change = Change::ControlFlow;
        }
    }
    if change == Change::ControlFlow {
        function.remove_unreachable_blocks();
    }
    for (index, equal) in solver.equals.iter().enumerate() {
        if let Some(equal) = equal.expand().filter(|equal| equal.index() != index) {
            function.replace(Value::new(index), equal);
            change = change.max(Change::Instructions);
        }
    }
    Ok(change)
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Taken {
    #[default]
    None,
    Only(Block),
    All,
}

struct Solver<'a> {
    types: &'a Types,
    users: Users,
    /// Nothing yet, another value, or the instruction itself if it varies.
    equals: Vec<PackedOption<Value>>,
    reached: EntitySet<Block>,
    taken: SecondaryMap<Block, Taken>,
    pending: Vec<Value>,
}

impl Solver<'_> {
    fn reach(&mut self, function: &Function, block: Block) {
        let start = self.pending.len();
        if self.reached.insert(block) {
            self.pending.extend(function.instructions(block));
        } else {
            self.pending.extend(function.phis(block).filter(|&phi| self.equals[phi.index()] != phi.into()));
        }
        self.pending[start..].reverse();
    }

    fn state(&self, function: &Function, value: Value) -> Option<Value> {
        if function[value].op.is_instruction() { self.equals[value.index()].expand() } else { Some(value) }
    }

    fn evaluate(&mut self, function: &mut Function, value: Value) {
        let before = self.equals[value.index()].expand();
        if before == Some(value) {
            return;
        }
        let found =
            if function[value].op.is_phi() { self.merge(function, value) } else { self.compute(function, value) };
        let Some(found) = found.filter(|&found| Some(found) != before) else { return };
        self.equals[value.index()] = if before.is_some() { value } else { found }.into();
        let is_waiting = |user: &&Value| function.block_of(**user).is_some_and(|block| self.reached.contains(block));
        self.pending.extend(self.users.of(value).iter().filter(is_waiting));
    }

    fn merge(&self, function: &Function, phi: Value) -> Option<Value> {
        let block = function.block_of(phi)?;
        let is_taken = |from: Block| [Taken::All, Taken::Only(block)].contains(&self.taken[from]);
        let edges = function.operands(phi).iter().zip(function.predecessors(block));
        let mut inputs =
            edges.filter(|&(_, &from)| is_taken(from)).filter_map(|(&input, _)| self.state(function, input));
        let first = inputs.next()?;
        Some(if function.operands(phi).len() <= MOST_INPUTS && inputs.all(|input| input == first) {
            first
        } else {
            phi
        })
    }

    fn compute(&mut self, function: &mut Function, value: Value) -> Option<Value> {
        let mut node = function[value];
        if matches!(node.op, Op::Call { .. } | Op::Load { .. } | Op::Store { .. }) {
            return Some(value);
        }
        let constant = |function: &Function, operand: Value| {
            self.state(function, operand).map(|state| if function[state].op.is_constant() { state } else { operand })
        };
        for index in 0..function.operands(value).len() {
            let operand = function.operands(value)[index];
            let state = constant(function, function.operands(value)[index])?;
            if state != operand {
                node = if node == function[value] { function.duplicate(value) } else { node };
                function.operands_of_mut(&mut node)[index] = state;
            }
        }
        if !node.op.is_terminator() {
            return Some(
                fold::simplify(function, self.types, &node)
                    .filter(|&found| function[found].op.is_constant())
                    .unwrap_or(value),
            );
        }
        let block = function.block_of(value)?;
        let taken = match (self.taken[block], propagate::taken_target(function, &node)) {
            (Taken::Only(before), Some(target)) if before == target => return None,
            (Taken::None, Some(target)) => Taken::Only(target),
            _ => Taken::All,
        };
        self.taken[block] = taken;
        for &next in
            function.successors(block).iter().rev().filter(|&&next| [Taken::All, Taken::Only(next)].contains(&taken))
        {
            self.reach(function, next);
        }
        (taken == Taken::All).then_some(value)
    }
}
