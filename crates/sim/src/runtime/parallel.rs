//! Runs a grid on several cores, with exactly the result of running its blocks in order.
//!
//! The grid is cut into consecutive *shares*. The calling thread runs the first, while each other thread speculates:
//! it runs a later share on a copy of memory, and records what that reads and writes. The shares are then committed in
//! order. One that read a byte which an earlier share wrote is run again on the real memory, and so is one that
//! faulted or met anything whose result depends on the order: a global atomic, `malloc`, `printf` or a clock.

use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::{Fault, Limits, Machine};

/// A share is worth a thread from about 10 ms of simulation.
const LEAST_STEPS_PER_SHARE: u64 = 20_000;
/// Copying and comparing this many bytes of memory takes about as long as one instruction of a warp.
const BYTES_PER_STEP: u64 = 256;
/// The most host memory for the threads' copies.
const COPY_BUDGET: u64 = 4 << 30;
/// A share that takes this many times the steps of the first is probably waiting for an earlier block.
const PATIENCE: u64 = 16;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What an executor gathers over the blocks, besides what the [`Machine`] holds.
pub trait Totals: Send + Sized {
    /// Empty totals, for a share that runs after those so far.
    fn fork(&self) -> Self;
    /// Adds the totals of the next share.
    fn join(&mut self, later: Self);
}

impl Totals for () {
    fn fork(&self) {}
    fn join(&mut self, (): ()) {}
}

impl Machine {
    /// Has `run` do all of `0..count`, which numbers the blocks, or the groups of blocks that must run together.
    pub fn run_grid<T: Totals>(
        &mut self,
        count: u64,
        totals: &mut T,
        run: impl Fn(&mut Machine, &mut T, Range<u64>) -> Result<(), Box<Fault>> + Sync,
    ) -> Result<(), Box<Fault>> {
        if self.limits.threads == 1 || self.limits.sanitize || count < 3 {
            return run(self, totals, 0..count);
        }
        self.memory.record_footprint();
        run(self, totals, 0..1)?;
        let rest = count - 1;
        let shares = self.share_count(rest);
        if shares < 2 {
            self.memory.watch = None;
            return run(self, totals, 1..count);
        }
        let bound = |index: u64| 1 + (u128::from(rest) * u128::from(index) / u128::from(shares)) as u64;
        let share = |index: u64| bound(index)..bound(index + 1);
        let leash = Arc::new(AtomicU64::new(u64::MAX));
        thread::scope(|scope| {
            let mut receivers = Vec::new();
            for index in 1..shares {
                let (sender, receiver) = mpsc::channel();
                let mut copy = self.speculative_copy(&leash);
                let mut forked = totals.fork();
                let blocks = share(index);
                let run = &run;
                // A thread that cannot start drops its sender, like one whose share fails.
                _ = thread::Builder::new().spawn_scoped(scope, move || {
                    if run(&mut copy, &mut forked, blocks).is_ok() {
                        _ = sender.send((copy, forked));
                    }
                });
                receivers.push(receiver);
            }
            let commit_in_order = || {
                run(self, totals, share(0))?;
                leash.store(self.issued.saturating_mul(PATIENCE), Ordering::Relaxed);
                for (index, receiver) in (1..).zip(receivers) {
                    let speculated = loop {
                        match receiver.recv_timeout(POLL_INTERVAL) {
                            Err(RecvTimeoutError::Timeout) => self.stop_if_interrupted(share(index).start)?,
                            received => break received.ok(),
                        }
                    };
                    match speculated.filter(|(copy, _)| self.can_commit(copy)) {
                        Some((copy, forked)) => {
                            self.issued += copy.issued;
                            self.memory.commit(&copy.memory);
                            totals.join(forked);
                        }
                        None => run(self, totals, share(index))?,
                    }
                }
                Ok(())
            };
            let result = commit_in_order();
            leash.store(0, Ordering::Relaxed);
            result
        })
    }

    /// Judged by the first block, which has run.
    fn share_count(&self, blocks: u64) -> u64 {
        let threads = match self.limits.threads {
            0 => thread::available_parallelism().map_or(1, NonZero::get),
            threads => threads,
        };
        let size = self.memory.global_size();
        let by_work = self.issued.saturating_mul(blocks) / (LEAST_STEPS_PER_SHARE + size / BYTES_PER_STEP);
        (threads as u64).min(blocks).min(by_work).min(1 + COPY_BUDGET / size.max(1))
    }

    fn speculative_copy(&self, leash: &Arc<AtomicU64>) -> Machine {
        let mut copy = self.clone();
        copy.memory.speculate();
        copy.issued = 0;
        copy.limits = Limits::steps(self.limits.steps);
        copy.leash = Some(Arc::clone(leash));
        copy
    }

    fn can_commit(&self, copy: &Machine) -> bool {
        self.issued.saturating_add(copy.issued) <= self.limits.steps && !copy.memory.depends_on(&self.memory)
    }

    fn stop_if_interrupted(&mut self, block: u64) -> Result<(), Box<Fault>> {
        self.poll().map_err(|kind| self.fault(kind, 0, format!("a wait for the blocks from number {block} on")))
    }
}
