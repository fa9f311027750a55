//! A relocatable ELF file, and the parts that a code object has too.

use gimli::write::RelocationTarget;
use object::Endianness;
use object::elf::{
    EM_AMDGPU, ET_REL, SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SHN_UNDEF, SHT_NOBITS, SHT_NOTE, SHT_PROGBITS, STB_LOCAL,
    STT_SECTION, STV_DEFAULT, STV_HIDDEN, STV_PROTECTED,
};
use object::write::StringId;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use warpsmith_ir::{Result, Visibility, ensure, error};
use warpsmith_passes::dwarf;

use super::{Fixup, Object, ObjectSymbol, Part, Relocation};
use crate::Amdgcn;
use crate::processor::Features;

const OS_HSA: u8 = 64;
/// The first version of each generic processor has all its members so far.
const GENERIC_VERSION: u32 = 1;
const METADATA_NOTE: u32 = 32;
const R_AMDGPU_ABS32: u32 = 6;

pub fn file_header(target: &Amdgcn, e_type: u16) -> FileHeader {
    let subtarget = target.subtarget;
    let setting = |exists: bool, on: Option<bool>| if exists { on.map_or(1, |on| 2 + u32::from(on)) } else { 0 };
    let e_flags = subtarget.processor.machine
        | setting(subtarget.has(Features::XNACK), subtarget.xnack) << 8
        | setting(subtarget.has(Features::SRAMECC), subtarget.sramecc) << 10
        | if subtarget.processor.is_generic() { GENERIC_VERSION << 24 } else { 0 };
    FileHeader {
        os_abi: OS_HSA,
        abi_version: target.code_object_version - 2,
        e_type,
        e_machine: EM_AMDGPU,
        e_entry: 0,
        e_flags,
    }
}

pub(super) fn note(object: &Object) -> Vec<u8> {
    let header = [7, object.note.len() as u32, METADATA_NOTE].map(u32::to_le_bytes);
    let mut note = [header.as_flattened(), b"AMDGPU\0\0", &object.note].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

/// The header of a section that is loaded.
pub fn loaded(
    name: StringId,
    sh_type: u32,
    flags: u32,
    [sh_addr, sh_offset, sh_size, sh_addralign]: [u64; 4],
) -> SectionHeader {
    let sh_flags = (SHF_ALLOC | flags).into();
    SectionHeader {
        name: Some(name),
        sh_type,
        sh_flags,
        sh_addr,
        sh_offset,
        sh_size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign,
        sh_entsize: 0,
    }
}

impl Part {
    pub(super) fn header(self, name: StringId, object: &Object, address: u64, offset: u64) -> SectionHeader {
        let section = &object.sections[self as usize];
        let (kind, flags) =
            [(SHT_PROGBITS, SHF_EXECINSTR), (SHT_PROGBITS, 0), (SHT_PROGBITS, SHF_WRITE), (SHT_NOBITS, SHF_WRITE)]
                [self as usize];
        loaded(name, kind, flags, [address, offset, section.size, section.align.max(1)])
    }
}

impl ObjectSymbol {
    /// `sections` has each part's index and address.
    pub(super) fn entry(&self, name: StringId, sections: &[(SectionIndex, u64); 4]) -> Sym {
        let place = self
            .place
            .map(|(part, offset)| (sections[part as usize].0, sections[part as usize].1.wrapping_add(offset)));
        let st_other = match self.visibility {
            Visibility::Default => STV_DEFAULT,
            Visibility::Hidden => STV_HIDDEN,
            Visibility::Protected => STV_PROTECTED,
        };
        let section = place.map(|(section, _)| section);
        let st_value = place.map_or(0, |(_, offset)| offset);
        Sym {
            name: Some(name),
            section,
            st_info: self.binding << 4 | self.kind,
            st_other,
            st_shndx: SHN_UNDEF,
            st_value,
            st_size: self.size,
        }
    }
}

impl Relocation {
    pub(super) fn entry(&self, r_sym: u32) -> Rel {
        Rel { r_offset: self.offset, r_sym, r_type: self.fixup as u32, r_addend: self.addend }
    }
}

/// Where a debug section goes in a file.
pub(super) struct DebugPlace {
    index: SectionIndex,
    name: StringId,
    offset: usize,
    size: usize,
}

impl DebugPlace {
    pub fn reserve(writer: &mut Writer, section: &dwarf::Section) -> Self {
        let index = writer.reserve_section_index();
        let name = writer.add_section_name(section.id.name().as_bytes());
        let size = section.bytes.slice().len();
        Self { index, name, offset: writer.reserve(size, 1), size }
    }

    pub fn header(&self) -> SectionHeader {
        let extent = [0, self.offset as u64, self.size as u64, 1];
        SectionHeader { sh_flags: 0, ..loaded(self.name, SHT_PROGBITS, 0, extent) }
    }
}

/// The symbols of the debug sections come first in the table.
fn debug_relocations(section: &dwarf::Section, all: &[dwarf::Section], table: &Table) -> Vec<Rel> {
    let entry = |relocation: &gimli::write::Relocation| {
        let r_sym = match relocation.target {
            RelocationTarget::Symbol(symbol) => table.numbers[symbol],
            RelocationTarget::Section(id) => 1 + all.iter().take_while(|section| section.id != id).count() as u32,
        };
        let r_type = if relocation.size == 8 { Fixup::Absolute64 as u32 } else { R_AMDGPU_ABS32 };
        Rel { r_offset: relocation.offset as u64, r_sym, r_type, r_addend: relocation.addend }
    };
    section.relocations.iter().map(entry).collect()
}

/// The symbol table, in which the local symbols come first.
pub struct Table {
    /// The sections that have symbols of their own.
    named: Vec<SectionIndex>,
    entries: Vec<(usize, StringId)>,
    /// Of each of the object's symbols, its place in the table.
    numbers: Vec<u32>,
    pub locals: u32,
}

impl Table {
    pub(super) fn reserve<'a>(
        writer: &mut Writer<'a>,
        symbols: &'a [ObjectSymbol],
        sections: &[(SectionIndex, u64); 4],
        named: Vec<SectionIndex>,
    ) -> Result<Self> {
        let (mut order, rest): (Vec<usize>, Vec<usize>) =
            (0..symbols.len()).partition(|&index| symbols[index].binding == STB_LOCAL);
        let locals = (1 + named.len() + order.len()) as u32;
        let mut this = Self { named, entries: Vec::new(), numbers: vec![0; symbols.len()], locals };
        order.extend(rest);
        writer.reserve_null_symbol_index();
        for &section in &this.named {
            writer.reserve_symbol_index(Some(section));
        }
        for index in order {
            let ObjectSymbol { name, place, .. } = &symbols[index];
            ensure!(!name.contains('\0') && !name.is_empty(), "an object file cannot hold the name {name:?}");
            this.numbers[index] = writer.reserve_symbol_index(place.map(|(part, _)| sections[part as usize].0)).0;
            this.entries.push((index, writer.add_string(name.as_bytes())));
        }
        Ok(this)
    }

    pub(super) fn write(&self, writer: &mut Writer, symbols: &[ObjectSymbol], sections: &[(SectionIndex, u64); 4]) {
        writer.write_null_symbol();
        for &section in &self.named {
            let name = None;
            let section = Some(section);
            writer.write_symbol(&Sym {
                name,
                section,
                st_info: STT_SECTION,
                st_other: 0,
                st_shndx: 0,
                st_value: 0,
                st_size: 0,
            });
        }
        for &(index, name) in &self.entries {
            writer.write_symbol(&symbols[index].entry(name, sections));
        }
        writer.write_strtab();
    }
}

pub(super) fn relocatable(object: &Object, target: &Amdgcn) -> Result<Vec<u8>> {
    let all_names =
        Part::ALL.iter().map(|part| part.name()).chain(object.debug.iter().map(|section| section.id.name()));
    let relocation_names = Vec::from_iter(all_names.map(|name| format!(".rela{name}")));
    let mut bytes = Vec::new();
    let note = note(object);
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    writer.reserve_file_header();
    writer.reserve_null_section_index();
    let sections = Part::ALL.map(|_| (writer.reserve_section_index(), 0));
    let names = Part::ALL.map(|part| writer.add_section_name(part.name().as_bytes()));
    let offsets = object
        .sections
        .each_ref()
        .map(|section| writer.reserve(section.bytes.len(), section.align.clamp(1, 256) as usize));
    let note_name = writer.add_section_name(b".note");
    let note_offset = writer.reserve(note.len(), 4);
    let _ = writer.reserve_section_index();
    let debug = Vec::from_iter(object.debug.iter().map(|section| DebugPlace::reserve(&mut writer, section)));
    let debug_indices = Vec::from_iter(debug.iter().map(|place| place.index));
    let counts = object
        .sections
        .iter()
        .map(|section| section.relocations.len())
        .chain(object.debug.iter().map(|section| section.relocations.len()));
    let indices = sections.iter().map(|&(index, _)| index).chain(debug_indices.clone());
    let mut relocated = Vec::new();
    for (number, (count, (name, index))) in counts.zip(relocation_names.iter().zip(indices)).enumerate() {
        if count > 0 {
            writer.reserve_section_index();
            let name = writer.add_section_name(name.as_bytes());
            let offset = writer.reserve_relocations(count, true);
            relocated.push((number, name, index, offset, count));
        }
    }
    let table_index = writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    let table = Table::reserve(&mut writer, &object.symbols, &sections, debug_indices)?;
    writer.reserve_symtab();
    writer.reserve_strtab();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    writer.write_file_header(&file_header(target, ET_REL)).map_err(|cause| error!("{cause}"))?;
    for (contents, offset) in object
        .sections
        .iter()
        .map(|section| &section.bytes)
        .chain([&note])
        .zip(offsets.into_iter().chain([note_offset]))
    {
        writer.pad_until(offset);
        writer.write(contents);
    }
    for section in &object.debug {
        writer.write(section.bytes.slice());
    }
    for &(number, ..) in &relocated {
        let entries = match object.sections.get(number) {
            Some(section) => section
                .relocations
                .iter()
                .map(|relocation| relocation.entry(table.numbers[relocation.symbol]))
                .collect(),
            None => debug_relocations(&object.debug[number - Part::ALL.len()], &object.debug, &table),
        };
        writer.write_align_relocation();
        for entry in &entries {
            writer.write_relocation(true, entry);
        }
    }
    table.write(&mut writer, &object.symbols, &sections);
    writer.write_shstrtab();
    writer.write_null_section_header();
    for ((part, name), offset) in Part::ALL.into_iter().zip(names).zip(offsets) {
        writer.write_section_header(&part.header(name, object, 0, offset as u64));
    }
    writer.write_section_header(&loaded(note_name, SHT_NOTE, 0, [0, note_offset as u64, note.len() as u64, 4]));
    for place in &debug {
        writer.write_section_header(&place.header());
    }
    for (_, name, index, offset, count) in relocated {
        writer.write_relocation_section_header(name, index, table_index, offset, count, true);
    }
    writer.write_symtab_section_header(table.locals);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(bytes)
}
