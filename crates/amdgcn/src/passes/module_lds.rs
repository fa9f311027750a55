//! `amdgpu-lower-module-lds`: a variable that a callee names has one address in every kernel, which can leave gaps in a
//! kernel's LDS. Such a kernel gets its own copies of those callees and their variables, and so a layout of its own.

use warpsmith_ir::{Module, Result, Symbol};

use super::copies::specialize;
use crate::program::{Program, compiled};
use crate::{Amdgcn, space};

/// Smaller gaps are not worth the code, unless the kernel does not fit. GFX9 gives out LDS in steps of this many bytes.
const WORTHWHILE_BYTES: u64 = 512;

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    let symbols = compiled(module).map(|body| body.symbol);
    let (kernels, functions): (Vec<Symbol>, Vec<Symbol>) =
        symbols.partition(|&symbol| module.prototype(symbol).is_kernel());
    let has_lds = module.symbols.values().any(|data| data.address_space == space::SHARED);
    if kernels.len() < 2 || functions.is_empty() || !has_lds {
        return Ok(());
    }
    let program = Program::of(module, target.subtarget);
    for kernel in kernels {
        let fits = program.lds.bytes(kernel) <= target.subtarget.processor.shared_kib * 1024;
        if fits && program.lds.unused_bytes(kernel) < WORTHWHILE_BYTES {
            continue;
        }
        let users = program.lds_users(kernel);
        if users.contains(&program.any_callee) {
            continue;
        }
        let callees = &users[1..];
        let variables = callees.iter().flat_map(|&callee| &program.shared_variables[callee]);
        let originals: Vec<Symbol> = callees.iter().chain(variables).copied().collect();
        specialize(module, &users, &originals);
    }
    Ok(())
}
