//! Data-parallel primitives: a vector instruction that takes its first operand from another lane.
//!
//! From "DPP16" and "DPP8" among the microcode formats in the RDNA3 ISA.

use std::ops::RangeInclusive;

use crate::processor::Generation;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Dpp {
    Rows(Dpp16),
    /// DPP8: three bits for each of eight lanes, low byte first, name its source among them.
    Lanes {
        selectors: [u8; 3],
        fetches_inactive: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Dpp16 {
    /// Below 0x100 a permutation of each quad, and from there on a [`movement`].
    pub control: u16,
    /// A bit for each row of 16 lanes that is written.
    pub row_mask: u8,
    /// A bit for each bank of four lanes in a row that is written.
    pub bank_mask: u8,
    /// A lane whose source does not exist reads zero, rather than keeping what it had.
    pub bound_ctrl: bool,
    /// `fi`: a lane that is not active is read like any other.
    pub fetches_inactive: bool,
}

impl Dpp16 {
    pub const UNMASKED: Self =
        Self { control: 0, row_mask: 15, bank_mask: 15, bound_ctrl: false, fetches_inactive: false };

    pub fn writes_all_lanes(self) -> bool {
        self.row_mask == 15 && self.bank_mask == 15
    }
}

impl Dpp {
    pub fn lanes(selectors: i32) -> Self {
        let [low, middle, high, _] = selectors.to_le_bytes();
        Self::Lanes { selectors: [low, middle, high], fetches_inactive: false }
    }

    /// The code that stands in the first operand's field.
    pub fn marker(self) -> u32 {
        match self {
            Self::Rows(_) => 0xFA,
            Self::Lanes { fetches_inactive, .. } => 0xE9 + u32::from(fetches_inactive),
        }
    }

    pub fn fetches_inactive(self) -> bool {
        let (Self::Rows(Dpp16 { fetches_inactive, .. }) | Self::Lanes { fetches_inactive, .. }) = self;
        fetches_inactive
    }

    /// The upper 24 bits of the dword that follows the instruction.
    pub fn bits(self) -> u32 {
        match self {
            Self::Lanes { selectors: [low, middle, high], .. } => u32::from_le_bytes([low, middle, high, 0]),
            Self::Rows(Dpp16 { control, row_mask, bank_mask, bound_ctrl, fetches_inactive }) => {
                u32::from(row_mask) << 20
                    | u32::from(bank_mask) << 16
                    | u32::from(bound_ctrl) << 11
                    | u32::from(fetches_inactive) << 10
                    | u32::from(control)
            }
        }
    }
}

/// The movements between lanes that have a name: each one's first number, the amounts that it takes, and who has it.
const MOVEMENTS: [(&str, i32, RangeInclusive<i32>, RangeInclusive<Generation>); 13] = {
    use Generation::*;
    [
        ("row_shl", 0x101, 1..=15, Gcn3..=Cdna5),
        ("row_shr", 0x111, 1..=15, Gcn3..=Cdna5),
        ("row_ror", 0x121, 1..=15, Gcn3..=Cdna5),
        ("wave_shl", 0x130, 1..=1, Gcn3..=Cdna3),
        ("wave_rol", 0x134, 1..=1, Gcn3..=Cdna3),
        ("wave_shr", 0x138, 1..=1, Gcn3..=Cdna3),
        ("wave_ror", 0x13C, 1..=1, Gcn3..=Cdna3),
        ("row_mirror", 0x140, 0..=0, Gcn3..=Cdna5),
        ("row_half_mirror", 0x141, 0..=0, Gcn3..=Cdna5),
        ("row_bcast", 0x142, 15..=15, Gcn3..=Cdna3),
        ("row_bcast", 0x143, 31..=31, Gcn3..=Cdna3),
        ("row_share", 0x150, 0..=15, Rdna2..=Cdna5),
        ("row_xmask", 0x160, 0..=15, Rdna2..=Cdna5),
    ]
};

/// The name of a movement past the permutations of quads, and its amount if it takes one.
pub fn movement(control: i32, generation: Generation) -> Option<(&'static str, Option<i32>)> {
    if (0x150..0x160).contains(&control) && matches!(generation, Generation::Cdna2 | Generation::Cdna3) {
        return Some(("row_newbcast", Some(control & 15)));
    }
    MOVEMENTS.iter().filter(|(.., generations)| generations.contains(&generation)).find_map(
        |(name, first, amounts, _)| {
            let amount = Some(control - first + amounts.start()).filter(|amount| amounts.contains(amount))?;
            Some((*name, (*amounts.end() > 0).then_some(amount)))
        },
    )
}
