//! PTX's `.alias` only gives a second name to a device function, where neither is weak. All uses of an alias go
//! straight to its target if linking cannot change that; a function alias that `.alias` cannot express becomes a copy.

use warpsmith_ir::{ConstKind, Linkage, Module, Result, Symbol, SymbolData, SymbolKind};
use warpsmith_passes::symbols::{Substitute, resolve_aliases, substitute};

use crate::Nvptx;

pub fn run(module: &mut Module, target: &Nvptx) -> Result<()> {
    let mut resolved = resolve_aliases(module)?;
    let aliases: Vec<Symbol> = resolved.keys().filter(|&symbol| resolved[symbol].is_some()).collect();
    let mut dropped = Vec::new();
    for &alias in &aliases {
        let Substitute { symbol: aliased, offset } = resolved[alias].expect("each alias was resolved");
        let alias_data = &module.symbols[alias];
        let other = &module.symbols[aliased];
        let is_strong = |data: &SymbolData| data.linkage == Linkage::External || data.linkage.is_local();
        let is_private = alias_data.linkage == Linkage::Private;
        let expressible =
            alias_data.linkage.is_local() || is_strong(alias_data) && is_strong(other) && target.has(30, 63);
        match other.prototype().filter(|prototype| prototype.defined && offset == 0) {
            Some(prototype) if prototype.is_kernel() || !expressible => {
                module.symbols[alias].kind = other.kind.clone();
                module.bodies[alias] = module.bodies[aliased].clone();
                if let Some(body) = &mut module.bodies[alias] {
                    body.symbol = alias;
                }
                resolved[alias] = None;
            }
            // An internal alias is exported too, as LLVM's is, since ptxas has no other kind.
            Some(_) if !is_private && is_strong(other) && target.has(30, 63) => {
                module.symbols[alias].linkage = Linkage::External;
                let ty = module.prototype(aliased).ty;
                let pointer = module.symbols[alias].pointer_type();
                module.symbols[alias].kind =
                    SymbolKind::Alias { ty, target: module.constant(pointer, ConstKind::Symbol(aliased)) };
            }
            _ => dropped.push(alias),
        }
    }
    substitute(module, &resolved)?;
    for alias in dropped {
        if !module.symbols[alias].linkage.is_local() {
            module
                .warnings
                .push(format!("PTX has no aliases of data, so other modules cannot use {}", module.display(alias)));
        }
        module.remove(alias);
    }
    Ok(())
}
