//! What sets one processor apart from another, as LLVM's `R600Processors.td` has it.

use std::str::FromStr;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) enum Generation {
    R600,
    R700,
    /// With the Northern Islands other than Cayman, whose instructions are the same.
    Evergreen,
    /// Four slots, and no transcendental unit.
    Cayman,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Processor {
    pub name: &'static str,
    pub(crate) generation: Generation,
    pub(crate) wave_size: u32,
    features: u8,
}

const VERTEX_CACHE: u8 = 1;
const FMA: u8 = 2;
/// LLVM's `FeatureCFALUBug`: `ALU_PUSH_BEFORE` can fail where the stack crosses from one entry to the next.
const STACK_ERRATUM: u8 = 4;

const fn processor(name: &'static str, generation: Generation, wave_size: u32, features: u8) -> Processor {
    Processor { name, generation, wave_size, features }
}

/// In the order of their numbers in an ELF header, from 1.
const PROCESSORS: [Processor; 16] = {
    use Generation::*;
    [
        processor("r600", R600, 64, VERTEX_CACHE),
        processor("r630", R600, 32, VERTEX_CACHE),
        processor("rs880", R600, 16, 0),
        processor("rv670", R600, 64, VERTEX_CACHE),
        processor("rv710", R700, 32, VERTEX_CACHE),
        processor("rv730", R700, 32, VERTEX_CACHE),
        processor("rv770", R700, 64, VERTEX_CACHE),
        processor("cedar", Evergreen, 32, VERTEX_CACHE | STACK_ERRATUM),
        processor("cypress", Evergreen, 64, VERTEX_CACHE | FMA),
        processor("juniper", Evergreen, 64, VERTEX_CACHE),
        processor("redwood", Evergreen, 64, VERTEX_CACHE | STACK_ERRATUM),
        processor("sumo", Evergreen, 64, STACK_ERRATUM),
        processor("barts", Evergreen, 64, VERTEX_CACHE | STACK_ERRATUM),
        processor("caicos", Evergreen, 64, STACK_ERRATUM),
        processor("cayman", Cayman, 64, FMA),
        processor("turks", Evergreen, 64, VERTEX_CACHE | STACK_ERRATUM),
    ]
};

impl Processor {
    pub(crate) const OLDEST: Self = PROCESSORS[0];

    pub(crate) fn elf_number(self) -> u32 {
        1 + PROCESSORS.iter().take_while(|other| other.name != self.name).count() as u32
    }

    /// Compute mode came with Evergreen, and with it stores, the local data share and the bit-field instructions.
    pub(crate) fn has_compute(self) -> bool {
        self.generation >= Generation::Evergreen
    }

    pub(crate) fn is_cayman(self) -> bool {
        self.generation == Generation::Cayman
    }

    pub(crate) fn has_vertex_cache(self) -> bool {
        self.features & VERTEX_CACHE != 0
    }

    pub(crate) fn has_fma(self) -> bool {
        self.features & FMA != 0
    }

    pub(crate) fn has_stack_erratum(self) -> bool {
        self.features & STACK_ERRATUM != 0
    }

    pub(crate) fn most_fetches_in_a_clause(self) -> usize {
        if self.generation == Generation::R600 { 8 } else { 16 }
    }
}

impl FromStr for Processor {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let canonical = match name {
            "rv630" | "rv635" => "r630",
            "rs780" | "rv610" | "rv620" => "rs880",
            "rv740" => "rv770",
            "palm" => "cedar",
            "hemlock" => "cypress",
            "sumo2" => "sumo",
            "aruba" => "cayman",
            canonical => canonical,
        };
        PROCESSORS.into_iter().find(|processor| processor.name == canonical).ok_or_else(|| {
            format!("`{name}` is not an R600 processor; they are {}", PROCESSORS.map(|known| known.name).join(", "))
        })
    }
}
