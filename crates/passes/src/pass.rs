//! A row of a pipeline's table.

use std::ops::Range;

use warpsmith_ir::{Function, Module, Result};

use crate::order::{Order, check_order};
use crate::{Context, Target};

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

/// Runs some of the nested passes, by their places in the table, on functions that are out of their module.
pub type Nested<'a> = dyn FnMut(&mut Module, &mut [Box<Function>], Range<usize>) -> Result<()> + 'a;

pub(crate) enum Run<T> {
    Module(fn(&mut Module, &T) -> Result<()>),
    Around(fn(&mut Module, &dyn Target, Level, &mut Nested) -> Result<()>),
    Function(fn(&mut Function, &Context, &T) -> Result<Change>),
    Shared(fn(&mut Function, &Context) -> Result<Change>),
}

/// A named pass of target `T`. It is required unless it is [`Pass::optimizing`].
pub struct Pass<T: 'static> {
    pub name: &'static str,
    pub(crate) run: Run<T>,
    pub(crate) nested: &'static [Self],
    pub(crate) rounds: u32,
    pub(crate) settles: bool,
    /// The least and the greatest level at which it runs.
    levels: [Level; 2],
    order: Order,
}

impl<T> Copy for Run<T> {}

impl<T> Clone for Run<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Pass<T> {}

impl<T> Clone for Pass<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Pass<T> {
    const fn new(name: &'static str, run: Run<T>) -> Self {
        Self { name, run, nested: &[], rounds: 1, settles: false, levels: [Level::O0, Level::O3], order: Order::ANY }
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

    /// A module pass that chooses the order of functions, and runs the `nested` function passes on each.
    pub const fn around(
        name: &'static str,
        run: fn(&mut Module, &dyn Target, Level, &mut Nested) -> Result<()>,
        nested: &'static [Self],
    ) -> Self {
        Self { nested, ..Self::new(name, Run::Around(run)) }
    }

    /// Function passes that run only if this one changed something.
    pub const fn then(self, nested: &'static [Self]) -> Self {
        Self { nested, ..self }
    }

    /// Runs a function pass again while it changes something, up to this often.
    pub const fn repeated(self, rounds: u32) -> Self {
        Self { rounds, ..self }
    }

    /// Is skipped where no other pass has changed the function since it last ran.
    pub const fn settling(self) -> Self {
        Self { settles: true, ..self }
    }

    /// The passes that must have run before it.
    pub const fn after(mut self, passes: &'static [&'static str]) -> Self {
        self.order.after = passes;
        self
    }

    /// The passes that must run after it.
    pub const fn before(mut self, passes: &'static [&'static str]) -> Self {
        self.order.before = passes;
        self
    }

    /// Returns a table as it is, once it is seen to keep the constraints of its rows.
    pub const fn in_order(table: &'static [Self]) -> &'static [Self] {
        check_order!(table);
        table
    }

    pub const fn only_at(self, level: Level) -> Self {
        Self { levels: [level; 2], ..self }
    }

    /// Without the passes that follow or repeat it in a pipeline.
    pub fn alone(&self) -> Self {
        Self { nested: &[], rounds: 1, settles: false, ..*self }
    }

    /// This pass and those nested in it.
    pub fn flattened(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.nested.iter().flat_map(Self::flattened)).collect()
    }

    /// Runs only above `-O0`, and the code is right without it.
    pub const fn optimizing(self) -> Self {
        Self { levels: [Level::O1, Level::O3], ..self }
    }

    pub fn is_required(&self) -> bool {
        self.levels[0] == Level::O0
    }

    pub fn runs_at(&self, level: Level) -> bool {
        (self.levels[0]..=self.levels[1]).contains(&level)
    }
}
