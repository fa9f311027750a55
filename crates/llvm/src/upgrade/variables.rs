//! The records that say where a source variable is. They become intrinsics, whichever way the file spells them.
//!
//! LLVM does not hold their operands to the rules of SSA. Here they are instructions like any other, so those that break
//! the rules are dropped.

use warpsmith_ir::{Dominators, Function, Intrinsic, Md, Node, Op, Position, SecondaryMap, Type, Value};

use super::Body;

impl Body {
    /// The operands are the address or value, the variable and the expression.
    pub fn describe_variable(&mut self, id: Intrinsic, operands: [Value; 3]) {
        let args = self.function.make_list(&operands);
        let record = self.plain(Type::VOID, Op::Intrinsic { id, args });
        self.variable_records.push(record);
    }

    /// The same, before the file's current instruction.
    pub fn describe_variable_earlier(&mut self, id: Intrinsic, operands: [Value; 3], location: Md) {
        let args = self.function.make_list(&operands);
        let record = self.function.create(Node::new(Type::VOID, Op::Intrinsic { id, args }));
        self.function.insert(record, self.start_of_instruction());
        self.function.set_location(record, Some(location));
        self.variable_records.push(record);
    }
}

pub(super) fn drop_invalid(function: &mut Function, records: &[Value]) {
    let dominators = Dominators::new(function);
    let mut order = SecondaryMap::<Value, usize>::new();
    for (index, value) in function.blocks().flat_map(|block| function.instructions(block)).enumerate() {
        order[value] = index;
    }
    for &record in records {
        let block = function.block_at(Position::Before(record));
        let &[operand, variable, expression] = function.operands(record) else { continue };
        let is_available = match function.block_of(operand) {
            Some(home) if home == block => order[operand] < order[record],
            Some(home) => dominators.dominates(home, block),
            None => true,
        };
        let has_right_type = match function[record].op {
            Op::Intrinsic { id: Intrinsic::DebugDeclare, .. } => function.ty(operand).is_pointer(),
            _ => function.ty(operand).is_data(),
        };
        let names_nodes = [variable, expression].iter().all(|&node| function.ty(node) == Type::METADATA);
        let is_among_phis = function.next(record).is_some_and(|next| function[next].op.is_phi());
        if !names_nodes || is_among_phis || function.location(record).is_none() {
            function.unlink(record);
        } else if !is_available || !has_right_type {
            // The variable is still declared, but nothing is known of its value.
            let unknown = function.poison(Type::PTR);
            function.operands_mut(record)[0] = unknown;
        }
    }
}
