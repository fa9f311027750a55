//! Constants as a file writes them, before it is known where they are used.
//!
//! A term becomes a [`Const`] in an initializer or in metadata, and a [`Value`] in a function, where its expressions
//! turn into instructions. Terms may refer to each other in any order; a cycle runs into the nesting limit.

use std::cell::Cell;

use smallvec::SmallVec;
use warpsmith_ir::{
    Aggregate, Asm, BinaryOp, CastOp, Const, ConstKind, Constant, Error, Flags, FloatPredicate, IntPredicate, Module,
    Op, PackedOption, Result, Symbol, Type, TypeKind, Types, Value, bail, ensure, error, limits, sign_extend,
};

use super::Body;
use super::address::{Descent, Step};

pub type TermId = u32;

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Cast(CastOp),
    Binary(BinaryOp, Flags),
    FNeg,
    ICmp(IntPredicate),
    FCmp(FloatPredicate),
    Select,
    Address { source: Type, flags: Flags },
    ExtractElement,
    InsertElement,
    Shuffle,
}

#[derive(Clone, Debug)]
pub enum TermKind {
    /// The bits of an integer or float, cut or zero-extended to its width when used. A vector has them in each lane.
    Scalar(u64),
    /// The same for a wider one, lowest word first.
    Wide(Box<[u32]>),
    Zero,
    Undef,
    Poison,
    /// The little-endian bytes of an array or vector of 8-, 16-, 32- or 64-bit numbers.
    Data(Box<[u8]>),
    Aggregate(Box<[TermId]>),
    Splat(TermId),
    Symbol(Symbol),
    Asm(Asm),
    Expression(Operator, Box<[TermId]>),
    /// An error only if something uses it.
    Refused(Error),
    /// A value that is not a constant, in a numbering that constants share with others.
    Variable,
}

impl TermKind {
    /// An integer of any width.
    pub fn signed(ty: Type, number: i64) -> Self {
        if number >= 0 || ty.lane_bits() <= 64 {
            return Self::Scalar(number as u64);
        }
        let mut words = vec![u32::MAX; ty.lane_bits().div_ceil(32) as usize];
        words[..2].copy_from_slice(&[number as u32, (number >> 32) as u32]);
        Self::Wide(words.into())
    }

    fn parts(&self) -> &[TermId] {
        match self {
            Self::Aggregate(parts) | Self::Expression(_, parts) => parts,
            Self::Splat(lane) => std::slice::from_ref(lane),
            _ => &[],
        }
    }
}

struct Term {
    ty: Type,
    kind: TermKind,
    /// What it is in the function of this generation.
    value: Cell<(u32, PackedOption<Value>)>,
    constant: Cell<Option<Lowered>>,
}

/// A constant, with its measures as a tree. Shared parts could otherwise hide any depth or size from the limits.
#[derive(Clone, Copy)]
struct Lowered {
    id: Const,
    height: u32,
    nodes: u32,
}

#[derive(Default)]
pub struct Terms(Vec<Term>);

impl Terms {
    #[inline]
    pub fn push(&mut self, ty: Type, kind: TermKind) -> TermId {
        self.0.push(Term { ty, kind, value: Cell::default(), constant: Cell::default() });
        self.0.len() as TermId - 1
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn truncate(&mut self, count: usize) {
        self.0.truncate(count);
    }

    pub fn ty(&self, id: TermId) -> Type {
        self.0[id as usize].ty
    }

    pub fn kind(&self, id: TermId) -> Option<&TermKind> {
        self.0.get(id as usize).map(|term| &term.kind)
    }

    fn get(&self, id: TermId, depth: u32) -> Result<&Term> {
        if depth > limits::NESTING {
            return Err(too_deep());
        }
        match self.0.get(id as usize) {
            Some(Term { kind: TermKind::Refused(error), .. }) => Err(error.clone()),
            Some(Term { kind: TermKind::Variable, .. }) | None => bail!("value {id} is not a constant"),
            Some(term) => Ok(term),
        }
    }

    /// Checks that a term has the kind and the members that its type calls for.
    fn check_shape(&self, types: &Types, &Term { ty, ref kind, .. }: &Term) -> Result<()> {
        let fits = match kind {
            TermKind::Scalar(_) | TermKind::Wide(_) => ty.lane_bits() > 0,
            TermKind::Zero | TermKind::Undef | TermKind::Poison => ty.is_data() || ty == Type::TOKEN,
            TermKind::Data(bytes) => data_lane(types, ty).is_some() && types.store_size(ty) == bytes.len() as u64,
            TermKind::Splat(lane) => ty.is_vector() && self.get(*lane, 0)?.ty == ty.element(),
            TermKind::Aggregate(members) => {
                let mut fits =
                    (ty.is_vector() || ty.is_aggregate()) && types.member(ty, members.len() as u64).is_none();
                for (&member, index) in members.iter().zip(0..) {
                    fits &= types.member(ty, index) == Some(self.get(member, 0)?.ty);
                }
                fits
            }
            _ => true,
        };
        if fits { Ok(()) } else { Err(misfit(types, ty)) }
    }

    /// The term as an operand in `body`.
    pub fn value(&self, id: TermId, types: &Types, body: &mut Body) -> Result<Value> {
        body.hoisting = true;
        let value = self.value_at(id, types, body, 0);
        body.hoisting = false;
        value
    }

    fn value_at(&self, id: TermId, types: &Types, body: &mut Body, depth: u32) -> Result<Value> {
        let term = self.get(id, depth)?;
        if let (generation, value) = term.value.get()
            && generation == body.generation
            && let Some(value) = value.expand()
        {
            return Ok(value);
        }
        self.check_shape(types, term)?;
        let mut parts = SmallVec::<[Value; 8]>::new();
        for &part in term.kind.parts() {
            parts.push(self.value_at(part, types, body, depth + 1)?);
        }
        let value = assemble_value(term, &mut parts, types, body)?;
        term.value.set((body.generation, value.into()));
        Ok(value)
    }

    /// The term as a constant of the module.
    pub fn constant(&self, id: TermId, module: &mut Module) -> Result<Const> {
        Ok(self.constant_at(id, module, 0)?.id)
    }

    fn constant_at(&self, id: TermId, module: &mut Module, depth: u32) -> Result<Lowered> {
        let term = self.get(id, depth)?;
        if let Some(lowered) = term.constant.get() {
            return Ok(lowered);
        }
        self.check_shape(&module.types, term)?;
        let packed = self.pack(&module.types, term);
        let mut parts = Vec::new();
        let mut height = 0;
        let mut nodes = 1u32;
        for &part in if packed.is_some() { &[] } else { term.kind.parts() } {
            let part = self.constant_at(part, module, depth + 1)?;
            height = height.max(part.height + 1);
            nodes = nodes.saturating_add(part.nodes);
            parts.push(part.id);
        }
        if height > limits::NESTING {
            return Err(too_deep());
        }
        ensure!(u64::from(nodes) <= limits::INPUT_BYTES, "a constant has more than 2^30 parts");
        let lowered = Lowered { id: assemble_constant(term, packed, parts, module)?, height, nodes };
        term.constant.set(Some(lowered));
        Ok(lowered)
    }

    /// The bytes of an array or vector of plain numbers.
    #[inline(never)]
    fn pack(&self, types: &Types, term: &Term) -> Option<Box<[u8]>> {
        let width = data_lane(types, term.ty)?.lane_bits() as usize / 8;
        let mut bytes = Vec::with_capacity(width * term.kind.parts().len());
        for &member in term.kind.parts() {
            let bits = match self.kind(member)? {
                TermKind::Scalar(bits) => *bits,
                TermKind::Zero => 0,
                _ => return None,
            };
            bytes.extend_from_slice(&bits.to_le_bytes()[..width]);
        }
        match &term.kind {
            TermKind::Data(bytes) => Some(bytes.clone()),
            TermKind::Aggregate(_) => Some(bytes.into()),
            TermKind::Scalar(bits) => Some(bits.to_le_bytes()[..width].repeat(term.ty.lanes() as usize).into()),
            TermKind::Splat(_) => Some(bytes.repeat(term.ty.lanes() as usize).into()),
            _ => None,
        }
    }
}

#[cold]
fn too_deep() -> Error {
    error!("constants nest more than {} levels deep", limits::NESTING)
}

#[cold]
fn misfit(types: &Types, ty: Type) -> Error {
    error!("a constant does not fit its type, {}", types.display(ty))
}

/// The element of an array or vector whose constants can be kept as bytes.
fn data_lane(types: &Types, ty: Type) -> Option<Type> {
    let lane = match ty.kind() {
        TypeKind::Vector(lane, _) => lane,
        TypeKind::Aggregate => match *types.aggregate(ty) {
            Aggregate::Array { element, .. } if types.size(element) * 8 == u64::from(element.lane_bits()) => element,
            _ => return None,
        },
        _ => return None,
    };
    (lane.is_scalar() && matches!(lane.lane_bits(), 8 | 16 | 32 | 64)).then_some(lane)
}

/// Kept out of the recursion, whose frames must stay small.
#[inline(never)]
fn assemble_value(term: &Term, parts: &mut SmallVec<[Value; 8]>, types: &Types, body: &mut Body) -> Result<Value> {
    let ty = term.ty;
    let function = &mut body.function;
    Ok(match &term.kind {
        TermKind::Scalar(bits) => function.constant(ty, (*bits).into()),
        TermKind::Wide(words) => function.constant_from_words(ty, words),
        TermKind::Zero => function.zero(ty),
        TermKind::Undef => function.undef(ty),
        TermKind::Poison => function.poison(ty),
        TermKind::Symbol(symbol) => function.leaf(ty, Op::Symbol(*symbol)),
        TermKind::Asm(asm) => function.leaf(ty, Op::Asm(*asm)),
        TermKind::Data(bytes) => {
            let lane = data_lane(types, ty).expect("the shape is checked");
            let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            let numbers = bytes.chunks(lane.lane_bits() as usize / 8).map(number);
            parts.extend(numbers.map(|bits| function.constant(lane, bits)));
            function.aggregate(ty, parts)
        }
        TermKind::Splat(_) => {
            parts.resize(ty.lanes() as usize, parts[0]);
            gather(body, ty, parts)
        }
        TermKind::Aggregate(_) => gather(body, ty, parts),
        TermKind::Expression(operator, _) => {
            let value = evaluate(*operator, ty, parts, types, body)?;
            if body.ty(value) != ty {
                return Err(misfit(types, ty));
            }
            value
        }
        TermKind::Refused(_) | TermKind::Variable => unreachable!("such a term is never handed out"),
    })
}

/// A vector or aggregate: its constant members at once, and then each computed one inserted.
fn gather(body: &mut Body, ty: Type, members: &mut [Value]) -> Value {
    let mut computed = Vec::new();
    for (index, member) in members.iter_mut().enumerate() {
        if !body.function[*member].op.is_constant() {
            let hole = body.function.poison(body.ty(*member));
            computed.push((index as u32, std::mem::replace(member, hole)));
        }
    }
    computed.into_iter().fold(body.function.aggregate(ty, members), |whole, (index, member)| {
        if ty.is_vector() {
            let lane = body.function.constant(Type::I32, index.into());
            body.insert_element([whole, member, lane])
        } else {
            body.plain(ty, Op::InsertValue { args: [whole, member], index })
        }
    })
}

fn evaluate(operator: Operator, ty: Type, operands: &[Value], types: &Types, body: &mut Body) -> Result<Value> {
    let none = Flags::empty();
    Ok(match (operator, operands) {
        (Operator::Cast(op), &[arg]) => body.cast(op, arg, ty, none),
        (Operator::Binary(op, flags), &[a, b]) => body.binary(op, [a, b], flags),
        (Operator::FNeg, &[arg]) => body.plain(ty, Op::FNeg(arg)),
        (Operator::ICmp(pred), &[a, b]) => body.icmp(pred, [a, b], none),
        (Operator::FCmp(pred), &[a, b]) => body.fcmp(pred, [a, b], none),
        (Operator::Select, &[cond, a, b]) => body.select([cond, a, b], none),
        (Operator::Address { source, flags }, &[base, ref indices @ ..]) => {
            // Typed pointers needed zero indices to reach an array's first element; they are no more than a cast.
            let stays = ty == body.ty(base) && indices.iter().all(|&index| body.function.is_zero(index));
            if stays { base } else { body.address(types, source, base, indices, flags)? }
        }
        (Operator::ExtractElement, &[vector, lane]) => body.extract_element([vector, lane]),
        (Operator::InsertElement, &[vector, element, lane]) => body.insert_element([vector, element, lane]),
        (Operator::Shuffle, &[a, b, mask]) => body.shuffle([a, b], mask)?,
        _ => bail!("a constant expression has the wrong number of operands"),
    })
}

#[inline(never)]
fn assemble_constant(
    term: &Term,
    packed: Option<Box<[u8]>>,
    mut parts: Vec<Const>,
    module: &mut Module,
) -> Result<Const> {
    let ty = term.ty;
    let kind = match (&term.kind, packed) {
        (_, Some(bytes)) if bytes.iter().all(|&byte| byte == 0) => ConstKind::Zero,
        (_, Some(bytes)) => ConstKind::Data(bytes),
        (TermKind::Scalar(bits), _) => in_each_lane(module, ty, &[*bits as u32, (bits >> 32) as u32]),
        (TermKind::Wide(words), _) => in_each_lane(module, ty, words),
        (TermKind::Zero, _) if ty.is_scalar() => number(ty, &[]),
        (TermKind::Zero, _) => ConstKind::Zero,
        (TermKind::Undef, _) => ConstKind::Undef,
        (TermKind::Poison, _) => ConstKind::Poison,
        (TermKind::Symbol(symbol), _) => ConstKind::Symbol(*symbol),
        (TermKind::Splat(_), _) => {
            parts.resize(ty.lanes() as usize, parts[0]);
            aggregate(module, parts)
        }
        (TermKind::Aggregate(_), _) => aggregate(module, parts),
        (TermKind::Expression(operator, _), _) => match (*operator, &parts[..]) {
            (Operator::Cast(CastOp::Bitcast), &[arg]) if module.constants[arg].ty == ty => return Ok(arg),
            (Operator::Cast(op), &[arg]) => ConstKind::Cast(op, arg),
            (Operator::Binary(op, _), &[a, b]) => ConstKind::Binary(op, [a, b]),
            (Operator::Address { source, .. }, &[base, ref indices @ ..]) => match offset(module, source, indices)? {
                0 if module.constants[base].ty == ty => return Ok(base),
                offset => ConstKind::PtrAdd(base, offset),
            },
            _ => bail!("outside a function, a constant expression must be a cast, an address or arithmetic"),
        },
        _ => bail!("inline assembly can only be called"),
    };
    Ok(module.constant(ty, kind))
}

fn in_each_lane(module: &mut Module, ty: Type, words: &[u32]) -> ConstKind {
    if !ty.is_vector() {
        return number(ty, words);
    }
    let lane = module.constant(ty.element(), number(ty, words));
    aggregate(module, vec![lane; ty.lanes() as usize])
}

/// The scalar with these bits, cut or zero-extended to its width.
fn number(ty: Type, words: &[u32]) -> ConstKind {
    let width = ty.lane_bits();
    let word = |index: usize| words.get(index).copied().unwrap_or(0);
    if width <= 64 {
        return ConstKind::Scalar((u64::from(word(0)) | u64::from(word(1)) << 32) & u64::MAX.unbounded_shr(64 - width));
    }
    let mut words: Box<[u32]> = (0..width.div_ceil(32) as usize).map(word).collect();
    words[words.len() - 1] &= u32::MAX >> (width.wrapping_neg() % 32);
    ConstKind::Wide(words)
}

/// An aggregate of nothing but zeros, or of nothing defined, has one form only.
fn aggregate(module: &Module, members: Vec<Const>) -> ConstKind {
    let all = |test: fn(&ConstKind) -> bool| members.iter().all(|&member| test(&module.constants[member].kind));
    if all(|kind| matches!(kind, ConstKind::Zero | ConstKind::Scalar(0))) {
        ConstKind::Zero
    } else if all(|kind| *kind == ConstKind::Poison) {
        ConstKind::Poison
    } else if all(|kind| *kind == ConstKind::Undef) {
        ConstKind::Undef
    } else {
        ConstKind::Aggregate(members.into())
    }
}

fn offset(module: &Module, source: Type, indices: &[Const]) -> Result<i64> {
    let mut descent = Descent::new(&module.types, source)?;
    indices.iter().try_fold(0i64, |sum, &index| {
        let index = match module.constants[index] {
            Constant { ty, kind: ConstKind::Scalar(bits) } if ty.is_int() => sign_extend(bits.into(), ty.lane_bits()),
            _ => bail!("outside a function, the indices of getelementptr must be plain integers"),
        };
        Ok(sum.wrapping_add(match descent.step(&module.types, || index.try_into().ok())? {
            Step::Field { offset } => offset as i64,
            Step::Element { stride } => (index as i64).wrapping_mul(stride as i64),
        }))
    })
}
