//! Private copies of functions and variables, for kernels that cannot share them with others.

use warpsmith_ir::{CallConv, Linkage, Module, SecondaryMap, Symbol, SymbolData, Visibility};
use warpsmith_passes::symbols::{Substitute, substitute_in_function, unused_name};

/// Copies `originals`, and has `users` name the copies instead. Returns the users, each as its copy if it now has one.
pub fn specialize(module: &mut Module, users: &[Symbol], originals: &[Symbol]) -> Vec<Symbol> {
    let mut copies = SecondaryMap::<Symbol, Option<Substitute>>::new();
    for &original in originals {
        if copies[original].is_none() {
            copies[original] = Some(Substitute { symbol: copy(module, original), offset: 0 });
        }
    }
    let users: Vec<Symbol> = users.iter().map(|&user| copies[user].map_or(user, |copy| copy.symbol)).collect();
    for &user in users.iter().filter(|_| !originals.is_empty()) {
        if let Some(mut body) = module.bodies[user].take() {
            substitute_in_function(module, &mut body, &copies);
            module.put_back(body);
        }
    }
    users
}

fn copy(module: &mut Module, original: Symbol) -> Symbol {
    let data = module.symbols[original].clone();
    let name = unused_name(module, format!("{}.copy{}", data.name, module.symbols.len())).into();
    let copy = module.symbols.push(SymbolData { name, comdat: None, ..data });
    if module.symbols[copy].is_definition() {
        module.symbols[copy].linkage = Linkage::Internal;
        module.symbols[copy].visibility = Visibility::Default;
    }
    if let Some(mut body) = module.bodies[original].clone() {
        let prototype = module.prototype_mut(copy);
        prototype.subprogram = None;
        if prototype.is_kernel() {
            prototype.convention = CallConv::C;
        }
        body.symbol = copy;
        module.bodies[copy] = Some(body);
    }
    copy
}
