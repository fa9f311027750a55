//! An object holds only entry points, since nothing could call anything else.

use warpsmith_ir::*;
use warpsmith_passes::interprocedural::inline;
use warpsmith_passes::symbols;

use crate::R600;
use crate::builtin::Builtin;
use crate::machine::Stage;

/// Gives each declared intrinsic its effects.
pub fn describe_intrinsics(module: &mut Module, _: &R600) -> Result<()> {
    for data in module.symbols.values_mut().filter(|data| data.is_reserved()) {
        if let (Some(builtin), Some(prototype)) = (Builtin::named(&data.name), data.prototype_mut()) {
            prototype.effects = Some(builtin.effects());
        }
    }
    Ok(())
}

pub fn inline_everything(module: &mut Module, _: &R600) -> Result<()> {
    let resolved = symbols::resolve_aliases(module)?;
    symbols::substitute(module, &resolved)?;
    let is_entry =
        |data: &SymbolData| data.prototype().is_some_and(|prototype| Stage::of(prototype.convention).is_some());
    let mut any_entry = false;
    for data in module.symbols.values_mut().filter(|data| data.prototype().is_some_and(|prototype| prototype.defined)) {
        any_entry |= is_entry(data);
        if !is_entry(data) {
            (data.linkage, data.comdat) = (Linkage::Internal, None);
        }
    }
    if !any_entry && module.functions().next().is_some() {
        module
            .warnings
            .push("the module has no kernel or shader, and an R600 object can hold no other function".into());
    }
    inline::everything(module)
}
