//! Whether two accesses can touch the same bytes: by address space, by offset from one base, by the objects that they
//! are in, and by TBAA and scope metadata.

mod index;

use smallvec::SmallVec;
use warpsmith_ir::{
    Attachments, BulkOp, CastOp, Effects, Function, Intrinsic, KnownKind, Marker, Md, Metadata, Op, Ordering, Pointee,
    Symbol, Value, limits,
};

pub use self::index::AccessIndex;
use super::Use;
use crate::Context;
use crate::edit::scopes;

/// How many values a search for a pointer's origins visits.
const MOST_VISITS: usize = 48;
/// A longer list of alias scopes is not looked at.
pub const MOST_SCOPES: usize = 16;

/// A pointer without the constant offsets at its end, and their sum.
pub fn split_offset(function: &Function, mut ptr: Value) -> (Value, i64) {
    let mut offset = 0i64;
    for _ in 0..8 {
        ptr = function.resolve(ptr);
        let Op::PtrAdd { args: [base, index], stride } = function[ptr].op else { break };
        let sum = function
            .signed(function.resolve(index))
            .and_then(|index| offset.checked_add(index.checked_mul(stride.into())?));
        // Offsets stay small, so that they mean the same at any pointer width.
        let Some(sum) = sum.filter(|sum| sum.unsigned_abs() < 1 << 30) else { break };
        ptr = base;
        offset = sum;
    }
    (function.resolve(ptr), offset)
}

/// The values that a pointer is based on, through offsets, casts, selects and phis; `None` if they are too many.
pub fn origins(function: &Function, ptr: Value) -> Option<SmallVec<[Value; 2]>> {
    let mut found = SmallVec::new();
    let mut merges = SmallVec::<[Value; 8]>::new();
    let mut pending = SmallVec::<[Value; 8]>::from_slice(&[ptr]);
    for _ in 0..MOST_VISITS {
        let Some(value) = pending.pop().map(|value| function.resolve(value)) else { return Some(found) };
        match function[value].op {
            Op::PtrAdd { args: [base, _], .. } | Op::Cast { op: CastOp::AddrSpaceCast, arg: base } => {
                pending.push(base)
            }
            Op::Phi(_) | Op::Select(_) if merges.contains(&value) => {}
            Op::Phi(_) | Op::Select(_) => {
                let inputs = &function.operands(value)[usize::from(!function[value].op.is_phi())..];
                merges.push(value);
                pending.extend_from_slice(Some(inputs).filter(|inputs| inputs.len() < MOST_VISITS)?);
            }
            Op::Undef | Op::Poison => {}
            _ if found.contains(&value) => {}
            _ => found.push(value),
        }
    }
    None
}

/// What an address is known to lie within.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Object {
    Unknown,
    /// Whatever a pointer from memory, a call or an integer points to.
    Escaped,
    /// Whatever a plain parameter points to.
    Argument,
    /// What the host passed to a kernel.
    Buffer,
    /// A variable that is no other variable.
    Variable(Symbol),
    /// An alloca, or what a `noalias` or `byval` parameter points to: no parameter or variable reaches it.
    Exclusive(Value, Reach),
}

/// Who else can get at an exclusive object.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
enum Reach {
    Anyone,
    /// Its address stays in the function, which other threads run too.
    OtherThreads,
    Nobody,
}

/// The bytes that an instruction touches.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub base: Value,
    pub offset: i64,
    pub size: u64,
    pub space: u32,
    /// Whether nothing writes them while the kernel runs.
    pub invariant: bool,
    pub attachments: Option<Attachments>,
    object: Object,
    /// Whether an alias scope that it is in begins anew in each trip round a cycle.
    has_cyclic_scope: bool,
    /// Whether it is compared only with accesses that no declaration of a scope comes between.
    is_in_one_trip: bool,
}

impl Location {
    /// The same, for questions that never span the declaration of an alias scope.
    pub fn in_one_trip(self) -> Self {
        Self { is_in_one_trip: true, ..self }
    }

    pub fn of(function: &Function, context: &Context, access: Value) -> Option<Self> {
        let node = &function[access];
        let ptr = function.address(access)?;
        let moved = match node.op {
            Op::Load { .. } => access,
            Op::Store { args, .. } => args[0],
            _ => function.operands(access)[1],
        };
        let mut location = Self::at(function, context, ptr, context.types.store_size(function.ty(moved)))?;
        location.invariant |= context.module.is_invariant_load(function, access);
        location.attachments = function.attachments(access);
        location.has_cyclic_scope = scopes::memberships(&context.module.metadata, location.attachments)
            .take(MOST_SCOPES)
            .any(|scope| context.cyclic_scopes(function).contains(&scope));
        Some(location)
    }

    pub fn at(function: &Function, context: &Context, ptr: Value, size: u64) -> Option<Self> {
        let (base, offset) = split_offset(function, ptr);
        let mut space = function.ty(ptr).address_space()?;
        let mut object = Object::Unknown;
        if let Some(&[origin]) = origins(function, base).as_deref() {
            object = object_of(function, context, origin);
            if Some(space) == context.target.generic_space() {
                space = function.ty(origin).address_space()?;
            }
        }
        let invariant = context.target.is_read_only(space) || is_constant(function, context, object);
        Some(Self {
            base,
            offset,
            size: size.min(limits::TYPE_BYTES),
            space,
            invariant,
            attachments: None,
            object,
            has_cyclic_scope: false,
            is_in_one_trip: false,
        })
    }

    /// What a `memcpy`, `memmove` or `memset` writes (operand 0) or reads (operand 1).
    pub fn of_bulk(function: &Function, context: &Context, bulk: Value, operand: usize) -> Option<Self> {
        let operands = function.operands(bulk);
        Self::at(function, context, operands[operand], function.bits(operands[2]).unwrap_or(u64::MAX))
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.base == other.base && self.offset <= other.offset && other.end() <= self.end()
    }

    fn end(&self) -> i64 {
        self.offset + self.size as i64
    }

    /// The alloca or `byval` parameter that this lies in, if no call and no other thread can see it.
    pub fn private_object(&self) -> Option<Value> {
        match self.object {
            Object::Exclusive(object, Reach::Nobody) => Some(object),
            _ => None,
        }
    }

    pub fn may_overlap(&self, other: &Self, context: &Context) -> bool {
        use Object::*;
        if self.base == other.base {
            return self.offset < other.end() && other.offset < self.end();
        }
        let apart = match (self.object, other.object) {
            (Unknown, _) | (_, Unknown) => false,
            (Exclusive(one, _), Exclusive(other, _)) => one != other,
            (Exclusive(_, reach), Escaped) | (Escaped, Exclusive(_, reach)) => reach != Reach::Anyone,
            (Exclusive(..), _) | (_, Exclusive(..)) => true,
            (Variable(one), Variable(other)) => one != other,
            (Buffer, _) => context.target.is_small(other.space) && !context.target.is_read_only(other.space),
            (_, Buffer) => context.target.is_small(self.space) && !context.target.is_read_only(self.space),
            _ => false,
        };
        !apart
            && context.target.spaces_overlap(self.space, other.space)
            && !separated_by_metadata(&context.module.metadata, self, other)
    }
}

fn object_of(function: &Function, context: &Context, origin: Value) -> Object {
    let exclusive = |hidden: Reach| {
        let escapes = context.pointer_uses(function).of(origin).intersects(Use::CAPTURED | Use::PASSED);
        Object::Exclusive(origin, if escapes { Reach::Anyone } else { hidden })
    };
    match function[origin].op {
        Op::Alloca { .. } => exclusive(Reach::Nobody),
        Op::Param(index) => match context.prototype.attributes.param(index as usize) {
            attributes if attributes.pointee(Pointee::ByVal).is_some() => exclusive(Reach::Nobody),
            attributes if attributes.has(Marker::NoAlias) => exclusive(Reach::OtherThreads),
            _ if context.prototype.is_kernel()
                && function.ty(origin).address_space() == context.target.generic_space() =>
            {
                Object::Buffer
            }
            _ => Object::Argument,
        },
        // Declarations may be one object: all of a kernel's dynamic shared arrays are.
        Op::Symbol(symbol)
            if context.module.symbols[symbol].variable().is_some_and(|variable| variable.initializer.is_some()) =>
        {
            Object::Variable(symbol)
        }
        Op::Symbol(_) => Object::Argument,
        Op::Load { .. } | Op::Call { .. } | Op::Cast { op: CastOp::IntToPtr, .. } => Object::Escaped,
        _ => Object::Unknown,
    }
}

/// Whether nothing writes an object while the function runs.
fn is_constant(function: &Function, context: &Context, object: Object) -> bool {
    match object {
        Object::Variable(symbol) => context.module.symbols[symbol].variable().is_some_and(|variable| variable.constant),
        Object::Exclusive(origin, _) => matches!(function[origin].op, Op::Param(index)
            if context.prototype.attributes.param(index as usize).has(Marker::ReadOnly)),
        _ => false,
    }
}

fn separated_by_metadata(metadata: &Metadata, a: &Location, b: &Location) -> bool {
    let tag = |location: &Location| metadata.attached(location.attachments, KnownKind::Tbaa);
    let excludes = |member: &Location, other: &Location| {
        let scopes = metadata.attached(member.attachments, KnownKind::AliasScope);
        let excluded = metadata.attached(other.attachments, KnownKind::NoAlias);
        let scopes_hold = !member.has_cyclic_scope || a.is_in_one_trip || b.is_in_one_trip;
        scopes_hold && scopes.zip(excluded).is_some_and(|(scopes, excluded)| scopes_exclude(metadata, scopes, excluded))
    };
    a.attachments != b.attachments
        && (tag(a).zip(tag(b)).is_some_and(|(a, b)| types_differ(metadata, a, b)) || excludes(a, b) || excludes(b, a))
}

/// Whether two TBAA tags access scalar types of one tree, neither of which is an ancestor of the other.
fn types_differ(metadata: &Metadata, a: Md, b: Md) -> bool {
    let lineage = |tag: Md| {
        let mut path = SmallVec::<[Md; 8]>::from_slice(&[metadata.item(tag, 1)?]);
        while path.len() < path.inline_size() {
            let items = metadata.items(path[path.len() - 1]);
            match *items {
                // A scalar type is its name, its parent and an offset. A struct's has more, and the newer format no
                // name.
                [Some(name), ..] if items.len() > 3 || metadata.string(name).is_none() => return None,
                [_, Some(parent), ..] => path.push(parent),
                _ => return Some(path),
            }
        }
        None
    };
    lineage(a).zip(lineage(b)).is_some_and(|(a, b)| a.last() == b.last() && !a.contains(&b[0]) && !b.contains(&a[0]))
}

/// Whether, in some domain, all of an access's scopes are among those that the other excludes.
fn scopes_exclude(metadata: &Metadata, scopes: Md, excluded: Md) -> bool {
    let scopes = metadata.items(scopes);
    let excluded = metadata.items(excluded);
    let domain = |scope: &Option<Md>| metadata.item((*scope)?, 1);
    scopes.len().max(excluded.len()) <= MOST_SCOPES
        && scopes.iter().filter_map(domain).any(|candidate| {
            scopes.iter().filter(|scope| domain(scope) == Some(candidate)).all(|scope| excluded.contains(scope))
        })
}

/// How an instruction bears on the accesses that might move past it.
#[derive(Clone, Copy, Debug)]
pub enum Touch {
    /// Plain accesses, and volatile or relaxed ones, which others may pass if they do not overlap.
    At {
        location: Location,
        writes: bool,
    },
    Copy {
        to: Location,
        from: Location,
    },
    /// Calls, fences and ordered atomics, which still leave private objects alone.
    Anywhere {
        writes: bool,
    },
    Everywhere,
}

impl Touch {
    /// `None` for an instruction that leaves memory alone.
    pub fn of(function: &Function, context: &Context, instruction: Value) -> Option<Self> {
        let op = &function[instruction].op;
        let effects = context.module.effects(function, instruction);
        if !effects.intersects(Effects::READS | Effects::WRITES) || matches!(op, Op::Alloca { .. }) {
            return None;
        }
        let writes = effects.contains(Effects::WRITES);
        let at = |location: Option<Location>| {
            location.map_or(Self::Anywhere { writes }, |location| Self::At { location, writes })
        };
        match *op {
            Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. } => {
                let base = function.resolve(function.operands(instruction)[0]);
                if matches!(function[base].op, Op::Alloca { .. }) {
                    return Some(at(Location::at(function, context, base, u64::MAX)));
                }
                return Some(Self::Everywhere);
            }
            Op::Bulk { op: BulkOp::Set, .. } => return Some(at(Location::of_bulk(function, context, instruction, 0))),
            Op::Bulk { .. } => {
                let [to, from] = [0, 1].map(|operand| Location::of_bulk(function, context, instruction, operand));
                return Some(to.zip(from).map_or(Self::Everywhere, |(to, from)| Self::Copy { to, from }));
            }
            _ => {}
        }
        let unordered = op.access().is_some_and(|access| access.ordering <= Ordering::Monotonic)
            && !matches!(op, Op::CmpXchg { failure, .. } if *failure > Ordering::Monotonic);
        Some(at(unordered.then(|| Location::of(function, context, instruction)).flatten()))
    }

    /// Whether this may change what a load from `location` gives.
    pub fn clobbers(&self, location: &Location, context: &Context) -> bool {
        !location.invariant
            && match self {
                Self::At { writes, .. } | Self::Anywhere { writes } => *writes && self.reaches(location, context),
                Self::Copy { to, .. } => to.may_overlap(location, context),
                Self::Everywhere => true,
            }
    }

    /// Whether this may read or write `location`.
    pub fn reaches(&self, location: &Location, context: &Context) -> bool {
        match self {
            Self::At { location: accessed, .. } => !accessed.invariant && accessed.may_overlap(location, context),
            Self::Copy { to, from } => to.may_overlap(location, context) || from.may_overlap(location, context),
            Self::Anywhere { .. } => location.private_object().is_none(),
            Self::Everywhere => true,
        }
    }
}
