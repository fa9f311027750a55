//! Goes through a loop with what is constant at its start, to learn whether it ends and how much of it would be left
//! once unrolled. That needs no formula, so it counts halving strides and table-driven loops as well as any.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Block, CastOp, Function, Node, Op, Value, fold};

use super::Candidate;
use crate::analysis::{Use, locate};
use crate::{Context, propagate};

/// The more of a loop folds away, the larger it may get: up to this many times the limit.
const MOST_BOOST: u32 = 4;

pub(super) struct Estimate {
    pub trips: u32,
    pub size: u32,
}

pub(super) fn run(
    function: &mut Function,
    context: &Context,
    candidate: &Candidate,
    limit: u32,
    most_trips: u32,
) -> Option<Estimate> {
    let shape = candidate.shape;
    if candidate.counted.is_some_and(|(_, trips)| trips > most_trips.into()) && shape.exits.len() == 1 {
        return None;
    }
    let phis: SmallVec<[Value; 8]> = function.phis(shape.header).collect();
    let mut simulation = Simulation {
        context,
        known: FxHashMap::default(),
        edges: FxHashMap::default(),
        left: 0,
        run: 0,
        touches_stack: false,
    };
    let mut inputs: SmallVec<[_; 8]> =
        phis.iter().map(|&phi| simulation.look_up(function, function.phi_input(phi, shape.preheader))).collect();
    for trips in 1..=most_trips {
        simulation.known.clear();
        simulation.known.extend(phis.iter().zip(&inputs).filter_map(|(&phi, &input)| Some((phi, input?))));
        let (decided_an_exit, goes_on) = simulation.iteration(function, candidate);
        if !goes_on || candidate.counted.is_some_and(|(_, count)| count == u64::from(trips)) {
            let Simulation { left, run, touches_stack, .. } = simulation;
            let boost = if touches_stack {
                MOST_BOOST * 100
            } else {
                (run.saturating_mul(100) / left.max(1)).clamp(100, MOST_BOOST * 100)
            };
            return (trips == 1 || left <= limit * boost / 100).then_some(Estimate { trips, size: left });
        }
        if !decided_an_exit && candidate.counted.is_none()
            || simulation.left > limit * MOST_BOOST
            || simulation.run > limit * MOST_BOOST * 4
        {
            return None;
        }
        inputs = phis.iter().map(|&phi| simulation.look_up(function, function.phi_input(phi, shape.latch))).collect();
    }
    None
}

/// What an instruction is in one iteration.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    Constant(Value),
    /// A constant offset from something that the loop does not change.
    Address(Value),
}

struct Simulation<'a> {
    context: &'a Context<'a>,
    known: FxHashMap<Value, Known>,
    /// For each block that this iteration has yet to see, where the edges that were taken to it come from.
    edges: FxHashMap<Block, SmallVec<[Block; 4]>>,
    /// The size of what does not fold, and of everything that was reached.
    left: u32,
    run: u32,
    /// Whether unrolling gives an access of a stack object a constant offset.
    touches_stack: bool,
}

impl Simulation<'_> {
    fn look_up(&self, function: &Function, value: Value) -> Option<Known> {
        let value = function.resolve(value);
        match function[value].op {
            op if op.is_constant() && !matches!(op, Op::Symbol(_)) => Some(Known::Constant(value)),
            _ if let Some(&known) = self.known.get(&value) => Some(known),
            _ if function.ty(value).is_pointer() => {
                let base = locate(function, value).0;
                matches!(function[base].op, Op::Alloca { .. } | Op::Symbol(_)).then_some(Known::Address(base))
            }
            _ => None,
        }
    }

    /// Returns whether a way out was decided by what is known, and whether the loop may go round again.
    fn iteration(&mut self, function: &mut Function, candidate: &Candidate) -> (bool, bool) {
        let shape = candidate.shape;
        let mut decided_an_exit = false;
        self.edges.clear();
        for &block in &shape.blocks {
            let entered = self.edges.remove(&block).unwrap_or_default();
            if block != shape.header && entered.is_empty() {
                continue;
            }
            let is_header = shape.loops.of(block).is_some_and(|id| shape.loops.header(id) == block);
            let mut cursor = function.first(block);
            while let Some(value) = cursor {
                cursor = function.next(value);
                if function[value].op.is_phi() {
                    let mut inputs =
                        entered.iter().map(|&from| self.look_up(function, function.phi_input(value, from)));
                    let same =
                        inputs.next().flatten().filter(|&first| !is_header && inputs.all(|input| input == Some(first)));
                    self.known.extend(same.map(|known| (value, known)));
                    continue;
                }
                let (node, is_informed) = self.with_constants(function, value);
                let folds = match propagate::taken_target(function, &node) {
                    _ if !node.op.is_terminator() => self.evaluate(function, value, &node, is_informed),
                    taken => {
                        decided_an_exit |=
                            is_informed && function.successors(block).iter().any(|&next| !shape.contains(next));
                        let targets =
                            function.targets_of(&node).iter().filter(|&&next| taken.is_none_or(|taken| taken == next));
                        for &next in targets.filter(|&&next| shape.contains(next)) {
                            self.edges.entry(next).or_default().push(block);
                        }
                        taken.is_some() || candidate.counted.is_some_and(|(exit, _)| exit.block == block)
                    }
                };
                let size = self.context.costs().size(function, value);
                self.run += size;
                self.left += if folds { 0 } else { size };
            }
        }
        (decided_an_exit, self.edges.contains_key(&shape.header))
    }

    /// An instruction with constants for the operands that are known, and whether there were any.
    fn with_constants(&self, function: &mut Function, value: Value) -> (Node, bool) {
        let constant = |operand: &Value| {
            if let Some(&Known::Constant(constant)) = self.known.get(operand) { Some(constant) } else { None }
        };
        if !function.operands(value).iter().any(|operand| constant(operand).is_some()) {
            return (function[value], false);
        }
        let mut node = function.duplicate(value);
        function
            .operands_of_mut(&mut node)
            .iter_mut()
            .for_each(|operand| *operand = constant(operand).unwrap_or(*operand));
        (node, true)
    }

    /// Returns whether the instruction would cost nothing.
    fn evaluate(&mut self, function: &mut Function, value: Value, node: &Node, is_informed: bool) -> bool {
        if let Some(simpler) = is_informed.then(|| fold::simplify(function, self.context.types, node)).flatten() {
            self.known.extend(self.look_up(function, simpler).map(|known| (value, known)));
            return true;
        }
        match node.op {
            Op::PtrAdd { args: [base, index], .. } if function.bits(index).is_some() => {
                self.known.extend(
                    self.look_up(function, base)
                        .filter(|known| matches!(known, Known::Address(_)))
                        .map(|known| (value, known)),
                );
                true
            }
            Op::Cast { op: CastOp::AddrSpaceCast, arg } => {
                self.known.extend(
                    self.look_up(function, arg)
                        .filter(|known| matches!(known, Known::Address(_)))
                        .map(|known| (value, known)),
                );
                true
            }
            Op::Load { ptr, .. } | Op::Store { args: [_, ptr], .. } => match self.known.get(&ptr) {
                Some(&Known::Address(base)) => match function[base].op {
                    Op::Symbol(symbol) => {
                        self.context.module.symbols[symbol].variable().is_some_and(|variable| variable.constant)
                    }
                    // An object that escapes stays in memory, whatever its offsets are.
                    _ if self.context.pointer_uses(function).of(base).intersects(Use::PASSED | Use::ORDERED) => false,
                    _ => {
                        self.touches_stack = true;
                        true
                    }
                },
                _ => false,
            },
            _ => false,
        }
    }
}
