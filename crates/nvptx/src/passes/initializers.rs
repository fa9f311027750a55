//! The order of variables. An initializer may name only what is declared above it, and a cycle is broken by an
//! `.extern` declaration, which PTX allows only for a variable that other modules can see.

use warpsmith_ir::{EntityRef, EntitySet, Linkage, Module, Result, Symbol};

use super::names;
use crate::Nvptx;

#[derive(Clone, Copy)]
pub enum Step {
    Declare(Symbol),
    Define(Symbol),
}

/// Every variable that goes in the output, depth first.
pub fn definition_order(module: &Module) -> Vec<Step> {
    let is_printed =
        |symbol: Symbol| module.symbols[symbol].variable().is_some() && !module.symbols[symbol].is_reserved();
    let mut order = Vec::new();
    let mut entered = EntitySet::new();
    let mut declared = EntitySet::new();
    // Each entry is a variable, and whether all that it names has been handled.
    let mut pending: Vec<(Symbol, bool)> =
        module.symbols.keys().rev().filter(|&symbol| is_printed(symbol)).map(|symbol| (symbol, false)).collect();
    while let Some((symbol, ready)) = pending.pop() {
        if ready {
            declared.insert(symbol);
            order.push(Step::Define(symbol));
        } else if entered.insert(symbol) {
            pending.push((symbol, true));
            if let Some(initializer) = module.symbols[symbol].variable().and_then(|variable| variable.initializer) {
                module.visit_symbols(initializer, |named| pending.extend(is_printed(named).then_some((named, false))));
            }
        } else if declared.insert(symbol) {
            order.push(Step::Declare(symbol));
        }
    }
    order
}

/// Exposes each internal variable that must be declared ahead, under a name that no other module has.
pub fn expose_cycles(module: &mut Module, _: &Nvptx) -> Result<()> {
    let mut fingerprint = None;
    for step in definition_order(module) {
        if let Step::Declare(symbol) = step
            && module.symbols[symbol].linkage.is_local()
        {
            let unique = *fingerprint.get_or_insert_with(|| names::fingerprint(module));
            let data = &mut module.symbols[symbol];
            data.name = format!("{}${}_{unique:x}", data.name, symbol.index()).into();
            data.linkage = Linkage::External;
        }
    }
    Ok(())
}
