//! Folding: finding that an instruction equals a constant or a value that exists already.
//!
//! A fold never makes an instruction, and looks a bounded distance through operands, so the builder can afford it on
//! everything. Integers fold up to 128 bits; wider ones are left to the legalizer, whose pieces do fold.

mod float;
mod int;
mod parts;

pub use self::float::{compare_floats, convert_float};
pub use self::int::binary as integer_binary;
pub use self::parts::{locate_bits, locate_member, locate_run};
use crate::{
    BinaryOp, CastOp, FloatPredicate, Function, IntPredicate, Intrinsic, Node, Op, Type, Types, Value, low_bits,
    sign_extend,
};

/// A constant or existing value that `node` equals. The node's own operands must be free of aliases.
#[inline]
pub fn simplify(function: &mut Function, types: &Types, node: &Node) -> Option<Value> {
    let mut folder = Folder { function, types };
    let found = folder.simplify(node)?;
    Some(function.resolve(found))
}

struct Folder<'a> {
    function: &'a mut Function,
    types: &'a Types,
}

impl Folder<'_> {
    fn simplify(&mut self, node: &Node) -> Option<Value> {
        let ty = node.ty;
        match node.op {
            Op::Binary { op, args } => self.constants(node, &args).or_else(|| self.binary_identity(op, args, node)),
            Op::ICmp { pred, args } => self.constants(node, &args).or_else(|| self.compare_identity(pred, args, ty)),
            Op::FCmp { pred: FloatPredicate::False, .. } => Some(self.function.constant(ty, 0)),
            Op::FCmp { pred: FloatPredicate::True, .. } => Some(self.function.constant(ty, 1)),
            Op::FCmp { args, .. } => self.constants(node, &args),
            Op::FNeg(arg) => self.constants(node, &[arg]).or_else(|| match self.function[arg].op {
                Op::FNeg(inner) => Some(inner),
                _ => None,
            }),
            Op::Cast { op, arg } => self.cast(op, arg, node),
            Op::Select(args) => self.select(args),
            Op::Freeze(arg) => match self.function[arg].op {
                Op::Scalar(_) | Op::Wide(_) | Op::Zero | Op::Symbol(_) | Op::Freeze(_) => Some(arg),
                Op::Undef | Op::Poison => Some(self.function.zero(ty)),
                _ => None,
            },
            Op::PtrAdd { args: [base, index], stride } => {
                (self.function.ty(base) == ty && (stride == 0 || self.function.is_zero(index))).then_some(base)
            }
            Op::Intrinsic { id: Intrinsic::Expect, args } => Some(self.function.list(&args)[0]),
            Op::Intrinsic { id, args } if id.is_lanewise() && !ty.is_aggregate() => {
                let args = smallvec::SmallVec::<[Value; 3]>::from_slice(self.function.list(&args));
                self.constants(node, &args)
            }
            Op::ExtractElement([vector, lane]) => self.extract_element(vector, lane, ty),
            Op::InsertElement(args) => self.insert_element(args),
            Op::Shuffle { args, mask } => self.shuffle(args, mask, ty),
            Op::ExtractValue { arg, index } => self.extract_value(arg, index, ty),
            Op::Slice { arg, offset } => self.slice(arg, offset, ty),
            Op::Concat(pieces) => self.concat(pieces, ty),
            _ => None,
        }
    }

    /// Evaluates a lanewise operation whose operands are all constants.
    #[inline]
    fn constants(&mut self, node: &Node, args: &[Value]) -> Option<Value> {
        if !args.iter().all(|&arg| self.function[arg].op.is_constant()) {
            return None;
        }
        if !node.ty.is_vector() {
            return self.scalar_constants(node, node.ty, args);
        }
        let mut lanes = Vec::with_capacity(node.ty.lanes() as usize);
        for lane in 0..node.ty.lanes() {
            let mut operands = smallvec::SmallVec::<[Value; 3]>::new();
            for &arg in args {
                let ty = self.function.ty(arg);
                operands.push(if ty.is_vector() {
                    self.function.constant_member(arg, lane, ty.element())?
                } else {
                    arg
                });
            }
            lanes.push(self.scalar_constants(node, node.ty.element(), &operands)?);
        }
        Some(self.function.aggregate(node.ty, &lanes))
    }

    fn scalar_constants(&mut self, node: &Node, ty: Type, args: &[Value]) -> Option<Value> {
        let from = self.function.ty(args[0]);
        if args.iter().any(|&arg| self.function[arg].op == Op::Poison) {
            return Some(self.function.poison(ty));
        }
        let width = self.types.lane_bits(from);
        if width > 128 || ty.lane_bits() > 128 {
            return None;
        }
        let mut bits = [0; 3];
        for (bits, &arg) in bits.iter_mut().zip(args) {
            // `undef` is some fixed value, so it may as well be zero.
            *bits = if self.function[arg].op == Op::Undef { 0 } else { self.function.wide_bits(arg)? };
        }
        let [a, b, _] = bits;
        let result = match (node.op, from.float_kind()) {
            (Op::Binary { op, .. }, None) => int::binary(op, width, a, b),
            (Op::Binary { op, .. }, Some(kind)) => Some(float::binary(op, kind, a, b)?),
            (Op::ICmp { pred, .. }, _) => Some(int::compare(pred, width, a, b).into()),
            (Op::FCmp { pred, .. }, Some(kind)) => Some(float::compare(pred, kind, a, b)?.into()),
            (Op::FNeg(_), _) => Some(a ^ 1 << (width - 1)),
            (Op::Cast { op: CastOp::Trunc | CastOp::ZExt | CastOp::PtrToInt, .. }, _) => Some(a),
            (Op::Cast { op: CastOp::SExt, .. }, _) => Some(sign_extend(a, width) as u128),
            (Op::Cast { op: CastOp::IntToPtr, .. }, _) if a == 0 => Some(0),
            (Op::Cast { op: CastOp::IntToPtr | CastOp::AddrSpaceCast, .. }, _) => return None,
            (Op::Cast { op, .. }, _) => float::cast(op, from, ty, a)?,
            (Op::Intrinsic { id, .. }, None) => Some(int::intrinsic(id, width, bits)?),
            (Op::Intrinsic { id, .. }, Some(kind)) => Some(float::intrinsic(id, kind, bits)?),
            _ => return None,
        };
        Some(match result {
            Some(bits) => self.function.constant(ty, bits),
            None => self.function.poison(ty),
        })
    }

    fn binary_identity(&mut self, op: BinaryOp, [a, b]: [Value; 2], node: &Node) -> Option<Value> {
        use BinaryOp::*;
        if op.is_float() {
            return None;
        }
        let ty = node.ty;
        let width = node.ty.lane_bits();
        if a == b {
            return match op {
                And | Or => Some(a),
                Sub | Xor => Some(self.function.zero(ty)),
                _ => None,
            };
        }
        if self.function.is_zero(a) && op.is_shift() {
            return Some(a);
        }
        let right = self.function.splat_bits(b)?;
        match (op, right) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr, 0) | (Mul | UDiv | SDiv, 1) => Some(a),
            (Mul | And, 0) => Some(b),
            (URem | SRem, 1) => Some(self.function.zero(ty)),
            (Shl | LShr | AShr, amount) if amount >= width.into() => Some(self.function.poison(ty)),
            (And, _) if width <= 128 && right == low_bits(width) => Some(a),
            (Or, _) if width <= 128 && right == low_bits(width) => Some(b),
            (Xor, _) => match self.function[a].op {
                Op::Binary { op: Xor, args: [inner, same] } if same == b => Some(inner),
                _ => None,
            },
            _ => None,
        }
    }

    fn compare_identity(&mut self, pred: IntPredicate, [a, b]: [Value; 2], ty: Type) -> Option<Value> {
        let holds = match pred {
            _ if a == b => pred.holds(std::cmp::Ordering::Equal),
            IntPredicate::Ult | IntPredicate::Uge if self.function.is_zero(b) => pred == IntPredicate::Uge,
            IntPredicate::Ugt | IntPredicate::Ule if self.function.is_zero(a) => pred == IntPredicate::Ule,
            _ => return None,
        };
        Some(self.function.constant(ty, holds.into()))
    }

    fn cast(&mut self, op: CastOp, arg: Value, node: &Node) -> Option<Value> {
        use CastOp::*;
        if self.function.ty(arg) == node.ty {
            return Some(arg);
        }
        match self.function[arg].op {
            Op::Cast { op: inner, arg: original } if self.function.ty(original) == node.ty => {
                let lossless = |pointer: Type| self.types.lane_bits(pointer) >= node.ty.lane_bits();
                match (inner, op) {
                    (ZExt | SExt, Trunc) | (Bitcast, Bitcast) | (AddrSpaceCast, AddrSpaceCast) => Some(original),
                    (IntToPtr, PtrToInt) if lossless(self.function.ty(arg)) => Some(original),
                    _ => None,
                }
            }
            _ if op == Bitcast => self.slice(arg, 0, node.ty),
            _ => self.constants(node, &[arg]),
        }
    }

    fn select(&mut self, [cond, then, otherwise]: [Value; 3]) -> Option<Value> {
        let function = &*self.function;
        match function.splat_bits(cond) {
            Some(0) => Some(otherwise),
            Some(_) => Some(then),
            None if then == otherwise || function[otherwise].op == Op::Poison => Some(then),
            None if function[then].op == Op::Poison || function.is_undefined(cond) => Some(otherwise),
            None if function.ty(cond) != function.ty(then) => None,
            None => (function.splat_bits(then) == Some(1) && function.is_zero(otherwise)).then_some(cond),
        }
    }
}
