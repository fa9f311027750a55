//! Which values and branches are the same in all the threads that run them together.
//!
//! Divergence starts where the target says, and spreads in three ways: to the users of a divergent value; to the phis
//! where disjoint paths from a divergent branch meet; and to whatever uses a loop's values after threads have left it
//! in different iterations.
//!
//! Meetings are found by carrying a label from each of the branch's edges forward through the blocks in order (Rosemann,
//! Moll and Hack, "An abstract interpretation for SPMD divergence on reducible control flow graphs"). Where the flow is
//! irreducible, one divergent branch makes divergent whatever could differ from one iteration to the next.
//!
//! No two labels can meet among the blocks that one block dominates, so a walk steps straight to the [ways](exits) out.
//! And in a web of forward branches, a walk ends where the [last one](Web) has left nothing to find.

mod exits;

use std::collections::{BTreeMap, BinaryHeap};

use smallvec::SmallVec;
use warpsmith_ir::{Block, Dominators, EntitySet, Function, Node, Op, PackedOption, SecondaryMap, Value};

use self::exits::{Exits, Stop};
use super::{Loop, Loops, Nesting, Users, is_reducible};

/// What a target knows of a value by itself.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Variation {
    /// It may differ between threads whatever its operands are, as a thread's id does.
    PerThread,
    /// It is the same in all threads whatever its operands are, as a ballot is.
    Never,
    WithOperands,
}

/// A target's answer for each parameter and instruction.
pub type Variations<'a> = &'a dyn Fn(&Function, Value) -> Variation;

pub struct Uniformity {
    divergent: EntitySet<Value>,
}

impl Uniformity {
    pub fn new(function: &Function, dominators: &Dominators, loops: &Loops, variations: Variations) -> Self {
        let Survey { divergent, undecided, branches } = Survey::of(function, variations);
        let nesting = &Nesting::new(function, dominators, loops);
        let users = &Users::among(function, &undecided);
        let mut spread = Spread {
            function,
            loops,
            nesting,
            users,
            divergent,
            undecided: EntitySet::with_capacity(function.value_count()),
            values: branches,
            branches: BinaryHeap::new(),
            divergent_loops: EntitySet::new(),
            joins: EntitySet::new(),
            meeting_of: SecondaryMap::new(),
            web: None,
            web_of: SecondaryMap::new(),
        };
        spread.undecided.extend(undecided.iter().copied());
        for &value in &undecided {
            if function.operands(value).iter().any(|&operand| spread.divergent.contains(operand)) {
                spread.mark(value);
            }
        }
        spread.through_data();
        if !spread.branches.is_empty() && !is_reducible(function, dominators) {
            let may_change = |node: &Node| matches!(node.op, Op::Phi(_) | Op::Load { .. } | Op::Call { .. });
            let is_in_entry = |value: Value| function.block_of(value) == Some(function.entry());
            for v in function.collect(may_change).into_iter().filter(|&value| !is_in_entry(value)) {
                spread.mark(v);
            }
            spread.through_data();
            spread.branches.clear();
        }
        if spread.branches.is_empty() {
            return Self { divergent: spread.divergent };
        }
        let exits = Exits::new(function, loops, nesting, users);
        // The last branch goes first, so that earlier ones can skip what it has walked.
        while let Some(position) = spread.branches.pop() {
            spread.through_control(&exits, spread.nesting.order()[position as usize]);
            spread.through_data();
        }
        Self { divergent: spread.divergent }
    }

    /// For a terminator, whether threads may take different edges.
    #[inline]
    pub fn is_divergent(&self, value: Value) -> bool {
        self.divergent.contains(value)
    }
}

/// What one walk in the order of the layout finds. In a kernel that is most of the divergence, so few values are left
/// whose users must be known.
struct Survey {
    divergent: EntitySet<Value>,
    /// The instructions that may still turn out to be divergent.
    undecided: Vec<Value>,
    /// The divergent terminators.
    branches: Vec<Value>,
}

impl Survey {
    fn of(function: &Function, variations: Variations) -> Self {
        let mut divergent = EntitySet::with_capacity(function.value_count());
        let mut undecided = Vec::new();
        let mut branches = Vec::new();
        let params = function.params().iter().copied();
        divergent.extend(params.filter(|&param| variations(function, param) == Variation::PerThread));
        for block in function.blocks() {
            for value in function.instructions(block) {
                let has_divergent_operand =
                    || function.operands(value).iter().any(|&operand| divergent.contains(operand));
                match variations(function, value) {
                    Variation::Never => {}
                    Variation::WithOperands if !has_divergent_operand() => undecided.push(value),
                    Variation::WithOperands | Variation::PerThread => _ = divergent.insert(value),
                }
            }
            branches.extend(function.last(block).filter(|&last| divergent.contains(last)));
        }
        Self { divergent, undecided, branches }
    }
}

struct Spread<'a> {
    function: &'a Function,
    loops: &'a Loops,
    nesting: &'a Nesting,
    users: &'a Users,
    divergent: EntitySet<Value>,
    undecided: EntitySet<Value>,
    /// The divergent values whose users have not heard yet.
    values: Vec<Value>,
    /// The positions of the divergent branches that have not been walked yet.
    branches: BinaryHeap<u32>,
    divergent_loops: EntitySet<Loop>,
    /// The blocks where disjoint paths have met.
    joins: EntitySet<Block>,
    /// A stop that all paths from a block lead to, as an earlier walk has found.
    meeting_of: SecondaryMap<Block, Option<Stop>>,
    web: Option<Web>,
    /// The origin of the last web that each block was a stop of.
    web_of: SecondaryMap<Block, PackedOption<Block>>,
}

/// The stops of one or more walks, which can all be reached from the branch of the last. Wherever two edges met among
/// them, there is a join already.
#[derive(Clone, Copy)]
struct Web {
    /// The branch of its first walk, which names it.
    origin: Block,
    head: Block,
    meeting: Stop,
}

/// The stops that threads from one branch have reached, each with the label of the path that they took.
#[derive(Default)]
struct Frontier {
    labels: BTreeMap<Stop, u32>,
    last_label: u32,
    /// The blocks that it has reached, and those among them that one label reached twice.
    reached: SmallVec<[Block; 8]>,
    rejoined: SmallVec<[Block; 4]>,
}

impl Frontier {
    fn fresh_label(&mut self) -> u32 {
        self.last_label += 1;
        self.last_label
    }
}

impl Spread<'_> {
    fn mark(&mut self, value: Value) {
        if self.undecided.contains(value) && self.divergent.insert(value) {
            self.values.push(value);
        }
    }

    fn through_data(&mut self) {
        while let Some(value) = self.values.pop() {
            for &user in self.users.of(value) {
                if self.divergent.insert(user) {
                    self.values.push(user);
                }
            }
            if let (Op::Branch { .. } | Op::Switch { .. }, Some(block)) =
                (self.function[value].op, self.function.block_of(value))
            {
                self.branches.extend(Some(self.nesting.position(block)).filter(|&position| position != u32::MAX));
            }
        }
    }

    fn through_control(&mut self, exits: &Exits, origin: Block) {
        let mut frontier = Frontier::default();
        for &next in self.function.successors(origin) {
            self.follow(&mut frontier, origin, [origin, next], next.as_u32() | 1 << 31);
        }
        let mut passes_loop = false;
        while let Some((stop, label)) = frontier.labels.pop_first() {
            let Some(&nearest) = frontier.labels.keys().next() else {
                self.meeting_of[origin] = Some(stop);
                if !passes_loop {
                    self.extend_web(&frontier, Web { origin, head: origin, meeting: stop });
                }
                return;
            };
            if let (_, Some(stop_loop)) = stop {
                // Some threads go round again, and the rest are outside.
                if !self.divergent_loops.insert(stop_loop) {
                    self.meeting_of[origin] = Some(stop);
                    return;
                }
                self.leave_at_different_times(exits, &mut frontier, origin, stop_loop);
                passes_loop = true;
                continue;
            }
            let block = self.block_at(stop);
            if let Some(web) =
                self.web.filter(|web| !passes_loop && self.covers(web, (block, label), &frontier, origin))
            {
                // Each of the other stops is also reached through the head.
                for other in Vec::from_iter(frontier.labels.keys().copied()) {
                    self.arrive(&mut frontier, other, label);
                }
                self.meeting_of[origin] = Some(web.meeting);
                return self.extend_web(&frontier, Web { head: origin, ..web });
            }
            if let Some(meeting) = self.run_ahead(exits, block, nearest, origin) {
                self.arrive(&mut frontier, meeting, label);
            } else if let Some(stops) = exits.of_subtree(block) {
                for &stop in stops {
                    if self.is_on_the_way(stop, origin) {
                        self.arrive(&mut frontier, stop, label);
                    }
                }
            } else {
                for &next in self.function.successors(block) {
                    self.follow(&mut frontier, origin, [block, next], label);
                }
            }
        }
    }

    /// Whether a walk has come to the head of a web, and has reached its other stops, all in that web, by other paths.
    fn covers(&self, web: &Web, (block, label): (Block, u32), frontier: &Frontier, origin: Block) -> bool {
        let is_in_web = |stop: Stop| {
            stop == web.meeting || stop.1.is_none() && self.web_of[self.block_at(stop)] == web.origin.into()
        };
        block == web.head
            && self.loops.of(block) == self.loops.of(origin)
            && frontier.labels.iter().all(|(&stop, &other)| other != label && is_in_web(stop))
    }

    fn extend_web(&mut self, frontier: &Frontier, web: Web) {
        let is_exhausted = frontier.rejoined.iter().all(|&block| self.joins.contains(block));
        self.web = is_exhausted.then_some(web);
        for &block in frontier.reached.iter().filter(|_| is_exhausted) {
            self.web_of[block] = web.origin.into();
        }
    }

    fn block_at(&self, (place, repeated): Stop) -> Block {
        repeated.map_or_else(|| self.nesting.order()[place as usize / 2], |repeated| self.loops.header(repeated))
    }

    /// The furthest stop up to `limit` that all paths from a block are known to lead to. Many branches may lead into one
    /// row of blocks, as those of a `switch` whose cases fall through do, so each block on the way remembers it.
    fn run_ahead(&mut self, exits: &Exits, block: Block, limit: Stop, origin: Block) -> Option<Stop> {
        let mut passed = SmallVec::<[Block; 8]>::new();
        let mut reached = None;
        let mut next = Some(block);
        while let Some(block) = next {
            let only_exit = exits.of_subtree(block).filter(|stops| stops.len() == 1).map(|stops| stops[0]);
            let mut known = self.meeting_of[block].into_iter().chain(only_exit);
            let Some(stop) = known.find(|&stop| stop <= limit && self.is_on_the_way(stop, origin)) else { break };
            passed.push(block);
            reached = Some(stop);
            next = (stop < limit && stop.1.is_none()).then(|| self.block_at(stop));
        }
        for block in passed {
            self.meeting_of[block] = reached;
        }
        reached
    }

    /// Going round a loop matters only if the branch is within it.
    fn is_on_the_way(&self, stop: Stop, origin: Block) -> bool {
        stop.1.is_none_or(|stop_loop| self.loops.contains(stop_loop, origin))
    }

    fn follow(&mut self, frontier: &mut Frontier, origin: Block, edge: [Block; 2], label: u32) {
        let stop = exits::stop_of(self.loops, self.nesting, edge);
        if self.is_on_the_way(stop, origin) {
            self.arrive(frontier, stop, label);
        }
    }

    fn arrive(&mut self, frontier: &mut Frontier, stop: Stop, label: u32) {
        let block = self.block_at(stop);
        match frontier.labels.insert(stop, label) {
            None => return frontier.reached.push(block),
            Some(earlier) if earlier == label => return frontier.rejoined.push(block),
            Some(_) => {}
        }
        let joined = frontier.fresh_label();
        frontier.labels.insert(stop, joined);
        let function = self.function;
        if !self.joins.insert(block) {
            return;
        }
        for phi in function.phis(block) {
            let mut defined = function.operands(phi).iter().filter(|&&input| !function.is_undefined(input));
            if defined.next().is_some_and(|first| defined.any(|other| other != first)) {
                self.mark(phi);
            }
        }
    }

    fn leave_at_different_times(&mut self, exits: &Exits, frontier: &mut Frontier, origin: Block, left_loop: Loop) {
        let function = self.function;
        let inside = self.nesting.position(self.loops.header(left_loop))..=self.nesting.last_position(left_loop);
        let mut position = *inside.start();
        while inside.contains(&position) {
            let block = self.nesting.order()[position as usize];
            let headed = self.loops.of(block).filter(|&inner| self.loops.header(inner) == block);
            if let Some(inner) = headed.filter(|&inner| exits.reach_of_loop(inner).is_within(&inside)) {
                position = self.nesting.last_position(inner) + 1;
                continue;
            }
            position += 1;
            if exits.reach_of_block(block).is_within(&inside) {
                continue;
            }
            for value in function.instructions(block) {
                for &user in self.users.of(value) {
                    if function.block_of(user).is_some_and(|home| !inside.contains(&self.nesting.position(home))) {
                        self.mark(user);
                    }
                }
            }
            for &next in function.successors(block) {
                if !inside.contains(&self.nesting.position(next)) {
                    let label = frontier.fresh_label();
                    self.follow(frontier, origin, [block, next], label);
                }
            }
        }
    }
}
