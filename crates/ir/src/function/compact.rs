//! Renumbers a function's values without those that have been deleted, so that scans and side tables are short again.

use cranelift_entity::{ListPool, PrimaryMap};

use super::{Function, Place};
use crate::{EntityRef, Op, PackedOption, Value, ValueList};

impl Function {
    /// Compacts if most of the arena is dead, and returns whether it did. That outdates every [`Value`] held elsewhere.
    pub fn compact_if_sparse(&mut self) -> bool {
        let is_sparse = self.value_count() > 2 * (self.placed + self.interned.len()) + 64;
        if is_sparse {
            self.compact();
        }
        is_sparse
    }

    fn compact(&mut self) {
        self.resolve_aliases();
        let kept = self
            .nodes
            .iter()
            .filter(|(_, node)| !node.op.is_instruction() && !matches!(node.op, Op::Alias(_) | Op::Placeholder));
        let mut order = Vec::with_capacity(self.params.len() + self.interned.len() + self.placed);
        order.extend(kept.map(|(value, _)| value));
        order.extend(self.blocks().flat_map(|block| self.instructions(block)));
        let mut numbers = vec![PackedOption::<Value>::default(); self.value_count()];
        for (index, old) in order.iter().enumerate() {
            numbers[old.index()] = Value::new(index).into();
        }
        let new = |old: Value| numbers[old.index()].expect("an operand has not been deleted");
        let link = |old: PackedOption<Value>| PackedOption::from(old.map(new));

        let room = order.len() + order.len() / 2;
        let mut nodes = PrimaryMap::with_capacity(room);
        let mut places = PrimaryMap::with_capacity(room);
        let mut lists = ListPool::new();
        let attachments = std::mem::take(&mut self.attachments);
        let names = std::mem::take(&mut self.names);
        for &old in &order {
            let mut node = self.nodes[old];
            let place = self.places[old];
            if let Op::Aggregate(members) = &mut node.op {
                *members = ValueList::from_iter(self.list(members).iter().map(|&member| new(member)), &mut lists);
            } else if let Some(list) = node.op.list_mut() {
                *list = ValueList::from_slice(self.list(list), &mut lists);
            }
            for operand in node.op.operands_mut(&mut lists).iter_mut() {
                *operand = new(*operand);
            }
            let value = nodes.push(node);
            places.push(Place { previous: link(place.previous), next: link(place.next), ..place });
            self.set_attachments(value, attachments[old].expand());
            if names[old].start != names[old].end {
                self.names[value] = names[old];
            }
        }
        for block in self.blocks.values_mut() {
            block.first = link(block.first);
            block.last = link(block.last);
        }
        for param in &mut self.params {
            *param = new(*param);
        }
        self.ranges =
            self.ranges.iter().filter_map(|(old, &range)| Some((numbers[old.index()].expand()?, range))).collect();
        self.interned.renumber(new);
        self.nodes = nodes;
        self.places = places;
        self.value_lists = lists;
    }
}
