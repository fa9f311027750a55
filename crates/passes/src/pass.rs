//! A row of a pipeline's table.

use warpsmith_ir::{Function, Module, Result};

use crate::Context;

/// How hard to optimize: the `N` of `-ON`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default)]
pub enum Level {
    O0,
    O1,
    O2,
    #[default]
    O3,
}

/// What a function pass did, which says what analyses it has outdated.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Change {
    Nothing,
    Instructions,
    ControlFlow,
}

impl Change {
    pub fn instructions_if(changed: bool) -> Self {
        if changed { Self::Instructions } else { Self::Nothing }
    }

    pub fn control_flow_if(changed: bool) -> Self {
        if changed { Self::ControlFlow } else { Self::Nothing }
    }
}

pub(crate) enum Run<T> {
    Module(fn(&mut Module, &T) -> Result<()>),
    Function(fn(&mut Function, &Context, &T) -> Result<Change>),
    Shared(fn(&mut Function, &Context) -> Result<Change>),
}

/// A named pass of target `T`. It is required unless it is [`Pass::optimizing`].
pub struct Pass<T> {
    pub name: &'static str,
    pub(crate) run: Run<T>,
    least_level: Level,
}

impl<T> Pass<T> {
    const fn new(name: &'static str, run: Run<T>) -> Self {
        Self { name, run, least_level: Level::O0 }
    }

    pub const fn module(name: &'static str, run: fn(&mut Module, &T) -> Result<()>) -> Self {
        Self::new(name, Run::Module(run))
    }

    /// A function pass that knows its target.
    pub const fn function(name: &'static str, run: fn(&mut Function, &Context, &T) -> Result<Change>) -> Self {
        Self::new(name, Run::Function(run))
    }

    /// A function pass for any target.
    pub const fn shared(name: &'static str, run: fn(&mut Function, &Context) -> Result<Change>) -> Self {
        Self::new(name, Run::Shared(run))
    }

    /// Runs only above `-O0`, and the code is right without it.
    pub const fn optimizing(self) -> Self {
        Self { least_level: Level::O1, ..self }
    }

    pub fn is_required(&self) -> bool {
        self.least_level == Level::O0
    }

    pub fn runs_at(&self, level: Level) -> bool {
        level >= self.least_level
    }
}
