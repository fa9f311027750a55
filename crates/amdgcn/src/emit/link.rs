//! A code object: the shared library that a linker would make of our one relocatable file.
//!
//! It has three segments, each on pages of its own, and every address is also its offset in the file: what is only read,
//! the code, and what is written. The loader fills in the global offset table and the addresses within variables.

use object::Endianness;
use object::elf::{
    DT_HASH, DT_NULL, DT_RELA, DT_RELAENT, DT_RELASZ, DT_STRSZ, DT_STRTAB, DT_SYMENT, DT_SYMTAB, ET_DYN, PF_R, PF_W,
    PF_X, PT_DYNAMIC, PT_LOAD, PT_NOTE, SHF_WRITE, SHT_NOTE, SHT_PROGBITS, SHT_RELA, STB_LOCAL, hash,
};
use object::write::elf::{ProgramHeader, SectionHeader, Writer};
use warpsmith_ir::{Result, Visibility, ensure, error};

use super::elf::{DebugPlace, Table, file_header, loaded, note};
use super::{Fixup, Object, ObjectSymbol, Part, Relocation, lines};
use crate::Amdgcn;

const PAGE: usize = 4096;
const RELOCATION_BYTES: usize = 24;
const SYMBOL_BYTES: u64 = 24;
const DYNAMIC_ENTRIES: usize = 9;

impl ObjectSymbol {
    fn is_dynamic(&self) -> bool {
        self.binding != STB_LOCAL && (self.visibility != Visibility::Hidden || self.place.is_none())
    }
}

/// Applies the relocations that do not depend on where the file is loaded, and returns the rest.
fn relocate(object: &mut Object, addresses: [u64; 4], table: &[usize], table_address: u64) -> Vec<Relocation> {
    let address_of = |symbol: usize| {
        object.symbols[symbol].place.map(|(part, offset)| addresses[part as usize].wrapping_add(offset))
    };
    let for_loader = |offset: u64, symbol: usize, addend: i64| match address_of(symbol) {
        Some(address) => {
            Relocation { offset, fixup: Fixup::FromBase64, symbol, addend: addend.wrapping_add(address as i64) }
        }
        None => Relocation { offset, fixup: Fixup::Absolute64, symbol, addend },
    };
    let mut left: Vec<Relocation> =
        table.iter().zip((table_address..).step_by(8)).map(|(&symbol, entry)| for_loader(entry, symbol, 0)).collect();
    for (section, start) in object.sections.iter_mut().zip(addresses) {
        for &Relocation { offset, fixup, symbol, addend } in &section.relocations {
            let entry = table.binary_search(&symbol).map(|entry| table_address + 8 * entry as u64);
            let target =
                if matches!(fixup, Fixup::TableLow | Fixup::TableHigh) { entry.ok() } else { address_of(symbol) };
            let distance = target.unwrap_or(0).wrapping_add_signed(addend).wrapping_sub(start + offset).to_le_bytes();
            let patch = match fixup {
                Fixup::Relative64 => &distance[..],
                Fixup::RelativeLow | Fixup::TableLow => &distance[..4],
                Fixup::RelativeHigh | Fixup::TableHigh => &distance[4..],
                Fixup::Absolute64 | Fixup::FromBase64 => {
                    left.push(for_loader(start + offset, symbol, addend));
                    continue;
                }
            };
            section.bytes[offset as usize..][..patch.len()].copy_from_slice(patch);
        }
    }
    left
}

fn segment(p_type: u32, p_flags: u32, [start, file_end, end]: [usize; 3], p_align: usize) -> ProgramHeader {
    let [address, p_filesz, p_memsz, p_align] =
        [start, file_end - start, end - start, p_align].map(|number| number as u64);
    ProgramHeader { p_type, p_flags, p_offset: address, p_vaddr: address, p_paddr: address, p_filesz, p_memsz, p_align }
}

pub(super) fn code_object(mut object: Object, target: &Amdgcn) -> Result<Vec<u8>> {
    let all = || object.sections.iter().flat_map(|section| &section.relocations);
    let mut table: Vec<usize> =
        all().filter(|relocation| relocation.fixup == Fixup::TableLow).map(|relocation| relocation.symbol).collect();
    table.sort_unstable();
    table.dedup();
    let relocation_count = table.len() + all().filter(|relocation| relocation.fixup == Fixup::Absolute64).count();
    let symbols = object.symbols.clone();
    let note = note(&object);
    let aligns = object.sections.each_ref().map(|section| section.align.max(1) as usize);
    ensure!(aligns.iter().all(|&align| align <= 1 << 16), "a code object cannot align a variable to more than 64 KiB");
    let page = aligns.into_iter().fold(PAGE, usize::max);

    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    writer.reserve_file_header();
    writer.reserve_program_headers(5);
    writer.reserve_null_section_index();
    let own_names = [&b".note"[..], b".rela.dyn", b".got"].map(|name| writer.add_section_name(name));
    let names = Part::ALL.map(|part| writer.add_section_name(part.name().as_bytes()));
    writer.reserve_section_index();
    let dynamic_table = writer.reserve_dynsym_section_index();
    writer.reserve_hash_section_index();
    writer.require_dynstr();
    writer.reserve_dynstr_section_index();
    let [_, constants_index, text_index] = [(); 3].map(|()| writer.reserve_section_index());
    writer.reserve_dynamic_section_index();
    let [_, data_index, zeros_index] = [(); 3].map(|()| writer.reserve_section_index());
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    let mut sections = [text_index, constants_index, data_index, zeros_index].map(|index| (index, 0));
    let full_table = Table::reserve(&mut writer, &symbols, &sections, Vec::new())?;
    writer.reserve_null_dynamic_symbol_index();
    let exported: Vec<usize> = (0..symbols.len()).filter(|&index| symbols[index].is_dynamic()).collect();
    let exported_names: Vec<_> =
        exported.iter().map(|&index| writer.add_dynamic_string(symbols[index].name.as_bytes())).collect();
    for _ in &exported {
        writer.reserve_dynamic_symbol_index();
    }

    let chains = 1 + exported.len() as u32;
    let size = |part: Part| object.sections[part as usize].size as usize;
    let note_at = writer.reserve(note.len(), 4);
    let symbols_at = writer.reserve_dynsym();
    let hash_at = writer.reserve_hash(chains, chains);
    let strings_at = writer.reserve_dynstr();
    let relocations_at = writer.reserve_relocations(relocation_count, true);
    let constants_at = writer.reserve(size(Part::Constants), aligns[Part::Constants as usize]);
    let text_at = writer.reserve(size(Part::Text), page);
    writer.reserve(0, page);
    let dynamic_at = writer.reserve_dynamic(DYNAMIC_ENTRIES);
    let table_at = writer.reserve(8 * table.len(), 8);
    let data_at = writer.reserve(size(Part::Data), aligns[Part::Data as usize]);
    let ends = [constants_at + size(Part::Constants), text_at + size(Part::Text), data_at + size(Part::Data)];
    let zeros_at = ends[2].next_multiple_of(aligns[Part::Zeros as usize]);
    let end = zeros_at + size(Part::Zeros);
    let debug = Vec::from_iter(object.debug.iter().map(|section| DebugPlace::reserve(&mut writer, section)));
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();
    let addresses = [text_at, constants_at, data_at, zeros_at].map(|address| address as u64);
    for (section, address) in sections.iter_mut().zip(addresses) {
        section.1 = address;
    }
    let relocations = relocate(&mut object, addresses, &table, table_at as u64);

    let failed = |cause: object::write::Error| error!("{cause}");
    writer.write_file_header(&file_header(target, ET_DYN)).map_err(failed)?;
    writer.write_align_program_headers();
    for header in [
        segment(PT_LOAD, PF_R, [0, ends[0], ends[0]], page),
        segment(PT_LOAD, PF_R | PF_X, [text_at, ends[1], ends[1]], page),
        segment(PT_LOAD, PF_R | PF_W, [dynamic_at, ends[2], end], page),
        segment(PT_DYNAMIC, PF_R | PF_W, [dynamic_at, table_at, table_at], 8),
        segment(PT_NOTE, PF_R, [note_at, note_at + note.len(), note_at + note.len()], 4),
    ] {
        writer.write_program_header(&header);
    }
    writer.pad_until(note_at);
    writer.write(&note);
    writer.write_null_dynamic_symbol();
    exported
        .iter()
        .zip(exported_names)
        .for_each(|(&index, name)| writer.write_dynamic_symbol(&symbols[index].entry(name, &sections)));
    writer.write_hash(chains, chains, |number| {
        Some(hash(symbols[exported[number.checked_sub(1)? as usize]].name.as_bytes()))
    });
    writer.write_dynstr();
    writer.write_align_relocation();
    for relocation in &relocations {
        let number = exported.binary_search(&relocation.symbol).ok().filter(|_| relocation.fixup == Fixup::Absolute64);
        writer.write_relocation(true, &relocation.entry(number.map_or(0, |number| 1 + number as u32)));
    }
    let place = |writer: &mut Writer, part: Part| {
        writer.pad_until(addresses[part as usize] as usize);
        writer.write(&object.sections[part as usize].bytes);
    };
    place(&mut writer, Part::Constants);
    place(&mut writer, Part::Text);
    writer.pad_until(dynamic_at);
    let relocation_bytes = (RELOCATION_BYTES * relocation_count) as u64;
    let entries: [_; DYNAMIC_ENTRIES] = [
        (DT_SYMTAB, symbols_at as u64),
        (DT_SYMENT, SYMBOL_BYTES),
        (DT_STRTAB, strings_at as u64),
        (DT_STRSZ, writer.dynstr_len() as u64),
        (DT_HASH, hash_at as u64),
        (DT_RELA, relocations_at as u64),
        (DT_RELASZ, relocation_bytes),
        (DT_RELAENT, RELOCATION_BYTES as u64),
        (DT_NULL, 0),
    ];
    entries.into_iter().try_for_each(|(tag, value)| writer.write_dynamic(tag, value)).map_err(failed)?;
    place(&mut writer, Part::Data);
    let address_of =
        |symbol: usize| symbols[symbol].place.map_or(0, |(part, offset)| addresses[part as usize] + offset);
    for section in &object.debug {
        writer.write(&lines::linked(section, address_of));
    }
    full_table.write(&mut writer, &symbols, &sections);
    writer.write_shstrtab();

    let section_header = |name: usize, kind: u32, flags: u32, at: usize, size: u64| {
        loaded(own_names[name], kind, flags, [at as u64, at as u64, size, 4 << name.min(1)])
    };
    let part =
        |part: Part| part.header(names[part as usize], &object, addresses[part as usize], addresses[part as usize]);
    writer.write_null_section_header();
    writer.write_section_header(&section_header(0, SHT_NOTE, 0, note_at, note.len() as u64));
    writer.write_dynsym_section_header(symbols_at as u64, 1);
    writer.write_hash_section_header(hash_at as u64);
    writer.write_dynstr_section_header(strings_at as u64);
    let header = section_header(1, SHT_RELA, 0, relocations_at, relocation_bytes);
    writer.write_section_header(&SectionHeader {
        sh_link: dynamic_table.0,
        sh_entsize: RELOCATION_BYTES as u64,
        ..header
    });
    for which in [Part::Constants, Part::Text] {
        writer.write_section_header(&part(which));
    }
    writer.write_dynamic_section_header(dynamic_at as u64);
    writer.write_section_header(&section_header(2, SHT_PROGBITS, SHF_WRITE, table_at, 8 * table.len() as u64));
    for which in [Part::Data, Part::Zeros] {
        writer.write_section_header(&part(which));
    }
    writer.write_symtab_section_header(full_table.locals);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    for place in &debug {
        writer.write_section_header(&place.header());
    }
    Ok(bytes)
}
