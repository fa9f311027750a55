//! Gives each declared intrinsic its effects from the table, since front ends declare them with few attributes or none.
//! Also applies the options that are attributes of functions, and declares the intrinsics that other passes need.

use rustc_hash::FxHashSet;
use warpsmith_ir::{
    Attr, Attributes, Builder, CallConv, CallSite, CallSiteData, Effects, Marker, Module, Op, Prototype, Result,
    Signature, Symbol, SymbolData, SymbolKind, Type, Value, error,
};

use super::conventions;
use crate::Amdgcn;
use crate::builtin::Builtin;

/// They describe LDS that LLVM has already laid out, and a mode in which a wave asks for VGPRs as it runs.
const UNSUPPORTED_ATTRIBUTES: [&str; 2] = ["amdgpu-lds-size", "amdgpu-dynamic-vgpr-block-size"];
const DENORMALS: &str = "denormal-fp-math-f32";

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    conventions::check_definitions(module)?;
    for (symbol, data) in &mut module.symbols {
        let effects = Builtin::named(&data.name).map(Builtin::effects);
        let Some(prototype) = data.prototype_mut() else { continue };
        prototype.effects = effects;
        let is_set = |attribute: &&&str| prototype.string(attribute).is_some_and(|value| value != "0");
        if let Some(attribute) = UNSUPPORTED_ATTRIBUTES.iter().find(is_set).filter(|_| prototype.defined) {
            return Err(error!("the attribute \"{attribute}\" is not supported").within(symbol));
        }
        if target.common.flush_denormals && prototype.defined && prototype.string(DENORMALS).is_none() {
            prototype.attributes.function.set(Attr::String(DENORMALS.into(), "preserve-sign,preserve-sign".into()));
        }
        if !target.options.function_calls && prototype.defined && !prototype.is_kernel() {
            prototype.attributes.function.unmark(Marker::NoInline);
            prototype.attributes.function.mark(Marker::AlwaysInline);
        }
    }
    for intrinsic in called_as_volatile(module) {
        module.prototype_mut(intrinsic).effects = Some(Effects::all());
    }
    Ok(())
}

/// The accesses through descriptors of which some call is volatile, as the top bit of its last argument says.
fn called_as_volatile(module: &Module) -> Vec<Symbol> {
    let has_policy =
        |data: &SymbolData| matches!(Builtin::named(&data.name), Some(Builtin::Buffer { .. } | Builtin::Image(..)));
    let accesses: FxHashSet<Symbol> =
        module.symbols.iter().filter(|(_, data)| has_policy(data)).map(|(symbol, _)| symbol).collect();
    let mut found = Vec::new();
    for function in module.functions().filter(|_| !accesses.is_empty()) {
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            let policy = || function.signed(function.resolve(*function.operands(call).last()?));
            found.extend(
                function.callee(call).filter(|&callee| accesses.contains(&callee) && policy().unwrap_or(0) < 0),
            );
        }
    }
    found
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
        let name = format!("{}{stem}", Builtin::PREFIX);
        let signature = Signature { result, params: params.into(), variadic: false };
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
