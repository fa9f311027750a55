//! A call's target, a descriptor or a scalar offset must be the same in all lanes. Where it may not be, a loop takes the first running
//! lane's, runs the call for all the lanes that agree, and goes on with the rest.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Builder, Function, IntPredicate, Module, Op, Result, Type, Value};

use super::divergence::Divergence;
use super::intrinsics::Declared;
use crate::Amdgcn;
use crate::builtin::Builtin;

/// Which of a call's operands must be uniform. The callee is the first.
fn scalar_operands(module: &Module, function: &Function, call: Value) -> SmallVec<[usize; 2]> {
    match (Builtin::called_by(module, function, call), function.operands(call)) {
        (Some(builtin), [_, args @ ..]) => builtin.descriptors(args.len()).iter().map(|index| index + 1).collect(),
        (None, &[callee, ..]) if function[callee].op.is_instruction() || function.params().contains(&callee) => {
            smallvec![0]
        }
        _ => SmallVec::new(),
    }
}

pub fn run(module: &mut Module, _: &Amdgcn) -> Result<()> {
    let mut first_lane = None;
    module.edit_functions(|module, function| {
        let mut calls = function.collect(|node| matches!(node.op, Op::Call { .. }));
        calls.retain(|&call| !scalar_operands(module, function, call).is_empty());
        if calls.is_empty() {
            return Ok(());
        }
        let divergence = Divergence::of(module, function);
        calls.retain(|&call| {
            scalar_operands(module, function, call)
                .into_iter()
                .any(|index| divergence.varies(function, call, function.operands(call)[index]))
        });
        for call in calls {
            let first_lane =
                *first_lane.get_or_insert_with(|| Declared::new(module, "readfirstlane.i32", Type::I32, &[Type::I32]));
            function.resolve_operands(call);
            make_uniform(module, function, call, first_lane);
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
        for index in indices {
            // Selection refuses a descriptor of any other size.
            let operand = b.function.operands(call)[index];
            if !module.types.bits(b.ty(operand)).is_multiple_of(32) {
                continue;
            }
            let words = (0..module.types.bits(b.ty(operand))).step_by(32).map(|offset| {
                let word = b.slice(operand, offset, Type::I32);
                let first = first_lane.call(b, module, &[word]);
                let is_same = b.icmp(IntPredicate::Eq, word, first);
                agrees = b.and(agrees, is_same);
                first
            });
            let words: SmallVec<[Value; 8]> = words.collect();
            if !words.is_empty() {
                b.function.operands_of_mut(&mut node)[index] = b.concat(&words, b.ty(operand));
            }
        }
        let unset: SmallVec<[Value; 4]> = (ty != Type::VOID).then(|| b.function.undef(ty)).into_iter().collect();
        let results = b.when_else(agrees, &unset, |b| smallvec![b.emit(node)]);
        (results, b.not(agrees))
    });
    match results.first() {
        Some(&result) if ty != Type::VOID => function.replace(call, result),
        _ => function.unlink(call),
    }
}
