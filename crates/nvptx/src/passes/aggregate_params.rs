//! Reads a kernel's array or struct argument in place, where the kernel copies it to the stack only to index it.
//!
//! Such an argument has the same ABI as a `byval` pointer, so it becomes one, and the copy's readers read through that.

use warpsmith_ir::{
    Access, Align, Attr, Builder, Flags, Function, Intrinsic, Module, Op, Pointee, Result, Signature, Type, Value,
};
use warpsmith_passes::analysis::{Users, fixed_size, split_offset};
use warpsmith_passes::{Change, Context};

use crate::abi::Interface;

/// A stack object that holds nothing but bytes of one parameter.
struct StackCopy {
    object: Value,
    param: Value,
    /// Where in the parameter the object starts.
    offset: u64,
    loads: Vec<Value>,
    /// Its stores and lifetime markers.
    needless: Vec<Value>,
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    if !context.prototype.is_kernel() || !function.params().iter().any(|&param| function.ty(param).is_aggregate()) {
        return Ok(Change::Nothing);
    }
    let objects = function.collect(|node| node.ty == Type::PTR && matches!(node.op, Op::Alloca { .. }));
    if objects.is_empty() {
        return Ok(Change::Nothing);
    }
    let users = Users::new(function);
    let copies: Vec<StackCopy> =
        objects.into_iter().filter_map(|object| StackCopy::of(function, context, &users, object)).collect();
    if copies.is_empty() {
        return Ok(Change::Nothing);
    }
    context.defer(move |module, function| {
        for copy in copies {
            copy.read_in_place(module, function);
        }
        warpsmith_passes::dead_code::sweep(function, module);
        Ok(())
    });
    Ok(Change::Instructions)
}

/// The parameter that a value is a member of, and its offset there.
fn place_in_param(function: &Function, context: &Context, mut value: Value) -> Option<(Value, u64)> {
    let mut offset = 0;
    while let Op::ExtractValue { arg, index } = function[value].op {
        offset += context.types.member_offset(function.ty(arg), index.into());
        value = arg;
    }
    (matches!(function[value].op, Op::Param(_)) && function.ty(value).is_aggregate()).then_some((value, offset))
}

impl StackCopy {
    fn of(function: &Function, context: &Context, users: &Users, object: Value) -> Option<Self> {
        let mut source = None;
        let mut loads = Vec::new();
        let mut needless = Vec::new();
        let mut pending = vec![object];
        while let Some(ptr) = pending.pop() {
            for &user in users.of(ptr) {
                let node = &function[user];
                match node.op {
                    _ if node.flags.contains(Flags::VOLATILE) => return None,
                    Op::PtrAdd { .. } if node.ty.is_pointer() => pending.push(user),
                    Op::Load { access, .. } if !access.ordering.is_atomic() => loads.push(user),
                    Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. } => needless.push(user),
                    Op::Store { args: [stored, _], .. } => {
                        let (param, from) = place_in_param(function, context, stored)?;
                        let (base, to) = split_offset(function, ptr);
                        let start = (param, from.checked_sub(u64::try_from(to).ok()?)?);
                        (base == object && *source.get_or_insert(start) == start).then_some(())?;
                        needless.push(user);
                    }
                    _ => return None,
                }
            }
        }
        let (param, offset) = source?;
        let end = offset.checked_add(fixed_size(function, context.types, object)?)?;
        (end <= context.types.size(function.ty(param))).then_some(Self { object, param, offset, loads, needless })
    }

    fn read_in_place(self, module: &mut Module, function: &mut Function) {
        let Op::Param(index) = function[self.param].op else { unreachable!("it is a parameter") };
        let align = Interface::of(module, function.symbol).params[index as usize].align();
        if function.ty(self.param).is_aggregate() {
            pass_by_pointer(module, function, index as usize, align);
        }
        for load in self.loads {
            if let Op::Load { access, .. } = &mut function[load].op {
                access.align = access.align.min(align.at_offset(self.offset));
            }
        }
        for instruction in self.needless {
            function.unlink(instruction);
        }
        let start = Builder::before(function, &module.types, self.object).offset(self.param, self.offset);
        function.replace(self.object, start);
    }
}

fn pass_by_pointer(module: &mut Module, function: &mut Function, index: usize, align: Align) {
    let param = function.params()[index];
    let ty = std::mem::replace(&mut function[param].ty, Type::PTR);
    let start = function.start_of(function.entry());
    let whole = Builder::at(function, &module.types, start).load(ty, param, Access::plain(align), Flags::empty());
    function.map_operands(|user, used| if used == param && user != whole { whole } else { used });

    let mut signature: Signature = module.signature(function.symbol).clone();
    signature.params[index] = Type::PTR;
    let function_type = module.types.function(signature);
    let prototype = module.prototype_mut(function.symbol);
    prototype.ty = function_type;
    let attributes = prototype.attributes.param_mut(index);
    attributes.set(Attr::Pointee(Pointee::ByVal, ty));
    attributes.set(Attr::Align(align));
}
