//! Gives the two sides of a copy one register, where they are never needed at once with different values.
//!
//! Only registers in copies get live ranges: sorted segments of the instructions' numbering, found by walking up from
//! each use. Copies of asynchronous results are tried first, then those deepest in loops, and of equals the last.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{DisjointSets, EntityRef, PackedOption};
use warpsmith_passes::analysis::{Groups, LiveInterval, Segment};

use super::{Label, MachineFunction, Opcode, Operand, Reg};

/// A register that is live through more blocks than this keeps its copies.
const MOST_BLOCKS: usize = 96;
/// The same for one that may be in flight, where a copy costs far more than the search.
const MOST_BLOCKS_IN_FLIGHT: usize = 8192;

type Ranges = FxHashMap<Reg, LiveInterval<Reg>>;

#[derive(Clone, Copy)]
struct Mention {
    reg: Reg,
    at: u32,
    block: Label,
    /// For a write, the register that it copies, or else its own.
    written: PackedOption<Reg>,
}

pub fn run(function: &mut MachineFunction) {
    function.is_coalesced = true;
    let depths = loop_depths(function);
    let mut blocks = function.reverse_postorder.clone();
    blocks.sort_by_key(|label| depths[label.index()]);
    let insts = blocks.iter().flat_map(|&label| &function.blocks[label].insts);
    let mut copies: Vec<(Reg, Reg)> = insts.filter_map(|inst| function.as_copy(inst)).collect();
    if copies.is_empty() {
        return;
    }
    copies.sort_by_key(|&(_, from)| function.asynchronous.contains(from));
    let mut ranges = live_ranges(function, &copies);
    let mut merged = DisjointSets::new(function.classes.len());
    for &(to, from) in copies.iter().rev() {
        let mut pair = [to, from].map(|reg| merged.find(reg));
        if pair[0] == pair[1] {
            continue;
        }
        pair.sort_by_key(|reg| ranges[reg].segment_count());
        if let [Some(small), Some(large)] = ranges.get_disjoint_mut(pair.each_ref())
            && small.segment_count() > 0
            && !small.segments().any(|segment| large.conflicts(segment))
        {
            large.extend(std::mem::take(small).segments());
            merged.union(pair[1], pair[0]);
        }
    }
    function.rename(|reg| merged.find(reg));
    for label in function.blocks.keys() {
        let mut insts = std::mem::take(&mut function.blocks[label].insts);
        insts.retain(|inst| function.as_copy(inst).is_none_or(|(to, from)| to != from));
        function.blocks[label].insts = insts;
    }
}

/// Placement has made each loop one stretch of the layout, so a block is in as many as there are branches back over it.
fn loop_depths(function: &MachineFunction) -> Vec<i32> {
    let ranks = function.ranks(&function.layout);
    let mut steps = vec![0; function.layout.len() + 1];
    for (rank, &label) in function.layout.iter().enumerate() {
        let targets = function.blocks[label].insts.iter().rev().map_while(|inst| function.target(inst));
        for header in targets.map(|target| ranks[target.index()] as usize).filter(|&header| header <= rank) {
            steps[header] += 1;
            steps[rank + 1] -= 1;
        }
    }
    let mut depths = vec![0; function.blocks.len()];
    let mut depth = 0;
    for (label, step) in function.layout.iter().zip(steps) {
        depth += step;
        depths[label.index()] = depth;
    }
    depths
}

/// A block as liveness needs it.
#[derive(Clone, Default)]
struct Span {
    start: u32,
    end: u32,
    predecessors: SmallVec<[Label; 4]>,
    /// The registers whose walks last entered the block and left its end.
    live_in: PackedOption<Reg>,
    live_out: PackedOption<Reg>,
}

/// An instruction reads at point `2n` and writes at `2n + 1`. Empty for a register that is not to be coalesced.
fn live_ranges(function: &MachineFunction, copies: &[(Reg, Reg)]) -> Ranges {
    let mut copied = vec![false; function.classes.len()];
    for &(to, from) in copies {
        (copied[to.index()], copied[from.index()]) = (true, true);
    }
    let mut walk = Walk { spans: vec![Span::default(); function.blocks.len()], ..Walk::default() };
    let mut mentions = Vec::new();
    let mut at = 0;
    // Each constant stands for a register past the real ones.
    let mut constants = FxHashMap::<Operand, Reg>::default();
    for &block in &function.reverse_postorder {
        walk.spans[block.index()].start = at;
        for inst in &function.blocks[block].insts {
            // Assembly of several statements may write a result before it has read every input.
            let reads_late = matches!(inst.opcode, Opcode::Template { one_statement: false, .. });
            for reg in function.read_registers(inst).filter(|reg| copied[reg.index()]) {
                let late = reads_late && !function.defs(inst).contains(&reg.into());
                mentions.push(Mention { reg, at: at + u32::from(late), block, written: None.into() });
            }
            for reg in function.defs(inst).iter().filter_map(|def| def.reg()).filter(|reg| copied[reg.index()]) {
                let written = match function.as_move(inst) {
                    Some((_, Operand::Reg(source))) => source,
                    Some((_, constant)) => {
                        let unused = Reg::new(function.classes.len() + constants.len());
                        *constants.entry(constant).or_insert(unused)
                    }
                    None => reg,
                };
                let written = written.into();
                mentions.push(Mention { reg, at: at + 1, block, written });
            }
            if inst.opcode.is_branch() {
                let targets = function.uses(inst).iter().filter_map(|used| used.label());
                for target in targets {
                    walk.spans[target.index()].predecessors.push(block);
                }
            }
            at += 2;
        }
        walk.spans[block.index()].end = at;
    }
    let mentions = Groups::new(function.classes.len(), mentions.iter().map(|&mention| (mention.reg.index(), mention)));
    let range = |mentions: &[Mention]| {
        let reg = mentions[0].reg;
        let most_blocks = if function.asynchronous.contains(reg) { MOST_BLOCKS_IN_FLIGHT } else { MOST_BLOCKS };
        (reg, walk.live_range(mentions, most_blocks).unwrap_or_default())
    };
    mentions.items().chunk_by(|a, b| a.reg == b.reg).map(range).collect()
}

/// The blocks, and buffers that each register's walk reuses.
#[derive(Default)]
struct Walk {
    spans: Vec<Span>,
    segments: Vec<Segment<Reg>>,
    pending: Vec<(Label, u32)>,
}

impl Walk {
    /// From one register's mentions, in order.
    fn live_range(&mut self, mentions: &[Mention], most_blocks: usize) -> Option<LiveInterval<Reg>> {
        let Self { spans, segments, pending } = self;
        let reg = mentions[0].reg;
        segments.clear();
        pending.clear();
        for mention in mentions {
            match mention.written.expand() {
                Some(value) => segments.push(Segment { start: mention.at, end: mention.at + 1, value }),
                None => pending.push((mention.block, mention.at + 1)),
            }
        }
        // Only a phi's register, which has several writes, is known by the value that was just copied to it.
        let writes = segments.len();
        if let [only] = &mut segments[..] {
            only.value = reg;
        }
        while let Some((block, end)) = pending.pop() {
            let span = &mut spans[block.index()];
            let before = segments[..writes].partition_point(|write| write.start < end);
            if let Some(write) = segments[..before].last_mut().filter(|write| write.start >= span.start) {
                write.end = write.end.max(end);
                continue;
            }
            segments.push(Segment { start: span.start, end, value: reg });
            if std::mem::replace(&mut span.live_in, reg.into()) != reg.into() {
                for index in 0..span.predecessors.len() {
                    let from = spans[block.index()].predecessors[index];
                    if std::mem::replace(&mut spans[from.index()].live_out, reg.into()) != reg.into() {
                        pending.push((from, spans[from.index()].end));
                    }
                }
            }
            if segments.len() > mentions.len() + most_blocks {
                return None;
            }
        }
        segments.sort_unstable_by_key(|segment| segment.start);
        segments.dedup_by(|next, joined| {
            let continues = next.start <= joined.end && next.value == joined.value;
            joined.end = if continues { joined.end.max(next.end) } else { joined.end };
            continues
        });
        Some(LiveInterval::of(segments.iter().copied()))
    }
}
