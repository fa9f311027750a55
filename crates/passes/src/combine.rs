//! Instruction combining: one walk down the dominator tree that folds each instruction, rewrites it into something
//! cheaper or more canonical, numbers it, and forwards loads. What the branches above it have established counts.
//!
//! A rule returns the value that replaces the instruction, and whatever it built is visited next. Rules point
//! downhill: none adds work, unless it takes a value's last use. Constants go to the right, comparisons with them are
//! strict, and the unsigned operation is preferred where both give the same.

mod arithmetic;
mod bits;
mod casts;
mod compare;
mod composites;
mod floats;
mod intrinsics;
mod logic;
mod memory;
mod phis;
mod select;
mod use_counts;

use warpsmith_ir::{
    BinaryOp, Block, Builder, CastOp, Effects, EntityRef, Flags, Function, Node, Op, Result, Type, Value, fold,
    low_bits,
};

pub use self::bits::Shift;
use self::use_counts::UseCounts;
use crate::analysis::{Expressions, Facts};
use crate::codegen::forwarding::Memory;
use crate::edit::weaken;
use crate::{Change, Context, dead_code, propagate};

/// Rewrites for each instruction of the input, after which rules that undo each other would be stopped.
const FUEL: usize = 6;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let dominators = context.dominators(function);
    let mut walk = Walk {
        context,
        facts: Facts::new(context.module, dominators),
        uses: UseCounts::new(function),
        expressions: Expressions::new(dominators, function.instruction_count() * 3 / 4),
        memory: Memory::new(function),
        fuel: FUEL * function.value_count() + 256,
        changed: false,
    };
    for &block in dominators.preorder() {
        walk.facts.enter(function, block);
        walk.memory.enter(function, dominators, block);
        let mut done = None;
        while let Some(value) = done.map_or(function.first(block), |done| function.next(done)) {
            done = if walk.visit(function, block, value) { Some(value) } else { done };
        }
    }
    let swept = dead_code::sweep(function, context.module);
    Ok(Change::instructions_if(function.compact_if_sparse() || swept || walk.changed))
}

struct Walk<'a> {
    context: &'a Context<'a>,
    facts: Facts<'a>,
    uses: UseCounts,
    expressions: Expressions<'a>,
    memory: Memory,
    fuel: usize,
    changed: bool,
}

impl Walk<'_> {
    /// Returns whether the instruction stays as it is.
    fn visit(&mut self, function: &mut Function, block: Block, value: Value) -> bool {
        let context = self.context;
        let count = function.value_count();
        function.resolve_operands(value);
        let effects = context.module.effects(function, value);
        if !effects.must_stay() && self.uses.of(value) == 0 {
            return true;
        }
        self.substitute_known_operands(function, value);
        let found = propagate::simplify(function, context.types, value)
            .or_else(|| self.apply_rules(function, value))
            .or_else(|| self.find_earlier(function, block, value, effects));
        let Some(found) = found else { return true };
        self.uses.add_new(function, count);
        self.uses.retire(function, context.module, value, found);
        if found.index() >= count && function.block_of(found).is_some() {
            function.inherit_name(value, found);
        }
        if function.ty(value) == Type::VOID {
            function.unlink(value)
        } else {
            function.replace(value, found)
        }
        self.changed = true;
        false
    }

    fn substitute_known_operands(&mut self, function: &mut Function, value: Value) {
        if function[value].op.is_phi() {
            return;
        }
        for index in 0..function.operands(value).len() {
            if let Some(constant) = self.facts.constant(function, function.operands(value)[index]) {
                function.operands_mut(value)[index] = constant;
                self.changed = true;
            }
        }
    }

    fn apply_rules(&mut self, function: &mut Function, value: Value) -> Option<Value> {
        self.fuel.checked_sub(1)?;
        let node = function[value];
        let b = Builder::before(function, self.context.types, value);
        let found = Rules { b, context: self.context, facts: &mut self.facts, uses: &self.uses, value, node }.apply();
        // A branch is inverted in place.
        self.changed |= function[value].op != node.op;
        self.fuel -= usize::from(found.is_some());
        found
    }

    fn find_earlier(&mut self, function: &mut Function, block: Block, value: Value, effects: Effects) -> Option<Value> {
        if !(effects - Effects::MAY_TRAP).is_empty() {
            return self.memory.visit(function, self.context, block, value, effects);
        }
        let earlier =
            (!function[value].op.is_phi()).then(|| self.expressions.find_or_add(function, value, block))??;
        if !function[value].flags.contains(function[earlier].flags) {
            self.facts.known.forget();
        }
        weaken(function, earlier, value).then_some(earlier)
    }
}

/// One instruction being looked at. A rule for one without a result returns any value to delete it.
struct Rules<'r, 'a> {
    b: Builder<'r>,
    context: &'a Context<'a>,
    facts: &'r mut Facts<'a>,
    uses: &'r UseCounts,
    value: Value,
    node: Node,
}

impl Rules<'_, '_> {
    fn apply(&mut self) -> Option<Value> {
        match self.node.op {
            Op::Binary { op, args: [x, y] } if op.is_commutative() && self.is_constant(x) && !self.is_constant(y) => {
                Some(self.again(&[y, x]))
            }
            Op::Binary { op, args } if op.is_float() => self.float_binary(op, args),
            Op::Binary { op, args } => self.integer_binary(op, args).or_else(|| self.through_select()),
            Op::FNeg(arg) => self.float_negation(arg),
            Op::ICmp { pred, args } => self.compare(pred, args).or_else(|| self.through_select()),
            Op::FCmp { pred, args } => self.float_compare(pred, args).or_else(|| self.through_select()),
            Op::Cast { op, arg } => self.cast(op, arg).or_else(|| self.through_select()),
            Op::Select(args) => self.select(args),
            Op::Freeze(arg) => crate::analysis::is_never_poison(self.b.function, self.context, arg).then_some(arg),
            Op::PtrAdd { args, stride } => self.address(args, stride),
            Op::Intrinsic { id, .. } => self.intrinsic(id),
            Op::Load { access, ptr } => self.load(access, ptr),
            Op::Store { access, args } => self.store(access, args),
            Op::Bulk { op, args, .. } => self.bulk(op, args),
            Op::ExtractValue { arg, index } => self.member(arg, index),
            Op::InsertValue { .. } => self.reassembled(),
            Op::Slice { arg, offset } => self.slice(arg, offset),
            Op::Concat(_) => self.concat(),
            Op::Phi(_) => self.phi(),
            Op::Branch { cond, .. } => {
                let inverse = self.as_not(cond)?;
                self.b.function.invert_branch(self.value, inverse);
                None
            }
            _ => None,
        }
    }

    #[inline]
    fn op(&self, value: Value) -> Op {
        self.b.function[value].op
    }

    #[inline]
    fn flags(&self, value: Value) -> Flags {
        self.b.function[value].flags
    }

    #[inline]
    fn is_constant(&self, value: Value) -> bool {
        self.op(value).is_constant()
    }

    /// The bits of a scalar constant, or of every lane of a vector.
    #[inline]
    fn bits(&self, value: Value) -> Option<u128> {
        self.b.function.splat_bits(value).filter(|_| self.b.ty(value).lane_bits() <= 128)
    }

    fn is_all_ones(&self, value: Value) -> bool {
        self.bits(value).is_some_and(|bits| bits == low_bits(self.b.ty(value).lane_bits()))
    }

    /// Whether rewriting the one user would leave a value dead.
    #[inline]
    fn is_last_use(&self, value: Value) -> bool {
        self.uses.of(value) <= 1
    }

    #[inline]
    fn as_binary(&self, value: Value, wanted: BinaryOp) -> Option<[Value; 2]> {
        match self.op(value) {
            Op::Binary { op, args } if op == wanted => Some(args),
            _ => None,
        }
    }

    #[inline]
    fn with_constant(&self, value: Value, wanted: BinaryOp) -> Option<(Value, u128)> {
        self.as_binary(value, wanted).and_then(|[x, constant]| Some((x, self.bits(constant)?)))
    }

    #[inline]
    fn as_cast(&self, value: Value, wanted: CastOp) -> Option<Value> {
        match self.op(value) {
            Op::Cast { op, arg } if op == wanted => Some(arg),
            _ => None,
        }
    }

    /// The narrow value, and whether it is extended as signed.
    fn as_extension(&self, value: Value) -> Option<(Value, bool)> {
        match self.op(value) {
            Op::Cast { op: op @ (CastOp::ZExt | CastOp::SExt), arg } => Some((arg, op == CastOp::SExt)),
            _ => None,
        }
    }

    fn as_not(&self, value: Value) -> Option<Value> {
        self.as_binary(value, BinaryOp::Xor).filter(|&[_, ones]| self.is_all_ones(ones)).map(|[x, _]| x)
    }

    fn is_non_negative(&mut self, value: Value) -> bool {
        self.facts.is_non_negative(self.b.function, value)
    }

    fn truth(&mut self, holds: bool) -> Value {
        self.b.constant(self.node.ty, holds.into())
    }

    /// The same instruction on other operands.
    fn again(&mut self, args: &[Value]) -> Value {
        self.copy_of(self.value, self.node.ty, args)
    }

    /// An instruction like `model`, but of another type and on other operands.
    fn copy_of(&mut self, model: Value, ty: Type, args: &[Value]) -> Value {
        let mut node = Node { ty, ..self.b.function.duplicate(model) };
        self.b.function.operands_of_mut(&mut node).copy_from_slice(args);
        fold::simplify(self.b.function, self.b.types, &node).unwrap_or_else(|| {
            let copy = self.b.emit(node);
            self.b.function.set_attachments(copy, self.b.function.attachments(model));
            copy
        })
    }

    /// Records what has been proved of the instruction.
    fn promise(&mut self, flags: Flags) {
        self.node.flags |= flags;
        self.b.function[self.value].flags |= flags;
    }

    fn deleted(&mut self) -> Option<Value> {
        Some(self.value)
    }
}
