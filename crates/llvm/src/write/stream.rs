//! LLVM's bitstream container. Records are written in full; only a blob needs an abbreviation.

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const FULL_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;

/// The width of those ids outside any block, and inside one.
const TOP_ID_BITS: u32 = 2;
const ID_BITS: u32 = 3;
const FIELD_BITS: u32 = 6;

#[derive(Default)]
pub struct Stream {
    bytes: Vec<u8>,
    /// The bits that do not fill a byte yet.
    pending: u64,
    pending_bits: u32,
    depth: u32,
}

/// A block whose length is still to be filled in.
#[must_use]
pub struct OpenBlock {
    start: usize,
}

/// A text as the fields of a record.
pub fn chars(text: &str) -> Vec<u64> {
    text.bytes().map(u64::from).collect()
}

impl Stream {
    pub fn with_magic() -> Self {
        Self { bytes: b"BC\xC0\xDE".into(), ..Self::default() }
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.align();
        self.bytes
    }

    fn fixed(&mut self, value: u64, bits: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += bits;
        while self.pending_bits >= 8 {
            self.bytes.push(self.pending as u8);
            self.pending >>= 8;
            self.pending_bits -= 8;
        }
    }

    /// In chunks of so many bits, each of whose highest says that another follows.
    fn variable(&mut self, mut value: u64, bits: u32) {
        let more = 1 << (bits - 1);
        while value >= more {
            self.fixed((value % more) | more, bits);
            value >>= bits - 1;
        }
        self.fixed(value, bits);
    }

    pub fn field(&mut self, value: u64) {
        self.variable(value, FIELD_BITS);
    }

    fn align(&mut self) {
        self.fixed(0, (8 - self.pending_bits) % 8);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }

    fn id(&mut self, id: u64) {
        self.fixed(id, if self.depth == 0 { TOP_ID_BITS } else { ID_BITS });
    }

    pub fn enter(&mut self, block: u32) -> OpenBlock {
        self.id(ENTER_BLOCK);
        self.variable(block.into(), 8);
        self.variable(ID_BITS.into(), 4);
        self.align();
        self.fixed(0, 32);
        self.depth += 1;
        OpenBlock { start: self.bytes.len() }
    }

    pub fn leave(&mut self, OpenBlock { start }: OpenBlock) {
        self.id(END_BLOCK);
        self.align();
        self.depth -= 1;
        let words = ((self.bytes.len() - start) / 4) as u32;
        self.bytes[start - 4..start].copy_from_slice(&words.to_le_bytes());
    }

    pub fn record(&mut self, code: u32, fields: &[u64]) {
        self.id(FULL_RECORD);
        self.field(code.into());
        self.field(fields.len() as u64);
        for &field in fields {
            self.field(field);
        }
    }

    /// A block can have one. Its abbreviation has the code and the fields as literals.
    pub fn blob_record(&mut self, code: u32, fields: &[u64], blob: &[u8]) {
        const BLOB_ENCODING: u64 = 5;
        self.id(DEFINE_ABBREVIATION);
        self.variable(fields.len() as u64 + 2, 5);
        for &literal in [code.into()].iter().chain(fields) {
            self.fixed(1, 1);
            self.variable(literal, 8);
        }
        self.fixed(0, 1);
        self.fixed(BLOB_ENCODING, 3);

        self.id(FIRST_ABBREVIATION);
        self.field(blob.len() as u64);
        self.align();
        self.bytes.extend_from_slice(blob);
        self.align();
    }
}
