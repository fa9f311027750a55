//! What functions must know of each other before any is selected: who calls whom, which inputs each needs for itself or
//! its callees, and where the shared variables are.

use rustc_hash::FxHashMap;
use warpsmith_ir::*;
use warpsmith_passes::analysis::split_offset;
use warpsmith_passes::symbols::address_taken;

use crate::abi::Inputs;
use crate::builtin::Builtin;
use crate::machine::Clobbers;
use crate::processor::Subtarget;
use crate::space;

/// What a function uses, itself or through its callees.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Needs {
    pub inputs: Inputs,
    /// A bit for each eight bytes of the hidden arguments that may be read.
    pub hidden_arguments: u32,
    /// Whether a function other than a kernel names a shared variable.
    shared_in_callee: bool,
    pub dynamic_shared: bool,
    /// Whether it calls a function of another module.
    pub calls_unknown: bool,
}

impl Needs {
    fn join(self, other: Self) -> Self {
        Self {
            inputs: self.inputs | other.inputs,
            hidden_arguments: self.hidden_arguments | other.hidden_arguments,
            shared_in_callee: self.shared_in_callee | other.shared_in_callee,
            dynamic_shared: self.dynamic_shared | other.dynamic_shared,
            calls_unknown: self.calls_unknown | other.calls_unknown,
        }
    }
}

pub struct Program {
    /// A symbol past the module's own, which stands for the callee of any indirect call.
    pub any_callee: Symbol,
    pub callees: SecondaryMap<Symbol, Vec<Symbol>>,
    pub needs: SecondaryMap<Symbol, Needs>,
    /// The functions that get code and all that they call, each after its callees where there is no recursion.
    pub order: Vec<Symbol>,
    /// The functions that come before all their callers in that order.
    pub sealed: EntitySet<Symbol>,
    /// What each of those changes, once it is compiled.
    pub clobbers: SecondaryMap<Symbol, Option<Clobbers>>,
    /// The functions with a call that closes a cycle.
    pub recursive: EntitySet<Symbol>,
    /// By kernel and variable. Variables that other functions name have one address, under [`Self::any_callee`].
    shared_addresses: FxHashMap<(Symbol, Symbol), u32>,
    /// For each kernel, the shared memory that comes before the dynamic part.
    pub shared_bytes: SecondaryMap<Symbol, u32>,
}

/// The bodies that get code.
pub fn compiled(module: &Module) -> impl Iterator<Item = &Function> {
    module.symbols.keys().filter_map(|symbol| compiled_body(module, symbol))
}

pub fn compiled_body(module: &Module, symbol: Symbol) -> Option<&Function> {
    module.bodies[symbol].as_deref().filter(|_| module.symbols[symbol].linkage != Linkage::AvailableExternally)
}

/// The bytes of a shared variable; none if the launch gives its size.
fn shared_size(module: &Module, variable: Symbol) -> u64 {
    module.symbols[variable].variable().map_or(0, |own| module.types.size(own.ty))
}

pub fn alignment(module: &Module, variable: Symbol) -> Align {
    let data = &module.symbols[variable];
    data.align.or(data.variable().map(|own| module.types.align(own.ty))).unwrap_or(Align::ONE)
}

impl Program {
    pub fn of(module: &Module, subtarget: Subtarget) -> Result<Self> {
        let mut this = Self {
            any_callee: module.symbols.next_key(),
            callees: SecondaryMap::new(),
            needs: SecondaryMap::new(),
            order: Vec::new(),
            sealed: EntitySet::new(),
            clobbers: SecondaryMap::new(),
            recursive: EntitySet::new(),
            shared_addresses: FxHashMap::default(),
            shared_bytes: SecondaryMap::new(),
        };
        let unknown =
            Needs { inputs: Inputs::all(), hidden_arguments: u32::MAX, calls_unknown: true, ..Needs::default() };
        module.symbols.keys().for_each(|symbol| this.needs[symbol] = unknown);
        let shared: Vec<_> = compiled(module).map(|body| (body.symbol, this.survey(module, body))).collect();
        if this.callees.values().any(|callees| !callees.is_empty()) {
            let taken = address_taken(module);
            let is_callable = |&symbol: &Symbol| module.symbols[symbol].prototype().is_some_and(|own| !own.is_kernel());
            this.callees[this.any_callee] = taken.iter().filter(is_callable).collect();
            let is_sealed = |&symbol: &Symbol| module.symbols[symbol].linkage.is_local() && !taken.contains(symbol);
            this.sealed.extend(compiled(module).map(|body| body.symbol).filter(is_sealed));
        }
        this.sort(module);
        let mut needs = std::mem::take(&mut this.needs);
        this.spread(&mut needs, Needs::join);
        this.needs = needs;
        this.place_shared(module, &shared, subtarget)?;
        Ok(this)
    }

    /// Records what one function uses, and returns the shared variables that it names.
    fn survey(&mut self, module: &Module, function: &Function) -> Vec<Symbol> {
        let is_kernel = module.prototype(function.symbol).is_kernel();
        let (mut needs, mut shared, mut hidden) = (Needs::default(), Vec::new(), Vec::new());
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            match (Builtin::called_by(module, function, call), function[function.operands(call)[0]].op) {
                (Some(Builtin::Input(input)), _) => {
                    needs.inputs |= input;
                    hidden.extend((input == Inputs::ARGUMENTS).then_some(call));
                }
                (Some(Builtin::KernelArguments), _) => needs.inputs |= Inputs::ARGUMENTS,
                (Some(_), _) | (_, Op::Asm(_)) => {}
                (_, Op::Symbol(callee)) => self.callees[function.symbol].push(callee),
                _ => self.callees[function.symbol].push(self.any_callee),
            }
        }
        if !hidden.is_empty() {
            needs.hidden_arguments = hidden_arguments_read(function, &hidden, &module.types);
        }
        let mut uses = function.use_counts();
        for (value, node) in function.values().rev() {
            match node.op {
                Op::Aggregate(ref members) if uses[value] > 0 => {
                    function.list(members).iter().for_each(|&member| uses[member] = 1)
                }
                Op::Symbol(symbol) if uses[value] > 0 && node.ty.address_space() == Some(space::SHARED) => {
                    shared.push(symbol)
                }
                Op::Param(_) if uses[value] > 0 && is_kernel => needs.inputs |= Inputs::ARGUMENTS,
                _ => {}
            }
        }
        needs.shared_in_callee = !is_kernel && !shared.is_empty();
        needs.dynamic_shared = shared.iter().any(|&variable| shared_size(module, variable) == 0);
        needs.inputs.set(Inputs::GROUP_X, is_kernel || needs.inputs.contains(Inputs::GROUP_X));
        self.needs[function.symbol] = needs;
        shared
    }

    fn sort(&mut self, module: &Module) {
        let (mut entered, mut finished) = (EntitySet::new(), EntitySet::new());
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
        let mut pending = Vec::new();
        for (caller, callees) in self.callees.iter() {
            callees.iter().for_each(|&callee| callers[callee].push(caller));
            pending.extend(callees);
        }
        while let Some(callee) = pending.pop() {
            for &caller in &callers[callee] {
                let joined = join(facts[caller], facts[callee]);
                if std::mem::replace(&mut facts[caller], joined) != joined {
                    pending.push(caller);
                }
            }
        }
    }

    /// The variables of functions come first, in each kernel that can reach any. A kernel's own follow.
    fn place_shared(&mut self, module: &Module, named: &[(Symbol, Vec<Symbol>)], subtarget: Subtarget) -> Result<()> {
        let (kernels, functions): (Vec<_>, Vec<_>) =
            named.iter().partition(|user| module.prototype(user.0).is_kernel());
        let common: Vec<Symbol> = functions.iter().flat_map(|user| &user.1).copied().collect();
        let common_bytes = self.place_static(module, self.any_callee, &common, 0, subtarget)?;
        let mut longest = common_bytes;
        for &(kernel, variables) in &kernels {
            let borrows = variables.iter().any(|&own| self.shared_addresses.contains_key(&(self.any_callee, own)));
            let start = if borrows || self.needs[*kernel].shared_in_callee { common_bytes } else { 0 };
            let end = self.place_static(module, *kernel, variables, start, subtarget).map_err(|e| e.within(*kernel))?;
            self.shared_bytes[*kernel] = end;
            longest = if self.needs[*kernel].shared_in_callee { longest.max(end) } else { longest };
        }
        // The dynamic variables all start where the static ones end. If a function names one, that is one place for all.
        let is_dynamic = |variable: &&Symbol| shared_size(module, **variable) == 0;
        let align = named.iter().flat_map(|user| &user.1).filter(is_dynamic).map(|&own| alignment(module, own)).max();
        let aligned = |bytes: u32| align.unwrap_or(Align::ONE).round_up(bytes.into()) as u32;
        let is_fixed = common.iter().any(|variable| is_dynamic(&variable));
        for &(kernel, variables) in kernels.iter().filter(|user| self.needs[user.0].dynamic_shared) {
            let end =
                if is_fixed && self.needs[*kernel].shared_in_callee { longest } else { self.shared_bytes[*kernel] };
            self.shared_bytes[*kernel] = aligned(end);
            self.shared_addresses
                .extend(variables.iter().filter(is_dynamic).map(|&own| ((*kernel, own), aligned(end))));
        }
        let in_functions = common.iter().filter(is_dynamic).map(|&own| ((self.any_callee, own), aligned(longest)));
        self.shared_addresses.extend(in_functions);
        Ok(())
    }

    /// The most aligned go first, so that there is little padding. Returns where they end.
    fn place_static(
        &mut self,
        module: &Module,
        owner: Symbol,
        variables: &[Symbol],
        start: u32,
        subtarget: Subtarget,
    ) -> Result<u32> {
        let align = |variable: Symbol| alignment(module, variable);
        let (mut variables, mut end) = (variables.to_vec(), u64::from(start));
        variables.sort_by_key(|&variable| (std::cmp::Reverse(align(variable)), variable));
        for variable in variables.into_iter().filter(|&variable| shared_size(module, variable) > 0) {
            let initializer = module.symbols[variable].variable().and_then(|own| own.initializer);
            ensure!(
                initializer
                    .is_none_or(|own| matches!(module.constants[own].kind, ConstKind::Undef | ConstKind::Poison)),
                "shared memory cannot have an initializer, but {} has one",
                module.display(variable)
            );
            if !self.shared_addresses.contains_key(&(self.any_callee, variable)) {
                let address = align(variable).round_up(end);
                self.shared_addresses.insert((owner, variable), address as u32);
                end = address.saturating_add(shared_size(module, variable));
                let (name, most) = (subtarget.processor.name, u64::from(subtarget.processor.shared_kib) * 1024);
                ensure!(end <= most, "the shared variables take at least {end} bytes, and {name} has {most}");
            }
        }
        Ok(end as u32)
    }

    pub fn shared_address(&self, user: Symbol, variable: Symbol) -> u32 {
        let address = |owner: Symbol| self.shared_addresses.get(&(owner, variable)).copied();
        address(user).or_else(|| address(self.any_callee)).expect("each variable that is used has been placed")
    }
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
