//! Which blocks would leave a loop if its exit were threaded, and whether other threads could tell.

use std::cell::OnceCell;

use smallvec::SmallVec;
use warpsmith_ir::{Block, Effects, EntitySet, Function, Intrinsic, Op, Value};

use super::Outcome;
use crate::Context;
use crate::analysis::{Loop, Loops};

/// More blocks than this never leave a loop in which threads communicate.
const MOST_BLOCKS: usize = 32;

pub(super) struct Exits<'a> {
    context: &'a Context<'a>,
    /// As they were before any threading. `None` without cycles.
    loops: Option<&'a Loops>,
    communicating: OnceCell<EntitySet<Loop>>,
    /// The blocks that threading has taken out of their loops so far.
    left: EntitySet<Block>,
}

impl<'a> Exits<'a> {
    pub fn new(function: &Function, context: &'a Context<'a>, has_cycles: bool) -> Self {
        let loops = has_cycles.then(|| context.loops(function));
        Self { context, loops, communicating: OnceCell::new(), left: EntitySet::new() }
    }

    /// The answer is for all of a block's edges. Once those that stay in the loop are threaded, a later fold may find
    /// that the others leave, so any edge that is not known to stay is taken to leave.
    pub fn may_thread(&mut self, function: &Function, block: Block, outcomes: &[Outcome]) -> bool {
        let Some(loops) = self.loops else { return true };
        let Some(innermost) = loops.of(block) else { return true };
        if function.successors(block).iter().all(|&next| loops.contains(innermost, next)) {
            return true;
        }
        let stays = |from: Block| outcomes.iter().any(|way| way.from == from && loops.contains(innermost, way.to));
        let sources: SmallVec<[Block; 4]> =
            function.predecessors(block).iter().copied().filter(|&from| !stays(from)).collect();
        if sources.is_empty() || !self.communicates(function, loops, innermost) {
            return true;
        }

        let mut leaving = SmallVec::<[Block; 8]>::from_slice(&[block]);
        let mut pending = sources.clone();
        while let Some(from) = pending.pop() {
            let is_way_out = |&next: &Block| match next == block {
                true => sources.contains(&from),
                false => leaving.contains(&next) || self.left.contains(next) || !loops.contains(innermost, next),
            };
            // Whether an inner loop would leave is not worked out.
            if loops.of(from).is_some_and(|home| home != innermost) || leaving.len() > MOST_BLOCKS {
                return false;
            }
            if from != loops.header(innermost)
                && !leaving.contains(&from)
                && function.successors(from).iter().all(is_way_out)
            {
                leaving.push(from);
                pending.extend_from_slice(function.predecessors(from));
            }
        }
        let noticed = Effects::WRITES | Effects::OBSERVABLE | Effects::CONVERGENT;
        let mut moved = leaving.iter().flat_map(|&block| function.instructions(block));
        if moved.any(|value| self.effects(function, value).intersects(noticed)) {
            return false;
        }
        self.left.extend(leaving[1..].iter().copied());
        true
    }

    /// Whether a loop holds a convergent operation, an atomic or volatile access, or a call that may hold one.
    fn communicates(&self, function: &Function, loops: &Loops, id: Loop) -> bool {
        let is_communication = |value: Value| {
            let effects = self.effects(function, value);
            let calls_into_memory = matches!(function[value].op, Op::Call { .. }) && effects.contains(Effects::READS);
            calls_into_memory || effects.intersects(Effects::OBSERVABLE | Effects::CONVERGENT)
        };
        let communicating = self.communicating.get_or_init(|| {
            let mut found = EntitySet::new();
            for block in function.blocks() {
                let mut enclosing = loops.of(block).filter(|_| function.instructions(block).any(is_communication));
                while let Some(id) = enclosing.filter(|&id| found.insert(id)) {
                    enclosing = loops.parent(id);
                }
            }
            found
        });
        communicating.contains(id)
    }

    /// Without those of branches and hints, which no other thread sees.
    fn effects(&self, function: &Function, value: Value) -> Effects {
        use Intrinsic::{Assume, LifetimeEnd, LifetimeStart, NoAliasScope};
        match function[value].op {
            Op::Intrinsic { id: Assume | LifetimeStart | LifetimeEnd | NoAliasScope, .. } => Effects::empty(),
            op if op.is_terminator() => Effects::empty(),
            _ => self.context.module.effects(function, value),
        }
    }
}
