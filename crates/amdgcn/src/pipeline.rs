//! The order of everything that happens to a module on its way to a code object.

use warpsmith_ir::{EntitySet, Function, Module, Result, Symbol, ensure};
use warpsmith_passes::codegen::{
    alignment, constant_offsets, contraction, division, gvn, infer_spaces, loop_strength, narrow, pairing, sink,
    stack_slots, straight_line_strength, vectorize,
};
use warpsmith_passes::lower::{allocas, atomics, bulk_memory, integer_division, sizes, variables, variadics};
use warpsmith_passes::memory::sroa;
use warpsmith_passes::{
    Context, Driver, MachinePass, MachinePipeline, MachineUnit, Pass, dead_code, legalize, structurize, support,
};

use crate::emit::{Emitter, Form, Output};
use crate::machine::MachineFunction;
use crate::machine::reserved;
use crate::passes::buffer_pointers;
use crate::passes::{
    buffer_offsets, by_value, cluster_barriers, expansions, incompatible, intrinsics, joins, kernel_pointers,
    launch_facts, loop_steps, modes, module_lds, prepare, printf, promote_alloca, scratch_atomics, stack_sizes,
    strict_float, symbols, uniform_atomics, uniform_indices, waterfall, whole_wave,
};
use crate::program::{Program, compiled_body, gds};
use crate::{Amdgcn, allocate, machine, schedule, select};

/// What this target adds at the start of the optimizer.
pub const OPTIMIZER_START: &[Pass<Amdgcn>] = &[
    Pass::module("amdgpu-intrinsics", intrinsics::run),
    Pass::module("amdgpu-remove-incompatible-functions", incompatible::run),
    Pass::module("amdgpu-propagate-modes", modes::run),
    Pass::module("amdgpu-pin-strict-fp", strict_float::run),
    Pass::function("amdgpu-lower-kernel-attributes", launch_facts::run),
];

/// From optimized IR to IR that selection takes.
pub const PIPELINE: &[Pass<Amdgcn>] = Pass::in_order(&[
    Pass::module("amdgpu-intrinsics", intrinsics::run),
    Pass::module("amdgpu-remove-incompatible-functions", incompatible::run),
    Pass::module("amdgpu-pin-strict-fp", strict_float::run),
    Pass::module("amdgpu-printf-runtime-binding", printf::run),
    Pass::module("amdgpu-lower-aliases", symbols::bypass_aliases),
    Pass::module("amdgpu-lower-ctor-dtor", symbols::call_structors),
    Pass::module("amdgpu-align-lds", symbols::align_shared).optimizing(),
    Pass::module("expand-variadics", |module, _| variadics::run_with(module, variadics::Slots::Dwords)),
    Pass::module("check-sizes", |module, _| sizes::check(module)),
    Pass::module("amdgpu-check-address-spaces", |module, _| symbols::check_spaces(module)),
    Pass::module("link-support", |module, target| support::link(module, target)),
    // The support library's functions take their callers' modes too.
    Pass::module("amdgpu-propagate-modes", modes::run).after(&["link-support"]),
    Pass::module("amdgpu-lower-module-lds", module_lds::run),
    // Its functions take their callers' modes.
    Pass::module("amdgpu-lower-whole-wave", whole_wave::run).after(&["amdgpu-propagate-modes"]),
    Pass::module("amdgpu-expand-intrinsics", expansions::run),
    Pass::module("amdgpu-lower-cluster-barriers", cluster_barriers::run),
    Pass::module("amdgpu-lower-byval", by_value::run),
    Pass::module("amdgpu-codegenprepare", prepare::run).optimizing(),
    // Its slots are stack objects like any others.
    Pass::module("place-variables", |module, _| variables::run(module)).before(&["amdgpu-lower-alloca"]),
    Pass::shared("unreachableblockelim", dead_code::remove_unreachable),
    Pass::function("amdgpu-lower-kernel-attributes", launch_facts::run),
    Pass::function("amdgpu-promote-kernel-arguments", kernel_pointers::run).optimizing(),
    Pass::shared("alloca-hoisting", allocas::hoist),
    Pass::function("amdgpu-promote-alloca", promote_alloca::run).optimizing(),
    Pass::shared("sroa", sroa::run).optimizing(),
    Pass::shared("amdgpu-lower-alloca", allocas::make_private),
    // It spreads the spaces that these introduce.
    Pass::shared("infer-address-spaces", infer_spaces::run)
        .optimizing()
        .after(&["amdgpu-promote-kernel-arguments", "amdgpu-lower-alloca"]),
    Pass::module("amdgpu-uniform-allocas", stack_sizes::run),
    Pass::shared("raise-alignment", alignment::raise).optimizing(),
    // It must know that an address is private, and needs no loop there.
    Pass::function("amdgpu-atomic-lower", scratch_atomics::run)
        .after(&["infer-address-spaces"])
        .before(&["atomic-expand"]),
    Pass::shared("atomic-expand", atomics::run),
    Pass::shared("amdgpu-lower-aggr-copies", bulk_memory::run),
    Pass::shared("narrow-arithmetic", narrow::run).optimizing(),
    Pass::shared("separate-const-offset-from-gep", constant_offsets::run).optimizing(),
    // It repeats sums, which value numbering merges.
    Pass::function("amdgpu-split-buffer-offsets", buffer_offsets::run).optimizing().before(&["gvn"]),
    Pass::shared("slsr", straight_line_strength::run).optimizing(),
    Pass::shared("gvn", gvn::run).optimizing(),
    Pass::shared("loop-reduce", loop_strength::run).optimizing(),
    Pass::shared("cheap-division", division::run).optimizing(),
    // Neighbours show as one base with constant offsets.
    Pass::shared("load-store-vectorizer", vectorize::run).optimizing().after(&[
        "raise-alignment",
        "separate-const-offset-from-gep",
        "gvn",
    ]),
    Pass::function("amdgpu-contract", |f, context, target: &Amdgcn| {
        Ok(contraction::run(f, context, target.common.contract))
    })
    .optimizing(),
    Pass::shared("pair-halves", pairing::run).optimizing(),
    Pass::shared("stack-coloring", stack_slots::run).optimizing(),
    Pass::module("amdgpu-uniform-indices", uniform_indices::run).optimizing(),
    Pass::shared("amdgpu-shape-joins", joins::run).optimizing().before(&["legalize"]),
    Pass::module("amdgpu-align-buffer-accesses", buffer_pointers::keep_accesses_whole)
        .after(&["load-store-vectorizer"])
        .before(&["legalize"]),
    Pass::shared("legalize", legalize::run),
    // It takes only scalars.
    Pass::module("amdgpu-lower-buffer-fat-pointers", buffer_pointers::run).after(&["legalize"]),
    // It takes only scalars.
    Pass::shared("amdgpu-expand-division", integer_division::run).after(&["legalize"]),
    Pass::shared("early-cse", gvn::early_cse).optimizing(),
    Pass::shared("sink", sink::with_loads).optimizing(),
    Pass::shared("amdgpu-sink-steps", loop_steps::run).optimizing(),
    Pass::module("amdgpu-atomic-optimizer", uniform_atomics::run).optimizing(),
    Pass::module("amdgpu-waterfall", waterfall::run),
    // Selection relies on its layout, so nothing that makes blocks may follow.
    Pass::function("structurizecfg", |f, context, target: &Amdgcn| {
        Ok(structurize::divergent(f, context.module, &|f, value| target.subtarget.variation(context.module, f, value)))
    })
    .after(&["atomic-expand", "legalize", "amdgpu-atomic-optimizer", "amdgpu-waterfall"]),
]);

pub const MACHINE_PIPELINE: MachinePipeline<MachineFunction> = MachinePipeline::new(
    "amdgpu-isel",
    &[
        MachinePass::plain("opt-phis", machine::phis::run).optimizing(),
        MachinePass::plain("dead-mi-elimination", machine::dead_code::run),
        MachinePass::plain("amdgpu-combine", machine::combine::run).optimizing(),
        MachinePass::plain("amdgpu-pack-halves", machine::pack_halves::run).optimizing(),
        MachinePass::plain("amdgpu-peephole-sdwa", machine::sub_dwords::run).optimizing(),
        MachinePass::plain("amdgpu-merge-accesses", machine::merge::run).optimizing(),
        MachinePass::plain("amdgpu-pack-floats", machine::pack_floats::run).optimizing(),
        // Merging may leave a descriptor one use, and then it needs no copies of its own.
        MachinePass::plain("amdgpu-share-descriptors", machine::descriptors::run)
            .optimizing()
            .after(&["amdgpu-merge-accesses"]),
        MachinePass::plain("machine-scheduler", schedule::run).optimizing(),
        MachinePass::checked("regalloc", allocate::run),
        MachinePass::plain("amdgpu-expand-assembly", machine::verbatim::run).after(&["regalloc"]),
        MachinePass::plain("amdgpu-expand-indexing", machine::indexing::run).after(&["regalloc"]),
        // Indexing writes M0, which it must then restore.
        MachinePass::plain("amdgpu-substitute", machine::substitute::run).after(&["amdgpu-expand-indexing"]),
        MachinePass::plain("amdgpu-fix-restrictions", machine::restrictions::run).after(&["regalloc"]),
        MachinePass::plain("amdgpu-shrink", machine::shrink::run).optimizing().after(&["regalloc"]),
        MachinePass::plain("branch-folder", machine::layout::run).optimizing(),
        // It pairs only the short encodings.
        MachinePass::plain("amdgpu-dual-issue", machine::dual_issue::run).optimizing().after(&["amdgpu-shrink"]),
        // Counts and distances hold only for the final order of instructions.
        MachinePass::plain("amdgpu-insert-waits", machine::waits::run).after(&["branch-folder", "amdgpu-dual-issue"]),
        // An access that has been waited for needs no more.
        MachinePass::plain("amdgpu-insert-replay-waits", machine::replays::run).after(&["amdgpu-insert-waits"]),
        // A wait is a wait state too.
        MachinePass::plain("amdgpu-hazards", machine::hazards::run).after(&["amdgpu-insert-waits"]),
        // It covers its own hazard.
        MachinePass::plain("amdgpu-lower-vgpr-encoding", machine::upper_vgprs::run).after(&["amdgpu-hazards"]),
        MachinePass::plain("amdgpu-issue-hints", machine::hints::run)
            .optimizing()
            .after(&["amdgpu-lower-vgpr-encoding"]),
        // Its size is fixed, so nothing may add to it.
        MachinePass::plain("amdgpu-preload-prologue", machine::preload::run).after(&["amdgpu-issue-hints"]),
    ],
);

impl MachineUnit for MachineFunction {
    type Code = Self;

    fn code(&mut self) -> &mut Self {
        self
    }

    fn dump(&self) -> String {
        MachineFunction::dump(self)
    }

    fn verify(&self) -> Result<()> {
        machine::verify::run(self)
    }
}

/// Selects, allocates and writes a module that has been through [`PIPELINE`].
pub fn generate(module: &Module, target: &Amdgcn, form: Form, driver: &mut Driver) -> Result<Output> {
    let version = target.code_object_version;
    let system = module.triple.split('-').nth(2).unwrap_or("");
    ensure!(target.processor_is_known, "no function names a processor; give one with --arch or -mcpu");
    ensure!(matches!(version, 4..=6), "code object version {version} is not supported; 4, 5 and 6 are");
    let processor = target.subtarget.processor;
    ensure!(version == 6 || !processor.is_generic(), "{} needs code object version 6, not {version}", processor.name);
    ensure!(matches!(system, "amdhsa" | "" | "unknown"), "`{}` is not supported: only HSA's ABI is", module.triple);
    let mut program = driver.timed("survey", || Program::of(module, target.subtarget));
    program.gds_offsets = gds::offsets(module)?;
    program.lds.check(module, &program, target.subtarget.processor)?;
    if form != Form::CodeObject {
        program.lds.check_exports(module, &program)?;
    }
    let mut emitter = Emitter::new(module, target, form);
    let mut lister = (form == Form::ListedCodeObject).then(|| Emitter::new(module, target, Form::Assembly));
    let mut deliver = |driver: &mut Driver, machine: Option<MachineFunction>| {
        let Some(machine) = machine else { return };
        driver
            .timed("encode", || lister.iter_mut().chain([&mut emitter]).for_each(|emitter| emitter.function(&machine)));
    };
    let bodies = program.order.iter().filter_map(|&symbol| compiled_body(module, symbol));
    let (mut kernels, callees): (Vec<_>, Vec<_>) = bodies.partition(|body| module.prototype(body.symbol).is_kernel());
    // A caller learns which registers its callees change, so those go first and in order. Nothing calls a kernel.
    let mut called_by_functions = EntitySet::<Symbol>::new();
    called_by_functions.extend(callees.iter().flat_map(|caller| &program.callees[caller.symbol]).copied());
    for source in callees {
        let mut machine = compile(module, source, target, &program, driver)?;
        // What callees change adds up along a chain of calls. A function that saves registers starts that afresh.
        let leaves_enough = machine.as_ref().is_none_or(reserved::leaves_enough);
        if called_by_functions.contains(source.symbol) && !leaves_enough && program.sealed.remove(source.symbol) {
            machine = compile(module, source, target, &program, driver)?;
        }
        let is_sealed = program.sealed.contains(source.symbol);
        program.clobbers[source.symbol] = machine.as_ref().filter(|_| is_sealed).map(MachineFunction::clobbers);
        deliver(driver, machine);
    }
    let work =
        |driver: &mut Driver, _: &mut (), source: &mut &Function| compile(module, source, target, &program, driver);
    driver.each(&mut kernels, |body| body.instruction_count(), work, &mut deliver)?;
    if driver.has_dumps() {
        return Ok(Output::default());
    }
    driver.timed("write", || {
        let listed = lister.map(|lister| lister.finish(&program, Form::Assembly)).transpose()?;
        Ok(Output { listing: listed.unwrap_or_default().bytes, ..emitter.finish(&program, form)? })
    })
}

/// `None` if the driver stops before the function is finished.
fn compile(
    module: &Module,
    source: &Function,
    target: &Amdgcn,
    program: &Program,
    driver: &mut Driver,
) -> Result<Option<MachineFunction>> {
    let select = || select::run(source, &Context::new(module, target, source.symbol), target, program);
    let machine = driver.run_machine(&MACHINE_PIPELINE, target.common.level, module, source, select)?;
    if let Some(finished) = machine.as_ref().filter(|_| driver.verifies_each()) {
        machine::restrictions::check(finished).map_err(|error| error.within(source.symbol))?;
    }
    Ok(machine)
}
