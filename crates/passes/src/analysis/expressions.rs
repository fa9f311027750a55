//! The pure instructions seen so far in a walk down the dominator tree, found by what they compute.
//!
//! There are no scopes to leave: in preorder, an entry that does not dominate the current block never will again, so
//! it is simply overwritten.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use warpsmith_ir::{Block, Dominators, Function, Node, Op, Value, ValueList};

pub struct Expressions<'a> {
    dominators: &'a Dominators,
    by_hash: FxHashMap<u64, Value>,
}

/// An instruction with commuting operands in order, and with its list, if it has one, left out.
fn canonical(op: Op) -> Op {
    match op {
        Op::Binary { op, args: [a, b] } if op.is_commutative() && a > b => Op::Binary { op, args: [b, a] },
        Op::ICmp { pred, args: [a, b] } if a > b => Op::ICmp { pred: pred.swapped(), args: [b, a] },
        Op::FCmp { pred, args: [a, b] } if a > b => Op::FCmp { pred: pred.swapped(), args: [b, a] },
        Op::Intrinsic { id, .. } => Op::Intrinsic { id, args: ValueList::new() },
        Op::Call { site, .. } => Op::Call { site, args: ValueList::new() },
        Op::Concat(_) => Op::Concat(ValueList::new()),
        op => op,
    }
}

fn listed<'f>(function: &'f Function, node: &'f Node) -> &'f [Value] {
    if matches!(node.op, Op::Intrinsic { .. } | Op::Call { .. } | Op::Concat(_)) {
        function.operands_of(node)
    } else {
        &[]
    }
}

fn hash(function: &Function, node: &Node) -> u64 {
    // The commonest forms need no more than their operands to tell them apart.
    match node.op {
        Op::Binary { op, args: [a, b] } if op.is_commutative() => {
            FxBuildHasher.hash_one((op as u8, a.min(b), a.max(b)))
        }
        Op::Binary { op, args: [a, b] } => FxBuildHasher.hash_one((op as u8, a, b)),
        Op::PtrAdd { args: [base, index], stride } => FxBuildHasher.hash_one((base, index, stride)),
        op => FxBuildHasher.hash_one((canonical(op), node.ty, listed(function, node))),
    }
}

impl<'a> Expressions<'a> {
    pub fn new(dominators: &'a Dominators, capacity: usize) -> Self {
        Self { dominators, by_hash: FxHashMap::with_capacity_and_hasher(capacity, FxBuildHasher) }
    }

    fn serves(dominators: &Dominators, function: &Function, candidate: Value, node: &Node, block: Block) -> bool {
        let found = &function[candidate];
        (canonical(found.op), found.ty) == (canonical(node.op), node.ty)
            && listed(function, found) == listed(function, node)
            && function.block_of(candidate).is_some_and(|home| dominators.dominates(home, block))
    }

    /// An earlier instruction that computes `node`, flags aside, and is available in `block`.
    pub fn find(&self, function: &Function, node: &Node, block: Block) -> Option<Value> {
        self.by_hash
            .get(&hash(function, node))
            .copied()
            .filter(|&candidate| Self::serves(self.dominators, function, candidate, node, block))
    }

    /// Like [`Self::find`] for an instruction; if there is none, it is recorded.
    #[inline]
    pub fn find_or_add(&mut self, function: &Function, value: Value, block: Block) -> Option<Value> {
        let node = &function[value];
        let entry = self.by_hash.entry(hash(function, node)).or_insert(value);
        if *entry != value && Self::serves(self.dominators, function, *entry, node, block) {
            return Some(*entry);
        }
        *entry = value;
        None
    }
}
