//! How arguments and results are passed, after NVIDIA's "PTX Writer's Guide to Interoperability".
//!
//! Scalars of up to 64 bits go in `.param` variables of their own width, which between functions is at least 32 bits.
//! Everything else goes in a byte array that holds its image in memory.

use warpsmith_ir::{Align, AttrSet, Attributes, Module, Pointee, Signature, Symbol, Type, Types, limits};

/// The `.param` variable of one argument or result.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Slot {
    Scalar { bits: u32 },
    Bytes { size: u64, align: Align },
}

/// The highest alignment that a `.param` variable can have, unless it is a kernel's.
const MOST_ALIGNED: Align = Align::covering(128);

impl Slot {
    fn new(types: &Types, ty: Type, attributes: &AttrSet, kernel: bool) -> Self {
        let by_value = attributes.pointee(Pointee::ByVal);
        let bits = types.lane_bits(ty);
        if by_value.is_none() && ty.is_scalar() && bits <= 64 && !matches!(ty, Type::F16 | Type::BF16) {
            return Self::Scalar { bits: bits.next_power_of_two().max(if kernel { 8 } else { 32 }) };
        }
        let natural = types.align(by_value.unwrap_or(ty)).min(MOST_ALIGNED);
        let declared = attributes.stack_align().unwrap_or(natural);
        let align = by_value.and(attributes.align()).map_or(declared, |align| align.max(declared));
        let align = if kernel { align } else { align.min(MOST_ALIGNED) };
        // PTX has no empty arrays.
        Self::Bytes { size: types.size(by_value.unwrap_or(ty)).max(1), align }
    }

    pub fn size(self) -> u64 {
        match self {
            Self::Scalar { bits } => u64::from(bits / 8),
            Self::Bytes { size, .. } => size,
        }
    }

    pub fn align(self) -> Align {
        match self {
            Self::Scalar { .. } => Align::covering(self.size()),
            Self::Bytes { align, .. } => align,
        }
    }
}

/// The slots of a function, as both its callers and its body must declare them.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Interface {
    pub result: Option<Slot>,
    pub params: Vec<Slot>,
}

impl Interface {
    pub fn new(types: &Types, ty: Type, attributes: &Attributes, kernel: bool) -> Self {
        let Signature { result, params, .. } = types.signature(ty);
        let has_result = *result != Type::VOID && types.size(*result) > 0;
        Self {
            result: has_result.then(|| Slot::new(types, *result, &attributes.result, kernel)),
            params: params
                .iter()
                .enumerate()
                .map(|(index, &ty)| Slot::new(types, ty, attributes.param(index), kernel))
                .collect(),
        }
    }

    pub fn of(module: &Module, function: Symbol) -> Self {
        let prototype = module.prototype(function);
        Self::new(&module.types, prototype.ty, &prototype.attributes, prototype.is_kernel())
    }

    /// The bytes that a launch passes to a kernel.
    pub fn param_bytes(&self) -> u64 {
        self.params.iter().fold(0, |end, slot| (slot.align().round_up(end) + slot.size()).min(limits::TYPE_BYTES))
    }
}
