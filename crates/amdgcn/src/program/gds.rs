//! Where the variables of the global data share are.

use rustc_hash::FxHashMap;
use warpsmith_ir::{ConstKind, Module, Result, Symbol, SymbolData, error};

use super::alignment;
use crate::space;

const MOST_BYTES: u64 = 1 << 16;

/// They have the same offsets for all kernels, past the most bytes that any keeps for itself with `amdgpu-gds-size`.
pub fn offsets(module: &Module) -> Result<FxHashMap<Symbol, u32>> {
    let prototypes = module.symbols.values().filter_map(SymbolData::prototype);
    let kept = prototypes.filter_map(|prototype| prototype.string("amdgpu-gds-size")?.parse().ok());
    let mut end: u64 = kept.max().unwrap_or(0).min(MOST_BYTES);
    let mut offsets = FxHashMap::default();
    for (symbol, data) in module.symbols.iter().filter(|(_, data)| data.address_space == space::REGION) {
        let Some(variable) = data.variable() else { continue };
        let is_unset = |value| matches!(module.constants[value].kind, ConstKind::Undef | ConstKind::Poison);
        if !variable.initializer.is_none_or(is_unset) {
            return Err(error!("a variable in the global data share cannot have an initial value").within(symbol));
        }
        let offset = alignment(module, symbol).round_up(end);
        end = offset.saturating_add(module.types.size(variable.ty));
        if end > MOST_BYTES {
            return Err(error!("the global data share has only {MOST_BYTES} bytes").within(symbol));
        }
        offsets.insert(symbol, offset as u32);
    }
    Ok(offsets)
}
