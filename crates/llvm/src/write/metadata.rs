//! Metadata, all of it in the module's one block: strings first, then constants, then nodes.

use warpsmith_ir::{
    CompileUnit, DebugLevel, Entity, EntityKind, Field, FieldValue, Md, MdKind, MdNode, Subprogram, Type,
};

use super::stream::{Stream, chars};
use super::{ValueId, Writer};
use crate::bitcode::codes::{block, metadata};
use crate::entities::{Slot, encode_expression, layout};
use crate::export;
use crate::export::{DEBUG_VERSION, Listed, MODULE_FLAGS, UNITS};
use crate::upgrade::LANGUAGE_C;

const DISTINCT: u64 = 1;
/// A `DIExpression` of this version has the operations of LLVM 5 and later.
const EXPRESSION_VERSION: u64 = 3 << 1;

/// A node of the module, or one that LLVM needs and the module may lack.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Item {
    Node(Md),
    /// The entities in a tuple.
    Entities(Md),
    EmptyTuple,
    EmptyExpression,
    SpareFile,
    SpareType,
    SpareUnit,
    DebugVersion,
}

#[derive(Default)]
pub struct Table<'m> {
    kinds: Listed<MdKind>,
    strings: Listed<&'m str>,
    /// Each with its type's number.
    constants: Listed<(u64, ValueId)>,
    nodes: Listed<Item>,
}

impl Table<'_> {
    pub fn len(&self) -> u64 {
        (self.strings.items.len() + self.constants.items.len() + self.nodes.items.len()) as u64
    }
}

impl<'m> Writer<'m> {
    pub(super) fn item(&mut self, item: Item) -> u64 {
        let module = self.module;
        match item {
            Item::Node(md) if let MdNode::String(text) = &module.metadata.nodes[md] => {
                self.metadata.strings.number(text) as u64
            }
            Item::Node(md) if let MdNode::Constant(constant) = module.metadata.nodes[md] => {
                let value = self.module_constant(constant);
                self.wrapped(module.constants[constant].ty, value)
            }
            _ => {
                let Table { strings, constants, nodes, .. } = &mut self.metadata;
                (strings.items.len() + constants.items.len() + nodes.number(item)) as u64
            }
        }
    }

    fn wrapped(&mut self, ty: Type, value: ValueId) -> u64 {
        let ty = self.ty(ty);
        (self.metadata.strings.items.len() + self.metadata.constants.number((ty, value))) as u64
    }

    /// Most references are one more than a number, and 0 for none.
    fn reference(&mut self, item: Item) -> u64 {
        self.item(item) + 1
    }

    pub(super) fn optional_node(&mut self, md: Option<Md>) -> u64 {
        md.filter(|&md| export::is_exported(self.module, md)).map_or(0, |md| self.reference(Item::Node(md)))
    }

    fn node_or(&mut self, md: Option<Md>, spare: Item) -> u64 {
        self.reference(md.filter(|&md| export::is_exported(self.module, md)).map_or(spare, Item::Node))
    }

    fn entities(&mut self, tuple: Option<Md>) -> u64 {
        tuple.map_or(0, |tuple| self.reference(Item::Entities(tuple)))
    }

    fn string(&mut self, text: &'m str) -> u64 {
        if text.is_empty() { 0 } else { self.metadata.strings.number(text) as u64 + 1 }
    }

    pub(super) fn attachment(&mut self, kind: MdKind, item: Item) -> [u64; 2] {
        [self.metadata.kinds.number(kind) as u64, self.item(item)]
    }

    pub(super) fn attachment_pairs(&mut self, list: &[(MdKind, Md)]) -> Vec<u64> {
        let metadata = &self.module.metadata;
        let nodes = list.iter().filter(|&&(_, md)| metadata.nodes[md].is_node());
        nodes.flat_map(|&(kind, md)| self.attachment(kind, Item::Node(md))).collect()
    }

    pub(super) fn metadata_blocks(&mut self) {
        let module = self.module;
        self.block(block::METADATA_KINDS, |writer| {
            for (number, &kind) in (0..).zip(&writer.metadata.kinds.items) {
                writer.stream.record(metadata::KIND, &[vec![number], chars(module.metadata.kind_name(kind))].concat());
            }
        });
        self.block(block::METADATA, |writer| {
            writer.string_record();
            for &(ty, value) in &writer.metadata.constants.items {
                writer.stream.record(metadata::VALUE, &[ty, writer.number(value)]);
            }
            let mut uses = writer.symbol_attachments();
            let mut lists = writer.named_lists();
            let written = writer.node_records(0);
            writer.list_units(&mut lists);
            writer.node_records(written);
            for (name, numbers) in lists {
                uses.extend([(metadata::NAME, chars(name)), (metadata::NAMED, numbers)]);
            }
            for (code, fields) in &uses {
                writer.stream.record(*code, fields);
            }
        });
    }

    /// The blob holds the length of each string, and then their bytes.
    fn string_record(&mut self) {
        let strings = &self.metadata.strings.items;
        if strings.is_empty() {
            return;
        }
        let mut lengths = Stream::default();
        for text in strings {
            lengths.field(text.len() as u64);
        }
        let mut blob = lengths.into_bytes();
        let fields = [strings.len() as u64, blob.len() as u64];
        blob.extend(strings.iter().flat_map(|text| text.bytes()));
        self.stream.blob_record(metadata::STRINGS, &fields, &blob);
    }

    /// The records for the symbols that have no block of their own.
    fn symbol_attachments(&mut self) -> Vec<(u32, Vec<u64>)> {
        let module = self.module;
        let mut records = Vec::new();
        for symbol in self.symbols.clone().into_iter().filter(|&symbol| module.bodies[symbol].is_none()) {
            let mut fields = self.attachment_pairs(&module.symbols[symbol].metadata);
            if !fields.is_empty() {
                fields.insert(0, self.number(ValueId::Symbol(symbol)));
                records.push((metadata::SYMBOL_ATTACHMENT, fields));
            }
        }
        records
    }

    /// All but the list of units, which must wait until it is known to be complete.
    fn named_lists(&mut self) -> Vec<(&'m str, Vec<u64>)> {
        let metadata = &self.module.metadata;
        let mut lists = Vec::new();
        for (name, nodes) in &metadata.named {
            let nodes = nodes.iter().filter(|&&md| metadata.nodes[md].is_node());
            lists.push((&**name, nodes.map(|&md| self.item(Item::Node(md))).collect()));
        }
        lists.retain(|&(name, _)| name != UNITS);
        lists
    }

    fn list_units(&mut self, lists: &mut Vec<(&'m str, Vec<u64>)>) {
        let nodes = &self.module.metadata.nodes;
        let is_unit = |item: &Item| match *item {
            Item::Node(md) => matches!(nodes[md], MdNode::Unit(_)),
            other => other == Item::SpareUnit,
        };
        let units: Vec<Item> = self.metadata.nodes.items.iter().copied().filter(is_unit).collect();
        if units.is_empty() {
            return;
        }
        if self.module.flag(DEBUG_VERSION).is_none() {
            lists.push((MODULE_FLAGS, vec![self.item(Item::DebugVersion)]));
        }
        lists.push((UNITS, units.into_iter().map(|unit| self.item(unit)).collect()));
    }

    /// Writes the nodes from number `first` on, and those that they bring up. Returns how many there now are.
    fn node_records(&mut self, first: usize) -> usize {
        let mut number = first;
        while let Some(&item) = self.metadata.nodes.items.get(number) {
            let (code, fields) = self.item_record(item);
            self.stream.record(code, &fields);
            number += 1;
        }
        number
    }

    fn item_record(&mut self, item: Item) -> (u32, Vec<u64>) {
        let module = self.module;
        match item {
            Item::Node(md) => self.node_record(&module.metadata.nodes[md]),
            Item::Entities(tuple) => {
                let members = module.metadata.entities(Some(tuple)).map(|(md, _)| self.reference(Item::Node(md)));
                (metadata::TUPLE, members.collect())
            }
            Item::EmptyTuple => (metadata::TUPLE, Vec::new()),
            Item::EmptyExpression => (metadata::EXPRESSION, vec![EXPRESSION_VERSION]),
            Item::SpareFile => (metadata::FILE, vec![0, self.string("<unknown>"), 0, 0, 0]),
            Item::SpareType => {
                let layout = layout(EntityKind::SubroutineType);
                (layout.code, vec![layout.version, 0, self.reference(Item::EmptyTuple), 0])
            }
            Item::SpareUnit => {
                let file = self.reference(Item::SpareFile);
                let mut fields = vec![DISTINCT, LANGUAGE_C.into(), file, 0, 0, 0, 0, 0, DebugLevel::LineTables as u64];
                fields.resize(14, 0);
                (metadata::UNIT, fields)
            }
            Item::DebugVersion => {
                let [behaviour, version] = [2, 3].map(|number| {
                    let value = self.scalar(Type::I32, number);
                    self.wrapped(Type::I32, value) + 1
                });
                (metadata::TUPLE, vec![behaviour, self.string(DEBUG_VERSION), version])
            }
        }
    }

    fn node_record(&mut self, node: &'m MdNode) -> (u32, Vec<u64>) {
        match node {
            MdNode::Tuple { distinct, items } => {
                let code = if *distinct { metadata::DISTINCT_TUPLE } else { metadata::TUPLE };
                (code, items.iter().map(|&item| self.optional_node(item)).collect())
            }
            MdNode::File(file) => {
                let kind = file.checksum.as_ref().map_or(0, |checksum| checksum.kind as u64 + 1);
                let digits = file.checksum.as_ref().map_or(0, |checksum| self.string(&checksum.digits));
                (metadata::FILE, vec![0, self.string(&file.name), self.string(&file.directory), kind, digits])
            }
            MdNode::Unit(unit) => (metadata::UNIT, self.unit(unit)),
            MdNode::Subprogram(subprogram) => (metadata::SUBPROGRAM, self.subprogram(subprogram)),
            &MdNode::Scope { parent, file, line, column } => {
                let head = [DISTINCT, self.optional_node(Some(parent)), self.optional_node(file)];
                // A change of file has no position of its own.
                if line == 0 && file.is_some() {
                    (metadata::BLOCK_FILE, [&head[..], &[0]].concat())
                } else {
                    (metadata::BLOCK, [&head[..], &[line.into(), export::column(line, column).into()]].concat())
                }
            }
            MdNode::Location(at) => {
                let column = export::column(1, at.column).into();
                let scope = self.item(Item::Node(at.scope));
                (metadata::LOCATION, vec![0, at.line.into(), column, scope, self.optional_node(at.inlined_at), 0])
            }
            MdNode::Entity(entity) => (layout(entity.kind).code, self.entity(entity)),
            MdNode::Expression(expression) => {
                let mut fields = vec![EXPRESSION_VERSION];
                for (operation, operands) in encode_expression(expression) {
                    fields.push(operation.code);
                    fields.extend(operands);
                }
                (metadata::EXPRESSION, fields)
            }
            MdNode::Omitted | MdNode::String(_) | MdNode::Constant(_) => (metadata::TUPLE, Vec::new()),
        }
    }

    fn unit(&mut self, unit: &'m CompileUnit) -> Vec<u64> {
        let file = self.node_or(unit.file, Item::SpareFile);
        let producer = self.string(&unit.producer);
        let globals = self.entities(unit.globals);
        let language = unit.language.max(1).into();
        vec![DISTINCT, language, file, producer, unit.optimized.into(), 0, 0, 0, unit.level as u64, 0, 0, 0, globals, 0]
    }

    #[rustfmt::skip]
    fn subprogram(&mut self, subprogram: &'m Subprogram) -> Vec<u64> {
        const HAS_UNIT_AND_PACKED_FLAGS: u64 = 6;
        const IS_DEFINITION: u64 = 8;
        let scope = self.optional_node(subprogram.scope);
        let name = self.string(&subprogram.name);
        let linkage_name = self.string(&subprogram.linkage_name);
        let file = self.node_or(subprogram.file, Item::SpareFile);
        let ty = self.node_or(export::subroutine_type(&self.module.metadata, subprogram.ty), Item::SpareType);
        let unit = self.node_or(subprogram.unit, Item::SpareUnit);
        let variables = self.entities(subprogram.variables);
        vec![
            DISTINCT | HAS_UNIT_AND_PACKED_FLAGS, scope, name, linkage_name, file, subprogram.line.into(), ty, 0, 0,
            IS_DEFINITION, 0, 0, unit, 0, 0, variables, 0, 0,
        ]
    }

    fn entity(&mut self, entity: &'m Entity) -> Vec<u64> {
        let layout = layout(entity.kind);
        let header = layout.version | u64::from(entity.distinct);
        let number = |field| entity.number(field).unwrap_or(0);
        match entity.kind {
            EntityKind::Subrange => vec![header, number(Field::Count), rotated(number(Field::LowerBound))],
            EntityKind::Enumerator => {
                const HAS_WIDTH: u64 = 4;
                let name = self.string(entity.text(Field::Name).unwrap_or(""));
                let value = super::signed(number(Field::Value) as i64);
                vec![header | HAS_WIDTH | number(Field::IsUnsigned) << 1, 64, name, value]
            }
            _ => [header].into_iter().chain(layout.slots.iter().map(|&slot| self.slot(entity, slot))).collect(),
        }
    }

    fn slot(&mut self, entity: &'m Entity, slot: Slot) -> u64 {
        let field = match slot {
            Slot::Fixed(number) => return number,
            Slot::Holds(Field::Expression) => {
                return self.node_or(entity.node(Field::Expression), Item::EmptyExpression);
            }
            Slot::Holds(field) => field,
        };
        match entity.get(field) {
            None => 0,
            Some(&FieldValue::Number(number)) => number.wrapping_add((field == Field::AddressSpace).into()),
            Some(FieldValue::Text(text)) => self.string(text),
            Some(&FieldValue::Node(md)) if export::lists_entities(field) => self.entities(Some(md)),
            Some(&FieldValue::Node(md)) => self.optional_node(Some(md)),
        }
    }
}

/// Metadata has its own way to put the sign in the lowest bit.
fn rotated(number: u64) -> u64 {
    if (number as i64) < 0 { !(number << 1) } else { number << 1 }
}
