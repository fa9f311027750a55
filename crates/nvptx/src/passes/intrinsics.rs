//! Gives each declared NVVM intrinsic its effects from the tables, since front ends declare them with few attributes
//! or none.

use warpsmith_ir::{Effects, Module, Result};

use crate::Nvptx;

pub fn run(module: &mut Module, _: &Nvptx) -> Result<()> {
    for data in module.symbols.values_mut() {
        let Some(name) = data.name.strip_prefix("llvm.nvvm.") else { continue };
        let effects = match name {
            _ if name.starts_with("texsurf.handle") || name.starts_with("internal.addrspace.wrap") => {
                Some(Effects::empty())
            }
            _ => warpsmith_nvptx_isa::lookup(name).map(|row| row.effects()),
        };
        if let Some(prototype) = data.prototype_mut() {
            prototype.effects = effects;
        }
    }
    Ok(())
}
