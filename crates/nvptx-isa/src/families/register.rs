//! Special registers, and plain moves.

use warpsmith_ir::Effects;

use super::CLUSTERS;
use crate::form::{Form, PURE, Param, UNSPECULATED};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word};
use crate::needs::Needs;
use crate::signature::{F32, F64, I1, I16, I32, I64, Slot};
use crate::space;

const ANYWHERE: Needs = Needs::NOTHING;
/// Two reads may differ.
const VOLATILE: Effects = Effects::OBSERVABLE;

/// Registers with a component for each dimension.
const VECTORS: &[(Word, (&str, Needs))] = &[
    (".tid", ("%tid", ANYWHERE)),
    (".ntid", ("%ntid", ANYWHERE)),
    (".ctaid", ("%ctaid", ANYWHERE)),
    (".nctaid", ("%nctaid", ANYWHERE)),
    (".clusterid", ("%clusterid", CLUSTERS)),
    (".nclusterid", ("%nclusterid", CLUSTERS)),
    (".cluster.ctaid", ("%cluster_ctaid", CLUSTERS)),
    (".cluster.nctaid", ("%cluster_nctaid", CLUSTERS)),
];

/// A register's name in PTX, its type, the effects of reading it, and who has it.
type Scalar = (&'static str, Slot, Effects, Needs);

const SCALARS: &[(Word, Scalar)] = &[
    (".warpsize", ("WARP_SZ", I32, PURE, ANYWHERE)),
    (".laneid", ("%laneid", I32, PURE, ANYWHERE)),
    (".nwarpid", ("%nwarpid", I32, PURE, ANYWHERE)),
    (".nsmid", ("%nsmid", I32, PURE, ANYWHERE)),
    (".gridid", ("%gridid", I32, PURE, ANYWHERE)),
    (".cluster.ctarank", ("%cluster_ctarank", I32, PURE, CLUSTERS)),
    (".cluster.nctarank", ("%cluster_nctarank", I32, PURE, CLUSTERS)),
    (".dynamic_smem_size", ("%dynamic_smem_size", I32, PURE, Needs::new(20, 41))),
    (".total_smem_size", ("%total_smem_size", I32, PURE, Needs::new(20, 41))),
    (".aggr_smem_size", ("%aggr_smem_size", I32, PURE, Needs::new(90, 81))),
    // A thread that is preempted may resume elsewhere.
    (".warpid", ("%warpid", I32, VOLATILE, ANYWHERE)),
    (".smid", ("%smid", I32, VOLATILE, ANYWHERE)),
    (".clock", ("%clock", I32, VOLATILE, ANYWHERE)),
    (".clock64", ("%clock64", I64, VOLATILE, ANYWHERE)),
    (".globaltimer.lo", ("%globaltimer_lo", I32, VOLATILE, Needs::new(30, 31))),
    (".globaltimer", ("%globaltimer", I64, VOLATILE, Needs::new(30, 31))),
];

pub(super) fn read(name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".ptx.sreg")?;
    if let Some((register, needs)) = name.choose(VECTORS) {
        let component = name.one_of(&[".x", ".y", ".z", ".w"])?;
        return Some(Form::new(PURE, &[I32], &[]).needs(needs).text(format!("mov.u32 $r0, {register}{component};")));
    }
    if let Some((register, ty, effects, needs)) = name.choose(SCALARS) {
        let bits = if ty == I64 { 64 } else { 32 };
        return Some(Form::new(effects, &[ty], &[]).needs(needs).text(format!("mov.u{bits} $r0, {register};")));
    }
    let (effects, text) = if name.eat(".lanemask") {
        let relation = name.one_of(&[".eq", ".lt", ".le", ".gt", ".ge"])?;
        (PURE, format!("mov.u32 $r0, %lanemask_{};", &relation[1..]))
    } else if let Some(number) = name.numbered("envreg") {
        (number < 32).then(|| (PURE, format!("mov.b32 $r0, %envreg{number};")))?
    } else {
        let number = name.numbered("pm").filter(|&number| number < 8)?;
        (VOLATILE, format!("mov.u32 $r0, %pm{number};"))
    };
    Some(Form::new(effects, &[I32], &[]).text(text))
}

pub(super) fn is_explicit_cluster() -> Intrinsic {
    Form::new(PURE, &[I1], &[]).needs(CLUSTERS).text("mov.pred $r0, %is_explicit_cluster;")
}

/// A move that the optimizer does not see through.
pub(super) fn copy(name: &mut Name<'_>) -> Option<Intrinsic> {
    if name.eat(".ptr") {
        let pointer = Slot::Pointer(&[space::GENERIC, space::GLOBAL, space::SHARED, space::CONST, space::LOCAL]);
        let form = Form::new(UNSPECULATED, &[pointer], &[Slot::LikeResult]);
        return Some(form.varying(|call| Ok(format!("mov.u{} $r0, $0;", call.bits(Param(0))))));
    }
    let (ty, mnemonic) = name.choose(&[
        (".i16", (I16, "mov.b16")),
        (".i32", (I32, "mov.b32")),
        (".i64", (I64, "mov.b64")),
        (".float", (F32, "mov.f32")),
        (".double", (F64, "mov.f64")),
    ])?;
    Some(Form::new(UNSPECULATED, &[ty], &[ty]).instruction(mnemonic))
}
