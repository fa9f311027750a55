//! Metadata. Debug information comes out as line tables, with whatever else LLVM needs to accept them.

use warpsmith_ir::*;

use super::Printer;
use super::names::{Quoted, metadata_name};

const UNITS: &str = "llvm.dbg.cu";
const MODULE_FLAGS: &str = "llvm.module.flags";
const DEBUG_VERSION: &str = "Debug Info Version";

impl Printer<'_> {
    /// Whether a node has a number, rather than being written in place or left out.
    fn is_numbered(&self, md: Md) -> bool {
        !matches!(self.module.metadata.nodes[md], MdNode::Omitted | MdNode::String(_) | MdNode::Constant(_))
    }

    /// A reference to a node, or `absent` in place of one that is not kept.
    pub(super) fn metadata_item(&mut self, md: Md, absent: &str) {
        let module = self.module;
        match &module.metadata.nodes[md] {
            MdNode::Omitted => self.text(absent),
            MdNode::String(text) => put!(self, "!{}", Quoted(text.as_bytes())),
            MdNode::Constant(constant) => {
                let mut mentions_deleted = false;
                if !matches!(module.constants[*constant].kind, ConstKind::Scalar(_)) {
                    let note = |symbol| mentions_deleted |= module.symbols[symbol].is_absent();
                    module.visit_symbols(*constant, note);
                }
                if mentions_deleted { self.text(absent) } else { self.typed_constant(*constant) }
            }
            _ => {
                let number = self.nodes.number(md);
                put!(self, "!{number}");
            }
        }
    }

    pub(super) fn attachments(&mut self, list: &[(MdKind, Md)], separator: &str) {
        for &(kind, md) in list {
            if self.is_numbered(md) {
                put!(self, "{separator}{} ", metadata_name(self.module.metadata.kind_name(kind)));
                self.metadata_item(md, "");
            }
        }
    }

    pub(super) fn instruction_metadata(&mut self, function: &Function, value: Value, subprogram: Option<Md>) {
        let (metadata, node) = (&self.module.metadata, &function[value]);
        match (function.location(value), subprogram) {
            (Some(location), Some(_)) => {
                self.text(", !dbg ");
                self.metadata_item(location, "!{}");
            }
            // LLVM wants to know where a call is, in case it inlines it.
            (None, Some(subprogram)) if self.calls_function_with_lines(function, value) => {
                let scope = self.nodes.number(subprogram);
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

    fn calls_function_with_lines(&self, function: &Function, value: Value) -> bool {
        let callee = function.callee(value).and_then(|callee| self.module.symbols[callee].prototype());
        callee.is_some_and(|prototype| prototype.subprogram.is_some())
    }

    /// The named metadata, and then every node that anything printed refers to.
    pub(super) fn metadata(&mut self) {
        let metadata = &self.module.metadata;
        let before = std::mem::take(&mut self.out);
        for (name, nodes) in metadata.named.iter().filter(|entry| &*entry.0 != UNITS) {
            let nodes: Vec<Md> = nodes.iter().copied().filter(|&md| self.is_numbered(md)).collect();
            put!(self, "{} = !{{", metadata_name(name));
            self.separated(nodes, |printer, md| printer.metadata_item(md, ""));
            self.text("}\n");
        }
        let mut named = std::mem::take(&mut self.out);

        let is_unit = |md: Md| matches!(metadata.nodes[md], MdNode::Unit(_));
        let printed = self.node_definitions(0);
        metadata.named(UNITS).iter().filter(|&&md| is_unit(md)).for_each(|&md| _ = self.nodes.number(md));
        let mut count = self.node_definitions(printed);
        let mut units: Vec<usize> = (0..count).filter(|&number| is_unit(self.nodes.items[number])).collect();
        let mut definitions = std::mem::take(&mut self.out);
        let mut add_node = |text: &str| {
            definitions += &format!("!{count} = {text}\n");
            count += 1;
            count - 1
        };
        let is_orphan =
            |&md: &Md| matches!(&metadata.nodes[md], MdNode::Subprogram(function) if function.unit.is_none());
        let spare_unit = self.nodes.items.iter().any(is_orphan).then(|| {
            add_node(&format!(
                "distinct !DICompileUnit(language: 2, file: {UNKNOWN_FILE}, emissionKind: LineTablesOnly)"
            ))
        });
        units.extend(spare_unit);
        if !units.is_empty() {
            let units: Vec<String> = units.iter().map(|number| format!("!{number}")).collect();
            if self.module.flag(DEBUG_VERSION).is_none() {
                let flag = add_node(&format!("!{{i32 2, !\"{DEBUG_VERSION}\", i32 3}}"));
                named += &format!("!{MODULE_FLAGS} = !{{!{flag}}}\n");
            }
            named += &format!("!{UNITS} = !{{{}}}\n", units.join(", "));
        }
        if let Some(number) = spare_unit {
            definitions = definitions.replace(SPARE_UNIT, &format!("!{number}"));
        }
        self.out = before;
        for part in [named, definitions].iter().filter(|part| !part.is_empty()) {
            put!(self, "\n{part}");
        }
    }

    /// Defines the nodes from number `first` on, and those that they bring up. Returns how many there now are.
    fn node_definitions(&mut self, first: usize) -> usize {
        let mut number = first;
        while let Some(&md) = self.nodes.items.get(number) {
            put!(self, "!{number} = ");
            self.node(&self.module.metadata.nodes[md]);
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
                put!(self, "!DIFile(filename: {}, directory: {}", quoted(&file.name), quoted(&file.directory))
            }
            MdNode::Unit(unit) => {
                let level = if unit.level == DebugLevel::Full { DebugLevel::LineTables } else { unit.level };
                put!(self, "distinct !DICompileUnit(language: {}", unit.language.max(1));
                self.field("file", unit.file, UNKNOWN_FILE);
                put!(self, ", producer: {}, isOptimized: {}", quoted(&unit.producer), unit.optimized);
                put!(self, ", runtimeVersion: 0, emissionKind: {level}");
            }
            MdNode::Subprogram(function) => {
                put!(self, "distinct !DISubprogram(name: {}", quoted(&function.name));
                if !function.linkage_name.is_empty() {
                    put!(self, ", linkageName: {}", quoted(&function.linkage_name));
                }
                self.field("file", function.file, UNKNOWN_FILE);
                put!(
                    self,
                    ", line: {}, type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition",
                    function.line
                );
                self.field("unit", function.unit, SPARE_UNIT);
            }
            MdNode::Scope { parent, file, line, column } => {
                // A change of file has no position of its own.
                if *line == 0 && file.is_some() {
                    self.text("distinct !DILexicalBlockFile(discriminator: 0");
                } else {
                    put!(self, "distinct !DILexicalBlock(line: {line}, column: {}", printable_column(*line, *column));
                }
                self.field("scope", Some(*parent), "null");
                self.field("file", *file, "null");
            }
            MdNode::Location(Location { line, column, scope, inlined_at }) => {
                put!(self, "!DILocation(line: {line}, column: {}", printable_column(1, *column));
                self.field("scope", Some(*scope), "null");
                if inlined_at.is_some() {
                    self.field("inlinedAt", *inlined_at, "null");
                }
            }
            MdNode::Omitted | MdNode::String(_) | MdNode::Constant(_) => return self.text("!{}"),
        }
        self.text(")");
    }

    fn field(&mut self, name: &str, node: Option<Md>, absent: &str) {
        put!(self, ", {name}: ");
        match node {
            Some(md) => self.metadata_item(md, absent),
            None => self.text(absent),
        }
    }
}

const UNKNOWN_FILE: &str = "!DIFile(filename: \"<unknown>\", directory: \"\")";

/// Stands for the unit of subprograms that have none, until it has a number. Printed strings cannot hold this byte.
const SPARE_UNIT: &str = "\0";

/// LLVM takes 16 bits of a column, and none without a line.
fn printable_column(line: u32, column: u32) -> u16 {
    column.try_into().ok().filter(|_| line != 0).unwrap_or(0)
}
