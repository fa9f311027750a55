//! `memcpy`, `memmove` and `memset` have no library to call, so small ones become loads and stores, and the rest
//! loops. Both move the widest units that the alignment allows. Large aggregates that are only copied or cleared
//! join them, rather than pass through registers.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Access, Align, Builder, BulkOp, Flags, Function, IntPredicate, Node, Op, Result, Type, Value};

use crate::{Change, Context};

/// The most accesses that an operation of known size is spelled out as.
const MOST_UNROLLED: u64 = 32;
/// The size from which an aggregate is better copied in memory.
const LARGE_AGGREGATE: u64 = 128;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    copy_large_aggregates(function, context);
    let operations = function.collect(|node| matches!(node.op, Op::Bulk { .. }));
    for &operation in &operations {
        lower(function, context, operation);
    }
    Ok(Change::control_flow_if(!operations.is_empty()))
}

/// Lowers one bulk operation, if it is still there.
pub fn lower(function: &mut Function, context: &Context, operation: Value) {
    if function.block_of(operation).is_some() {
        let bulk = Bulk::of(function, context, operation);
        let length = function.operands(operation)[2];
        bulk.lower(&mut Builder::before(function, context.types, operation), length, context);
        function.unlink(operation);
    }
}

/// Turns a store of zeros into a `memset`, and a store of what was loaded just before into a `memmove`.
fn copy_large_aggregates(function: &mut Function, context: &Context) {
    let is_large = |ty: Type| ty.is_aggregate() && context.types.size(ty) >= LARGE_AGGREGATE;
    if !function.values().any(|(_, node)| is_large(node.ty)) {
        return;
    }
    let uses = function.use_counts();
    for store in function.collect(|node| matches!(node.op, Op::Store { .. })) {
        let Op::Store { access, args: [value, to] } = function[store].op else { continue };
        if !is_large(function.ty(value)) {
            continue;
        }
        let nothing_written_since = |load: Value| {
            let earlier = std::iter::successors(function.previous(store), |&at| function.previous(at)).take(16);
            earlier
                .take_while(|&at| at == load || !context.module.effects(function, at).must_stay())
                .any(|at| at == load)
        };
        let (op, source, align) = match function[value].op {
            Op::Zero | Op::Undef | Op::Poison => (BulkOp::Set, function.constant(Type::I8, 0), Align::ONE),
            Op::Load { access, ptr } if uses[value] == 1 && nothing_written_since(value) => {
                (BulkOp::Move, ptr, access.align)
            }
            _ => continue,
        };
        let length = function.constant(Type::I64, context.types.size(function.ty(value)).into());
        function[store].op = Op::Bulk { op, aligns: [access.align, align], args: [to, source, length] };
        let volatile = function[value].flags & Flags::VOLATILE;
        function[store].flags |= volatile;
        function.unlink(value);
    }
}

#[derive(Clone, Copy)]
struct Bulk {
    op: BulkOp,
    to: Value,
    /// A pointer, or the byte to set.
    source: Value,
    /// The widest access that both addresses allow, in bytes.
    unit: u64,
    flags: Flags,
}

fn unit_type(bytes: u64) -> Type {
    if bytes <= 4 { Type::int(bytes as u32 * 8) } else { Type::I32.vector(bytes as u32 / 4) }
}

impl Bulk {
    fn of(function: &Function, context: &Context, operation: Value) -> Self {
        let Node { op: Op::Bulk { op, aligns, args: [to, source, _] }, flags, .. } = function[operation] else {
            unreachable!("it is a bulk operation")
        };
        let pointers = if op == BulkOp::Set { 1 } else { 2 };
        let limit = |(&ptr, align): (&Value, Align)| {
            align.bytes().min(context.target.widest_access(function.ty(ptr).address_space().unwrap_or(0)))
        };
        Self {
            op,
            to,
            source,
            unit: [to, source].iter().zip(aligns).take(pointers).map(limit).fold(16, u64::min),
            flags,
        }
    }

    fn lower(self, b: &mut Builder, length: Value, context: &Context) {
        let known = b.function.bits(length);
        if let Some(length) = known.filter(|length| length / self.unit <= MOST_UNROLLED) {
            return self.unrolled(b, 0, length);
        }
        let length = b.zext(length, b.types.index_type(b.ty(self.to)));
        let length = b.freeze(length);
        let whole = b.and_with(length, !u128::from(self.unit - 1));
        let zero = b.like(length, 0);
        let pass = |b: &mut Builder, backward: bool| {
            let mut parts = [(zero, whole, self.unit), (whole, length, 1)];
            if backward {
                parts.reverse();
            }
            for (start, end, unit) in parts {
                match known {
                    Some(length) if start == whole && end != whole => {
                        self.unrolled(b, length / self.unit * self.unit, length)
                    }
                    _ => self.in_loop(b, start, end, unit, backward),
                }
            }
            SmallVec::new()
        };
        let spaces = [self.to, self.source].map(|ptr| b.ty(ptr).address_space());
        let common = if spaces[0] == spaces[1] {
            spaces[0]
        } else {
            context.target.generic_space().filter(|&generic| spaces.contains(&Some(generic)))
        };
        // What cannot be written cannot overlap the destination, and may have no generic address to compare.
        let is_read_only = spaces[1].is_some_and(|space| context.target.is_read_only(space));
        match common {
            Some(space) if self.op == BulkOp::Move && !is_read_only => {
                let [to, from] = [self.to, self.source].map(|ptr| b.to_space(ptr, space));
                let upward = b.icmp(IntPredicate::Ugt, to, from);
                b.either(upward, |b| pass(b, true), |b| pass(b, false))
            }
            _ => pass(b, false),
        };
    }

    /// What goes at `offset`: loaded from the source, or the byte repeated.
    fn fetch(self, b: &mut Builder, offset: Value, bytes: u64) -> Value {
        let ty = unit_type(bytes);
        if self.op != BulkOp::Set {
            let from = b.ptr_add(self.source, offset, 1, Flags::INBOUNDS | Flags::NUSW);
            return b.load(ty, from, Access::plain(Align::covering(bytes)), self.flags & Flags::VOLATILE);
        }
        let byte = b.zext(self.source, ty.element());
        let word = b.mul_with(byte, 0x0101_0101);
        b.concat(&[word; 4][..ty.lanes() as usize], ty)
    }

    fn put(self, b: &mut Builder, offset: Value, value: Value) {
        let to = b.ptr_add(self.to, offset, 1, Flags::INBOUNDS | Flags::NUSW);
        let align = Align::covering(b.types.store_size(b.ty(value)));
        b.store(value, to, Access::plain(align), self.flags & Flags::VOLATILE);
    }

    /// Fetches everything before it stores anything, so overlap does no harm and the loads are in flight together.
    fn unrolled(self, b: &mut Builder, mut start: u64, end: u64) {
        let mut fetched = SmallVec::<[(Value, Value); 8]>::new();
        while start < end {
            let bytes = self.unit.min(1 << (end - start).ilog2());
            let offset = b.constant(Type::I64, start.into());
            fetched.push((offset, self.fetch(b, offset, bytes)));
            start += bytes;
        }
        for (offset, value) in fetched {
            self.put(b, offset, value);
        }
    }

    fn in_loop(self, b: &mut Builder, start: Value, end: Value, unit: u64, backward: bool) {
        let (first, last) = if backward { (end, start) } else { (start, end) };
        let step = b.like(start, if backward { u128::from(unit).wrapping_neg() } else { unit.into() });
        let any = b.icmp(IntPredicate::Ne, start, end);
        b.when(any, |b| {
            b.repeat(&[first], |b, at| {
                let next = b.add(at[0], step);
                let offset = if backward { next } else { at[0] };
                let value = self.fetch(b, offset, unit);
                self.put(b, offset, value);
                (smallvec![next], b.icmp(IntPredicate::Ne, next, last))
            });
        });
    }
}
