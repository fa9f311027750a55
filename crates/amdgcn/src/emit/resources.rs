//! What each kernel needs of the hardware, with all that it can call.

use warpsmith_ir::{Error, Module, Result, SecondaryMap, Symbol, ensure};

use crate::Amdgcn;
use crate::abi::{Arguments, InitialState};
use crate::bounds::Bounds;
use crate::machine::{MachineFunction, Physical, Registers, Spills};
use crate::processor::{Features, Subtarget};
use crate::program::{Program, compiled, compiled_body};

/// What llc reserves for a stack of unknown depth, where the runtime cannot be asked for it.
const UNKNOWN_STACK: u32 = 16 * 1024;
const MOST_STACK: u32 = 128 * 1024 - 16;

#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Usage {
    pub scalars: u32,
    pub vectors: u32,
    pub accumulators: u32,
    /// Whether the stack's depth is known only when it runs.
    pub has_dynamic_stack: bool,
    pub(super) sets_up_scratch: bool,
    frame_bytes: u32,
    outgoing_bytes: u32,
    /// How many scalar and vector values are spilled.
    pub spills: Spills,
}

impl Usage {
    pub fn of(function: &MachineFunction, takes_long_branches: bool) -> Self {
        let mut ends = [if takes_long_branches { function.scalar_temporaries().number() + 2 } else { 0 }, 0, 0];
        for register in function.insts().flat_map(|inst| inst.dwords()).filter_map(|dword| dword.physical()) {
            if register < Physical::FLAT_SCRATCH || register.is_vector() {
                let end = &mut ends[usize::from(register.0) / 256];
                *end = (*end).max(register.number() + 1);
            }
        }
        let [scalars, vectors, accumulators] = ends;
        let frame = function.frame;
        let frame_bytes = frame.bytes;
        let outgoing_bytes = frame.outgoing_bytes;
        let spills = function.spills;
        Self {
            scalars,
            vectors,
            accumulators,
            has_dynamic_stack: frame.is_dynamic,
            sets_up_scratch: frame.scratch_inputs.is_some() && frame.uses_scratch(),
            frame_bytes,
            outgoing_bytes,
            spills,
        }
    }

    fn with_callee(self, callee: Self) -> Self {
        Self {
            scalars: self.scalars.max(callee.scalars),
            vectors: self.vectors.max(callee.vectors),
            accumulators: self.accumulators.max(callee.accumulators),
            has_dynamic_stack: self.has_dynamic_stack || callee.has_dynamic_stack,
            ..self
        }
    }
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub symbol: Symbol,
    pub usage: Usage,
    pub arguments: Arguments,
    /// With the hidden ones, if it reads any.
    pub argument_bytes: u32,
    /// For each thread.
    pub stack_bytes: u32,
    pub shared_bytes: u32,
    pub named_barriers: u32,
    /// The VGPRs and AGPRs, as they lie in their one file.
    pub vector_registers: u32,
    /// With VCC, and on GFX9 the others that the hardware keeps at the top.
    pub scalar_registers: u32,
    /// How many waves of it fit on a SIMD, as far as registers decide.
    pub occupancy: u32,
    pub wave_size: u32,
    pub bounds: Bounds,
    pub(super) initial_state: InitialState,
}

pub fn kernels(
    module: &Module,
    target: &Amdgcn,
    program: &Program,
    without_callees: &SecondaryMap<Symbol, Usage>,
) -> Result<Vec<Kernel>> {
    let mut usages = without_callees.clone();
    let depths = stack_depths(module, program, &mut usages);
    program.spread(&mut usages, Usage::with_callee);
    let kernel = |symbol: Symbol| {
        let subtarget = target.subtarget_of(module.prototype(symbol));
        let mut bounds = Bounds::of(module, symbol)?;
        let arguments = Arguments::of(module, symbol)?;
        let needs = program.needs[symbol];
        let mut usage = usages[symbol];
        let initial_state = InitialState::of(module, symbol, needs.inputs, subtarget)?;
        let given = initial_state.places().into_iter().filter(|&(_, register, _)| !register.is_vector());
        usage.scalars = given.map(|(_, first, dwords)| first.number() + dwords).fold(usage.scalars, u32::max);
        usage.vectors = usage.vectors.max(1);
        if needs.calls_unknown {
            usage.scalars = subtarget.allocatable_sgprs() + 2;
            usage.vectors = usage.vectors.max(Bounds::default_limit(subtarget));
            // llc's functions may spill to AGPRs, for which it sets half of their registers aside (`getMaxNumVectorRegs`).
            // The largest work-groups leave no room for those, so the runtime is told to refuse them.
            if subtarget.has(Features::UNIFIED_AGPRS) && !bounds.needs_no_agprs {
                usage.accumulators = usage.accumulators.max(Bounds::default_limit(subtarget) / 2);
                let needed = usage.vectors.next_multiple_of(4) + usage.accumulators;
                bounds.make_room_for(needed, subtarget);
                ensure!(
                    needed <= bounds.hard_limit(subtarget),
                    "work-groups of {} threads leave no AGPRs for its callees in other objects; \
                     if they use none, give it the attribute \"amdgpu-agpr-alloc\"=\"0\"",
                    bounds.most_threads
                );
            }
        }
        let limit = bounds.hard_limit(subtarget);
        let vector_registers = match usage.accumulators {
            1.. if subtarget.has(Features::UNIFIED_AGPRS) => usage.vectors.next_multiple_of(4) + usage.accumulators,
            1.. if subtarget.has(Features::UPPER_VGPRS) => Registers::ALL.len() + usage.accumulators,
            _ => usage.vectors.max(usage.accumulators),
        };
        ensure!(
            vector_registers <= limit,
            "with what it calls it needs {vector_registers} VGPRs, and work-groups of {} threads leave {limit}",
            bounds.most_threads
        );
        ensure!(
            depths[symbol] <= MOST_STACK,
            "its stack of {} bytes is past the hardware's limit of {MOST_STACK}",
            depths[symbol]
        );
        // Before version 5 a kernel cannot ask the runtime for more.
        let reserve = if usage.has_dynamic_stack && target.code_object_version == 4 { UNKNOWN_STACK } else { 0 };
        let reads_hidden = needs.hidden_arguments != 0;
        Ok(Kernel {
            symbol,
            usage,
            argument_bytes: if reads_hidden {
                arguments.hidden_offset() + Arguments::HIDDEN_BYTES
            } else {
                arguments.bytes.next_multiple_of(4)
            },
            arguments,
            stack_bytes: depths[symbol] + reserve,
            shared_bytes: program.lds.bytes(symbol),
            vector_registers,
            scalar_registers: declared_sgprs(usage.scalars, subtarget)?,
            named_barriers: program.lds.barriers.count(symbol),
            occupancy: subtarget.occupancy(vector_registers),
            wave_size: subtarget.lanes,
            bounds,
            initial_state,
        })
    };
    let symbols = compiled(module).map(|body| body.symbol).filter(|&symbol| module.prototype(symbol).is_kernel());
    symbols.map(|symbol| kernel(symbol).map_err(|error: Error| error.within(symbol))).collect()
}

fn declared_sgprs(used: u32, subtarget: Subtarget) -> Result<u32> {
    let needed = used + if subtarget.has(Features::WORKGROUP_PROCESSOR) { 2 } else { 6 };
    if !subtarget.has(Features::FIXED_SGPR_COUNT) {
        return Ok(needed);
    }
    let most = Subtarget::FIXED_SGPRS;
    ensure!(needed <= most, "it needs {needed} SGPRs, and {} gives {most}", subtarget.processor.name);
    Ok(most)
}

/// The deepest that each function's stack goes, as far as can be known. Marks the functions for which that is not all.
fn stack_depths(
    module: &Module,
    program: &Program,
    usages: &mut SecondaryMap<Symbol, Usage>,
) -> SecondaryMap<Symbol, u32> {
    let mut depths = SecondaryMap::<Symbol, u32>::new();
    for &caller in &program.order {
        let callees = &program.callees[caller];
        let is_indirect = caller == program.any_callee;
        let is_unknown = !is_indirect && compiled_body(module, caller).is_none();
        let is_dynamic = is_unknown
            || program.recursive.contains(caller)
            || callees.iter().any(|&callee| usages[callee].has_dynamic_stack);
        usages[caller].has_dynamic_stack |= is_dynamic;
        let deepest = callees.iter().map(|&callee| depths[callee]).fold(usages[caller].outgoing_bytes, u32::max);
        depths[caller] = match is_unknown {
            true => 0,
            // A chain through every function whose address is taken is no bound then, and no estimate either.
            false if is_indirect && is_dynamic => 0,
            false => usages[caller].frame_bytes.saturating_add(deepest),
        };
    }
    depths
}
