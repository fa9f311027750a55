//! The loops of a machine function, read off its layout.
//!
//! Selection lays each loop out in one piece, header first. The only other blocks in that range are those on its exit
//! edges, and their depth tells them apart.

use warpsmith_ir::{PackedOption, PrimaryMap, SecondaryMap, ids};

use super::{Label, MachineFunction};

ids! {
    /// A loop of a machine function.
    LoopId "loop";
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: Label,
    pub last: Label,
    /// How many loops hold it, itself included.
    pub depth: u32,
    parent: Option<LoopId>,
    /// An ancestor, such that any other is a logarithmic number of steps away (Myers, "An applicative random-access stack").
    jump: Option<LoopId>,
}

pub struct Loops {
    loops: PrimaryMap<LoopId, Loop>,
    innermost: SecondaryMap<Label, PackedOption<LoopId>>,
}

impl Loops {
    pub fn of(function: &MachineFunction) -> Self {
        let mut loops = PrimaryMap::<LoopId, Loop>::new();
        let mut innermost = SecondaryMap::<Label, PackedOption<LoopId>>::new();
        // The loops found so far that have no parent yet, the earliest on top.
        let mut orphans = Vec::<LoopId>::new();
        for (header, block) in function.blocks.iter().rev() {
            let Some(mut last) = block.predecessors.iter().copied().max().filter(|&latch| latch >= header) else {
                continue;
            };
            let id = loops.next_key();
            while let Some(inner) = orphans.pop_if(|inner| loops[*inner].header <= last) {
                loops[inner].parent = Some(id);
                last = last.max(loops[inner].last);
            }
            loops.push(Loop { header, last, depth: 1, parent: None, jump: None });
            orphans.push(id);
            innermost[header] = id.into();
        }

        for id in loops.keys().rev() {
            let Some(parent) = loops[id].parent else { continue };
            let depth_of = |ancestor: Option<LoopId>| ancestor.map_or(0, |ancestor| loops[ancestor].depth);
            let once = loops[parent].jump;
            let twice = once.and_then(|once| loops[once].jump);
            let are_equally_long = loops[parent].depth - depth_of(once) == depth_of(once) - depth_of(twice);
            loops[id].jump = if are_equally_long { twice } else { Some(parent) };
            loops[id].depth = loops[parent].depth + 1;
        }

        let mut open = None;
        for (label, block) in &function.blocks {
            let outward = |start| std::iter::successors(start, |&id: &LoopId| loops[id].parent);
            open = outward(innermost[label].expand().or(open)).find(|&id| label <= loops[id].last);
            let holds_block = |&id: &LoopId| function.blocks[loops[id].header].depth <= block.depth;
            innermost[label] = outward(open).find(holds_block).into();
        }
        Self { loops, innermost }
    }

    /// The loops that hold a block, the innermost first.
    pub fn around(&self, label: Label) -> impl Iterator<Item = Loop> {
        let innermost = self.innermost[label].map(|id| self.loops[id]);
        std::iter::successors(innermost, |inner| inner.parent.map(|id| self.loops[id]))
    }

    /// Goes outward from a block while the loops pass a test, which must hold of a loop if it holds of its parent.
    /// Returns the last that passes and the first that does not.
    pub fn split(&self, label: Label, test: impl Fn(Loop) -> bool) -> (Option<Loop>, Option<Loop>) {
        let mut passed = None;
        let mut next = self.innermost(label);
        while let Some(current) = next.filter(|&current| test(current)) {
            passed = Some(current);
            let far = current.jump.map(|id| self.loops[id]).filter(|&far| test(far));
            next = far.or(current.parent.map(|id| self.loops[id]));
        }
        (passed, next)
    }

    /// Each loop comes before those around it.
    pub fn all(&self) -> impl Iterator<Item = Loop> {
        self.loops.values().copied()
    }

    pub fn innermost(&self, label: Label) -> Option<Loop> {
        self.around(label).next()
    }

    pub fn headed_by(&self, label: Label) -> Option<Loop> {
        self.innermost(label).filter(|found| found.header == label)
    }
}
