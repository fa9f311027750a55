//! `getelementptr` as a chain of `PtrAdd` terms.
//!
//! Terms stay in order, so each partial address is one that the original also formed, and its flags still hold.

use warpsmith_ir::{Aggregate, BinaryOp, Flags, Op, Result, Type, TypeKind, Types, Value, bail, ensure, sign_extend};

use super::Body;

/// What one index adds to an address.
pub(super) enum Step {
    Field { offset: u64 },
    Element { stride: u64 },
}

/// Follows the indices of a `getelementptr` into its source type.
pub(super) struct Descent {
    ty: Type,
    started: bool,
}

impl Descent {
    pub fn new(types: &Types, source: Type) -> Result<Self> {
        ensure!(source.is_data(), "getelementptr cannot step over {}", types.display(source));
        Ok(Self { ty: source, started: false })
    }

    /// `constant` is asked for the index only where it picks a field.
    #[inline]
    pub fn step(&mut self, types: &Types, constant: impl FnOnce() -> Option<u64>) -> Result<Step> {
        let outer = self.ty;
        if std::mem::replace(&mut self.started, true) {
            self.ty = match outer.kind() {
                TypeKind::Vector(element, _) => element,
                TypeKind::Aggregate => match types.aggregate(outer) {
                    Aggregate::Array { element, .. } => *element,
                    fields @ Aggregate::Struct { .. } => {
                        let Some(index) = constant() else { bail!("an index into a struct must be a constant") };
                        let Some(field) = fields.member(index) else {
                            bail!("{} has no field {index}", types.display(outer))
                        };
                        self.ty = field;
                        return Ok(Step::Field { offset: types.member_offset(outer, index) });
                    }
                },
                _ => bail!("getelementptr cannot index into {outer}"),
            };
        }
        Ok(Step::Element { stride: types.size(self.ty) })
    }
}

impl Body {
    pub fn address(
        &mut self,
        types: &Types,
        source: Type,
        base: Value,
        indices: &[Value],
        flags: Flags,
    ) -> Result<Value> {
        let pointer = self.ty(base).element();
        ensure!(pointer.is_pointer(), "getelementptr needs a pointer, not {}", types.display(self.ty(base)));
        let mut descent = Descent::new(types, source)?;
        let mut address = base;
        let mut offset = 0i128;
        let mut shape = self.ty(base);
        for &index in indices {
            let index_type = self.ty(index);
            ensure!(index_type.element().is_int(), "an index cannot have type {}", types.display(index_type));
            if index_type.is_vector() {
                shape = index_type;
            }
            let stride = match descent.step(types, || self.function.splat_bits(index)?.try_into().ok())? {
                Step::Field { offset: field } => {
                    offset += i128::from(field);
                    continue;
                }
                Step::Element { stride } => stride,
            };
            if let Some(constant) = self.function.signed(index) {
                offset += i128::from(constant) * i128::from(stride);
            } else if stride != 0 {
                address = self.add_offset(types, address, std::mem::take(&mut offset), flags);
                address = self.add_scaled(types, address, index, stride, flags);
            }
        }
        address = self.add_offset(types, address, offset, flags);
        let must_widen = shape.is_vector() && !self.ty(address).is_vector();
        if address == base || must_widen {
            let offsets = types.index_type(pointer);
            let zero = self.function.zero(if must_widen { shape.with_element(offsets) } else { offsets });
            address = self.add_scaled(types, address, zero, 1, flags);
        }
        Ok(address)
    }

    #[inline]
    fn add_offset(&mut self, types: &Types, base: Value, offset: i128, flags: Flags) -> Value {
        if offset == 0 {
            return base;
        }
        let ty = types.index_type(self.ty(base));
        let wraps = sign_extend(offset as u128, ty.lane_bits().min(128)) != offset;
        let offset = self.function.signed_constant(ty, offset as i64);
        self.add_scaled(types, base, offset, 1, if wraps { Flags::empty() } else { flags })
    }

    #[inline]
    fn add_scaled(&mut self, types: &Types, base: Value, index: Value, stride: u64, flags: Flags) -> Value {
        let pointer = self.ty(base);
        let shape = self.ty(index);
        let (index, stride) = u32::try_from(stride).map(|stride| (index, stride)).unwrap_or_else(|_| {
            let ty = shape.with_element(types.index_type(pointer));
            let factors = [self.resize(index, ty, true), self.function.constant(ty, stride.into())];
            (self.binary(BinaryOp::Mul, factors, Flags::empty()), 1)
        });
        let ty = if pointer.is_vector() { pointer } else { shape.with_element(pointer) };
        self.emit(ty, Op::PtrAdd { args: [base, index], stride }, flags)
    }
}
