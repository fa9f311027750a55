//! Taking vectors and aggregates apart, and putting them together.

use warpsmith_ir::Type;

use super::Generator;
use super::types::FLOATS;
use super::values::Value;

impl Generator {
    fn vector_type(&self) -> Type {
        let lane = self.plain_type().element();
        self.type_where(Type::is_vector, &[lane.vector(self.dice.pick(&[2, 3, 4]).min(512 / lane.lane_bits()))])
    }

    fn lane_number(&mut self, vector: Type) -> Value {
        let ty = self.dice.pick(&[Type::I32, Type::I32, Type::I64, Type::I8]);
        if !self.dice.one_in(3) {
            return self.number(ty, self.dice.below(vector.lanes()));
        }
        let any = self.variable(ty);
        self.binary_with("urem", &any, vector.lanes())
    }

    pub fn vector_operation(&mut self) {
        let ty = self.vector_type();
        let a = self.variable(ty);
        let b = self.operand(ty);
        let (result, is_exact) = match self.dice.below(7) {
            0 | 1 => {
                let lane = self.lane_number(ty);
                (self.define(ty.element(), format_args!("extractelement {a}, {lane}")), a.is_exact)
            }
            2 => {
                let lane = self.lane_number(ty);
                let element = self.operand(ty.element());
                (self.define(ty, format_args!("insertelement {b}, {element}, {lane}")), b.is_exact && element.is_exact)
            }
            3 => {
                let built = (0..ty.lanes()).fold(self.poison(ty), |vector, lane| {
                    let element = self.operand(ty.element());
                    self.define(ty, format_args!("insertelement {vector}, {element}, i32 {lane}"))
                });
                (built, false)
            }
            4 => {
                let element = self.variable(ty.element());
                let zeros = self.number(ty.with_element(Type::I32), 0);
                let first = self.define(ty, format_args!("insertelement {ty} poison, {element}, i32 0"));
                (self.define(ty, format_args!("shufflevector {first}, {ty} poison, {zeros}")), element.is_exact)
            }
            _ => {
                let lanes =
                    if self.dice.flip() { ty.lanes() } else { self.dice.within(1..=(512 / ty.lane_bits()).min(8)) };
                let mask = self.lanes(Type::I32.vector(lanes), || self.dice.below(2 * ty.lanes()).to_string());
                let result = self.define(ty.element().vector(lanes), format_args!("shufflevector {a}, {b}, {mask}"));
                (result, a.is_exact && b.is_exact)
            }
        };
        self.publish(if is_exact { result.exact() } else { result });
    }

    pub fn reduction(&mut self) {
        let ty = self.vector_type();
        let vector = self.variable(ty);
        let lane = ty.element();
        let reduce = |this: &mut Self, ops: &[&str], arguments: &[&Value]| {
            this.intrinsic(&format!("vector.reduce.{}", this.dice.pick(ops)), &[ty], lane, arguments)
        };
        let result = match self.dice.below(3) {
            _ if lane.is_int() => {
                reduce(self, &["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"], &[&vector])
            }
            0 => reduce(self, &["fminimum", "fmaximum"], &[&vector]),
            1 => {
                let quiet = self.replace_nan(&vector, f64::NAN);
                let extreme = reduce(self, &["fmin", "fmax"], &[&quiet]);
                self.lose_negative_zero(&extreme)
            }
            _ => {
                let start = self.operand(lane);
                reduce(self, &["fadd", "fmul"], &[&start, &vector])
            }
        };
        self.publish(result);
    }

    /// A bitcast to some other division of the same bits.
    pub fn reinterpretation(&mut self) {
        let value = self.exact_operand(self.plain_type());
        let bits = self.types.bits(value.ty);
        let lanes =
            [1, 4, 8, 16, 24, 32, 64, bits].map(Type::int).into_iter().chain(FLOATS.map(|ty| self.without_doubles(ty)));
        let lane = self
            .dice
            .pick_late(lanes.filter(|lane| bits.is_multiple_of(lane.lane_bits()) && bits / lane.lane_bits() <= 32));
        let lane = lane.expect("an integer of all the bits is among the choices");
        let ty =
            if lane.lane_bits() == bits && !self.dice.one_in(8) { lane } else { lane.vector(bits / lane.lane_bits()) };
        let result = self.cast("bitcast", &value, ty);
        self.publish(result.exact());
    }

    pub fn build_aggregate(&mut self, ty: Type) -> Value {
        let start = if self.size(ty) == 0 { self.constant(ty) } else { self.poison(ty) };
        (0..self.members(ty).len()).fold(start, |whole, index| self.insert(&whole, index))
    }

    fn insert(&mut self, whole: &Value, index: usize) -> Value {
        let member = self.exact_operand(self.members(whole.ty)[index]);
        self.define(whole.ty, format_args!("insertvalue {whole}, {member}, {index}"))
    }

    pub fn aggregate_operation(&mut self) {
        let known = self.function.values.iter().map(|candidate| candidate.value.ty);
        let known = self.dice.pick_late(known.filter(|&ty| ty.is_aggregate() && self.size(ty) > 0));
        let ty = known.unwrap_or_else(|| self.aggregate_type(true));
        let whole = self.operand(ty);
        let index = self.dice.below(self.members(ty).len() as u32) as usize;
        let result = if self.dice.flip() { self.extract(&whole, index) } else { self.insert(&whole, index) };
        self.publish(result);
    }
}
