//! Lowers VGPR pressure by computing cheap values again, after the place where registers are short.
//!
//! Address arithmetic is the usual case: value numbering and loop-invariant code motion leave dozens of `base ^ constant`
//! live across a matrix loop, where the one base would do. At the point of highest pressure, this picks live values
//! whose operands are live there anyway, and then families that share one more operand. The values that the loop at that
//! point does not read go first, since they cost it nothing.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::SecondaryMap;

use crate::isa::{Traits, Unit};
use crate::machine::dominators::Dominators;
use crate::machine::liveness::{Liveness, Span};
use crate::machine::loops::{Loop, Loops};
use crate::machine::{File, Inst, Label, MachineFunction, Reg, dead_code};

/// Each round relieves one peak, and costs a liveness analysis. Production kernels have up to five.
const MOST_ROUNDS: usize = 6;
/// Within the loop at the peak, a value is computed again unless that was done so few instructions before.
const REUSE_DISTANCE: usize = 16;
/// The longest chain of instructions that is computed again for one value.
const MOST_DEPTH: u32 = 4;
/// Past this excess, a whole register file, every family of one survey is taken, since a survey for each would be quadratic.
const LARGE_EXCESS: u32 = 256;

/// The pressure to reach.
#[derive(Clone, Copy)]
pub struct Goal {
    /// By work outside the loop at the peak.
    pub wanted: u32,
    /// By work within it too. With none, nothing is done unless it reaches what is wanted.
    pub required: Option<u32>,
}

/// Takes the function's liveness, and returns it as it then is.
pub fn run(function: &mut MachineFunction, mut liveness: Liveness, goal: Goal) -> Liveness {
    let mut hopeless: Vec<Range<u32>> = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let pressure = liveness.pressure(function, File::Vector);
        let block_at =
            |point: usize| liveness.blocks_of(Span { start: point as u32, end: point as u32 + 1 }).start as u32;
        let is_open = |&(point, _): &(usize, &u32)| !hopeless.iter().any(|blocks| blocks.contains(&block_at(point)));
        let excessive = pressure.iter().enumerate().filter(|&(_, &count)| count > goal.wanted);
        let Some((point, &count)) = excessive.filter(is_open).max_by_key(|&(_, &count)| count) else { break };

        let peak = Peak::new(function, &liveness, Label::from_u32(block_at(point)), point as u32);
        let (chosen, left) = peak.choose(count, goal);
        if left > goal.wanted && goal.required.is_none() {
            break;
        }
        if left > goal.wanted {
            hopeless.push(peak.blocks.clone());
        }
        if !chosen.is_empty() {
            Rewriter::new(peak, chosen).edits().apply(function);
            dead_code::run(function);
            liveness = Liveness::of(function);
        }
    }
    liveness
}

fn is_cheap(inst: &Inst) -> bool {
    let has_side_conditions = Traits::TRANSCENDENTAL | Traits::CROSS_LANE | Traits::MATRIX | Traits::PARTIAL;
    inst.op.unit() == Unit::Vector
        && inst.results().len() == 1
        && !inst.op.has(has_side_conditions)
        && !(inst.has_effects() || inst.is_dpp() || inst.is_tied())
        && inst.operands().iter().all(|dword| dword.physical().is_none())
}

/// A cheap instruction, and where its result is read.
#[derive(Clone)]
struct Recipe<'a> {
    inst: &'a Inst,
    label: Label,
    uses_in_loop: u32,
    last_use: u32,
}

/// A point of high pressure.
struct Peak<'a> {
    function: &'a MachineFunction,
    liveness: &'a Liveness,
    loops: Loops,
    label: Label,
    point: u32,
    /// Those of the innermost loop there, or else the one block.
    blocks: Range<u32>,
    recipes: SecondaryMap<Reg, Option<Recipe<'a>>>,
}

impl<'a> Peak<'a> {
    fn new(function: &'a MachineFunction, liveness: &'a Liveness, label: Label, point: u32) -> Self {
        let loops = Loops::of(function);
        let around = loops.innermost(label);
        let (first, last) = around.map_or((label, label), |around| (around.header, around.last));
        let mut recipes = SecondaryMap::<Reg, Option<Recipe>>::new();
        for (label, block) in &function.blocks {
            let is_in_loop = around.is_some() && (first..=last).contains(&label);
            for (index, inst) in block.insts.iter().enumerate() {
                for reg in inst.uses() {
                    let Some(recipe) = &mut recipes[reg] else { continue };
                    recipe.uses_in_loop += u32::from(is_in_loop);
                    recipe.last_use = liveness.point(label, index);
                    // After a divergent loop, its SGPRs are those of the last trip, and not of each lane's own last.
                    if loops.innermost(recipe.label).is_some_and(|home| label > home.last) {
                        recipes[reg] = None;
                    }
                }
                if let Some(result) = inst.defs().next().filter(|&reg| function.files[reg] == File::Vector) {
                    recipes[result] = is_cheap(inst).then_some(Recipe { inst, label, uses_in_loop: 0, last_use: 0 });
                }
            }
        }
        let phis = function.blocks.values().flat_map(|block| &block.phis);
        for input in phis.flat_map(|phi| &phi.inputs).filter_map(|input| input.reg()) {
            recipes[input] = None;
        }
        Self { function, liveness, loops, label, point, blocks: first.as_u32()..last.as_u32() + 1, recipes }
    }

    fn recipe(&self, value: Reg) -> &Recipe<'a> {
        self.recipes[value].as_ref().expect("only a cheap value is chosen")
    }

    fn vgprs_read_by(&self, value: Reg) -> impl Iterator<Item = Reg> {
        self.recipe(value).inst.uses().filter(|&reg| self.function.files[reg] == File::Vector)
    }

    /// The values to compute again, and the pressure that is then left.
    fn choose(&self, pressure: u32, goal: Goal) -> (FxHashSet<Reg>, u32) {
        let is_live =
            |&reg: &Reg| self.function.files[reg] == File::Vector && self.liveness.is_live_at(reg, self.point);
        let live = self.function.files.keys().filter(is_live).collect();
        let mut choice =
            Choice { peak: self, live, chosen: FxHashSet::default(), depths: FxHashMap::default(), pressure };
        choice.lower_to(goal.wanted, |recipe| recipe.uses_in_loop == 0);
        if let Some(required) = goal.required {
            choice.lower_to(required, |recipe| !self.blocks.contains(&recipe.label.as_u32()));
        }
        (choice.chosen, choice.pressure)
    }
}

struct Choice<'a> {
    peak: &'a Peak<'a>,
    live: FxHashSet<Reg>,
    chosen: FxHashSet<Reg>,
    /// For each operand of a chosen value, the longest chain of chosen values that reads it.
    depths: FxHashMap<Reg, u32>,
    pressure: u32,
}

/// The registers that a family frees, less the one that its base takes.
fn gain(base: Option<Reg>, members: &[Reg]) -> usize {
    members.len().saturating_sub(usize::from(base.is_some()))
}

impl Choice<'_> {
    fn lower_to(&mut self, limit: u32, is_eligible: impl Fn(&Recipe) -> bool) {
        while self.pressure > limit {
            // By the one operand that they would make live, if any.
            let mut families = FxHashMap::<Option<Reg>, Vec<Reg>>::default();
            for &value in self.live.iter().filter(|&&value| self.peak.recipes[value].as_ref().is_some_and(&is_eligible))
            {
                let mut missing = self.peak.vgprs_read_by(value).filter(|operand| !self.live.contains(operand));
                let base = missing.next();
                let is_shallow = self.depth_above(value) < MOST_DEPTH;
                if is_shallow
                    && missing.all(|other| Some(other) == base)
                    && base.is_none_or(|b| !self.chosen.contains(&b))
                {
                    families.entry(base).or_default().push(value);
                }
            }
            let mut families: Vec<_> =
                families.into_iter().filter(|(base, members)| gain(*base, members) > 0).collect();
            if families.is_empty() {
                return;
            }
            families.sort_unstable_by_key(|(base, members)| Reverse((gain(*base, members), *base)));
            if self.pressure - limit <= LARGE_EXCESS {
                families.truncate(1);
            }
            for (base, members) in families {
                self.take_family(base, members, limit);
            }
        }
    }

    fn take_family(&mut self, base: Option<Reg>, mut members: Vec<Reg>, limit: u32) {
        // An earlier family of the same survey may have spoiled some.
        members.retain(|&value| {
            let is_at_hand = |operand: Reg| Some(operand) == base || self.live.contains(&operand);
            self.depth_above(value) < MOST_DEPTH && self.peak.vgprs_read_by(value).all(is_at_hand)
        });
        if self.pressure <= limit || gain(base, &members) == 0 {
            return;
        }
        self.pressure += u32::from(base.is_some());
        self.live.extend(base);
        let order = |&value: &Reg| (self.peak.recipe(value).uses_in_loop, Reverse(self.peak.recipe(value).last_use));
        members.sort_unstable_by_key(|value| (order(value), *value));
        for value in members.into_iter().take((self.pressure - limit) as usize) {
            // Of two members of which one reads the other, one must wait for the next round.
            if self.peak.vgprs_read_by(value).all(|operand| self.live.contains(&operand)) {
                let depth = self.depth_above(value) + 1;
                for operand in self.peak.vgprs_read_by(value) {
                    self.depths.insert(operand, depth.max(self.depth_above(operand)));
                }
                self.chosen.insert(value);
                self.live.remove(&value);
                self.pressure -= 1;
            }
        }
    }

    fn depth_above(&self, value: Reg) -> u32 {
        self.depths.get(&value).copied().unwrap_or(0)
    }
}

/// Before an instruction.
#[derive(Clone, Copy)]
struct Site {
    label: Label,
    index: usize,
}

#[derive(Default)]
struct Edits {
    new_registers: usize,
    clones: Vec<(Site, Inst)>,
    renamings: Vec<(Site, Reg, Reg)>,
}

struct Rewriter<'a> {
    peak: Peak<'a>,
    dominators: Dominators,
    chosen: FxHashSet<Reg>,
    /// The latest clone of each value.
    latest: FxHashMap<Reg, (Site, Reg)>,
    edits: Edits,
}

impl<'a> Rewriter<'a> {
    fn new(peak: Peak<'a>, chosen: FxHashSet<Reg>) -> Self {
        let dominators = Dominators::of(peak.function, File::Vector);
        Self { peak, dominators, chosen, latest: FxHashMap::default(), edits: Edits::default() }
    }

    fn edits(mut self) -> Edits {
        for (label, block) in &self.peak.function.blocks {
            for (index, inst) in block.insts.iter().enumerate() {
                let site = Site { label, index };
                for value in inst.uses() {
                    if self.is_cut_off(value, site) {
                        let clone = self.clone_at(value, self.outside_other_loops(value, site));
                        self.edits.renamings.push((site, value, clone));
                    }
                }
            }
        }
        self.edits
    }

    fn is_past_peak(&self, site: Site) -> bool {
        self.peak.liveness.point(site.label, site.index) >= self.peak.point
    }

    /// Whether a use is of a chosen value, and would keep it live at the peak.
    fn is_cut_off(&self, value: Reg, site: Site) -> bool {
        self.chosen.contains(&value) && {
            let home = self.peak.recipe(value).label;
            let (outermost, _) = self.peak.loops.split(self.peak.label, |around| home < around.header);
            self.is_past_peak(site) || outermost.is_some_and(|around| site.label >= around.header)
        }
    }

    /// Before the loops that hold a use, but neither the definition nor the peak.
    fn outside_other_loops(&self, value: Reg, site: Site) -> Site {
        let home = self.peak.recipe(value).label;
        let is_other = |it: Loop| home < it.header && !(it.header..=it.last).contains(&self.peak.label);
        let (Some(outermost), _) = self.peak.loops.split(site.label, is_other) else { return site };
        let label = self.dominators.parent(outermost.header).expect("the entry heads no loop");
        Site { label, index: self.peak.function.blocks[label].lane_code().end }
    }

    fn serves(&self, earlier: Site, site: Site) -> bool {
        let is_in_peak_loop =
            self.peak.blocks.contains(&site.label.as_u32()) && self.peak.loops.innermost(site.label).is_some();
        match earlier.label == site.label {
            _ if self.is_past_peak(earlier) != self.is_past_peak(site) => false,
            true => earlier.index <= site.index && !(is_in_peak_loop && site.index - earlier.index > REUSE_DISTANCE),
            false => !is_in_peak_loop && self.dominators.dominates(earlier.label, site.label),
        }
    }

    fn clone_at(&mut self, value: Reg, site: Site) -> Reg {
        if let Some(&(_, clone)) = self.latest.get(&value).filter(|&&(earlier, _)| self.serves(earlier, site)) {
            return clone;
        }
        let mut inst = self.peak.recipe(value).inst.clone();
        for dword in inst.operands_mut() {
            if let Some(operand) = dword.reg().filter(|&operand| self.is_cut_off(operand, site)) {
                *dword = self.clone_at(operand, site).into();
            }
        }
        let clone = Reg::from_u32((self.peak.function.files.len() + self.edits.new_registers) as u32);
        self.edits.new_registers += 1;
        inst.results_mut()[0] = clone.into();
        self.edits.clones.push((site, inst));
        self.latest.insert(value, (site, clone));
        clone
    }
}

impl Edits {
    fn apply(mut self, function: &mut MachineFunction) {
        for _ in 0..self.new_registers {
            function.files.push(File::Vector);
        }
        for (Site { label, index }, value, clone) in self.renamings {
            let mut operands = function.blocks[label].insts[index].operands_mut().iter_mut();
            if let Some(dword) = operands.find(|dword| **dword == value.into()) {
                *dword = clone.into();
            }
        }
        self.clones.sort_by_key(|(site, _)| (site.label, site.index));
        for in_block in self.clones.chunk_by(|(site, _), (next, _)| site.label == next.label) {
            let clones = in_block.iter().map(|(site, inst)| (site.index, inst.clone()));
            function.blocks[in_block[0].0.label].insert_all(clones);
        }
    }
}
