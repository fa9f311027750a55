//! Deleting what nothing needs. It follows most passes, so it resolves aliases in the same scan.

use super::Function;
use crate::{EntityRef, Op, Value};

impl Function {
    /// Keeps the instructions that must stay and all that they depend on. Returns whether any other was deleted.
    #[inline]
    pub fn retain_needed(&mut self, must_stay: impl Fn(&Self, Value) -> bool) -> bool {
        let mut live = vec![false; self.value_count()];
        let mut passed = Vec::new();
        let mut maybe_dead = Vec::new();
        // Operands mostly precede their users in the arena, so one backward scan finds most of them on its way.
        for value in self.nodes.keys().rev() {
            if self.places[value].block.is_none() {
                continue;
            }
            if !live[value.index()] {
                // What a call does depends on its callee.
                if let Op::Call { .. } = self[value].op {
                    self.resolve_operands(value);
                }
                if !must_stay(self, value) {
                    maybe_dead.push(value);
                    continue;
                }
                live[value.index()] = true;
            }
            let mut next = Some(value);
            while let Some(user) = next {
                let mut has_alias = false;
                // An alias is never marked, so a marked operand needs no look at its node.
                for &operand in self.operands(user) {
                    if live[operand.index()] {
                        continue;
                    }
                    if self.has_aliases && matches!(self[operand].op, Op::Alias(_)) {
                        has_alias = true;
                    } else {
                        live[operand.index()] = true;
                        if operand > value {
                            passed.push(operand);
                        }
                    }
                }
                if has_alias { self.resolve_operands(user) } else { next = passed.pop() }
            }
        }
        self.has_aliases = false;
        maybe_dead.retain(|value| !live[value.index()]);
        for &value in &maybe_dead {
            self.unlink(value);
        }
        !maybe_dead.is_empty()
    }
}
