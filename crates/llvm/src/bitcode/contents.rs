//! A file's table of contents: the records of its module, and where the module's blocks are.
//!
//! Writers order these for their own convenience. The layout comes after the types that it sizes, and names come last.

use warpsmith_ir::Result;

use super::codes::{block, module};
use super::malformed;
use super::stream::{Entry, Fields, Record, Shelf, Shelved, Span, Stream, text};
use crate::upgrade::unsupported;

const MAGIC: &[u8] = b"BC\xC0\xDE";
const WRAPPER_MAGIC: &[u8] = b"\xDE\xC0\x17\x0B";
/// The header of a block with nothing in it. Fewer bytes than this after the last block are padding.
const LEAST_BLOCK_BYTES: usize = 12;

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || bytes.starts_with(WRAPPER_MAGIC)
}

#[derive(Default)]
pub struct Contents<'a> {
    pub triple: String,
    pub layout: String,
    pub source_name: String,
    pub assembly: String,
    pub sections: Vec<String>,
    /// Since module version 2, records name their symbols by a range of this.
    pub string_table: Option<&'a [u8]>,
    pub shelf: Shelf,
    pub comdats: Vec<Shelved>,
    /// The code and fields of each, in the order of their value numbers.
    pub symbols: Vec<(u32, Shelved)>,
    pub functions: Vec<Span>,
    other_blocks: Vec<Span>,
    version: u64,
}

impl<'a> Contents<'a> {
    pub fn of(bytes: &'a [u8]) -> Result<(Stream<'a>, Self)> {
        let bytes = unwrap(bytes).ok_or_else(|| malformed("its wrapper does not hold bitcode"))?;
        let mut stream = Stream::new(bytes);
        let mut contents = Self::default();
        let mut offset = MAGIC.len();
        let mut has_module = false;
        let mut string_table = None;
        while offset + LEAST_BLOCK_BYTES <= bytes.len() && !(has_module && bytes[offset] == 0) {
            let (span, next) = stream.top_block(offset)?;
            match span.id {
                block::INFO => stream.read_info(span)?,
                block::IDENTIFICATION => check_epoch(&stream, span)?,
                block::MODULE if has_module => return Err(unsupported("a bitcode file of several modules")),
                block::MODULE => {
                    has_module = true;
                    contents.read_module(&mut stream, span)?;
                }
                block::STRING_TABLE => stream.enter(span).each_record(|record| {
                    string_table = Some(record.blob);
                    Ok(())
                })?,
                _ => {}
            }
            offset = next;
        }
        match contents.version {
            _ if !has_module => return Err(malformed("it holds no module")),
            1 => {}
            2 if string_table.is_none() && !contents.symbols.is_empty() => {
                return Err(malformed("it has no string table"));
            }
            2 => contents.string_table = string_table,
            version => return Err(unsupported(format_args!("version {version} of bitcode modules"))),
        }
        Ok((stream, contents))
    }

    fn read_module(&mut self, stream: &mut Stream<'a>, span: Span) -> Result<()> {
        let mut block = stream.enter(span);
        let mut record = Record::default();
        loop {
            match block.next(&mut record)? {
                Entry::Record => self.read_record(&record)?,
                Entry::Block(span) if span.id == block::INFO => stream.read_info(span)?,
                Entry::Block(span) if span.id == block::FUNCTION => self.functions.push(span),
                Entry::Block(span) => self.other_blocks.push(span),
                Entry::End => return Ok(()),
            }
        }
    }

    fn read_record(&mut self, Record { code, fields, .. }: &Record) -> Result<()> {
        match *code {
            module::VERSION => self.version = Fields(fields).next()?,
            module::TRIPLE => self.triple = text(fields),
            module::LAYOUT => self.layout = text(fields),
            module::SOURCE_NAME => self.source_name = text(fields),
            module::ASSEMBLY => {
                self.assembly = text(fields);
                if !fields.is_empty() && !self.assembly.ends_with('\n') {
                    self.assembly.push('\n');
                }
            }
            module::SECTION => self.sections.push(text(fields)),
            module::COMDAT => self.comdats.push(self.shelf.put(fields)),
            module::VARIABLE | module::FUNCTION | module::ALIAS | module::OLD_ALIAS => {
                self.symbols.push((*code, self.shelf.put(fields)));
            }
            module::IFUNC => return Err(unsupported("ifunc")),
            _ => {}
        }
        Ok(())
    }

    /// The module's blocks of one kind, other than functions.
    pub fn blocks(&self, id: u32) -> impl Iterator<Item = Span> {
        self.other_blocks.iter().copied().filter(move |span| span.id == id)
    }

    pub fn block(&self, id: u32) -> Option<Span> {
        self.blocks(id).next()
    }
}

/// A wrapper is its magic number, a version, and the offset and size of the bitcode.
fn unwrap(bytes: &[u8]) -> Option<&[u8]> {
    if !bytes.starts_with(WRAPPER_MAGIC) {
        return Some(bytes);
    }
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.get(4 * index..)?.first_chunk()?) as usize);
    bytes.get(word(2)?..)?.get(..word(3)?).filter(|inner| inner.starts_with(MAGIC))
}

/// LLVM will count the epoch up if it ever breaks with the format.
fn check_epoch(stream: &Stream, span: Span) -> Result<()> {
    const EPOCH: u32 = 2;
    stream.enter(span).each_record(|record| match (record.code, &*record.fields) {
        (EPOCH, [epoch]) if *epoch != 0 => Err(unsupported(format_args!("epoch {epoch} of bitcode"))),
        _ => Ok(()),
    })
}
