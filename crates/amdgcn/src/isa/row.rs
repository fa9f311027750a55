//! A row of the [table](super::table), read when the compiler is compiled.

use super::{Encoding, Format, Kind, MOST_GROUPS, Traits, Unit};
use crate::processor::{Features, Generation};

pub struct Row {
    /// Where they start and end among those of all rows.
    pub names: [u32; 2],
    pub kinds: [Kind; MOST_GROUPS],
    pub results: u8,
    pub count: u8,
    pub encodings: [Encoding; Generation::COUNT],
    pub format: Format,
    pub unit: Unit,
    pub traits: Traits,
    pub needs: Features,
}

impl Row {
    pub const fn new(names: &str, letters: &str, columns: &[&str], traits: Traits, needs: Features) -> Self {
        let mut kinds = [Kind::Tuple; MOST_GROUPS];
        let mut results = 0;
        let mut count = 0;
        let mut index = 0;
        while index < letters.len() {
            match letters.as_bytes()[index] {
                b':' => results = count,
                letter => (kinds[count as usize], count) = (Kind::spelled(letter), count + 1),
            }
            index += 1;
        }
        let format = Format::spelled(columns[0]);
        Self {
            names: [0, names.len() as u32],
            kinds,
            results,
            count,
            encodings: encodings(format, columns),
            format,
            unit: format.unit(),
            traits,
            needs,
        }
    }

    /// Moves each row's names to where those of the row before end.
    pub const fn with_names_in_order<const N: usize>(mut rows: [Self; N]) -> [Self; N] {
        let mut index = 1;
        while index < N {
            let start = rows[index - 1].names[1];
            rows[index].names = [start, start + rows[index].names[1]];
            index += 1;
        }
        rows
    }
}

const fn encodings(first: Format, tokens: &[&str]) -> [Encoding; Generation::COUNT] {
    const LAST: usize = Generation::COUNT - 1;
    let mut current = Encoding { format: first, number: 0, name: 0 };
    if matches!(first, Format::Pseudo) {
        return [current; Generation::COUNT];
    }
    let mut all = [Encoding { format: Format::Absent, ..current }; Generation::COUNT];
    let mut column = 0;
    let mut index = 1;
    while index < tokens.len() {
        match (tokens[index].as_bytes(), u16::from_str_radix(tokens[index], 10)) {
            (b"|", _) => current.name += 1,
            (b"..", _) => column = LAST,
            (b"-", _) => (all[column], column) = (Encoding { format: Format::Absent, ..current }, column + 1),
            (_, Ok(number)) => (all[column], column) = (Encoding { number, ..current }, column + 1),
            _ => current.format = Format::spelled(tokens[index]),
        }
        index += 1;
    }
    assert!(column >= LAST, "a row lacks a column");
    if column == LAST {
        all[LAST] = all[LAST - 1];
    }
    all
}

impl Format {
    const fn spelled(name: &str) -> Self {
        match name.as_bytes() {
            b"Pseudo" => Self::Pseudo,
            b"Sop1" => Self::Sop1,
            b"Sop2" => Self::Sop2,
            b"Sopc" => Self::Sopc,
            b"Sopk" => Self::Sopk,
            b"Sopp" => Self::Sopp,
            b"Smem" => Self::Smem,
            b"Vop1" => Self::Vop1,
            b"Vop2" => Self::Vop2,
            b"Vopc" => Self::Vopc,
            b"Vop3" => Self::Vop3,
            b"Vop3p" => Self::Vop3p,
            b"Vopd" => Self::Vopd,
            b"Ds" => Self::Ds,
            b"Flat" => Self::Flat,
            b"Buffer" => Self::Buffer,
            b"Image" => Self::Image,
            b"Tensor" => Self::Tensor,
            _ => panic!("no format has this name"),
        }
    }

    const fn unit(self) -> Unit {
        match self {
            Self::Absent | Self::Pseudo => Unit::Pseudo,
            Self::Sop1 | Self::Sop2 | Self::Sopc | Self::Sopk | Self::Sopp => Unit::Scalar,
            Self::Vop1 | Self::Vop2 | Self::Vopc | Self::Vop3 | Self::Vop3p | Self::Vopd => Unit::Vector,
            Self::Smem => Unit::ScalarMemory,
            Self::Ds => Unit::SharedMemory,
            Self::Flat | Self::Buffer | Self::Image | Self::Tensor => Unit::VectorMemory,
        }
    }
}

impl Kind {
    const fn spelled(letter: u8) -> Self {
        match letter {
            b'b' => Self::Bits32,
            b'w' => Self::Bits16,
            b'q' => Self::Bits64,
            b'h' => Self::Half,
            b'f' => Self::Float,
            b'd' => Self::Double,
            b'k' => Self::PackedBits,
            b'p' => Self::PackedHalves,
            b'x' => Self::PackedFloats,
            b'm' => Self::Mask,
            b'c' => Self::ImpliedMask,
            b's' => Self::Scalar,
            b'v' => Self::Vector,
            b't' => Self::Tied,
            b'K' => Self::Literal,
            b'S' => Self::Scale,
            b'*' => Self::Tuple,
            _ => panic!("no kind has this letter"),
        }
    }
}
