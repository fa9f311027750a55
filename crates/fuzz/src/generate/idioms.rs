//! Chains of integer instructions that optimizers look for, and near misses of them.

use num_bigint::BigInt;
use warpsmith_ir::{IntPredicate, Type};

use super::Generator;
use super::integers::{TOTAL_OPERATORS, ones};
use super::values::Value;

impl Generator {
    /// The same operation twice, with a statement between.
    pub fn repetition(&mut self) {
        let ty = self.integer_type();
        let op = self.dice.pick(&TOTAL_OPERATORS);
        let a = self.variable(ty);
        let b = self.operand(ty);
        let first = self.binary(op, &a, &b);
        self.publish(first);
        self.interlude();
        let second = if self.dice.flip() { self.binary(op, &a, &b) } else { self.binary(op, &b, &a) };
        self.publish(second);
    }

    /// A statement whose results do not outlive it.
    pub fn interlude(&mut self) {
        if self.can_nest() {
            self.arm(1, &[]);
        }
    }

    pub fn division_by_constant(&mut self) {
        let ty = self.integer_type();
        let width = ty.lane_bits();
        let letter = self.dice.pick(&['u', 's']);
        if width == 1 {
            return;
        }
        let divisor = match self.dice.below(3) {
            0 => self.interesting_integer(width),
            _ => (self.dice.pick(&[2, 3, 5, 6, 7, 8, 10, 14, 19, 24, 100, 641, 1000]) * self.dice.pick(&[1, 1, -1]))
                .into(),
        } & ones(width);
        let divisor = if divisor == BigInt::ZERO || divisor == ones(width) { 1.into() } else { divisor };
        let dividend = self.partly_known(ty);
        for op in self.dice.pick(&[&["div"][..], &["rem"], &["div", "rem"]]) {
            let result = self.binary_with(&format!("{letter}{op}"), &dividend, divisor.clone());
            self.publish(result);
        }
    }

    pub fn bit_field(&mut self) {
        let ty = self.integer_type();
        let width = ty.lane_bits();
        let a = self.variable(ty);
        let b = self.variable(ty);
        let round = |bits: u32| if self.dice.one_in(3) { bits & !7 } else { bits };
        let start = round(self.dice.below(width));
        let length = round(self.dice.below(width));
        let right = self.dice.pick(&["lshr", "ashr"]);
        let result = match self.dice.below(7) {
            0 => self.chain(a, [(right, start.into()), ("and", ones(length))]),
            1 => self.chain(a, [("and", ones(length) << start), (right, start.into())]),
            2 => self.chain(a, [("shl", start.into()), (right, length.into())]),
            3 => self.chain(a, [(right, start.into()), ("shl", length.into())]),
            4 => {
                let rest = self.binary_with("and", &a, !(ones(length) << start));
                let field = self.chain(b, [("and", ones(length)), ("shl", start.into())]);
                self.binary(self.dice.pick(&["or", "or disjoint", "xor", "add"]), &rest, &field)
            }
            5 => {
                let low = self.binary_with("lshr", self.dice.pick(&[&a, &b]), (width - start) % width);
                let high = self.binary_with("shl", &a, start);
                self.binary("or", &high, &low)
            }
            _ => {
                let shifted = self.binary_with(right, &a, start);
                let field =
                    self.resize(&shifted, ty.with_element(Type::int(self.dice.pick(&[8, 16, length + 1]))), false);
                self.resize(&field, ty, self.dice.flip())
            }
        };
        self.publish(result);
    }

    fn chain<const N: usize>(&mut self, start: Value, steps: [(&str, BigInt); N]) -> Value {
        steps.into_iter().fold(start, |value, (op, number)| self.binary_with(op, &value, number))
    }

    /// A value of which some bits are usually known.
    fn partly_known(&mut self, ty: Type) -> Value {
        let value = self.variable(ty);
        (0..self.dice.below(3)).fold(value, |value, _| self.step_with_constant(&value))
    }

    fn step_with_constant(&mut self, value: &Value) -> Value {
        let ty = value.ty;
        let width = value.ty.lane_bits();
        match self.dice.below(8) {
            0..3 => self.binary_with(self.dice.pick(&["shl", "lshr", "ashr"]), value, self.dice.below(width)),
            3 => {
                let narrow = Type::int(self.dice.pick(&[1, 8, 16, 32]));
                let narrow = self.resize(value, ty.with_element(narrow), self.dice.flip());
                self.resize(&narrow, ty, self.dice.flip())
            }
            4 => self.binary("sub", &self.constant(ty), value),
            _ => self.binary(self.dice.pick(&["and", "and", "or", "xor", "add", "mul"]), value, &self.constant(ty)),
        }
    }

    pub fn known_bits(&mut self) {
        let ty = self.integer_type();
        let a = self.partly_known(ty);
        let b = self.partly_known(ty);
        let mixed = match self.dice.below(4) {
            0 => a,
            1 => self.apply(self.dice.pick(&["smin", "smax", "umin", "umax"]), &[&a, &b]),
            _ => self.binary(self.dice.pick(&TOTAL_OPERATORS), &a, &b),
        };
        let result = match self.dice.below(3) {
            0 => self.compare(self.dice.pick(IntPredicate::ALL).name(), &mixed, &self.constant(ty)),
            _ => self.step_with_constant(&mixed),
        };
        self.publish(result);
    }

    pub fn widening_multiply(&mut self) {
        let width = self.dice.pick(&[8, 16, 16, 24, 32, 32, 32, 64]);
        let narrow = Type::int(width);
        let wide = Type::int((2 * width).next_power_of_two());
        let signed = self.dice.flip();
        let a = self.variable(narrow);
        let b = self.operand(narrow);
        let a = self.resize(&a, wide, signed);
        let product = match self.dice.below(4) {
            0 => self.binary_with("mul", &a, self.interesting_integer(width + 1)),
            1 => self.binary_with("shl", &a, self.dice.below(width + 2)),
            _ => {
                let b = self.resize(&b, wide, signed ^ self.dice.one_in(5));
                self.binary("mul", &a, &b)
            }
        };
        let result = match self.dice.below(3) {
            0 => product,
            1 => {
                let addend = self.operand(wide);
                self.binary("add", &product, &addend)
            }
            _ => {
                let high =
                    self.binary_with(self.dice.pick(&["lshr", "ashr"]), &product, width - self.dice.one_in(5) as u32);
                self.resize(&high, self.dice.pick(&[narrow, narrow, wide]), false)
            }
        };
        self.publish(result);
    }

    /// Several sums of much the same terms in different orders, some of them scaled alike.
    pub fn sums(&mut self) {
        let ty = self.integer_type();
        let op = self.dice.pick(&["add", "add", "add", "mul", "xor", "and"]);
        let mut terms = [(); 4].map(|()| self.operand(ty));
        let scale = self.operand(ty);
        for _ in 0..self.dice.within(2..=3) {
            let mut sum = terms[0].clone();
            for term in &terms[1..self.dice.within(1..=4) as usize] {
                sum = self.binary(if self.dice.one_in(6) { "sub" } else { op }, &sum, term);
            }
            if self.dice.flip() {
                sum = self.binary_with("add", &sum, self.dice.below(5));
                sum = self.binary("mul", &sum, &scale);
            }
            self.publish(sum);
            if self.dice.flip() {
                self.dice.shuffle(&mut terms);
            }
        }
    }

    /// Minima, absolute values, range checks and logic, spelled with selects.
    pub fn select_idiom(&mut self) {
        let ty = self.integer_type();
        let a = self.variable(ty);
        let b = self.operand(ty);
        let predicate = self.dice.pick(IntPredicate::ALL).name();
        let result = match self.dice.below(4) {
            0 => {
                let holds = self.compare(predicate, &a, &b);
                self.select(&holds, self.dice.pick(&[&a, &b]), self.dice.pick(&[&a, &b]))
            }
            1 => {
                let holds = self.compare_with(predicate, &a, self.dice.pick(&[0, 0, 1, -1]));
                let negated = self.binary("sub", &self.number(ty, 0), &a);
                self.select(&holds, &negated, &a)
            }
            2 => {
                let holds = self.compare(predicate, &a, &b);
                let [yes, no] = [(); 2].map(|()| self.number(ty, self.dice.pick(&[0, 0, 1, -1, 2])));
                self.select(&holds, &yes, &no)
            }
            _ => {
                let first = self.compare(predicate, &a, &b);
                let second = self.compare(self.dice.pick(IntPredicate::ALL).name(), &a, &self.constant(ty));
                match self.dice.below(3) {
                    0 => self.select(&first, &second, &self.number(first.ty, 0)),
                    1 => self.select(&first, &self.number(first.ty, 1), &second),
                    _ => self.binary(self.dice.pick(&["and", "or", "xor"]), &first, &second),
                }
            }
        };
        self.publish(result);
    }
}
