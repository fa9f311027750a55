//! Keeps a row of early exits from nesting without end.
//!
//! In `if (a) return; if (b) return; ...` each test lies in an arm of the one before, and each open arm holds a mask of
//! lanes. So every so often the rest of the row is lifted out, to follow its start under a flag. That costs two or three
//! scalar instructions, and all the masks so far are dead by then.
//!
//! A wave that has left early must still test each flag. So the lifted parts are grouped, and one test skips a whole group.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Function, SecondaryMap};

use crate::analysis::{Children, Loops, Nesting};

/// With a mask and a flag for each level, in waves of 64 lanes, this many levels take a quarter of AMD's SGPRs.
const MOST_LEVELS: u32 = 6;
/// The parts in a group. A row of a thousand exits then takes about as many tests within a group as between groups.
const PARTS_IN_GROUP: u32 = 12;
/// An arm with this many blocks starts a row of its own, unless it is the largest. Otherwise the subtrees of a large
/// `switch` would all be lifted to one place, each with a flag. A smaller arm seldom has enough levels to need lifting.
const LARGE_ARM: u32 = 32;

/// Where a block stands in a row.
#[derive(Clone, Copy, Default)]
struct Link {
    /// The block that the row starts with; `None` for that block itself.
    first: Option<Block>,
    /// The block that the lifted parts of this group follow, unless that is the row's first.
    group: Option<Block>,
    /// Whether it is lifted to head a group, which its children then start.
    heads_group: bool,
    /// The parts of the row that have been lifted so far.
    parts: u32,
    /// The arms that are open here, since the start or the last lifting.
    levels: u32,
}

/// The children of each block in the tree that is folded. `diverges` says whether a block's branch opens an arm.
pub fn children(
    function: &Function,
    nesting: &Nesting,
    loops: &Loops,
    diverges: impl Fn(Block) -> bool,
) -> SecondaryMap<Block, Children> {
    let furthest = furthest_targets(function, nesting);
    let sizes = subtree_sizes(nesting);
    let mut links = SecondaryMap::<Block, Link>::new();
    let mut lifted = SecondaryMap::<Block, Vec<Block>>::new();
    let mut is_lifted = SecondaryMap::<Block, bool>::new();
    for &block in nesting.order() {
        let Children { inside, after } = nesting.children(block);
        let is_header = loops.of(block).is_some_and(|innermost| loops.header(innermost) == block);
        let candidates = if is_header { after } else { inside };
        let is_join = |child: &Block| function.predecessors(*child).len() > 1;
        // Only an arm or the last join can be lifted: no sibling may wait for it.
        let first_free = candidates.iter().rposition(is_join).unwrap_or(0);
        let largest = candidates[first_free..].iter().copied().max_by_key(|&child| sizes[child]);
        for (index, &child) in candidates.iter().enumerate().skip(first_free) {
            if sizes[child] >= LARGE_ARM && Some(child) != largest {
                continue;
            }
            let passes_it = |position: u32| position > nesting.position(child);
            let is_guarded = !is_join(&child) || candidates[..index].iter().any(|&other| passes_it(furthest[other]));
            let parent = links[block];
            let first = parent.first.unwrap_or(block);
            let mut link = Link {
                first: Some(first),
                group: if parent.heads_group { Some(child) } else { parent.group },
                heads_group: false,
                parts: parent.parts,
                levels: parent.levels + u32::from(is_guarded && (is_header || diverges(block))),
            };
            if link.levels > MOST_LEVELS {
                link.parts += 1;
                link.heads_group = link.parts.is_multiple_of(PARTS_IN_GROUP);
                link.levels = 1;
                lifted[link.group.filter(|_| !link.heads_group).unwrap_or(first)].push(child);
                is_lifted[child] = true;
            }
            links[child] = link;
        }
    }

    let with_lifted = |list: &[Block]| -> SmallVec<[Block; 4]> {
        let staying = list.iter().filter(|&&child| !is_lifted[child]);
        staying.flat_map(|child| std::iter::once(child).chain(&lifted[*child])).copied().collect()
    };
    let mut all = SecondaryMap::<Block, Children>::new();
    for &block in nesting.order() {
        let Children { inside, after } = nesting.children(block);
        all[block] = Children { inside: with_lifted(inside), after: with_lifted(after) };
    }
    // The entry has no parent, so what follows its row comes last among its own children.
    all[function.entry()].inside.extend_from_slice(&lifted[function.entry()]);
    all
}

fn subtree_sizes(nesting: &Nesting) -> SecondaryMap<Block, u32> {
    let mut sizes = SecondaryMap::<Block, u32>::new();
    for &block in nesting.order().iter().rev() {
        let Children { inside, after } = nesting.children(block);
        sizes[block] = 1 + inside.iter().chain(after).map(|&child| sizes[child]).sum::<u32>();
    }
    sizes
}

/// For each block, the latest position that a branch of its subtree leads to.
fn furthest_targets(function: &Function, nesting: &Nesting) -> SecondaryMap<Block, u32> {
    let mut furthest = SecondaryMap::<Block, u32>::new();
    for &block in nesting.order().iter().rev() {
        let Children { inside, after } = nesting.children(block);
        let targets = function.successors(block).iter().map(|&next| nesting.position(next));
        furthest[block] = targets.chain(inside.iter().chain(after).map(|&child| furthest[child])).max().unwrap_or(0);
    }
    furthest
}
