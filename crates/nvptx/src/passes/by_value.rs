//! `byval` parameters. One that is only read is read in place, from parameter space. Otherwise a kernel copies it to
//! the stack, unless it is a `grid_constant`, whose address may be taken; a device function's is on the stack already
//! once its address is taken.

use warpsmith_ir::*;
use warpsmith_passes::analysis::Users;
use warpsmith_passes::{Change, Context};

use crate::{Nvptx, space};

const PARAM_POINTER: Type = Type::pointer(space::PARAM);

fn by_value_params(function: &Function, context: &Context) -> Vec<(Value, Type, Align, bool)> {
    let describe = |(index, &param): (usize, &Value)| {
        let attributes = context.prototype.attributes.param(index);
        let ty = attributes.pointee(Pointee::ByVal)?;
        let align = attributes.align().unwrap_or(context.types.align(ty));
        Some((param, ty, align, attributes.string("nvvm.grid_constant").is_some()))
    };
    function.params().iter().enumerate().filter_map(describe).collect()
}

pub fn run(function: &mut Function, context: &Context, target: &Nvptx) -> Result<Change> {
    let params = by_value_params(function, context);
    if params.is_empty() {
        return Ok(Change::Nothing);
    }
    let (users, kernel) = (Users::new(function), context.prototype.is_kernel());
    for (param, ty, align, grid_constant) in params.into_iter().filter(|param| !users.of(param.0).is_empty()) {
        let reads = Reads::of(function, context, &users, param);
        let start = function.start_of(function.entry());
        let mut b = Builder::at(function, context.types, start);
        let own_type = b.ty(param);
        let cast = |b: &mut Builder, arg: Value, ty: Type| match b.ty(arg) == ty {
            true => arg,
            false => b.emit(Node::new(ty, Op::Cast { op: CastOp::AddrSpaceCast, arg })),
        };
        if reads.only && (kernel || reads.at_known_offsets) || kernel && grid_constant && target.sm() >= 70 {
            let in_place = cast(&mut b, param, PARAM_POINTER);
            reads.redirect(function, context, &users, param, in_place);
            continue;
        }
        let home = if kernel {
            let (copy, source) = (b.alloca(ty, align), cast(&mut b, param, PARAM_POINTER));
            b.copy(copy, source, context.types.size(ty), [align; 2]);
            copy
        } else {
            cast(&mut b, param, Type::pointer(space::LOCAL))
        };
        let home = cast(&mut b, home, own_type);
        users.of(param).iter().for_each(|&user| function.replace_operand(user, param, home));
    }
    Ok(Change::Instructions)
}

/// Copies every `byval` parameter of a kernel but the `grid_constant` ones, for the optimizer to take apart.
pub fn copy_early(function: &mut Function, context: &Context, target: &Nvptx) -> Result<Change> {
    if !target.options.early_by_value_copy || !context.prototype.is_kernel() {
        return Ok(Change::Nothing);
    }
    for (param, ty, align, _) in by_value_params(function, context).into_iter().filter(|param| !param.3) {
        let (start, own_type) = (function.start_of(function.entry()), function.ty(param));
        let mut b = Builder::at(function, context.types, start);
        let copy = b.alloca(ty, align);
        let copy = b.cast(CastOp::AddrSpaceCast, copy, own_type);
        b.function.map_operands(|_, used| if used == param { copy } else { used });
        b.copy(copy, param, context.types.size(ty), [align; 2]);
    }
    Ok(Change::Instructions)
}

/// How a parameter's address is used.
struct Reads {
    /// The addresses computed from it.
    derived: Vec<Value>,
    /// Whether all that happens to them is to be read through.
    only: bool,
    at_known_offsets: bool,
}

/// Whether an instruction does nothing with `ptr` but read through it.
fn only_reads(function: &Function, context: &Context, user: Value, ptr: Value) -> bool {
    match function[user].op {
        Op::Load { access, .. } => !access.ordering.is_atomic(),
        Op::Bulk { args: [to, ..], .. } => to != ptr,
        Op::Call { site, args } => {
            let (callee, args) = function.list(&args).split_first().expect("a call has a callee");
            let copied = |index: usize| {
                context.module.call_sites[site].attributes.param(index).pointee(Pointee::ByVal).is_some()
            };
            *callee != ptr && args.iter().enumerate().all(|(index, &arg)| arg != ptr || copied(index))
        }
        _ => false,
    }
}

impl Reads {
    fn of(function: &Function, context: &Context, users: &Users, param: Value) -> Self {
        let (mut reads, mut pending) = (Self { derived: Vec::new(), only: true, at_known_offsets: true }, vec![param]);
        while let Some(ptr) = pending.pop() {
            for &user in users.of(ptr) {
                match function[user].op {
                    Op::PtrAdd { args: [_, index], .. } if function.ty(user).is_pointer() => {
                        reads.at_known_offsets &=
                            function.signed(index).is_some_and(|index| i16::try_from(index).is_ok());
                    }
                    Op::Cast { op: CastOp::AddrSpaceCast, .. } if function.ty(user) == PARAM_POINTER => {}
                    op => {
                        reads.only &= only_reads(function, context, user, ptr);
                        // A long copy becomes a loop.
                        reads.at_known_offsets &= !matches!(op, Op::Bulk { args: [.., length], .. } if function.bits(length).is_none_or(|bytes| bytes > 32));
                        continue;
                    }
                }
                reads.derived.push(user);
                pending.push(user);
            }
        }
        reads
    }

    /// Moves the derived addresses to parameter space. Users that need a generic address get a cast.
    fn redirect(&self, function: &mut Function, context: &Context, users: &Users, param: Value, in_place: Value) {
        let mut derived = EntitySet::new();
        derived.extend(self.derived.iter().copied());
        for &ptr in [param].iter().chain(&self.derived) {
            let (old_type, new) = (function.ty(ptr), if ptr == param { in_place } else { ptr });
            function[new].ty = PARAM_POINTER;
            for &user in users.of(ptr) {
                let follows = derived.contains(user)
                    || !matches!(function[user].op, Op::Call { .. }) && only_reads(function, context, user, ptr);
                let mut address = new;
                if !follows && old_type != PARAM_POINTER {
                    let node = Node::new(old_type, Op::Cast { op: CastOp::AddrSpaceCast, arg: new });
                    address = Builder::at(function, context.types, function.after(new)).emit(node);
                }
                function.replace_operand(user, ptr, address);
            }
        }
        for &ptr in &self.derived {
            if let Op::Cast { arg, .. } = function[ptr].op {
                function.replace(ptr, arg);
            }
        }
    }
}
