//! A module's constants: initializers, and what metadata mentions.
//!
//! Functions keep their own constants among their values, so that passes make them without touching the module.

use crate::{BinaryOp, CastOp, Const, Symbol, Type};

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstKind,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum ConstKind {
    /// An integer or float of at most 64 bits, zero-extended; or a null pointer.
    Scalar(u64),
    /// A wider integer or float, lowest word first, with one word for each 32 bits or part of them.
    Wide(Box<[u32]>),
    /// A vector or aggregate of zeros.
    Zero,
    Undef,
    Poison,
    /// An array or vector of 8-, 16-, 32- or 64-bit numbers, as its little-endian bytes.
    Data(Box<[u8]>),
    /// Any other vector or aggregate.
    Aggregate(Box<[Const]>),
    Symbol(Symbol),
    Cast(CastOp, Const),
    /// A pointer and a byte offset.
    PtrAdd(Const, i64),
    Binary(BinaryOp, [Const; 2]),
}

impl ConstKind {
    /// The constants that this one is made of.
    pub fn parts(&self) -> &[Const] {
        match self {
            Self::Aggregate(parts) => parts,
            Self::Cast(_, part) | Self::PtrAdd(part, _) => std::slice::from_ref(part),
            Self::Binary(_, parts) => parts,
            _ => &[],
        }
    }
}
