//! One program on its way through the compiler: read, link, choose the target, run passes, write.

use std::any::TypeId;

use warpsmith_ir::{self as ir, DataLayout, Module, SecondaryMap, Symbol};
use warpsmith_passes::link::{self, Linker, Source};
use warpsmith_passes::lower::portable;
use warpsmith_passes::{Debugging, Driver, Level, Optimizer, Pass, Printer};

use crate::backend::{self, Backend, Family, with_backend};
use crate::{Emit, Error, Input, Options, Output};

pub(crate) const PRINTER: Printer =
    Printer { module: warpsmith_llvm::print_module, function: warpsmith_llvm::print_function };

pub(crate) struct Session<'a> {
    pub options: &'a Options,
    pub module: Module,
    driver: Driver<'a>,
    /// What errors call each input, and the one that each symbol came from.
    inputs: Vec<String>,
    origins: SecondaryMap<Symbol, u32>,
}

/// What becomes of the definitions that linking adds to the first module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linking {
    /// For a compile: those of libraries are folded for the target and hidden.
    ForTarget,
    Visible,
    Internalized,
}

impl Options {
    pub(crate) fn name(&self) -> &str {
        self.input_name.as_deref().unwrap_or("<input>")
    }

    /// The triple to compile for: the flag's, or the module's unless the processor says otherwise.
    fn triple_for<'a>(&'a self, own: &'a str) -> &'a str {
        match (&self.triple, &self.arch) {
            (Some(triple), _) => triple,
            (None, Some(arch)) if own.is_empty() => Family::of_arch(arch).map_or(own, |found| found.1),
            _ => own,
        }
    }

    pub(crate) fn layout_for(&self, own_triple: &str, own_layout: &str) -> ir::Result<DataLayout> {
        let triple = self.triple_for(own_triple);
        if let Some(family) = Family::of_triple(triple) {
            return with_backend!(family, B => B::data_layout(triple, own_layout, self));
        }
        Ok(DataLayout::parse(own_layout)?)
    }

    /// Every pass that a debugging flag names must exist, and one that is switched off must be optional.
    fn check_pass_names(&self) -> Result<(), Error> {
        let debugging = &self.debugging;
        for name in debugging
            .print_before
            .iter()
            .chain(&debugging.print_after)
            .chain(&debugging.stop_after)
            .chain(&debugging.disabled)
        {
            let required = backend::is_required(name).ok_or_else(|| unknown_pass(name))?;
            if required && debugging.disabled.contains(name) {
                return Err(Error::usage(format_args!(
                    "`{name}` cannot be switched off: the code is not right without it"
                )));
            }
        }
        Ok(())
    }
}

pub(crate) fn unknown_pass(name: &str) -> Error {
    Error::usage(format_args!("there is no pass `{name}`; `warpsmith llc -print-pipeline-passes` lists them"))
}

impl<'a> Session<'a> {
    /// Reads and verifies one module.
    #[cfg(test)]
    pub fn open(input: &[u8], options: &'a Options) -> Result<Self, Error> {
        Self::link(&[Input::module(options.name(), input)], options, Linking::Visible)
    }

    pub fn link(inputs: &[Input], options: &'a Options, linking: Linking) -> Result<Self, Error> {
        options.check_pass_names()?;
        let members = inputs.iter().map(Input::members).collect::<Result<Vec<_>, _>>()?;
        let (libraries, modules): (Vec<&Input>, Vec<&Input>) =
            members.iter().flatten().partition(|input| input.is_library);
        let (first, others) = modules.split_first().ok_or_else(|| Error::input("there is no module to compile"))?;
        let mut driver = Driver::new(&options.debugging, PRINTER);
        driver.level = options.level;
        let mut module = first.read(options, None, &mut driver)?;
        module.triple = options.triple_for(&module.triple).to_owned();
        if others.is_empty() && libraries.is_empty() {
            return Ok(Self {
                options,
                module,
                driver,
                inputs: vec![first.name.to_string()],
                origins: SecondaryMap::new(),
            });
        }

        let (mut linker, mut hidden) = (Linker::new(first.name.to_string(), module), Vec::new());
        for input in others {
            let module = input.read(options, Some((&first.name, &linker.module)), &mut driver)?;
            let defined = driver.timed("link", || linker.add(input.name.to_string(), module)).map_err(Error::input)?;
            hidden.extend(defined.into_iter().filter(|_| linking == Linking::Internalized));
        }
        let imported = driver.timed("link", || import(&mut linker, &libraries, options, linking))?;
        hidden.extend(imported.into_iter().filter(|_| linking != Linking::Visible));
        link::internalize(&mut linker.module, hidden);
        let Linker { module, inputs, origins, .. } = linker;
        Ok(Self { options, module, driver, inputs, origins })
    }

    pub fn debugging(&self) -> &Debugging {
        &self.options.debugging
    }

    pub fn explain(&self, cause: &ir::Error) -> Error {
        blame(cause, &self.module, &self.inputs, &self.origins).with_log(self.driver.log())
    }

    /// The target of the module's triple. A module with neither a triple nor a processor is for NVPTX.
    pub fn family(&self) -> Result<Family, Error> {
        let triple = &self.module.triple;
        let family = if triple.is_empty() { Some(Family::Nvptx) } else { Family::of_triple(triple) };
        family.ok_or_else(|| {
            self.explain(&ir::error!("the module is for `{triple}`, which is not a target of warpsmith"))
        })
    }

    pub fn target<B: Backend>(&self) -> Result<B, Error> {
        let triple = &self.module.triple;
        if !with_backend!(self.family()?, Own => TypeId::of::<Own>() == TypeId::of::<B>()) {
            return Err(self.explain(&ir::error!("this command does not take a module for `{triple}`")));
        }
        B::for_module(&self.module, self.options)
    }

    /// Returns false if `-stop-after` cut the passes short.
    pub fn run<B: Backend>(&mut self, target: &B, passes: &[&Pass<B>]) -> Result<bool, Error> {
        self.driver.run(&mut self.module, target, passes).map_err(|cause| self.explain(&cause))
    }

    /// Runs passes outside a pipeline. They may assume that every block is reachable.
    pub fn run_alone<B: Backend>(&mut self, passes: &[&Pass<B>]) -> Result<(), Error> {
        self.module.bodies.values_mut().flatten().for_each(|function| _ = function.remove_unreachable_blocks());
        self.run(&self.target()?, passes)?;
        portable::run(&mut self.module);
        Ok(())
    }

    /// The passes before selection, at the options' level.
    pub fn lowering<B: Backend>(&self) -> Vec<&'static Pass<B>> {
        B::PIPELINE.iter().filter(|pass| pass.runs_at(self.options.level)).collect()
    }

    /// The optimizer's passes at a level, with what the target adds at its start.
    pub fn optimization<B: Backend>(level: Level) -> impl Iterator<Item = &'static Pass<B>> {
        B::OPTIMIZER_START.iter().chain(Optimizer::PIPELINE).filter(move |pass| pass.runs_at(level))
    }

    /// Every pass of a whole compile before selection.
    pub fn pipeline<B: Backend>(&self) -> Vec<&'static Pass<B>> {
        Self::optimization(self.options.level).chain(self.lowering()).collect()
    }

    /// Optimizes, and generates code.
    pub fn compile(&mut self) -> Result<Output, Error> {
        with_backend!(self.family()?, B => self.generate_for::<B>(Self::optimization(self.options.level).collect()))
    }

    pub fn generate_code(&mut self) -> Result<Output, Error> {
        with_backend!(self.family()?, B => self.generate_for::<B>(Vec::new()))
    }

    fn generate_for<B: Backend>(&mut self, optimization: Vec<&'static Pass<B>>) -> Result<Output, Error> {
        let (target, passes) = (self.target::<B>()?, self.lowering());
        if self.options.list_passes {
            let machine = B::machine_stages().filter(|stage| stage.1 || self.options.level > Level::O0);
            let names = optimization.iter().chain(&passes).flat_map(|pass| pass.flattened()).map(|pass| pass.name);
            return Ok(self.pass_list(names.chain(machine.map(|stage| stage.0))));
        }
        if !self.run(&target, &optimization)? || self.options.emit == Emit::LlvmIr {
            portable::run(&mut self.module);
            return Ok(self.print());
        }
        if !self.run(&target, &passes)? {
            return Ok(self.print());
        }
        let generated = target.generate(&self.module, self.options, &mut self.driver);
        let mut output = generated.map_err(|cause| self.explain(&cause))?;
        output.warnings.splice(..0, self.module.warnings.iter().cloned());
        Ok(Output { log: self.driver.log(), ..output })
    }

    /// The module as LLVM's text.
    pub fn print(&self) -> Output {
        self.output(warpsmith_llvm::print_module(&self.module))
    }

    pub fn pass_list(&self, names: impl Iterator<Item = &'static str>) -> Output {
        self.output(names.collect::<Vec<_>>().join(",") + "\n")
    }

    fn output(&self, text: String) -> Output {
        Output {
            code: text.into(),
            kernels: Vec::new(),
            warnings: self.module.warnings.clone(),
            log: self.driver.log(),
        }
    }
}

/// An error in a module, with the input that its function came from.
fn blame(cause: &ir::Error, module: &Module, inputs: &[String], origins: &SecondaryMap<Symbol, u32>) -> Error {
    Error::in_module(cause, &inputs[cause.symbol.map_or(0, |symbol| origins[symbol] as usize)], module)
}

fn import(
    linker: &mut Linker,
    libraries: &[&Input],
    options: &Options,
    linking: Linking,
) -> Result<Vec<Symbol>, Error> {
    // Clients add libdevice to every program, and its symbols take longer to read than a small kernel to compile.
    if !linker.lacks_definitions() {
        return Ok(Vec::new());
    }
    let mut sources = Vec::<(String, Box<dyn Source>)>::new();
    for library in libraries {
        sources.push((library.name.to_string(), Box::new(library.open(options, (&linker.inputs[0], &linker.module))?)));
    }
    let imported = match Family::of_triple(&linker.module.triple).filter(|_| linking == Linking::ForTarget) {
        Some(family) => with_backend!(family, B => {
            let target = B::for_module(&linker.module, options)?;
            linker.import(sources, &|module, function| target.prepare_import(module, function))
        }),
        None => linker.import(sources, &|_, _| Ok(())),
    };
    imported.map_err(|cause| match cause.symbol {
        Some(_) => blame(&cause, &linker.module, &linker.inputs, &linker.origins),
        None => Error::input(cause),
    })
}
