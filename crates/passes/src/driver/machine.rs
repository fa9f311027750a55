//! Takes a function through instruction selection and a target's machine passes.
//!
//! Each target has its own machine IR. All that the driver needs of it is a dump and a verifier.

use warpsmith_ir::{Function, Module, Result};

use super::{Body, Driver, Printer, Unit};
use crate::Level;
use crate::order::{Order, check_order};

/// A selected function, with whatever it takes to print and to verify it.
pub trait MachineUnit {
    /// The part that passes work on.
    type Code: 'static;

    fn code(&mut self) -> &mut Self::Code;
    fn dump(&self) -> String;
    fn verify(&self) -> Result<()>;
}

enum Run<C> {
    Plain(fn(&mut C)),
    Checked(fn(&mut C, bool) -> Result<()>),
}

/// A named pass on machine code of type `C`. It is required unless it is [`MachinePass::optimizing`].
pub struct MachinePass<C> {
    name: &'static str,
    run: Run<C>,
    is_required: bool,
    is_needed_by: fn(&C) -> bool,
    order: Order,
}

impl<C> MachinePass<C> {
    const fn new(name: &'static str, run: Run<C>) -> Self {
        Self { name, run, is_required: true, is_needed_by: |_| false, order: Order::ANY }
    }

    pub const fn plain(name: &'static str, run: fn(&mut C)) -> Self {
        Self::new(name, Run::Plain(run))
    }

    /// A pass that can refuse a function. It is told whether to run its own checker, if it has one.
    pub const fn checked(name: &'static str, run: fn(&mut C, bool) -> Result<()>) -> Self {
        Self::new(name, Run::Checked(run))
    }

    /// Runs only above `-O0`, and the code is right without it.
    pub const fn optimizing(self) -> Self {
        Self { is_required: false, ..self }
    }

    /// Runs at `-O0` too, on the functions that would suffer badly without it.
    pub const fn or_where(self, is_needed_by: fn(&C) -> bool) -> Self {
        Self { is_needed_by, ..self }
    }

    pub const fn after(mut self, passes: &'static [&'static str]) -> Self {
        self.order.after = passes;
        self
    }
}

/// The name of a step after the passes on the IR, and whether the code needs it to be right.
#[derive(Clone, Copy)]
pub struct Stage {
    pub name: &'static str,
    pub is_required: bool,
}

pub struct MachinePipeline<C: 'static> {
    selection: &'static str,
    passes: &'static [MachinePass<C>],
}

impl<C> MachinePipeline<C> {
    pub const fn new(selection: &'static str, passes: &'static [MachinePass<C>]) -> Self {
        check_order!(passes);
        Self { selection, passes }
    }

    pub fn stages(&self) -> Vec<Stage> {
        let passes = self.passes.iter().map(|pass| Stage { name: pass.name, is_required: pass.is_required });
        [Stage { name: self.selection, is_required: true }].into_iter().chain(passes).collect()
    }
}

struct Selected<'a, U> {
    source: Body<'a>,
    unit: U,
}

impl<U: MachineUnit> Unit for Selected<'_, U> {
    fn name(&self) -> String {
        self.source.name()
    }

    fn print(&self, _: Printer) -> String {
        self.unit.dump()
    }

    fn verify(&self) -> Result<()> {
        self.unit.verify()
    }
}

impl Driver<'_> {
    /// Returns `None` if `-stop-after` names one of the stages. The function's dump is then among [`Self::take_dumps`].
    pub fn run_machine<U: MachineUnit>(
        &mut self,
        pipeline: &MachinePipeline<U::Code>,
        level: Level,
        module: &Module,
        function: &Function,
        select: impl FnOnce() -> Result<U>,
    ) -> Result<Option<U>> {
        let source = Body { module, function };
        self.machine_stages(pipeline, level, source, select).map_err(|error| error.within(function.symbol))
    }

    fn machine_stages<U: MachineUnit>(
        &mut self,
        pipeline: &MachinePipeline<U::Code>,
        level: Level,
        source: Body,
        select: impl FnOnce() -> Result<U>,
    ) -> Result<Option<U>> {
        self.begin(pipeline.selection, true, &source);
        let mut selected = Selected { source, unit: self.timed(pipeline.selection, select)? };
        self.end(pipeline.selection, &selected)?;
        if self.stops_with_dump(pipeline.selection, &selected) {
            return Ok(None);
        }
        for pass in pipeline.passes {
            let is_wanted = pass.is_required || level > Level::O0 || (pass.is_needed_by)(selected.unit.code());
            if is_wanted && self.begin(pass.name, pass.is_required, &selected) {
                let code = selected.unit.code();
                let is_checked = self.verifies_each();
                match pass.run {
                    Run::Plain(run) => self.timed(pass.name, || run(code)),
                    Run::Checked(run) => self.timed(pass.name, || run(code, is_checked))?,
                }
                self.end(pass.name, &selected)?;
            }
            if self.stops_with_dump(pass.name, &selected) {
                return Ok(None);
            }
        }
        Ok(Some(selected.unit))
    }

    fn stops_with_dump(&mut self, stage: &str, unit: &dyn Unit) -> bool {
        let stops = self.stops_after(stage);
        if stops {
            self.dumps.push(format!("; {}\n{}", unit.name(), unit.print(self.printer)));
        }
        stops
    }

    /// Whether some function has been stopped before it was finished.
    pub fn has_dumps(&self) -> bool {
        !self.dumps.is_empty()
    }

    pub fn take_dumps(&mut self) -> String {
        std::mem::take(&mut self.dumps).join("\n")
    }
}
