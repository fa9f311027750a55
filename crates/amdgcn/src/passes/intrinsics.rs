//! Gives each declared intrinsic its effects from the table, since front ends declare them with few attributes or none.
//! Also declares those that other passes need.

use warpsmith_ir::*;

use crate::Amdgcn;
use crate::builtin::Builtin;

/// The conventions of ordinary functions. The others are those of graphics shaders.
const CONVENTIONS: [CallConv; 5] = [CallConv::C, CallConv::FAST, CallConv(9), CallConv(75), CallConv(100)];

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    for (symbol, data) in &mut module.symbols {
        let effects = Builtin::named(&data.name).map(Builtin::effects);
        let Some(prototype) = data.prototype_mut() else { continue };
        prototype.effects = effects;
        if prototype.defined && !prototype.is_kernel() && !CONVENTIONS.contains(&prototype.convention) {
            return Err(error!("graphics shaders are not supported: only kernels and functions are").within(symbol));
        }
        if !target.options.function_calls && prototype.defined && !prototype.is_kernel() {
            prototype.attributes.function.unmark(Marker::NoInline);
            prototype.attributes.function.mark(Marker::AlwaysInline);
        }
    }
    Ok(())
}

/// An intrinsic that a pass can call.
#[derive(Clone, Copy)]
pub struct Declared {
    symbol: Symbol,
    site: CallSite,
    result: Type,
}

impl Declared {
    /// `stem` is the name without the prefix that all share.
    pub fn new(module: &mut Module, stem: &str, result: Type, params: &[Type]) -> Self {
        let (name, signature) =
            (format!("{}{stem}", Builtin::PREFIX), Signature { result, params: params.into(), variadic: false });
        let ty = module.types.function(signature);
        let symbol = module.find(&name).unwrap_or_else(|| {
            let prototype =
                Prototype { effects: Builtin::named(&name).map(Builtin::effects), ..Prototype::declaration(ty) };
            module.symbols.push(SymbolData::new(name, SymbolKind::Function(prototype)))
        });
        let site =
            module.call_sites.push(CallSiteData { ty, convention: CallConv::C, attributes: Attributes::default() });
        Self { symbol, site, result }
    }

    pub fn call(self, b: &mut Builder, module: &Module, args: &[Value]) -> Value {
        let callee = b.function.symbol_address(module, self.symbol);
        b.call(self.site, self.result, callee, args)
    }
}
