//! Metadata. A block is first only indexed; a node is built when something that is kept refers to it.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Checksum, ChecksumKind, CompileUnit, DebugLevel, EntityKind, Location, Md, MdNode, Metadata, PackedOption, Result,
    SourceFile, Subprogram, Symbol,
};

use super::codes::{block, metadata, numbered, unknown};
use super::contents::Contents;
use super::stream::{Bits, Fields, Record, Shelf, Shelved, Span, text};
use super::{Reader, malformed};
use crate::entities::{decode_expression, layout};
use crate::upgrade::{AttachmentKind, LANGUAGE_C, TermKind};

#[derive(Default)]
pub struct Table<'a> {
    /// The module's blocks, until they are read.
    unread: Vec<Span>,
    shelf: Shelf,
    /// By metadata number: the module's entries, and then those of the function being read.
    entries: Vec<(Entry<'a>, PackedOption<Md>)>,
    module_entries: usize,
    kinds: FxHashMap<u64, Kind>,
    /// Nodes that have an id but no contents yet. Filling them in from a list avoids recursion.
    unbuilt: Vec<(Entry<'a>, Md)>,
}

#[derive(Clone, Copy)]
enum Entry<'a> {
    Omitted,
    String(&'a [u8]),
    Record(u32, Shelved),
}

#[derive(Clone, Copy)]
enum Kind {
    Named(Shelved),
    Known(AttachmentKind),
}

/// The records that use nodes, which wait until all nodes are indexed.
enum Use {
    Named(String, Shelved),
    Attachments(Shelved),
}

impl Table<'_> {
    pub fn new(contents: &Contents) -> Self {
        Self {
            unread: contents.blocks(block::METADATA_KINDS).chain(contents.blocks(block::METADATA)).collect(),
            ..Self::default()
        }
    }

    /// The numbers of the type and the value, if a node is only a value's wrapper.
    pub fn wrapped_value(&self, node: u64) -> Option<[u64; 2]> {
        match self.entries.get(usize::try_from(node).ok()?)? {
            (Entry::Record(metadata::VALUE, fields), _) => self.shelf.get(*fields).try_into().ok(),
            _ => None,
        }
    }

    pub fn leave_function(&mut self) {
        self.entries.truncate(self.module_entries);
    }
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn load_metadata(&mut self) -> Result<()> {
        if self.metadata.unread.is_empty() { Ok(()) } else { self.read_module_metadata() }
    }

    fn read_module_metadata(&mut self) -> Result<()> {
        let mut uses = Vec::new();
        for span in std::mem::take(&mut self.metadata.unread) {
            self.index_metadata(span, &mut uses)?;
        }
        self.metadata.module_entries = self.metadata.entries.len();
        for used in uses {
            match used {
                Use::Named(name, numbers) => {
                    let numbers = self.metadata.shelf.get(numbers).to_vec();
                    let nodes = numbers.into_iter().map(|number| self.node(number)).collect::<Result<_>>()?;
                    self.upgrader.module.metadata.named.push((name.into(), nodes));
                }
                Use::Attachments(fields) => {
                    let fields = self.metadata.shelf.get(fields).to_vec();
                    let mut fields = Fields(&fields);
                    let number = fields.next()?;
                    let Some(&TermKind::Symbol(symbol)) = self.terms.kind(number as u32) else {
                        return Err(unknown("symbol", number));
                    };
                    self.attach_to_symbol(symbol, fields.0)?;
                }
            }
        }
        self.finish_metadata()?;
        self.upgrader.apply_annotations();
        Ok(())
    }

    pub(super) fn read_function_metadata(&mut self, span: Span) -> Result<()> {
        self.load_metadata()?;
        self.index_metadata(span, &mut Vec::new())
    }

    fn index_metadata(&mut self, span: Span, uses: &mut Vec<Use>) -> Result<()> {
        use metadata::{INDEX, INDEX_OFFSET, KIND, NAME, NAMED, STRINGS, SYMBOL_ATTACHMENT};
        let table = &mut self.metadata;
        let mut name = String::new();
        self.stream.enter(span).each_record(|record| {
            let fields = &*record.fields;
            match (record.code, fields) {
                (STRINGS, _) => table.index_strings(record)?,
                (KIND, [number, name @ ..]) => _ = table.kinds.insert(*number, Kind::Named(table.shelf.put(name))),
                (NAME, _) => name = text(fields),
                (NAMED, _) => uses.push(Use::Named(std::mem::take(&mut name), table.shelf.put(fields))),
                (SYMBOL_ATTACHMENT, _) => uses.push(Use::Attachments(table.shelf.put(fields))),
                (INDEX | INDEX_OFFSET | KIND, _) => {}
                (code, _) if is_kept(code) => {
                    table.entries.push((Entry::Record(code, table.shelf.put(fields)), None.into()))
                }
                _ => table.entries.push((Entry::Omitted, None.into())),
            }
            Ok(())
        })
    }

    /// The node with this number. It has its contents after [`Self::finish_metadata`].
    #[inline]
    pub(super) fn node(&mut self, number: u64) -> Result<Md> {
        self.load_metadata()?;
        self.metadata.node(number, &mut self.upgrader.module.metadata)
    }

    /// Builds every node that has been asked for, and those that they refer to.
    pub(super) fn finish_metadata(&mut self) -> Result<()> {
        let mut fields = Vec::new();
        while let Some((entry, md)) = self.metadata.unbuilt.pop() {
            self.upgrader.module.metadata.nodes[md] = match entry {
                Entry::Omitted => continue,
                Entry::String(bytes) => MdNode::String(String::from_utf8_lossy(bytes).into()),
                Entry::Record(code, shelved) => {
                    fields.clear();
                    fields.extend_from_slice(self.metadata.shelf.get(shelved));
                    self.build_node(code, Fields(&fields))?
                }
            };
        }
        self.upgrader.check_debug_info(|error, _| malformed(error))
    }

    /// Most references are one more than a number, and 0 for none.
    #[inline]
    pub(super) fn optional_node(&mut self, field: u64) -> Result<Option<Md>> {
        field.checked_sub(1).map(|number| self.node(number)).transpose()
    }

    pub(super) fn string(&mut self, field: u64) -> Result<Box<str>> {
        let string = match field.checked_sub(1).map(|number| self.metadata.entries.get(number as usize)) {
            None => Cow::Borrowed(""),
            Some(Some((Entry::String(bytes), _))) => String::from_utf8_lossy(bytes),
            Some(Some((Entry::Record(metadata::OLD_STRING, chars), _))) => text(self.metadata.shelf.get(*chars)).into(),
            Some(_) => return Err(unknown("the metadata string", field - 1)),
        };
        self.budget.spend(string.len()).map(|()| string.into())
    }

    fn build_node(&mut self, code: u32, mut fields: Fields) -> Result<MdNode> {
        Ok(match code {
            metadata::OLD_STRING => MdNode::String(text(fields.0).into()),
            metadata::VALUE => {
                let [_type, number] = fields.array()?;
                match self.terms.kind(number as u32) {
                    None | Some(TermKind::Variable) => MdNode::Omitted,
                    Some(_) => MdNode::Constant(self.terms.constant(number as u32, &mut self.upgrader.module)?),
                }
            }
            metadata::TUPLE | metadata::DISTINCT_TUPLE => {
                let items = fields.0.iter().map(|&item| self.optional_node(item)).collect::<Result<_>>()?;
                MdNode::Tuple { distinct: code == metadata::DISTINCT_TUPLE, items }
            }
            metadata::LOCATION => {
                let [_distinct, line, column, scope, inlined_at] = fields.array()?;
                let scope = self.node(scope)?;
                let inlined_at = self.optional_node(inlined_at)?;
                MdNode::Location(Location { line: line as u32, column: column as u32, scope, inlined_at })
            }
            metadata::FILE => {
                let [_distinct, name, directory] = fields.array()?;
                let [kind, digits] = if fields.is_empty() { [0, 0] } else { fields.array()? };
                let checksum = match ChecksumKind::ALL.get(kind.wrapping_sub(1) as usize) {
                    Some(&kind) => Some(Checksum { kind, digits: self.string(digits)? }),
                    None => None,
                };
                let name = self.string(name)?;
                let directory = self.string(directory)?;
                MdNode::File(Box::new(SourceFile { name, directory, checksum }))
            }
            metadata::UNIT => self.build_unit(fields)?,
            metadata::SUBPROGRAM => self.build_subprogram(fields)?,
            metadata::EXPRESSION => {
                let _version = fields.next()?;
                decode_expression(fields.0)
                    .map_or(MdNode::Omitted, |expression| MdNode::Expression(Box::new(expression)))
            }
            _ if let Some(kind) = entity_kind(code) => self.build_entity(kind, fields)?,
            _ => {
                let [_distinct, parent, file] = fields.array()?;
                let [line, column] = if code == metadata::BLOCK { fields.array()? } else { [0, 0] };
                let parent = self.node(parent.wrapping_sub(1))?;
                let file = self.optional_node(file)?;
                MdNode::Scope { parent, file, line: line as u32, column: column as u32 }
            }
        })
    }

    fn build_unit(&mut self, mut fields: Fields) -> Result<MdNode> {
        let [_distinct, language, file, producer, optimized, _flags, _runtime, _split, level] = fields.array()?;
        let [_enums, _types, _subprograms, globals] = fields.padded();
        Ok(MdNode::Unit(Box::new(CompileUnit {
            // The top bit marks DWARF 6's other numbering.
            language: language.try_into().unwrap_or(LANGUAGE_C),
            file: self.optional_node(file)?,
            producer: self.string(producer)?,
            optimized: optimized != 0,
            level: numbered(DebugLevel::ALL, level, "emission kind")?,
            globals: self.optional_node(globals)?,
        })))
    }

    fn build_subprogram(&mut self, mut fields: Fields) -> Result<MdNode> {
        const HAS_UNIT: u64 = 2;
        const HAS_PACKED_FLAGS: u64 = 4;
        let all = fields.0;
        let [form, scope, name, linkage_name, file, line, ty] = fields.array()?;
        // The template parameters and the declaration lie between the unit and the variables.
        let rest = all.get(if form & HAS_PACKED_FLAGS != 0 { 12 } else { 15 }..).filter(|_| form & HAS_UNIT != 0);
        let [unit, _, _, variables] = Fields(rest.unwrap_or_default()).padded();
        Ok(MdNode::Subprogram(Box::new(Subprogram {
            name: self.string(name)?,
            linkage_name: self.string(linkage_name)?,
            file: self.optional_node(file)?,
            line: line as u32,
            unit: self.optional_node(unit)?,
            scope: self.optional_node(scope)?,
            ty: self.optional_node(ty)?,
            variables: self.optional_node(variables)?,
        })))
    }

    pub(super) fn attachment_kind(&mut self, number: u64) -> Result<AttachmentKind> {
        let kind = self.metadata.kinds.get_mut(&number).ok_or_else(|| unknown("the kind of metadata", number))?;
        let known = match *kind {
            Kind::Known(known) => known,
            Kind::Named(name) => self.upgrader.attachment_kind(&text(self.metadata.shelf.get(name))),
        };
        *kind = Kind::Known(known);
        Ok(known)
    }

    /// `pairs` are each a kind and a node.
    pub(super) fn attach_to_symbol(&mut self, symbol: Symbol, pairs: &[u64]) -> Result<()> {
        let is_declared_function =
            self.module().symbols[symbol].prototype().is_some_and(|prototype| !prototype.defined);
        for &[kind, number] in pairs.as_chunks().0 {
            let kind = self.attachment_kind(kind)?;
            if !is_declared_function || matches!(kind, AttachmentKind::Kept(_)) {
                let node = self.node(number)?;
                self.upgrader.attach_to_symbol(symbol, kind, node);
            }
        }
        Ok(())
    }
}

fn entity_kind(code: u32) -> Option<EntityKind> {
    EntityKind::ALL.iter().copied().find(|&kind| layout(kind).code == code)
}

fn is_kept(code: u32) -> bool {
    use metadata::{
        BLOCK, BLOCK_FILE, DISTINCT_TUPLE, EXPRESSION, FILE, LOCATION, OLD_STRING, SUBPROGRAM, TUPLE, UNIT, VALUE,
    };
    matches!(code, OLD_STRING | VALUE | TUPLE | DISTINCT_TUPLE)
        || matches!(code, LOCATION | FILE | UNIT | SUBPROGRAM | BLOCK | BLOCK_FILE | EXPRESSION)
        || entity_kind(code).is_some()
}

impl<'a> Table<'a> {
    /// The blob holds the length of each string, and from `offset` on their bytes.
    fn index_strings(&mut self, record: &Record<'a>) -> Result<()> {
        let invalid = || malformed("the strings of metadata do not fit their record");
        let [count, offset] = Fields(&record.fields).array()?;
        let (lengths, mut bytes) = record.blob.split_at_checked(offset as usize).ok_or_else(invalid)?;
        if count > lengths.len() as u64 * 8 / 6 {
            return Err(invalid());
        }
        let mut lengths = Bits::new(lengths);
        for _ in 0..count {
            let string = bytes.split_off(..lengths.variable(6) as usize).ok_or_else(invalid)?;
            self.entries.push((Entry::String(string), None.into()));
        }
        Ok(())
    }

    #[inline]
    fn node(&mut self, number: u64, metadata: &mut Metadata) -> Result<Md> {
        let (entry, id) = self.entries.get_mut(number as usize).ok_or_else(|| unknown("metadata node", number))?;
        Ok(id.expand().unwrap_or_else(|| {
            let md = metadata.nodes.push(MdNode::Omitted);
            *id = md.into();
            self.unbuilt.push((*entry, md));
            md
        }))
    }
}
