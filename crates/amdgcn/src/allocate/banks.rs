//! Chooses between VGPRs and AGPRs, in a CDNA kernel whose values do not fit in the VGPRs.
//!
//! Matrix instructions take their A, B and accumulator operands from either bank, and loads and stores their data (CDNA3
//! ISA, 13.3.6.1 and the ACC bits of 13.4 to 13.6). A *web* is all that their tuples and the phis connect, and it goes to
//! one bank whole. Any other instruction reaches an AGPR by a copy. So the webs that need no copy go first, and then those
//! that need none in their loops.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpsmith_ir::{DisjointSets, EntityRef, SecondaryMap};

use crate::isa::{Format, Kind, Opcode, Traits};
use crate::machine::liveness::Liveness;
use crate::machine::{Dword, File, Inst, MachineFunction, Reg, frequency};

/// The most registers of each bank that are left free for the scheduler: twelve of the widest loads.
const MOST_HEADROOM: u32 = 48;
/// How many instructions back a copy out of an AGPR is used again, rather than made again.
const REUSE_DISTANCE: usize = 24;

#[derive(Clone, Default)]
struct Web {
    members: Vec<Reg>,
    /// The copies that it would need, or the accesses that it would save, each weighted by its block's frequency.
    weight: u64,
    /// One more than the loop depth of the deepest such copy, and of the deepest matrix instruction.
    copy_depth: u32,
    matrix_depth: u32,
}

/// How many of a web's members are live over a range of points.
type Segment = (Range<usize>, u32);

impl Web {
    fn segments(&self, liveness: &Liveness) -> Vec<Segment> {
        let spans = self.members.iter().flat_map(|&member| &liveness.spans[member]);
        let mut events: Vec<(u32, i32)> = spans.flat_map(|span| [(span.start, 1), (span.end, -1)]).collect();
        events.sort_unstable();
        let mut live = 0;
        let mut segments = Vec::new();
        for pair in events.windows(2) {
            live += pair[0].1;
            if live > 0 && pair[0].0 < pair[1].0 {
                segments.push((pair[0].0 as usize..pair[1].0 as usize, live as u32));
            }
        }
        segments
    }
}

/// The pressure of one bank.
struct Bank(Vec<u32>);

impl Bank {
    fn peak(&self, range: Range<usize>) -> u32 {
        self.0[range].iter().copied().max().unwrap_or(0)
    }

    fn has_room(&self, segments: &[Segment], limit: u32) -> bool {
        segments.iter().all(|(range, count)| self.peak(range.clone()) + count <= limit)
    }

    fn add(&mut self, segments: &[Segment], sign: i32) {
        for (range, count) in segments {
            for live in &mut self.0[range.clone()] {
                *live = live.wrapping_add_signed(sign * *count as i32);
            }
        }
    }
}

/// Whether the group with this index, among an instruction's results and then its operands, may be in AGPRs.
fn takes_agprs(inst: &Inst, index: usize) -> bool {
    match inst.op.format() {
        _ if inst.op.has(Traits::MATRIX) => {
            index == 0 || !matches!(inst.op.operand_kinds()[index - 1], Kind::Scale | Kind::Vector)
        }
        _ if inst
            .op
            .has(Traits::CROSS_LANE | Traits::TO_SHARED | Traits::GLOBAL_SYNC | Traits::ORDERED | Traits::ASYNC) =>
        {
            false
        }
        // One bit serves for the data and the result, so an instruction that has both is left alone.
        Format::Ds | Format::Flat | Format::Buffer if inst.results().is_empty() != inst.operand(1).is_empty() => {
            let operand = index.checked_sub(inst.result_groups().count());
            matches!(operand, None | Some(1)) || operand == Some(2) && inst.op.format() == Format::Ds
        }
        _ => false,
    }
}

fn is_plain_move(inst: &Inst) -> bool {
    inst.op == Opcode::VMovB32 && inst.mods == Default::default()
}

fn collect_webs(
    function: &MachineFunction,
    mut webs: DisjointSets<Reg>,
    file: File,
    mut all: SecondaryMap<Reg, Web>,
) -> Vec<Web> {
    for (reg, _) in function.files.iter().filter(|(_, its_file)| **its_file == file) {
        all[webs.find(reg)].members.push(reg);
    }
    all.values_mut().filter(|web| !web.members.is_empty()).map(std::mem::take).collect()
}

fn join_phis(function: &MachineFunction, file: File) -> DisjointSets<Reg> {
    let mut webs = DisjointSets::new(function.files.len());
    for phi in function.blocks.values().flat_map(|block| &block.phis).filter(|phi| function.files[phi.result] == file) {
        let inputs = phi.inputs.iter().filter_map(|input| input.reg()).filter(|&reg| function.files[reg] == file);
        webs.union_all(inputs.chain([phi.result]));
    }
    webs
}

fn vgpr_webs(function: &MachineFunction) -> Vec<Web> {
    let vgprs = |dwords: &[Dword]| {
        Vec::from_iter(dwords.iter().filter_map(|dword| dword.reg()).filter(|&reg| function.files[reg] == File::Vector))
    };
    let mut webs = join_phis(function, File::Vector);
    for inst in function.insts() {
        let flexible = inst.groups().enumerate().filter(|&(index, _)| takes_agprs(inst, index));
        if inst.op.has(Traits::MATRIX) {
            for (_, group) in flexible {
                webs.union_all(vgprs(group));
            }
            webs.union_all(vgprs(inst.results()).into_iter().chain(vgprs(inst.accumulator())));
        } else {
            webs.union_all(flexible.flat_map(|(_, group)| vgprs(group)));
        }
    }

    let mut all = SecondaryMap::<Reg, Web>::new();
    for block in function.blocks.values() {
        for inst in block.insts.iter().filter(|inst| !is_plain_move(inst)) {
            for (index, group) in inst.groups().enumerate() {
                for reg in vgprs(group) {
                    let web = &mut all[webs.find(reg)];
                    if !takes_agprs(inst, index) {
                        web.weight += frequency(block.depth);
                        web.copy_depth = web.copy_depth.max(block.depth + 1);
                    } else if inst.op.has(Traits::MATRIX) {
                        web.matrix_depth = web.matrix_depth.max(block.depth + 1);
                    }
                }
            }
        }
    }
    collect_webs(function, webs, File::Vector, all)
}

/// Returns whether it has moved anything.
pub fn run(function: &mut MachineFunction, liveness: &Liveness, vgpr_limit: u32) -> bool {
    let agpr_limit = function.budget.accumulators;
    if agpr_limit == 0 {
        return false;
    }
    let mut vgprs = Bank(liveness.pressure(function, File::Vector));
    let peak = vgprs.peak(0..liveness.point_count());
    if peak <= vgpr_limit {
        return false;
    }
    let mut agprs = Bank(liveness.pressure(function, File::Accumulator));
    let headroom = ((vgpr_limit + agpr_limit).saturating_sub(peak) / 2).min(MOST_HEADROOM).min(agpr_limit / 2);

    let mut webs = vgpr_webs(function);
    webs.retain(|web| web.weight == 0 || web.matrix_depth > 0);
    let mut webs: Vec<(Web, Vec<Segment>)> =
        webs.into_iter().map(|web| (web.clone(), web.segments(liveness))).collect();
    webs.sort_by_cached_key(|(web, segments)| {
        let area: u64 = segments.iter().map(|(range, count)| range.len() as u64 * u64::from(*count)).sum();
        ((web.weight << 24) / area.max(1), std::cmp::Reverse(area))
    });

    let mut has_moved = false;
    for is_last_resort in [false, true] {
        let spare = if is_last_resort { 0 } else { headroom };
        webs.retain(|(web, segments)| {
            let is_cheap = web.weight == 0 || web.copy_depth < web.matrix_depth;
            let helps = || segments.iter().any(|(range, _)| vgprs.peak(range.clone()) + spare > vgpr_limit);
            let moves = (is_cheap || is_last_resort) && helps() && agprs.has_room(segments, agpr_limit - spare);
            if moves {
                vgprs.add(segments, -1);
                agprs.add(segments, 1);
                for &member in &web.members {
                    function.files[member] = File::Accumulator;
                }
            }
            has_moved |= moves;
            !moves
        });
    }
    insert_copies(function);
    has_moved
}

fn insert_copies(MachineFunction { blocks, files, .. }: &mut MachineFunction) {
    for block in blocks.values_mut() {
        let mut insts = Vec::with_capacity(block.insts.len());
        // For an AGPR, the last VGPR that it was copied to or from, and where.
        let mut recent = FxHashMap::<Reg, (Reg, usize)>::default();
        for mut inst in block.insts.drain(..) {
            if is_plain_move(&inst)
                && inst.dwords().iter().any(|w| w.reg().is_some_and(|r| files[r] == File::Accumulator))
            {
                inst = Inst::copy(inst.results()[0], inst.operands()[0]).on(inst.line);
            }
            let mut writes = Vec::new();
            let ranges = inst.group_ranges().enumerate().filter(|&(index, _)| !takes_agprs(&inst, index));
            for position in ranges.flat_map(|(_, range)| range).collect::<Vec<_>>() {
                let Some(agpr) = inst.dwords()[position].reg().filter(|&reg| files[reg] == File::Accumulator) else {
                    continue;
                };
                let known = recent.get(&agpr).filter(|&&(_, index)| index + REUSE_DISTANCE >= insts.len());
                let vgpr = known.map_or_else(|| Reg::new(files.len()), |&(vgpr, _)| vgpr);
                if known.is_none() {
                    files.push(File::Vector);
                    match position < inst.results().len() {
                        true => writes.push(Inst::copy(agpr.into(), vgpr.into())),
                        false => insts.push(Inst::copy(vgpr.into(), agpr.into())),
                    }
                }
                recent.insert(agpr, (vgpr, insts.len()));
                inst.dwords_mut()[position] = vgpr.into();
            }
            insts.push(inst);
            insts.extend(writes);
        }
        block.insts = insts;
    }
}

/// Turns the busiest VGPR slots into AGPRs, as far as there is room.
pub fn take_slots(function: &mut MachineFunction, liveness: &Liveness) {
    let limit = function.budget.accumulators;
    if limit == 0 {
        return;
    }
    let mut webs = join_phis(function, File::VectorSlot);
    let mut all = SecondaryMap::<Reg, Web>::new();
    for block in function.blocks.values() {
        for reg in block.insts.iter().filter(|inst| !inst.is_grouped()).flat_map(|inst| inst.defs().chain(inst.uses()))
        {
            all[webs.find(reg)].weight += frequency(block.depth);
        }
    }
    let mut slots = collect_webs(function, webs, File::VectorSlot, all);
    slots.sort_by_key(|web| std::cmp::Reverse(web.weight));
    let mut agprs = Bank(liveness.pressure(function, File::Accumulator));
    for web in slots {
        let segments = web.segments(liveness);
        if agprs.has_room(&segments, limit) {
            agprs.add(&segments, 1);
            for &member in &web.members {
                function.files[member] = File::Accumulator;
            }
        }
    }
}
