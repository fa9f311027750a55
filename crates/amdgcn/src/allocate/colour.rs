//! Gives each bundle the lowest registers that are free wherever it is live.
//!
//! With single registers alone, the order in which they start would waste none. Tuples make it a packing problem, so a
//! few orders are tried. The bundles that still find no room are left to the [splitter](super::split).

use std::cmp::Reverse;

use super::bundles::{Bundle, Bundles};
use super::interference::{Interference, Ranks};
use super::palette::Palette;
use crate::isa::{Kind, Opcode, Unit};
use crate::machine::liveness::{Liveness, Span};
use crate::machine::{Dword, File, Inst, MachineFunction, Physical, Place, Reg, Registers, Transfer, frequency};
use crate::processor::Features;

/// Where a bundle would save a move, or make an instruction shorter.
#[derive(Clone, Copy, Default)]
struct Affinity {
    /// The number of its first register.
    fixed: Option<u32>,
    is_mask: bool,
    /// One of its values, and another that it would share a register with.
    beside: Option<[Reg; 2]>,
}

/// Which bundles go first.
#[derive(Clone, Copy)]
enum Order {
    /// Tuples by falling width, and then in the order of their starts.
    Widest,
    /// Tuples that live briefly can leave no register free for long.
    Longest,
    /// What is live in the deepest loops first, so that any splitting falls outside them.
    Hottest,
}

pub struct Colourer<'a> {
    function: &'a MachineFunction,
    liveness: &'a Liveness,
    bundles: &'a Bundles,
    affinities: Vec<Affinity>,
    /// Each block's loop depth.
    depths: Vec<u32>,
    /// The points of the calls, in order.
    calls: Vec<u32>,
    /// The points at which an instruction reads a mask from VCC, and that mask's bundle.
    vcc_reads: Vec<(u32, u32)>,
}

pub struct Colouring {
    /// The first register of each bundle that has found room.
    pub firsts: Vec<Option<u32>>,
    pub used: Registers,
    /// The registers of the other bundles, each weighted by the frequency of the hottest block that it is live in.
    pub unassigned: u64,
}

impl Colouring {
    pub fn is_complete(&self) -> bool {
        self.unassigned == 0
    }

    fn cost(&self) -> (u64, u32) {
        (self.unassigned, self.used.end())
    }
}

impl<'a> Colourer<'a> {
    pub fn new(function: &'a MachineFunction, liveness: &'a Liveness, bundles: &'a Bundles) -> Self {
        let affinities = vec![Affinity::default(); bundles.len()];
        let depths = function.blocks.values().map(|block| block.depth).collect();
        let mut colourer =
            Self { function, liveness, bundles, affinities, depths, calls: Vec::new(), vcc_reads: Vec::new() };
        for (label, block) in &function.blocks {
            for (index, inst) in block.insts.iter().enumerate() {
                colourer.survey(inst, liveness.point(label, index));
            }
        }
        colourer
    }

    fn affinity(&mut self, reg: Reg) -> &mut Affinity {
        &mut self.affinities[self.bundles.position_of(reg).bundle as usize]
    }

    fn survey(&mut self, inst: &Inst, point: u32) {
        match (inst.op, inst.dwords()) {
            (Opcode::Entry | Opcode::Call | Opcode::Return, dwords) => {
                let Transfer { results, operands, .. } = self.function.transfer(inst);
                for (dword, &place) in dwords.iter().zip(results.iter().chain(operands)) {
                    if let (Dword::Virtual(reg), Place::Register(register)) = (*dword, place)
                        && self.function.is_vector(*dword) == register.is_vector()
                    {
                        let first = register.number().checked_sub(self.bundles.position_of(reg).column);
                        self.affinity(reg).fixed = self.affinity(reg).fixed.or(first);
                    }
                }
                if inst.op == Opcode::Call {
                    self.calls.push(point);
                }
            }
            (Opcode::VFmaF32 | Opcode::VFmaF64, &[Dword::Virtual(result), ..]) => {
                let addend = inst.operand(2)[0].reg().filter(|&addend| self.function.files[addend] == File::Vector);
                self.affinity(result).beside = addend.map(|addend| [result, addend]);
            }
            (op, _) if op.unit() == Unit::Vector => {
                for (kind, dwords) in op.result_kinds().iter().chain(op.operand_kinds()).zip(inst.groups()) {
                    let Some(mask) = dwords[0].reg().filter(|_| kind.is_mask()) else { continue };
                    self.affinity(mask).is_mask = true;
                    if *kind == Kind::ImpliedMask {
                        self.vcc_reads.push((point, self.bundles.position_of(mask).bundle));
                    }
                }
            }
            _ => {}
        }
    }

    pub fn colour(&self, palette: &Palette) -> Colouring {
        let mut ids = self.bundles.in_file(palette.file).to_vec();
        let spans = ids.iter().flat_map(|&id| self.bundles.get(id).spans());
        let ranks = Ranks::of(spans, self.liveness.point_count());
        let mut attempt = |order: Order| {
            self.sort(&mut ids, order);
            self.first_fit(&ids, &ranks, palette)
        };
        let mut best = attempt(Order::Widest);
        if !best.is_complete() || self.is_wasteful(&best, palette.file) {
            best = std::cmp::min_by_key(best, attempt(Order::Longest), Colouring::cost);
        }
        if !best.is_complete() {
            best = std::cmp::min_by_key(best, attempt(Order::Hottest), Colouring::cost);
        }
        best
    }

    /// Whether it takes more than a sixteenth above the pressure. Spare SGPRs buy nothing.
    fn is_wasteful(&self, colouring: &Colouring, file: File) -> bool {
        file.is_per_lane() && colouring.used.end() > self.liveness.peak(self.function, file) * 17 / 16 + 1
    }

    fn sort(&self, ids: &mut [u32], order: Order) {
        ids.sort_by_cached_key(|&id| {
            let bundle = self.bundles.get(id);
            let is_fixed = self.affinities[id as usize].fixed.is_some();
            // One number is much quicker to sort than a tuple.
            let priority = match order {
                Order::Widest => (bundle.columns.len() as u64) << 32 | u64::from(u32::MAX - bundle.start()),
                Order::Longest => bundle.length(),
                Order::Hottest => self.frequency(bundle) << 48 | bundle.length(),
            };
            Reverse(u64::from(is_fixed) << 63 | priority)
        });
    }

    /// That of the hottest block in which a bundle is live.
    fn frequency(&self, bundle: &Bundle) -> u64 {
        let depths = bundle.spans().filter_map(|span| self.depths[self.liveness.blocks_of(span)].iter().copied().max());
        frequency(depths.max().unwrap_or(0))
    }

    fn first_fit(&self, ids: &[u32], ranks: &Ranks, palette: &Palette) -> Colouring {
        let mut interference = Interference::new(ranks);
        let mut colouring =
            Colouring { firsts: vec![None; self.bundles.len()], used: Registers::default(), unassigned: 0 };
        for &id in ids {
            let bundle = self.bundles.get(id);
            let fits = self.free_windows(id, &interference, palette);
            let preferred = self.preferences(id, &colouring).into_iter().flatten().find(|&first| fits.contains(first));
            let Some(first) = preferred.or((fits - palette.callee_saved).lowest()).or(fits.lowest()) else {
                colouring.unassigned += self.frequency(bundle) * bundle.columns.len() as u64;
                continue;
            };
            for (column, number) in bundle.columns.iter().zip(first..) {
                for &span in column {
                    interference.take(span, number);
                }
                colouring.used.insert(number);
            }
            colouring.firsts[id as usize] = Some(first);
        }
        colouring
    }

    /// The registers at which a bundle can start.
    fn free_windows(&self, id: u32, interference: &Interference, palette: &Palette) -> Registers {
        let bundle = self.bundles.get(id);
        let mut allowed = palette.allowed;
        // Where every addition writes a carry, VCC is kept for that.
        let is_vcc_free = self.function.subtarget.has(Features::CARRYLESS_ADD);
        if self.affinities[id as usize].is_mask && is_vcc_free && self.may_take_vcc(id) {
            let vcc = Physical::VCC.number();
            allowed |= Registers::of(vcc..vcc + self.function.subtarget.mask_dwords() as u32);
        }
        let mut fits = Registers::multiples_of(bundle.align);
        for (column, index) in bundle.columns.iter().zip(0..) {
            let mut free = column.iter().fold(allowed, |free, &span| free - interference.taken(span));
            if column.iter().any(|&span| self.crosses_call(span)) {
                free = free - palette.call_clobbered;
            }
            fits = fits & free >> index;
        }
        fits
    }

    fn preferences(&self, id: u32, colouring: &Colouring) -> [Option<u32>; 3] {
        let affinity = self.affinities[id as usize];
        let beside = affinity.beside.and_then(|regs| {
            let [position, other] = regs.map(|reg| self.bundles.position_of(reg));
            (colouring.firsts[other.bundle as usize]? + other.column).checked_sub(position.column)
        });
        [affinity.fixed, affinity.is_mask.then_some(Physical::VCC.number()), beside]
    }

    fn crosses_call(&self, span: Span) -> bool {
        self.calls.get(self.calls.partition_point(|&call| call < span.start)).is_some_and(|&call| call + 1 < span.end)
    }

    /// Not if it is live across a call, or where another mask must be moved to VCC.
    fn may_take_vcc(&self, id: u32) -> bool {
        self.bundles.get(id).spans().all(|span| {
            let reads = &self.vcc_reads[self.vcc_reads.partition_point(|&(point, _)| point < span.start)..];
            !self.crosses_call(span)
                && reads.iter().take_while(|&&(point, _)| point < span.end).all(|&(_, bundle)| bundle == id)
        })
    }
}
