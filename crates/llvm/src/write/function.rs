//! A function's block: its instructions with their locations and debug records, then their names and attachments.

use warpsmith_ir::{
    Block, Flags, Function, Intrinsic, KnownKind, Location, Md, MdNode, Op, SecondaryMap, Type, Value, VariableRecord,
};

use super::metadata::Item;
use super::stream::chars;
use super::{ValueId, Writer};
use crate::bitcode::codes::{block, function, metadata, names};
use crate::export;

/// A function with the numbers of its values and blocks.
pub(super) struct Locals<'f> {
    pub function: &'f Function,
    values: SecondaryMap<Value, Option<usize>>,
    pub blocks: SecondaryMap<Block, u64>,
    /// The number that the next result gets.
    pub next: usize,
    subprogram: Option<Md>,
}

fn all_instructions(function: &Function) -> impl Iterator<Item = Value> {
    function.blocks().flat_map(|block| function.instructions(block))
}

impl<'f> Locals<'f> {
    fn new(function: &'f Function, subprogram: Option<Md>) -> Self {
        let mut values = SecondaryMap::new();
        let results = all_instructions(function).filter(|&value| function.ty(value) != Type::VOID);
        for (number, value) in function.params().iter().copied().chain(results).enumerate() {
            values[value] = Some(number);
        }
        let mut blocks = SecondaryMap::new();
        for (block, number) in function.blocks().zip(0..) {
            blocks[block] = number;
        }
        Self { function, values, blocks, next: function.params().len(), subprogram }
    }
}

impl Writer<'_> {
    pub(super) fn function_blocks(&mut self) {
        for symbol in self.symbols.clone() {
            if let Some(function) = self.module.bodies[symbol].as_deref() {
                let mut locals = Locals::new(function, self.module.prototype(symbol).subprogram);
                self.block(block::FUNCTION, |writer| {
                    writer.stream.record(function::BLOCK_COUNT, &[function.blocks().count() as u64]);
                    writer.described_values(&locals);
                    writer.code(&mut locals);
                    writer.names(&locals);
                    writer.attachments(&locals);
                });
            }
        }
    }

    pub(super) fn value(&mut self, locals: &Locals, value: Value) -> ValueId {
        let value = locals.function.resolve(value);
        locals.values[value].map_or_else(|| self.function_constant(locals.function, value), ValueId::Local)
    }

    /// A debug record names its operand through a node of the function's own. Each gets one, in order.
    fn described_values(&mut self, locals: &Locals) {
        let records = all_instructions(locals.function)
            .filter_map(|value| export::variable_record(self.module, locals.function, value));
        let records: Vec<VariableRecord> = records.collect();
        if records.is_empty() {
            return;
        }
        self.block(block::METADATA, |writer| {
            for VariableRecord { operand, .. } in records {
                let ty = writer.ty(locals.function.ty(operand));
                let operand = writer.value(locals, operand);
                writer.stream.record(metadata::VALUE, &[ty, writer.number(operand)]);
            }
        });
    }

    /// Debug records follow the instruction that they stand before.
    fn code(&mut self, locals: &mut Locals) {
        let function = locals.function;
        let mut operand_nodes = self.metadata.len()..;
        let mut waiting = Vec::new();
        for value in all_instructions(function) {
            if function[value].is_debug_record() {
                waiting.extend(export::variable_record(self.module, locals.function, value));
                continue;
            }
            self.instruction(locals, value);
            locals.next += usize::from(function.ty(value) != Type::VOID);
            self.location(locals, value);
            for (record, operand) in waiting.drain(..).zip(&mut operand_nodes) {
                let code = match record.kind {
                    Intrinsic::DebugDeclare => function::DEBUG_DECLARE,
                    _ => function::DEBUG_VALUE,
                };
                let nodes = [record.location, record.variable, record.expression];
                let [location, variable, expression] = nodes.map(|md| self.item(Item::Node(md)));
                self.stream.record(code, &[location, variable, expression, operand]);
            }
        }
    }

    fn location(&mut self, locals: &Locals, value: Value) {
        let Some(subprogram) = locals.subprogram else { return };
        let location = match locals.function.location(value).map(|md| &self.module.metadata.nodes[md]) {
            Some(&MdNode::Location(location)) => location,
            _ if export::needs_location(self.module, locals.function, value) => {
                Location { line: 0, column: 0, scope: subprogram, inlined_at: None }
            }
            _ => return,
        };
        let scope = self.optional_node(Some(location.scope));
        let inlined_at = self.optional_node(location.inlined_at);
        let column = export::column(1, location.column).into();
        self.stream.record(function::LOCATION, &[location.line.into(), column, scope, inlined_at, 0]);
    }

    /// LLVM makes names unique as it reads them.
    fn names(&mut self, locals: &Locals) {
        let function = locals.function;
        self.block(block::NAMES, |writer| {
            for (value, number) in locals.values.iter().filter(|&(value, _)| !function.name(value).is_empty()) {
                let Some(number) = *number else { continue };
                let fields = [vec![writer.number(ValueId::Local(number))], chars(function.name(value))];
                writer.stream.record(names::VALUE, &fields.concat());
            }
            for block in function.blocks().filter(|&block| !function.block_name(block).is_empty()) {
                let fields = [vec![locals.blocks[block]], chars(function.block_name(block))];
                writer.stream.record(names::BLOCK, &fields.concat());
            }
        });
    }

    fn attachments(&mut self, locals: &Locals) {
        let module = self.module;
        let function = locals.function;
        self.block(block::ATTACHMENTS, |writer| {
            let mut pairs = writer.attachment_pairs(&module.symbols[function.symbol].metadata);
            if let Some(subprogram) = locals.subprogram {
                pairs.extend(writer.attachment(KnownKind::Debug.into(), Item::Node(subprogram)));
            }
            if !pairs.is_empty() {
                writer.stream.record(metadata::ATTACHMENT, &pairs);
            }
            let instructions = all_instructions(function).filter(|&value| !function[value].is_debug_record());
            for (value, index) in instructions.zip(0..) {
                let list = function.attachments(value).map_or(&[][..], |list| module.metadata.attachments(list));
                let mut pairs = writer.attachment_pairs(list);
                if matches!(function[value].op, Op::Load { .. }) && function[value].flags.contains(Flags::INVARIANT) {
                    pairs.extend(writer.attachment(KnownKind::InvariantLoad.into(), Item::EmptyTuple));
                }
                if !pairs.is_empty() {
                    pairs.insert(0, index);
                    writer.stream.record(metadata::ATTACHMENT, &pairs);
                }
            }
        });
    }
}
