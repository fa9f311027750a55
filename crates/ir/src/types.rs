//! Types, four bytes each.
//!
//! Scalars, pointers and vectors are spelled out in the id, so function passes make and inspect them with no table.
//! Arrays, structs and function types are interned in the module's [`Types`].

use std::fmt;

use rustc_hash::FxHashMap;

use crate::limits;

/// A binary floating-point format.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum FloatKind {
    Half,
    BFloat,
    Single,
    Double,
    Quad,
}

impl FloatKind {
    const ALL: [Self; 5] = [Self::Half, Self::BFloat, Self::Single, Self::Double, Self::Quad];

    pub const fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Single => 32,
            Self::Double => 64,
            Self::Quad => 128,
        }
    }

    /// The bits of the fraction, without the implicit one.
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::BFloat => 7,
            Self::Single => 23,
            Self::Double => 52,
            Self::Quad => 112,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Half => "half",
            Self::BFloat => "bfloat",
            Self::Single => "float",
            Self::Double => "double",
            Self::Quad => "fp128",
        }
    }
}

/// A type. Equal ids are equal types, within one module.
///
/// Bits 0 to 2 hold the class and bit 3 marks a vector. A scalar keeps its width, format or address space in the
/// rest; a vector keeps that in bits 4 to 15, and its lanes less one above.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(u32);

const SPECIAL: u32 = 0;
const INT: u32 = 1;
const FLOAT: u32 = 2;
const POINTER: u32 = 3;
const AGGREGATE: u32 = 4;
const FUNCTION: u32 = 5;
const CLASS: u32 = 7;
const VECTOR: u32 = 8;

/// A [`Type`] taken apart, for matching.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum TypeKind {
    Void,
    Label,
    Metadata,
    Token,
    Int(u32),
    Float(FloatKind),
    /// A pointer into this address space.
    Pointer(u32),
    Vector(Type, u32),
    /// An array or struct: see [`Types::aggregate`].
    Aggregate,
    /// See [`Types::signature`].
    Function,
}

impl Type {
    pub const VOID: Self = Self::scalar(SPECIAL, 0);
    pub const LABEL: Self = Self::scalar(SPECIAL, 1);
    pub const METADATA: Self = Self::scalar(SPECIAL, 2);
    pub const TOKEN: Self = Self::scalar(SPECIAL, 3);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const I128: Self = Self::int(128);
    pub const F16: Self = Self::float(FloatKind::Half);
    pub const BF16: Self = Self::float(FloatKind::BFloat);
    pub const F32: Self = Self::float(FloatKind::Single);
    pub const F64: Self = Self::float(FloatKind::Double);
    pub const F128: Self = Self::float(FloatKind::Quad);
    /// A pointer into address space 0.
    pub const PTR: Self = Self::pointer(0);
    pub const V2F16: Self = Self::F16.vector(2);
    pub const V2BF16: Self = Self::BF16.vector(2);
    pub const V2I16: Self = Self::I16.vector(2);
    pub const V4I8: Self = Self::I8.vector(4);
    /// What stands for `target("amdgcn.named.barrier")`: its 16 bytes, as pointers to a space that holds no data.
    pub const NAMED_BARRIER: Self = Self::pointer(15).vector(2);

    const fn scalar(class: u32, payload: u32) -> Self {
        Self(class | payload << 4)
    }

    const fn payload(self) -> u32 {
        self.element().0 >> 4
    }

    pub const fn int(bits: u32) -> Self {
        Self::scalar(INT, bits)
    }

    pub const fn float(kind: FloatKind) -> Self {
        Self::scalar(FLOAT, kind as u32)
    }

    pub const fn pointer(space: u32) -> Self {
        Self::scalar(POINTER, space)
    }

    /// A vector of this scalar. Sizes from a file go through [`Type::checked_vector`].
    pub const fn vector(self, lanes: u32) -> Self {
        debug_assert!(self.0 >> 16 == 0 && self.0 & VECTOR == 0 && lanes >= 1 && lanes <= limits::VECTOR_LANES);
        Self(self.0 | VECTOR | (lanes - 1) << 16)
    }

    pub fn checked_int(bits: u64) -> Result<Self, String> {
        match u32::try_from(bits) {
            Ok(bits @ 1..=limits::INTEGER_BITS) => Ok(Self::int(bits)),
            _ => Err(format!("an integer of {bits} bits is outside the limit of 1 to {}", limits::INTEGER_BITS)),
        }
    }

    pub fn checked_pointer(space: u64) -> Result<Self, String> {
        match u32::try_from(space) {
            Ok(space @ ..=limits::ADDRESS_SPACE) => Ok(Self::pointer(space)),
            _ => Err(format!("address space {space} is past the limit of {}", limits::ADDRESS_SPACE)),
        }
    }

    pub fn checked_vector(self, lanes: u64) -> Result<Self, String> {
        if !self.is_scalar() {
            return Err("the lanes of a vector must be integers, floats or pointers".into());
        }
        if self.payload() > limits::LANE_BITS {
            return Err(format!("a vector lane of type {self} is past the limit of {} bits", limits::LANE_BITS));
        }
        match u32::try_from(lanes) {
            Ok(lanes @ 1..=limits::VECTOR_LANES) => Ok(self.vector(lanes)),
            _ => Err(format!("a vector of {lanes} lanes is outside the limit of 1 to {}", limits::VECTOR_LANES)),
        }
    }

    #[inline]
    pub const fn kind(self) -> TypeKind {
        if self.is_vector() {
            return TypeKind::Vector(self.element(), self.lanes());
        }
        match (self.0 & CLASS, self.0 >> 4) {
            (INT, bits) => TypeKind::Int(bits),
            (FLOAT, kind) => TypeKind::Float(FloatKind::ALL[kind as usize]),
            (POINTER, space) => TypeKind::Pointer(space),
            (AGGREGATE, _) => TypeKind::Aggregate,
            (FUNCTION, _) => TypeKind::Function,
            (_, 0) => TypeKind::Void,
            (_, 1) => TypeKind::Label,
            (_, 2) => TypeKind::Metadata,
            _ => TypeKind::Token,
        }
    }

    pub const fn is_int(self) -> bool {
        self.0 & (CLASS | VECTOR) == INT
    }

    pub const fn is_float(self) -> bool {
        self.0 & (CLASS | VECTOR) == FLOAT
    }

    pub const fn is_pointer(self) -> bool {
        self.0 & (CLASS | VECTOR) == POINTER
    }

    pub const fn is_scalar(self) -> bool {
        matches!(self.0 & (CLASS | VECTOR), INT | FLOAT | POINTER)
    }

    pub const fn is_vector(self) -> bool {
        self.0 & VECTOR != 0
    }

    pub const fn is_aggregate(self) -> bool {
        self.0 & CLASS == AGGREGATE
    }

    pub const fn is_function(self) -> bool {
        self.0 & CLASS == FUNCTION
    }

    /// Whether values of this type are data: scalars, vectors and aggregates.
    pub const fn is_data(self) -> bool {
        matches!(self.0 & CLASS, INT | FLOAT | POINTER | AGGREGATE)
    }

    /// A vector's lane type; any other type is its own.
    pub const fn element(self) -> Self {
        if self.is_vector() { Self(self.0 & 0xFFFF & !VECTOR) } else { self }
    }

    /// A vector's lane count; 1 for any other type.
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { (self.0 >> 16) + 1 } else { 1 }
    }

    /// The same shape with another scalar in each lane.
    pub const fn with_element(self, element: Self) -> Self {
        if self.is_vector() { element.vector(self.lanes()) } else { element }
    }

    /// The width of an integer or float, or of each lane of a vector of them; otherwise 0.
    /// A pointer's width is the data layout's to say.
    #[inline]
    pub const fn lane_bits(self) -> u32 {
        match self.0 & CLASS {
            INT => self.payload(),
            FLOAT => FloatKind::ALL[self.payload() as usize].bits(),
            _ => 0,
        }
    }

    /// The format of a float or of a vector of floats.
    pub const fn float_kind(self) -> Option<FloatKind> {
        if self.0 & CLASS == FLOAT { Some(FloatKind::ALL[self.payload() as usize]) } else { None }
    }

    /// The address space of a pointer or of a vector of pointers.
    pub const fn address_space(self) -> Option<u32> {
        if self.0 & CLASS == POINTER { Some(self.payload()) } else { None }
    }

    const fn index(self) -> usize {
        (self.0 >> 4) as usize
    }
}

/// Spells the types that need no table; [`Types::display`] spells all.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            TypeKind::Void => f.write_str("void"),
            TypeKind::Label => f.write_str("label"),
            TypeKind::Metadata => f.write_str("metadata"),
            TypeKind::Token => f.write_str("token"),
            TypeKind::Int(bits) => write!(f, "i{bits}"),
            TypeKind::Float(kind) => f.write_str(kind.name()),
            TypeKind::Pointer(0) => f.write_str("ptr"),
            TypeKind::Pointer(space) => write!(f, "ptr addrspace({space})"),
            TypeKind::Vector(element, lanes) => write!(f, "<{lanes} x {element}>"),
            TypeKind::Aggregate => f.write_str("an aggregate"),
            TypeKind::Function => f.write_str("a function type"),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// An array or a struct. Structs are told apart by shape alone: a name is only a label for printing.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Aggregate {
    Array { element: Type, count: u64 },
    Struct { fields: Box<[Type]>, packed: bool },
}

impl Aggregate {
    pub fn len(&self) -> u64 {
        match self {
            Self::Array { count, .. } => *count,
            Self::Struct { fields, .. } => fields.len() as u64,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn member(&self, index: u64) -> Option<Type> {
        match self {
            Self::Array { element, count } => (index < *count).then_some(*element),
            Self::Struct { fields, .. } => fields.get(usize::try_from(index).ok()?).copied(),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = Type> {
        (0..self.len()).map_while(|index| self.member(index))
    }
}

/// What a function takes and returns.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Signature {
    pub result: Type,
    pub params: Box<[Type]>,
    pub variadic: bool,
}

/// An interned aggregate, with what is worked out once when it is made.
#[derive(Clone, Debug)]
struct Entry {
    aggregate: Aggregate,
    name: Option<Box<str>>,
    depth: u32,
    size: u64,
    align: crate::Align,
    /// Of each field of a struct.
    offsets: Box<[u64]>,
}

/// A module's aggregate and function types, and the data layout that gives every type its size.
#[derive(Clone, Debug)]
pub struct Types {
    layout: crate::DataLayout,
    aggregates: Vec<Entry>,
    aggregate_ids: FxHashMap<Aggregate, Type>,
    signatures: Vec<Signature>,
    signature_ids: FxHashMap<Signature, Type>,
}

mod table;
