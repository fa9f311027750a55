//! A code object as it lies in memory: its segments, symbols and dynamic relocations.

use std::ops::Range;

use object::read::elf::{FileHeader, ProgramHeader, Rela, SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as LE, SymbolIndex, elf};

use super::{Header, LoadError, refuse};
use crate::bits::write_le;

const MAX_SIZE: u64 = 256 << 20;
/// Symbols can share one long name, so the file's size does not bound their total.
const MAX_NAME_BYTES: usize = 64 << 20;

/// The types of relocation, without `R_AMDGPU_`.
const NONE: u32 = 0;
const ABS32_LO: u32 = 1;
const ABS32_HI: u32 = 2;
pub(super) const ABS64: u32 = 3;
const REL32: u32 = 4;
const REL64: u32 = 5;
pub(super) const GOTPCREL32_LO: u32 = 8;
pub(super) const GOTPCREL32_HI: u32 = 9;
const REL32_LO: u32 = 10;
const REL32_HI: u32 = 11;
const RELATIVE64: u32 = 13;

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

/// The symbol that a relocation refers to.
pub(super) fn defined_symbol<'a>(
    entry: &elf::Rela64<LE>,
    symbols: &SymbolTable<'a, Header>,
) -> Result<&'a elf::Sym64<LE>, LoadError> {
    let symbol = symbols.symbol(SymbolIndex(entry.r_sym(LE, false) as usize))?;
    if symbol.is_undefined(LE) {
        return refuse(format!(
            "`{}` is used but not defined",
            String::from_utf8_lossy(symbols.symbol_name(LE, symbol)?)
        ));
    }
    Ok(symbol)
}

impl Image {
    pub(super) fn read(header: &Header, file: &[u8]) -> Result<Image, LoadError> {
        let mut image = Image::default();
        for segment in header.program_headers(LE, file)?.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD) {
            let contents = segment.data(LE, file).ok();
            image.add_segment(segment.p_vaddr(LE), segment.p_memsz(LE), contents, segment.p_flags(LE))?;
        }
        let sections = header.sections(LE, file)?;
        let dynamic_symbols = sections.symbols(LE, file, elf::SHT_DYNSYM)?;
        image.add_symbols(&dynamic_symbols, |symbol| Some((symbol.st_value(LE), true)))?;
        image
            .add_symbols(&sections.symbols(LE, file, elf::SHT_SYMTAB)?, |symbol| Some((symbol.st_value(LE), false)))?;
        let loaded = sections.iter().filter(|section| section.sh_flags(LE) & u64::from(elf::SHF_ALLOC) != 0);
        for section in loaded {
            for entry in section.rela(LE, file)?.map_or(&[][..], |(entries, _)| entries) {
                let kind = entry.r_type(LE, false);
                let start = match kind {
                    NONE | RELATIVE64 => 0,
                    _ => defined_symbol(entry, &dynamic_symbols)?.st_value(LE),
                };
                image.add_relocation(kind, entry.r_offset(LE), start.wrapping_add_signed(entry.r_addend(LE)))?;
            }
        }
        Ok(image)
    }

    /// Adds `size` bytes that start with `contents`, after every segment so far.
    pub(super) fn add_segment(
        &mut self,
        start: u64,
        size: u64,
        contents: Option<&[u8]>,
        flags: u32,
    ) -> Result<(), LoadError> {
        let Some(end) = start.checked_add(size).filter(|&end| end <= MAX_SIZE) else {
            return refuse(format!("the code object takes more than {} MiB of memory", MAX_SIZE >> 20));
        };
        let Some(contents) = contents.filter(|contents| contents.len() as u64 <= size && start >= self.size()) else {
            return refuse(format!("the code object is damaged: the segment at {start:#x} does not fit"));
        };
        self.bytes.resize(start as usize, 0);
        self.bytes.extend_from_slice(contents);
        self.bytes.resize(end as usize, 0);
        self.segments.push((start..end, flags));
        Ok(())
    }

    /// Adds the symbols for which `locate` gives an address, and whether the runtime can see them.
    pub(super) fn add_symbols(
        &mut self,
        table: &SymbolTable<Header>,
        locate: impl Fn(&elf::Sym64<LE>) -> Option<(u64, bool)>,
    ) -> Result<(), LoadError> {
        let mut name_bytes = 0;
        for symbol in table.iter().filter(|symbol| !symbol.is_undefined(LE)) {
            let Some((start, is_dynamic)) = locate(symbol) else { continue };
            let name = table.symbol_name(LE, symbol)?;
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

    /// Fills the place at `offset` with the address of `target`, in the way that a relocation of this type asks.
    pub(super) fn add_relocation(&mut self, kind: u32, offset: u64, target: u64) -> Result<(), LoadError> {
        let (size, shift, is_relative) = match kind {
            NONE => return Ok(()),
            ABS32_LO => (4, 0, false),
            ABS32_HI => (4, 32, false),
            ABS64 | RELATIVE64 => (8, 0, false),
            REL32 | REL32_LO | GOTPCREL32_LO => (4, 0, true),
            REL32_HI | GOTPCREL32_HI => (4, 32, true),
            REL64 => (8, 0, true),
            _ => return refuse(format!("the code object has a relocation of type {kind}")),
        };
        // No two relocations share a place, which also bounds their number.
        if self.get(offset, size).is_none() || self.relocations.len() >= self.bytes.len() / 4 {
            return refuse(format!("the code object is damaged: there is no room for a relocation at {offset:#x}"));
        }
        let place = offset as usize..offset as usize + size;
        if is_relative {
            write_le(&mut self.bytes[place], target.wrapping_sub(offset) >> shift);
        } else {
            self.relocations.push(Relocation { place, target, shift });
        }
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
