//! Metadata. Debug information comes with whatever else LLVM needs to accept it.

use warpsmith_ir::{
    Checksum, CompileUnit, DebugLevel, Flags, Function, KnownKind, Location, Md, MdKind, MdNode, Op, Value,
};

use super::Printer;
use super::names::{Quoted, metadata_name};
use crate::export;
use crate::export::{DEBUG_VERSION, MODULE_FLAGS, UNITS};
use crate::upgrade::LANGUAGE_C;

const UNKNOWN_FILE: &str = "!DIFile(filename: \"<unknown>\", directory: \"\")";

/// A node of the module, or one that LLVM needs and the module may lack.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Numbered {
    Node(Md),
    /// For the subprograms that have no unit.
    SpareUnit,
    /// The module flag without which LLVM discards debug information.
    DebugVersion,
}

impl Printer<'_> {
    /// `None` for a node that is written in place, or left out.
    fn number_of(&mut self, md: Md) -> Option<usize> {
        self.module.metadata.nodes[md].is_node().then(|| self.nodes.number(Numbered::Node(md)))
    }

    /// A reference to a node, or `absent` in place of one that is not kept.
    pub(super) fn metadata_item(&mut self, md: Md, absent: &str) {
        let module = self.module;
        match &module.metadata.nodes[md] {
            _ if !export::is_exported(module, md) => self.text(absent),
            MdNode::String(text) => put!(self, "!{}", Quoted(text.as_bytes())),
            MdNode::Constant(constant) => self.typed_constant(*constant),
            MdNode::Expression(expression) => self.expression(expression),
            _ => {
                let number = self.nodes.number(Numbered::Node(md));
                put!(self, "!{number}");
            }
        }
    }

    /// Bitcode repeats a location where text shares it, so instructions with equal ones name one node.
    pub(super) fn first_equal(&mut self, md: Md) -> Md {
        self.module.metadata.location(md).map_or(md, |location| *self.locations.entry(location).or_insert(md))
    }

    pub(super) fn attachments(&mut self, list: &[(MdKind, Md)], separator: &str) {
        for &(kind, md) in list {
            if let Some(number) = self.number_of(md) {
                put!(self, "{separator}{} !{number}", metadata_name(self.module.metadata.kind_name(kind)));
            }
        }
    }

    pub(super) fn instruction_metadata(&mut self, function: &Function, value: Value, subprogram: Option<Md>) {
        if self.is_brief {
            return;
        }
        let metadata = &self.module.metadata;
        let node = &function[value];
        match (function.location(value), subprogram) {
            (Some(location), Some(_)) => {
                self.text(", !dbg ");
                let location = self.first_equal(location);
                self.metadata_item(location, "!{}");
            }
            (None, Some(subprogram)) if export::needs_location(self.module, function, value) => {
                let scope = self.nodes.number(Numbered::Node(subprogram));
                put!(self, ", !dbg !DILocation(line: 0, scope: !{scope})");
            }
            _ => {}
        }
        let list = function.attachments(value);
        self.attachments(list.map_or(&[], |list| metadata.attachments(list)), ", ");
        let is_invariant = node.flags.contains(Flags::INVARIANT) && matches!(node.op, Op::Load { .. });
        if is_invariant && metadata.attached(list, KnownKind::InvariantLoad).is_none() {
            self.text(", !invariant.load !{}");
        }
    }

    /// The entities of a tuple, in place.
    pub(super) fn entity_list(&mut self, tuple: Md) {
        self.text("!{");
        self.separated(self.module.metadata.entities(Some(tuple)), |printer, (md, _)| {
            printer.metadata_item(md, "null")
        });
        self.text("}");
    }

    /// The named metadata, and then every node that anything printed refers to.
    pub(super) fn metadata(&mut self) {
        let metadata = &self.module.metadata;
        let mut lists: Vec<(&str, Vec<usize>)> = Vec::new();
        for (name, nodes) in metadata.named.iter().filter(|(name, _)| &**name != UNITS) {
            lists.push((name, nodes.iter().filter_map(|&md| self.number_of(md)).collect()));
        }

        // The list of units must be complete, so the nodes are printed first and moved behind the lists.
        let before = std::mem::take(&mut self.out);
        let mut defined = self.node_definitions(0);
        let is_unit = |md: Md| matches!(metadata.nodes[md], MdNode::Unit(_));
        for &md in metadata.named(UNITS).iter().filter(|&&md| is_unit(md)) {
            self.number_of(md);
        }
        defined = self.node_definitions(defined);
        let is_listed = |&number: &usize| match self.nodes.items[number] {
            Numbered::Node(md) => is_unit(md),
            other => other == Numbered::SpareUnit,
        };
        let units: Vec<usize> = (0..defined).filter(is_listed).collect();
        if !units.is_empty() {
            if self.module.flag(DEBUG_VERSION).is_none() {
                lists.push((MODULE_FLAGS, vec![self.nodes.number(Numbered::DebugVersion)]));
                self.node_definitions(defined);
            }
            lists.push((UNITS, units));
        }
        let definitions = std::mem::replace(&mut self.out, before);

        for (index, (name, numbers)) in lists.into_iter().enumerate() {
            put!(self, "{}{} = !{{", if index == 0 { "\n" } else { "" }, metadata_name(name));
            self.separated(numbers, |printer, number| put!(printer, "!{number}"));
            self.text("}\n");
        }
        if !definitions.is_empty() {
            put!(self, "\n{definitions}");
        }
    }

    /// Defines the nodes from number `first` on, and those that they bring up. Returns how many there now are.
    fn node_definitions(&mut self, first: usize) -> usize {
        let mut number = first;
        while let Some(&item) = self.nodes.items.get(number) {
            put!(self, "!{number} = ");
            match item {
                Numbered::Node(md) => self.node(&self.module.metadata.nodes[md]),
                Numbered::SpareUnit => self.node(&MdNode::Unit(Box::new(CompileUnit {
                    language: LANGUAGE_C,
                    file: None,
                    producer: "".into(),
                    optimized: false,
                    level: DebugLevel::LineTables,
                    globals: None,
                }))),
                Numbered::DebugVersion => put!(self, "!{{i32 2, !\"{DEBUG_VERSION}\", i32 3}}"),
            }
            self.text("\n");
            number += 1;
        }
        number
    }

    fn node(&mut self, node: &MdNode) {
        let quoted = |text| Quoted(str::as_bytes(text));
        match node {
            MdNode::Tuple { distinct, items } => {
                self.text(if *distinct { "distinct !{" } else { "!{" });
                self.separated(items, |printer, item| match *item {
                    Some(md) => printer.metadata_item(md, "null"),
                    None => printer.text("null"),
                });
                return self.text("}");
            }
            MdNode::File(file) => {
                put!(self, "!DIFile(filename: {}, directory: {}", quoted(&file.name), quoted(&file.directory));
                if let Some(Checksum { kind, digits }) = &file.checksum {
                    put!(self, ", checksumkind: {kind}, checksum: {}", quoted(digits));
                }
            }
            MdNode::Unit(unit) => {
                put!(self, "distinct !DICompileUnit(language: {}", unit.language.max(1));
                self.field("file", unit.file, UNKNOWN_FILE);
                put!(self, ", producer: {}, isOptimized: {}", quoted(&unit.producer), unit.optimized);
                put!(self, ", runtimeVersion: 0, emissionKind: {}", unit.level);
                self.list_field("globals", unit.globals);
            }
            MdNode::Subprogram(function) => {
                put!(self, "distinct !DISubprogram(name: {}", quoted(&function.name));
                if !function.linkage_name.is_empty() {
                    put!(self, ", linkageName: {}", quoted(&function.linkage_name));
                }
                if function.scope.is_some() {
                    self.field("scope", function.scope, "null");
                }
                self.field("file", function.file, UNKNOWN_FILE);
                put!(self, ", line: {}", function.line);
                let ty = export::subroutine_type(&self.module.metadata, function.ty);
                self.field("type", ty, "!DISubroutineType(types: !{})");
                self.text(", spFlags: DISPFlagDefinition");
                let unit = self.nodes.number(function.unit.map_or(Numbered::SpareUnit, Numbered::Node));
                put!(self, ", unit: !{unit}");
                self.list_field("retainedNodes", function.variables);
            }
            MdNode::Scope { parent, file, line, column } => {
                // A change of file has no position of its own.
                if *line == 0 && file.is_some() {
                    self.text("distinct !DILexicalBlockFile(discriminator: 0");
                } else {
                    put!(self, "distinct !DILexicalBlock(line: {line}, column: {}", export::column(*line, *column));
                }
                self.field("scope", Some(*parent), "null");
                self.field("file", *file, "null");
            }
            MdNode::Location(Location { line, column, scope, inlined_at }) => {
                put!(self, "!DILocation(line: {line}, column: {}", export::column(1, *column));
                self.field("scope", Some(*scope), "null");
                if inlined_at.is_some() {
                    self.field("inlinedAt", *inlined_at, "null");
                }
            }
            MdNode::Entity(entity) => return self.entity(entity),
            MdNode::Expression(expression) => return self.expression(expression),
            MdNode::Omitted | MdNode::String(_) | MdNode::Constant(_) => return self.text("!{}"),
        }
        self.text(")");
    }

    fn list_field(&mut self, name: &str, tuple: Option<Md>) {
        if let Some(tuple) = tuple.filter(|&tuple| self.module.metadata.entities(Some(tuple)).next().is_some()) {
            put!(self, ", {name}: ");
            self.entity_list(tuple);
        }
    }

    fn field(&mut self, name: &str, node: Option<Md>, absent: &str) {
        put!(self, ", {name}: ");
        match node {
            Some(md) => self.metadata_item(md, absent),
            None => self.text(absent),
        }
    }
}
