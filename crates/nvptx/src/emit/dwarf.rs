//! DWARF for cuda-gdb, as `.section`s of bytes and names. ptxas makes the line table, from the `.loc` directives.
//!
//! Only unoptimized code gets it. It needs `debug` on the `.target`, with which ptxas refuses to optimize.

use gimli::write::{Address, RelocationTarget};
use gimli::{Encoding, Format, SectionId};
use rustc_hash::FxHashMap;
use warpsmith_ir::{EntityRef, Md, Module, Result, Symbol, Value};
use warpsmith_passes::dwarf::{Base, Code, Conventions, Dwarf, Place, Section, SpaceNotation};

use super::Emitter;
use super::text::Text;
use crate::machine::MachineFunction;
use crate::space;

/// ptxas takes lines of any length, but people do not.
const BYTES_PER_LINE: usize = 32;

/// A function's rows, each of which starts at a label. One more label ends the last.
pub(super) struct Described {
    pub function: Symbol,
    pub rows: Vec<Md>,
    pub objects: FxHashMap<Value, u64>,
}

/// The numbers that llc 22 gives `DW_AT_address_class`.
fn address_class(address_space: u32) -> u8 {
    match address_space {
        space::CONST => 4,
        space::LOCAL => 6,
        space::SHARED => 8,
        _ => 5,
    }
}

/// Variables are numbered as their symbols are. The names that the printer makes up follow.
struct Names<'a> {
    module: &'a Module,
    made_up: Vec<String>,
}

impl Names<'_> {
    fn add(&mut self, name: String) -> usize {
        self.made_up.push(name);
        self.module.symbols.len() + self.made_up.len() - 1
    }

    fn get(&self, number: usize) -> &str {
        match number.checked_sub(self.module.symbols.len()) {
            Some(index) => &self.made_up[index],
            None => &self.module.symbols[Symbol::new(number)].name,
        }
    }
}

impl Emitter<'_> {
    /// ptxas finds a frame by its name alone, so with DWARF each function's has its own.
    pub(super) fn frame_number(&self, function: Symbol) -> u32 {
        if self.has_dwarf { function.as_u32() } else { 0 }
    }

    pub(super) fn frame_name(&self, function: Symbol) -> String {
        format!("__local_depot{}{}", self.frame_number(function), self.suffix)
    }

    fn row_label(&self, function: Symbol, row: usize) -> String {
        format!("$L__row{}_{row}{}", function.index(), self.suffix)
    }

    pub(super) fn begin_rows(&mut self, function: &MachineFunction) {
        if self.has_dwarf {
            let objects = function.frame_offsets.clone();
            self.described.push(Described { function: function.symbol, rows: Vec::new(), objects });
        }
    }

    /// Before an instruction at this location.
    pub(super) fn mark_row(&mut self, out: &mut Text, location: Option<Md>) {
        let Some(Described { function, rows, .. }) = self.described.last_mut() else { return };
        let Some(location) = location.filter(|location| rows.last() != Some(location)) else { return };
        let function = *function;
        let row = rows.len();
        rows.push(location);
        out.put(&self.row_label(function, row)).put(":\n");
    }

    pub(super) fn end_rows(&mut self, out: &mut Text) {
        if let Some(Described { function, rows, .. }) = self.described.last() {
            out.put(&self.row_label(*function, rows.len())).put(":\n");
        }
    }

    pub(super) fn dwarf_sections(&mut self, out: &mut Text) -> Result<()> {
        let module = self.module;
        let mut names = Names { module, made_up: Vec::new() };
        let mut functions = Vec::new();
        for Described { function, rows, objects } in std::mem::take(&mut self.described) {
            let frame = Base::Symbol(names.add(self.frame_name(function)));
            let frame = Place { base: frame, offset: 0, space: address_class(space::LOCAL) };
            let mut label = |row| Address::Symbol { symbol: names.add(self.row_label(function, row)), addend: 0 };
            let end = label(rows.len());
            let rows: Vec<(Address, Md)> = rows.into_iter().enumerate().map(|(row, md)| (label(row), md)).collect();
            if let Some(&(begin, _)) = rows.first() {
                functions.push(Code { function, begin, end, rows, frame, objects });
            }
        }
        let place_of = |symbol: Symbol| {
            let data = &module.symbols[symbol];
            let place =
                Place { base: Base::Symbol(symbol.index()), offset: 0, space: address_class(data.address_space) };
            data.is_definition().then_some(place)
        };
        let encoding =
            Encoding { format: Format::Dwarf32, version: 2, address_size: self.target.pointer_bits as u8 / 8 };
        let conventions = Conventions { encoding, least_instruction_bytes: 1, spaces: SpaceNotation::Attribute };
        let sections = Dwarf::new(module, self.lines.sources, conventions).finish(&functions, place_of)?;
        for section in sections.into_iter().filter(|section| section.id != SectionId::DebugLine) {
            print_section(out, section, &names);
        }
        Ok(())
    }
}

fn print_section(out: &mut Text, mut section: Section, names: &Names) {
    let print_bytes = |out: &mut Text, bytes: &[u8]| {
        for line in bytes.chunks(BYTES_PER_LINE) {
            out.put(".b8 ").list(",", line, |out, &byte| _ = out.number(byte)).put("\n");
        }
    };
    out.put(".section ").put(section.id.name()).put("\n{\n");
    section.relocations.sort_by_key(|relocation| relocation.offset);
    let bytes = section.bytes.slice();
    let mut printed = 0;
    for relocation in &section.relocations {
        let name = match relocation.target {
            RelocationTarget::Symbol(number) => names.get(number),
            RelocationTarget::Section(id) => id.name(),
        };
        print_bytes(out, &bytes[printed..relocation.offset]);
        out.put(".b").number(8 * relocation.size).put(" ").put(name).put("\n");
        printed = relocation.offset + usize::from(relocation.size);
    }
    print_bytes(out, &bytes[printed..]);
    out.put("}\n");
}
