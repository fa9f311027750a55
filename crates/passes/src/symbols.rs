//! Questions and edits about where a module uses its symbols.

use warpsmith_ir::{
    Builder, CastOp, ConstKind, Constant, EntityRef, EntitySet, Flags, Function, Module, Node, Op, PackedOption,
    Result, SecondaryMap, Symbol, SymbolKind, Type, Value, bail,
};

/// The symbols that are used in any way but as the callee of a call of their own type.
pub fn address_taken(module: &Module) -> EntitySet<Symbol> {
    let mut taken = EntitySet::new();
    for data in module.symbols.values() {
        let constant = match &data.kind {
            SymbolKind::Variable(variable) => variable.initializer,
            SymbolKind::Alias { target, .. } => Some(*target),
            _ => None,
        };
        if let Some(constant) = constant {
            module.visit_symbols(constant, |symbol| _ = taken.insert(symbol));
        }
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
        let new_type = module.symbols[symbol].pointer_type();
        let mut kind = ConstKind::Symbol(symbol);
        if offset != 0 {
            kind = ConstKind::PtrAdd(module.constant(new_type, kind), offset);
        }
        if new_type != ty {
            kind = ConstKind::Cast(CastOp::AddrSpaceCast, module.constant(new_type, kind));
        }
        module.constants[constant].kind = kind;
    }
    module.edit_functions(|module, function| {
        substitute_in_function(module, function, substitutes);
        Ok(())
    })
}

/// As [`substitute`], in one function. What stops being a constant is computed at the head of the entry block.
pub fn substitute_in_function(
    module: &Module,
    function: &mut Function,
    substitutes: &SecondaryMap<Symbol, Option<Substitute>>,
) {
    let old_count = function.value_count();
    let mut replaced = SecondaryMap::<Value, PackedOption<Value>>::new();
    let start = function.start_of(function.entry());
    let mut b = Builder::at(function, &module.types, start);
    // An aggregate is younger than its members.
    for value in b.function.values_since(0) {
        let Node { op, ty, .. } = b.function[value];
        replaced[value] = match op {
            Op::Symbol(old) if let Some(Substitute { symbol, offset }) = substitutes[old] => {
                let base = b.function.symbol_address(module, symbol);
                let offset = b.function.signed_constant(Type::I64, offset);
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

/// What each alias stands for.
pub fn resolve_aliases(module: &Module) -> Result<SecondaryMap<Symbol, Option<Substitute>>> {
    let mut resolved = SecondaryMap::new();
    for (alias, _) in module.symbols.iter().filter(|(_, data)| matches!(data.kind, SymbolKind::Alias { .. })) {
        resolved[alias] = Some(resolve(module, alias, &resolved).map_err(|error| error.within(alias))?);
    }
    Ok(resolved)
}

/// The function or variable at the end of a chain of aliases.
fn resolve(module: &Module, alias: Symbol, known: &SecondaryMap<Symbol, Option<Substitute>>) -> Result<Substitute> {
    let mut found = Substitute { symbol: alias, offset: 0 };
    for _ in 0..=module.symbols.len() {
        if let Some(Substitute { symbol, offset }) = known[found.symbol] {
            return Ok(Substitute { symbol, offset: found.offset.wrapping_add(offset) });
        }
        let SymbolKind::Alias { mut target, .. } = module.symbols[found.symbol].kind else { return Ok(found) };
        found.symbol = loop {
            target = match module.constants[target].kind {
                ConstKind::Symbol(symbol) => break symbol,
                ConstKind::Cast(CastOp::Bitcast | CastOp::AddrSpaceCast, inner) => inner,
                ConstKind::PtrAdd(inner, offset) => {
                    found.offset = found.offset.wrapping_add(offset);
                    inner
                }
                _ => bail!("an alias must be an address within a function or variable"),
            };
        };
    }
    bail!("aliases form a cycle")
}

/// `stem`, with a number after it if the module has that name already.
pub fn unused_name(module: &Module, stem: String) -> String {
    let numbered = (1..).map(|number| format!("{stem}_{number}"));
    std::iter::once(stem.clone())
        .chain(numbered)
        .find(|name| module.find(name).is_none())
        .expect("there are more numbers than symbols")
}
