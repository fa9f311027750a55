//! The operations of an ALU bundle, as one table. Names are llc's.

use crate::processor::{Generation, Processor};

/// Registers 124 to 127 are the driver's temporaries within a clause.
pub const REGISTERS: u32 = 124;
/// An ALU clause has this many 64-bit words, for operations and pairs of literals.
pub const CLAUSE_WORDS: usize = 128;
/// A clause can lock two windows of the constant cache, of this many words each.
pub const CACHE_WINDOW: u32 = 128;

/// Where an operation can run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Any,
    /// Any of the slots x, y, z and w.
    Vector,
    /// The trans slot, a bundle's fifth.
    Trans,
    /// All of the first so many slots at once, which is how Cayman does without a trans slot.
    Spread(u8),
}

/// What else the passes need to know of an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Integer,
    /// An integer operation whose first two operands can change places.
    Commutative,
    /// Its sources can be negated, and with at most two of them made absolute.
    Float,
    /// Decides which lanes go on.
    Test,
    /// Works on the local data share.
    Lds,
    /// Has an effect other than its result.
    Special,
}

struct Row {
    name: &'static str,
    class: Class,
    unit: Unit,
    sources: u8,
    code: u16,
    /// Before Evergreen; [`NONE`] if there was no such operation.
    old_code: u16,
}

const NONE: u16 = u16::MAX;

macro_rules! operations {
    ($($class:ident, $unit:ident, $sources:literal { $($op:ident = $name:literal $code:literal $old:tt,)* })*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum AluOp { $($($op,)*)* }

        const ROWS: &[Row] = &[$($(
            Row { name: $name, class: Class::$class, unit: Unit::$unit, sources: $sources, code: $code, old_code: $old },
        )*)*];
    };
}

operations! {
    Float, Any, 1 {
        Fract = "FRACT" 0x10 0x10, Trunc = "TRUNC" 0x11 0x11, Ceil = "CEIL" 0x12 0x12,
        RoundEven = "RNDNE" 0x13 0x13, Floor = "FLOOR" 0x14 0x14,
    }
    Float, Any, 2 {
        FAdd = "ADD" 0x00 0x00, FMul = "MUL_IEEE" 0x02 0x02, FMax = "MAX_DX10" 0x05 0x05, FMin = "MIN_DX10" 0x06 0x06,
        FEq = "SETE_DX10" 0x0C 0x0C, FGt = "SETGT_DX10" 0x0D 0x0D, FGe = "SETGE_DX10" 0x0E 0x0E,
        FNe = "SETNE_DX10" 0x0F 0x0F,
    }
    Float, Any, 3 { FMulAdd = "MULADD_IEEE" 0x18 0x14, }
    Float, Vector, 1 { FloatToInt = "FLT_TO_INT" 0x50 0x6B, FloatToHalf = "FLT32_TO_FLT16" 0xA2 NONE, }
    Float, Vector, 2 { Dot = "DOT4" 0xBE 0x50, Cube = "CUBE" 0xC0 0x52, }
    Float, Vector, 3 { Fma = "FMA" 0x07 NONE, }
    Float, Trans, 1 {
        Exp2 = "EXP_IEEE" 0x81 0x61, Log2 = "LOG_IEEE" 0x83 0x63, Reciprocal = "RECIP_IEEE" 0x86 0x66,
        InverseSqrtClamped = "RECIPSQRT_CLAMPED" 0x87 0x67, InverseSqrt = "RECIPSQRT_IEEE" 0x89 0x69,
        Sqrt = "SQRT_IEEE" 0x8A 0x6A, Sin = "SIN" 0x8D 0x6E, Cos = "COS" 0x8E 0x6F,
        FloatToUint = "FLT_TO_UINT" 0x9A 0x79,
    }

    Integer, Any, 1 { Move = "MOV" 0x19 0x19, Not = "NOT_INT" 0x33 0x33, Reverse = "BFREV_INT" 0x51 NONE, }
    Integer, Any, 2 {
        AShr = "ASHR" 0x15 0x70, LShr = "LSHR" 0x16 0x71, Shl = "LSHL" 0x17 0x72, Sub = "SUB_INT" 0x35 0x35,
        SGt = "SETGT_INT" 0x3B 0x3B, SGe = "SETGE_INT" 0x3C 0x3C,
        UGt = "SETGT_UINT" 0x3E 0x3E, UGe = "SETGE_UINT" 0x3F 0x3F,
    }
    Commutative, Any, 2 {
        And = "AND_INT" 0x30 0x30, Or = "OR_INT" 0x31 0x31, Xor = "XOR_INT" 0x32 0x32, Add = "ADD_INT" 0x34 0x34,
        SMax = "MAX_INT" 0x36 0x36, SMin = "MIN_INT" 0x37 0x37, UMax = "MAX_UINT" 0x38 0x38,
        UMin = "MIN_UINT" 0x39 0x39, Eq = "SETE_INT" 0x3A 0x3A, Ne = "SETNE_INT" 0x3D 0x3D,
    }
    Integer, Any, 3 {
        IfZero = "CNDE_INT" 0x1C 0x1C, IfPositive = "CNDGT_INT" 0x1D 0x1D, IfNotNegative = "CNDGE_INT" 0x1E 0x1E,
    }
    Integer, Vector, 1 {
        HalfToFloat = "FLT16_TO_FLT32" 0xA3 NONE, CountOnes = "BCNT_INT" 0xAA NONE,
        LeadingZeros = "FFBH_UINT" 0xAB NONE, TrailingZeros = "FFBL_INT" 0xAC NONE,
    }
    Commutative, Vector, 2 { Mul24 = "MUL_UINT24" 0xB5 NONE, }
    Commutative, Vector, 3 { MulAdd24 = "MULADD_UINT24" 0x10 NONE, }
    Integer, Vector, 3 {
        UnsignedField = "BFE_UINT" 0x04 NONE, SignedField = "BFE_INT" 0x05 NONE, Blend = "BFI_INT" 0x06 NONE,
        Funnel = "BIT_ALIGN_INT" 0x0C NONE,
    }
    Integer, Trans, 1 {
        IntToFloat = "INT_TO_FLT" 0x9B 0x6C, UintToFloat = "UINT_TO_FLT" 0x9C 0x6D,
    }
    Commutative, Trans, 2 {
        Mul = "MULLO_INT" 0x8F 0x73, SMulHigh = "MULHI_INT" 0x90 0x74, UMulHigh = "MULHI" 0x92 0x76,
    }

    Test, Any, 2 {
        TestUGt = "PRED_SETGT_UINT" 0x1E 0x1E, TestUGe = "PRED_SETGE_UINT" 0x1F 0x1F,
        TestFEq = "PRED_SETE" 0x20 0x20, TestFGt = "PRED_SETGT" 0x21 0x21, TestFGe = "PRED_SETGE" 0x22 0x22,
        TestFNe = "PRED_SETNE" 0x23 0x23, TestEq = "PRED_SETE_INT" 0x42 0x42, TestSGt = "PRED_SETGT_INT" 0x43 0x43,
        TestSGe = "PRED_SETGE_INT" 0x44 0x44, TestNe = "PRED_SETNE_INT" 0x45 0x45,
    }
    Special, Vector, 0 { Barrier = "GROUP_BARRIER" 0x54 NONE, }
    Special, Vector, 1 { SetIndex = "MOVA_INT" 0xCC NONE, }
    Special, Any, 2 { KillIfGreater = "KILLGT" 0x2D 0x2D, }

    Lds, Vector, 1 {
        LdsRead = "LDS_READ" 0x12 NONE, LdsReadByte = "LDS_UBYTE_READ" 0x17 NONE,
        LdsReadShort = "LDS_USHORT_READ" 0x19 NONE,
    }
    Lds, Vector, 2 {
        LdsAdd = "LDS_ADD" 0x00 NONE, LdsSub = "LDS_SUB" 0x01 NONE, LdsIncrement = "LDS_INC" 0x03 NONE,
        LdsDecrement = "LDS_DEC" 0x04 NONE, LdsSMin = "LDS_MIN_INT" 0x05 NONE, LdsSMax = "LDS_MAX_INT" 0x06 NONE,
        LdsUMin = "LDS_MIN_UINT" 0x07 NONE, LdsUMax = "LDS_MAX_UINT" 0x08 NONE, LdsAnd = "LDS_AND" 0x09 NONE,
        LdsOr = "LDS_OR" 0x0A NONE, LdsXor = "LDS_XOR" 0x0B NONE, LdsWrite = "LDS_WRITE" 0x0D NONE,
        LdsWriteByte = "LDS_BYTE_WRITE" 0x12 NONE, LdsWriteShort = "LDS_SHORT_WRITE" 0x13 NONE,
    }
    Lds, Vector, 3 { LdsCompareSwap = "LDS_CMPST" 0x10 NONE, }
}

/// Added to the code of an LDS operation or a write, this asks for the old value.
pub const RETURNING: u32 = 0x20;

impl AluOp {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn class(self) -> Class {
        self.row().class
    }

    pub fn sources(self) -> usize {
        self.row().sources.into()
    }

    /// Whether it does nothing but give a result.
    pub fn is_pure(self) -> bool {
        matches!(self.class(), Class::Integer | Class::Commutative | Class::Float)
    }

    /// The form with three sources has no room for a write mask, or for absolute values.
    pub fn is_ternary(self) -> bool {
        self.sources() == 3
    }

    pub fn exists_on(self, processor: Processor) -> bool {
        match self {
            Self::Fma => processor.has_fma(),
            _ => processor.has_compute() || self.row().old_code != NONE,
        }
    }

    pub fn code(self, processor: Processor) -> u32 {
        if processor.has_compute() { self.row().code } else { self.row().old_code }.into()
    }

    pub fn unit(self, processor: Processor) -> Unit {
        use AluOp::*;
        use Generation::*;
        match (processor.generation, self, self.row().unit) {
            (R600, AShr | LShr | Shl, _) | (R600 | R700, FloatToInt, _) => Unit::Trans,
            (Cayman, FloatToUint | IntToFloat | UintToFloat, _) | (Cayman, _, Unit::Any) => Unit::Vector,
            (Cayman, Mul | SMulHigh | UMulHigh, _) => Unit::Spread(4),
            (Cayman, _, Unit::Trans) => Unit::Spread(3),
            (_, _, unit) => unit,
        }
    }

    /// For a comparison, the one that holds when it does not, and whether the operands then change places.
    pub fn inverse(self) -> Option<(Self, bool)> {
        use AluOp::*;
        const PAIRS: [(AluOp, AluOp, bool); 8] = [
            (Eq, Ne, false),
            (FEq, FNe, false),
            (SGt, SGe, true),
            (UGt, UGe, true),
            (TestEq, TestNe, false),
            (TestFEq, TestFNe, false),
            (TestSGt, TestSGe, true),
            (TestUGt, TestUGe, true),
        ];
        let (first, second, swaps) = PAIRS.into_iter().find(|&(first, second, _)| self == first || self == second)?;
        Some((if self == first { second } else { first }, swaps))
    }

    /// For a comparison that gives a mask, the one that steers lanes instead.
    pub fn as_test(self) -> Option<Self> {
        use AluOp::*;
        Some(match self {
            Eq => TestEq,
            Ne => TestNe,
            SGt => TestSGt,
            SGe => TestSGe,
            UGt => TestUGt,
            UGe => TestUGe,
            FEq => TestFEq,
            FNe => TestFNe,
            FGt => TestFGt,
            FGe => TestFGe,
            _ => return None,
        })
    }
}

/// What a write through a random access target does, by its code.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum WriteOp {
    StoreTyped = 1,
    /// With [`RETURNING`], an exchange.
    Store = 2,
    CompareSwap = 4,
    Add = 7,
    Sub = 8,
    SMin = 10,
    UMin = 11,
    SMax = 12,
    UMax = 13,
    And = 14,
    Or = 15,
    Xor = 16,
    /// Clears the bits of channel w, and sets those of channel x.
    MaskedOr = 17,
    Increment = 18,
    Decrement = 19,
    /// Cayman's store.
    StoreWords = 20,
}

impl WriteOp {
    pub fn name(self) -> &'static str {
        match self {
            Self::StoreTyped => "STORE_TYPED",
            Self::Store => "STORE_RAW",
            Self::CompareSwap => "ATOMIC_CMPXCHG_INT",
            Self::Add => "ATOMIC_ADD",
            Self::Sub => "ATOMIC_SUB",
            Self::SMin => "ATOMIC_MIN_INT",
            Self::UMin => "ATOMIC_MIN_UINT",
            Self::SMax => "ATOMIC_MAX_INT",
            Self::UMax => "ATOMIC_MAX_UINT",
            Self::And => "ATOMIC_AND",
            Self::Or => "ATOMIC_OR",
            Self::Xor => "ATOMIC_XOR",
            Self::MaskedOr => "MSKOR",
            Self::Increment => "ATOMIC_INC_UINT",
            Self::Decrement => "ATOMIC_DEC_UINT",
            Self::StoreWords => "STORE_DWORD",
        }
    }
}

/// What a texture fetch does.
#[derive(Debug, PartialEq, Eq)]
pub struct TextureOp {
    /// Its intrinsic, after `llvm.r600.`.
    pub intrinsic: &'static str,
    pub name: &'static str,
    pub code: u32,
}

pub const TEXTURE_OPS: &[TextureOp] = &[
    TextureOp { intrinsic: "txf", name: "TEX_LD", code: 0x03 },
    TextureOp { intrinsic: "txq", name: "TEX_GET_TEXTURE_RESINFO", code: 0x04 },
    TextureOp { intrinsic: "ddx", name: "TEX_GET_GRADIENTS_H", code: 0x07 },
    TextureOp { intrinsic: "ddy", name: "TEX_GET_GRADIENTS_V", code: 0x08 },
    TextureOp { intrinsic: "tex", name: "TEX_SAMPLE", code: 0x10 },
    TextureOp { intrinsic: "txl", name: "TEX_SAMPLE_L", code: 0x11 },
    TextureOp { intrinsic: "txb", name: "TEX_SAMPLE_LB", code: 0x12 },
    TextureOp { intrinsic: "texc", name: "TEX_SAMPLE_C", code: 0x18 },
    TextureOp { intrinsic: "txlc", name: "TEX_SAMPLE_C_L", code: 0x19 },
    TextureOp { intrinsic: "txbc", name: "TEX_SAMPLE_C_LB", code: 0x1A },
];
