//! Natural loops and their nesting. A cycle with several entries is not a loop here.
//!
//! Headers are taken innermost first, and each walks back from its latches, skipping whole the loops already found.

use warpsmith_ir::{Block, Dominators, Function, PackedOption, PrimaryMap, SecondaryMap, Value, ids};

ids! {
    Loop "loop";
}

struct LoopData {
    header: Block,
    parent: PackedOption<Loop>,
    /// Some enclosing loop, for finding the outermost so far without walking every level again.
    shortcut: Loop,
    depth: u32,
    /// Its place in a preorder of the forest, and the number of loops from there on that it holds, itself included.
    start: u32,
    size: u32,
}

pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, PackedOption<Loop>>,
}

impl Loops {
    pub fn new(function: &Function, dominators: &Dominators) -> Self {
        let mut this = Self { loops: PrimaryMap::new(), innermost: SecondaryMap::new() };
        let mut pending = Vec::new();
        for &header in dominators.reverse_postorder().iter().rev() {
            pending.extend(function.predecessors(header).iter().filter(|&&from| dominators.dominates(header, from)));
            if pending.is_empty() {
                continue;
            }
            let new_loop = this.loops.next_key();
            this.loops.push(LoopData { header, parent: None.into(), shortcut: new_loop, depth: 0, start: 0, size: 1 });
            this.innermost[header] = new_loop.into();
            while let Some(block) = pending.pop() {
                match this.innermost[block].expand().map(|inner| this.outermost(inner)) {
                    Some(inner) if inner == new_loop => {}
                    Some(inner) => {
                        (this.loops[inner].parent, this.loops[inner].shortcut) = (new_loop.into(), new_loop);
                        pending.extend(function.predecessors(this.loops[inner].header));
                    }
                    None => {
                        this.innermost[block] = new_loop.into();
                        pending.extend(function.predecessors(block));
                    }
                }
            }
        }
        this.number_forest();
        this
    }

    /// An inner loop is found before the loops around it, so it has the lower id.
    fn number_forest(&mut self) {
        // First each loop's distance from its parent.
        let mut roots = 0;
        for id in self.loops.keys() {
            let size = self.loops[id].size;
            let filled = match self.parent(id) {
                Some(parent) => &mut self.loops[parent].size,
                None => &mut roots,
            };
            let offset = std::mem::replace(filled, *filled + size);
            self.loops[id].start = offset;
        }
        for id in self.loops.keys().rev() {
            let (depth, start) = self.parent(id).map_or((0, 0), |up| (self.loops[up].depth, self.loops[up].start));
            self.loops[id].depth = depth + 1;
            self.loops[id].start += start;
        }
    }

    fn outermost(&mut self, mut id: Loop) -> Loop {
        while self.loops[id].shortcut != id {
            self.loops[id].shortcut = self.loops[self.loops[id].shortcut].shortcut;
            id = self.loops[id].shortcut;
        }
        id
    }

    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Inner loops come before the loops around them.
    pub fn all(&self) -> impl Iterator<Item = Loop> {
        self.loops.keys()
    }

    /// The innermost loop that holds a block.
    pub fn of(&self, block: Block) -> Option<Loop> {
        self.innermost[block].expand()
    }

    pub fn header(&self, id: Loop) -> Block {
        self.loops[id].header
    }

    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.loops[id].parent.expand()
    }

    /// How many loops hold a block.
    pub fn depth(&self, block: Block) -> u32 {
        self.of(block).map_or(0, |id| self.loops[id].depth)
    }

    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        let LoopData { start, size, .. } = self.loops[outer];
        self.of(block).is_some_and(|inner| self.loops[inner].start.wrapping_sub(start) < size)
    }

    /// Whether a value is the same in every iteration, because it is defined outside.
    pub fn is_invariant(&self, function: &Function, id: Loop, value: Value) -> bool {
        function.block_of(function.resolve(value)).is_none_or(|block| !self.contains(id, block))
    }

    /// For a loop with one edge in and one edge back, their places among the header's predecessors.
    pub fn entry_and_latch(&self, function: &Function, id: Loop) -> Option<[usize; 2]> {
        let &[first, second] = function.predecessors(self.header(id)) else { return None };
        Some(if self.contains(id, first) { [1, 0] } else { [0, 1] })
            .filter(|_| self.contains(id, first) != self.contains(id, second))
    }
}
