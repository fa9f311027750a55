//! The entries of a function: its lexical blocks and inlined calls, the code of each, and their variables.

use std::collections::BTreeMap;
use std::ops::Range;

use gimli::write;
use gimli::write::{Address, AttributeValue, Expression as Location, RangeList};
use rustc_hash::FxHashMap;
use warpsmith_ir::{Entity, EntityKind, Expression, Field, Md, MdNode, Metadata, Subprogram};

use super::{Code, Dwarf, Entry, MOST_DEPTH, Place, SpaceNotation};
use crate::lower::variables::stack_object;

/// A lexical scope, in one of the copies that inlining has made of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Instance {
    scope: Md,
    inlined_at: Option<Md>,
}

impl Instance {
    fn of(metadata: &Metadata, location: Md) -> Option<Self> {
        metadata.location(location).map(|at| Self { scope: at.scope, inlined_at: at.inlined_at })
    }

    fn parent(self, metadata: &Metadata) -> Option<Self> {
        match metadata.nodes[self.scope] {
            MdNode::Scope { parent, .. } => Some(Self { scope: parent, ..self }),
            _ => Self::of(metadata, self.inlined_at?),
        }
    }
}

struct Scope<'a> {
    entry: Entry,
    parent: Option<usize>,
    /// Of the function's rows, those that lie in it.
    rows: Vec<Range<usize>>,
    /// The parameters first and in order, each with its pieces.
    variables: BTreeMap<(u64, Md), Vec<(Place, &'a Expression)>>,
}

/// One function's tree of scopes. The first is the function itself.
struct Tree<'a, 'd> {
    dwarf: &'d mut Dwarf<'a>,
    metadata: &'a Metadata,
    scopes: Vec<Scope<'a>>,
    indices: FxHashMap<Instance, usize>,
}

impl<'a> Dwarf<'a> {
    pub(super) fn function(&mut self, code: &Code, has_variables: bool) {
        let module = self.module;
        let described = module.prototype(code.function).subprogram.filter(|_| has_variables);
        let Some((md, subprogram)) = described.and_then(|md| Some((md, module.metadata.subprogram(md)?))) else {
            let entry = self.add(self.root(), gimli::DW_TAG_subprogram);
            self.set_text(entry, gimli::DW_AT_name, &module.symbols[code.function].name);
            return self.set_code(entry, vec![[code.begin, code.end]]);
        };
        let entry = self.subprogram(subprogram);
        self.functions.insert(md, entry);
        self.set_code(entry, vec![[code.begin, code.end]]);
        if !module.symbols[code.function].linkage.is_local() {
            self.set(entry, gimli::DW_AT_external, AttributeValue::Flag(true));
        }
        // ptxas rewrites each place in the frame as an offset from this.
        if self.conventions.spaces == SpaceNotation::Attribute {
            let mut frame_base = Location::new();
            frame_base.op(gimli::DW_OP_call_frame_cfa);
            self.set(entry, gimli::DW_AT_frame_base, AttributeValue::Exprloc(frame_base));
        }

        let mut tree =
            Tree { dwarf: self, metadata: &module.metadata, scopes: Vec::new(), indices: FxHashMap::default() };
        tree.push(entry, None);
        tree.cover(code);
        tree.declare_placed(code);
        tree.declare_retained(subprogram, None);
        tree.finish(code);
    }

    fn subprogram(&mut self, subprogram: &Subprogram) -> Entry {
        let metadata = &self.module.metadata;
        let parent = self.enclosing_entry(subprogram.scope, MOST_DEPTH);
        let entry = self.add(parent, gimli::DW_TAG_subprogram);
        // ptxas 13.5 crashes if the linkage name comes second.
        if !subprogram.linkage_name.is_empty() {
            self.set_text(entry, gimli::DW_AT_MIPS_linkage_name, &subprogram.linkage_name);
        }
        self.set_text(entry, gimli::DW_AT_name, &subprogram.name);
        self.set_declaration(entry, subprogram.file, Some(subprogram.line.into()));
        let types = subprogram.ty.and_then(|ty| metadata.entity(ty)?.node(Field::Types));
        self.set_type(entry, types.and_then(|types| metadata.item(types, 0)));
        entry
    }

    /// The entry that every inlined copy of a function refers to.
    fn abstract_instance(&mut self, md: Md, subprogram: &Subprogram) -> Entry {
        self.entries.get(&md).copied().unwrap_or_else(|| {
            let entry = self.subprogram(subprogram);
            self.set(entry, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
            self.entries.insert(md, entry);
            entry
        })
    }

    /// Without range lists, all from the first range to the last must do.
    fn set_code(&mut self, entry: Entry, ranges: Vec<[Address; 2]>) {
        let Some((&[begin, _], &[_, end])) = ranges.first().zip(ranges.last()) else { return };
        if ranges.len() > 1 && self.has_range_lists() {
            return self.set_range_list(entry, ranges);
        }
        self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(begin));
        self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Address(end));
    }

    pub(super) fn set_range_list(&mut self, entry: Entry, ranges: Vec<[Address; 2]>) {
        let ranges = ranges.into_iter().map(|[begin, end]| write::Range::StartEnd { begin, end });
        let list = self.unit.unit.ranges.add(RangeList(ranges.collect()));
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }
}

impl<'a> Tree<'a, '_> {
    fn push(&mut self, entry: Entry, parent: Option<usize>) -> usize {
        self.scopes.push(Scope { entry, parent, rows: Vec::new(), variables: BTreeMap::new() });
        self.scopes.len() - 1
    }

    /// Makes the scopes that are missing, from the outermost in.
    fn index_of(&mut self, instance: Instance) -> usize {
        let outward = std::iter::successors(Some(instance), |inner| inner.parent(self.metadata));
        let missing: Vec<Instance> = outward.take_while(|outer| !self.indices.contains_key(outer)).collect();
        for instance in missing.into_iter().rev() {
            let index = match instance.parent(self.metadata) {
                Some(parent) => self.add_scope(instance, self.indices[&parent]),
                None => 0,
            };
            self.indices.insert(instance, index);
        }
        self.indices[&instance]
    }

    fn add_scope(&mut self, instance: Instance, parent: usize) -> usize {
        let outer = self.scopes[parent].entry;
        let entry = match (&self.metadata.nodes[instance.scope], instance.inlined_at) {
            _ if outer.depth == MOST_DEPTH => return parent,
            (MdNode::Subprogram(callee), Some(call)) => {
                let origin = self.dwarf.abstract_instance(instance.scope, callee);
                let entry = self.dwarf.add(outer, gimli::DW_TAG_inlined_subroutine);
                let place = self.dwarf.sources.line(call);
                self.dwarf.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin.id));
                self.dwarf.set_file(entry, gimli::DW_AT_call_file, place.map(|place| place.file));
                self.dwarf.set_number(entry, gimli::DW_AT_call_line, place.map(|place| place.line.into()));
                entry
            }
            // A change of file is no scope of the language.
            (MdNode::Scope { line: 0, .. }, _) => return parent,
            _ => self.dwarf.add(outer, gimli::DW_TAG_lexical_block),
        };
        self.push(entry, Some(parent))
    }

    /// Gives each row to its scope and those around it.
    fn cover(&mut self, code: &Code) {
        for (row, &(_, location)) in code.rows.iter().enumerate() {
            let mut next = Instance::of(self.metadata, location).map(|instance| self.index_of(instance));
            while let Some(index) = next {
                let scope = &mut self.scopes[index];
                match scope.rows.last_mut() {
                    Some(last) if last.end == row => last.end += 1,
                    _ => scope.rows.push(row..row + 1),
                }
                next = scope.parent;
            }
        }
    }

    /// Returns the pieces that the variable has so far.
    fn declare(
        &mut self,
        md: Md,
        variable: &Entity,
        inlined_at: Option<Md>,
    ) -> Option<&mut Vec<(Place, &'a Expression)>> {
        let scope = variable.node(Field::Scope).filter(|&scope| self.metadata.nodes[scope].is_local_scope())?;
        let index = self.index_of(Instance { scope, inlined_at });
        let position = variable.number(Field::Argument).unwrap_or(u64::MAX);
        Some(self.scopes[index].variables.entry((position, md)).or_default())
    }

    fn declare_placed(&mut self, code: &Code) {
        let metadata = self.metadata;
        let Some(function) = self.dwarf.module.bodies[code.function].as_deref() else { return };
        let instructions = function.blocks().flat_map(|block| function.instructions(block));
        for record in instructions.filter_map(|value| metadata.variable_record(function, value)) {
            let inlined_at = metadata.location(record.location).and_then(|at| at.inlined_at);
            let variable = metadata.entity(record.variable).expect("a record names a variable");
            let Some(pieces) = self.declare(record.variable, variable, inlined_at) else { continue };
            if let Some((object, within)) = stack_object(function, record.operand)
                && let Some(start) = code.objects.get(&object)
                && let Some(expression) = metadata.expression(record.expression)
            {
                pieces.push((Place { offset: start + within, ..code.frame }, expression));
            }
        }
    }

    /// A front end lists the variables that it wants named even if they are optimized away.
    fn declare_retained(&mut self, subprogram: &Subprogram, inlined_at: Option<Md>) {
        for (md, variable) in self.metadata.entities(subprogram.variables) {
            if variable.kind == EntityKind::LocalVariable {
                self.declare(md, variable, inlined_at);
            }
        }
    }

    fn finish(mut self, code: &Code) {
        let mut calls: Vec<(usize, Instance)> =
            self.indices.iter().map(|(&instance, &index)| (index, instance)).collect();
        calls.sort_unstable_by_key(|&(index, instance)| (index, instance.scope, instance.inlined_at));
        for (_, Instance { scope, inlined_at }) in calls {
            if let Some(callee) = self.metadata.subprogram(scope).filter(|_| inlined_at.is_some()) {
                self.declare_retained(callee, inlined_at);
            }
        }

        let address = |row: usize| code.rows.get(row).map_or(code.end, |&(address, _)| address);
        for Scope { entry, parent, rows, variables } in self.scopes {
            if parent.is_some() {
                let ranges = rows.into_iter().map(|rows| [address(rows.start), address(rows.end)]);
                self.dwarf.set_code(entry, ranges.filter(|[begin, end]| begin != end).collect());
            }
            for ((position, md), pieces) in variables {
                let tag = if position == u64::MAX { gimli::DW_TAG_variable } else { gimli::DW_TAG_formal_parameter };
                let variable = self.dwarf.add(entry, tag);
                self.dwarf.describe(variable, self.metadata.entity(md).expect("only entities are declared"));
                self.dwarf.set_location(variable, pieces);
            }
        }
    }
}
