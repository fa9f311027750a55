//! Barriers, and the operations in which the lanes of a warp exchange values.

use super::{Decoder, float, integer, mbarrier};
use crate::bits::set_bits;
use crate::float::Format;
use crate::ptx::Parsed;
use crate::ptx::exec::Step;
use crate::ptx::program::{Collective, Control, Dst, Effect, Lanes, Op, Src};
use crate::ptx::types::Type;
use crate::runtime::{FaultKind, Tally, junk};

impl Decoder<'_, '_> {
    pub(super) fn sync_aligned(&mut self) -> Parsed<()> {
        self.one_of(&["sync"]).and(self.one_of(&["aligned"])).map(drop)
    }

    /// Emits an operation of the whole warp.
    fn whole_warp(
        &mut self,
        mnemonic: String,
        is_aligned: bool,
        dsts: Vec<Dst>,
        srcs: Vec<Src>,
        effect: Effect,
    ) -> Parsed<()> {
        let members = self.builder.constant(u32::MAX.into())?;
        self.emit(Op::Control(Control::Collective(Collective { mnemonic, is_aligned, members, srcs, dsts, effect })))
    }

    /// Emits an action that all 32 lanes take together, once. `srcs` are what may not be an accumulator in flight.
    pub(super) fn full_warp(
        &mut self,
        srcs: Vec<Src>,
        action: impl Fn(&mut Step) -> Result<(), FaultKind> + Send + Sync + 'static,
    ) -> Parsed<()> {
        let effect = Effect::Act { action: Box::new(action), needs_all_lanes: true };
        self.whole_warp(self.mnemonic.clone(), true, Vec::new(), srcs, effect)
    }

    /// Emits an action that the lanes which have not exited take together, once.
    pub(super) fn live_lanes(
        &mut self,
        is_aligned: bool,
        action: impl Fn(&mut Step) -> Result<(), FaultKind> + Send + Sync + 'static,
    ) -> Parsed<()> {
        let effect = Effect::Act { action: Box::new(action), needs_all_lanes: false };
        self.whole_warp(self.mnemonic.clone(), is_aligned, Vec::new(), Vec::new(), effect)
    }

    /// Takes `.sync` and the final operand, the member mask, and emits an exchange among those members.
    fn exchange(
        &mut self,
        dsts: Vec<Dst>,
        srcs: Vec<Src>,
        f: impl Fn(&[Lanes], u32, usize) -> [u64; 2] + Send + Sync + 'static,
    ) -> Parsed<()> {
        self.one_of(&["sync"])?;
        let members = self.src(Type::B32)?;
        let mnemonic = self.mnemonic.clone();
        let effect = Effect::Exchange(Box::new(move |inputs, members, lane| {
            let [value, predicate] = f(inputs, members, lane);
            [value, predicate, 0, 0]
        }));
        self.emit(Op::Control(Control::Collective(Collective {
            mnemonic,
            is_aligned: false,
            members,
            srcs,
            dsts,
            effect,
        })))
    }

    fn value_and_predicate(&mut self) -> Parsed<Vec<Dst>> {
        let (value, predicate) = self.dst_and_predicate(Type::B32)?;
        Ok(std::iter::once(value).chain(predicate).collect())
    }
}

/// The members whose value satisfies `holds`.
fn ballot(values: &Lanes, members: u32, holds: impl Fn(u64) -> bool) -> u32 {
    set_bits(members).filter(|&lane| holds(values[lane])).fold(0, |mask, lane| mask | 1 << lane)
}

pub(super) fn barrier(d: &mut Decoder) -> Parsed<()> {
    if d.opcode == "bar" && d.flag("warp") {
        return d.exchange(Vec::new(), Vec::new(), |_, _, _| [0; 2]);
    }
    if d.flag("cluster") {
        return mbarrier::cluster_barrier(d);
    }
    d.flag("cta");
    let is_aligned = d.opcode == "bar" || d.flag("aligned");
    let action = d.one_of(&["sync", "arrive", "red"])?;
    let reduces = action == "red";
    let (result, reduce): (_, fn(Tally) -> u64) = match reduces.then(|| d.one_of(&["popc", "and", "or"])).transpose()? {
        None => (None, |_| 0),
        Some("popc") => (Some(Type::U32), |tally| tally.ayes.into()),
        Some("and") => (Some(Type::PRED), |tally| (tally.ayes == tally.threads).into()),
        Some(_) => (Some(Type::PRED), |tally| (tally.ayes > 0).into()),
    };
    let dst = result.map(|result| d.ty(|ty| ty == result).and_then(|ty| d.dst(ty))).transpose()?;
    let number = d.src(Type::U32)?;
    let zero = d.builder.constant(0)?;
    let has_count = action == "arrive" || d.operands.len() > usize::from(reduces);
    let count = if has_count { d.src(Type::U32)? } else { zero };
    let condition = reduces.then(|| d.condition()).transpose()?;
    let srcs = vec![number, count, condition.map_or(zero, |it| it.predicate)];
    let effect = Effect::Barrier { waits: action != "arrive", negated: condition.is_some_and(|it| it.negated), reduce };
    d.whole_warp(format!("barrier.{action}"), is_aligned, Vec::from_iter(dst), srcs, effect)
}

pub(super) fn shuffle(d: &mut Decoder) -> Parsed<()> {
    let mode = d.one_of(&["up", "down", "bfly", "idx"])?;
    // From the lane, the offset and the mask of the bits that name its segment.
    let choose: fn(i64, i64, i64) -> i64 = match mode {
        "up" => |lane, offset, _| lane - offset,
        "down" => |lane, offset, _| lane + offset,
        "bfly" => |lane, offset, _| lane ^ offset,
        _ => |lane, offset, segment| lane & segment | offset & !segment,
    };
    let is_up = mode == "up";
    let ty = d.ty(|ty| ty == Type::B32)?;
    let dsts = d.value_and_predicate()?;
    let srcs = d.srcs(&[ty; 3])?;
    d.exchange(dsts, srcs, move |inputs, members, lane| {
        let offset = inputs[1][lane] as i64 % 32;
        let control = inputs[2][lane] as i64;
        let segment = control >> 8 & 31;
        let bound = lane as i64 & segment | control & 31 & !segment;
        let chosen = choose(lane as i64, offset, segment);
        let is_in_range = if is_up { chosen >= bound } else { chosen <= bound };
        let source = if is_in_range { chosen as usize } else { lane };
        let value = if members >> source & 1 == 1 { inputs[0][source] } else { junk(source as u64) };
        [value, is_in_range.into()]
    })
}

pub(super) fn vote(d: &mut Decoder) -> Parsed<()> {
    let mode = d.one_of(&["all", "any", "uni", "ballot"])?;
    let decide: fn(u32, u32) -> u64 = match mode {
        "all" => |ayes, members| (ayes == members).into(),
        "any" => |ayes, _| (ayes != 0).into(),
        "uni" => |ayes, members| (ayes == 0 || ayes == members).into(),
        _ => |ayes, _| ayes.into(),
    };
    let ty = d.ty(|ty| ty == if mode == "ballot" { Type::B32 } else { Type::PRED })?;
    let dst = d.dst(ty)?;
    let condition = d.condition()?;
    // Negation is an operand, because lanes at different instructions may differ in it.
    let srcs = vec![condition.predicate, d.builder.constant(condition.negated.into())?];
    d.exchange(vec![dst], srcs, move |inputs, members, _| {
        let [set, negated] = [0, 1].map(|input| ballot(&inputs[input], members, |value| value != 0));
        [decide(set ^ negated, members), 0]
    })
}

pub(super) fn match_values(d: &mut Decoder) -> Parsed<()> {
    let is_all = d.one_of(&["any", "all"])? == "all";
    let ty = d.ty(|ty| ty.is_word() && ty.bits >= 32)?;
    let dsts = d.value_and_predicate()?;
    let srcs = d.srcs(&[ty])?;
    d.exchange(dsts, srcs, move |inputs, members, lane| {
        let same = ballot(&inputs[0], members, |value| value == inputs[0][lane]);
        if is_all && same != members { [0, 0] } else { [same.into(), 1] }
    })
}

pub(super) fn reduce(d: &mut Decoder) -> Parsed<()> {
    let operation = d.one_of(&["add", "min", "max", "and", "or", "xor"])?;
    let ty = d.ty(|ty| match operation {
        "add" => ty == Type::U32 || ty == Type::S32,
        "min" | "max" => ty == Type::U32 || ty == Type::S32 || ty == Type::F32,
        _ => ty == Type::B32,
    })?;
    let [abs, propagates_nan] = ["abs", "NaN"].map(|name| ty == Type::F32 && d.flag(name));
    let is_max = operation == "max";
    let combine: Box<dyn Fn(u64, u64) -> u64 + Send + Sync> = match operation {
        "add" => Box::new(|a, b| a + b),
        "and" => Box::new(|a, b| a & b),
        "or" => Box::new(|a, b| a | b),
        "xor" => Box::new(|a, b| a ^ b),
        _ if ty == Type::F32 => Box::new(move |a, b| float::extremum(Format::F32, is_max, propagates_nan, a, b)),
        _ => Box::new(move |a, b| integer::extremum(ty, is_max, a, b)),
    };
    let dst = d.dst(ty)?;
    let srcs = d.srcs(&[ty])?;
    d.exchange(vec![dst], srcs, move |inputs, members, _| {
        let values = set_bits(members).map(|lane| if abs { Format::F32.abs(inputs[0][lane]) } else { inputs[0][lane] });
        [values.reduce(&combine).unwrap_or(0), 0]
    })
}

pub(super) fn elect(d: &mut Decoder) -> Parsed<()> {
    let dsts = d.value_and_predicate()?;
    d.exchange(dsts, Vec::new(), |_, members, lane| {
        let leader = members.trailing_zeros();
        [leader.into(), (lane == leader as usize).into()]
    })
}

pub(super) fn active_mask(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(|ty| ty == Type::B32)?;
    let dst = d.dst(ty)?;
    d.emit(Op::ActiveMask(dst))
}
