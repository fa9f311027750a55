//! Which values a block starts with in registers.

use std::ops::Range;

use super::loop_uses::LoopUse;
use super::{Merge, Site, Spiller};
use crate::machine::loops::Loop;
use crate::machine::{Dword, Label, Reg};

impl Spiller<'_> {
    pub(super) fn enter(&mut self) {
        let label = self.label;
        let predecessors = self.function.blocks[label].predecessors_for(self.palette.file);
        let mut sources: Vec<Label> = predecessors.iter().copied().filter(|&from| from < label).collect();
        let skipping = self.function.blocks[label].skipped_from.filter(|_| !self.palette.file.is_per_lane());
        let headed = self.loops.headed_by(label);

        let points = self.liveness.start(label)..self.liveness.end(label);
        self.limit = self.limit_for(self.peak(points));
        match (headed, &sources[..]) {
            (Some(headed), _) => self.enter_loop(headed, &sources),
            (None, &[only]) if self.phis().is_empty() => self.inherit(only, skipping),
            (None, _) => self.enter_merge(&sources),
        }

        for phi in self.phis() {
            if !self.residents.contains(phi) {
                self.slots[phi] = phi.into();
            }
        }
        sources.extend(skipping);
        for from in sources {
            let mut dropped = self.arriving(from);
            dropped.retain(|&value| !self.residents.contains(value));
            for value in dropped {
                self.record_eviction(value, Site::end_of(from));
            }
        }
        for phi in self.phis() {
            if !self.liveness.is_live_at(phi, self.liveness.start(label) + 1) {
                self.residents.remove(phi);
            }
        }
    }

    fn phis(&self) -> Vec<Reg> {
        let results = self.function.blocks[self.label].phis.iter().map(|phi| phi.result);
        results.filter(|&result| self.is_in_file(result)).collect()
    }

    /// The values that a predecessor has in registers, and that are live here.
    fn arriving(&self, from: Label) -> Vec<Reg> {
        let start = self.liveness.start(self.label);
        self.at_end[from].values().filter(|&value| self.liveness.is_live_at(value, start)).collect()
    }

    fn peak(&self, points: Range<u32>) -> u32 {
        self.demand[points.start as usize..points.end as usize].iter().copied().max().unwrap_or(0)
    }

    /// Code that fits only once some values are spilled around it does not spill within, so it leaves no headroom.
    fn limit_for(&self, peak: u32) -> u32 {
        let size = self.palette.size();
        let is_tight = match self.loops.innermost(self.label) {
            Some(around) => !self.expected[around.header].is_empty(),
            None => peak > size,
        };
        if is_tight { size - self.headroom } else { size }
    }

    /// The wave may have come by a branch that skips the predecessor. SGPRs that were reloaded on the way are then junk.
    fn inherit(&mut self, from: Label, skipping: Option<Label>) {
        for value in self.arriving(from) {
            let name = self.at_end[from].name_of(value).expect("it arrives");
            let holds_if_skipped = skipping.is_none_or(|branch| {
                self.next_uses.homes[value] > Some(branch) || self.at_end[branch].name_of(value) == Some(name)
            });
            if holds_if_skipped {
                self.residents.insert(value, name, false);
            }
        }
    }

    /// Keeps what all predecessors have in registers. What only some have is worth loading on the other edges if this
    /// very block reads it.
    fn enter_merge(&mut self, sources: &[Label]) {
        let start = self.liveness.start(self.label);
        let end = self.liveness.end(self.label);
        let mut candidates: Vec<Reg> = sources.iter().flat_map(|&from| self.arriving(from)).collect();
        candidates.sort_unstable();
        let is_read_here = |value: Reg| self.next_uses.first_from(value, start).is_some_and(|at| at + 1 < end);
        let mut chosen: Vec<Reg> = (candidates.chunk_by(Reg::eq))
            .filter(|arrivals| arrivals.len() == sources.len() || is_read_here(arrivals[0]))
            .map(|arrivals| arrivals[0])
            .collect();

        let block = &self.function.blocks[self.label];
        for phi in block.phis.iter().filter(|phi| self.is_in_file(phi.result)) {
            let is_spilled = |(input, &from): (&Dword, &Label)| {
                input.reg().is_some_and(|reg| self.is_in_file(reg) && self.at_end[from].name_of(reg).is_none())
            };
            if is_read_here(phi.result) || !phi.inputs.iter().zip(&block.predecessors).all(is_spilled) {
                chosen.push(phi.result);
            }
        }
        self.keep_nearest(&mut chosen, self.limit);
        for value in chosen {
            self.admit(value, sources, false);
        }
    }

    /// Takes what the loop uses first, and then as many of the values that live through it as will never be in the way.
    fn enter_loop(&mut self, headed: Loop, sources: &[Label]) {
        let LoopUse { invariants: mut used, peak, .. } = self.loop_uses[headed.header].take().expect("it heads a loop");
        used.extend(self.phis());
        used.sort_unstable();
        // The values that only live through the loop do not count.
        let at_start = self.demand[self.liveness.start(headed.header) as usize];
        let peak = peak - at_start.saturating_sub(used.len() as u32);
        let size = self.palette.size();
        let is_tight = peak > size;
        self.limit = if is_tight { size - self.headroom } else { size };

        let mut passing = self.arriving(sources[0]);
        passing.retain(|value| used.binary_search(value).is_err());
        passing.retain(|&value| sources.iter().all(|&from| self.at_end[from].name_of(value).is_some()));
        self.keep_nearest(&mut passing, size.saturating_sub(peak));
        self.keep_nearest(&mut used, self.limit);
        for &value in used.iter().chain(&passing) {
            self.admit(value, sources, is_tight);
        }
        if is_tight {
            self.expected[self.label] = used;
        }
    }

    fn keep_nearest(&self, values: &mut Vec<Reg>, count: u32) {
        if values.len() > count as usize {
            let start = self.liveness.start(self.label);
            values.sort_by_cached_key(|&value| (self.distance(value, start), value));
            values.truncate(count as usize);
        }
    }

    /// Makes a value resident, under a new name unless it has the same on every edge. If it `may_be_renamed` on a back
    /// edge, it gets a phi for now.
    fn admit(&mut self, value: Reg, sources: &[Label], may_be_renamed: bool) {
        if self.next_uses.homes[value] == Some(self.label) {
            return self.residents.insert(value, value, true);
        }
        let first = self.at_end[sources[0]].name_of(value);
        let is_agreed = sources.iter().all(|&from| self.at_end[from].name_of(value) == first);
        match first {
            Some(name) if is_agreed && !may_be_renamed => self.residents.insert(value, name, false),
            _ => {
                let name = self.function.files.push(self.palette.file);
                self.merges.push(Merge { label: self.label, value, name });
                self.residents.insert(value, name, true);
            }
        }
    }
}
