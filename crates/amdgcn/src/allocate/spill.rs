//! The spiller: lowers one file's demand to what its palette holds, and keeps SSA form.
//!
//! It is Braun and Hack's ("Register Spilling and Live-Range Splitting for SSA-Form Programs", CC 2009). A walk in layout
//! order tracks the values that are in registers, reloads what an instruction lacks, and evicts the values whose next
//! uses are furthest off. Each block chooses what it [starts with](entry), so what a loop does not use is spilled around it.
//!
//! A slot is a virtual register of another file, so spills and reloads are copies, and the moves on edges are phis. A
//! value is [stored](finish) once, at a point that dominates all its evictions. A constant is rematerialized instead.

mod entry;
mod finish;
mod loop_uses;
mod next_use;
mod residents;

use std::cmp::Reverse;

use smallvec::SmallVec;
use warpsmith_ir::{EntitySet, PackedOption, SecondaryMap};

use self::loop_uses::LoopUse;
use self::next_use::NextUses;
use self::residents::{Resident, Residents, Snapshot};
use super::demand;
use super::demand::Overhead;
use super::palette::Palette;
use crate::isa::Opcode;
use crate::machine::dominators::Dominators;
use crate::machine::liveness::Liveness;
use crate::machine::loops::Loops;
use crate::machine::{Dword, Inst, Label, MachineFunction, Reg};

/// The dwords of the widest access to scratch.
pub const WIDEST_ACCESS: usize = 4;

/// An eviction's distance is multiplied by this if it needs no store in the loop at hand, which halves its cost.
const CLEAN_BONUS: u64 = 2;
/// And by this if one ALU instruction brings it back, in place of a load.
const CONSTANT_BONUS: u64 = 16;

/// Before an instruction of a block's new list, or at the block's end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    label: Label,
    index: u32,
}

impl Site {
    fn end_of(label: Label) -> Self {
        Self { label, index: u32::MAX }
    }
}

/// A phi that the spiller has added, for a value that reaches a block under several names or from its slot.
struct Merge {
    label: Label,
    value: Reg,
    name: Reg,
}

struct Spiller<'a> {
    function: &'a mut MachineFunction,
    liveness: &'a Liveness,
    palette: &'a Palette,
    /// The registers to leave free for the scheduler, in code that spills anyway.
    headroom: u32,
    demand: Vec<u32>,
    loops: Loops,
    loop_uses: SecondaryMap<Label, Option<LoopUse>>,
    dominators: Dominators,
    next_uses: NextUses,
    constants: SecondaryMap<Reg, Option<Dword>>,

    /// The block at hand, its new instructions, and how many registers it may fill.
    label: Label,
    insts: Vec<Inst>,
    limit: u32,
    residents: Residents,

    at_end: SecondaryMap<Label, Snapshot>,
    /// For the header of a loop that spills, the values that it expects in registers.
    expected: SecondaryMap<Label, Vec<Reg>>,
    merges: Vec<Merge>,
    /// A value that is defined in its slot is its own.
    slots: SecondaryMap<Reg, PackedOption<Reg>>,
    /// For each value that has been evicted, the latest point that dominates all its evictions.
    store_sites: SecondaryMap<Reg, Option<Site>>,
    /// In the order of their first evictions, which keeps tuples together.
    evicted: Vec<Reg>,
    reloads: EntitySet<Reg>,
}

/// Returns whether anything was spilled. If one instruction's operands alone are too many, the demand stays too high.
pub fn run(function: &mut MachineFunction, liveness: &Liveness, palette: &Palette, headroom: u32) -> bool {
    let demand = demand::profile(function, liveness, palette);
    if demand.iter().all(|&needed| needed <= palette.size()) {
        return false;
    }
    let loops = Loops::of(function);
    let next_uses = NextUses::of(function, liveness, palette.file);
    let loop_uses = loop_uses::survey(function, liveness, &loops, palette.file, &next_uses.homes, &demand);
    let mut spiller = Spiller {
        liveness,
        palette,
        headroom,
        demand,
        loops,
        loop_uses,
        dominators: Dominators::of(function, palette.file),
        next_uses,
        constants: constants(function),
        function,
        label: Label::from_u32(0),
        insts: Vec::new(),
        limit: 0,
        residents: Residents::default(),
        at_end: SecondaryMap::new(),
        expected: SecondaryMap::new(),
        merges: Vec::new(),
        slots: SecondaryMap::new(),
        store_sites: SecondaryMap::new(),
        evicted: Vec::new(),
        reloads: EntitySet::new(),
    };
    for label in spiller.function.blocks.keys() {
        spiller.walk(label);
    }
    spiller.finish();
    true
}

/// The registers that hold a constant, or nothing in particular.
fn constants(function: &MachineFunction) -> SecondaryMap<Reg, Option<Dword>> {
    let mut constants = SecondaryMap::new();
    for inst in function.insts().filter(|inst| !inst.is_dpp()) {
        let sources = match inst.op {
            Opcode::Undefined => &[Dword::Undefined],
            Opcode::SMovB32 | Opcode::SMovB64 | Opcode::VMovB32 | Opcode::Copy => inst.operands(),
            _ => continue,
        };
        for (reg, &source) in inst.defs().zip(sources) {
            if matches!(source, Dword::Constant(_) | Dword::Undefined) {
                constants[reg] = Some(source);
            }
        }
    }
    constants
}

impl Spiller<'_> {
    fn is_in_file(&self, reg: Reg) -> bool {
        self.function.files[reg] == self.palette.file
    }

    fn in_file(&self, dwords: &[Dword]) -> SmallVec<[Reg; 16]> {
        dwords.iter().filter_map(|dword| dword.reg()).filter(|&reg| self.is_in_file(reg)).collect()
    }

    fn walk(&mut self, label: Label) {
        self.label = label;
        self.enter();
        let lane_code_end = self.function.blocks[label].lane_code().end;
        let old = std::mem::take(&mut self.function.blocks[label].insts);
        let count = old.len();
        self.insts.reserve(count);
        for (index, inst) in old.into_iter().enumerate() {
            let point = self.liveness.point(label, index);
            if index == lane_code_end {
                self.reload_for_back_edge(point);
            }
            if inst.is_grouped() {
                self.pass_instruction(inst, point);
            } else {
                self.pass_pseudo(inst, point);
            }
        }
        if lane_code_end == count {
            self.reload_for_back_edge(self.liveness.end(label) - 1);
        }
        self.function.blocks[label].insts = std::mem::take(&mut self.insts);
        self.at_end[label] = self.residents.take();
    }

    /// A real instruction has its operands and results in registers.
    fn pass_instruction(&mut self, mut inst: Inst, point: u32) {
        let results = self.in_file(inst.results());
        let mut operands = self.in_file(inst.operands());
        operands.sort_unstable();
        operands.dedup();
        let missing = operands.iter().filter(|&&reg| !self.residents.contains(reg)).count() as u32;
        let dying = operands.iter().filter(|&&reg| !self.liveness.is_live_at(reg, point + 1)).count() as u32;
        let overhead = Overhead::of(self.function, self.liveness, self.palette.file, &inst, point);
        let reading = self.residents.len() + missing;
        let writing = reading - dying + results.len() as u32;
        let needed = (reading + overhead.reading).max(writing + overhead.writing);
        self.evict(needed.saturating_sub(self.limit), point, &operands);

        if missing > 0 {
            // Tuples first, so that each starts a wide access.
            let mut groups: SmallVec<[&[Dword]; 4]> = inst.operand_groups().collect();
            groups.sort_by_key(|group| Reverse(group.len()));
            for group in groups {
                for value in self.in_file(group) {
                    self.reload(value);
                }
            }
        }
        self.rename_operands(&mut inst);
        self.insts.push(inst);
        for &result in &results {
            self.residents.insert(result, result, false);
        }
        self.release_dead(&operands, point);
        self.release_dead(&results, point);
    }

    /// A copy, a call and their like take each value wherever it is, and can leave a result in its slot.
    fn pass_pseudo(&mut self, mut inst: Inst, point: u32) {
        let results = self.in_file(inst.results());
        let operands = self.in_file(inst.operands());
        self.rename_operands(&mut inst);
        self.release_dead(&operands, point);
        if inst.op == Opcode::Call {
            self.evict(self.residents.len().saturating_sub(self.palette.preserved().len()), point + 1, &[]);
        }
        // A copy from one slot to another would gain nothing.
        let may_stay_in_slot = inst.op != Opcode::Copy;
        for &result in &results {
            self.residents.insert(result, result, may_stay_in_slot);
        }
        let kept = if may_stay_in_slot { &[][..] } else { &results };
        self.evict(self.residents.len().saturating_sub(self.limit), point + 1, kept);
        self.insts.push(inst);
        self.release_dead(&results, point);
        for &result in &results {
            if let Some(resident) = self.residents.get_mut(result) {
                resident.is_unread = false;
            }
        }
    }

    fn release_dead(&mut self, values: &[Reg], point: u32) {
        for &value in values {
            if !self.liveness.outlives(value, self.label, point) {
                self.residents.remove(value);
            }
        }
    }

    fn rename_operands(&mut self, inst: &mut Inst) {
        for dword in inst.operands_mut() {
            let Some(value) = dword.reg().filter(|&reg| self.is_in_file(reg)) else { continue };
            *dword = match self.residents.get_mut(value) {
                Some(resident) => {
                    resident.next_use = None;
                    resident.is_unread = false;
                    resident.name.into()
                }
                None => self.backing(value),
            };
        }
    }

    /// Where a value is while no register holds it.
    fn backing(&mut self, value: Reg) -> Dword {
        if let Some(constant) = self.constants[value] {
            return constant;
        }
        if self.slots[value].is_none() {
            self.slots[value] = self.function.files.push(self.palette.file.slots()).into();
        }
        self.slots[value].unwrap().into()
    }

    fn reload(&mut self, value: Reg) {
        if self.residents.contains(value) {
            return;
        }
        let name = self.function.files.push(self.palette.file);
        let source = self.backing(value);
        self.insts.push(Inst::copy(name.into(), source));
        self.reloads.insert(name);
        self.residents.insert(value, name, false);
    }

    fn distance(&self, value: Reg, point: u32) -> u64 {
        self.next_uses.distance(value, self.label, point, &self.loops, self.liveness)
    }

    /// How good a victim a resident is.
    fn eviction_score(&mut self, index: usize, point: u32) -> u64 {
        let Resident { value, next_use, .. } = self.residents.all[index];
        let next_use = next_use.unwrap_or_else(|| u64::from(point) + self.distance(value, point));
        self.residents.all[index].next_use = Some(next_use);
        let is_invariant = |header: Label| self.next_uses.homes[value] < Some(header);
        let is_clean = self.store_sites[value].is_some()
            || self.slots[value].is_some()
            || self.loops.innermost(self.label).is_some_and(|around| is_invariant(around.header));
        let bonus = match (self.constants[value], is_clean) {
            (Some(_), _) => CONSTANT_BONUS,
            (None, true) => CLEAN_BONUS,
            (None, false) => 1,
        };
        next_use.saturating_sub(point.into()) * bonus
    }

    /// Frees at least `count` registers, if the values that must be `kept` leave so many.
    fn evict(&mut self, count: u32, point: u32, kept: &[Reg]) {
        if count == 0 {
            return;
        }
        let mut candidates = Vec::with_capacity(self.residents.all.len());
        for index in 0..self.residents.all.len() {
            let value = self.residents.all[index].value;
            if !kept.contains(&value) {
                candidates.push((Reverse(self.eviction_score(index, point)), value));
            }
        }
        // Values that one instruction reads next go together, so that they share their stores and loads.
        let width = if self.palette.file.is_per_lane() { WIDEST_ACCESS } else { 1 };
        let most = (count as usize).next_multiple_of(width);
        if most < candidates.len() {
            candidates.select_nth_unstable(most);
            candidates.truncate(most);
        }
        candidates.sort_unstable();
        let last_score = candidates.get(count as usize - 1).map(|&(score, _)| score);
        for (index, &(score, value)) in candidates.iter().enumerate() {
            if index < count as usize || Some(score) == last_score {
                self.evict_value(value);
            }
        }
    }

    fn evict_value(&mut self, value: Reg) {
        let resident = self.residents.remove(value).expect("a victim is resident");
        if resident.is_unread {
            self.expected[self.label].retain(|&other| other != value);
        }
        if resident.is_unread && resident.name == value && self.constants[value].is_none() {
            self.slots[value] = value.into();
        } else {
            self.record_eviction(value, Site { label: self.label, index: self.insts.len() as u32 });
        }
    }

    fn record_eviction(&mut self, value: Reg, site: Site) {
        let Some(earlier) = self.store_sites[value] else {
            self.store_sites[value] = Some(site);
            return self.evicted.push(value);
        };
        let common = self.dominators.common(earlier.label, site.label);
        let within_common = [earlier, site].into_iter().filter(|site| site.label == common).min();
        self.store_sites[value] = within_common.or(Some(Site::end_of(common)));
    }

    /// At the end of a latch, reloads what the header expects. On the edge itself the loads could not be scheduled.
    fn reload_for_back_edge(&mut self, point: u32) {
        let Some((header, edge)) = self.back_edge() else { return };
        let block = &self.function.blocks[header];
        let brought_in = |&value: &Reg| match block.phis.iter().find(|phi| phi.result == value) {
            Some(phi) => phi.inputs[edge].reg(),
            None => Some(value),
        };
        let mut wanted: Vec<Reg> = self.expected[header].iter().filter_map(brought_in).collect();
        wanted.retain(|&value| self.is_in_file(value) && self.liveness.is_live_at(value, point));
        let missing = wanted.iter().filter(|&&value| !self.residents.contains(value)).count() as u32;
        if missing > 0 {
            self.evict((self.residents.len() + missing).saturating_sub(self.limit), point, &wanted);
            for value in wanted {
                self.reload(value);
            }
        }
    }

    /// The header that the block at hand goes back to, directly or by an empty block, and the index of that edge.
    fn back_edge(&self) -> Option<(Label, usize)> {
        let header = self.loops.innermost(self.label)?.header;
        let is_from_here = |&from: &Label| {
            let between = &self.function.blocks[from];
            from == self.label || from > header && between.insts.is_empty() && between.predecessors[..] == [self.label]
        };
        Some((header, self.function.blocks[header].predecessors.iter().position(is_from_here)?))
    }
}
