//! The ELF object. Functions and then tables are in `.text`, and `.AMDGPU.config` has a part for each function.
//!
//! `.warpsmith.args` gives the size and alignment of each argument, which a driver learns from its own front end.

use object::Endianness;
use object::elf::{
    ELFOSABI_NONE, EM_AMDGPU, ET_REL, SHF_ALLOC, SHF_EXECINSTR, SHT_PROGBITS, STB_GLOBAL, STB_LOCAL, STB_WEAK,
    STT_FUNC, STT_OBJECT, STT_SECTION,
};
use object::write::elf::{FileHeader, Rel, SectionHeader, Sym, Writer};
use warpsmith_ir::Module;

use super::encode::Text;
use super::{FUNCTION_ALIGNMENT, Finished, Tables};
use crate::Processor;

const R_AMDGPU_ABS32: u32 = 6;

fn bytes(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub fn write(module: &Module, functions: &[Finished], tables: &Tables, processor: Processor) -> Vec<u8> {
    let mut text = Text::default();
    let mut symbols = Vec::new();
    for function in functions {
        let start = text.words.len().next_multiple_of(FUNCTION_ALIGNMENT / 4);
        text.words.resize(start, 0);
        function.encode(&mut text);
        symbols.push((&module.symbols[function.symbol], STT_FUNC, 4 * start..4 * text.words.len()));
    }

    let alignments = tables.variables.iter().filter_map(|&(symbol, _)| module.symbols[symbol].align);
    let alignment = alignments.fold(16, |most, align| most.max(align.bytes() as usize)).min(FUNCTION_ALIGNMENT);
    let base = if tables.variables.is_empty() {
        4 * text.words.len()
    } else {
        (4 * text.words.len()).next_multiple_of(alignment)
    };
    let mut code = bytes(text.words);
    code.resize(base, 0);
    code.extend(&tables.bytes);
    let references = text.table_references.iter().map(|word| 4 * word);
    let relocations = Vec::from_iter(references.chain(tables.pointers.iter().map(|pointer| base + pointer)));
    for &place in &relocations {
        let word = code[place..].first_chunk_mut().expect("an address is a whole word");
        *word = u32::from_le_bytes(*word).wrapping_add(base as u32).to_le_bytes();
    }
    let variable = |(symbol, range): &(_, std::ops::Range<usize>)| {
        (&module.symbols[*symbol], STT_OBJECT, base + range.start..base + range.end)
    };
    symbols.extend(tables.variables.iter().map(variable));
    // Local symbols come first.
    symbols.sort_by_key(|&(data, ..)| !data.linkage.is_local());

    let arguments = |function: &Finished| {
        let arguments = &function.machine.arguments;
        let fields = arguments.iter().flat_map(|argument| [argument.size, argument.align]);
        Vec::from_iter([arguments.len() as u32].into_iter().chain(fields))
    };
    let sections = [
        (".text", SHF_ALLOC | SHF_EXECINSTR, FUNCTION_ALIGNMENT, code),
        (".AMDGPU.config", 0, 1, bytes(functions.iter().flat_map(Finished::configuration).flatten())),
        (".warpsmith.args", 0, 1, bytes(functions.iter().flat_map(arguments))),
    ];

    // The writer goes over the file twice: to reserve each part, and to write it.
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, false, &mut file);
    writer.reserve_file_header();
    let reserved = sections.each_ref().map(|(name, _, align, data)| {
        (writer.add_section_name(name.as_bytes()), writer.reserve_section_index(), writer.reserve(data.len(), *align))
    });
    let text = reserved[0].1;
    let relocations_name = writer.add_section_name(b".rel.text");
    writer.reserve_section_index();
    let section_symbol = writer.reserve_symbol_index(Some(text));
    let name = |symbol: &(&'_ warpsmith_ir::SymbolData, _, _)| symbol.0.name.replace('\0', "_");
    let names = Vec::from_iter(symbols.iter().map(name));
    let names = Vec::from_iter(names.iter().map(|name| {
        writer.reserve_symbol_index(Some(text));
        (!name.is_empty()).then(|| writer.add_string(name.as_bytes()))
    }));
    let symbol_table = writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab();
    let relocations_offset = writer.reserve_relocations(relocations.len(), false);
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    let header = FileHeader {
        os_abi: ELFOSABI_NONE,
        abi_version: 0,
        e_type: ET_REL,
        e_machine: EM_AMDGPU,
        e_entry: 0,
        e_flags: processor.elf_number(),
    };
    writer.write_file_header(&header).expect("a vector takes any number of bytes");
    for (_, _, align, data) in &sections {
        writer.write_align(*align);
        writer.write(data);
    }
    writer.write_null_symbol();
    let blank = Sym {
        name: None,
        section: Some(text),
        st_info: STT_SECTION,
        st_other: 0,
        st_shndx: 0,
        st_value: 0,
        st_size: 0,
    };
    writer.write_symbol(&blank);
    for ((data, kind, range), name) in symbols.iter().zip(names) {
        let binding = if data.linkage.is_local() {
            STB_LOCAL
        } else if data.linkage == warpsmith_ir::Linkage::External {
            STB_GLOBAL
        } else {
            STB_WEAK
        };
        writer.write_symbol(&Sym {
            name,
            st_info: binding << 4 | kind,
            st_value: range.start as u64,
            st_size: range.len() as u64,
            ..blank
        });
    }
    writer.write_strtab();
    writer.write_align_relocation();
    for &place in &relocations {
        writer.write_relocation(
            false,
            &Rel { r_offset: place as u64, r_sym: section_symbol.0, r_type: R_AMDGPU_ABS32, r_addend: 0 },
        );
    }
    writer.write_shstrtab();

    writer.write_null_section_header();
    for ((_, flags, align, data), (name, _, offset)) in sections.iter().zip(reserved) {
        writer.write_section_header(&SectionHeader {
            name: Some(name),
            sh_type: SHT_PROGBITS,
            sh_flags: (*flags).into(),
            sh_addr: 0,
            sh_offset: offset as u64,
            sh_size: data.len() as u64,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: *align as u64,
            sh_entsize: 0,
        });
    }
    writer.write_relocation_section_header(
        relocations_name,
        text,
        symbol_table,
        relocations_offset,
        relocations.len(),
        false,
    );
    writer
        .write_symtab_section_header(2 + symbols.iter().filter(|&&(data, ..)| data.linkage.is_local()).count() as u32);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    file
}
