//! The support library: the operations that are a library call on a CPU, for any target that says it lacks them.
//!
//! A routine is built when a module needs it, for the types at hand, so there is nothing to load. It becomes an
//! internal function, and a short one is inlined. The elementary functions are within 2 ulp and need only fused
//! multiply-add in their own format; `fp128` is exact and needs only integers.

mod code;
mod exponential;
mod pair;
mod quad;
mod soft_float;
mod trigonometry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Attr, Attributes, BinaryOp, Builder, CallConv, CallSite, CallSiteData, CastOp, EntityRef, EntitySet,
    FloatPredicate, Function, Intrinsic, Linkage, Marker, MemoryEffects, ModRef, Module, Node, Op, Prototype, Result,
    Signature, Symbol, SymbolData, SymbolKind, Type, Value,
};

use self::code::{Code, Number};
use crate::analysis::cost::Costs;
use crate::interprocedural::inline;
use crate::legalize::Action;
use crate::{Context, Target, legalize};

/// The size up to which a routine is inlined.
const INLINED_SIZE: u32 = 64;

/// An operation without its operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operation {
    Binary(BinaryOp),
    Compare(FloatPredicate),
    Cast(CastOp),
    Intrinsic(Intrinsic),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Routine {
    operation: Operation,
    operand: Type,
    result: Type,
}

fn is_elementary(op: &Op) -> bool {
    use Intrinsic::*;
    matches!(op, Op::Intrinsic { id, .. } if (Sin..=Log10).contains(id) || matches!(id, Pow | Atan2))
}

/// Whether an instruction is, or may be rewritten into, something that a routine does.
fn is_concerned(function: &Function, value: Value) -> bool {
    let is_quad = |&value: &Value| function.ty(value).element() == Type::F128;
    let op = &function[value].op;
    let computes = matches!(op, Op::Binary { .. } | Op::FCmp { .. } | Op::Cast { .. } | Op::Intrinsic { .. });
    is_elementary(op) || computes && (is_quad(&value) || function.operands(value).iter().any(is_quad))
}

impl Routine {
    fn of(function: &Function, value: Value) -> Option<Self> {
        let node = &function[value];
        let operand = function.ty(*function.operands(value).first()?);
        let operation = match node.op {
            Op::Binary { op, .. } => Operation::Binary(op),
            Op::FCmp { pred, .. } => Operation::Compare(pred),
            Op::Cast { op, .. } if op != CastOp::Bitcast => Operation::Cast(op),
            Op::Intrinsic { id, .. } => Operation::Intrinsic(id),
            _ => return None,
        };
        let exists = match operation {
            _ if is_elementary(&node.op) => matches!(operand, Type::F32 | Type::F64),
            Operation::Intrinsic(id) => operand == Type::F128 && quad::has(id),
            _ => operand == Type::F128 || node.ty == Type::F128,
        };
        exists.then_some(Self { operation, operand, result: node.ty })
    }

    fn name(self) -> String {
        match self.operation {
            Operation::Binary(op) => format!("__warpsmith_{op}_{}", self.operand),
            Operation::Compare(pred) => format!("__warpsmith_fcmp_{pred}_{}", self.operand),
            Operation::Cast(op) => format!("__warpsmith_{op}_{}_{}", self.operand, self.result),
            Operation::Intrinsic(id) => {
                format!("__warpsmith_{}_{}", id.name().trim_start_matches("llvm."), self.operand)
            }
        }
    }

    fn body<'c>(self, args: &[Number<'c>]) -> Number<'c> {
        use Intrinsic::*;
        match (self.operation, args) {
            (Operation::Binary(op), &[x, y]) => quad::arithmetic(op, x, y),
            (Operation::Compare(pred), &[x, y]) => quad::compare(pred, x, y),
            (Operation::Cast(op), &[x]) => soft_float::convert(op, x, self.result),
            (Operation::Intrinsic(id), _) if self.operand == Type::F128 => quad::intrinsic(id, args),
            (Operation::Intrinsic(id @ (Exp | Exp2 | Exp10)), &[x]) => exponential::exp(id, x),
            (Operation::Intrinsic(id @ (Log | Log2 | Log10)), &[x]) => exponential::log(id, x),
            (Operation::Intrinsic(id @ (Sinh | Cosh | Tanh)), &[x]) => exponential::hyperbolic(id, x),
            (Operation::Intrinsic(id @ (Sin | Cos | Tan)), &[x]) => trigonometry::circular(id, x),
            (Operation::Intrinsic(id), &[x]) => trigonometry::inverse(id, x),
            (Operation::Intrinsic(Pow), &[x, y]) => exponential::pow(x, y),
            (Operation::Intrinsic(Atan2), &[y, x]) => trigonometry::atan2(y, x),
            _ => unreachable!("no such routine was asked for"),
        }
    }

    /// Adds the function to a module, and returns it with the site to call it through.
    fn define(self, module: &mut Module, arity: usize) -> (Symbol, CallSite) {
        let params = vec![self.operand; arity];
        let ty = module.types.function(Signature { result: self.result, params: params[..].into(), variadic: false });
        let mut prototype = Prototype { defined: true, ..Prototype::declaration(ty) };
        for marker in [Marker::NoUnwind, Marker::WillReturn, Marker::NoRecurse] {
            prototype.attributes.function.mark(marker);
        }
        prototype.attributes.function.set(Attr::Memory(MemoryEffects::all(ModRef::NONE)));
        let mut name = self.name();
        while module.find(&name).is_some() {
            name.push('_');
        }
        let data = SymbolData {
            linkage: Linkage::Internal,
            dso_local: true,
            ..SymbolData::new(name, SymbolKind::Function(prototype))
        };
        let symbol = module.symbols.push(data);
        let mut function = Function::new(symbol, &params);
        Code::build(&mut function, &module.types, |args| self.body(args));
        crate::dead_code::sweep(&mut function, module);
        module.bodies[symbol] = Some(Box::new(function));
        (
            symbol,
            module.call_sites.push(CallSiteData { ty, convention: CallConv::C, attributes: Attributes::default() }),
        )
    }
}

pub fn link(module: &mut Module, target: &dyn Target) -> Result<()> {
    let may_need = |node: &Node| is_elementary(&node.op) || node.ty.element() == Type::F128;
    if !module.functions().any(|function| function.values().any(|(_, node)| may_need(node))) {
        return Ok(());
    }
    let known = module.symbols.len();
    let mut routines = FxHashMap::<Routine, (Symbol, CallSite)>::default();
    module.edit_functions(|module, function| {
        for (value, routine) in missing(function, &Context::new(module, target, function.symbol))? {
            let operands = SmallVec::<[Value; 3]>::from_slice(function.operands(value));
            let (symbol, site) = *routines.entry(routine).or_insert_with(|| routine.define(module, operands.len()));
            let callee = function.symbol_address(module, symbol);
            let call = Builder::before(function, &module.types, value).call(site, routine.result, callee, &operands);
            function.replace(value, call);
        }
        function.resolve_aliases();
        Ok(())
    })?;
    let is_short = |function: &Function| {
        function.symbol.index() >= known
            && Costs { module, target }.size_of_blocks(function, function.blocks()) <= INLINED_SIZE
    };
    let short: Vec<Symbol> =
        module.functions().filter(|function| is_short(function)).map(|function| function.symbol).collect();
    inline::chosen(module, &|_, symbol| short.contains(&symbol))?;
    let mut still_called = EntitySet::new();
    for function in module.functions() {
        crate::interprocedural::call_graph::for_each_mention(function, |used| _ = still_called.insert(used))
    }
    for symbol in short.into_iter().filter(|&symbol| !still_called.contains(symbol)) {
        module.remove(symbol);
    }
    Ok(())
}

/// Rewrites what concerns the library as far as the legalizer can, and returns what is left.
fn missing(function: &mut Function, context: &Context) -> Result<Vec<(Value, Routine)>> {
    if !function.collect(|_| true).into_iter().any(|value| is_concerned(function, value)) {
        return Ok(Vec::new());
    }
    function.remove_unreachable_blocks();
    let lacks = |function: &Function, value: Value| {
        matches!(context.target.legality(function, value, context), Action::Unsupported(_))
    };
    legalize::run_with(
        function,
        context,
        &|function, value| match context.target.legality(function, value, context) {
            _ if !is_concerned(function, value) => Action::Legal,
            Action::Unsupported(_) if Routine::of(function, value).is_some() => Action::Legal,
            Action::Unsupported(_) if function.ty(function.operands(value)[0]).is_vector() => Action::Split(1),
            Action::Unsupported(_) if matches!(function.ty(value), Type::F16 | Type::BF16) => Action::Widen(Type::F32),
            Action::Unsupported(_) if is_elementary(&function[value].op) => {
                Action::Unsupported("this function is not supported on fp128")
            }
            Action::Unsupported(_) => Action::Expand,
            action => action,
        },
    )?;
    function.resolve_aliases();
    let candidates =
        function.collect(|_| true).into_iter().filter(|&value| is_concerned(function, value) && lacks(function, value));
    Ok(candidates.filter_map(|value| Some((value, Routine::of(function, value)?))).collect())
}
