//! No GPU can call a kernel, though OpenCL can. Such calls go to a copy that is a device function.

use warpsmith_ir::{
    Attr, CallConv, Function, Linkage, Module, Op, PackedOption, Result, SecondaryMap, Symbol, SymbolData, Value,
};

use crate::symbols::unused_name;

pub(crate) fn run(module: &mut Module) -> Result<()> {
    let is_kernel = |symbol: Symbol| {
        module.symbols[symbol].prototype().is_some_and(|prototype| prototype.is_kernel() && prototype.defined)
    };
    let mut called = Vec::new();
    for function in module.functions() {
        if function.values().any(|(_, node)| matches!(node.op, Op::Symbol(symbol) if is_kernel(symbol))) {
            called.extend(calls(function).filter_map(|call| function.callee(call)).filter(|&callee| is_kernel(callee)));
        }
    }
    if called.is_empty() {
        return Ok(());
    }
    let mut copies = SecondaryMap::<Symbol, PackedOption<Symbol>>::new();
    for kernel in called {
        if copies[kernel].is_none() {
            copies[kernel] = device_copy(module, kernel).into();
        }
    }
    module.edit_functions(|module, function| {
        for call in calls(function) {
            if let Some(copy) = function.callee(call).and_then(|callee| copies[callee].expand()) {
                function.operands_mut(call)[0] = function.symbol_address(module, copy);
            }
        }
        Ok(())
    })
}

fn calls(function: &Function) -> impl Iterator<Item = Value> + use<> {
    function.collect(|node| matches!(node.op, Op::Call { .. })).into_iter()
}

fn device_copy(module: &mut Module, kernel: Symbol) -> Symbol {
    let name = unused_name(module, format!("{}$body", module.symbols[kernel].name)).into();
    let copy = module.symbols.push(SymbolData {
        name,
        linkage: Linkage::Internal,
        comdat: None,
        metadata: Default::default(),
        ..module.symbols[kernel].clone()
    });
    let prototype = module.prototype_mut(copy);
    prototype.convention = CallConv::C;
    prototype.subprogram = None;
    prototype.attributes.function.retain(|attr| !describes_launch(attr));
    module.bodies[copy] = module.bodies[kernel].clone();
    if let Some(body) = &mut module.bodies[copy] {
        body.symbol = copy;
    }
    copy
}

/// The copy runs in its caller's launch, of which the kernel's own bounds say nothing.
fn describes_launch(attr: &Attr) -> bool {
    const PREFIXES: [&str; 4] =
        ["nvvm.", "amdgpu-flat-work-group-size", "amdgpu-max-num-workgroups", "uniform-work-group-size"];
    matches!(attr, Attr::String(key, _) if PREFIXES.iter().any(|prefix| key.starts_with(prefix)))
}
