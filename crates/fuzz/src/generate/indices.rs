//! Integers in known intervals, and affine arithmetic on them.
//!
//! An interval is kept modulo the width, so it may straddle either place where numbers wrap. Each instruction gets
//! some of the flags that its intervals justify. Sums that do wrap, and then come back into range, are common on
//! purpose: they are what a pass gets wrong when it moves a constant through an extension.

use warpsmith_ir::Type;

use super::Generator;
use super::values::Value;

#[derive(Clone)]
pub struct Index {
    pub value: Value,
    /// It is congruent to a number from `low` to `low + span`.
    pub low: i128,
    pub span: u32,
    /// How many of its low bits are zeros.
    pub zeros: u32,
}

impl Index {
    /// A number from zero to `span`.
    pub fn up_to(value: Value, span: u32) -> Self {
        Index { value, low: 0, span, zeros: 0 }
    }

    fn width(&self) -> u32 {
        self.value.ty.lane_bits()
    }

    /// The least value as a signed or unsigned number, unless the interval wraps when read so.
    pub fn least(&self, signed: bool) -> Option<i128> {
        let count = 1 << self.width();
        let bottom = if signed { -1 << (self.width() - 1) } else { 0 };
        let least = (self.low - bottom).rem_euclid(count);
        (least + i128::from(self.span) < count).then_some(least + bottom)
    }

    /// Whether the numbers from `least` on, as many as the interval has, fit the width.
    fn fits(&self, least: Option<i128>, signed: bool) -> bool {
        least.is_some() && self.least(signed) == least
    }
}

impl Generator {
    /// An index that takes at most `span + 1` values.
    pub fn index(&mut self, span: u32) -> Index {
        let mut index = self.simple_index(span.min(15));
        for _ in 0..self.dice.below(4) {
            let room = span.min(100) - index.span.min(100);
            index = match self.dice.below(6) {
                0 | 1 if index.span > 0 && room >= index.span => {
                    self.scale(&index, self.dice.within(2..=(1 + room / index.span).min(9)))
                }
                2 | 3 if room > 0 => {
                    let other = self.simple_index(room.min(7));
                    let other = self.resize_index(other, index.value.ty);
                    self.add_indices(&index, &other)
                }
                4 => self.resize_index(index, self.dice.pick(&[Type::I16, Type::I32, Type::I64])),
                _ => {
                    let edge = self.dice.pick(&[0, 0, 0, 1 << (index.width() - 1)]);
                    self.displace(&index, edge + i128::from(self.dice.below(17)) - 8)
                }
            };
        }
        index
    }

    fn simple_index(&mut self, span: u32) -> Index {
        let known = self.dice.pick_late(self.function.indices.iter().filter(|index| index.span <= span));
        if let Some(index) = known.filter(|_| !self.dice.one_in(4)) {
            return index.clone();
        }
        let ty = self.dice.pick(&[Type::I32, Type::I32, Type::I32, Type::I64, Type::I16, Type::I8]);
        let any = self.variable(ty);
        let span = self.dice.within(span.min(1)..=span);
        let value = match self.dice.below(5) {
            0 => self.binary_with("urem", &any, span + 1),
            1 if span > 0 => self.binary_with("lshr", &any, ty.lane_bits() - (span + 1).ilog2()),
            _ => self.binary_with("and", &any, span),
        };
        Index::up_to(value, span)
    }

    /// Writes `op` with those of `nuw` and `nsw` that hold, or fewer. `least` gives the exact result's least value.
    fn affine(
        &mut self,
        op: &str,
        operands: [&Value; 2],
        result: Index,
        least: impl Fn(bool) -> Option<i128>,
    ) -> Index {
        let flag = |signed, text| if result.fits(least(signed), signed) && !self.dice.one_in(4) { text } else { "" };
        let op = format!("{op}{}{}", flag(false, " nuw"), flag(true, " nsw"));
        Index { value: self.binary(&op, operands[0], operands[1]), ..result }
    }

    fn add_indices(&mut self, a: &Index, b: &Index) -> Index {
        let sum =
            Index { value: a.value.clone(), low: a.low + b.low, span: a.span + b.span, zeros: a.zeros.min(b.zeros) };
        let is_disjoint = b.least(false).is_some_and(|least| (least + i128::from(b.span)) >> a.zeros == 0);
        if is_disjoint && self.dice.flip() {
            return Index {
                value: self.binary(self.dice.pick(&["or disjoint", "or disjoint", "or"]), &a.value, &b.value),
                ..sum
            };
        }
        self.affine("add", [&a.value, &b.value], sum, |signed| Some(a.least(signed)? + b.least(signed)?))
    }

    pub fn displace(&mut self, index: &Index, by: i128) -> Index {
        let constant = |by: i128| Index {
            value: self.number(index.value.ty, by),
            low: by,
            span: 0,
            zeros: by.trailing_zeros().min(8),
        };
        let added = constant(by);
        let taken = constant(-by);
        match self.dice.one_in(6) {
            _ if by == 0 => index.clone(),
            false => self.add_indices(index, &added),
            true => {
                let result = Index { low: index.low + by, zeros: index.zeros.min(added.zeros), ..index.clone() };
                self.affine("sub", [&index.value, &taken.value], result, |signed| {
                    Some(index.least(signed)? - taken.least(signed)?)
                })
            }
        }
    }

    /// `factor` is below 128.
    pub fn scale(&mut self, index: &Index, factor: u32) -> Index {
        let (op, operand) =
            if factor.is_power_of_two() && self.dice.flip() { ("shl", factor.ilog2()) } else { ("mul", factor) };
        let low = index.low * i128::from(factor);
        let zeros = (index.zeros + factor.trailing_zeros()).min(7);
        let product = Index { value: index.value.clone(), low, span: index.span * factor, zeros };
        let operand = self.number(index.value.ty, operand);
        self.affine(op, [&index.value, &operand], product, |signed| Some(index.least(signed)? * i128::from(factor)))
    }

    /// Extends in some way that keeps the interval whole, which one that spans less than half the numbers allows.
    pub fn resize_index(&mut self, index: Index, ty: Type) -> Index {
        if ty.lane_bits() <= index.width() {
            return Index { value: self.resize(&index.value, ty, false), ..index };
        }
        let signed = self.dice.flip();
        self.extend(&index, ty, if index.least(signed).is_some() { signed } else { !signed })
    }

    pub fn extend(&mut self, index: &Index, ty: Type, signed: bool) -> Index {
        let low = index.least(signed).expect("the interval does not wrap");
        let unsigned = if index.least(true) == Some(low) && self.dice.flip() { "zext nneg" } else { "zext" };
        Index { value: self.cast(if signed { "sext" } else { unsigned }, &index.value, ty), low, ..*index }
    }

    /// Multiples of one index with different constants added, as in an unrolled loop.
    pub fn index_arithmetic(&mut self) {
        let base = self.index(12);
        let factor = self.dice.within(1..=6);
        let stride = self.operand(self.dice.pick(&[Type::I64, base.value.ty]));
        for step in 0..self.dice.within(1..=4) {
            let index = self.displace(&base, step.into());
            let index = if factor > 1 { self.scale(&index, factor) } else { index };
            let index = self.resize_index(index, stride.ty);
            let result = self.binary(self.dice.pick(&["mul", "mul", "add"]), &index.value, &stride);
            self.publish(result);
        }
    }
}
