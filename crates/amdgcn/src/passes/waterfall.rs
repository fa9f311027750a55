//! A call's target, a descriptor or a scalar offset must be the same in all lanes. Where it may not be, a loop takes the first running
//! lane's, runs the call for all the lanes that agree, and goes on with the rest.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Builder, Function, IntPredicate, Module, Op, Result, Type, Value};

use super::buffer_pointers::is_buffer_pointer;
use super::divergence::Divergence;
use super::intrinsics::Declared;
use crate::Amdgcn;
use crate::builtin::Builtin;

/// An operand, and the bit from which it must be uniform.
type ScalarOperand = (usize, u32);

/// A call's first operand is its callee. Of a buffer's pointer, the descriptor is the upper part.
fn scalar_operands(module: &Module, function: &Function, user: Value) -> SmallVec<[ScalarOperand; 2]> {
    const DESCRIPTOR_BITS: u32 = 128;
    let operands = function.operands(user);
    if let Some(ptr) = function.address(user) {
        let index = usize::from(matches!(function[user].op, Op::Store { .. }));
        let start = || module.types.bits(function.ty(ptr)) - DESCRIPTOR_BITS;
        return is_buffer_pointer(function.ty(ptr)).then(|| (index, start())).into_iter().collect();
    }
    match (Builtin::called_by(module, function, user), operands) {
        (Some(builtin), [_, args @ ..]) => builtin.descriptors(args.len()).iter().map(|index| (index + 1, 0)).collect(),
        (None, &[callee, ..]) if function[callee].op.is_instruction() || function.params().contains(&callee) => {
            smallvec![(0, 0)]
        }
        _ => SmallVec::new(),
    }
}

/// The values that an operand's bits from `start` up are made of.
fn sources(module: &Module, function: &Function, operand: Value, start: u32) -> SmallVec<[Value; 2]> {
    if start == 0 || !matches!(function[operand].op, Op::Concat(_)) {
        return smallvec![operand];
    }
    let mut end = 0;
    let reaches_start = |&piece: &Value| {
        end += module.types.bits(function.ty(piece));
        end > start
    };
    function.operands(operand).iter().copied().filter(reaches_start).collect()
}

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    let mut first_lane = None;
    module.edit_functions(|module, function| {
        let mut users = function.collect(|node| {
            matches!(
                node.op,
                Op::Call { .. } | Op::Load { .. } | Op::Store { .. } | Op::AtomicRmw { .. } | Op::CmpXchg { .. }
            )
        });
        users.retain(|&user| !scalar_operands(module, function, user).is_empty());
        if users.is_empty() {
            return Ok(());
        }
        let divergence = Divergence::of(module, function, target.subtarget);
        users.retain(|&user| {
            scalar_operands(module, function, user)
                .into_iter()
                .flat_map(|(index, start)| sources(module, function, function.operands(user)[index], start))
                .any(|source| divergence.varies(function, user, source))
        });
        for user in users {
            let first_lane =
                *first_lane.get_or_insert_with(|| Declared::new(module, "readfirstlane.i32", Type::I32, &[Type::I32]));
            function.resolve_operands(user);
            make_uniform(module, function, user, first_lane);
        }
        Ok(())
    })
}

fn make_uniform(module: &Module, function: &mut Function, call: Value, first_lane: Declared) {
    let indices = scalar_operands(module, function, call);
    let ty = function.ty(call);
    let mut b = Builder::before(function, &module.types, call);
    let results = b.repeat(&[], |b, _| {
        let mut node = b.function.duplicate(call);
        let mut agrees = b.constant(Type::I1, 1);
        for (index, start) in indices {
            // Selection refuses a descriptor of any other size.
            let operand = b.function.operands(call)[index];
            if !module.types.bits(b.ty(operand)).is_multiple_of(32) {
                continue;
            }
            let dwords = (0..module.types.bits(b.ty(operand))).step_by(32).map(|offset| {
                let dword = b.slice(operand, offset, Type::I32);
                if offset < start {
                    return dword;
                }
                let first = first_lane.call(b, module, &[dword]);
                let is_same = b.icmp(IntPredicate::Eq, dword, first);
                agrees = b.and(agrees, is_same);
                first
            });
            let dwords: SmallVec<[Value; 8]> = dwords.collect();
            if !dwords.is_empty() {
                b.function.operands_of_mut(&mut node)[index] = b.concat(&dwords, b.ty(operand));
            }
        }
        let unset: SmallVec<[Value; 4]> = (ty != Type::VOID).then(|| b.function.undef(ty)).into_iter().collect();
        let results = b.when_else(agrees, &unset, |b| {
            let copy = b.emit(node);
            b.function.copy_annotations(call, copy);
            smallvec![copy]
        });
        (results, b.not(agrees))
    });
    match results.first() {
        Some(&result) if ty != Type::VOID => function.replace(call, result),
        _ => function.unlink(call),
    }
}
