//! Block orders and dominators.
//!
//! Dominators come from the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck, "Finding Dominators in Practice"),
//! which stays near linear where the iterative one is quadratic: on a long chain of branches to one exit.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use crate::{Block, Function};

/// A depth-first walk from the entry. `enter` also gets the block that it was reached from.
///
/// Successors are tried last first, so that reverse postorder lists them first to last.
fn walk(function: &Function, mut enter: impl FnMut(Block, Block), mut leave: impl FnMut(Block)) {
    let entry = function.entry();
    let mut seen = EntitySet::with_capacity(function.block_count());
    let mut path = Vec::with_capacity(function.block_count().min(64));
    path.push((entry, function.successors(entry).iter()));
    seen.insert(entry);
    enter(entry, entry);
    while let Some((block, successors)) = path.last_mut() {
        let block = *block;
        if let Some(&next) = successors.rfind(|&&next| seen.insert(next)) {
            enter(next, block);
            path.push((next, function.successors(next).iter()));
        } else {
            leave(block);
            path.pop();
        }
    }
}

/// The reachable blocks, each before its successors except along the edges that close cycles.
pub fn reverse_postorder(function: &Function) -> Vec<Block> {
    let mut order = Vec::with_capacity(function.block_count());
    walk(function, |_, _| {}, |block| order.push(block));
    order.reverse();
    order
}

#[derive(Clone, Copy, Default, Debug)]
struct TreeNode {
    parent: PackedOption<Block>,
    /// The block's place in a preorder of the tree, from 1; 0 if it is unreachable.
    start: u32,
    /// The number of blocks that it dominates, which follow it in that order.
    size: u32,
}

/// The dominator tree of the reachable blocks.
#[derive(Clone, Debug)]
pub struct Dominators {
    nodes: SecondaryMap<Block, TreeNode>,
    reverse_postorder: Vec<Block>,
    preorder: Vec<Block>,
}

/// A block in Semi-NCA. Each field is a depth-first number.
#[derive(Clone, Copy)]
struct Vertex {
    dominator: u32,
    semi: u32,
    /// With `label`, the path-compressed forest of the vertices handled so far.
    ancestor: u32,
    label: u32,
}

impl Dominators {
    pub fn new(function: &Function) -> Self {
        let count = function.block_count();
        let entry = function.entry();
        if function.successors(entry).is_empty() {
            let mut nodes = SecondaryMap::new();
            nodes[entry] = TreeNode { parent: None.into(), start: 1, size: 1 };
            return Self { nodes, reverse_postorder: vec![entry], preorder: vec![entry] };
        }
        let mut number = SecondaryMap::<Block, u32>::with_default(u32::MAX);
        let mut blocks = Vec::with_capacity(count);
        let mut vertices = Vec::with_capacity(count);
        let mut order = Vec::with_capacity(count);
        number.resize(count);
        let enter = |block, parent| {
            number[block] = blocks.len() as u32;
            blocks.push(block);
            let vertex = number[block];
            let parent = number[parent];
            vertices.push(Vertex { dominator: parent, semi: vertex, ancestor: parent, label: vertex });
        };
        walk(function, enter, |block| order.push(block));
        order.reverse();

        let mut path = Vec::new();
        for current in (1..blocks.len()).rev() {
            let reachable = function.predecessors(blocks[current]).iter().filter(|&&from| number[from] != u32::MAX);
            let semi = reachable.map(|&from| least_semi(&mut vertices, &mut path, number[from], current as u32)).min();
            let vertex = &mut vertices[current];
            vertex.semi = semi.unwrap_or(vertex.dominator);
            vertex.label = vertex.semi;
        }
        let mut nodes = SecondaryMap::<Block, TreeNode>::new();
        nodes.resize(count);
        for current in 1..blocks.len() {
            let Vertex { mut dominator, semi, .. } = vertices[current];
            while dominator > semi {
                dominator = vertices[dominator as usize].dominator;
            }
            vertices[current].dominator = dominator;
            nodes[blocks[current]].parent = blocks[dominator as usize].into();
        }
        let preorder = number_tree(&mut nodes, &order);
        Self { nodes, reverse_postorder: order, preorder }
    }

    pub fn reverse_postorder(&self) -> &[Block] {
        &self.reverse_postorder
    }

    /// A preorder of the tree, with siblings in reverse postorder.
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.nodes[block].start != 0
    }

    /// The immediate dominator.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block].parent.expand()
    }

    /// Whether every path to `below` passes `above`. A block dominates itself, and every unreachable one.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let above = self.nodes[above];
        let below = self.nodes[below];
        below.start == 0 || below.start.wrapping_sub(above.start) < above.size
    }
}

/// The least semidominator on the path from `from` up through the vertices numbered above `current`.
fn least_semi(vertices: &mut [Vertex], path: &mut Vec<u32>, from: u32, current: u32) -> u32 {
    if from <= current {
        return from;
    }
    let mut top = from;
    while vertices[top as usize].ancestor > current {
        path.push(top);
        top = vertices[top as usize].ancestor;
    }
    let mut above = vertices[top as usize];
    while let Some(next) = path.pop() {
        let vertex = &mut vertices[next as usize];
        vertex.ancestor = above.ancestor;
        vertex.label = vertex.label.min(above.label);
        above = *vertex;
    }
    above.label
}

/// Gives each block its interval in a preorder of the tree, and returns that order.
fn number_tree(nodes: &mut SecondaryMap<Block, TreeNode>, reverse_postorder: &[Block]) -> Vec<Block> {
    for &block in reverse_postorder.iter().rev() {
        nodes[block].size += 1;
        if let Some(parent) = nodes[block].parent.expand() {
            nodes[parent].size += nodes[block].size;
        }
    }
    let mut next_child = vec![0; nodes.capacity()];
    let mut preorder = reverse_postorder.to_vec();
    for &block in reverse_postorder {
        let start = nodes[block].parent.expand().map_or(1, |parent| {
            next_child[parent.index()] += nodes[block].size;
            next_child[parent.index()] - nodes[block].size
        });
        nodes[block].start = start;
        next_child[block.index()] = start + 1;
        preorder[start as usize - 1] = block;
    }
    preorder
}
