//! The reader of LLVM's bitcode.
//!
//! Every block says how long it is, so opening a module only notes where its blocks are and decodes its symbols. A
//! type is resolved when first used, a body when it is asked for, and metadata when a body or the caller needs it;
//! even then only the nodes that something reaches are built.

mod attributes;
mod call;
pub mod codes;
mod constants;
mod contents;
mod entities;
mod function;
mod instruction;
mod metadata;
mod stream;
mod symbols;
mod types;

use warpsmith_ir::{DataLayout, Error, Module, Result, SecondaryMap, Symbol, Type, bail, error};

use self::contents::Contents;
pub use self::contents::is_bitcode;
use self::stream::{Record, Span, Stream};
use crate::ReadOptions;
use crate::upgrade::{Body, Terms, Upgrader};

pub struct Reader<'a> {
    stream: Stream<'a>,
    keep_names: bool,
    /// From the layout that the file was written for, which need not be the one that it is read with.
    alloca_space: u32,
    upgrader: Upgrader,
    body: Body,
    /// By value number: the symbols, the module's constants, and those of the function being read.
    terms: Terms,
    types: types::Table,
    attributes: attributes::Table,
    metadata: metadata::Table<'a>,
    locals: function::State,
    calls: call::State,
    scope_names: Vec<String>,
    /// The bodies not loaded yet.
    bodies: SecondaryMap<Symbol, Option<Span>>,
    budget: Budget,
}

/// How many more bytes of text may be copied. Many records can share one long string, and each gets its own copy.
struct Budget(usize);

impl Budget {
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| malformed("its names are far longer than the file"))?;
        Ok(())
    }
}

#[cold]
#[inline(never)]
fn malformed(cause: impl std::fmt::Display) -> Error {
    error!("malformed bitcode: {cause}")
}

impl<'a> Reader<'a> {
    pub fn open(bytes: &'a [u8], options: &ReadOptions) -> Result<Self> {
        let (stream, mut contents) = Contents::of(bytes)?;
        let written = DataLayout::parse(&contents.layout).unwrap_or_default();
        let mut upgrader = Upgrader::new(&contents.triple, &contents.layout, options)?;
        upgrader.module.source_name = std::mem::take(&mut contents.source_name);
        upgrader.module.assembly = std::mem::take(&mut contents.assembly);
        let mut reader = Self {
            keep_names: options.keep_names,
            alloca_space: written.alloca_space,
            upgrader,
            body: Body::default(),
            terms: Terms::default(),
            types: types::Table::read(&stream, contents.block(codes::block::TYPES), options.keep_names)?,
            attributes: Default::default(),
            metadata: metadata::Table::new(&contents),
            locals: Default::default(),
            calls: call::State::new(stream.strings(contents.block(codes::block::BUNDLE_TAGS))?),
            scope_names: stream.strings(contents.block(codes::block::SCOPE_NAMES))?,
            bodies: SecondaryMap::new(),
            budget: Budget(bytes.len().saturating_mul(64).max(1 << 20)),
            stream,
        };
        reader.read_attributes(&contents)?;
        reader.read_symbols(&contents, written.program_space)?;
        Ok(reader)
    }

    pub fn module(&self) -> &Module {
        &self.upgrader.module
    }

    pub fn module_mut(&mut self) -> &mut Module {
        &mut self.upgrader.module
    }

    pub fn into_module(self) -> Module {
        self.upgrader.module
    }

    pub fn load(&mut self, symbol: Symbol) -> Result<()> {
        let is_wanted = self.module().symbols[symbol].prototype().is_some_and(|prototype| prototype.defined);
        let Some(span) = self.bodies[symbol].filter(|_| is_wanted) else { return Ok(()) };
        match self.read_function(symbol, span) {
            Ok(function) => (self.upgrader.module.bodies[symbol], self.bodies[symbol]) = (Some(function), None),
            Err(error) => bail!("in {}: {error}", self.module().display(symbol)),
        }
        Ok(())
    }

    /// Calls `visit` for each record of a block, and skips the blocks inside it.
    fn each_record(&mut self, span: Span, mut visit: impl FnMut(&mut Self, &Record<'a>) -> Result<()>) -> Result<()> {
        self.stream.enter(span).each_record(|record| visit(self, record))
    }

    #[inline]
    fn ty(&mut self, id: u64) -> Result<Type> {
        self.types.get(id, &mut self.upgrader.module.types)
    }
}
