//! Gives every source variable a place in the frame, so that one location describes it for the whole function.
//!
//! Afterwards each debug record is a `dbg.declare` of a static stack object, or of poison if nothing is known. A variable
//! that `dbg.value` tracks gets a slot, and a store wherever it changes. One that lives elsewhere, such as behind a
//! parameter, gets a slot for its address.
//!
//! Only unoptimized code has such records: the readers drop them when the optimizer is going to run.

use std::collections::BTreeMap;

use warpsmith_ir::{
    Access, Align, Builder, CastOp, Expression, ExpressionStep, Flags, Function, Intrinsic, Md, MdNode, Metadata,
    Module, Node, Op, Result, Type, Types, Value, VariableRecord,
};

use crate::analysis::split_offset;

const SLOT_ALIGN: Align = Align::new(8).unwrap();
/// A fragment that lies further into its variable than this is not worth a slot.
const MOST_SLOT_BYTES: u64 = 4096;

pub fn run(module: &mut Module) -> Result<()> {
    module.edit_functions(|module, function| {
        let mut tracked = BTreeMap::<(Md, Option<Md>), Vec<(Value, VariableRecord)>>::new();
        let mut slots = Slots { function, types: &module.types, metadata: &mut module.metadata };
        for value in slots.function.collect(Node::is_debug_record) {
            match slots.metadata.variable_record(slots.function, value) {
                Some(record) if record.kind == Intrinsic::DebugDeclare => slots.settle(value, record),
                Some(record) => {
                    let inlined_at = slots.metadata.location(record.location).and_then(|at| at.inlined_at);
                    tracked.entry((record.variable, inlined_at)).or_default().push((value, record));
                }
                None => slots.function.unlink(value),
            }
        }
        for updates in tracked.into_values() {
            slots.track(&updates);
        }
        Ok(())
    })
}

/// For a target whose debugger has no variables.
pub fn drop_all(module: &mut Module) -> Result<()> {
    module.edit_functions(|_, function| {
        for record in function.collect(Node::is_debug_record) {
            function.unlink(record);
        }
        Ok(())
    })
}

/// The static stack object that a pointer leads into, and how far.
pub(crate) fn stack_object(function: &Function, mut pointer: Value) -> Option<(Value, u64)> {
    let mut offset = 0;
    loop {
        let (base, more) = split_offset(function, pointer);
        offset += more;
        match function[base].op {
            Op::Cast { op: CastOp::AddrSpaceCast, arg } if function.block_of(base).is_some() => pointer = arg,
            Op::Alloca { count, .. } if function.bits(count).is_some() => {
                let is_static = function.block_of(base) == Some(function.entry());
                return u64::try_from(offset).ok().filter(|_| is_static).map(|offset| (base, offset));
            }
            _ => return None,
        }
    }
}

struct Slots<'a> {
    function: &'a mut Function,
    types: &'a Types,
    metadata: &'a mut Metadata,
}

impl Slots<'_> {
    fn settle(&mut self, declare: Value, record: VariableRecord) {
        let is_settled =
            is_unknown(self.function, record.operand) || stack_object(self.function, record.operand).is_some();
        let Some(expression) = self.metadata.expression(record.expression).filter(|_| !is_settled) else { return };
        let mut expression = expression.clone();
        expression.steps.insert(0, ExpressionStep::Deref);
        let slot = self.new_slot(self.types.size(Type::PTR));
        self.store_address(declare, record.operand, slot);
        self.redeclare(declare, slot, expression);
    }

    fn track(&mut self, updates: &[(Value, VariableRecord)]) {
        let expressions: Option<Vec<Expression>> =
            updates.iter().map(|(_, record)| self.metadata.expression(record.expression).cloned()).collect();
        let through_pointer = Expression { steps: vec![ExpressionStep::Deref], fragment: None };
        let are_pointers = updates.iter().all(|(_, record)| self.function.ty(record.operand).is_pointer());
        let (place, expression) = match expressions {
            Some(all) if are_pointers && all.iter().all(|expression| *expression == through_pointer) => {
                let slot = self.new_slot(self.types.size(Type::PTR));
                for &(update, record) in updates {
                    self.store_address(update, record.operand, slot);
                }
                (slot, through_pointer)
            }
            Some(all) if let Some(slot) = self.store_values(updates, &all) => (slot, Expression::default()),
            _ => (self.function.poison(Type::PTR), Expression::default()),
        };
        self.redeclare(updates[0].0, place, expression);
        for &(update, _) in &updates[1..] {
            self.function.unlink(update);
        }
    }

    /// Returns the slot, unless some update is not simply the bytes of the variable.
    fn store_values(&mut self, updates: &[(Value, VariableRecord)], expressions: &[Expression]) -> Option<Value> {
        let mut stores = Vec::new();
        let mut end = 0;
        for (&(update, record), expression) in updates.iter().zip(expressions) {
            if is_unknown(self.function, record.operand) {
                continue;
            }
            let bytes = self.types.store_size(self.function.ty(record.operand));
            let bits = expression.fragment.clone().unwrap_or(0..bytes.saturating_mul(8));
            let is_whole_bytes = bits.start.is_multiple_of(8) && (bits.end - bits.start).div_ceil(8) == bytes;
            end = end.max((bits.start / 8).saturating_add(bytes));
            if !expression.steps.is_empty() || !is_whole_bytes || end > MOST_SLOT_BYTES {
                return None;
            }
            stores.push((update, record.operand, bits.start / 8));
        }
        let slot = (end > 0).then(|| self.new_slot(end))?;
        for (update, value, offset) in stores {
            let mut builder = Builder::before(self.function, self.types, update);
            let address = builder.offset(slot, offset);
            builder.store(value, address, Access::plain(SLOT_ALIGN.at_offset(offset)), Flags::empty());
        }
        Some(slot)
    }

    fn new_slot(&mut self, bytes: u64) -> Value {
        let start = self.function.start_of(self.function.entry());
        let count = self.function.constant(Type::I32, bytes.into());
        let pointer = Type::pointer(self.types.layout().alloca_space);
        let alloca = Node::new(pointer, Op::Alloca { allocated: Type::I8, count, align: SLOT_ALIGN });
        Builder::at(self.function, self.types, start).emit(alloca)
    }

    /// As a generic pointer, which is what a debugger takes a loaded address for.
    fn store_address(&mut self, before: Value, address: Value, slot: Value) {
        let mut builder = Builder::before(self.function, self.types, before);
        let is_generic = builder.ty(address) == Type::PTR;
        let generic = if is_generic { address } else { builder.cast(CastOp::AddrSpaceCast, address, Type::PTR) };
        builder.store(generic, slot, Access::plain(SLOT_ALIGN), Flags::empty());
    }

    fn redeclare(&mut self, record: Value, place: Value, expression: Expression) {
        let variable = self.function.operands(record)[1];
        let expression = self.metadata.nodes.push(MdNode::Expression(Box::new(expression)));
        let expression = self.function.leaf(Type::METADATA, Op::Metadata(expression));
        let args = self.function.make_list(&[place, variable, expression]);
        self.function[record].op = Op::Intrinsic { id: Intrinsic::DebugDeclare, args };
    }
}

fn is_unknown(function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Poison | Op::Undef)
}
