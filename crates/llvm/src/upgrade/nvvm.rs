//! The `llvm.nvvm.*` intrinsics that LLVM 22 has retired, renamed or given another signature, and the spellings of
//! NVIDIA's NVVM IR and of later LLVMs.

use smallvec::SmallVec;
use warpsmith_ir::{
    Access, Align, BinaryOp, Flags, IntPredicate, Intrinsic, Op, Ordering, RmwOp, Scope, Signature, Symbol, Type, Value,
};

use super::intrinsics::Expansion;

const GLOBAL: Type = Type::pointer(1);
const SHARED: Type = Type::pointer(3);
const SHARED_CLUSTER: Type = Type::pointer(7);

const ALIGNED_BARRIER: &str = "llvm.nvvm.barrier.cta.sync.aligned.all";

/// NVVM IR Specification, "Barrier and Memory Fence".
const MEMBARS: &[(u64, &str)] = &[
    (0, "llvm.nvvm.membar.gl"),
    (1, "llvm.nvvm.membar.cta"),
    (2, "llvm.nvvm.membar.sys"),
    (4, "llvm.nvvm.fence.sc.cluster"),
];
const CLUSTER_BARRIERS: &[(u64, &str)] = &[
    (0x00, "llvm.nvvm.barrier.cluster.arrive"),
    (0x01, "llvm.nvvm.barrier.cluster.wait"),
    (0x10, "llvm.nvvm.barrier.cluster.arrive.relaxed"),
];

/// In the order of the numbers that `llvm.get.rounding` gives.
const ROUNDINGS: [&str; 4] = ["rz", "rn", "rp", "rm"];

/// A name such as `fadd.ftz.sat.f32`, in the words of LLVM 22's.
struct Rounded<'a> {
    operation: &'a str,
    modifiers: &'a str,
    suffix: &'static str,
}

impl<'a> Rounded<'a> {
    fn parse(name: &'a str) -> Option<Self> {
        let (stem, ty) = name.rsplit_once('.')?;
        let (operation, modifiers) = stem.split_at(stem.find('.').unwrap_or(stem.len()));
        let operation = match operation {
            "fadd" | "fmul" | "fdiv" | "fsqrt" => &operation[1..],
            "fma" | "div" | "sqrt" | "rcp" => operation,
            _ => return None,
        };
        let suffix = match ty {
            "f32" | "v2f32" => "f",
            "f64" => "d",
            "f16" => "f16",
            "v2f16" => "f16x2",
            "bf16" => "bf16",
            "v2bf16" => "bf16x2",
            _ => return None,
        };
        let is_modifier = |word| matches!(word, "" | "ftz" | "sat" | "relu");
        modifiers.split('.').all(is_modifier).then_some(Self { operation, modifiers, suffix })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rule {
    /// The same operands under another name.
    Rename(&'static str),
    /// The same name with another signature.
    Retype(Retype),
    /// Another name, for which integers become the `bfloat`s that they stand for.
    RenameBFloat(&'static str),
    Generic(Intrinsic),
    /// Gives `i32` whatever the width of its operand.
    CountBits(Intrinsic),
    Rotate(Intrinsic),
    SwapHalves,
    Abs,
    FromHalf,
    ApproximateTanh,
    /// A bitcast or an address space cast.
    Reinterpret,
    Atomic(RmwOp),
    InvariantLoad,
    Barrier0,
    /// Barrier 0, with this reduction of a predicate and the type that it gives.
    Barrier0Reduction(&'static str, Type),
    /// A constant operand picks one of these.
    ByFlags(&'static [(u64, &'static str)]),
    /// The last operand is a rounding mode, which LLVM 22 has in the name.
    RoundingOperand,
}

/// How a signature has changed. Applying a change to the current signature does nothing.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Retype {
    /// `i16` and `i32` stood for one and two `bfloat`s.
    BFloat,
    /// Shared memory of the whole cluster has an address space of its own.
    ClusterResult,
    ClusterDestination,
    /// That, and a last operand for the CTA group.
    TensorLoad,
}

impl Rule {
    /// `name` is what follows `llvm.nvvm.`.
    pub fn for_name(name: &str) -> Option<Self> {
        use Intrinsic::*;
        let (family, rest) = name.split_once('.').unwrap_or((name, ""));
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| rest.starts_with(prefix));
        Some(match (family, rest) {
            ("barrier0", "") => Self::Barrier0,
            ("barrier0", "popc") => Self::Barrier0Reduction("llvm.nvvm.barrier.cta.red.popc.aligned.all", Type::I32),
            ("barrier0", "and") => Self::Barrier0Reduction("llvm.nvvm.barrier.cta.red.and.aligned.all", Type::I1),
            ("barrier0", "or") => Self::Barrier0Reduction("llvm.nvvm.barrier.cta.red.or.aligned.all", Type::I1),
            ("barrier", "n") | ("bar", "sync") => Self::Rename(ALIGNED_BARRIER),
            ("barrier", "") => Self::Rename("llvm.nvvm.barrier.cta.sync.aligned.count"),
            ("barrier", "sync") => Self::Rename("llvm.nvvm.barrier.cta.sync.all"),
            ("barrier", "sync.cnt") => Self::Rename("llvm.nvvm.barrier.cta.sync.count"),

            ("membar", "") => Self::ByFlags(MEMBARS),
            ("cluster", "barrier") => Self::ByFlags(CLUSTER_BARRIERS),

            _ if Rounded::parse(name).is_some() => Self::RoundingOperand,
            ("abs", "i" | "ll") => Self::Abs,
            ("max", "s" | "i" | "ll") => Self::Generic(SMax),
            ("min", "s" | "i" | "ll") => Self::Generic(SMin),
            ("max", "us" | "ui" | "ull") => Self::Generic(UMax),
            ("min", "us" | "ui" | "ull") => Self::Generic(UMin),
            ("brev32" | "brev64", "") => Self::Generic(Bitreverse),
            ("clz", "i" | "ll") => Self::CountBits(Ctlz),
            ("popc", "i" | "ll") => Self::CountBits(Ctpop),
            ("rotate", "b32" | "b64") => Self::Rotate(Fshl),
            ("rotate", "right.b64") => Self::Rotate(Fshr),
            ("swap", "lo.hi.b64") => Self::SwapHalves,

            ("h2f", "") => Self::FromHalf,
            ("tanh", "approx.f32") => Self::ApproximateTanh,
            ("fabs", "f") => Self::Rename("llvm.nvvm.fabs.f32"),
            ("fabs", "ftz.f") => Self::Rename("llvm.nvvm.fabs.ftz.f32"),
            ("fabs", "d") => Self::Rename("llvm.nvvm.fabs.f64"),
            ("ex2", "approx.f") => Self::Rename("llvm.nvvm.ex2.approx.f32"),
            ("ex2", "approx.ftz.f") => Self::Rename("llvm.nvvm.ex2.approx.ftz.f32"),
            ("ex2", "approx.d") => Self::Rename("llvm.nvvm.ex2.approx.f64"),
            ("ex2", "approx.f16x2") => Self::Rename("llvm.nvvm.ex2.approx.v2f16"),
            ("abs", "bf16") => Self::RenameBFloat("llvm.nvvm.fabs.bf16"),
            ("abs", "bf16x2") => Self::RenameBFloat("llvm.nvvm.fabs.v2bf16"),
            ("fma" | "fmax" | "fmin" | "neg", _) if name.ends_with(".bf16") || name.ends_with(".bf16x2") => {
                Self::Retype(Retype::BFloat)
            }

            ("bitcast", "f2i" | "i2f" | "ll2d" | "d2ll") => Self::Reinterpret,
            ("ptr", _) if rest.starts_with("gen.to.") || rest.contains(".to.gen") => Self::Reinterpret,
            ("ldg", _) if starts(&["global.i", "global.f", "global.p"]) => Self::InvariantLoad,
            ("atomic", _) if starts(&["load.add.f32", "load.add.f64"]) => Self::Atomic(RmwOp::FAdd),
            ("atomic", _) if starts(&["load.inc.32"]) => Self::Atomic(RmwOp::UIncWrap),
            ("atomic", _) if starts(&["load.dec.32"]) => Self::Atomic(RmwOp::UDecWrap),

            ("mapa", "shared.cluster") => Self::Retype(Retype::ClusterResult),
            ("cp", "async.bulk.global.to.shared.cluster" | "async.bulk.shared.cta.to.cluster") => {
                Self::Retype(Retype::ClusterDestination)
            }
            ("cp", _) if starts(&["async.bulk.tensor.g2s.tile.", "async.bulk.tensor.g2s.im2col."]) => {
                Self::Retype(Retype::TensorLoad)
            }
            _ => return None,
        })
    }
}

impl Retype {
    pub(super) fn apply(self, Signature { mut result, params, variadic }: Signature) -> Signature {
        let mut params = params.into_vec();
        let to_cluster = |ty: &mut Type| *ty = if *ty == SHARED { SHARED_CLUSTER } else { *ty };
        match self {
            Self::BFloat => {
                for ty in params.iter_mut().chain([&mut result]) {
                    match *ty {
                        Type::I16 => *ty = Type::BF16,
                        Type::I32 => *ty = Type::V2BF16,
                        _ => {}
                    }
                }
            }
            Self::ClusterResult => to_cluster(&mut result),
            Self::ClusterDestination | Self::TensorLoad => params.iter_mut().take(1).for_each(to_cluster),
        }
        if self == Self::TensorLoad && params.last() == Some(&Type::I1) {
            params.push(Type::I32);
        }
        Signature { result, params: params.into(), variadic }
    }
}

impl Expansion<'_> {
    pub(super) fn nvvm(&mut self, rule: Rule) -> Option<Value> {
        let result = self.call.result;
        let none = Flags::empty();
        let body = &mut *self.body;
        Some(match (rule, self.call.args) {
            (Rule::Rename(name), args) => self.call_named(name, result, args),
            (Rule::Retype(change), _) => self.call_retyped(self.call.callee, change),
            (Rule::RenameBFloat(name), _) => {
                let callee = self.upgrader.intrinsic(name);
                self.call_retyped(callee, Retype::BFloat)
            }
            (Rule::Generic(id), args) => body.intrinsic(id, result, args, none),
            (Rule::CountBits(id), &[arg]) => {
                let args = [arg, body.function.zero(Type::I1)];
                let count = body.intrinsic(id, body.ty(arg), &args[..if id == Intrinsic::Ctlz { 2 } else { 1 }], none);
                body.resize(count, result, false)
            }
            (Rule::Rotate(id), &[arg, amount]) => {
                let amount = body.resize(amount, result, false);
                body.intrinsic(id, result, &[arg, arg, amount], none)
            }
            (Rule::SwapHalves, &[arg]) => {
                let half = body.function.constant(Type::I64, 32);
                body.intrinsic(Intrinsic::Fshl, result, &[arg, arg, half], none)
            }
            (Rule::Abs, &[arg]) if result.is_int() => {
                let zero = body.function.zero(result);
                let negated = body.binary(BinaryOp::Sub, [zero, arg], none);
                let is_positive = body.icmp(IntPredicate::Sge, [arg, zero], none);
                body.select([is_positive, arg, negated], none)
            }
            (Rule::FromHalf, &[bits]) => self.widen_half(bits),
            (Rule::ApproximateTanh, args) => body.intrinsic(Intrinsic::Tanh, result, args, Flags::AFN),
            (Rule::Reinterpret, &[arg]) => body.reinterpret(arg, result),
            (Rule::Atomic(op), &[ptr, arg]) => self.atomic(op, [ptr, arg], Ordering::Monotonic, Scope::Device, none),
            (Rule::InvariantLoad, &[ptr, align]) => {
                let access = Access::plain(match body.function.bits(align)? {
                    0 if result.is_data() => self.upgrader.module.types.align(result),
                    bytes => Align::new(bytes)?,
                });
                let ptr = body.reinterpret(ptr, GLOBAL);
                body.emit(result, Op::Load { access, ptr }, Flags::INVARIANT)
            }
            (Rule::Barrier0, []) => {
                let barrier = body.function.zero(Type::I32);
                self.call_named(ALIGNED_BARRIER, result, &[barrier])
            }
            (Rule::Barrier0Reduction(name, gives), &[arg]) => {
                let zero = body.function.zero(Type::I32);
                let predicate = body.icmp(IntPredicate::Ne, [arg, zero], none);
                let reduced = self.call_named(name, gives, &[zero, predicate]);
                self.body.resize(reduced, result, false)
            }
            (Rule::ByFlags(choices), &[flags]) => {
                let flags = body.function.bits(flags)?;
                let (_, name) = choices.iter().find(|(number, _)| *number == flags)?;
                self.call_named(name, result, &[])
            }
            (Rule::RoundingOperand, [args @ .., mode]) => self.call_rounded(args, *mode)?,
            _ => return None,
        })
    }

    fn call_rounded(&mut self, args: &[Value], mode: Value) -> Option<Value> {
        let rounding = ROUNDINGS.get(usize::try_from(self.body.function.bits(mode)?).ok()?)?;
        let given = self.upgrader.module.symbols[self.call.callee].name.strip_prefix("llvm.nvvm.")?;
        let Rounded { operation, modifiers, suffix } = Rounded::parse(given)?;
        let name = format!("llvm.nvvm.{operation}.{rounding}{modifiers}.{suffix}");
        let result = self.call.result;
        if !(result.is_vector() && result.element() == Type::F32 && result.lanes() == 2) {
            return Some(self.call_named(&name, result, args));
        }
        let mut pair = self.body.function.poison(result);
        for lane in 0..2 {
            let index = self.body.function.constant(Type::I32, lane);
            let extract = |&arg: &Value| self.body.plain(Type::F32, Op::ExtractElement([arg, index]));
            let lanes: SmallVec<[Value; 3]> = args.iter().map(extract).collect();
            let rounded = self.call_named(&name, Type::F32, &lanes);
            pair = self.body.plain(result, Op::InsertElement([pair, rounded, index]));
        }
        Some(pair)
    }

    /// Converts the arguments and the result. A parameter that is new gets zero.
    fn call_retyped(&mut self, callee: Symbol, change: Retype) -> Value {
        let Signature { result, params, .. } = change.apply(self.signature());
        let convert = |(index, &ty): (usize, &Type)| match self.call.args.get(index) {
            Some(&arg) => self.body.reinterpret(arg, ty),
            None => self.body.function.zero(ty),
        };
        let args: SmallVec<[Value; 8]> = params.iter().enumerate().map(convert).collect();
        let value = self.call_symbol(callee, result, &args);
        self.body.reinterpret(value, self.call.result)
    }
}
