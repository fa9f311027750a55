//! Writes a function's body as Rust expressions. An operator works on floats or integers according to its left
//! operand, and a plain number on the right takes that operand's type.

use std::cell::RefCell;
use std::ops;

use smallvec::SmallVec;
use warpsmith_ir::{
    BinaryOp, Block, Builder, CastOp, FloatPredicate, Function, IntPredicate, Intrinsic, Op, Position, Type, Types,
    Value,
};

pub struct Code<'a>(RefCell<Builder<'a>>);

#[derive(Clone, Copy)]
pub struct Number<'c> {
    code: &'c dyn Building,
    value: Value,
}

/// A [`Code`] without its lifetime.
trait Building {
    fn with(&self, work: &mut dyn FnMut(&mut Builder) -> Value) -> Value;
    fn ty(&self, value: Value) -> Type;
}

impl Building for Code<'_> {
    fn with(&self, work: &mut dyn FnMut(&mut Builder) -> Value) -> Value {
        work(&mut self.0.borrow_mut())
    }

    fn ty(&self, value: Value) -> Type {
        self.0.borrow().ty(value)
    }
}

impl Code<'_> {
    /// Gives a function without blocks the body that returns what `body` makes of its parameters.
    pub fn build(function: &mut Function, types: &Types, body: impl for<'c> FnOnce(&[Number<'c>]) -> Number<'c>) {
        let entry = function.add_block(None);
        let params = function.params().to_vec();
        let code = Code(RefCell::new(Builder::at(function, types, Position::End(entry))));
        let result = body(&Vec::from_iter(params.into_iter().map(|value| Number { code: &code, value }))).value;
        let b = code.0.into_inner();
        b.function.terminate(b.function.block_at(b.position), Op::Return(result));
    }
}

/// What can stand to the right of a number.
pub trait Operand<'c>: Copy {
    fn beside(self, left: Number<'c>) -> Number<'c>;
}

impl<'c> Operand<'c> for Number<'c> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'c> Operand<'c> for f64 {
    fn beside(self, left: Number<'c>) -> Number<'c> {
        left.make(|b| b.float(b.ty(left.value), self))
    }
}

impl<'c> Operand<'c> for i64 {
    fn beside(self, left: Number<'c>) -> Number<'c> {
        left.make(|b| b.function.signed_constant(b.ty(left.value), self))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $int:ident $float:ident,)*) => {$(
        impl<'c, T: Operand<'c>> ops::$trait<T> for Number<'c> {
            type Output = Self;

            fn $method(self, right: T) -> Self {
                self.binary(if self.ty().is_float() { BinaryOp::$float } else { BinaryOp::$int }, right)
            }
        }
    )*};
}

operators! {
    Add add Add FAdd,
    Sub sub Sub FSub,
    Mul mul Mul FMul,
    Div div UDiv FDiv,
    BitAnd bitand And And,
    BitOr bitor Or Or,
    BitXor bitxor Xor Xor,
    Shl shl Shl Shl,
    Shr shr LShr LShr,
}

impl ops::Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.make(|b| if b.ty(self.value).is_float() { b.fneg(self.value) } else { b.neg(self.value) })
    }
}

impl ops::Not for Number<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.make(|b| b.not(self.value))
    }
}

/// Comparisons of floats are false for a NaN, and those of integers signed unless they say `below`.
macro_rules! comparisons {
    ($($method:ident $int:ident $float:ident,)*) => {$(
        pub fn $method(self, right: impl Operand<'c>) -> Self {
            let x = self.value;
            let y = right.beside(self).value;
            self.make(|b| if b.ty(x).is_float() { b.fcmp(FloatPredicate::$float, x, y) } else { b.icmp(IntPredicate::$int, x, y) })
        }
    )*};
}

impl<'c> Number<'c> {
    fn make(self, mut work: impl FnMut(&mut Builder) -> Value) -> Self {
        Self { value: self.code.with(&mut work), ..self }
    }

    pub fn ty(self) -> Type {
        self.code.ty(self.value)
    }

    pub fn width(self) -> i64 {
        self.ty().lane_bits().into()
    }

    /// A constant of this one's type.
    pub fn like(self, constant: impl Operand<'c>) -> Self {
        constant.beside(self)
    }

    pub fn constant(self, ty: Type, bits: u128) -> Self {
        self.make(|b| b.constant(ty, bits))
    }

    /// A shift's amount may have any width.
    pub fn binary(self, op: BinaryOp, right: impl Operand<'c>) -> Self {
        let right = right.beside(self);
        let right = if op.is_shift() { right.resize(self.ty()) } else { right };
        self.make(|b| b.binary(op, self.value, right.value))
    }

    comparisons! {
        eq Eq Oeq,
        ne Ne One,
        lt Slt Olt,
        gt Sgt Ogt,
        below Ult Olt,
    }

    pub fn is_nan(self) -> Self {
        self.make(|b| b.fcmp(FloatPredicate::Uno, self.value, self.value))
    }

    /// `then` where this condition holds.
    pub fn select(self, then: Self, otherwise: impl Operand<'c>) -> Self {
        let otherwise = otherwise.beside(then);
        self.make(|b| b.select(self.value, then.value, otherwise.value))
    }

    /// This number, or `instead` where the condition holds.
    pub fn unless(self, cond: Self, instead: impl Operand<'c>) -> Self {
        cond.select(instead.beside(self), self)
    }

    pub fn apply(self, id: Intrinsic, others: &[Self]) -> Self {
        let args: SmallVec<[Value; 3]> = [self].iter().chain(others).map(|arg| arg.value).collect();
        self.make(|b| b.apply(id, &args))
    }

    pub fn abs(self) -> Self {
        self.apply(Intrinsic::Fabs, &[])
    }

    /// `self * factor + term`, rounded once.
    pub fn fma(self, factor: impl Operand<'c>, term: impl Operand<'c>) -> Self {
        self.apply(Intrinsic::Fma, &[factor.beside(self), term.beside(self)])
    }

    /// The polynomial with these coefficients, the constant one first.
    pub fn polynomial(self, coefficients: impl DoubleEndedIterator<Item = f64>) -> Self {
        coefficients
            .rev()
            .map(|coefficient| self.like(coefficient))
            .reduce(|sum, next| sum.fma(self, next))
            .expect("there is a coefficient")
    }

    pub fn min(self, other: impl Operand<'c>) -> Self {
        self.unless(self.gt(other), other)
    }

    pub fn max(self, other: impl Operand<'c>) -> Self {
        self.unless(self.lt(other), other)
    }

    /// As an `i32`.
    pub fn leading_zeros(self) -> Self {
        self.apply(Intrinsic::Ctlz, &[self.constant(Type::I1, 0)]).resize(Type::I32)
    }

    pub fn cast(self, op: CastOp, ty: Type) -> Self {
        self.make(|b| b.cast(op, self.value, ty))
    }

    /// Zero-extends or truncates.
    pub fn resize(self, ty: Type) -> Self {
        self.make(|b| b.zext(self.value, ty))
    }

    pub fn bits(self) -> Self {
        self.cast(CastOp::Bitcast, Type::int(self.ty().lane_bits()))
    }

    pub fn is_sign_negative(self) -> Self {
        self.bits().lt(0)
    }

    /// This float, negated where the condition holds.
    pub fn negated_if(self, cond: Self) -> Self {
        cond.select(-self, self)
    }

    /// Ends the open block with a branch on this condition, and goes on in the first target.
    fn branch(self, targets: impl Fn(&mut Function) -> [Block; 2]) -> [Block; 3] {
        let mut blocks = None;
        self.make(|b| {
            let from = b.function.block_at(b.position);
            let targets = targets(b.function);
            blocks = Some([from, targets[0], targets[1]]);
            b.function.terminate(from, Op::Branch { cond: self.value, targets })
        });
        blocks.expect("the closure ran")
    }

    fn continue_in(self, block: Block, jump_there: bool) {
        self.make(|b| {
            if jump_there {
                b.function.terminate(b.function.block_at(b.position), Op::Jump(block));
            }
            b.position = Position::End(block);
            self.value
        });
    }

    /// What `rare` gives where this condition holds, and else `usual`. Only there does it run.
    pub fn rarely<const N: usize>(self, rare: impl FnOnce() -> [Self; N], usual: [Self; N]) -> [Self; N] {
        let [_, then, join] = self.branch(|function| [(); 2].map(|()| function.add_block(None)));
        self.continue_in(then, false);
        let values = rare();
        self.continue_in(join, true);
        std::array::from_fn(|index| {
            self.make(|b| {
                b.function.add_phi(join, b.ty(usual[index].value), &[usual[index].value, values[index].value])
            })
        })
    }

    /// A loop that runs at least once. `body` maps its state to the next one, and to whether to go round again.
    pub fn repeat<const N: usize>(initial: [Self; N], body: impl FnOnce([Self; N]) -> ([Self; N], Self)) -> [Self; N] {
        let mut header = None;
        initial[0].make(|b| {
            header = Some(b.function.add_block(None));
            initial[0].value
        });
        let header = header.expect("the closure ran");
        initial[0].continue_in(header, true);
        let phis = initial.map(|start| start.make(|b| b.function.add_phi(header, b.ty(start.value), &[start.value])));
        let (next, again) = body(phis);
        let [.., after] = again.branch(|function| [header, function.add_block(None)]);
        for (phi, next) in phis.iter().zip(next) {
            phi.make(|b| {
                b.function.push_phi_input(phi.value, next.value);
                phi.value
            });
        }
        again.continue_in(after, false);
        next
    }
}
