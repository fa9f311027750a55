//! A code object as it lies in memory: its segments, symbols and dynamic relocations.

use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as LE, SymbolIndex, elf};

use super::{Header, LoadError, refuse};
use crate::bits::write_le;

const MAX_SIZE: u64 = 256 << 20;
/// Symbols can share one long name, so the file's size does not bound their total.
const MAX_NAME_BYTES: usize = 64 << 20;

/// Addresses here are offsets from wherever the image is placed.
#[derive(Debug, Default)]
pub struct Image {
    bytes: Vec<u8>,
    /// Each with its `PF_*` flags.
    segments: Vec<(Range<u64>, u32)>,
    symbols: Vec<Symbol>,
    relocations: Vec<Relocation>,
}

#[derive(Debug)]
pub struct Symbol {
    pub name: String,
    pub extent: Range<u64>,
    is_function: bool,
    is_dynamic: bool,
}

/// The address of `target`, shifted right by `shift`, goes in the bytes at `place`.
#[derive(Debug)]
struct Relocation {
    place: Range<usize>,
    target: u64,
    shift: u32,
}

impl Image {
    pub(super) fn read(header: &Header, file: &[u8]) -> Result<Image, LoadError> {
        let mut image = Image::default();
        for segment in header.program_headers(LE, file)?.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD) {
            image.add_segment(segment, file)?;
        }
        let sections = header.sections(LE, file)?;
        let dynamic_symbols = sections.symbols(LE, file, elf::SHT_DYNSYM)?;
        image.add_symbols(&dynamic_symbols, true)?;
        image.add_symbols(&sections.symbols(LE, file, elf::SHT_SYMTAB)?, false)?;
        let loaded = sections.iter().filter(|section| section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0);
        for section in loaded {
            for entry in section.rela(LE, file)?.map_or(&[][..], |(entries, _)| entries) {
                image.add_relocation(entry, &dynamic_symbols)?;
            }
        }
        Ok(image)
    }

    fn add_segment(&mut self, segment: &elf::ProgramHeader64<LE>, file: &[u8]) -> Result<(), LoadError> {
        let (start, size) = (segment.p_vaddr(LE), segment.p_memsz(LE));
        let Some(end) = start.checked_add(size).filter(|&end| end <= MAX_SIZE) else {
            return refuse(format!("the code object takes more than {} MiB of memory", MAX_SIZE >> 20));
        };
        let contents = segment.data(LE, file).ok().filter(|contents| contents.len() as u64 <= size);
        let Some(contents) = contents.filter(|_| start >= self.size()) else {
            return refuse(format!("the code object is damaged: the segment at {start:#x} does not fit"));
        };
        self.bytes.resize(start as usize, 0);
        self.bytes.extend_from_slice(contents);
        self.bytes.resize(end as usize, 0);
        self.segments.push((start..end, segment.p_flags(LE)));
        Ok(())
    }

    fn add_symbols(&mut self, table: &SymbolTable<Header>, is_dynamic: bool) -> Result<(), LoadError> {
        let mut name_bytes = 0;
        for symbol in table.iter().filter(|symbol| !symbol.is_undefined(LE)) {
            let (name, start) = (table.symbol_name(LE, symbol)?, symbol.st_value(LE));
            name_bytes += name.len();
            if name_bytes > MAX_NAME_BYTES {
                return refuse("the code object is damaged: its symbols' names are too long");
            }
            self.symbols.push(Symbol {
                name: String::from_utf8_lossy(name).into(),
                extent: start..start.saturating_add(symbol.st_size(LE)),
                is_function: symbol.st_type() == elf::STT_FUNC,
                is_dynamic,
            });
        }
        Ok(())
    }

    fn add_relocation(&mut self, entry: &elf::Rela64<LE>, symbols: &SymbolTable<Header>) -> Result<(), LoadError> {
        const NONE: u32 = 0;
        const ABS32_LO: u32 = 1;
        const ABS32_HI: u32 = 2;
        const ABS64: u32 = 3;
        const RELATIVE64: u32 = 13;
        let kind = entry.r_type(LE, false);
        let (size, shift) = match kind {
            NONE => return Ok(()),
            ABS32_LO => (4, 0),
            ABS32_HI => (4, 32),
            ABS64 | RELATIVE64 => (8, 0),
            _ => return refuse(format!("the code object has a dynamic relocation of type {kind}")),
        };
        let mut target = entry.r_addend(LE) as u64;
        if kind != RELATIVE64 {
            let symbol = symbols.symbol(SymbolIndex(entry.r_sym(LE, false) as usize))?;
            if symbol.is_undefined(LE) {
                let name = String::from_utf8_lossy(symbols.symbol_name(LE, symbol)?);
                return refuse(format!("`{name}` is used but not defined"));
            }
            target = target.wrapping_add(symbol.st_value(LE));
        }
        let offset = entry.r_offset(LE);
        // No two relocations share a place, which also bounds their number.
        if self.get(offset, size).is_none() || self.relocations.len() >= self.bytes.len() / 4 {
            return refuse(format!("the code object is damaged: there is no room for a relocation at {offset:#x}"));
        }
        self.relocations.push(Relocation { place: offset as usize..offset as usize + size, target, shift });
        Ok(())
    }

    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// The contents before relocation.
    pub fn get(&self, offset: u64, size: usize) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(offset).ok()?..)?.get(..size)
    }

    /// The contents once the image is placed at `base`.
    pub fn relocated(&self, base: u64) -> Vec<u8> {
        let mut bytes = self.bytes.clone();
        for Relocation { place, target, shift } in &self.relocations {
            write_le(&mut bytes[place.clone()], base.wrapping_add(*target) >> shift);
        }
        bytes
    }

    fn segments_with(&self, flag: u32) -> impl Iterator<Item = &Range<u64>> {
        self.segments.iter().filter(move |(_, flags)| flags & flag != 0).map(|(extent, _)| extent)
    }

    /// From the start of the first executable segment to the end of the last.
    pub fn text(&self) -> Range<u64> {
        self.segments_with(elf::PF_X).cloned().reduce(|first, last| first.start..last.end).unwrap_or_default()
    }

    pub fn is_writable(&self, offset: u64) -> bool {
        self.segments_with(elf::PF_W).any(|extent| extent.contains(&offset))
    }

    /// A symbol that the runtime can see.
    pub fn exported(&self, name: &str) -> Option<&Symbol> {
        self.symbols.iter().find(|symbol| symbol.is_dynamic && symbol.name == name)
    }

    /// The functions, some of them twice.
    pub fn functions(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().filter(|symbol| symbol.is_function)
    }
}
