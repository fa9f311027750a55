//! The bitstream: nested blocks of records, each a code and a list of numbers, packed as its abbreviation says.
//!
//! Reading past the end gives zeros, and is noticed once per record rather than once per field. Every length is
//! checked against the bits that are left before anything is allocated for it.

use std::sync::Arc;

use warpsmith_ir::Result;

use super::malformed;

/// A literal field costs no bits, so their number is bounded apart. Writers use a few dozen at most.
const MAX_ABBREVIATION_FIELDS: u64 = 256;
const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// A place in a run of bits, lowest bit of each byte first.
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let first = self.at / 8;
        let word = match self.bytes.get(first..first + 8) {
            Some(word) => u64::from_le_bytes(word.try_into().expect("eight bytes")),
            None => last_bytes(self.bytes, first),
        };
        word >> (self.at % 8)
    }

    /// A field of at most 32 bits.
    #[inline(always)]
    fn fixed(&mut self, width: u32) -> u64 {
        let field = self.peek() & ((1 << width) - 1);
        self.at += width as usize;
        field
    }

    /// Adds `count` such fields, taking as many from each look as it holds.
    #[inline(always)]
    fn fixed_run(&mut self, width: u32, count: usize, fields: &mut Vec<u64>) {
        let mut word = 0;
        let mut left = 0;
        fields.extend((0..count).map(|_| {
            if left < width {
                word = self.peek();
                left = 57;
            }
            let field = word & ((1 << width) - 1);
            word >>= width;
            left -= width;
            self.at += width as usize;
            field
        }));
    }

    /// A field in chunks of `width` bits, the highest of which says whether another follows.
    #[inline(always)]
    pub fn variable(&mut self, width: u32) -> u64 {
        let more = 1 << (width - 1);
        let word = self.peek();
        let mut field = word & (more - 1);
        self.at += width as usize;
        if word & more == 0 {
            return field;
        }
        let mut chunk = more;
        let mut shift = 0u32;
        while chunk & more != 0 {
            chunk = self.fixed(width);
            shift = shift.wrapping_add(width - 1);
            field |= (chunk & (more - 1)).wrapping_shl(shift);
        }
        field
    }

    /// Adds `count` such fields in chunks of six bits, which is how a record with no abbreviation has them.
    #[inline(always)]
    fn variable_run(&mut self, count: usize, fields: &mut Vec<u64>) {
        const MORE: u64 = 1 << 5;
        fields.reserve(count);
        for _ in 0..count {
            let word = self.peek();
            // Nearly every field has one chunk or two, and a branch on which would often be mispredicted.
            let has_second = word >> 5 & 1;
            if word & word >> 6 & MORE != 0 {
                fields.push(self.variable(6));
                continue;
            }
            let [first, second] = [word, word >> 6].map(|chunk| chunk & (MORE - 1));
            fields.push(first | (second * has_second) << 5);
            self.at += 6 + 6 * has_second as usize;
        }
    }

    #[inline(always)]
    fn field(&mut self, encoding: Encoding) -> u64 {
        match encoding {
            Encoding::Literal(value) => value,
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Char6 => CHAR6[self.fixed(6) as usize].into(),
        }
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }
}

#[cold]
fn last_bytes(bytes: &[u8], first: usize) -> u64 {
    bytes.get(first..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
}

#[derive(Clone, Copy)]
enum Tail {
    None,
    Array(Encoding),
    Blob,
    /// An array or blob that is not last. Zig defines such abbreviations, and never uses them.
    Misplaced,
}

#[derive(Clone)]
struct Abbreviation {
    code: Encoding,
    fields: Box<[Encoding]>,
    tail: Tail,
}

/// Where a block's contents are, in bits.
#[derive(Clone, Copy)]
pub struct Span {
    pub id: u32,
    /// Of the number that begins each entry.
    width: u32,
    start: usize,
    end: usize,
}

impl Span {
    pub fn bits(self) -> usize {
        self.end - self.start
    }
}

#[derive(Default)]
pub struct Record<'a> {
    pub code: u32,
    pub fields: Vec<u64>,
    pub blob: &'a [u8],
}

pub enum Entry {
    Record,
    /// The enclosing block goes on after it.
    Block(Span),
    End,
}

/// A file's bytes, and the abbreviations that it gives to all blocks of a kind.
pub struct Stream<'a> {
    bytes: &'a [u8],
    shared: [Option<Arc<Vec<Abbreviation>>>; 32],
    /// Where those are defined. They do not apply to earlier blocks, and Zig defines them late.
    shared_from: usize,
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, shared: Default::default(), shared_from: 0 }
    }

    /// The block at the top level that starts at byte `offset`, and the offset after it.
    pub fn top_block(&self, offset: usize) -> Result<(Span, usize)> {
        let mut top = self.enter(Span { id: u32::MAX, width: 2, start: offset * 8, end: self.bytes.len() * 8 });
        match top.next(&mut Record::default())? {
            Entry::Block(span) => Ok((span, span.end / 8)),
            _ => Err(malformed("the top level holds something other than blocks")),
        }
    }

    pub fn enter(&self, span: Span) -> Block<'a> {
        Block {
            bits: Bits { bytes: self.bytes, at: span.start },
            span,
            shared: self.shared.get(span.id as usize).filter(|_| span.start > self.shared_from).cloned().flatten(),
            abbreviations: Vec::new(),
        }
    }

    /// Reads the block that defines abbreviations for the others.
    pub fn read_info(&mut self, span: Span) -> Result<()> {
        const SET_BLOCK: u32 = 1;
        self.shared = Default::default();
        self.shared_from = span.start;
        let mut block = self.enter(span);
        let mut record = Record::default();
        let mut subject = None;
        loop {
            let entry = block.next(&mut record)?;
            if let Some(slot) = subject.and_then(|id: u64| self.shared.get_mut(usize::try_from(id).ok()?)) {
                Arc::make_mut(slot.get_or_insert_default()).append(&mut block.abbreviations);
            }
            block.abbreviations.clear();
            match entry {
                Entry::Record if record.code == SET_BLOCK => subject = record.fields.first().copied(),
                Entry::End => return Ok(()),
                _ => {}
            }
        }
    }

    /// The records of a block that is a list of names.
    pub fn strings(&self, span: Option<Span>) -> Result<Vec<String>> {
        let mut strings = Vec::new();
        if let Some(span) = span {
            self.enter(span).each_record(|record| {
                strings.push(text(&record.fields));
                Ok(())
            })?;
        }
        Ok(strings)
    }
}

/// A block being read.
pub struct Block<'a> {
    bits: Bits<'a>,
    span: Span,
    shared: Option<Arc<Vec<Abbreviation>>>,
    abbreviations: Vec<Abbreviation>,
}

impl<'a> Block<'a> {
    pub fn each_record(mut self, mut visit: impl FnMut(&Record<'a>) -> Result<()>) -> Result<()> {
        let mut record = Record::default();
        loop {
            match self.next(&mut record)? {
                Entry::Record => visit(&record)?,
                Entry::Block(_) => {}
                Entry::End => return Ok(()),
            }
        }
    }

    pub fn next(&mut self, record: &mut Record<'a>) -> Result<Entry> {
        const END: u64 = 0;
        const BLOCK: u64 = 1;
        const DEFINITION: u64 = 2;
        const UNABBREVIATED: u64 = 3;
        loop {
            // A copy, so that the position stays in a register while fields are stored.
            let mut bits = self.bits;
            let id = bits.fixed(self.span.width);
            record.fields.clear();
            if id == UNABBREVIATED {
                record.code = bits.variable(6) as u32;
                let count = length(&mut bits, 6, self.span.end)?;
                bits.variable_run(count, &mut record.fields);
            } else if id > UNABBREVIATED {
                let abbreviation = self.abbreviation((id - UNABBREVIATED - 1) as usize)?;
                record.code = bits.field(abbreviation.code) as u32;
                for &encoding in &abbreviation.fields {
                    record.fields.push(bits.field(encoding));
                }
                if !matches!(abbreviation.tail, Tail::None) {
                    bits = read_tail(bits, abbreviation.tail, self.span.end, record)?;
                }
            }
            self.bits = bits;
            if bits.at > self.span.end {
                return Err(truncated());
            }
            match id {
                END => return Ok(Entry::End),
                BLOCK => return self.skip_block().map(Entry::Block),
                DEFINITION => self.define_abbreviation()?,
                _ => return Ok(Entry::Record),
            }
        }
    }

    #[inline]
    fn abbreviation(&self, index: usize) -> Result<&Abbreviation> {
        let shared = self.shared.as_ref().map_or(&[][..], |shared| shared);
        let found = shared.get(index).or_else(|| self.abbreviations.get(index - shared.len()));
        found.ok_or_else(|| malformed("a record uses an abbreviation that is not defined"))
    }

    #[inline(never)]
    fn skip_block(&mut self) -> Result<Span> {
        let id = self.bits.variable(8) as u32;
        let width = self.bits.variable(4);
        self.bits.align();
        let length = self.bits.fixed(32) * 32;
        if !(2..=32).contains(&width) {
            return Err(malformed(format_args!("a block's entries begin with {width} bits")));
        }
        if self.bits.at as u64 + length > self.span.end as u64 {
            return Err(truncated());
        }
        let start = self.bits.at;
        self.bits.at += length as usize;
        Ok(Span { id, width: width as u32, start, end: self.bits.at })
    }

    #[inline(never)]
    fn define_abbreviation(&mut self) -> Result<()> {
        const ARRAY: u64 = 3;
        const BLOB: u64 = 5;
        let invalid = || malformed("an abbreviation is not valid");
        let bits = &mut self.bits;
        let count = Some(bits.variable(5)).filter(|&count| count <= MAX_ABBREVIATION_FIELDS).ok_or_else(invalid)?;
        let mut fields = Vec::with_capacity(count as usize);
        let mut tail = Tail::None;
        let mut has_array = false;
        let mut is_misplaced = false;
        for left in (0..count).rev() {
            if bits.fixed(1) == 1 {
                fields.push(Encoding::Literal(bits.variable(8)));
                continue;
            }
            match (bits.fixed(3), left) {
                (kind @ (1 | 2), _) => fields.push(match (kind, bits.variable(5)) {
                    (_, 0) => Encoding::Literal(0),
                    (1, width @ 1..=32) => Encoding::Fixed(width as u32),
                    (_, width @ 2..=32) => Encoding::Variable(width as u32),
                    _ => return Err(invalid()),
                }),
                (4, _) => fields.push(Encoding::Char6),
                (ARRAY, 1) => has_array = true,
                (BLOB, 0) if !has_array => tail = Tail::Blob,
                (ARRAY | BLOB, _) => is_misplaced = true,
                _ => return Err(invalid()),
            }
        }
        if is_misplaced {
            tail = Tail::Misplaced;
        } else if has_array {
            tail = Tail::Array(fields.pop().ok_or_else(invalid)?);
        }
        let (&code, fields) = fields.split_first().ok_or_else(invalid)?;
        self.abbreviations.push(Abbreviation { code, fields: fields.into(), tail });
        Ok(())
    }
}

#[inline]
fn read_tail<'a>(mut bits: Bits<'a>, tail: Tail, end: usize, record: &mut Record<'a>) -> Result<Bits<'a>> {
    match tail {
        Tail::None => {}
        Tail::Misplaced => return Err(malformed("a record has an array or blob that is not its last field")),
        Tail::Array(Encoding::Literal(value)) => {
            let count = length(&mut bits, 0, end)?;
            if count as u64 > MAX_ABBREVIATION_FIELDS {
                return Err(malformed("a long array has elements of no width"));
            }
            record.fields.extend((0..count).map(|_| value));
        }
        Tail::Array(Encoding::Fixed(width)) => {
            let count = length(&mut bits, width, end)?;
            bits.fixed_run(width, count, &mut record.fields);
        }
        Tail::Array(Encoding::Char6) => {
            let first = record.fields.len();
            let count = length(&mut bits, 6, end)?;
            bits.fixed_run(6, count, &mut record.fields);
            for field in &mut record.fields[first..] {
                *field = CHAR6[*field as usize % 64].into();
            }
        }
        Tail::Array(Encoding::Variable(width)) => {
            let count = length(&mut bits, width, end)?;
            record.fields.extend((0..count).map(|_| bits.variable(width)));
        }
        Tail::Blob => {
            let count = length(&mut bits, 8, end)?;
            bits.align();
            record.blob = bits.bytes.get(bits.at / 8..bits.at / 8 + count).ok_or_else(truncated)?;
            bits.at += count * 8;
            bits.align();
        }
    }
    Ok(bits)
}

/// A count of things that take at least `width` bits each.
#[inline(always)]
fn length(bits: &mut Bits, width: u32, end: usize) -> Result<usize> {
    let count = bits.variable(6);
    let fits = count <= u32::MAX.into() && bits.at as u64 + count * u64::from(width) <= end as u64;
    if fits { Ok(count as usize) } else { Err(truncated()) }
}

#[cold]
fn truncated() -> warpsmith_ir::Error {
    malformed("it ends in the middle of a block or record")
}

/// What is left of a record's fields.
#[derive(Clone, Copy)]
pub struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    #[inline]
    pub fn next(&mut self) -> Result<u64> {
        self.optional().ok_or_else(too_short)
    }

    /// A field that older writers, or writers with nothing to say, leave off the end.
    #[inline]
    pub fn optional(&mut self) -> Option<u64> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u64; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(*array)
    }

    /// The next `N` fields, with zeros for those that the record lacks.
    pub fn padded<const N: usize>(&mut self) -> [u64; N] {
        [(); N].map(|()| self.or_zero())
    }

    pub fn take(&mut self, count: u64) -> Result<&'r [u64]> {
        usize::try_from(count).ok().and_then(|count| self.0.split_off(..count)).ok_or_else(too_short)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cold]
#[inline(never)]
fn too_short() -> warpsmith_ir::Error {
    malformed("a record is too short")
}

/// Fields that are one byte each.
pub fn bytes(fields: &[u64]) -> impl Iterator<Item = u8> {
    fields.iter().map(|&field| field as u8)
}

pub fn text(fields: &[u64]) -> String {
    String::from_utf8(bytes(fields).collect()).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// Records kept for later, in one buffer.
#[derive(Default)]
pub struct Shelf(Vec<u64>);

/// Where a record's fields are on a [`Shelf`].
#[derive(Clone, Copy, Default)]
pub struct Shelved(usize, usize);

impl Shelf {
    pub fn put(&mut self, fields: &[u64]) -> Shelved {
        self.0.extend_from_slice(fields);
        Shelved(self.0.len() - fields.len(), self.0.len())
    }

    #[inline]
    pub fn get(&self, Shelved(start, end): Shelved) -> &[u64] {
        &self.0[start..end]
    }
}
