//! Source lines: `.loc` directives in assembly, and in an object a DWARF line table with the one unit that points to it.

use std::fmt::Write;

use gimli::write::{self as dwarf, Address, AttributeValue, EndianVec, LineProgram, LineString, RelocateWriter};
use gimli::{Encoding, Format, LineEncoding, LittleEndian, SectionId};
use warpsmith_ir::{Md, Result, SourceLine, SourceMap, error};

use super::ObjectSymbol;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };
const WORD_BYTES: u8 = 4;

/// The lines of one function's code.
struct Sequence {
    /// An index into the object's symbols.
    symbol: usize,
    /// Each with the offset in bytes at which it starts.
    rows: Vec<(u64, SourceLine)>,
}

pub(super) struct Lines<'a> {
    pub sources: SourceMap<'a>,
    sequences: Vec<Sequence>,
}

/// A section that is not loaded. Its relocations are left to whoever writes the file.
#[derive(Clone)]
pub(super) struct DebugSection {
    pub id: SectionId,
    pub bytes: EndianVec<LittleEndian>,
    pub relocations: Vec<dwarf::Relocation>,
}

impl RelocateWriter for DebugSection {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: dwarf::Relocation) {
        self.relocations.push(relocation);
    }
}

impl DebugSection {
    /// Its bytes in a file where it is the only one of its name, and symbols have these addresses.
    pub fn linked(&self, address_of: impl Fn(usize) -> u64) -> Vec<u8> {
        let mut bytes = self.bytes.slice().to_vec();
        for relocation in &self.relocations {
            let base =
                if let dwarf::RelocationTarget::Symbol(symbol) = relocation.target { address_of(symbol) } else { 0 };
            let (value, size) = (base.wrapping_add_signed(relocation.addend).to_le_bytes(), relocation.size.into());
            bytes[relocation.offset..][..size].copy_from_slice(&value[..size]);
        }
        bytes
    }
}

impl<'a> Lines<'a> {
    pub fn new(sources: SourceMap<'a>) -> Self {
        Self { sources, sequences: Vec::new() }
    }

    pub fn list(&self, listing: &mut String, location: Md) {
        if let Some(SourceLine { file, line, column, .. }) = self.sources.line(location) {
            _ = writeln!(listing, "\t.loc {file} {line} {}", column.min(u16::MAX.into()));
        }
    }

    /// `starts` has each location with the offset in words at which it takes over.
    pub fn add_function(&mut self, symbol: usize, starts: impl Iterator<Item = (u64, Md)>) {
        let row = |(word, location)| Some((u64::from(WORD_BYTES) * word, self.sources.line(location)?));
        let rows = Vec::from_iter(starts.filter_map(row));
        self.sequences.extend((!rows.is_empty()).then_some(Sequence { symbol, rows }));
    }

    pub fn sections(&self, symbols: &[ObjectSymbol]) -> Result<Vec<DebugSection>> {
        if self.sequences.is_empty() {
            return Ok(Vec::new());
        }
        // DWARF's strings end at a zero, and an empty name ends its list of files.
        let text = |text: &str| Vec::from(if text.is_empty() { "?".into() } else { text.replace('\0', "?") });
        let path = |path: &String| LineString::String(text(path));
        let (paths, encoding) =
            (self.sources.paths(), LineEncoding { minimum_instruction_length: WORD_BYTES, ..Default::default() });
        let mut program =
            LineProgram::new(ENCODING, encoding, LineString::String(b".".into()), None, path(&paths[0]), None);
        let files =
            Vec::from_iter(paths.iter().map(|own| program.add_file(path(own), program.default_directory(), None)));
        let (mut unit, mut ranges) = (dwarf::DwarfUnit::new(ENCODING), Vec::new());
        let root = unit.unit.root();
        for Sequence { symbol, rows } in &self.sequences {
            let (begin, ObjectSymbol { name, size, .. }) =
                (Address::Symbol { symbol: *symbol, addend: 0 }, &symbols[*symbol]);
            program.begin_sequence(Some(begin));
            for &(offset, place) in rows {
                let row = program.row();
                (row.address_offset, row.file) = (offset, files[place.file as usize - 1]);
                (row.line, row.column) = (place.line.into(), place.column.into());
                program.generate_row();
            }
            program.end_sequence(*size);
            ranges.push(dwarf::Range::StartLength { begin, length: *size });
            let function = unit.unit.add(root, gimli::DW_TAG_subprogram);
            let function = unit.unit.get_mut(function);
            function.set(gimli::DW_AT_name, AttributeValue::String(text(name)));
            function.set(gimli::DW_AT_low_pc, AttributeValue::Address(begin));
            function.set(gimli::DW_AT_high_pc, AttributeValue::Udata(*size));
        }
        unit.unit.line_program = program;
        let ranges = unit.unit.ranges.add(dwarf::RangeList(ranges));
        let root = unit.unit.get_mut(root);
        root.set(gimli::DW_AT_producer, AttributeValue::String(b"warpsmith".into()));
        root.set(gimli::DW_AT_name, AttributeValue::String(text(&paths[0])));
        root.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        root.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));

        let empty =
            DebugSection { id: SectionId::DebugInfo, bytes: EndianVec::new(LittleEndian), relocations: Vec::new() };
        let (mut sections, mut written) = (dwarf::Sections::new(empty), Vec::new());
        let collected = unit.write(&mut sections).and_then(|()| {
            sections.for_each(|id, section| {
                written.extend((!section.bytes.slice().is_empty()).then(|| DebugSection { id, ..section.clone() }));
                Ok(())
            })
        });
        collected.map(|()| written).map_err(|cause| error!("the line table cannot be written: {cause}"))
    }
}
