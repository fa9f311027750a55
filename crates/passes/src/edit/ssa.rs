//! Turns variables that are written and read into SSA values.
//!
//! Phis go at the iterated dominance frontiers of the writes (Cytron and others), only for variables that some block
//! reads before it writes them, and only below a write that dominates every use. One walk down the dominator tree then gives each read its value.

use std::cell::LazyCell;

use smallvec::SmallVec;
use warpsmith_ir::{
    Block, Dominators, EntitySet, Function, PackedOption, PrimaryMap, SecondaryMap, Type, Types, Value, ids,
};

use crate::propagate;

ids! {
    Slot "slot";
}

/// A write or read of a variable, just before an instruction.
#[derive(Clone, Copy)]
pub enum Event {
    Write(Slot, Value),
    /// The value is a placeholder, which is replaced.
    Read(Slot, Value),
}

#[derive(Default)]
pub struct Variables {
    pub types: PrimaryMap<Slot, Type>,
    /// In the order in which they happen in each block.
    pub events: SecondaryMap<Block, Vec<Event>>,
}

fn frontiers(function: &Function, dominators: &Dominators) -> SecondaryMap<Block, SmallVec<[Block; 4]>> {
    let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 4]>>::new();
    for &join in dominators.preorder().iter().filter(|&&block| function.predecessors(block).len() > 1) {
        for &from in function.predecessors(join) {
            let mut runner = Some(from);
            while let Some(block) =
                runner.filter(|&block| runner != dominators.parent(join) && frontiers[block].last() != Some(&join))
            {
                frontiers[block].push(join);
                runner = dominators.parent(block);
            }
        }
    }
    frontiers
}

impl Variables {
    fn place_phis(&self, function: &mut Function, dominators: &Dominators) -> SecondaryMap<Block, Vec<(Slot, Value)>> {
        let mut writers = SecondaryMap::<Slot, SmallVec<[Block; 4]>>::new();
        let mut crosses_blocks = EntitySet::new();
        // The block of each variable's first event, while that is a write that dominates all the others.
        let mut scope = SecondaryMap::<Slot, PackedOption<Block>>::new();
        let mut seen = EntitySet::new();
        for &block in dominators.preorder() {
            for &event in &self.events[block] {
                let (Event::Write(slot, _) | Event::Read(slot, _)) = event;
                if seen.insert(slot) && matches!(event, Event::Write(..)) {
                    scope[slot] = block.into();
                } else if scope[slot].expand().is_some_and(|first| !dominators.dominates(first, block)) {
                    scope[slot] = None.into();
                }
                match event {
                    _ if writers[slot].last() == Some(&block) => {}
                    Event::Write(..) => writers[slot].push(block),
                    Event::Read(..) => _ = crosses_blocks.insert(slot),
                }
            }
        }
        let frontiers = LazyCell::new(|| frontiers(function, dominators));
        let mut phis = Vec::new();
        let mut last_slot = SecondaryMap::<Block, PackedOption<Slot>>::new();
        for (slot, pending) in writers.iter_mut().filter(|(slot, _)| crosses_blocks.contains(*slot)) {
            let is_in_scope = |join: Block| {
                scope[slot].expand().is_none_or(|first| first != join && dominators.dominates(first, join))
            };
            while let Some(block) = pending.pop() {
                if scope[slot] != block.into() {
                    for &join in frontiers[block].iter().filter(|&&join| is_in_scope(join)) {
                        if std::mem::replace(&mut last_slot[join], slot.into()) != slot.into() {
                            phis.push((join, slot));
                            pending.push(join);
                        }
                    }
                }
            }
        }
        let mut placed = SecondaryMap::<Block, Vec<(Slot, Value)>>::new();
        for (join, slot) in phis {
            let inputs =
                SmallVec::<[Value; 8]>::from_elem(function.undef(self.types[slot]), function.predecessors(join).len());
            placed[join].push((slot, function.add_phi(join, self.types[slot], &inputs)));
        }
        placed
    }

    pub fn promote(self, function: &mut Function, types: &Types, dominators: &Dominators) {
        let phis = self.place_phis(function, dominators);
        let mut edges_out = SecondaryMap::<Block, SmallVec<[(Block, u32); 2]>>::new();
        for (join, _) in phis.iter().filter(|(_, phis)| !phis.is_empty()) {
            for (&from, edge) in function.predecessors(join).iter().zip(0..) {
                edges_out[from].push((join, edge));
            }
        }
        let mut current: PrimaryMap<Slot, Value> = self.types.values().map(|&ty| function.undef(ty)).collect();
        // Each write on the path from the entry: its block, and the value that it hid.
        let mut hidden = Vec::<(Block, Slot, Value)>::new();
        for &block in dominators.preorder() {
            while let Some((_, slot, value)) = hidden.pop_if(|&mut (home, ..)| !dominators.dominates(home, block)) {
                current[slot] = value;
            }
            for event in
                phis[block].iter().map(|&(slot, phi)| Event::Write(slot, phi)).chain(self.events[block].iter().copied())
            {
                match event {
                    Event::Write(slot, value) => {
                        hidden.push((block, slot, std::mem::replace(&mut current[slot], value)))
                    }
                    Event::Read(slot, placeholder) => function.replace(placeholder, current[slot]),
                }
            }
            for &(join, edge) in &edges_out[block] {
                for &(slot, phi) in &phis[join] {
                    function.operands_mut(phi)[edge as usize] = current[slot];
                }
            }
        }
        for &(_, phi) in dominators.preorder().iter().flat_map(|&block| &phis[block]) {
            function.resolve_operands(phi);
            if let Some(only) = propagate::simplify(function, types, phi) {
                function.replace(phi, only);
            }
        }
    }
}
