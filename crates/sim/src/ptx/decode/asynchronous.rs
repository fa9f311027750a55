//! Asynchronous copies of bytes, and the groups that threads wait for them in.
//!
//! A copy into shared memory reads its source when it is issued, and one out of shared memory when it completes. Both
//! are the times that show a missing wait.

use std::sync::Arc;

use super::{Decoder, memory, tensor_copy};
use crate::bits::{read_le, set_bits, write_le};
use crate::ptx::Parsed;
use crate::ptx::exec::Step;
use crate::ptx::program::{Address, Src, Update};
use crate::ptx::types::Type;
use crate::ptx::units::shared_matrix::{CHUNK, Chunk, load_chunk};
use crate::ptx::units::{GroupKind, Work, in_rank, land, rank_of, take_off};
use crate::runtime::{FaultKind, Manner, Memory, Space};

pub(super) const REDUCTIONS: &[&str] = &["add", "and", "or", "xor", "inc", "dec", "min", "max"];
pub(super) const BY_MBARRIER: &str = "mbarrier::complete_tx::bytes";

pub(super) fn copy(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&["async"])?;
    d.cache_hints()?;
    let kind = if d.flag("bulk") { GroupKind::Bulk } else { GroupKind::Plain };
    match d.any_of(&["commit_group", "wait_all", "wait_group", "mbarrier"]) {
        Some("commit_group") => d.each_thread(move |step| {
            step.units.commit_group(step.machine, step.thread(), kind);
            Ok(())
        }),
        Some("wait_all") => d.each_thread(move |step| {
            step.units.commit_group(step.machine, step.thread(), kind);
            step.units.wait_group(step.machine, step.thread(), kind, 0)
        }),
        Some("wait_group") => {
            _ = kind == GroupKind::Bulk && d.flag("read");
            let pending = d.immediate()? as usize;
            d.each_thread(move |step| step.units.wait_group(step.machine, step.thread(), kind, pending))
        }
        Some(_) => arrive_when_done(d),
        None if kind == GroupKind::Plain => small_copy(d),
        None if d.flag("tensor") => tensor_copy::copy(d),
        None => bulk_copy(d),
    }
}

fn arrive_when_done(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&["arrive"])?;
    let adds_arrival = !d.flag("noinc");
    let space = d.space();
    d.ty(|ty| ty == Type::B64)?;
    let barrier = d.address(space)?;
    d.each_thread(move |step| {
        let address = step.shared_address(barrier)?;
        if adds_arrival {
            step.units
                .update_mbarrier(step.machine, step.thread(), address, |state| state.arrive(1u64.wrapping_neg()))?;
        }
        step.units.track_copies(step.machine, step.thread(), address)
    })
}

fn small_copy(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&["ca", "cg"])?;
    if (d.space(), d.space()) != (Space::Shared, Space::Global) {
        return Err("it copies from global to shared memory".into());
    }
    let to = d.address(Space::Shared)?;
    let from = d.address(Space::Global)?;
    let size = d.immediate()? as usize;
    if ![4, 8, 16].contains(&size) {
        return Err("the size must be 4, 8 or 16".into());
    }
    let mut valid = d.builder.constant(size as u64)?;
    let mut skip = d.builder.constant(0)?;
    if let Some(last) = d.operands.pop_front() {
        match d.register(&last) {
            Ok((_, Type::PRED)) => skip = d.as_src(&last, Type::PRED, Type::accepts)?,
            _ => valid = d.as_src(&last, Type::U32, Type::accepts)?,
        }
    }
    d.each_thread(move |step| {
        let thread = step.thread();
        let valid = if step.get(skip) != 0 { 0 } else { step.get(valid) as usize };
        let (space, from) = step.address(from);
        let to = step.shared_address(to)?;
        let memory = &mut step.machine.memory;
        let mut bytes = Chunk::default();
        if valid > size {
            return Err(FaultKind::Undefined(format!("a source of {valid} bytes for a copy of {size}")));
        } else if valid > 0 {
            bytes[..valid].copy_from_slice(memory.load(thread, space, from, valid, size as u64)?);
        }
        take_off(memory, thread, to, size)?;
        let work: Work = Box::new(move |_, machine, waiter| land(&mut machine.memory, waiter, to, &bytes[..size]));
        step.units.defer(step.machine, thread, GroupKind::Plain, work)
    })
}

/// Where a copy into shared memory reports to, and which blocks it goes to.
#[derive(Clone, Copy)]
pub(super) struct Signal {
    barrier: Address,
    /// A bit for each rank.
    multicast: Option<Src>,
    /// Whether each block's signal goes to the one of its pair that has the parity of `barrier`'s block.
    is_paired: bool,
}

impl Signal {
    pub(super) fn decode(d: &mut Decoder) -> Parsed<Signal> {
        let barrier = d.address(Space::Shared)?;
        let multicast = d.flag("multicast::cluster").then(|| d.src(Type::B16)).transpose()?;
        let is_paired = d.any_of(&["cta_group::1", "cta_group::2"]) == Some("cta_group::2");
        Ok(Signal { barrier, multicast, is_paired })
    }

    /// Starts to copy chunks to their shared addresses. They count for `bytes` at the barrier.
    pub(super) fn deliver(self, step: &mut Step, chunks: Vec<(u64, Chunk)>, bytes: u64) -> Result<(), FaultKind> {
        let barrier = step.shared_address(self.barrier)?;
        let Some(mask) = self.multicast else { return deliver(step, chunks, barrier, bytes) };
        for rank in set_bits(step.get(mask)).map(|rank| rank as u64) {
            let signalled = if self.is_paired { rank & !1 | rank_of(barrier) & 1 } else { rank };
            let chunks = chunks.iter().map(|&(address, chunk)| (in_rank(address, rank), chunk)).collect();
            deliver(step, chunks, in_rank(barrier, signalled), bytes)?;
        }
        Ok(())
    }
}

fn deliver(step: &mut Step, chunks: Vec<(u64, Chunk)>, barrier: u64, bytes: u64) -> Result<(), FaultKind> {
    let thread = step.thread();
    for &(address, _) in &chunks {
        take_off(&mut step.machine.memory, thread, address, CHUNK)?;
    }
    let work: Work = Box::new(move |units, machine, waiter| {
        for (address, chunk) in &chunks {
            land(&mut machine.memory, waiter, *address, chunk)?;
        }
        units.update_mbarrier(machine, waiter, barrier, |state| state.deliver(bytes)).map(drop)
    });
    step.units.track(step.machine, thread, barrier, work)
}

/// How elements that arrive are combined with those that are there.
#[derive(Clone)]
pub(super) struct Reduction {
    size: usize,
    update: Arc<Update>,
}

impl Reduction {
    pub(super) fn new(operation: &str, ty: Type) -> Self {
        Reduction { size: ty.size(), update: Arc::new(memory::update(operation, ty)) }
    }

    fn decode(d: &mut Decoder) -> Parsed<Self> {
        let operation = d.one_of(REDUCTIONS)?;
        d.flag("noftz");
        Ok(Reduction::new(operation, d.ty(|ty| (16..=64).contains(&ty.bits) && !ty.is_pair)?))
    }
}

/// Stores bytes that a copy brings, or combines them.
pub(super) fn put(
    memory: &mut Memory,
    thread: usize,
    (space, address): (Space, u64),
    bytes: &[u8],
    reduction: Option<&Reduction>,
) -> Result<(), FaultKind> {
    let Some(Reduction { size, update }) = reduction else { return memory.store(thread, space, address, bytes, 1) };
    memory.in_manner(Manner::Strong, |memory| {
        let mut combined = memory.load(thread, space, address, bytes.len(), 1)?.to_vec();
        for (old, operand) in combined.chunks_mut(*size).zip(bytes.chunks(*size)) {
            write_le(old, update(space, read_le(old), read_le(operand)));
        }
        memory.store(thread, space, address, &combined, 1)
    })
}

fn bulk_copy(d: &mut Decoder) -> Parsed<()> {
    if d.flag("prefetch") {
        let space = d.one_of(&["L2"]).map(|_| d.space())?;
        return d.address(space).and(d.src(Type::U32)).map(drop);
    }
    let signals = d.one_of(&["bulk_group", BY_MBARRIER])? == BY_MBARRIER;
    let reduction = d.flag("reduce").then(|| Reduction::decode(d)).transpose()?;
    let to_space = d.space();
    let from_space = d.space();
    if to_space != if signals { Space::Shared } else { Space::Global } || !signals && from_space != Space::Shared {
        return Err("these state spaces do not go with this way of completing".into());
    }
    let to = d.address(to_space)?;
    let from = d.address(from_space)?;
    let size = d.src(Type::U32)?;
    let signal = signals.then(|| Signal::decode(d)).transpose()?;
    d.each_thread(move |step| {
        let thread = step.thread();
        let size = step.get(size);
        let (to_space, to) = step.address(to);
        let (from_space, from) = step.address(from);
        if !size.is_multiple_of(CHUNK as u64) {
            return Err(FaultKind::Undefined(format!("a bulk copy of {size} bytes, not a multiple of {CHUNK}")));
        }
        let memory = &mut step.machine.memory;
        memory.write(thread, to_space, to, size as usize, CHUNK as u64)?;
        let reduction = reduction.clone();
        let Some(signal) = signal else {
            let work: Work = Box::new(move |_, machine, waiter| {
                (0..size).step_by(CHUNK).try_for_each(|offset| {
                    let chunk = load_chunk(&mut machine.memory, waiter, from + offset)?;
                    put(&mut machine.memory, waiter, (to_space, to + offset), &chunk, reduction.as_ref())
                })
            });
            return step.units.defer(step.machine, thread, GroupKind::Bulk, work);
        };
        let bytes = memory.load(thread, from_space, from, size as usize, CHUNK as u64)?.to_vec();
        if reduction.is_some() {
            return send(step, to, bytes, reduction, signal.barrier);
        }
        let chunks = (to..).step_by(CHUNK).zip(bytes.as_chunks().0.iter().copied());
        signal.deliver(step, chunks.collect(), size)
    })
}

/// Has bytes arrive at a shared address, and an mbarrier count them.
fn send(
    step: &mut Step,
    to: u64,
    bytes: Vec<u8>,
    reduction: Option<Reduction>,
    barrier: Address,
) -> Result<(), FaultKind> {
    let barrier = step.shared_address(barrier)?;
    let work: Work = Box::new(move |units, machine, waiter| {
        put(&mut machine.memory, waiter, (Space::Shared, to), &bytes, reduction.as_ref())?;
        units.update_mbarrier(machine, waiter, barrier, |state| state.deliver(bytes.len() as u64)).map(drop)
    });
    step.units.track(step.machine, step.thread(), barrier, work)
}

/// `st.async` and `red.async`, to the shared memory of a block of the cluster.
pub(super) fn store(d: &mut Decoder) -> Parsed<()> {
    d.one_of(&[BY_MBARRIER])?;
    d.any_of(&["weak", "relaxed"]);
    d.flag("cluster");
    let space = d.space();
    let count = d.vector_length();
    let ty = d.ty(|ty| matches!(ty.bits, 32 | 64) && !ty.is_pair && count * ty.size() <= CHUNK)?;
    let reduction = (d.opcode == "red").then(|| d.one_of(REDUCTIONS)).transpose()?.map(|name| Reduction::new(name, ty));
    let to = d.address(space)?;
    let srcs = d.src_words(ty, count, Type::accepts)?;
    let barrier = d.address(space)?;
    d.each_thread(move |step| {
        let to = step.shared_address(to)?;
        let bytes =
            Vec::from_iter(srcs.iter().flat_map(|&src| step.get(src).to_le_bytes().into_iter().take(ty.size())));
        step.machine.memory.write(0, Space::Shared, to, bytes.len(), bytes.len() as u64)?;
        send(step, to, bytes, reduction.clone(), barrier)
    })
}

/// `st.bulk`, which clears shared memory.
pub(super) fn clear(d: &mut Decoder) -> Parsed<()> {
    const UNIT: u64 = 8;
    d.flag("weak");
    let space = d.space();
    let to = d.address(space)?;
    let size = d.src_words(Type::U32, 1, Type::accepts_wider)?[0];
    if d.immediate()? != 0 {
        return Err("the value must be 0".into());
    }
    d.each_thread(move |step| {
        let thread = step.thread();
        let to = step.shared_address(to)?;
        let size = step.get(size);
        if !size.is_multiple_of(UNIT) {
            return Err(FaultKind::Undefined(format!("a bulk store of {size} bytes, not a multiple of {UNIT}")));
        }
        let memory = &mut step.machine.memory;
        (0..size / UNIT).try_for_each(|index| memory.store(thread, Space::Shared, to + index * UNIT, &[0; 8], UNIT))
    })
}
