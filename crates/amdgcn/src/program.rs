//! What functions must know of each other before any is selected: who calls whom, which inputs each needs for itself or
//! its callees, and where the shared variables are.

pub mod barriers;
pub mod gds;
mod lds;

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Align, EntitySet, Function, Linkage, Module, Op, SecondaryMap, Symbol, Type, Types, Value};
use warpsmith_ir::{CastOp, Intrinsic, Node, Pointee};
use warpsmith_passes::analysis::split_offset;
use warpsmith_passes::symbols::address_taken;

use self::lds::LdsLayout;
use crate::abi::Inputs;
use crate::abi::convention::Convention;
use crate::builtin::{Builtin, Cdna5};
use crate::machine::Clobbers;
use crate::processor::{Features, Subtarget};
use crate::space;

/// What a function uses, itself or through its callees.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Needs {
    pub inputs: Inputs,
    /// A bit for each eight bytes of the hidden arguments that may be read.
    pub hidden_arguments: u32,
    /// Whether a function other than a kernel names a shared variable.
    pub shared_in_callee: bool,
    /// Whether it calls a function of another module.
    pub calls_unknown: bool,
}

impl Needs {
    fn join(self, other: Self) -> Self {
        Self {
            inputs: self.inputs | other.inputs,
            hidden_arguments: self.hidden_arguments | other.hidden_arguments,
            shared_in_callee: self.shared_in_callee | other.shared_in_callee,
            calls_unknown: self.calls_unknown | other.calls_unknown,
        }
    }
}

pub struct Program {
    /// A symbol past the module's own, which stands for the callee of any indirect call.
    pub any_callee: Symbol,
    /// Each once, in the order of their first calls.
    pub callees: SecondaryMap<Symbol, Vec<Symbol>>,
    pub needs: SecondaryMap<Symbol, Needs>,
    /// The functions that get code and all that they call, each after its callees where there is no recursion.
    pub order: Vec<Symbol>,
    /// The functions that come before all their callers in that order.
    pub sealed: EntitySet<Symbol>,
    /// What each of those changes, once it is compiled.
    pub clobbers: SecondaryMap<Symbol, Option<Clobbers>>,
    /// If there are any calls, the symbols that are used other than by calling them.
    pub address_taken: EntitySet<Symbol>,
    /// The functions with a call that closes a cycle.
    pub recursive: EntitySet<Symbol>,
    /// The shared variables that each function names itself.
    pub shared_variables: SecondaryMap<Symbol, Vec<Symbol>>,
    pub lds: LdsLayout,
    pub gds_offsets: FxHashMap<Symbol, u32>,
}

/// The bodies that get code.
pub fn compiled(module: &Module) -> impl Iterator<Item = &Function> {
    module.symbols.keys().filter_map(|symbol| compiled_body(module, symbol))
}

pub fn compiled_body(module: &Module, symbol: Symbol) -> Option<&Function> {
    module.bodies[symbol].as_deref().filter(|_| module.symbols[symbol].linkage != Linkage::AvailableExternally)
}

pub fn alignment(module: &Module, variable: Symbol) -> Align {
    let data = &module.symbols[variable];
    data.align.or(data.variable().map(|variable| module.types.align(variable.ty))).unwrap_or(Align::ONE)
}

impl Program {
    pub fn of(module: &Module, subtarget: Subtarget) -> Self {
        let mut this = Self {
            any_callee: module.symbols.next_key(),
            callees: SecondaryMap::new(),
            needs: SecondaryMap::new(),
            order: Vec::new(),
            sealed: EntitySet::new(),
            clobbers: SecondaryMap::new(),
            address_taken: EntitySet::new(),
            recursive: EntitySet::new(),
            shared_variables: SecondaryMap::new(),
            lds: LdsLayout::default(),
            gds_offsets: FxHashMap::default(),
        };
        let unknown =
            Needs { inputs: Inputs::all(), hidden_arguments: u32::MAX, calls_unknown: true, ..Needs::default() };
        for (symbol, data) in &module.symbols {
            this.needs[symbol] =
                Needs { inputs: data.prototype().map_or(Inputs::all(), Inputs::admitted_by), ..unknown };
        }
        for body in compiled(module) {
            this.survey(module, body, subtarget);
        }
        if this.callees.values().any(|callees| !callees.is_empty()) {
            let taken = address_taken(module);
            let is_callable =
                |&symbol: &Symbol| module.symbols[symbol].prototype().is_some_and(|prototype| !prototype.is_kernel());
            this.callees[this.any_callee] = taken.iter().filter(is_callable).collect();
            let is_sealed = |&symbol: &Symbol| module.symbols[symbol].linkage.is_local() && !taken.contains(symbol);
            this.sealed.extend(compiled(module).map(|body| body.symbol).filter(is_sealed));
            // A pointer may come from another object. Only if none of ours can be the callee are its registers unknown too.
            this.needs[this.any_callee] = Needs { calls_unknown: this.callees[this.any_callee].is_empty(), ..unknown };
            this.address_taken = taken;
        }
        this.sort(module);
        let mut needs = std::mem::take(&mut this.needs);
        this.spread(&mut needs, Needs::join);
        this.needs = needs;
        this.lds = LdsLayout::of(module, &this);
        this
    }

    /// Records what one function uses.
    fn survey(&mut self, module: &Module, function: &Function, subtarget: Subtarget) {
        let is_kernel = module.prototype(function.symbol).is_kernel();
        let mut needs = Needs::default();
        let mut shared = Vec::new();
        let mut hidden = Vec::new();
        let mut callees = Vec::new();
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            match (Builtin::called_by(module, function, call), function[function.operands(call)[0]].op) {
                (Some(Builtin::Input(input)), _) => {
                    needs.inputs |= input;
                    if input == Inputs::ARGUMENTS {
                        hidden.push(call);
                    }
                }
                (Some(Builtin::Cdna5(Cdna5::ClusterId(input))), _) => needs.inputs |= input,
                (Some(Builtin::KernelArguments), _) => needs.inputs |= Inputs::ARGUMENTS,
                (Some(_), _) | (_, Op::Asm(_)) => {}
                (_, Op::Symbol(callee)) if module.symbols[callee].prototype().is_some() => callees.push(callee),
                _ => callees.push(self.any_callee),
            }
        }
        let mut seen = FxHashSet::default();
        callees.retain(|&callee| seen.insert(callee));
        self.callees[function.symbol] = callees;
        if !hidden.is_empty() {
            needs.hidden_arguments = hidden_arguments_read(function, &hidden, &module.types);
        }
        let mut uses = function.use_counts();
        for (value, node) in function.values().rev() {
            match node.op {
                Op::Aggregate(ref members) if uses[value] > 0 => {
                    for &member in function.list(members) {
                        uses[member] = 1;
                    }
                }
                Op::Symbol(symbol) if uses[value] > 0 && node.ty.address_space() == Some(space::SHARED) => {
                    shared.push(symbol)
                }
                Op::Param(_) if uses[value] > 0 && is_kernel => needs.inputs |= Inputs::ARGUMENTS,
                _ => {}
            }
        }
        if !is_kernel && Convention::of(module.prototype(function.symbol)) == Convention::Llvm {
            needs.inputs |= Inputs::SCRATCH_DESCRIPTOR;
        }
        if needs_queue(module, function, subtarget) {
            needs.inputs |= Inputs::QUEUE;
        }
        needs.shared_in_callee = !is_kernel && !shared.is_empty();
        needs.inputs.set(Inputs::GROUP_X, is_kernel || needs.inputs.contains(Inputs::GROUP_X));
        self.needs[function.symbol] = needs;
        self.shared_variables[function.symbol] = shared;
    }

    fn sort(&mut self, module: &Module) {
        let mut entered = EntitySet::new();
        let mut finished = EntitySet::new();
        for root in compiled(module).map(|body| body.symbol) {
            let mut path = Vec::from_iter(entered.insert(root).then(|| (root, self.callees[root].iter())));
            while let Some((caller, callees)) = path.last_mut() {
                let caller = *caller;
                match callees.next() {
                    Some(&callee) if entered.insert(callee) => path.push((callee, self.callees[callee].iter())),
                    Some(&callee) if finished.contains(callee) => {}
                    Some(&callee) => {
                        self.recursive.insert(caller);
                        self.sealed.remove(callee);
                    }
                    None => {
                        finished.insert(caller);
                        self.order.push(caller);
                        path.pop();
                    }
                }
            }
        }
    }

    /// Joins each function's fact into those of all that can reach it.
    pub fn spread<T: Copy + PartialEq>(&self, facts: &mut SecondaryMap<Symbol, T>, join: impl Fn(T, T) -> T) {
        let mut callers = SecondaryMap::<Symbol, Vec<Symbol>>::new();
        for (caller, callees) in self.callees.iter() {
            for &callee in callees {
                callers[callee].push(caller);
            }
        }
        // With callees first, each is visited only once where there is no recursion.
        let mut pending = VecDeque::from(self.order.clone());
        let mut queued = EntitySet::new();
        queued.extend(self.order.iter().copied());
        while let Some(callee) = pending.pop_front() {
            queued.remove(callee);
            for &caller in &callers[callee] {
                let joined = join(facts[caller], facts[callee]);
                if std::mem::replace(&mut facts[caller], joined) != joined && queued.insert(caller) {
                    pending.push_back(caller);
                }
            }
        }
    }

    /// The roots, and all that they can call through functions that `is_followed` accepts.
    pub fn reachable(&self, roots: &[Symbol], is_followed: impl Fn(Symbol) -> bool) -> Vec<Symbol> {
        let mut reached = roots.to_vec();
        let mut seen = EntitySet::new();
        seen.extend(roots.iter().copied());
        let mut next = 0;
        while let Some(&caller) = reached.get(next) {
            for &callee in &self.callees[caller] {
                if is_followed(callee) && seen.insert(callee) {
                    reached.push(callee);
                }
            }
            next += 1;
        }
        reached
    }

    /// A kernel, and all that it calls on the way to a function that names a shared variable.
    pub fn lds_users(&self, kernel: Symbol) -> Vec<Symbol> {
        self.reachable(&[kernel], |callee| self.needs[callee].shared_in_callee)
    }
}

/// GFX8 finds the apertures of LDS and scratch in the queue, which its trap handler needs too.
fn needs_queue(module: &Module, function: &Function, subtarget: Subtarget) -> bool {
    let prototype = module.prototype(function.symbol);
    let is_flat = |value: Value| function.ty(value) == Type::pointer(space::FLAT);
    let needs_it = |(value, node): (Value, &Node)| match node.op {
        Op::Cast { op: CastOp::AddrSpaceCast, arg } => function.ty(arg).address_space().is_some_and(space::is_segment),
        Op::Intrinsic { id, .. } => matches!(id, Intrinsic::InSpace | Intrinsic::Trap),
        Op::Call { .. } => matches!(Builtin::called_by(module, function, value), Some(Builtin::InSpace(_))),
        Op::Param(index) => {
            is_flat(value) && prototype.attributes.param(index as usize).pointee(Pointee::ByVal).is_some()
        }
        _ => false,
    };
    !subtarget.has(Features::APERTURE_REGISTERS | Features::DOORBELL_ID) && function.values().any(needs_it)
}

/// Which slots of the hidden arguments are read through these pointers to them; all, if a pointer gets out of sight.
fn hidden_arguments_read(function: &Function, pointers: &[Value], types: &Types) -> u32 {
    let mut slots = 0;
    for (user, node) in function.values().filter(|&(value, _)| function.block_of(value).is_some()) {
        for &operand in
            function.operands(user).iter().filter(|&&used| function.ty(used) == Type::pointer(space::CONSTANT))
        {
            let (base, offset) = split_offset(function, operand);
            slots |= match node.op {
                _ if !pointers.contains(&base) => 0,
                Op::Load { .. } if (0..256).contains(&offset) => {
                    let last = (offset as u64 + types.store_size(node.ty).max(1) - 1).min(255);
                    (u32::MAX >> (31 - last / 8)) & (u32::MAX << (offset / 8))
                }
                Op::PtrAdd { args: [_, index], .. } if function.bits(index).is_some() => 0,
                _ => u32::MAX,
            };
        }
    }
    slots
}
