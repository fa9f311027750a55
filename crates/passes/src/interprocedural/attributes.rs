//! Infers what a function does from its body: to memory, to the pointers that it is given, and to other threads.
//!
//! Several front ends never write `convergent`, so it is added wherever a body needs it, before any pass can copy a call.

use warpsmith_ir::{
    Attr, Attributes, Effects, Function, Intrinsic, Linkage, Marker, MemoryEffects, ModRef, Module, Op, Result,
    SecondaryMap, Symbol, Value, reverse_postorder,
};

use crate::analysis::{PointerUses, Use, origins};

/// Marks the functions that reach a convergent instruction.
pub fn mark_convergent(module: &mut Module) -> Result<()> {
    let mut callers = SecondaryMap::<Symbol, Vec<Symbol>>::new();
    let mut pending = Vec::new();
    let mut indirect_callers = Vec::new();
    for function in module.functions().filter(|function| !module.prototype(function.symbol).has(Marker::Convergent)) {
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            match function.callee(call).filter(|&callee| module.symbols[callee].prototype().is_some()) {
                _ if module.effects(function, call).contains(Effects::CONVERGENT) => pending.push(function.symbol),
                Some(callee) => callers[callee].push(function.symbol),
                None => indirect_callers.push(function.symbol),
            }
        }
    }
    while let Some(symbol) = pending.pop() {
        module.prototype_mut(symbol).attributes.function.mark(Marker::Convergent);
        pending.append(&mut callers[symbol]);
        pending.append(&mut indirect_callers);
    }
    Ok(())
}

pub fn run(module: &mut Module) -> Result<()> {
    module.edit_functions(|module, function| {
        infer(module, function);
        Ok(())
    })
}

pub(super) fn infer(module: &mut Module, function: &Function) {
    // Another module's version of a definition may keep what this one has optimized away.
    let data = &module.symbols[function.symbol];
    let prototype = module.prototype(function.symbol);
    let is_exact = data.linkage.is_local() || data.linkage == Linkage::External || prototype.is_kernel();
    if is_exact && !prototype.has(Marker::OptNone) {
        module.prototype_mut(function.symbol).attributes = inferred(module, function);
    }
}

fn inferred(module: &Module, function: &Function) -> Attributes {
    let prototype = module.prototype(function.symbol);
    let mut attributes = prototype.attributes.clone();
    let uses = PointerUses::new(function, module);
    for (index, &param) in function.params().iter().enumerate().filter(|&(_, &param)| function.ty(param).is_pointer()) {
        let uses = uses.of(param);
        let stated = attributes.param_mut(index);
        if !uses.intersects(Use::CAPTURED | Use::COMPARED) {
            stated.mark(Marker::NoCapture);
        }
        let is_settled =
            [Marker::ReadNone, Marker::WriteOnly, Marker::Writable].into_iter().any(|marker| stated.has(marker));
        if !uses.intersects(Use::WRITTEN | Use::ORDERED) && !is_settled {
            stated.mark(Marker::ReadOnly);
        }
    }
    if prototype.is_kernel() {
        return attributes;
    }
    let mut effects = Effects::empty();
    for value in function.collect(|node| !node.op.is_terminator() && !matches!(node.op, Op::Alloca { .. })) {
        let ptr = match function[value].op {
            Op::Intrinsic {
                id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::Assume | Intrinsic::NoAliasScope,
                ..
            } => continue,
            _ => function.address(value),
        };
        let of_value = module.effects(function, value);
        let is_on_stack =
            |origins: &[Value]| origins.iter().all(|&origin| matches!(function[origin].op, Op::Alloca { .. }));
        if of_value.contains(Effects::OBSERVABLE)
            || !ptr.and_then(|ptr| origins(function, ptr)).is_some_and(|origins| is_on_stack(&origins))
        {
            effects |= of_value;
        }
    }
    if !function.any(|node| matches!(node.op, Op::Return(_) | Op::ReturnVoid)) {
        attributes.function.mark(Marker::NoReturn);
    } else if !effects.contains(Effects::OBSERVABLE) {
        let order = reverse_postorder(function);
        if crate::control::cycle_entries(function, &order).is_empty() {
            attributes.function.mark(Marker::WillReturn);
        }
        let access = ModRef { reads: effects.contains(Effects::READS), writes: effects.contains(Effects::WRITES) };
        if attributes.function.memory().is_none() && !access.writes {
            attributes.function.set(Attr::Memory(MemoryEffects::all(access)));
        }
    }
    attributes
}
