//! Where all the lanes of a wave add one amount to one counter, the first adds for them all.
//!
//! Memory does the updates of one address one after another, so that is up to 64 times less work for it. Each lane's
//! result is what it would have found had the lanes gone in order.

use warpsmith_ir::{Builder, Flags, Function, IntPredicate, Module, Op, Result, RmwOp, Type, Value};

use super::divergence::Divergence;
use super::wave::{Wave, Waves};
use crate::{Amdgcn, space};

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    let mut waves = Waves::default();
    module.edit_functions(|module, function| {
        let mut atomics = function.collect(|node| {
            matches!((node.op, node.ty), (Op::AtomicRmw { op: RmwOp::Add | RmwOp::Sub, .. }, Type::I32 | Type::I64))
                && !node.flags.contains(Flags::VOLATILE)
        });
        // A flat address may be a private one, which is another dword in each lane.
        atomics.retain(|&atomic| {
            matches!(function.ty(function.operands(atomic)[0]).address_space(), Some(space::GLOBAL | space::SHARED))
                && !is_for_one_thread(function, atomic)
        });
        if atomics.is_empty() {
            return Ok(());
        }
        let divergence = Divergence::of(module, function, target.subtarget);
        let uses = function.use_counts();
        atomics.retain(|&atomic| {
            !function.operands(atomic).iter().any(|&operand| divergence.varies(function, atomic, operand))
        });
        for atomic in atomics {
            let wave = waves.of(module, target, function.symbol);
            function.resolve_operands(atomic);
            add_once(wave, module, function, atomic, uses[atomic] > 0);
        }
        Ok(())
    })
}

/// Whether it is under a test such as `if (thread == 0)`.
fn is_for_one_thread(function: &Function, atomic: Value) -> bool {
    let Some(block) = function.block_of(atomic) else { return true };
    let &[from] = function.predecessors(block) else { return false };
    matches!(function[function.terminator(from)].op, Op::Branch { cond, targets } if targets[0] == block
        && matches!(function[cond].op, Op::ICmp { pred: IntPredicate::Eq, args } if function.is_zero(args[1])))
}

fn add_once(wave: &Wave, module: &Module, function: &mut Function, atomic: Value, has_result: bool) {
    let mut node = function.duplicate(atomic);
    let amount = function.operands(atomic)[1];
    let ty = node.ty;
    let subtracts = matches!(node.op, Op::AtomicRmw { op: RmwOp::Sub, .. });
    let b = &mut Builder::before(function, &module.types, atomic);
    let [all, below] = wave.count(b, module);
    let times = |b: &mut Builder, count: Value| {
        let count = b.resize(count, ty, false);
        b.mul(count, amount)
    };
    let total = times(b, all);
    b.function.operands_of_mut(&mut node)[1] = total;
    if !has_result {
        let is_first = b.icmp_with(IntPredicate::Eq, below, 0);
        b.when(is_first, |b| _ = b.emit(node));
        return function.unlink(atomic);
    }
    let found = wave.in_first_lane(b, module, below, node);
    let earlier = times(b, below);
    let result = if subtracts { b.sub(found, earlier) } else { b.add(found, earlier) };
    function.replace(atomic, result);
}
