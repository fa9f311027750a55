//! A `byval` argument is a copy that the callee may write. A caller makes it on its own stack and passes its address. A
//! kernel, whose arguments are read-only, makes it itself.

use warpsmith_ir::{
    Align, AttrSet, Attributes, Builder, CastOp, Function, Module, Op, PackedOption, Pointee, Result, SecondaryMap,
    SymbolData, Type, Value,
};

use super::intrinsics::Declared;
use crate::abi::Arguments;
use crate::{Amdgcn, space};

pub fn run(module: &mut Module, _: &Amdgcn) -> Result<()> {
    let has_any =
        |attributes: &Attributes| attributes.params.iter().any(|param| param.pointee(Pointee::ByVal).is_some());
    let prototypes = module.symbols.values().filter_map(SymbolData::prototype);
    if !prototypes
        .map(|prototype| &prototype.attributes)
        .chain(module.call_sites.values().map(|site| &site.attributes))
        .any(has_any)
    {
        return Ok(());
    }
    module.edit_functions(|module, function| {
        let prototype = module.prototype(function.symbol);
        if prototype.is_kernel() && has_any(&prototype.attributes) {
            let segment = Declared::new(module, "kernarg.segment.ptr", Type::pointer(space::CONSTANT), &[]);
            copy_kernel_arguments(module, function, segment)?;
        }
        function
            .collect(|node| matches!(node.op, Op::Call { .. }))
            .into_iter()
            .for_each(|call| copy_arguments(module, function, call));
        Ok(())
    })
}

/// Returns the copy's address, as a pointer of type `ty`.
fn copy(b: &mut Builder, from: Value, object: Type, attributes: &AttrSet, ty: Type) -> Value {
    let given = attributes.align();
    let resume = b.position;
    let align = given.unwrap_or(Align::ONE).max(b.types.align(object));
    b.position = b.function.start_of(b.function.entry());
    let place = b.alloca(object, align);
    b.position = resume;
    b.copy(place, from, b.types.size(object), [align, given.unwrap_or(Align::ONE)]);
    b.cast(CastOp::AddrSpaceCast, place, ty)
}

fn copy_kernel_arguments(module: &Module, function: &mut Function, segment: Declared) -> Result<()> {
    let attributes = &module.prototype(function.symbol).attributes;
    let start = function.start_of(function.entry());
    let mut b = Builder::at(function, &module.types, start);
    let mut copies = SecondaryMap::<Value, PackedOption<Value>>::new();
    let base = segment.call(&mut b, module, &[]);
    for (index, argument) in Arguments::of(module, b.function.symbol)?.explicit.into_iter().enumerate() {
        if attributes.param(index).pointee(Pointee::ByVal).is_some() {
            let param = b.function.params()[index];
            let from = b.offset(base, argument.offset.into());
            let ty = b.ty(param);
            copies[param] = copy(&mut b, from, argument.ty, attributes.param(index), ty).into();
        }
    }
    function.map_operands(|_, used| copies[used].expand().unwrap_or(used));
    Ok(())
}

fn copy_arguments(module: &Module, function: &mut Function, call: Value) {
    let Op::Call { site, .. } = function[call].op else { return };
    let callee = function.callee(call).and_then(|callee| module.symbols[callee].prototype());
    for index in 1..function.operands(call).len() {
        let all = [Some(&module.call_sites[site].attributes), callee.map(|prototype| &prototype.attributes)];
        let found = all
            .into_iter()
            .flatten()
            .map(|attributes| attributes.param(index - 1))
            .find_map(|set| Some((set.pointee(Pointee::ByVal)?, set)));
        let from = function.operands(call)[index];
        if let Some((object, attributes)) = found.filter(|_| function.ty(from).is_pointer()) {
            let ty = function.ty(from);
            function.operands_mut(call)[index] =
                copy(&mut Builder::before(function, &module.types, call), from, object, attributes, ty);
        }
    }
}
