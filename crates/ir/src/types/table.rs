//! Interning aggregates and signatures, and the size and alignment of every type.

use std::fmt;

use super::{AGGREGATE, Aggregate, Entry, FUNCTION, Signature, Type, TypeKind, Types};
use crate::{Align, DataLayout, limits};

/// The integers whose `{ iN, i1 }` every table starts with, so that function passes can build a `cmpxchg`.
const FLAGGED: [Type; 5] = [Type::I8, Type::I16, Type::I32, Type::I64, Type::I128];

impl Types {
    pub fn new(layout: DataLayout) -> Self {
        let mut types = Self {
            layout,
            aggregates: Vec::new(),
            aggregate_ids: Default::default(),
            signatures: Vec::new(),
            signature_ids: Default::default(),
        };
        for int in FLAGGED {
            types.structure(&[int, Type::I1], false).expect("a pair of integers is within every limit");
        }
        types
    }

    pub fn layout(&self) -> &DataLayout {
        &self.layout
    }

    /// `{ int, i1 }`, for the widths that an atomic can have.
    pub fn flagged(int: Type) -> Option<Type> {
        FLAGGED.iter().position(|&ty| ty == int).map(|index| Type::scalar(AGGREGATE, index as u32))
    }

    pub fn array(&mut self, element: Type, count: u64) -> Result<Type, String> {
        self.intern(Aggregate::Array { element, count })
    }

    pub fn structure(&mut self, fields: &[Type], packed: bool) -> Result<Type, String> {
        self.intern(Aggregate::Struct { fields: fields.into(), packed })
    }

    fn intern(&mut self, aggregate: Aggregate) -> Result<Type, String> {
        if let Some(&ty) = self.aggregate_ids.get(&aggregate) {
            return Ok(ty);
        }
        let entry = self.lay_out(aggregate.clone())?;
        let ty = Type::scalar(AGGREGATE, self.aggregates.len() as u32);
        self.aggregates.push(entry);
        self.aggregate_ids.insert(aggregate, ty);
        Ok(ty)
    }

    fn lay_out(&self, aggregate: Aggregate) -> Result<Entry, String> {
        let members = match &aggregate {
            Aggregate::Array { element, .. } => std::slice::from_ref(element),
            Aggregate::Struct { fields, .. } => fields,
        };
        if let Some(&member) = members.iter().find(|member| !member.is_data()) {
            return Err(format!("an array or struct cannot hold {member}"));
        }
        let nested = members.iter().filter(|member| member.is_aggregate());
        let depth = 1 + nested.map(|member| self.aggregates[member.index()].depth).max().unwrap_or(0);
        if depth > limits::NESTING {
            return Err(format!("types nest more than {} levels deep", limits::NESTING));
        }
        let mut size = 0u64;
        let mut align = Align::ONE;
        let mut offsets = Vec::new();
        match &aggregate {
            Aggregate::Array { element, count } => {
                size = self.size(*element).saturating_mul(*count);
                align = self.align(*element);
            }
            Aggregate::Struct { fields, packed } => {
                for &field in fields {
                    let field_align = if *packed { Align::ONE } else { self.align(field) };
                    let offset = field_align.round_up(size);
                    offsets.push(offset);
                    size = (offset + self.size(field)).min(limits::TYPE_BYTES + 1);
                    align = align.max(field_align);
                }
                size = align.round_up(size);
            }
        }
        if size > limits::TYPE_BYTES {
            return Err(format!("a type is larger than the limit of {} bytes", limits::TYPE_BYTES));
        }
        Ok(Entry { aggregate, name: None, depth, size, align, offsets: offsets.into() })
    }

    pub fn function(&mut self, signature: Signature) -> Type {
        if let Some(&ty) = self.signature_ids.get(&signature) {
            return ty;
        }
        let ty = Type::scalar(FUNCTION, self.signatures.len() as u32);
        self.signatures.push(signature.clone());
        self.signature_ids.insert(signature, ty);
        ty
    }

    /// The parts of a type for which [`Type::is_aggregate`] holds.
    pub fn aggregate(&self, ty: Type) -> &Aggregate {
        debug_assert!(ty.is_aggregate());
        &self.aggregates[ty.index()].aggregate
    }

    /// The parts of a type for which [`Type::is_function`] holds.
    pub fn signature(&self, ty: Type) -> &Signature {
        debug_assert!(ty.is_function());
        &self.signatures[ty.index()]
    }

    /// Member `index` of an aggregate or lane `index` of a vector, if there is one.
    pub fn member(&self, ty: Type, index: u64) -> Option<Type> {
        match ty.kind() {
            TypeKind::Aggregate => self.aggregate(ty).member(index),
            TypeKind::Vector(element, lanes) => (index < lanes.into()).then_some(element),
            _ => None,
        }
    }

    /// The byte offset of an aggregate's member.
    pub fn member_offset(&self, ty: Type, index: u64) -> u64 {
        let entry = &self.aggregates[ty.index()];
        match entry.aggregate {
            Aggregate::Array { element, .. } => self.size(element) * index,
            Aggregate::Struct { .. } => entry.offsets[index as usize],
        }
    }

    /// Calls `visit` with each scalar or vector in a type that lies at `offset`, and its own offset.
    pub fn for_each_leaf(&self, ty: Type, offset: u64, visit: &mut impl FnMut(Type, u64)) {
        if !ty.is_aggregate() {
            return visit(ty, offset);
        }
        for (member, offset) in self.members_at(ty, offset) {
            self.for_each_leaf(member, offset, visit);
        }
    }

    /// The members of an aggregate that lies at `offset`, with their own offsets. One without bytes may have any
    /// number of members, so it gives none.
    pub fn members_at(&self, ty: Type, offset: u64) -> impl Iterator<Item = (Type, u64)> {
        let members = self.aggregate(ty).members().take_while(move |_| self.size(ty) > 0);
        members.zip(0..).map(move |(member, index)| (member, offset + self.member_offset(ty, index)))
    }

    /// Labels a struct for printing. The first name that a shape gets stays.
    pub fn set_name(&mut self, ty: Type, name: &str) {
        if ty.is_aggregate() && ty.index() >= FLAGGED.len() {
            self.aggregates[ty.index()].name.get_or_insert_with(|| name.into());
        }
    }

    pub fn name(&self, ty: Type) -> Option<&str> {
        ty.is_aggregate().then(|| self.aggregates[ty.index()].name.as_deref()).flatten()
    }

    /// Every aggregate, members before the types that hold them.
    pub fn aggregates(&self) -> impl Iterator<Item = Type> + use<> {
        (0..self.aggregates.len() as u32).map(|index| Type::scalar(AGGREGATE, index))
    }

    /// The same types under the same ids, laid out by other rules.
    pub fn laid_out_by(&self, layout: DataLayout) -> Result<Self, String> {
        let mut other = Self::new(layout);
        for entry in &self.aggregates {
            other.intern(entry.aggregate.clone())?;
        }
        Ok(other)
    }

    pub fn has_aggregate(&self, ty: Type) -> bool {
        ty.index() < self.aggregates.len()
    }

    /// The aggregates that were asked for, as opposed to those that every table starts with.
    pub fn added_aggregates(&self) -> impl Iterator<Item = Type> + use<> {
        self.aggregates().skip(FLAGGED.len())
    }

    /// Whether a type has the same size and offsets in a table that [`Self::laid_out_by`] made of this one.
    pub fn lies_alike(&self, other: &Self, ty: Type) -> bool {
        self.size(ty) == other.size(ty)
            && (!ty.is_aggregate() || self.aggregates[ty.index()].offsets == other.aggregates[ty.index()].offsets)
    }

    /// The width of a scalar, or of one lane of a vector, pointers included.
    #[inline]
    pub fn lane_bits(&self, ty: Type) -> u32 {
        match ty.address_space() {
            Some(space) => self.layout.pointer(space).bits,
            None => ty.lane_bits(),
        }
    }

    /// The width of a scalar or of a whole vector.
    #[inline]
    pub fn bits(&self, ty: Type) -> u32 {
        if ty.is_int() { ty.lane_bits() } else { self.lane_bits(ty) * ty.lanes() }
    }

    /// The integer, or vector of them, with the same lane width as a scalar or vector.
    pub fn as_int(&self, ty: Type) -> Type {
        ty.with_element(Type::int(self.lane_bits(ty)))
    }

    /// The integer in which offsets from this pointer are computed.
    pub fn index_type(&self, pointer: Type) -> Type {
        Type::int(self.layout.pointer(pointer.address_space().unwrap_or(0)).index_bits)
    }

    /// The bytes that a load or store touches.
    pub fn store_size(&self, ty: Type) -> u64 {
        if ty.is_aggregate() { self.aggregates[ty.index()].size } else { self.bits(ty).div_ceil(8).into() }
    }

    /// The bytes from one element of an array to the next.
    pub fn size(&self, ty: Type) -> u64 {
        self.align(ty).round_up(self.store_size(ty))
    }

    /// The alignment that the ABI requires.
    pub fn align(&self, ty: Type) -> Align {
        match ty.kind() {
            TypeKind::Int(bits) => self.layout.int_align(bits),
            TypeKind::Float(kind) => self.layout.float_align(kind.bits()),
            TypeKind::Pointer(space) => self.layout.pointer(space).align,
            TypeKind::Vector(..) => self.layout.vector_align(self.bits(ty)),
            TypeKind::Aggregate => self.aggregates[ty.index()].align,
            _ => Align::ONE,
        }
    }

    /// Spells a type for a message, cutting deep nesting short.
    pub fn display(&self, ty: Type) -> impl fmt::Display {
        fmt::from_fn(move |f| self.spell(ty, 3, f))
    }

    fn spell(&self, ty: Type, levels: u32, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |members: &[Type], f: &mut fmt::Formatter<'_>| {
            members.iter().enumerate().try_for_each(|(index, &member)| {
                f.write_str(if index == 0 { "" } else { ", " })?;
                self.spell(member, levels - 1, f)
            })
        };
        match ty.kind() {
            TypeKind::Aggregate | TypeKind::Function if levels == 0 => f.write_str("..."),
            TypeKind::Aggregate => match self.aggregate(ty) {
                Aggregate::Array { element, count } => {
                    write!(f, "[{count} x {}]", fmt::from_fn(|f| self.spell(*element, levels - 1, f)))
                }
                Aggregate::Struct { fields, packed: false } => write!(f, "{{ {} }}", fmt::from_fn(|f| list(fields, f))),
                Aggregate::Struct { fields, .. } => write!(f, "<{{ {} }}>", fmt::from_fn(|f| list(fields, f))),
            },
            TypeKind::Function => {
                let Signature { result, params, variadic } = self.signature(ty);
                self.spell(*result, levels - 1, f)?;
                write!(f, " ({}{})", fmt::from_fn(|f| list(params, f)), if *variadic { ", ..." } else { "" })
            }
            _ => write!(f, "{ty}"),
        }
    }
}
