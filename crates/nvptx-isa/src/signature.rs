//! What an intrinsic takes and returns, and the check of a call against that.

use std::fmt;

use warpsmith_ir::Type;

use crate::name::Word;
use crate::space;

/// The modifier by which an instruction reaches what a pointer of this type points to.
pub(crate) fn space_modifier(pointer: Type) -> Word {
    match pointer.address_space() {
        Some(space::GLOBAL) => ".global",
        Some(space::SHARED) => ".shared",
        Some(space::CONST) => ".const",
        Some(space::LOCAL) => ".local",
        Some(space::SHARED_CLUSTER) => ".shared::cluster",
        Some(space::PARAM) => ".param",
        _ => "",
    }
}

/// What may stand as one result or argument.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Slot {
    Exactly(Type),
    OneOf(&'static [Type]),
    /// A pointer into one of these address spaces.
    Pointer(&'static [u32]),
    /// Any type: the intrinsic judges it when it is spelled.
    Any,
    /// The type of the first result.
    LikeResult,
    /// A constant in this inclusive range.
    Immediate {
        ty: Type,
        least: u32,
        most: u32,
    },
}

pub(crate) const I1: Slot = Slot::Exactly(Type::I1);
pub(crate) const I16: Slot = Slot::Exactly(Type::I16);
pub(crate) const I32: Slot = Slot::Exactly(Type::I32);
pub(crate) const I64: Slot = Slot::Exactly(Type::I64);
pub(crate) const F16: Slot = Slot::Exactly(Type::F16);
pub(crate) const BF16: Slot = Slot::Exactly(Type::BF16);
pub(crate) const F32: Slot = Slot::Exactly(Type::F32);
pub(crate) const F64: Slot = Slot::Exactly(Type::F64);
pub(crate) const F16X2: Slot = Slot::Exactly(Type::V2F16);
pub(crate) const BF16X2: Slot = Slot::Exactly(Type::V2BF16);
pub(crate) const GENERIC: Slot = Slot::Exactly(Type::pointer(space::GENERIC));
pub(crate) const GLOBAL: Slot = Slot::Exactly(Type::pointer(space::GLOBAL));
pub(crate) const SHARED: Slot = Slot::Exactly(Type::pointer(space::SHARED));
pub(crate) const LOCAL: Slot = Slot::Exactly(Type::pointer(space::LOCAL));
pub(crate) const TENSOR: Slot = Slot::Exactly(Type::pointer(space::TENSOR));
/// A block's own shared memory lies within its cluster's window, so its addresses serve too.
pub(crate) const CLUSTER: Slot = Slot::Pointer(&[space::SHARED_CLUSTER, space::SHARED]);
/// A constant `i1` that switches a modifier on.
pub(crate) const FLAG: Slot = Slot::immediate(Type::I1, 0, 1);

impl Slot {
    pub const fn immediate(ty: Type, least: u32, most: u32) -> Self {
        Self::Immediate { ty, least, most }
    }

    /// A constant `i32` that picks one of `count` things.
    pub const fn selector(count: usize) -> Self {
        Self::immediate(Type::I32, 0, count as u32 - 1)
    }

    fn admits(self, ty: Type, results: &[Type]) -> bool {
        match self {
            Self::Exactly(expected) | Self::Immediate { ty: expected, .. } => ty == expected,
            Self::OneOf(types) => types.contains(&ty),
            Self::Pointer(spaces) => spaces.iter().any(|&space| ty == Type::pointer(space)),
            Self::Any => true,
            Self::LikeResult => results.first() == Some(&ty),
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exactly(ty) | Self::Immediate { ty, .. } => write!(f, "{ty}"),
            Self::OneOf(types) => f.write_str(&join(types, " or ")),
            Self::Pointer(spaces) => f.write_str(&join(spaces.iter().map(|&space| Type::pointer(space)), " or ")),
            Self::Any => f.write_str("any type"),
            Self::LikeResult => f.write_str("the result's type"),
        }
    }
}

fn join(items: impl IntoIterator<Item: fmt::Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub results: Vec<Slot>,
    pub params: Vec<Slot>,
}

impl Signature {
    /// Whether the intrinsic's name goes on to spell out some of its types.
    pub fn is_overloaded(&self) -> bool {
        let is_open = |slot: &Slot| matches!(slot, Slot::OneOf(_) | Slot::Pointer(_) | Slot::Any);
        self.results.iter().chain(&self.params).any(is_open)
    }

    /// Checks the types of a call, and that its immediates are present and in range.
    pub fn check(&self, results: &[Type], arguments: &[Argument]) -> Result<(), String> {
        if results.len() != self.results.len()
            || self.results.iter().zip(results).any(|(s, &ty)| !s.admits(ty, results))
        {
            return Err(format!(
                "expected it to return ({}), not ({})",
                join(&self.results, ", "),
                join(results, ", ")
            ));
        }
        if arguments.len() != self.params.len() {
            let found = join(arguments.iter().map(|argument| argument.ty), ", ");
            return Err(format!("expected it to take ({}), not ({found})", join(&self.params, ", ")));
        }
        for (position, (slot, argument)) in (1..).zip(self.params.iter().zip(arguments)) {
            if !slot.admits(argument.ty, results) {
                return Err(format!("expected argument {position} to be {slot}, not {}", argument.ty));
            }
            let &Slot::Immediate { least, most, .. } = slot else { continue };
            let value = argument.unsigned().ok_or_else(|| format!("expected argument {position} to be a constant"))?;
            if !(u64::from(least)..=u64::from(most)).contains(&value) {
                let range = if least == most { least.to_string() } else { format!("from {least} to {most}") };
                return Err(format!("expected argument {position} to be {range}, not {value}"));
            }
        }
        Ok(())
    }
}

/// One argument of a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Argument {
    pub ty: Type,
    /// Its width, which tells 32-bit pointers from 64-bit ones.
    pub bits: u32,
    /// Its value, where the intrinsic [takes an immediate](crate::Intrinsic::is_immediate) and the call passes a constant.
    pub constant: Option<u64>,
}
