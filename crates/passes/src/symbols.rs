//! Questions and edits about where a module uses its symbols.

use warpsmith_ir::*;

/// The symbols that are used in any way but as the callee of a call of their own type.
pub fn address_taken(module: &Module) -> EntitySet<Symbol> {
    let mut taken = EntitySet::new();
    for data in module.symbols.values() {
        let constant = match &data.kind {
            SymbolKind::Variable(variable) => variable.initializer,
            SymbolKind::Alias { target, .. } => Some(*target),
            _ => None,
        };
        constant.into_iter().for_each(|constant| module.visit_symbols(constant, |symbol| _ = taken.insert(symbol)));
    }
    for function in module.functions() {
        for (value, node) in function.values() {
            let operands = function.operands_of(node);
            let others = match node.op {
                Op::Aggregate(ref members) => function.list(members),
                _ if function.block_of(value).is_none() => &[],
                Op::Call { site, .. } => {
                    let callee = function.callee(value).and_then(|callee| module.symbols[callee].prototype());
                    &operands[usize::from(callee.is_some_and(|callee| callee.ty == module.call_sites[site].ty))..]
                }
                _ => operands,
            };
            for &other in others {
                if let Op::Symbol(symbol) = function[other].op {
                    taken.insert(symbol);
                }
            }
        }
    }
    taken
}

/// An address within a symbol.
#[derive(Clone, Copy)]
pub struct Substitute {
    pub symbol: Symbol,
    pub offset: i64,
}

/// Makes every use of some symbols a use of their substitutes, cast to the address space that the use had.
pub fn substitute(module: &mut Module, substitutes: &SecondaryMap<Symbol, Option<Substitute>>) -> Result<()> {
    if substitutes.values().all(Option::is_none) {
        return Ok(());
    }
    for constant in module.constants.keys() {
        let Constant { ty, kind: ConstKind::Symbol(old) } = module.constants[constant] else { continue };
        let Some(Substitute { symbol, offset }) = substitutes[old] else { continue };
        let (own, mut kind) = (module.symbols[symbol].pointer_type(), ConstKind::Symbol(symbol));
        if offset != 0 {
            kind = ConstKind::PtrAdd(module.constant(own, kind), offset);
        }
        if own != ty {
            kind = ConstKind::Cast(CastOp::AddrSpaceCast, module.constant(own, kind));
        }
        module.constants[constant].kind = kind;
    }
    module.edit_functions(|module, function| {
        substitute_in_function(module, function, substitutes);
        Ok(())
    })
}

/// What stops being a constant is computed at the head of the entry block.
fn substitute_in_function(
    module: &Module,
    function: &mut Function,
    substitutes: &SecondaryMap<Symbol, Option<Substitute>>,
) {
    let (old_count, mut replaced) = (function.value_count(), SecondaryMap::<Value, PackedOption<Value>>::new());
    let start = function.start_of(function.entry());
    let mut b = Builder::at(function, &module.types, start);
    // An aggregate is younger than its members.
    for value in b.function.values_since(0) {
        let Node { op, ty, .. } = b.function[value];
        replaced[value] = match op {
            Op::Symbol(old) if let Some(Substitute { symbol, offset }) = substitutes[old] => {
                let (base, offset) =
                    (b.function.symbol_address(module, symbol), b.function.signed_constant(Type::I64, offset));
                let address = b.ptr_add(base, offset, 1, Flags::empty());
                b.cast(CastOp::AddrSpaceCast, address, ty).into()
            }
            Op::Aggregate(members) if b.function.list(&members).iter().any(|&member| replaced[member].is_some()) => {
                let members: Vec<Value> = b
                    .function
                    .list(&members)
                    .iter()
                    .map(|&member| replaced[member].expand().unwrap_or(member))
                    .collect();
                if ty.is_vector() { b.concat(&members, ty) } else { b.aggregate(ty, &members) }.into()
            }
            _ => continue,
        };
    }
    if replaced.capacity() > 0 {
        function
            .map_operands(|user, used| replaced[used].expand().filter(|_| user.index() < old_count).unwrap_or(used));
    }
}
