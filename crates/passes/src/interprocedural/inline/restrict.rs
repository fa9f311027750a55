//! Keeps what `noalias` parameters say once they are gone: each becomes an alias scope. An access through one is in
//! its scope, and an access that is surely not through it excludes that scope.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Attachments, CastOp, Function, KnownKind, Marker, Md, MdKind, Metadata, Module, Op, Value};

use crate::analysis::{MOST_SCOPES, PointerUses, Use, origins};
use crate::edit::scopes;

/// A bit for each `noalias` parameter.
type Params = u8;

/// The parameters whose scopes an access is in, and those whose scopes it excludes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Relation {
    members: Params,
    excluded: Params,
}

/// Gives a function's own accesses the scopes, for its copies to inherit.
pub(super) fn add_scopes(module: &mut Module, function: &mut Function) {
    let attributes = &module.prototype(function.symbol).attributes;
    let params =
        function.params().iter().enumerate().filter(|&(index, _)| attributes.param(index).has(Marker::NoAlias));
    let params: SmallVec<[Value; 8]> = params.map(|(_, &param)| param).take(Params::BITS as usize).collect();
    if params.is_empty() {
        return;
    }
    let relations = relations(module, function, &params);
    let union = |only_writes: bool, part: fn(&Relation) -> Params| {
        let counted =
            relations.iter().filter(|relation| !only_writes || !matches!(function[relation.0].op, Op::Load { .. }));
        counted.fold(0, |all, (_, relation)| all | part(relation))
    };
    // A scope is of use only if it keeps a write apart from some other access.
    let useful = union(true, |relation| relation.members) & union(false, |relation| relation.excluded)
        | union(false, |relation| relation.members) & union(true, |relation| relation.excluded);
    if useful == 0 {
        return;
    }

    let domain = scopes::create(&mut module.metadata, None);
    let mut made = Vec::new();
    for bit in (0..params.len()).map(|index| 1 << index).filter(|bit| useful & bit != 0) {
        let scope = scopes::create(&mut module.metadata, Some(domain));
        scopes::declare(module, function, scope, function.start_of(function.entry()));
        made.push((bit, scope));
    }
    let among = |set: Params| made.iter().filter(move |&&(params, _)| set & params != 0).map(|&(_, scope)| scope);
    let mut lists = FxHashMap::default();
    for (access, relation) in relations {
        let old = function.attachments(access);
        let new = *lists.entry((old, relation)).or_insert_with(|| {
            let members = if relation.members & !useful == 0 { relation.members } else { 0 };
            let with_members = extended(&mut module.metadata, old, KnownKind::AliasScope, among(members));
            extended(&mut module.metadata, with_members, KnownKind::NoAlias, among(relation.excluded))
        });
        function.set_attachments(access, new);
    }
}

fn relations(module: &Module, function: &Function, params: &[Value]) -> Vec<(Value, Relation)> {
    let uses = std::cell::LazyCell::new(|| PointerUses::new(function, module));
    let set_of = |test: &dyn Fn(Value) -> bool| {
        params.iter().enumerate().fold(0, |set: Params, (index, &param)| set | Params::from(test(param)) << index)
    };
    let relate = |access: Value| {
        let origins = origins(function, function.address(access)?)?;
        let through = set_of(&|param| origins.contains(&param));
        let mut possible = through;
        for &origin in &origins {
            possible |= match function[origin].op {
                Op::Param(_) | Op::Symbol(_) | Op::Alloca { .. } => 0,
                Op::Load { .. } | Op::Call { .. } | Op::Cast { op: CastOp::IntToPtr, .. } => {
                    set_of(&|param| uses.of(param).intersects(Use::CAPTURED | Use::PASSED))
                }
                _ => Params::MAX,
            };
        }
        let members = if through.count_ones() as usize == origins.len() { through } else { 0 };
        Some((access, Relation { members, excluded: !possible }))
    };
    function.collect(|node| node.op.access().is_some()).into_iter().filter_map(relate).collect()
}

/// Attachments with more scopes in one of their lists, unless that would grow too long to be looked at.
fn extended(
    metadata: &mut Metadata,
    list: Option<Attachments>,
    kind: KnownKind,
    added: impl Iterator<Item = Md>,
) -> Option<Attachments> {
    let old = metadata.attached(list, kind).map_or(&[][..], |scopes| metadata.items(scopes));
    let all: SmallVec<[Md; 8]> = old.iter().flatten().copied().chain(added).collect();
    if all.len() == old.len() || all.len() > MOST_SCOPES {
        return list;
    }
    let mut entries = SmallVec::<[(MdKind, Md); 4]>::from_slice(list.map_or(&[], |list| metadata.attachments(list)));
    entries.retain(|&mut (attached, _)| attached != kind.into());
    entries.push((kind.into(), scopes::list_of(metadata, all)));
    entries.sort_unstable();
    Some(metadata.intern_attachments(&entries))
}
