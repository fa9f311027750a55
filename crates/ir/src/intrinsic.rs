//! The intrinsics that mean the same on every target, as one table.
//!
//! They are instructions, not calls, so a function pass can make one without declaring anything; the printer writes
//! the declarations. A target's own intrinsics stay calls, and its tables describe them.

use smallvec::SmallVec;

use crate::{Effects, Type, Types};

/// What an overloaded type may be. Each but `Any` admits vectors of its scalars as well.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Class {
    Int,
    Float,
    Pointer,
    Any,
}

/// A place in a signature. `T` and `U` are the overloaded types, which the name's suffixes spell in that order.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Slot {
    T,
    U,
    Is(Type),
    /// A constant of this type.
    Immediate(Type),
    /// One lane of the vector `T`.
    Lane,
    /// An `i1` for each lane of `T`.
    Bools,
    /// `{ T, Bools }`.
    Flagged,
    /// `{ T, U }`.
    Pair,
}

struct Row {
    overloads: &'static [Class],
    result: Slot,
    params: &'static [Slot],
    effects: Effects,
}

const VOID: Slot = Slot::Is(Type::VOID);
const BOOL: Slot = Slot::Is(Type::I1);
const FLAG: Slot = Slot::Immediate(Type::I1);
const NUMBER: Slot = Slot::Immediate(Type::I32);

macro_rules! intrinsics {
    ($(
        <$($class:ident),*> ($($param:expr),*) -> $result:expr $(, $($effect:ident)|+)? => {
            $($(#[$doc:meta])* $variant:ident = $name:literal,)*
        }
    )*) => {
        crate::keywords! {
            /// Each is named without its type suffixes.
            pub enum Intrinsic { $($($(#[$doc])* $variant = $name,)*)* }
        }

        impl Intrinsic {
            const fn row(self) -> &'static Row {
                use Slot::*;
                match self {
                    $($(Self::$variant)|* => const { &Row {
                        overloads: &[$(Class::$class),*],
                        result: $result,
                        params: &[$($param),*],
                        effects: Effects::empty()$($(.union(Effects::$effect))+)?,
                    } },)*
                }
            }
        }
    };
}

intrinsics! {
    <Int>(T) -> T => {
        Ctpop = "llvm.ctpop", Bswap = "llvm.bswap", Bitreverse = "llvm.bitreverse",
    }
    <Int>(T, FLAG) -> T => {
        Abs = "llvm.abs", Ctlz = "llvm.ctlz", Cttz = "llvm.cttz",
    }
    <Int>(T, T) -> T => {
        SMin = "llvm.smin", SMax = "llvm.smax", UMin = "llvm.umin", UMax = "llvm.umax",
        SAddSat = "llvm.sadd.sat", UAddSat = "llvm.uadd.sat", SSubSat = "llvm.ssub.sat", USubSat = "llvm.usub.sat",
        SShlSat = "llvm.sshl.sat", UShlSat = "llvm.ushl.sat", Expect = "llvm.expect",
        /// The upper half of the double-width signed product. LLVM has no name for it.
        SMulHigh = "warpsmith.smul.high",
        /// The upper half of the double-width unsigned product.
        UMulHigh = "warpsmith.umul.high",
    }
    <Int>(T, T, T) -> T => {
        Fshl = "llvm.fshl", Fshr = "llvm.fshr",
    }
    <Int>(T, T) -> Flagged => {
        SAddOverflow = "llvm.sadd.with.overflow", UAddOverflow = "llvm.uadd.with.overflow",
        SSubOverflow = "llvm.ssub.with.overflow", USubOverflow = "llvm.usub.with.overflow",
        SMulOverflow = "llvm.smul.with.overflow", UMulOverflow = "llvm.umul.with.overflow",
    }
    <Int, Int>(U, U) -> T => {
        SCmp = "llvm.scmp", UCmp = "llvm.ucmp",
    }
    <Int, Float>(U) -> T => {
        FpToSiSat = "llvm.fptosi.sat", FpToUiSat = "llvm.fptoui.sat",
        Lround = "llvm.lround", Llround = "llvm.llround", Lrint = "llvm.lrint", Llrint = "llvm.llrint",
    }
    <Float>(T) -> T => {
        Fabs = "llvm.fabs", Sqrt = "llvm.sqrt", Canonicalize = "llvm.canonicalize",
        Floor = "llvm.floor", Ceil = "llvm.ceil", Trunc = "llvm.trunc", Rint = "llvm.rint",
        NearbyInt = "llvm.nearbyint", Round = "llvm.round", RoundEven = "llvm.roundeven",
        Sin = "llvm.sin", Cos = "llvm.cos", Tan = "llvm.tan", Asin = "llvm.asin", Acos = "llvm.acos",
        Atan = "llvm.atan", Sinh = "llvm.sinh", Cosh = "llvm.cosh", Tanh = "llvm.tanh",
        Exp = "llvm.exp", Exp2 = "llvm.exp2", Exp10 = "llvm.exp10",
        Log = "llvm.log", Log2 = "llvm.log2", Log10 = "llvm.log10",
        ArithmeticFence = "llvm.arithmetic.fence",
    }
    <Float>(T, T) -> T => {
        CopySign = "llvm.copysign", Pow = "llvm.pow", Atan2 = "llvm.atan2",
        MinNum = "llvm.minnum", MaxNum = "llvm.maxnum", Minimum = "llvm.minimum", Maximum = "llvm.maximum",
        MinimumNum = "llvm.minimumnum", MaximumNum = "llvm.maximumnum",
    }
    <Float>(T, T, T) -> T => {
        Fma = "llvm.fma", FMulAdd = "llvm.fmuladd",
    }
    <Float, Int>(T, U) -> T => {
        Powi = "llvm.powi", Ldexp = "llvm.ldexp",
    }
    <Float, Int>(T) -> Pair => {
        Frexp = "llvm.frexp",
    }
    <Float>(T, NUMBER) -> Bools => {
        IsFpClass = "llvm.is.fpclass",
    }
    <Pointer, Int>(T, U) -> T => {
        PtrMask = "llvm.ptrmask",
    }

    <Int>(T) -> Lane => {
        ReduceAdd = "llvm.vector.reduce.add", ReduceMul = "llvm.vector.reduce.mul",
        ReduceAnd = "llvm.vector.reduce.and", ReduceOr = "llvm.vector.reduce.or", ReduceXor = "llvm.vector.reduce.xor",
        ReduceSMin = "llvm.vector.reduce.smin", ReduceSMax = "llvm.vector.reduce.smax",
        ReduceUMin = "llvm.vector.reduce.umin", ReduceUMax = "llvm.vector.reduce.umax",
    }
    <Float>(T) -> Lane => {
        ReduceFMin = "llvm.vector.reduce.fmin", ReduceFMax = "llvm.vector.reduce.fmax",
        ReduceFMinimum = "llvm.vector.reduce.fminimum", ReduceFMaximum = "llvm.vector.reduce.fmaximum",
    }
    <Float>(Lane, T) -> Lane => {
        ReduceFAdd = "llvm.vector.reduce.fadd", ReduceFMul = "llvm.vector.reduce.fmul",
    }
    <Int>() -> T => {
        StepVector = "llvm.stepvector",
    }
    <Any>(T) -> T => {
        VectorReverse = "llvm.vector.reverse",
    }
    <Any, Any>(U, Immediate(Type::I64)) -> T => {
        VectorExtract = "llvm.vector.extract",
    }
    <Any, Any>(T, U, Immediate(Type::I64)) -> T => {
        VectorInsert = "llvm.vector.insert",
    }
    <Any, Pointer>(U, NUMBER, Bools, T) -> T, READS | MAY_TRAP => {
        /// The masked accesses take their alignment as an operand, as they did until LLVM 21.
        MaskedLoad = "llvm.masked.load", MaskedGather = "llvm.masked.gather",
    }
    <Any, Pointer>(T, U, NUMBER, Bools) -> VOID, WRITES | MAY_TRAP => {
        MaskedStore = "llvm.masked.store", MaskedScatter = "llvm.masked.scatter",
    }

    <Pointer>(T, NUMBER) -> BOOL => {
        /// Whether a generic pointer points into the address space of this number.
        InSpace = "warpsmith.in.space",
    }
    <Any>(T) -> BOOL => {
        IsConstant = "llvm.is.constant",
    }
    <Int, Pointer>(U, FLAG, FLAG, FLAG) -> T => {
        ObjectSize = "llvm.objectsize",
    }
    <>(BOOL) -> VOID, OBSERVABLE => {
        Assume = "llvm.assume",
    }
    <>(Is(Type::METADATA)) -> VOID, OBSERVABLE => {
        NoAliasScope = "llvm.experimental.noalias.scope.decl",
    }
    <Pointer>(T, Is(Type::METADATA), Is(Type::METADATA)) -> VOID, OBSERVABLE => {
        /// The address of a source variable, the variable, and an expression.
        DebugDeclare = "llvm.dbg.declare",
    }
    <Any>(T, Is(Type::METADATA), Is(Type::METADATA)) -> VOID, OBSERVABLE => {
        /// The same with its value from here on.
        DebugValue = "llvm.dbg.value",
    }
    <>() -> VOID, OBSERVABLE => {
        Trap = "llvm.trap", DebugTrap = "llvm.debugtrap", SideEffect = "llvm.sideeffect",
    }
    <>() -> Is(Type::I64), OBSERVABLE => {
        ReadCycleCounter = "llvm.readcyclecounter", ReadSteadyCounter = "llvm.readsteadycounter",
    }
    <Pointer>() -> T, OBSERVABLE => {
        StackSave = "llvm.stacksave",
    }
    <Pointer>(T) -> VOID, READS | WRITES => {
        LifetimeStart = "llvm.lifetime.start", LifetimeEnd = "llvm.lifetime.end",
        VaStart = "llvm.va_start", VaEnd = "llvm.va_end", StackRestore = "llvm.stackrestore",
    }
    <Pointer>(T, T) -> VOID, READS | WRITES => {
        VaCopy = "llvm.va_copy",
    }
}

impl Intrinsic {
    pub const fn effects(self) -> Effects {
        self.row().effects
    }

    /// Whether this argument must be a constant.
    pub fn is_immediate(self, argument: usize) -> bool {
        matches!(self.row().params.get(argument), Some(Slot::Immediate(_)))
    }

    /// Whether each lane of the result depends on the same lane of the arguments, and on nothing else.
    pub fn is_lanewise(self) -> bool {
        self <= Self::PtrMask
    }

    /// The overloaded types of a use with this signature, in the order that they suffix the name.
    /// `None` if the intrinsic has no such signature.
    pub fn overloads(self, types: &Types, result: Type, params: &[Type]) -> Option<SmallVec<[Type; 2]>> {
        let row = self.row();
        let places = || row.params.iter().zip(params).chain([(&row.result, &result)]);
        let pair = |ty: Type| {
            let fields = ty.is_aggregate().then(|| types.aggregate(ty)).filter(|fields| fields.len() == 2)?;
            Some([fields.member(0)?, fields.member(1)?])
        };
        let bound = |wanted: Slot| places().find(|&(&slot, _)| slot == wanted).map(|(_, &ty)| ty);
        let t = bound(Slot::T).unwrap_or(Type::VOID);
        let u = bound(Slot::U).or_else(|| Some(pair(result)?[1])).unwrap_or(Type::VOID);

        let fits = |(&slot, &ty): (&Slot, &Type)| match slot {
            Slot::T => ty == t,
            Slot::U => ty == u,
            Slot::Is(fixed) | Slot::Immediate(fixed) => ty == fixed,
            Slot::Lane => t.is_vector() && ty == t.element(),
            Slot::Bools => ty == t.with_element(Type::I1),
            Slot::Flagged => pair(ty) == Some([t, t.with_element(Type::I1)]),
            Slot::Pair => pair(ty) == Some([t, u]),
        };
        let in_class = |(class, ty): (&Class, Type)| match class {
            Class::Int => ty.element().is_int(),
            Class::Float => ty.element().is_float(),
            Class::Pointer => ty.element().is_pointer(),
            Class::Any => ty.is_data(),
        };
        let valid = params.len() == row.params.len()
            && places().all(fits)
            && row.overloads.iter().zip([t, u]).all(in_class)
            && self.shapes_agree(t, u);
        valid.then(|| SmallVec::from_slice(&[t, u][..row.overloads.len()]))
    }

    /// What the table's slots cannot say about lanes and widths.
    fn shapes_agree(self, t: Type, u: Type) -> bool {
        let same_lanes = t.is_vector() == u.is_vector() && t.lanes() == u.lanes();
        match self {
            Self::Bswap => t.lane_bits().is_multiple_of(16),
            Self::SCmp | Self::UCmp => same_lanes && t.lane_bits() >= 2,
            Self::Powi => !u.is_vector(),
            Self::StepVector | Self::VectorReverse => t.is_vector(),
            Self::VectorExtract | Self::VectorInsert => t.is_vector() && u.is_vector() && t.element() == u.element(),
            Self::MaskedLoad | Self::MaskedStore => t.is_vector() && !u.is_vector(),
            Self::MaskedGather | Self::MaskedScatter => t.is_vector() && same_lanes,
            Self::IsConstant => true,
            _ if self.is_lanewise() => self.row().overloads.len() < 2 || same_lanes,
            Self::ObjectSize => !t.is_vector() && !u.is_vector(),
            _ => self.row().overloads != [Class::Pointer] || !t.is_vector(),
        }
    }
}
