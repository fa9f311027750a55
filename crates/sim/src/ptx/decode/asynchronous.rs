//! Asynchronous copies, and the barriers in shared memory that track them.
//!
//! A copy completes at once, so there is never one to wait for. An mbarrier keeps its whole state in its eight bytes,
//! which makes each operation on it an ordinary atomic.

use super::Decoder;
use crate::bits::low_mask;
use crate::ptx::Parsed;
use crate::ptx::program::{Access, Address, Atomic, Dst, Op, Src, Update};
use crate::ptx::types::Type;
use crate::runtime::{Space, junk};

/// The state of an mbarrier. The layout is the simulator's own, since the manual leaves it opaque.
#[derive(Clone, Copy, Default)]
struct MBarrier {
    expected: u64,
    pending: u64,
    /// Bytes promised less bytes delivered, which may wrap below zero.
    in_flight: u64,
    phase: u64,
}

impl MBarrier {
    const FIELD_BITS: u32 = 21;

    fn unpack(word: u64) -> Self {
        let [expected, pending, in_flight, phase] =
            [0, 1, 2, 3].map(|index| word >> (index * Self::FIELD_BITS) & low_mask(Self::FIELD_BITS));
        MBarrier { expected, pending, in_flight, phase }
    }

    fn pack(self) -> u64 {
        let fields = [self.phase, self.in_flight, self.pending, self.expected];
        fields.into_iter().fold(0, |word, field| word << Self::FIELD_BITS | field & low_mask(Self::FIELD_BITS))
    }

    fn arrive(self, count: u64) -> Self {
        MBarrier { pending: self.pending.wrapping_sub(count), ..self }
    }

    fn drop_out(self, count: u64) -> Self {
        MBarrier { expected: self.expected.wrapping_sub(count), ..self.arrive(count) }
    }

    fn expect(self, bytes: u64) -> Self {
        MBarrier { in_flight: self.in_flight.wrapping_add(bytes), ..self }
    }

    fn deliver(self, bytes: u64) -> Self {
        self.expect(bytes.wrapping_neg())
    }

    /// An update that applies `change`, and starts the next phase if nothing is then outstanding.
    fn update(change: fn(MBarrier, u64) -> MBarrier) -> Update {
        Box::new(move |_, word, operand| match Self::unpack(change(Self::unpack(word), operand).pack()) {
            state @ MBarrier { pending: 0, in_flight: 0, .. } => {
                MBarrier { pending: state.expected, phase: state.phase ^ 1, ..state }.pack()
            }
            state => state.pack(),
        })
    }
}

fn operation(address: Address, dst: Option<Dst>, operand: Src, update: Update) -> Atomic {
    let dsts = Vec::from_iter(dst);
    let operands = vec![operand];
    Atomic { address, size: 8, dsts, expected: Vec::new(), operands, update, result: |old, _| old }
}

pub(super) fn mbarrier(d: &mut Decoder) -> Parsed<()> {
    let space = d.space();
    let ty = d.ty(|ty| ty == Type::B64)?;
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
    let one = d.builder.constant(1)?;
    let atomic = match action {
        "pending_count" => return d.compute(Type::U32, &[ty], |[word, ..]| MBarrier::unpack(word).pending),
        "inval" => operation(d.address(space)?, None, one, Box::new(|_, word, _| junk(word))),
        "test_wait" | "try_wait" => {
            let by_parity = d.flag("parity");
            let dst = d.dst(Type::PRED)?;
            let address = d.address(space)?;
            let phase = d.src(if by_parity { Type::U32 } else { ty })?;
            if action == "try_wait" && d.has_more() {
                d.src(Type::U32)?;
            }
            let result: fn(u64, u64) -> u64 = match by_parity {
                true => |word, parity| MBarrier::unpack(word).phase ^ parity,
                false => |word, earlier| MBarrier::unpack(word ^ earlier).phase,
            };
            Atomic { result, ..operation(address, Some(dst), phase, Box::new(|_, word, _| word)) }
        }
        "arrive" | "arrive_drop" => {
            d.flag("noComplete");
            let change: fn(MBarrier, u64) -> MBarrier = match (action, d.flag("expect_tx")) {
                ("arrive", false) => MBarrier::arrive,
                ("arrive", true) => |state, bytes| state.expect(bytes).arrive(1),
                (_, false) => MBarrier::drop_out,
                (_, true) => |state, bytes| state.expect(bytes).drop_out(1),
            };
            let dst = d.dst(ty)?;
            let address = d.address(space)?;
            let count = if d.has_more() { d.src(Type::U32)? } else { one };
            operation(address, Some(dst), count, MBarrier::update(change))
        }
        _ => {
            let change: fn(MBarrier, u64) -> MBarrier = match action {
                "init" => |_, count| MBarrier { expected: count, pending: count, ..MBarrier::default() },
                "expect_tx" => MBarrier::expect,
                _ => MBarrier::deliver,
            };
            operation(d.address(space)?, None, d.src(Type::U32)?, MBarrier::update(change))
        }
    };
    d.emit(Op::Access(Access::Atomic(atomic)))
}

pub(super) fn copy(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&["async"])?;
    d.cache_hints()?;
    let is_bulk = d.flag("bulk");
    match d.any_of(&["commit_group", "wait_all", "wait_group", "mbarrier"]) {
        Some("commit_group" | "wait_all") => Ok(()),
        Some("wait_group") => {
            _ = is_bulk && d.flag("read");
            d.immediate().map(drop)
        }
        Some(_) => {
            d.one_of(&["arrive"])?;
            // Without `.noinc` it adds one pending arrival before making it, to no effect.
            let count = u64::from(d.flag("noinc"));
            let space = d.space();
            d.ty(|ty| ty == Type::B64)?;
            let atomic =
                operation(d.address(space)?, None, d.builder.constant(count)?, MBarrier::update(MBarrier::arrive));
            d.emit(Op::Access(Access::Atomic(atomic)))
        }
        None if is_bulk => bulk_copy(d),
        None => small_copy(d),
    }
}

fn small_copy(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&["ca", "cg"])?;
    if (d.space(), d.space()) != (Space::Shared, Space::Global) {
        return Err("it copies from global to shared memory".into());
    }
    let to = d.address(Space::Shared)?;
    let from = d.address(Space::Global)?;
    let size = d.immediate()?;
    if ![4, 8, 16].contains(&size) {
        return Err("the size must be 4, 8 or 16".into());
    }
    let mut valid = d.builder.constant(size)?;
    let mut skip = d.builder.constant(0)?;
    if let Some(last) = d.operands.pop_front() {
        match d.register(&last) {
            Ok((_, Type::PRED)) => skip = d.as_src(&last, Type::PRED, Type::accepts)?,
            _ => valid = d.as_src(&last, Type::U32, Type::accepts)?,
        }
    }
    d.emit(Op::Access(Access::Copy { to, from, size: size as usize, valid, skip }))
}

fn bulk_copy(d: &mut Decoder) -> Parsed<()> {
    if d.flag("prefetch") {
        let space = d.one_of(&["L2"]).map(|_| d.space())?;
        return d.address(space).and(d.src(Type::U32)).map(drop);
    }
    let signals = d.one_of(&["bulk_group", "mbarrier::complete_tx::bytes"])? != "bulk_group";
    let to_space = d.space();
    let from_space = d.space();
    let to = d.address(to_space)?;
    let from = d.address(from_space)?;
    let size = d.src(Type::U32)?;
    let barrier = signals.then(|| d.address(Space::Shared)).transpose()?;
    let signal = barrier.map(|address| Box::new(operation(address, None, size, MBarrier::update(MBarrier::deliver))));
    // The only block that the mask can name is this one.
    if d.flag("multicast::cluster") {
        d.src(Type { bits: 16, ..Type::B32 })?;
    }
    d.emit(Op::Access(Access::BulkCopy { to, from, size, signal }))
}
