//! Calls, and the operations that LLVM spells as calls of intrinsics.

use warpsmith_ir::{AttrSet, CallSiteData, Flags, Op, Value};

use super::Printer;
use super::names::Locals;
use crate::export::{Declaration, IntrinsicCall, math_flags, result_attributes};

impl<'m> Printer<'m> {
    pub(super) fn call(&mut self, locals: &Locals, value: Value) {
        let function = locals.function;
        let node = &function[value];
        let is_tail = node.flags.contains(Flags::TAIL) && matches!(node.op, Op::Call { .. });
        self.opcode(if is_tail { "tail call" } else { "call" }, math_flags(node));
        if let Op::Call { site, .. } = node.op {
            return self.real_call(locals, value, &self.module.call_sites[site]);
        }

        let IntrinsicCall { callee, aligns, immediate } = IntrinsicCall::of(&self.module.types, function, value);
        self.attributes(&result_attributes(function, value, &AttrSet::default()));
        self.ty(node.ty);
        put!(self, " @{}(", callee.name);
        self.separated(function.operands(value).iter().enumerate(), |printer, (index, &arg)| {
            printer.ty(function.ty(arg));
            match aligns.get(index).copied().flatten() {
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
        self.intrinsics.number(callee);
    }

    fn real_call(&mut self, locals: &Locals, value: Value, site: &'m CallSiteData) {
        let function = locals.function;
        let types = &self.module.types;
        let Some((&callee, args)) = function.operands(value).split_first() else { return };
        self.convention(site.convention);
        self.attributes(&result_attributes(function, value, &site.attributes.result));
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
