//! `amdgpu-propagate-modes`: the size of a wave and the other modes belong to each kernel, and what it calls runs in
//! them too. So a function that kernels of different modes call gets a copy for each.
//!
//! The result is an attribute, which [`Amdgcn::subtarget_of`] reads. Where all agree, nothing is written.

use rustc_hash::FxHashSet;
use warpsmith_ir::{Attr, Module, Result, Symbol, error};

use super::copies::specialize;
use crate::Amdgcn;
use crate::processor::Subtarget;
use crate::program::{Program, compiled};
use crate::target::{MODES, stated_features};

/// The functions that are entered from outside in one set of modes.
struct Entries {
    modes: Subtarget,
    functions: Vec<Symbol>,
}

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    let groups = entries(module, target)?;
    if groups.iter().all(|group| group.modes == target.subtarget) {
        return Ok(());
    }
    let is_kernel = |module: &Module, symbol: Symbol| module.prototype(symbol).is_kernel();
    let mut taken: FxHashSet<Symbol> =
        compiled(module).map(|body| body.symbol).filter(|&symbol| is_kernel(module, symbol)).collect();
    for Entries { modes, mut functions } in groups {
        functions.retain(|&symbol| is_kernel(module, symbol) || !taken.contains(&symbol));
        let program = Program::of(module, target.subtarget);
        let mut reached = program.reachable(&functions, |_| true);
        let calls_indirectly = reached.contains(&program.any_callee);
        reached.retain(|&symbol| module.bodies[symbol].is_some());
        let shared: Vec<Symbol> =
            reached[functions.len()..].iter().copied().filter(|symbol| taken.contains(symbol)).collect();
        let is_pointed_to = |symbol: &&Symbol| calls_indirectly && program.callees[program.any_callee].contains(symbol);
        if let Some(&function) = shared.iter().find(is_pointed_to) {
            return Err(
                error!("kernels of different wave sizes or modes may call it through a pointer").within(function)
            );
        }
        for function in specialize(module, &reached, &shared) {
            taken.insert(function);
            module.prototype_mut(function).attributes.function.set(Attr::String(MODES.into(), spelled(modes).into()));
        }
    }
    Ok(())
}

/// The kernels, and after them the functions that other modules can call and that name features of their own.
fn entries(module: &Module, target: &Amdgcn) -> Result<Vec<Entries>> {
    let add = |groups: &mut Vec<Entries>, modes: Subtarget, symbol: Symbol| match groups
        .iter_mut()
        .find(|group| group.modes == modes)
    {
        Some(group) => group.functions.push(symbol),
        None => groups.push(Entries { modes, functions: vec![symbol] }),
    };
    let mut kernels = Vec::new();
    let mut exported = Vec::new();
    for symbol in compiled(module).map(|body| body.symbol) {
        let prototype = module.prototype(symbol);
        if prototype.is_kernel() {
            add(&mut kernels, target.modes_asked_by(prototype).map_err(|error| error.within(symbol))?, symbol);
        } else if !module.symbols[symbol].linkage.is_local() && !stated_features(prototype, target.subtarget).is_empty()
        {
            // A library may keep functions for other processors.
            add(&mut exported, target.modes_asked_by(prototype).unwrap_or(target.subtarget), symbol);
        }
    }
    kernels.append(&mut exported);
    Ok(kernels)
}

fn spelled(modes: Subtarget) -> String {
    let sign = |is_on: bool| if is_on { '+' } else { '-' };
    format!("+wavefrontsize{},{}cumode,{}precise-memory", modes.lanes, sign(modes.cu_mode), sign(modes.precise_memory))
}
