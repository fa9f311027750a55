//! Refuses the calling conventions that our code would not follow.
//!
//! LLVM passes arguments alike for C's, `fastcc` and `coldcc` (`CCAssignFnForCall` in its `AMDGPUISelLowering.cpp`). It gives
//! `amdgpu_gfx` other argument and callee-saved registers, and defines no such function for HSA. That matters only where
//! another object can be the caller or the callee.

use warpsmith_ir::{CallConv, Module, Op, Prototype, Result, error};

use crate::abi::convention::Convention;

const COLD: CallConv = CallConv(9);
/// llc cannot call it at all, so it has no registers of its own.
const SPIR_FUNCTION: CallConv = CallConv(75);
const GRAPHICS_FUNCTION: CallConv = CallConv(100);

fn is_like_c(convention: CallConv) -> bool {
    matches!(convention, CallConv::C | CallConv::FAST | COLD | SPIR_FUNCTION)
}

pub fn check_definitions(module: &Module) -> Result<()> {
    let is_refused = |prototype: &Prototype| {
        let convention = prototype.convention;
        prototype.defined && !prototype.is_kernel() && !is_like_c(convention) && convention != GRAPHICS_FUNCTION
    };
    match module.symbols.iter().find(|(_, data)| data.prototype().is_some_and(is_refused)) {
        Some((symbol, _)) => {
            Err(error!("graphics shaders are not supported: only kernels and functions are").within(symbol))
        }
        None => Ok(()),
    }
}

/// Once each function's [`Convention`] has been chosen.
pub fn check_calls(module: &Module) -> Result<()> {
    let refusal = || error!("across objects and through pointers, only the C, fast and cold conventions are supported");
    let is_foreign = |convention: CallConv| !is_like_c(convention) && !convention.is_kernel();
    let is_internal = |prototype: &Prototype| Convention::of(prototype) == Convention::Internal;
    let has_foreign_sites = module.call_sites.values().any(|site| is_foreign(site.convention));
    for function in module.functions() {
        let prototype = module.prototype(function.symbol);
        if is_foreign(prototype.convention) && !is_internal(prototype) {
            return Err(refusal().within(function.symbol));
        }
        if !has_foreign_sites {
            continue;
        }
        let calls = function
            .collect(|node| matches!(node.op, Op::Call { site, .. } if is_foreign(module.call_sites[site].convention)));
        let may_leave = |&call: &_| match function[function.operands(call)[0]].op {
            Op::Asm(_) => false,
            Op::Symbol(callee) => {
                !module.symbols[callee].is_reserved() && !module.symbols[callee].prototype().is_some_and(is_internal)
            }
            _ => true,
        };
        if let Some(call) = calls.into_iter().find(may_leave) {
            return Err(refusal().at(call).within(function.symbol));
        }
    }
    Ok(())
}
