//! Atomics on the stack. No other thread sees it and the hardware faults on them, so they become plain accesses; an
//! atomic through a generic pointer that may lead there tests the pointer first.

use smallvec::smallvec;
use warpsmith_ir::{
    Access, Builder, CastOp, EntityRef, EntitySet, Flags, Function, IntPredicate, Intrinsic, Node, Op, Result, Type,
    Value,
};

use super::atomics::updated;
use crate::{Change, Context};

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(lower(function, context, all(function)))
}

/// A function's atomic accesses, in any memory.
pub fn all(function: &Function) -> Vec<Value> {
    function.collect(|node| node.op.access().is_some_and(|access| access.ordering.is_atomic()))
}

/// Lowers those of these atomics that are on the stack, or may be.
pub fn lower(function: &mut Function, context: &Context, atomics: Vec<Value>) -> Change {
    let private = context.target.private_space();
    let generic = context.target.generic_space();
    let mut reaches_stack = None;
    let mut change = Change::Nothing;
    for atomic in atomics {
        function.resolve_operands(atomic);
        let ptr = function.address(atomic).expect("an atomic has an address");
        let space = function.ty(ptr).address_space();
        if let Op::Load { access, .. } | Op::Store { access, .. } = &mut function[atomic].op {
            if space == Some(private) {
                *access = Access::plain(access.align);
                change = change.max(Change::Instructions);
            } else if space == generic
                && is_too_wide_for_stack(function, context, atomic)
                && reaches_stack.get_or_insert_with(|| stack_pointers(function, context)).may_be(ptr)
            {
                guard_access(&mut Builder::before(function, context.types, atomic), atomic, ptr, private);
                change = Change::ControlFlow;
            }
        } else if space == Some(private) {
            let result = plainly(&mut Builder::before(function, context.types, atomic), atomic, ptr);
            function.replace(atomic, result);
            change = change.max(Change::Instructions);
        } else if space == generic && reaches_stack.get_or_insert_with(|| stack_pointers(function, context)).may_be(ptr)
        {
            let result = guarded(&mut Builder::before(function, context.types, atomic), atomic, ptr, private);
            function.replace(atomic, result);
            change = Change::ControlFlow;
        }
    }
    change
}

/// An `atomicrmw` or `cmpxchg` as a load and a store at `ptr`.
fn plainly(b: &mut Builder, atomic: Value, ptr: Value) -> Value {
    let node = b.function[atomic];
    let operands = b.function.operands(atomic).to_vec();
    let access = Access::plain(node.op.access().expect("an atomic accesses memory").align);
    let flags = node.flags & Flags::VOLATILE;
    let old = b.load(b.ty(operands[1]), ptr, access, flags);
    let (new, result) = match node.op {
        Op::AtomicRmw { op, .. } => (updated(b, op, old, operands[1]), old),
        _ => {
            let expected = b.icmp(IntPredicate::Eq, old, operands[1]);
            (b.select(expected, operands[2], old), b.aggregate(node.ty, &[old, expected]))
        }
    };
    b.store(new, ptr, access, flags);
    result
}

fn guarded(b: &mut Builder, atomic: Value, ptr: Value, private: u32) -> Value {
    let space = b.constant(Type::I32, private.into());
    let on_stack = b.intrinsic(Intrinsic::InSpace, Type::I1, &[ptr, space]);
    let on_the_stack = |b: &mut Builder| {
        let ptr = b.to_space(ptr, private);
        smallvec![plainly(b, atomic, ptr)]
    };
    let elsewhere = |b: &mut Builder| {
        let node = b.function.duplicate(atomic);
        smallvec![b.emit(node)]
    };
    b.either(on_stack, on_the_stack, elsewhere)[0]
}

/// Whether a plain load or store of this size through a generic pointer would be split.
fn is_too_wide_for_stack(function: &Function, context: &Context, atomic: Value) -> bool {
    let (datum, access) = match function[atomic].op {
        Op::Store { access, args: [stored, _] } => (stored, access),
        Op::Load { access, .. } => (atomic, access),
        _ => return false,
    };
    let widest = |generic| context.target.widest_aligned(generic, access.align);
    context.target.generic_space().is_some_and(|generic| context.types.store_size(function.ty(datum)) > widest(generic))
}

/// The same for a load or a store, which is a plain one on the stack.
fn guard_access(b: &mut Builder, atomic: Value, ptr: Value, private: u32) {
    let node = b.function[atomic];
    let space = b.constant(Type::I32, private.into());
    let on_stack = b.intrinsic(Intrinsic::InSpace, Type::I1, &[ptr, space]);
    let access = Access::plain(node.op.access().expect("an atomic accesses memory").align);
    let flags = node.flags & Flags::VOLATILE;
    let on_the_stack = |b: &mut Builder| {
        let ptr = b.to_space(ptr, private);
        let Op::Store { args: [stored, _], .. } = node.op else {
            return smallvec![b.load(node.ty, ptr, access, flags)];
        };
        b.store(stored, ptr, access, flags);
        smallvec![]
    };
    let elsewhere = |b: &mut Builder| {
        let copy = b.function.duplicate(atomic);
        let copy = b.emit(copy);
        (node.ty != Type::VOID).then_some(copy).into_iter().collect()
    };
    match b.either(on_stack, on_the_stack, elsewhere).first() {
        Some(&loaded) => b.function.replace(atomic, loaded),
        None => b.function.unlink(atomic),
    }
}

/// Which of a function's pointers may point to the stack.
struct StackPointers {
    known: EntitySet<Value>,
    /// Values from this one on were made after the analysis.
    count: usize,
    /// What to say of those.
    any_unknown: bool,
}

impl StackPointers {
    fn may_be(&self, ptr: Value) -> bool {
        if ptr.index() < self.count { self.known.contains(ptr) } else { self.any_unknown }
    }
}

/// Follows stack addresses forward. A pointer of unknown origin counts if a caller may have made it, or if one of this
/// function's own stack addresses gets out of sight.
fn stack_pointers(function: &mut Function, context: &Context) -> StackPointers {
    function.resolve_aliases();
    let function = &*function;
    let users = crate::analysis::Users::new(function);
    let private = Some(context.target.private_space());
    let derives = |node: &Node| {
        matches!(node.op, Op::PtrAdd { .. } | Op::Phi(_) | Op::Select(_) | Op::Freeze(_))
            || matches!(node.op, Op::Cast { op: CastOp::AddrSpaceCast | CastOp::Bitcast, .. })
    };
    let mut known = EntitySet::new();
    let mut follow = |is_root: &dyn Fn(&Node) -> bool| {
        let mut pending: Vec<Value> =
            function.values().filter(|(_, node)| is_root(node)).map(|(value, _)| value).collect();
        let mut escapes = false;
        while let Some(ptr) = pending.pop() {
            if !known.insert(ptr) {
                continue;
            }
            for &user in users.of(ptr) {
                let node = &function[user];
                if derives(node) {
                    let space = node.ty.address_space();
                    if space == private || space == context.target.generic_space() {
                        pending.push(user);
                    }
                    continue;
                }
                let only_accessed = |index: usize| {
                    function.operands(user).iter().enumerate().all(|(at, &used)| at == index || used != ptr)
                };
                escapes |= match node.op {
                    Op::Bulk { .. } | Op::ICmp { .. } => false,
                    Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. } => false,
                    op => !op.address_operand().is_some_and(only_accessed),
                };
            }
        }
        escapes
    };
    let escapes = follow(&|node| matches!(node.op, Op::Alloca { .. }) || node.ty.address_space() == private);
    let is_kernel = context.prototype.is_kernel();
    let any_unknown = escapes || !is_kernel;
    if any_unknown {
        let from_host = |node: &Node| is_kernel && matches!(node.op, Op::Param(_));
        let is_generic = |node: &Node| node.ty.address_space() == context.target.generic_space();
        follow(&|node| is_generic(node) && !derives(node) && !node.op.is_constant() && !from_host(node));
    }
    StackPointers { known, count: function.value_count(), any_unknown }
}
