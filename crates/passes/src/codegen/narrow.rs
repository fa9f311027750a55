//! A GPU's integer unit is 32 bits wide, and front ends compute indices in 64. This pass brings out the 32-bit values
//! within 64-bit arithmetic, so that one widening multiply-add can make an address.
//!
//! First it spells masks and shift pairs as the extensions that they are. Then it narrows the operations of which only
//! the low half is ever used.

use warpsmith_ir::{
    BinaryOp, Block, Builder, CastOp, Flags, Function, Node, Op, PackedOption, Result, SecondaryMap, Type, Value,
};

use crate::analysis::KnownBits;
use crate::edit::walk;
use crate::{Change, Context, dead_code};

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    if !function.any(|node| node.ty == Type::I64 && matches!(node.op, Op::Binary { .. })) {
        return Ok(Change::Nothing);
    }
    let order = context.dominators(function).reverse_postorder();
    let mut known = KnownBits::new(context.module);
    let count = function.value_count();
    walk(function, order, |function, _, value| {
        if let Some(simpler) = expose(&mut Builder::before(function, context.types, value), &mut known, value) {
            function.replace(value, simpler);
        }
    });
    if function.value_count() > count {
        dead_code::sweep(function, context.module);
    }
    function.resolve_aliases();

    let narrowable = low_half_only(function, order);
    let mut low_halves = SecondaryMap::<Value, PackedOption<Value>>::new();
    for value in narrowable.into_iter().rev() {
        let node = function[value];
        let mut b = Builder::before(function, context.types, value);
        let low = |b: &mut Builder, wide: Value| low_halves[wide].expand().unwrap_or_else(|| b.trunc(wide, Type::I32));
        let narrow = match node.op {
            Op::Binary { op, args } => {
                let [x, y] = args.map(|arg| low(&mut b, arg));
                b.binary(op, x, y)
            }
            Op::Cast { arg, .. } if let Some(low) = low_halves[arg].expand() => {
                let result = b.trunc(low, node.ty);
                function.replace(value, result);
                continue;
            }
            _ => continue,
        };
        low_halves[value] = narrow.into();
    }
    Ok(Change::Instructions)
}

fn expose(b: &mut Builder, known: &mut KnownBits, value: Value) -> Option<Value> {
    let node = b.function[value];
    let with_constant = |b: &Builder, value: Value| match b.function[value] {
        Node { op: Op::Binary { op, args: [x, constant] }, ty: Type::I64, .. } => {
            Some((op, b.function.resolve(x), b.function.bits(constant)?))
        }
        _ => None,
    };
    let low_half = |b: &mut Builder, x: Value, signed: bool| {
        let low = b.trunc(x, Type::I32);
        b.resize(low, Type::I64, signed)
    };
    match node.op {
        Op::PtrAdd { args: [base, index], stride } if node.ty.is_pointer() => {
            let (x, factor) = match with_constant(b, index)? {
                (BinaryOp::Shl, x, amount @ ..31) => (x, 1 << amount),
                (BinaryOp::Mul, x, factor) => (x, factor),
                _ => return None,
            };
            let stride = i32::try_from(factor.checked_mul(stride.into())?).ok()?;
            let exact = if b.function[index].flags.contains(Flags::NSW) {
                Flags::INBOUNDS | Flags::NUSW
            } else {
                Flags::empty()
            };
            Some(b.ptr_add(base, x, stride as u32, node.flags & exact))
        }
        Op::Binary { op, args } if node.ty == Type::I64 => match with_constant(b, value) {
            Some((BinaryOp::And, x, 0xFFFF_FFFF)) => Some(low_half(b, x, false)),
            Some((BinaryOp::AShr, shifted, amount @ ..=32)) => {
                let (BinaryOp::Shl, x, 32) = with_constant(b, shifted)? else { return None };
                let extended = low_half(b, x, true);
                let amount = b.like(x, (32 - amount).into());
                Some(b.binary_with(BinaryOp::Shl, extended, amount, Flags::NSW))
            }
            _ if op == BinaryOp::Mul
                && args.iter().any(|&arg| matches!(b.function[arg].op, Op::Binary { .. } | Op::Phi(_))) =>
            {
                let [x, y] = args
                    .iter()
                    .all(|&arg| known.of(b.function, arg).fits(32))
                    .then(|| args.map(|arg| low_half(b, arg, false)))?;
                Some(b.binary_with(op, x, y, node.flags))
            }
            _ => None,
        },
        _ => None,
    }
}

/// Users first: the truncations to 32 bits or fewer, and the 64-bit operations that only such users have.
fn low_half_only(function: &Function, order: &[Block]) -> Vec<Value> {
    let mut wide_uses = function.use_counts();
    let mut found = Vec::new();
    for &block in order.iter().rev() {
        for value in std::iter::successors(function.last(block), |&value| function.previous(value)) {
            let node = &function[value];
            let reads_low_halves = match node.op {
                Op::Cast { op: CastOp::Trunc, arg } => function.ty(arg) == Type::I64 && node.ty.lane_bits() <= 32,
                _ if node.ty != Type::I64 || wide_uses[value] > 0 => false,
                Op::Binary { op: BinaryOp::Shl, args } if function.bits(args[1]).is_some_and(|amount| amount < 32) => {
                    true
                }
                Op::Binary { op, .. }
                    if op.is_bitwise() || matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) =>
                {
                    true
                }
                _ => false,
            };
            if reads_low_halves {
                for &operand in function.operands(value) {
                    wide_uses[operand] -= 1;
                }
                found.push(value);
            }
        }
    }
    found
}
