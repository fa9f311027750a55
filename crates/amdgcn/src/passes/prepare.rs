//! `amdgpu-codegenprepare`: rewrites that need to know the hardware, what is uniform, or how exact a result must be.
//!
//! - A `float` division that may be 2.5 ulp out becomes `llvm.amdgcn.fdiv.fast`, unless denormals are kept and nothing
//!   excuses losing them. A reciprocal is left for the instruction that does only that.
//! - An atomic update that changes nothing and releases nothing becomes an atomic load, as in llc. OpenCL 1.2 has no
//!   other way to spell one.
//! - The result of a `ds.bpermute` in which all lanes name one source is marked as uniform. Triton broadcasts that way.
//! - On request, uniform operations on 2 to 16 bits become 32-bit ones, which is all that the scalar unit has. The
//!   pipeline does not ask: selection does the same, and knows better which extensions are needless.

use smallvec::SmallVec;
use warpsmith_ir::{
    BinaryOp, Builder, CastOp, Dominators, Flags, Function, Intrinsic, Module, Node, Op, Result, RmwOp, Type, Value,
};
use warpsmith_passes::FloatMode;
use warpsmith_passes::analysis::{Loops, Uniformity};

use super::divergence::Divergence;
use super::intrinsics::Declared;
use crate::Amdgcn;
use crate::builtin::{Builtin, variation};
use crate::isa::Opcode;
use crate::select::allowed_error;

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    let mut fast_division = None;
    let mut first_lane = None;
    module.edit_functions(|module, function| {
        let is_division =
            |node: &Node| node.ty.element() == Type::F32 && matches!(node.op, Op::Binary { op: BinaryOp::FDiv, .. });
        let mode = FloatMode::of(module.prototype(function.symbol));
        for division in function.collect(is_division) {
            let flags = function[division].flags | mode.implied;
            // Under `afn` a division is a reciprocal and a multiply, which is cheaper still.
            let is_excused = flags.contains(Flags::ARCP);
            if allowed_error(module, function, division) >= 2.5
                && (mode.flush_f32 || is_excused)
                && !flags.contains(Flags::AFN)
            {
                let fast = *fast_division
                    .get_or_insert_with(|| Declared::new(module, "fdiv.fast", Type::F32, &[Type::F32; 2]));
                divide_fast(module, function, division, fast, is_excused);
            }
        }
        load_idempotent_updates(module, function);
        for broadcast in broadcasts(module, function, target) {
            let first_lane =
                *first_lane.get_or_insert_with(|| Declared::new(module, "readfirstlane.i32", Type::I32, &[Type::I32]));
            function.resolve_operands(broadcast);
            let b = &mut Builder::before(function, &module.types, broadcast);
            let node = b.function.duplicate(broadcast);
            let in_all_lanes = b.emit(node);
            let uniform = first_lane.call(b, module, &[in_all_lanes]);
            function.replace(broadcast, uniform);
        }
        if target.options.widen_uniform {
            widen_uniform(module, function);
        }
        Ok(())
    })
}

fn broadcasts(module: &Module, function: &mut Function, target: &Amdgcn) -> Vec<Value> {
    let subtarget = target.subtarget_of(module.prototype(function.symbol));
    let mut calls = function.collect(|node| node.ty == Type::I32 && matches!(node.op, Op::Call { .. }));
    calls.retain(|&call| Builtin::called_by(module, function, call) == Some(Builtin::Crossbar(Opcode::DsBpermuteB32)));
    // On RDNA each half of a wave of 64 permutes its own lanes (RDNA3 ISA, "DS_BPERMUTE_B32").
    if calls.is_empty() || subtarget.issues_twice() {
        return Vec::new();
    }
    function.resolve_aliases();
    let divergence = Divergence::of(module, function, target.subtarget);
    calls.retain(|&call| {
        function.operands(call).get(1).is_some_and(|&source| !divergence.varies(function, call, source))
    });
    calls
}

fn load_idempotent_updates(module: &Module, function: &mut Function) {
    for update in function.collect(|node| matches!(node.op, Op::AtomicRmw { .. })) {
        function.resolve_operands(update);
        let Node { op: Op::AtomicRmw { op, access, args: [ptr, amount] }, ty, flags } = function[update] else {
            continue;
        };
        let identity = match op {
            RmwOp::Add | RmwOp::Sub | RmwOp::Or | RmwOp::Xor => 0,
            RmwOp::And => -1,
            _ => continue,
        };
        let is_idempotent = matches!(ty, Type::I32 | Type::I64) && function.signed(amount) == Some(identity);
        if is_idempotent && !access.ordering.releases() && !flags.contains(Flags::VOLATILE) {
            let load = Builder::before(function, &module.types, update).load(ty, ptr, access, Flags::empty());
            function.copy_annotations(update, load);
            function.replace(update, load);
        }
    }
}

fn divide_fast(module: &Module, function: &mut Function, division: Value, fast: Declared, is_excused: bool) {
    function.resolve_operands(division);
    let Node { ty, flags, .. } = function[division];
    let args = [0, 1].map(|index| function.operands(division)[index]);
    let b = &mut Builder::before(function, &module.types, division);
    let mut divide = |lane: u32| {
        let args = args.map(|arg| b.lane(arg, lane));
        match b.function.bits(args[0]) {
            Some(bits) if is_excused || bits == 1f32.to_bits().into() => {
                let kept = b.emit(Node::new(Type::F32, Op::Binary { op: BinaryOp::FDiv, args }).with(flags));
                b.function.copy_annotations(division, kept);
                kept
            }
            _ => fast.call(b, module, &args),
        }
    };
    let lanes: SmallVec<[Value; 4]> = (0..ty.lanes()).map(&mut divide).collect();
    let result = b.concat(&lanes, ty);
    function.replace(division, result);
}

fn widen_uniform(module: &Module, function: &mut Function) {
    let dominators = Dominators::new(function);
    let loops = Loops::new(function, &dominators);
    let uniformity =
        Uniformity::new(function, &dominators, &loops, &|function, value| variation(module, function, value));
    let candidates = function.collect(|node| match node.op {
        Op::Binary { op, .. } => !op.is_division() && !op.is_float(),
        op => matches!(op, Op::ICmp { .. } | Op::Select(_) | Op::Intrinsic { id: Intrinsic::Bitreverse, .. }),
    });
    // A select's signedness is that of its comparison, which may have been rewritten by then but keeps its predicate.
    for value in candidates.into_iter().filter(|&value| !uniformity.is_divergent(value)) {
        function.resolve_operands(value);
        // Vectors have packed instructions on every processor here.
        let ty = function.ty(*function.operands(value).last().expect("each has an operand"));
        if ty.is_int() && (2..=16).contains(&ty.lane_bits()) {
            let result = widen(&mut Builder::before(function, &module.types, value), value);
            function.replace(value, result);
        }
    }
}

fn widen(b: &mut Builder, value: Value) -> Value {
    let Node { op, ty, flags } = b.function[value];
    let extend = |b: &mut Builder, args: [Value; 2], signed: bool| {
        args.map(|arg| b.cast(CastOp::extension(signed), arg, Type::I32))
    };
    let wide = match op {
        Op::ICmp { pred, args } => {
            let args = extend(b, args, pred.is_signed());
            return b.emit(Node::new(ty, Op::ICmp { pred, args }));
        }
        Op::Select([cond, then, otherwise]) => {
            let [then, otherwise] =
                extend(b, [then, otherwise], matches!(b.function[cond].op, Op::ICmp { pred, .. } if pred.is_signed()));
            b.select(cond, then, otherwise)
        }
        Op::Binary { op, args } => {
            let if_unsigned = |flag: Flags| if flags.contains(Flags::NUW) { flag } else { Flags::empty() };
            let implied = match op {
                BinaryOp::Shl | BinaryOp::Add => Flags::NUW | Flags::NSW,
                BinaryOp::Sub => Flags::NSW | if_unsigned(Flags::NUW),
                BinaryOp::Mul => Flags::NUW | if_unsigned(Flags::NSW),
                _ => flags & Flags::EXACT,
            };
            let [x, y] = extend(b, args, op.is_signed());
            b.binary_with(op, x, y, implied)
        }
        _ => {
            let arg = b.zext(b.function.operands(value)[0], Type::I32);
            let reversed = b.apply(Intrinsic::Bitreverse, &[arg]);
            b.lshr_by(reversed, 32 - ty.lane_bits())
        }
    };
    b.trunc(wide, ty)
}
