//! Which values and branches are the same in all the threads that run them together.
//!
//! Divergence starts where the target says, and spreads in three ways: to the users of a divergent value; to the phis
//! where disjoint paths from a divergent branch meet; and to whatever uses a loop's values after threads have left it
//! in different iterations.
//!
//! Meetings are found by carrying a label from each of the branch's edges forward through the blocks in order (Rosemann,
//! Moll and Hack, "An abstract interpretation for SPMD divergence on reducible control flow graphs"). Where the flow is
//! irreducible, one divergent branch makes divergent whatever could differ from one iteration to the next.

use std::collections::{BTreeMap, BinaryHeap};

use warpsmith_ir::{Block, Dominators, EntitySet, Function, Node, Op, SecondaryMap, Value};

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
        let mut spread = Spread {
            function,
            loops,
            nesting: Nesting::new(function, dominators, loops),
            users: Users::new(function),
            divergent: EntitySet::with_capacity(function.value_count()),
            pinned: EntitySet::new(),
            values: Vec::new(),
            branches: BinaryHeap::new(),
            divergent_loops: EntitySet::new(),
            exits: SecondaryMap::new(),
            joins: EntitySet::new(),
            meeting_of: SecondaryMap::new(),
        };
        let instructions = function.blocks().flat_map(|block| function.instructions(block));
        for value in function.params().iter().copied().chain(instructions) {
            match variations(function, value) {
                Variation::PerThread => spread.mark(value),
                Variation::Never => _ = spread.pinned.insert(value),
                Variation::WithOperands => {}
            }
        }
        spread.through_data();
        if !spread.branches.is_empty() && !is_reducible(function, dominators) {
            let may_change = |node: &Node| matches!(node.op, Op::Phi(_) | Op::Load { .. } | Op::Call { .. });
            let is_in_entry = |value: Value| function.block_of(value) == Some(function.entry());
            function.collect(may_change).into_iter().filter(|&value| !is_in_entry(value)).for_each(|v| spread.mark(v));
            spread.through_data();
            spread.branches.clear();
        }
        if !spread.branches.is_empty() {
            spread.skip_jumps();
        }
        // The last branch goes first, so that earlier ones can skip what it has walked.
        while let Some(position) = spread.branches.pop() {
            spread.through_control(spread.nesting.order()[position as usize]);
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

/// A place in the walk. A block is at twice its position. A loop's way back to its header is just past its last block,
/// and before those of the loops around it.
type Stop = (u32, Option<Loop>);

struct Spread<'a> {
    function: &'a Function,
    loops: &'a Loops,
    nesting: Nesting,
    users: Users,
    divergent: EntitySet<Value>,
    pinned: EntitySet<Value>,
    /// The divergent values whose users have not heard yet.
    values: Vec<Value>,
    /// The positions of the divergent branches that have not been walked yet.
    branches: BinaryHeap<u32>,
    divergent_loops: EntitySet<Loop>,
    /// The edges out of each divergent loop.
    exits: SecondaryMap<Loop, Vec<[Block; 2]>>,
    /// The blocks where disjoint paths have met.
    joins: EntitySet<Block>,
    /// Where the walk from a block's branch ended, or where the row of jumps that it starts does.
    meeting_of: SecondaryMap<Block, Option<Stop>>,
}

/// The stops that threads from one branch have reached, each with the label of the path that they took.
#[derive(Default)]
struct Frontier {
    labels: BTreeMap<Stop, u32>,
    last_label: u32,
}

impl Frontier {
    fn fresh_label(&mut self) -> u32 {
        self.last_label += 1;
        self.last_label
    }
}

impl Spread<'_> {
    fn mark(&mut self, value: Value) {
        if !self.pinned.contains(value) && self.divergent.insert(value) {
            self.values.push(value);
        }
    }

    fn through_data(&mut self) {
        while let Some(value) = self.values.pop() {
            for &user in self.users.of(value) {
                if !self.pinned.contains(user) && self.divergent.insert(user) {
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

    /// Many branches may lead into one row of jumps, as those of a `switch` whose cases fall through do.
    fn skip_jumps(&mut self) {
        for &block in self.nesting.order().iter().rev() {
            if let Op::Jump(next) = self.function[self.function.terminator(block)].op
                && self.nesting.position(next) > self.nesting.position(block)
            {
                self.meeting_of[block] = self.meeting_of[next].or(Some((2 * self.nesting.position(next), None)));
            }
        }
    }

    fn through_control(&mut self, origin: Block) {
        let mut frontier = Frontier::default();
        for &next in self.function.successors(origin) {
            self.follow(&mut frontier, origin, [origin, next], next.as_u32() | 1 << 31);
        }
        while let Some((stop, label)) = frontier.labels.pop_first() {
            let Some(&nearest) = frontier.labels.keys().next() else {
                self.meeting_of[origin] = Some(stop);
                return;
            };
            if let (_, Some(stop_loop)) = stop {
                // Some threads go round again, and the rest are outside.
                if !self.divergent_loops.insert(stop_loop) {
                    self.meeting_of[origin] = Some(stop);
                    return;
                }
                self.leave_at_different_times(&mut frontier, origin, stop_loop);
                continue;
            }
            let block = self.nesting.order()[stop.0 as usize / 2];
            match self.meeting_of[block].filter(|&meeting| meeting <= nearest && self.is_on_the_way(meeting, origin)) {
                Some(meeting) => self.arrive(&mut frontier, meeting, label),
                None => {
                    for &next in self.function.successors(block) {
                        self.follow(&mut frontier, origin, [block, next], label);
                    }
                }
            }
        }
    }

    /// Going round a loop matters only if the branch is within it.
    fn is_on_the_way(&self, stop: Stop, origin: Block) -> bool {
        stop.1.is_none_or(|stop_loop| self.loops.contains(stop_loop, origin))
    }

    fn follow(&mut self, frontier: &mut Frontier, origin: Block, [from, to]: [Block; 2], label: u32) {
        let stop = match self.loops.of(to).filter(|_| self.nesting.position(to) <= self.nesting.position(from)) {
            Some(repeated) => (2 * self.nesting.last_position(repeated) + 1, Some(repeated)),
            None => (2 * self.nesting.position(to), None),
        };
        if self.is_on_the_way(stop, origin) {
            self.arrive(frontier, stop, label);
        }
    }

    fn arrive(&mut self, frontier: &mut Frontier, stop: Stop, label: u32) {
        if *frontier.labels.entry(stop).or_insert(label) == label {
            return;
        }
        let joined = frontier.fresh_label();
        frontier.labels.insert(stop, joined);
        let function = self.function;
        let block =
            stop.1.map_or_else(|| self.nesting.order()[stop.0 as usize / 2], |stop_loop| self.loops.header(stop_loop));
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

    fn leave_at_different_times(&mut self, frontier: &mut Frontier, origin: Block, left_loop: Loop) {
        let function = self.function;
        let inside = self.nesting.position(self.loops.header(left_loop))..=self.nesting.last_position(left_loop);
        let mut exits = Vec::new();
        let mut position = *inside.start();
        while inside.contains(&position) {
            let block = self.nesting.order()[position as usize];
            // What is used after this loop is used after an inner one too, and so is marked if that one is divergent.
            let is_done = |&inner: &Loop| {
                inner != left_loop && self.loops.header(inner) == block && self.divergent_loops.contains(inner)
            };
            if let Some(inner) = self.loops.of(block).filter(is_done) {
                exits.extend_from_slice(&self.exits[inner]);
                position = self.nesting.last_position(inner) + 1;
                continue;
            }
            for value in function.instructions(block) {
                for index in 0..self.users.of(value).len() {
                    let user = self.users.of(value)[index];
                    if function.block_of(user).is_some_and(|home| !inside.contains(&self.nesting.position(home))) {
                        self.mark(user);
                    }
                }
            }
            exits.extend(function.successors(block).iter().map(|&next| [block, next]));
            position += 1;
        }
        exits.retain(|&[_, next]| !inside.contains(&self.nesting.position(next)));
        for &edge in &exits {
            let label = frontier.fresh_label();
            self.follow(frontier, origin, edge, label);
        }
        self.exits[left_loop] = exits;
    }
}
