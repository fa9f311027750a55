//! Stack objects with marked lifetimes, some apart and some overlapping, of which some may share a slot.

use warpsmith_ir::Type;

use super::{Generator, Value};

/// Every object has this many bytes, or twice as many.
const BYTES: u32 = 8;

impl Generator {
    pub fn brief_objects(&mut self) {
        let mut alive = Vec::new();
        for _ in 0..self.dice.within(2..=4) {
            alive.push(self.begin_life());
            self.dice.shuffle(&mut alive);
            while !alive.is_empty() && self.dice.flip() {
                alive.pop().into_iter().for_each(|object| self.end_life(&object));
            }
            self.interlude();
        }
        alive.iter().for_each(|object| self.end_life(object));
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
