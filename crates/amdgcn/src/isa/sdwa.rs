//! Sub-dword addressing: a `Vop1` or `Vop2` instruction that reads or writes a byte or a half of a VGPR.
//!
//! From "SDWA" among the microcode formats in the CDNA3 ISA. Each part is extended with zeros.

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

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct Sdwa {
    pub result: Part,
    pub operands: [Part; 2],
}

impl Sdwa {
    /// Reads these parts of the operands, and writes the whole result.
    pub fn reading(parts: &[Part]) -> Self {
        let mut sdwa = Self::default();
        sdwa.operands[..parts.len()].copy_from_slice(parts);
        sdwa
    }
}
