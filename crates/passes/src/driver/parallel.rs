//! Work on several functions at once.
//!
//! Threads take the next functions that are waiting, and results are handed on in the functions' own order. So the
//! output, and the error if there is one, does not depend on how many threads there were.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::{panic, thread};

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
        let debugging = self.debugging;
        let printer = self.printer;
        let level = self.level;
        let turns = Mutex::new(Vec::new());
        on_threads(threads, &|| {
            let mut driver = Driver { level, ..Driver::new(debugging, printer) };
            let mut cache = S::default();
            while let Some((number, items)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                let made: Result<Vec<R>> = items.iter_mut().map(|item| work(&mut driver, &mut cache, item)).collect();
                turns.lock().expect("nothing panics under this lock").push((number, made));
            }
        });
        let mut turns = turns.into_inner().expect("nothing panics under this lock");
        turns.sort_unstable_by_key(|turn| turn.0);
        turns.into_iter().try_for_each(|(_, made)| made.map(|all| all.into_iter().for_each(|one| take(self, one))))
    }
}

/// This thread is one of them. One that the system refuses only leaves more for the others.
fn on_threads(count: usize, work: &(dyn Fn() + Sync)) {
    thread::scope(|scope| {
        let others = Vec::from_iter((1..count).map_while(|_| thread::Builder::new().spawn_scoped(scope, work).ok()));
        work();
        others.into_iter().for_each(|other| other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
    });
}
