//! Atomics, and communication among threads whose result does not depend on their order.

use warpsmith_ir::{RmwOp, Type};

use super::Generator;
use super::places::{GLOBAL, Place, SHARED};
use super::types::{COMMON_INTEGERS, FLOATS};
use crate::case::{COUNTER_BYTES, MAX_THREADS};
use crate::listing::KERNEL;

const ORDERINGS: [&str; 7] = ["monotonic", "monotonic", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

impl Generator {
    fn sync_scope(&self) -> &'static str {
        if self.suits_llc {
            return self.dice.pick(&["", "", "syncscope(\"workgroup\") ", "syncscope(\"agent\") "]);
        }
        self.dice.pick(&["", "", "syncscope(\"block\") ", "syncscope(\"device\") "])
    }

    fn atomic_type(&self, ty: Type) -> Type {
        if self.is_r600 && ty == Type::I64 { Type::I32 } else { ty }
    }

    /// Any atomic, on memory that only this thread uses.
    pub fn private_atomic(&mut self) {
        let Some(place) = self.writable_place() else { return };
        if self.suits_llc && !matches!(place.home, Some(GLOBAL | SHARED)) {
            return;
        }
        let ty = match self.dice.below(12) {
            0 if self.sm >= Some(90) => Type::I128,
            1 => self.dice.pick(&[Type::V2F16, Type::V2BF16]),
            2..5 => self.pick_type(&FLOATS),
            _ => self.dice.pick(&COMMON_INTEGERS),
        };
        let ty = self.atomic_type(ty);
        let ty = if self.size(ty) <= place.align.min(place.size) { ty } else { Type::I8 };
        let size = self.size(ty);
        let target = self.any_part(&place, size);
        let pointer = if target.align >= size { target.pointer } else { place.pointer };
        let scope = self.sync_scope();
        let ordering = self.dice.pick(&ORDERINGS);
        let terms = |ordering: &str| format!("{scope}{ordering}, align {size}");
        let op = self.dice.pick(&Vec::from_iter(RmwOp::ALL.iter().filter(|op| op.is_float() != ty.is_int())));
        if !ty.is_int() {
            // Hardware flushes subnormal numbers in some of these, and any NaN would stay in memory.
            let old = self.small_float(ty);
            let operand = self.small_float(ty);
            self.emit(format_args!("store {old}, {pointer}, align {size}"));
            let old = self.perform(ty, format_args!("atomicrmw {op} {pointer}, {operand} {}", terms(ordering)));
            return self.publish(old);
        }
        let operand = self.operand(ty);
        let reading = self.dice.pick(&["monotonic", "acquire", "seq_cst"]);
        let result = match self.dice.below(9) {
            0 => {
                return self.emit(format_args!(
                    "store atomic {operand}, {pointer} {}",
                    terms(&reading.replace("acquire", "release"))
                ));
            }
            1 if ordering != "monotonic" => return self.emit(format_args!("fence {scope}{ordering}")),
            1 | 2 => self.perform(ty, format_args!("load atomic {ty}, {pointer} {}", terms(reading))),
            3 | 4 => {
                let current = self.define(ty, format_args!("load {ty}, {pointer}, align {size}"));
                let other = self.operand(ty);
                let succeeds = self.condition();
                let expected = self.select(&succeeds, &current, &other);
                let pair = self.types.structure(&[ty, Type::I1], false).expect("a pair is within every limit");
                self.perform(
                    pair,
                    format_args!(
                        "cmpxchg {pointer}, {expected}, {operand} {}",
                        terms(&format!("{ordering} {reading}"))
                    ),
                )
            }
            _ => self.perform(ty, format_args!("atomicrmw {op} {pointer}, {operand} {}", terms(ordering))),
        };
        self.publish(result);
    }

    /// An update that commutes with itself, of a counter that all threads share. Narrow counters share words too.
    pub fn contended_atomic(&mut self) {
        let ty = self.atomic_type(self.dice.pick(&COMMON_INTEGERS));
        let size = self.size(ty);
        let offset = self.next_counter.next_multiple_of(self.size(ty));
        if self.function.name != KERNEL || offset + size > COUNTER_BYTES {
            return;
        }
        self.next_counter = offset + size;
        let counters = Place::new(self.value(Type::PTR, "%counters".into()), COUNTER_BYTES, 16, true, GLOBAL);
        let counter = self.part(&counters, offset, size);
        let operand = self.operand(ty);
        let op = self.dice.pick(&["add", "sub", "and", "or", "xor", "min", "max", "umin", "umax", "usub_sat"]);
        self.perform(
            ty,
            format!("atomicrmw {op} {}, {operand} {}, align {size}", counter.pointer, self.dice.pick(&ORDERINGS)),
        );
    }

    /// Each thread passes a value to another through shared memory, between barriers.
    pub fn exchange(&mut self) {
        if !self.function.is_uniform {
            return;
        }
        let ty = self.memory_type(16);
        let name = self.fresh("@exchange");
        self.module_line(
            &name,
            format!("{name} = internal addrspace({SHARED}) global [{MAX_THREADS} x [16 x i8]] undef, align 16"),
        );
        let table = Place::new(self.value(Type::pointer(SHARED), name), 16, 16, true, SHARED);
        let table = self.in_space(&table, self.dice.pick(&[0, SHARED]));
        let [thread, threads] = ["%thread", "%threads"].map(|name| self.value(Type::I32, name.into()));
        let beyond = self.binary_with("add", &thread, self.dice.within(0..=33));
        let neighbour = self.binary("urem", &beyond, &threads);
        let [mine, other] =
            [thread, neighbour].map(|index| table.through(self.offset(&table.pointer, 16, &index, true)));
        for _ in 0..self.dice.within(1..=2) {
            let sent = self.exact_operand(ty);
            self.store_to(&mine, &sent);
            self.barrier();
            let received = self.load_from(&other, ty);
            self.barrier();
            self.publish(received);
        }
    }

    pub fn barrier(&mut self) {
        if self.sm.is_some() {
            let call = self.intrinsic_call(
                "nvvm.barrier.cta.sync.aligned.all",
                &[],
                Type::VOID,
                &[&self.number(Type::I32, 0)],
            );
            return self.emit(call);
        }
        let name = if self.is_r600 { "r600.group.barrier" } else { "amdgcn.s.barrier" };
        let call = self.intrinsic_call(name, &[], Type::VOID, &[]);
        self.emit("fence syncscope(\"workgroup\") release");
        self.emit(call);
        self.emit("fence syncscope(\"workgroup\") acquire");
    }
}
