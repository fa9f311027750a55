//! Integer arithmetic, comparisons and selects, on scalars and vectors alike.

use num_bigint::BigInt;
use warpsmith_ir::{FloatPredicate, IntPredicate, Type};

use super::Generator;
use super::values::Value;

pub const TOTAL_OPERATORS: [&str; 7] = ["add", "add", "sub", "mul", "and", "or", "xor"];

/// The lowest `width` bits set.
pub fn ones(width: u32) -> BigInt {
    (BigInt::from(1) << width) - 1
}

impl Generator {
    pub fn integer_arithmetic(&mut self) {
        let ty = self.integer_type();
        let a = self.operand(ty);
        let b = self.operand(ty);
        let result = match self.dice.below(10) {
            0 | 1 => {
                let distance = self.shift_distance(ty);
                self.binary(self.dice.pick(&["shl", "lshr", "ashr"]), &a, &distance)
            }
            2 => {
                let op = self.dice.pick(&["udiv", "urem", "sdiv", "srem"]);
                let is_hazard = self.division_hazard(op, &a, &b);
                let a = self.select(&is_hazard, &self.number(ty, 0), &a);
                let b = self.select(&is_hazard, &self.number(ty, 1), &b);
                self.binary(op, &a, &b)
            }
            3 if self.dice.one_in(3) => self.define(ty, format_args!("freeze {a}")),
            _ => self.binary(self.dice.pick(&TOTAL_OPERATORS), &a, &b),
        };
        self.publish(result);
    }

    /// Whether a division would be undefined.
    pub fn division_hazard(&mut self, op: &str, a: &Value, b: &Value) -> Value {
        let by_zero = self.compare_with("eq", b, 0);
        if op.starts_with('u') {
            return by_zero;
        }
        let is_least = self.compare_with("eq", a, ones(a.ty.lane_bits() - 1) + 1);
        let by_minus_one = self.compare_with("eq", b, -1);
        let overflows = self.binary("and", &is_least, &by_minus_one);
        self.binary("or", &by_zero, &overflows)
    }

    /// A number below the width.
    pub fn shift_distance(&mut self, ty: Type) -> Value {
        let width = ty.lane_bits();
        if self.dice.flip() || width == 1 {
            let splat = self.dice.flip().then(|| self.dice.below(width));
            return self.lanes(ty, || self.number(ty.element(), splat.unwrap_or_else(|| self.dice.below(width))).name);
        }
        let any = self.variable(ty);
        match self.dice.below(4) {
            0 => self.binary_with("urem", &any, width),
            1 => self.apply("umin", &[&any, &self.number(ty, width - 1)]),
            _ => self.binary_with("and", &any, width - 1),
        }
    }

    pub fn integer_intrinsic(&mut self) {
        let ty = self.integer_type();
        let a = self.variable(ty);
        let b = self.operand(ty);
        let no = self.number(Type::I1, 0);
        let result = match self.dice.below(10) {
            0 if ty.lane_bits().is_multiple_of(16) => self.apply("bswap", &[&a]),
            0 | 1 => self.apply(self.dice.pick(&["ctpop", "bitreverse"]), &[&a]),
            2 => self.apply(self.dice.pick(&["abs", "ctlz", "cttz"]), &[&a, &no]),
            3 => {
                let count = self.apply(self.dice.pick(&["ctlz", "cttz"]), &[&a, &self.number(Type::I1, 1)]);
                let is_zero = self.compare_with("eq", &a, 0);
                self.select(&is_zero, &b, &count)
            }
            4 => self.apply(self.dice.pick(&["smin", "smax", "umin", "umax"]), &[&a, &b]),
            5 => self.apply(self.dice.pick(&["sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]), &[&a, &b]),
            6 if self.dice.flip() => {
                let distance = self.shift_distance(ty);
                self.apply(self.dice.pick(&["sshl.sat", "ushl.sat"]), &[&a, &distance])
            }
            6 => {
                let result = ty.with_element(Type::int(self.dice.pick(&[2, 8, 32, 64])));
                self.intrinsic(self.dice.pick(&["scmp", "ucmp"]), &[result, ty], result, &[&a, &b])
            }
            7 => {
                let distance = self.operand(ty);
                self.apply(self.dice.pick(&["fshl", "fshr"]), &[&a, self.dice.pick(&[&a, &b]), &distance])
            }
            _ => self.with_overflow(self.dice.flip(), self.dice.pick(&["add", "sub", "mul"]), &a, &b),
        };
        self.publish(result);
    }

    fn with_overflow(&mut self, signed: bool, op: &str, a: &Value, b: &Value) -> Value {
        let pair =
            self.types.structure(&[a.ty, a.ty.with_element(Type::I1)], false).expect("a pair is within every limit");
        self.intrinsic(&format!("{}{op}.with.overflow", if signed { 's' } else { 'u' }), &[a.ty], pair, &[a, b])
    }

    /// An instruction with a flag, which either holds by construction or is checked by a select that hides the poison.
    pub fn promised_arithmetic(&mut self) {
        let ty = self.integer_type();
        let width = ty.lane_bits();
        let a = self.variable(ty);
        let b = self.operand(ty);
        let distance = self.dice.below(width);
        let signed = self.dice.flip();
        let (no_wrap, right) = if signed { ("nsw", "ashr") } else { ("nuw", "lshr") };
        let result = match self.dice.below(8) {
            0 => {
                let op = self.dice.pick(&["add", "sub", "mul"]);
                let promised = self.binary(&format!("{op} {no_wrap}"), &a, &b);
                let pair = self.with_overflow(signed, op, &a, &b);
                let overflows = self.extract(&pair, 1);
                let plain = self.binary(op, &a, &b);
                self.select(&overflows, self.dice.pick(&[&b, &plain]), &promised)
            }
            1 if width > 2 => {
                let (op, distance) = self.dice.pick(&[("add", 1), ("mul", width.div_ceil(2))]);
                let a = self.binary_with(right, &a, distance);
                let b = self.binary_with(right, &b, distance);
                self.binary(&format!("{op} {no_wrap}"), &a, &b)
            }
            2 => {
                let small = self.binary_with(right, &a, distance);
                self.binary_with(&format!("shl {no_wrap}"), &small, self.dice.below(distance + 1))
            }
            3 => {
                let multiple = self.binary_with("shl", &a, distance);
                self.binary_with(&format!("{right} exact"), &multiple, self.dice.below(distance + 1))
            }
            4 if width > 4 => {
                let divisor = self.dice.pick(&[2, 3, 4, 6, 7, 12]);
                let letter = if signed { 's' } else { 'u' };
                let excess = self.binary_with(&format!("{letter}rem"), &a, divisor);
                let multiple = self.binary(&format!("sub {no_wrap}"), &a, &excess);
                self.binary_with(&format!("{letter}div exact"), &multiple, divisor)
            }
            5 if width > 1 => {
                let a = self.binary_with("lshr", &a, 1);
                let b = self.binary_with("and", &b, ones(width - 1));
                match signed {
                    true => self.compare(&format!("samesign {}", self.dice.pick(IntPredicate::ALL)), &a, &b),
                    false => {
                        self.cast("zext nneg", &a, ty.with_element(Type::int(width + self.dice.pick(&[1, 8, 32]))))
                    }
                }
            }
            6 if distance > 0 => {
                let small = self.binary_with(right, &a, distance);
                self.cast(&format!("trunc {no_wrap}"), &small, ty.with_element(Type::int(width - distance)))
            }
            _ => {
                let mask = self.interesting_integer(width);
                let a = self.binary_with("and", &a, mask.clone());
                let b = self.binary_with("and", &b, !mask);
                self.binary("or disjoint", &a, &b)
            }
        };
        self.publish(result);
    }

    /// Compares two values with the lanes of `shape`.
    pub fn comparison(&mut self, shape: Type) -> Value {
        let lane = Some(self.plain_type().element())
            .filter(|&lane| lane != Type::I1 && lane.lane_bits() * shape.lanes() <= 512);
        let ty = shape.with_element(lane.unwrap_or(Type::I16));
        let a = self.variable(ty);
        let b = self.operand(ty);
        if ty.element().is_float() {
            return self.compare(self.dice.pick(FloatPredicate::ALL).name(), &a, &b);
        }
        // Few bits make equality likely, and so send threads both ways.
        let mask = self.dice.one_in(3).then(|| self.dice.pick(&[1, 2, 3, 5]));
        let [a, b] = [a, b].map(|side| mask.map(|mask| self.binary_with("and", &side, mask)).unwrap_or(side));
        self.compare(self.dice.pick(IntPredicate::ALL).name(), &a, &b)
    }

    pub fn selection(&mut self) {
        let ty = self.any_type();
        let condition = self.comparison(if self.dice.flip() { ty.with_element(Type::I1) } else { Type::I1 });
        let a = self.operand(ty);
        let b = self.operand(ty);
        let result = self.select(&condition, &a, &b);
        if self.dice.one_in(3) {
            self.publish(condition);
        }
        self.publish(result);
    }
}
