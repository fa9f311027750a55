//! Runs passes, and gives every one of them printing, checking, timing and bisecting.
//!
//! Consecutive function passes run back to back on one function, while it is in the cache.

mod claims;
mod functions;
mod history;
mod machine;
mod parallel;

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use warpsmith_ir::{Function, Module, Result, verify, verify_function, verify_symbols};

pub use self::history::{History, Step, Timeline};
pub use self::machine::{MachinePass, MachinePipeline, MachineUnit, Stage};
use crate::pass::Run;
use crate::{Level, Pass, Target};

/// The switches for looking into a compile. Passes are named as in the pipeline's table.
#[derive(Clone, Debug, Default)]
pub struct Debugging {
    pub print_before: Vec<String>,
    pub print_after: Vec<String>,
    pub print_before_all: bool,
    pub print_after_all: bool,
    pub time_passes: bool,
    pub verify_each: bool,
    pub stop_after: Option<String>,
    /// How many runs of optimizing passes to allow.
    pub bisect_limit: Option<u32>,
    pub disabled: Vec<String>,
    /// Keep a [`History`].
    pub keep_history: bool,
}

impl Debugging {
    /// Whether something is reported that would come out otherwise if functions were worked on at once.
    fn follows_order(&self) -> bool {
        let prints =
            self.print_before_all || self.print_after_all || self.print_before.len() + self.print_after.len() > 0;
        prints || self.time_passes || self.keep_history || self.bisect_limit.is_some() || self.stop_after.is_some()
    }
}

/// How to spell IR. The printer lives in a crate beside this one.
#[derive(Clone, Copy)]
pub struct Printer {
    pub module: fn(&Module) -> String,
    pub function: fn(&Module, &Function) -> String,
    /// The same in a form that changes only where the function does.
    pub steady: fn(&Module, &Function) -> String,
}

/// Something that a pass works on: a module, a function, or a target's machine function.
trait Unit {
    fn name(&self) -> String;
    fn print(&self, printer: Printer) -> String;
    fn verify(&self) -> Result<()>;

    /// The name and text of each function in it.
    fn functions(&self, printer: Printer) -> Vec<(String, String)> {
        vec![(self.name(), self.print(printer))]
    }
}

impl Unit for Module {
    fn name(&self) -> String {
        "the module".into()
    }

    fn print(&self, printer: Printer) -> String {
        (printer.module)(self)
    }

    fn verify(&self) -> Result<()> {
        verify(self)
    }

    fn functions(&self, printer: Printer) -> Vec<(String, String)> {
        self.functions().map(|function| (self.display(function.symbol), (printer.function)(self, function))).collect()
    }
}

struct Body<'a> {
    module: &'a Module,
    function: &'a Function,
}

impl Unit for Body<'_> {
    fn name(&self) -> String {
        self.module.display(self.function.symbol)
    }

    fn print(&self, printer: Printer) -> String {
        (printer.function)(self.module, self.function)
    }

    fn verify(&self) -> Result<()> {
        verify_function(self.module, self.function)
    }
}

pub struct Driver<'a> {
    /// How much code the optimizer may add.
    pub level: Level,
    /// The most threads to use. Without it, large modules get as many as pay.
    pub jobs: Option<NonZeroUsize>,
    pub history: History,
    debugging: &'a Debugging,
    printer: Printer,
    log: String,
    times: Vec<(&'static str, Duration)>,
    optional_runs: u32,
    /// Of the functions that `-stop-after` has stopped at a machine stage.
    dumps: Vec<String>,
}

impl<'a> Driver<'a> {
    pub fn new(debugging: &'a Debugging, printer: Printer) -> Self {
        Self {
            level: Level::O3,
            jobs: None,
            history: History::default(),
            debugging,
            printer,
            log: String::new(),
            times: Vec::new(),
            optional_runs: 0,
            dumps: Vec::new(),
        }
    }

    fn stops_after(&self, name: &str) -> bool {
        self.debugging.stop_after.as_deref() == Some(name)
    }

    /// Whether a stage that has a checker of its own should run it.
    pub fn verifies_each(&self) -> bool {
        self.debugging.verify_each
    }

    /// Runs the passes in order. Returns false if `stop_after` cut them short.
    pub fn run<T: Target>(&mut self, module: &mut Module, target: &T, passes: &[&Pass<T>]) -> Result<bool> {
        let stop = passes.iter().position(|pass| self.stops_after(pass.name));
        let passes = &passes[..stop.map_or(passes.len(), |last| last + 1)];
        self.remember("input", module);
        let on_functions = |pass: &Pass<T>| matches!(pass.run, Run::Function(_) | Run::Shared(_));
        for group in passes.chunk_by(|a, b| on_functions(a) && on_functions(b)) {
            if on_functions(group[0]) {
                let mut bodies = Vec::from_iter(module.bodies.values_mut().filter_map(Option::take));
                let outcome = self.run_on_functions(module, &mut bodies, target, group.iter().copied());
                for body in bodies {
                    module.put_back(body);
                }
                outcome?;
            } else if self.begin(group[0].name, group[0].is_required(), module) {
                self.run_on_module(module, target, group[0])?;
            }
        }
        Ok(stop.is_none())
    }

    fn run_on_module<T: Target>(&mut self, module: &mut Module, target: &T, pass: &Pass<T>) -> Result<()> {
        match pass.run {
            Run::Module(run) => self.timed(pass.name, || run(module, target))?,
            Run::Around(run) => {
                let start = Instant::now();
                let mut nested = Duration::ZERO;
                run(module, target, self.level, &mut |module, bodies, places| {
                    let start = Instant::now();
                    let passes = pass.nested.iter().take(places.end).skip(places.start);
                    if self.debugging.keep_history {
                        for function in bodies.iter() {
                            self.remember(pass.name, &Body { module, function });
                        }
                    }
                    let outcome = self.run_on_functions(module, bodies, target, passes);
                    nested += start.elapsed();
                    outcome
                })?;
                self.count_time(pass.name, start.elapsed().saturating_sub(nested));
            }
            Run::Function(_) | Run::Shared(_) => unreachable!("function passes run in groups"),
        }
        for body in module.bodies.values_mut().flatten() {
            body.resolve_aliases();
        }
        self.end(pass.name, module)
    }

    /// Checks a module as [`verify`] does, with threads.
    pub fn verify(&mut self, module: &Module) -> Result<()> {
        verify_symbols(module)?;
        let check = |driver: &mut Driver, _: &mut (), function: &mut &Function| {
            driver.timed("verify", || verify_function(module, function))
        };
        self.each(&mut Vec::from_iter(module.functions()), |body| body.instruction_count(), check, |_, ()| ())
    }

    /// Returns whether the pass is to run.
    fn begin(&mut self, name: &str, required: bool, unit: &dyn Unit) -> bool {
        if is_among(name, &self.debugging.disabled) || !required && !self.bisect_allows(name, unit) {
            return false;
        }
        if self.debugging.print_before_all || is_among(name, &self.debugging.print_before) {
            self.dump("Before", name, unit);
        }
        true
    }

    fn remember(&mut self, pass: &'static str, unit: &dyn Unit) {
        if self.debugging.keep_history {
            let functions = unit.functions(Printer { function: self.printer.steady, ..self.printer });
            for (name, text) in functions {
                self.history.note(pass, name, text);
            }
        }
    }

    fn end(&mut self, name: &'static str, unit: &dyn Unit) -> Result<()> {
        self.remember(name, unit);
        if self.debugging.print_after_all || is_among(name, &self.debugging.print_after) {
            self.dump("After", name, unit);
        }
        if self.debugging.verify_each {
            unit.verify().map_err(|error| error.explained(format_args!("`{name}` left invalid code")))?;
        }
        Ok(())
    }

    /// Counts the time of any work under a name in the report.
    pub fn timed<R>(&mut self, name: &'static str, work: impl FnOnce() -> R) -> R {
        if !self.debugging.time_passes && !self.debugging.keep_history {
            return work();
        }
        let start = Instant::now();
        let result = work();
        self.count_time(name, start.elapsed());
        result
    }

    fn count_time(&mut self, name: &'static str, spent: Duration) {
        match self.times.iter_mut().find(|&&mut (pass, _)| pass == name) {
            Some(entry) => entry.1 += spent,
            None if self.debugging.time_passes || self.debugging.keep_history => self.times.push((name, spent)),
            None => {}
        }
    }

    /// The time under each name, if timing or a history was asked for.
    pub fn times(&self) -> &[(&'static str, Duration)] {
        &self.times
    }

    fn total_time(&self) -> Duration {
        self.times.iter().map(|&(_, time)| time).sum()
    }

    fn bisect_allows(&mut self, name: &str, unit: &dyn Unit) -> bool {
        let Some(limit) = self.debugging.bisect_limit else { return true };
        self.optional_runs += 1;
        let number = self.optional_runs;
        let allowed = self.optional_runs <= limit;
        let verb = if allowed { "running" } else { "NOT running" };
        _ = writeln!(self.log, "BISECT: {verb} pass ({number}) {name} on {}", unit.name());
        allowed
    }

    fn dump(&mut self, when: &str, name: &str, unit: &dyn Unit) {
        _ = writeln!(self.log, "; *** IR Dump {when} {name} on {} ***\n{}", unit.name(), unit.print(self.printer));
    }

    /// Everything that the debugging switches printed, with the timing report last.
    pub fn log(&self) -> String {
        let mut log = self.log.clone();
        if self.debugging.time_passes {
            let total = self.total_time();
            _ = writeln!(log, "Pass execution timing report");
            for (name, time) in self.times.iter().chain([&("total", total)]) {
                let micros = time.as_secs_f64() * 1e6;
                let share = 100.0 * time.div_duration_f64(total);
                _ = writeln!(log, "{micros:>12.1} us {share:>6.1}%  {name}");
            }
        }
        log
    }
}

fn is_among(name: &str, names: &[String]) -> bool {
    names.iter().any(|listed| listed == name)
}
