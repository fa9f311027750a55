//! Control over threads and launches.

use warpsmith_ir::Type;

use super::SPECIFIC_BLACKWELL;
use crate::form::{BARRIER, FENCE, Form, PURE, Param, RENDEZVOUS};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, when};
use crate::needs::Needs;
use crate::signature::{I1, I32, SHARED, Slot};

pub(super) fn exit() -> Intrinsic {
    Form::new(BARRIER, &[], &[]).instruction("exit")
}

pub(super) fn sleep() -> Intrinsic {
    Form::new(RENDEZVOUS, &[], &[I32]).since(70, 63).instruction("nanosleep.u32")
}

pub(super) fn performance_event(name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".event.mask")?;
    Some(Form::new(RENDEZVOUS, &[], &[Slot::immediate(Type::I16, 0, 0xFFFF)]).with_immediate("pmevent.mask"))
}

pub(super) fn set_register_limit(name: &mut Name<'_>) -> Option<Intrinsic> {
    let direction = name.one_of(&[".inc", ".dec"])?;
    name.expect(".sync.aligned.u32")?;
    let needs = Needs::architectures(&[90], 80).or(SPECIFIC_BLACKWELL);
    let form = Form::new(RENDEZVOUS, &[], &[Slot::immediate(Type::I32, 24, 256)]).needs(needs);
    Some(form.varying(move |call| match call.value(Param(0)) {
        count if count.is_multiple_of(8) => Ok(format!("setmaxnreg{direction}.sync.aligned.u32 {count};")),
        count => Err(format!("expected the register count to be a multiple of 8, not {count}")),
    }))
}

/// These order memory between grids, so they are fences here although LLVM lets accesses cross them.
pub(super) fn grid_dependency(name: &mut Name<'_>) -> Option<Intrinsic> {
    let action = name.choose(&[(".launch.dependents", ".launch_dependents"), (".wait", ".wait")])?;
    Some(Form::new(FENCE, &[], &[]).since(90, 78).instruction(format!("griddepcontrol{action}")))
}

/// Cancelling the launch of a cluster, in order to take over its work.
pub(super) fn cluster_launch(name: &mut Name<'_>) -> Option<Intrinsic> {
    if name.eat(".try_cancel.async") {
        let is_multicast = name.eat(".multicast");
        name.expect(".shared")?;
        let needs = if is_multicast { SPECIFIC_BLACKWELL } else { Needs::new(100, 86) };
        let multicast = when(is_multicast, ".multicast::cluster::all");
        return Some(Form::new(FENCE, &[], &[SHARED; 2]).needs(needs).text(format!(
            "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes{multicast}.b128 [$0], [$1];"
        )));
    }
    name.expect(".query_cancel")?;
    let (result, query) = name.choose(&[
        (".is_canceled", (I1, ".is_canceled.pred")),
        (".get_first_ctaid.x", (I32, ".get_first_ctaid::x.b32")),
        (".get_first_ctaid.y", (I32, ".get_first_ctaid::y.b32")),
        (".get_first_ctaid.z", (I32, ".get_first_ctaid::z.b32")),
    ])?;
    Some(Form::new(PURE, &[result], &[Slot::Exactly(Type::I128)]).since(100, 86).text(format!(
        "{{\n.reg .b128 %response;\nmov.b128 %response, {{$!0}};\n\
         clusterlaunchcontrol.query_cancel{query}.b128 $r0, %response;\n}}"
    )))
}
