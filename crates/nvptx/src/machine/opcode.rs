//! PTX's operations and their modifiers. Each keyword is spelled as it stands in an instruction.

use warpsmith_ir::{FloatKind, FloatPredicate, IntPredicate, Type, keywords};

use super::{Class, TemplateId};
use crate::space::Space;

keywords! {
    /// How an instruction reads its operands.
    pub enum Ty {
        B8 = ".b8", B16 = ".b16", B32 = ".b32", B64 = ".b64", B128 = ".b128",
        U8 = ".u8", U16 = ".u16", U32 = ".u32", U64 = ".u64",
        S8 = ".s8", S16 = ".s16", S32 = ".s32", S64 = ".s64",
        U16x2 = ".u16x2", S16x2 = ".s16x2",
        F16 = ".f16", F16x2 = ".f16x2", BF16 = ".bf16", BF16x2 = ".bf16x2", F32 = ".f32", F32x2 = ".f32x2", F64 = ".f64",
        Pred = ".pred",
    }
}

impl Ty {
    /// `first`'s sibling of this width, which is a power of two from 8 up.
    fn sized(first: Self, bits: u32) -> Self {
        Self::ALL[first as usize + bits.trailing_zeros() as usize - 3]
    }

    pub fn untyped(bits: u32) -> Self {
        Self::sized(Self::B8, bits)
    }

    pub fn int(bits: u32, signed: bool) -> Self {
        Self::sized(if signed { Self::S8 } else { Self::U8 }, bits)
    }

    /// A whole register, untyped.
    pub fn bits(class: Class) -> Self {
        if class == Class::Pred { Self::Pred } else { Self::untyped(class.bits()) }
    }

    /// A float, or a packed pair of them.
    pub fn float(ty: Type) -> Self {
        match (ty.float_kind(), ty.is_vector()) {
            (Some(FloatKind::Half), false) => Self::F16,
            (Some(FloatKind::Half), true) => Self::F16x2,
            (Some(FloatKind::BFloat), false) => Self::BF16,
            (Some(FloatKind::BFloat), true) => Self::BF16x2,
            (Some(FloatKind::Single), false) => Self::F32,
            (Some(FloatKind::Single), true) => Self::F32x2,
            (Some(FloatKind::Double), false) => Self::F64,
            _ => unreachable!("no instruction computes on {ty}"),
        }
    }
}

keywords! {
    /// The operations that compute registers from registers.
    pub enum Mnemonic {
        Mov = "mov", Selp = "selp",
        Add = "add", Sub = "sub", Mul = "mul", Div = "div", Rem = "rem", Abs = "abs", Neg = "neg",
        MulLo = "mul.lo", MulHi = "mul.hi", MulWide = "mul.wide", MadLo = "mad.lo", MadWide = "mad.wide",
        Min = "min", Max = "max", MinNan = "min.NaN", MaxNan = "max.NaN",
        And = "and", Or = "or", Xor = "xor", Not = "not", Shl = "shl", Shr = "shr",
        FunnelLeft = "shf.l.wrap", FunnelRight = "shf.r.wrap",
        Popc = "popc", Clz = "clz", Brev = "brev", Bfe = "bfe", Bfi = "bfi", Prmt = "prmt",
        Fma = "fma", Rcp = "rcp", Sqrt = "sqrt", Rsqrt = "rsqrt", CopySign = "copysign",
        Sin = "sin", Cos = "cos", Ex2 = "ex2", Lg2 = "lg2", Tanh = "tanh",
    }
}

keywords! {
    pub enum Rounding {
        /// On a float add or multiply, this lets ptxas fuse them.
        Unstated = "",
        Nearest = ".rn",
        Approximate = ".approx",
        FullRange = ".full",
        IntegerNearest = ".rni",
        IntegerTowardZero = ".rzi",
        IntegerDown = ".rmi",
        IntegerUp = ".rpi",
    }
}

keywords! {
    /// The comparisons of `setp`, in the order of [`FloatPredicate`] without its constants.
    pub enum Comparison {
        Eq = ".eq", Gt = ".gt", Ge = ".ge", Lt = ".lt", Le = ".le", Ne = ".ne", Num = ".num",
        Nan = ".nan", Equ = ".equ", Gtu = ".gtu", Geu = ".geu", Ltu = ".ltu", Leu = ".leu", Neu = ".neu",
    }
}

impl From<FloatPredicate> for Comparison {
    fn from(pred: FloatPredicate) -> Self {
        Self::ALL[pred as usize - 1]
    }
}

impl From<IntPredicate> for Comparison {
    fn from(pred: IntPredicate) -> Self {
        [Self::Eq, Self::Ne, Self::Gt, Self::Ge, Self::Lt, Self::Le][pred.unsigned() as usize]
    }
}

keywords! {
    /// What a memory operation promises to other threads.
    pub enum Semantics {
        Weak = "", Volatile = ".volatile", Relaxed = ".relaxed", Acquire = ".acquire", Release = ".release",
        AcqRel = ".acq_rel", SeqCst = ".sc",
    }
}

keywords! {
    pub enum ThreadScope {
        Unstated = "", Block = ".cta", Cluster = ".cluster", Device = ".gpu", System = ".sys",
    }
}

keywords! {
    pub enum AtomicOp {
        Exch = ".exch", Cas = ".cas", Add = ".add", AddNoFlush = ".add.noftz", And = ".and", Or = ".or", Xor = ".xor",
        Min = ".min", Max = ".max", Inc = ".inc", Dec = ".dec",
    }
}

/// The modifiers of a memory operation. Its address is two operands: a base, and an offset.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Memory {
    pub space: Space,
    pub semantics: Semantics,
    pub scope: ThreadScope,
    /// Through the read-only cache: `ld.global.nc`.
    pub non_coherent: bool,
    pub ty: Ty,
}

impl Memory {
    pub fn plain(space: Space, ty: Ty) -> Self {
        Self { space, semantics: Semantics::Weak, scope: ThreadScope::Unstated, non_coherent: false, ty }
    }
}

keywords! {
    /// The instructions that are one word.
    pub enum Word {
        Ret = "ret", Exit = "exit", Trap = "trap", Breakpoint = "brkpt",
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Opcode {
    Compute {
        op: Mnemonic,
        rounding: Rounding,
        ftz: bool,
        ty: Ty,
    },
    Setp {
        comparison: Comparison,
        ftz: bool,
        ty: Ty,
    },
    Cvt {
        rounding: Rounding,
        ftz: bool,
        to: Ty,
        from: Ty,
    },
    /// From a state space to generic, or with `inward` the other way.
    Cvta {
        space: Space,
        inward: bool,
        ty: Ty,
    },
    IsSpace(Space),
    /// `mov` of several narrow registers into one, lowest first.
    Pack(Ty),
    Unpack(Ty),

    /// Several results make it a vector load.
    Load(Memory),
    /// The address, then one value or several.
    Store(Memory),
    Atom(AtomicOp, Memory),
    Fence(Semantics, ThreadScope),
    /// The fence of processors before sm_70.
    Membar(ThreadScope),
    Alloca(Ty),
    StackSave(Ty),
    StackRestore(Ty),

    /// An intrinsic or inline assembly. `removable` says that it has no effect but its results.
    Template {
        id: TemplateId,
        removable: bool,
        one_statement: bool,
    },
    /// Opens the scope that declares the `.param` variables of this call of the function.
    BeginCall(u32),
    Call(u32),
    EndCall,

    Phi,
    Bra,
    /// The index, then the table of labels.
    BraIndexed,
    Word(Word),
}

impl Opcode {
    pub fn plain(op: Mnemonic, ty: Ty) -> Self {
        Self::Compute { op, rounding: Rounding::Unstated, ftz: false, ty }
    }

    pub fn convert(to: Ty, from: Ty) -> Self {
        Self::Cvt { rounding: Rounding::Unstated, ftz: false, to, from }
    }

    /// Whether it can go when its results are not used.
    pub fn is_removable(self) -> bool {
        match self {
            Self::Compute { .. } | Self::Setp { .. } | Self::Cvt { .. } | Self::Cvta { .. } | Self::IsSpace(_) => true,
            Self::Pack(_) | Self::Unpack(_) | Self::StackSave(_) | Self::Phi => true,
            Self::Load(memory) => memory.semantics == Semantics::Weak,
            Self::Template { removable, .. } => removable,
            _ => false,
        }
    }

    pub fn leaves_block(self) -> bool {
        self.is_branch() || matches!(self, Self::Word(Word::Ret | Word::Exit))
    }

    pub fn is_branch(self) -> bool {
        matches!(self, Self::Bra | Self::BraIndexed)
    }
}
