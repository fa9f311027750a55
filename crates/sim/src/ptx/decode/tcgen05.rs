//! `tcgen05`: Blackwell's tensor memory, and the moves into and out of it.
//!
//! Loads and stores take effect at once, since ptxas tracks their registers whatever the waits say. Copies and products
//! join the block's queue, and complete when a thread waits for a commit that follows them.

use std::ops::Range;

use super::{Decoder, tcgen05_mma};
use crate::bits::set_bits;
use crate::ptx::Parsed;
use crate::ptx::exec::Step;
use crate::ptx::program::{Address, WARP_SIZE};
use crate::ptx::types::Type;
use crate::ptx::units::shared_matrix::{SharedMatrix, load_chunk};
use crate::ptx::units::tensor_memory::{LANES, Place};
use crate::ptx::units::{Work, in_rank};
use crate::runtime::{FaultKind, Space};

pub(super) fn tcgen05(d: &mut Decoder) -> Parsed<()> {
    if d.any_of(&["fence::before_thread_sync", "fence::after_thread_sync"]).is_some() {
        return Ok(());
    }
    if d.any_of(&["wait::ld", "wait::st"]).is_some() {
        return d.sync_aligned();
    }
    match d.one_of(&["alloc", "dealloc", "relinquish_alloc_permit", "ld", "st", "cp", "mma", "commit"])? {
        "ld" => load(d),
        "st" => store(d),
        "cp" => copy(d),
        "mma" => tcgen05_mma::multiply(d),
        "commit" => commit(d),
        action => manage(d, action),
    }
}

/// How many blocks an instruction acts for: its own, or the pair that it is in.
#[derive(Clone, Copy)]
pub(super) struct CtaGroup(pub usize);

impl CtaGroup {
    pub(super) fn decode(d: &mut Decoder) -> Parsed<CtaGroup> {
        Ok(CtaGroup(if d.one_of(&["cta_group::1", "cta_group::2"])? == "cta_group::1" { 1 } else { 2 }))
    }

    /// The position of the cluster's first block among the resident ones, and the ranks of the group.
    pub(super) fn blocks(self, step: &Step) -> Result<(usize, Range<usize>), FaultKind> {
        let cluster = step.machine.cluster();
        let first = step.machine.cluster_rank() / self.0 * self.0;
        if first + self.0 > cluster.len() {
            return Err(FaultKind::Undefined("the block has no peer in its cluster".into()));
        }
        Ok((cluster.start, first..first + self.0))
    }
}

impl Decoder<'_, '_> {
    /// An address in tensor memory, which has 32 bits like a shared one.
    pub(super) fn tensor_address(&mut self) -> Parsed<Address> {
        self.address(Space::Shared)
    }
}

pub(super) fn place(step: &Step, address: Address) -> Place {
    Place::of(step.address(address).1)
}

fn manage(d: &mut Decoder, action: &str) -> Parsed<()> {
    d.sync_aligned()?;
    // The blocks of a pair each execute these, so each can act for itself.
    CtaGroup::decode(d)?;
    if action == "relinquish_alloc_permit" {
        return d.full_warp(Vec::new(), |step| {
            step.units.tensor_memory(step.machine.resident()).is_relinquished = true;
            Ok(())
        });
    }
    d.ty(|ty| ty == Type::B32)?;
    if action == "dealloc" {
        let address = d.src(Type::B32)?;
        let columns = d.src(Type::B32)?;
        return d.full_warp(Vec::new(), move |step| {
            let address = step.uniform(address)?;
            let columns = step.uniform(columns)?;
            let resident = step.machine.resident();
            step.units.drain(step.machine, step.thread(), resident, usize::MAX)?;
            step.units.tensor_memory(resident).free(address, columns)
        });
    }
    let space = d.space();
    let to = d.address(space)?;
    let columns = d.src(Type::B32)?;
    d.full_warp(Vec::new(), move |step| {
        let thread = step.thread();
        let to = step.shared_address(to)?;
        let columns = step.uniform(columns)?;
        let address = step.units.tensor_memory(step.machine.resident()).allocate(columns)?;
        step.machine.memory.store(thread, Space::Shared, to, &address.to_le_bytes(), 4)
    })
}

/// From a lane of the warp and a register, to a lane and a column of tensor memory.
type Locate = fn(usize, usize) -> (usize, usize);

/// The cells that a warp's registers go to or come from.
///
/// The manual shows the shapes only in figures. These are from Triton's `getTileLayout`.
#[derive(Clone, Copy)]
struct Pattern {
    locate: Locate,
    registers: usize,
    /// Whether each half of a register has a column of its own.
    is_split: bool,
    /// Whether the upper half of the warp makes an access of its own, at an offset that the instruction gives.
    has_two_halves: bool,
    half_offset: u64,
}

impl Pattern {
    fn decode(d: &mut Decoder, split: &str) -> Parsed<Pattern> {
        d.sync_aligned()?;
        d.ty(|ty| ty == Type::B32)?;
        let shape = d.one_of(&["32x32b", "16x32bx2", "16x64b", "16x128b", "16x256b"])?;
        let (per_repeat, locate): (usize, Locate) = match shape {
            "32x32b" => (1, |lane, register| (lane, register)),
            "16x32bx2" => (1, |lane, register| (lane % 16, register)),
            "16x64b" => (1, |lane, register| (lane / 4 + lane % 2 * 8, register * 2 + lane / 2 % 2)),
            "16x128b" => (2, |lane, register| (lane / 4 + register % 2 * 8, register / 2 * 4 + lane % 4)),
            _ => {
                (4, |lane, register| (lane / 4 + register / 2 % 2 * 8, register / 4 * 8 + lane % 4 * 2 + register % 2))
            }
        };
        let repeats = d.take(|name| name.strip_prefix('x')?.parse::<u8>().ok().filter(|count| count.is_power_of_two()));
        let registers = per_repeat * usize::from(repeats.ok_or("it needs a count, such as `.x1`")?);
        Ok(Pattern { locate, registers, is_split: d.flag(split), has_two_halves: shape == "16x32bx2", half_offset: 0 })
    }

    fn take_half_offset(&mut self, d: &mut Decoder) -> Parsed<()> {
        if self.has_two_halves {
            self.half_offset = d.immediate()?;
        }
        Ok(())
    }

    /// Calls `visit` with each register, lane of the warp and first bit, and with the cell that holds those bits.
    fn for_each(
        self,
        step: &mut Step,
        address: Address,
        mut visit: impl FnMut(usize, usize, u32, &mut u32),
    ) -> Result<(), FaultKind> {
        let address = step.uniform(address.base)?.wrapping_add(address.offset);
        let first_lane = step.warp() % 4 * WARP_SIZE;
        let parts = if self.is_split { 2 } else { 1 };
        let memory = step.units.tensor_memory(step.machine.resident());
        for lane in 0..WARP_SIZE {
            let start = Place::of(address.wrapping_add(if lane >= 16 { self.half_offset } else { 0 }));
            for register in 0..self.registers {
                let (down, along) = (self.locate)(lane, register);
                let place = start.plus(down, along * parts);
                if !(first_lane..first_lane + WARP_SIZE).contains(&place.lane) {
                    let lane = place.lane;
                    return Err(FaultKind::Undefined(format!(
                        "lane {lane} of tensor memory is another warp's to access"
                    )));
                }
                for part in 0..parts {
                    visit(register, lane, 16 * part as u32, memory.cell(place.plus(0, part))?);
                }
            }
        }
        Ok(())
    }

    fn mask(self) -> u32 {
        if self.is_split { u16::MAX.into() } else { u32::MAX }
    }
}

fn load(d: &mut Decoder) -> Parsed<()> {
    let mut pattern = Pattern::decode(d, "pack::16b")?;
    let dsts = d.dst_words(Type::B32, pattern.registers, Type::accepts)?;
    let address = d.tensor_address()?;
    pattern.take_half_offset(d)?;
    d.full_warp(Vec::new(), move |step| {
        let mut registers = vec![[0; WARP_SIZE]; pattern.registers];
        pattern.for_each(step, address, |register, lane, shift, cell| {
            registers[register][lane] |= u64::from(*cell & pattern.mask()) << shift;
        })?;
        step.set_registers(&dsts, &registers);
        Ok(())
    })
}

fn store(d: &mut Decoder) -> Parsed<()> {
    let mut pattern = Pattern::decode(d, "unpack::16b")?;
    let address = d.tensor_address()?;
    pattern.take_half_offset(d)?;
    let srcs = d.src_words(Type::B32, pattern.registers, Type::accepts)?;
    d.full_warp(Vec::new(), move |step| {
        let registers = Vec::from_iter(step.registers(&srcs).into_iter().copied());
        pattern.for_each(step, address, |register, lane, shift, cell| {
            *cell = (registers[register][lane] >> shift) as u32 & pattern.mask();
        })
    })
}

fn copy(d: &mut Decoder) -> Parsed<()> {
    let group = CtaGroup::decode(d)?;
    let shape = d.one_of(&["128x256b", "128x128b", "64x128b", "32x128b"])?;
    let chunks = if shape == "128x256b" { 2 } else { 1 };
    let row_of: fn(usize) -> usize = match (shape, d.any_of(&["warpx4", "warpx2::02_13", "warpx2::01_23"])) {
        ("128x256b" | "128x128b", None) => |lane| lane,
        ("64x128b", Some("warpx2::02_13")) => |lane| lane % 64,
        ("64x128b", Some("warpx2::01_23")) => |lane| lane / 64 * 32 + lane % 32,
        ("32x128b", Some("warpx4")) => |lane| lane % 32,
        _ => return Err("this shape goes with another multicast".into()),
    };
    let to = d.tensor_address()?;
    let descriptor = d.src(Type::B64)?;
    d.each_thread(move |step| {
        let to = place(step, to);
        let from = SharedMatrix::of_tcgen05(step.get(descriptor))?;
        let (first_resident, ranks) = group.blocks(step)?;
        let work: Work = Box::new(move |units, machine, waiter| {
            for rank in ranks {
                let memory = units.tensor_memory(first_resident + rank);
                for (lane, chunk) in (0..LANES).flat_map(|lane| (0..chunks).map(move |chunk| (lane, chunk))) {
                    let address = in_rank(from.chunk_address(row_of(lane), chunk, false), rank as u64);
                    let bytes = load_chunk(&mut machine.memory, waiter, address)?;
                    for (index, &word) in bytes.as_chunks().0.iter().enumerate() {
                        *memory.cell(to.plus(lane, 4 * chunk + index))? = u32::from_le_bytes(word);
                    }
                }
            }
            Ok(())
        });
        step.units.enqueue(step.machine, step.thread(), work);
        Ok(())
    })
}

fn commit(d: &mut Decoder) -> Parsed<()> {
    CtaGroup::decode(d)?;
    d.one_of(&["mbarrier::arrive::one"])?;
    d.ty(|ty| ty == Type::B64)?;
    let space = d.space();
    let barrier = d.address(space)?;
    let multicast = d.flag("multicast::cluster").then(|| d.src(Type::B16)).transpose()?;
    d.each_thread(move |step| {
        let thread = step.thread();
        let resident = step.machine.resident();
        let barrier = step.shared_address(barrier)?;
        let barriers = match multicast {
            Some(mask) => set_bits(step.get(mask)).map(|rank| in_rank(barrier, rank as u64)).collect(),
            None => vec![barrier],
        };
        for barrier in barriers {
            // The arrival is in the queue too, so it happens even if only a later commit is waited for.
            let arrive: Work = Box::new(move |units, machine, waiter| {
                units.update_mbarrier(machine, waiter, barrier, |state| state.arrive(1)).map(drop)
            });
            let count = step.units.enqueue(step.machine, thread, arrive);
            let drain: Work = Box::new(move |units, machine, waiter| units.drain(machine, waiter, resident, count));
            step.units.track(step.machine, thread, barrier, drain)?;
        }
        Ok(())
    })
}
