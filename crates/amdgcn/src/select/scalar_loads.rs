//! Which loads the scalar unit may do.
//!
//! The scalar cache is not kept coherent with stores, and an acquire does not invalidate it (LLVM's "User Guide for
//! AMDGPU Backend", "Memory Spaces"). So a uniform load can be scalar only if no write to its bytes can come before it:
//! none of its own wave, and none that another wave of the work-group publishes. If a write can follow, the load keeps its
//! order with it, and [is waited for](crate::machine::waits) first.
//!
//! Instructions are numbered in the order of the layout. What can run before an instruction lies before its *horizon*:
//! itself, or the end of the cycles around it.

use warpsmith_ir::{Block, EntitySet, Flags, Function, Op, Scope, SecondaryMap, Type, Value};
use warpsmith_passes::Context;
use warpsmith_passes::analysis::{Location, Touch, Uniformity};

use crate::builtin::Builtin;
use crate::isa::Opcode;
use crate::machine::Motion;
use crate::space;

/// Only the first so many writes are compared with a load. Any later one is taken to clobber it.
const MOST_WRITES: usize = 48;

pub struct ScalarLoads(SecondaryMap<Value, Option<Motion>>);

/// How an instruction bears on what the work-group's waves see of each other's writes.
#[derive(Clone, Copy)]
struct Synchronization {
    acquires: bool,
    releases: bool,
}

/// What a kernel does to global memory. Each entry has the number of its instruction.
#[derive(Default)]
struct Survey {
    writes: Vec<(u32, Touch)>,
    /// The addresses of compare-and-swaps.
    swapped: EntitySet<Value>,
    first_acquire: Option<u32>,
    last_release: u32,
    loads: Vec<(u32, Value, Location)>,
    /// The first and last instruction of each outermost cycle, in order.
    cycles: Vec<(u32, u32)>,
}

impl ScalarLoads {
    pub fn of(function: &Function, context: &Context, uniformity: &Uniformity) -> Self {
        let is_kernel = context.prototype.is_kernel();
        let mut motions = SecondaryMap::new();
        let mut survey = Survey::default();
        let mut starts = SecondaryMap::<Block, Option<u32>>::new();
        let mut number = 0;
        for block in function.blocks() {
            starts[block] = Some(number + 1);
            for value in function.instructions(block) {
                number += 1;
                match uniform_load(function, context, uniformity, value) {
                    Some(location) if space::is_constant(location.space) || location.invariant => {
                        motions[value] = Some(Motion::Invariant);
                    }
                    Some(location) if is_kernel && is_plain_global(function, value) => {
                        survey.loads.push((number, value, location));
                    }
                    None if is_kernel => survey.note(function, context, value, number),
                    _ => {}
                }
            }
            if let Some(start) = function.successors(block).iter().filter_map(|&next| starts[next]).min() {
                survey.close_cycle(start, number);
            }
        }
        // The first guess of a compare-and-swap loop is likely to have been written by another work-group.
        let is_guess = |load: Value| survey.swapped.contains(function.operands(load)[0]);
        for (number, load, location) in survey.loads.iter().filter(|&&(_, load, _)| !is_guess(load)) {
            motions[*load] = survey.motion(*number, location, context);
        }
        Self(motions)
    }

    /// What may move past a load if it is scalar; `None` if it cannot be.
    pub fn motion(&self, load: Value) -> Option<Motion> {
        self.0[load]
    }
}

fn uniform_load(function: &Function, context: &Context, uniformity: &Uniformity, value: Value) -> Option<Location> {
    let Op::Load { access, .. } = function[value].op else { return None };
    if uniformity.is_divergent(value) || access.ordering.is_atomic() {
        return None;
    }
    Location::of(function, context, value)
        .filter(|location| !space::is_data_share(location.space) && !space::is_buffer(location.space))
}

fn is_plain_global(function: &Function, load: Value) -> bool {
    function.ty(function.operands(load)[0]) == Type::pointer(space::GLOBAL)
        && !function[load].flags.contains(Flags::VOLATILE)
}

/// `None` unless the instruction writes no global memory itself, and synchronizes at most the work-group.
fn synchronization(function: &Function, context: &Context, value: Value) -> Option<Synchronization> {
    let neither = Synchronization { acquires: false, releases: false };
    Some(match function[value].op {
        Op::Fence { scope: Scope::Thread | Scope::Wavefront | Scope::WavefrontOneSpace, .. } => neither,
        Op::Fence { scope: Scope::Workgroup | Scope::WorkgroupOneSpace, ordering } => {
            Synchronization { acquires: ordering.acquires(), releases: ordering.releases() }
        }
        Op::Call { .. } => match Builtin::called_by(context.module, function, value)? {
            Builtin::Barrier => Synchronization { acquires: true, releases: true },
            Builtin::SignalBarrier => Synchronization { releases: true, ..neither },
            Builtin::Control(Opcode::SBarrierWait) => Synchronization { acquires: true, ..neither },
            Builtin::Control(_)
            | Builtin::ToShared { .. }
            | Builtin::Marks(_)
            | Builtin::Fence
            | Builtin::Schedule(_) => neither,
            _ => return None,
        },
        _ => return None,
    })
}

impl Survey {
    fn note(&mut self, function: &Function, context: &Context, value: Value, number: u32) {
        if let Some(Synchronization { acquires, releases }) = synchronization(function, context, value) {
            if acquires {
                self.first_acquire.get_or_insert(number);
            }
            if releases {
                self.last_release = number;
            }
            return;
        }
        if let Op::CmpXchg { .. } = function[value].op {
            self.swapped.extend(function.address(value));
        }
        let touch = match Touch::of(function, context, value) {
            // An ordered atomic or a call may release.
            Some(touch @ (Touch::Anywhere { writes: true } | Touch::Everywhere)) => {
                self.last_release = number;
                touch
            }
            Some(touch @ Touch::At { location, writes: true }) if !space::is_segment(location.space) => touch,
            _ => return,
        };
        if self.writes.len() <= MOST_WRITES {
            self.writes.push((number, touch));
        }
    }

    fn close_cycle(&mut self, mut start: u32, end: u32) {
        while let Some((earlier_start, _)) = self.cycles.pop_if(|&mut (_, end)| end >= start) {
            start = start.min(earlier_start);
        }
        self.cycles.push((start, end));
    }

    fn horizon(&self, number: u32) -> u32 {
        let around = self.cycles.get(self.cycles.partition_point(|&(_, end)| end < number));
        around.filter(|&&(start, _)| start <= number).map_or(number, |&(_, end)| end)
    }

    fn motion(&self, number: u32, location: &Location, context: &Context) -> Option<Motion> {
        let mut horizon = self.horizon(number);
        // Another wave may be on another path, and publishes all that it did before any release.
        if self.first_acquire.is_some_and(|acquire| acquire <= horizon) {
            horizon = horizon.max(self.horizon(self.last_release));
        }
        let mut writes = self.writes.iter().enumerate();
        match writes.find(|(index, write)| *index == MOST_WRITES || write.1.clobbers(location, context)) {
            None => Some(Motion::Invariant),
            Some((_, &(first_write, _))) => (first_write > horizon).then_some(Motion::Plain),
        }
    }
}
