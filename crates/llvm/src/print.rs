//! The printer: the IR as text that LLVM 22 reads, and that our reader turns back into the same IR.
//!
//! Types, attribute groups, metadata and the declarations of generic intrinsics are numbered or listed as they are
//! first printed, so the text has only what is used and does not depend on the history of the tables.

/// Appends formatted text to a printer.
macro_rules! put {
    ($printer:expr, $($format:tt)*) => {{
        let text = format_args!($($format)*);
        std::fmt::Write::write_fmt(&mut $printer.out, text).expect("a string takes any text")
    }};
}

mod attributes;
mod call;
mod constants;
mod entities;
mod instruction;
mod metadata;
pub mod names;
mod symbols;
mod types;

use rustc_hash::FxHashMap;
use warpsmith_ir::{AttrSet, Function, Location, Md, Module, Value};

use self::names::{Locals, Quoted, SymbolNames};
use crate::export;
use crate::export::{Declaration, Listed};

pub fn print_module(module: &Module) -> String {
    let mut printer = Printer::new(module, SymbolNames::unique(module));
    printer.structs.literal = export::literal_structs(module);
    printer.symbols();
    printer.intrinsic_declarations();
    printer.attribute_groups();
    printer.metadata();
    // The header lists the types and comdats that the rest has turned out to use.
    let rest = std::mem::take(&mut printer.out);
    printer.header();
    printer.out + &rest
}

/// One definition, without the attribute groups and metadata that it refers to.
pub fn print_function(module: &Module, function: &Function) -> String {
    let mut printer = Printer::new(module, SymbolNames::as_given(module));
    printer.function(function.symbol, Some(function));
    printer.out
}

/// One definition without metadata, in which a line changes only if its instruction does.
pub fn print_function_steadily(module: &Module, function: &Function) -> String {
    let mut printer = Printer::new(module, SymbolNames::as_given(module));
    printer.is_brief = true;
    printer.labels_by_id = true;
    printer.function(function.symbol, Some(function));
    printer.out
}

/// The label of each block in that text.
pub fn steady_labels(function: &Function) -> Vec<String> {
    let locals = Locals::by_id(function);
    function.blocks().map(|block| locals.blocks[block].to_string()).collect()
}

/// One line without metadata, for a message. The function need not be valid.
pub fn print_instruction(module: &Module, function: &Function, value: Value) -> String {
    let mut printer = Printer::new(module, SymbolNames::as_given(module));
    printer.is_brief = true;
    printer.instruction(&Locals::of(function), value);
    printer.out
}

struct Printer<'m> {
    module: &'m Module,
    out: String,
    /// Whether to keep to one line, and leave out what refers to other lines.
    is_brief: bool,
    labels_by_id: bool,
    symbol_names: SymbolNames,
    structs: types::Structs,
    comdats: Listed<u32>,
    groups: Listed<&'m AttrSet>,
    intrinsics: Listed<Declaration>,
    nodes: Listed<metadata::Numbered>,
    locations: FxHashMap<Location, Md>,
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module, symbol_names: SymbolNames) -> Self {
        Self {
            module,
            out: String::new(),
            is_brief: false,
            labels_by_id: false,
            symbol_names,
            structs: Default::default(),
            comdats: Listed::default(),
            groups: Listed::default(),
            intrinsics: Listed::default(),
            nodes: Listed::default(),
            locations: FxHashMap::default(),
        }
    }

    fn header(&mut self) {
        let module = self.module;
        let triple = export::triple(module);
        let lines = [
            ("source_filename", &*module.source_name),
            ("target datalayout", module.types.layout().text()),
            ("target triple", &*triple),
        ];
        for (key, text) in lines.into_iter().filter(|&(_, text)| !text.is_empty()) {
            put!(self, "{key} = {}\n", Quoted(text.as_bytes()));
        }
        for line in module.assembly.split_terminator('\n') {
            put!(self, "module asm {}\n", Quoted(line.as_bytes()));
        }
        self.struct_definitions();
        self.comdat_definitions();
    }

    fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    /// A word and a space, if the condition holds.
    fn word_if(&mut self, condition: bool, word: &str) {
        if condition {
            put!(self, "{word} ");
        }
    }

    fn separated<T>(&mut self, items: impl IntoIterator<Item = T>, mut print: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            self.text(if index == 0 { "" } else { ", " });
            print(self, item);
        }
    }
}
