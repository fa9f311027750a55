//! How far apart two pointers are that were both reached by offsets from a third.

use smallvec::SmallVec;
use warpsmith_ir::{BinaryOp, Builder, Flags, Function, Op, Type, Value};

/// How many offsets are followed from each pointer.
const MOST_STEPS: usize = 5;

/// The `PtrAdd`s that lead from the common pointer to each of the two.
pub struct Distance {
    steps: [SmallVec<[Value; MOST_STEPS]>; 2],
    ty: Type,
}

impl Distance {
    pub fn between(function: &Function, from: Value, to: Value) -> Option<Self> {
        let base = |&ptr: &Value| {
            if let Op::PtrAdd { args, .. } = function[ptr].op { Some(function.resolve(args[0])) } else { None }
        };
        let mut steps = [from, to]
            .map(|ptr| SmallVec::from_iter(std::iter::successors(Some(function.resolve(ptr)), base).take(MOST_STEPS)));
        let lengths = steps[0]
            .iter()
            .enumerate()
            .find_map(|(index, ptr)| Some([index, steps[1].iter().position(|other| other == ptr)?]))?;
        for (steps, length) in steps.iter_mut().zip(lengths) {
            steps.truncate(length);
        }
        Some(Self { steps, ty: function.ty(from) })
    }

    /// Whether every step stays within one object, so that the distance orders the pointers.
    pub fn is_in_bounds(&self, function: &Function) -> bool {
        self.steps.iter().flatten().all(|&step| function[step].flags.contains(Flags::INBOUNDS))
    }

    /// The bytes from the first pointer to the second.
    pub fn build(&self, b: &mut Builder) -> Value {
        let ty = b.types.index_type(self.ty);
        let flags = if self.is_in_bounds(b.function) { Flags::NSW } else { Flags::empty() };
        let [from, to] = self.steps.each_ref().map(|steps| {
            steps.iter().rev().fold(b.constant(ty, 0), |sum, &step| {
                let Op::PtrAdd { args: [_, index], stride } = b.function[step].op else {
                    unreachable!("it has a base")
                };
                let index = b.sext(b.function.resolve(index), ty);
                let stride = b.constant(ty, stride.into());
                let bytes = b.binary_with(BinaryOp::Mul, index, stride, flags);
                b.binary_with(BinaryOp::Add, sum, bytes, flags)
            })
        });
        b.binary_with(BinaryOp::Sub, to, from, flags)
    }
}
