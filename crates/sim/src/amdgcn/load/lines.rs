//! The DWARF line table, which is read only to explain a fault.

use gimli::{AttributeValue, ColumnType, DebugLine, DebugLineOffset, DebugLineStr, EndianSlice, LittleEndian};
use object::LittleEndian as LE;
use object::read::elf::{FileHeader, SectionHeader};

use super::Header;
use crate::runtime::source_line;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Debug, Default)]
pub struct LineTable {
    programs: Vec<u8>,
    strings: Vec<u8>,
}

impl LineTable {
    /// Of a linked code object. It is empty if the sections are missing or damaged.
    pub(super) fn read(header: &Header, file: &[u8]) -> LineTable {
        let section = |name: &str| {
            let (_, section) = header.sections(LE, file).ok()?.section_by_name(LE, name.as_bytes())?;
            section.data(LE, file).ok().map(<[u8]>::to_vec)
        };
        LineTable {
            programs: section(".debug_line").unwrap_or_default(),
            strings: section(".debug_line_str").unwrap_or_default(),
        }
    }

    fn text(&self, value: AttributeValue<Bytes>) -> Option<String> {
        match value {
            AttributeValue::String(text) => Some(text.to_string_lossy().into()),
            AttributeValue::DebugLineStrRef(offset) => {
                Some(DebugLineStr::new(&self.strings, LittleEndian).get_str(offset).ok()?.to_string_lossy().into())
            }
            _ => None,
        }
    }

    /// The line of a fault's message for the instruction at `address`.
    pub fn cite(&self, address: u64) -> Option<String> {
        let section = DebugLine::new(&self.programs, LittleEndian);
        let mut offset = 0;
        loop {
            let program = section.program(DebugLineOffset(offset), 8, None, None).ok()?;
            offset += program.header().unit_length() + usize::from(program.header().format().initial_length_size());
            let mut rows = program.rows();
            let mut last: Option<gimli::LineRow> = None;
            while let Some((header, &row)) = rows.next_row().ok()? {
                if let Some(found) = last.filter(|last| (last.address()..row.address()).contains(&address)) {
                    let file = found.file(header)?;
                    let name = self.text(file.path_name())?;
                    let folder = file.directory(header).and_then(|folder| self.text(folder));
                    let path = match folder.filter(|folder| !folder.is_empty() && !name.starts_with('/')) {
                        Some(folder) => format!("{folder}/{name}"),
                        None => name,
                    };
                    let column = if let ColumnType::Column(column) = found.column() { column.get() } else { 0 };
                    return Some(source_line(&path, found.line()?.get(), column));
                }
                last = Some(row).filter(|row| !row.end_sequence());
            }
        }
    }
}
