//! Communication within a warp: shuffles, votes, matches and reductions.
//!
//! Most intrinsics take the mask of participating lanes first, where PTX takes it last. NVIDIA's own NVVM has a few
//! that LLVM lacks, in which a constant argument picks the mode; Numba uses those.

use crate::form::{Form, Param, RENDEZVOUS};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word, when};
use crate::needs::Needs;
use crate::signature::{F32, I1, I32, I64, Slot};

const MASKED: Needs = Needs::new(30, 60);
/// From sm_70 the lanes of a warp run independently, and the forms without a mask are gone.
const LOCKSTEP_END: u32 = 70;

/// In the order of NVVM's mode numbers.
const SHUFFLES: &[Word] = &[".idx", ".up", ".down", ".bfly"];
/// In the order of NVVM's mode numbers.
const VOTES: &[Word] = &[".all", ".any", ".uni", ".ballot"];

pub(super) fn shuffle(name: &mut Name<'_>) -> Option<Intrinsic> {
    let is_masked = name.eat(".sync");
    if is_masked && name.eat(".i32") {
        let form = Form::new(RENDEZVOUS, &[I32, I1], &[I32, Slot::selector(SHUFFLES.len()), I32, I32, I32]);
        return Some(
            form.needs(MASKED).varying(|call| {
                Ok(format!("shfl.sync{}.b32 $r0|$r1, $2, $3, $4, $0;", call.select(Param(1), SHUFFLES)))
            }),
        );
    }
    let mode = name.one_of(SHUFFLES)?;
    let results: &[Slot] =
        name.choose(&[(".i32", &[I32][..]), (".f32", &[F32]), (".i32p", &[I32, I1]), (".f32p", &[F32, I1])])?;
    let in_range = when(results.len() == 2, "|$r1");
    Some(if is_masked {
        let form = Form::new(RENDEZVOUS, results, &[I32, results[0], I32, I32]).needs(MASKED);
        form.text(format!("shfl.sync{mode}.b32 $r0{in_range}, $1, $2, $3, $0;"))
    } else {
        let form = Form::new(RENDEZVOUS, results, &[results[0], I32, I32]).needs(Needs::between(30, LOCKSTEP_END));
        form.text(format!("shfl{mode}.b32 $r0{in_range}, $0, $1, $2;"))
    })
}

pub(super) fn vote(name: &mut Name<'_>) -> Option<Intrinsic> {
    if name.eat(".sync") {
        let form = Form::new(RENDEZVOUS, &[I32, I1], &[I32, Slot::selector(VOTES.len()), I1]).needs(MASKED);
        // Each mode defines one field of the result. The other is written last, as it may share an operand's register.
        return Some(form.varying(|call| {
            Ok(match call.select(Param(1), VOTES) {
                ".ballot" => "vote.sync.ballot.b32 $r0, $2, $0;\nmov.pred $r1, 0;".into(),
                mode => format!("vote.sync{mode}.pred $r1, $2, $0;\nmov.b32 $r0, 0;"),
            })
        }));
    }
    let mode = name.one_of(VOTES)?;
    let (result, suffix) = if mode == ".ballot" { (I32, ".b32") } else { (I1, ".pred") };
    Some(if name.eat(".sync") {
        Form::new(RENDEZVOUS, &[result], &[I32, I1]).needs(MASKED).text(format!("vote.sync{mode}{suffix} $r0, $1, $0;"))
    } else {
        let form = Form::new(RENDEZVOUS, &[result], &[I1]).needs(Needs::between(20, LOCKSTEP_END));
        form.instruction(format!("vote{mode}{suffix}"))
    })
}

/// `match`, which finds the lanes that hold the same value.
pub(super) fn compare(name: &mut Name<'_>) -> Option<Intrinsic> {
    let mode = name.one_of(&[".any.sync", ".all.sync"])?;
    let is_all = mode == ".all.sync";
    // LLVM marks the predicate result of `all` with a `p`; NVVM returns it without.
    let (ty, suffix) = name
        .choose(&[(".i32", (I32, ".b32")), (".i64", (I64, ".b64"))])
        .or_else(|| name.choose(&[(".i32p", (I32, ".b32")), (".i64p", (I64, ".b64"))]).filter(|_| is_all))?;
    let results: &[Slot] = if is_all { &[I32, I1] } else { &[I32] };
    let form = Form::new(RENDEZVOUS, results, &[I32, ty]).since(70, 60);
    Some(form.text(format!("match{mode}{suffix} $r0{}, $1, $0;", when(is_all, "|$r1"))))
}

pub(super) fn reduce(name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".sync")?;
    if let Some(operation) = name.choose(&[(".fmin", ".min"), (".fmax", ".max")]) {
        let abs = name.optional(".abs");
        let nan = name.optional(".NaN");
        let form = Form::new(RENDEZVOUS, &[F32], &[F32, I32]).needs(Needs::families(&[100], 86));
        return Some(form.instruction(format!("redux.sync{operation}{abs}{nan}.f32")));
    }
    let mnemonic = name.choose(&[
        (".add", "redux.sync.add.s32"),
        (".min", "redux.sync.min.s32"),
        (".max", "redux.sync.max.s32"),
        (".umin", "redux.sync.min.u32"),
        (".umax", "redux.sync.max.u32"),
        (".and", "redux.sync.and.b32"),
        (".or", "redux.sync.or.b32"),
        (".xor", "redux.sync.xor.b32"),
    ])?;
    Some(Form::new(RENDEZVOUS, &[I32], &[I32; 2]).since(80, 70).instruction(mnemonic))
}

pub(super) fn elect(name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".sync")?;
    Some(Form::new(RENDEZVOUS, &[I32, I1], &[I32]).since(90, 80).text("elect.sync $r0|$r1, $0;"))
}

pub(super) fn active_mask() -> Intrinsic {
    Form::new(RENDEZVOUS, &[I32], &[]).since(30, 62).instruction("activemask.b32")
}
