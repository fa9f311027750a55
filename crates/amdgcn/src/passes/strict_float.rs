//! `amdgpu-pin-strict-fp`: keeps the arithmetic of `strictfp` functions in its place, where the module can change how
//! floats round.
//!
//! The readers turn constrained intrinsics into plain operations, which passes would fold, merge and move. So each
//! operation takes its first operand from an empty statement of assembly that has side effects, and gives its result to
//! another.

use warpsmith_ir::{
    Asm, Attributes, Builder, CallConv, CallSiteData, CastOp, Function, InlineAsm, Marker, Module, Node, Op, Result,
    Signature, Type, Value,
};

use crate::Amdgcn;
use crate::builtin::{Builtin, State};

const PIN: &str = "; strict floating point";

pub fn run(module: &mut Module, _: &Amdgcn) -> Result<()> {
    if !module.functions().any(|function| is_strict(module, function)) || !may_change_mode(module) {
        return Ok(());
    }
    let asm = module.asms.push(InlineAsm { text: PIN.into(), constraints: "=v,0".into(), side_effects: true });
    module.edit_functions(|module, function| {
        if !is_strict(module, function) {
            return Ok(());
        }
        for operation in function.collect(depends_on_mode) {
            function.resolve_operands(operation);
            let operand = function.operands(operation)[0];
            if function.ty(operand) == Type::I1 || is_pin(module, function, operand) {
                continue;
            }
            let mut node = function.duplicate(operation);
            let pinned_operand = pin(module, function, asm, operand, operation);
            function.operands_of_mut(&mut node)[0] = pinned_operand;
            let result = Builder::before(function, &module.types, operation).emit(node);
            function.copy_annotations(operation, result);
            let pinned_result = pin(module, function, asm, result, operation);
            function.replace(operation, pinned_result);
        }
        Ok(())
    })
}

fn is_strict(module: &Module, function: &Function) -> bool {
    module.prototype(function.symbol).attributes.function.has(Marker::StrictFp)
}

fn may_change_mode(module: &Module) -> bool {
    let writes_mode = |text: &str| ["s_setreg", "s_round_mode", "s_denorm_mode"].iter().any(|name| text.contains(name));
    module.asms.values().any(|asm| writes_mode(&asm.text))
        || module.symbols.values().any(|data| {
            matches!(
                Builtin::named(&data.name),
                Some(Builtin::SetRegister | Builtin::State(State::SetEnvironment | State::SetRounding))
            )
        })
}

fn depends_on_mode(node: &Node) -> bool {
    let computes = matches!(
        node.op,
        Op::Binary { .. }
            | Op::Intrinsic { .. }
            | Op::Cast { op: CastOp::FpTrunc | CastOp::FpExt | CastOp::SiToFp | CastOp::UiToFp, .. }
    );
    computes && node.ty.element().is_float()
}

fn is_pin(module: &Module, function: &Function, value: Value) -> bool {
    matches!(function[value].op, Op::Call { .. })
        && matches!(function[function.operands(value)[0]].op, Op::Asm(asm) if *module.asms[asm].text == *PIN)
}

/// `value`, as it comes out of a statement before `place`.
fn pin(module: &mut Module, function: &mut Function, asm: Asm, value: Value, place: Value) -> Value {
    let result = function.ty(value);
    let ty = module.types.function(Signature { result, params: [result].into(), variadic: false });
    let site = module.call_sites.push(CallSiteData { ty, convention: CallConv::C, attributes: Attributes::default() });
    let callee = function.leaf(Type::PTR, Op::Asm(asm));
    Builder::before(function, &module.types, place).call(site, result, callee, &[value])
}
