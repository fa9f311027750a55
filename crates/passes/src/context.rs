//! What a function pass sees besides its function: the frozen module, the target, and cached analyses.

use std::cell::OnceCell;

use warpsmith_ir::*;

use crate::analysis::{Loops, PointerUses};
use crate::{Change, Level, Target};

/// How a function's attributes relax floating point.
#[derive(Clone, Copy, Debug)]
pub struct FloatMode {
    /// `float` denormals may be treated as zero.
    pub flush_f32: bool,
    /// The fast-math flags that every instruction has, whatever its own.
    pub implied: Flags,
}

impl FloatMode {
    pub fn of(prototype: &Prototype) -> Self {
        let denormals = prototype.string("denormal-fp-math-f32").or(prototype.string("denormal-fp-math"));
        let is_unsafe = prototype.string("unsafe-fp-math") == Some("true");
        Self {
            flush_f32: denormals.is_some_and(|mode| mode.starts_with("preserve-sign")),
            implied: if is_unsafe { Flags::AFN | Flags::CONTRACT | Flags::ARCP } else { Flags::empty() },
        }
    }
}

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
        }
    }

    /// As of the start of the running pass.
    pub fn dominators(&self, function: &Function) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(function))
    }

    pub fn loops(&self, function: &Function) -> &Loops {
        self.loops.get_or_init(|| Loops::new(function, self.dominators(function)))
    }

    pub fn pointer_uses(&self, function: &Function) -> &PointerUses {
        self.pointer_uses.get_or_init(|| PointerUses::new(function, self.module))
    }

    /// Forgets the analyses that a change has outdated.
    pub(crate) fn invalidate(&mut self, change: Change) {
        if change != Change::Nothing {
            self.pointer_uses.take();
        }
        if change == Change::ControlFlow {
            self.dominators.take();
            self.loops.take();
        }
    }

    /// An instruction's own flags, with those that the function implies.
    pub fn float_flags(&self, node: &Node) -> Flags {
        node.flags | self.float_mode.implied
    }
}
