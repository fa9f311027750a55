//! Barriers for a warp, a block or a cluster, and memory fences.

use warpsmith_ir::Type;

use super::CLUSTERS;
use crate::form::{BARRIER, FENCE, Form};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word};
use crate::signature::{GENERIC, I1, I32, Slot};

pub(super) fn warp(name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".warp.sync")?;
    Some(Form::new(BARRIER, &[], &[I32]).since(30, 60).instruction("bar.warp.sync"))
}

/// Takes the barrier's number, then a count of threads unless it is for `.all`, then a predicate if it reduces.
pub(super) fn block(name: &mut Name<'_>) -> Option<Intrinsic> {
    let operation = name.one_of(&[".sync", ".arrive", ".red.popc", ".red.and", ".red.or"])?;
    let (results, suffix): (&[Slot], _) = match operation {
        ".sync" | ".arrive" => (&[], ""),
        ".red.popc" => (&[I32], ".u32"),
        _ => (&[I1], ".pred"),
    };
    let is_aligned = name.eat(".aligned");
    let mut form = Form::new(BARRIER, results, &[I32]).since_if(!is_aligned, 30, 60);
    if name.eat(".count") {
        form.param(I32);
    } else if operation == ".arrive" || !name.eat(".all") {
        return None;
    }
    if !results.is_empty() {
        form.param(I1);
    }
    // `bar` is the aligned barrier under the name that every version of PTX knows.
    Some(form.instruction(format!("{}{operation}{suffix}", if is_aligned { "bar" } else { "barrier" })))
}

pub(super) fn cluster(name: &mut Name<'_>) -> Option<Intrinsic> {
    let operation = name.one_of(&[".arrive.relaxed", ".arrive", ".wait"])?;
    let form = Form::new(BARRIER, &[], &[]).needs(CLUSTERS).since_if(operation == ".arrive.relaxed", 90, 80);
    Some(form.instruction(format!("barrier.cluster{operation}{}", name.optional(".aligned"))))
}

pub(super) fn membar(name: &mut Name<'_>) -> Option<Intrinsic> {
    let level = name.one_of(&[".cta", ".gl", ".sys"])?;
    Some(Form::new(FENCE, &[], &[]).instruction(format!("membar{level}")))
}

/// Fences with no operand: the modifiers, and the least processor and PTX version.
const FENCES: &[(Word, (Word, u32, u32))] = &[
    (".sc.cluster", (".sc.cluster", 90, 78)),
    (".mbarrier_init.release.cluster", (".mbarrier_init.release.cluster", 90, 80)),
    (".proxy.alias", (".proxy.alias", 70, 75)),
    (".proxy.async.global", (".proxy.async.global", 90, 80)),
    (".proxy.async.shared_cta", (".proxy.async.shared::cta", 90, 80)),
    (".proxy.async.shared_cluster", (".proxy.async.shared::cluster", 90, 80)),
    (".proxy.async", (".proxy.async", 90, 80)),
];

pub(super) fn fence(name: &mut Name<'_>) -> Option<Intrinsic> {
    if name.eat(".proxy.tensormap_generic") {
        return tensor_map_fence(name);
    }
    let form = Form::new(FENCE, &[], &[]);
    if let Some((modifiers, sm, ptx)) = name.choose(FENCES) {
        return Some(form.since(sm, ptx).instruction(format!("fence{modifiers}")));
    }
    let proxy = name.renamed(".proxy.async_generic", ".proxy.async::generic");
    let restricted = name.choose(&[
        (".acquire.sync_restrict.space.cluster", ".acquire.sync_restrict::shared::cluster"),
        (".release.sync_restrict.space.cta", ".release.sync_restrict::shared::cta"),
    ])?;
    name.expect(".scope.cluster")?;
    Some(form.since(90, 86).instruction(format!("fence{proxy}{restricted}.cluster")))
}

fn tensor_map_fence(name: &mut Name<'_>) -> Option<Intrinsic> {
    let order = name.one_of(&[".acquire", ".release"])?;
    let scope = name.one_of(&[".cta", ".cluster", ".gpu", ".sys"])?;
    let (params, operands): (&[Slot], _) = match order {
        ".acquire" => (&[GENERIC, Slot::immediate(Type::I32, 128, 128)], " [$0], 128"),
        _ => (&[], ""),
    };
    let form = Form::new(FENCE, &[], params).since(90, 83);
    Some(form.text(format!("fence.proxy.tensormap::generic{order}{scope}{operands};")))
}
