//! Where control and values leave each part of a function, so that a walk can step over the part.

use std::cell::OnceCell;
use std::ops::{Range, RangeInclusive};

use warpsmith_ir::{Block, Function, SecondaryMap};

use crate::analysis::{Children, Loop, Loops, Nesting, Users};

/// A subtree with more exits is walked block by block, which keeps the lists in step with the function.
const MOST_EXITS: usize = 8;

/// A place in the walk. A block is at twice its position. A loop's way back to its header is just past its last block,
/// and before those of the loops around it.
pub type Stop = (u32, Option<Loop>);

pub fn stop_of(loops: &Loops, nesting: &Nesting, [from, to]: [Block; 2]) -> Stop {
    match loops.of(to).filter(|_| nesting.position(to) <= nesting.position(from)) {
        Some(repeated) => (2 * nesting.last_position(repeated) + 1, Some(repeated)),
        None => (2 * nesting.position(to), None),
    }
}

/// The first and last position that some blocks branch to, or have users of their values in.
#[derive(Clone, Copy)]
pub struct Reach {
    first: u32,
    last: u32,
}

impl Default for Reach {
    fn default() -> Self {
        Self { first: u32::MAX, last: 0 }
    }
}

impl Reach {
    fn with(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    pub fn is_within(self, positions: &RangeInclusive<u32>) -> bool {
        self.first >= *positions.start() && self.last <= *positions.end()
    }
}

#[derive(Default)]
struct Reaches {
    of_blocks: SecondaryMap<Block, Reach>,
    of_loops: SecondaryMap<Loop, Reach>,
}

pub struct Exits<'a> {
    function: &'a Function,
    loops: &'a Loops,
    nesting: &'a Nesting,
    users: &'a Users,
    /// Where each block's are in `lists`.
    of_subtrees: SecondaryMap<Block, Option<Range<usize>>>,
    lists: Vec<Stop>,
    /// Only a divergent loop needs them.
    reaches: OnceCell<Reaches>,
}

impl<'a> Exits<'a> {
    pub fn new(function: &'a Function, loops: &'a Loops, nesting: &'a Nesting, users: &'a Users) -> Self {
        let mut of_subtrees = SecondaryMap::<Block, Option<Range<usize>>>::new();
        let mut last_positions = SecondaryMap::<Block, u32>::new();
        let mut lists = Vec::with_capacity(2 * function.block_count());
        let mut stops = Vec::new();
        for &block in nesting.order().iter().rev() {
            let Children { inside, after } = nesting.children(block);
            let first = nesting.position(block);
            let last = after.last().or(inside.last()).map_or(first, |&child| last_positions[child]);
            last_positions[block] = last;
            let leaves = |&(place, repeated): &Stop| match repeated {
                Some(repeated) => nesting.position(loops.header(repeated)) < first,
                None => place / 2 > last,
            };
            let direct = function.successors(block).iter().map(|&next| stop_of(loops, nesting, [block, next]));
            stops.clear();
            stops.extend(direct.filter(leaves));
            let mut are_known = true;
            for &child in inside.iter().chain(after) {
                match of_subtrees[child].clone() {
                    Some(list) => stops.extend(lists[list].iter().copied().filter(leaves)),
                    None => are_known = false,
                }
            }
            stops.sort_unstable();
            stops.dedup();
            if are_known && stops.len() <= MOST_EXITS {
                of_subtrees[block] = Some(lists.len()..lists.len() + stops.len());
                lists.append(&mut stops);
            }
        }
        Self { function, loops, nesting, users, of_subtrees, lists, reaches: OnceCell::new() }
    }

    /// The stops that threads come to when they leave a block's subtree of the nesting, if those are few.
    pub fn of_subtree(&self, block: Block) -> Option<&[Stop]> {
        self.of_subtrees[block].clone().map(|list| &self.lists[list])
    }

    pub fn reach_of_block(&self, block: Block) -> Reach {
        self.reaches().of_blocks[block]
    }

    pub fn reach_of_loop(&self, id: Loop) -> Reach {
        self.reaches().of_loops[id]
    }

    fn reaches(&self) -> &Reaches {
        let Self { function, loops, nesting, users, .. } = *self;
        self.reaches.get_or_init(|| {
            let mut reaches = Reaches::default();
            for &block in nesting.order() {
                let Some(innermost) = loops.of(block) else { continue };
                let readers = function.instructions(block).flat_map(|value| users.of(value));
                let homes = readers.filter_map(|&user| function.block_of(user));
                let positions = homes.chain(function.successors(block).iter().copied()).map(|at| nesting.position(at));
                let reach = positions.map(|at| Reach { first: at, last: at }).fold(Reach::default(), Reach::with);
                reaches.of_blocks[block] = reach;
                reaches.of_loops[innermost] = reaches.of_loops[innermost].with(reach);
            }
            for inner in loops.all() {
                if let Some(outer) = loops.parent(inner) {
                    reaches.of_loops[outer] = reaches.of_loops[outer].with(reaches.of_loops[inner]);
                }
            }
            reaches
        })
    }
}
