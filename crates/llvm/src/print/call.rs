//! Calls, and the operations that LLVM spells as calls of intrinsics.

use std::fmt::Write;

use warpsmith_ir::*;

use super::Printer;
use super::names::Locals;

/// An intrinsic that no symbol stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Declaration {
    name: String,
    result: Type,
    params: Vec<Type>,
}

impl<'m> Printer<'m> {
    pub(super) fn call(&mut self, locals: &Locals, value: Value) {
        let (function, types) = (locals.function, &self.module.types);
        let Node { op, ty, flags } = function[value];
        let params: Vec<Type> = function.operands(value).iter().map(|&arg| function.ty(arg)).collect();
        let is_tail = flags.contains(Flags::TAIL) && matches!(op, Op::Call { .. });
        self.opcode(if is_tail { "tail call" } else { "call" }, flags & self.math_flags(ty));

        let (mut aligns, mut immediate) = ([Align::ONE; 2], None);
        let name = match op {
            Op::Call { site, .. } => return self.real_call(locals, value, &self.module.call_sites[site]),
            Op::Intrinsic { id, .. } => mangle(types, id.name(), &id.overloads(types, ty, &params).unwrap_or_default()),
            Op::Bulk { op, aligns: known, .. } => {
                (aligns, immediate) = (known, Some((Type::I1, flags.contains(Flags::VOLATILE).into())));
                let overloads = if op == BulkOp::Set { &[params[0], params[2]] } else { &params[..] };
                mangle(types, &format!("llvm.{op}"), overloads)
            }
            Op::Slice { offset, .. } => {
                immediate = Some((Type::I32, offset.into()));
                mangle(types, "warpsmith.slice", &[ty, params[0]])
            }
            _ => {
                // Pieces of one width may still differ in type, and each signature needs a name of its own.
                let mut overloads = [&[ty], &params[..]].concat();
                if params.windows(2).all(|pair| pair[0] == pair[1]) {
                    overloads.truncate(2);
                }
                mangle(types, "warpsmith.concat", &overloads)
            }
        };
        self.result(function, value, &AttrSet::default());
        self.ty(ty);
        put!(self, " @{name}(");
        self.separated(function.operands(value).iter().enumerate(), |printer, (index, &arg)| {
            printer.ty(function.ty(arg));
            match aligns.get(index).filter(|&&align| align > Align::ONE && function.ty(arg).is_pointer()) {
                Some(align) => put!(printer, " align {align} "),
                None => printer.text(" "),
            }
            printer.operand(locals, arg);
        });
        if let Some((ty, bits)) = immediate {
            put!(self, ", {ty} ");
            self.scalar(ty, bits);
        }
        self.text(")");
        let params = params.into_iter().chain(immediate.map(|immediate| immediate.0)).collect();
        self.intrinsics.number(Declaration { name, result: ty, params });
    }

    /// The result's attributes, with the range that a pass has worked out in place of the call's own.
    fn result(&mut self, function: &Function, call: Value, written: &AttrSet) {
        match function.range(call).filter(|range| range.start != range.end && function.ty(call).element().is_int()) {
            Some(range) => {
                let mut set = written.clone();
                set.set(Attr::Range(function.ty(call).element(), range));
                self.attributes(&set);
            }
            None => self.attributes(written),
        }
    }

    fn real_call(&mut self, locals: &Locals, value: Value, site: &'m CallSiteData) {
        let (function, types) = (locals.function, &self.module.types);
        let Some((&callee, args)) = function.operands(value).split_first() else { return };
        self.convention(site.convention);
        self.result(function, value, &site.attributes.result);
        if let Some(space) = function.ty(callee).address_space().filter(|&space| space != types.layout().program_space)
        {
            put!(self, "addrspace({space}) ");
        }
        let is_variadic = site.ty.is_function() && types.signature(site.ty).variadic;
        self.ty(if is_variadic { site.ty } else { function.ty(value) });
        self.text(" ");
        self.operand(locals, callee);
        self.text("(");
        self.separated(args.iter().enumerate(), |printer, (index, &arg)| {
            printer.ty(function.ty(arg));
            printer.text(" ");
            printer.attributes(site.attributes.param(index));
            printer.operand(locals, arg);
        });
        self.text(")");
        self.group_number(&site.attributes.function);
    }

    pub(super) fn intrinsic_declarations(&mut self) {
        for Declaration { name, result, params } in std::mem::take(&mut self.intrinsics).items {
            self.text("\ndeclare ");
            self.ty(result);
            put!(self, " @{name}(");
            self.separated(params, Self::ty);
            self.text(")\n");
        }
    }
}

/// A name with a suffix for each overloaded type.
fn mangle(types: &Types, stem: &str, overloads: &[Type]) -> String {
    let mut name = stem.to_owned();
    for &ty in overloads {
        name.push('.');
        mangle_type(types, ty, &mut name).expect("a string takes any text");
    }
    name
}

fn mangle_type(types: &Types, ty: Type, name: &mut String) -> std::fmt::Result {
    match ty.kind() {
        TypeKind::Int(bits) => write!(name, "i{bits}"),
        TypeKind::Float(FloatKind::BFloat) => write!(name, "bf16"),
        TypeKind::Float(kind) => write!(name, "f{}", kind.bits()),
        TypeKind::Pointer(space) => write!(name, "p{space}"),
        TypeKind::Vector(lane, lanes) => write!(name, "v{lanes}").and_then(|()| mangle_type(types, lane, name)),
        TypeKind::Aggregate => match types.aggregate(ty) {
            Aggregate::Array { element, count } => {
                write!(name, "a{count}").and_then(|()| mangle_type(types, *element, name))
            }
            Aggregate::Struct { fields, .. } => {
                write!(name, "sl_")?;
                fields.iter().try_for_each(|&field| mangle_type(types, field, name))?;
                write!(name, "s")
            }
        },
        _ => write!(name, "unknown"),
    }
}
