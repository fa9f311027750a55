//! Bottom-up inlining. Each function is simplified before its callers look at it, so they judge and copy what is left.
//!
//! A GPU's call saves many registers, hides address spaces and keeps arrays in memory, so the limits are generous. The
//! total that may be copied is tied to the size of the module, which keeps time in step with the input.

mod splice;

use warpsmith_ir::*;

use super::call_graph::CallGraph;
use super::globals::is_discardable;
use crate::analysis::{cost, is_reducible, locate};
use crate::control::threading::is_unique;
use crate::{FloatMode, Level, Nested, Target};

/// The size up to which the only call of a function is inlined, since its body then goes.
const ONLY_CALL_SIZE: u32 = 5000;
/// What an argument that is a constant, or the address of a stack object, adds to the limit, in percent.
const ARGUMENT_BONUS: u32 = 25;
/// The instructions that may be copied: a base, and this many for each one of the input.
const BASE_BUDGET: usize = 1 << 18;
const BUDGET_FACTOR: usize = 24;
/// Past this many times the budget, not even `alwaysinline` is obeyed.
const FORCED_FACTOR: usize = 8;
/// How often a function is looked at again for calls that simplification has made direct.
const MOST_ROUNDS: usize = 4;

/// What is known of a function once it has been simplified.
#[derive(Clone)]
struct Summary {
    size: u32,
    /// In reverse postorder.
    blocks: Vec<Block>,
    is_reducible: bool,
    flushes: bool,
}

struct Inliner {
    /// The size up to which any call is inlined; `None` if only `alwaysinline` is obeyed.
    limit: Option<u32>,
    /// `None` for the functions that are unfinished or can never be inlined.
    summaries: SecondaryMap<Symbol, Option<Summary>>,
    mentions: SecondaryMap<Symbol, u32>,
    budget: usize,
    copied: usize,
}

pub fn run(module: &mut Module, _: &dyn Target, level: Level, simplify: &mut Nested) -> Result<()> {
    let limit = match level {
        Level::O0 | Level::O1 => 100,
        Level::O2 => 450,
        Level::O3 => 550,
    };
    inline(module, Some(limit), simplify)
}

/// Inlines only what is marked `alwaysinline`.
pub fn always(module: &mut Module) -> Result<()> {
    let is_marked =
        |data: &SymbolData| data.prototype().is_some_and(|own| own.defined && own.has(Marker::AlwaysInline));
    if module.symbols.values().any(is_marked) { inline(module, None, &mut |_, _| Ok(())) } else { Ok(()) }
}

fn inline(module: &mut Module, limit: Option<u32>, simplify: &mut Nested) -> Result<()> {
    let CallGraph { bottom_up, mentions } = CallGraph::new(module);
    let budget = BASE_BUDGET + BUDGET_FACTOR * module.functions().map(Function::value_count).sum::<usize>();
    let mut inliner = Inliner { limit, summaries: SecondaryMap::new(), mentions, budget, copied: 0 };
    for symbol in bottom_up {
        let Some(mut function) = module.bodies[symbol].take() else { continue };
        let outcome = inliner.visit(module, &mut function, simplify);
        module.bodies[symbol] = Some(function);
        outcome.map_err(|error| error.within(symbol))?;
    }
    Ok(())
}

impl Inliner {
    fn visit(&mut self, module: &mut Module, function: &mut Function, simplify: &mut Nested) -> Result<()> {
        function.remove_unreachable_blocks();
        splice::prepare(module, function);
        for round in 0..MOST_ROUNDS {
            let mut changed = false;
            for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
                function.resolve_operands(call);
                if let Some(callee) = self.choose(module, function, call) {
                    self.inline_call(module, function, call, callee);
                    changed = true;
                }
            }
            if changed {
                function.resolve_aliases();
                function.remove_unreachable_blocks();
            } else if round > 0 {
                break;
            }
            simplify(module, function)?;
        }
        self.summaries[function.symbol] = summarize(module, function);
        Ok(())
    }

    fn choose(&self, module: &Module, caller: &Function, call: Value) -> Option<Symbol> {
        let (callee, Op::Call { site, .. }) = (caller.callee(call)?, caller[call].op) else { return None };
        let (summary, site) = (self.summaries[callee].as_ref()?, &module.call_sites[site]);
        let (own, theirs) = (module.prototype(caller.symbol), module.prototype(callee));
        let has = |marker| site.attributes.function.has(marker) || theirs.has(marker);
        if site.ty != theirs.ty || site.attributes.function.has(Marker::NoInline) {
            return None;
        }
        if has(Marker::AlwaysInline) {
            return (self.copied < FORCED_FACTOR * self.budget).then_some(callee);
        }
        if has(Marker::NoInline)
            || has(Marker::OptNone)
            || own.has(Marker::OptNone)
            || self.copied > self.budget
            || summary.flushes != FloatMode::of(own).flush_f32
        {
            return None;
        }
        let is_informative = |&&argument: &&Value| {
            caller[argument].op.is_constant() || matches!(caller[locate(caller, argument).0].op, Op::Alloca { .. })
        };
        let bonus = ARGUMENT_BONUS * caller.operands(call)[1..].iter().filter(is_informative).take(4).count() as u32;
        let is_rare = has(Marker::Cold) || has(Marker::NoReturn) || own.has(Marker::MinSize);
        let limit = match self.limit? {
            _ if self.mentions[callee] == 1 && is_discardable(&module.symbols[callee]) => ONLY_CALL_SIZE,
            limit if is_rare => limit / 10,
            limit => limit * (100 + bonus) / 100,
        };
        (summary.size <= limit).then_some(callee)
    }

    fn inline_call(&mut self, module: &mut Module, caller: &mut Function, call: Value, callee: Symbol) {
        let (Some(body), Some(summary)) = (module.bodies[callee].take(), &self.summaries[callee]) else { return };
        let count = caller.value_count();
        splice::splice(module, caller, call, &body, summary);
        self.copied += caller.value_count() - count;
        self.mentions[callee] = self.mentions[callee].saturating_sub(1);
        // The mentions of a body that is about to go have only moved.
        if self.mentions[callee] > 0 || !is_discardable(&module.symbols[callee]) {
            let calls = caller.values_since(count).filter(|&new| caller.block_of(new).is_some());
            calls.filter_map(|new| caller.callee(new)).for_each(|called| self.mentions[called] += 1);
        }
        module.bodies[callee] = Some(body);
    }
}

fn summarize(module: &Module, function: &Function) -> Option<Summary> {
    let (symbol, prototype) = (function.symbol, module.prototype(function.symbol));
    if prototype.is_kernel()
        || module.signature(symbol).variadic
        || module.symbols[symbol].linkage.is_interposable()
        || prototype.has(Marker::Naked)
    {
        return None;
    }
    let is_obstacle = |value: Value| match function[value].op {
        Op::Alloca { count, .. } => {
            function.bits(count).is_none() || function.block_of(value) != Some(function.entry())
        }
        Op::Call { .. } => function.callee(value) == Some(symbol) || is_unique(function, module, value),
        _ => false,
    };
    if function.blocks().flat_map(|block| function.instructions(block)).any(is_obstacle) {
        return None;
    }
    let (blocks, size) = (reverse_postorder(function), cost::size_of_blocks(function, function.blocks()));
    let is_reducible = crate::control::cycle_entries(function, &blocks).is_empty()
        || is_reducible(function, &Dominators::new(function));
    Some(Summary { size, blocks, is_reducible, flushes: FloatMode::of(prototype).flush_f32 })
}
