//! Makes an image of a relocatable object, which runtimes such as tinygrad's load without a linker.

use object::LittleEndian as LE;
use object::elf;
use object::read::elf::{FileHeader, Rela, SectionHeader, Sym};

use super::image::{ABS64, GOTPCREL32_HI, GOTPCREL32_LO, defined_symbol};
use super::{Header, Image, LoadError, refuse};

impl Image {
    /// Each loaded section becomes a segment, in order, and so does each entry of the table of global offsets.
    pub(super) fn link(header: &Header, file: &[u8]) -> Result<Image, LoadError> {
        let mut image = Image::default();
        let sections = header.sections(LE, file)?;
        let mut starts = Vec::new();
        for section in sections.iter() {
            let has = |flag: u32| section.sh_flags(LE) & u64::from(flag) != 0;
            let start = image.size().checked_next_multiple_of(section.sh_addralign(LE).max(1)).unwrap_or(u64::MAX);
            starts.push(has(elf::SHF_ALLOC).then_some(start));
            if has(elf::SHF_ALLOC) {
                let flags =
                    (elf::PF_W * u32::from(has(elf::SHF_WRITE))) | (elf::PF_X * u32::from(has(elf::SHF_EXECINSTR)));
                image.add_segment(start, section.sh_size(LE), section.data(LE, file).ok(), flags)?;
            }
        }
        let start_of = |section: usize| starts.get(section).copied().flatten();
        let address =
            |symbol: &elf::Sym64<LE>| Some(start_of(symbol.st_shndx(LE).into())?.wrapping_add(symbol.st_value(LE)));
        let symbols = sections.symbols(LE, file, elf::SHT_SYMTAB)?;
        image.add_symbols(&symbols, |symbol| Some((address(symbol)?, symbol.st_bind() != elf::STB_LOCAL)))?;

        let mut table = std::collections::BTreeMap::new();
        for section in sections.iter() {
            let (Some((entries, _)), Some(start)) = (section.rela(LE, file)?, start_of(section.sh_info(LE) as usize))
            else {
                continue;
            };
            for entry in entries {
                let kind = entry.r_type(LE, false);
                let Some(mut target) = address(defined_symbol(entry, &symbols)?) else {
                    return refuse("the code object has a relocation for a symbol that is not loaded");
                };
                if matches!(kind, GOTPCREL32_LO | GOTPCREL32_HI) {
                    let free = image.size().next_multiple_of(8);
                    let slot = *table.entry(target).or_insert(free);
                    if slot == free {
                        image.add_segment(slot, 8, Some(&[]), 0)?;
                        image.add_relocation(ABS64, slot, target)?;
                    }
                    target = slot;
                }
                let place = start.wrapping_add(entry.r_offset(LE));
                image.add_relocation(kind, place, target.wrapping_add_signed(entry.r_addend(LE)))?;
            }
        }
        Ok(image)
    }
}
