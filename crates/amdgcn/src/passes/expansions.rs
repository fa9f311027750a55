//! The intrinsics that are best said in terms of plain IR and of other intrinsics.

use warpsmith_ir::{Access, Builder, Module, Node, Op, Ordering, Result, RmwOp, Scope, Type, Value};
use warpsmith_passes::lower::atomics;

use super::wave::{Wave, Waves};
use crate::builtin::{Builtin, Expansion};
use crate::{Amdgcn, space};

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    if !module.symbols.values().any(|data| matches!(Builtin::named(&data.name), Some(Builtin::Expanded(_)))) {
        return Ok(());
    }
    let mut waves = Waves::default();
    module.edit_functions(|module, function| {
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            let Some(Builtin::Expanded(expansion)) = Builtin::called_by(module, function, call) else { continue };
            function.resolve_operands(call);
            let ty = function.ty(call);
            let args = function.operands(call)[1..].to_vec();
            let wave = waves.of(module, target, function.symbol);
            let b = &mut Builder::before(function, &module.types, call);
            // Selection refuses a call whose types are wrong.
            if let Some(result) = expand(b, module, wave, expansion, ty, &args) {
                function.replace(call, result);
            }
        }
        Ok(())
    })
}

fn expand(b: &mut Builder, module: &Module, wave: &Wave, how: Expansion, ty: Type, args: &[Value]) -> Option<Value> {
    let update = |op: RmwOp, scope: Scope, args: [Value; 2]| {
        let access = Access { align: module.types.align(ty), ordering: Ordering::Monotonic, scope };
        Node::new(ty, Op::AtomicRmw { op, access, args })
    };
    Some(match (how, args) {
        (Expansion::Poison, []) if ty.is_data() => b.function.poison(ty),
        (Expansion::Cast, &[ptr]) if b.ty(ptr).is_pointer() && ty.is_pointer() => b.to_space(ptr, ty.address_space()?),
        (Expansion::Reduce(op), &[value, _]) if b.ty(value) == ty => reduce(b, module, wave, op, value)?,
        (Expansion::Update(op), &[ptr, value])
            if b.ty(ptr).is_pointer() && b.ty(value) == ty && matches!(ty, Type::F32 | Type::F64) =>
        {
            b.emit(update(op, Scope::Agent, [ptr, value]))
        }
        (Expansion::CountLanes(op), &[ptr, _]) if b.ty(ptr) == Type::pointer(space::SHARED) && ty == Type::I32 => {
            let [all, below] = wave.count(b, module);
            wave.in_first_lane(b, module, below, update(op, Scope::Workgroup, [ptr, all]))
        }
        (Expansion::Shuffle, &[value, lane])
            if b.ty(value) == ty && b.ty(lane) == Type::I32 && is_dword(module, ty) =>
        {
            let bits = b.as_int(value);
            let shuffled = wave.shuffle(b, module, bits, lane);
            b.reinterpret(shuffled, ty)
        }
        (Expansion::TruthTable, &[x, y, z, table]) if ty.is_int() && [x, y, z].iter().all(|&arg| b.ty(arg) == ty) => {
            look_up(b, ty, &[x, y, z], b.function.bits(table)?)
        }
        _ => return None,
    })
}

fn is_dword(module: &Module, ty: Type) -> bool {
    ty.is_scalar() && module.types.bits(ty) == 32
}

fn reduce(b: &mut Builder, module: &Module, wave: &Wave, op: RmwOp, value: Value) -> Option<Value> {
    use RmwOp::*;
    let ty = b.ty(value);
    let is_int = matches!(ty, Type::I32 | Type::I64);
    let is_float = matches!(ty, Type::F32 | Type::F64);
    let start = match op {
        Add | Sub | Or | Xor | UMax if is_int => b.constant(ty, 0),
        And | UMin if is_int => b.all_ones(ty),
        Min | Max if is_int => b.constant(ty, (1 << (ty.lane_bits() - 1)) - u128::from(op == Min)),
        FAdd if is_float => b.float(ty, -0.0),
        FSub if is_float => b.float(ty, 0.0),
        FMin | FMax if is_float => b.float(ty, f64::NAN),
        _ => return None,
    };
    Some(wave.fold(b, module, [start, value], |b, so_far, lane_value| atomics::updated(b, op, so_far, lane_value)))
}

/// In each bit, the entry of a table that those bits of the inputs number, with the first input the highest.
fn look_up(b: &mut Builder, ty: Type, inputs: &[Value], table: u64) -> Value {
    let [first, ref rest @ ..] = *inputs else {
        return if table & 1 == 0 { b.constant(ty, 0) } else { b.all_ones(ty) };
    };
    let clear = look_up(b, ty, rest, table);
    let set = look_up(b, ty, rest, table >> (1 << rest.len()));
    let differing = b.xor(clear, set);
    let flipped = b.and(differing, first);
    b.xor(flipped, clear)
}
