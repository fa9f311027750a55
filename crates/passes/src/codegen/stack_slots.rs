//! Stack objects whose lifetimes never overlap share one alloca.
//!
//! An object may be alive at a point if some path from a `lifetime.start` reaches it with no `lifetime.end`. A walk
//! from its starts gives that as ranges of a numbering of the blocks and markers. The largest objects choose first.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Block, Function, Intrinsic, Op, PackedOption, Result, SecondaryMap, Value};

use crate::analysis::{LiveInterval, Segment, fixed_size};
use crate::{Change, Context};

/// How many slots an object tries from the largest on, and how many from where the last object went.
const MOST_TRIES: usize = 64;
/// The blocks that the walks may enter, for each block and marker of the function.
const WALK_BUDGET: usize = 128;

#[derive(Clone, Copy)]
struct Marker {
    block: Block,
    at: u32,
    starts: bool,
}

struct Slot {
    host: Value,
    taken: LiveInterval,
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    if !function.any(|node| matches!(node.op, Op::Intrinsic { id: Intrinsic::LifetimeStart, .. })) {
        return Ok(Change::Nothing);
    }
    let Some(mut lifetimes) = Lifetimes::new(function, context) else { return Ok(Change::Nothing) };
    // Outside the entry, each run of an alloca makes another object.
    let in_frame = lifetimes.markers.keys().filter(|&&object| function.block_of(object) == Some(function.entry()));
    let sized = |&object: &Value| Some((Reverse(fixed_size(function, context.types, object)?), object));
    let mut objects: Vec<_> = in_frame.filter_map(sized).collect();
    objects.sort_unstable();

    let mut slots = Vec::<Slot>::new();
    let mut last_chosen = 0;
    let mut changed = false;
    for (_, object) in objects {
        let Some(ranges) = lifetimes.ranges(function, object) else { continue };
        let fits = |&index: &usize| {
            function.ty(slots[index].host) == function.ty(object)
                && ranges.iter().all(|range| !slots[index].taken.overlaps(range.clone().into()))
        };
        let mut tried = (0..slots.len()).take(MOST_TRIES).chain((last_chosen..slots.len()).take(MOST_TRIES));
        let index = tried.find(fits).unwrap_or(slots.len());
        if let Some(slot) = slots.get(index) {
            move_in(function, object, slot.host);
            last_chosen = index;
            changed = true;
        } else {
            slots.push(Slot { host: object, taken: LiveInterval::default() });
        }
        slots[index].taken.extend(ranges.into_iter().map(Segment::from));
    }
    Ok(Change::instructions_if(changed))
}

fn move_in(function: &mut Function, object: Value, host: Value) {
    if let (Op::Alloca { align: needed, .. }, Op::Alloca { align, .. }) = (function[object].op, &mut function[host].op)
    {
        *align = needed.max(*align);
    }
    function.move_to(host, function.start_of(function.entry()));
    function.replace(object, host);
}

struct Lifetimes {
    /// Each object's markers, in the order of their numbers.
    markers: FxHashMap<Value, Vec<Marker>>,
    spans: SecondaryMap<Block, Range<u32>>,
    /// The object whose walk last entered each block.
    entered: SecondaryMap<Block, PackedOption<Value>>,
    budget: usize,
}

impl Lifetimes {
    /// `None` if a marker does not name its object.
    fn new(function: &Function, context: &Context) -> Option<Self> {
        let mut markers = FxHashMap::<Value, Vec<Marker>>::default();
        let mut spans = SecondaryMap::new();
        let mut at = 0;
        for &block in context.dominators(function).reverse_postorder() {
            let start = at;
            for value in function.instructions(block) {
                if let Op::Intrinsic { id: id @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd), .. } =
                    function[value].op
                {
                    let object = function.operands(value)[0];
                    matches!(function[object].op, Op::Alloca { .. }).then_some(())?;
                    at += 1;
                    markers.entry(object).or_default().push(Marker {
                        block,
                        at,
                        starts: id == Intrinsic::LifetimeStart,
                    });
                }
            }
            at += 1;
            spans[block] = start..at;
        }
        Some(Self { markers, spans, entered: SecondaryMap::new(), budget: WALK_BUDGET * at as usize })
    }

    /// Where an object may be alive, as disjoint ranges. `None` if it always is.
    fn ranges(&mut self, function: &Function, object: Value) -> Option<Vec<Range<u32>>> {
        let markers = &self.markers[&object];
        let mut pending: Vec<(Block, u32)> =
            markers.iter().filter(|marker| marker.starts).map(|marker| (marker.block, marker.at)).collect();
        let mut ranges = Vec::new();
        while let Some((block, start)) = pending.pop() {
            self.budget = self.budget.checked_sub(1)?;
            // Another start has a walk of its own.
            let next = markers.get(markers.partition_point(|marker| marker.at <= start));
            if let Some(marker) = next.filter(|marker| marker.block == block) {
                ranges.push(start..marker.at);
                continue;
            }
            ranges.push(start..self.spans[block].end);
            for &next in function.successors(block) {
                if std::mem::replace(&mut self.entered[next], object.into()) != object.into() {
                    pending.push((next, self.spans[next].start));
                }
            }
        }
        (!ranges.is_empty()).then_some(ranges)
    }
}
