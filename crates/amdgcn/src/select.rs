//! Instruction selection: one walk over legal, structured IR.
//!
//! Each value gets a row of [dwords](crate::machine::Dword), packed with no gaps, with junk above its last bit. An `i1`
//! is a lane mask instead, with junk for the lanes that are not running. An instruction that only regroups whole dwords
//! emits nothing. A user may look through its operands to fold them into itself; what that leaves unused goes in the
//! next pass.
//!
//! A dword in an SGPR is the same in all lanes. So an operation goes to the scalar unit exactly when that has
//! the instruction and all the operands are there, and uniformity is asked about only for branches, phis and masks.

macro_rules! emit {
    ($selector:expr, $op:expr $(, $operand:expr)*) => {{
        let operands = [$($crate::select::operand::Operand::from($operand)),*];
        $selector.alu($op, &operands)
    }};
}

mod addresses;
mod alu;
mod apertures;
mod assembly;
mod async_copies;
mod atomics;
mod barriers;
mod bits;
mod builtins;
mod bytes;
mod calls;
mod clusters;
mod control;
mod conversions;
mod divide_sqrt;
mod dot_fp8;
mod dwords;
mod entry;
mod floats;
mod gds;
mod indexing;
mod integers;
mod invariants;
mod lanes;
mod lds_loads;
mod masks;
mod matrices;
mod memory;
mod operand;
mod ordering;
mod pairs;
mod placement;
mod plan;
mod resources;
mod reuse;
mod scalar_loads;
mod tuples;
mod values;
mod wave_state;
mod wmma;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Block, EntitySet, Function, Module, Op, PrimaryMap, Result, SecondaryMap, Type, Types, Value, bail, ensure,
};
use warpsmith_passes::Context;
use warpsmith_passes::analysis::{KnownBits, Uniformity};

pub use self::divide_sqrt::allowed_error;
use self::dwords::Range;
use self::entry::Incoming;
use self::placement::Placement;
use self::plan::Plan;
use self::reuse::Reuse;
use self::values::Rows;
use crate::Amdgcn;
use crate::abi::InitialState;
use crate::abi::convention::Convention;
use crate::bounds::Bounds;
use crate::isa::Opcode;
use crate::machine::{Clobbers, Dword, Frame, Inst, Line, MachineFunction, Reg, Registers, Spills};
use crate::processor::Subtarget;
use crate::program::Program;

type Dwords = SmallVec<[Dword; 4]>;
/// A 64-bit value, low dword first. A mask is one too, of which a wave of 32 lanes uses the first dword.
type Pair = [Dword; 2];

struct Selector<'a> {
    subtarget: Subtarget,
    context: &'a Context<'a>,
    module: &'a Module,
    types: &'a Types,
    function: &'a Function,
    program: &'a Program,
    analyses: Analyses<'a>,
    plan: Plan,
    machine: MachineFunction,
    /// The block being selected, and its instructions so far.
    block: Block,
    insts: Vec<Inst>,
    rows: Rows,
    incoming: Incoming,
    reuse: Reuse,
    facts: RegisterFacts,
    in_block: BlockFacts,
}

/// What is known of the IR before selection starts.
struct Analyses<'a> {
    bounds: Bounds,
    uniformity: &'a Uniformity,
    placement: Placement,
    known: KnownBits<'a>,
    uses: SecondaryMap<Value, u32>,
}

/// What is known of virtual registers wherever they are live.
#[derive(Default)]
struct RegisterFacts {
    ranges: SecondaryMap<Reg, Range>,
    /// The first of each two registers that a load fills side by side.
    loaded_pairs: EntitySet<Reg>,
}

/// What holds only under one block's EXEC. Each block starts with none of it.
#[derive(Default)]
struct BlockFacts {
    sums: Vec<pairs::Sum>,
    last_tuple: Option<alu::Tuple>,
    /// Of the dwords that are only bytes of others, where each byte is from.
    origins: FxHashMap<Dword, bytes::Origins>,
    /// The masks that dwords of 0 or 1 were made from.
    masks_of_bits: FxHashMap<Dword, Pair>,
    /// What inline assembly has left in the registers that it names.
    left_by_assembly: FxHashMap<Dword, Dword>,
    /// What EXEC was, once inline assembly has changed it.
    lanes_before_assembly: Option<Dwords>,
}

pub fn run(function: &Function, context: &Context, target: &Amdgcn, program: &Program) -> Result<MachineFunction> {
    let module = context.module;
    let subtarget = target.subtarget_of(context.prototype);
    let variation = |function: &Function, value| subtarget.variation(module, function, value);
    let uniformity = Uniformity::new(function, context.dominators(function), context.loops(function), &variation);
    let bounds = Bounds::of(module, function.symbol)?;
    let mut budget = bounds.budget(subtarget, target.options.most_registers);
    // Our own functions never touch AGPRs, so a kernel can keep values there across calls of them.
    if !context.prototype.is_kernel() || program.needs[function.symbol].calls_unknown {
        budget.accumulators = 0;
    }
    let inputs = program.needs[function.symbol].inputs;
    let initial_state =
        context.prototype.is_kernel().then(|| InitialState::of(module, function.symbol, inputs, subtarget));
    let mut machine = MachineFunction {
        symbol: function.symbol,
        subtarget,
        is_kernel: context.prototype.is_kernel(),
        initial_state: initial_state.transpose()?,
        convention: Convention::of(context.prototype),
        preserves_registers: !context.prototype.is_kernel() && !program.sealed.contains(function.symbol),
        call_clobbered: Clobbers::default(),
        verbatim_vgprs: Registers::default(),
        is_whole_wave: context.prototype.string(Convention::WHOLE_WAVE).is_some(),
        is_allocated: false,
        blocks: PrimaryMap::new(),
        files: PrimaryMap::with_capacity(2 * function.value_count()),
        transfers: Vec::new(),
        frame: Frame::default(),
        frame_offsets: FxHashMap::default(),
        budget,
        spills: Spills::default(),
    };
    let mut selector = Selector {
        subtarget,
        context,
        module,
        types: context.types,
        function,
        program,
        analyses: Analyses {
            bounds,
            uniformity: &uniformity,
            placement: Placement::of(function, context, &uniformity),
            known: KnownBits::new(module),
            uses: function.use_counts(),
        },
        plan: Plan::of(function, context, &uniformity, &mut machine)?,
        machine,
        block: function.entry(),
        insts: Vec::new(),
        rows: Rows::for_values(function.value_count()),
        incoming: Incoming::default(),
        reuse: Reuse::default(),
        facts: RegisterFacts::default(),
        in_block: BlockFacts::default(),
    };
    selector.enter()?;
    selector.declare_phis();
    for block in function.blocks() {
        selector.select_block(block)?;
    }
    Ok(selector.machine)
}

impl Selector<'_> {
    fn select_block(&mut self, block: Block) -> Result<()> {
        self.block = block;
        self.open_block();
        for value in self.function.instructions(block) {
            let first = self.insts.len();
            self.select(value).map_err(|error| error.at(value))?;
            if let Some(location) = self.function.location(value) {
                for inst in self.insts.iter_mut().skip(first) {
                    inst.line = Line(location.into());
                }
            }
        }
        self.reuse.pass_block(self.insts.len());
        self.machine.blocks[self.plan.label(block)].insts = std::mem::take(&mut self.insts);
        self.in_block = BlockFacts::default();
        Ok(())
    }

    #[inline]
    fn select(&mut self, value: Value) -> Result<()> {
        let node = &self.function[value];
        let dwords = match node.op {
            Op::Phi(_) => return Ok(()),
            Op::Binary { op, args } if op.is_float() => self.float_binary(value, op, args),
            Op::Binary { op, args } => self.integer_binary(value, op, args)?,
            Op::FNeg(arg) => self.change_sign(arg, dwords::IntOp::Xor),
            Op::ICmp { .. } | Op::FCmp { .. } => self.comparison(value, false).into_iter().collect(),
            Op::PtrAdd { args, stride } => self.pointer_add(args, stride),
            Op::Cast { op, arg } => self.cast(value, op, arg)?,
            Op::Select(args) => self.choose(args),
            Op::Freeze(_) | Op::Concat(_) | Op::Slice { .. } => self.regroup(value),
            Op::ExtractElement(args) => self.indexed_read(args),
            Op::InsertElement(args) => self.indexed_write(args),
            Op::ExtractValue { arg, index } => {
                self.extract_member(value, arg, index);
                return Ok(());
            }
            Op::InsertValue { args, index } => {
                self.insert_member(value, args, index);
                return Ok(());
            }
            Op::Intrinsic { id, args } => self.intrinsic(value, id, self.function.list(&args))?,
            Op::Alloca { .. } => self.alloca(value)?,
            Op::Load { access, ptr } => self.load(value, access, ptr)?,
            Op::Store { access, args } => return self.store(value, access, args),
            Op::AtomicRmw { op, access, args } => self.atomic_update(value, op, access, args)?,
            Op::CmpXchg { access, failure, .. } => self.compare_and_swap(value, access, failure)?,
            Op::Fence { ordering, scope } => {
                self.fence(value, ordering, scope);
                return Ok(());
            }
            Op::Call { site, args } => self.call(value, site, self.function.list(&args))?,
            op if op.is_terminator() => {
                self.terminator(value);
                return Ok(());
            }
            _ => bail!("this instruction should have been lowered before selection"),
        };
        self.define(value, &dwords);
        Ok(())
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    #[inline]
    fn width(&self, value: Value) -> u32 {
        self.types.bits(self.ty(value))
    }

    #[inline]
    fn is_here(&self, value: Value) -> bool {
        self.function.block_of(value) == Some(self.block)
    }

    /// Whether a value's one user can take over its work without doing it more often.
    #[inline]
    fn is_foldable(&self, value: Value) -> bool {
        self.analyses.uses[value] == 1 && self.is_here(value)
    }

    /// Fails unless the processor has an instruction.
    fn require(&self, op: Opcode) -> Result<()> {
        let generation = self.subtarget.generation();
        let processor = self.subtarget.processor.name;
        ensure!(
            self.subtarget.has_instruction(op),
            "this needs `{}`, which is not supported on {processor}",
            op.name(generation)
        );
        Ok(())
    }
}
