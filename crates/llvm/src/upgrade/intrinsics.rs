//! Calls that become something else: the IR's own operations, or the current form of an old intrinsic.
//!
//! A name is classified once, when its symbol is made. Suffixes do not count, since the types of the call say the same
//! and some front ends get them wrong.

use smallvec::SmallVec;
use warpsmith_ir::{
    Align, Attributes, BulkOp, CallConv, CallSiteData, CastOp, Flags, Intrinsic, Op, Ordering, Prototype, Result,
    RmwOp, Scope, Signature, Symbol, Type, Value, bail,
};

use super::{Body, Upgrader, amdgcn, derived, nvvm};

/// The most dotted parts that a name in the tables has.
const STEM_PARTS: usize = 6;

/// What becomes of the calls of a symbol.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Rewrite {
    #[default]
    None,
    Generic(Intrinsic),
    /// A debug record from before LLVM 19. Its first argument is a value, wrapped as metadata.
    Variable(Intrinsic),
    Bulk(BulkOp),
    /// A hint without effect. Readers need not decode its arguments.
    Dropped,
    ConvergenceToken,
    FirstArgument,
    FromHalf,
    ToHalf,
    Concat,
    Slice,
    /// A target's intrinsic whose name spells the pointee types of its pointers.
    TypedSuffixes,
    Derived(derived::Rule),
    Nvvm(nvvm::Rule),
    Amdgcn(amdgcn::Rule),
}

impl Rewrite {
    pub(super) fn for_name(name: &str) -> Self {
        let special = if let Some(name) = name.strip_prefix("llvm.nvvm.") {
            nvvm::Rule::for_name(name).map(Self::Nvvm)
        } else if let Some(name) = name.strip_prefix("llvm.amdgcn.") {
            amdgcn::Rule::for_name(name).map(Self::Amdgcn)
        } else if name.starts_with("llvm.") || name.starts_with("warpsmith.") {
            let ends = name.match_indices('.').map(|(offset, _)| offset).chain([name.len()]).take(STEM_PARTS);
            ends.filter_map(|end| Self::for_stem(&name[..end])).last()
        } else {
            return Self::None;
        };
        let is_typed = || {
            name.starts_with("llvm.")
                && name.contains(".p")
                && name.split('.').any(|part| opaque_suffix(part).is_some())
        };
        special.unwrap_or_else(|| if is_typed() { Self::TypedSuffixes } else { Self::None })
    }

    fn for_stem(stem: &str) -> Option<Self> {
        match Intrinsic::from_name(stem) {
            Some(id @ (Intrinsic::DebugDeclare | Intrinsic::DebugValue)) => return Some(Self::Variable(id)),
            Some(id) => return Some(Self::Generic(id)),
            None => {}
        }
        if let Some(rule) = stem.strip_prefix("llvm.").and_then(derived::Rule::for_stem) {
            return Some(Self::Derived(rule));
        }
        if let Some(rest) = stem.strip_prefix("llvm.experimental.")
            && (rest.starts_with("vector.") || rest == "stepvector")
        {
            return Intrinsic::from_name(&format!("llvm.{}", rest.replace(".v2.", "."))).map(Self::Generic);
        }
        Some(match stem.strip_prefix("llvm.").unwrap_or(stem) {
            "memcpy" => Self::Bulk(BulkOp::Copy),
            "memmove" => Self::Bulk(BulkOp::Move),
            "memset" => Self::Bulk(BulkOp::Set),
            "memcpy.element" | "memmove.element" | "memset.element" | "memset.pattern" => Self::None,
            "dbg" | "donothing" | "invariant.start" | "invariant.end" | "prefetch" => Self::Dropped,
            "var.annotation" | "codeview.annotation" | "fake.use" | "pseudoprobe" => Self::Dropped,
            "experimental.convergence" => Self::ConvergenceToken,
            "launder.invariant.group" | "strip.invariant.group" | "invariant.group.barrier" => Self::FirstArgument,
            "ssa.copy" | "threadlocal.address" | "annotation" | "ptr.annotation" => Self::FirstArgument,
            "cuda.syncthreads" => Self::Nvvm(nvvm::Rule::Barrier0),
            "convert.from.fp16" => Self::FromHalf,
            "convert.to.fp16" => Self::ToHalf,
            "warpsmith.concat" => Self::Concat,
            "warpsmith.slice" => Self::Slice,
            _ => return None,
        })
    }
}

/// `p1` for a suffix such as `p1f32`.
fn opaque_suffix(part: &str) -> Option<&str> {
    let rest = part.strip_prefix('p')?;
    let pointee = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_type = || {
        matches!(pointee.as_bytes(), [b'i' | b'f' | b'v' | b'p' | b'a', b'0'..=b'9', ..])
            || ["bf16", "s_", "sl_", "f_"].iter().any(|prefix| pointee.starts_with(prefix))
    };
    (pointee.len() < rest.len() && is_type()).then(|| &part[..part.len() - pointee.len()])
}

/// A direct call, as the file has it.
pub struct Call<'a> {
    pub callee: Symbol,
    pub result: Type,
    pub args: &'a [Value],
    pub flags: Flags,
    /// The `align` attributes of the first two arguments.
    pub aligns: [Option<Align>; 2],
}

pub enum Rewritten {
    /// With the result, if there is one.
    Done(Option<Value>),
    /// It is an ordinary call after all.
    Unchanged,
}

/// One call being rewritten. Its methods give `None` for a call that the intrinsic's signature does not allow.
pub(super) struct Expansion<'a> {
    pub upgrader: &'a mut Upgrader,
    pub body: &'a mut Body,
    pub call: &'a Call<'a>,
}

impl Upgrader {
    #[inline]
    pub fn rewrite_of(&self, symbol: Symbol) -> Rewrite {
        self.rewrites[symbol]
    }

    /// Gives a declaration its current type. Returns whether anything will still call it.
    pub(super) fn upgrade_declaration(&mut self, symbol: Symbol, prototype: &mut Prototype) -> bool {
        match self.rewrites[symbol] {
            Rewrite::None => true,
            Rewrite::Nvvm(nvvm::Rule::Retype(change)) => {
                let current = change.apply(self.module.types.signature(prototype.ty).clone());
                let ty = self.module.types.function(current);
                if ty != prototype.ty {
                    *prototype = Prototype::declaration(ty);
                }
                true
            }
            _ => false,
        }
    }

    pub fn rewrite_call(&mut self, body: &mut Body, call: &Call) -> Result<Rewritten> {
        let rewrite = self.rewrites[call.callee];
        let mut expansion = Expansion { upgrader: self, body, call };
        let result = match rewrite {
            Rewrite::None => return Ok(Rewritten::Unchanged),
            Rewrite::Dropped if call.result == Type::VOID => return Ok(Rewritten::Done(None)),
            Rewrite::Variable(id) if call.result == Type::VOID => {
                if let Ok(operands) = call.args.try_into() {
                    body.describe_variable(id, operands);
                }
                return Ok(Rewritten::Done(None));
            }
            Rewrite::Nvvm(nvvm::Rule::Retype(change))
                if change.apply(expansion.signature()) == expansion.signature() =>
            {
                return Ok(Rewritten::Unchanged);
            }
            rewrite => expansion.expand(rewrite),
        };
        let Some(result) = result.filter(|&result| body.ty(result) == call.result) else {
            let culprits = match rewrite {
                Rewrite::Derived(derived::Rule::Strict(_)) => "types, or with a rounding mode other than to nearest",
                Rewrite::Derived(_) | Rewrite::Nvvm(nvvm::Rule::ByFlags(_) | nvvm::Rule::RoundingOperand) => {
                    "types or constants"
                }
                _ => "types",
            };
            bail!("{} cannot be called with these {culprits}", self.module.display(call.callee))
        };
        // What was attached to the call may make no sense on whatever stands for it now.
        if !matches!(rewrite, Rewrite::Generic(_) | Rewrite::Bulk(_) | Rewrite::TypedSuffixes) {
            body.subject = None;
        }
        Ok(Rewritten::Done((call.result != Type::VOID).then_some(result)))
    }
}

impl Expansion<'_> {
    fn expand(&mut self, rewrite: Rewrite) -> Option<Value> {
        let result = self.call.result;
        let none = Flags::empty();
        Some(match (rewrite, self.call.args) {
            (Rewrite::Generic(id), _) => self.generic(id),
            (Rewrite::Bulk(op), _) => self.bulk(op)?,
            (Rewrite::Dropped, _) if result.is_data() || result == Type::TOKEN => self.body.function.zero(result),
            (Rewrite::ConvergenceToken, []) => self.body.convergence_token(),
            (Rewrite::FirstArgument, &[first, ..]) => first,
            (Rewrite::FromHalf, &[bits]) => self.widen_half(bits),
            (Rewrite::ToHalf, &[float]) => {
                let half = self.body.cast(CastOp::FpTrunc, float, Type::F16, none);
                self.body.reinterpret(half, result)
            }
            (Rewrite::Concat, pieces) => {
                let pieces = self.body.function.make_list(pieces);
                self.body.plain(result, Op::Concat(pieces))
            }
            (Rewrite::Slice, &[arg, offset]) => {
                let offset = self.body.function.bits(offset)?.try_into().ok()?;
                self.body.plain(result, Op::Slice { arg, offset })
            }
            (Rewrite::TypedSuffixes, args) => {
                let parts = self.upgrader.module.symbols[self.call.callee].name.split('.');
                let name = parts.map(|part| opaque_suffix(part).unwrap_or(part)).collect::<Vec<_>>().join(".");
                self.call_named(&name, result, args)
            }
            (Rewrite::Derived(rule), _) => self.derived(rule)?,
            (Rewrite::Nvvm(rule), _) => self.nvvm(rule)?,
            (Rewrite::Amdgcn(rule), _) => self.amdgcn(rule)?,
            _ => return None,
        })
    }

    fn generic(&mut self, id: Intrinsic) -> Value {
        use Intrinsic::*;
        let call = self.call;
        let function = &mut self.body.function;
        let mut args = SmallVec::<[Value; 4]>::from_slice(call.args);
        let alignment = |pointer: usize| call.aligns[pointer].map_or(1, Align::bytes).into();
        let is_sized_lifetime = matches!((id, args.len()), (LifetimeStart | LifetimeEnd, 2));
        match (id, args.len()) {
            _ if is_sized_lifetime => _ = args.remove(0),
            (Ctlz | Cttz, 1) => args.push(function.zero(Type::I1)),
            (ObjectSize, 2 | 3) => args.resize(4, function.zero(Type::I1)),
            // `llvm.expect.with.probability`.
            (Expect, 3) => args.truncate(2),
            (MaskedLoad | MaskedGather, 3) => args.insert(1, function.constant(Type::I32, alignment(0))),
            (MaskedStore | MaskedScatter, 3) => args.insert(2, function.constant(Type::I32, alignment(1))),
            _ => {}
        }
        let value = self.body.intrinsic(id, call.result, &args, call.flags & Flags::FAST);
        if is_sized_lifetime {
            self.body.sized_lifetimes.push(value);
        }
        value
    }

    fn bulk(&mut self, op: BulkOp) -> Option<Value> {
        let function = &self.body.function;
        let (args, mut aligns, volatile) = match *self.call.args {
            [to, from, length, volatile] => ([to, from, length], self.call.aligns, volatile),
            [to, from, length, align, volatile] => {
                ([to, from, length], [Align::new(function.bits(align)?); 2], volatile)
            }
            _ => return None,
        };
        if op == BulkOp::Set {
            aligns[1] = None;
        }
        let aligns = aligns.map(|align| align.unwrap_or(Align::ONE));
        let flags = if function.bits(volatile)? == 0 { Flags::empty() } else { Flags::VOLATILE };
        Some(self.body.emit(Type::VOID, Op::Bulk { op, aligns, args }, flags))
    }

    /// The call's result from the bits of a `half`.
    pub fn widen_half(&mut self, bits: Value) -> Value {
        let half = self.body.reinterpret(bits, Type::F16);
        self.body.cast(CastOp::FpExt, half, self.call.result, Flags::empty())
    }

    /// The type through which the file calls.
    pub fn signature(&self) -> Signature {
        self.signature_of(self.call.result, self.call.args)
    }

    fn signature_of(&self, result: Type, args: &[Value]) -> Signature {
        Signature { result, params: args.iter().map(|&arg| self.body.ty(arg)).collect(), variadic: false }
    }

    pub fn call_named(&mut self, name: &str, result: Type, args: &[Value]) -> Value {
        let callee = self.upgrader.intrinsic(name);
        self.call_symbol(callee, result, args)
    }

    pub fn call_symbol(&mut self, callee: Symbol, result: Type, args: &[Value]) -> Value {
        let signature = self.signature_of(result, args);
        let ty = self.upgrader.module.types.function(signature);
        self.upgrader.declare_implicitly(callee, ty);
        let Upgrader { module, plain_sites, .. } = self.upgrader;
        let plain = CallSiteData { ty, convention: CallConv::C, attributes: Attributes::default() };
        let site = *plain_sites.entry(ty).or_insert_with(|| module.call_sites.push(plain));
        let mut operands = SmallVec::<[Value; 8]>::from_slice(args);
        operands.insert(0, self.body.function.symbol_address(module, callee));
        self.body.call(site, result, &operands, self.call.flags)
    }

    pub fn atomic(&mut self, op: RmwOp, args: [Value; 2], ordering: Ordering, scope: Scope, flags: Flags) -> Value {
        let ty = self.body.ty(args[1]);
        let access = Body::access(&self.upgrader.module.types, ty, None, ordering, scope);
        self.body.emit(ty, Op::AtomicRmw { op, access, args }, flags)
    }
}
