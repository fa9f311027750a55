//! `amdgpu-lower-whole-wave`: `llvm.amdgcn.strict.wwm` gives a value as it would be had all lanes computed it, and
//! `llvm.amdgcn.set.inactive` says what the lanes that are not running start with.
//!
//! That matters only where lanes exchange data. Such a computation moves to a function of its own, which
//! [switches all lanes on](crate::allocate) and gives the others their registers back. In it, `set.inactive` is a choice by
//! the caller's mask. Everywhere else, both intrinsics are their first operand.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{
    Attr, Attributes, Builder, CallConv, CallSiteData, Effects, Function, Linkage, Marker, Module, Op, Position,
    Prototype, Result, Signature, SymbolData, SymbolKind, Type, Value, ensure, error,
};
use warpsmith_passes::symbols::unused_name;

use super::divergence::Divergence;
use super::intrinsics::Declared;
use crate::Amdgcn;
use crate::abi::convention::Convention;
use crate::builtin::Builtin;

/// Each value has its own copy of what it depends on, so that must be bounded. A scan of 64 lanes has about thirty.
const MOST_INSTRUCTIONS: usize = 1000;

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    let is_marker = |builtin: Option<Builtin>| matches!(builtin, Some(Builtin::WholeWave | Builtin::SetInactive));
    if !module.symbols.values().any(|data| is_marker(Builtin::named(&data.name))) {
        return Ok(());
    }
    module.edit_functions(|module, function| {
        let mut calls = function.collect(|node| matches!(node.op, Op::Call { .. }));
        calls.retain(|&call| {
            let passes_on = function.operands(call)[1..].iter().all(|&arg| function.ty(arg) == function.ty(call));
            let builtin = Builtin::called_by(module, function, call);
            let count = if builtin == Some(Builtin::SetInactive) { 2 } else { 1 };
            is_marker(builtin) && passes_on && function.operands(call).len() == count + 1
        });
        if calls.is_empty() {
            return Ok(());
        }
        let divergence = Divergence::of(module, function, target.subtarget);
        let mut results = Vec::new();
        for &call in &calls {
            let mut result = function.operands(call)[1];
            if Builtin::called_by(module, function, call) == Some(Builtin::WholeWave) {
                let slice = Slice::of(module, function, &divergence, call).map_err(|error| error.at(call))?;
                if slice.crosses_lanes {
                    result = slice.outline(module, target, function, call);
                }
            }
            results.push(result);
        }
        for (call, result) in calls.into_iter().zip(results) {
            function.replace(call, function.resolve(result));
        }
        Ok(())
    })
}

/// What a whole-wave value is computed from.
#[derive(Default)]
struct Slice {
    /// Each after its operands.
    instructions: Vec<Value>,
    /// The values that come from outside, and whether each is uniform.
    inputs: Vec<(Value, bool)>,
    crosses_lanes: bool,
}

/// How a slice uses a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    /// As the first operand of `set.inactive`.
    RunningLanes,
    /// Each lane's for its own result.
    OwnLane,
    /// A lane that is running may be given what one that is not has computed from it.
    AnyLane,
}

enum Visit {
    Enter { user: Value, value: Value, how: Use },
    Leave(Value),
}

impl Slice {
    fn of(module: &Module, function: &Function, divergence: &Divergence, root: Value) -> Result<Self> {
        let mut slice = Self::default();
        let mut entered = FxHashSet::default();
        let mut computed = FxHashSet::default();
        let mut pending = vec![Visit::Enter { user: root, value: function.operands(root)[1], how: Use::OwnLane }];
        while let Some(visit) = pending.pop() {
            let (user, value, how) = match visit {
                Visit::Enter { user, value, how } => (user, value, how),
                Visit::Leave(value) => {
                    if computed.insert(value) {
                        slice.instructions.push(value);
                    }
                    continue;
                }
            };
            let is_instruction = function.block_of(value).is_some();
            let is_param = matches!(function[value].op, Op::Param(_));
            if !is_instruction && !is_param || !entered.insert((value, how)) {
                continue;
            }
            ensure!(entered.len() <= MOST_INSTRUCTIONS, "a whole-wave value depends on too many instructions");
            let is_here = function.block_of(value) == function.block_of(root);
            let effects = if is_param { Effects::all() } else { effects_in_slice(module, function, value) };
            let builtin = if is_param { None } else { Builtin::called_by(module, function, value) };
            if how != Use::RunningLanes && (effects.is_empty() || effects == Effects::CONVERGENT && is_here) {
                let exchanges =
                    !effects.is_empty() && !matches!(builtin, Some(Builtin::SetInactive | Builtin::WholeWave));
                slice.crosses_lanes |= exchanges;
                pending.push(Visit::Leave(value));
                for (index, &operand) in function.operands(value).iter().enumerate() {
                    let how = match builtin {
                        Some(Builtin::SetInactive) if index == 1 => Use::RunningLanes,
                        _ if exchanges => Use::AnyLane,
                        _ => how,
                    };
                    pending.push(Visit::Enter { user: value, value: operand, how });
                }
                continue;
            }
            let is_uniform = !divergence.varies(function, user, value);
            // LLVM leaves the other lanes of parameters and phis undefined too.
            let is_undefined = is_param || matches!(function[value].op, Op::Phi(_));
            if how == Use::AnyLane && !is_uniform && !is_undefined {
                return Err(error!(
                    "lanes that are not running cannot compute this whole-wave value; pass what it reads through \
                     `llvm.amdgcn.set.inactive`, in the same block"
                ));
            }
            match slice.inputs.iter_mut().find(|&&mut (input, _)| input == value) {
                Some(input) => input.1 &= is_uniform,
                None => slice.inputs.push((value, is_uniform)),
            }
        }
        Ok(slice)
    }

    /// Makes the function, and returns a call of it before `root`.
    fn outline(&self, module: &mut Module, target: &Amdgcn, function: &mut Function, root: Value) -> Value {
        let caller = module.prototype(function.symbol);
        let lanes = target.subtarget_of(caller).lanes;
        // It runs in its caller's modes.
        let mut attributes = Attributes::default();
        attributes.function = caller.attributes.function.clone();
        attributes.function.retain(|attr| matches!(attr, Attr::String(..)));
        for marker in [Convention::INTERNAL, Convention::WHOLE_WAVE] {
            attributes.function.set(Attr::String(marker.into(), "".into()));
        }
        let is_uniform = self.inputs.iter().map(|&(_, is_uniform)| is_uniform).chain([true]);
        for (index, _) in is_uniform.enumerate().filter(|&(_, is_uniform)| is_uniform) {
            attributes.param_mut(index).mark(Marker::InReg);
        }
        let mask = Type::int(lanes);
        let params: Vec<Type> = self.inputs.iter().map(|&(input, _)| function.ty(input)).chain([mask]).collect();
        let result = function.ty(root);
        let ty = module.types.function(Signature { result, params: params[..].into(), variadic: false });
        let name = unused_name(module, format!("whole_wave{}", module.symbols.len()));
        let prototype = Prototype { attributes, defined: true, ..Prototype::declaration(ty) };
        let data = SymbolData { linkage: Linkage::Internal, ..SymbolData::new(name, SymbolKind::Function(prototype)) };
        let symbol = module.symbols.push(data);

        let was_running = Declared::new(module, &format!("inverse.ballot.i{lanes}"), Type::I1, &[mask]);
        let mut body = Function::new(symbol, &params);
        self.fill(&mut body, module, function, was_running, function.operands(root)[1]);
        module.bodies[symbol] = Some(body.into());

        let ballot = Declared::new(module, &format!("ballot.i{lanes}"), mask, &[Type::I1]);
        let site =
            module.call_sites.push(CallSiteData { ty, convention: CallConv::C, attributes: Attributes::default() });
        let b = &mut Builder::before(function, &module.types, root);
        let always = b.constant(Type::I1, 1);
        let running = ballot.call(b, module, &[always]);
        let args: Vec<Value> = self.inputs.iter().map(|&(input, _)| input).chain([running]).collect();
        let callee = b.function.symbol_address(module, symbol);
        b.call(site, result, callee, &args)
    }

    fn fill(&self, body: &mut Function, module: &Module, source: &Function, was_running: Declared, result: Value) {
        let entry = body.add_block(None);
        let params = body.params().to_vec();
        let given: FxHashMap<Value, Value> =
            self.inputs.iter().map(|&(input, _)| input).zip(params.iter().copied()).collect();
        let b = &mut Builder::at(body, &module.types, Position::End(entry));
        let was_running = was_running.call(b, module, &params[self.inputs.len()..]);
        // A value can be both an input of `set.inactive` and computed again for all lanes.
        let mut copies = given.clone();
        let find = |b: &mut Builder, known: &FxHashMap<Value, Value>, value: Value| {
            known.get(&value).copied().unwrap_or_else(|| b.function.adopt_constant(source, value))
        };
        for &value in &self.instructions {
            let copy = match (Builtin::called_by(module, source, value), source.operands(value)) {
                (Some(Builtin::SetInactive), &[_, running, other]) => {
                    let running = find(b, &given, running);
                    let other = find(b, &copies, other);
                    b.select(was_running, running, other)
                }
                (Some(Builtin::WholeWave), &[_, inner]) => find(b, &copies, inner),
                (_, operands) => {
                    let operands: Vec<Value> = operands.iter().map(|&operand| find(b, &copies, operand)).collect();
                    let mut node = b.function.adopt(source, value);
                    b.function.operands_of_mut(&mut node).copy_from_slice(&operands);
                    b.function.append(entry, node)
                }
            };
            copies.insert(value, copy);
        }
        let result = find(b, &copies, result);
        body.terminate(entry, Op::Return(result));
    }
}

/// With none, or with only convergence, an instruction can run again in all lanes. No arithmetic traps on this hardware.
fn effects_in_slice(module: &Module, function: &Function, value: Value) -> Effects {
    match (function[value].op, Builtin::called_by(module, function, value)) {
        (Op::Call { .. }, Some(Builtin::Input(_) | Builtin::KernelArguments | Builtin::StaticSharedBytes) | None)
        | (Op::Phi(_) | Op::Alloca { .. }, _) => Effects::all(),
        _ => module.effects(function, value) - Effects::MAY_TRAP,
    }
}
