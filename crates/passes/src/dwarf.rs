//! DWARF for a finished module: one unit, with its functions, their scopes and variables, and the types of those.
//!
//! A target says where things ended up: the code of each source location, each stack object and each global variable.
//! It gets back sections whose relocations name symbols by its own numbers.

mod locations;
mod scopes;
mod types;

use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, FileId, LineProgram, LineString, RelocateWriter, Relocation,
    Sections, UnitEntryId,
};
use gimli::{DwAt, DwTag, Encoding, LineEncoding, LittleEndian, SectionId};
use rustc_hash::FxHashMap;
use warpsmith_ir::{Field, KnownKind, Md, MdNode, Module, Result, SourceMap, Symbol, Value, error};

pub use self::locations::{Base, Place};

/// Entries nest no deeper than this, so that neither gimli nor a debugger recurses without end.
const MOST_DEPTH: u32 = 64;

/// How a target's debugger wants its DWARF.
#[derive(Clone, Copy)]
pub struct Conventions {
    pub encoding: Encoding,
    pub least_instruction_bytes: u8,
    pub spaces: SpaceNotation,
}

/// How a location says what address space it is in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SpaceNotation {
    /// The variable has a `DW_AT_address_class`.
    Attribute,
    /// The expression has a `DW_OP_LLVM_form_aspace_address`. A pointer that it loads is in the space of this number.
    Operation { generic: u8 },
}

/// What became of one function.
pub struct Code {
    pub function: Symbol,
    pub begin: Address,
    pub end: Address,
    /// Each source location, or the subprogram for the prologue, with the address at which it takes over.
    pub rows: Vec<(Address, Md)>,
    /// Where the frame starts, and the offset there of each static `alloca`.
    pub frame: Place,
    pub objects: FxHashMap<Value, u64>,
}

/// A section that is not loaded. Its relocations are left to whoever writes the file.
#[derive(Clone)]
pub struct Section {
    pub id: SectionId,
    pub bytes: EndianVec<LittleEndian>,
    pub relocations: Vec<Relocation>,
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

/// A debugging information entry, and how many lie around it.
#[derive(Clone, Copy)]
struct Entry {
    id: UnitEntryId,
    depth: u32,
}

pub struct Dwarf<'a> {
    module: &'a Module,
    sources: &'a SourceMap<'a>,
    conventions: Conventions,
    unit: DwarfUnit,
    /// In the order of their numbers in the source map.
    files: Vec<FileId>,
    /// Those of types, namespaces, and the abstract instances of inlined functions.
    entries: FxHashMap<Md, Entry>,
    /// The types that have an entry with nothing in it yet.
    unfilled: Vec<(Md, Entry)>,
    /// The entry of each subprogram that has code of its own.
    functions: FxHashMap<Md, Entry>,
}

/// DWARF's strings end at a zero, and an empty name ends its list of files.
fn string(text: &str) -> Vec<u8> {
    if text.is_empty() { "?".into() } else { text.replace('\0', "?").into() }
}

impl<'a> Dwarf<'a> {
    pub fn new(module: &'a Module, sources: &'a SourceMap<'a>, conventions: Conventions) -> Self {
        let line_string = |text: &str| LineString::String(string(text));
        let first_path = sources.paths().first().map_or("", String::as_str);
        let lines =
            LineEncoding { minimum_instruction_length: conventions.least_instruction_bytes, ..Default::default() };
        let mut program =
            LineProgram::new(conventions.encoding, lines, line_string("."), None, line_string(first_path), None);
        let add_file = |path: &String| program.add_file(line_string(path), program.default_directory(), None);
        let files = sources.paths().iter().map(add_file).collect();
        let mut unit = DwarfUnit::new(conventions.encoding);
        unit.unit.line_program = program;

        let mut dwarf = Self {
            module,
            sources,
            conventions,
            unit,
            files,
            entries: FxHashMap::default(),
            unfilled: Vec::new(),
            functions: FxHashMap::default(),
        };
        let root = dwarf.root();
        dwarf.set_text(root, gimli::DW_AT_producer, "warpsmith");
        dwarf.set_text(root, gimli::DW_AT_name, first_path);
        if let Some(unit) = module.metadata.units().next() {
            dwarf.set(root, gimli::DW_AT_language, AttributeValue::Language(gimli::DwLang(unit.language)));
        }
        dwarf
    }

    /// Adds a function's lines to the line table, for a target whose assembler does not. Its addresses must be offsets from
    /// one symbol.
    pub fn add_lines(&mut self, code: &Code) {
        let offset = |address: Address| match address {
            Address::Symbol { addend, .. } => addend as u64,
            Address::Constant(offset) => offset,
        };
        let program = &mut self.unit.unit.line_program;
        program.begin_sequence(Some(code.begin));
        for (address, place) in code.rows.iter().filter_map(|&(address, md)| Some((address, self.sources.line(md)?))) {
            let row = program.row();
            row.address_offset = offset(address);
            row.file = self.files[place.file as usize - 1];
            row.line = place.line.into();
            row.column = place.column.into();
            program.generate_row();
        }
        program.end_sequence(offset(code.end));
    }

    /// `place_of` says where a global variable is, if it is anywhere.
    pub fn finish(mut self, functions: &[Code], place_of: impl Fn(Symbol) -> Option<Place>) -> Result<Vec<Section>> {
        let has_variables = self.module.has_variables();
        for code in functions {
            self.function(code, has_variables);
        }
        if has_variables {
            self.global_variables(place_of);
            self.fill_types();
        }
        if self.has_range_lists() {
            let root = self.root();
            self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
            self.set_range_list(root, functions.iter().map(|code| [code.begin, code.end]).collect());
        }

        let empty = Section { id: SectionId::DebugInfo, bytes: EndianVec::new(LittleEndian), relocations: Vec::new() };
        let mut sections = Sections::new(empty);
        let mut written = Vec::new();
        let outcome = self.unit.write(&mut sections).and_then(|()| {
            sections.for_each(|id, section| {
                if !section.bytes.slice().is_empty() {
                    written.push(Section { id, ..section.clone() });
                }
                Ok(())
            })
        });
        outcome.map(|()| written).map_err(|cause| error!("the debug information cannot be written: {cause}"))
    }

    /// Those that units list but that have been optimized away come last, without a location.
    fn global_variables(&mut self, place_of: impl Fn(Symbol) -> Option<Place>) {
        let metadata = &self.module.metadata;
        let attached =
            self.module.symbols.iter().filter(|(_, data)| data.variable().is_some()).flat_map(|(symbol, data)| {
                let nodes = data.metadata.iter().filter(|(kind, _)| *kind == KnownKind::Debug.into());
                nodes.map(move |&(_, md)| (md, Some(symbol)))
            });
        let listed = metadata.units().flat_map(|unit| metadata.entities(unit.globals)).map(|(md, _)| (md, None));
        for (md, symbol) in attached.chain(listed) {
            let Some(link) = metadata.entity(md) else { continue };
            let Some(md) = link.node(Field::Variable).filter(|md| !self.entries.contains_key(md)) else { continue };
            let Some(variable) = metadata.entity(md) else { continue };
            let scope = variable.node(Field::Scope);
            let function = scope.and_then(|scope| self.functions.get(&scope).copied());
            let parent = function.unwrap_or_else(|| self.enclosing_entry(scope, MOST_DEPTH));
            let entry = self.add(parent, gimli::DW_TAG_variable);
            self.entries.insert(md, entry);
            self.describe(entry, variable);
            if variable.number(Field::IsLocal).is_none() {
                self.set(entry, gimli::DW_AT_external, AttributeValue::Flag(true));
            }
            let expression = link.node(Field::Expression).and_then(|md| metadata.expression(md));
            if let Some((place, expression)) = symbol.and_then(&place_of).zip(expression) {
                self.set_location(entry, vec![(place, expression)]);
            }
        }
    }

    /// DWARF has them from version 3 on.
    fn has_range_lists(&self) -> bool {
        self.conventions.encoding.version >= 3
    }

    fn root(&self) -> Entry {
        Entry { id: self.unit.unit.root(), depth: 0 }
    }

    fn add(&mut self, parent: Entry, tag: DwTag) -> Entry {
        let parent = if parent.depth < MOST_DEPTH { parent } else { self.root() };
        Entry { id: self.unit.unit.add(parent.id, tag), depth: parent.depth + 1 }
    }

    fn set(&mut self, entry: Entry, attribute: DwAt, value: AttributeValue) {
        self.unit.unit.get_mut(entry.id).set(attribute, value);
    }

    fn set_text(&mut self, entry: Entry, attribute: DwAt, text: &str) {
        self.set(entry, attribute, AttributeValue::String(string(text)));
    }

    fn set_number(&mut self, entry: Entry, attribute: DwAt, number: Option<u64>) {
        if let Some(number) = number {
            self.set(entry, attribute, AttributeValue::Udata(number));
        }
    }

    fn set_file(&mut self, entry: Entry, attribute: DwAt, number: Option<u32>) {
        if let Some(number) = number {
            self.set(entry, attribute, AttributeValue::FileIndex(Some(self.files[number as usize - 1])));
        }
    }

    fn set_declaration(&mut self, entry: Entry, file: Option<Md>, line: Option<u64>) {
        let file = file.filter(|&file| line.is_some() && matches!(self.module.metadata.nodes[file], MdNode::File(_)));
        self.set_file(entry, gimli::DW_AT_decl_file, file.and_then(|file| self.sources.file_number(file)));
        self.set_number(entry, gimli::DW_AT_decl_line, line);
    }
}
