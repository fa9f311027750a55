//! The intrinsics that mean the same on every target.

use warpsmith_ir::{BinaryOp, Intrinsic, Type, Value};

use super::Decoder;
use crate::bits::low_mask;
use crate::interpreter::Prepared;
use crate::interpreter::code::{Action, Compute, Effect, Query, Slot};
use crate::interpreter::compute::Kind;
use crate::interpreter::word::Word;
use crate::runtime::FaultKind;

impl Decoder<'_> {
    pub(super) fn intrinsic(&mut self, id: Intrinsic) -> Prepared<()> {
        use Intrinsic::*;
        let lane_words = self.program.shapes.lane_words(self.ty());
        match id {
            SAddOverflow | UAddOverflow => self.with_overflow(BinaryOp::Add, id == SAddOverflow),
            SSubOverflow | USubOverflow => self.with_overflow(BinaryOp::Sub, id == SSubOverflow),
            SMulOverflow | UMulOverflow => self.with_overflow(BinaryOp::Mul, id == SMulOverflow),
            Frexp => self.pair([Kind::Intrinsic(Frexp), Kind::Exponent]),
            Expect => self.whole(Action::Compute(Compute::Gather)),

            ReduceAdd => self.reduce(Kind::Binary(BinaryOp::Add)),
            ReduceMul => self.reduce(Kind::Binary(BinaryOp::Mul)),
            ReduceAnd => self.reduce(Kind::Binary(BinaryOp::And)),
            ReduceOr => self.reduce(Kind::Binary(BinaryOp::Or)),
            ReduceXor => self.reduce(Kind::Binary(BinaryOp::Xor)),
            ReduceFAdd => self.reduce(Kind::Binary(BinaryOp::FAdd)),
            ReduceFMul => self.reduce(Kind::Binary(BinaryOp::FMul)),
            ReduceSMin => self.reduce(Kind::Intrinsic(SMin)),
            ReduceSMax => self.reduce(Kind::Intrinsic(SMax)),
            ReduceUMin => self.reduce(Kind::Intrinsic(UMin)),
            ReduceUMax => self.reduce(Kind::Intrinsic(UMax)),
            ReduceFMin => self.reduce(Kind::Intrinsic(MinNum)),
            ReduceFMax => self.reduce(Kind::Intrinsic(MaxNum)),
            ReduceFMinimum => self.reduce(Kind::Intrinsic(Minimum)),
            ReduceFMaximum => self.reduce(Kind::Intrinsic(Maximum)),

            StepVector => {
                let (result, mask) = (self.result()?, low_mask(self.ty().lane_bits()));
                let word = |at: u32| {
                    Word::new(if at.is_multiple_of(lane_words) { u64::from(at / lane_words) & mask } else { 0 })
                };
                let steps = self.constant((0..result.len).map(word).collect())?;
                self.gather(&[steps])
            }
            VectorReverse => {
                let vector = self.slot(self.argument(0)?)?;
                self.gather(&Vec::from_iter(
                    (0..self.ty().lanes()).rev().map(|lane| vector.part(lane * lane_words, lane_words)),
                ))
            }
            VectorExtract => {
                let (whole, len) = (self.argument(0)?, self.result()?.len);
                let start = self.subvector_start(whole, self.ty(), self.immediate(1)?)?;
                let part = self.slot(whole)?.part(start, len);
                self.gather(&[part])
            }
            VectorInsert => {
                let (whole, part) = (self.argument(0)?, self.argument(1)?);
                self.splice(whole, part, self.subvector_start(whole, self.function.ty(part), self.immediate(2)?)?)
            }
            MaskedLoad | MaskedGather => self.masked(false),
            MaskedStore | MaskedScatter => self.masked(true),

            InSpace => self.in_space(self.immediate(1)? as u32),
            // Both may give the answer for knowing nothing.
            IsConstant => self.yield_number(self.function[self.argument(0)?].op.is_constant().into()),
            ObjectSize => self.yield_number(if self.immediate(1)? == 0 { u64::MAX } else { 0 }),
            Assume => self.whole(Action::Effect(Effect::Assume)),
            DebugDeclare | DebugValue => Ok(()),
            NoAliasScope | SideEffect | LifetimeStart | LifetimeEnd | VaEnd => Ok(()),
            Trap | DebugTrap => self.whole(Action::Effect(Effect::Fault(FaultKind::Trap))),
            ReadCycleCounter | ReadSteadyCounter => self.query(Query::Clock),
            StackSave => self.whole(Action::Effect(Effect::StackSave)),
            StackRestore => self.whole(Action::Effect(Effect::StackRestore)),
            VaStart => self.set_list(Slot::VARIADIC),
            VaCopy => {
                let (source, cursor) = (self.argument(1)?, self.temporary(Type::PTR)?);
                let (access, address) = (self.list_access(source)?, self.slot(source)?);
                self.effect(Effect::Load(access), &[address], cursor);
                self.set_list(cursor)
            }
            _ => self.lanewise(Kind::Intrinsic(id)),
        }
    }

    pub(super) fn query(&mut self, query: Query) -> Prepared<()> {
        self.whole(Action::Effect(Effect::Query(query)))
    }

    /// Tests whether the first argument, a generic pointer, points into an address space.
    pub(super) fn in_space(&mut self, address_space: u32) -> Prepared<()> {
        let (target, pointer) = (&self.program.target, self.argument(0)?);
        if !self.function.ty(pointer).is_pointer() || self.ty() != Type::I1 {
            return Err("it must take a pointer and give an i1".into());
        }
        let test =
            self.operation(Kind::InSpace(target.width, target.window(address_space)?.space), &[Type::PTR], Type::I1);
        let (pointer, result) = (self.slot(pointer)?.part(0, 1), self.result()?);
        self.compute(Compute::Lanewise(test), &[pointer], result);
        Ok(())
    }

    fn with_overflow(&mut self, op: BinaryOp, signed: bool) -> Prepared<()> {
        self.pair([Kind::Binary(op), Kind::Overflows { op, signed }])
    }

    /// Computes each member of the result from all the arguments.
    fn pair(&mut self, kinds: [Kind; 2]) -> Prepared<()> {
        let (operands, inputs) = (self.argument_slots()?, self.argument_types());
        for ((index, kind), ty) in (0..).zip(kinds).zip(self.types.aggregate(self.ty()).members()) {
            let member = self.member(self.instruction, index)?;
            self.compute(Compute::Lanewise(self.operation(kind, &inputs, ty)), &operands, member);
        }
        Ok(())
    }

    fn reduce(&mut self, kind: Kind) -> Prepared<()> {
        self.whole(Action::Compute(Compute::Reduce(self.operation(kind, &[self.ty(); 2], self.ty()))))
    }

    /// The word of `whole` at which lane `first` starts, if a vector of type `part` fits there.
    fn subvector_start(&self, whole: Value, part: Type, first: u64) -> Prepared<u32> {
        let whole = self.function.ty(whole);
        if first.saturating_add(part.lanes().into()) > whole.lanes().into() {
            return Err(format!("{part} does not fit in {whole} at lane {first}"));
        }
        Ok(first as u32 * self.program.shapes.lane_words(part))
    }

    /// Points the `va_list` that is the first argument at `cursor`.
    fn set_list(&mut self, cursor: Slot) -> Prepared<()> {
        let list = self.argument(0)?;
        let (access, address) = (self.list_access(list)?, self.slot(list)?);
        self.effect(Effect::Store(access), &[address, cursor], Slot::default());
        Ok(())
    }
}
