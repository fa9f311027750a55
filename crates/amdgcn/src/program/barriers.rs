//! The numbers of CDNA5's named barriers.
//!
//! Each is a shared variable of the type `target("amdgcn.named.barrier")`, or an element of one. It takes no LDS. As in
//! LLVM, its address lies past all of LDS and holds its number. Those that a callee names are numbered first, alike for all
//! kernels, and each kernel's own follow.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Module, Result, SecondaryMap, Symbol, Type, ensure};

use super::{Program, compiled};

/// The address of number 0, which is no barrier.
const BASE: u32 = 0x80_2000;
/// How far apart the addresses are.
pub const BARRIER_BYTES: u32 = 16;
const MOST: u32 = 16;

#[derive(Default)]
pub struct NamedBarriers {
    /// The first number of each variable, by the kernel that has it to itself, if one does.
    numbers: FxHashMap<(Option<Symbol>, Symbol), u32>,
    /// For each function, the highest number that it or a callee names.
    counts: SecondaryMap<Symbol, u32>,
}

/// How many barriers a variable is, if it is any.
pub fn barriers_in(module: &Module, variable: Symbol) -> Option<u32> {
    let whole = module.symbols[variable].variable()?.ty;
    let mut first = whole;
    while first.is_aggregate() {
        first = module.types.aggregate(first).member(0)?;
    }
    let count = || module.types.size(whole).div_ceil(BARRIER_BYTES.into()).min((MOST + 1).into()) as u32;
    (first == Type::NAMED_BARRIER).then(count)
}

impl NamedBarriers {
    pub fn of(module: &Module, program: &Program) -> Self {
        let mut this = Self::default();
        let symbols = compiled(module).map(|body| body.symbol);
        let (kernels, functions): (Vec<_>, Vec<_>) = symbols.partition(|&symbol| module.prototype(symbol).is_kernel());
        let mut common = 0;
        for function in functions {
            common = this.number(module, program, function, None, common);
        }
        if common > 0 {
            program.spread(&mut this.counts, u32::max);
        }
        for kernel in kernels {
            let variables = program.shared_variables[kernel].iter();
            let shared_end =
                |&variable: &Symbol| Some(this.numbers.get(&(None, variable))? + barriers_in(module, variable)? - 1);
            let taken = variables.filter_map(shared_end).fold(this.counts[kernel], u32::max);
            this.number(module, program, kernel, Some(kernel), taken);
        }
        this
    }

    /// Numbers the barriers that a function names, after those that are `taken`, and returns how many then are.
    fn number(
        &mut self,
        module: &Module,
        program: &Program,
        user: Symbol,
        owner: Option<Symbol>,
        mut taken: u32,
    ) -> u32 {
        for &variable in &program.shared_variables[user] {
            let Some(count) = barriers_in(module, variable) else { continue };
            let first = self.numbers.get(&(None, variable)).copied().unwrap_or(taken + 1);
            self.numbers.insert((owner, variable), first);
            taken = taken.max(first + count - 1);
            self.counts[user] = self.counts[user].max(first + count - 1);
        }
        taken
    }

    pub fn check(&self, function: Symbol) -> Result<()> {
        ensure!(self.counts[function] <= MOST, "it needs more than the hardware's {MOST} named barriers");
        Ok(())
    }

    pub fn address(&self, user: Symbol, variable: Symbol) -> Option<u32> {
        let number = [Some(user), None].into_iter().find_map(|owner| self.numbers.get(&(owner, variable)))?;
        Some(BASE + BARRIER_BYTES * number)
    }

    pub fn count(&self, kernel: Symbol) -> u32 {
        self.counts[kernel]
    }
}
