//! A simple model of time: how many cycles a wave would take with a compute unit to itself.
//!
//! A wave issues in order. An instruction starts once its unit is free and the ALU results that it reads are ready, and
//! a wait lasts until enough of what its counter counts has completed. So the model rewards what a scheduler controls:
//! fewer instructions, distance between a result and its use, and loads that are issued early. Other waves, caches and
//! bank conflicts are left out.

pub mod speeds;

use std::collections::VecDeque;

use speeds::{Cost, Unit};

use super::check::{Examined, Role};
use super::instruction::{AluWait, Control, Counter, Kind};
use super::registers::Span;

pub struct Timeline {
    /// When the next instruction can be issued.
    now: u64,
    /// When each register has its latest result from an ALU.
    ready: Vec<u64>,
    /// When the vector ALU has written every result.
    drained: u64,
    free: [u64; Unit::COUNT],
    /// For each counter, when each access that it counts completes, the soonest first.
    outstanding: [VecDeque<u64>; Counter::COUNT],
}

impl Default for Timeline {
    fn default() -> Self {
        let ready = vec![0; usize::from(Span::ACCUMULATOR) + 256];
        Timeline { now: 0, ready, drained: 0, free: [0; Unit::COUNT], outstanding: Default::default() }
    }
}

impl Timeline {
    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn stall_until(&mut self, time: u64) {
        self.now = self.now.max(time);
    }

    #[inline]
    pub fn issue(&mut self, examined: &Examined) {
        let Cost { issue, unit, pace } = examined.cost;
        match examined.instruction.kind {
            Kind::Control(Control::Wait(counts)) => {
                let waits = counts.into_iter().enumerate().filter_map(|(counter, count)| Some((counter, count?)));
                waits.for_each(|(counter, count)| self.wait(counter, count.into()));
            }
            Kind::Control(Control::WaitAlu(waits)) if waits.contains(AluWait::VECTOR_RESULTS) => {
                self.stall_until(self.drained);
            }
            _ => {}
        }
        let registers = |span: Span| usize::from(span.first)..usize::from(span.end());
        for read in examined.uses.iter().filter(|it| it.role != Role::Write) {
            self.now = self.ready[registers(read.registers)].iter().fold(self.now, |now, &ready| now.max(ready));
        }
        // Memory queues what it cannot start, so the wave goes on.
        let start = self.now.max(self.free[unit as usize]);
        if !matches!(unit, Unit::Lds | Unit::Memory) {
            self.now = start;
        }
        self.free[unit as usize] = start + pace.busy;
        let done = start + pace.latency;
        for counter in examined.queues.counters() {
            self.wait(counter as usize, Counter::CAPACITY - 1);
            let outstanding = &mut self.outstanding[counter as usize];
            outstanding.insert(outstanding.partition_point(|&earlier| earlier <= done), done);
        }
        if examined.queues.counters().next().is_none() {
            let writes = examined.uses.iter().filter(|it| it.role == Role::Write);
            writes.for_each(|write| self.ready[registers(write.registers)].fill(done));
        }
        if matches!(unit, Unit::Vector | Unit::Transcendental) {
            self.drained = self.drained.max(done);
        }
        self.now += issue;
    }

    fn wait(&mut self, counter: usize, count: usize) {
        let outstanding = &mut self.outstanding[counter];
        let completed = outstanding.drain(..outstanding.len().saturating_sub(count)).next_back();
        self.stall_until(completed.unwrap_or(0));
    }
}
