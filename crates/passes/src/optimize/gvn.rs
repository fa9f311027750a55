//! Value numbering: one walk down the dominator tree that folds each instruction, or finds an earlier one that computes
//! the same. It moves nothing, so it never adds work to a path or keeps a value alive for a path that lacked it.
//!
//! `gvn` also forwards loads from earlier loads and stores. The instructions that write memory form a chain back to the
//! entry, and a load looks a bounded way along it for one that may have changed what it reads.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::*;

use crate::analysis::{Expressions, Location, Touch, split_offset};
use crate::{Change, Context, dead_code, propagate};

/// How many writes a load looks past, and how many blocks a join looks through for them.
const WINDOW: usize = 24;

/// Pure instructions only.
pub fn early_cse(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(number(function, context, None))
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    Ok(number(function, context, Some(Memory::default())))
}

fn number(function: &mut Function, context: &Context, mut memory: Option<Memory>) -> Change {
    let dominators = context.dominators(function);
    let mut expressions = Expressions::new(dominators, function.value_count() / 2);
    let mut changed = false;
    for &block in dominators.preorder() {
        memory.iter_mut().for_each(|memory| memory.enter(dominators, block));
        super::walk(function, &[block], |function, block, value| {
            let effects = context.module.effects(function, value);
            let same = if (effects - Effects::MAY_TRAP).is_empty() {
                propagate::simplify(function, context.types, value).or_else(|| {
                    let earlier =
                        (!function[value].op.is_phi()).then(|| expressions.find_or_add(function, value, block))??;
                    weaken(function, earlier, value).then_some(earlier)
                })
            } else {
                memory.as_mut().and_then(|memory| memory.visit(function, context, block, value, effects))
            };
            if let Some(same) = same {
                function.replace(value, same);
                changed = true;
            }
        });
    }
    Change::instructions_if(dead_code::sweep(function, context.module) || changed)
}

/// Makes `earlier` promise no more than `later` does. Returns false if it cannot stand for `later`.
fn weaken(function: &mut Function, earlier: Value, later: Value) -> bool {
    if function.attachments(earlier) != function.attachments(later) {
        function.set_attachments(earlier, None);
    }
    let flags = function[later].flags;
    function[earlier].flags &= flags;
    function.range(earlier) == function.range(later)
}

/// A link in the chain of what may have written memory.
#[derive(Clone, Copy)]
enum Link {
    Write(Value),
    /// Whatever lies on the paths into this block from its immediate dominator.
    Join(Block),
}

/// A value known to be in memory, as of a link of the chain.
#[derive(Clone, Copy)]
struct Available {
    value: Value,
    block: Block,
    link: u32,
}

#[derive(Default)]
struct Memory {
    /// Each link, with the number of the one before it. Links are numbered from 1.
    chain: Vec<(Link, u32)>,
    /// The last link in each block that has been entered.
    last: SecondaryMap<Block, u32>,
    /// By base, offset and size.
    available: FxHashMap<(Value, i64, u64), Available>,
}

impl Memory {
    fn push(&mut self, block: Block, link: Link) {
        self.chain.push((link, self.last[block]));
        self.last[block] = self.chain.len() as u32;
    }

    fn enter(&mut self, dominators: &Dominators, block: Block) {
        if let Some(parent) = dominators.parent(block) {
            self.last[block] = self.last[parent];
            self.push(block, Link::Join(block));
        }
    }

    fn visit(
        &mut self,
        function: &mut Function,
        context: &Context,
        block: Block,
        value: Value,
        effects: Effects,
    ) -> Option<Value> {
        if effects.contains(Effects::WRITES) {
            self.push(block, Link::Write(value));
        }
        let (content, ptr) = match function[value].op {
            _ if effects.contains(Effects::OBSERVABLE) => return None,
            Op::Load { ptr, .. } => (value, ptr),
            Op::Store { args: [stored, ptr], .. } => (stored, ptr),
            _ => return None,
        };
        let ((base, offset), ty) = (split_offset(function, ptr), function.ty(content));
        let now = Available { value: content, block, link: self.last[block] };
        let key = (base, offset, context.types.store_size(ty));
        let earlier = self.available.insert(key, now).filter(|_| content == value)?;
        let found = function.resolve(earlier.value);
        // A pointer cannot be made from the bits of an integer, nor a vector that may have a poison lane be read whole.
        let is_number = |ty: Type| ty.is_scalar() && !ty.is_pointer();
        let from = function.ty(found);
        let convertible = from == ty || is_number(from) && is_number(ty) && from.lane_bits() == ty.lane_bits();
        if !convertible
            || !context.dominators(function).dominates(earlier.block, block)
            || self.is_clobbered(function, context, value, now.link, earlier.link)
        {
            return None;
        }
        if matches!(function[found].op, Op::Load { .. }) && context.module.stated_range(function, found).is_some() {
            weaken(function, found, value);
        }
        Some(Builder::before(function, context.types, value).reinterpret(found, ty))
    }

    /// Whether a link after `since`, up to `link`, may change what `load` reads.
    fn is_clobbered(&self, function: &Function, context: &Context, load: Value, mut link: u32, since: u32) -> bool {
        let location = Location::of(function, context, load).expect("a load has a location");
        let clobbers =
            |write: Value| Touch::of(function, context, write).is_some_and(|touch| touch.clobbers(&location, context));
        for _ in 0..WINDOW {
            if link == since || location.invariant {
                return false;
            }
            let (current, previous) = self.chain[link as usize - 1];
            let clobbered = match current {
                Link::Write(write) => clobbers(write),
                Link::Join(block) => any_on_the_way(function, context.dominators(function), block, clobbers),
            };
            if clobbered {
                break;
            }
            link = previous;
        }
        true
    }
}

/// Whether an instruction between a block and its immediate dominator passes `test`, or they are too many to try.
fn any_on_the_way(function: &Function, dominators: &Dominators, block: Block, test: impl Fn(Value) -> bool) -> bool {
    let (mut between, mut budget) = (SmallVec::<[Block; 8]>::new(), 8 * WINDOW);
    let mut next = Some(block);
    for explored in 0.. {
        let Some(current) = next else { break };
        for &from in function.predecessors(current).iter().filter(|&&from| Some(from) != dominators.parent(block)) {
            if between.contains(&from) {
                continue;
            }
            between.push(from);
            let mut spend = || budget.checked_sub(1).map(|left| budget = left).is_none();
            if between.len() > WINDOW || function.instructions(from).any(|value| spend() || test(value)) {
                return true;
            }
        }
        next = between.get(explored).copied();
    }
    false
}
