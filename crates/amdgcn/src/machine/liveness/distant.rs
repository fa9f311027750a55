//! The lives of the registers that are used outside their own block.
//!
//! They are traced back from their uses 64 at a time, as the bits of a dword, over only the blocks that those 64 reach.
//! Registers are batched in the order of their first uses, so most batches reach few blocks. Those that reach many
//! step over the [regions] in which they are not mentioned.

mod regions;

use warpsmith_ir::EntityRef;

use self::regions::Regions;
use super::{Liveness, Span, Spans};
use crate::machine::{Label, MachineFunction, Reg};

const BATCH: usize = u64::BITS as usize;
/// Finding the regions costs about as much as tracing this many batches through the whole function.
const FEW_BATCHES: usize = 4;

struct Use {
    bit: u8,
    label: Label,
    /// The point that the register must reach. A phi's input must reach the end of the block.
    end: Option<u32>,
}

#[derive(Default)]
struct Batch {
    regs: Vec<Reg>,
    /// But for phis' inputs, in the order of their blocks.
    uses: Vec<Use>,
}

/// Which of a batch are defined in a block, and which are alive at its two ends.
#[derive(Clone, Copy, Default)]
struct Bits {
    defined: u64,
    entering: u64,
    leaving: u64,
    /// How many of the blocks that follow are alike, where this one stands for a region.
    alike: usize,
}

pub struct Distant {
    /// The block that defines each register.
    pub homes: Vec<Option<Label>>,
    /// One more than each register's place in the batches.
    places: Vec<u32>,
    batches: Vec<Batch>,
}

fn members(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

impl Distant {
    pub fn new(function: &MachineFunction) -> Self {
        Self { homes: vec![None; function.files.len()], places: vec![0; function.files.len()], batches: Vec::new() }
    }

    pub fn note(&mut self, reg: Reg, label: Label, end: Option<u32>) {
        if self.places[reg.index()] == 0 {
            if self.batches.last().is_none_or(|last| last.regs.len() == BATCH) {
                self.batches.push(Batch::default());
            }
            let last = self.batches.len() - 1;
            self.batches[last].regs.push(reg);
            self.places[reg.index()] = (last * BATCH + self.batches[last].regs.len()) as u32;
        }
        let place = self.places[reg.index()] as usize - 1;
        self.batches[place / BATCH].uses.push(Use { bit: (place % BATCH) as u8, label, end });
    }

    /// Extends the spans, of which each register has so far only the one in its own block.
    pub fn trace(self, function: &MachineFunction, liveness: &mut Liveness) {
        let mut blocks = vec![Bits::default(); function.blocks.len()];
        let regions = if self.batches.len() > FEW_BATCHES { Regions::of(function) } else { Regions::default() };
        let mut mentions = Vec::new();
        for batch in &self.batches {
            mentions.clear();
            let mut defined = 0;
            let mut per_lane = 0;
            let mut include = |label: Label| {
                if mentions.last() != Some(&label.index()) {
                    mentions.push(label.index());
                }
                label.index()
            };
            for (bit, &reg) in batch.regs.iter().enumerate() {
                per_lane |= u64::from(function.files[reg].is_per_lane()) << bit;
                if let Some(home) = self.homes[reg.index()] {
                    blocks[include(home)].defined |= 1 << bit;
                    defined |= 1 << bit;
                }
            }
            for &Use { bit, label, end } in &batch.uses {
                let block = &mut blocks[include(label)];
                *if end.is_some() { &mut block.entering } else { &mut block.leaving } |= 1 << bit & defined;
            }
            mentions.sort_unstable();
            let mut reach = [mentions[0], mentions[mentions.len() - 1]];
            spread(function, &mut blocks, per_lane, &mut reach, |after| regions.unmentioned(after, &mentions));
            batch.record(&mut blocks, reach, liveness);
        }
    }
}

/// Carries lives back along the edges, and widens the range of blocks that they reach. `skipped` gives the block
/// before the region that may be stepped over from a block.
fn spread(
    function: &MachineFunction,
    blocks: &mut [Bits],
    per_lane: u64,
    [first, last]: &mut [usize; 2],
    skipped: impl Fn(usize) -> Option<usize>,
) {
    let mut next = *last + 1;
    let mut again = Vec::new();
    while let Some(index) = again.pop().or_else(|| {
        next = next.checked_sub(1).filter(|next| next >= first)?;
        Some(next)
    }) {
        let block = &function.blocks[Label::new(index)];
        let sets = &mut blocks[index];
        sets.entering |= sets.leaving & !sets.defined;
        let entering = sets.entering;
        let logical = entering & if block.linear_predecessor.is_some() { per_lane } else { !0 };
        let linear = block.linear_predecessor.map(|from| (from, entering & !per_lane));
        let before_region = skipped(index);
        if let Some(before) = before_region.filter(|_| index == next) {
            next = before + 1;
        }
        for (from, bits) in block.predecessors.iter().map(|&from| (from, logical)).chain(linear) {
            let from = before_region.filter(|_| from.index() < index).unwrap_or(from.index());
            if bits & !blocks[from].leaving != 0 {
                blocks[from].leaving |= bits;
                *first = from.min(*first);
                *last = from.max(*last);
                if from >= next {
                    again.push(from);
                }
            }
        }
        if let Some(before) = before_region.filter(|before| before >= first) {
            blocks[before + 1] = Bits { defined: 0, entering, leaving: entering, alike: index - before - 2 };
        }
    }
}

impl Batch {
    /// Turns the bits into spans, and clears them.
    fn record(&self, blocks: &mut [Bits], [first, last]: [usize; 2], Liveness { starts, spans }: &mut Liveness) {
        let extend = |spans: &mut Spans, end: u32| {
            if let Some(last) = spans.last_mut() {
                last.end = end.max(last.end);
            }
        };
        let add = |spans: &mut Spans, span: Span| match spans.last_mut() {
            Some(last) if last.end == span.start => last.end = span.end,
            _ => spans.push(span),
        };
        let mut latest = [None; BATCH];
        for (&reg, span) in self.regs.iter().zip(&mut latest) {
            *span = spans[reg].pop();
        }
        let mut uses = self.uses.iter().filter(|used| used.end.is_some()).peekable();
        let mut open = 0;
        let mut index = first;
        while index <= last {
            let Bits { defined, entering, leaving, alike } = std::mem::take(&mut blocks[index]);
            let start = starts[index];
            for bit in members(open & !entering) {
                extend(&mut spans[self.regs[bit]], start);
            }
            for bit in members(entering & !open) {
                add(&mut spans[self.regs[bit]], Span { start, end: start });
            }
            for bit in members(defined) {
                if let Some(span) = latest[bit] {
                    add(&mut spans[self.regs[bit]], span);
                }
            }
            while let Some(&Use { bit, end: Some(end), .. }) = uses.next_if(|used| used.label.index() == index) {
                extend(&mut spans[self.regs[usize::from(bit)]], end);
            }
            open = leaving;
            index += 1 + alike;
        }
        for bit in members(open) {
            extend(&mut spans[self.regs[bit]], starts[last + 1]);
        }
    }
}
