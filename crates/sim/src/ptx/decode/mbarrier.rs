//! The instructions on mbarriers, and the cluster's barrier and addresses.

use super::Decoder;
use crate::ptx::Parsed;
use crate::ptx::exec::Stall;
use crate::ptx::program::Address;
use crate::ptx::types::{Kind, Type};
use crate::ptx::units::mbarrier::MBarrier;
use crate::ptx::units::{in_rank, rank_of};
use crate::runtime::{Space, junk};

pub(super) fn mbarrier(d: &mut Decoder) -> Parsed<()> {
    let space = d.space();
    d.ty(|ty| ty == Type::B64)?;
    d.any_of(&["relaxed", "acquire", "release"]);
    d.any_of(&["cta", "cluster"]);
    let action = d.one_of(&[
        "init",
        "inval",
        "arrive",
        "arrive_drop",
        "expect_tx",
        "complete_tx",
        "test_wait",
        "try_wait",
        "pending_count",
    ])?;
    match action {
        "pending_count" => d.compute(Type::U32, &[Type::B64], |[word, ..]| MBarrier::unpack(word).pending),
        "init" | "inval" => {
            let barrier = d.address(space)?;
            let count = (action == "init").then(|| d.src(Type::U32)).transpose()?;
            d.each_thread(move |step| {
                let address = step.shared_address(barrier)?;
                let word = count.map_or(junk(address), |count| MBarrier::new(step.get(count)).pack());
                step.units.reset_mbarrier(step.machine, step.thread(), address, word)
            })
        }
        "test_wait" | "try_wait" => wait(d, space, action == "try_wait"),
        "arrive" | "arrive_drop" => {
            d.flag("noComplete");
            let change: fn(MBarrier, u64) -> MBarrier = match (action, d.flag("expect_tx")) {
                ("arrive", false) => MBarrier::arrive,
                ("arrive", true) => |state, bytes| state.expect(bytes).arrive(1),
                (_, false) => MBarrier::drop_out,
                (_, true) => |state, bytes| state.expect(bytes).drop_out(1),
            };
            let dst = d.dst(Type::B64)?;
            let barrier = d.address(space)?;
            let count = if d.has_more() { d.src(Type::U32)? } else { d.builder.constant(1)? };
            d.each_thread(move |step| {
                let address = step.shared_address(barrier)?;
                let count = step.get(count);
                let before =
                    step.units.update_mbarrier(step.machine, step.thread(), address, |it| change(it, count))?;
                step.set(dst, before.pack());
                Ok(())
            })
        }
        _ => {
            let change = if action == "expect_tx" { MBarrier::expect } else { MBarrier::deliver };
            let barrier = d.address(space)?;
            let bytes = d.src(Type::U32)?;
            d.each_thread(move |step| {
                let address = step.shared_address(barrier)?;
                let bytes = step.get(bytes);
                step.units.update_mbarrier(step.machine, step.thread(), address, |it| change(it, bytes)).map(drop)
            })
        }
    }
}

fn wait(d: &mut Decoder, space: Space, may_suspend: bool) -> Parsed<()> {
    let by_parity = d.flag("parity");
    let dst = d.dst(Type::PRED)?;
    let barrier: Address = d.address(space)?;
    let phase = d.src(if by_parity { Type::U32 } else { Type::B64 })?;
    if may_suspend && d.has_more() {
        d.src(Type::U32)?;
    }
    d.each_thread(move |step| {
        let address = step.shared_address(barrier)?;
        let parity = if by_parity { step.get(phase) } else { MBarrier::unpack(step.get(phase)).phase };
        let is_over = step.units.test_mbarrier(step.machine, step.thread(), address, parity)?;
        step.set(dst, is_over.into());
        if !is_over {
            step.stall = Some(Stall::Polling);
        }
        Ok(())
    })
}

pub(super) fn cluster_barrier(d: &mut Decoder) -> Parsed<()> {
    let waits = d.one_of(&["arrive", "wait"])? == "wait";
    d.any_of(if waits { &["acquire"] } else { &["release", "relaxed"] });
    let is_aligned = d.flag("aligned");
    d.live_lanes(is_aligned, move |step| {
        if !waits {
            return step.units.arrive_in_cluster(step.machine, step.warp());
        }
        if !step.units.wait_in_cluster(step.machine, step.warp()) {
            step.stall = Some(Stall::Retry);
        }
        Ok(())
    })
}

/// `mapa` and `getctarank`.
pub(super) fn cluster_address(d: &mut Decoder) -> Parsed<()> {
    let window = if d.flag("shared::cluster") { 0 } else { d.builder.width().window(Space::Shared) };
    let ty = d.ty(|ty| ty.kind == Kind::Unsigned && ty.bits >= 32)?;
    let maps = d.opcode == "mapa";
    let dst = d.dst(if maps { ty } else { Type::U32 })?;
    let source = d.next()?;
    let (base, offset) = match d.location(&source)? {
        Some(location) if location.space == Space::Shared && window == 0 => (location.base, location.offset),
        Some(_) => return Err("the operand is not a shared address".into()),
        None => (d.as_src(&source, ty, Type::accepts)?, window.wrapping_neg()),
    };
    if !maps {
        return d.assign(dst, &[base], move |[base, ..]| rank_of(base.wrapping_add(offset)));
    }
    let rank = d.src(Type::U32)?;
    d.assign(dst, &[base, rank], move |[base, rank, ..]| window.wrapping_add(in_rank(base.wrapping_add(offset), rank)))
}
