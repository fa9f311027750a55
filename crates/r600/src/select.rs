//! Instruction selection: one walk over legal, structured IR.
//!
//! Each value gets a row of operands, one for each word, and an instruction that only regroups bits only renames them.
//! An `i1` is all zeros or all ones; any other narrow value has junk above it. Operations are written through a
//! [`Writer`], which simplifies and reuses them, so the code here spells out the general case and nothing else.

mod builtins;
mod control;
mod entry;
mod floats;
mod frame;
mod integers;
mod memory;
mod rows;
mod simplify;
mod writer;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{CastOp, Function, Intrinsic, Op, Result, SecondaryMap, Symbol, Type, Types, Value, bail, error};
use warpsmith_passes::Context;

use self::frame::Frame;
use self::writer::Writer;
use crate::emit::Tables;
use crate::isa::AluOp::*;
use crate::machine::{MachineFunction, Operand, Stage, Var};
use crate::{R600, machine};

type Operands = SmallVec<[Operand; 4]>;

const NO_ROW: u32 = u32::MAX;

struct Selector<'a> {
    function: &'a Function,
    context: &'a Context<'a>,
    types: &'a Types,
    tables: &'a Tables,
    optimizes: bool,
    writer: Writer,
    rows: Vec<Operand>,
    row_of: Vec<u32>,
    use_counts: SecondaryMap<Value, u32>,
    /// The addresses of the variables that the function mentions.
    addresses: FxHashMap<Symbol, Operand>,
    frame: Frame,
    thread_id: [Operand; 3],
    block_id: [Operand; 3],
    /// Where a kernel's arguments end.
    implicit_arguments: u32,
    has_arguments_by_reference: bool,
    open: Vec<control::Open>,
    /// The loop-carried values of the loop that has just ended, and the variable that each was copied into.
    carried_out: FxHashMap<Operand, Var>,
}

pub fn run(
    function: &Function,
    context: &Context,
    target: &R600,
    stage: Stage,
    tables: &Tables,
) -> Result<MachineFunction> {
    let mut selector = Selector {
        function,
        context,
        types: context.types,
        tables,
        optimizes: target.level > warpsmith_passes::Level::O0,
        writer: Writer::new(target.processor, stage, function.instruction_count()),
        rows: Vec::with_capacity(function.value_count()),
        row_of: vec![NO_ROW; function.value_count()],
        use_counts: function.use_counts(),
        addresses: FxHashMap::default(),
        frame: Frame::default(),
        thread_id: [Operand::Undefined; 3],
        block_id: [Operand::Undefined; 3],
        implicit_arguments: 0,
        has_arguments_by_reference: false,
        open: Vec::new(),
        carried_out: FxHashMap::default(),
    };
    selector.enter()?;
    selector.blocks()?;
    let mut machine = selector.writer.finish();
    builtins::mark_last_exports(&mut machine);
    Ok(machine)
}

impl Selector<'_> {
    fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    fn instruction(&mut self, value: Value) -> Result<()> {
        let word = match self.function[value].op {
            Op::Binary { op, args } if op.is_float() => self.float_binary(op, args),
            Op::Binary { op, args } => self.integer_binary(op, args),
            Op::ICmp { pred, args } => self.compare(pred, args),
            Op::FCmp { pred, args } => self.compare_floats(value, pred, args),
            Op::PtrAdd { args: [base, index], stride } => {
                let [base, index] = [base, index].map(|arg| self.word(arg));
                let offset = self.writer.alu(Mul, [index, Operand::Literal(stride)]);
                self.writer.alu(Add, [base, offset])
            }
            Op::Cast { op: CastOp::Bitcast | CastOp::Trunc | CastOp::IntToPtr, .. }
            | Op::Freeze(_)
            | Op::ExtractValue { .. }
            | Op::InsertValue { .. }
            | Op::Concat(_)
            | Op::Slice { .. } => {
                self.regroup(value);
                return Ok(());
            }
            Op::Cast { op, arg } => self.cast(op, arg, self.ty(value))?,
            Op::Select([cond, then, otherwise]) => {
                let cond = self.word(cond);
                let then = self.operands(then);
                let otherwise = self.operands(otherwise);
                let row: Operands =
                    then.into_iter().zip(otherwise).map(|(a, b)| self.writer.choose(cond, a, b)).collect();
                self.define(value, &row);
                return Ok(());
            }
            Op::Intrinsic { id, .. } => self.intrinsic(value, id)?,
            Op::Alloca { .. } => self.frame.address(value),
            Op::Load { .. } | Op::Store { .. } | Op::AtomicRmw { .. } | Op::CmpXchg { .. } => {
                return self.access(value);
            }
            Op::Fence { .. } => {
                self.writer.push(machine::Op::Fence, &[], &[]);
                return Ok(());
            }
            Op::Call { .. } => return self.call(value),
            // All but the last of a chain, which the legalizer has replaced as a whole.
            Op::InsertElement(_) if self.use_counts[value] == 0 => return Ok(()),
            _ => bail!("this instruction is not supported on R600"),
        };
        self.define(value, &[word]);
        Ok(())
    }

    fn intrinsic(&mut self, value: Value, id: Intrinsic) -> Result<Operand> {
        use Intrinsic::*;
        if matches!(id, Assume | NoAliasScope | SideEffect | LifetimeStart | LifetimeEnd | StackSave | StackRestore) {
            return Ok(Operand::Undefined);
        }
        let mut args = [Operand::ZERO; 3];
        for (word, &arg) in args.iter_mut().zip(self.function.operands(value)) {
            *word = self.word(arg);
        }
        let word =
            if self.ty(value).is_float() { self.float_intrinsic(id, args) } else { self.integer_intrinsic(id, args) };
        word.ok_or_else(|| error!("{} is not supported on R600", id.name()))
    }
}
