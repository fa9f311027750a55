//! The instructions that touch memory.

use warpsmith_ir::{Flags, Op, RmwOp, Type, Value};

use super::Decoder;
use crate::interpreter::Prepared;
use crate::interpreter::code::{Action, Effect, Slot};
use crate::interpreter::compute::{Kind, Operation};
use crate::interpreter::memory::Access;
use crate::interpreter::target::Family;
use crate::runtime::Space;

impl Decoder<'_> {
    pub(super) fn memory_instruction(&mut self) -> Prepared<()> {
        let function = self.function;
        let ty = self.ty();
        let target = &self.program.target;
        let effect = match function[self.instruction].op {
            Op::Alloca { allocated, align, .. } => {
                Effect::Alloca { size: self.types.size(allocated), align: align.bytes(), window: target.window_of(ty)? }
            }
            Op::Load { access, ptr } => Effect::Load(self.ordered_access(access, ptr, ty)?),
            Op::Store { access, args: [value, ptr] } => {
                let access = self.ordered_access(access, ptr, function.ty(value))?;
                let operands = [self.slot(ptr)?, self.slot(value)?];
                self.effect(Effect::Store(access), &operands, Slot::default());
                return Ok(());
            }
            Op::AtomicRmw { op, access, args: [ptr, _] } => self.update(op, self.ordered_access(access, ptr, ty)?),
            Op::CmpXchg { access, .. } => Effect::CompareExchange(self.ordered_access(
                access,
                self.argument(0)?,
                function.ty(self.argument(1)?),
            )?),
            // Every access takes effect at once.
            Op::Fence { .. } => return Ok(()),
            Op::Bulk { op, aligns, args: [to, from, _] } => {
                let space =
                    |pointer: Type| target.window(pointer.address_space().unwrap_or(0)).map(|window| window.space);
                Effect::Bulk {
                    op,
                    spaces: [space(function.ty(to))?, space(function.ty(from))?],
                    aligns: aligns.map(|it| it.bytes()),
                }
            }
            Op::VaArg(list) => Effect::VaArg {
                list: self.list_access(list)?,
                argument: self.variadic_access(ty)?,
                stride: self.variadic_stride(ty),
            },
            op => unreachable!("{op:?} is not an instruction that touches memory"),
        };
        self.whole(Action::Effect(effect))
    }

    pub(super) fn update(&self, op: RmwOp, access: Access) -> Effect {
        Effect::Update(access, Operation::new(Kind::update(op), self.types, &[self.ty(); 2], self.ty()))
    }

    fn access_in(&self, space: Space, ty: Type, align: u64) -> Prepared<Access> {
        let fields = self.program.shapes.fields(ty)?;
        let size = self.types.store_size(ty) as usize;
        Ok(Access { space, size, align, fields, may_overhang: false, may_spin: false })
    }

    pub(super) fn access(&self, pointer: Value, ty: Type, align: u64) -> Prepared<Access> {
        self.access_in(self.program.target.window_of(self.function.ty(pointer))?.space, ty, align)
    }

    fn ordered_access(&self, terms: warpsmith_ir::Access, pointer: Value, ty: Type) -> Prepared<Access> {
        let access = self.access(pointer, ty, terms.align.bytes())?;
        let is_atomic = terms.ordering.is_atomic();
        Ok(Access {
            may_overhang: ty == Type::I32 && (is_atomic || self.exchanged.contains(&pointer)),
            may_spin: is_atomic || self.function[self.instruction].flags.contains(Flags::VOLATILE),
            ..access
        })
    }

    /// A `va_list` is a generic pointer to the next argument.
    pub(super) fn list_access(&self, list: Value) -> Prepared<Access> {
        self.access(list, Type::PTR, 1)
    }

    /// Variadic arguments lie at their natural alignment on NVIDIA's GPUs, and at multiples of four bytes on AMD's.
    pub(super) fn variadic_align(&self, ty: Type) -> u64 {
        if self.program.target.family == Family::Nvptx { self.types.align(ty).bytes() } else { 4 }
    }

    pub(super) fn variadic_stride(&self, ty: Type) -> u64 {
        self.types.size(ty).next_multiple_of(self.variadic_align(ty))
    }

    pub(super) fn variadic_access(&self, ty: Type) -> Prepared<Access> {
        self.access_in(Space::Generic, ty, self.variadic_align(ty))
    }

    /// The masked loads, stores, gathers and scatters.
    pub(super) fn masked(&mut self, is_store: bool) -> Prepared<()> {
        let [pointer, align, mask, vector] = if is_store { [1, 2, 3, 0] } else { [0, 1, 2, 3] };
        let pointer = self.argument(pointer)?;
        let align = self.immediate(align)?.max(1).next_power_of_two();
        let mask = self.argument(mask)?;
        let vector = self.argument(vector)?;
        let ty = self.function.ty(vector);
        if !self.types.lane_bits(ty).is_multiple_of(8) {
            return Err(format!("the lanes of a masked access of {ty} are not whole bytes"));
        }
        let lane = self.access(pointer, ty.element(), align)?;
        let is_contiguous = !self.function.ty(pointer).is_vector();
        let operands = [self.slot(pointer)?, self.slot(mask)?, self.slot(vector)?];
        let result = self.result()?;
        self.effect(Effect::Masked { lane, is_contiguous, is_store }, &operands, result);
        Ok(())
    }
}
