//! What memory is known to hold, during a walk down the dominator tree.
//!
//! The instructions that write memory form a chain back to the entry. A load looks a bounded way along it for one that
//! may have changed what an earlier access left; at a join it may also find a value on every edge, and merge them.
//!
//! From further off, it asks an index of all the writes that the walk has met since that access. Those include every
//! write on a path between the two, unless the path goes round a cycle that the walk is still in.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Block, Builder, Dominators, Effects, EntitySet, Function, Op, Position, Result, SecondaryMap, Type, Value,
};

use crate::Context;
use crate::analysis::{AccessIndex, Location, Touch, split_offset};
use crate::edit::weaken;

/// How many writes a load looks past, and how many blocks a join looks through for them.
const WINDOW: usize = 24;
/// How many earlier accesses of an address are tried, and how many edges are merged.
const MOST_CANDIDATES: usize = 4;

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
    /// The previous access of the same bytes, counted from 1.
    previous: u32,
}

#[derive(Default)]
pub(crate) struct Memory {
    /// Each link, with the number of the one before it. Links are numbered from 1.
    chain: Vec<(Link, u32)>,
    /// The last link in each block that has been entered.
    last: SecondaryMap<Block, u32>,
    entered: EntitySet<Block>,
    accesses: Vec<Available>,
    /// By base, offset and size.
    latest: FxHashMap<(Value, i64, u64), u32>,
    current: Option<Block>,
    distant: RefCell<Distant>,
}

/// What is brought up to date only when a search along the chain has been too long.
#[derive(Default)]
struct Distant {
    /// The writes among the first `indexed` links, by their numbers.
    writes: AccessIndex,
    indexed: usize,
    /// The links of the blocks that had an edge from one not yet entered.
    cycles: Vec<(u32, Block)>,
}

/// Why a search along the chain stopped short of its goal.
enum Obstacle {
    Write,
    Distance,
}

/// What a load or store looks for among the earlier accesses of its bytes.
struct Query<'a> {
    context: &'a Context<'a>,
    location: Location,
    ty: Type,
    latest: u32,
}

impl Memory {
    pub fn new(function: &Function) -> Self {
        let blocks = function.block_count();
        let accesses = function.instruction_count() / 4;
        let mut this =
            Self { chain: Vec::with_capacity(accesses), accesses: Vec::with_capacity(accesses), ..Self::default() };
        this.last.resize(blocks);
        this.latest.reserve(accesses);
        this
    }

    fn push(&mut self, block: Block, link: Link) {
        self.chain.push((link, self.last[block]));
        self.last[block] = self.chain.len() as u32;
    }

    pub fn enter(&mut self, function: &Function, dominators: &Dominators, block: Block) {
        self.current = Some(block);
        self.entered.insert(block);
        if let Some(parent) = dominators.parent(block) {
            self.last[block] = self.last[parent];
            self.push(block, Link::Join(block));
            if self.has_unfinished_edge(function, block) {
                self.distant.get_mut().cycles.push((self.last[block], block));
            }
        }
    }

    fn has_unfinished_edge(&self, function: &Function, block: Block) -> bool {
        function
            .predecessors(block)
            .iter()
            .rev()
            .any(|&from| !self.entered.contains(from) || Some(from) == self.current)
    }

    /// Returns what a load gives, if that is known; or a store itself, if memory has its value already.
    pub fn visit(
        &mut self,
        function: &mut Function,
        context: &Context,
        block: Block,
        access: Value,
        effects: Effects,
    ) -> Option<Value> {
        let (content, ptr) = match function[access].op {
            Op::Load { ptr, .. } if !effects.contains(Effects::OBSERVABLE) => (access, ptr),
            Op::Store { args: [stored, ptr], .. } if !effects.contains(Effects::OBSERVABLE) => (stored, ptr),
            _ => {
                if effects.contains(Effects::WRITES) {
                    self.push(block, Link::Write(access));
                }
                return None;
            }
        };
        let (base, offset) = split_offset(function, ptr);
        let ty = function.ty(content);
        let key = (base, offset, context.types.store_size(ty));
        let previous = self.latest.insert(key, self.accesses.len() as u32 + 1).unwrap_or(0);
        let location = (previous != 0).then(|| Location::of(function, context, access)).flatten();
        let found = location.map(|location| Query { context, location, ty, latest: previous }).and_then(|query| {
            let earlier = self.find(function, &query, block);
            if content != access {
                return (earlier == Some(content)).then_some(access);
            }
            let before = Position::Before(access);
            earlier
                .map(|earlier| reuse(function, context, earlier, access, before))
                .or_else(|| self.merge(function, &query, access))
        });
        if content != access && found.is_none() {
            self.push(block, Link::Write(access));
        }
        self.accesses.push(Available { value: content, block, link: self.last[block], previous });
        found
    }

    /// What the bytes hold at the last link of a block.
    fn find(&self, function: &Function, query: &Query, block: Block) -> Option<Value> {
        let at = |number: u32| Some(self.accesses[number.checked_sub(1)? as usize]);
        let dominators = query.context.dominators(function);
        let earlier = std::iter::successors(at(query.latest), |earlier| at(earlier.previous))
            .take(MOST_CANDIDATES)
            .find(|earlier| dominators.dominates(earlier.block, block))?;
        let found = function.resolve(earlier.value);
        // A pointer cannot be made from the bits of an integer, nor a vector that may have a poison lane be read whole.
        let is_number = |ty: Type| ty.is_scalar() && !ty.is_pointer();
        let from = function.ty(found);
        let to = query.ty;
        let convertible = from == to || is_number(from) && is_number(to) && from.lane_bits() == to.lane_bits();
        let is_intact = || match self.search(function, query, self.last[block], |link, _| link == earlier.link) {
            Ok(_) => true,
            Err(Obstacle::Write) => false,
            Err(Obstacle::Distance) => self.is_unwritten_since(function, query, earlier.link),
        };
        (convertible && (query.location.invariant || is_intact())).then_some(found)
    }

    fn is_unwritten_since(&self, function: &Function, query: &Query, link: u32) -> bool {
        let Distant { writes, indexed, cycles } = &mut *self.distant.borrow_mut();
        while cycles.pop_if(|&mut (_, header)| !self.has_unfinished_edge(function, header)).is_some() {}
        if cycles.last().is_some_and(|&(start, _)| start > link) {
            return false;
        }
        for (&(link, _), number) in self.chain[*indexed..].iter().zip(*indexed as u32 + 1..) {
            if let Link::Write(write) = link
                && let Some(touch) = Touch::of(function, query.context, write)
            {
                writes.add_writes(number, &touch);
            }
        }
        *indexed = self.chain.len();
        !writes.overlaps_since(link, &query.location, query.context)
    }

    /// The first link from `link` back that is the goal, if none before it may change the bytes.
    fn search(
        &self,
        function: &Function,
        query: &Query,
        mut link: u32,
        is_goal: impl Fn(u32, Option<Link>) -> bool,
    ) -> Result<u32, Obstacle> {
        let Query { context, location, .. } = query;
        let clobbers = |write: Value, location: &Location| {
            Touch::of(function, context, write).is_some_and(|touch| touch.clobbers(location, context))
        };
        for _ in 0..WINDOW {
            let entry = link.checked_sub(1).map(|index| self.chain[index as usize]);
            if is_goal(link, entry.map(|(link, _)| link)) {
                return Ok(link);
            }
            let (current, previous) = entry.ok_or(Obstacle::Write)?;
            match current {
                // A write on the chain dominates the load, so both are in one trip of any loop around it.
                Link::Write(write) if clobbers(write, &location.in_one_trip()) => return Err(Obstacle::Write),
                Link::Write(_) => {}
                Link::Join(block) => {
                    search_the_way(function, context.dominators(function), block, |write| clobbers(write, location))?
                }
            }
            link = previous;
        }
        Err(Obstacle::Distance)
    }

    /// A phi at the nearest join above a load, if every edge into it has the value.
    fn merge(&self, function: &mut Function, query: &Query, load: Value) -> Option<Value> {
        let is_join = |_, link| matches!(link, Some(Link::Join(block)) if function.predecessors(block).len() > 1);
        let link = self.search(function, query, self.last[function.block_of(load)?], is_join).ok()?;
        let Link::Join(join) = self.chain[link as usize - 1].0 else { return None };
        let edges = function.predecessors(join);
        let dominators = query.context.dominators(function);
        let is_finished = |&from: &Block| self.entered.contains(from) && !dominators.dominates(join, from);
        (edges.len() <= MOST_CANDIDATES && edges.iter().all(is_finished)).then_some(())?;
        let on_edge = |&from: &Block| Some((self.find(function, query, from)?, function.terminator(from)));
        let found: SmallVec<[_; MOST_CANDIDATES]> = edges.iter().map(on_edge).collect::<Option<_>>()?;
        let inputs: SmallVec<[Value; MOST_CANDIDATES]> = found
            .iter()
            .map(|&(value, end)| reuse(function, query.context, value, load, Position::Before(end)))
            .collect();
        Some(function.add_phi(join, query.ty, &inputs))
    }
}

/// An earlier access's value, fit to stand for a load.
fn reuse(function: &mut Function, context: &Context, earlier: Value, load: Value, position: Position) -> Value {
    if matches!(function[earlier].op, Op::Load { .. }) && context.module.stated_range(function, earlier).is_some() {
        weaken(function, earlier, load);
    }
    let ty = function.ty(load);
    Builder::at(function, context.types, position).reinterpret(earlier, ty)
}

/// Looks for an instruction that clobbers between a block and its immediate dominator.
fn search_the_way(
    function: &Function,
    dominators: &Dominators,
    block: Block,
    clobbers: impl Fn(Value) -> bool,
) -> Result<(), Obstacle> {
    let mut between = SmallVec::<[Block; 8]>::new();
    let mut budget = 8 * WINDOW;
    let mut next = Some(block);
    for explored in 0.. {
        let Some(current) = next else { break };
        for &from in function.predecessors(current).iter().filter(|&&from| Some(from) != dominators.parent(block)) {
            if between.contains(&from) {
                continue;
            }
            between.push(from);
            for value in function.instructions(from) {
                budget -= 1;
                if budget == 0 || between.len() > WINDOW {
                    return Err(Obstacle::Distance);
                }
                if clobbers(value) {
                    return Err(Obstacle::Write);
                }
            }
        }
        next = between.get(explored).copied();
    }
    Ok(())
}
