//! Splits each address into a variable part and a constant one, so that `a[i]`, `a[i + 1]` and `a[i + 2]` share a base
//! and the constants fold into their accesses. Value numbering then merges the bases.
//!
//! A constant comes out through an extension only if the arithmetic under it cannot wrap in that extension's sense.

use warpsmith_ir::{BinaryOp, Builder, CastOp, Flags, Function, Node, Op, Position, Result, Type, Value};

use crate::analysis::{Known, KnownBits, split_offset};
use crate::edit::walk;
use crate::{Change, Context};

const DEPTH: u32 = 8;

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
    walk(function, context.dominators(function).reverse_postorder(), |function, _, value| {
        changed |= splitter.respell_extension(function, value);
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

/// Moves an index's last shift into the stride, where `narrow-arithmetic` has put that of the neighbouring addresses.
fn without_scale(function: &Function, index: Value, offset_type: Type, stride: u32) -> (Value, u32) {
    if let Node { op: Op::Binary { op: BinaryOp::Shl, args: [unscaled, amount] }, ty: Type::I64, .. } = function[index]
        && offset_type == Type::I64
        && let Some(amount @ ..31) = function.bits(amount)
        && let Ok(scaled) = i32::try_from(u64::from(stride) << amount)
    {
        return (function.resolve(unscaled), scaled as u32);
    }
    (index, stride)
}

/// The constant that comes out of `(rest + constant) >> operand` or `(rest + constant) & operand`, if the sum does not wrap.
/// None does if a carry could cross the bits that are cut off.
pub fn constant_through(op: BinaryOp, rest: Known, constant: u64, operand: u64) -> Option<u64> {
    let may_be_set = !rest.zeros;
    match op {
        BinaryOp::LShr if operand < 64 => {
            let [rest, cut] = [may_be_set, constant].map(|bits| bits & !(u64::MAX << operand));
            ((rest + cut) >> operand == 0).then_some(constant >> operand)
        }
        BinaryOp::And => {
            let up_to_top = u64::MAX.unbounded_shr(operand.leading_zeros());
            (may_be_set & constant & up_to_top == 0).then_some(constant & operand)
        }
        _ => None,
    }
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
        let (rest, scale) =
            if wide == offset_type { without_scale(b.function, rest, wide, stride) } else { (rest, stride) };
        let shared = b.ptr_add(root, rest, scale, Flags::empty());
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
            (Op::Binary { op: BinaryOp::LShr | BinaryOp::And, .. }, _) => {
                self.field_of_sum(function, value).map(|_| reading)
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

    /// A shift or a mask of `x + constant` as `x` and what comes out of the constant, where the result has no sign.
    fn field_of_sum(&mut self, function: &Function, value: Value) -> Option<(Value, i64)> {
        let Op::Binary { op: op @ (BinaryOp::LShr | BinaryOp::And), args: [sum, operand] } = function[value].op else {
            return None;
        };
        let sum = function.resolve(sum);
        let Op::Binary { op: BinaryOp::Add | BinaryOp::Or, args: [x, constant] } = function[sum].op else {
            return None;
        };
        let constant = function.signed(constant).filter(|&constant| constant > 0)?;
        let operand = function.signed(operand).filter(|&operand| operand > 0)?;
        let x = function.resolve(x);
        let outside = constant_through(op, self.known.of(function, x), constant as u64, operand as u64)?;
        (outside != 0 && self.known.wrap_flags(function, sum).contains(Flags::NUW)).then_some((x, outside as i64))
    }

    fn literal(function: &Function, value: Value, reading: Reading) -> Option<i64> {
        if reading == Reading::Unsigned { i64::try_from(function.bits(value)?).ok() } else { function.signed(value) }
    }

    /// The sum of the constant terms in a value, if it has any.
    fn constant_in(&mut self, function: &Function, value: Value, reading: Reading, depth: u32) -> Option<Parts> {
        let value = function.resolve(value);
        if let Some(constant) = Self::literal(function, value, reading) {
            return Some(Parts { constant, lowers: constant < 0 }).filter(|_| constant != 0);
        }
        let depth = depth.checked_sub(1)?;
        let reading = self.see_through(function, value, reading)?;
        if let Some((_, constant)) = self.field_of_sum(function, value) {
            return Some(Parts { constant, lowers: false });
        }
        let mut within = |operand: Value| self.constant_in(function, operand, reading, depth);
        let scaled = |parts: Parts, by: i64| {
            Some(Parts { constant: parts.constant.checked_mul(by)?, lowers: parts.lowers || by < 0 })
        };
        match function[value].op {
            Op::Binary { op: BinaryOp::Mul, args: [x, factor] } => {
                scaled(within(x)?, Self::literal(function, factor, reading)?)
            }
            Op::Binary { op: BinaryOp::Shl, args: [x, amount] } => scaled(within(x)?, 1 << function.bits(amount)?),
            Op::Binary { op, args: [x, y] } => {
                let right = match within(y) {
                    Some(parts) => Some(scaled(parts, if op == BinaryOp::Sub { -1 } else { 1 })?),
                    None => None,
                };
                match (within(x), right) {
                    (Some(left), Some(right)) => Some(Parts {
                        constant: left.constant.checked_add(right.constant)?,
                        lowers: left.lowers || right.lowers,
                    }),
                    (left, right) => left.or(right),
                }
            }
            _ => within(function.operands(value)[0]),
        }
    }

    /// A value less the constant that [`Self::constant_in`] finds, as a `wide`.
    fn without_constant(&mut self, b: &mut Builder, value: Value, reading: Reading, wide: Type, depth: u32) -> Value {
        let value = b.function.resolve(value);
        let Some(parts) = self.constant_in(b.function, value, reading, depth) else {
            return self.extend(b, value, wide, reading != Reading::Unsigned);
        };
        let Some(inner) = self.see_through(b.function, value, reading) else { return b.constant(wide, 0) };
        let Op::Binary { op, args } = b.function[value].op else {
            return self.without_constant(b, b.function.operands(value)[0], inner, wide, depth - 1);
        };
        // Each part is built where the original is, and so outside the loops that do not change it.
        let resume = std::mem::replace(&mut b.position, Position::Before(value));
        let rest = if let Some((x, _)) = self.field_of_sum(b.function, value) {
            let field = b.binary(op, x, args[1]);
            self.extend(b, field, wide, true)
        } else {
            // What cannot wrap with its constant cannot wrap without it if nothing is negative, or if all is small. Then
            // it may stay narrow.
            let is_extended = reading != Reading::Modular;
            let is_exact =
                is_extended && !parts.lowers && self.is_sum_of_non_negatives(b.function, value, reading, depth);
            let is_small = is_extended && !is_exact && self.stays_small(b.function, value, reading, parts.constant);
            let ty = if is_exact || is_small { b.ty(value) } else { wide };
            let x = self.without_constant(b, args[0], inner, ty, depth - 1);
            let y = match op {
                BinaryOp::Mul | BinaryOp::Shl => b.resize(args[1], ty, inner != Reading::Unsigned),
                _ => self.without_constant(b, args[1], inner, ty, depth - 1),
            };
            let flags = match reading {
                _ if !is_exact => Flags::empty(),
                Reading::Signed => Flags::NSW,
                _ => Flags::NUW,
            };
            let rest = b.binary_with(if op == BinaryOp::Or { BinaryOp::Add } else { op }, x, y, flags);
            self.extend(b, rest, wide, is_small || reading != Reading::Unsigned)
        };
        b.position = resume;
        rest
    }

    /// Whether a value less a constant fits its type as a signed number.
    fn stays_small(&mut self, function: &Function, value: Value, reading: Reading, constant: i64) -> bool {
        let greatest = self.known.magnitude(function, value).saturating_add(constant.unsigned_abs());
        greatest >> (function.ty(value).lane_bits() - 1) == 0
            && (reading == Reading::Signed || self.known.is_non_negative(function, value))
    }

    /// Gives an extension in unoptimized input the spelling of [`Self::extend`]. Returns whether it had another.
    fn respell_extension(&mut self, function: &mut Function, value: Value) -> bool {
        let Node { op: Op::Cast { op: CastOp::SExt, arg }, ty, .. } = function[value] else { return false };
        let is_non_negative = self.known.is_non_negative(function, arg);
        if is_non_negative {
            function[value] = Node::new(ty, Op::Cast { op: CastOp::ZExt, arg }).with(Flags::NNEG);
        }
        is_non_negative
    }

    /// Spelled as the optimizer spells it, so that value numbering finds the extensions that exist.
    fn extend(&mut self, b: &mut Builder, value: Value, wide: Type, signed: bool) -> Value {
        if wide.lane_bits() > b.ty(value).lane_bits() && self.known.is_non_negative(b.function, value) {
            return b.build(Node::new(wide, Op::Cast { op: CastOp::ZExt, arg: value }).with(Flags::NNEG));
        }
        b.resize(value, wide, signed)
    }

    /// Whether every term on the way to a value's constant is at least zero.
    fn is_sum_of_non_negatives(&mut self, function: &Function, value: Value, reading: Reading, depth: u32) -> bool {
        let value = function.resolve(value);
        let Op::Binary { op, args } = function[value].op else { return function.bits(value).is_some() };
        if matches!(op, BinaryOp::LShr | BinaryOp::And) {
            return true;
        }
        op != BinaryOp::Sub
            && args.iter().all(|&arg| {
                (reading == Reading::Unsigned || self.known.is_non_negative(function, arg))
                    && (self.constant_in(function, arg, reading, depth - 1).is_none()
                        || self.is_sum_of_non_negatives(function, arg, reading, depth - 1))
            })
    }
}
