//! Checks of what lies outside function bodies: prototypes, initializers and aliases.

use super::check_pointees;
use super::instruction::cast_is_valid;
use crate::{
    Aggregate, Const, ConstKind, Constant, EntitySet, Linkage, Module, PackedOption, Result, SecondaryMap, Symbol,
    SymbolData, SymbolKind, Type, Types, ensure, error,
};

pub fn verify_symbols(module: &Module) -> Result<()> {
    let mut checked = EntitySet::new();
    for (symbol, data) in &module.symbols {
        check_symbol(module, data, &mut checked).map_err(|error| error.within(symbol))?;
    }
    check_alias_chains(module)
}

fn check_symbol(module: &Module, data: &SymbolData, checked: &mut EntitySet<Const>) -> Result<()> {
    let types = &module.types;
    ensure!(
        data.is_absent() || data.is_definition() || matches!(data.linkage, Linkage::External | Linkage::ExternWeak),
        "a declaration cannot have {} linkage",
        data.linkage
    );
    match &data.kind {
        SymbolKind::Function(prototype) => {
            ensure!(prototype.ty.is_function(), "a function has type {}", types.display(prototype.ty));
            let signature = types.signature(prototype.ty);
            let passable =
                |ty: &Type| ty.is_data() || data.is_reserved() && matches!(*ty, Type::METADATA | Type::TOKEN);
            ensure!(
                signature.params.iter().all(passable)
                    && (signature.result == Type::VOID || passable(&signature.result)),
                "a function cannot have type {}",
                types.display(prototype.ty)
            );
            ensure!(!(prototype.defined && data.is_reserved()), "an intrinsic cannot have a body");
            ensure!(!prototype.is_kernel() || signature.result == Type::VOID, "a kernel must return void");
            check_pointees(types, &prototype.attributes, signature.params.iter().copied())
        }
        SymbolKind::Variable(variable) => {
            ensure!(variable.ty.is_data(), "a variable cannot have type {}", types.display(variable.ty));
            variable.initializer.map_or(Ok(()), |value| check_constant(module, value, variable.ty, checked))
        }
        SymbolKind::Alias { target, .. } => check_constant(module, *target, data.pointer_type(), checked),
        SymbolKind::Absent => Ok(()),
    }
}

/// Whether these are exactly the members of an aggregate or the lanes of a vector.
pub(super) fn has_members(types: &Types, whole: Type, members: impl ExactSizeIterator<Item = Type>) -> bool {
    (whole.is_vector() || whole.is_aggregate())
        && types.member(whole, members.len() as u64).is_none()
        && members.zip(0..).all(|(member, index)| types.member(whole, index) == Some(member))
}

fn check_constant(module: &Module, root: Const, expected: Type, checked: &mut EntitySet<Const>) -> Result<()> {
    let types = &module.types;
    let type_of = |constant: Const| module.constants[constant].ty;
    let found = types.display(type_of(root));
    let wanted = types.display(expected);
    ensure!(type_of(root) == expected, "the initializer has type {found}, not {wanted}");
    let mut pending = vec![root];
    while let Some(constant) = pending.pop() {
        let Constant { ty, ref kind } = module.constants[constant];
        let fits = match *kind {
            ConstKind::Scalar(bits) => {
                ty.is_scalar() && ty.lane_bits() <= 64 && bits.unbounded_shr(ty.lane_bits()) == 0
            }
            ConstKind::Wide(ref words) => ty.is_scalar() && words.len() as u32 == ty.lane_bits().div_ceil(32),
            ConstKind::Zero | ConstKind::Undef | ConstKind::Poison => ty.is_data(),
            ConstKind::Data(ref bytes) => {
                let is_array = ty.is_aggregate() && matches!(types.aggregate(ty), Aggregate::Array { .. });
                (is_array || ty.is_vector())
                    && types
                        .member(ty, 0)
                        .is_none_or(|lane| lane.is_scalar() && matches!(lane.lane_bits(), 8 | 16 | 32 | 64))
                    && types.store_size(ty) == bytes.len() as u64
            }
            ConstKind::Aggregate(ref members) => has_members(types, ty, members.iter().map(|&member| type_of(member))),
            ConstKind::Symbol(symbol) => {
                !module.symbols[symbol].is_absent() && module.symbols[symbol].pointer_type() == ty
            }
            ConstKind::Cast(op, arg) => cast_is_valid(op, type_of(arg), ty),
            ConstKind::PtrAdd(base, _) => ty.is_pointer() && type_of(base) == ty,
            ConstKind::Binary(op, args) => ty.element().is_int() && !op.is_float() && args.map(type_of) == [ty; 2],
        };
        ensure!(fits, "a constant in the initializer does not fit its type, {}", types.display(ty));
        pending.extend(kind.parts().iter().filter(|&&part| checked.insert(part)));
    }
    Ok(())
}

/// Following aliases must come to an end.
fn check_alias_chains(module: &Module) -> Result<()> {
    let target = |symbol: Symbol| match module.symbols[symbol].kind {
        SymbolKind::Alias { target, .. } => module.pointee(target),
        _ => None,
    };
    let mut reached_from = SecondaryMap::<Symbol, PackedOption<Symbol>>::new();
    for start in module.symbols.keys() {
        let mut symbol = start;
        while let Some(next) = target(symbol) {
            match reached_from[symbol].expand() {
                Some(walk) if walk == start => return Err(error!("aliases form a cycle").within(start)),
                Some(_) => break,
                None => (reached_from[symbol], symbol) = (start.into(), next),
            }
        }
    }
    Ok(())
}
