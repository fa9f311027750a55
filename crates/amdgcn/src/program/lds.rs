//! Where the shared variables are in LDS.
//!
//! Each kernel holds only the variables that it can reach. One that a callee names has a single address, in all the
//! kernels that call it. Those are placed first, the most widely used lowest, and a kernel's own follow. That leaves no
//! gaps where the sets of kernels nest; [a pass](crate::passes::module_lds) sees to the rest.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Align, ConstKind, Module, Result, SecondaryMap, Symbol, ensure};
use warpsmith_ir::{EntitySet, Linkage, error};

use super::barriers::{NamedBarriers, barriers_in};
use super::{Program, alignment, compiled};
use crate::bounds::attached;
use crate::processor::{Features, Processor};

#[derive(Default)]
pub struct LdsLayout {
    /// Of the variables that functions other than kernels name.
    common: SecondaryMap<Symbol, u64>,
    /// By kernel and variable.
    kernel_addresses: FxHashMap<(Symbol, Symbol), u64>,
    /// For each kernel, the bytes before its dynamic part, and how many of them its variables fill.
    ends: SecondaryMap<Symbol, u64>,
    filled: SecondaryMap<Symbol, u64>,
    pub barriers: NamedBarriers,
}

/// The bytes of a shared variable; none if the launch gives its size.
fn size(module: &Module, variable: Symbol) -> u64 {
    module.symbols[variable].variable().map_or(0, |data| module.types.size(data.ty))
}

impl LdsLayout {
    pub fn of(module: &Module, program: &Program) -> Self {
        let mut this = Self { barriers: NamedBarriers::of(module, program), ..Self::default() };
        let symbols = compiled(module).map(|body| body.symbol);
        let (kernels, functions): (Vec<_>, Vec<_>) = symbols.partition(|&symbol| module.prototype(symbol).is_kernel());
        // For each variable, the kernels whose callees name it, in order.
        let mut users = SecondaryMap::<Symbol, Vec<Symbol>>::new();
        for &kernel in kernels.iter().filter(|&&kernel| program.needs[kernel].shared_in_callee) {
            for &variable in program.lds_users(kernel)[1..].iter().flat_map(|&callee| &program.shared_variables[callee])
            {
                if users[variable].last() != Some(&kernel) {
                    users[variable].push(kernel);
                }
            }
        }
        let mut common: Vec<Symbol> =
            functions.iter().flat_map(|&function| &program.shared_variables[function]).copied().collect();
        common.sort_by_cached_key(|&variable| {
            (Reverse(users[variable].len()), Reverse(alignment(module, variable)), variable)
        });
        common.dedup();
        common.retain(|&variable| barriers_in(module, variable).is_none());
        let (dynamic, fixed): (Vec<_>, Vec<_>) = common.into_iter().partition(|&variable| size(module, variable) == 0);
        for variable in fixed {
            let holders = if users[variable].is_empty() { &[program.any_callee][..] } else { &users[variable] };
            this.common[variable] = this.append(module, variable, holders);
        }
        for &kernel in &kernels {
            let mut variables = program.shared_variables[kernel].clone();
            variables.retain(|&variable| users[variable].binary_search(&kernel).is_err());
            variables.retain(|&variable| barriers_in(module, variable).is_none());
            // The dynamic ones come last, and all start where the others end.
            variables
                .sort_by_key(|&variable| (size(module, variable) == 0, Reverse(alignment(module, variable)), variable));
            for variable in variables {
                let address = this.append(module, variable, &[kernel]);
                this.kernel_addresses.insert((kernel, variable), address);
            }
        }
        if !dynamic.is_empty() {
            this.place_dynamic(module, &dynamic, &users);
        }
        this
    }

    /// Puts a variable after all that these kernels hold so far.
    fn append(&mut self, module: &Module, variable: Symbol, kernels: &[Symbol]) -> u64 {
        let highest_end = kernels.iter().map(|&kernel| self.ends[kernel]).max().unwrap_or(0);
        let address = alignment(module, variable).round_up(highest_end);
        let bytes = size(module, variable);
        for &kernel in kernels {
            self.ends[kernel] = address.saturating_add(bytes).min(u32::MAX.into());
            self.filled[kernel] = self.filled[kernel].saturating_add(bytes);
        }
        address
    }

    /// The kernels that share a callee's dynamic variable must agree on where their dynamic parts start.
    fn place_dynamic(&mut self, module: &Module, dynamic: &[Symbol], users: &SecondaryMap<Symbol, Vec<Symbol>>) {
        let named_by_kernels =
            self.kernel_addresses.keys().map(|&(_, variable)| variable).filter(|&variable| size(module, variable) == 0);
        let aligns = dynamic.iter().copied().chain(named_by_kernels).map(|variable| alignment(module, variable));
        let align = aligns.max().unwrap_or(Align::ONE);
        let mut is_settled = false;
        while !std::mem::replace(&mut is_settled, true) {
            for &variable in dynamic {
                let start = align.round_up(users[variable].iter().map(|&kernel| self.ends[kernel]).max().unwrap_or(0));
                self.common[variable] = start;
                for &kernel in &users[variable] {
                    is_settled &= std::mem::replace(&mut self.ends[kernel], start) == start;
                }
            }
        }
        for (&(kernel, _), address) in
            self.kernel_addresses.iter_mut().filter(|&(&(_, variable), _)| size(module, variable) == 0)
        {
            *address = self.ends[kernel];
        }
    }

    pub fn check(&self, module: &Module, program: &Program, processor: &Processor) -> Result<()> {
        let most = u64::from(processor.shared_kib) * 1024;
        for function in compiled(module).map(|body| body.symbol) {
            let check = || {
                for &variable in &program.shared_variables[function] {
                    let initializer = module.symbols[variable].variable().and_then(|data| data.initializer);
                    let is_unset =
                        |constant| matches!(module.constants[constant].kind, ConstKind::Undef | ConstKind::Poison);
                    ensure!(
                        size(module, variable) == 0 || initializer.is_none_or(is_unset),
                        "shared memory cannot have an initializer, but {} has one",
                        module.display(variable)
                    );
                    let name = || module.display(variable);
                    let is_placed = attached(module, variable, "absolute_symbol").is_some();
                    ensure!(!is_placed, "{} has an `!absolute_symbol` address, which is not supported", name());
                }
                self.barriers.check(function)?;
                ensure!(
                    self.barriers.count(function) == 0 || processor.features.contains(Features::CLUSTERS),
                    "named barriers are not supported on {}",
                    processor.name
                );
                let end = self.ends[function];
                ensure!(
                    end <= most,
                    "the shared variables take at least {end} bytes, and {} has {most}",
                    processor.name
                );
                Ok(())
            };
            check().map_err(|error: warpsmith_ir::Error| error.within(function))?;
        }
        Ok(())
    }

    /// A kernel in another object would not make room for the variables of a function that no kernel here calls.
    pub fn check_exports(&self, module: &Module, program: &Program) -> Result<()> {
        let (kernels, functions): (Vec<_>, Vec<_>) =
            compiled(module).map(|body| body.symbol).partition(|&symbol| module.prototype(symbol).is_kernel());
        let is_user = |symbol: Symbol| program.needs[symbol].shared_in_callee;
        let mut served = EntitySet::new();
        served.extend(program.reachable(&kernels, is_user));
        let is_stranded = |&symbol: &Symbol| {
            is_user(symbol) && !served.contains(symbol) && module.symbols[symbol].linkage == Linkage::External
        };
        let Some(function) = functions.into_iter().find(is_stranded) else { return Ok(()) };
        let cause = error!(
            "it uses shared variables, and no kernel of this module calls it; LDS cannot be allocated across objects, so \
             link the modules as IR"
        );
        Err(cause.within(function))
    }

    pub fn address(&self, user: Symbol, variable: Symbol) -> u32 {
        let in_lds = || self.kernel_addresses.get(&(user, variable)).copied().unwrap_or(self.common[variable]) as u32;
        self.barriers.address(user, variable).unwrap_or_else(in_lds)
    }

    /// The address of each variable that code names, or `None` where kernels have it in different places.
    pub fn agreed_addresses(&self, program: &Program) -> FxHashMap<Symbol, Option<u32>> {
        let mut agreed = FxHashMap::default();
        for (user, variables) in program.shared_variables.iter() {
            for &variable in variables {
                let address = self.address(user, variable);
                agreed.entry(variable).or_insert(Some(address)).take_if(|known| *known != address);
            }
        }
        agreed
    }

    /// The bytes that come before a kernel's dynamic part.
    pub fn bytes(&self, kernel: Symbol) -> u32 {
        self.ends[kernel] as u32
    }

    /// How many of those lie in gaps.
    pub fn unused_bytes(&self, kernel: Symbol) -> u64 {
        self.ends[kernel].saturating_sub(self.filled[kernel])
    }
}
