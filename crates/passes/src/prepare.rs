//! What must hold of a module before any pass looks at it.
//!
//! - No kernel is called, so passes may trust what a launch guarantees of a kernel's arguments and size.
//! - Every alias scope holds for a whole run of its function. One that is declared in a cycle holds for one trip only,
//!   and alias analysis compares accesses of different trips.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{
    Attachments, Attr, Dominators, Function, Intrinsic, KnownKind, Md, MdKind, Metadata, Module, Node, Op, Result,
    Value,
};

use crate::analysis::{Loops, is_reducible};
use crate::lower::kernel_calls;

pub fn run(module: &mut Module) -> Result<()> {
    kernel_calls::run(module)?;
    for function in module.bodies.values_mut().flatten() {
        drop_scopes_of_cycles(function, &mut module.metadata);
    }
    Ok(())
}

/// Says in every function what an option has said, since passes ask the function.
pub fn flush_f32_denormals(module: &mut Module) {
    let mode = Attr::String("denormal-fp-math-f32".into(), "preserve-sign,preserve-sign".into());
    for prototype in module.symbols.values_mut().filter_map(|data| data.prototype_mut()).filter(|own| own.defined) {
        prototype.attributes.function.set(mode.clone());
    }
}

fn drop_scopes_of_cycles(function: &mut Function, metadata: &mut Metadata) {
    let is_declaration = |node: &Node| matches!(node.op, Op::Intrinsic { id: Intrinsic::NoAliasScope, .. });
    let mut declarations = function.collect(is_declaration);
    if declarations.is_empty() {
        return;
    }
    let dominators = Dominators::new(function);
    if is_reducible(function, &dominators) {
        let loops = Loops::new(function, &dominators);
        declarations.retain(|&declaration| function.block_of(declaration).and_then(|block| loops.of(block)).is_some());
    }
    let scopes: FxHashSet<Md> = declarations
        .iter()
        .flat_map(|&declaration| declared_scopes(function, metadata, declaration))
        .copied()
        .flatten()
        .collect();
    for declaration in declarations {
        function.unlink(declaration);
    }
    let mut rewritten = FxHashMap::default();
    for value in function.values_since(0) {
        if let Some(list) = function.attachments(value) {
            let list = *rewritten.entry(list).or_insert_with(|| without_membership(metadata, list, &scopes));
            function.set_attachments(value, list);
        }
    }
}

fn declared_scopes<'a>(function: &Function, metadata: &'a Metadata, declaration: Value) -> &'a [Option<Md>] {
    match function[function.operands(declaration)[0]].op {
        Op::Metadata(list) => metadata.items(list),
        _ => &[],
    }
}

/// Drops an `!alias.scope` that names any of these scopes. Then no `!noalias` can exclude the access through one.
fn without_membership(metadata: &mut Metadata, list: Attachments, scopes: &FxHashSet<Md>) -> Option<Attachments> {
    let is_membership = |&(kind, own): &(MdKind, Md)| {
        kind == KnownKind::AliasScope.into() && metadata.items(own).iter().flatten().any(|scope| scopes.contains(scope))
    };
    let kept = Vec::from_iter(metadata.attachments(list).iter().copied().filter(|entry| !is_membership(entry)));
    (!kept.is_empty()).then(|| metadata.intern_attachments(&kept))
}
