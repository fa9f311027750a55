//! The order of everything that happens to a module on its way to PTX.

use warpsmith_ir::{Function, Module, PrimaryMap, Result};
use warpsmith_passes::lower::{allocas, atomics, bulk_memory, private_atomics, sizes, variables, variadics};
use warpsmith_passes::optimize::*;
use warpsmith_passes::{Change, Context, Driver, Level, Pass, Printer, Unit, dead_code, legalize, support};

use crate::emit::{Emitter, Ptx, Tables, is_printed};
use crate::machine::{self, MachineFunction, Template, TemplateId};
use crate::passes::*;
use crate::{Nvptx, select, space};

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
pub const PIPELINE: &[Pass<Nvptx>] = &[
    Pass::module("nvvm-intrinsics", intrinsics::run),
    Pass::module("nvvm-reflect", reflect::run),
    Pass::module("nvptx-image-optimizer", images::run).optimizing(),
    Pass::module("nvptx-lower-aliases", aliases::run),
    Pass::module("nvptx-lower-ctor-dtor", structors::run),
    Pass::module("generic-to-nvvm", generic_variables::run),
    Pass::module("nvptx-expose-cycles", initializers::expose_cycles),
    Pass::module("expand-variadics", variadics::run),
    Pass::module("check-sizes", |module, _| sizes::check(module)),
    Pass::module("link-support", |module, target| support::link(module, target)),
    Pass::module("nvptx-align-params", param_alignment::run),
    Pass::module("nvptx-align-shared", |module, _| {
        alignment::raise_variables(module, space::SHARED, STATIC_SHARED_BYTES);
        Ok(())
    })
    .optimizing(),
    Pass::module("place-variables", |module, _| variables::run(module)),
    Pass::shared("unreachableblockelim", dead_code::remove_unreachable),
    Pass::function("nvvm-intr-range", ranges::run),
    Pass::shared("nvptx-aggregate-args", aggregate_params::run).optimizing(),
    Pass::function("nvptx-lower-args", by_value::run),
    Pass::function("nvptx-kernel-pointers", kernel_pointers::run),
    Pass::shared("alloca-hoisting", allocas::hoist),
    Pass::shared("sroa", sroa::run).optimizing(),
    Pass::shared("nvptx-lower-alloca", allocas::make_private),
    Pass::function("nvptx-space-queries", space_queries::run).optimizing(),
    Pass::shared("infer-address-spaces", infer_spaces::run).optimizing(),
    Pass::shared("raise-alignment", alignment::raise).optimizing(),
    Pass::shared("nvptx-atomic-lower", private_atomics::run),
    Pass::shared("atomic-expand", atomics::run),
    Pass::shared("nvptx-lower-aggr-copies", bulk_memory::run),
    Pass::function("nvptx-tag-invariant-loads", invariant_loads::run).optimizing(),
    Pass::shared("narrow-arithmetic", narrow::run).optimizing(),
    Pass::shared("slsr", straight_line_strength::run).optimizing(),
    Pass::shared("separate-const-offset-from-gep", constant_offsets::run).optimizing(),
    Pass::shared("speculative-execution", speculate::run).optimizing(),
    Pass::shared("gvn", gvn::run).optimizing(),
    Pass::shared("loop-reduce", loop_strength::run).optimizing(),
    Pass::shared("nary-reassociate", reassociate::run).optimizing(),
    Pass::shared("cheap-division", division::run).optimizing(),
    Pass::shared("load-store-vectorizer", vectorize::run).optimizing(),
    Pass::shared("pair-halves", pairing::run).optimizing(),
    Pass::function("nvptx-ir-peephole", |f, context, target: &Nvptx| {
        Ok(contraction::run(f, context, target.options.contract))
    })
    .optimizing(),
    Pass::function("pair-floats", |f, context, target: &Nvptx| {
        if target.has_float_pairs() { pairing::singles(f, context) } else { Ok(Change::Nothing) }
    })
    .optimizing(),
    Pass::shared("stack-coloring", stack_slots::run).optimizing(),
    Pass::function("nvptx-lower-unreachable", unreachable::run),
    Pass::shared("legalize", legalize::run),
    Pass::shared("early-cse", gvn::early_cse).optimizing(),
    Pass::function("nvptx-sign-bits", sign_bits::run),
    Pass::function("nvptx-guard-clamps", clamps::run),
    Pass::shared("sink", sink::run).optimizing(),
    Pass::shared("rematerialize", rematerialize::run).optimizing(),
    Pass::shared("block-placement", placement::run).optimizing(),
    Pass::module("nvptx-assign-valid-global-names", names::run),
];

const SELECTION: &str = "nvptx-isel";

/// A machine pass: its name, whether it runs at every level, and the pass.
type MachinePass = (&'static str, bool, fn(&mut MachineFunction));

const MACHINE_PASSES: &[MachinePass] = &[
    ("dead-mi-elimination", true, machine::dead_code::run),
    ("phi-node-elimination", true, machine::phis::run),
    ("register-coalescer", false, machine::coalesce::run),
    ("fall-through", false, machine::layout::run),
];

/// The names of the stages after [`PIPELINE`], and whether each is required.
pub fn machine_stages() -> impl Iterator<Item = (&'static str, bool)> {
    [(SELECTION, true)].into_iter().chain(MACHINE_PASSES.iter().map(|pass| (pass.0, pass.1)))
}

/// A function on its way through the machine stages.
struct Selected<'a, 'c> {
    module: &'a Module,
    target: &'a Nvptx,
    source: &'a Function,
    tables: &'a Tables<'a>,
    catalog: &'c mut select::Catalog,
    machine: Option<MachineFunction>,
}

impl Selected<'_, '_> {
    fn templates(&self) -> &PrimaryMap<TemplateId, Template> {
        &self.catalog.templates
    }
}

impl Unit for Selected<'_, '_> {
    fn name(&self) -> String {
        self.module.display(self.source.symbol)
    }

    fn print(&self, printer: Printer) -> String {
        match &self.machine {
            Some(machine) => Emitter::new(self.module, self.target, self.tables).preview(machine, self.templates()),
            None => (printer.function)(self.module, self.source),
        }
    }

    fn verify(&self) -> Result<()> {
        self.machine.as_ref().map_or(Ok(()), |machine| machine::verify::run(machine, self.templates()))
    }
}

/// Selects and prints a module that has been through [`PIPELINE`].
pub fn generate(module: &Module, target: &Nvptx, driver: &mut Driver) -> Result<Ptx> {
    let tables = &Tables::new(module, target);
    let mut emitter = Emitter::new(module, target, tables);
    let mut sources = Vec::from_iter(module.functions().filter(|body| is_printed(module, body.symbol)));
    let compile = |driver: &mut Driver, catalog: &mut select::Catalog, &mut source: &mut _| {
        let mut unit = Selected { module, target, tables, source, catalog, machine: None };
        generate_function(&mut unit, driver).map_err(|error| error.within(source.symbol))
    };
    driver.each(&mut sources, |body| body.instruction_count(), compile, |_, printed| emitter.append(printed))?;
    driver.timed("print", || emitter.finish())
}

fn generate_function<'a>(unit: &mut Selected<'a, '_>, driver: &mut Driver) -> Result<Emitter<'a>> {
    driver.stage(SELECTION, true, unit, |unit| {
        let context = Context::new(unit.module, unit.target, unit.source.symbol);
        unit.machine = Some(select::run(unit.source, &context, unit.target, unit.catalog)?);
        Ok(())
    })?;
    let mut last = SELECTION;
    for &(name, required, run) in MACHINE_PASSES {
        if driver.stops_after(std::mem::replace(&mut last, name)) {
            break;
        }
        // Registers in flight must be coalesced at every level.
        let is_asynchronous = unit.machine.as_ref().is_some_and(|machine| !machine.asynchronous.is_empty());
        if required || is_asynchronous || unit.target.options.level > Level::O0 {
            driver.stage(name, required, unit, |unit| {
                unit.machine.iter_mut().for_each(run);
                Ok(())
            })?;
        }
    }
    let machine = unit.machine.as_ref().expect("selection cannot be switched off");
    driver.timed("print", || Emitter::new(unit.module, unit.target, unit.tables).function(machine, unit.templates()))
}
