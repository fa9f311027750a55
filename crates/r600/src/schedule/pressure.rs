//! The register pressure of each channel as the schedule grows, and so what may start early and which channel a result gets.

use cranelift_entity::SparseSet;
use warpsmith_ir::{EntitySet, SecondaryMap};

use crate::isa::REGISTERS;
use crate::machine::liveness::{Liveness, step_back};
use crate::machine::{Block, Inst, MachineFunction, Var};

/// The fewest registers worth budgeting for. A SIMD has 248 to share, so with this many it still holds 24 waves.
const LEAST_BUDGET: u32 = 10;

pub struct Pressure<'a> {
    function: &'a MachineFunction,
    pub channels: SecondaryMap<Var, Option<u8>>,
    /// For each block, how many variables are live before each instruction and after the last, in the original order.
    profiles: Vec<Vec<u32>>,
    /// The most of each profile.
    peaks: Vec<u32>,
    block: usize,
    /// In registers.
    budget: u32,
    /// The words that arrays take of each channel.
    reserved: [u32; 4],
    load: [u32; 4],
    live: EntitySet<Var>,
    /// The reads still to come in this block, and one more for a variable that outlives it.
    reads_left: SecondaryMap<Var, u32>,
}

/// How far the original order climbs on its way from one instruction to later ones.
pub struct PressureRise {
    from: u32,
    peak: u32,
    reached: usize,
}

impl<'a> Pressure<'a> {
    pub fn new(function: &'a MachineFunction, liveness: &Liveness, is_eager: bool) -> Self {
        let mut live = SparseSet::new();
        let profile = |(block, live_out): (&Block, &Vec<Var>)| {
            live.clear();
            for &var in live_out {
                live.insert(var);
            }
            let mut counts = vec![live.len() as u32; block.insts.len() + 1];
            for (count, inst) in counts.iter_mut().zip(&block.insts).rev() {
                step_back(&mut live, inst);
                *count = live.len() as u32;
            }
            counts
        };
        let profiles: Vec<Vec<u32>> = function.blocks.iter().zip(&liveness.live_out).map(profile).collect();
        let mut reserved = [0; 4];
        for array in &function.arrays {
            reserved[usize::from(array.channel)] += array.length;
        }
        let peaks = Vec::from_iter(profiles.iter().map(|profile| profile.iter().copied().fold(0, u32::max)));
        let peak = peaks.iter().max().unwrap_or(&0) + reserved.iter().sum::<u32>();
        let least = reserved.into_iter().fold(peak.div_ceil(4), u32::max);
        let budget = if is_eager { (least + 2 + least / 4).clamp(LEAST_BUDGET, REGISTERS - 4) } else { 0 };

        let mut channels = SecondaryMap::with_capacity(function.vars.len());
        for (var, placement) in &function.vars {
            channels[var] = placement.channel;
        }
        let live = EntitySet::with_capacity(function.vars.len());
        let reads_left = SecondaryMap::with_capacity(function.vars.len());
        Self { function, channels, profiles, peaks, block: 0, budget, reserved, load: reserved, live, reads_left }
    }

    pub fn enter(&mut self, block: usize, liveness: &Liveness) {
        for &var in block.checked_sub(1).map_or(&[][..], |previous| &liveness.live_out[previous]) {
            self.live.remove(var);
            self.reads_left[var] = 0;
        }
        self.block = block;
        self.load = self.reserved;
        let reads = self.function.blocks[block].insts.iter().flat_map(Inst::reads);
        for var in reads.chain(liveness.live_out[block].iter().copied()) {
            self.reads_left[var] += 1;
        }
        for &var in &liveness.live_in[block] {
            self.define(var, self.least_loaded(0b1111));
        }
    }

    pub fn rise_from(&self, inst: usize) -> PressureRise {
        let from = self.profiles[self.block][inst];
        PressureRise { from, peak: from, reached: inst }
    }

    /// Whether the instruction at `index` may go ahead of its turn, leaving room for the climb up to it.
    #[inline]
    pub fn allows_after(&self, rise: &mut PressureRise, index: usize, inst: &Inst) -> bool {
        if inst.results.is_empty() || self.has_room_for(inst, self.peaks[self.block] - rise.from) {
            return true;
        }
        let passed = &self.profiles[self.block][std::mem::replace(&mut rise.reached, index)..=index];
        rise.peak = passed.iter().copied().fold(rise.peak, u32::max);
        self.allows(inst, rise.peak - rise.from)
    }

    /// Whether an instruction may go ahead of its turn, leaving room for `reserve` more values.
    #[inline]
    pub fn allows(&self, inst: &Inst, reserve: u32) -> bool {
        self.has_room_for(inst, reserve) || inst.results.is_empty() || self.allows_when_tight(inst, reserve)
    }

    #[inline]
    fn has_room_for(&self, inst: &Inst, reserve: u32) -> bool {
        self.load.iter().all(|&load| load < self.budget)
            && self.load.iter().sum::<u32>() + inst.results.len() as u32 + reserve <= 4 * self.budget
    }

    fn allows_when_tight(&self, inst: &Inst, reserve: u32) -> bool {
        let mut killed = 0;
        let mut freed_channels = 0u8;
        for var in inst.reads().filter(|&var| self.reads_left[var] == 1) {
            killed += 1;
            freed_channels |= self.channels[var].map_or(0, |channel| 1 << channel);
        }
        let is_full =
            |channel: u8| self.load[usize::from(channel)] >= self.budget && freed_channels >> channel & 1 == 0;
        let mut defined = 0;
        for &var in inst.results.iter().filter(|&&var| !self.live.contains(var)) {
            if self.channels[var].is_some_and(is_full) {
                return false;
            }
            defined += 1;
        }
        defined <= killed || self.load.iter().sum::<u32>() + defined - killed + reserve <= 4 * self.budget
    }

    /// The channels that are not too full for a result that could go anywhere.
    pub fn open_channels(&self) -> u8 {
        let limit = self.budget.max(self.load[usize::from(self.least_loaded(0b1111))] + 1);
        (0..4).filter(|&channel| self.load[channel] <= limit).fold(0, |open, channel| open | 1 << channel)
    }

    /// The least loaded of some channels. On a tie x comes last, since stores need it.
    pub fn least_loaded(&self, among: u8) -> u8 {
        let channels = (0..4).rev().filter(|channel| among >> channel & 1 == 1);
        channels.min_by_key(|&channel| self.load[usize::from(channel)]).expect("a channel is on offer")
    }

    pub fn release_sources(&mut self, inst: &Inst) {
        for var in inst.reads() {
            self.reads_left[var] -= 1;
            if self.reads_left[var] == 0
                && let Some(channel) = self.channels[var]
                && self.live.remove(var)
            {
                self.load[usize::from(channel)] -= 1;
            }
        }
    }

    /// Notes a write of a variable, which gets `channel` unless it has one.
    pub fn define(&mut self, var: Var, channel: u8) {
        let channel = *self.channels[var].get_or_insert(channel);
        if self.reads_left[var] > 0 && self.live.insert(var) {
            self.load[usize::from(channel)] += 1;
        }
    }

    /// Accounts for an instruction outside any bundle, whose results go in different channels.
    pub fn retire(&mut self, inst: &Inst) {
        self.release_sources(inst);
        for &result in &inst.results {
            let taken = inst.results.iter().filter(|&&other| other != result).filter_map(|&other| self.channels[other]);
            self.define(result, self.least_loaded(taken.fold(0b1111, |free, channel| free & !(1 << channel))));
        }
    }
}
