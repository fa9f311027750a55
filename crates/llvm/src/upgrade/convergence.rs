//! Convergence control tokens, said in control flow alone.
//!
//! Without tokens, threads meet in a loop trip by trip, and all together once they have left it. A token says
//! otherwise in one case only: an operation after a loop that uses a token made inside it belongs to that trip (LLVM's
//! "Convergent Operation Semantics", "Extended Cycles"). Such an operation is made part of the loop, by an edge back to
//! the header that no thread takes. Its condition is a volatile load, so no pass, ours or LLVM's, can remove it.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{
    Access, Align, Block, Builder, Dominators, Flags, Function, Node, Op, Position, Type, Types, Value,
};

/// The tokens of one function, and the calls that they control.
#[derive(Default)]
pub(super) struct Convergence {
    /// The block that makes each token.
    pub tokens: FxHashMap<Value, Block>,
    /// In the order of the file.
    pub uses: Vec<Use>,
}

pub(super) struct Use {
    pub token: Value,
    pub block: Block,
    /// The block's last instruction as of the call, which may itself have left none.
    pub last: Option<Value>,
}

impl Convergence {
    pub fn extend_loops(&self, function: &mut Function, types: &Types) {
        let escapes = self.escapes(function);
        if escapes.is_empty() {
            return;
        }
        let access = Access::plain(Align::ONE);
        let mut b = Builder::at(function, types, function.start_of(function.entry()));
        let flag = b.alloca(Type::I1, Align::ONE);
        let never = b.constant(Type::I1, 0);
        b.store(never, flag, access, Flags::VOLATILE);

        // A block that is split hands its incoming edges to the new block above it.
        let mut first_parts = FxHashMap::default();
        for (header, rest) in escapes {
            let cond = function.create(Node::new(Type::I1, Op::Load { access, ptr: flag }).with(Flags::VOLATILE));
            function.insert(cond, Position::Before(rest));
            let tail = function.block_at(Position::Before(rest));
            let head = function.split_off_head(rest);
            first_parts.entry(tail).or_insert(head);
            let header = first_parts.get(&header).copied().unwrap_or(header);
            function.terminate(head, Op::Branch { cond, targets: [header, tail] });
            for phi in Vec::from_iter(function.phis(header)) {
                function.push_phi_input(phi, phi);
            }
        }
    }

    /// For each use outside the loop that makes its token: that loop's header, and the instruction after the use.
    fn escapes(&self, function: &Function) -> Vec<(Block, Value)> {
        let dominators = Dominators::new(function);
        let mut bodies = FxHashMap::default();
        let mut escapes = Vec::new();
        for &Use { token, block, last } in &self.uses {
            let Some(&home) = self.tokens.get(&function.resolve(token)) else { continue };
            if home == block || !dominators.is_reachable(block) || !dominators.dominates(home, block) {
                continue;
            }
            let mut above = std::iter::successors(Some(home), |&block| dominators.parent(block));
            let header = above.find(|&header| {
                bodies.entry(header).or_insert_with(|| loop_body(function, &dominators, header)).contains(&home)
            });
            let rest = match last.filter(|&last| !function[last].op.is_phi()) {
                Some(last) => function.next(last),
                None => function.instructions(block).find(|&value| !function[value].op.is_phi()),
            };
            escapes.extend(header.filter(|header| !bodies[header].contains(&block)).zip(rest));
        }
        escapes
    }
}

/// The blocks of the natural loop with this header, and none if it heads no loop.
fn loop_body(function: &Function, dominators: &Dominators, header: Block) -> FxHashSet<Block> {
    let is_below = |block: &&Block| dominators.is_reachable(**block) && dominators.dominates(header, **block);
    let mut body = FxHashSet::default();
    let mut pending = Vec::from_iter(function.predecessors(header).iter().filter(is_below));
    while let Some(&block) = pending.pop() {
        if body.insert(block) {
            pending.extend(function.predecessors(block).iter().filter(is_below));
        }
    }
    body
}
