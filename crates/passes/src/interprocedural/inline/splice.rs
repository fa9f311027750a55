//! Puts a copy of a function's body in place of one call.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Align, Attr, Block, Builder, CastOp, Flags, Function, Intrinsic, KnownKind, Location, Md, MdNode, Metadata, Module,
    Node, Op, Pointee, Position, Symbol, Type, Types, Value,
};

use super::Summary;
use crate::FloatMode;
use crate::edit::scopes::Renaming;
use crate::edit::{Cloner, scopes};

pub(super) fn splice(module: &mut Module, caller: &mut Function, call: Value, callee: &Function, summary: &Summary) {
    let count = caller.value_count();
    let block = caller.block_at(Position::Before(call));
    caller.reserve(callee.instruction_count());
    let mut cloner = Cloner::from(callee, &module.types);
    cloner.folds_branches = summary.is_reducible;
    for (index, &param) in callee.params().iter().enumerate() {
        let argument = argument(module, caller, call, index, callee.symbol);
        cloner.bind(caller, param, block, argument);
    }
    let returned = |from: Block| callee.operands(callee.terminator(from)).first().copied();
    let returns = |from: Block| matches!(callee[callee.terminator(from)].op, Op::Return(_) | Op::ReturnVoid);
    let result = if returns(callee.entry()) {
        cloner.copy_instructions(caller, callee.entry(), Position::Before(call));
        returned(callee.entry()).map(|value| cloner.get(caller, value))
    } else {
        let head = caller.split_off_head(call);
        let mut results = SmallVec::<[Value; 4]>::new();
        for (original, copy) in cloner.copy_region(caller, &summary.blocks, head, returns) {
            results.extend(returned(original).map(|value| cloner.get(caller, value)));
            caller.terminate(copy, Op::Jump(block));
        }
        match results[..] {
            _ if caller.ty(call) == Type::VOID => None,
            [] => Some(caller.poison(caller.ty(call))),
            [only] => Some(only),
            _ => Some(caller.add_phi(block, caller.ty(call), &results)),
        }
    };
    adopt_stack(caller, &module.types, count, call);
    let mut context = Surroundings { call: caller.location(call), locations: FxHashMap::default() };
    for new in caller.values_since(count) {
        context.adjust(&mut module.metadata, caller, new);
    }
    if summary.has_scopes {
        rename_scopes(&mut module.metadata, caller, count);
    }
    match result {
        Some(result) => caller.replace(call, result),
        None => caller.unlink(call),
    }
}

/// What a parameter stands for: the argument, or for `byval` a copy of what it points to.
fn argument(module: &Module, caller: &mut Function, call: Value, index: usize, callee: Symbol) -> Value {
    let passed = caller.operands(call)[index + 1];
    let attributes = module.prototype(callee).attributes.param(index);
    let Some(ty) = attributes.pointee(Pointee::ByVal) else { return passed };
    let align = attributes.align().unwrap_or(Align::ONE).max(module.types.align(ty));
    let mut b = Builder::before(caller, &module.types, call);
    let copy = b.alloca(ty, align);
    b.copy(copy, passed, module.types.size(ty), [align, attributes.align().unwrap_or(module.types.align(ty))]);
    b.cast(CastOp::AddrSpaceCast, copy, b.ty(passed))
}

/// Moves the new stack objects to the caller's frame, where markers say that they live only for the call.
fn adopt_stack(caller: &mut Function, types: &Types, count: usize, call: Value) {
    let is_alloca = |&new: &Value| matches!(caller[new].op, Op::Alloca { .. });
    let allocas: SmallVec<[Value; 4]> = caller.values_since(count).filter(is_alloca).collect();
    if allocas.is_empty() {
        return;
    }
    let is_start = |&new: &Value| matches!(caller[new].op, Op::Intrinsic { id: Intrinsic::LifetimeStart, .. });
    let marked: rustc_hash::FxHashSet<Value> =
        caller.values_since(count).filter(is_start).map(|marker| caller.operands(marker)[0]).collect();
    for alloca in allocas {
        if !marked.contains(&alloca) {
            Builder::before(caller, types, alloca).intrinsic(Intrinsic::LifetimeStart, Type::VOID, &[alloca]);
            Builder::before(caller, types, call).intrinsic(Intrinsic::LifetimeEnd, Type::VOID, &[alloca]);
        }
        caller.move_to(alloca, caller.start_of(caller.entry()));
    }
}

/// What the copied instructions need to know of where they have gone.
struct Surroundings {
    call: Option<Md>,
    locations: FxHashMap<Md, Md>,
}

impl Surroundings {
    fn adjust(&mut self, metadata: &mut Metadata, caller: &mut Function, new: Value) {
        if caller.block_of(new).is_none() {
            return;
        }
        let location = match (caller.location(new), self.call) {
            (Some(location), Some(call)) if location != call => Some(self.inlined_at(metadata, location, call)),
            (_, call) => call,
        };
        caller.set_location(new, location);
        caller[new].flags -= Flags::TAIL;
    }

    /// A location whose chain of calls goes on with this one.
    fn inlined_at(&mut self, metadata: &mut Metadata, inner: Md, call: Md) -> Md {
        let mut chain = SmallVec::<[(Md, Location); 4]>::new();
        let mut next = Some(inner);
        while let Some(md) = next.filter(|md| !self.locations.contains_key(md) && chain.len() < MOST_NESTED_CALLS)
            && let MdNode::Location(location) = metadata.nodes[md]
        {
            chain.push((md, location));
            next = location.inlined_at;
        }
        let outermost = next.and_then(|md| self.locations.get(&md).copied()).unwrap_or(call);
        chain.into_iter().rev().fold(outermost, |outer, (md, location)| {
            let copy = metadata.nodes.push(MdNode::Location(Location { inlined_at: Some(outer), ..location }));
            self.locations.insert(md, copy);
            copy
        })
    }
}

/// How many calls a source location remembers.
const MOST_NESTED_CALLS: usize = 64;

/// Alias scopes hold within one run of a function, so each copy of it gets its own.
fn rename_scopes(metadata: &mut Metadata, caller: &mut Function, count: usize) {
    let mut used = Vec::from_iter(scopes::in_use(caller, metadata, caller.values_since(count)));
    used.sort_unstable();
    Renaming::fresh(metadata, &used).forgetting_others().apply(metadata, caller, count..caller.value_count());
}

/// Declares the scopes that hold for a whole run of a function, since its copies may be in loops. Returns whether it
/// has any scopes at all.
pub(super) fn declare_scopes(module: &mut Module, function: &mut Function) -> bool {
    let mut undeclared = scopes::in_use(function, &module.metadata, function.values_since(0));
    let declarations = function.collect(scopes::is_declaration);
    let excludes = |value: Value| module.metadata.attached(function.attachments(value), KnownKind::NoAlias).is_some();
    let has_scopes = function.values_since(0).any(excludes) || !undeclared.is_empty() || !declarations.is_empty();
    for scope in declarations.into_iter().flat_map(|value| scopes::declared_by(function, &module.metadata, value)) {
        undeclared.remove(&scope);
    }
    let mut undeclared = Vec::from_iter(undeclared);
    undeclared.sort_unstable();
    for scope in undeclared {
        scopes::declare(module, function, scope, function.start_of(function.entry()));
    }
    has_scopes
}

/// Readies a body for moving: what its attributes say of all its float operations, each now says itself.
pub(super) fn prepare(module: &mut Module, function: &mut Function) {
    let implied = FloatMode::of(module.prototype(function.symbol)).implied;
    if !implied.is_empty() {
        let is_arithmetic =
            |node: &Node| node.ty.element().is_float() && matches!(node.op, Op::Binary { .. } | Op::Intrinsic { .. });
        for value in function.collect(is_arithmetic) {
            function[value].flags |= implied;
        }
        let attributes = &mut module.prototype_mut(function.symbol).attributes.function;
        attributes.retain(|attr| !matches!(attr, Attr::String(key, _) if **key == *"unsafe-fp-math"));
    }
}
