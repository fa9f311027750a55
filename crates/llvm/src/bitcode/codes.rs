//! The numbers of blocks and records, and of the operators and flags that instructions and constants share.

use warpsmith_ir::{Align, BinaryOp, CastOp, Error, Flags, FloatPredicate, IntPredicate, Result, Type};

use super::malformed;
use crate::spelling::{binary_flags, cast_flags};

macro_rules! codes {
    ($($(#[$doc:meta])* $group:ident { $($name:ident = $code:literal),* $(,)? })*) => {
        $($(#[$doc])* pub mod $group { $(pub const $name: u32 = $code;)* })*
    };
}

codes! {
    block {
        INFO = 0, MODULE = 8, ATTRIBUTE_LISTS = 9, ATTRIBUTE_GROUPS = 10, CONSTANTS = 11, FUNCTION = 12,
        IDENTIFICATION = 13, NAMES = 14, METADATA = 15, ATTACHMENTS = 16, TYPES = 17, BUNDLE_TAGS = 21,
        METADATA_KINDS = 22, STRING_TABLE = 23, SCOPE_NAMES = 26,
    }
    module {
        VERSION = 1, TRIPLE = 2, LAYOUT = 3, ASSEMBLY = 4, SECTION = 5, VARIABLE = 7, FUNCTION = 8, OLD_ALIAS = 9,
        COMDAT = 12, ALIAS = 14, SOURCE_NAME = 16, IFUNC = 18,
    }
    names { VALUE = 1, BLOCK = 2, FUNCTION = 3 }
    ty {
        COUNT = 1, VOID = 2, FLOAT = 3, DOUBLE = 4, LABEL = 5, OPAQUE = 6, INTEGER = 7, TYPED_POINTER = 8, HALF = 10,
        ARRAY = 11, VECTOR = 12, X86_FP80 = 13, FP128 = 14, PPC_FP128 = 15, METADATA = 16, X86_MMX = 17, STRUCT = 18,
        NAME = 19, NAMED_STRUCT = 20, FUNCTION = 21, TOKEN = 22, BFLOAT = 23, X86_AMX = 24, POINTER = 25, TARGET = 26,
    }
    constant {
        SET_TYPE = 1, NULL = 2, UNDEF = 3, INTEGER = 4, WIDE_INTEGER = 5, FLOAT = 6, AGGREGATE = 7, STRING = 8,
        C_STRING = 9, BINARY = 10, CAST = 11, OLD_ADDRESS = 12, SELECT = 13, EXTRACT_ELEMENT = 14, INSERT_ELEMENT = 15,
        SHUFFLE = 16, COMPARE = 17, ASM_1 = 18, RESIZING_SHUFFLE = 19, OLD_INBOUNDS_ADDRESS = 20, BLOCK_ADDRESS = 21,
        DATA = 22, ASM_2 = 23, OLD_RANGED_ADDRESS = 24, UNARY = 25, POISON = 26, LOCAL_EQUIVALENT = 27, ASM_3 = 28,
        NO_CFI = 29, ASM = 30, RANGED_ADDRESS = 31, ADDRESS = 32,
    }
    metadata {
        OLD_STRING = 1, VALUE = 2, TUPLE = 3, NAME = 4, DISTINCT_TUPLE = 5, KIND = 6, LOCATION = 7, NAMED = 10,
        ATTACHMENT = 11, FILE = 16, UNIT = 20, SUBPROGRAM = 21, BLOCK = 22, BLOCK_FILE = 23, EXPRESSION = 29,
        STRINGS = 35,
        SYMBOL_ATTACHMENT = 36, INDEX_OFFSET = 38, INDEX = 39,
    }
    function {
        BLOCK_COUNT = 1, BINARY = 2, CAST = 3, EXTRACT_ELEMENT = 6, INSERT_ELEMENT = 7, SHUFFLE = 8, OLD_COMPARE = 9,
        RETURN = 10, BRANCH = 11, SWITCH = 12, INVOKE = 13, UNREACHABLE = 15, PHI = 16, ALLOCA = 19, LOAD = 20,
        VA_ARG = 23, EXTRACT_VALUE = 26, INSERT_VALUE = 27, COMPARE = 28, SELECT = 29, INDIRECT_BRANCH = 31,
        SAME_LOCATION = 33, CALL = 34, LOCATION = 35, FENCE = 36, OLD_ATOMIC_UPDATE = 38, RESUME = 39,
        OLD_LANDING_PAD = 40, ATOMIC_LOAD = 41, ADDRESS = 43, STORE = 44, ATOMIC_STORE = 45, COMPARE_EXCHANGE = 46,
        LANDING_PAD = 47, FIRST_FUNCLET = 48, LAST_FUNCLET = 52, BUNDLE = 55, UNARY = 56, CALL_BRANCH = 57, FREEZE = 58,
        ATOMIC_UPDATE = 59, BLOCK_ADDRESS_USERS = 60, DEBUG_VALUE = 61, DEBUG_DECLARE = 62, DEBUG_SIMPLE_VALUE = 64,
        LAST_DEBUG_RECORD = 66,
    }
    /// The bits of a call's second field, beside its convention.
    call { TAIL = 1, MUST_TAIL = 0x4000, HAS_TYPE = 0x8000, HAS_MATH_FLAGS = 0x20000 }
    /// The records, the place of a function's own group, and the kinds that have an argument.
    attribute {
        LIST = 2, GROUP = 3, ON_FUNCTION = 0xFFFF_FFFF, ALIGN = 1, BY_VAL = 3, STACK_ALIGN = 25, STRUCT_RET = 29,
        DEREFERENCEABLE = 41, DEREFERENCEABLE_OR_NULL = 42, BY_REF = 69, ELEMENT_TYPE = 77, MEMORY = 86, NO_FP_CLASS = 87,
        RANGE = 92, PAST_MARKERS = 101, CAPTURES = 102, DENORMAL_MODES = 106,
    }
    attribute_form { PLAIN = 0, NUMERIC = 1, KEY = 3, KEY_AND_VALUE = 4, UNTYPED = 5, TYPED = 6, RANGE = 7, RANGES = 8 }
}

/// The member of an enum that is listed in the order of its numbers in bitcode.
#[inline]
pub fn numbered<T: Copy>(all: &[T], number: u64, what: &str) -> Result<T> {
    let found = usize::try_from(number).ok().and_then(|index| all.get(index));
    found.copied().ok_or_else(|| unknown(what, number))
}

#[cold]
#[inline(never)]
pub fn unknown(what: &str, number: u64) -> Error {
    malformed(format_args!("{what} {number} is not known"))
}

/// The sign is in the lowest bit, and minus zero is the most negative number.
#[inline]
pub fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 1 => -((field >> 1) as i64),
        _ => (field >> 1) as i64,
    }
}

/// Zero for none, or else one more than the logarithm.
#[inline]
pub fn alignment(field: u64) -> Result<Option<Align>> {
    field.checked_sub(1).map(|log2| Align::from_log2(log2).ok_or_else(|| unknown("alignment", field))).transpose()
}

/// Integers and floats share numbers, so the operands' type decides.
#[inline]
pub fn binary(number: u64, flags: u64, ty: Type) -> Result<(BinaryOp, Flags)> {
    if ty.element().is_float() {
        let op = match number {
            0 => BinaryOp::FAdd,
            1 => BinaryOp::FSub,
            2 => BinaryOp::FMul,
            4 => BinaryOp::FDiv,
            6 => BinaryOp::FRem,
            _ => return Err(unknown("the operator on floats", number)),
        };
        return Ok((op, math_flags(flags)));
    }
    let op = numbered(&BinaryOp::ALL[..BinaryOp::FAdd as usize], number, "operator")?;
    Ok((op, integer_flags(flags) & binary_flags(op)))
}

#[inline]
pub fn cast(number: u64, flags: u64) -> Result<(CastOp, Flags)> {
    const POINTER_TO_ADDRESS: u64 = 13;
    let op = if number == POINTER_TO_ADDRESS { CastOp::PtrToInt } else { numbered(CastOp::ALL, number, "cast")? };
    let allowed = cast_flags(op);
    Ok((op, if allowed == Flags::FAST { math_flags(flags) } else { integer_flags(flags) & allowed }))
}

pub enum Predicate {
    Int(IntPredicate),
    Float(FloatPredicate),
}

#[inline]
pub fn predicate(number: u64) -> Result<Predicate> {
    match number.checked_sub(32) {
        Some(number) => numbered(IntPredicate::ALL, number, "integer predicate").map(Predicate::Int),
        None => numbered(FloatPredicate::ALL, number, "float predicate").map(Predicate::Float),
    }
}

/// The flags whose bits are set in `field`, listed from bit 0 up.
#[inline]
pub fn flags<const N: usize>(field: u64, meanings: [Flags; N]) -> Flags {
    let set = meanings.into_iter().enumerate().filter(|(bit, _)| field >> bit & 1 == 1);
    set.fold(Flags::empty(), |flags, (_, flag)| flags | flag)
}

/// All that the two bits can mean. An operator allows only one meaning of each.
#[inline]
fn integer_flags(field: u64) -> Flags {
    flags(field, [Flags::NUW | Flags::EXACT | Flags::DISJOINT | Flags::NNEG, Flags::NSW])
}

#[inline]
pub fn math_flags(field: u64) -> Flags {
    flags(
        field,
        [Flags::FAST, Flags::NNAN, Flags::NINF, Flags::NSZ, Flags::ARCP, Flags::CONTRACT, Flags::AFN, Flags::REASSOC],
    )
}

#[inline]
pub fn address_flags(field: u64) -> Flags {
    flags(field, [Flags::INBOUNDS | Flags::NUSW, Flags::NUSW, Flags::NUW])
}

/// The name in text of an attribute without an argument; empty for one that means nothing on a GPU.
#[rustfmt::skip]
pub fn marker_name(kind: u32) -> &'static str {
    match kind {
        2 => "alwaysinline", 4 => "inlinehint", 5 => "inreg", 6 => "minsize", 7 => "naked", 9 => "noalias",
        10 => "nobuiltin", 11 => "nocapture", 12 => "noduplicate", 14 => "noinline", 17 => "noreturn",
        18 => "nounwind", 19 => "optsize", 20 => "readnone", 21 => "readonly", 22 => "returned", 24 => "signext",
        34 => "zeroext", 35 => "builtin", 36 => "cold", 37 => "optnone", 39 => "nonnull", 43 => "convergent",
        45 => "argmemonly", 48 => "norecurse", 49 => "inaccessiblememonly", 50 => "inaccessiblemem_or_argmemonly",
        52 => "writeonly", 53 => "speculatable", 54 => "strictfp", 60 => "immarg", 61 => "willreturn", 62 => "nofree",
        63 => "nosync", 66 => "nomerge", 67 => "null_pointer_is_valid", 68 => "noundef", 70 => "mustprogress",
        71 => "nocallback", 72 => "hot", 89 => "writable", 91 => "dead_on_unwind", 100 => "nodivergencesource",
        _ => "",
    }
}

/// The fields that all kinds of symbol have, each at its own place in the record. Zero is the default of each.
#[derive(Default)]
pub struct SymbolFields {
    pub linkage: u64,
    pub visibility: u64,
    pub unnamed_addr: u64,
    pub dso_local: u64,
    pub space: u64,
    pub align: u64,
    pub section: u64,
    pub comdat: u64,
}
