//! The reader of LLVM's text: one pass of recursive descent, straight over the bytes.
//!
//! There are no tokens and no syntax tree. What may be used before it is defined gets its id when first mentioned:
//! values, blocks, symbols and metadata. Attribute groups are merged in at the end, and a named type is parsed when
//! first used.

mod attributes;
mod call;
mod constants;
mod cursor;
mod entities;
mod function;
mod instruction;
mod literals;
mod metadata;
mod names;
mod outline;
mod symbols;
mod types;

use warpsmith_ir::{Error, Module, Result, Type, ensure, error, limits};

use self::cursor::Cursor;
use self::outline::Outline;
use crate::ReadOptions;
use crate::upgrade::{Body, Terms, Upgrader};

struct Parser<'a> {
    text: Cursor<'a>,
    keep_names: bool,
    upgrader: Upgrader,
    body: Body,
    terms: Terms,
    /// How many types, constants and metadata nodes enclose the one being parsed. They share one stack, so one count.
    depth: u32,
    types: types::State<'a>,
    attributes: attributes::State,
    symbols: symbols::State<'a>,
    locals: function::State<'a>,
    calls: call::State<'a>,
    metadata: metadata::State,
}

pub fn read(bytes: &[u8], options: &ReadOptions) -> Result<Module> {
    let text = Cursor::new(bytes);
    let outline = Outline::of(text);
    let mut parser = Parser {
        text,
        keep_names: options.keep_names,
        upgrader: Upgrader::new(&outline.triple, &outline.layout, options)?,
        body: Body::default(),
        terms: Terms::default(),
        depth: 0,
        types: Default::default(),
        attributes: Default::default(),
        symbols: Default::default(),
        locals: Default::default(),
        calls: Default::default(),
        metadata: Default::default(),
    };
    parser.reserve_symbols(&outline)?;
    while !parser.text.at_end() {
        let start = parser.text.offset();
        parser.entity(&outline).map_err(|error| error.at_offset(start))?;
    }
    parser.finish_symbols()?;
    parser.finish_attributes()?;
    parser.finish_metadata()?;
    Ok(parser.upgrader.module)
}

impl Parser<'_> {
    fn entity(&mut self, outline: &Outline) -> Result<()> {
        match self.text.peek() {
            b'!' => return self.metadata_definition(),
            b'@' => return self.variable_or_alias(),
            b'%' => return self.type_definition(),
            b'$' => return self.comdat_definition(),
            // An entry of a ThinLTO summary.
            b'^' => {
                self.text.skip_line();
                return Ok(());
            }
            _ => {}
        }
        let start = self.text;
        let module = &mut self.upgrader.module;
        match self.text.word() {
            b"define" => self.function(true)?,
            b"declare" => self.function(false)?,
            b"attributes" => self.attribute_group()?,
            b"target" => {
                let known = if self.text.eat_word("triple") {
                    &outline.triple
                } else {
                    self.text.expect_word("datalayout")?;
                    &outline.layout
                };
                self.text.expect(b'=')?;
                let is_overridden = self.text.offset() < outline.last_target_line;
                ensure!(self.text.text()? == *known || is_overridden, "`target` must have a line to itself");
            }
            b"source_filename" => {
                self.text.expect(b'=')?;
                module.source_name = self.text.text()?.into();
            }
            b"module" => {
                self.text.expect_word("asm")?;
                module.assembly += &self.text.text()?;
                module.assembly.push('\n');
            }
            b"uselistorder" | b"uselistorder_bb" => self.text.skip_line(),
            _ => return Err(start.expected("a definition or declaration")),
        }
        Ok(())
    }

    /// Parses something one level further in, unless more than `limit` levels enclose it.
    #[inline]
    fn nested<T>(&mut self, what: &str, limit: u32, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > limit {
            return Err(self.too_deep(what));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    #[cold]
    #[inline(never)]
    fn too_deep(&self, what: &str) -> Error {
        error!("{what} nest more than {} levels deep", limits::NESTING).at_offset(self.text.offset())
    }

    /// Parses items separated by commas, up to and including the closing bracket.
    #[inline]
    fn list(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.text.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.text.eat(b',') {
                return self.text.expect(close);
            }
        }
    }

    #[inline]
    fn parenthesized<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.text.expect(b'(')?;
        let parsed = parse(self)?;
        self.text.expect(b')')?;
        Ok(parsed)
    }

    #[cold]
    fn mismatch(&self, what: impl std::fmt::Display, found: Type, written: Type, offset: usize) -> Error {
        let types = &self.upgrader.module.types;
        error!("{what} has type {}, not {}", types.display(found), types.display(written)).at_offset(offset)
    }
}
