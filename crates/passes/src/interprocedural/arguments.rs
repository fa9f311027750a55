//! Changes functions whose every call is known: they get the constants that all their callers pass, and lose the
//! parameters that they do not use.

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Attributes, Function, Marker, Module, Op, PackedOption, Pointee, Result, SecondaryMap, Signature, Symbol, Type,
    Types, Value,
};

use crate::symbols;

/// What all the calls seen so far pass for one parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passed {
    Nothing,
    Constant(Op),
    Various,
}

pub fn propagate(module: &mut Module) -> Result<()> {
    let mut passed = SecondaryMap::<Symbol, Vec<Passed>>::new();
    for function in closed_functions(module) {
        passed[function.symbol] = vec![Passed::Nothing; function.params().len()];
    }
    if passed.values().all(Vec::is_empty) {
        return Ok(());
    }
    for function in module.functions() {
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            let Some(callee) = function.callee(call) else { continue };
            for (all, &argument) in passed[callee].iter_mut().zip(&function.operands(call)[1..]) {
                let passed = match function[argument].op {
                    op @ (Op::Scalar(_) | Op::Symbol(_)) => Passed::Constant(op),
                    _ => Passed::Various,
                };
                *all = if [Passed::Nothing, passed].contains(all) { passed } else { Passed::Various };
            }
        }
    }
    module.edit_functions(|module, function| {
        let attributes = &module.prototype(function.symbol).attributes;
        let mut constants = SecondaryMap::<Value, PackedOption<Value>>::new();
        for (index, &passed) in passed[function.symbol]
            .iter()
            .enumerate()
            .filter(|&(index, _)| attributes.param(index).pointee(Pointee::ByVal).is_none())
        {
            let param = function.params()[index];
            let ty = function.ty(function.params()[index]);
            constants[param] = match passed {
                Passed::Constant(Op::Scalar(bits)) => function.constant(ty, bits.get().into()).into(),
                Passed::Constant(op) => function.leaf(ty, op).into(),
                _ => continue,
            };
        }
        if constants.values().any(PackedOption::is_some) {
            function.map_operands(|_, used| constants[used].expand().unwrap_or(used));
        }
        Ok(())
    })
}

/// The places of the parameters that a body does not use.
pub(super) fn unused_params(function: &Function) -> Vec<usize> {
    let uses = function.use_counts();
    (0..function.params().len()).filter(|&index| uses[function.params()[index]] == 0).collect()
}

pub fn remove_unused(module: &mut Module) -> Result<()> {
    let mut unused = SecondaryMap::<Symbol, Vec<usize>>::new();
    let mut any = false;
    for function in closed_functions(module) {
        unused[function.symbol] = unused_params(function);
        any |= !unused[function.symbol].is_empty();
    }
    if !any {
        return Ok(());
    }
    let mut sites = FxHashMap::default();
    module.edit_functions(|module, function| {
        let unused_params = &unused[function.symbol];
        function.remove_params(|index| unused_params.binary_search(&index).is_ok());
        let Module { symbols, types, call_sites, .. } = module;
        if let Some(prototype) = symbols[function.symbol].prototype_mut().filter(|_| !unused_params.is_empty()) {
            shorten(types, &mut prototype.ty, &mut prototype.attributes, unused_params);
        }
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            let (Some(callee), Op::Call { site, .. }) = (function.callee(call), function[call].op) else { continue };
            if !unused[callee].is_empty() {
                let site = *sites.entry((site, callee)).or_insert_with(|| {
                    let mut data = call_sites[site].clone();
                    shorten(types, &mut data.ty, &mut data.attributes, &unused[callee]);
                    call_sites.push(data)
                });
                let (target, arguments) = function.operands(call).split_at(1);
                let args = [target, &without(arguments, &unused[callee])].concat();
                function[call].op = Op::Call { site, args: function.make_list(&args) };
            }
        }
        Ok(())
    })
}

fn without<T: Clone>(items: &[T], places: &[usize]) -> Vec<T> {
    items
        .iter()
        .enumerate()
        .filter(|(index, _)| places.binary_search(index).is_err())
        .map(|(_, item)| item.clone())
        .collect()
}

fn shorten(types: &mut Types, ty: &mut Type, attributes: &mut Attributes, unused: &[usize]) {
    let signature = types.signature(*ty);
    *ty = types.function(Signature { params: without(&signature.params, unused).into(), ..*signature });
    attributes.params = without(&attributes.params, unused);
}

/// The functions that are only ever called directly, and only from this module.
pub(super) fn closed_functions(module: &Module) -> impl Iterator<Item = &Function> {
    let taken = std::cell::LazyCell::new(|| {
        let mut taken = symbols::address_taken(module);
        taken.extend(super::globals::named_in_assembly(module));
        taken
    });
    module.functions().filter(move |function| {
        let symbol = function.symbol;
        let prototype = module.prototype(function.symbol);
        module.symbols[symbol].linkage.is_local()
            && !prototype.is_kernel()
            && !prototype.has(Marker::OptNone)
            && !prototype.has(Marker::Naked)
            && !module.signature(symbol).variadic
            && !taken.contains(symbol)
    })
}
