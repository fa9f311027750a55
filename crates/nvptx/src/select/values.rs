//! The row of operands that stands for each value, and the forms in which instructions want them.

use smallvec::SmallVec;
use warpsmith_ir::{Aggregate, Bits, EntityRef, Op, Result, Type, Value, sign_extend};
use warpsmith_passes::analysis::chains::takes_over_row;

use super::shape::Shape;
use super::{NO_ROW, Operands, Selector};
use crate::machine::{Class, Mnemonic, Opcode, Operand, Ty};

/// A scalar's or vector's row, with the shape that says which bits each operand holds.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub row: u32,
    pub shape: Shape,
}

/// An immediate for a register of `class`, from bits of which only the lowest `width` count.
pub(super) fn immediate(bits: u64, width: u32) -> Operand {
    Operand::int(sign_extend(bits.into(), width) as i64)
}

impl Selector<'_> {
    #[inline]
    pub(super) fn define(&mut self, value: Value, operands: &[Operand]) {
        self.row_of[value.index()] = self.rows.len() as u32;
        self.rows.extend_from_slice(operands);
    }

    /// Gives a value new registers, and returns them.
    pub(super) fn define_fresh(&mut self, value: Value) -> Operands {
        let registers =
            self.classes(self.ty(value)).into_iter().map(|class| self.fresh(class).into()).collect::<Operands>();
        self.define(value, &registers);
        registers
    }

    /// The class of each register of a type.
    pub(super) fn classes(&self, ty: Type) -> SmallVec<[Class; 16]> {
        let mut classes = SmallVec::new();
        if ty.is_data() {
            self.types.for_each_leaf(ty, 0, &mut |leaf, _| {
                classes.extend(Shape::of(self.types, leaf).parts().map(|part| Class::holding(part.bits)));
            });
        }
        classes
    }

    pub(super) fn register_count(&mut self, ty: Type) -> u32 {
        match ty.is_aggregate() {
            true => self.member_start(ty, self.types.aggregate(ty).len()),
            false => Shape::of(self.types, ty).count(),
        }
    }

    /// How many registers an aggregate's members before `index` take.
    fn member_start(&mut self, ty: Type, index: u64) -> u32 {
        let types = self.types;
        let fields = match types.aggregate(ty) {
            Aggregate::Array { element, .. } => return (u64::from(self.register_count(*element)) * index) as u32,
            Aggregate::Struct { fields, .. } => fields,
        };
        if !self.catalog.member_starts.contains_key(&ty) {
            let mut starts = vec![0];
            for &field in fields {
                starts.push(starts[starts.len() - 1] + self.register_count(field));
            }
            self.catalog.member_starts.insert(ty, starts.into());
        }
        self.catalog.member_starts[&ty][index as usize]
    }

    /// Where a value's row starts. A constant gets its row of immediates on first use.
    #[inline]
    pub(super) fn row(&mut self, value: Value) -> u32 {
        match self.row_of[value.index()] {
            NO_ROW => self.constant_row(value),
            row => row,
        }
    }

    fn constant_row(&mut self, value: Value) -> u32 {
        let function = self.function;
        let ty = self.ty(value);
        let row: Operands = match function[value].op {
            Op::Scalar(bits) => [immediate(bits.get(), self.width(value))].into_iter().collect(),
            Op::Symbol(symbol) => [Operand::Symbol(symbol)].into_iter().collect(),
            Op::Wide(words) => {
                let limb = |pair: &[u32]| pair.iter().rev().fold(0, |limb, &word| limb << 32 | u64::from(word));
                let limbs = function.words(words).chunks(2).map(limb);
                limbs.zip(Shape::of(self.types, ty).parts()).map(|(limb, part)| immediate(limb, part.bits)).collect()
            }
            Op::Aggregate(members) => {
                let members = function.list(&members);
                let packed = if ty.is_vector() { crate::legality::packed_lanes(ty.element()) } else { 1 };
                let pack = |lanes: &[Value]| {
                    let bits = lanes
                        .iter()
                        .rev()
                        .fold(0, |bits, &lane| bits << ty.lane_bits() | function.bits(lane).unwrap_or(0));
                    immediate(bits, ty.lane_bits() * lanes.len() as u32)
                };
                match packed {
                    1 => members.iter().flat_map(|&member| self.operands(member)).collect(),
                    _ => members.chunks(packed as usize).map(pack).collect(),
                }
            }
            _ => Operands::from_elem(Operand::int(0), self.register_count(ty) as usize),
        };
        self.define(value, &row);
        self.row_of[value.index()]
    }

    /// An aggregate stands for its first scalar or vector, as it does when Triton passes one to assembly.
    #[inline]
    pub(super) fn held(&mut self, value: Value) -> Held {
        let types = self.types;
        let mut ty = self.ty(value);
        while let Some(first) =
            ty.is_aggregate().then(|| types.aggregate(ty).members().find(|&member| types.size(member) > 0)).flatten()
        {
            ty = first;
        }
        Held { row: self.row(value), shape: Shape::of(types, ty) }
    }

    /// Operands that belong to no value, in a shape of their own.
    pub(super) fn hold(&mut self, operands: &[Operand], shape: Shape) -> Held {
        let row = self.rows.len() as u32;
        self.rows.extend_from_slice(operands);
        Held { row, shape }
    }

    pub(super) fn operands(&mut self, value: Value) -> Operands {
        let row = self.row(value);
        let count = self.register_count(self.ty(value));
        Operands::from_slice(&self.rows[row as usize..][..count as usize])
    }

    /// The operand of a value that has one register: that, an immediate or a symbol.
    #[inline]
    pub(super) fn operand(&mut self, value: Value) -> Operand {
        let row = self.row(value);
        self.rows[row as usize]
    }

    #[inline]
    pub(super) fn class(&self, value: Value) -> Class {
        Class::holding(self.width(value))
    }

    #[inline]
    pub(super) fn in_register(&mut self, operand: Operand, class: Class) -> Operand {
        match operand {
            Operand::Reg(_) => operand,
            // Kernels index these in their inner loops.
            Operand::Symbol(symbol) if self.module.symbols[symbol].address_space == crate::space::SHARED => {
                *self.shared_addresses.entry(symbol).or_insert_with(|| {
                    let address = self.machine.classes.push(class);
                    let mut copy = self.machine.copy(address, operand);
                    copy.location = None.into();
                    self.prologue.push(copy);
                    address.into()
                })
            }
            _ => self.emit_or_reuse(Opcode::plain(Mnemonic::Mov, Ty::bits(class)), class, &[operand]),
        }
    }

    /// As an instruction on integers or plain bits takes it: a register, or an immediate other than a predicate.
    #[inline]
    pub(super) fn plain(&mut self, operand: Operand, class: Class) -> Operand {
        match operand {
            Operand::Int(_) if class != Class::Pred => operand,
            _ => self.in_register(operand, class),
        }
    }

    #[inline]
    pub(super) fn register(&mut self, value: Value) -> Operand {
        let operand = self.operand(value);
        self.in_register(operand, self.class(value))
    }

    /// As an instruction on the value's own type takes it. Only 32- and 64-bit floats have literals.
    #[inline]
    pub(super) fn source(&mut self, value: Value) -> Operand {
        match (self.operand(value), self.ty(value)) {
            (register @ Operand::Reg(_), _) => register,
            (Operand::Int(bits), Type::F32) => Operand::F32(bits.get() as u32),
            (Operand::Int(bits), Type::F64) => Operand::F64(bits),
            (operand, ty) if ty.is_float() || ty.is_vector() => self.in_register(operand, self.class(value)),
            (operand, _) => self.plain(operand, self.class(value)),
        }
    }

    /// The instructions that only regroup their operands' bits.
    pub(super) fn regroup(&mut self, value: Value) -> Result<()> {
        let function = self.function;
        let ty = self.ty(value);
        self.row_of[value.index()] = match function[value].op {
            Op::Freeze(arg) => self.row(arg),
            Op::ExtractValue { arg, index } => self.row(arg) + self.member_start(self.ty(arg), index.into()),
            Op::InsertValue { args: [whole, member], index } => {
                if takes_over_row(function, whole, self.only_user(whole).is_some()) {
                    self.row_of[value.index()] = self.row(whole);
                } else {
                    let copy = self.operands(whole);
                    self.define(value, &copy);
                }
                let start = self.row(value) + self.member_start(ty, index.into());
                let new = self.operands(member);
                self.rows[start as usize..][..new.len()].copy_from_slice(&new);
                return Ok(());
            }
            op => {
                let offset = if let Op::Slice { offset, .. } = op { offset } else { 0 };
                let gathered = self.gather_value(function.operands(value), offset, Shape::of(self.types, ty));
                self.define(value, &gathered);
                return Ok(());
            }
        };
        Ok(())
    }

    /// `select`, register by register.
    pub(super) fn choose(&mut self, value: Value, [cond, then, otherwise]: [Value; 3]) -> Result<()> {
        let cond = self.register(cond);
        let mut results = Operands::new();
        // As a float, ptxas can fold a negation or an absolute value into it.
        if let ty @ (Type::F32 | Type::F64) = self.ty(value) {
            let uses = [self.source(then), self.source(otherwise), cond];
            let result = self.emit(Opcode::plain(Mnemonic::Selp, Ty::float(ty)), self.class(value), &uses);
            self.define(value, &[result]);
            return Ok(());
        }
        let arms = self.operands(then).into_iter().zip(self.operands(otherwise));
        for ((then, otherwise), class) in arms.zip(self.classes(self.ty(value))) {
            results.push(if class == Class::Pred {
                self.choose_predicate(cond, then, otherwise)
            } else {
                let uses = [self.plain(then, class), self.plain(otherwise, class), cond];
                self.emit(Opcode::plain(Mnemonic::Selp, Ty::bits(class)), class, &uses)
            });
        }
        self.define(value, &results);
        Ok(())
    }

    /// `selp` takes no predicates.
    fn choose_predicate(&mut self, cond: Operand, then: Operand, otherwise: Operand) -> Operand {
        let logic = |this: &mut Self, op: Mnemonic, uses: &[Operand]| {
            let uses: Operands = uses.iter().map(|&operand| this.in_register(operand, Class::Pred)).collect();
            this.emit(Opcode::plain(op, Ty::Pred), Class::Pred, &uses)
        };
        let is_set = |bits: Bits| bits.get() & 1 == 1;
        let not_cond = logic(self, Mnemonic::Not, &[cond]);
        match (then, otherwise) {
            (Operand::Int(bits), other) if is_set(bits) => logic(self, Mnemonic::Or, &[cond, other]),
            (Operand::Int(_), other) => logic(self, Mnemonic::And, &[not_cond, other]),
            (other, Operand::Int(bits)) if is_set(bits) => logic(self, Mnemonic::Or, &[not_cond, other]),
            (other, Operand::Int(_)) => logic(self, Mnemonic::And, &[cond, other]),
            _ => {
                let arms =
                    [logic(self, Mnemonic::And, &[cond, then]), logic(self, Mnemonic::And, &[not_cond, otherwise])];
                logic(self, Mnemonic::Or, &arms)
            }
        }
    }
}
