//! Takes functions through a run of function passes.
//!
//! Each function keeps a stack of the passes still to come. So it can pause at a pass that has
//! [deferred](Context::defer) an edit of the module, and go on from there once that is done.

use smallvec::SmallVec;
use warpsmith_ir::{Function, Marker, Module, Result};

use super::claims::Fingerprint;
use super::{Body, Driver};
use crate::context::Edit;
use crate::pass::Run;
use crate::{Change, Context, Pass, Target};

/// A function on its way.
struct Progress<'a, T: 'static> {
    function: &'a mut Function,
    /// The next pass is last. Each has the number of rounds that it may still run.
    pending: Vec<(&'a Pass<T>, u32)>,
    /// The settling passes that have run since the last change by another.
    settled: SmallVec<[&'static str; 2]>,
    /// The pass at which it has paused, and what that deferred.
    paused: Option<(&'static str, Vec<Edit>)>,
}

impl Driver<'_> {
    pub(super) fn run_on_functions<'p, T: Target + 'static>(
        &mut self,
        module: &mut Module,
        bodies: &mut [Box<Function>],
        target: &T,
        passes: impl Iterator<Item = &'p Pass<T>>,
    ) -> Result<()> {
        let mut pending: Vec<_> = passes.map(|pass| (pass, pass.rounds)).collect();
        pending.reverse();
        let start = |function| Progress { function, pending: pending.clone(), settled: SmallVec::new(), paused: None };
        let mut unfinished: Vec<Progress<T>> = bodies.iter_mut().map(Box::as_mut).map(start).collect();
        while !unfinished.is_empty() {
            let frozen = &*module;
            let work = |driver: &mut Driver, _: &mut (), progress: &mut Progress<T>| {
                let symbol = progress.function.symbol;
                driver.advance(frozen, target, progress).map_err(|error| error.within(symbol))
            };
            self.each(&mut unfinished, |progress| progress.function.instruction_count(), work, |_, ()| ())?;
            unfinished.retain(|progress| progress.paused.is_some());
            for progress in &mut unfinished {
                let symbol = progress.function.symbol;
                self.apply_edits(module, progress).map_err(|error| error.within(symbol))?;
            }
        }
        Ok(())
    }

    /// Runs passes until none is left or one defers an edit.
    fn advance<T: Target>(&mut self, module: &Module, target: &T, progress: &mut Progress<T>) -> Result<()> {
        let Progress { function, pending, settled, paused } = progress;
        let mut context = Context::new(module, target, function.symbol);
        context.level = self.level;
        let is_optimized = !context.prototype.has(Marker::OptNone);
        while let Some((pass, rounds)) = pending.pop() {
            let is_wanted = (is_optimized || pass.is_required()) && !settled.contains(&pass.name);
            if !is_wanted || !self.begin(pass.name, pass.is_required(), &Body { module, function }) {
                continue;
            }
            let before = self.verifies_each().then(|| Fingerprint::of(function));
            let change = self.timed(pass.name, || {
                let change = match pass.run {
                    Run::Function(run) => run(function, &context, target),
                    Run::Shared(run) => run(function, &context),
                    Run::Module(_) | Run::Around(_) => unreachable!("a module pass is a group of its own"),
                };
                function.resolve_aliases();
                change
            })?;
            before.map_or(Ok(()), |before| before.check(function, pass.name, change))?;
            context.invalidate(change);
            if change != Change::Nothing {
                settled.clear();
                if rounds > 1 {
                    pending.push((pass, rounds - 1));
                }
                pending.extend(pass.nested.iter().rev().map(|next| (next, next.rounds)));
            }
            if pass.settles {
                settled.push(pass.name);
            }
            let edits = context.take_deferred();
            if !edits.is_empty() {
                *paused = Some((pass.name, edits));
                break;
            }
            self.end(pass.name, &Body { module, function })?;
        }
        Ok(())
    }

    fn apply_edits<T>(&mut self, module: &mut Module, progress: &mut Progress<T>) -> Result<()> {
        let Some((name, edits)) = progress.paused.take() else { return Ok(()) };
        let function = &mut *progress.function;
        self.timed(name, || edits.into_iter().try_for_each(|edit| edit(module, function)))?;
        function.resolve_aliases();
        self.end(name, &Body { module, function })
    }
}
