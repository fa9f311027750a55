//! Finished programs, as an object or as a listing.

mod encode;
mod listing;
mod object;
mod tables;

use warpsmith_ir::{Module, Symbol};

pub use self::tables::Tables;
use crate::allocate::{Allocation, Location};
use crate::machine::{Argument, Element, Inst, MachineFunction, Operand, Source, Stage};
use crate::program::{Control, Program};
use crate::schedule::Destination;

/// A function starts at a multiple of this many bytes.
const FUNCTION_ALIGNMENT: usize = 256;

/// What a channel of a swizzle can select besides a channel.
const SELECT_ZERO: u8 = 4;
const SELECT_ONE: u8 = 5;
const SELECT_NOTHING: u8 = 7;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Form {
    Object,
    Listing,
}

pub struct Code {
    pub bytes: Vec<u8>,
    pub kernels: Vec<Kernel>,
}

/// An entry point.
pub struct Kernel {
    pub symbol: Symbol,
    pub arguments: Vec<Argument>,
    pub lds_bytes: u32,
    /// What its private arrays take of the registers.
    pub array_bytes: u64,
}

/// A function that is ready to be written out.
pub struct Finished {
    pub symbol: Symbol,
    pub machine: MachineFunction,
    pub allocation: Allocation,
    pub program: Program,
}

pub fn write(
    module: &Module,
    functions: &[Finished],
    tables: &Tables,
    processor: crate::Processor,
    form: Form,
) -> Code {
    let bytes = match form {
        Form::Object => object::write(module, functions, tables, processor),
        Form::Listing => listing::write(module, functions, tables).into_bytes(),
    };
    let kernel = |Finished { symbol, machine, .. }: &Finished| Kernel {
        symbol: *symbol,
        arguments: machine.arguments.clone(),
        lds_bytes: machine.lds_bytes,
        array_bytes: machine.arrays.iter().map(|array| 4 * u64::from(array.length)).sum(),
    };
    Code { bytes, kernels: functions.iter().map(kernel).collect() }
}

impl Finished {
    /// The hardware registers that a driver sets for it, each with its value: its part of `.AMDGPU.config`.
    fn configuration(&self) -> Vec<[u32; 2]> {
        const DB_SHADER_CONTROL: u32 = 0x2880C;
        const SQ_LDS_ALLOC: u32 = 0x288E8;
        let MachineFunction { processor, stage, lds_bytes, .. } = self.machine;
        // Each stage has its own SQ_PGM_RESOURCES.
        let resources = match (processor.has_compute(), stage) {
            (true, Stage::Kernel | Stage::Compute) => 0x288D4,
            (true, Stage::Geometry) => 0x28878,
            (true, Stage::Pixel) => 0x28844,
            (true, Stage::Vertex) => 0x28860,
            (false, Stage::Pixel) => 0x28850,
            (false, _) => 0x28868,
        };
        let mut settings = vec![
            [resources, self.allocation.registers | self.program.stack_entries << 8],
            [DB_SHADER_CONTROL, u32::from(self.program.kills()) << 6],
        ];
        if matches!(stage, Stage::Kernel | Stage::Compute) {
            settings.push([SQ_LDS_ALLOC, lds_bytes.div_ceil(4)]);
        }
        settings
    }

    /// Where the clause of each control-flow instruction starts, in words of 64 bits. Fetches follow the control-flow
    /// program at an even address, and then comes the arithmetic.
    fn clause_addresses(&self) -> Vec<usize> {
        let controls = &self.program.controls;
        let mut addresses = vec![0; controls.len()];
        let mut next = controls.len();
        for (control, address) in controls.iter().zip(&mut addresses) {
            if let Control::Fetches { insts, .. } = control {
                *address = next.next_multiple_of(2);
                next = *address + 2 * insts.len();
            }
        }
        for (control, address) in controls.iter().zip(&mut addresses) {
            if let Control::Alu(clause) = control {
                *address = next;
                next += clause.words;
            }
        }
        addresses
    }

    /// Whether a write or an export can end the program by itself. Cayman has no bit for that.
    fn ends_program(&self, control: usize) -> bool {
        !self.machine.processor.is_cayman() && matches!(self.program.controls[control + 1], Control::End)
    }

    fn element(&self, element: Element) -> Location {
        let first = self.allocation.arrays[usize::from(element.array)];
        Location { register: first.register + element.offset, ..first }
    }

    /// The location of a source that is in a register.
    fn location(&self, source: &Source) -> Option<Location> {
        match source.operand {
            Operand::Var(var) => self.allocation.locations[var],
            Operand::Element(element) => Some(self.element(element)),
            _ => None,
        }
    }

    /// The register that an operation writes, if any, and whether the index register adds to it.
    fn destination(&self, destination: Destination) -> Option<(u8, bool)> {
        match destination {
            Destination::Var(var) => Some((self.allocation.locations[var]?.register, false)),
            Destination::Element(element) => Some((self.element(element).register, element.is_indexed)),
            Destination::Nowhere | Destination::Queue => None,
        }
    }

    /// The register that some sources share.
    fn register(&self, sources: &[Source]) -> u8 {
        sources.iter().find_map(|source| self.location(source)).map_or(0, |location| location.register)
    }

    /// What an export or a texture fetch selects for each of its four words.
    fn source_swizzle(&self, inst: &Inst) -> [u8; 4] {
        std::array::from_fn(|index| match (self.location(&inst.sources[index]), inst.sources[index].operand) {
            (Some(location), _) => location.channel,
            (_, Operand::FLOAT_ONE) => SELECT_ONE,
            (_, Operand::Undefined) if inst.results.is_empty() => SELECT_NOTHING,
            _ => SELECT_ZERO,
        })
    }

    /// The register that a fetch writes, and which of its results each channel gets.
    fn result_swizzle(&self, inst: &Inst) -> (u8, [u8; 4]) {
        let mut register = 0;
        let mut selects = [SELECT_NOTHING; 4];
        for (&result, index) in inst.results.iter().zip(0..) {
            if let Some(location) = self.allocation.locations[result] {
                register = location.register;
                selects[usize::from(location.channel)] = index;
            }
        }
        (register, selects)
    }

    /// The registers of a write's index and of its data.
    fn write_registers(&self, inst: &Inst, channels: u8) -> [u8; 2] {
        let (index, data) = inst.sources.split_at(inst.sources.len() - channels.count_ones() as usize);
        [index, data].map(|sources| self.register(sources))
    }
}
