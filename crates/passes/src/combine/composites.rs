//! Parts of aggregates, vectors and wide integers.

use smallvec::SmallVec;
use warpsmith_ir::{Op, Type, Value, fold};

use super::Rules;
use super::intrinsics::checked_operation;

impl Rules<'_, '_> {
    pub(super) fn member(&mut self, whole: Value, index: u32) -> Option<Value> {
        match self.op(whole) {
            Op::InsertValue { .. } => {
                fold::locate_member(self.b.function, whole, index).err().map(|base| self.again(&[base]))
            }
            Op::Select([cond, then, otherwise]) => {
                let [then, otherwise] = [then, otherwise].map(|arm| self.b.extract_value(arm, index));
                Some(self.b.select(cond, then, otherwise))
            }
            Op::Intrinsic { id, args } if index == 0 && self.is_last_use(whole) => {
                let (&[x, y], (op, _)) = (self.b.function.list(&args), checked_operation(id)?) else { return None };
                Some(self.b.binary(op, x, y))
            }
            _ => None,
        }
    }

    /// The aggregate that a chain of insertions puts together again.
    pub(super) fn reassembled(&mut self) -> Option<Value> {
        let count = u32::try_from(self.b.types.aggregate(self.node.ty).len()).ok().filter(|&count| count <= 16)?;
        let source_of = |index: u32| match self.op(fold::locate_member(self.b.function, self.value, index).ok()?) {
            Op::ExtractValue { arg, index: same } if same == index && self.b.ty(arg) == self.node.ty => Some(arg),
            _ => None,
        };
        source_of(count - 1).filter(|&source| (0..count).all(|index| source_of(index) == Some(source)))
    }

    pub(super) fn slice(&mut self, whole: Value, offset: u32) -> Option<Value> {
        let ty = self.node.ty;
        let types = self.b.types;
        if fold::locate_bits(self.b.function, types, whole, offset, types.bits(ty)) != (whole, offset) {
            return Some(self.b.slice(whole, offset, ty));
        }
        match self.op(whole) {
            Op::Select([cond, then, otherwise])
                if self.b.ty(cond) == Type::I1 && [then, otherwise].iter().all(|&arm| self.is_in_pieces(arm)) =>
            {
                let [then, otherwise] = [then, otherwise].map(|arm| self.b.slice(arm, offset, ty));
                Some(self.b.select(cond, then, otherwise))
            }
            _ => None,
        }
    }

    pub(super) fn is_in_pieces(&self, value: Value) -> bool {
        self.is_constant(value) || matches!(self.op(value), Op::Concat(_))
    }

    /// An integer whose upper pieces are undefined or zero is an extension of its first.
    pub(super) fn concat(&mut self) -> Option<Value> {
        let pieces = SmallVec::<[Value; 8]>::from_slice(self.b.function.operands(self.value));
        if let Some((source, offset)) = fold::locate_run(self.b.function, self.b.types, &pieces) {
            return Some(self.b.slice(source, offset, self.node.ty));
        }
        let is_filler = |&piece: &Value| self.b.function.is_zero(piece) || self.b.function.is_undefined(piece);
        (self.node.ty.is_int() && self.b.ty(pieces[0]).is_int() && pieces[1..].iter().all(is_filler))
            .then(|| self.b.zext(pieces[0], self.node.ty))
    }
}
