//! What identifies a row of a table: its name and its opcode in each generation.
//!
//! The instruction sets of one generation agree on their opcodes, but not on which instructions exist. So a cell of a
//! table is a plain number if all of them have the instruction, and otherwise says which do: `since(Gfx906, 59)`.

/// A family of encodings, and a column in the tables of opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    /// And GFX8, which has a part of its opcodes.
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

impl Generation {
    pub const COUNT: usize = 4;

    pub fn is_rdna(self) -> bool {
        self >= Self::Gfx10
    }
}

/// An instruction set, by the first processor that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    Gfx803,
    Gfx900,
    Gfx904,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx1010,
    Gfx1011,
    Gfx1030,
    Gfx1100,
    Gfx1150,
    Gfx1200,
    Gfx1250,
}

impl Isa {
    /// The most VGPRs of a wave.
    pub fn vectors(self) -> u16 {
        if self == Self::Gfx1250 { 1024 } else { 256 }
    }

    pub fn generation(self) -> Generation {
        match self {
            Self::Gfx803
            | Self::Gfx900
            | Self::Gfx904
            | Self::Gfx906
            | Self::Gfx908
            | Self::Gfx90a
            | Self::Gfx942
            | Self::Gfx950 => Generation::Gfx9,
            Self::Gfx1010 | Self::Gfx1011 | Self::Gfx1030 => Generation::Gfx10,
            Self::Gfx1100 | Self::Gfx1150 => Generation::Gfx11,
            Self::Gfx1200 | Self::Gfx1250 => Generation::Gfx12,
        }
    }
}

/// An opcode in the low half, and in the high half a bit for each [`Isa`] that lacks it.
pub type Cell = u32;

pub type Opcodes = [Cell; Generation::COUNT];

/// In place of an opcode, where a generation lacks the instruction.
pub const NO: Cell = Cell::MAX;

pub const fn since(first: Isa, opcode: Cell) -> Cell {
    opcode | !(Cell::MAX << first as u32) << 16
}

pub const fn until(last: Isa, opcode: Cell) -> Cell {
    opcode | Cell::MAX << (last as u32 + 17)
}

pub const fn only(isa: Isa, opcode: Cell) -> Cell {
    since(isa, until(isa, opcode))
}

#[derive(Clone, Copy, Debug)]
pub struct Key {
    /// A spelling for each generation and one for gfx1250, with `|` between.
    /// One that is empty or left out is the same as the one before.
    pub names: &'static str,
    opcodes: Opcodes,
}

pub const fn key(names: &'static str, opcodes: Opcodes) -> Key {
    Key { names, opcodes }
}

impl Key {
    pub fn opcode(&self, isa: Isa) -> Option<u64> {
        let cell = self.opcodes[isa.generation() as usize];
        (cell >> (16 + isa as u32) & 1 == 0).then_some((cell & 0xffff).into())
    }

    pub fn is(&self, isa: Isa, opcode: u64) -> bool {
        self.opcode(isa) == Some(opcode)
    }

    pub fn name(&self, isa: Isa) -> &'static str {
        spelling(self.names, isa)
    }
}

pub fn spelling(names: &'static str, isa: Isa) -> &'static str {
    let column = isa.generation() as usize + usize::from(isa == Isa::Gfx1250);
    names.split('|').take(column + 1).filter(|name| !name.is_empty()).last().unwrap_or(names)
}
