//! Answers `__nvvm_reflect("KEY")` with a constant, and removes the code that the answer rules out.
//!
//! That happens at every level, since the guarded code may not exist on this processor. For the same reason an answer
//! is followed through stack slots, and out of the functions that only return it.

use warpsmith_ir::{
    Builder, CastOp, ConstKind, Constant, Error, Function, Module, Node, Op, Result, SecondaryMap, Symbol, SymbolData,
    Type, Value, error,
};
use warpsmith_passes::memory::sroa;
use warpsmith_passes::{Context, propagate};

use crate::Nvptx;

const NAMES: [&str; 3] = ["__nvvm_reflect", "__nvvm_reflect_ocl", "llvm.nvvm.reflect"];

/// How many functions an answer is followed out of.
const MOST_HELPERS: usize = 16;

/// What the functions that only return an answer give.
type Answers = SecondaryMap<Symbol, Option<u64>>;

/// At the optimizer's start, where the processor may not be known yet.
pub fn run_early(module: &mut Module, target: &Nvptx) -> Result<()> {
    if target.processor_is_known { run(module, target) } else { Ok(()) }
}

/// For one function of a library, before the linker looks at what it calls.
pub fn on_import(module: &Module, function: &mut Function, target: &Nvptx) -> Result<()> {
    if target.processor_is_known && target.options.reflect_enabled {
        fold_calls(module, function, target, &Answers::new())?;
    }
    Ok(())
}

fn is_reflect(data: &SymbolData) -> bool {
    data.prototype().is_some() && NAMES.contains(&&*data.name)
}

pub fn run(module: &mut Module, target: &Nvptx) -> Result<()> {
    let functions: Vec<Symbol> = module.symbols.keys().filter(|&symbol| is_reflect(&module.symbols[symbol])).collect();
    if functions.is_empty() || !target.options.reflect_enabled {
        return Ok(());
    }
    for (symbol, data) in &module.symbols {
        if let Some(initializer) =
            data.variable().and_then(|variable| variable.initializer).filter(|_| !data.is_reserved())
        {
            let mut named = None;
            module.visit_symbols(initializer, |used| named = named.or(functions.contains(&used).then_some(used)));
            named.map_or(Ok(()), |reflect| Err(not_a_call(module, reflect).within(symbol)))?;
        }
    }
    let mut answers = Answers::new();
    for _ in 0..MOST_HELPERS {
        let mut found = Answers::new();
        module.edit_functions(|module, function| {
            if fold_calls(module, function, target, &answers)?
                && !module.symbols[function.symbol].linkage.is_interposable()
            {
                found[function.symbol] = constant_result(function);
            }
            Ok(())
        })?;
        if found.values().all(Option::is_none) {
            break;
        }
        answers = found;
    }
    for symbol in functions {
        module.remove(symbol);
    }
    Ok(())
}

fn not_a_call(module: &Module, reflect: Symbol) -> Error {
    error!("{} can only be called, and this use is not a call", module.symbols[reflect].name)
}

fn constant_result(function: &Function) -> Option<u64> {
    let returns = function.collect(|node| matches!(node.op, Op::Return(_)));
    let mut results = returns.iter().map(|&exit| function.bits(function.operands(exit)[0]));
    results.next()?.filter(|&first| results.all(|other| other == Some(first)))
}

/// Returns whether the function asks for any answer.
fn fold_calls(module: &Module, function: &mut Function, target: &Nvptx, answers: &Answers) -> Result<bool> {
    let reflect_of = |node: &Node| match node.op {
        Op::Symbol(symbol) if is_reflect(&module.symbols[symbol]) => Some(symbol),
        _ => None,
    };
    let mentions = |(_, node): (Value, &Node)| {
        reflect_of(node).is_some() || matches!(node.op, Op::Symbol(helper) if answers[helper].is_some())
    };
    if !function.values().any(mentions) {
        return Ok(false);
    }
    function.remove_unreachable_blocks();
    if function.any(|node| matches!(node.op, Op::Alloca { .. })) {
        sroa::run(function, &Context::new(module, target, function.symbol))?;
    }
    let mut asks = false;
    for user in function.collect(|_| true) {
        if let Some((helper, answer)) = function.callee(user).and_then(|helper| Some((helper, answers[helper]?)))
            && function.ty(user) == module.signature(helper).result
        {
            // The call stays, for whatever else it does.
            let call = function.duplicate(user);
            let answer = function.constant(function.ty(user), answer.into());
            Builder::before(function, &module.types, user).emit(call);
            function.replace(user, answer);
            asks = true;
            continue;
        }
        let mut uses = function
            .operands(user)
            .iter()
            .enumerate()
            .filter_map(|(index, &used)| Some((index, reflect_of(&function[used])?)));
        let Some((index, reflect)) = uses.next_back() else { continue };
        if index != 0 || !matches!(function[user].op, Op::Call { .. }) {
            return Err(not_a_call(module, reflect).at(user));
        }
        let key = key_of(module, function, user)
            .map_err(|cause| error!("{} {cause}", module.symbols[reflect].name).at(user))?;
        let answer = function.signed_constant(function.ty(user), answer(module, target, &key));
        function.replace(user, answer);
        asks = true;
    }
    propagate::replacements(function, &module.types);
    function.resolve_aliases();
    Ok(asks)
}

fn answer(module: &Module, target: &Nvptx, key: &[u8]) -> i64 {
    let given = target.options.reflect.iter().rev().find(|(name, _)| name.as_bytes() == key).map(|&(_, answer)| answer);
    given.unwrap_or_else(|| match key {
        b"__CUDA_ARCH" => i64::from(10 * target.sm()),
        b"__CUDA_FTZ" => module.flag("nvvm-reflect-ftz").unwrap_or(0) as i64,
        _ => 0,
    })
}

/// The key of a call; or how the call is wrong, to follow the callee's name.
fn key_of(module: &Module, function: &Function, call: Value) -> Result<Vec<u8>, String> {
    let mut key = match *function.operands(call) {
        [_, _] if !function.ty(call).is_int() => return Err("must return an integer".into()),
        [_, key] => key,
        ref operands => return Err(format!("takes one argument, not {}", operands.len() - 1)),
    };
    let variable = loop {
        key = match function[key].op {
            Op::Cast { op: CastOp::AddrSpaceCast | CastOp::Bitcast, arg } => arg,
            Op::PtrAdd { args: [base, index], .. } if function.is_zero(index) => base,
            Op::Symbol(symbol) => break module.symbols[symbol].variable(),
            _ => break None,
        };
    };
    let text = variable.and_then(|variable| match module.constants[variable.initializer?] {
        Constant { ty, .. } if !ty.is_aggregate() || module.types.member(ty, 0) != Some(Type::I8) => None,
        Constant { kind: ConstKind::Data(ref bytes), .. } => Some(bytes.to_vec()),
        Constant { kind: ConstKind::Zero, .. } => Some(vec![0]),
        Constant { kind: ConstKind::Aggregate(ref bytes), .. } => bytes
            .iter()
            .map(
                |&byte| if let ConstKind::Scalar(bits) = module.constants[byte].kind { Some(bits as u8) } else { None },
            )
            .collect(),
        _ => None,
    });
    let mut text = text.ok_or("needs a constant string as its key")?;
    text.truncate(text.iter().position(|&byte| byte == 0).ok_or("has a key that is not terminated by a zero byte")?);
    if text.is_empty() { Err("has an empty key".into()) } else { Ok(text) }
}
