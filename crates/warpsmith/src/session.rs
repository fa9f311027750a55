//! One program on its way through the compiler: read, link, choose the target, run passes, write.

mod linking;

use std::any::TypeId;

use warpsmith_ir::{self as ir, DataLayout, Module, SecondaryMap, Symbol};
#[cfg(feature = "run")]
use warpsmith_passes::Debugging;
use warpsmith_passes::lower::{portable, tail_calls};
use warpsmith_passes::{Driver, Level, Optimizer, Pass, Printer, link, prepare, remarks};

pub(crate) use self::linking::Linking;
use crate::backend::{self, Backend, Family, Generated, with_backend};
use crate::{Emit, Error, Options, Output, Remark};

pub(crate) const PRINTER: Printer = Printer {
    module: warpsmith_llvm::print_module,
    function: warpsmith_llvm::print_function,
    steady: warpsmith_llvm::print_function_steadily,
};

pub(crate) struct Session<'a> {
    pub options: &'a Options,
    pub module: Module,
    pub driver: Driver<'a>,
    is_prepared: bool,
    /// Whether the module has been through every pass before selection.
    pub is_lowered: bool,
    /// Whether libdevice was looked for in vain.
    lacks_libdevice: bool,
    /// What errors call each input, and the one that each symbol came from.
    inputs: Vec<String>,
    origins: SecondaryMap<Symbol, u32>,
}

impl Options {
    pub(crate) fn name(&self) -> &str {
        self.input_name.as_deref().unwrap_or("<input>")
    }

    /// The triple to compile for: the flag's, or the module's unless the processor says otherwise.
    fn triple_for<'a>(&'a self, stated: &'a str) -> &'a str {
        match (&self.triple, &self.common.arch) {
            (Some(triple), _) => triple,
            (None, Some(arch)) if stated.is_empty() => Family::of_arch(arch).map_or(stated, |(_, triple)| triple),
            _ => stated,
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
    #[cfg(feature = "run")]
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
        if !self.is_prepared {
            tail_calls::check(&self.module).map_err(|cause| self.explain(&cause))?;
            self.driver.timed("prepare", || prepare::run(&mut self.module)).map_err(|cause| self.explain(&cause))?;
            if self.options.common.flush_denormals {
                prepare::flush_f32_denormals(&mut self.module);
            }
            for (key, value) in &self.options.attributes {
                prepare::add_default_attribute(&mut self.module, key, value);
            }
            if self.options.hides_functions {
                link::internalize_functions(&mut self.module);
            }
            self.is_prepared = true;
        }
        self.driver.run(&mut self.module, target, passes).map_err(|cause| self.explain(&cause))
    }

    /// Runs passes outside a pipeline. They may assume that every block is reachable.
    #[cfg(feature = "cli")]
    pub fn run_alone<B: Backend>(&mut self, passes: &[&Pass<B>]) -> Result<(), Error> {
        for function in self.module.bodies.values_mut().flatten() {
            function.remove_unreachable_blocks();
        }
        self.run(&self.target()?, passes)?;
        portable::run(&mut self.module);
        Ok(())
    }

    /// The passes before selection, at the options' level.
    pub fn lowering<B: Backend>(&self) -> Vec<&'static Pass<B>> {
        B::PIPELINE.iter().filter(|pass| pass.runs_at(self.options.common.level)).collect()
    }

    /// The optimizer's passes at a level, with what the target adds at its start.
    pub fn optimization<B: Backend>(level: Level) -> impl Iterator<Item = &'static Pass<B>> {
        B::OPTIMIZER_START.iter().chain(Optimizer::PIPELINE).filter(move |pass| pass.runs_at(level))
    }

    /// Every pass of a whole compile before selection.
    #[cfg(feature = "run")]
    pub fn pipeline<B: Backend>(&self) -> Vec<&'static Pass<B>> {
        Self::optimization(self.options.common.level).chain(self.lowering()).collect()
    }

    /// Optimizes, and generates code.
    pub fn compile(&mut self) -> Result<Output, Error> {
        with_backend!(self.family()?, B => self.generate_for::<B>(Self::optimization(self.options.common.level).collect()))
    }

    #[cfg(feature = "cli")]
    pub fn generate_code(&mut self) -> Result<Output, Error> {
        with_backend!(self.family()?, B => self.generate_for::<B>(Vec::new()))
    }

    fn generate_for<B: Backend>(&mut self, optimization: Vec<&'static Pass<B>>) -> Result<Output, Error> {
        let target = self.target::<B>()?;
        let passes = self.lowering();
        if self.options.list_passes {
            let machine = B::machine_stages()
                .into_iter()
                .filter(|stage| stage.is_required || self.options.common.level > Level::O0);
            let names = optimization.iter().chain(&passes).flat_map(|pass| pass.flattened()).map(|pass| pass.name);
            return Ok(self.pass_list(names.chain(machine.map(|stage| stage.name))));
        }
        let is_optimized = self.run(&target, &optimization)?;
        self.require_libdevice()?;
        if !is_optimized || self.options.emit == Emit::LlvmIr {
            portable::run(&mut self.module);
            return Ok(self.print());
        }
        if !self.run(&target, &passes)? {
            return Ok(self.print());
        }
        self.is_lowered = true;
        let generated = target.generate(&self.module, self.options, &mut self.driver);
        let generated = generated.map_err(|cause| self.explain(&cause))?;
        if self.driver.has_dumps() {
            let dumps = self.driver.take_dumps();
            return Ok(self.output(dumps));
        }
        Ok(self.finish(&target, generated))
    }

    /// Adds what all targets have to say.
    pub fn finish<B: Backend>(&self, target: &B, generated: Generated) -> Output {
        let listing = String::from_utf8_lossy(&generated.listing).into();
        let mut output = Output { kernels: generated.kernels, listing, ..self.output(generated.code) };
        output.warnings.extend(generated.warnings);
        if self.options.wants_remarks {
            let mut found = remarks::of_module(&self.module, target);
            found.extend(generated.remarks);
            output.remarks = Remark::spell_all(&self.module, found);
        }
        output
    }

    /// The code of a lowered module, as text, with nothing logged.
    #[cfg(feature = "cli")]
    pub fn listing<B: Backend>(&self, target: &B) -> Result<Generated, Error> {
        let debugging = Debugging { disabled: self.debugging().disabled.clone(), ..Debugging::default() };
        let options = self.options.clone().emit(Emit::Assembly);
        target
            .generate(&self.module, &options, &mut Driver::new(&debugging, PRINTER))
            .map_err(|cause| self.explain(&cause))
    }

    /// The module as LLVM's text.
    pub fn print(&self) -> Output {
        self.output(warpsmith_llvm::print_module(&self.module))
    }

    #[cfg(feature = "cli")]
    pub fn bitcode(&self) -> Output {
        self.output(warpsmith_llvm::write_module(&self.module))
    }

    pub fn pass_list(&self, names: impl Iterator<Item = &'static str>) -> Output {
        self.output(names.collect::<Vec<_>>().join(",") + "\n")
    }

    fn output(&self, code: impl Into<Vec<u8>>) -> Output {
        Output {
            code: code.into(),
            warnings: self.module.warnings.clone(),
            log: self.driver.log(),
            ..Output::default()
        }
    }
}

/// An error in a module, with the input that its function came from.
fn blame(cause: &ir::Error, module: &Module, inputs: &[String], origins: &SecondaryMap<Symbol, u32>) -> Error {
    Error::in_module(cause, &inputs[cause.symbol.map_or(0, |symbol| origins[symbol] as usize)], module)
}
