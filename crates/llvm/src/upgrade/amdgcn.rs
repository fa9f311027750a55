//! The `llvm.amdgcn.*` intrinsics that have become plain instructions.

use warpsmith_ir::{ConstKind, Flags, Intrinsic, MdNode, Ordering, RmwOp, Scope, Type, Value};

use super::intrinsics::Expansion;

const FLAT: u32 = 0;
const LOCAL: u32 = 3;
const PRIVATE: u64 = 5;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rule {
    Generic(Intrinsic),
    Atomic(RmwOp),
}

impl Rule {
    /// `name` is what follows `llvm.amdgcn.`.
    pub fn for_name(name: &str) -> Option<Self> {
        let mut parts = name.split('.');
        Some(match [(); 4].map(|()| parts.next().unwrap_or("")) {
            ["alignbit", ..] => Self::Generic(Intrinsic::Fshr),
            ["ldexp", ..] => Self::Generic(Intrinsic::Ldexp),
            ["atomic", "inc", ..] => Self::Atomic(RmwOp::UIncWrap),
            ["atomic", "dec", ..] => Self::Atomic(RmwOp::UDecWrap),
            ["atomic", "cond", "sub", _] => Self::Atomic(RmwOp::USubCond),
            ["atomic", "csub", ..] => Self::Atomic(RmwOp::USubSat),
            [_, "atomic", _, "num"] => return None,
            ["ds", op @ ("fadd" | "fmin" | "fmax"), ..]
            | ["global" | "flat", "atomic", op @ ("fadd" | "fmin" | "fmax"), _] => Self::Atomic(RmwOp::from_name(op)?),
            _ => return None,
        })
    }
}

impl Expansion<'_> {
    pub(super) fn amdgcn(&mut self, rule: Rule) -> Option<Value> {
        let call = self.call;
        match rule {
            Rule::Generic(id) => Some(self.body.intrinsic(id, call.result, call.args, call.flags & Flags::FAST)),
            Rule::Atomic(op) => self.amdgcn_atomic(op),
        }
    }

    /// After the address and the operand, some take an ordering, a scope that never worked, and a volatile flag.
    fn amdgcn_atomic(&mut self, op: RmwOp) -> Option<Value> {
        let (&[ptr, mut operand, ref options @ ..], result) = (self.call.args, self.call.result) else { return None };
        let function = &self.body.function;
        let ordering = match options.first().and_then(|&ordering| function.bits(ordering)) {
            Some(2) => Ordering::Monotonic,
            Some(4) => Ordering::Acquire,
            Some(5) => Ordering::Release,
            Some(6) => Ordering::AcqRel,
            _ => Ordering::SeqCst,
        };
        let is_volatile = options.get(2).is_some_and(|&flag| !function.is_zero(flag));
        let space = function.ty(ptr).address_space()?;
        if op.is_float() && result == Type::V2I16 {
            operand = self.body.reinterpret(operand, Type::V2BF16);
        }
        let flags = if is_volatile { Flags::VOLATILE } else { Flags::empty() };
        let atomic = self.atomic(op, [ptr, operand], ordering, Scope::Agent, flags);
        if space != LOCAL {
            self.allow_native_atomic(atomic, space, op == RmwOp::FAdd && result == Type::F32);
        }
        Some(self.body.reinterpret(atomic, result))
    }

    /// The intrinsic always gave the hardware's instruction; an `atomicrmw` does so only with these promises.
    fn allow_native_atomic(&mut self, atomic: Value, space: u32, flushes_denormals: bool) {
        let module = &mut self.upgrader.module;
        let mut promise = |name: &str, numbers: &[u64]| {
            let item = |&number: &u64| {
                let constant = module.constant(Type::I32, ConstKind::Scalar(number));
                Some(module.metadata.nodes.push(MdNode::Constant(constant)))
            };
            let node = MdNode::Tuple { distinct: false, items: numbers.iter().map(item).collect() };
            (module.metadata.kind(name), module.metadata.nodes.push(node))
        };
        let mut promises = vec![promise("amdgpu.no.fine.grained.memory", &[])];
        if flushes_denormals {
            promises.push(promise("amdgpu.ignore.denormal.mode", &[]));
        }
        if space == FLAT {
            promises.push(promise("noalias.addrspace", &[PRIVATE, PRIVATE + 1]));
        }
        self.body.attach(&mut module.metadata, atomic, &mut promises);
    }
}
