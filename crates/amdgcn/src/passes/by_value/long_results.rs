//! Results that do not fit the registers of LLVM's convention.

use warpsmith_ir::{
    Access, AttrSet, Attributes, Builder, Flags, Function, Module, Op, Result, Signature, Symbol, Type, Types, Value,
};

use super::{convention_of, new_object, retype};
use crate::abi::convention::{Convention, RESULT_VGPRS};
use crate::space;

fn is_long(ty: Type, types: &Types) -> bool {
    let mut dwords = 0;
    if ty.is_data() {
        types.for_each_leaf(ty, 0, &mut |leaf, _| {
            let lanes = if Convention::Llvm.spreads_lanes(leaf, types) { leaf.lanes() } else { 1 };
            dwords += (lanes * (types.bits(leaf) / lanes).div_ceil(32)) as usize;
        });
    }
    dwords > RESULT_VGPRS
}

/// The attributes once the result has become the first argument.
fn shifted(attributes: &Attributes) -> Attributes {
    let mut function = attributes.function.clone();
    function.retain(|attr| !matches!(attr, warpsmith_ir::Attr::Memory(_)));
    let params = [AttrSet::default()].into_iter().chain(attributes.params.iter().cloned()).collect();
    Attributes { function, result: AttrSet::default(), params }
}

pub fn run(module: &mut Module) -> Result<()> {
    let has_long_result = |&symbol: &Symbol| {
        let data = &module.symbols[symbol];
        data.prototype()
            .is_some_and(|prototype| Convention::of(prototype) == Convention::Llvm && !prototype.is_kernel())
            && !data.is_reserved()
            && is_long(module.signature(symbol).result, &module.types)
    };
    for symbol in module.symbols.keys().filter(has_long_result).collect::<Vec<_>>() {
        rewrite_callee(module, symbol);
    }
    module.edit_functions(|module, function| {
        for call in function.collect(|node| matches!(node.op, Op::Call { .. }) && is_long(node.ty, &module.types)) {
            if convention_of(module, function, call) == Some(Convention::Llvm) {
                rewrite_call(module, function, call);
            }
        }
        Ok(())
    })
}

fn rewrite_callee(module: &mut Module, symbol: Symbol) {
    let old = module.signature(symbol).clone();
    let params = [Type::pointer(space::PRIVATE)].into_iter().chain(old.params.iter().copied()).collect();
    let ty = module.types.function(Signature { result: Type::VOID, params, variadic: old.variadic });
    let prototype = module.prototype_mut(symbol);
    prototype.ty = ty;
    prototype.attributes = shifted(&prototype.attributes);
    prototype.effects = None;
    let Some(function) = module.bodies[symbol].as_deref_mut() else { return };
    let old_params = function.params().to_vec();
    let place = function.push_param(Type::pointer(space::PRIVATE));
    let mut renamed = warpsmith_ir::SecondaryMap::<Value, Option<Value>>::new();
    for &param in &old_params {
        renamed[param] = Some(function.push_param(function.ty(param)));
    }
    function.map_operands(|_, used| renamed[used].unwrap_or(used));
    function.remove_params(|index| index < old_params.len());
    for exit in function.collect(|node| matches!(node.op, Op::Return(_))) {
        let result = function.operands(exit)[0];
        let access = Access::plain(module.types.align(Type::I32));
        Builder::before(function, &module.types, exit).store(result, place, access, Flags::empty());
        function[exit].op = Op::ReturnVoid;
    }
}

fn rewrite_call(module: &mut Module, function: &mut Function, call: Value) {
    let Op::Call { site, .. } = function[call].op else { return };
    function.resolve_operands(call);
    let ty = function.ty(call);
    let operands = function.operands(call).to_vec();
    let align = module.types.align(ty);
    let b = &mut Builder::before(function, &module.types, call);
    let place = new_object(b, ty, align);
    let address = b.to_space(place, space::PRIVATE);
    let new_call = b.call(site, Type::VOID, operands[0], &[&[address], &operands[1..]].concat());
    let result = b.load(ty, place, Access::plain(align), Flags::empty());
    let attributes = shifted(&module.call_sites[site].attributes);
    retype(module, function, new_call, attributes);
    function.replace(call, result);
}
