//! Merges a block's loads, or stores, of adjacent bytes into one wide access, where alignment allows.
//!
//! Loads rise to the first of them and stores sink to the last, so nothing that they pass may conflict. The block's
//! memory operations are kept in a list that follows each move, and a merge looks a bounded way along it.

use smallvec::SmallVec;
use warpsmith_ir::{Access, Align, Builder, Effects, Flags, Function, Intrinsic, Op, Result, Type, Value};

use crate::analysis::{KnownBits, Location, Touch};
use crate::{Change, Context};

/// How many other memory operations a merge may pass.
const WINDOW: usize = 160;

/// A plain load or store that could be part of a wider one.
#[derive(Clone, Copy)]
struct Candidate {
    access: Value,
    /// Its place in the list of touches.
    place: usize,
    location: Location,
    ty: Type,
    align: Align,
    stores: bool,
}

struct Vectorizer<'a> {
    context: &'a Context<'a>,
    known: KnownBits<'a>,
    touches: Vec<Option<Touch>>,
    changed: bool,
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut vectorizer =
        Vectorizer { context, known: KnownBits::new(context.module), touches: Vec::new(), changed: false };
    let mut operations = Vec::new();
    let mut candidates = Vec::new();
    for &block in context.dominators(function).reverse_postorder() {
        operations.clear();
        operations
            .extend(function.instructions(block).filter(|&value| !context.module.effects(function, value).is_empty()));
        // Nothing moves past a call that may not return, and what one side says of alignment does not hold on the
        // other.
        let may_leave = |&value: &Value| match function[value].op {
            Op::Call { .. } => context.module.effects(function, value).contains(Effects::OBSERVABLE),
            op => matches!(op, Op::Intrinsic { id: Intrinsic::Trap, .. }),
        };
        let is_plain = |&&value: &&Value| moved_type(function, value).is_some();
        let stretches: SmallVec<[&[Value]; 4]> =
            operations.split(may_leave).filter(|stretch| stretch.iter().filter(is_plain).count() > 1).collect();
        for stretch in stretches {
            vectorizer.gather(function, stretch, &mut candidates);
            candidates
                .sort_unstable_by_key(|found| (found.stores, found.location.base, found.location.offset, found.place));
            for group in candidates.chunk_by(|a, b| (a.stores, a.location.base) == (b.stores, b.location.base)) {
                vectorizer.merge_group(function, group);
            }
        }
    }
    Ok(Change::instructions_if(vectorizer.changed))
}

/// The type that a plain load or store moves.
fn moved_type(function: &Function, value: Value) -> Option<Type> {
    let node = &function[value];
    let ty = match node.op {
        Op::Load { access, .. } if !access.ordering.is_atomic() => node.ty,
        Op::Store { access, args } if !access.ordering.is_atomic() => function.ty(args[0]),
        _ => return None,
    };
    (!node.flags.contains(Flags::VOLATILE) && !ty.is_aggregate()).then_some(ty)
}

impl Vectorizer<'_> {
    fn gather(&mut self, function: &Function, operations: &[Value], candidates: &mut Vec<Candidate>) {
        self.touches.clear();
        candidates.clear();
        for &access in operations {
            let Some(touch) = Touch::of(function, self.context, access) else { continue };
            if let (Touch::At { location, writes }, Some(ty), Some(terms)) =
                (touch, moved_type(function, access), function[access].op.access())
                && matches!(self.context.types.lane_bits(ty), 8 | 16 | 32 | 64)
            {
                candidates.push(Candidate {
                    access,
                    place: self.touches.len(),
                    location: location.in_one_trip(),
                    ty,
                    align: terms.align,
                    stores: writes,
                });
            }
            self.touches.push(Some(touch));
        }
    }

    /// Merges what it can of the loads or stores from one base, which are sorted by offset.
    fn merge_group(&mut self, function: &mut Function, group: &[Candidate]) {
        let [first, _, ..] = group else { return };
        // The best aligned member tells where the base lies, unless the base's own bits tell more.
        let best = group.iter().fold(first, |best, member| if member.align > best.align { member } else { best });
        let base_align = Align::covering(1 << self.known.of(function, first.location.base).trailing_zeros().min(8));
        let align_at = |offset: i64| {
            best.align
                .at_offset(offset.wrapping_sub(best.location.offset) as u64)
                .max(base_align.at_offset(offset as u64))
        };

        let mut merged = vec![false; group.len()];
        for start in 0..group.len() {
            let align = align_at(group[start].location.offset).max(group[start].align);
            let mut size = self.context.target.widest_aligned(first.location.space, align);
            while !merged[start] && size > group[start].location.size {
                if let Some(run) = self.run_from(group, &merged, start, size) {
                    let members: SmallVec<[Candidate; 8]> = run.iter().map(|&index| group[index]).collect();
                    if self.can_meet(&members) {
                        self.merge(function, &members, size, align);
                        for index in run {
                            merged[index] = true;
                        }
                    }
                }
                size /= 2;
            }
        }
    }

    /// Members that cover exactly `size` bytes from `start`. Of several at one offset, the nearest in the block serves.
    fn run_from(&self, group: &[Candidate], merged: &[bool], start: usize, size: u64) -> Option<SmallVec<[usize; 8]>> {
        let first = &group[start];
        let lane_bits = |member: &Candidate| self.context.types.lane_bits(member.ty);
        let mut run = SmallVec::from_slice(&[start]);
        let mut next = first.location.offset + first.location.size as i64;
        while next < first.location.offset + size as i64 {
            let at_next = (group.partition_point(|member| member.location.offset < next)..group.len())
                .take_while(|&index| group[index].location.offset == next);
            let fitting =
                at_next.take(8).filter(|&index| !merged[index] && lane_bits(&group[index]) == lane_bits(first));
            let index = fitting.min_by_key(|&index| group[index].place.abs_diff(first.place))?;
            run.push(index);
            next += group[index].location.size as i64;
        }
        (next == first.location.offset + size as i64).then_some(run)
    }

    /// The member at whose place the merged access goes.
    fn host(members: &[Candidate]) -> Candidate {
        let goes_further = |a: &Candidate, b: &Candidate| (a.place > b.place) == a.stores;
        *members
            .iter()
            .reduce(|host, member| if goes_further(member, host) { member } else { host })
            .expect("a run has members")
    }

    fn can_meet(&self, members: &[Candidate]) -> bool {
        let host = Self::host(members);
        members.iter().filter(|member| member.place != host.place && !member.location.invariant).all(|member| {
            let passed = &self.touches[member.place.min(host.place) + 1..member.place.max(host.place)];
            let conflicts = |touch: &Touch| {
                if member.stores {
                    touch.reaches(&member.location, self.context)
                } else {
                    touch.clobbers(&member.location, self.context)
                }
            };
            passed.len() <= WINDOW && !passed.iter().flatten().any(conflicts)
        })
    }

    fn merge(&mut self, function: &mut Function, members: &[Candidate], size: u64, align: Align) {
        let types = self.context.types;
        let first = members[0];
        let host = Self::host(members);
        let all_alike = members.iter().all(|member| member.ty.element() == first.ty.element());
        let lane = if all_alike { first.ty.element() } else { types.as_int(first.ty.element()) };
        let ty = lane.vector(size as u32 * 8 / types.bits(lane));
        let invariant = members.iter().all(|member| member.location.invariant);

        let mut b = Builder::before(function, types, host.access);
        let base = b.function.resolve(first.location.base);
        let offset = b.function.signed_constant(Type::I32, first.location.offset);
        let ptr = b.ptr_add(base, offset, 1, Flags::empty());
        if first.stores {
            let values: SmallVec<[Value; 8]> =
                members.iter().map(|member| b.function.resolve(b.function.operands(member.access)[0])).collect();
            let vector = b.concat(&values, ty);
            b.store(vector, ptr, Access::plain(align), Flags::empty());
            for member in members {
                function.unlink(member.access);
            }
        } else {
            let vector =
                b.load(ty, ptr, Access::plain(align), if invariant { Flags::INVARIANT } else { Flags::empty() });
            let part = |member: &Candidate| {
                b.slice(vector, 8 * (member.location.offset - first.location.offset) as u32, member.ty)
            };
            let parts: SmallVec<[Value; 8]> = members.iter().map(part).collect();
            for (member, part) in members.iter().zip(parts) {
                function.replace(member.access, part);
            }
        }

        let mut location = first.location;
        location.size = size;
        location.invariant = invariant;
        location
            .attachments
            .take_if(|&mut attachments| members.iter().any(|member| member.location.attachments != Some(attachments)));
        for member in members {
            self.touches[member.place] = None;
        }
        self.touches[host.place] = Some(Touch::At { location, writes: first.stores });
        self.changed = true;
    }
}
