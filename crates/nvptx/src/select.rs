//! Instruction selection: one walk over legal IR, with no graph in between.
//!
//! Each value gets a row of operands (see [`shape`]). An instruction that only regroups bits, such as `extractvalue`
//! or a bitcast, shares its operand's row and emits nothing. A user may look through its operands to fold them into
//! itself; what that leaves unused goes in the next pass.

mod assembly;
mod atomics;
mod bits;
mod calls;
mod control;
mod floats;
mod integers;
mod intrinsics;
mod memory;
mod params;
mod shape;
mod values;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Block, CastOp, EntityRef, Function, Intrinsic, Module, Op, PackedOption, PrimaryMap, Result, SecondaryMap, Symbol,
    Type, Types, Value, bail, reverse_postorder,
};
use warpsmith_nvptx_isa::Needs;
use warpsmith_passes::Context;

use crate::Nvptx;
use crate::abi::Interface;
use crate::machine::{
    Class, Inst, Label, MachineBlock, MachineFunction, Mnemonic, Opcode, Operand, Reg, Rounding, Template, TemplateId,
    Variable, in_flight,
};

/// What selection works out once for a module rather than for each function.
#[derive(Default)]
pub struct Catalog {
    pub templates: PrimaryMap<TemplateId, Template>,
    intrinsics: intrinsics::Cache,
    assembly: assembly::Cache,
    /// For each aggregate type, where each member's registers start; the last entry is their count.
    member_starts: FxHashMap<Type, Box<[u32]>>,
}

type Operands = SmallVec<[Operand; 8]>;

struct Selector<'a> {
    target: &'a Nvptx,
    context: &'a Context<'a>,
    module: &'a Module,
    types: &'a Types,
    function: &'a Function,
    catalog: &'a mut Catalog,
    machine: MachineFunction,
    /// The instructions of the block being selected.
    insts: Vec<Inst>,
    /// Where each value's row starts in `rows`, once it has one.
    row_of: Vec<u32>,
    rows: Vec<Operand>,
    /// The registers that this block has unpacked already.
    halves: FxHashMap<Reg, [Reg; 2]>,
    /// The latest instructions of this block that are worth reusing.
    reusable: Vec<Inst>,
    uses: Vec<Uses>,
    /// In a kernel with `byval` parameters, how many of a pointer's uses are calls that copy what it points to.
    copies: FxHashMap<Value, u32>,
    /// The addresses of shared variables, and the instructions that load them at the function's start.
    shared_addresses: FxHashMap<Symbol, Operand>,
    prologue: Vec<Inst>,
    /// Each IR phi, and the first of its machine phis. Their inputs are filled in last.
    phis: Vec<(Value, Label, usize)>,
    /// The blocks that a switch has added after its own.
    extra_blocks: SecondaryMap<Block, Vec<Label>>,
    flush_f32: bool,
}

#[derive(Clone, Copy, Default)]
struct Uses {
    count: u32,
    last: PackedOption<Value>,
}

fn count_uses(function: &Function) -> Vec<Uses> {
    let mut uses = vec![Uses::default(); function.value_count()];
    for (user, node) in function.values().filter(|&(value, _)| function.block_of(value).is_some()) {
        for operand in function.operands_of(node) {
            uses[operand.index()] = Uses { count: uses[operand.index()].count + 1, last: user.into() };
        }
    }
    uses
}

/// How many constants and scaled indices a block keeps at hand.
const MOST_REUSABLE: usize = 6;
const NO_ROW: u32 = u32::MAX;

const FLOAT_PAIR: Type = Type::F32.vector(2);

fn label(block: Block) -> Label {
    Label::new(block.index())
}

pub fn run(function: &Function, context: &Context, target: &Nvptx, catalog: &mut Catalog) -> Result<MachineFunction> {
    let module = context.module;
    let count = function.value_count();
    let mut machine =
        MachineFunction::new(function.symbol, Interface::of(module, function.symbol), target.version, count);
    machine.blocks.extend((0..function.block_count()).map(|_| MachineBlock::default()));
    let mut selector = Selector {
        target,
        context,
        module,
        types: context.types,
        function,
        catalog,
        machine,
        insts: Vec::new(),
        row_of: vec![NO_ROW; count],
        rows: Vec::with_capacity(count),
        halves: FxHashMap::default(),
        reusable: Vec::new(),
        uses: count_uses(function),
        copies: FxHashMap::default(),
        shared_addresses: FxHashMap::default(),
        prologue: Vec::new(),
        phis: Vec::new(),
        extra_blocks: SecondaryMap::new(),
        flush_f32: context.float_mode.flush_f32 || target.common.flush_denormals,
    };
    selector.receive_params()?;
    for block in reverse_postorder(function) {
        selector.select_block(block)?;
    }
    selector.machine.location = None.into();
    selector.fill_phis();

    let Selector { mut machine, extra_blocks, prologue, .. } = selector;
    machine.blocks[label(function.entry())].insts.splice(..0, prologue);
    let selected = machine.ranks(&machine.reverse_postorder);
    for block in function.blocks().filter(|block| selected[block.index()] != u32::MAX) {
        machine.layout.push(label(block));
        machine.layout.extend(&extra_blocks[block]);
    }
    Ok(machine)
}

impl Selector<'_> {
    fn select_block(&mut self, block: Block) -> Result<()> {
        self.halves.clear();
        self.reusable.clear();
        self.machine.reverse_postorder.push(label(block));
        for value in self.function.instructions(block) {
            self.machine.location = self.function.location(value).into();
            self.select(value, block).map_err(|error| error.at(value))?;
        }
        self.machine.blocks[label(block)].insts = self.insts.drain(..).collect();
        Ok(())
    }

    #[inline]
    fn select(&mut self, value: Value, block: Block) -> Result<()> {
        let node = &self.function[value];
        let result = match node.op {
            Op::Binary { op, .. } if op.is_float() && node.ty == FLOAT_PAIR => {
                self.float_pair(value);
                return Ok(());
            }
            Op::Intrinsic { id: Intrinsic::Fma | Intrinsic::FMulAdd, .. } if node.ty == FLOAT_PAIR => {
                self.float_pair(value);
                return Ok(());
            }
            Op::Binary { op, args } if op.is_float() => self.float_binary(value, op, args),
            Op::Binary { op, args } if node.ty == Type::I128 => {
                self.add_with_carry(value, op, args);
                return Ok(());
            }
            Op::Binary { op, args } => self.integer_binary(value, op, args),
            Op::FNeg(arg) => self.float_op(Mnemonic::Neg, Rounding::Unstated, node.ty, &[arg]),
            Op::ICmp { pred, args } => self.integer_compare(pred, args),
            Op::FCmp { pred, args } => self.float_compare(pred, args),
            Op::PtrAdd { args, stride } => self.pointer_add(args, stride),
            // A load has defined its extension already.
            Op::Cast { .. } if self.row_of[value.index()] != NO_ROW => return Ok(()),
            Op::Cast { op, arg } => match op {
                CastOp::Bitcast => return self.regroup(value),
                // A call copies from the cast's operand, which may have no generic address on this processor.
                CastOp::AddrSpaceCast if node.ty == Type::PTR && self.is_only_copied(value) => return Ok(()),
                CastOp::AddrSpaceCast => self.change_space(arg, node.ty)?,
                CastOp::Trunc | CastOp::ZExt | CastOp::SExt | CastOp::PtrToInt | CastOp::IntToPtr => {
                    self.resize(arg, self.types.bits(node.ty), op == CastOp::SExt)
                }
                _ => self.float_cast(op, arg, node.ty),
            },
            Op::Alloca { allocated, count, align } => self.alloca(value, allocated, count, align)?,
            Op::Freeze(_) | Op::Concat(_) | Op::Slice { .. } | Op::ExtractValue { .. } | Op::InsertValue { .. } => {
                return self.regroup(value);
            }
            Op::Select(args) => return self.choose(value, args),
            Op::Intrinsic { id, args } => return self.generic_intrinsic(value, id, self.function.list(&args)),
            Op::Load { access, ptr } => return self.load(value, access, ptr),
            Op::Store { access, args } => return self.store(value, access, args),
            Op::AtomicRmw { op, access, args } => return self.atomic_update(value, op, access, args),
            Op::CmpXchg { access, failure, .. } => return self.compare_and_swap(value, access, failure),
            Op::Fence { ordering, scope } => return self.fence(ordering, scope),
            Op::Call { site, args } => return self.call(value, site, self.function.list(&args)),
            Op::Phi(_) => return self.phi(value, block),
            op if op.is_terminator() => return self.terminator(value, block),
            _ => bail!("this instruction should have been lowered before selection"),
        };
        self.define(value, &[result]);
        Ok(())
    }

    #[inline]
    fn fresh(&mut self, class: Class) -> Reg {
        self.machine.classes.push(class)
    }

    #[inline]
    fn push(&mut self, opcode: Opcode, defs: &[Operand], uses: &[Operand]) {
        if let Opcode::Template { id, removable: false, .. } = opcode
            && !defs.is_empty()
            && in_flight::is_asynchronous(&self.catalog.templates[id])
        {
            self.machine.asynchronous.extend(defs.iter().filter_map(|def| def.reg()));
        }
        let inst = self.machine.inst(opcode, defs, uses);
        self.insts.push(inst);
    }

    /// An instruction with one result, in a new register.
    #[inline]
    fn emit(&mut self, opcode: Opcode, class: Class, uses: &[Operand]) -> Operand {
        let result = self.fresh(class).into();
        self.push(opcode, &[result], uses);
        result
    }

    /// Like [`Self::emit`], for what has no value in the IR that numbering could have merged.
    fn emit_or_reuse(&mut self, opcode: Opcode, class: Class, uses: &[Operand]) -> Operand {
        if let Some(same) = self.reusable.iter().find(|inst| inst.opcode == opcode && self.machine.uses(inst) == uses) {
            return self.machine.defs(same)[0];
        }
        let result = self.emit(opcode, class, uses);
        self.reusable.truncate(MOST_REUSABLE - 1);
        self.reusable.insert(0, self.insts[self.insts.len() - 1]);
        result
    }

    /// Records that the function needs something that not every target has.
    fn require(&mut self, needs: Needs, what: impl std::fmt::Display) -> Result<()> {
        self.machine.version = self.machine.version.max(self.target.require(needs, what)?);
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
    fn only_user(&self, value: Value) -> Option<Value> {
        let Uses { count, last } = self.uses[value.index()];
        last.expand().filter(|_| count == 1)
    }

    /// Whether a value's one user can take over its work without doing it more often.
    #[inline]
    fn is_foldable(&self, value: Value) -> bool {
        self.only_user(value).is_some_and(|user| self.function.block_of(user) == self.function.block_of(value))
    }

    fn variable(variable: Variable) -> Operand {
        Operand::Variable(variable)
    }
}
