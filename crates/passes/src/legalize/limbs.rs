//! Integers wider than a register, as a row of limbs, lowest first.
//!
//! Casts take any width. Arithmetic takes a whole number of limbs: a target widens to that first.

use smallvec::SmallVec;
use warpsmith_ir::IntPredicate::*;
use warpsmith_ir::{BinaryOp, Builder, CastOp, IntPredicate, Intrinsic, Op, Type, Value};

use super::Rewrite;

type Limbs = SmallVec<[Value; 4]>;

fn limbs_of(b: &mut Builder, value: Value, bits: u32) -> Limbs {
    let width = b.ty(value).lane_bits();
    (0..width)
        .step_by(bits as usize)
        .map(|offset| b.slice(value, offset, Type::int(bits.min(width - offset))))
        .collect()
}

impl Rewrite<'_> {
    pub(super) fn narrow(&mut self, bits: u32) -> Option<Value> {
        let b = &mut self.b;
        let ty = self.node.ty;
        let limbs = match self.node.op {
            Op::Cast { op: CastOp::Trunc, arg } => return Some(b.slice(arg, 0, ty)),
            Op::Cast { op: op @ (CastOp::ZExt | CastOp::SExt), arg } => extend(b, arg, ty, bits, op == CastOp::SExt),
            Op::ICmp { pred, args } => {
                let [x, y] = args.map(|arg| limbs_of(b, arg, bits));
                return Some(compare(b, pred, &x, &y));
            }
            Op::Binary { op, args: [x, amount] } if op.is_shift() => {
                let x = limbs_of(b, x, bits);
                let amount = b.slice(amount, 0, Type::I32);
                shift(b, op, x, amount)
            }
            Op::Binary { op, args } => {
                let [x, y] = args.map(|arg| limbs_of(b, arg, bits));
                match op {
                    BinaryOp::Add | BinaryOp::Sub => add(b, op, &x, &y),
                    BinaryOp::Mul => multiply(b, &x, &y),
                    _ if op.is_bitwise() => x.iter().zip(&y).map(|(&x, &y)| b.binary(op, x, y)).collect(),
                    _ => return None,
                }
            }
            Op::Intrinsic { id, .. } => {
                let x = limbs_of(b, self.args[0], bits);
                match id {
                    Intrinsic::Bswap | Intrinsic::Bitreverse => {
                        x.iter().rev().map(|&limb| b.apply(id, &[limb])).collect()
                    }
                    _ => return count_bits(b, id, &x).map(|count| b.zext(count, ty)),
                }
            }
            Op::Switch { .. } => return Some(self.switch_on_case_number()),
            _ => return None,
        };
        Some(b.concat(&limbs, ty))
    }

    /// Finds by comparisons which case a wide integer matches, and switches on that number.
    fn switch_on_case_number(&mut self) -> Value {
        let b = &mut self.b;
        let mut numbers: Limbs = (0..self.args.len()).map(|number| b.constant(Type::I32, number as u128)).collect();
        for index in 1..numbers.len() {
            let matches = b.icmp(Eq, self.args[0], self.args[index]);
            numbers[0] = b.select(matches, numbers[index], numbers[0]);
        }
        b.function.operands_mut(self.value).copy_from_slice(&numbers);
        self.value
    }
}

fn extend(b: &mut Builder, value: Value, ty: Type, bits: u32, signed: bool) -> Limbs {
    let width = ty.lane_bits();
    let limb_type = |index: usize| Type::int(bits.min(width - index as u32 * bits));
    let mut limbs = limbs_of(b, value, bits);
    let last = limbs.len() - 1;
    let top = b.resize(limbs[last], limb_type(last), signed);
    limbs[last] = top;
    let fill = if signed { b.ashr_by(top, b.ty(top).lane_bits() - 1) } else { b.like(top, 0) };
    limbs.extend((last + 1..width.div_ceil(bits) as usize).map(|index| b.trunc(fill, limb_type(index))));
    limbs
}

fn compare(b: &mut Builder, pred: IntPredicate, x: &[Value], y: &[Value]) -> Value {
    if pred.is_equality() {
        let zero = b.like(x[0], 0);
        let differences = x.iter().zip(y).fold(zero, |all, (&x, &y)| {
            let difference = b.xor(x, y);
            b.or(all, difference)
        });
        return b.icmp(pred, differences, zero);
    }
    // The highest limb that differs decides, and only the top one has a sign.
    let lowest = b.icmp(pred.unsigned(), x[0], y[0]);
    (1..x.len()).fold(lowest, |below, index| {
        let pred = if index == x.len() - 1 { pred } else { pred.unsigned() };
        let strict = if pred.holds(std::cmp::Ordering::Equal) { pred.inverse().swapped() } else { pred };
        let decided = b.icmp(strict, x[index], y[index]);
        let tied = b.icmp(Eq, x[index], y[index]);
        let carried = b.and(tied, below);
        b.or(decided, carried)
    })
}

/// `x + y` or `x - y` on one limb, and its carry or borrow.
fn step(b: &mut Builder, op: BinaryOp, x: Value, y: Value) -> (Value, Value) {
    let result = b.binary(op, x, y);
    (result, if op == BinaryOp::Add { b.icmp(Ult, result, y) } else { b.icmp(Ult, x, y) })
}

fn add(b: &mut Builder, op: BinaryOp, x: &[Value], y: &[Value]) -> Limbs {
    let mut carry = b.like(x[0], 0);
    let limb = |(&x, &y): (&Value, &Value)| {
        let (partial, first) = step(b, op, x, y);
        let (result, second) = step(b, op, partial, carry);
        let either = b.or(first, second);
        carry = b.zext(either, b.ty(x));
        result
    };
    x.iter().zip(y).map(limb).collect()
}

/// Schoolbook multiplication, without the products that fall past the top.
fn multiply(b: &mut Builder, x: &[Value], y: &[Value]) -> Limbs {
    let zero = b.like(x[0], 0);
    let mut sum = Limbs::from_elem(zero, x.len());
    for (row, &factor) in y.iter().enumerate().filter(|&(_, &factor)| factor != zero) {
        let mut carry = zero;
        for (total, &limb) in sum[row..].iter_mut().zip(x) {
            let low = b.mul(limb, factor);
            let mut high = if limb == zero { zero } else { b.apply(Intrinsic::UMulHigh, &[limb, factor]) };
            for term in [carry, low] {
                if *total == zero {
                    *total = term;
                    continue;
                }
                let (result, wrapped) = step(b, BinaryOp::Add, *total, term);
                let wrapped = b.zext(wrapped, b.ty(zero));
                *total = result;
                high = b.add(high, wrapped);
            }
            carry = high;
        }
    }
    sum
}

/// A barrel shifter: whole limbs move by each bit of the amount in turn, and then all funnel by the rest.
fn shift(b: &mut Builder, op: BinaryOp, mut limbs: Limbs, amount: Value) -> Limbs {
    let ty = b.ty(limbs[0]);
    let left = op == BinaryOp::Shl;
    let top = limbs[limbs.len() - 1];
    let fill = if op == BinaryOp::AShr { b.ashr_by(top, ty.lane_bits() - 1) } else { b.constant(ty, 0) };
    // In this order, bits always move towards index 0.
    if left {
        limbs.reverse();
    }
    let at = |limbs: &Limbs, index: usize| limbs.get(index).copied().unwrap_or(fill);
    for distance in (0..).map(|level| 1usize << level).take_while({
        let count = limbs.len();
        move |&distance| distance < count
    }) {
        let bit = b.and_with(amount, distance as u128 * u128::from(ty.lane_bits()));
        let moves = b.icmp_with(Ne, bit, 0);
        limbs = (0..limbs.len()).map(|index| b.select(moves, at(&limbs, index + distance), limbs[index])).collect();
    }
    let rest = b.and_with(amount, (ty.lane_bits() - 1).into());
    let rest = b.zext(rest, ty);
    let funnel = |index: usize| match limbs.get(index + 1) {
        None => b.binary(op, limbs[index], rest),
        Some(&next) if left => b.apply(Intrinsic::Fshl, &[limbs[index], next, rest]),
        Some(&next) => b.apply(Intrinsic::Fshr, &[next, limbs[index], rest]),
    };
    let mut limbs: Limbs = (0..limbs.len()).map(funnel).collect();
    if left {
        limbs.reverse();
    }
    limbs
}

/// `ctpop`, `ctlz` or `cttz`, as an `i32`.
fn count_bits(b: &mut Builder, id: Intrinsic, limbs: &[Value]) -> Option<Value> {
    let no = b.constant(Type::I1, 0);
    let mut limbs = Limbs::from_slice(limbs);
    match id {
        Intrinsic::Ctpop | Intrinsic::Ctlz => {}
        Intrinsic::Cttz => limbs.reverse(),
        _ => return None,
    }
    let mut total = b.constant(Type::I32, 0);
    for limb in limbs {
        let count = if id == Intrinsic::Ctpop { b.apply(id, &[limb]) } else { b.apply(id, &[limb, no]) };
        let count = b.zext(count, Type::I32);
        let sum = b.add(total, count);
        // A run of zeros goes on into the limbs already seen only if it fills this one.
        let goes_on = if id == Intrinsic::Ctpop { b.constant(Type::I1, 1) } else { b.icmp_with(Eq, limb, 0) };
        total = b.select(goes_on, sum, count);
    }
    Some(total)
}
