//! Alignments, and the data layout string that gives scalars, pointers and vectors theirs.

use std::fmt;

use smallvec::{SmallVec, smallvec};

/// A power-of-two alignment in bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Align(u8);

impl Align {
    pub const ONE: Self = Self(0);
    const MAX_LOG2: u32 = 32;

    /// `None` unless `bytes` is a power of two, at most 2^32.
    pub const fn new(bytes: u64) -> Option<Self> {
        if bytes.is_power_of_two() { Self::from_log2(bytes.trailing_zeros() as u64) } else { None }
    }

    pub const fn from_log2(log2: u64) -> Option<Self> {
        if log2 <= Self::MAX_LOG2 as u64 { Some(Self(log2 as u8)) } else { None }
    }

    /// The least alignment that is at least `bytes`.
    pub const fn covering(bytes: u64) -> Self {
        Self(bytes.next_power_of_two().trailing_zeros() as u8)
    }

    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    pub const fn round_up(self, size: u64) -> u64 {
        size.next_multiple_of(self.bytes())
    }

    /// What is known of an address `offset` bytes past one with this alignment.
    pub fn at_offset(self, offset: u64) -> Self {
        Self(self.0.min(offset.trailing_zeros() as u8))
    }
}

impl fmt::Display for Align {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes().fmt(f)
    }
}

/// The pointers of one address space.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct PointerLayout {
    pub bits: u32,
    /// The width in which offsets are computed.
    pub index_bits: u32,
    pub align: Align,
}

/// Pairs of a key and what it maps to; a later entry replaces an earlier one.
type Table<T> = SmallVec<[(u32, T); 8]>;

fn find<T: Copy>(table: &Table<T>, key: u32) -> Option<T> {
    table.iter().find(|&&(other, _)| other == key).map(|&(_, value)| value)
}

fn set<T>(table: &mut Table<T>, key: u32, value: T) {
    match table.binary_search_by_key(&key, |&(other, _)| other) {
        Ok(at) => table[at].1 = value,
        Err(at) => table.insert(at, (key, value)),
    }
}

/// A parsed `target datalayout`. Every GPU is little-endian, so nothing else is accepted.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct DataLayout {
    text: Box<str>,
    pointers: Table<PointerLayout>,
    ints: Table<Align>,
    floats: Table<Align>,
    vectors: Table<Align>,
    pub alloca_space: u32,
    pub globals_space: u32,
    pub program_space: u32,
}

impl Default for DataLayout {
    /// What LLVM assumes where the string is silent.
    fn default() -> Self {
        Self {
            text: "".into(),
            pointers: smallvec![(0, PointerLayout { bits: 64, index_bits: 64, align: Align(3) })],
            ints: smallvec![(1, Align(0)), (8, Align(0)), (16, Align(1)), (32, Align(2)), (64, Align(2))],
            floats: Table::new(),
            vectors: Table::new(),
            alloca_space: 0,
            globals_space: 0,
            program_space: 0,
        }
    }
}

impl DataLayout {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut layout = Self { text: text.into(), ..Self::default() };
        for entry in text.split('-').filter(|entry| !entry.is_empty()) {
            if entry == "E" {
                return Err("the data layout is big-endian, and no GPU is".into());
            }
            let least_for_aggregates = entry.strip_prefix('a').and_then(|rest| rest.split(':').nth(1));
            if least_for_aggregates.is_some_and(|bits| !matches!(bits, "0" | "8")) {
                return Err(format!("the data layout's least alignment for structs, `{entry}`, is not supported"));
            }
            layout.apply(entry).ok_or_else(|| format!("malformed data layout entry `{entry}`"))?;
        }
        Ok(layout)
    }

    fn apply(&mut self, entry: &str) -> Option<()> {
        let (letter, rest) = entry.split_at_checked(1)?;
        let mut fields = rest.trim_start_matches(['u', 'e']).split(':');
        let mut number = || fields.next()?.parse::<u32>().ok();
        let align = |bits: u32| Align::new((bits / 8).into());
        let space = |space: u32| (space <= crate::limits::ADDRESS_SPACE).then_some(space);
        match letter {
            "p" => {
                let space = number().unwrap_or(0);
                let bits = number().filter(|bits| (1..=256).contains(bits))?;
                let align = align(number()?)?;
                let _preferred = number();
                let index_bits = number().or(Some(bits)).filter(|index| (1..=bits).contains(index))?;
                set(&mut self.pointers, space, PointerLayout { bits, index_bits, align });
            }
            "i" => set(&mut self.ints, number()?, align(number()?)?),
            "f" => set(&mut self.floats, number()?, align(number()?)?),
            "v" => set(&mut self.vectors, number()?, align(number()?)?),
            "A" => self.alloca_space = space(number()?)?,
            "G" => self.globals_space = space(number()?)?,
            "P" => self.program_space = space(number()?)?,
            // Mangling, native widths and preferences change no size or offset.
            "e" | "m" | "n" | "S" | "F" | "a" | "s" => {}
            _ => return None,
        }
        Some(())
    }

    /// The string as it was parsed.
    pub fn text(&self) -> &str {
        &self.text
    }

    #[inline]
    pub fn pointer(&self, space: u32) -> PointerLayout {
        find(&self.pointers, space).unwrap_or(self.pointers[0].1)
    }

    /// The listed address spaces whose pointers are not plain numbers of 32 or 64 bits.
    pub fn unusual_spaces(&self) -> impl Iterator<Item = u32> {
        let is_plain = |pointer: &PointerLayout| matches!(pointer.bits, 32 | 64) && pointer.index_bits == pointer.bits;
        self.pointers.iter().filter(move |(_, pointer)| !is_plain(pointer)).map(|&(space, _)| space)
    }

    /// An unlisted width aligns as the next wider listed one, or else as the widest.
    pub(crate) fn int_align(&self, bits: u32) -> Align {
        self.ints.iter().find(|&&(width, _)| width >= bits).unwrap_or(&self.ints[self.ints.len() - 1]).1
    }

    pub(crate) fn float_align(&self, bits: u32) -> Align {
        find(&self.floats, bits).unwrap_or(Align::covering((bits / 8).into()))
    }

    pub(crate) fn vector_align(&self, bits: u32) -> Align {
        find(&self.vectors, bits).unwrap_or(Align::covering(bits.div_ceil(8).into()))
    }
}
