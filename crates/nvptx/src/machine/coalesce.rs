//! Gives the two sides of a copy one register, where they are never needed at once with different values.
//!
//! Only registers in copies get live ranges: sorted segments of the instructions' numbering, found by walking up from
//! each use. Copies are tried from the last up, so a loop's own come before those that lead into it.

use warpsmith_ir::{EntityRef, SecondaryMap};

use super::*;

/// A register that is live through more blocks than this keeps its copies.
const MOST_BLOCKS: usize = 512;

/// Where a register is live, and which value it holds there. An instruction reads at `2n` and writes at `2n + 1`.
#[derive(Clone, Copy)]
struct Segment {
    start: u32,
    end: u32,
    value: Reg,
}

#[derive(Clone, Copy)]
struct Mention {
    reg: Reg,
    at: u32,
    block: Label,
    /// For a write, the register that it copies, or else its own.
    written: Option<Reg>,
}

fn as_copy(function: &MachineFunction, inst: &Inst) -> Option<(Reg, Reg)> {
    match (inst.opcode, function.operands(inst)) {
        (Opcode::Compute { op: Mnemonic::Mov, .. }, &[Operand::Reg(to), Operand::Reg(from)]) => Some((to, from)),
        _ => None,
    }
}

pub fn run(function: &mut MachineFunction) {
    let insts = function.reverse_postorder.iter().flat_map(|&label| &function.blocks[label].insts);
    let copies: Vec<(Reg, Reg)> = insts.filter_map(|inst| as_copy(function, inst)).collect();
    if copies.is_empty() {
        return;
    }
    let mut ranges = live_ranges(function, &copies);
    let mut leaders: Vec<Reg> = function.classes.keys().collect();
    for &(to, from) in copies.iter().rev() {
        let mut pair = [to, from].map(|reg| leader(&mut leaders, reg));
        pair.sort_by_key(|&reg| ranges[reg].len());
        let [small, large] = pair;
        if small != large
            && !ranges[small].is_empty()
            && !ranges[small].iter().any(|segment| conflicts(&ranges[large], segment))
        {
            std::mem::take(&mut ranges[small]).into_iter().for_each(|segment| insert(&mut ranges[large], segment));
            leaders[small.index()] = large;
        }
    }
    function.rename(|reg| leader(&mut leaders, reg));
    for label in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[label].insts);
        insts.retain(|inst| as_copy(function, inst).is_none_or(|(to, from)| to != from));
        function.blocks[label].insts = insts;
    }
}

fn leader(leaders: &mut [Reg], mut reg: Reg) -> Reg {
    while leaders[reg.index()] != reg {
        leaders[reg.index()] = leaders[leaders[reg.index()].index()];
        reg = leaders[reg.index()];
    }
    reg
}

fn overlapping(range: &[Segment], segment: &Segment) -> std::ops::Range<usize> {
    let first = range.partition_point(|other| other.end <= segment.start);
    first..first + range[first..].iter().take_while(|other| other.start < segment.end).count()
}

fn conflicts(range: &[Segment], segment: &Segment) -> bool {
    range[overlapping(range, segment)].iter().any(|other| other.value != segment.value)
}

/// Adds a segment, which absorbs those that it overlaps.
fn insert(range: &mut Vec<Segment>, mut segment: Segment) {
    let overlapped = overlapping(range, &segment);
    for other in &range[overlapped.clone()] {
        (segment.start, segment.end) = (segment.start.min(other.start), segment.end.max(other.end));
    }
    range.splice(overlapped, [segment]);
}

/// The blocks as liveness needs them.
struct Numbering {
    spans: SecondaryMap<Label, (u32, u32)>,
    /// Each edge as its target and its source, sorted.
    edges: Vec<(Label, Label)>,
    /// The register whose walk last left each block's end.
    visited: SecondaryMap<Label, Option<Reg>>,
}

/// Empty for a register that is not to be coalesced.
fn live_ranges(function: &MachineFunction, copies: &[(Reg, Reg)]) -> SecondaryMap<Reg, Vec<Segment>> {
    let mut copied = vec![false; function.classes.len()];
    copies.iter().for_each(|&(to, from)| (copied[to.index()], copied[from.index()]) = (true, true));
    let mut numbering = Numbering { spans: SecondaryMap::new(), edges: Vec::new(), visited: SecondaryMap::new() };
    let (mut mentions, mut at) = (Vec::new(), 0);
    for &block in &function.reverse_postorder {
        let start = at;
        for inst in &function.blocks[block].insts {
            // Assembly of several statements may write a result before it has read every input.
            let read_at =
                if matches!(inst.opcode, Opcode::Template { one_statement: false, .. }) { at + 1 } else { at };
            for reg in function.read_registers(inst).filter(|reg| copied[reg.index()]) {
                let is_tied = function.defs(inst).contains(&reg.into());
                mentions.push(Mention { reg, at: if is_tied { at } else { read_at }, block, written: None });
            }
            for reg in function.defs(inst).iter().filter_map(|def| def.reg()).filter(|reg| copied[reg.index()]) {
                mentions.push(Mention {
                    reg,
                    at: at + 1,
                    block,
                    written: Some(as_copy(function, inst).map_or(reg, |copy| copy.1)),
                });
            }
            if inst.opcode.is_branch() {
                numbering.edges.extend(function.uses(inst).iter().filter_map(|used| Some((used.label()?, block))));
            }
            at += 2;
        }
        numbering.spans[block] = (start, at);
    }
    numbering.edges.sort_unstable();
    mentions.sort_unstable_by_key(|mention| (mention.reg, mention.at));
    let mut ranges = SecondaryMap::new();
    for own in mentions.chunk_by(|a, b| a.reg == b.reg) {
        ranges[own[0].reg] = numbering.live_range(own).unwrap_or_default();
    }
    ranges
}

impl Numbering {
    /// From one register's mentions, in order.
    fn live_range(&mut self, mentions: &[Mention]) -> Option<Vec<Segment>> {
        let reg = mentions[0].reg;
        let writes: Vec<&Mention> = mentions.iter().filter(|mention| mention.written.is_some()).collect();
        // Where a phi's register has just been copied to, it holds its source's value.
        let value_of = |write: &Mention| write.written.filter(|_| writes.len() > 1).unwrap_or(reg);
        let mut segments: Vec<Segment> =
            writes.iter().map(|write| Segment { start: write.at, end: write.at + 1, value: value_of(write) }).collect();
        let mut pending: Vec<(Label, u32)> =
            mentions.iter().filter(|mention| mention.written.is_none()).map(|read| (read.block, read.at + 1)).collect();
        let mut entered = None;
        while let Some((block, end)) = pending.pop() {
            let start = self.spans[block].0;
            match writes.partition_point(|write| write.at < end).checked_sub(1).filter(|&last| writes[last].at >= start)
            {
                Some(last) => segments[last].end = segments[last].end.max(end),
                None => {
                    segments.push(Segment { start, end, value: reg });
                    if entered.replace(block) == Some(block) {
                        continue;
                    }
                    let first = self.edges.partition_point(|edge| edge.0 < block);
                    for &(_, from) in self.edges[first..].iter().take_while(|edge| edge.0 == block) {
                        if self.visited[from].replace(reg) != Some(reg) {
                            pending.push((from, self.spans[from].1));
                        }
                    }
                }
            }
            if segments.len() > mentions.len() + MOST_BLOCKS {
                return None;
            }
        }
        segments.sort_unstable_by_key(|segment| (segment.start, u32::MAX - segment.end));
        segments.dedup_by_key(|segment| segment.start);
        Some(segments)
    }
}
