//! Frees for SROA the stack objects that are accessed through a choice of a few addresses: a select or phi of pointers,
//! or an index with few values.
//!
//! Each address gets a number, and the pointer arithmetic is mirrored on those numbers. An access then tests the
//! number, and branches to a copy of itself for each address. Once SROA has been, the branches become selects.
//! A choice may include pointers to other memory, which keep the original access.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{
    Builder, CastOp, EntityRef, EntitySet, Flags, Function, IntPredicate, Intrinsic, Node, Op, Result, Type, Types,
    Value,
};

use crate::analysis::{KnownBits, Users, fixed_size, split_offset};
use crate::{Change, Context, dead_code};

/// The most addresses that one pointer may have. Past that, the selects cost more than the stack.
const MOST_TARGETS: usize = 8;
/// An index is enumerated if at most this many of its bits are unknown. A table of four is cheaper in memory.
const MOST_UNKNOWN_BITS: u32 = 1;
/// The largest object, and the furthest that a pointer may be from its start.
const MOST_BYTES: i64 = 512;
/// How far apart the numbers of two objects are. Other memory is at 0, so no offset takes one to another.
const SPACING: i64 = 8 * MOST_BYTES;

/// An address in a stack object.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Target {
    object: Value,
    offset: i64,
}

/// What is known of a pointer that may point to the stack.
#[derive(Default)]
struct Choice {
    targets: SmallVec<[Target; 4]>,
    /// Whether it may also point elsewhere.
    is_mixed: bool,
}

impl Choice {
    fn is_open(&self) -> bool {
        self.is_mixed || self.targets.len() > 1
    }
}

type Choices = FxHashMap<Value, Choice>;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let mut objects = function.collect(|node| matches!(node.op, Op::Alloca { .. }));
    objects.retain(|&object| {
        let is_small = fixed_size(function, context.types, object).is_some_and(|size| size <= MOST_BYTES as u64);
        is_small && function.block_of(object) == Some(function.entry())
    });
    objects.truncate((i64::from(i32::MAX) / SPACING - 1) as usize);
    if objects.is_empty() {
        return Ok(Change::Nothing);
    }
    let users = Users::new(function);
    let mut known = KnownBits::new(context.module);
    let (mut choices, stuck) = trace(function, &users, &mut known, &objects);
    if !stuck.is_empty() {
        objects.retain(|&object| !stuck.contains(object));
        choices = trace(function, &users, &mut known, &objects).0;
    }
    mark_mixed(function, &users, &mut choices);
    if !choices.values().any(Choice::is_open) {
        return Ok(Change::Nothing);
    }

    let order = context.dominators(function).reverse_postorder();
    let instructions: Vec<Value> = order.iter().flat_map(|&block| function.instructions(block)).collect();
    let mut unfolder = Unfolder { types: context.types, objects, choices, numbers: FxHashMap::default() };
    unfolder.mirror(function, &instructions);
    for &value in &instructions {
        unfolder.unfold(function, value);
    }
    unfolder.forget_stack_inputs(function, &instructions);
    dead_code::sweep(function, context.module);
    Ok(Change::ControlFlow)
}

/// Follows the objects' addresses. Also returns the objects that SROA could not take even so.
fn trace(function: &Function, users: &Users, known: &mut KnownBits, objects: &[Value]) -> (Choices, EntitySet<Value>) {
    let mut choices = Choices::default();
    let mut stuck = EntitySet::new();
    let mut pending: Vec<(Value, Target)> =
        objects.iter().map(|&object| (object, Target { object, offset: 0 })).collect();
    while let Some((ptr, target)) = pending.pop() {
        if stuck.contains(target.object) {
            continue;
        }
        let targets = &mut choices.entry(ptr).or_default().targets;
        if targets.contains(&target) {
            continue;
        }
        if targets.len() == MOST_TARGETS || target.offset.unsigned_abs() > MOST_BYTES as u64 {
            stuck.extend(targets.iter().chain([&target]).map(|choice| choice.object));
            continue;
        }
        targets.push(target);
        for &user in users.of(ptr) {
            let node = &function[user];
            match node.op {
                Op::PtrAdd { args: [_, index], stride }
                    if node.ty.is_pointer()
                        && let Some(indices) = few_values(function, known, index, 3) =>
                {
                    let moved = |index: i64| target.offset.saturating_add(index.saturating_mul(stride.into()));
                    pending.extend(indices.into_iter().map(|index| (user, Target { offset: moved(index), ..target })));
                }
                Op::Cast { op: CastOp::AddrSpaceCast, .. } | Op::Phi(_) | Op::Select(_) => pending.push((user, target)),
                _ if is_promotable_use(function, node, ptr) => {}
                _ => _ = stuck.insert(target.object),
            }
        }
    }
    (choices, stuck)
}

fn is_promotable_use(function: &Function, user: &Node, ptr: Value) -> bool {
    match user.op {
        _ if user.flags.contains(Flags::VOLATILE) => false,
        Op::Load { .. } => true,
        Op::Store { args: [value, _], .. } => value != ptr,
        Op::Bulk { args: [_, _, length], .. } => function.bits(length).is_some(),
        Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. } => {
            matches!(function[ptr].op, Op::Alloca { .. })
        }
        _ => false,
    }
}

/// The signed values that an index can have, if they are few.
fn few_values(function: &Function, known: &mut KnownBits, index: Value, depth: u32) -> Option<SmallVec<[i64; 4]>> {
    if let Some(constant) = function.signed(index) {
        return Some(smallvec![constant]);
    }
    let width = Some(function.ty(index).lane_bits()).filter(|&width| width <= 64)?;
    let bits = known.of(function, index);
    let unknown = !(bits.zeros | bits.ones);
    let inputs = match function[index].op {
        Op::Select(_) => &function.operands(index)[1..],
        Op::Phi(_) | Op::Cast { op: CastOp::SExt, .. } => function.operands(index),
        _ => &[],
    };
    if depth > 0 && (1..=MOST_TARGETS).contains(&inputs.len()) {
        let listed: Option<Vec<_>> =
            inputs.iter().map(|&input| few_values(function, known, input, depth - 1)).collect();
        if let Some(listed) = listed {
            return Some(listed.into_iter().flatten().collect());
        }
    }
    let subsets = std::iter::successors(Some(unknown), |&subset| Some(subset.checked_sub(1)? & unknown));
    let values = subsets.map(|subset| warpsmith_ir::sign_extend((bits.ones | subset).into(), width) as i64);
    (unknown.count_ones() <= MOST_UNKNOWN_BITS).then(|| values.collect())
}

/// The operands that a phi or select chooses among.
fn alternatives(function: &Function, value: Value) -> std::ops::Range<usize> {
    match function[value].op {
        Op::Phi(_) => 0..function.operands(value).len(),
        Op::Select(_) => 1..3,
        _ => 0..0,
    }
}

fn mark_mixed(function: &Function, users: &Users, choices: &mut Choices) {
    let is_foreign = |&input: &Value| !choices.contains_key(&input) && !function.is_undefined(input);
    let has_foreign_input = |&ptr: &Value| function.operands(ptr)[alternatives(function, ptr)].iter().any(is_foreign);
    let mut pending: Vec<Value> = choices.keys().copied().filter(has_foreign_input).collect();
    while let Some(ptr) = pending.pop() {
        if let Some(choice) = choices.get_mut(&ptr).filter(|choice| !choice.is_mixed) {
            choice.is_mixed = true;
            pending.extend(users.of(ptr));
        }
    }
}

struct Unfolder<'a> {
    types: &'a Types,
    /// In the order of their ids.
    objects: Vec<Value>,
    choices: Choices,
    /// For each pointer with an open choice, the number of the address that it has.
    numbers: FxHashMap<Value, Value>,
}

impl Unfolder<'_> {
    fn is_open(&self, ptr: Value) -> bool {
        self.choices.get(&ptr).is_some_and(Choice::is_open)
    }

    fn number_of_target(&self, function: &mut Function, target: Target) -> Value {
        let place = self.objects.partition_point(|object| object.index() < target.object.index());
        function.signed_constant(Type::I32, (place as i64 + 1) * SPACING + target.offset)
    }

    fn number_of(&self, function: &mut Function, ptr: Value) -> Value {
        match (self.numbers.get(&ptr), self.choices.get(&ptr)) {
            (Some(&number), _) => number,
            (None, Some(choice)) => self.number_of_target(function, choice.targets[0]),
            (None, None) => function.zero(Type::I32),
        }
    }

    /// Computes a number beside each pointer with an open choice. The instructions are in reverse postorder.
    fn mirror(&mut self, function: &mut Function, instructions: &[Value]) {
        let mut phis = Vec::new();
        for &ptr in instructions {
            if !self.is_open(ptr) {
                continue;
            }
            let b = &mut Builder::before(function, self.types, ptr);
            let number = match b.function[ptr].op {
                Op::PtrAdd { args: [base, index], stride } => {
                    let base = self.number_of(b.function, base);
                    let index = b.sext(index, Type::I32);
                    let bytes = b.mul_with(index, stride.into());
                    b.add(base, bytes)
                }
                Op::Select([cond, then, otherwise]) => {
                    let [then, otherwise] = [then, otherwise].map(|arm| self.number_of(b.function, arm));
                    b.select(cond, then, otherwise)
                }
                Op::Cast { arg, .. } => self.number_of(b.function, arg),
                _ => {
                    phis.push(ptr);
                    let node = b.function.duplicate(ptr);
                    b.emit(Node::new(Type::I32, node.op))
                }
            };
            self.numbers.insert(ptr, number);
        }
        for phi in phis {
            for edge in 0..function.operands(phi).len() {
                let input = self.number_of(function, function.operands(phi)[edge]);
                function.operands_mut(self.numbers[&phi])[edge] = input;
            }
        }
    }

    fn unfold(&self, function: &mut Function, access: Value) {
        let pointer_operands = match function[access].op {
            Op::Bulk { .. } => 0..2,
            op => op.address_operand().map_or(0..0, |operand| operand..operand + 1),
        };
        let open: SmallVec<[usize; 2]> =
            pointer_operands.filter(|&operand| self.is_open(function.operands(access)[operand])).collect();
        if open.is_empty() {
            return;
        }
        let node = function.duplicate(access);
        match self.dispatch(&mut Builder::before(function, self.types, access), node, &open).first() {
            Some(&loaded) => function.replace(access, loaded),
            None => function.unlink(access),
        }
    }

    /// Builds an access for each address that these operands can have. Returns what it loads, if anything.
    fn dispatch(&self, b: &mut Builder, access: Node, open: &[usize]) -> SmallVec<[Value; 4]> {
        let Some(&operand) = open.first() else {
            let copy = b.emit(access);
            return (access.ty != Type::VOID).then_some(copy).into_iter().collect();
        };
        let ptr = b.function.operands_of(&access)[operand];
        let (root, offset) = split_offset(b.function, ptr);
        let bytes = match access.op {
            Op::Store { args: [value, _], .. } => self.types.store_size(b.ty(value)),
            Op::Bulk { args: [_, _, length], .. } => b.function.bits(length).unwrap_or(0),
            _ => self.types.store_size(access.ty),
        };
        let is_in_bounds = |target: &&Target| {
            let end = u64::try_from(target.offset + offset).ok().and_then(|start| start.checked_add(bytes));
            end.is_some() && end <= fixed_size(b.function, self.types, target.object)
        };
        let targets: Vec<Target> = self.choices[&root].targets.iter().filter(is_in_bounds).copied().collect();
        self.test_each(b, Pending { access, open, root, offset }, &targets)
    }

    fn test_each(&self, b: &mut Builder, pending: Pending, targets: &[Target]) -> SmallVec<[Value; 4]> {
        let Pending { access, open, root, offset } = pending;
        let is_mixed = self.choices[&root].is_mixed;
        let Some((&target, rest)) = targets.split_first() else {
            if is_mixed {
                return self.dispatch(b, access, &open[1..]);
            }
            return (access.ty != Type::VOID).then(|| b.function.poison(access.ty)).into_iter().collect();
        };
        let at_target = |b: &mut Builder| {
            let mut access = access;
            let address = b.offset(target.object, (target.offset + offset) as u64);
            b.function.operands_of_mut(&mut access)[open[0]] = address;
            self.dispatch(b, access, &open[1..])
        };
        if rest.is_empty() && !is_mixed {
            return at_target(b);
        }
        let actual = self.number_of(b.function, root);
        let wanted = self.number_of_target(b.function, target);
        let matches = b.icmp(IntPredicate::Eq, actual, wanted);
        b.either(matches, at_target, |b| self.test_each(b, pending, rest))
    }

    /// A mixed pointer is now used only where it points to other memory.
    fn forget_stack_inputs(&self, function: &mut Function, instructions: &[Value]) {
        for &ptr in instructions.iter().filter(|ptr| self.choices.get(ptr).is_some_and(|choice| choice.is_mixed)) {
            let poison = function.poison(function.ty(ptr));
            let inputs = alternatives(function, ptr);
            for input in &mut function.operands_mut(ptr)[inputs] {
                if self.choices.get(input).is_some_and(|choice| !choice.is_mixed) {
                    *input = poison;
                }
            }
        }
    }
}

/// An access whose first open operand is `offset` bytes from `root`.
#[derive(Clone, Copy)]
struct Pending<'a> {
    access: Node,
    open: &'a [usize],
    root: Value,
    offset: i64,
}
