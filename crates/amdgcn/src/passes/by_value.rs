//! Chooses each function's [convention](Convention), and puts in memory what calls pass there.
//!
//! A `byval` argument is a copy that the callee may write. In LLVM's convention its bytes are passed in the callee's
//! frame. In ours the caller makes it on its own stack and passes its address. A kernel, whose arguments are read-only,
//! makes it itself.
//!
//! A result that is too long for LLVM's registers goes to an object of the caller's, whose address is a first argument.

mod long_results;

use warpsmith_ir::{
    Access, Align, Attr, AttrSet, Attributes, Builder, CallSiteData, CastOp, Flags, Function, Module, Op, PackedOption,
    Pointee, Result, SecondaryMap, Signature, SymbolData, Type, Value, ensure,
};
use warpsmith_passes::symbols::address_taken;

use super::intrinsics::Declared;
use crate::abi::Arguments;
use crate::abi::MOST_FRAME_BYTES;
use crate::abi::convention::{Convention, Passing};
use crate::{Amdgcn, space};

pub fn run(module: &mut Module, _: &Amdgcn) -> Result<()> {
    choose_conventions(module);
    super::conventions::check_calls(module)?;
    copy_objects(module)?;
    long_results::run(module)
}

fn choose_conventions(module: &mut Module) {
    let is_local = |data: &SymbolData| {
        data.linkage.is_local() && data.prototype().is_some_and(|prototype| prototype.defined && !prototype.is_kernel())
    };
    if module.symbols.values().any(is_local) {
        let taken = address_taken(module);
        for symbol in module.symbols.keys() {
            if is_local(&module.symbols[symbol]) && !taken.contains(symbol) {
                module
                    .prototype_mut(symbol)
                    .attributes
                    .function
                    .set(Attr::String(Convention::INTERNAL.into(), "".into()));
            }
        }
    }
}

/// That of a call's callee. `None` for an intrinsic or inline assembly.
fn convention_of(module: &Module, function: &Function, call: Value) -> Option<Convention> {
    match function[function.operands(call)[0]].op {
        Op::Asm(_) => None,
        Op::Symbol(callee) if module.symbols[callee].is_reserved() => None,
        Op::Symbol(callee) => Some(module.symbols[callee].prototype().map_or(Convention::Llvm, Convention::of)),
        _ => Some(Convention::Llvm),
    }
}

/// Has a call go through another site, whose types are those of its result and operands.
fn retype(module: &mut Module, function: &mut Function, call: Value, attributes: Attributes) {
    let params = function.operands(call)[1..].iter().map(|&arg| function.ty(arg)).collect();
    let ty = module.types.function(Signature { result: function.ty(call), params, variadic: false });
    if let Op::Call { site, .. } = &mut function[call].op {
        let convention = module.call_sites[*site].convention;
        *site = module.call_sites.push(CallSiteData { ty, convention, attributes });
    }
}

fn copy_objects(module: &mut Module) -> Result<()> {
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
            .try_for_each(|call| copy_arguments(module, function, call))
    })
}

/// Returns the copy's address, as a pointer of type `ty`.
fn copy(b: &mut Builder, from: Value, object: Type, attributes: &AttrSet, ty: Type) -> Value {
    let given = attributes.align();
    let align = given.unwrap_or(Align::ONE).max(b.types.align(object));
    let place = new_object(b, object, align);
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

fn copy_arguments(module: &mut Module, function: &mut Function, call: Value) -> Result<()> {
    let Op::Call { site, .. } = function[call].op else { return Ok(()) };
    let callee = function.callee(call).and_then(|callee| module.symbols[callee].prototype());
    let mut new_attributes = None;
    for index in 1..function.operands(call).len() {
        let at_site = &module.call_sites[site].attributes;
        let all = [Some(at_site), callee.map(|prototype| &prototype.attributes)];
        let found = all
            .into_iter()
            .flatten()
            .map(|attributes| attributes.param(index - 1))
            .find_map(|set| Some((set.pointee(Pointee::ByVal)?, set)));
        let from = function.operands(call)[index];
        let Some((object, attributes)) = found.filter(|_| function.ty(from).is_pointer()) else { continue };
        let ty = function.ty(from);
        let passes_bytes = convention_of(module, function, call) == Some(Convention::Llvm);
        let b = &mut Builder::before(function, &module.types, call);
        let passed = if passes_bytes {
            let align = attributes.align().unwrap_or(module.types.align(object));
            let marked = new_attributes.get_or_insert_with(|| at_site.clone()).param_mut(index - 1);
            *marked = AttrSet::default();
            marked.set(Attr::String(Passing::BY_VALUE.into(), align.bytes().to_string().into()));
            load_dwords(b, from, object, attributes).map_err(|error| error.at(call))?
        } else {
            copy(b, from, object, attributes, ty)
        };
        function.operands_mut(call)[index] = passed;
    }
    if let Some(attributes) = new_attributes {
        retype(module, function, call, attributes);
    }
    Ok(())
}

/// An object's last dword may be partial, so it is read from a copy that has all of it.
fn load_dwords(b: &mut Builder, from: Value, object: Type, attributes: &AttrSet) -> Result<Value> {
    let bytes = b.types.size(object);
    ensure!(bytes <= MOST_FRAME_BYTES, "a `byval` argument is past the hardware's limit of {MOST_FRAME_BYTES} bytes");
    let dwords = Type::vector(Type::I32, bytes.max(1).div_ceil(4) as u32);
    let align = b.types.align(Type::I32);
    let place = new_object(b, dwords, align);
    b.copy(place, from, bytes, [align, attributes.align().unwrap_or(Align::ONE)]);
    Ok(b.load(dwords, place, Access::plain(align), Flags::empty()))
}

fn new_object(b: &mut Builder, object: Type, align: Align) -> Value {
    let resume = b.position;
    b.position = b.function.start_of(b.function.entry());
    let place = b.alloca(object, align);
    b.position = resume;
    place
}
