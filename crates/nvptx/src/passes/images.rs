//! Folds the `istypep` queries whose handle is an annotated parameter or variable, so that only the code for its kind
//! of image is left.

use warpsmith_ir::{Function, Module, Op, Result, SymbolData, Type, Value};
use warpsmith_passes::propagate;

use crate::Nvptx;
use crate::annotations::{Annotations, Handle};

fn asked_kind(data: &SymbolData) -> Option<Handle> {
    match data.name.strip_prefix("llvm.nvvm.istypep.")? {
        "texture" => Some(Handle::Texture),
        "surface" => Some(Handle::Surface),
        "sampler" => Some(Handle::Sampler),
        _ => None,
    }
}

pub fn run(module: &mut Module, _: &Nvptx) -> Result<()> {
    if !module.symbols.values().any(|data| asked_kind(data).is_some()) {
        return Ok(());
    }
    let annotations = Annotations::of(module);
    module.edit_functions(|module, function| {
        function.remove_unreachable_blocks();
        for call in function.collect(|node| node.ty == Type::I1 && matches!(node.op, Op::Call { .. })) {
            let asked = function.callee(call).and_then(|callee| asked_kind(&module.symbols[callee]));
            if let (Some(asked), &[_, handle]) = (asked, function.operands(call))
                && let Some(kind) = kind_of(module, function, &annotations, handle)
            {
                let answer = function.constant(Type::I1, (kind == asked).into());
                function.replace(call, answer);
            }
        }
        propagate::replacements(function, &module.types);
        Ok(())
    })
}

fn kind_of(module: &Module, function: &Function, annotations: &Annotations, mut handle: Value) -> Option<Handle> {
    loop {
        handle = match function[handle].op {
            Op::Param(index) => return annotations.param_handle(function.symbol, index as usize),
            Op::Symbol(variable) => return annotations.variable_handle(variable),
            Op::ExtractValue { arg, .. } => arg,
            _ if module.symbols[function.callee(handle)?].name.starts_with("llvm.nvvm.texsurf.handle") => {
                *function.operands(handle).last()?
            }
            _ => return None,
        };
    }
}
