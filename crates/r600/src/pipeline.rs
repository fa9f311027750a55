//! The order of everything that happens to a module on its way to an R600 object.

use warpsmith_ir::{Function, Module, Result, Symbol, ensure};
use warpsmith_passes::codegen::{
    alignment, constant_offsets, division, gvn, infer_spaces, narrow, sink, stack_slots, straight_line_strength,
    vectorize,
};
use warpsmith_passes::lower::{allocas, atomics, bulk_memory, private_atomics, sizes, variables, variadics};
use warpsmith_passes::memory::sroa;
use warpsmith_passes::{
    Context, Driver, MachinePass, MachinePipeline, MachineUnit, Pass, dead_code, legalize, structurize, support,
};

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
pub const PIPELINE: &[Pass<R600>] =
    Pass::in_order(&[
        Pass::module("drop-variables", |module, _| variables::drop_all(module)),
        Pass::module("r600-intrinsics", entries::describe_intrinsics),
        Pass::module("expand-variadics", variadics::run),
        Pass::module("link-support", |module, target| support::link(module, target)),
        // There are no calls, not even of the support library.
        Pass::module("r600-inline", entries::inline_everything).after(&["expand-variadics", "link-support"]),
        Pass::module("check-sizes", |module, _| sizes::check(module)),
        Pass::shared("unreachableblockelim", dead_code::remove_unreachable),
        Pass::shared("alloca-hoisting", allocas::hoist),
        Pass::shared("sroa", sroa::run).optimizing(),
        Pass::shared("r600-lower-alloca", allocas::make_private),
        Pass::shared("infer-address-spaces", infer_spaces::run).optimizing(),
        Pass::shared("infer-alignment", alignment::infer).optimizing(),
        Pass::shared("drop-assumes", dead_code::drop_assumptions).optimizing(),
        Pass::shared("r600-lower-aggr-copies", bulk_memory::run),
        // It takes the accesses that inference has left, those of copies included.
        Pass::shared("r600-lower-generic", generic::run).after(&["infer-address-spaces", "r600-lower-aggr-copies"]),
        // It must know that an address is private, and needs no loop there.
        Pass::shared("r600-atomic-lower", private_atomics::run)
            .after(&["r600-lower-generic"])
            .before(&["atomic-expand"]),
        Pass::shared("atomic-expand", atomics::run),
        Pass::shared("narrow-arithmetic", narrow::run).optimizing(),
        Pass::shared("slsr", straight_line_strength::run).optimizing(),
        Pass::shared("separate-const-offset-from-gep", constant_offsets::run).optimizing(),
        Pass::shared("gvn", gvn::run).optimizing(),
        Pass::shared("cheap-division", division::run).optimizing(),
        Pass::shared("load-store-vectorizer", vectorize::run).optimizing(),
        Pass::shared("stack-coloring", stack_slots::run).optimizing(),
        // The legalizer refuses the doubles that are left.
        Pass::shared("r600-skip-doubles", arithmetic::skip_doubles).before(&["legalize"]),
        Pass::shared("legalize", legalize::run),
        // It takes only scalars.
        Pass::function("r600-expand-arithmetic", arithmetic::expand).after(&["legalize"]),
        Pass::shared("sink", sink::run).optimizing(),
        // Selection relies on its layout, so nothing that makes blocks may follow.
        Pass::shared("structurizecfg", |function, context| Ok(structurize::everything(function, context.module)))
            .after(&["atomic-expand", "legalize", "r600-expand-arithmetic", "sink"]),
    ]);

pub const MACHINE_PIPELINE: MachinePipeline<Job> = MachinePipeline::new(
    "r600-isel",
    &[
        MachinePass::plain("dead-mi-elimination", |job: &mut Job| machine::dead_code::run(&mut job.machine)),
        MachinePass::checked("register-coalescer", |job: &mut Job, _| machine::coalesce::run(&mut job.machine))
            .optimizing(),
        MachinePass::checked("r600-lift-arms", |job: &mut Job, _| machine::arms::run(&mut job.machine)).optimizing(),
        // A variable that has been given a channel can no longer be coalesced.
        MachinePass::plain("r600-merge-vectors", |job: &mut Job| machine::tuples::run(&mut job.machine))
            .after(&["register-coalescer"]),
        MachinePass::checked("r600-schedule", |job: &mut Job, _| job.schedule()).after(&["r600-merge-vectors"]),
        MachinePass::plain("r600-if-convert", Job::convert_ifs).optimizing().after(&["r600-schedule"]),
    ],
);

/// A function on its way through the machine passes.
pub struct Job {
    machine: MachineFunction,
    scheduled: Option<(Vec<ScheduledBlock>, Allocation)>,
}

impl Job {
    /// If the registers do not hold the schedule, one that keeps to the original order gets a try.
    fn schedule(&mut self) -> Result<()> {
        let function = &self.machine;
        let liveness = Liveness::new(function)?;
        let attempt = |is_eager| {
            let schedule = schedule::run(function, &liveness, is_eager);
            allocate::run(function, &schedule, &liveness).map(|allocation| (schedule.blocks, allocation))
        };
        self.scheduled = attempt(true).or_else(|| attempt(false));
        ensure!(self.scheduled.is_some(), "more values are live at once than the {REGISTERS} registers hold");
        Ok(())
    }

    fn convert_ifs(&mut self) {
        if let Some((blocks, _)) = &mut self.scheduled {
            predicate::run(blocks);
        }
    }

    fn finish(self, symbol: Symbol) -> Result<Finished> {
        let (blocks, allocation) = self.scheduled.expect("scheduling cannot be switched off");
        let program = program::build(&self.machine, blocks, &allocation).map_err(|error| error.within(symbol))?;
        Ok(Finished { symbol, machine: self.machine, allocation, program })
    }
}

impl MachineUnit for Job {
    type Code = Self;

    fn code(&mut self) -> &mut Self {
        self
    }

    fn dump(&self) -> String {
        self.machine.to_string()
    }

    fn verify(&self) -> Result<()> {
        liveness::verify(&self.machine)
    }
}

/// Compiles the entry points of a module that has been through [`PIPELINE`].
pub fn generate(module: &Module, target: &R600, form: Form, driver: &mut Driver) -> Result<Code> {
    let tables = Tables::new(module)?;
    let compile = |driver: &mut Driver, _: &mut (), &mut (source, stage): &mut (&Function, Stage)| {
        let select = || {
            let machine = select::run(source, &Context::new(module, target, source.symbol), target, stage, &tables)?;
            Ok(Job { machine, scheduled: None })
        };
        let job = driver.run_machine(&MACHINE_PIPELINE, target.level, module, source, select)?;
        driver.timed("r600-finalize", || job.map(|job| job.finish(source.symbol)).transpose())
    };
    let stage_of = |source: &Function| Stage::of(module.prototype(source.symbol).convention);
    let mut entries = Vec::from_iter(module.functions().filter_map(|source| Some((source, stage_of(source)?))));
    let mut functions = Vec::new();
    driver.each(
        &mut entries,
        |(source, _)| source.instruction_count(),
        compile,
        |_, finished| functions.extend(finished),
    )?;
    Ok(driver.timed("print", || emit::write(module, &functions, &tables, target.processor, form)))
}
