//! Alias scopes, as code is copied.
//!
//! A scope holds from its declaration until that runs again, or for a whole run of its function if it has none. So
//! copies of a declaration that run one after another each need scopes of their own, and accesses from different trips
//! round a cycle cannot be told apart by a scope that is declared in it.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpsmith_ir::{
    Attachments, Builder, EntityRef, Function, Intrinsic, KnownKind, Md, MdKind, MdNode, Metadata, Module, Node, Op,
    Position, Type, Value,
};

use crate::Context;

pub fn is_declaration(node: &Node) -> bool {
    matches!(node.op, Op::Intrinsic { id: Intrinsic::NoAliasScope, .. })
}

fn is_scope_list(kind: MdKind) -> bool {
    kind == KnownKind::AliasScope.into() || kind == KnownKind::NoAlias.into()
}

/// The scopes that an instruction declares.
pub fn declared_by(function: &Function, metadata: &Metadata, value: Value) -> impl Iterator<Item = Md> {
    let list = match function.operands(value) {
        &[list]
            if is_declaration(&function[value])
                && let Op::Metadata(list) = function[list].op =>
        {
            metadata.items(list)
        }
        _ => &[],
    };
    list.iter().flatten().copied()
}

/// The scopes that accesses with these attachments are in.
pub fn memberships(metadata: &Metadata, attachments: Option<Attachments>) -> impl Iterator<Item = Md> {
    metadata
        .attached(attachments, KnownKind::AliasScope)
        .into_iter()
        .flat_map(|list| metadata.items(list))
        .flatten()
        .copied()
}

fn may_repeat(function: &Function, context: &Context, value: Value) -> bool {
    function.block_of(value).is_some_and(|block| context.loops(function).of(block).is_some())
        || !context.is_reducible(function)
}

pub fn declared_in_cycles(function: &Function, context: &Context) -> FxHashSet<Md> {
    let declarations =
        function.collect(is_declaration).into_iter().filter(|&value| may_repeat(function, context, value));
    declarations.flat_map(|value| declared_by(function, &context.module.metadata, value)).collect()
}

/// The scopes that some of these instructions are in.
pub fn in_use(function: &Function, metadata: &Metadata, values: impl Iterator<Item = Value>) -> FxHashSet<Md> {
    let placed = values.filter(|&value| function.block_of(value).is_some());
    let lists: FxHashSet<Attachments> = placed.filter_map(|value| function.attachments(value)).collect();
    lists.into_iter().flat_map(|list| memberships(metadata, Some(list))).collect()
}

/// Deletes the declarations of scopes that have no member, and those that run once in a launch. Returns whether there
/// were any.
pub fn drop_idle_declarations(function: &mut Function, context: &Context) -> bool {
    let mut idle = function.collect(is_declaration);
    if idle.is_empty() {
        return false;
    }
    let metadata = &context.module.metadata;
    let used = in_use(function, metadata, function.values_since(0));
    idle.retain(|&value| {
        let runs_once = context.prototype.is_kernel() && !may_repeat(function, context, value);
        runs_once || !declared_by(function, metadata, value).any(|scope| used.contains(&scope))
    });
    for &declaration in &idle {
        function.unlink(declaration);
    }
    !idle.is_empty()
}

/// A scope in this domain; without one, a domain.
pub fn create(metadata: &mut Metadata, domain: Option<Md>) -> Md {
    let itself = Some(metadata.nodes.next_key());
    let items: Box<[Option<Md>]> = if domain.is_some() { [itself, domain].into() } else { [itself].into() };
    metadata.nodes.push(MdNode::Tuple { distinct: true, items })
}

pub fn list_of(metadata: &mut Metadata, scopes: impl IntoIterator<Item = Md>) -> Md {
    metadata.nodes.push(MdNode::Tuple { distinct: false, items: scopes.into_iter().map(Some).collect() })
}

pub fn declare(module: &mut Module, function: &mut Function, scope: Md, position: Position) {
    let list = function.leaf(Type::METADATA, Op::Metadata(list_of(&mut module.metadata, [scope])));
    Builder::at(function, &module.types, position).intrinsic(Intrinsic::NoAliasScope, Type::VOID, &[list]);
}

/// What takes the place of some scopes.
pub struct Renaming {
    /// One that maps to nothing is forgotten.
    replacements: FxHashMap<Md, Option<Md>>,
    keeps_others: bool,
}

impl Renaming {
    /// A new scope for each of these.
    pub fn fresh(metadata: &mut Metadata, scopes: &[Md]) -> Self {
        let copy = |&scope: &Md| {
            let domain = metadata.item(scope, 1);
            (scope, domain.map(|domain| create(metadata, Some(domain))))
        };
        Self { replacements: scopes.iter().map(copy).collect(), keeps_others: true }
    }

    pub fn forgetting(scopes: &[Md]) -> Self {
        Self { replacements: scopes.iter().map(|&scope| (scope, None)).collect(), keeps_others: true }
    }

    pub fn forgetting_others(self) -> Self {
        Self { keeps_others: false, ..self }
    }

    fn of(&self, scope: Md) -> Option<Md> {
        self.replacements.get(&scope).copied().unwrap_or(self.keeps_others.then_some(scope))
    }

    /// Renames in the instructions with these ids.
    pub fn apply(&self, metadata: &mut Metadata, function: &mut Function, ids: Range<usize>) {
        let mut renamed = FxHashMap::default();
        for value in ids.map(Value::new) {
            if function.block_of(value).is_none() {
                continue;
            }
            if let Some(list) = function.attachments(value) {
                let list = *renamed.entry(list).or_insert_with(|| self.attachments(metadata, list));
                function.set_attachments(value, list);
            }
            if is_declaration(&function[value]) {
                self.redeclare(metadata, function, value);
            }
        }
    }

    fn redeclare(&self, metadata: &mut Metadata, function: &mut Function, declaration: Value) {
        let old: SmallVec<[Md; 1]> = declared_by(function, metadata, declaration).collect();
        let new: SmallVec<[Md; 1]> = old.iter().filter_map(|&scope| self.of(scope)).collect();
        if new.is_empty() {
            function.unlink(declaration);
        } else if new != old {
            function.operands_mut(declaration)[0] = function.leaf(Type::METADATA, Op::Metadata(list_of(metadata, new)));
        }
    }

    fn attachments(&self, metadata: &mut Metadata, list: Attachments) -> Option<Attachments> {
        let mut entries = SmallVec::<[(MdKind, Md); 4]>::from_slice(metadata.attachments(list));
        entries.retain(|(kind, scopes)| {
            if !is_scope_list(*kind) {
                return true;
            }
            let old: SmallVec<[Md; 8]> = metadata.items(*scopes).iter().flatten().copied().collect();
            let new: SmallVec<[Md; 8]> = old.iter().filter_map(|&scope| self.of(scope)).collect();
            // An access that lost one of its scopes could be excluded through the others alone.
            let has_lost_membership = *kind == KnownKind::AliasScope.into() && new.len() < old.len();
            if new.is_empty() || has_lost_membership {
                return false;
            }
            if new != old {
                *scopes = list_of(metadata, new);
            }
            true
        });
        (!entries.is_empty()).then(|| metadata.intern_attachments(&entries))
    }
}
