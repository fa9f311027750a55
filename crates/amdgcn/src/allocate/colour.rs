//! Gives each bundle the lowest registers that are free wherever it is alive.
//!
//! Tuples go first, and then single registers in the order in which they start, which by itself would waste none. If the
//! budget is not enough, the bundles go in the order of their worth instead, and those left over are spilled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use warpsmith_ir::{EntitySet, SecondaryMap};

use super::bundles::{Bundle, Bundles};
use super::occupancy::{Occupancy, Ranks};
use crate::isa::{Kind, Opcode, Unit};
use crate::machine::liveness::{Liveness, Span};
use crate::machine::*;

/// The registers that one file may use.
#[derive(Clone, Copy)]
pub struct Palette {
    pub file: File,
    pub allowed: Registers,
    /// Those that do not outlive a call.
    pub changed: Registers,
    /// Those that the function must save if it uses them.
    pub owed: Registers,
}

/// Where a bundle would save a move, or make an instruction shorter.
#[derive(Clone, Copy, Default)]
struct Preference {
    /// The number of its first register.
    fixed: Option<u32>,
    is_mask: bool,
    /// One of its values, and another that it would share a register with.
    beside: Option<[Reg; 2]>,
}

pub struct Colouring<'a> {
    function: &'a MachineFunction,
    liveness: &'a Liveness,
    bundles: &'a Bundles,
    unspillable: &'a EntitySet<Reg>,
    round: u32,
    preferences: Vec<Preference>,
    /// The points of the calls, in order.
    calls: Vec<u32>,
    /// The points at which an instruction reads a mask from VCC, and that mask's bundle.
    vcc_reads: Vec<(u32, u32)>,
    pub numbers: SecondaryMap<Reg, u32>,
}

struct Attempt {
    /// The first register of each bundle that has found room.
    firsts: Vec<Option<u32>>,
    /// `None` if some bundle has found none.
    used: Option<Registers>,
}

impl Attempt {
    fn cost(&self) -> u32 {
        self.used.map_or(u32::MAX, Registers::end)
    }
}

fn spans(bundle: &Bundle) -> impl Iterator<Item = &Span> {
    bundle.columns.iter().flatten()
}

fn start(bundle: &Bundle) -> u32 {
    bundle.columns.iter().filter_map(|column| Some(column.first()?.start)).min().unwrap_or(0)
}

fn length(bundle: &Bundle) -> u32 {
    spans(bundle).map(|span| span.end - span.start).fold(0, u32::saturating_add)
}

impl<'a> Colouring<'a> {
    pub fn new(
        function: &'a MachineFunction,
        liveness: &'a Liveness,
        bundles: &'a Bundles,
        unspillable: &'a EntitySet<Reg>,
        round: u32,
    ) -> Self {
        let preferences = vec![Preference::default(); bundles.all.len()];
        let (calls, vcc_reads, numbers) = (Vec::new(), Vec::new(), SecondaryMap::with_capacity(function.files.len()));
        let mut this = Self { function, liveness, bundles, unspillable, round, preferences, calls, vcc_reads, numbers };
        for (label, block) in &function.blocks {
            block.insts.iter().enumerate().for_each(|(index, inst)| this.survey(inst, liveness.point(label, index)));
        }
        this
    }

    fn preference(&mut self, reg: Reg) -> &mut Preference {
        &mut self.preferences[self.bundles.seat(reg).bundle as usize]
    }

    fn survey(&mut self, inst: &Inst, point: u32) {
        match (inst.op, inst.words()) {
            (Opcode::Entry | Opcode::Call | Opcode::Return, words) => {
                let Transfer { results, operands } = &self.function.transfers[inst.mods.imm as usize];
                for (word, &place) in words.iter().zip(results.iter().chain(operands)) {
                    if let (Word::Virtual(reg), Place::Register(register)) = (*word, place)
                        && self.function.is_vector(*word) == register.is_vector()
                    {
                        let first = register.number().checked_sub(self.bundles.seat(reg).column);
                        self.preference(reg).fixed = self.preference(reg).fixed.or(first);
                    }
                }
                self.calls.extend((inst.op == Opcode::Call).then_some(point));
            }
            (Opcode::VFmaF32 | Opcode::VFmaF64, &[Word::Virtual(result), ..]) => {
                let addend = inst.operand(2)[0].reg().filter(|&addend| self.function.files[addend] == File::Vector);
                self.preference(result).beside = addend.map(|addend| [result, addend]);
            }
            (op, _) if op.unit() == Unit::Vector => {
                for (kind, words) in op.result_kinds().iter().chain(op.operand_kinds()).zip(inst.groups()) {
                    if let Some(mask) = words[0].reg().filter(|_| kind.is_mask()) {
                        self.preference(mask).is_mask = true;
                        self.vcc_reads
                            .extend((*kind == Kind::ImpliedMask).then(|| (point, self.bundles.seat(mask).bundle)));
                    }
                }
            }
            _ => {}
        }
    }

    fn bundles_of(&self, file: File) -> Vec<u32> {
        let is_own =
            |bundle: &Bundle| bundle.members.first().is_some_and(|&member| self.function.files[member] == file);
        self.bundles.all.iter().zip(0..).filter(|entry| is_own(entry.0)).map(|entry| entry.1).collect()
    }

    fn bundle(&self, id: u32) -> &'a Bundle {
        &self.bundles.all[id as usize]
    }

    /// Returns the registers that are used, or else the values to spill.
    pub fn colour(&mut self, palette: Palette) -> Result<Registers, (File, Vec<Reg>)> {
        let mut order = self.bundles_of(palette.file);
        order.sort_by_cached_key(|&id| {
            let (bundle, preference) = (self.bundle(id), self.preferences[id as usize]);
            (preference.fixed.is_none(), Reverse(bundle.columns.len()), start(bundle))
        });
        let ranks =
            Ranks::of(order.iter().flat_map(|&id| spans(self.bundle(id))).copied(), self.liveness.point_count());
        let mut best = self.first_fit(&order, &ranks, palette, 0);
        let needed = || self.liveness.pressure(self.function, palette.file).into_iter().max().unwrap_or(0);
        // Tuples that live briefly can leave no register free for long. Then the longest lives had better go first.
        if best.cost() == u32::MAX || palette.file == File::Vector && best.cost() > needed() * 17 / 16 + 1 {
            order.sort_by_cached_key(|&id| {
                (self.preferences[id as usize].fixed.is_none(), Reverse(length(self.bundle(id))))
            });
            best = std::cmp::min_by_key(best, self.first_fit(&order, &ranks, palette, 0), Attempt::cost);
        }
        if best.used.is_none() {
            self.sort_by_worth(&mut order);
            best =
                self.first_fit(&order, &ranks, palette, (4 << (self.round / 3).min(4)).min(palette.allowed.end() / 2));
        }
        let Some(used) = best.used else {
            let homeless =
                order.iter().filter(|&&id| best.firsts[id as usize].is_none()).flat_map(|&id| &self.bundle(id).members);
            return Err((
                palette.file,
                homeless.copied().filter(|&member| !self.unspillable.contains(member)).collect(),
            ));
        };
        for (&id, first) in order.iter().filter_map(|id| Some((id, best.firsts[*id as usize]?))) {
            self.bundle(id)
                .members
                .iter()
                .for_each(|&member| self.numbers[member] = first + self.bundles.seat(member).column);
        }
        Ok(used)
    }

    fn is_spillable(&self, bundle: &Bundle) -> bool {
        bundle.members.iter().any(|&member| !self.unspillable.contains(member))
    }

    /// A bundle's worth is how often it is used, for the room that it takes.
    fn sort_by_worth(&self, order: &mut [u32]) {
        let mut uses = vec![0u64; self.bundles.all.len()];
        for block in self.function.blocks.values() {
            for reg in block.insts.iter().flat_map(Inst::words).filter_map(|word| word.reg()) {
                uses[self.bundles.seat(reg).bundle as usize] += 1 << (3 * block.depth.min(4));
            }
        }
        order.sort_by_cached_key(|&id| match self.bundle(id) {
            bundle if self.is_spillable(bundle) => {
                (true, Reverse((uses[id as usize] << 20) / u64::from(length(bundle))))
            }
            bundle => (false, Reverse(bundle.columns.len() as u64)),
        });
    }

    /// The bundles that can be spilled leave `headroom` registers for the reloads that will be needed.
    fn first_fit(&self, order: &[u32], ranks: &Ranks, palette: Palette, headroom: u32) -> Attempt {
        let mut occupancy = Occupancy::new(ranks);
        let (mut firsts, mut used) = (vec![None::<u32>; self.bundles.all.len()], Some(Registers::default()));
        let vcc =
            Registers::of((0..self.function.subtarget.mask_words() as u32).map(|index| Physical::VCC.number() + index));
        let below_headroom = palette.allowed & Registers::below(palette.allowed.end() - headroom);
        for &id in order {
            let (bundle, preference) = (self.bundle(id), self.preferences[id as usize]);
            let mut allowed = if headroom > 0 && self.is_spillable(bundle) { below_headroom } else { palette.allowed };
            if preference.is_mask && !self.blocks_vcc(id) && !spans(bundle).any(|&span| self.crosses_call(span)) {
                allowed |= vcc;
            }
            let mut fits = Registers::multiples_of(bundle.align);
            for (column, index) in bundle.columns.iter().zip(0..) {
                let mut free = column.iter().fold(allowed, |free, &span| free - occupancy.taken(span));
                if column.iter().any(|&span| self.crosses_call(span)) {
                    free = free - palette.changed;
                }
                fits = fits & free >> index;
            }
            let beside = preference.beside.and_then(|[own, other]| {
                let [own, other] = [own, other].map(|reg| self.bundles.seat(reg));
                (firsts[other.bundle as usize]? + other.column).checked_sub(own.column)
            });
            let wishes = [preference.fixed, preference.is_mask.then_some(Physical::VCC.number()), beside];
            let first = wishes
                .into_iter()
                .flatten()
                .find(|&first| fits.contains(first))
                .or((fits - palette.owed).lowest())
                .or(fits.lowest());
            for (column, number) in first.into_iter().flat_map(|first| bundle.columns.iter().zip(first..)) {
                column.iter().for_each(|&span| occupancy.take(span, number));
                used = used.map(|used| used | Registers::only(number));
            }
            (firsts[id as usize], used) = (first, first.and(used));
        }
        Attempt { firsts, used }
    }

    fn crosses_call(&self, span: Span) -> bool {
        self.calls.get(self.calls.partition_point(|&call| call < span.start)).is_some_and(|&call| call + 1 < span.end)
    }

    /// Whether a bundle is alive where another mask must be moved to VCC.
    fn blocks_vcc(&self, id: u32) -> bool {
        spans(self.bundle(id)).any(|span| {
            let reads = &self.vcc_reads[self.vcc_reads.partition_point(|read| read.0 < span.start)..];
            reads.iter().take_while(|read| read.0 < span.end).any(|read| read.1 != id)
        })
    }

    /// Numbers the slots of a file, of which there is no shortage, and returns how many it took.
    pub fn number_slots(&mut self, file: File) -> u32 {
        let mut order = self.bundles_of(file);
        order.sort_by_cached_key(|&id| start(self.bundle(id)));
        let mut in_use = BinaryHeap::<Reverse<(u32, u32)>>::new();
        for bundle in order.into_iter().map(|id| &self.bundles.all[id as usize]) {
            let is_over = in_use.peek().is_some_and(|&Reverse((end, _))| end <= start(bundle));
            let slot = is_over.then(|| in_use.pop()).flatten().map_or(in_use.len() as u32, |freed| freed.0.1);
            in_use.push(Reverse((spans(bundle).last().map_or(0, |span| span.end), slot)));
            bundle.members.iter().for_each(|&member| self.numbers[member] = slot);
        }
        in_use.len() as u32
    }
}
