//! Bottom-up inlining. Each function is simplified before its callers look at it, so they judge and copy what is left.
//!
//! A function that is sure to be inlined as it is gets only the first of the nested passes, since its caller gets them all.
//!
//! Nothing waits for a function that no other mentions, such as a kernel, so all those are simplified last and at once.
//!
//! Down a long chain of functions with one call each, the last would be copied once for each link. So every so often a
//! call is *postponed*: it counts as inlined, and is replaced only in a function that stays, from the top down.
//!
//! A GPU's call saves many registers, hides address spaces and keeps arrays in memory, so the limits are generous. The
//! total that may be copied is tied to the size of the module, which keeps time in step with the input.

mod rare;
mod restrict;
mod splice;

use std::collections::VecDeque;

use warpsmith_ir::{
    Block, Dominators, EntitySet, Function, Marker, Module, Op, Pointee, Result, SecondaryMap, Symbol, Value, error,
    reverse_postorder,
};

use super::call_graph::CallGraph;
use super::globals::is_discardable;
use super::{arguments, attributes, globals};
use crate::analysis::cost::Costs;
use crate::analysis::{is_reducible, locate};
use crate::codegen::alignment;
use crate::control::threading::is_unique;
use crate::lower::allocas;
use crate::{FloatMode, Level, Nested, Target};

/// The size up to which the only call of a function is inlined, since its body then goes.
const ONLY_CALL_SIZE: u32 = 5000;
/// Up to this size a function is inlined everywhere, so nothing needs to be inferred of it.
const TRIVIAL_SIZE: u32 = 12;
/// Up to this size a function with one call is inlined without being simplified first.
const ROUGH_ONLY_SIZE: u32 = 1000;
/// What an argument that is a constant, or the address of a stack object, adds to the limit, in percent.
const ARGUMENT_BONUS: u32 = 25;
/// LLVM's at `-O3`, which a stated one is measured against.
const USUAL_THRESHOLD: u32 = 250;
/// The instructions that may be copied: a base, and this many for each one of the input.
const BASE_BUDGET: usize = 1 << 18;
const BUDGET_FACTOR: usize = 24;
/// Past this many times the budget, not even `alwaysinline` is obeyed.
const FORCED_FACTOR: usize = 8;
/// How often a function is looked at again for calls that simplification has made direct.
const MOST_ROUNDS: usize = 4;
/// How many only calls in a row may copy the same code before one is postponed. CUB's and CUTLASS's chains are shorter.
const LONGEST_CHAIN: u32 = 48;

/// What is known of a function once it has been simplified.
#[derive(Clone)]
struct Summary {
    size: u32,
    /// In reverse postorder.
    blocks: Vec<Block>,
    is_reducible: bool,
    /// Whether it has had only the first of the nested passes.
    is_rough: bool,
    /// Whether it flushes `float` denormals, unless it takes that from its caller.
    flushes: Option<bool>,
    /// Whether its alias scopes are ready to be copied, and whether it has any.
    is_scoped: bool,
    has_scopes: bool,
}

/// Which calls are inlined.
#[derive(Clone, Copy)]
enum Policy<'a> {
    /// Those that pay, with the size up to which any does.
    Worthwhile(u32, &'a dyn Target),
    /// Those of the functions that pass this test.
    Chosen(&'a dyn Fn(&Module, Symbol) -> bool),
}

/// A function's place in the chains of only calls.
#[derive(Clone, Copy, Default)]
struct Link {
    /// The longest chain that has been inlined into it.
    length: u32,
    is_postponed: bool,
    /// The size of the functions whose postponed calls it has, if it has any.
    postponed_size: Option<u32>,
}

struct Inliner<'a> {
    policy: Policy<'a>,
    /// The functions whose every call is known, and the parameters that each finished one does not use.
    closed: EntitySet<Symbol>,
    unused: SecondaryMap<Symbol, Vec<usize>>,
    /// `None` for the functions that are unfinished or can never be inlined.
    summaries: SecondaryMap<Symbol, Option<Summary>>,
    mentions: SecondaryMap<Symbol, u32>,
    links: SecondaryMap<Symbol, Link>,
    /// Each body's place in the bottom-up order, from 1, and the last place that its calls can lead to.
    places: SecondaryMap<Symbol, u32>,
    reaches: SecondaryMap<Symbol, u32>,
    budget: usize,
    copied: usize,
}

pub fn run(module: &mut Module, target: &dyn Target, level: Level, simplify: &mut Nested) -> Result<()> {
    let limit = match level {
        Level::O0 | Level::O1 => 100,
        Level::O2 => 450,
        Level::O3 => 550,
    };
    inline(module, Policy::Worthwhile(limit, target), simplify)
}

/// Inlines only what is marked `alwaysinline`.
pub fn always(module: &mut Module) -> Result<()> {
    chosen(module, &|module, callee| module.prototype(callee).has(Marker::AlwaysInline))
}

/// Inlines the calls of the functions that pass a test, whatever their attributes, and simplifies nothing.
pub fn chosen(module: &mut Module, is_chosen: &dyn Fn(&Module, Symbol) -> bool) -> Result<()> {
    if module.functions().any(|function| is_chosen(module, function.symbol)) {
        inline(module, Policy::Chosen(is_chosen), &mut |_, _, _| Ok(()))?;
    }
    Ok(())
}

/// For a target without calls: inlines them all, deletes what nothing needs any more, and refuses a call of a function
/// of the module that is left.
pub fn everything(module: &mut Module) -> Result<()> {
    module.edit_functions(|module, function| {
        allocas::move_to_entry(function, module);
        Ok(())
    })?;
    chosen(module, &|_, _| true)?;
    globals::remove_dead(module)?;
    for function in module.functions() {
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            let Some(callee) = function.callee(call).and_then(|callee| module.bodies[callee].as_deref()) else {
                continue;
            };
            let own_type = module.prototype(callee.symbol).ty;
            let has_own_type =
                matches!(function[call].op, Op::Call { site, .. } if module.call_sites[site].ty == own_type);
            let cause = match obstacle(module, callee) {
                Some(cause) => cause,
                None if has_own_type => "the module would grow past the limit on inlining",
                None => "it is called through another type",
            };
            let name = module.display(callee.symbol);
            return Err(error!("this target has no calls, and {name} cannot be inlined: {cause}")
                .at(call)
                .within(function.symbol));
        }
    }
    Ok(())
}

fn inline(module: &mut Module, policy: Policy, simplify: &mut Nested) -> Result<()> {
    let CallGraph { bottom_up, mentions } = CallGraph::new(module);
    let budget = BASE_BUDGET + BUDGET_FACTOR * module.functions().map(Function::value_count).sum::<usize>();
    let mut closed = EntitySet::new();
    if let Policy::Worthwhile(..) = policy {
        closed.extend(arguments::closed_functions(module).map(|function| function.symbol));
    }
    let mut places = SecondaryMap::new();
    for (&symbol, place) in bottom_up.iter().zip(1..) {
        places[symbol] = place;
    }
    let mut inliner = Inliner {
        policy,
        closed,
        unused: SecondaryMap::new(),
        summaries: SecondaryMap::new(),
        mentions,
        links: SecondaryMap::new(),
        places,
        reaches: SecondaryMap::new(),
        budget,
        copied: 0,
    };
    let is_root = |symbol: Symbol| inliner.mentions[symbol] == 0;
    let (roots, callees): (Vec<Symbol>, Vec<Symbol>) = bottom_up.iter().partition(|&&symbol| is_root(symbol));
    for &symbol in &callees {
        inliner.visit(module, &[symbol], simplify, true)?;
    }
    inliner.visit(module, &roots, simplify, false)?;
    for symbol in callees {
        let link = inliner.links[symbol];
        let is_called = inliner.mentions[symbol] > 0 && !link.is_postponed;
        let is_rough = is_called && inliner.summaries[symbol].take_if(|summary| summary.is_rough).is_some();
        if is_rough || link.postponed_size.is_some() && (is_called || !is_discardable(&module.symbols[symbol])) {
            inliner.visit(module, &[symbol], simplify, false)?;
        }
    }
    Ok(())
}

impl Inliner<'_> {
    /// Inlines into functions that do not mention each other, and simplifies them.
    fn visit(
        &mut self,
        module: &mut Module,
        symbols: &[Symbol],
        simplify: &mut Nested,
        may_stay_rough: bool,
    ) -> Result<()> {
        let mut bodies = Vec::from_iter(symbols.iter().filter_map(|&symbol| module.bodies[symbol].take()));
        let outcome = self.improve(module, &mut bodies, simplify, may_stay_rough);
        for body in bodies {
            module.put_back(body);
        }
        outcome
    }

    fn improve(
        &mut self,
        module: &mut Module,
        bodies: &mut [Box<Function>],
        simplify: &mut Nested,
        may_stay_rough: bool,
    ) -> Result<()> {
        for function in &mut *bodies {
            function.remove_unreachable_blocks();
            splice::prepare(module, function);
            self.inline_calls(module, function, may_stay_rough);
        }
        if may_stay_rough {
            simplify(module, bodies, 0..1)?;
            if let [function] = bodies
                && self.is_sure_to_go(module, function)
                && let Some(summary) = self.summarize(module, function)
            {
                self.summaries[function.symbol] = Some(Summary { is_rough: true, ..summary });
                return Ok(());
            }
        }
        simplify(module, bodies, usize::from(may_stay_rough)..usize::MAX)?;
        for function in bodies {
            for _ in 1..MOST_ROUNDS {
                if !self.inline_calls(module, function, may_stay_rough) {
                    break;
                }
                simplify(module, std::slice::from_mut(function), 0..usize::MAX)?;
            }
            self.conclude(module, function);
        }
        Ok(())
    }

    /// Notes what callers need to know of a finished function.
    fn conclude(&mut self, module: &mut Module, function: &Function) {
        let symbol = function.symbol;
        let summary = (self.mentions[symbol] > 0).then(|| self.summarize(module, function)).flatten();
        let may_stay = summary.as_ref().is_none_or(|summary| summary.size > TRIVIAL_SIZE)
            || module.prototype(symbol).has(Marker::NoInline);
        if may_stay && matches!(self.policy, Policy::Worthwhile(..)) {
            attributes::infer(module, function);
            self.unused[symbol] =
                if self.closed.contains(symbol) { arguments::unused_params(function) } else { Vec::new() };
        }
        self.summaries[symbol] = summary;
    }

    fn summarize(&self, module: &Module, function: &Function) -> Option<Summary> {
        let summary = summarize(module, function, self.policy)?;
        let size = summary.size.saturating_add(self.links[function.symbol].postponed_size.unwrap_or(0));
        Some(Summary { size, ..summary })
    }

    fn is_sure_to_go(&self, module: &Module, function: &Function) -> bool {
        let data = &module.symbols[function.symbol];
        let prototype = module.prototype(function.symbol);
        let most = if self.mentions[function.symbol] == 1 { ROUGH_ONLY_SIZE } else { TRIVIAL_SIZE };
        let is_eligible = is_discardable(data) && !data.linkage.is_interposable() && !prototype.has(Marker::NoInline);
        is_eligible && function.instruction_count() <= most as usize && matches!(self.policy, Policy::Worthwhile(..))
    }

    /// Returns whether anything changed.
    fn inline_calls(&mut self, module: &mut Module, function: &mut Function, may_postpone: bool) -> bool {
        let mut changed = false;
        let calls = function.collect(|node| matches!(node.op, Op::Call { .. }));
        for callee in calls.iter().filter_map(|&call| function.callee(call)) {
            let reach = self.places[callee].max(self.reaches[callee]);
            self.reaches[function.symbol] = self.reaches[function.symbol].max(reach);
        }
        let is_large =
            |callee: Symbol| self.summaries[callee].as_ref().is_some_and(|summary| summary.size > TRIVIAL_SIZE);
        let large_calls = calls.iter().copied().filter(|&call| function.callee(call).is_some_and(is_large));
        let rare = rare::among(module, function, large_calls);
        let mut pending = VecDeque::from(calls);
        while let Some(call) = pending.pop_front() {
            function.resolve_operands(call);
            let Some(callee) = self.choose(module, function, call, rare.contains(call)) else {
                changed |= self.drop_unused_arguments(module, function, call);
                continue;
            };
            if may_postpone && self.postpones(module, function.symbol, callee) {
                continue;
            }
            let count = function.value_count();
            self.inline_call(module, function, call, callee);
            changed = true;
            if !may_postpone && self.links[callee].postponed_size.is_some() {
                let copies = function.values_since(count).filter(|&new| function.block_of(new).is_some());
                let is_postponed = |called: Symbol| self.links[called].is_postponed;
                pending.extend(copies.filter(|&new| function.callee(new).is_some_and(is_postponed)));
            }
        }
        if !may_postpone {
            self.links[function.symbol].postponed_size = None;
        }
        if changed {
            function.resolve_aliases();
            function.remove_unreachable_blocks();
        }
        changed
    }

    /// Notes that a call has been chosen, and returns whether it is to stay for now.
    fn postpones(&mut self, module: &Module, caller: Symbol, callee: Symbol) -> bool {
        let inner = self.links[callee];
        if inner.is_postponed {
            return true;
        }
        let is_only_call = self.mentions[callee] == 1 && is_discardable(&module.symbols[callee]);
        let postpones = is_only_call && inner.length >= LONGEST_CHAIN;
        self.links[callee].is_postponed = postpones;
        let link = &mut self.links[caller];
        let size = self.summaries[callee].as_ref().map(|summary| summary.size);
        if let Some(size) = if postpones { size } else { inner.postponed_size } {
            link.postponed_size = Some(size.saturating_add(link.postponed_size.unwrap_or(0)));
        }
        if is_only_call && !postpones {
            link.length = link.length.max(inner.length + 1);
        }
        postpones
    }

    /// The parameters themselves go later. Until then, what only fed them would make the caller look larger than it is.
    fn drop_unused_arguments(&self, module: &Module, caller: &mut Function, call: Value) -> bool {
        let Some(callee) = caller.callee(call) else { return false };
        let mut changed = false;
        for &index in self.unused[callee]
            .iter()
            .filter(|&&index| module.prototype(callee).attributes.param(index).pointee(Pointee::ByVal).is_none())
        {
            let undef = caller.undef(caller.ty(caller.operands(call)[index + 1]));
            changed |= std::mem::replace(&mut caller.operands_mut(call)[index + 1], undef) != undef;
        }
        changed
    }

    fn choose(&self, module: &Module, caller: &Function, call: Value, leads_to_trap: bool) -> Option<Symbol> {
        let (callee, Op::Call { site, .. }) = (caller.callee(call)?, caller[call].op) else { return None };
        let summary = self.summaries[callee].as_ref()?;
        let site = &module.call_sites[site];
        let ours = module.prototype(caller.symbol);
        let theirs = module.prototype(callee);
        let has = |marker| site.attributes.function.has(marker) || theirs.has(marker);
        let may_force = (site.ty == theirs.ty).then_some(self.copied < FORCED_FACTOR * self.budget)?;
        let limit = match self.policy {
            Policy::Chosen(is_chosen) => return (may_force && is_chosen(module, callee)).then_some(callee),
            _ if site.attributes.function.has(Marker::NoInline) => return None,
            _ if has(Marker::AlwaysInline) || self.links[callee].is_postponed => return may_force.then_some(callee),
            _ if theirs.is_kernel() || module.symbols[callee].linkage.is_interposable() => return None,
            Policy::Worthwhile(limit, _) => limit,
        };
        if has(Marker::NoInline)
            || has(Marker::OptNone)
            || ours.has(Marker::OptNone)
            || self.copied > self.budget
            || summary.flushes.is_some_and(|flushes| flushes != FloatMode::of(ours).flush_f32)
        {
            return None;
        }
        let is_informative = |&&argument: &&Value| {
            caller[argument].op.is_constant() || matches!(caller[locate(caller, argument).0].op, Op::Alloca { .. })
        };
        let bonus = ARGUMENT_BONUS * caller.operands(call)[1..].iter().filter(is_informative).take(4).count() as u32;
        let is_rare = leads_to_trap || has(Marker::Cold) || has(Marker::NoReturn) || ours.has(Marker::MinSize);
        // Inlining a function of a cycle only unrolls the recursion, and brings more such calls with it.
        let is_in_cycle = self.reaches[callee] >= self.places[callee];
        let threshold = module.prototype(callee).string("function-inline-threshold");
        let threshold =
            threshold.and_then(|text| text.parse().ok()).map(|stated: u32| u16::try_from(stated).unwrap_or(u16::MAX));
        let limit = match limit {
            _ if self.mentions[callee] == 1 && is_discardable(&module.symbols[callee]) => ONLY_CALL_SIZE,
            limit if let Some(stated) = threshold => limit * u32::from(stated) / USUAL_THRESHOLD,
            _ if is_in_cycle => TRIVIAL_SIZE,
            limit if is_rare => limit / 10,
            limit => limit * (100 + bonus) / 100,
        };
        (summary.size <= limit).then_some(callee)
    }

    fn inline_call(&mut self, module: &mut Module, caller: &mut Function, call: Value, callee: Symbol) {
        let (Some(mut body), Some(summary)) = (module.bodies[callee].take(), &mut self.summaries[callee]) else {
            return;
        };
        if !std::mem::replace(&mut summary.is_scoped, true) {
            if let Policy::Worthwhile(..) = self.policy {
                restrict::add_scopes(module, &mut body);
                alignment::keep_from_parameters(module, &mut body);
            }
            summary.has_scopes = splice::declare_scopes(module, &mut body);
        }
        let count = caller.value_count();
        splice::splice(module, caller, call, &body, summary);
        self.copied += caller.value_count() - count;
        self.mentions[callee] = self.mentions[callee].saturating_sub(1);
        // The mentions of a body that is about to go have only moved.
        if self.mentions[callee] > 0 || !is_discardable(&module.symbols[callee]) {
            let calls = caller.values_since(count).filter(|&new| caller.block_of(new).is_some());
            for called in calls.filter_map(|new| caller.callee(new)) {
                self.mentions[called] += 1;
            }
        }
        module.bodies[callee] = Some(body);
    }
}

/// Why no call of a function can be inlined.
fn obstacle(module: &Module, function: &Function) -> Option<&'static str> {
    let of_instruction = |value: Value| match function[value].op {
        Op::Alloca { count, .. }
            if function.bits(count).is_none() || function.block_of(value) != Some(function.entry()) =>
        {
            Some("the size of its stack frame is not fixed")
        }
        Op::Call { .. } if function.callee(value) == Some(function.symbol) => Some("it is recursive"),
        Op::Call { .. } if is_unique(function, module, value) => Some("it has a call that is marked `noduplicate`"),
        _ => None,
    };
    let is_variadic = module.signature(function.symbol).variadic.then_some("it is variadic");
    is_variadic.or_else(|| function.blocks().flat_map(|block| function.instructions(block)).find_map(of_instruction))
}

fn summarize(module: &Module, function: &Function, policy: Policy) -> Option<Summary> {
    let prototype = obstacle(module, function).is_none().then(|| module.prototype(function.symbol))?;
    let blocks = reverse_postorder(function);
    let size = match policy {
        Policy::Worthwhile(_, target) => Costs { module, target }.size_of_blocks(function, function.blocks()),
        Policy::Chosen(_) => 0,
    };
    let is_reducible = crate::control::cycle_entries(function, &blocks).is_empty()
        || is_reducible(function, &Dominators::new(function));
    let mode = FloatMode::of(prototype);
    let flushes = (!mode.is_dynamic).then_some(mode.flush_f32);
    Some(Summary { size, blocks, is_reducible, is_rough: false, flushes, is_scoped: false, has_scopes: false })
}
