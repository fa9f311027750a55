//! Stack objects with marked lifetimes, some apart and some overlapping, of which some may share a slot; and those
//! that are made at run time.

use warpsmith_ir::Type;

use super::Generator;
use super::places::{LOCAL, Place};
use super::values::Value;

/// Every object has this many bytes, or twice as many.
const BYTES: u32 = 8;

impl Generator {
    pub fn brief_objects(&mut self) {
        let mut alive = Vec::new();
        for _ in 0..self.dice.within(2..=4) {
            alive.push(self.begin_life());
            self.dice.shuffle(&mut alive);
            while !alive.is_empty() && self.dice.flip() {
                if let Some(object) = alive.pop() {
                    self.end_life(&object);
                }
            }
            self.interlude();
        }
        for object in &alive {
            self.end_life(object);
        }
    }

    fn has_dynamic_stack(&self) -> bool {
        self.sm.map_or(!self.is_r600, |sm| sm >= 52)
    }

    /// An object whose size is known only at run time, and which may be freed again.
    pub fn dynamic_object(&mut self) {
        if !self.has_dynamic_stack() || !self.can_nest() {
            return;
        }
        let mark_type = Type::pointer(self.types.layout().alloca_space);
        let mark = self.dice.flip().then(|| {
            let call = self.intrinsic_call("stacksave", &[mark_type], mark_type, &[]);
            self.perform(mark_type, call)
        });
        let any = self.variable(self.dice.pick(&[Type::I32, Type::I64]));
        let extra = self.binary_with("and", &any, 7);
        let count = self.binary_with("add", &extra, 2);
        let align = self.dice.pick(&[8, 16, 64]);
        let object = self.perform(Type::PTR, format_args!("alloca i64, {count}, align {align}"));
        let length = self.binary_with("mul", &count, BYTES);
        let source = self.function.places[0].clone();
        let place = Place::new(object, 2 * BYTES, align, true, LOCAL);
        let copy = self.copy_call("memcpy", &place, &source, &length);
        self.emit(copy);

        let known = self.function.values.len();
        self.scope(0, |this| {
            this.function.places.push(place.clone());
            this.statements(this.dice.within(1..=3));
            this.observe_from(known);
        });
        let last = self.binary_with("sub", &count, 1);
        let pointer = self.offset(&place.pointer, BYTES, &last, true);
        let word = self.perform(Type::I64, format_args!("load i64, {pointer}, align {BYTES}"));
        if let Some(mark) = mark {
            let call = self.intrinsic_call("stackrestore", &[mark_type], Type::VOID, &[&mark]);
            self.emit(call);
        }
        self.publish(word);
    }

    /// A loop in which each trip makes an object, and then reads that of the trip before.
    pub fn chain_of_objects(&mut self) {
        if !self.has_dynamic_stack() {
            return;
        }
        let [seed, term, any] = [(); 3].map(|()| self.operand(Type::I32));
        let first = self.alloca(Type::I32, 4);
        self.emit(format_args!("store {seed}, {first}, align 4"));
        let last_trip = self.binary_with("and", &any, 3);
        let [header, exit] = [(); 2].map(|()| self.label());
        let entry = self.jump(&header);

        self.begin(&header);
        let [trip, previous] = [Type::I32, Type::PTR].map(|ty| self.open_phi(ty));
        let object = self.perform(Type::PTR, "alloca i32, align 4");
        let contents = self.binary("xor", &term, &trip.value);
        self.emit(format_args!("store {contents}, {object}, align 4"));
        let earlier = self.perform(Type::I32, format_args!("load i32, {}, align 4", previous.value));
        let next_trip = self.binary_with("add", &trip.value, 1);
        let goes_on = self.compare("ult", &trip.value, &last_trip);
        self.branch(&goes_on, &header, &exit);
        for (phi, first, next) in [(&trip, &self.number(Type::I32, 0), &next_trip), (&previous, &first, &object)] {
            self.add_input(phi, first, &entry);
            self.add_input(phi, next, &header);
        }
        self.begin(&exit);
        self.publish(earlier);
    }

    fn mark(&mut self, event: &str, object: &Value) {
        let call = self.intrinsic_call(&format!("lifetime.{event}"), &[object.ty], Type::VOID, &[object]);
        self.emit(call);
    }

    fn begin_life(&mut self) -> Value {
        let object = self.alloca(self.dice.pick(&[Type::I64, Type::I128]), self.dice.pick(&[8, 16]));
        self.mark("start", &object);
        let contents = self.operand(Type::I64);
        self.emit(format_args!("store {contents}, {object}, align {BYTES}"));
        object
    }

    /// Reads a byte at a variable offset, which keeps the object in memory.
    fn end_life(&mut self, object: &Value) {
        let any = self.variable(Type::I32);
        let index = self.binary_with("and", &any, BYTES - 1);
        let pointer = self.offset(object, 1, &index, true);
        let byte = self.perform(Type::I8, format_args!("load i8, {pointer}"));
        self.publish(byte);
        self.mark("end", object);
    }
}
