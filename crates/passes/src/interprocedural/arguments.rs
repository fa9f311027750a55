//! Gives a function the constants that all its callers pass.

use warpsmith_ir::*;

use crate::symbols;

/// What all the calls seen so far pass for one parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passed {
    Nothing,
    Constant(Op),
    Various,
}

pub fn run(module: &mut Module) -> Result<()> {
    let is_own = |data: &SymbolData| {
        data.linkage.is_local()
            && data.prototype().is_some_and(|own| own.defined && !own.is_kernel() && !own.has(Marker::OptNone))
    };
    if !module.symbols.values().any(is_own) {
        return Ok(());
    }
    let (taken, mut passed) = (symbols::address_taken(module), SecondaryMap::<Symbol, Vec<Passed>>::new());
    for function in module
        .functions()
        .filter(|function| is_own(&module.symbols[function.symbol]) && !taken.contains(function.symbol))
    {
        passed[function.symbol] = vec![Passed::Nothing; function.params().len()];
    }
    for function in module.functions() {
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            let Some(callee) = function.callee(call) else { continue };
            for (all, &argument) in passed[callee].iter_mut().zip(&function.operands(call)[1..]) {
                let own = match function[argument].op {
                    op @ (Op::Scalar(_) | Op::Symbol(_)) => Passed::Constant(op),
                    _ => Passed::Various,
                };
                *all = if [Passed::Nothing, own].contains(all) { own } else { Passed::Various };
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
            let (param, ty) = (function.params()[index], function.ty(function.params()[index]));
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
