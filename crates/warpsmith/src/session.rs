//! One module on its way through the compiler: read, verify, choose the target, run passes, write.

use std::any::TypeId;

use warpsmith_ir::{self as ir, DataLayout, Module, limits};
use warpsmith_llvm::ReadOptions;
use warpsmith_passes::lower::portable;
use warpsmith_passes::{Debugging, Driver, Level, Pass, Printer};

use crate::backend::{self, Backend, Family, with_backend};
use crate::{Emit, Error, Options, Output};

pub(crate) const PRINTER: Printer =
    Printer { module: warpsmith_llvm::print_module, function: warpsmith_llvm::print_function };

pub(crate) struct Session<'a> {
    options: &'a Options,
    pub module: Module,
    driver: Driver<'a>,
}

impl Options {
    fn name(&self) -> &str {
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

    fn layout_for(&self, own_triple: &str, own_layout: &str) -> ir::Result<DataLayout> {
        let triple = self.triple_for(own_triple);
        if let Some(family) = Family::of_triple(triple) {
            return with_backend!(family, B => B::data_layout(triple, own_layout, self));
        }
        // The sizes of AMD's pointers, so that such modules can be read, printed and interpreted.
        Ok(DataLayout::parse(match own_layout {
            "" if triple.starts_with("amdg") => {
                "e-p:64:64-p2:32:32-p3:32:32-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-n32:64-A5-G1"
            }
            "" if triple.starts_with("r600") => "e-p:32:32-i64:64-n32:64-A5-G1",
            own => own,
        })?)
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
    /// Reads and verifies a module.
    pub fn open(input: &[u8], options: &'a Options) -> Result<Self, Error> {
        options.check_pass_names()?;
        if input.len() as u64 > limits::INPUT_BYTES {
            return Err(Error::input(format_args!(
                "{} is past the limit of {} bytes",
                options.name(),
                limits::INPUT_BYTES
            )));
        }
        let mut driver = Driver::new(&options.debugging, PRINTER);
        let reading = ReadOptions { keep_names: true, layout: &|triple, layout| options.layout_for(triple, layout) };
        let read = driver.timed("read", || warpsmith_llvm::read(input, &reading));
        let mut module = read.map_err(|cause| Error::in_text(&cause, options.name(), input))?;
        module.triple = options.triple_for(&module.triple).to_owned();
        let verified = driver.timed("verify", || ir::verify(&module));
        verified.map_err(|cause| Error::in_module(&cause, options.name(), &module))?;
        Ok(Self { options, module, driver })
    }

    pub fn debugging(&self) -> &Debugging {
        &self.options.debugging
    }

    pub fn explain(&self, cause: &ir::Error) -> Error {
        Error::in_module(cause, self.options.name(), &self.module).with_log(self.driver.log())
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

    pub fn generate_code(&mut self) -> Result<Output, Error> {
        with_backend!(self.family()?, B => self.generate_for::<B>())
    }

    fn generate_for<B: Backend>(&mut self) -> Result<Output, Error> {
        let (target, passes) = (self.target::<B>()?, self.lowering());
        if self.options.list_passes {
            let machine = B::machine_stages().filter(|stage| stage.1 || self.options.level > Level::O0);
            return Ok(self.pass_list(passes.iter().map(|pass| pass.name).chain(machine.map(|stage| stage.0))));
        }
        if self.options.emit == Emit::LlvmIr || !self.run(&target, &passes)? {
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
