//! Where all the lanes of a wave add one amount to one counter, the first adds for them all.
//!
//! Memory does the updates of one address one after another, so that is up to 64 times less work for it. Each lane's
//! result is what it would have found had the lanes gone in order.

use smallvec::smallvec;
use warpsmith_ir::*;

use super::divergence::Divergence;
use super::intrinsics::Declared;
use crate::{Amdgcn, space};

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    let mut declared = None;
    module.edit_functions(|module, function| {
        let mut atomics = function.collect(|node| {
            matches!((node.op, node.ty), (Op::AtomicRmw { op: RmwOp::Add | RmwOp::Sub, .. }, Type::I32 | Type::I64))
                && !node.flags.contains(Flags::VOLATILE)
        });
        // A flat address may be a private one, which is another word in each lane.
        atomics.retain(|&atomic| {
            matches!(function.ty(function.operands(atomic)[0]).address_space(), Some(space::GLOBAL | space::SHARED))
                && !is_for_one_thread(function, atomic)
        });
        if atomics.is_empty() {
            return Ok(());
        }
        let (divergence, uses) = (Divergence::of(module, function), function.use_counts());
        atomics
            .retain(|&atomic| !function.operands(atomic).iter().any(|&own| divergence.varies(function, atomic, own)));
        for atomic in atomics {
            let wave = declared.get_or_insert_with(|| Wave::declare(module, target.subtarget.lanes));
            function.resolve_operands(atomic);
            wave.add_once(module, function, atomic, uses[atomic] > 0);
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

struct Wave {
    lanes: u32,
    ballot: Declared,
    /// For each word of a mask, the intrinsic that counts its bits below the lane's own.
    count_below: [Declared; 2],
    /// For 32 and for 64 bits.
    first_lane: [Declared; 2],
}

impl Wave {
    fn declare(module: &mut Module, lanes: u32) -> Self {
        Self {
            lanes,
            ballot: Declared::new(module, &format!("ballot.i{lanes}"), Type::int(lanes), &[Type::I1]),
            count_below: ["mbcnt.lo", "mbcnt.hi"].map(|stem| Declared::new(module, stem, Type::I32, &[Type::I32; 2])),
            first_lane: [32, 64].map(|bits| {
                Declared::new(module, &format!("readfirstlane.i{bits}"), Type::int(bits), &[Type::int(bits)])
            }),
        }
    }

    fn add_once(&self, module: &Module, function: &mut Function, atomic: Value, has_result: bool) {
        let (mut node, amount) = (function.duplicate(atomic), function.operands(atomic)[1]);
        let (ty, subtracts) = (node.ty, matches!(node.op, Op::AtomicRmw { op: RmwOp::Sub, .. }));
        let b = &mut Builder::before(function, &module.types, atomic);
        let (always, zero) = (b.constant(Type::I1, 1), b.constant(Type::I32, 0));
        let (running, mut all, mut below) = (self.ballot.call(b, module, &[always]), zero, zero);
        for (offset, count_below) in (0..self.lanes).step_by(32).zip(self.count_below) {
            let word = b.slice(running, offset, Type::I32);
            let count = b.apply(Intrinsic::Ctpop, &[word]);
            (all, below) = (b.add(all, count), count_below.call(b, module, &[word, below]));
        }
        let times = |b: &mut Builder, count: Value| {
            let count = b.resize(count, ty, false);
            b.mul(count, amount)
        };
        let (total, is_first) = (times(b, all), b.icmp(IntPredicate::Eq, below, zero));
        b.function.operands_of_mut(&mut node)[1] = total;
        if !has_result {
            b.when(is_first, |b| _ = b.emit(node));
            return function.unlink(atomic);
        }
        let unset = b.function.undef(ty);
        let found = b.when_else(is_first, &[unset], |b| smallvec![b.emit(node)]);
        let (found, earlier) = (self.first_lane[usize::from(ty == Type::I64)].call(b, module, &found), times(b, below));
        let result = if subtracts { b.sub(found, earlier) } else { b.add(found, earlier) };
        function.replace(atomic, result);
    }
}
