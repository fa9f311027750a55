//! The values in scope: finding operands among them, adding results to them, and making sure that each is seen.

use std::fmt;

use num_bigint::BigInt;
use warpsmith_ir::Type;

use super::Generator;
use crate::case::OUTPUT_BYTES;
use crate::listing::Cut;

/// An operand. It displays with its type.
#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    /// The text of its type.
    pub spelled: String,
    pub name: String,
    /// Whether its bits are all determined. A float that arithmetic made may be any NaN.
    pub is_exact: bool,
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.spelled, self.name)
    }
}

impl Value {
    pub fn exact(self) -> Self {
        Value { is_exact: true, ..self }
    }
}

/// A value in scope.
pub struct Candidate {
    pub value: Value,
    /// The constant that takes its place if it is cut.
    pub substitute: String,
    is_used: bool,
}

impl Generator {
    /// Aggregates are only ever given exact members.
    pub fn value(&self, ty: Type, name: String) -> Value {
        Value { ty, spelled: self.spell(ty), name, is_exact: !ty.element().is_float() }
    }

    pub fn exact_value(&self, ty: Type, name: String) -> Value {
        self.value(ty, name).exact()
    }

    /// Brings a result into scope. Nothing may rely on its bits any more.
    pub fn publish(&mut self, value: Value) {
        if value.name.starts_with('%') && self.function.values.iter().all(|known| known.value.name != value.name) {
            let substitute = self.constant(value.ty).name;
            let serves = |known: &&Candidate| known.value.ty == value.ty && known.value.is_exact >= value.is_exact;
            // An earlier value keeps a fault alive that a constant would fold away. The later cut wins if both are
            // made.
            let earlier = self.function.values.iter().find(serves).map(|known| known.value.name.clone());
            self.listing.cuts.extend(earlier.map(|earlier| Cut::renaming(&value.name, &earlier)));
            self.listing.cuts.push(Cut::renaming(&value.name, &substitute));
            self.function.values.push(Candidate { value, substitute, is_used: false });
        }
    }

    fn find(&mut self, test: impl Fn(Type) -> bool) -> Option<Value> {
        let candidate =
            self.dice.pick_late(self.function.values.iter_mut().filter(|candidate| test(candidate.value.ty)))?;
        candidate.is_used = true;
        Some(candidate.value.clone())
    }

    pub fn operand(&mut self, ty: Type) -> Value {
        if self.dice.one_in(5) { self.constant(ty) } else { self.variable(ty) }
    }

    /// An operand that is not a constant.
    pub fn variable(&mut self, ty: Type) -> Value {
        if !self.dice.one_in(8)
            && let Some(found) = self.find(|other| other == ty)
        {
            return found;
        }
        if ty.is_aggregate() {
            return self.build_aggregate(ty);
        }
        if ty.element() == Type::I1 && self.dice.flip() {
            return self.comparison(ty);
        }
        let is_convertible = |other: Type| !other.is_aggregate() && other.with_element(ty.element()) == ty;
        match self.dice.one_in(3).then(|| self.find(is_convertible)).flatten() {
            Some(other) => self.convert(&other, ty),
            None => self.input(ty),
        }
    }

    pub fn condition(&mut self) -> Value {
        if self.dice.one_in(4) { self.operand(Type::I1) } else { self.comparison(Type::I1) }
    }

    /// A scalar or vector from `%in`.
    fn input(&mut self, ty: Type) -> Value {
        if !self.is_loadable(ty) {
            let whole = self.input(in_whole_bytes(ty));
            return self.cast("trunc", &whole, ty);
        }
        let place = self.constant_part(&self.function.places[0].clone(), self.size(ty));
        self.load_from(&place, ty)
    }

    /// The same number with determined bits: any NaN becomes `nan`.
    pub fn replace_nan(&mut self, value: &Value, nan: f64) -> Value {
        let is_nan = self.compare("uno", value, value);
        self.select(&is_nan, &self.real(value.ty, nan), value).exact()
    }

    /// An operand whose bits may be looked at.
    pub fn exact_operand(&mut self, ty: Type) -> Value {
        let value = self.operand(ty);
        self.make_exact(value)
    }

    fn make_exact(&mut self, value: Value) -> Value {
        if value.is_exact { value } else { self.replace_nan(&value, 12345.0) }
    }

    /// Writes to `%out` the values from the `first`th on that nothing has used, and a few of the others.
    pub fn observe_from(&mut self, first: usize) {
        for index in first..self.function.values.len() {
            if !std::mem::replace(&mut self.function.values[index].is_used, true) || self.dice.one_in(6) {
                self.observe(self.function.values[index].value.clone());
            }
        }
    }

    fn observe(&mut self, value: Value) {
        let Some(output) = self.function.output.clone() else { return };
        if value.ty.is_aggregate() {
            for index in 0..self.members(value.ty).len() {
                let member = self.extract(&value, index);
                self.observe(member);
            }
            return;
        }
        self.removable(|this| {
            let value = this.make_exact(value);
            let value = this.resize(&value, in_whole_bytes(value.ty), false);
            let size = this.size(value.ty);
            let offset = this.next_output.next_multiple_of(size.next_power_of_two().min(16));
            let offset = if offset + size > OUTPUT_BYTES { 0 } else { offset };
            this.next_output = offset + size;
            let slot = this.part(&output, offset, size);
            this.store_to(&slot, &value);
        });
    }

    /// `op` may end in flags.
    pub fn binary(&mut self, op: &str, a: &Value, b: &Value) -> Value {
        self.define(a.ty, format_args!("{op} {a}, {}", b.name))
    }

    pub fn binary_with(&mut self, op: &str, a: &Value, number: impl Into<BigInt>) -> Value {
        self.binary(op, a, &self.number(a.ty, number))
    }

    pub fn cast(&mut self, op: &str, value: &Value, ty: Type) -> Value {
        self.define(ty, format_args!("{op} {value} to {ty}"))
    }

    /// Truncates or extends, if the type differs.
    pub fn resize(&mut self, value: &Value, ty: Type, signed: bool) -> Value {
        match ty.lane_bits().cmp(&value.ty.lane_bits()) {
            std::cmp::Ordering::Equal => value.clone(),
            std::cmp::Ordering::Less => self.cast("trunc", value, ty),
            std::cmp::Ordering::Greater => self.cast(if signed { "sext" } else { "zext" }, value, ty),
        }
    }

    pub fn compare(&mut self, predicate: &str, a: &Value, b: &Value) -> Value {
        let op = if a.ty.element().is_float() { "fcmp" } else { "icmp" };
        self.define(a.ty.with_element(Type::I1), format_args!("{op} {predicate} {a}, {}", b.name))
    }

    pub fn compare_with(&mut self, predicate: &str, a: &Value, number: impl Into<BigInt>) -> Value {
        self.compare(predicate, a, &self.number(a.ty, number))
    }

    pub fn select(&mut self, condition: &Value, a: &Value, b: &Value) -> Value {
        Value { is_exact: a.is_exact && b.is_exact, ..self.define(a.ty, format_args!("select {condition}, {a}, {b}")) }
    }

    pub fn extract(&mut self, whole: &Value, index: usize) -> Value {
        self.define(self.members(whole.ty)[index], format_args!("extractvalue {whole}, {index}")).exact()
    }
}

fn in_whole_bytes(ty: Type) -> Type {
    if ty.element().is_int() { ty.with_element(Type::int(ty.lane_bits().next_multiple_of(8))) } else { ty }
}
