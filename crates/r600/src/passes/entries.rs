//! An object holds only entry points, since nothing could call anything else.

use warpsmith_ir::{CallConv, Linkage, Module, Result, Type};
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

    let has_entry =
        module.functions().any(|function| Stage::of(module.prototype(function.symbol).convention).is_some());
    for symbol in Vec::from_iter(module.functions().map(|function| function.symbol)) {
        if Stage::of(module.prototype(symbol).convention).is_some() {
            continue;
        }
        let is_exported = module.symbols[symbol].linkage == Linkage::External && !has_entry;
        // Old front ends give kernels no calling convention, and llc takes any function for one.
        if is_exported && module.signature(symbol).result == Type::VOID {
            module.prototype_mut(symbol).convention = CallConv::AMDGPU_KERNEL;
            continue;
        }
        if is_exported {
            module
                .warnings
                .push(format!("{} is left out: an R600 object holds only kernels and shaders", module.display(symbol)));
        }
        module.symbols[symbol].linkage = Linkage::Internal;
        module.symbols[symbol].comdat = None;
    }
    inline::everything(module)
}
