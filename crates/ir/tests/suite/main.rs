//! The IR on its own, with functions built through its API.

mod dominators;
mod folding;
mod verifier;

use warpsmith_ir::*;

/// A module that declares `void @f(params)`, and a body for it with one empty block.
fn start(params: &[Type]) -> (Module, Function) {
    let mut module = Module::new(DataLayout::parse("").unwrap());
    let ty = module.types.function(Signature { result: Type::VOID, params: params.into(), variadic: false });
    let prototype = Prototype { defined: true, ..Prototype::declaration(ty) };
    let symbol = module.symbols.push(SymbolData::new("f", SymbolKind::Function(prototype)));
    let mut function = Function::new(symbol, params);
    function.add_block(None);
    (module, function)
}
