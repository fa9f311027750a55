//! Spells the NVVM intrinsics that are ordinary operations as those, which the optimizer can fold and move. libdevice
//! is written in them.
//!
//! A `float` intrinsic says itself whether it flushes denormals, so it is plain only in a function of that mode.

use warpsmith_ir::{Builder, CastOp, Function, Intrinsic, Op, Result, Type, Value};
use warpsmith_passes::{Change, Context};

use crate::Nvptx;

pub fn run(function: &mut Function, context: &Context, target: &Nvptx) -> Result<Change> {
    let flushes = context.float_mode.flush_f32 || target.common.flush_denormals;
    let mut changed = false;
    for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
        function.resolve_operands(call);
        let name =
            function.callee(call).and_then(|callee| context.module.symbols[callee].name.strip_prefix("llvm.nvvm."));
        if let Some(result) =
            name.and_then(|name| plain(&mut Builder::before(function, context.types, call), call, name, flushes))
        {
            function.replace(call, result);
            changed = true;
        }
    }
    Ok(Change::instructions_if(changed))
}

fn plain(b: &mut Builder, call: Value, name: &str, flushes: bool) -> Option<Value> {
    use Intrinsic::*;
    let ty = b.ty(call);
    let args = smallvec::SmallVec::<[Value; 3]>::from_slice(&b.function.operands(call)[1..]);
    let types: smallvec::SmallVec<[Type; 3]> = args.iter().map(|&arg| b.ty(arg)).collect();
    let mut convert =
        |op: CastOp, from: Type, to: Type| (types[..] == [from] && ty == to).then(|| b.cast(op, args[0], to));
    let operation = match (name, &types[..], ty) {
        ("i2f.rn", ..) => return convert(CastOp::SiToFp, Type::I32, Type::F32),
        ("ui2f.rn", ..) => return convert(CastOp::UiToFp, Type::I32, Type::F32),
        ("i2d.rn", ..) => return convert(CastOp::SiToFp, Type::I32, Type::F64),
        ("ui2d.rn", ..) => return convert(CastOp::UiToFp, Type::I32, Type::F64),
        ("d2i.lo", [Type::F64], Type::I32) => return Some(b.slice(args[0], 0, ty)),
        ("d2i.hi", [Type::F64], Type::I32) => return Some(b.slice(args[0], 32, ty)),
        ("lohi.i2d", [Type::I32, Type::I32], Type::F64) => return Some(b.concat(&args, ty)),
        (.., Type::F64) => name.strip_suffix(".d").or(name.strip_suffix(".f64"))?,
        (.., Type::F32) => {
            let operation = name.strip_suffix(".f").or(name.strip_suffix(".f32"))?;
            if flushes { operation.strip_suffix(".ftz")? } else { operation }
        }
        _ => return None,
    };
    let id = match (operation, args.len()) {
        // `llvm.fabs` never flushes.
        ("fabs", 1) if !(flushes && ty == Type::F32) => Fabs,
        ("floor", 1) => Floor,
        ("ceil", 1) => Ceil,
        ("trunc", 1) => Trunc,
        ("fmin", 2) => MinNum,
        ("fmax", 2) => MaxNum,
        ("fma.rn", 3) => Fma,
        _ => return None,
    };
    types.iter().all(|&operand_type| operand_type == ty).then(|| b.intrinsic(id, ty, &args))
}
