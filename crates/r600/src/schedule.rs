//! The scheduler and packetizer: orders each block into bundles, fetches and writes, and gives variables their channels.
//!
//! It is a list scheduler that works from the top, within a window of the original order. Three things guide it:
//!
//! - The longest path to the end of the block goes first.
//! - Every change between arithmetic and memory costs a clause, so memory waits while the addresses and data of its
//!   *level* are still being computed, and then goes in one batch.
//! - Nothing overtakes the original order if that would take more registers than a budget, which is what the original
//!   order needs at its worst and a little more.

mod bundle;
mod graph;
mod ports;
mod pressure;

use warpsmith_ir::SecondaryMap;

pub use self::bundle::{Bundle, Destination, Locks, Slot};
use self::bundle::{Operation, Packetizer};
use self::graph::{Graph, Kind};
use self::pressure::Pressure;
use crate::isa::{AluOp, CLAUSE_WORDS};
use crate::machine::liveness::{Liveness, Point};
use crate::machine::{Block, End, Inst, MachineFunction, Op, Operand, Var};

/// How many instructions past the first unscheduled one are looked at.
const WINDOW: usize = 160;
/// How many operations may fail to fit a bundle before it is given up as full.
const MOST_REJECTED: usize = 16;
/// So no later candidate gets its turn.
const MOST_TRIED: usize = MOST_REJECTED + 5;
/// Five operations and four literals.
const LARGEST_BUNDLE: usize = 7;

#[expect(clippy::large_enum_variant, reason = "most steps are bundles")]
pub enum Step {
    Bundle(Bundle),
    /// A fetch, or an instruction of the control-flow program.
    Memory(Inst),
}

pub struct ScheduledBlock {
    pub steps: Vec<Step>,
    pub end: End,
}

pub struct Schedule {
    pub blocks: Vec<ScheduledBlock>,
    pub channels: SecondaryMap<Var, Option<u8>>,
}

impl Point for Step {
    fn for_each_read(&self, visit: impl FnMut(Var)) {
        match self {
            Self::Bundle(bundle) => bundle.operands().filter_map(Operand::var).for_each(visit),
            Self::Memory(inst) => inst.for_each_read(visit),
        }
    }

    fn for_each_write(&self, visit: impl FnMut(Var)) {
        match self {
            Self::Bundle(bundle) => bundle.slots.iter().filter_map(|slot| slot.destination.var()).for_each(visit),
            Self::Memory(inst) => inst.for_each_write(visit),
        }
    }
}

/// Without `is_eager`, nothing is started early that takes another register.
pub fn run(function: &MachineFunction, liveness: &Liveness, is_eager: bool) -> Schedule {
    let mut scheduler = Scheduler {
        function,
        insts: &[],
        graph: Graph::new(function),
        pressure: Pressure::new(function, liveness, is_eager),
        head: 0,
        left: 0,
        steps: Vec::new(),
        clause: None,
        unfinished: Vec::new(),
        candidates: Vec::new(),
        ranks: Vec::new(),
    };
    let schedule =
        |(index, block): (usize, &'_ Block)| ScheduledBlock { steps: scheduler.block(index, liveness), end: block.end };
    let blocks = function.blocks.iter().enumerate().map(schedule).collect();
    Schedule { blocks, channels: scheduler.pressure.channels }
}

/// The ALU clause that is being filled.
#[derive(Clone, Copy, Default)]
struct Clause {
    words: usize,
    locks: Locks,
}

struct Scheduler<'a> {
    function: &'a MachineFunction,
    insts: &'a [Inst],
    graph: Graph,
    pressure: Pressure<'a>,
    /// The first instruction that is not done, and how many are not.
    head: usize,
    left: usize,
    steps: Vec<Step>,
    clause: Option<Clause>,
    /// What takes two bundles and has had its first: a read of LDS, or an access by index.
    unfinished: Vec<usize>,
    candidates: Vec<usize>,
    ranks: Vec<u64>,
}

impl Scheduler<'_> {
    fn block(&mut self, index: usize, liveness: &Liveness) -> Vec<Step> {
        self.insts = &self.function.blocks[index].insts;
        self.graph.build(self.insts);
        self.pressure.enter(index, liveness);
        self.head = 0;
        self.left = self.insts.len();
        self.clause = None;
        while self.left > 0 {
            if self.survey() {
                self.issue_memory()
            } else if self.left > 0 {
                self.issue_bundle()
            }
        }
        std::mem::take(&mut self.steps)
    }

    /// Offers `visit` each ready instruction in the window that the registers allow, in order.
    fn scan(&mut self, mut visit: impl FnMut(&mut Self, usize)) {
        let mut rise = self.pressure.rise_from(self.head);
        let mut window = self.head..self.insts.len().min(self.head + WINDOW);
        while let Some(node) = self.graph.first_ready(window.clone()) {
            if node == self.head || self.pressure.allows_after(&mut rise, node, &self.insts[node]) {
                visit(self, node);
            }
            window.start = node + 1;
        }
    }

    /// Lists the candidates for a bundle, the best first. Returns whether memory should go instead.
    fn survey(&mut self) -> bool {
        let mut level = None;
        let mut is_awaited = false;
        self.candidates.clear();
        self.scan(|this, node| match this.graph.nodes[node].kind {
            Kind::Empty => {
                this.pressure.retire(&this.insts[node]);
                this.finish(node);
            }
            Kind::Memory => {
                let access = &this.graph.nodes[node];
                level = Some(access.level.min(level.unwrap_or(u32::MAX)));
                is_awaited |= access.leads_to_fetch;
            }
            Kind::Alu if this.insts[node].is_test() && this.left > 1 => {}
            Kind::Alu => this.candidates.push(node),
        });
        let nodes = &self.graph.nodes;
        let is_due = |node: usize| nodes[node].feeds_level <= level.unwrap_or(0);
        // Sorting plain numbers takes half the time: what is due, then the longest path, then the original order.
        let rank = |node: usize| {
            u64::from(!is_due(node)) << 63 | u64::from(!nodes[node].height & 0x7FFF_FFFF) << 32 | node as u64
        };
        self.ranks.clear();
        self.ranks.extend(self.candidates.iter().map(|&node| rank(node)));
        if self.ranks.len() > MOST_TRIED {
            self.ranks.select_nth_unstable(MOST_TRIED);
            self.ranks.truncate(MOST_TRIED);
        }
        self.ranks.sort_unstable();
        self.candidates.clear();
        self.candidates.extend(self.ranks.iter().map(|&rank| rank as u32 as usize));
        let can_wait = |&best: &usize| is_due(best) || !is_awaited;
        level.is_some() && self.unfinished.is_empty() && !self.candidates.first().is_some_and(can_wait)
    }

    /// Writes go first, since they free registers and would otherwise cut a clause of fetches in two.
    fn issue_memory(&mut self) {
        self.clause = None;
        for fetches in [false, true] {
            self.scan(|this, node| {
                let inst = &this.insts[node];
                if this.graph.nodes[node].kind == Kind::Memory && inst.results.is_empty() != fetches {
                    this.pressure.retire(inst);
                    this.steps.push(Step::Memory(inst.clone()));
                    this.finish(node);
                }
            });
        }
    }

    fn finish(&mut self, node: usize) {
        self.graph.start(node, |_| {});
        self.graph.finish(node);
        self.left -= 1;
        while self.graph.nodes.get(self.head).is_some_and(|first| first.is_done) {
            self.head += 1;
        }
    }

    fn issue_bundle(&mut self) {
        let is_clause_full = self.clause.is_some_and(|clause| clause.words + LARGEST_BUNDLE > CLAUSE_WORDS);
        if is_clause_full && self.unfinished.is_empty() {
            self.clause = None;
        }
        let clause = self.clause.unwrap_or_default();
        let previous = match (self.clause, self.steps.last()) {
            (Some(_), Some(Step::Bundle(previous))) => Some(previous),
            _ => None,
        };
        let open_channels = if self.unfinished.len() > 1 { 0b1111 } else { self.pressure.open_channels() };
        let mut packetizer = Packetizer::new(self.function, previous, clause.locks, open_channels);
        let mut members = std::mem::take(&mut self.unfinished);
        for &node in &members {
            let fits = packetizer.add(second_half(&self.insts[node]), &self.pressure.channels, true);
            assert!(fits, "the first halves fitted one bundle, and the second are plain moves");
        }
        self.fill(&mut packetizer, &mut members, clause.words + 2 * LARGEST_BUNDLE <= CLAUSE_WORDS);
        if packetizer.is_empty() {
            // The candidates need other constants, or more room, than this clause has.
            assert!(self.clause.is_some() || self.candidates.is_empty(), "any operation fits a new clause");
            self.clause = None;
            return;
        }

        for &node in &members {
            self.pressure.release_sources(&self.insts[node]);
        }
        let (mut bundle, locks) = packetizer.close(&mut self.pressure);
        for node in members {
            self.finish(node);
        }
        bundle.starts_clause = self.clause.is_none();
        self.clause = (!bundle.ends_clause()).then_some(Clause { words: clause.words + bundle.words(), locks });
        self.steps.push(Step::Bundle(bundle));
    }

    /// Adds what fits to a bundle. `members` gets the instructions that the bundle completes.
    fn fill(&mut self, packetizer: &mut Packetizer, members: &mut Vec<usize>, has_room_after: bool) {
        // The first round leaves the trans slot for what can go nowhere else.
        for may_take_trans in [false, true] {
            let mut next = 0;
            let mut rejected = 0;
            let is_open =
                |packetizer: &Packetizer| !packetizer.is_full() && (!may_take_trans || packetizer.has_trans_slot());
            while next < self.candidates.len() && rejected < MOST_REJECTED && is_open(packetizer) {
                let node = self.candidates[next];
                next += 1;
                if !self.graph.is_ready(node) {
                    continue;
                }
                let inst = &self.insts[node];
                let has_halves = has_second_half(inst);
                let fits = (has_room_after || !has_halves)
                    && (node == self.head || self.pressure.allows(inst, packetizer.results()))
                    && packetizer.add_first(inst, &self.pressure.channels, may_take_trans);
                if !fits {
                    rejected += 1;
                } else if has_halves {
                    self.graph.claim(node);
                    self.unfinished.push(node);
                } else {
                    members.push(node);
                    self.graph.start(node, |freed| self.candidates.push(freed));
                }
            }
        }
        // A test closes its block, and can share the last bundle.
        let last = self.insts.len() - 1;
        let is_test_next = self.left == members.len() + 1 && self.insts[last].is_test() && self.graph.is_ready(last);
        if is_test_next && packetizer.add_first(&self.insts[last], &self.pressure.channels, true) {
            members.push(last);
        }
    }
}

fn has_second_half(inst: &Inst) -> bool {
    match inst.op {
        Op::Lds(..) => !inst.results.is_empty(),
        Op::ReadArray(element) | Op::WriteArray(element) => element.is_indexed,
        _ => false,
    }
}

/// The move that ends a read of LDS, or an access to an array.
fn second_half(inst: &Inst) -> Operation {
    let (destination, source) = match inst.op {
        Op::ReadArray(element) => (Destination::Var(inst.results[0]), Operand::Element(element)),
        Op::WriteArray(element) => (Destination::Element(element), inst.sources[0].operand),
        _ => (Destination::Var(inst.results[0]), Operand::Queue),
    };
    Operation::new(AluOp::Move, destination, &[source.into()])
}
