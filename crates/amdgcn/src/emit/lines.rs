//! Debug information: `.loc` directives in assembly, and DWARF in an object.
//!
//! The numbers of registers and address spaces are those of LLVM's "User Guide for AMDGPU Backend", under "DWARF Debug
//! Information".

use std::fmt::Write;

use gimli::write::{Address, RelocationTarget};
use gimli::{Encoding, Format};
use warpsmith_ir::{Md, Module, Result, SourceLine, SourceMap, Symbol};
use warpsmith_passes::dwarf::{Base, Code, Conventions, Dwarf, Place, Section, SpaceNotation};

use super::Object;
use crate::abi::{FRAME_POINTER, STACK_POINTER};
use crate::machine::MachineFunction;
use crate::program::Program;
use crate::space;

const DWORD_BYTES: u8 = 4;
const FIRST_SGPR: u16 = 32;

const GLOBAL_SPACE: u8 = 0;
const GENERIC_SPACE: u8 = 1;
const LOCAL_SPACE: u8 = 3;
const PRIVATE_LANE_SPACE: u8 = 5;

const CONVENTIONS: Conventions = Conventions {
    encoding: Encoding { format: Format::Dwarf32, version: 4, address_size: 8 },
    least_instruction_bytes: DWORD_BYTES,
    spaces: SpaceNotation::Operation { generic: GENERIC_SPACE },
};

pub(super) struct Lines<'a> {
    pub sources: SourceMap<'a>,
    functions: Vec<Code>,
}

/// A section's bytes in a file where it is the only one of its name, and symbols have these addresses.
pub(super) fn linked(section: &Section, address_of: impl Fn(usize) -> u64) -> Vec<u8> {
    let mut bytes = section.bytes.slice().to_vec();
    for relocation in &section.relocations {
        let base = match relocation.target {
            RelocationTarget::Symbol(symbol) => address_of(symbol),
            RelocationTarget::Section(_) => 0,
        };
        let value = base.wrapping_add_signed(relocation.addend).to_le_bytes();
        let size = relocation.size.into();
        bytes[relocation.offset..][..size].copy_from_slice(&value[..size]);
    }
    bytes
}

impl<'a> Lines<'a> {
    pub fn new(sources: SourceMap<'a>) -> Self {
        Self { sources, functions: Vec::new() }
    }

    pub fn list(&self, listing: &mut String, location: Md) {
        if let Some(SourceLine { file, line, column, .. }) = self.sources.line(location) {
            _ = writeln!(listing, "\t.loc {file} {line} {}", column.min(u16::MAX.into()));
        }
    }

    /// `symbol` is the function's index in the object. `starts` has each location with the dword at which it takes over.
    pub fn add_function(
        &mut self,
        function: &MachineFunction,
        symbol: usize,
        dwords: usize,
        starts: impl Iterator<Item = (usize, Md)>,
    ) {
        let address = |dword: usize| Address::Symbol { symbol, addend: i64::from(DWORD_BYTES) * dword as i64 };
        let known = starts.filter(|&(_, location)| self.sources.line(location).is_some());
        let rows: Vec<(Address, Md)> = known.map(|(dword, location)| (address(dword), location)).collect();
        if rows.is_empty() {
            return;
        }
        let base = match (function.is_kernel, function.frame.is_dynamic) {
            (true, _) => Base::Zero,
            (false, true) => Base::Register(FIRST_SGPR + FRAME_POINTER.0),
            (false, false) => Base::Register(FIRST_SGPR + STACK_POINTER.0),
        };
        self.functions.push(Code {
            function: function.symbol,
            begin: address(0),
            end: address(dwords),
            rows,
            frame: Place { base, offset: 0, space: PRIVATE_LANE_SPACE },
            objects: function.frame_offsets.iter().map(|(&object, &offset)| (object, offset.into())).collect(),
        });
    }

    pub fn sections(&self, module: &Module, program: &Program, object: &Object) -> Result<Vec<Section>> {
        if self.functions.is_empty() {
            return Ok(Vec::new());
        }
        let lds_addresses = program.lds.agreed_addresses(program);
        let place_of = |variable: Symbol| {
            if module.symbols[variable].address_space == space::SHARED {
                let offset = (*lds_addresses.get(&variable)?)?.into();
                return Some(Place { base: Base::Zero, offset, space: LOCAL_SPACE });
            }
            let index = object.indices[variable].filter(|&index| object.symbols[index].place.is_some())?;
            Some(Place { base: Base::Symbol(index), offset: 0, space: GLOBAL_SPACE })
        };
        let mut dwarf = Dwarf::new(module, &self.sources, CONVENTIONS);
        for code in &self.functions {
            dwarf.add_lines(code);
        }
        dwarf.finish(&self.functions, place_of)
    }
}
