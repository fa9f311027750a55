//! Rewrites control flow into nested `if`s and `do`-`while` loops, which a machine can run under a mask of lanes.
//!
//! No code is copied. Where threads that must stay together are bound for different blocks, they go on through a
//! [`Funnel`] with a flag for each block, and the block is entered under an `if` on its flag. The tree of
//! [`Nesting`] is folded from the leaves up, so each block is placed once, after all the edges that lead to it.
//!
//! Afterwards there is no `switch`, at most one `ret`, and the blocks are laid out in nested order. A *structured*
//! branch is one of two kinds:
//!
//! - A *latch* is the last block of its loop and the only one that leaves it or goes back. It branches to
//!   `[header, exit]`. The header's other predecessor only jumps to it. The exit comes next in the layout, has no other
//!   predecessor, and has a phi for each value of the loop that is used after it.
//! - Any other has two arms, laid out one after the other, and then their *join*. Each arm is entered only from the
//!   branch and left only by a jump from its last block, and the join has no other predecessors.
//!
//! [`everything`] structures all branches and loops. [`divergent`] structures only what it must: every divergent
//! branch, whatever encloses it up to where its threads meet again, and nothing else.

mod flatten;
mod funnel;
mod irreducible;
mod prepare;
mod repair;
mod switches;

use warpsmith_ir::{Block, Builder, Dominators, EntitySet, Function, Module, Op, SecondaryMap, Types, Value};

use self::funnel::{Funnel, Phis};
use crate::analysis::{Loops, Nesting, Uniformity, Variations};
use crate::{Change, dead_code};

/// Funnels add phis, which can make a uniform branch divergent. After this many rounds of that, all is structured.
const MOST_ROUNDS: usize = 2;

pub fn everything(function: &mut Function, module: &Module) -> Change {
    if function.successors(function.entry()).is_empty() {
        return Change::control_flow_if(function.remove_unreachable_blocks());
    }
    round(function, module, None);
    Change::ControlFlow
}

pub fn divergent(function: &mut Function, module: &Module, variations: Variations) -> Change {
    if function.successors(function.entry()).is_empty() {
        return everything(function, module);
    }
    for _ in 0..MOST_ROUNDS {
        let structured = round(function, module, Some(variations));
        let is_loose = |block: &Block| function.successors(*block).len() > 1 && !structured.contains(*block);
        let loose: Vec<Block> = function.blocks().filter(is_loose).collect();
        if loose.is_empty() || structured.is_empty() {
            return Change::ControlFlow;
        }
        let dominators = Dominators::new(function);
        let uniformity = Uniformity::new(function, &dominators, &Loops::new(function, &dominators), variations);
        if !loose.iter().any(|&block| uniformity.is_divergent(function.terminator(block))) {
            return Change::ControlFlow;
        }
    }
    everything(function, module)
}

/// Returns the blocks that end in structured branches.
fn round(function: &mut Function, module: &Module, variations: Option<Variations>) -> EntitySet<Block> {
    let last = prepare::run(function, &module.types);
    let dominators = Dominators::new(function);
    let loops = Loops::new(function, &dominators);
    let nesting = Nesting::new(function, &dominators, &loops);
    let mut joins = EntitySet::new();
    joins.extend(function.blocks().filter(|&block| function.predecessors(block).len() > 1).chain(last));
    let uniformity = variations.map(|variations| Uniformity::new(function, &dominators, &loops, variations));
    let diverges = |block: Block| {
        let is_divergent = uniformity.as_ref().is_none_or(|known| known.is_divergent(function.terminator(block)));
        is_divergent && function.successors(block).len() > 1
    };
    let tree = flatten::children(function, &nesting, &loops, diverges);
    let mut folder = Folder {
        uniformity,
        function,
        types: &module.types,
        flows: SecondaryMap::new(),
        placed: EntitySet::new(),
        structured: EntitySet::new(),
        joins,
        last,
    };
    for &block in nesting.order().iter().rev().filter(|&&block| Some(block) != last) {
        let children = &tree[block];
        let mut flow = folder.leave(block, &children.inside);
        for &child in &children.inside {
            folder.place(&mut flow, child);
        }
        if loops.of(block).is_some_and(|innermost| loops.header(innermost) == block) {
            folder.close_loop(&mut flow, block);
            for &child in &children.after {
                folder.place(&mut flow, child);
            }
        }
        folder.flows[block] = flow;
    }
    let structured = folder.structured;
    repair::run(function, &structured);
    dead_code::sweep(function, module);
    structured
}

/// All the ways out of a finished part of the tree.
#[derive(Clone, Default)]
struct Flow {
    /// Plain edges. Those to a block that has been placed since are within the part, and no longer count.
    edges: Vec<[Block; 2]>,
    /// Each is bound for several blocks.
    funnels: Vec<Funnel>,
    /// Blocks that end in `unreachable`.
    dead_ends: Vec<Block>,
}

impl Flow {
    fn absorb(&mut self, other: Self) {
        fn merge<T>(into: &mut Vec<T>, mut from: Vec<T>) {
            if from.len() > into.len() {
                std::mem::swap(into, &mut from);
            }
            into.append(&mut from);
        }
        merge(&mut self.edges, other.edges);
        merge(&mut self.funnels, other.funnels);
        merge(&mut self.dead_ends, other.dead_ends);
    }
}

struct Folder<'a> {
    function: &'a mut Function,
    types: &'a Types,
    /// Without it, every branch counts as divergent.
    uniformity: Option<Uniformity>,
    flows: SecondaryMap<Block, Flow>,
    placed: EntitySet<Block>,
    structured: EntitySet<Block>,
    /// The blocks that are not the private arm of any branch.
    joins: EntitySet<Block>,
    /// The block that returns. It is never placed, so it stays outside every arm and loop.
    last: Option<Block>,
}

impl Folder<'_> {
    /// The flow out of a block, and out of its arms if it is a divergent branch.
    fn leave(&mut self, block: Block, children: &[Block]) -> Flow {
        let terminator = self.function.terminator(block);
        let mut flow = Flow::default();
        match self.function[terminator].op {
            Op::Branch { mut cond, mut targets }
                if self.uniformity.as_ref().is_none_or(|known| known.is_divergent(terminator)) =>
            {
                let mut arms = targets.map(|target| children.contains(&target) && !self.joins.contains(target));
                if arms == [false, false] {
                    let funnel = Funnel::of_branch(self.function, self.types, block, cond, targets);
                    self.release(&mut flow, funnel);
                    return flow;
                }
                if !arms[0] {
                    cond = Builder::before(self.function, self.types, terminator).not(cond);
                    self.function.invert_branch(terminator, cond);
                    targets.reverse();
                    arms.reverse();
                }
                let first = self.arm(targets[0]);
                let second =
                    if arms[1] { self.arm(targets[1]) } else { Funnel::of(self.function, [block, targets[1]]) };
                self.join(&mut flow, block, cond, [first, second]);
            }
            Op::Unreachable => flow.dead_ends.push(block),
            _ => flow.edges.extend(self.function.successors(block).iter().map(|&next| [block, next])),
        }
        flow
    }

    /// Places a block as the head of an arm, and gives the arm's one way out.
    fn arm(&mut self, head: Block) -> Funnel {
        self.placed.insert(head);
        let flow = std::mem::take(&mut self.flows[head]);
        self.gather(flow)
    }

    fn join(&mut self, flow: &mut Flow, branch: Block, cond: Value, arms: [Funnel; 2]) {
        self.structured.insert(branch);
        let joined = Funnel::merge(self.function, self.types, arms.into(), Phis::Joining(cond));
        self.release(flow, joined);
    }

    /// Brings all the ways out together.
    fn gather(&mut self, Flow { edges, mut funnels, dead_ends }: Flow) -> Funnel {
        let live = edges.into_iter().filter(|edge| !self.placed.contains(edge[1]));
        funnels.extend(live.map(|edge| Funnel::of(self.function, edge)));
        funnels.extend(dead_ends.into_iter().map(|block| Funnel::of_dead_end(self.function, block)));
        Funnel::merge(self.function, self.types, funnels, Phis::Sparse)
    }

    /// Adds a funnel to a flow, as a plain edge if its threads are all bound for one block.
    fn release(&mut self, flow: &mut Flow, funnel: Funnel) {
        let block = funnel.block;
        match funnel.end(self.function, self.types) {
            Ok(Some(target)) => flow.edges.push([block, target]),
            Ok(None) => flow.dead_ends.push(block),
            Err(funnel) => flow.funnels.push(funnel),
        }
    }

    /// Puts a child after the part that has all the edges to it.
    fn place(&mut self, flow: &mut Flow, child: Block) {
        if self.placed.contains(child) || Some(child) == self.last {
            return;
        }
        let mut arriving: Vec<Funnel> = flow.funnels.extract_if(.., |funnel| funnel.is_bound_for(child)).collect();
        if arriving.is_empty() {
            self.placed.insert(child);
            return flow.absorb(std::mem::take(&mut self.flows[child]));
        }
        while let Some(&from) = self.function.predecessors(child).last() {
            arriving.push(Funnel::of(self.function, [from, child]));
        }
        let mut rest = Funnel::merge(self.function, self.types, arriving, Phis::Sparse);
        let guard = rest.block;
        let cond = rest.branch_to(self.function, self.types, child);
        let entered = self.arm(child);
        self.join(flow, guard, cond, [entered, rest]);
    }

    /// Gives a loop one latch, unless all its threads leave it together by plain edges.
    fn close_loop(&mut self, flow: &mut Flow, header: Block) {
        flow.edges.retain(|edge| !self.placed.contains(edge[1]));
        let has_exit = flow.edges.iter().any(|edge| edge[1] != header);
        if self.uniformity.is_none() || !flow.funnels.is_empty() || !has_exit {
            let mut rest = self.gather(std::mem::take(flow));
            self.structured.insert(rest.block);
            rest.branch_to(self.function, self.types, header);
            self.release(flow, rest);
        }
        flow.edges.retain(|edge| edge[1] != header);
    }
}
