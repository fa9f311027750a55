//! PTX's `.alias` only gives a second name to a device function, where neither is weak. All uses of an alias go
//! straight to its target if linking cannot change that; a function alias that `.alias` cannot express becomes a copy.

use warpsmith_ir::*;
use warpsmith_passes::symbols::{Substitute, substitute};

use crate::Nvptx;

pub fn run(module: &mut Module, target: &Nvptx) -> Result<()> {
    let aliases: Vec<Symbol> = module
        .symbols
        .keys()
        .filter(|&symbol| matches!(module.symbols[symbol].kind, SymbolKind::Alias { .. }))
        .collect();
    let mut resolved = SecondaryMap::new();
    for &alias in &aliases {
        resolved[alias] = Some(resolve(module, alias, &resolved).map_err(|error| error.within(alias))?);
    }
    let mut dropped = Vec::new();
    for &alias in &aliases {
        let Substitute { symbol: aliased, offset } = resolved[alias].expect("each alias was resolved");
        let (own, other) = (&module.symbols[alias], &module.symbols[aliased]);
        let is_strong = |data: &SymbolData| data.linkage == Linkage::External || data.linkage.is_local();
        let is_private = own.linkage == Linkage::Private;
        let expressible = own.linkage.is_local() || is_strong(own) && is_strong(other) && target.has(30, 63);
        match other.prototype().filter(|prototype| prototype.defined && offset == 0) {
            Some(prototype) if prototype.is_kernel() || !expressible => {
                module.symbols[alias].kind = other.kind.clone();
                module.bodies[alias] = module.bodies[aliased].clone();
                module.bodies[alias].iter_mut().for_each(|body| body.symbol = alias);
                resolved[alias] = None;
            }
            // An internal alias is exported too, as LLVM's is, since ptxas has no other kind.
            Some(_) if !is_private && is_strong(other) && target.has(30, 63) => {
                module.symbols[alias].linkage = Linkage::External;
                let (ty, pointer) = (module.prototype(aliased).ty, module.symbols[alias].pointer_type());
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

/// The function or variable at the end of a chain of aliases.
fn resolve(module: &Module, alias: Symbol, known: &SecondaryMap<Symbol, Option<Substitute>>) -> Result<Substitute> {
    let mut found = Substitute { symbol: alias, offset: 0 };
    for _ in 0..=module.symbols.len() {
        if let Some(Substitute { symbol, offset }) = known[found.symbol] {
            return Ok(Substitute { symbol, offset: found.offset.wrapping_add(offset) });
        }
        let SymbolKind::Alias { mut target, .. } = module.symbols[found.symbol].kind else { return Ok(found) };
        found.symbol = loop {
            target = match module.constants[target].kind {
                ConstKind::Symbol(symbol) => break symbol,
                ConstKind::Cast(CastOp::Bitcast | CastOp::AddrSpaceCast, inner) => inner,
                ConstKind::PtrAdd(inner, offset) => {
                    found.offset = found.offset.wrapping_add(offset);
                    inner
                }
                _ => bail!("an alias must be an address within a function or variable"),
            };
        };
    }
    bail!("aliases form a cycle")
}
