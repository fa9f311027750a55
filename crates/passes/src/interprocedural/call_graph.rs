//! Which symbols mention which.

use warpsmith_ir::{EntitySet, Function, Module, Op, SecondaryMap, Symbol, SymbolKind, Variable};

/// Calls `visit` for each mention of a symbol by an instruction, and for each one within a constant of the function.
pub fn for_each_mention(function: &Function, mut visit: impl FnMut(Symbol)) {
    for (value, node) in function.values() {
        let operands = match &node.op {
            Op::Aggregate(members) => function.list(members),
            _ if function.block_of(value).is_some() => function.operands_of(node),
            _ => continue,
        };
        for &operand in operands {
            if let Op::Symbol(symbol) = function[operand].op {
                visit(symbol);
            }
        }
    }
}

/// Calls `visit` for each symbol that the body, initializer or target of this one mentions.
pub fn for_each_reference(module: &Module, symbol: Symbol, visit: impl FnMut(Symbol)) {
    match (&module.symbols[symbol].kind, &module.bodies[symbol]) {
        (_, Some(body)) => for_each_mention(body, visit),
        (
            SymbolKind::Variable(Variable { initializer: Some(constant), .. })
            | SymbolKind::Alias { target: constant, .. },
            _,
        ) => {
            module.visit_symbols(*constant, visit);
        }
        _ => {}
    }
}

pub struct CallGraph {
    /// The functions with bodies, each after all that it mentions except within a cycle.
    pub bottom_up: Vec<Symbol>,
    pub mentions: SecondaryMap<Symbol, u32>,
}

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let mut this = Self { bottom_up: Vec::new(), mentions: SecondaryMap::new() };
        let mut entered = EntitySet::new();
        let mut pending = Vec::from_iter(module.symbols.keys().rev().map(|symbol| (symbol, false)));
        while let Some((symbol, is_done)) = pending.pop() {
            if is_done {
                this.bottom_up.extend(module.bodies[symbol].as_ref().map(|_| symbol));
            } else if entered.insert(symbol) {
                pending.push((symbol, true));
                for_each_reference(module, symbol, |mentioned| {
                    this.mentions[mentioned] += 1;
                    if !entered.contains(mentioned) {
                        pending.push((mentioned, false));
                    }
                });
            }
        }
        this
    }
}
