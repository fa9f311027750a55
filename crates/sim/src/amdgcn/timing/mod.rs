//! A simple model of time: how many cycles a wave takes [`Alone`], and among the others of its [`compute_unit`].
//!
//! A wave issues in order. An instruction starts once its unit is free and the ALU results that it reads are ready, and
//! a wait lasts until enough of what its counter counts has completed. So the model rewards what a scheduler controls:
//! fewer instructions, distance between a result and its use, and loads that are issued early. Caches and bank
//! conflicts are left out.

pub mod compute_unit;
pub mod speeds;

use std::collections::VecDeque;

use speeds::{Cost, Unit};

use super::check::{Examined, Role};
use super::instruction::{AluWait, Control, Counter, Kind};
use super::registers::Span;

/// A wave with a compute unit to itself.
#[derive(Default)]
pub struct Alone {
    pub timeline: Timeline,
    free: [u64; Unit::COUNT],
}

impl Alone {
    #[inline]
    pub fn issue(&mut self, examined: &Examined) {
        let Cost { unit, pace, .. } = examined.cost;
        self.timeline.await_operands(examined);
        let start = self.timeline.now.max(self.free[unit as usize]);
        if !unit.is_port() {
            self.timeline.stall_until(start);
        }
        self.free[unit as usize] = start + pace.busy;
        self.timeline.start(examined, start + pace.latency);
    }
}

/// What a wave's next instruction may have to wait for, apart from units.
pub struct Timeline {
    /// When the next instruction can be issued.
    now: u64,
    /// When each register has its latest result from an ALU.
    ready: Vec<u64>,
    /// When the VALU has written every result.
    drained: u64,
    /// For each counter, when each access that it counts completes, the soonest first.
    outstanding: [VecDeque<u64>; Counter::COUNT],
}

impl Default for Timeline {
    fn default() -> Self {
        let ready = vec![0; usize::from(Span::ACCUMULATOR) + 256];
        Timeline { now: 0, ready, drained: 0, outstanding: Default::default() }
    }
}

fn indices(registers: Span) -> std::ops::Range<usize> {
    registers.first.into()..registers.end().into()
}

impl Timeline {
    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn stall_until(&mut self, time: u64) {
        self.now = self.now.max(time);
    }

    pub fn stall_for(&mut self, cycles: u64) {
        self.now += cycles;
    }

    /// Stalls until what the instruction reads, or is there to wait for, is ready.
    #[inline]
    fn await_operands(&mut self, examined: &Examined) {
        match examined.instruction.kind {
            Kind::Control(Control::Wait(counts)) => {
                let waits = counts.into_iter().enumerate().filter_map(|(counter, count)| Some((counter, count?)));
                for (counter, count) in waits {
                    self.wait(counter, count.into());
                }
            }
            Kind::Control(Control::WaitAlu(waits)) if waits.contains(AluWait::VECTOR_RESULTS) => {
                self.stall_until(self.drained);
            }
            _ => {}
        }
        for read in examined.uses.iter().filter(|it| it.role != Role::Write) {
            self.now = self.ready[indices(read.registers)].iter().fold(self.now, |now, &ready| now.max(ready));
        }
    }

    /// Issues an instruction whose results will be ready at `done`.
    #[inline]
    fn start(&mut self, examined: &Examined, done: u64) {
        for counter in examined.queues.counters() {
            self.wait(counter as usize, Counter::CAPACITY - 1);
            let outstanding = &mut self.outstanding[counter as usize];
            outstanding.insert(outstanding.partition_point(|&earlier| earlier <= done), done);
        }
        if examined.queues.counters().next().is_none() {
            let writes = examined.uses.iter().filter(|it| it.role == Role::Write);
            for write in writes {
                self.ready[indices(write.registers)].fill(done);
            }
        }
        if matches!(examined.cost.unit, Unit::Vector | Unit::Transcendental) {
            self.drained = self.drained.max(done);
        }
        self.now += examined.cost.issue;
    }

    fn wait(&mut self, counter: usize, count: usize) {
        let outstanding = &mut self.outstanding[counter];
        let completed = outstanding.drain(..outstanding.len().saturating_sub(count)).next_back();
        self.stall_until(completed.unwrap_or(0));
    }
}
