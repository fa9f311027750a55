//! `amdgpu-split-buffer-offsets`: writes the offsets of buffer accesses as one shared value plus a constant each.
//!
//! Where Triton cannot prove that elements are contiguous, it computes each one's offset through the whole of its layout's
//! shifts and masks. With the constants carried out of those, neighbours share one VGPR and can be merged.
//!
//! One walk splits each value that an offset is computed from, given its operands' splits. All arithmetic is unsigned and
//! known not to wrap, since the hardware's range check sees the whole sum.

use rustc_hash::FxHashMap;
use warpsmith_ir::{BinaryOp, Block, Builder, EntitySet, Flags, Function, Node, Op, Result, Type, Value};
use warpsmith_passes::analysis::{Expressions, KnownBits};
use warpsmith_passes::codegen::constant_offsets::constant_through;
use warpsmith_passes::combine::Shift;
use warpsmith_passes::{Change, Context, dead_code};

use crate::Amdgcn;
use crate::builtin::Builtin;

/// A value as `rest + constant`.
#[derive(Clone, Copy)]
struct Split {
    rest: Value,
    constant: u32,
}

/// Which operand of a call is its offset.
struct Access {
    call: Value,
    operand: usize,
}

pub fn run(function: &mut Function, context: &Context, target: &Amdgcn) -> Result<Change> {
    let accesses = accesses(function, context);
    if accesses.len() < 2 {
        return Ok(Change::Nothing);
    }
    let offsets = Vec::from_iter(accesses.iter().map(|access| function.operands(access.call)[access.operand]));
    let wanted = sources(function, &offsets);
    let dominators = context.dominators(function);
    let mut splitter = Splitter {
        context,
        known: KnownBits::new(context.module),
        expressions: Expressions::new(dominators, 0),
        splits: FxHashMap::default(),
        has_dropped_flags: false,
    };
    for &block in dominators.preorder() {
        for value in Vec::from_iter(function.instructions(block).filter(|&value| wanted.contains(value))) {
            splitter.visit(function, block, value);
        }
    }

    // Alone, a rest would cost as much as the offset does, and the steps to that may have other users.
    let mut sharers = FxHashMap::<Value, u32>::default();
    let mut seen = EntitySet::new();
    for &offset in offsets.iter().filter(|&&offset| seen.insert(offset)) {
        *sharers.entry(splitter.split_of(offset).rest).or_default() += 1;
    }
    let reach = target.subtarget.processor.buffer_reach;
    let mut changed = splitter.has_dropped_flags;
    for (Access { call, operand }, offset) in accesses.into_iter().zip(offsets) {
        let Split { rest, constant } = splitter.split_of(offset);
        if rest != offset && sharers[&rest] > 1 {
            let mut b = Builder::before(function, context.types, call);
            let in_instruction = constant % reach;
            let sum = [constant - in_instruction, in_instruction].into_iter().fold(rest, |sum, part| {
                let part = b.constant(Type::I32, part.into());
                b.binary_with(BinaryOp::Add, sum, part, Flags::NUW)
            });
            function.operands_mut(call)[operand] = sum;
            changed = true;
        }
    }
    // Rests that no offset came to use go again.
    if !splitter.splits.is_empty() {
        changed |= dead_code::sweep(function, context.module);
    }
    Ok(Change::instructions_if(changed))
}

fn accesses(function: &Function, context: &Context) -> Vec<Access> {
    let access = |call: Value| {
        let Builtin::Buffer { access, .. } = Builtin::called_by(context.module, function, call)? else { return None };
        // The scalar offset lies between it and the trailing immediates.
        let operand = function.operands(call).len().checked_sub(access.trailing_count() + 2)?;
        (function.ty(function.operands(call)[operand]) == Type::I32).then_some(Access { call, operand })
    };
    function.collect(|node| matches!(node.op, Op::Call { .. })).into_iter().filter_map(access).collect()
}

/// The offsets, and the arithmetic that they are computed by.
fn sources(function: &Function, offsets: &[Value]) -> EntitySet<Value> {
    use BinaryOp::{Add, And, LShr, Mul, Or, Shl};
    let mut sources = EntitySet::new();
    let mut pending = offsets.to_vec();
    while let Some(value) = pending.pop() {
        if let Op::Binary { op: Add | Or | Shl | Mul | LShr | And, args } = function[value].op
            && sources.insert(value)
        {
            pending.extend(args);
        }
    }
    sources
}

/// `value >> amount` as one shift of what `value` is a shift of, as the optimizer writes it.
fn joined_shifts(function: &Function, value: Value, amount: u32) -> Option<(Value, Shift)> {
    let Node { op: Op::Binary { op, args: [base, first] }, flags, .. } = function[value] else { return None };
    let first = Shift { op, amount: function.bits(first)? as u32, flags };
    Some((base, first.then_back(Shift { op: BinaryOp::LShr, amount, flags: Flags::empty() })?))
}

struct Splitter<'a> {
    context: &'a Context<'a>,
    known: KnownBits<'a>,
    expressions: Expressions<'a>,
    splits: FxHashMap<Value, Split>,
    has_dropped_flags: bool,
}

impl Splitter<'_> {
    fn split_of(&self, value: Value) -> Split {
        self.splits.get(&value).copied().unwrap_or(Split { rest: value, constant: 0 })
    }

    fn visit(&mut self, function: &mut Function, block: Block, value: Value) {
        match self.split(function, block, value) {
            Some(split) => _ = self.splits.insert(value, split),
            None => _ = self.expressions.find_or_add(function, value, block),
        }
    }

    /// `None` if no constant comes out.
    fn split(&mut self, function: &mut Function, block: Block, value: Value) -> Option<Split> {
        use BinaryOp::{Add, And, LShr, Mul, Or, Shl};
        let Op::Binary { op, args: [a, b] } = function[value].op else { return None };
        let [left, right] = [a, b].map(|arg| self.split_of(arg));
        let literal = function.bits(b).map(|bits| bits as u32);
        let is_exact = matches!(op, LShr | And) || self.known.wrap_flags(function, value).contains(Flags::NUW);
        let constant = match (op, literal) {
            _ if !is_exact => return None,
            (Add | Or, Some(addend)) => return Some(Split { constant: left.constant.checked_add(addend)?, ..left }),
            _ if left.rest == a && right.rest == b => return None,
            (Add | Or, None) => left.constant.checked_add(right.constant)?,
            (Mul, Some(factor)) => left.constant.checked_mul(factor)?,
            (Shl, Some(amount @ ..32)) => left.constant.checked_mul(1 << amount)?,
            (LShr, Some(operand @ ..32)) | (And, Some(operand)) => {
                constant_through(op, self.known.of(function, left.rest), left.constant.into(), operand.into())? as u32
            }
            _ => return None,
        };
        let (op, args) = match (op, literal) {
            (Or, _) => (Add, [left.rest, right.rest]),
            // The optimizer has joined these two shifts for the neighbour that has no constant.
            (LShr, Some(amount)) if let Some((base, net)) = joined_shifts(function, left.rest, amount) => {
                if net.amount == 0 {
                    return Some(Split { rest: base, constant });
                }
                (net.op, [base, function.constant(Type::I32, net.amount.into())])
            }
            _ => (op, [left.rest, right.rest]),
        };
        let flags = match op {
            LShr | And => Flags::empty(),
            _ if self.known.is_non_negative(function, value) => Flags::NUW | Flags::NSW,
            _ => Flags::NUW,
        };
        let node = Node::new(Type::I32, Op::Binary { op, args }).with(flags);
        Some(Split { rest: self.find_or_build(function, block, value, node), constant })
    }

    fn find_or_build(&mut self, function: &mut Function, block: Block, before: Value, node: Node) -> Value {
        if let Some(earlier) = self.expressions.find(function, &node, block) {
            if !node.flags.contains(function[earlier].flags) {
                function[earlier].flags &= node.flags;
                self.has_dropped_flags = true;
                self.known.forget();
            }
            return earlier;
        }
        let built = Builder::before(function, self.context.types, before).emit(node);
        self.expressions.find_or_add(function, built, block);
        built
    }
}
