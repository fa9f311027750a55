//! The files of a program, and how they are read, verified and linked into one module.

mod layouts;

use std::borrow::Cow;
use std::cell::Cell;

use object::read::archive::ArchiveFile;
use warpsmith_ir::{self as ir, DataLayout, Function, Module, Symbol, limits};
use warpsmith_llvm::{LazyModule, ReadOptions};
use warpsmith_passes::link::Source;
use warpsmith_passes::{Driver, Level};

use self::layouts::OwnLayout;
use crate::backend::Family;
use crate::{Error, ErrorKind, Options};

/// LLVM IR as text or bitcode, or an `ar` archive of it.
#[derive(Clone, Debug)]
pub struct Input<'a> {
    pub(crate) name: Cow<'a, str>,
    pub(crate) bytes: &'a [u8],
    pub(crate) is_library: bool,
}

impl<'a> Input<'a> {
    /// A part of the program, all of which is compiled. `name` is what errors call it.
    pub fn module(name: impl Into<Cow<'a, str>>, bytes: &'a [u8]) -> Self {
        Self { name: name.into(), bytes, is_library: false }
    }

    /// A library such as libdevice. Only what the modules use is taken from it, and stays hidden in the output.
    pub fn library(name: impl Into<Cow<'a, str>>, bytes: &'a [u8]) -> Self {
        Self { is_library: true, ..Self::module(name, bytes) }
    }

    /// An archive's members, or else the input itself.
    pub(crate) fn members(&self, options: &Options) -> Result<Vec<Self>, Error> {
        let name = &self.name;
        if self.bytes.len() as u64 > limits::INPUT_BYTES {
            return Err(Error::input(format_args!("{name} is past the limit of {} bytes", limits::INPUT_BYTES)));
        }
        if self.bytes.starts_with(&object::archive::THIN_MAGIC) {
            return Err(Error::input(format_args!("{name} is a thin archive; name its members instead")));
        }
        if !self.bytes.starts_with(&object::archive::MAGIC) {
            return Ok(vec![self.clone()]);
        }
        let read = || {
            let mut code = Vec::new();
            for member in ArchiveFile::parse(self.bytes)?.members() {
                let member = member?;
                let member_name = String::from_utf8_lossy(member.name());
                let bytes = member.data(self.bytes)?;
                // An rlib holds rustc's own metadata beside the code.
                if warpsmith_llvm::is_bitcode(bytes)
                    || !options.bitcode_members_only && !member_name.starts_with("lib.rmeta")
                {
                    code.push(Self {
                        name: format!("{name}({member_name})").into(),
                        bytes,
                        is_library: self.is_library,
                    });
                }
            }
            object::Result::Ok(code)
        };
        read().map_err(|cause| Error::input(format_args!("{name} is a damaged archive: {cause}")))
    }

    /// Reads and verifies a whole module. Any but the `first` of a program is laid out as that one is.
    pub(crate) fn read(
        &self,
        options: &Options,
        first: Option<(&str, &Module)>,
        driver: &mut Driver,
    ) -> Result<Module, Error> {
        let stated = Cell::new(None);
        let layout = |triple: &str, layout: &str| layout_beside(options, first, triple, layout, &stated);
        let read = driver.timed("read", || {
            warpsmith_llvm::read(
                self.bytes,
                &ReadOptions {
                    keep_names: true,
                    keep_variables: options.keeps_variables(),
                    keep_alignments: options.common.level > Level::O0,
                    layout: &layout,
                },
            )
        });
        let module = read.map_err(|cause| Error::in_text(&cause, &self.name, self.bytes))?;
        driver.verify(&module).map_err(|cause| Error::in_module(&cause, &self.name, &module))?;
        self.check_version(options, &module)?;
        let blame = |cause| Error::in_module(&cause, &self.name, &module);
        if let Some(layout) = OwnLayout::check(&module, stated.take()).map_err(blame)? {
            module.functions().try_for_each(|body| layout.check_body(&module.types, body)).map_err(blame)?;
        }
        Ok(module)
    }

    /// Reads a library's symbols, and leaves its bodies for when they are needed.
    pub(crate) fn open(&self, options: &Options, first: (&str, &Module)) -> Result<Library<'a>, Error> {
        let stated = Cell::new(None);
        let layout = |triple: &str, layout: &str| layout_beside(options, Some(first), triple, layout, &stated);
        let opened = LazyModule::open(
            self.bytes,
            &ReadOptions {
                keep_names: false,
                keep_variables: options.keeps_variables(),
                keep_alignments: options.common.level > Level::O0,
                layout: &layout,
            },
        );
        let loaded = opened.and_then(|mut library| library.load_metadata().map(|()| library));
        let library = loaded.map_err(|cause| Error::in_text(&cause, &self.name, self.bytes))?;
        let blame = |cause| Error::in_module(&cause, &self.name, library.module());
        ir::verify_symbols(library.module()).map_err(blame)?;
        let own_layout = OwnLayout::check(library.module(), stated.take()).map_err(blame)?;
        Ok(Library { lazy: library, own_layout })
    }

    fn check_version(&self, options: &Options, module: &Module) -> Result<(), Error> {
        let Some(wanted) = options.nvvm_ir_version else { return Ok(()) };
        let major = |&version: &ir::Md| module.metadata_number(module.metadata.item(version, 0)?);
        match module.metadata.named("nvvmir.version").iter().filter_map(major).find(|&major| major != wanted) {
            Some(major) => Err(Error::new(
                ErrorKind::Version,
                format_args!("{} is NVVM IR {major}, and version {wanted} is needed", self.name),
            )),
            None => Ok(()),
        }
    }
}

/// The layout to read a module with. One that it states for itself, if it is not the first, goes to `stated`.
fn layout_beside(
    options: &Options,
    first: Option<(&str, &Module)>,
    triple: &str,
    layout: &str,
    stated: &Cell<Option<DataLayout>>,
) -> ir::Result<DataLayout> {
    let Some((name, first)) = first else { return options.layout_for(triple, layout) };
    let linked = first.types.layout();
    let theirs = &first.triple;
    let is_stated = !triple.is_empty() && !theirs.is_empty() && options.triple.is_none();
    ir::ensure!(
        !is_stated || Family::of_triple(triple) == Family::of_triple(theirs),
        "it is for `{triple}`, and {name} is for `{theirs}`"
    );
    let [stated_bits, bits] = [&DataLayout::parse(layout)?, linked].map(|layout| layout.pointer(0).bits);
    ir::ensure!(
        layout.is_empty() || stated_bits == bits,
        "its pointers have {stated_bits} bits, and those of {name} have {bits}"
    );
    if !layout.is_empty() {
        stated.set(Some(options.layout_for(theirs, layout)?));
    }
    Ok(linked.clone())
}

pub(crate) struct Library<'a> {
    lazy: LazyModule<'a>,
    own_layout: Option<OwnLayout>,
}

impl Source for Library<'_> {
    fn module(&self) -> &Module {
        self.lazy.module()
    }

    fn take_body(&mut self, function: Symbol) -> ir::Result<Option<Box<Function>>> {
        self.lazy.load(function)?;
        let module = self.lazy.module_mut();
        let body = module.bodies[function].take();
        let verified = body.iter().try_for_each(|body| {
            ir::verify_function(module, body)?;
            self.own_layout.as_ref().map_or(Ok(()), |layout| layout.check_body(&module.types, body))
        });
        verified.map_err(|cause| ir::error!("in {}: {cause}", module.display(function))).map(|()| body)
    }
}
