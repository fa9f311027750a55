//! Work on several functions at once.
//!
//! Threads take the next functions that are waiting, and results are handed on in the functions' own order. So the
//! output, and the error if there is one, does not depend on how many threads there were. The calling thread hands
//! results on between its own turns, while the others keep working.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::{panic, thread};

use rustc_hash::FxHashMap;
use warpsmith_ir::Result;

use super::Driver;

/// Unless threads are asked for, each needs this many instructions to pay for its start and its cold memory.
const INSTRUCTIONS_PER_THREAD: usize = 12_000;
/// Reading is not shared out, so more threads than this gain little.
const MOST_DEFAULT_THREADS: usize = 8;
const MOST_THREADS: usize = 64;
/// How many turns at the queue each thread should get, so that all end together.
const TURNS: usize = 32;

/// `sizes` are the instructions of each piece of work.
fn worthwhile_threads(sizes: impl Iterator<Item = usize>) -> usize {
    let (total, largest) = sizes.fold((0, 0), |(total, largest), size| (total + size, size.max(largest)));
    match total.min(2 * (total - largest)) / INSTRUCTIONS_PER_THREAD {
        0 | 1 => 1,
        busy => busy.min(MOST_DEFAULT_THREADS).min(thread::available_parallelism().map_or(1, NonZeroUsize::get)),
    }
}

impl Driver<'_> {
    /// Does `work` on each item, and gives each result to `take` in order. A thread keeps an `S` between its items,
    /// which must not affect results.
    pub fn each<I: Send, S: Default, R: Send>(
        &mut self,
        items: &mut [I],
        size: impl Fn(&I) -> usize,
        work: impl Fn(&mut Driver, &mut S, &mut I) -> Result<R> + Sync,
        mut take: impl FnMut(&mut Driver, R),
    ) -> Result<()> {
        let threads = match self.jobs {
            _ if items.len() < 2 || self.debugging.follows_order() => 1,
            Some(jobs) => jobs.get().min(items.len()).min(MOST_THREADS),
            None => worthwhile_threads(items.iter().map(size)),
        };
        if threads == 1 {
            let mut cache = S::default();
            return items.iter_mut().try_for_each(|item| work(self, &mut cache, item).map(|made| take(self, made)));
        }
        let per_turn = items.len().div_ceil(threads * TURNS);
        let queue = Mutex::new(items.chunks_mut(per_turn).enumerate());
        let finished = Mutex::new(FxHashMap::default());
        let lock_finished = || finished.lock().expect("nothing panics under this lock");
        let Driver { debugging, printer, level, .. } = *self;
        let take_turns = |after_each: &mut dyn FnMut()| {
            let mut driver = Driver { level, ..Driver::new(debugging, printer) };
            let mut cache = S::default();
            while let Some((turn, items)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                let made: Result<Vec<R>> = items.iter_mut().map(|item| work(&mut driver, &mut cache, item)).collect();
                lock_finished().insert(turn, made);
                after_each();
            }
        };
        let mut outcome = Ok(());
        let mut next_turn = 0;
        let mut hand_on = || {
            while outcome.is_ok() {
                let Some(made) = lock_finished().remove(&next_turn) else { break };
                outcome = made.map(|all| all.into_iter().for_each(|one| take(self, one)));
                next_turn += 1;
            }
        };
        beside_threads(threads - 1, &|| take_turns(&mut || ()), &mut || take_turns(&mut hand_on));
        hand_on();
        outcome
    }
}

/// Does `own_work` while other threads do `work`. One that the system refuses only leaves more for the rest.
fn beside_threads(count: usize, work: &(dyn Fn() + Sync), own_work: &mut dyn FnMut()) {
    thread::scope(|scope| {
        let others = Vec::from_iter((0..count).map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok()));
        own_work();
        for other in others {
            other.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        }
    });
}
