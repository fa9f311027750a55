//! Gives accesses the alignment that their addresses are known to have: from parameters, objects, the arithmetic on
//! the way, and assumptions that low bits are clear. Where the compiler lays an object out, it is aligned for the
//! widest access.

use smallvec::SmallVec;
use warpsmith_ir::{
    Align, Attr, BinaryOp, Block, BulkOp, CastOp, Effects, Function, IntPredicate, Intrinsic, Module, Node, Op,
    Pointee, Result, Symbol, Value,
};

use crate::analysis::{KnownBits, fixed_size, locate, split_offset};
use crate::edit::walk;
use crate::{Change, Context, dead_code};

/// No access gains from more.
const MOST_USEFUL: Align = Align::covering(32);
/// What objects are raised to: the widest access of the stack and of shared memory on any target.
const OBJECT_ALIGN: Align = Align::covering(16);

pub fn infer(function: &mut Function, context: &Context) -> Result<Change> {
    let has_assumptions = function.any(is_assumption);
    let dominators = context.dominators(function);
    let mut known = KnownBits::new(context.module);
    // The assumptions on the path from the entry: the block, the value, and what was assumed of it before.
    let mut assumed = Vec::<(Block, Value, u32)>::new();
    let mut is_certain = true;
    let mut changed = false;
    walk(function, dominators.preorder(), |function, block, value| {
        if has_assumptions {
            while let Some((_, subject, before)) = assumed.pop_if(|&mut (home, ..)| !dominators.dominates(home, block))
            {
                known.assume_low_zeros(subject, before);
            }
            if is_assumption(&function[value]) {
                for (subject, zeros) in low_zeros(function, function.operands(value)[0]) {
                    if holds_for_every_use(function, context, subject, block) {
                        assumed.push((block, subject, known.assume_low_zeros(subject, zeros)));
                    }
                    if is_certain {
                        align_parameter(function, context, subject, zeros);
                    }
                }
            } else if !matches!(function[value].op, Op::Intrinsic { id: Intrinsic::NoAliasScope, .. }) {
                is_certain &= !context.module.effects(function, value).contains(Effects::OBSERVABLE);
            }
        }
        changed |= raise_access(function, context, &mut known, value, !assumed.is_empty());
    });
    Ok(Change::instructions_if(changed))
}

/// For code generation: aligns the stack objects first, and deletes the assumptions afterwards.
pub fn raise(function: &mut Function, context: &Context) -> Result<Change> {
    let mut changed = false;
    for value in function.collect(|node| matches!(node.op, Op::Alloca { .. } | Op::Bulk { .. })) {
        if let Op::Bulk { args: [to, from, length], .. } = function[value].op {
            // An object of an odd size is worth padding for a copy or a fill.
            let widest = function.bits(length).map_or(OBJECT_ALIGN, widest_within);
            for ptr in [to, from] {
                if function.ty(ptr).is_pointer() {
                    let object = locate(function, ptr).0;
                    changed |= raise_object(&mut function[object], widest);
                }
            }
        } else {
            let size = fixed_size(function, context.types, value).unwrap_or(0);
            changed |= raise_object(&mut function[value], useful_align(size));
        }
    }
    let change = infer(function, context)?.max(Change::instructions_if(changed));
    let dropped = dead_code::drop_assumptions(function, context)?;
    if dropped != Change::Nothing {
        dead_code::sweep(function, context.module);
    }
    Ok(change.max(dropped))
}

/// Returns whether the node is an alloca that was less aligned.
fn raise_object(object: &mut Node, wanted: Align) -> bool {
    match &mut object.op {
        Op::Alloca { align, .. } if *align < wanted => {
            *align = wanted;
            true
        }
        _ => false,
    }
}

/// The size of the widest access that fits in this many bytes.
fn widest_within(bytes: u64) -> Align {
    OBJECT_ALIGN.at_offset(1 << bytes.max(1).ilog2())
}

/// Writes what a function's parameters say of alignment into the accesses through them, where it outlasts inlining.
pub(crate) fn keep_from_parameters(module: &Module, function: &mut Function) {
    let attributes = &module.prototype(function.symbol).attributes;
    let stated = |index: usize| attributes.param(index).align().map(|align| align.min(MOST_USEFUL));
    if (0..function.params().len()).all(|index| stated(index).is_none()) {
        return;
    }
    for value in function.collect(|node| matches!(node.op, Op::Load { .. } | Op::Store { .. })) {
        let Some((base, offset)) = function.address(value).map(|ptr| split_offset(function, ptr)) else { continue };
        if let Op::Param(index) = function[base].op
            && let Some(align) = stated(index as usize)
            && let Op::Load { access, .. } | Op::Store { access, .. } = &mut function[value].op
        {
            access.align = access.align.max(align.at_offset(offset as u64));
        }
    }
}

/// Aligns the variables of an address space that only this module knows, unless the padding between them could take
/// the space past its capacity.
pub fn raise_variables(module: &mut Module, space: u32, capacity: u64) {
    let size_of = |symbol: Symbol| {
        let data = &module.symbols[symbol];
        data.variable()
            .filter(|_| data.address_space == space && data.is_definition())
            .map(|variable| module.types.size(variable.ty))
    };
    let sizes: Vec<(Symbol, u64)> =
        module.symbols.keys().filter_map(|symbol| Some((symbol, size_of(symbol)?))).collect();
    let needs_padding = sizes.iter().any(|&(_, size)| OBJECT_ALIGN.round_up(size) != size);
    let padded = sizes.iter().fold(0, |sum: u64, &(_, size)| sum.saturating_add(OBJECT_ALIGN.round_up(size)));
    if needs_padding && padded > capacity {
        return;
    }
    for (symbol, size) in sizes {
        let data = &mut module.symbols[symbol];
        if let Some(variable) = data.variable().filter(|_| data.linkage.is_local() && data.section.is_none()) {
            let stated = data.align.unwrap_or(module.types.align(variable.ty));
            data.align = Some(stated.max(useful_align(size)));
        }
    }
}

/// An object of a few bytes is not worth padding.
fn useful_align(size: u64) -> Align {
    if size >= 4 * OBJECT_ALIGN.bytes() || size > 0 && size.is_multiple_of(OBJECT_ALIGN.bytes()) {
        OBJECT_ALIGN
    } else {
        OBJECT_ALIGN.at_offset(size.max(1))
    }
}

fn is_assumption(node: &Node) -> bool {
    matches!(node.op, Op::Intrinsic { id: Intrinsic::Assume, .. })
}

/// The values that a condition says are multiples of a power of two, each with its number of low zeros.
fn low_zeros(function: &Function, cond: Value) -> SmallVec<[(Value, u32); 2]> {
    let of_test = |test: Value| {
        let Op::ICmp { pred: IntPredicate::Eq, args: [rest, zero] } = function[test].op else { return None };
        let rest = match function[rest] {
            Node { op: Op::Cast { op: CastOp::Trunc, arg }, flags, .. } if !flags.is_empty() => arg,
            _ => rest,
        };
        let Op::Binary { op, args: [subject, constant] } = function[rest].op else { return None };
        let constant = function.bits(constant).filter(|&constant| constant != 0 && function.is_zero(zero))?;
        let zeros = match op {
            BinaryOp::And => constant.trailing_ones(),
            BinaryOp::URem | BinaryOp::SRem => constant.trailing_zeros(),
            _ => return None,
        };
        Some(match function[subject].op {
            Op::Cast { op: CastOp::PtrToInt, arg } => (arg, zeros.min(function.ty(subject).lane_bits())),
            _ => (subject, zeros),
        })
    };
    match function[cond].op {
        Op::Binary { op: BinaryOp::And, args } => args.into_iter().filter_map(of_test).collect(),
        _ => of_test(cond).into_iter().collect(),
    }
}

/// A phi may hold what a value was in an earlier iteration, which need not have reached the assumption.
fn holds_for_every_use(function: &Function, context: &Context, subject: Value, assumed_in: Block) -> bool {
    let Some(home) = function.block_of(subject) else { return true };
    home == assumed_in
        || home == function.entry()
        || context.loops(function).of(home).is_none() && context.is_reducible(function)
}

/// An attribute outlives the assumption, and so serves the accesses that unrolling and code generation make.
fn align_parameter(function: &Function, context: &Context, subject: Value, zeros: u32) {
    let Op::Param(index) = function[subject].op else { return };
    let stated = context.prototype.attributes.param(index as usize);
    let align = align_of_zeros(zeros);
    // For an argument in memory, the attribute is part of the ABI.
    let is_in_memory = stated.pointee(Pointee::ByVal).or(stated.pointee(Pointee::ByRef)).is_some();
    if function.ty(subject).is_pointer() && !is_in_memory && stated.align() < Some(align) {
        context.defer(move |module, function| {
            let attributes = module.prototype_mut(function.symbol).attributes.param_mut(index as usize);
            attributes.set(Attr::Align(align.max(attributes.align().unwrap_or(align))));
            Ok(())
        });
    }
}

fn align_of_zeros(zeros: u32) -> Align {
    MOST_USEFUL.at_offset(1u64.unbounded_shl(zeros))
}

/// More than an access's own size is of use only to the vectorizer, which sees for itself all but the assumptions.
fn raise_access(
    function: &mut Function,
    context: &Context,
    known: &mut KnownBits,
    value: Value,
    is_assuming: bool,
) -> bool {
    let mut op = function[value].op;
    let mut raise = |align: &mut Align, ptr: Value, size: u64| {
        if *align < MOST_USEFUL && (is_assuming || align.bytes() < size) {
            *align = align_of_zeros(known.of(function, ptr).trailing_zeros()).max(*align);
        }
    };
    match &mut op {
        Op::Load { access, ptr } => raise(&mut access.align, *ptr, context.types.store_size(function.ty(value))),
        Op::Store { access, args: [stored, ptr] } => {
            raise(&mut access.align, *ptr, context.types.store_size(function.ty(*stored)));
        }
        Op::Bulk { op, aligns, args: [to, from, _] } => {
            raise(&mut aligns[0], *to, u64::MAX);
            if *op != BulkOp::Set {
                raise(&mut aligns[1], *from, u64::MAX);
            }
        }
        _ => return false,
    }
    std::mem::replace(&mut function[value].op, op) != op
}
