//! The routes of a funnel that is bound for many blocks, in a size that does not depend on how many.
//!
//! With a flag and phi inputs for each target, each join on the way has phis for them all, and a web of `goto`s takes
//! quadratic code. But a thread is bound for only one target. So one integer says which, and the targets share slots
//! for their inputs: the first `i32` phi of each takes the first `i32` slot.

use std::collections::BTreeSet;

use smallvec::SmallVec;
use warpsmith_ir::{Block, Builder, Function, IntPredicate, Op, Position, Type, Types, Value};

use super::{Phis, Route, phi_of};

#[derive(Clone)]
pub struct Numbered {
    /// The number of the block that each thread is bound for.
    selector: Value,
    slots: Vec<Slots>,
    pub targets: BTreeSet<Block>,
}

/// What the threads bring to their targets' phis of one type, in order.
#[derive(Clone)]
struct Slots {
    ty: Type,
    values: Vec<Value>,
}

fn number_of(function: &mut Function, target: Block) -> Value {
    function.constant(Type::I32, target.as_u32().into())
}

/// The index of a type's slots, which are added if there are none.
fn index_of(slots: &mut Vec<Slots>, ty: Type) -> usize {
    slots.iter().position(|slots| slots.ty == ty).unwrap_or_else(|| {
        slots.push(Slots { ty, values: Vec::new() });
        slots.len() - 1
    })
}

impl Numbered {
    /// Chooses between flagged routes at the end of their unfinished block.
    pub fn of(function: &mut Function, types: &Types, block: Block, routes: &[Route]) -> Self {
        let mut b = Builder::at(function, types, Position::End(block));
        let mut selector = None;
        let mut slots = Vec::new();
        for route in routes.iter().rev() {
            let number = number_of(b.function, route.target);
            selector = Some(selector.map_or(number, |others| b.select(route.taken, number, others)));
            let mut filled = SmallVec::<[usize; 4]>::new();
            for &input in &route.inputs {
                let index = index_of(&mut slots, b.ty(input));
                filled.resize(slots.len(), 0);
                match slots[index].values.get_mut(filled[index]) {
                    Some(others) => *others = b.select(route.taken, input, *others),
                    None => slots[index].values.push(input),
                }
                filled[index] += 1;
            }
        }
        let selector = selector.unwrap_or_else(|| function.undef(Type::I32));
        Self { selector, slots, targets: routes.iter().map(|route| route.target).collect() }
    }

    /// Joins the routes of a block's predecessors.
    pub fn merge(function: &mut Function, block: Block, arrivals: Vec<Self>, phis: Phis) -> Self {
        let selectors: Vec<Value> = arrivals.iter().map(|arrival| arrival.selector).collect();
        let selector = phi_of(function, block, &selectors, phis);

        let mut slots = Vec::new();
        for brought in arrivals.iter().flat_map(|arrival| &arrival.slots) {
            let index = index_of(&mut slots, brought.ty);
            for position in slots[index].values.len()..brought.values.len() {
                let undefined = function.undef(brought.ty);
                let input = |arrival: &Self| arrival.slot(brought.ty, position).unwrap_or(undefined);
                let inputs: Vec<Value> = arrivals.iter().map(input).collect();
                slots[index].values.push(phi_of(function, block, &inputs, phis));
            }
        }

        let mut targets = BTreeSet::new();
        for Self { targets: mut fewer, .. } in arrivals {
            if fewer.len() > targets.len() {
                std::mem::swap(&mut fewer, &mut targets);
            }
            targets.extend(fewer);
        }
        Self { selector, slots, targets }
    }

    fn slot(&self, ty: Type, position: usize) -> Option<Value> {
        self.slots.iter().find(|slots| slots.ty == ty)?.values.get(position).copied()
    }

    fn route(&self, function: &Function, target: Block, taken: Value) -> Route {
        let mut unread: SmallVec<[_; 4]> = self.slots.iter().map(|slots| (slots.ty, slots.values.iter())).collect();
        let input = |phi: Value| {
            let of_type = unread.iter_mut().find(|(ty, _)| *ty == function.ty(phi));
            *of_type.and_then(|(_, values)| values.next()).expect("each phi of a target has a slot")
        };
        Route { target, taken, inputs: function.phis(target).map(input).collect() }
    }

    /// Takes out the route to one target, with a flag that is computed at the end of `block`.
    pub fn take(&mut self, function: &mut Function, types: &Types, block: Block, target: Block) -> Route {
        self.targets.remove(&target);
        let taken = if self.targets.is_empty() {
            function.constant(Type::I1, 1)
        } else {
            let number = number_of(function, target);
            Builder::at(function, types, Position::End(block)).icmp(IntPredicate::Eq, self.selector, number)
        };
        self.route(function, target, taken)
    }

    /// Finishes a block with a binary search for each thread's target.
    pub fn dispatch(&self, function: &mut Function, types: &Types, block: Block) {
        let always = function.constant(Type::I1, 1);
        let targets: Vec<Block> = self.targets.iter().copied().collect();
        let mut pending = vec![(block, &targets[..])];
        while let Some((block, targets)) = pending.pop() {
            if let [target] = *targets {
                function.terminate(block, Op::Jump(target));
                self.route(function, target, always).arrive(function);
                continue;
            }
            let (lower, upper) = targets.split_at(targets.len() / 2);
            let pivot = number_of(function, upper[0]);
            let cond = Builder::at(function, types, Position::End(block)).icmp(IntPredicate::Ult, self.selector, pivot);
            let halves = [function.add_block(None), function.add_block(None)];
            function.terminate(block, Op::Branch { cond, targets: halves });
            pending.extend(halves.into_iter().zip([lower, upper]));
        }
    }
}
