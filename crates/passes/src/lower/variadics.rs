//! Variadic functions take one more parameter instead: a pointer to a buffer on the caller's stack, in which each extra
//! argument has a slot. A `va_list` is a pointer into that buffer.

use warpsmith_ir::{
    Access, Align, Builder, CallSite, Flags, Function, Intrinsic, Module, Node, Op, PackedOption, Pointee, Result,
    SecondaryMap, Signature, Type, Types, Value, ensure, error, limits,
};

/// Where in the buffer an argument starts. Front ends walk a `va_list` themselves, so this must be what they expect.
#[derive(Clone, Copy)]
pub enum Slots {
    /// At its type's alignment. This is CUDA's ABI, and `vprintf`'s.
    Natural,
    /// At the next multiple of four bytes, whatever its type. This is clang's ABI for AMD.
    Dwords,
}

impl Slots {
    fn align(self, types: &Types, ty: Type) -> Align {
        match self {
            Self::Natural => types.align(ty),
            Self::Dwords => Align::covering(4),
        }
    }
}

pub fn run<T>(module: &mut Module, _: &T) -> Result<()> {
    run_with(module, Slots::Natural)
}

pub fn run_with(module: &mut Module, slots: Slots) -> Result<()> {
    let is_variadic = |module: &Module, ty: Type| module.types.signature(ty).variadic;
    let mut fixed_sites = SecondaryMap::<CallSite, PackedOption<CallSite>>::new();
    for site in module.call_sites.keys() {
        if module.call_sites[site].ty.is_function() && is_variadic(module, module.call_sites[site].ty) {
            let mut data = module.call_sites[site].clone();
            data.attributes.params.truncate(module.types.signature(data.ty).params.len());
            data.ty = with_buffer(&mut module.types, data.ty);
            fixed_sites[site] = module.call_sites.push(data).into();
        }
    }
    module.edit_functions(|module, function| {
        let buffer = module.signature(function.symbol).variadic.then(|| function.push_param(Type::PTR));
        let is_variadic = |node: &Node| match node.op {
            Op::Call { site, .. } => fixed_sites[site].is_some(),
            Op::Intrinsic { id, .. } => matches!(id, Intrinsic::VaStart | Intrinsic::VaCopy | Intrinsic::VaEnd),
            op => matches!(op, Op::VaArg(_)),
        };
        for value in function.collect(is_variadic) {
            function.resolve_operands(value);
            match function[value].op {
                Op::Call { site, .. } => {
                    pass_in_buffer(module, function, value, site, fixed_sites[site].unwrap(), slots)
                }
                _ => lower_list_operation(&mut Builder::before(function, &module.types, value), value, buffer, slots),
            }
            .map_err(|error| error.at(value))?;
        }
        Ok(())
    })?;
    for symbol in module.symbols.keys() {
        if let Some(ty) =
            module.symbols[symbol].prototype().map(|prototype| prototype.ty).filter(|&ty| is_variadic(module, ty))
        {
            module.prototype_mut(symbol).ty = with_buffer(&mut module.types, ty);
        }
    }
    Ok(())
}

fn with_buffer(types: &mut Types, ty: Type) -> Type {
    let Signature { result, params, .. } = types.signature(ty);
    types.function(Signature {
        result: *result,
        params: params.iter().copied().chain([Type::PTR]).collect(),
        variadic: false,
    })
}

fn pass_in_buffer(
    module: &mut Module,
    function: &mut Function,
    call: Value,
    site: CallSite,
    fixed: CallSite,
    slots: Slots,
) -> Result<()> {
    let site = &module.call_sites[site];
    let mut operands = function.operands(call).to_vec();
    let first_extra = module.types.signature(site.ty).params.len();
    let extras = operands.split_off(1 + first_extra);
    let by_value = |index: usize| site.attributes.param(first_extra + index).pointee(Pointee::ByVal);
    let fields: Vec<Type> =
        extras.iter().enumerate().map(|(index, &extra)| by_value(index).unwrap_or(function.ty(extra))).collect();
    let mut offsets = Vec::with_capacity(fields.len());
    let mut align = Align::covering(8);
    let mut end = 0u64;
    for &field in &fields {
        let field_align = slots.align(&module.types, field);
        let offset = field_align.round_up(end);
        offsets.push(offset);
        align = align.max(field_align);
        end = offset + module.types.size(field);
        ensure!(end <= limits::TYPE_BYTES, "the variadic arguments take more than {} bytes", limits::TYPE_BYTES);
    }
    let layout = module.types.array(Type::I8, end.next_multiple_of(4))?;

    let types = &module.types;
    let buffer = match extras.is_empty() {
        true => function.zero(Type::PTR),
        false => Builder::at(function, types, function.start_of(function.entry())).alloca(layout, align),
    };
    let mut b = Builder::before(function, types, call);
    for (index, (&extra, offset)) in extras.iter().zip(offsets).enumerate() {
        let slot = b.offset(buffer, offset);
        let align = align.at_offset(offset);
        match by_value(index) {
            Some(ty) => {
                let source_align = site.attributes.param(first_extra + index).align().unwrap_or(types.align(ty));
                b.copy(slot, extra, types.size(ty), [align, source_align]);
            }
            None => _ = b.store(extra, slot, Access::plain(align), Flags::empty()),
        }
    }
    operands.push(b.to_space(buffer, 0));
    function[call].op = Op::Call { site: fixed, args: function.make_list(&operands) };
    function[call].flags -= Flags::TAIL;
    Ok(())
}

/// `va_start`, `va_copy`, `va_end` or `va_arg`.
fn lower_list_operation(b: &mut Builder, value: Value, buffer: Option<Value>, slots: Slots) -> Result<()> {
    let node = b.function[value];
    let operands = b.function.operands(value).to_vec();
    let list = operands[0];
    let access = Access::plain(b.types.align(Type::PTR));
    let plain = Flags::empty();
    let next = match node.op {
        Op::Intrinsic { id: Intrinsic::VaStart, .. } => {
            Some(buffer.ok_or_else(|| error!("va_start is used in a function that is not variadic"))?)
        }
        Op::Intrinsic { id: Intrinsic::VaCopy, .. } => Some(b.load(Type::PTR, operands[1], access, plain)),
        Op::VaArg(_) => {
            let cursor = b.load(Type::PTR, list, access, plain);
            let align = slots.align(b.types, node.ty);
            let address = b.as_int(cursor);
            let negated = b.neg(address);
            let padding = b.and_with(negated, (align.bytes() - 1).into());
            let slot = b.ptr_add(cursor, padding, 1, plain);
            let argument = b.load(node.ty, slot, Access::plain(align), plain);
            let next = b.offset(slot, b.types.size(node.ty));
            b.store(next, list, access, plain);
            b.function.replace(value, argument);
            None
        }
        _ => None,
    };
    if let Some(next) = next {
        b.store(next, list, access, plain);
    }
    b.function.unlink(value);
    Ok(())
}
