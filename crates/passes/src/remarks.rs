//! What is slow in lowered code, where it is in the source, and why the compiler could not mend it.
//!
//! Remarks are read off the finished IR. So passes carry no reporting code, and a remark is never about something that
//! a later pass removed.

use rustc_hash::FxHashSet;
use warpsmith_ir::{
    CastOp, EntitySet, Flags, Function, Md, Module, Op, SecondaryMap, Symbol, Type, Value, keywords, reverse_postorder,
};

use crate::Target;
use crate::analysis::{Users, fixed_size};
use crate::codegen::infer_spaces::sources;
use crate::memory::sroa;

keywords! {
    pub enum Topic {
        LocalMemory = "local-memory",
        GenericAccess = "generic-access",
        Spills = "spills",
        Fence = "fence",
    }
}

pub struct Remark {
    pub topic: Topic,
    pub function: Symbol,
    /// A location, or the function's subprogram.
    pub place: Option<Md>,
    pub fact: String,
    pub reason: String,
}

pub fn of_module(module: &Module, target: &dyn Target) -> Vec<Remark> {
    let mut remarks = Vec::new();
    let mut seen = FxHashSet::default();
    for function in module.functions() {
        let mut add = |topic, at: Value, fact: String, reason: String| {
            let place = function.location(at).or(module.prototype(function.symbol).subprogram);
            // Unrolling and inlining make many of one.
            if seen.insert((function.symbol, place, fact.clone(), reason.clone())) {
                remarks.push(Remark { topic, function: function.symbol, place, fact, reason });
            }
        };
        let users = std::cell::LazyCell::new(|| Users::new(function));
        let mut followed = EntitySet::new();
        for object in function.collect(|node| matches!(node.op, Op::Alloca { .. })) {
            let size = fixed_size(function, &module.types, object);
            let (at, reason) = why_in_memory(module, function, &users, &mut followed, object, size);
            let name = match function.name(object) {
                "" => "an array".into(),
                name => format!("`{}`", name.escape_debug()),
            };
            let size = size.map_or(String::new(), |bytes| format!(" of {bytes} bytes"));
            add(Topic::LocalMemory, at, format!("{name}{size} stayed in local memory"), reason);
        }
        let Some(generic) = target.generic_space().map(Type::pointer) else { continue };
        let origins = std::cell::LazyCell::new(|| origins(function, generic));
        for access in function.blocks().flat_map(|block| function.instructions(block)) {
            if let Some(address) = function.address(access).filter(|&address| function.ty(address) == generic) {
                let kind = match function[access].op {
                    Op::Load { .. } => "a load",
                    Op::Store { .. } => "a store",
                    _ => "an atomic operation",
                };
                add(
                    Topic::GenericAccess,
                    access,
                    format!("{kind} stayed generic"),
                    why_generic(module, function, origins[address]),
                );
            }
        }
    }
    remarks
}

/// The first use that keeps a stack object out of registers. `followed` keeps merged pointers from being walked twice.
fn why_in_memory(
    module: &Module,
    function: &Function,
    users: &Users,
    followed: &mut EntitySet<Value>,
    object: Value,
    size: Option<u64>,
) -> (Value, String) {
    let mut pending = vec![object];
    let mut first_use = None;
    while let Some(ptr) = pending.pop() {
        for &user in users.of(ptr) {
            let reason = match function[user].op {
                _ if function[user].flags.contains(Flags::VOLATILE) => "this access to it is volatile".into(),
                Op::PtrAdd { args: [_, index], .. } if function.signed(index).is_none() => {
                    "it is indexed by a value that is not a constant; unroll the loop around it, or choose with a select".into()
                }
                Op::Phi(_) | Op::Select(_) => "a pointer into it is chosen at run time, or steps through it in a loop".into(),
                Op::PtrAdd { .. } | Op::Cast { op: CastOp::AddrSpaceCast, .. } => {
                    if followed.insert(user) {
                        pending.push(user);
                    }
                    continue;
                }
                Op::Store { args: [value, _], .. } if value == ptr => "its address is stored to memory".into(),
                Op::Call { .. } => match function.callee(user) {
                    Some(callee) => format!("its address is passed to {}, which is not inlined", module.display(callee)),
                    None => "its address is passed to an indirect call or to inline assembly".into(),
                },
                Op::Cast { .. } | Op::ICmp { .. } => "its address is used as a number".into(),
                _ => {
                    first_use = first_use.or(function.location(user).map(|_| user));
                    continue;
                }
            };
            return (user, if size.is_some() { reason } else { NOT_FIXED.into() });
        }
    }
    let reason = match size {
        None => NOT_FIXED.into(),
        Some(bytes) if bytes > sroa::SHORT_BYTES => {
            format!("it is copied or filled more than {} bytes at a time, or accessed past its end", sroa::SHORT_BYTES)
        }
        Some(_) => "it is accessed past its end, or the optimizer is off for this function".into(),
    };
    (first_use.unwrap_or(object), reason)
}

const NOT_FIXED: &str = "its size is known only at run time";

/// What a generic pointer was computed from.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
enum Origin {
    #[default]
    Unseen,
    Space(u32),
    Spaces,
    /// A value whose space nothing tells.
    Opaque(Value),
}

impl Origin {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unseen, known) | (known, Self::Unseen) => known,
            (opaque @ Self::Opaque(_), _) | (_, opaque @ Self::Opaque(_)) => opaque,
            _ if self == other => self,
            _ => Self::Spaces,
        }
    }
}

fn origins(function: &Function, generic: Type) -> SecondaryMap<Value, Origin> {
    let mut origins = SecondaryMap::new();
    for (value, node) in function.values().filter(|&(_, node)| node.ty == generic) {
        origins[value] = match node.op {
            Op::Cast { op: CastOp::AddrSpaceCast, arg } => {
                function.ty(arg).address_space().map_or(Origin::Spaces, Origin::Space)
            }
            _ if sources(function, value).is_empty() => Origin::Opaque(value),
            _ => continue,
        };
    }
    // The second sweep brings in what comes round a loop.
    let order = reverse_postorder(function).repeat(2);
    for value in
        order.into_iter().flat_map(|block| function.instructions(block)).filter(|&value| function.ty(value) == generic)
    {
        origins[value] =
            sources(function, value).iter().map(|&source| origins[source]).fold(origins[value], Origin::meet);
    }
    origins
}

fn why_generic(module: &Module, function: &Function, origin: Origin) -> String {
    let value = match origin {
        Origin::Opaque(value) => value,
        Origin::Spaces => return "its address can be in more than one address space; give each its own access".into(),
        Origin::Space(_) | Origin::Unseen => {
            return "its address space has no such instruction, or the optimizer is off".into();
        }
    };
    match function[value].op {
        Op::Param(index) => format!(
            "its address is argument {index} of a function that is not inlined; inline it, or state the address space"
        ),
        Op::Call { .. } if let Some(callee) = function.callee(value) => {
            format!("its address is the result of {}", module.display(callee))
        }
        Op::Load { .. } => "its address is loaded from memory; cast it to its address space where it is loaded".into(),
        Op::Cast { .. } => "its address is made from an integer; use pointer arithmetic instead".into(),
        Op::Symbol(symbol) => format!("{} has no address space", module.display(symbol)),
        _ => "its address comes from a value whose address space is not known".into(),
    }
}
