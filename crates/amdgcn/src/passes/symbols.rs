//! Aliases, shared variables, constructors and destructors.

use warpsmith_ir::*;
use warpsmith_passes::symbols::{resolve_aliases, structors, substitute};

use crate::program::alignment;
use crate::{Amdgcn, space};

/// Sends the uses of an alias to its target. The runtime finds a kernel by its descriptor, so an alias of one is a copy.
pub fn bypass_aliases(module: &mut Module, _: &Amdgcn) -> Result<()> {
    let mut resolved = resolve_aliases(module)?;
    for (alias, target) in resolved.iter_mut() {
        let is_kernel = |own: &Prototype| own.is_kernel() && own.defined;
        if let Some(kernel) = target.take_if(|own| module.symbols[own.symbol].prototype().is_some_and(is_kernel)) {
            let SymbolData { kind, metadata, .. } = module.symbols[kernel.symbol].clone();
            (module.symbols[alias].kind, module.symbols[alias].metadata) = (kind, metadata);
            module.bodies[alias] = module.bodies[kernel.symbol].clone();
            module.bodies[alias].iter_mut().for_each(|body| body.symbol = alias);
        }
    }
    substitute(module, &resolved)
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
    for (list, kind) in [("llvm.global_ctors", "init"), ("llvm.global_dtors", "fini")] {
        let Some(list) = module.find(list) else { continue };
        let mut entries = structors(module, list)
            .ok_or_else(|| error!("each entry must be a priority and a function").within(list))?;
        module.remove(list);
        let name = format!("amdgcn.device.{kind}");
        if entries.is_empty() || module.find(&name).is_some() {
            continue;
        }
        entries.sort_by_key(|entry| entry.0);
        if kind == "fini" {
            entries.reverse();
        }
        let ty = module.types.function(Signature { result: Type::VOID, params: [].into(), variadic: false });
        let mut prototype =
            Prototype { convention: CallConv::AMDGPU_KERNEL, defined: true, ..Prototype::declaration(ty) };
        for (key, value) in [("amdgpu-flat-work-group-size", "1,1"), (&format!("device-{kind}"), "")] {
            prototype.attributes.function.set(Attr::String(key.into(), value.into()));
        }
        let kernel = module
            .symbols
            .push(SymbolData { linkage: Linkage::WeakOdr, ..SymbolData::new(name, SymbolKind::Function(prototype)) });
        let site =
            module.call_sites.push(CallSiteData { ty, convention: CallConv::C, attributes: Attributes::default() });
        let mut body = Function::new(kernel, &[]);
        let entry = body.add_block(None);
        for (_, function) in entries {
            let callee = body.symbol_address(module, function);
            Builder::at(&mut body, &module.types, Position::End(entry)).call(site, Type::VOID, callee, &[]);
        }
        body.terminate(entry, Op::ReturnVoid);
        module.bodies[kernel] = Some(body.into());
    }
    Ok(())
}
