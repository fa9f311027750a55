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
    parent: Option<LoopId>,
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
            loops.push(Loop { header, last, parent: None });
            orphans.push(id);
            innermost[header] = id.into();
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

    pub fn innermost(&self, label: Label) -> Option<Loop> {
        self.around(label).next()
    }

    pub fn headed_by(&self, label: Label) -> Option<Loop> {
        self.innermost(label).filter(|found| found.header == label)
    }
}

impl Loop {
    /// Its blocks, and those on its exit edges.
    pub fn labels(self) -> impl Iterator<Item = Label> + Clone {
        (self.header.as_u32()..=self.last.as_u32()).map(Label::from_u32)
    }
}
