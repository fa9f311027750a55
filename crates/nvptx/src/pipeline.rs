//! The order of everything that happens to a module on its way to PTX.

use warpsmith_ir::{Function, Module, PrimaryMap, Result};
use warpsmith_passes::codegen::{
    alignment, constant_offsets, contraction, division, gvn, infer_spaces, loop_strength, narrow, pairing, placement,
    reassociate, rematerialize, sink, speculate, stack_slots, straight_line_strength, vectorize,
};
use warpsmith_passes::lower::{allocas, atomics, bulk_memory, private_atomics, sizes, variables, variadics};
use warpsmith_passes::memory::sroa;
use warpsmith_passes::{
    Change, Context, Driver, MachinePass, MachinePipeline, MachineUnit, Pass, dead_code, legalize, support,
};

use crate::emit::{Emitter, Ptx, Tables, is_printed};
use crate::machine::{MachineFunction, Template, TemplateId};
use crate::passes::{
    aggregate_params, aliases, by_value, clamps, generic_variables, images, initializers, intrinsics, invariant_loads,
    kernel_pointers, names, param_alignment, plain_intrinsics, ranges, reflect, sign_bits, space_queries, structors,
    unreachable,
};
use crate::{Nvptx, machine, select, space};

/// ptxas refuses a kernel whose shared variables take more.
const STATIC_SHARED_BYTES: u64 = 0xC000;

/// What this target adds at the start of the optimizer.
pub const OPTIMIZER_START: &[Pass<Nvptx>] = &[
    Pass::module("nvvm-intrinsics", intrinsics::run),
    Pass::module("nvvm-reflect", reflect::run_early),
    Pass::function("nvvm-intr-range", ranges::run),
    Pass::function("nvvm-plain-intrinsics", plain_intrinsics::run).optimizing(),
    Pass::function("nvptx-copy-byval-args", by_value::copy_early),
];

/// From optimized IR to IR that selection takes.
pub const PIPELINE: &[Pass<Nvptx>] = Pass::in_order(&[
    Pass::module("nvvm-intrinsics", intrinsics::run),
    Pass::module("nvvm-reflect", reflect::run),
    Pass::module("nvptx-image-optimizer", images::run).optimizing(),
    Pass::module("nvptx-lower-aliases", aliases::run),
    Pass::module("nvptx-lower-ctor-dtor", structors::run),
    Pass::module("generic-to-nvvm", generic_variables::run),
    Pass::module("nvptx-expose-cycles", initializers::expose_cycles),
    Pass::module("expand-variadics", variadics::run),
    Pass::module("check-sizes", |module, _| sizes::check(module)),
    // The support library is for the calls that are left once reflect has chosen.
    Pass::module("link-support", |module, target| support::link(module, target)).after(&["nvvm-reflect"]),
    Pass::module("nvptx-align-params", param_alignment::run),
    Pass::module("nvptx-align-shared", |module, _| {
        alignment::raise_variables(module, space::SHARED, STATIC_SHARED_BYTES);
        Ok(())
    })
    .optimizing(),
    // Its slots are stack objects like any others.
    Pass::module("place-variables", |module, _| variables::run(module)).before(&["nvptx-lower-alloca"]),
    Pass::shared("unreachableblockelim", dead_code::remove_unreachable),
    Pass::function("nvvm-intr-range", ranges::run),
    Pass::shared("nvptx-aggregate-args", aggregate_params::run).optimizing(),
    Pass::function("nvptx-lower-args", by_value::run),
    Pass::function("nvptx-kernel-pointers", kernel_pointers::run),
    Pass::shared("alloca-hoisting", allocas::hoist),
    Pass::shared("sroa", sroa::run).optimizing(),
    Pass::shared("nvptx-lower-alloca", allocas::make_private),
    Pass::function("nvptx-space-queries", space_queries::run).optimizing(),
    // It spreads the spaces that these introduce.
    Pass::shared("infer-address-spaces", infer_spaces::run).optimizing().after(&[
        "nvptx-lower-args",
        "nvptx-kernel-pointers",
        "nvptx-lower-alloca",
    ]),
    Pass::shared("raise-alignment", alignment::raise).optimizing(),
    // It must know that an address is local, and needs no loop there.
    Pass::shared("nvptx-atomic-lower", private_atomics::run)
        .after(&["infer-address-spaces"])
        .before(&["atomic-expand"]),
    Pass::shared("atomic-expand", atomics::run),
    Pass::shared("nvptx-lower-aggr-copies", bulk_memory::run),
    Pass::function("nvptx-tag-invariant-loads", invariant_loads::run).optimizing(),
    Pass::shared("narrow-arithmetic", narrow::run).optimizing(),
    Pass::shared("slsr", straight_line_strength::run).optimizing(),
    Pass::shared("separate-const-offset-from-gep", constant_offsets::run).optimizing(),
    Pass::shared("speculative-execution", speculate::run).optimizing(),
    // It merges the bases that splitting offsets has exposed.
    Pass::shared("gvn", gvn::run).optimizing().after(&["separate-const-offset-from-gep"]),
    Pass::shared("loop-reduce", loop_strength::run).optimizing(),
    Pass::shared("nary-reassociate", reassociate::run).optimizing(),
    Pass::shared("cheap-division", division::run).optimizing(),
    // Neighbours show as one base with constant offsets.
    Pass::shared("load-store-vectorizer", vectorize::run).optimizing().after(&[
        "raise-alignment",
        "separate-const-offset-from-gep",
        "gvn",
    ]),
    Pass::shared("pair-halves", pairing::run).optimizing(),
    Pass::function("nvptx-ir-peephole", |f, context, target: &Nvptx| {
        Ok(contraction::run(f, context, target.common.contract))
    })
    .optimizing(),
    Pass::function("pair-floats", |f, context, target: &Nvptx| {
        if target.has_float_pairs() { pairing::singles(f, context) } else { Ok(Change::Nothing) }
    })
    .optimizing(),
    Pass::shared("stack-coloring", stack_slots::run).optimizing(),
    Pass::function("nvptx-lower-unreachable", unreachable::run),
    // These make wide accesses and vectors, which may need splitting.
    Pass::shared("legalize", legalize::run).after(&["nvptx-lower-aggr-copies", "load-store-vectorizer", "pair-halves"]),
    Pass::shared("early-cse", gvn::early_cse).optimizing(),
    Pass::function("nvptx-sign-bits", sign_bits::run),
    Pass::function("nvptx-guard-clamps", clamps::run),
    Pass::shared("sink", sink::run).optimizing(),
    // Value numbering would merge its copies again.
    Pass::shared("rematerialize", rematerialize::run).optimizing().after(&["early-cse"]),
    Pass::shared("block-placement", placement::run).optimizing(),
    // These add symbols.
    Pass::module("nvptx-assign-valid-global-names", names::run).after(&["nvptx-lower-ctor-dtor", "link-support"]),
]);

pub const MACHINE_PIPELINE: MachinePipeline<MachineFunction> = MachinePipeline::new(
    "nvptx-isel",
    &[
        MachinePass::plain("dead-mi-elimination", machine::dead_code::run),
        MachinePass::plain("phi-node-elimination", machine::phis::run),
        // The copies are those of the phis. One of a register in flight makes ptxas serialize.
        MachinePass::plain("register-coalescer", machine::coalesce::run)
            .optimizing()
            .or_where(|function| !function.asynchronous.is_empty())
            .after(&["phi-node-elimination"]),
        // Coalescing empties the blocks on edges.
        MachinePass::plain("fall-through", machine::layout::run)
            .optimizing()
            .or_where(|function| !function.asynchronous.is_empty())
            .after(&["register-coalescer"]),
    ],
);

struct Selected<'a, 'c> {
    module: &'a Module,
    target: &'a Nvptx,
    tables: &'a Tables<'a>,
    templates: &'c PrimaryMap<TemplateId, Template>,
    machine: MachineFunction,
}

impl MachineUnit for Selected<'_, '_> {
    type Code = MachineFunction;

    fn code(&mut self) -> &mut MachineFunction {
        &mut self.machine
    }

    fn dump(&self) -> String {
        Emitter::new(self.module, self.target, self.tables).preview(&self.machine, self.templates)
    }

    fn verify(&self) -> Result<()> {
        machine::verify::run(&self.machine, self.templates)
    }
}

/// Selects and prints a module that has been through [`PIPELINE`].
pub fn generate(module: &Module, target: &Nvptx, driver: &mut Driver) -> Result<Ptx> {
    let tables = &Tables::new(module, target);
    let compile = |driver: &mut Driver, catalog: &mut select::Catalog, &mut source: &mut &Function| {
        let selected = driver.run_machine(&MACHINE_PIPELINE, target.common.level, module, source, || {
            let machine = select::run(source, &Context::new(module, target, source.symbol), target, catalog)?;
            Ok(Selected { module, target, tables, templates: &catalog.templates, machine })
        })?;
        let print =
            |Selected { machine, templates, .. }| Emitter::new(module, target, tables).function(&machine, templates);
        driver.timed("print", || selected.map(print).transpose()).map_err(|error| error.within(source.symbol))
    };
    let mut emitter = Emitter::new(module, target, tables);
    let mut sources = Vec::from_iter(module.functions().filter(|body| is_printed(module, body.symbol)));
    driver.each(
        &mut sources,
        |body| body.instruction_count(),
        compile,
        |_, printed| {
            if let Some(printed) = printed {
                emitter.append(printed);
            }
        },
    )?;
    driver.timed("print", || emitter.finish())
}
