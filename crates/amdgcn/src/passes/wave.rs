//! Builds IR that works across the running lanes of a wave.

use smallvec::smallvec;
use warpsmith_ir::{Builder, IntPredicate, Intrinsic, Module, Node, Symbol, Type, Value};

use super::intrinsics::Declared;
use crate::Amdgcn;
use crate::processor::Subtarget;

pub struct Wave {
    lanes: u32,
    ballot: Declared,
    /// For each dword of a mask, the intrinsic that counts its bits below the lane's own.
    count_below: [Declared; 2],
    first_lane: ByWidth,
    any_lane: ByWidth,
    /// If it reaches every lane.
    permute: Option<Declared>,
}

/// An intrinsic that is overloaded for 32 and 64 bits.
struct ByWidth {
    dword: Declared,
    qword: Declared,
}

impl ByWidth {
    fn of(&self, ty: Type) -> Declared {
        if ty == Type::I64 { self.qword } else { self.dword }
    }
}

/// The waves of each size, declared when a function first needs one.
#[derive(Default)]
pub struct Waves([Option<Wave>; 2]);

impl Waves {
    pub fn of(&mut self, module: &mut Module, target: &Amdgcn, function: Symbol) -> &Wave {
        let subtarget = target.subtarget_of(module.prototype(function));
        self.0[subtarget.mask_dwords() - 1].get_or_insert_with(|| Wave::declare(module, subtarget))
    }
}

impl Wave {
    fn declare(module: &mut Module, subtarget: Subtarget) -> Self {
        let lanes = subtarget.lanes;
        // RDNA3 ISA, "LDS Lane-permute Ops": a wave of 64 lanes permutes each half on its own.
        let permute =
            (!subtarget.issues_twice()).then(|| Declared::new(module, "ds.bpermute", Type::I32, &[Type::I32; 2]));
        let mut by_width = |stem: &str, count: usize| {
            let [dword, qword] = [32, 64].map(|bits| {
                let params = [Type::int(bits), Type::I32];
                Declared::new(module, &format!("{stem}.i{bits}"), params[0], &params[..count])
            });
            ByWidth { dword, qword }
        };
        Self {
            lanes,
            permute,
            first_lane: by_width("readfirstlane", 1),
            any_lane: by_width("readlane", 2),
            ballot: Declared::new(module, &format!("ballot.i{lanes}"), Type::int(lanes), &[Type::I1]),
            count_below: ["mbcnt.lo", "mbcnt.hi"].map(|stem| Declared::new(module, stem, Type::I32, &[Type::I32; 2])),
        }
    }

    fn running(&self, b: &mut Builder, module: &Module) -> Value {
        let always = b.constant(Type::I1, 1);
        self.ballot.call(b, module, &[always])
    }

    /// How many lanes are running, and how many of those are below this one.
    pub fn count(&self, b: &mut Builder, module: &Module) -> [Value; 2] {
        let running = self.running(b, module);
        let below = self.bits_below(b, module, running);
        let all = b.apply(Intrinsic::Ctpop, &[running]);
        [b.resize(all, Type::I32, false), below]
    }

    fn bits_below(&self, b: &mut Builder, module: &Module, mask: Value) -> Value {
        let mut below = b.constant(Type::I32, 0);
        for (offset, count_below) in (0..self.lanes).step_by(32).zip(self.count_below) {
            let dword = b.slice(mask, offset, Type::I32);
            below = count_below.call(b, module, &[dword, below]);
        }
        below
    }

    /// The `i32` that a running lane has. Its number wraps at the wave's size.
    pub fn shuffle(&self, b: &mut Builder, module: &Module, value: Value, lane: Value) -> Value {
        if let Some(permute) = self.permute {
            let bytes = b.like(lane, 4);
            let address = b.mul(lane, bytes);
            return permute.call(b, module, &[address, value]);
        }
        let last = b.like(lane, (self.lanes - 1).into());
        let wanted = b.and(lane, last);
        let all = b.all_ones(Type::int(self.lanes));
        let this_lane = self.bits_below(b, module, all);
        let numbered = b.concat(&[value, this_lane], Type::I64);
        self.fold(b, module, [value, numbered], |b, so_far, offered| {
            let [value, number] = [0, 32].map(|offset| b.slice(offered, offset, Type::I32));
            let is_wanted = b.icmp(IntPredicate::Eq, number, wanted);
            b.select(is_wanted, value, so_far)
        })
    }

    /// Runs a node in the lane that has none `below` it, and gives its result, of 32 or 64 bits, to all.
    pub fn in_first_lane(&self, b: &mut Builder, module: &Module, below: Value, node: Node) -> Value {
        let is_first = b.icmp_with(IntPredicate::Eq, below, 0);
        let unset = b.function.undef(node.ty);
        let first_lane = self.first_lane.of(node.ty);
        let found = b.when_else(is_first, &[unset], |b| smallvec![b.emit(node)]);
        first_lane.call(b, module, &found)
    }

    /// Goes through the running lanes' values, of 32 or 64 bits, from the lowest lane up. What it builds must
    /// still be legalized.
    pub fn fold(
        &self,
        b: &mut Builder,
        module: &Module,
        [start, value]: [Value; 2],
        step: impl FnOnce(&mut Builder, Value, Value) -> Value,
    ) -> Value {
        let running = self.running(b, module);
        let bits = b.as_int(value);
        let any_lane = self.any_lane.of(b.ty(bits));
        b.repeat(&[start, running], |b, carried| {
            let is_never_zero = b.constant(Type::I1, 1);
            let one = b.like(running, 1);
            let lowest = b.apply(Intrinsic::Cttz, &[carried[1], is_never_zero]);
            let lane = b.resize(lowest, Type::I32, false);
            let lane_bits = any_lane.call(b, module, &[bits, lane]);
            let lane_value = b.reinterpret(lane_bits, b.ty(value));
            let lower = b.sub(carried[1], one);
            let left = b.and(carried[1], lower);
            (smallvec![step(b, carried[0], lane_value), left], b.icmp_with(IntPredicate::Ne, left, 0))
        })[0]
    }
}
