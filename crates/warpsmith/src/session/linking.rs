//! The start of a session: the inputs become one verified module.

use std::path::Path;

use warpsmith_amdgcn::Amdgcn;
use warpsmith_ir::{Module, SecondaryMap, Symbol};
use warpsmith_passes::Driver;
use warpsmith_passes::link::{self, Linker, Source};

use super::{PRINTER, Session, blame};
use crate::backend::{Backend, Family, with_backend};
use crate::{Error, Input, Options, libdevice, rocm};

/// What becomes of the definitions that linking adds to the first module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linking {
    /// For a compile: those of libraries are folded for the target and hidden.
    ForTarget,
    Visible,
    Internalized,
}

impl<'a> Session<'a> {
    pub fn link(inputs: &[Input], options: &'a Options, linking: Linking) -> Result<Self, Error> {
        options.check_pass_names()?;
        let members = inputs.iter().map(|input| input.members(options)).collect::<Result<Vec<_>, _>>()?;
        let (libraries, modules): (Vec<&Input>, Vec<&Input>) =
            members.iter().flatten().partition(|input| input.is_library);
        let (first, others) = modules.split_first().ok_or_else(|| Error::input("there is no module to compile"))?;
        let mut driver = Driver::new(&options.debugging, PRINTER);
        driver.level = options.common.level;
        driver.jobs = options.jobs;
        let mut module = first.read(options, None, &mut driver)?;
        module.triple = options.triple_for(&module.triple).to_owned();
        let inputs = vec![first.name.to_string()];
        let origins = SecondaryMap::new();
        let mut session = Self {
            options,
            module,
            driver,
            is_prepared: false,
            is_lowered: false,
            lacks_libdevice: false,
            inputs,
            origins,
        };
        if !others.is_empty()
            || !libraries.is_empty()
            || wants_libdevice(&session.module, options)
            || wants_rocm(&session.module, options)
        {
            session = session.join(others, &libraries, linking)?;
        }
        if options.strip_debug {
            session.module.strip_debug_info();
        }
        Ok(session)
    }

    fn join(mut self, modules: &[&Input], libraries: &[&Input], linking: Linking) -> Result<Self, Error> {
        let options = self.options;
        let driver = &mut self.driver;
        let mut linker = Linker::new(self.inputs.remove(0), self.module);
        let mut hidden = Vec::new();
        for input in modules {
            let module = input.read(options, Some((&linker.inputs[0], &linker.module)), driver)?;
            let defined = driver.timed("link", || linker.add(input.name.to_string(), module)).map_err(Error::input)?;
            hidden.extend(defined.into_iter().filter(|_| linking == Linking::Internalized));
        }
        let mut imported = driver.timed("link", || import(&mut linker, libraries, options, linking))?;
        if wants_libdevice(&linker.module, options) {
            let found = driver.timed("link", || import_libdevice(&mut linker, options, linking))?;
            self.lacks_libdevice = found.is_none();
            imported.extend(found.into_iter().flatten());
        }
        if wants_rocm(&linker.module, options) {
            imported.extend(driver.timed("link", || import_rocm(&mut linker, options, linking))?);
        }
        linker
            .drop_missing_results()
            .map_err(|cause| blame(&cause, &linker.module, &linker.inputs, &linker.origins))?;
        hidden.extend(imported.into_iter().filter(|_| linking != Linking::Visible));
        link::internalize(&mut linker.module, hidden);
        let Linker { module, inputs, origins, .. } = linker;
        Ok(Self { module, inputs, origins, ..self })
    }

    /// Fails if libdevice was not found, and is still called.
    pub fn require_libdevice(&self) -> Result<(), Error> {
        if self.lacks_libdevice {
            libdevice::refuse_calls(&self.module).map_err(|cause| self.explain(&cause))
        } else {
            Ok(())
        }
    }
}

fn wants_libdevice(module: &Module, options: &Options) -> bool {
    let is_for_nvidia = || Family::of_triple(&module.triple).is_none_or(|family| family == Family::Nvptx);
    options.libdevice_places.is_some() && is_for_nvidia() && libdevice::is_wanted(module)
}

fn import_libdevice(linker: &mut Linker, options: &Options, linking: Linking) -> Result<Option<Vec<Symbol>>, Error> {
    let Some(path) = libdevice::find(options.libdevice_places.as_deref().unwrap_or_default()) else { return Ok(None) };
    import(linker, &[&Input::library(path.display().to_string(), &read(&path)?)], options, linking).map(Some)
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|cause| Error::input(format_args!("cannot read {}: {cause}", path.display())))
}

fn wants_rocm(module: &Module, options: &Options) -> bool {
    options.libdevice_places.is_some()
        && Family::of_triple(&module.triple) == Some(Family::Amdgcn)
        && rocm::is_wanted(module)
}

/// Where they are not found, the calls stay external.
fn import_rocm(linker: &mut Linker, options: &Options, linking: Linking) -> Result<Vec<Symbol>, Error> {
    let Some([math, services]) = rocm::find(options.libdevice_places.as_deref().unwrap_or_default()) else {
        return Ok(Vec::new());
    };
    let settings = <Amdgcn as Backend>::for_module(&linker.module, options)?.device_library_settings();
    let files = [read(&math)?, read(&services)?];
    let libraries = [
        Input::library(math.display().to_string(), &files[0]),
        Input::library(services.display().to_string(), &files[1]),
        Input::library("the device libraries' settings", settings.as_bytes()),
    ];
    import(linker, &libraries.each_ref(), options, linking)
}

fn import(
    linker: &mut Linker,
    libraries: &[&Input],
    options: &Options,
    linking: Linking,
) -> Result<Vec<Symbol>, Error> {
    // Clients add libdevice to every program, and its symbols take longer to read than a small kernel to compile.
    if libraries.is_empty() || !linker.lacks_definitions(&options.roots) {
        return Ok(Vec::new());
    }
    let mut sources = Vec::<(String, Box<dyn Source>)>::new();
    for library in libraries {
        sources.push((library.name.to_string(), Box::new(library.open(options, (&linker.inputs[0], &linker.module))?)));
    }
    let imported = match Family::of_triple(&linker.module.triple).filter(|_| linking == Linking::ForTarget) {
        Some(family) => with_backend!(family, B => {
            let target = B::for_module(&linker.module, options)?;
            linker.import(sources, &options.roots, &|module, function| target.prepare_import(module, function))
        }),
        None => linker.import(sources, &options.roots, &|_, _| Ok(())),
    };
    imported.map_err(|cause| match cause.symbol {
        Some(_) => blame(&cause, &linker.module, &linker.inputs, &linker.origins),
        None => Error::input(cause),
    })
}
