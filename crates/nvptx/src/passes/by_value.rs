//! `byval` parameters. One that is only read is read in place, from parameter space. Otherwise a kernel copies it to
//! the stack, unless it is a `grid_constant`, whose address may be taken; a device function's is on the stack already
//! once its address is taken.

use warpsmith_ir::{Align, Builder, CastOp, EntitySet, Function, Node, Op, Pointee, Result, Type, Value};
use warpsmith_passes::analysis::Users;
use warpsmith_passes::codegen::infer_spaces;
use warpsmith_passes::{Change, Context};

use crate::{Nvptx, space};

const PARAM_POINTER: Type = Type::pointer(space::PARAM);
/// A device function reads in place only at constant offsets, and a longer copy than this becomes a loop.
const MOST_COPIED_IN_PLACE: u64 = 32;

#[derive(Clone, Copy)]
struct ByValue {
    param: Value,
    ty: Type,
    align: Align,
    grid_constant: bool,
}

fn by_value_params(function: &Function, context: &Context) -> Vec<ByValue> {
    let describe = |(index, &param): (usize, &Value)| {
        let attributes = context.prototype.attributes.param(index);
        let ty = attributes.pointee(Pointee::ByVal)?;
        let align = attributes.align().unwrap_or(context.types.align(ty));
        Some(ByValue { param, ty, align, grid_constant: attributes.string("nvvm.grid_constant").is_some() })
    };
    function.params().iter().enumerate().filter_map(describe).collect()
}

/// A cast that the builder does not fold away.
fn cast(b: &mut Builder, arg: Value, ty: Type) -> Value {
    if b.ty(arg) == ty { arg } else { b.emit(Node::new(ty, Op::Cast { op: CastOp::AddrSpaceCast, arg })) }
}

pub fn run(function: &mut Function, context: &Context, target: &Nvptx) -> Result<Change> {
    let params = by_value_params(function, context);
    if params.is_empty() {
        return Ok(Change::Nothing);
    }
    let users = Users::new(function);
    let kernel = context.prototype.is_kernel();
    let only_read = only_read(function, context, &users, &params);
    for ByValue { param, ty, align, grid_constant } in
        params.into_iter().filter(|by_value| !users.of(by_value.param).is_empty())
    {
        let start = function.start_of(function.entry());
        let b = &mut Builder::at(function, context.types, start);
        let home = if only_read.contains(&param) || kernel && grid_constant && target.sm() >= 70 {
            cast(b, param, PARAM_POINTER)
        } else if kernel {
            let copy = b.alloca(ty, align);
            let source = cast(b, param, PARAM_POINTER);
            b.copy(copy, source, context.types.size(ty), [align; 2]);
            copy
        } else {
            cast(b, param, Type::pointer(space::LOCAL))
        };
        let home = cast(b, home, b.ty(param));
        for &user in users.of(param) {
            function.replace_operand(user, param, home);
        }
    }
    // Most processors have no generic address for a parameter, so this is no mere optimization.
    Ok(infer_spaces::of_one_space(function, context, space::PARAM).max(Change::Instructions))
}

/// Copies every `byval` parameter of a kernel but the `grid_constant` ones, for the optimizer to take apart.
pub fn copy_early(function: &mut Function, context: &Context, target: &Nvptx) -> Result<Change> {
    if !target.options.early_by_value_copy || !context.prototype.is_kernel() {
        return Ok(Change::Nothing);
    }
    for ByValue { param, ty, align, .. } in
        by_value_params(function, context).into_iter().filter(|by_value| !by_value.grid_constant)
    {
        let start = function.start_of(function.entry());
        let b = &mut Builder::at(function, context.types, start);
        let copy = b.alloca(ty, align);
        let copy = cast(b, copy, b.ty(param));
        b.function.map_operands(|_, used| if used == param { copy } else { used });
        b.copy(copy, param, context.types.size(ty), [align; 2]);
    }
    Ok(Change::Instructions)
}

/// The parameters whose addresses are only read through, and are compared or merged only with each other's.
fn only_read(function: &Function, context: &Context, users: &Users, params: &[ByValue]) -> Vec<Value> {
    let trace = |by_value: &ByValue| Some((by_value.param, Trace::of(function, context, users, by_value.param)?));
    let mut traces: Vec<(Value, Trace)> =
        params.iter().filter(|by_value| function.ty(by_value.param) == Type::PTR).filter_map(trace).collect();
    loop {
        let mut derived = EntitySet::new();
        derived.extend(traces.iter().flat_map(|(_, trace)| &trace.derived).copied());
        let is_inside = |&operand: &Value| {
            !function.ty(operand).is_pointer() || derived.contains(operand) || function.is_undefined(operand)
        };
        let before = traces.len();
        traces.retain(|(_, trace)| {
            trace.meetings.iter().all(|&meeting| function.operands(meeting).iter().all(is_inside))
        });
        if traces.len() == before {
            return traces.into_iter().map(|(param, _)| param).collect();
        }
    }
}

/// Where a parameter's address goes.
struct Trace {
    derived: Vec<Value>,
    /// The phis, selects and comparisons in which it meets other pointers.
    meetings: Vec<Value>,
}

impl Trace {
    /// `None` if anything happens to the address that rules out reading in place.
    fn of(function: &Function, context: &Context, users: &Users, param: Value) -> Option<Self> {
        let mut trace = Self { derived: vec![param], meetings: Vec::new() };
        let kernel = context.prototype.is_kernel();
        let mut seen = rustc_hash::FxHashSet::default();
        for next in 0.. {
            let Some(&ptr) = trace.derived.get(next) else { break };
            for &user in users.of(ptr) {
                let node = &function[user];
                match node.op {
                    Op::Load { access, .. } if !access.ordering.is_atomic() => {}
                    Op::Bulk { args: [to, _, length], .. }
                        if to != ptr
                            && (kernel || function.bits(length).is_some_and(|bytes| bytes <= MOST_COPIED_IN_PLACE)) => {
                    }
                    Op::Call { site, args } => {
                        let is_copied = |index: usize| {
                            context.module.call_sites[site].attributes.param(index).pointee(Pointee::ByVal).is_some()
                        };
                        function
                            .list(&args)
                            .iter()
                            .enumerate()
                            .all(|(at, &arg)| arg != ptr || at > 0 && is_copied(at - 1))
                            .then_some(())?;
                    }
                    Op::Cast { op: CastOp::AddrSpaceCast, .. } if node.ty == PARAM_POINTER && kernel => {}
                    Op::PtrAdd { args: [_, index], stride } if node.ty.is_pointer() => {
                        let is_near = |index: i64| index.unsigned_abs().saturating_mul(stride.into()) < 1 << 24;
                        (kernel || function.signed(index).is_some_and(is_near)).then(|| trace.derived.push(user))?;
                    }
                    Op::Phi(_) | Op::Select(_) | Op::ICmp { .. } if kernel => {
                        if seen.insert(user) {
                            trace.meetings.push(user);
                            if node.ty.is_pointer() {
                                trace.derived.push(user);
                            }
                        }
                    }
                    _ => return None,
                }
            }
        }
        Some(trace)
    }
}
