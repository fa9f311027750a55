//! Rewrites every instruction that a target lacks into ones that it has.
//!
//! Types never become illegal, only operations do. A target holds a value of any type in a row of registers, and an
//! odd-width integer in the next wider register with junk above it. So phis, selects, calls and returns need nothing
//! here, and each rewrite is local: take the operands apart, compute, put the result together. The builder cancels
//! the putting together against the next taking apart, and what is left of it is only a renaming of registers.
//!
//! A rewrite takes one step, and what it made is legalized in turn: `<2 x i100>` division splits into lanes, widens
//! to `i128`, and narrows to a loop over 64-bit limbs.

mod conversions;
mod floats;
mod integers;
mod limbs;
mod memory;
mod vectors;
mod widen;

use smallvec::SmallVec;
use warpsmith_ir::{
    BinaryOp, Builder, CastOp, EntityRef, EntitySet, Flags, Function, Intrinsic, Node, Op, Result, Type, Value, bail,
    ensure, error, fold, reverse_postorder,
};

use crate::{Change, Context, dead_code};

/// What a target wants done with an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Action {
    Legal,
    /// Do a vector operation this many lanes at a time; 1 means on scalars.
    Split(u32),
    /// Compute in this wider integer or float.
    Widen(Type),
    /// Do an operation on a wide integer in limbs of this many bits.
    Narrow(u32),
    /// Rewrite it in terms of other operations.
    Expand,
    /// Refuse it, for this reason.
    Unsupported(&'static str),
}

/// The first sorting of an instruction, which is the same on every target.
pub enum Kind {
    Settled(Action),
    /// On scalars.
    IntegerBinary(BinaryOp),
    /// One that does not work lane by lane.
    Intrinsic(Intrinsic),
    /// Arithmetic, a comparison or a conversion, on vectors of this type.
    Lanewise(Type),
    Other,
}

impl Kind {
    #[inline]
    pub fn of(function: &Function, value: Value) -> Self {
        let node = &function[value];
        let first = || function.ty(function.operands(value)[0]);
        match node.op {
            Op::Binary { op, .. } if node.ty.is_int() => Self::IntegerBinary(op),
            Op::Select(_) if first().is_vector() => Self::Settled(Action::Split(1)),
            Op::PtrAdd { .. } if node.ty.is_vector() => Self::Settled(Action::Split(1)),
            Op::ExtractElement(_) | Op::InsertElement(_) | Op::Shuffle { .. } => Self::Settled(Action::Expand),
            Op::Cast { op: CastOp::Bitcast, .. } => Self::Settled(Action::Legal),
            Op::Intrinsic { id, .. } if !id.is_lanewise() => Self::Intrinsic(id),
            Op::Intrinsic { .. }
            | Op::Binary { .. }
            | Op::FNeg(_)
            | Op::ICmp { .. }
            | Op::FCmp { .. }
            | Op::Cast { .. }
                if first().is_vector() =>
            {
                Self::Lanewise(first())
            }
            _ => Self::Other,
        }
    }
}

/// No chain of rewrites is this long, unless a target's answers go round in a circle.
const MOST_STEPS: u32 = 32;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    run_with(function, context, &|function, value| match function[value].op {
        Op::Load { .. } | Op::Store { .. } => memory::action(function, value, context),
        _ => context.target.legality(function, value, context),
    })
}

/// Legalizes by other answers than the target's own.
pub(crate) fn run_with(
    function: &mut Function,
    context: &Context,
    action: &impl Fn(&Function, Value) -> Action,
) -> Result<Change> {
    let blocks_before = function.block_count();
    let mut legalizer =
        Legalizer { context, action, pending: Vec::new(), superseded: vectors::superseded_insertions(function) };
    let mut changed = false;
    for block in reverse_postorder(function) {
        // Rewrites that branch move the head of the block away, so the rest of it stays where it is.
        let mut cursor = function.first(block);
        while let Some(value) = cursor {
            cursor = function.next(value);
            changed |= legalizer.legalize(function, value).map_err(|error| error.at(value))?;
        }
    }
    if changed {
        dead_code::sweep(function, context.module);
    }
    Ok(Change::instructions_if(changed).max(Change::control_flow_if(function.block_count() > blocks_before)))
}

struct Legalizer<'a, F> {
    context: &'a Context<'a>,
    action: &'a F,
    /// What rewrites have made, with the number of steps that led to each; the next to handle is last.
    pending: Vec<(Value, u32)>,
    superseded: EntitySet<Value>,
}

impl<F: Fn(&Function, Value) -> Action> Legalizer<'_, F> {
    /// Legalizes an instruction and all that becomes of it. Returns whether anything changed.
    fn legalize(&mut self, function: &mut Function, original: Value) -> Result<bool> {
        if !self.step(function, original, 0)? {
            return Ok(false);
        }
        while let Some((value, steps)) = self.pending.pop() {
            ensure!(steps < MOST_STEPS, "the target's rules for this instruction never reach a legal one");
            self.step(function, value, steps).map_err(|error| error.at(value))?;
        }
        Ok(true)
    }

    #[inline]
    fn step(&mut self, function: &mut Function, value: Value, steps: u32) -> Result<bool> {
        let types = self.context.types;
        function.resolve_operands(value);
        let node = function[value];
        if let Some(simpler) = fold::simplify(function, types, &node) {
            function.replace(value, simpler);
            return Ok(true);
        }
        let action = match node.op {
            Op::InsertElement(_) if self.superseded.contains(value) => Action::Legal,
            _ => (self.action)(function, value),
        };
        if action == Action::Legal {
            return Ok(false);
        }
        let count = function.value_count();
        let args = SmallVec::<[Value; 4]>::from_slice(function.operands(value));
        let b = Builder::before(function, types, value);
        let mut rewrite = Rewrite { b, context: self.context, value, node, args: &args };
        let result = match action {
            Action::Legal => unreachable!("handled above"),
            Action::Split(lanes) => Some(rewrite.split(lanes)),
            Action::Widen(ty) => rewrite.widen(ty),
            Action::Narrow(bits) => rewrite.narrow(bits),
            Action::Expand => rewrite.expand(),
            Action::Unsupported(reason) => bail!("{reason}"),
        };
        let made = function.values_since(count).rev().filter(|&new| function.block_of(new).is_some());
        self.pending.extend(made.map(|new| (new, steps + 1)));
        match result.ok_or_else(|| error!("this operation is not supported on this type"))? {
            same if same == value => self.pending.push((value, steps + 1)),
            _ if node.ty == Type::VOID => function.unlink(value),
            result => function.replace(value, result),
        }
        Ok(true)
    }
}

/// One instruction being rewritten. A rewrite returns the value that replaces it (any other, if it has no result),
/// the instruction itself if it was edited in place, or `None` if there is no such rewrite.
struct Rewrite<'a> {
    b: Builder<'a>,
    context: &'a Context<'a>,
    value: Value,
    node: Node,
    args: &'a [Value],
}

impl Rewrite<'_> {
    /// The same operation on other operands, giving `ty`.
    fn again(&mut self, ty: Type, args: &[Value], flags: Flags) -> Value {
        let mut node = Node { ty, flags, ..self.b.function.duplicate(self.value) };
        self.b.function.operands_of_mut(&mut node).copy_from_slice(args);
        let count = self.b.function.value_count();
        let result = self.b.build(node);
        if result.index() >= count && self.b.function.block_of(result).is_some() {
            self.b.function.copy_annotations(self.value, result);
        }
        result
    }

    /// What to return for an instruction without a result.
    fn done(&mut self) -> Option<Value> {
        Some(self.b.constant(Type::I1, 0))
    }

    fn expand(&mut self) -> Option<Value> {
        match self.node.op {
            Op::Load { .. } | Op::Store { .. } => self.split_access(),
            Op::ExtractElement(_) | Op::InsertElement(_) | Op::Shuffle { .. } => self.expand_lane_move(),
            Op::Cast { op, arg } => self.expand_cast(op, arg),
            Op::PtrAdd { args: [base, index], stride } => {
                let index = self.b.sext(index, self.b.types.index_type(self.node.ty));
                Some(self.b.ptr_add(base, index, stride, self.node.flags))
            }
            Op::FNeg(arg) => Some(self.flip_sign(arg)),
            Op::Binary { op, args } if op.is_float() => self.expand_float_binary(op, args),
            Op::Binary { op, args } => self.expand_integer_binary(op, args),
            Op::Intrinsic { id, .. } => self
                .expand_integer_intrinsic(id)
                .or_else(|| self.expand_float_intrinsic(id))
                .or_else(|| self.expand_rounding_conversion(id))
                .or_else(|| self.expand_vector_intrinsic(id))
                .or_else(|| self.expand_masked_access(id)),
            _ => None,
        }
    }
}
