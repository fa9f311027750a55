//! Arithmetic, comparisons and casts.

use std::cmp::Ordering as Order;

use crate::{BinaryOp, Builder, CastOp, Flags, FloatPredicate, IntPredicate, Node, Op, Type, Value};

macro_rules! binary_methods {
    ($($method:ident $op:ident),*) => {$(
        pub fn $method(&mut self, a: Value, b: Value) -> Value {
            self.binary(BinaryOp::$op, a, b)
        }
    )*};
}

macro_rules! immediate_methods {
    ($($method:ident $op:ident $ty:ty),*) => {$(
        pub fn $method(&mut self, a: Value, b: $ty) -> Value {
            let b = self.like(a, b.into());
            self.binary(BinaryOp::$op, a, b)
        }
    )*};
}

impl Builder<'_> {
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.binary_with(op, a, b, Flags::empty())
    }

    /// A constant goes to the right where the operator allows, so that folds look for it only there.
    pub fn binary_with(&mut self, op: BinaryOp, a: Value, b: Value, flags: Flags) -> Value {
        let args = if op.is_commutative() && self.function[a].op.is_constant() { [b, a] } else { [a, b] };
        self.build(Node::new(self.ty(a), Op::Binary { op, args }).with(flags))
    }

    binary_methods!(add Add, sub Sub, mul Mul, and And, or Or, xor Xor, shl Shl, lshr LShr, ashr AShr);
    binary_methods!(fadd FAdd, fsub FSub, fmul FMul);
    immediate_methods!(shl_by Shl u32, lshr_by LShr u32, ashr_by AShr u32);
    immediate_methods!(and_with And u128, or_with Or u128, xor_with Xor u128, add_with Add u128, mul_with Mul u128);

    pub fn not(&mut self, a: Value) -> Value {
        let ones = self.all_ones(self.ty(a));
        self.xor(a, ones)
    }

    pub fn neg(&mut self, a: Value) -> Value {
        let zero = self.like(a, 0);
        self.sub(zero, a)
    }

    pub fn fneg(&mut self, a: Value) -> Value {
        self.build(Node::new(self.ty(a), Op::FNeg(a)))
    }

    pub fn icmp(&mut self, pred: IntPredicate, a: Value, b: Value) -> Value {
        self.build(Node::new(self.ty(a).with_element(Type::I1), Op::ICmp { pred, args: [a, b] }))
    }

    pub fn icmp_with(&mut self, pred: IntPredicate, a: Value, b: u128) -> Value {
        let b = self.like(a, b);
        self.icmp(pred, a, b)
    }

    pub fn is_negative(&mut self, a: Value) -> Value {
        self.icmp_with(IntPredicate::Slt, a, 0)
    }

    pub fn fcmp(&mut self, pred: FloatPredicate, a: Value, b: Value) -> Value {
        self.build(Node::new(self.ty(a).with_element(Type::I1), Op::FCmp { pred, args: [a, b] }))
    }

    pub fn select(&mut self, cond: Value, then: Value, otherwise: Value) -> Value {
        self.build(Node::new(self.ty(then), Op::Select([cond, then, otherwise])))
    }

    /// A value that is no longer poison, for lowerings that branch on an operand or use it twice.
    pub fn freeze(&mut self, a: Value) -> Value {
        self.build(Node::new(self.ty(a), Op::Freeze(a)))
    }

    /// A cast, or the value itself if it has the type already.
    pub fn cast(&mut self, op: CastOp, arg: Value, ty: Type) -> Value {
        if self.ty(arg) == ty { arg } else { self.build(Node::new(ty, Op::Cast { op, arg })) }
    }

    /// Extends or truncates an integer.
    pub fn resize(&mut self, arg: Value, ty: Type, signed: bool) -> Value {
        let from = self.ty(arg).lane_bits();
        let to = ty.lane_bits();
        if to < from
            && let Op::Cast { op: op @ (CastOp::ZExt | CastOp::SExt), arg: narrow } = self.function[arg].op
        {
            return self.resize(self.function.resolve(narrow), ty, op == CastOp::SExt);
        }
        match to.cmp(&from) {
            Order::Less => self.cast(CastOp::Trunc, arg, ty),
            Order::Equal => arg,
            Order::Greater => self.cast(CastOp::extension(signed), arg, ty),
        }
    }

    /// Zero-extends or truncates.
    pub fn zext(&mut self, arg: Value, ty: Type) -> Value {
        self.resize(arg, ty, false)
    }

    /// Sign-extends or truncates.
    pub fn sext(&mut self, arg: Value, ty: Type) -> Value {
        self.resize(arg, ty, true)
    }

    pub fn trunc(&mut self, arg: Value, ty: Type) -> Value {
        self.resize(arg, ty, false)
    }

    /// Extends or rounds a float to a format of another width.
    pub fn resize_float(&mut self, arg: Value, ty: Type) -> Value {
        self.cast(if ty.lane_bits() > self.ty(arg).lane_bits() { CastOp::FpExt } else { CastOp::FpTrunc }, arg, ty)
    }

    /// The same bits as another scalar or vector type of the same width, pointers included.
    pub fn reinterpret(&mut self, mut arg: Value, ty: Type) -> Value {
        let from = self.ty(arg);
        if from.element() == ty.element() {
            return self.cast(CastOp::Bitcast, arg, ty);
        }
        if from.element().is_pointer() {
            arg = self.cast(CastOp::PtrToInt, arg, self.types.as_int(from));
        }
        if ty.element().is_pointer() {
            let int = self.cast(CastOp::Bitcast, arg, self.types.as_int(ty));
            return self.cast(CastOp::IntToPtr, int, ty);
        }
        self.cast(CastOp::Bitcast, arg, ty)
    }

    /// The bits of each lane as an integer.
    pub fn as_int(&mut self, arg: Value) -> Value {
        self.reinterpret(arg, self.types.as_int(self.ty(arg)))
    }

    pub fn to_space(&mut self, ptr: Value, space: u32) -> Value {
        self.cast(CastOp::AddrSpaceCast, ptr, self.ty(ptr).with_element(Type::pointer(space)))
    }
}
