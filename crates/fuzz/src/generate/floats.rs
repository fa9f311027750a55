//! Floating-point operations that have exactly one result, and conversions among all types.

use warpsmith_ir::Type;

use super::Generator;
use super::types::format_of;
use super::values::Value;

impl Generator {
    pub fn float_arithmetic(&mut self) {
        let ty = self.float_type();
        let result = match self.dice.below(8) {
            0 => {
                let a = self.variable(ty);
                self.define(ty, format_args!("fneg {a}"))
            }
            1 => {
                let a = self.small_float(ty);
                let b = self.small_float(ty);
                let op = self.dice.pick(&["fadd", "fsub", "fmul"]);
                let flags = self.dice.pick(&["nnan", "ninf", "nnan ninf"]);
                self.binary(&format!("{op} {flags}"), &a, &b)
            }
            _ => {
                let a = self.operand(ty);
                let b = self.operand(ty);
                self.binary(self.dice.pick(&["fadd", "fadd", "fsub", "fmul", "fmul", "fdiv", "frem"]), &a, &b)
            }
        };
        self.publish(result);
    }

    /// A product and a sum that may fuse, of numbers so small that neither rounds.
    pub fn exact_contraction(&mut self) {
        let ty = self.pick_type(&[Type::F32, Type::F64, Type::F32.vector(2)]);
        let [a, b, c] = [(); 3].map(|()| self.small_float(ty));
        let mut terms = [self.binary("fmul contract", &a, &b), c];
        self.dice.shuffle(&mut terms);
        let sum = self.binary(self.dice.pick(&["fadd contract", "fsub contract"]), &terms[0], &terms[1]);
        self.publish(sum);
    }

    /// A whole number of at most 128 either way.
    pub fn small_float(&mut self, ty: Type) -> Value {
        let byte = self.operand(ty.with_element(Type::I8));
        self.cast("sitofp", &byte, ty).exact()
    }

    pub fn float_intrinsic(&mut self) {
        let ty = self.float_type();
        let a = self.variable(ty);
        let b = self.operand(ty);
        let result = match self.dice.below(11) {
            0 | 1 => self
                .apply(self.dice.pick(&["floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven"]), &[&a]),
            2 => self.apply(self.dice.pick(&["fabs", "fabs", "sqrt", "sqrt", "canonicalize"]), &[&a]),
            3 => {
                let sign = self.exact_operand(ty);
                self.apply("copysign", &[&a, &sign])
            }
            4 | 5 => {
                let c = self.operand(ty);
                self.apply("fma", &[&a, &b, &c])
            }
            6 => self.apply(self.dice.pick(&["minimum", "maximum", "minimumnum", "maximumnum"]), &[&a, &b]),
            7 => {
                let a = self.replace_nan(&a, f64::NAN);
                let b = self.replace_nan(&b, f64::NAN);
                let extreme = self.apply(self.dice.pick(&["minnum", "maxnum"]), &[&a, &b]);
                self.lose_negative_zero(&extreme)
            }
            8 => {
                // Whether a NaN that arithmetic made is quiet is not determined.
                let classes = self.dice.below(1024);
                let classes = if a.is_exact { classes } else { classes & !3 | self.dice.pick(&[0, 3]) };
                self.intrinsic("is.fpclass", &[ty], ty.with_element(Type::I1), &[&a, &self.number(Type::I32, classes)])
            }
            9 => {
                let exponent = self.operand(ty.with_element(Type::I32));
                let exponent = self.binary_with("ashr", &exponent, self.dice.pick(&[0, 19, 23, 27]));
                self.intrinsic("ldexp", &[ty, exponent.ty], ty, &[&a, &exponent])
            }
            _ => {
                let exponent = ty.with_element(Type::I32);
                let is_finite = self.is_within(&a, f64::NEG_INFINITY, f64::INFINITY);
                let finite = self.select(&is_finite, &a, &self.real(ty, 3.0));
                let pair = self.types.structure(&[ty, exponent], false).expect("a pair is within every limit");
                self.intrinsic("frexp", &[ty, exponent], pair, &[&finite])
            }
        };
        self.publish(result);
    }

    /// For the result of an operation that may give either zero.
    pub fn lose_negative_zero(&mut self, value: &Value) -> Value {
        self.binary("fadd", value, &self.real(value.ty, 0.0))
    }

    /// Whether a float lies strictly between two bounds.
    fn is_within(&mut self, value: &Value, low: f64, high: f64) -> Value {
        let above = self.compare("ogt", value, &self.real(value.ty, low));
        let below = self.compare("olt", value, &self.real(value.ty, high));
        self.binary("and", &above, &below)
    }

    pub fn conversion(&mut self) {
        let from = self.plain_type();
        let lane = self.plain_type().element();
        let lane = if lane.lane_bits() * from.lanes() <= 512 { lane } else { Type::I8 };
        let value = self.variable(from);
        let result = self.convert(&value, from.with_element(lane));
        self.publish(result);
    }

    /// Converts between any scalars, or between vectors with the same lanes.
    pub fn convert(&mut self, value: &Value, ty: Type) -> Value {
        let from = value.ty;
        let signed = self.dice.flip();
        match (from.element().is_int(), ty.element().is_int()) {
            (true, true) => self.resize(value, ty, signed),
            (true, false) => self.cast(if signed { "sitofp" } else { "uitofp" }, value, ty),
            (false, true) => self.float_to_integer(value, ty, signed),
            _ if from == ty => value.clone(),
            _ if from.lane_bits() < ty.lane_bits() => self.cast("fpext", value, ty),
            _ if from.lane_bits() > ty.lane_bits() => self.cast("fptrunc", value, ty),
            _ => {
                let single = self.cast("fpext", value, ty.with_element(Type::F32));
                self.cast("fptrunc", &single, ty)
            }
        }
    }

    fn float_to_integer(&mut self, value: &Value, ty: Type, signed: bool) -> Value {
        let op = if signed { "fptosi" } else { "fptoui" };
        if self.dice.one_in(3) {
            return self.intrinsic(&format!("{op}.sat"), &[ty, value.ty], ty, &[value]);
        }
        let format = format_of(value.ty);
        let bound = f64::from_bits(u64::from(1023 + (ty.lane_bits() - u32::from(signed)).min(1023)) << 52);
        let bound = bound.min(format.to_f64(format.largest()));
        let fits = self.is_within(value, if signed { -bound } else { -1.0 }, bound);
        if self.dice.flip() {
            let converted = self.cast(op, value, ty);
            return self.select(&fits, &converted, &self.constant(ty));
        }
        let fitting = self.select(&fits, value, &self.real(value.ty, 0.5));
        self.cast(op, &fitting, ty)
    }
}
