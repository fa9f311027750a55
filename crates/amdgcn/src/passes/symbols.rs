//! Aliases, shared variables, constructors and destructors.

use warpsmith_ir::{Align, CallConv, Module, Prototype, Result, SymbolData, ensure};
use warpsmith_passes::lower::structors::{List, add_kernel};
use warpsmith_passes::symbols::{resolve_aliases, substitute};

use crate::program::alignment;
use crate::{Amdgcn, space};

/// Sends the uses of an alias to its target. The runtime finds a kernel by its descriptor, so an alias of one is a copy.
pub fn bypass_aliases(module: &mut Module, _: &Amdgcn) -> Result<()> {
    let mut resolved = resolve_aliases(module)?;
    for (alias, target) in resolved.iter_mut() {
        let is_kernel = |prototype: &Prototype| prototype.is_kernel() && prototype.defined;
        if let Some(kernel) =
            target.take_if(|address| module.symbols[address.symbol].prototype().is_some_and(is_kernel))
        {
            let SymbolData { kind, metadata, .. } = module.symbols[kernel.symbol].clone();
            (module.symbols[alias].kind, module.symbols[alias].metadata) = (kind, metadata);
            module.bodies[alias] = module.bodies[kernel.symbol].clone();
            if let Some(body) = &mut module.bodies[alias] {
                body.symbol = alias;
            }
        }
    }
    substitute(module, &resolved)
}

/// Scratch memory and buffers have no addresses that a linker could give out.
pub fn check_spaces(module: &Module) -> Result<()> {
    for (symbol, data) in &module.symbols {
        let space = data.address_space;
        let is_unaddressable = matches!(space, space::PRIVATE | space::BUFFER_RESOURCE) || space::is_buffer(space);
        ensure!(!is_unaddressable, "{} is in address space {space}, which can hold no symbol", module.display(symbol));
    }
    Ok(())
}

/// Wide accesses to LDS need alignment, and nothing outside the module can see the padding.
pub fn align_shared(module: &mut Module, _: &Amdgcn) -> Result<()> {
    for symbol in module.symbols.keys() {
        let data = &module.symbols[symbol];
        if let Some(variable) = data.variable().filter(|_| data.address_space == space::SHARED && data.is_definition())
        {
            let useful = Align::covering(1 << module.types.size(variable.ty).clamp(1, 16).ilog2());
            module.symbols[symbol].align = Some(alignment(module, symbol).max(useful));
        }
    }
    Ok(())
}

/// Makes the kernels that the runtime launches, on one thread, when it loads and unloads a code object.
pub fn call_structors(module: &mut Module, _: &Amdgcn) -> Result<()> {
    for kind in List::KINDS {
        let name = format!("amdgcn.device.{kind}");
        if let Some(list) = List::take(module, kind)?.filter(|_| module.find(&name).is_none()) {
            let attributes = [("amdgpu-flat-work-group-size", "1,1"), (&format!("device-{kind}"), "")];
            add_kernel(module, name, CallConv::AMDGPU_KERNEL, &attributes, |b, module, site| {
                list.call_each(b, module, site)
            });
        }
    }
    Ok(())
}
