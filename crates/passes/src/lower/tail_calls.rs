//! No target reuses a frame for a tail call. That keeps the promise of `musttail`, a stack that does not grow without
//! bound, only where such calls cannot follow each other for ever.

use warpsmith_ir::{Flags, Module, Result, SecondaryMap, Symbol, error};

/// Refuses a `musttail` call that is indirect, or that leads by others of its kind into a cycle.
pub fn check(module: &Module) -> Result<()> {
    let mut calls = Vec::new();
    for function in module.functions() {
        let marked = function.collect(|node| node.flags.contains(Flags::MUST_TAIL));
        calls.extend(marked.into_iter().map(|call| (function.symbol, call, function.callee(call))));
    }
    let mut unbounded = SecondaryMap::<Symbol, u32>::new();
    let mut callers = SecondaryMap::<Symbol, Vec<Symbol>>::new();
    for &(caller, _, callee) in &calls {
        unbounded[caller] += 1;
        if let Some(callee) = callee {
            callers[callee].push(caller);
        }
    }
    // A function is bounded once all its callees are.
    let mut bounded = Vec::from_iter(callers.keys().filter(|&callee| unbounded[callee] == 0));
    while let Some(callee) = bounded.pop() {
        for &caller in &callers[callee] {
            unbounded[caller] -= 1;
            if unbounded[caller] == 0 {
                bounded.push(caller);
            }
        }
    }
    match calls.into_iter().find(|&(_, _, callee)| callee.is_none_or(|callee| unbounded[callee] > 0)) {
        Some((caller, call, _)) => {
            Err(error!("a `musttail` call that is recursive or indirect is not supported").at(call).within(caller))
        }
        None => Ok(()),
    }
}
