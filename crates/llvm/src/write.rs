//! The bitcode writer: the same module that the printer spells, in records that LLVM 22 and our reader take.
//!
//! A file lists its types, attributes, constants and metadata before the code that uses them, and one sequence of numbers
//! runs through symbols, constants and instructions. So everything is written twice. The first time only fills the tables,
//! and its bytes are thrown away.

mod attributes;
mod constants;
mod function;
mod instruction;
mod metadata;
mod stream;
mod symbols;
mod types;

use warpsmith_ir::{Module, SecondaryMap, Symbol};

use self::constants::Constant;
use self::stream::{Stream, chars};
use crate::bitcode::codes::{block, module};
use crate::export;
use crate::export::{Declaration, Listed};
use crate::print::names::printed_order;

/// From this version on, the names of symbols are in a string table.
const MODULE_VERSION: u64 = 2;

pub fn write_module(module: &Module) -> Vec<u8> {
    let mut writer = Writer::new(module);
    writer.fill_tables();
    writer.stream = Stream::with_magic();
    writer.string_table.clear();
    writer.file();
    writer.stream.into_bytes()
}

/// A value, before the sizes of the tables are known.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ValueId {
    Symbol(Symbol),
    Declaration(usize),
    Constant(usize),
    /// A parameter or instruction, counted from the function's first.
    Local(usize),
}

struct Writer<'m> {
    module: &'m Module,
    stream: Stream,
    string_table: Vec<u8>,
    symbols: Vec<Symbol>,
    symbol_numbers: SecondaryMap<Symbol, usize>,
    declarations: Listed<Declaration>,
    constants: Listed<Constant>,
    types: types::Table,
    attributes: attributes::Table,
    metadata: metadata::Table<'m>,
    sections: Listed<&'m str>,
    comdats: Listed<u32>,
}

impl<'m> Writer<'m> {
    fn new(module: &'m Module) -> Self {
        let symbols = printed_order(module);
        let mut symbol_numbers = SecondaryMap::new();
        for (number, &symbol) in symbols.iter().enumerate() {
            symbol_numbers[symbol] = number;
        }
        Self {
            module,
            stream: Stream::default(),
            string_table: Vec::new(),
            symbols,
            symbol_numbers,
            declarations: Listed::default(),
            constants: Listed::default(),
            types: types::Table::new(module),
            attributes: attributes::Table::default(),
            metadata: metadata::Table::default(),
            sections: Listed::default(),
            comdats: Listed::default(),
        }
    }

    /// Each part comes before those that it can add to.
    fn fill_tables(&mut self) {
        self.function_blocks();
        self.metadata_blocks();
        self.symbol_records();
        self.attribute_blocks();
    }

    fn file(&mut self) {
        self.block(block::IDENTIFICATION, |writer| {
            writer.stream.record(1, &chars("warpsmith"));
            writer.stream.record(2, &[0]);
        });
        self.block(block::MODULE, |writer| {
            writer.stream.record(module::VERSION, &[MODULE_VERSION]);
            writer.type_block();
            writer.attribute_blocks();
            writer.header();
            writer.symbol_records();
            writer.constant_block();
            writer.metadata_blocks();
            writer.scope_block();
            writer.function_blocks();
        });
        self.block(block::STRING_TABLE, |writer| writer.stream.blob_record(1, &[], &writer.string_table));
    }

    fn header(&mut self) {
        let texts = [
            (module::TRIPLE, &*export::triple(self.module)),
            (module::LAYOUT, self.module.types.layout().text()),
            (module::ASSEMBLY, &self.module.assembly),
            (module::SOURCE_NAME, &self.module.source_name),
        ];
        for (code, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            self.stream.record(code, &chars(text));
        }
        for section in &self.sections.items {
            self.stream.record(module::SECTION, &chars(section));
        }
    }

    fn block(&mut self, id: u32, contents: impl FnOnce(&mut Self)) {
        let block = self.stream.enter(id);
        contents(self);
        self.stream.leave(block);
    }

    fn number(&self, value: ValueId) -> u64 {
        let first_declaration = self.symbols.len();
        let first_constant = first_declaration + self.declarations.items.len();
        let number = match value {
            ValueId::Symbol(symbol) => self.symbol_numbers[symbol],
            ValueId::Declaration(index) => first_declaration + index,
            ValueId::Constant(index) => first_constant + index,
            ValueId::Local(index) => first_constant + self.constants.items.len() + index,
        };
        number as u64
    }
}

/// With the sign in the lowest bit. The most negative number becomes minus zero.
fn signed(number: i64) -> u64 {
    number.unsigned_abs() << 1 | u64::from(number < 0)
}
