//! Readers, a printer and a bitcode writer for LLVM IR.
//!
//! The text reader and the bitcode reader know only their syntax. Both build through one upgrade layer, which turns
//! every dialect since LLVM 3.8 into the one form that the IR has. They never fold, and they guarantee only that ids
//! are in range: [`warpsmith_ir::verify`] checks the rest.
//!
//! ```
//! use warpsmith_ir::DataLayout;
//! use warpsmith_llvm::{ReadOptions, print_module, read};
//!
//! let options = ReadOptions { keep_names: true, keep_variables: false, keep_alignments: true, layout: &|_triple, layout| Ok(DataLayout::parse(layout)?) };
//! let module = read(b"define i32 @get(i32* %p) { %x = load i32, i32* %p  ret i32 %x }", &options)?;
//! assert!(print_module(&module).contains("%x = load i32, ptr %p, align 4"));
//! # Ok::<(), warpsmith_ir::Error>(())
//! ```

mod bitcode;
mod entities;
mod export;
mod print;
mod spelling;
mod text;
mod upgrade;
mod write;

use warpsmith_ir::{DataLayout, Module, Result, Symbol, ensure, limits};

pub use crate::bitcode::is_bitcode;
pub use crate::print::{print_function, print_function_steadily, print_instruction, print_module, steady_labels};
pub use crate::write::write_module;

#[derive(Clone, Copy)]
pub struct ReadOptions<'a> {
    /// Whether to keep the names of values, blocks and struct types, which only the printer needs.
    pub keep_names: bool,
    /// Whether to keep the records that say where source variables are. They would hinder the optimizer.
    pub keep_variables: bool,
    /// Whether the `align` bundles of assumptions become tests of an address, which only the optimizer reads.
    pub keep_alignments: bool,
    /// Chooses the layout, given the module's own triple and layout string; either may be empty.
    /// It is called once, before any type is laid out.
    pub layout: &'a dyn Fn(&str, &str) -> Result<DataLayout>,
}

/// Reads a whole module, text or bitcode. An error in text has a byte offset.
pub fn read(bytes: &[u8], options: &ReadOptions) -> Result<Module> {
    let mut module = LazyModule::open(bytes, options)?;
    module.load_all()?;
    Ok(module.into_module())
}

/// A module whose symbols are known, and whose bodies are decoded on request. Text is read whole at once.
///
/// Loading may add types, constants, metadata and declarations of intrinsics to the module.
pub struct LazyModule<'a>(Source<'a>);

enum Source<'a> {
    Text(Box<Module>),
    Bitcode(Box<bitcode::Reader<'a>>),
}

impl<'a> LazyModule<'a> {
    pub fn open(bytes: &'a [u8], options: &ReadOptions) -> Result<Self> {
        ensure!(bytes.len() as u64 <= limits::INPUT_BYTES, "the input is past the limit of 1 GiB");
        Ok(Self(if is_bitcode(bytes) {
            Source::Bitcode(Box::new(bitcode::Reader::open(bytes, options)?))
        } else {
            warpsmith_ir::refuse_utf16(bytes).map_err(|cause| warpsmith_ir::error!("{cause}"))?;
            Source::Text(Box::new(text::read(bytes, options)?))
        }))
    }

    pub fn module(&self) -> &Module {
        match &self.0 {
            Source::Text(module) => module,
            Source::Bitcode(reader) => reader.module(),
        }
    }

    pub fn module_mut(&mut self) -> &mut Module {
        match &mut self.0 {
            Source::Text(module) => module,
            Source::Bitcode(reader) => reader.module_mut(),
        }
    }

    /// Puts a function's body into the module. Does nothing for any other symbol, or a second time.
    pub fn load(&mut self, symbol: Symbol) -> Result<()> {
        match &mut self.0 {
            Source::Text(_) => Ok(()),
            Source::Bitcode(reader) => reader.load(symbol),
        }
    }

    /// Loads the named metadata and the attachments of declarations, and applies `!nvvm.annotations`.
    pub fn load_metadata(&mut self) -> Result<()> {
        match &mut self.0 {
            Source::Text(_) => Ok(()),
            Source::Bitcode(reader) => reader.load_metadata(),
        }
    }

    /// Loads the metadata, and every body that has not been loaded.
    pub fn load_all(&mut self) -> Result<()> {
        self.load_metadata()?;
        self.module().symbols.keys().try_for_each(|symbol| self.load(symbol))
    }

    /// The module with what has been loaded so far.
    pub fn into_module(self) -> Module {
        match self.0 {
            Source::Text(module) => *module,
            Source::Bitcode(reader) => reader.into_module(),
        }
    }
}
