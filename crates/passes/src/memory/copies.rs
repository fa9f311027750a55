//! Gets rid of copies that front ends make for their own convenience.
//!
//! - A stack object that is only ever a copy of something constant is read where that lies.
//! - A copy of a copy, or of bytes just filled, goes to the first source.
//! - An object that is copied whole into another and then forgotten becomes that other.

use warpsmith_ir::{
    Align, Builder, BulkOp, EntitySet, Flags, Function, Intrinsic, Node, Op, Pointee, Result, SecondaryMap, Value,
};

use crate::analysis::{Location, Touch, Use, Users, fixed_size, is_dereferenceable, is_reducible, locate};
use crate::{Change, Context};

/// How many instructions a copy looks back for its source.
const WINDOW: usize = 48;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let is_copy =
        |node: &Node| matches!(node.op, Op::Bulk { op: BulkOp::Copy | BulkOp::Move, .. }) && node.flags.is_empty();
    let copies = function.collect(is_copy);
    if copies.is_empty() {
        return Ok(Change::Nothing);
    }
    let objects = Objects { context, users: Users::new(function), order: places(function, context) };
    // What is known of an object is out of date once it has taken part in a rewrite.
    let mut touched = EntitySet::new();
    let mut changed = false;
    for &copy in &copies {
        function.resolve_operands(copy);
        let [to, from] = [0, 1].map(|operand| locate(function, function.operands(copy)[operand]).0);
        if !touched.contains(to)
            && !touched.contains(from)
            && objects.read_in_place(function, copy).or_else(|| objects.merge(function, copy)).is_some()
        {
            touched.extend([to, from]);
            function.unlink(copy);
            changed = true;
        }
    }
    if !changed {
        changed = copies.iter().filter_map(|&copy| forward(function, context, copy)).count() > 0;
    }
    Ok(Change::instructions_if(changed))
}

/// Takes a copy's bytes from wherever an earlier copy or fill in its block got them.
fn forward(function: &mut Function, context: &Context, copy: Value) -> Option<()> {
    let Op::Bulk { aligns: [to_align, _], args: [to, _, length], .. } = function[copy].op else { return None };
    let read = function.bits(length).and(Location::of_bulk(function, context, copy, 1))?;
    let earlier = || std::iter::successors(function.previous(copy), |&at| function.previous(at)).take(WINDOW);
    let clobbers = |at: Value, bytes: &Location| {
        Touch::of(function, context, at).is_some_and(|touch| touch.clobbers(bytes, context))
    };
    let writer = earlier().find(|&at| clobbers(at, &read)).filter(|&at| function[at].flags.is_empty())?;
    let Op::Bulk { op, aligns: [_, align], args: [_, mut source, written] } = function[writer].op else { return None };
    let written = function
        .bits(written)
        .and(Location::of_bulk(function, context, writer, 0))
        .filter(|written| written.covers(&read))?;
    let offset = (read.offset - written.offset) as u64;
    let mut new_op = op;
    if op != BulkOp::Set {
        let original = Location::of_bulk(function, context, writer, 1)?;
        let is_intact = !original.may_overlap(&written, context)
            && !earlier().take_while(|&at| at != writer).any(|at| clobbers(at, &original));
        let may_overlap =
            is_intact.then(|| Location::of_bulk(function, context, copy, 0))??.may_overlap(&original, context);
        new_op = if may_overlap && !original.invariant { BulkOp::Move } else { BulkOp::Copy };
        source = Builder::before(function, context.types, copy).offset(source, offset);
    }
    function[copy].op =
        Op::Bulk { op: new_op, aligns: [to_align, align.at_offset(offset)], args: [to, source, length] };
    function.set_attachments(copy, None);
    Some(())
}

/// Each instruction's place in reverse postorder, from 1. From an instruction outside every loop, control never goes
/// back to a lower place. With a cycle that is no loop it may, and then nothing has a place.
fn places(function: &Function, context: &Context) -> SecondaryMap<Value, u32> {
    let dominators = context.dominators(function);
    let mut order = SecondaryMap::new();
    if is_reducible(function, dominators) {
        let instructions = dominators.reverse_postorder().iter().flat_map(|&block| function.instructions(block));
        for (value, place) in instructions.zip(1..) {
            order[value] = place;
        }
    }
    order
}

struct Objects<'a> {
    context: &'a Context<'a>,
    users: Users,
    order: SecondaryMap<Value, u32>,
}

impl Objects<'_> {
    /// The alloca that an operand of a copy is the whole of, if its address goes nowhere else.
    fn whole_object(&self, function: &Function, copy: Value, operand: usize) -> Option<(Value, u64, Align)> {
        let (object, 0) = locate(function, function.operands(copy)[operand]) else { return None };
        let Op::Alloca { align, .. } = function[object].op else { return None };
        let size = fixed_size(function, self.context.types, object)?;
        let is_plain =
            !self.context.pointer_uses(function).of(object).intersects(Use::CAPTURED | Use::COMPARED | Use::ORDERED);
        (is_plain && function.bits(function.operands(copy)[2]) == Some(size)).then_some((object, size, align))
    }

    /// The instructions that use an object or an address within it, with that address. `None` if one may be another's.
    fn accesses(&self, function: &Function, object: Value) -> Option<Vec<(Value, Value)>> {
        let mut pending = vec![object];
        let mut found = Vec::new();
        while let Some(ptr) = pending.pop() {
            for &user in self.users.of(ptr) {
                match function[user].op {
                    Op::PtrAdd { .. } | Op::Cast { .. } => pending.push(user),
                    Op::Phi(_) | Op::Select(_) => return None,
                    _ => found.push((user, ptr)),
                }
            }
        }
        Some(found)
    }

    fn read_in_place(&self, function: &mut Function, copy: Value) -> Option<()> {
        let context = self.context;
        let (object, size, _) = self.whole_object(function, copy, 0)?;
        let (source, offset) = locate(function, function.operands(copy)[1]);
        let is_constant = match function[source].op {
            Op::Symbol(symbol) => context.module.symbols[symbol].variable()?.constant,
            Op::Param(index) => {
                context.prototype.attributes.param(index as usize).pointee(Pointee::ByVal).is_some()
                    && !context.pointer_uses(function).of(source).contains(Use::WRITTEN)
            }
            _ => false,
        };
        is_constant.then_some(())?;
        let mut needed = Align::ONE;
        let accesses = self.accesses(function, object)?;
        for &(access, ptr) in accesses.iter().filter(|&&(access, _)| access != copy && !is_marker(&function[access])) {
            needed = needed.max(match function[access].op {
                Op::Load { access, .. } => access.align,
                Op::Bulk { aligns, args: [to, ..], .. } if to != ptr => aligns[1],
                _ => return None,
            });
        }
        is_dereferenceable(function, context, function.operands(copy)[1], size, needed).then_some(())?;

        // The addresses move to the source's space. An offset that may wrap must keep its width.
        let ty = function.ty(source);
        let derived = self.derived(function, object);
        let keeps_meaning = |&ptr: &Value| match function[ptr].op {
            Op::PtrAdd { args: [_, index], .. } => {
                let is_exact = function[ptr].flags.intersects(Flags::INBOUNDS | Flags::NUSW)
                    || function.signed(index).is_some_and(|index| index.unsigned_abs() <= size);
                is_exact
                    || context.types.index_type(ty).lane_bits()
                        <= context.types.index_type(function.ty(ptr)).lane_bits()
            }
            _ => true,
        };
        derived.iter().all(keeps_meaning).then_some(())?;
        let start =
            Builder::at(function, context.types, function.start_of(function.entry())).offset(source, offset as u64);
        drop_markers(function, &accesses);
        for ptr in derived {
            function[ptr].ty = ty;
            match function[ptr].op {
                Op::Alloca { .. } => function.replace(ptr, start),
                Op::Cast { arg, .. } => function.replace(ptr, arg),
                _ => {}
            }
        }
        Some(())
    }

    /// An object, and then the addresses within it, each after the one that it is computed from.
    fn derived(&self, function: &Function, object: Value) -> Vec<Value> {
        let mut derived = vec![object];
        for next in 0.. {
            let Some(&ptr) = derived.get(next) else { break };
            let derives = |&&user: &&Value| matches!(function[user].op, Op::PtrAdd { .. } | Op::Cast { .. });
            derived.extend(self.users.of(ptr).iter().filter(derives));
        }
        derived
    }

    fn merge(&self, function: &mut Function, copy: Value) -> Option<()> {
        let (to, _, to_align) = self.whole_object(function, copy, 0)?;
        let (from, _, from_align) = self.whole_object(function, copy, 1)?;
        let runs_once = self.order[copy] != 0 && self.context.loops(function).of(function.block_of(copy)?).is_none();
        let in_entry = [to, from].iter().all(|&object| function.block_of(object) == Some(function.entry()));
        (runs_once && in_entry && to != from && function.ty(to) == function.ty(from)).then_some(())?;
        let later = self.accesses(function, to)?;
        let earlier = self.accesses(function, from)?;
        let dominators = self.context.dominators(function);
        let is_after = |access: Value| {
            self.order[access] >= self.order[copy]
                && function
                    .block_of(copy)
                    .zip(function.block_of(access))
                    .is_some_and(|(above, below)| dominators.dominates(above, below))
        };
        let is_before = |access: Value| self.order[access] <= self.order[copy];
        let all = |accesses: &[(Value, Value)], test: &dyn Fn(Value) -> bool| {
            accesses.iter().all(|&(access, _)| is_marker(&function[access]) || test(access))
        };
        (all(&later, &is_after) && all(&earlier, &is_before)).then_some(())?;
        drop_markers(function, &[later, earlier].concat());
        if let Op::Alloca { align, .. } = &mut function[from].op {
            *align = to_align.max(from_align);
        }
        function.move_to(from, function.start_of(function.entry()));
        function.replace(to, from);
        Some(())
    }
}

fn is_marker(node: &Node) -> bool {
    matches!(node.op, Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. })
}

fn drop_markers(function: &mut Function, accesses: &[(Value, Value)]) {
    for &(access, _) in accesses {
        if is_marker(&function[access]) {
            function.unlink(access);
        }
    }
}
