//! What a function pass sees besides its function: the frozen module, the target, and cached analyses.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashSet;
use warpsmith_ir::{Dominators, Flags, Function, Md, Module, Node, Prototype, Result, Symbol, Types};

use crate::analysis::cost::Costs;
use crate::analysis::{Counters, Loops, PointerUses, is_reducible};
use crate::edit::scopes;
use crate::{Change, Level, Target};

/// How a function's attributes relax floating point.
#[derive(Clone, Copy, Debug)]
pub struct FloatMode {
    /// `float` denormals may be treated as zero.
    pub flush_f32: bool,
    /// The function follows whatever denormal mode it is called in.
    pub is_dynamic: bool,
    /// The fast-math flags that every instruction has, whatever its own.
    pub implied: Flags,
}

impl FloatMode {
    pub fn of(prototype: &Prototype) -> Self {
        let denormals = prototype.string("denormal-fp-math-f32").or(prototype.string("denormal-fp-math"));
        let is_unsafe = prototype.string("unsafe-fp-math") == Some("true");
        Self {
            flush_f32: denormals.is_some_and(|mode| mode.starts_with("preserve-sign")),
            is_dynamic: denormals.is_some_and(|mode| mode.starts_with("dynamic")),
            implied: if is_unsafe { Flags::AFN | Flags::CONTRACT | Flags::ARCP } else { Flags::empty() },
        }
    }
}

/// A change that needs the module too: see [`Context::defer`].
pub(crate) type Edit = Box<dyn FnOnce(&mut Module, &mut Function) -> Result<()> + Send>;

pub struct Context<'a> {
    pub module: &'a Module,
    pub types: &'a Types,
    pub target: &'a dyn Target,
    pub prototype: &'a Prototype,
    pub float_mode: FloatMode,
    pub level: Level,
    dominators: OnceCell<Dominators>,
    pointer_uses: OnceCell<PointerUses>,
    loops: OnceCell<Loops>,
    is_reducible: OnceCell<bool>,
    counters: OnceCell<Counters>,
    cyclic_scopes: OnceCell<FxHashSet<Md>>,
    deferred: RefCell<Vec<Edit>>,
}

impl<'a> Context<'a> {
    pub fn new(module: &'a Module, target: &'a dyn Target, function: Symbol) -> Self {
        let prototype = module.prototype(function);
        let float_mode = FloatMode::of(prototype);
        Self {
            module,
            types: &module.types,
            target,
            prototype,
            float_mode,
            level: Level::O3,
            dominators: OnceCell::new(),
            pointer_uses: OnceCell::new(),
            loops: OnceCell::new(),
            is_reducible: OnceCell::new(),
            counters: OnceCell::new(),
            cyclic_scopes: OnceCell::new(),
            deferred: RefCell::default(),
        }
    }

    /// As of the start of the running pass.
    pub fn dominators(&self, function: &Function) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(function))
    }

    pub fn loops(&self, function: &Function) -> &Loops {
        self.loops.get_or_init(|| Loops::new(function, self.dominators(function)))
    }

    pub fn costs(&self) -> Costs<'a> {
        Costs { module: self.module, target: self.target }
    }

    /// The counters of all loops.
    pub fn counters(&self, function: &Function) -> &Counters {
        self.counters.get_or_init(|| Counters::new(function, self.loops(function)))
    }

    /// The alias scopes that hold for only one trip round a cycle.
    pub fn cyclic_scopes(&self, function: &Function) -> &FxHashSet<Md> {
        self.cyclic_scopes.get_or_init(|| scopes::declared_in_cycles(function, self))
    }

    /// Whether every cycle is a loop.
    pub fn is_reducible(&self, function: &Function) -> bool {
        *self.is_reducible.get_or_init(|| is_reducible(function, self.dominators(function)))
    }

    pub fn pointer_uses(&self, function: &Function) -> &PointerUses {
        self.pointer_uses.get_or_init(|| PointerUses::new(function, self.module))
    }

    /// Leaves until the running pass has returned whatever makes declarations, variables or metadata.
    ///
    /// The function then waits until no thread reads the module. Edits run in the order of the module's functions, so
    /// the ids that they make do not depend on the number of threads. They come before the function's next pass, so
    /// its values keep their meaning.
    pub fn defer(&self, edit: impl FnOnce(&mut Module, &mut Function) -> Result<()> + Send + 'static) {
        self.deferred.borrow_mut().push(Box::new(edit));
    }

    pub(crate) fn take_deferred(&mut self) -> Vec<Edit> {
        self.deferred.take()
    }

    /// Forgets the analyses that a change has outdated.
    pub(crate) fn invalidate(&mut self, change: Change) {
        if change != Change::Nothing {
            self.pointer_uses.take();
            self.counters.take();
            self.cyclic_scopes.take();
        }
        if change == Change::ControlFlow {
            self.dominators.take();
            self.loops.take();
            self.is_reducible.take();
        }
    }

    /// An instruction's own flags, with those that the function implies.
    pub fn float_flags(&self, node: &Node) -> Flags {
        node.flags | self.float_mode.implied
    }
}
