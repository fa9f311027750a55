//! Splits each address into a variable part and a constant one, so that `a[i]`, `a[i + 1]` and `a[i + 2]` share a base
//! and the constants fold into their accesses. Value numbering then merges the bases.
//!
//! A constant comes out through an extension only if the arithmetic under it cannot wrap in that extension's sense.

use warpsmith_ir::*;

use crate::analysis::{KnownBits, split_offset};
use crate::{Change, Context};

const DEPTH: u32 = 6;

/// How a value is read on its way to becoming an offset.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// It is as wide as the offset, so it may wrap.
    Modular,
    Signed,
    Unsigned,
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut splitter = Splitter { known: KnownBits::new(context.module) };
    let mut changed = false;
    super::walk(function, context.dominators(function).reverse_postorder(), |function, _, value| {
        if let Node { op: Op::PtrAdd { args: [base, index], stride }, ty, flags } = function[value]
            && ty.is_pointer()
            && function.bits(index).is_none()
        {
            let in_small_object = flags.contains(Flags::INBOUNDS)
                && ty.address_space().is_some_and(|space| context.target.is_small(space));
            changed |= splitter.split(
                &mut Builder::before(function, context.types, value),
                value,
                [base, index],
                stride,
                in_small_object,
            );
        }
    });
    Ok(Change::instructions_if(changed))
}

struct Splitter<'a> {
    known: KnownBits<'a>,
}

/// An index as a constant plus the rest.
#[derive(Clone, Copy)]
struct Parts {
    constant: i64,
    /// Whether the constant is negative, or was found under a subtraction.
    lowers: bool,
}

impl Splitter<'_> {
    fn split(
        &mut self,
        b: &mut Builder,
        address: Value,
        [base, mut index]: [Value; 2],
        stride: u32,
        in_small_object: bool,
    ) -> bool {
        let mut wide = b.types.index_type(b.ty(base));
        let offset_type = wide;
        // An index within a small object is small with or without its constant, so 32 bits that wrap get it right.
        if in_small_object {
            if let Op::Cast { op: CastOp::SExt | CastOp::ZExt, arg } = b.function[index].op
                && b.ty(arg) == Type::I32
            {
                index = b.function.resolve(arg);
            }
            wide = if b.ty(index) == Type::I32 { Type::I32 } else { wide };
        }
        let reading = if b.ty(index).lane_bits() < wide.lane_bits() { Reading::Signed } else { Reading::Modular };
        let (root, outer) = split_offset(b.function, base);
        let fits = |parts: &Parts| {
            parts.constant.checked_mul(stride.into()).is_some_and(|bytes| bytes.unsigned_abs() < 1 << 23)
        };
        let inner = Some(index)
            .filter(|&index| b.ty(index).lane_bits() <= 64)
            .and_then(|index| self.constant_in(b.function, index, reading, DEPTH))
            .filter(fits);
        if inner.is_none() && outer == 0 {
            return false;
        }
        let rest = if inner.is_some() { self.without_constant(b, index, reading, wide, DEPTH) } else { index };
        let shared = b.ptr_add(root, rest, stride, Flags::empty());
        let offset = b
            .function
            .signed_constant(offset_type, outer + inner.map_or(0, |parts| parts.constant * i64::from(stride)));
        let result = b.ptr_add(shared, offset, 1, Flags::empty());
        b.function.replace(address, result);
        true
    }

    /// How an instruction's operands are read, if a constant can come out through it.
    fn see_through(&mut self, function: &Function, value: Value, reading: Reading) -> Option<Reading> {
        let node = &function[value];
        match (node.op, reading) {
            (Op::Cast { op: CastOp::SExt, .. }, Reading::Modular | Reading::Signed) => Some(Reading::Signed),
            (Op::Cast { op: CastOp::ZExt, arg }, _) => {
                let is_signed_sum =
                    node.flags.contains(Flags::NNEG) && !self.known.wrap_flags(function, arg).contains(Flags::NUW);
                Some(if is_signed_sum { Reading::Signed } else { Reading::Unsigned })
            }
            (Op::Binary { op, args: [_, right] }, _) => {
                let needed = match (op, reading) {
                    (BinaryOp::Mul, _) if function.bits(right).is_none() => return None,
                    (BinaryOp::Shl, _)
                        if function
                            .bits(right)
                            .is_none_or(|amount| amount + 1 >= node.ty.lane_bits().min(31).into()) =>
                    {
                        return None;
                    }
                    (BinaryOp::Or, _) => Flags::NUW,
                    (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl, Reading::Modular) => {
                        return Some(reading);
                    }
                    (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl, Reading::Signed) => Flags::NSW,
                    (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl, Reading::Unsigned) => Flags::NUW,
                    _ => return None,
                };
                (node.flags.contains(needed) || self.known.wrap_flags(function, value).contains(needed))
                    .then_some(reading)
            }
            _ => None,
        }
    }

    fn literal(function: &Function, value: Value, reading: Reading) -> Option<i64> {
        if reading == Reading::Unsigned { i64::try_from(function.bits(value)?).ok() } else { function.signed(value) }
    }

    /// The first constant term in a value, if it has one.
    fn constant_in(&mut self, function: &Function, value: Value, reading: Reading, depth: u32) -> Option<Parts> {
        let value = function.resolve(value);
        if let Some(constant) = Self::literal(function, value, reading) {
            return Some(Parts { constant, lowers: constant < 0 }).filter(|_| constant != 0);
        }
        let (depth, reading) = (depth.checked_sub(1)?, self.see_through(function, value, reading)?);
        let mut within = |operand: Value| self.constant_in(function, operand, reading, depth);
        let scaled = |parts: Parts, by: i64| {
            Some(Parts { constant: parts.constant.checked_mul(by)?, lowers: parts.lowers || by < 0 })
        };
        match function[value].op {
            Op::Binary { op: BinaryOp::Mul, args: [x, factor] } => {
                scaled(within(x)?, Self::literal(function, factor, reading)?)
            }
            Op::Binary { op: BinaryOp::Shl, args: [x, amount] } => scaled(within(x)?, 1 << function.bits(amount)?),
            Op::Binary { op, args: [x, y] } => match within(y) {
                Some(parts) => scaled(parts, if op == BinaryOp::Sub { -1 } else { 1 }),
                None => within(x),
            },
            _ => within(function.operands(value)[0]),
        }
    }

    /// A value less the constant that [`Self::constant_in`] finds, as a `wide`.
    fn without_constant(&mut self, b: &mut Builder, value: Value, reading: Reading, wide: Type, depth: u32) -> Value {
        let value = b.function.resolve(value);
        let Some(inner) = self.see_through(b.function, value, reading) else { return b.constant(wide, 0) };
        let Op::Binary { op, mut args } = b.function[value].op else {
            return self.without_constant(b, b.function.operands(value)[0], inner, wide, depth - 1);
        };
        args = args.map(|arg| b.function.resolve(arg));
        let is_sum = matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or);
        let side = usize::from(is_sum && self.constant_in(b.function, args[1], inner, depth - 1).is_some());
        // What cannot wrap with its constant cannot wrap without it if nothing is negative, and then it may stay
        // narrow.
        let stays_narrow = reading != Reading::Modular
            && op != BinaryOp::Sub
            && self.constant_in(b.function, value, reading, depth).is_some_and(|parts| !parts.lowers)
            && self.is_sum_of_non_negatives(b.function, value, reading, depth);
        let ty = if stays_narrow { b.ty(value) } else { wide };
        args[side] = self.without_constant(b, args[side], inner, ty, depth - 1);
        args[1 - side] = b.resize(args[1 - side], ty, inner != Reading::Unsigned);
        let op = match op {
            BinaryOp::Or => BinaryOp::Add,
            op => op,
        };
        let exact = if reading == Reading::Signed { Flags::NSW } else { Flags::NUW };
        let rest = b.binary_with(op, args[0], args[1], if stays_narrow { exact } else { Flags::empty() });
        b.resize(rest, wide, reading != Reading::Unsigned)
    }

    /// Whether every term on the way to a value's constant is at least zero.
    fn is_sum_of_non_negatives(&mut self, function: &Function, value: Value, reading: Reading, depth: u32) -> bool {
        let value = function.resolve(value);
        let Op::Binary { op, args } = function[value].op else { return function.bits(value).is_some() };
        op != BinaryOp::Sub
            && args.iter().all(|&arg| {
                (reading == Reading::Unsigned || self.known.is_non_negative(function, arg))
                    && (self.constant_in(function, arg, reading, depth - 1).is_none()
                        || self.is_sum_of_non_negatives(function, arg, reading, depth - 1))
            })
    }
}
