//! Loads, stores and copies.

use warpsmith_ir::Type;

use super::Generator;
use super::places::{LOCAL, Place, align_after};
use super::types::COMMON_INTEGERS;
use super::values::Value;

impl Generator {
    /// The place's alignment, or now and then less.
    fn claimed_align(&self, place: &Place) -> u32 {
        if self.dice.one_in(5) { place.align.min(self.dice.pick(&[1, 2, 4])) } else { place.align }
    }

    pub fn load_from(&mut self, place: &Place, ty: Type) -> Value {
        let volatile = self.dice.maybe(30, "volatile ");
        let align = self.claimed_align(place);
        self.define(ty, format!("load {volatile}{}, {}, align {align}", self.spell(ty), place.pointer)).exact()
    }

    pub fn store_to(&mut self, place: &Place, value: &Value) {
        let volatile = self.dice.maybe(30, "volatile ");
        let align = self.claimed_align(place);
        self.emit(format_args!("store {volatile}{value}, {}, align {align}", place.pointer));
    }

    fn publish_load(&mut self, place: &Place, ty: Type) {
        let value = self.load_from(place, ty);
        self.publish(value);
    }

    fn store_any(&mut self, place: &Place, ty: Type) {
        self.removable(|this| {
            let value = this.exact_operand(ty);
            this.store_to(place, &value);
        });
    }

    pub fn load(&mut self) {
        let place = self.place();
        let ty = self.any_type();
        let ty = if self.is_loadable(ty) && (1..=place.size).contains(&self.size(ty)) {
            ty
        } else {
            self.memory_type(place.size)
        };
        let part = self.any_part(&place, self.size(ty));
        self.publish_load(&part, ty);
    }

    pub fn store(&mut self) {
        if let Some(place) = self.writable_place() {
            self.store_somewhere_in(&place);
        }
    }

    fn store_somewhere_in(&mut self, place: &Place) {
        let ty = self.memory_type(place.size);
        let part = self.any_part(place, self.size(ty));
        self.store_any(&part, ty);
    }

    /// Accesses of neighbouring elements in any order, sometimes with a store among them that may get in the way.
    pub fn adjacent_accesses(&mut self) {
        let place = self.place();
        let ty = self.memory_type(place.size.div_ceil(2).min(16));
        let size = self.size(ty);
        let count = self.dice.pick(&[2, 2, 3, 4, 4, 4, 6, 8]).min(place.size / size);
        let mut elements = if self.dice.flip() {
            self.elements(&place, size, count)
        } else {
            let run = self.any_part(&place, size * count);
            Vec::from_iter((0..count).map(|n| self.part(&run, n * size, size)))
        };
        if self.dice.one_in(3) {
            self.dice.shuffle(&mut elements);
        }
        let (loads, stores) = if place.is_writable {
            self.dice.pick(&[(true, false), (false, true), (true, true)])
        } else {
            (true, false)
        };
        for element in &elements {
            let ty = if size == 4 && self.dice.one_in(8) { Type::F32 } else { ty };
            if loads {
                self.publish_load(element, ty);
            }
            if stores {
                self.store_any(element, ty);
            }
            match self.dice.below(16) {
                0 if place.is_writable => self.store_somewhere_in(&place),
                1 => self.removable(Self::store),
                2 => self.removable(Self::load),
                _ => {}
            }
        }
    }

    /// Two accesses of the same bytes, with something between them that may or may not change those.
    pub fn reload(&mut self) {
        let place = self.place();
        let ty = self.memory_type(place.size);
        let part = self.any_part(&place, self.size(ty));
        for is_last in [false, true] {
            let ty = if self.dice.one_in(3) { self.memory_type(part.size) } else { ty };
            let inner = self.constant_part(&part, self.size(ty));
            match place.is_writable && self.dice.one_in(if is_last { 4 } else { 2 }) {
                true => self.store_any(&inner, ty),
                false => self.publish_load(&inner, ty),
            }
            match self.dice.below(4) {
                _ if is_last => {}
                0 if place.is_writable => self.store_somewhere_in(&place),
                1 => self.removable(Self::store),
                _ => self.interlude(),
            }
        }
    }

    /// Spells a `memcpy` or `memmove`, with the alignments of its places.
    pub fn copy_call(&mut self, op: &str, to: &Place, from: &Place, length: &Value) -> String {
        let overloads = [to.pointer.ty, from.pointer.ty, length.ty];
        let no = self.number(Type::I1, 0);
        self.intrinsic_call(op, &overloads, Type::VOID, &[&self.aligned(to), &self.aligned(from), length, &no])
    }

    fn aligned(&self, place: &Place) -> Value {
        Value { name: format!("align {} {}", self.claimed_align(place), place.pointer.name), ..place.pointer.clone() }
    }

    pub fn bulk_operation(&mut self) {
        let Some(target) = self.writable_place() else { return };
        let source = if self.dice.one_in(3) { target.clone() } else { self.place() };
        let size = self
            .dice
            .pick(&[4, 8, 16, 32, self.dice.within(1..=40), self.dice.within(1..=160)])
            .min(target.size)
            .min(source.size);
        let to = self.any_part(&target, size);
        let from = self.any_part(&source, size);
        let ty = self.dice.pick(&[Type::I32, Type::I64]);
        let length = if self.dice.one_in(3) {
            let any = self.variable(ty);
            self.binary_with("urem", &any, size + 1)
        } else {
            self.number(ty, size)
        };
        let call = if self.dice.one_in(3) {
            let byte = self.operand(Type::I8);
            let no = self.number(Type::I1, 0);
            self.intrinsic_call("memset", &[to.pointer.ty, ty], Type::VOID, &[&self.aligned(&to), &byte, &length, &no])
        } else {
            // A place that cannot be written may still be one of two, of which the other can.
            let are_apart = source.home.zip(target.home).is_some_and(|(from, to)| from != to);
            self.copy_call(if are_apart { "memcpy" } else { "memmove" }, &to, &from, &length)
        };
        self.emit(call);
    }

    /// Masked loads and stores, and gathers and scatters through a vector of pointers.
    pub fn masked_access(&mut self) {
        let place = self.place();
        let lane = self.dice.pick(&COMMON_INTEGERS);
        let size = self.size(lane);
        let room = place.size / self.size(lane);
        if room == 0 {
            return;
        }
        let ty = lane.vector(self.dice.within(2..=5).min(room));
        let mask = self.operand(ty.with_element(Type::I1));
        let vector = self.operand(ty);
        let (target, [load, store]) = if self.dice.flip() {
            (self.any_part(&place, self.size(ty)), ["masked.load", "masked.store"])
        } else {
            let any = self.variable(ty.with_element(Type::I32));
            let indices = self.binary_with("urem", &any, room);
            let pointers = self.define(
                ty.with_element(place.pointer.ty),
                format_args!("getelementptr {lane}, {}, {indices}", place.pointer),
            );
            (
                Place { align: align_after(place.align, size), ..place.through(pointers) },
                ["masked.gather", "masked.scatter"],
            )
        };
        let overloads = [ty, target.pointer.ty];
        let pointer = self.aligned(&target);
        if place.is_writable && self.dice.flip() {
            let call = self.intrinsic_call(store, &overloads, Type::VOID, &[&vector, &pointer, &mask]);
            self.emit(call);
        } else {
            let result = self.intrinsic(load, &overloads, ty, &[&pointer, &mask, &vector]);
            self.publish(result);
        }
    }

    /// A variable on the stack, as unoptimized code has them. Any type will do, since it is read only as what it is.
    pub fn round_trip(&mut self) {
        let ty = if self.dice.flip() { self.aggregate_type(true) } else { self.plain_type() };
        let align = self.dice.pick(&[self.types.align(ty).bytes() as u32, 1, 16]);
        let variable = Place::new(self.alloca(ty, align), self.size(ty), align, true, LOCAL);
        let has_lifetime = self.dice.one_in(3);
        let mark = |this: &mut Self, marker| {
            if has_lifetime {
                let call = this.intrinsic_call(marker, &[Type::PTR], Type::VOID, &[&variable.pointer]);
                this.owned_by(&variable.pointer.name, call);
            }
        };
        mark(self, "lifetime.start");
        let first = self.exact_operand(ty);
        self.owned_by(&variable.pointer.name, format_args!("store {first}, {}, align {align}", variable.pointer));
        for _ in 0..self.dice.below(3) {
            let (member, ty) = self.member_of(&variable, ty);
            match self.dice.below(3) {
                0 => self.publish_load(&member, ty),
                1 => self.store_any(&member, ty),
                _ => self.removable(|this| this.sometimes(|this| this.store_any(&member, ty))),
            }
        }
        self.publish_load(&variable, ty);
        mark(self, "lifetime.end");
    }

    /// A member of an aggregate in memory, or any other type whole.
    fn member_of(&mut self, whole: &Place, ty: Type) -> (Place, Type) {
        if !ty.is_aggregate() {
            return (whole.clone(), ty);
        }
        let index = self.dice.below(self.members(ty).len() as u32);
        let pointer = self.define(
            Type::PTR,
            format!("getelementptr inbounds {}, {}, i32 0, i32 {index}", self.spell(ty), whole.pointer),
        );
        let align = align_after(whole.align, self.types.member_offset(ty, index.into()) as u32);
        (Place { align, ..whole.through(pointer) }, self.members(ty)[index as usize])
    }
}
