//! The registers of one call of a function, for all the lanes that made the call together.

use super::{LaneFault, first_lane, in_lane};
use crate::bits::set_bits;
use crate::ptx::program::{Address, Assignment, Dst, Function, Guard, Lanes, Src, WARP_SIZE};
use crate::runtime::{FaultKind, Machine, StackMark};

/// The most slots along one chain of calls, which is 32 MiB.
const MAX_SLOTS: usize = 1 << 17;
/// What a frame counts for beyond its registers, so that calls nest only so deep.
const FRAME_OVERHEAD: usize = 4;

pub(super) struct Frame<'p> {
    pub function: &'p Function,
    constants: &'p [Lanes],
    pub slots: Vec<Lanes>,
    /// The thread, within its block, of lane 0.
    pub first_thread: usize,
    /// The lanes that have neither returned nor exited.
    pub lanes: u32,
    /// The calling frame, and the index of the call in its function.
    pub caller: Option<(usize, usize)>,
    /// The slots of this frame and all its callers. It grows with each call, so it also orders frames by depth.
    pub depth: usize,
    /// Each lane's stack before the call.
    pub marks: [StackMark; WARP_SIZE],
}

impl<'p> Frame<'p> {
    /// Pushes the function's stack objects and fills its registers with junk. `depth` is the caller's.
    pub fn enter(
        function: &'p Function,
        constants: &'p [Lanes],
        machine: &mut Machine,
        first_thread: usize,
        lanes: u32,
        depth: usize,
    ) -> Result<Self, LaneFault> {
        let depth = depth + function.junk.len() + FRAME_OVERHEAD;
        if depth > MAX_SLOTS {
            return Err(LaneFault { lane: first_lane(lanes), kind: FaultKind::StackOverflow });
        }
        let mut slots: Vec<Lanes> = function.junk.iter().map(|&junk| [junk; WARP_SIZE]).collect();
        let mut marks = [StackMark::default(); WARP_SIZE];
        for lane in set_bits(lanes) {
            for &(slot, special) in &function.specials {
                slots[slot as usize][lane] = special.read(machine, first_thread + lane);
            }
            let stack = machine.memory.stack(first_thread + lane);
            marks[lane] = stack.mark();
            for object in &function.objects {
                slots[object.address as usize][lane] =
                    stack.push(object.size, object.alignment).map_err(in_lane(lane))?;
            }
        }
        Ok(Frame { function, constants, slots, first_thread, lanes, caller: None, depth, marks })
    }

    #[inline]
    pub fn read(&self, src: Src) -> &Lanes {
        match src {
            Src::Slot(slot) => &self.slots[slot as usize],
            Src::Constant(index) => &self.constants[index as usize],
        }
    }

    #[inline]
    pub fn write_lane(&mut self, dst: Dst, lane: usize, value: u64) {
        self.slots[dst.slot as usize][lane] = value & dst.mask;
    }

    #[inline]
    pub fn write(&mut self, dst: Dst, lanes: u32, values: &Lanes) {
        let register = &mut self.slots[dst.slot as usize];
        if lanes == u32::MAX {
            for (word, value) in register.iter_mut().zip(values) {
                *word = value & dst.mask;
            }
        } else {
            for lane in set_bits(lanes) {
                register[lane] = values[lane] & dst.mask;
            }
        }
    }

    #[inline]
    pub fn address(&self, address: Address, lane: usize) -> u64 {
        self.read(address.base)[lane].wrapping_add(address.offset) & address.mask
    }

    /// Those of `lanes` for which the guard holds.
    #[inline]
    pub fn passing(&self, guard: Guard, lanes: u32) -> u32 {
        let set = self.read(guard.predicate).iter().rev().fold(0, |mask, &value| mask << 1 | value as u32);
        lanes & if guard.negated { !set } else { set }
    }

    /// Splits `lanes` into the sets that agree on `src`, each with its value.
    pub fn partition(&self, src: Src, mut lanes: u32) -> impl Iterator<Item = (u64, u32)> + use<> {
        let values = *self.read(src);
        std::iter::from_fn(move || {
            let value = values[set_bits(lanes).next()?];
            let same = set_bits(lanes).filter(|&lane| values[lane] == value).fold(0, |mask, lane| mask | 1 << lane);
            lanes &= !same;
            Some((value, same))
        })
    }

    /// `results` is scratch space.
    #[inline]
    pub fn compute(&mut self, assignments: &[Assignment], lanes: u32, results: &mut Vec<Lanes>) {
        if results.len() < assignments.len() {
            results.resize(assignments.len(), [0; WARP_SIZE]);
        }
        for (Assignment { srcs: [a, b, c, d], formula, .. }, result) in assignments.iter().zip(&mut *results) {
            formula([self.read(*a), self.read(*b), self.read(*c), self.read(*d)], lanes, result);
        }
        for (assignment, result) in assignments.iter().zip(&*results) {
            self.write(assignment.dst, lanes, result);
        }
    }
}
