//! Hides definitions from other modules, which lets the optimizer change and delete them.

use warpsmith_ir::{EntitySet, Linkage, Module, Prototype, Symbol, SymbolData, Visibility};

use crate::interprocedural::call_graph::{CallGraph, for_each_reference};

/// Those of the symbols that are visible definitions, and not listed in `llvm.used`.
fn hideable(module: &Module, symbols: impl IntoIterator<Item = Symbol>) -> Vec<Symbol> {
    let mut kept = EntitySet::new();
    module
        .find("llvm.used")
        .into_iter()
        .for_each(|list| for_each_reference(module, list, |used| _ = kept.insert(used)));
    let is_visible = |data: &SymbolData| data.is_definition() && !data.is_reserved() && !data.linkage.is_local();
    symbols.into_iter().filter(|&symbol| !kept.contains(symbol) && is_visible(&module.symbols[symbol])).collect()
}

fn is_kernel(module: &Module, symbol: Symbol) -> bool {
    module.symbols[symbol].prototype().is_some_and(Prototype::is_kernel)
}

/// Hides these definitions, unless they are kernels.
pub fn internalize(module: &mut Module, symbols: impl IntoIterator<Item = Symbol>) {
    for symbol in hideable(module, symbols) {
        if !is_kernel(module, symbol) {
            let data = &mut module.symbols[symbol];
            data.linkage = Linkage::Internal;
            data.visibility = Visibility::Default;
            data.dso_local = true;
            data.comdat = None;
        }
    }
}

/// Hides every function but the kernels.
pub fn internalize_functions(module: &mut Module) {
    let functions = module.functions().map(|function| function.symbol).filter(|&symbol| !is_kernel(module, symbol));
    let hidden = hideable(module, functions);
    internalize(module, hidden);
}

/// Hides every definition but the public ones. Any other kernel goes, unless the module itself mentions it.
pub fn internalize_all_but(module: &mut Module, is_public: &dyn Fn(&str) -> bool) {
    let hidden =
        hideable(module, module.symbols.iter().filter(|(_, data)| !is_public(&data.name)).map(|(symbol, _)| symbol));
    let mentions = CallGraph::new(module).mentions;
    for &symbol in &hidden {
        if is_kernel(module, symbol) && mentions[symbol] == 0 {
            module.remove(symbol);
        }
    }
    internalize(module, hidden);
}
