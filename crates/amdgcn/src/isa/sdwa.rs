//! Sub-dword addressing: a `Vop1`, `Vop2` or `Vopc` instruction that reads or writes a byte or a half of a VGPR.
//!
//! From "SDWA" among the microcode formats in the CDNA3 ISA.

/// Numbered as the `SEL` fields are.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Part {
    Byte0,
    Byte1,
    Byte2,
    Byte3,
    Word0,
    Word1,
    #[default]
    Dword,
}

impl Part {
    pub const BYTES: [Self; 4] = [Self::Byte0, Self::Byte1, Self::Byte2, Self::Byte3];
    pub const WORDS: [Self; 2] = [Self::Word0, Self::Word1];

    pub fn name(self) -> &'static str {
        ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::BYTES.into_iter().chain(Self::WORDS).chain([Self::Dword]).find(|part| part.name() == name)
    }
}

/// What becomes of the rest of the result, numbered as the `DST_U` field is.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub enum Unused {
    #[default]
    Pad,
    SignExtend,
    Preserve,
}

impl Unused {
    pub const ALL: [Self; 3] = [Self::Pad, Self::SignExtend, Self::Preserve];

    pub fn name(self) -> &'static str {
        ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"][self as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Sdwa {
    pub result: Part,
    pub unused: Unused,
    pub operands: [Part; 2],
    /// A bit for each operand that is extended with its sign, and not with zeros.
    pub sign_extends: u8,
}

impl Sdwa {
    /// Reads these parts of the operands, and writes the whole result.
    pub fn reading(parts: &[Part]) -> Self {
        let mut sdwa = Self::default();
        sdwa.operands[..parts.len()].copy_from_slice(parts);
        sdwa
    }
}
