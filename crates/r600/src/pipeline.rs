//! The order of everything that happens to a module on its way to an R600 object.

use warpsmith_ir::{Function, Module, Result, error};
use warpsmith_passes::lower::{allocas, atomics, bulk_memory, private_atomics, sizes, variables, variadics};
use warpsmith_passes::optimize::*;
use warpsmith_passes::{Context, Driver, Level, Pass, Printer, Unit, dead_code, legalize, structurize, support};

use crate::allocate::{self, Allocation};
use crate::emit::{self, Code, Finished, Form, Tables};
use crate::isa::REGISTERS;
use crate::machine::liveness::{self, Liveness};
use crate::machine::{self, MachineFunction, Stage};
use crate::passes::{arithmetic, entries, generic};
use crate::schedule::{self, ScheduledBlock};
use crate::{R600, predicate, program, select};

/// What this target adds at the start of the optimizer.
pub const OPTIMIZER_START: &[Pass<R600>] = &[
    Pass::module("r600-intrinsics", entries::describe_intrinsics),
    Pass::module("expand-variadics", variadics::run),
    Pass::module("r600-inline", entries::inline_everything),
];

/// From optimized IR to IR that selection takes.
pub const PIPELINE: &[Pass<R600>] = &[
    Pass::module("drop-variables", |module, _| variables::drop_all(module)),
    Pass::module("r600-intrinsics", entries::describe_intrinsics),
    Pass::module("expand-variadics", variadics::run),
    Pass::module("link-support", |module, target| support::link(module, target)),
    Pass::module("r600-inline", entries::inline_everything),
    Pass::module("check-sizes", |module, _| sizes::check(module)),
    Pass::shared("unreachableblockelim", dead_code::remove_unreachable),
    Pass::shared("alloca-hoisting", allocas::hoist),
    Pass::shared("sroa", sroa::run).optimizing(),
    Pass::shared("r600-lower-alloca", allocas::make_private),
    Pass::shared("infer-address-spaces", infer_spaces::run).optimizing(),
    Pass::shared("infer-alignment", alignment::infer).optimizing(),
    Pass::shared("drop-assumes", dead_code::drop_assumptions).optimizing(),
    Pass::shared("r600-lower-aggr-copies", bulk_memory::run),
    Pass::shared("r600-lower-generic", generic::run),
    Pass::shared("r600-atomic-lower", private_atomics::run),
    Pass::shared("atomic-expand", atomics::run),
    Pass::shared("narrow-arithmetic", narrow::run).optimizing(),
    Pass::shared("slsr", straight_line_strength::run).optimizing(),
    Pass::shared("separate-const-offset-from-gep", constant_offsets::run).optimizing(),
    Pass::shared("gvn", gvn::run).optimizing(),
    Pass::shared("cheap-division", division::run).optimizing(),
    Pass::shared("load-store-vectorizer", vectorize::run).optimizing(),
    Pass::shared("stack-coloring", stack_slots::run).optimizing(),
    Pass::shared("r600-skip-doubles", arithmetic::skip_doubles),
    Pass::shared("legalize", legalize::run),
    Pass::function("r600-expand-arithmetic", arithmetic::expand),
    Pass::shared("sink", sink::run).optimizing(),
    Pass::shared("structurizecfg", |function, context| Ok(structurize::everything(function, context.module))),
];

/// A stage after [`PIPELINE`]: its name, whether it runs at every level, and what it does.
type MachineStage = (&'static str, bool, fn(&mut Job) -> Result<()>);

const MACHINE_STAGES: &[MachineStage] = &[
    ("r600-isel", true, |job| job.select()),
    ("dead-mi-elimination", true, |job| machine::dead_code::run(job.machine())),
    ("register-coalescer", false, |job| machine::coalesce::run(job.machine())),
    ("r600-lift-arms", false, |job| machine::arms::run(job.machine())),
    ("r600-merge-vectors", true, |job| machine::tuples::run(job.machine())),
    ("r600-schedule", true, |job| job.schedule()),
    ("r600-if-convert", false, |job| {
        job.scheduled.iter_mut().for_each(|scheduled| predicate::run(&mut scheduled.0));
        Ok(())
    }),
];

/// The names of the stages after [`PIPELINE`], and whether each is required.
pub fn machine_stages() -> impl Iterator<Item = (&'static str, bool)> {
    MACHINE_STAGES.iter().map(|stage| (stage.0, stage.1))
}

/// A function on its way through the machine stages.
struct Job<'a> {
    module: &'a Module,
    target: &'a R600,
    tables: &'a Tables,
    source: &'a Function,
    stage: Stage,
    machine: Option<MachineFunction>,
    scheduled: Option<(Vec<ScheduledBlock>, Allocation)>,
}

impl Job<'_> {
    fn machine(&mut self) -> &mut MachineFunction {
        self.machine.as_mut().expect("selection cannot be switched off")
    }

    fn select(&mut self) -> Result<()> {
        let context = Context::new(self.module, self.target, self.source.symbol);
        self.machine = Some(select::run(self.source, &context, self.target, self.stage, self.tables)?);
        Ok(())
    }

    /// If the registers do not hold the schedule, one that keeps to the original order gets a try.
    fn schedule(&mut self) -> Result<()> {
        let function = &*self.machine();
        let liveness = Liveness::new(function)?;
        let attempt = |is_eager| {
            let schedule = schedule::run(function, &liveness, is_eager);
            allocate::run(function, &schedule, &liveness).map(|allocation| (schedule.blocks, allocation))
        };
        let scheduled = attempt(true).or_else(|| attempt(false));
        self.scheduled =
            Some(scheduled.ok_or_else(|| error!("more values are live at once than the {REGISTERS} registers hold"))?);
        Ok(())
    }

    fn finish(mut self, driver: &mut Driver) -> Result<Finished> {
        let mut has_stopped = false;
        for &(name, required, run) in MACHINE_STAGES {
            // Only what is required follows `-stop-after`.
            if required || self.target.level > Level::O0 && !has_stopped {
                driver.stage(name, required, &mut self, run)?;
            }
            has_stopped |= driver.stops_after(name);
        }
        let (Some(machine), Some((blocks, allocation))) = (self.machine, self.scheduled) else {
            unreachable!("selection and scheduling cannot be switched off");
        };
        let program = driver.timed("r600-finalize", || program::build(&machine, blocks, &allocation))?;
        Ok(Finished { symbol: self.source.symbol, machine, allocation, program })
    }
}

impl Unit for Job<'_> {
    fn name(&self) -> String {
        self.module.display(self.source.symbol)
    }

    fn print(&self, printer: Printer) -> String {
        self.machine.as_ref().map_or_else(|| (printer.function)(self.module, self.source), ToString::to_string)
    }

    fn verify(&self) -> Result<()> {
        self.machine.as_ref().map_or(Ok(()), liveness::verify)
    }
}

/// Compiles the entry points of a module that has been through [`PIPELINE`].
pub fn generate(module: &Module, target: &R600, form: Form, driver: &mut Driver) -> Result<Code> {
    let (tables, mut functions) = (Tables::new(module)?, Vec::new());
    let stage_of = |source: &Function| Stage::of(module.prototype(source.symbol).convention);
    let mut entries = Vec::from_iter(module.functions().filter_map(|source| Some((source, stage_of(source)?))));
    let compile = |driver: &mut Driver, _: &mut (), &mut (source, stage): &mut _| {
        let job = Job { module, target, tables: &tables, source, stage, machine: None, scheduled: None };
        job.finish(driver).map_err(|error| error.within(source.symbol))
    };
    driver.each(&mut entries, |entry| entry.0.instruction_count(), compile, |_, finished| functions.push(finished))?;
    Ok(driver.timed("print", || emit::write(module, &functions, &tables, target.processor, form)))
}
