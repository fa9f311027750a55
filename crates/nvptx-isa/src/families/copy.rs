//! Asynchronous copies of plain bytes: a few for each thread, or a bulk at once.

use warpsmith_ir::Type;

use crate::form::{BARRIER, Call, FENCE, Form, Param, trailing};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word, when};
use crate::needs::Needs;
use crate::signature::{CLUSTER, FLAG, GENERIC, GLOBAL, I16, I32, I64, SHARED, Slot};

pub(super) const BULK: Needs = Needs::new(90, 80);
/// A copy that reports to a barrier in shared memory.
pub(super) const COMPLETE_TX: Word = ".mbarrier::complete_tx::bytes";

const GROUP_COUNT: Slot = Slot::immediate(Type::I32, 0, i32::MAX as u32);

/// An operand that every call passes, and that counts only if a flag among the arguments is set.
#[derive(Clone, Copy)]
pub(super) struct Switched {
    modifier: Word,
    operand: Param,
    flag: Param,
}

impl Switched {
    /// Declares a cache policy and its flag.
    pub fn cache_hint(form: &mut Form) -> Vec<Self> {
        vec![Self { modifier: ".L2::cache_hint", operand: form.param(I64), flag: form.param(FLAG) }]
    }

    /// Declares a mask of receiving blocks and a cache policy, and then their flags.
    pub fn multicast_and_cache_hint(form: &mut Form) -> Vec<Self> {
        let operands = [(".multicast::cluster", form.param(I16)), (".L2::cache_hint", form.param(I64))];
        operands.into_iter().map(|(modifier, operand)| Self { modifier, operand, flag: form.param(FLAG) }).collect()
    }

    /// The modifiers and the trailing operands of those that a call switches on.
    pub fn spell(all: &[Self], call: &Call<'_>) -> (String, String) {
        let on = all.iter().filter(|switched| call.is_set(switched.flag));
        on.map(|switched| (switched.modifier, format!(", $!{}", switched.operand.0))).unzip()
    }
}

pub(super) fn per_thread(name: &mut Name<'_>) -> Option<Intrinsic> {
    let form = |effects, params: &[Slot]| Form::new(effects, &[], params).since(80, 70);
    if let Some(action) = name.choose(&[(".commit.group", ".commit_group"), (".wait.all", ".wait_all")]) {
        return Some(form(FENCE, &[]).instruction(format!("cp.async{action}")));
    }
    if name.eat(".wait.group") {
        return Some(form(FENCE, &[GROUP_COUNT]).with_immediate("cp.async.wait_group"));
    }
    if name.eat(".mbarrier.arrive") {
        let noinc = name.optional(".noinc");
        let space = name.optional(".shared");
        let form = form(BARRIER, &[if space.is_empty() { GENERIC } else { SHARED }]);
        return Some(form.text(format!("cp.async.mbarrier.arrive{noinc}{space}.b64 [$0];")));
    }
    let cache = name.one_of(&[".ca", ".cg"])?;
    name.expect(".shared.global")?;
    let bytes = name.numbered("").filter(|&bytes| matches!((cache, bytes), (_, 16) | (".ca", 4 | 8)))?;
    let mut form = form(FENCE, &[SHARED, GLOBAL]);
    let source_bytes = trailing(name.eat(".s").then(|| form.register(I32)));
    Some(form.text(format!("cp.async{cache}.shared.global [$0], [$1], {bytes}{source_bytes};")))
}

pub(super) fn bulk(name: &mut Name<'_>) -> Option<Intrinsic> {
    let form = |effects, params: &[Slot]| Form::new(effects, &[], params).needs(BULK);
    if name.eat(".commit.group") {
        return Some(form(FENCE, &[]).instruction("cp.async.bulk.commit_group"));
    }
    if name.eat(".wait.group") {
        let read = name.optional(".read");
        return Some(form(FENCE, &[GROUP_COUNT]).with_immediate(format!("cp.async.bulk.wait_group{read}")));
    }
    if name.eat(".prefetch.L2") {
        let mut form = form(BARRIER, &[GLOBAL, I32]);
        let options = Switched::cache_hint(&mut form);
        return Some(form.varying(move |call| {
            let (modifiers, operands) = Switched::spell(&options, call);
            Ok(format!("cp.async.bulk.prefetch.L2.global{modifiers} [$0], $!1{operands};"))
        }));
    }
    if name.eat(".shared.cta.to.cluster") {
        let text = format!("cp.async.bulk.shared::cluster.shared::cta{COMPLETE_TX} [$0], [$2], $!3, [$1];");
        return Some(form(BARRIER, &[CLUSTER, SHARED, SHARED, I32]).text(text));
    }
    if name.eat(".shared.cta.to.global") {
        let has_mask = name.eat(".bytemask");
        let mut form = form(BARRIER, &[GLOBAL, SHARED, I32]).since_if(has_mask, 100, 86);
        let options = Switched::cache_hint(&mut form);
        let masked = when(has_mask, ".cp_mask");
        let mask = trailing(has_mask.then(|| form.register(I16)));
        return Some(form.varying(move |call| {
            let (modifiers, operands) = Switched::spell(&options, call);
            Ok(format!(
                "cp.async.bulk.global.shared::cta.bulk_group{modifiers}{masked} [$0], [$1], $!2{operands}{mask};"
            ))
        }));
    }
    name.expect(".global.to.shared")?;
    let (target, space) = name.choose(&[(".cluster", (CLUSTER, "cluster")), (".cta", (SHARED, "cta"))])?;
    let mut form = form(BARRIER, &[target, SHARED, GLOBAL, I32]).since_if(target == SHARED, 90, 86);
    let options =
        if target == CLUSTER { Switched::multicast_and_cache_hint(&mut form) } else { Switched::cache_hint(&mut form) };
    Some(form.varying(move |call| {
        let (modifiers, operands) = Switched::spell(&options, call);
        Ok(format!("cp.async.bulk.shared::{space}.global{COMPLETE_TX}{modifiers} [$0], [$2], $!3, [$1]{operands};"))
    }))
}
