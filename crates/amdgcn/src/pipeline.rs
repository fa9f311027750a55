//! The order of everything that happens to a module on its way to a code object.

use warpsmith_ir::{EntitySet, Function, Module, Result, Symbol, ensure};
use warpsmith_passes::lower::{allocas, atomics, bulk_memory, integer_division, private_atomics, sizes, variadics};
use warpsmith_passes::optimize::*;
use warpsmith_passes::{Context, Driver, Level, Pass, Printer, Unit, dead_code, legalize, structurize, support};

use crate::emit::{Emitter, Form, Output};
use crate::machine::{self, MachineFunction};
use crate::passes::*;
use crate::program::{Program, compiled_body};
use crate::{Amdgcn, abi, allocate, builtin, select};

/// What this target adds at the start of the optimizer.
pub const OPTIMIZER_START: &[Pass<Amdgcn>] = &[
    Pass::module("amdgpu-intrinsics", intrinsics::run),
    Pass::module("amdgpu-remove-incompatible-functions", incompatible::run),
    Pass::module("amdgpu-propagate-modes", modes::run),
    Pass::module("amdgpu-pin-strict-fp", strict_float::run),
    Pass::function("amdgpu-lower-kernel-attributes", launch_facts::run),
];

/// From optimized IR to IR that selection takes.
pub const PIPELINE: &[Pass<Amdgcn>] = &[
    Pass::module("amdgpu-intrinsics", intrinsics::run),
    Pass::module("amdgpu-remove-incompatible-functions", incompatible::run),
    Pass::module("amdgpu-pin-strict-fp", strict_float::run),
    Pass::module("amdgpu-printf-runtime-binding", printf::run),
    Pass::module("amdgpu-lower-aliases", symbols::bypass_aliases),
    Pass::module("amdgpu-lower-ctor-dtor", symbols::call_structors),
    Pass::module("amdgpu-align-lds", symbols::align_shared).optimizing(),
    Pass::module("expand-variadics", |module, _| variadics::run_with(module, variadics::Slots::Dwords)),
    Pass::module("check-sizes", |module, _| sizes::check(module)),
    Pass::module("link-support", |module, target| support::link(module, target)),
    Pass::module("amdgpu-propagate-modes", modes::run),
    Pass::module("amdgpu-lower-module-lds", module_lds::run),
    Pass::module("amdgpu-expand-intrinsics", expansions::run),
    Pass::module("amdgpu-lower-byval", by_value::run),
    Pass::module("amdgpu-codegenprepare", prepare::run).optimizing(),
    Pass::shared("unreachableblockelim", dead_code::remove_unreachable),
    Pass::function("amdgpu-lower-kernel-attributes", launch_facts::run),
    Pass::function("amdgpu-promote-kernel-arguments", kernel_pointers::run).optimizing(),
    Pass::shared("alloca-hoisting", allocas::hoist),
    Pass::shared("amdgpu-promote-alloca", promote_alloca::run).optimizing(),
    Pass::shared("sroa", sroa::run).optimizing(),
    Pass::shared("amdgpu-lower-alloca", allocas::make_private),
    Pass::shared("infer-address-spaces", infer_spaces::run).optimizing(),
    Pass::module("amdgpu-uniform-allocas", stack_sizes::run),
    Pass::shared("raise-alignment", alignment::raise).optimizing(),
    Pass::shared("amdgpu-atomic-lower", private_atomics::run),
    Pass::shared("atomic-expand", atomics::run),
    Pass::shared("amdgpu-lower-aggr-copies", bulk_memory::run),
    Pass::shared("narrow-arithmetic", narrow::run).optimizing(),
    Pass::shared("separate-const-offset-from-gep", constant_offsets::run).optimizing(),
    Pass::shared("slsr", straight_line_strength::run).optimizing(),
    Pass::shared("gvn", gvn::run).optimizing(),
    Pass::shared("loop-reduce", loop_strength::run).optimizing(),
    Pass::shared("cheap-division", division::run).optimizing(),
    Pass::shared("load-store-vectorizer", vectorize::run).optimizing(),
    Pass::function("amdgpu-contract", |f, context, target: &Amdgcn| {
        Ok(contraction::run(f, context, target.options.contract))
    })
    .optimizing(),
    Pass::shared("pair-halves", pairing::run).optimizing(),
    Pass::shared("stack-coloring", stack_slots::run).optimizing(),
    Pass::module("amdgpu-uniform-indices", uniform_indices::run).optimizing(),
    Pass::shared("legalize", legalize::run),
    Pass::shared("amdgpu-expand-division", integer_division::run),
    Pass::shared("early-cse", gvn::early_cse).optimizing(),
    Pass::shared("sink", sink::with_loads).optimizing(),
    Pass::shared("amdgpu-sink-steps", loop_steps::run).optimizing(),
    Pass::module("amdgpu-atomic-optimizer", uniform_atomics::run).optimizing(),
    Pass::module("amdgpu-waterfall", waterfall::run),
    Pass::shared("structurizecfg", |f, context| {
        Ok(structurize::divergent(f, context.module, &|f, value| builtin::variation(context.module, f, value)))
    }),
];

const SELECTION: &str = "amdgpu-isel";

/// A machine pass: its name, whether it runs at every level, and the pass, which is told whether to check its work.
type MachinePass = (&'static str, bool, fn(&mut MachineFunction, bool) -> Result<()>);

macro_rules! infallible {
    ($pass:path) => {
        |function, _| {
            $pass(function);
            Ok(())
        }
    };
}

const MACHINE_PASSES: &[MachinePass] = &[
    ("opt-phis", false, infallible!(machine::phis::run)),
    ("dead-mi-elimination", true, infallible!(machine::dead_code::run)),
    ("amdgpu-combine", false, infallible!(machine::combine::run)),
    ("amdgpu-pack-halves", false, infallible!(machine::pack_halves::run)),
    ("amdgpu-peephole-sdwa", false, infallible!(machine::sub_dwords::run)),
    ("amdgpu-merge-accesses", false, infallible!(machine::merge::run)),
    ("amdgpu-pack-floats", false, infallible!(machine::pack_floats::run)),
    ("machine-scheduler", false, infallible!(machine::schedule::run)),
    ("regalloc", true, allocate::run),
    ("amdgpu-expand-indexing", true, infallible!(machine::indexing::run)),
    ("amdgpu-fix-restrictions", true, infallible!(machine::restrictions::run)),
    ("amdgpu-shrink", false, infallible!(machine::shrink::run)),
    ("branch-folder", false, infallible!(machine::layout::run)),
    ("amdgpu-dual-issue", false, infallible!(machine::dual_issue::run)),
    ("amdgpu-insert-waits", true, infallible!(machine::waits::run)),
    ("amdgpu-hazards", true, infallible!(machine::hazards::run)),
    ("amdgpu-issue-hints", false, infallible!(machine::hints::run)),
    ("amdgpu-preload-prologue", true, infallible!(machine::preload::run)),
];

/// The names of the stages after [`PIPELINE`], and whether each is required.
pub fn machine_stages() -> impl Iterator<Item = (&'static str, bool)> {
    [(SELECTION, true)].into_iter().chain(MACHINE_PASSES.iter().map(|pass| (pass.0, pass.1)))
}

/// A function on its way through the machine stages.
struct Selected<'a> {
    module: &'a Module,
    source: &'a Function,
    machine: Option<MachineFunction>,
}

impl Unit for Selected<'_> {
    fn name(&self) -> String {
        self.module.display(self.source.symbol)
    }

    fn print(&self, printer: Printer) -> String {
        self.machine.as_ref().map_or_else(|| (printer.function)(self.module, self.source), MachineFunction::dump)
    }

    fn verify(&self) -> Result<()> {
        self.machine.as_ref().map_or(Ok(()), machine::verify::run)
    }
}

/// Selects, allocates and writes a module that has been through [`PIPELINE`]. After a machine stage that the driver
/// stops at, the output is the functions as that stage leaves them.
pub fn generate(module: &Module, target: &Amdgcn, form: Form, driver: &mut Driver) -> Result<Output> {
    let (version, system) = (target.code_object_version, module.triple.split('-').nth(2).unwrap_or(""));
    ensure!(target.processor_is_known, "no function names a processor; give one with --arch or -mcpu");
    ensure!(matches!(version, 4..=6), "code object version {version} is not supported; 4, 5 and 6 are");
    ensure!(matches!(system, "amdhsa" | "" | "unknown"), "`{}` is not supported: only HSA's ABI is", module.triple);
    let mut program = driver.timed("survey", || Program::of(module));
    program.lds.check(module, &program, target.subtarget.processor)?;
    let (mut emitter, mut dumps) = (Emitter::new(module, target, form), String::new());
    let stops = machine_stages().any(|stage| driver.stops_after(stage.0));
    let mut deliver = |driver: &mut Driver, machine: MachineFunction| match stops {
        true => dumps += &format!("{}:\n{}", module.display(machine.symbol), machine.dump()),
        false => driver.timed("encode", || emitter.function(&machine)),
    };
    let bodies = program.order.iter().filter_map(|&symbol| compiled_body(module, symbol));
    let (mut kernels, callees): (Vec<_>, Vec<_>) = bodies.partition(|body| module.prototype(body.symbol).is_kernel());
    // A caller learns which registers its callees change, so those go first and in order. Nothing calls a kernel.
    let mut called_by_functions = EntitySet::<Symbol>::new();
    called_by_functions.extend(callees.iter().flat_map(|caller| &program.callees[caller.symbol]).copied());
    for source in callees {
        let mut machine = compile(module, source, target, &program, driver)?;
        // What callees change adds up along a chain of calls. A function that saves registers starts that afresh.
        let is_too_greedy = called_by_functions.contains(source.symbol) && !abi::leaves_enough(&machine);
        if is_too_greedy && program.sealed.remove(source.symbol) {
            machine = compile(module, source, target, &program, driver)?;
        }
        program.clobbers[source.symbol] = program.sealed.contains(source.symbol).then(|| machine.clobbers());
        deliver(driver, machine);
    }
    let work =
        |driver: &mut Driver, _: &mut (), source: &mut &Function| compile(module, source, target, &program, driver);
    driver.each(&mut kernels, |body| body.instruction_count(), work, &mut deliver)?;
    if stops {
        Ok(Output { bytes: dumps.into(), kernels: Vec::new() })
    } else {
        driver.timed("write", || emitter.finish(&program, form))
    }
}

fn compile(
    module: &Module,
    source: &Function,
    target: &Amdgcn,
    program: &Program,
    driver: &mut Driver,
) -> Result<MachineFunction> {
    let mut unit = Selected { module, source, machine: None };
    run_machine_stages(&mut unit, target, program, driver).map_err(|error| error.within(source.symbol))?;
    Ok(unit.machine.expect("selection cannot be switched off"))
}

fn run_machine_stages(unit: &mut Selected, target: &Amdgcn, program: &Program, driver: &mut Driver) -> Result<()> {
    driver.stage(SELECTION, true, unit, |unit| {
        let context = Context::new(unit.module, target, unit.source.symbol);
        unit.machine = Some(select::run(unit.source, &context, target, program)?);
        Ok(())
    })?;
    let (mut last, is_checked) = (SELECTION, driver.verifies_each());
    for &(name, required, run) in MACHINE_PASSES {
        if driver.stops_after(std::mem::replace(&mut last, name)) {
            return Ok(());
        }
        if required || target.options.level > Level::O0 {
            driver
                .stage(name, required, unit, |unit| unit.machine.iter_mut().try_for_each(|own| run(own, is_checked)))?;
        }
    }
    unit.machine.iter().filter(|_| is_checked).try_for_each(machine::restrictions::check)
}
