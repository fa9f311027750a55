//! Makes `fneg` and `fabs` integer operations where the bits of their result can be seen.
//!
//! They change the sign bit and nothing else. PTX's `neg` and `abs` may give any NaN for a NaN, and with `.ftz` they
//! flush. Those two are still wanted where only arithmetic takes the result, since ptxas folds them into it.

use warpsmith_ir::{Builder, CastOp, EntitySet, Flags, Function, Intrinsic, Node, Op, Result, Type, Value};
use warpsmith_passes::{Change, Context};

use crate::Nvptx;

pub fn run(function: &mut Function, context: &Context, target: &Nvptx) -> Result<Change> {
    let mut candidates = function.collect(is_sign_operation);
    if candidates.is_empty() {
        return Ok(Change::Nothing);
    }
    let flushes = context.float_mode.flush_f32 || target.common.flush_denormals;
    let seen = seen_bit_for_bit(function, context);
    let use_counts = function.use_counts();
    candidates.retain(|&value| {
        let node = &function[value];
        let operand = function.operands(value)[0];
        let is_exact = node.flags.contains(Flags::NNAN) && !(flushes && node.ty == Type::F32);
        // Arithmetic has flushed already, and may itself give any NaN.
        let negates_arithmetic = matches!(node.op, Op::FNeg(_))
            && matches!(function[operand].op, Op::Binary { .. } | Op::Intrinsic { id: Intrinsic::Fma, .. })
            && use_counts[operand] == 1;
        seen.contains(value) && !is_exact && !negates_arithmetic
    });
    for &value in &candidates {
        let Node { op, ty, .. } = function[value];
        let operand = function.resolve(function.operands(value)[0]);
        let signs = (1..=ty.lanes()).fold(0, |signs, lane| signs | 1 << (lane * ty.lane_bits() - 1));
        let mut b = Builder::before(function, context.types, value);
        let bits = b.reinterpret(operand, Type::int(ty.lanes() * ty.lane_bits()));
        let signs = b.like(bits, signs);
        let bits = if let Op::FNeg(_) = op {
            b.xor(bits, signs)
        } else {
            let magnitudes = b.not(signs);
            b.and(bits, magnitudes)
        };
        let result = b.reinterpret(bits, ty);
        function.replace(value, result);
    }
    Ok(Change::instructions_if(!candidates.is_empty()))
}

fn is_sign_operation(node: &Node) -> bool {
    matches!(node.op, Op::FNeg(_) | Op::Intrinsic { id: Intrinsic::Fabs, .. })
}

/// The floats whose bits may reach memory, a call or an integer unchanged by arithmetic.
fn seen_bit_for_bit(function: &Function, context: &Context) -> EntitySet<Value> {
    let mut pending = Vec::new();
    for user in function.collect(|node| !moves_floats(node) && !is_arithmetic(node)) {
        if calls_arithmetic(function, context, user) {
            continue;
        }
        pending.extend(function.operands(user).iter().filter(|&&operand| function.ty(operand).element().is_float()));
    }
    let mut seen = EntitySet::new();
    while let Some(value) = pending.pop() {
        if seen.insert(value) && moves_floats(&function[value]) {
            pending.extend(function.operands(value));
        }
    }
    seen
}

/// Whether an instruction's result is its operands' lanes, but for their signs.
fn moves_floats(node: &Node) -> bool {
    let moves = matches!(
        node.op,
        Op::Phi(_) | Op::Select(_) | Op::Freeze(_) | Op::ExtractElement(_) | Op::InsertElement(_) | Op::Shuffle { .. }
    );
    node.ty.element().is_float() && (moves || is_sign_operation(node))
}

/// Whether an instruction treats all NaNs alike, and flushes as the function says.
fn is_arithmetic(node: &Node) -> bool {
    match node.op {
        Op::Binary { .. } | Op::FCmp { .. } => true,
        Op::Cast { op, .. } => op != CastOp::Bitcast,
        Op::Intrinsic { id, .. } => id != Intrinsic::CopySign,
        _ => false,
    }
}

/// libdevice is written in NVVM's intrinsics for arithmetic.
fn calls_arithmetic(function: &Function, context: &Context, call: Value) -> bool {
    const FAMILIES: [&str; 13] =
        ["add", "mul", "fma", "div", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "fmin", "fmax"];
    let name = function.callee(call).and_then(|callee| context.module.symbols[callee].name.strip_prefix("llvm.nvvm."));
    name.and_then(|name| name.split('.').next()).is_some_and(|family| FAMILIES.contains(&family))
}
