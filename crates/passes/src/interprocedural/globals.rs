//! Deletes the functions and variables that nothing needs, and the stores to variables that nothing reads; and marks
//! constant the variables that nothing writes.

use warpsmith_ir::{
    ConstKind, EntitySet, Linkage, Module, Op, Prototype, Result, SecondaryMap, Symbol, SymbolData, SymbolKind, Value,
};

use super::call_graph::for_each_reference;
use crate::analysis::{PointerUses, Use, origins};

/// Whether a definition may go once its own module no longer mentions it. The host looks kernels up by name.
pub(super) fn is_discardable(data: &SymbolData) -> bool {
    let is_optional = matches!(data.linkage, Linkage::LinkOnce | Linkage::LinkOnceOdr | Linkage::AvailableExternally);
    (data.linkage.is_local() || is_optional) && !data.prototype().is_some_and(Prototype::is_kernel)
}

pub fn remove_dead(module: &mut Module) -> Result<()> {
    let mut members = vec![Vec::new(); module.comdats.len()];
    let mut pending = Vec::new();
    for (symbol, data) in &module.symbols {
        if let Some(comdat) = data.comdat {
            members[comdat as usize].push(symbol);
        }
        if data.is_definition() && !is_discardable(data) {
            pending.push(symbol);
        }
    }
    pending.extend(named_in_assembly(module));
    let mut live = EntitySet::with_capacity(module.symbols.len());
    while let Some(symbol) = pending.pop() {
        if live.insert(symbol) {
            for_each_reference(module, symbol, |used| pending.extend((!live.contains(used)).then_some(used)));
            if let Some(comdat) = module.symbols[symbol].comdat {
                pending.append(&mut members[comdat as usize]);
            }
        }
    }
    for symbol in module.symbols.keys().filter(|&symbol| !live.contains(symbol)) {
        module.remove(symbol);
    }
    Ok(())
}

/// The symbols whose names are words of some assembly text.
pub(super) fn named_in_assembly(module: &Module) -> Vec<Symbol> {
    let texts = module.asms.values().map(|asm| &*asm.text).chain([&*module.assembly]);
    let is_separator = |byte: &u8| !byte.is_ascii_alphanumeric() && !matches!(byte, b'_' | b'$' | 0x80..);
    let words: rustc_hash::FxHashSet<&[u8]> =
        texts.flat_map(|text| text.as_bytes().split(is_separator)).filter(|word| !word.is_empty()).collect();
    module
        .symbols
        .iter()
        .filter(|(_, data)| !words.is_empty() && words.contains(data.name.as_bytes()))
        .map(|(symbol, _)| symbol)
        .collect()
}

pub fn optimize(module: &mut Module) -> Result<()> {
    let is_own = |data: &SymbolData| {
        data.linkage.is_local()
            && data.variable().is_some_and(|variable| !variable.constant && !variable.externally_initialized)
    };
    if !module.symbols.values().any(is_own) {
        return Ok(());
    }
    let mut uses = SecondaryMap::<Symbol, Use>::with_default(Use::empty());
    for symbol in named_in_assembly(module) {
        uses[symbol] = Use::all();
    }
    for symbol in module.symbols.keys() {
        let Some(function) = &module.bodies[symbol] else {
            for_each_reference(module, symbol, |used| uses[used] = Use::all());
            continue;
        };
        let pointer_uses = std::cell::LazyCell::new(|| PointerUses::new(function, module));
        for (value, node) in function.values() {
            match node.op {
                Op::Symbol(used) if is_own(&module.symbols[used]) => uses[used] |= pointer_uses.of(value),
                Op::Aggregate(members) => {
                    let symbol_of =
                        |&member: &Value| if let Op::Symbol(used) = function[member].op { Some(used) } else { None };
                    for used in function.list(&members).iter().filter_map(symbol_of) {
                        uses[used] = Use::all();
                    }
                }
                _ => {}
            }
        }
    }
    let mut unread = EntitySet::new();
    for symbol in module.symbols.keys().filter(|&symbol| !uses[symbol].intersects(Use::PASSED | Use::ORDERED)) {
        let is_candidate = is_own(&module.symbols[symbol]);
        let SymbolKind::Variable(variable) = &mut module.symbols[symbol].kind else { continue };
        // Memory that starts undefined is the kind that a launch does not fill, and cannot be constant.
        let is_filled = variable
            .initializer
            .is_some_and(|constant| !matches!(module.constants[constant].kind, ConstKind::Undef | ConstKind::Poison));
        match (uses[symbol].contains(Use::READ), uses[symbol].contains(Use::WRITTEN)) {
            (true, false) if is_candidate && is_filled => variable.constant = true,
            (false, true) if is_candidate => _ = unread.insert(symbol),
            _ => {}
        }
    }
    if unread.is_empty() {
        return Ok(());
    }
    module.edit_functions(|_, function| {
        for store in function.collect(|node| matches!(node.op, Op::Store { .. })) {
            let is_unread =
                |&origin: &Value| matches!(function[origin].op, Op::Symbol(symbol) if unread.contains(symbol));
            if origins(function, function.operands(store)[1]).is_some_and(|origins| origins.iter().all(is_unread)) {
                function.unlink(store);
            }
        }
        Ok(())
    })
}
