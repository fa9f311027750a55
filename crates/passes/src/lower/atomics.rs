//! Atomic updates that the target lacks become loops around compare-and-swap, and those narrower than its
//! compare-and-swap work on the word that holds them. Orderings and scopes carry over.

use smallvec::smallvec;
use warpsmith_ir::{
    Access, Align, Builder, Flags, Function, IntPredicate, Intrinsic, Node, Op, Ordering, Result, RmwOp, Type, Value,
    ensure, low_bits,
};

use crate::{Change, Context};

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut change = Change::Nothing;
    for atomic in function.collect(|node| matches!(node.op, Op::AtomicRmw { .. } | Op::CmpXchg { .. })) {
        function.resolve_operands(atomic);
        let mut b = Builder::before(function, context.types, atomic);
        if let Some(result) = expand(&mut b, atomic, context).map_err(|error| error.at(atomic))? {
            function.replace(atomic, result);
            change = Change::ControlFlow;
        }
    }
    Ok(change)
}

fn expand(b: &mut Builder, atomic: Value, context: &Context) -> Result<Option<Value>> {
    let Node { op, ty, flags } = b.function[atomic];
    let target = context.target;
    let operands = b.function.operands(atomic).to_vec();
    let ptr = operands[0];
    let value = operands[1];
    let bits = b.types.bits(b.ty(value));
    let access = op.access().expect("an atomic accesses memory");
    ensure!(access.align.bytes() * 8 >= bits.into(), "an atomic access must be aligned to its size");
    ensure!(bits <= 128, "no processor has atomics of {bits} bits");
    let is_suited = target.suits_atomic(b.function, atomic, context);
    let narrow = bits < target.narrowest_cmpxchg();
    Ok(Some(match op {
        Op::AtomicRmw { op, .. } if is_suited && target.has_atomic(op, ty) => return Ok(None),
        Op::AtomicRmw { op: op @ (RmwOp::Sub | RmwOp::FSub), .. }
            if is_suited && target.has_atomic(if op == RmwOp::Sub { RmwOp::Add } else { RmwOp::FAdd }, ty) =>
        {
            let (op, negated) =
                if op == RmwOp::Sub { (RmwOp::Add, b.neg(value)) } else { (RmwOp::FAdd, b.fneg(value)) };
            b.emit(Node { op: Op::AtomicRmw { op, access, args: [ptr, negated] }, ty, flags })
        }
        Op::AtomicRmw { op, .. } => {
            let field = Field::new(b, ptr, access, bits, bits.max(target.narrowest_cmpxchg()));
            if narrow && matches!(op, RmwOp::And | RmwOp::Or | RmwOp::Xor) && target.has_atomic(op, field.word) {
                field.update_bitwise(b, op, value, flags)
            } else {
                field.update_in_loop(b, op, value, flags)
            }
        }
        Op::CmpXchg { failure, .. } if narrow => {
            let field = Field::new(b, ptr, access, bits, target.narrowest_cmpxchg());
            let pair = field.compare_and_swap(b, [value, operands[2]], failure, flags);
            b.aggregate(ty, &pair)
        }
        _ => return Ok(None),
    }))
}

/// What an `atomicrmw` stores, given what it found.
pub fn updated(b: &mut Builder, op: RmwOp, old: Value, value: Value) -> Value {
    use IntPredicate::*;
    match op {
        RmwOp::Xchg => value,
        RmwOp::Add => b.add(old, value),
        RmwOp::Sub => b.sub(old, value),
        RmwOp::And => b.and(old, value),
        RmwOp::Or => b.or(old, value),
        RmwOp::Xor => b.xor(old, value),
        RmwOp::FAdd => b.fadd(old, value),
        RmwOp::FSub => b.fsub(old, value),
        RmwOp::Max => b.apply(Intrinsic::SMax, &[old, value]),
        RmwOp::Min => b.apply(Intrinsic::SMin, &[old, value]),
        RmwOp::UMax => b.apply(Intrinsic::UMax, &[old, value]),
        RmwOp::UMin => b.apply(Intrinsic::UMin, &[old, value]),
        RmwOp::FMax => b.apply(Intrinsic::MaxNum, &[old, value]),
        RmwOp::FMin => b.apply(Intrinsic::MinNum, &[old, value]),
        RmwOp::FMaximum => b.apply(Intrinsic::Maximum, &[old, value]),
        RmwOp::FMinimum => b.apply(Intrinsic::Minimum, &[old, value]),
        RmwOp::USubSat => b.apply(Intrinsic::USubSat, &[old, value]),
        RmwOp::Nand => {
            let both = b.and(old, value);
            b.not(both)
        }
        RmwOp::UIncWrap => {
            let wraps = b.icmp(Uge, old, value);
            let zero = b.like(old, 0);
            let next = b.add_with(old, 1);
            b.select(wraps, zero, next)
        }
        RmwOp::UDecWrap => {
            // Taking one from zero wraps, so one comparison finds both zero and what is past the bound.
            let next = b.add_with(old, u128::MAX);
            b.apply(Intrinsic::UMin, &[next, value])
        }
        RmwOp::USubCond => {
            let fits = b.icmp(Uge, old, value);
            let less = b.sub(old, value);
            b.select(fits, less, old)
        }
    }
}

/// The bits that an atomic works on, within the word that the hardware works on. They may be all of it.
struct Field {
    word: Type,
    ptr: Value,
    access: Access,
    shift: Value,
    /// The word's other bits.
    others: Value,
}

impl Field {
    fn new(b: &mut Builder, mut ptr: Value, mut access: Access, bits: u32, word_bits: u32) -> Self {
        let word = Type::int(word_bits);
        let word_bytes = u64::from(word_bits / 8);
        let mut shift = b.constant(word, 0);
        if access.align.bytes() < word_bytes {
            let address = b.as_int(ptr);
            let misalignment = b.and_with(address, (word_bytes - 1).into());
            let back = b.neg(misalignment);
            let bytes = b.zext(misalignment, word);
            ptr = b.ptr_add(ptr, back, 1, Flags::empty());
            shift = b.shl_by(bytes, 3);
            access.align = Align::covering(word_bytes);
        }
        let ones = b.constant(word, low_bits(bits));
        let field_mask = b.shl(ones, shift);
        Self { word, ptr, access, shift, others: b.not(field_mask) }
    }

    fn extract(&self, b: &mut Builder, word: Value, ty: Type) -> Value {
        let shifted = b.lshr(word, self.shift);
        let int = b.trunc(shifted, Type::int(b.types.bits(ty)));
        b.reinterpret(int, ty)
    }

    /// A value in the field's place, and zeros around it.
    fn place(&self, b: &mut Builder, value: Value) -> Value {
        let int = b.reinterpret(value, Type::int(b.types.bits(b.ty(value))));
        let wide = b.zext(int, self.word);
        b.shl(wide, self.shift)
    }

    /// A first guess at the word. A stale one costs only a round of the loop.
    fn guess(&self, b: &mut Builder) -> Value {
        let word = b.load(self.word, self.ptr, Access::plain(self.access.align), Flags::empty());
        b.freeze(word)
    }

    fn update_bitwise(&self, b: &mut Builder, op: RmwOp, value: Value, flags: Flags) -> Value {
        let placed = self.place(b, value);
        let operand = if op == RmwOp::And { b.or(placed, self.others) } else { placed };
        let update = Op::AtomicRmw { op, access: self.access, args: [self.ptr, operand] };
        let old = b.emit(Node::new(self.word, update).with(flags));
        self.extract(b, old, b.ty(value))
    }

    fn update_in_loop(&self, b: &mut Builder, op: RmwOp, value: Value, flags: Flags) -> Value {
        let ty = b.ty(value);
        let value = b.freeze(value);
        let guess = self.guess(b);
        let operand = self.place(b, value);
        let field_mask = b.not(self.others);
        let found = b.repeat(&[guess], |b, expected| {
            let placed = match op {
                RmwOp::Xchg => operand,
                // These need no bits from below the field, so they work in place.
                RmwOp::Add | RmwOp::Sub | RmwOp::Nand => {
                    let new = updated(b, op, expected[0], operand);
                    b.and(new, field_mask)
                }
                _ => {
                    let old = self.extract(b, expected[0], ty);
                    let new = updated(b, op, old, value);
                    self.place(b, new)
                }
            };
            let kept = b.and(expected[0], self.others);
            let word = b.or(kept, placed);
            let args = [self.ptr, expected[0], word];
            let (found, swapped) = b.cmpxchg(args, self.access, Ordering::Monotonic, flags & Flags::VOLATILE);
            (smallvec![found], b.not(swapped))
        });
        self.extract(b, found[0], ty)
    }

    /// Tries again only when it was the neighbouring bits that differed.
    fn compare_and_swap(&self, b: &mut Builder, values: [Value; 2], failure: Ordering, flags: Flags) -> [Value; 2] {
        let placed = values.map(|value| self.place(b, value));
        let guess = self.guess(b);
        let guess = b.and(guess, self.others);
        let state = b.repeat(&[guess], |b, around| {
            let [expected, new] = placed.map(|field| b.or(around[0], field));
            let (found, swapped) = b.cmpxchg([self.ptr, expected, new], self.access, failure, flags - Flags::WEAK);
            let now_around = b.and(found, self.others);
            (smallvec![now_around, found, swapped], b.icmp(IntPredicate::Ne, now_around, around[0]))
        });
        [self.extract(b, state[1], b.ty(values[0])), state[2]]
    }
}
