//! Tells the optimizer what is known of a launch: the ranges of threads' ids, the size of a wave, the size of a
//! work-group where the kernel requires one, and that no work-group is partial where the kernel promises so.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Function, IntPredicate, Module, Node, Op, Range, Result, Type, Value};
use warpsmith_passes::analysis::{KnownBits, split_offset};
use warpsmith_passes::{Change, Context};

use crate::Amdgcn;
use crate::abi::Inputs;
use crate::bounds::Bounds;
use crate::builtin::Builtin;

/// Where the three 16-bit sizes of a work-group are.
const SIZES: [(Inputs, i64); 2] = [(Inputs::DISPATCH_PACKET, 4), (Inputs::ARGUMENTS, 12)];
/// Where among the hidden arguments each axis has its count of whole work-groups.
const COUNTS: [(Inputs, i64); 3] = [(Inputs::GROUP_X, 0), (Inputs::GROUP_Y, 4), (Inputs::GROUP_Z, 8)];

pub fn run(function: &mut Function, context: &Context, target: &Amdgcn) -> Result<Change> {
    let module = context.module;
    let bounds = Bounds::of(context.module, function.symbol)?;
    let mut changed = false;
    for call in function.collect(|node| node.ty == Type::I32 && matches!(node.op, Op::Call { .. })) {
        let constant = match Builtin::called_by(module, function, call) {
            Some(Builtin::WaveSize) if target.processor_is_known => target.subtarget_of(context.prototype).lanes,
            Some(Builtin::Input(input)) if let Some(axis) = input.item_axis() => {
                let stated = module.stated_range(function, call).filter(|range| range.start == 0 && range.end > 0);
                match stated.map_or(u64::MAX, |range| range.end).min(bounds.extent(axis).into()) {
                    1 => 0,
                    end => {
                        function.set_range(call, Range { start: 0, end });
                        continue;
                    }
                }
            }
            _ => continue,
        };
        let constant = function.constant(Type::I32, constant.into());
        function.replace(call, constant);
        changed = true;
    }
    changed |= see_through_first_lanes(function, module);
    if target.code_object_version > 4 && context.prototype.string("uniform-work-group-size") == Some("true") {
        changed |= assume_whole_groups(function, module);
    }
    let Some(sizes) = bounds.required_size else { return Ok(Change::instructions_if(changed)) };
    let bits = sizes.iter().rev().fold(0, |bits, &size| bits << 16 | u128::from(size));
    for load in function.collect(|node| matches!(node.op, Op::Load { .. }) && matches!(node.ty, Type::I16 | Type::I32))
    {
        function.resolve_operands(load);
        let (base, offset) = split_offset(function, function.operands(load)[0]);
        let ty = function.ty(load);
        let Some(Builtin::Input(input)) = Builtin::called_by(module, function, base) else { continue };
        // The dispatch packet has zeros after the sizes.
        let known_bytes = if input == Inputs::DISPATCH_PACKET { 8 } else { 6 };
        if let Some(skipped) = SIZES[..if target.code_object_version == 4 { 1 } else { 2 }]
            .iter()
            .find(|&&(source, _)| source == input)
            .and_then(|&(_, start)| offset.checked_sub(start))
            && (0..=known_bytes - i64::from(ty.lane_bits() / 8)).contains(&skipped)
        {
            let constant = function.constant(ty, bits >> (8 * skipped));
            function.replace(load, constant);
            changed = true;
        }
    }
    Ok(Change::instructions_if(changed))
}

/// Triton finds its wave's index as `readfirstlane(id / 64)`, afresh for every layout. The result has its operand's bound.
/// And within a block the same lanes are running, so one call does for all.
fn see_through_first_lanes(function: &mut Function, module: &Module) -> bool {
    let is_first_lane = |&call: &Value| {
        function.ty(call) == Type::I32 && Builtin::called_by(module, function, call) == Some(Builtin::FirstLane)
    };
    let in_order = function.blocks().flat_map(|block| function.instructions(block));
    let calls: Vec<Value> = in_order.filter(is_first_lane).collect();
    let mut known = KnownBits::new(module);
    let mut earlier = FxHashMap::default();
    let mut changed = false;
    for call in calls {
        let &[_, operand] = function.operands(call) else { continue };
        let operand = function.resolve(operand);
        let stated = module.stated_range(function, call).map(|range| (range.start, range.end));
        let first = *earlier.entry((function.block_of(call), operand, stated)).or_insert(call);
        let max = known.of(function, operand).max;
        if first != call {
            function.replace(call, first);
            changed = true;
        } else if max < u32::MAX.into() && stated.is_none() {
            function.set_range(call, Range { start: 0, end: max + 1 });
        }
    }
    changed
}

/// Libraries find a work-group's size by asking whether its id is below the count of whole ones.
fn assume_whole_groups(function: &mut Function, module: &Module) -> bool {
    let is_input =
        |value: Value, input: Inputs| Builtin::called_by(module, function, value) == Some(Builtin::Input(input));
    let holds = |node: &Node| {
        let Op::ICmp { pred, args: [a, b] } = node.op else { return false };
        let [id, count] = match pred {
            IntPredicate::Ult => [a, b],
            IntPredicate::Ugt => [b, a],
            _ => return false,
        };
        let Op::Load { ptr, .. } = function[count].op else { return false };
        let (base, offset) = split_offset(function, ptr);
        let axis = COUNTS.iter().find(|&&(_, place)| place == offset);
        axis.is_some_and(|&(axis, _)| is_input(id, axis) && is_input(base, Inputs::ARGUMENTS))
    };
    let tests = function.collect(holds);
    let choices = function.collect(|node| matches!(node.op, Op::Select([cond, ..]) if holds(&function[cond])));
    for choice in choices {
        function.replace(choice, function.operands(choice)[1]);
    }
    let always = function.constant(Type::I1, 1);
    for &test in &tests {
        function.replace(test, always);
    }
    // The offsets that were chosen must be seen as constants.
    if !tests.is_empty() {
        function
            .collect(|node| matches!(node.op, Op::PtrAdd { .. }))
            .into_iter()
            .for_each(|ptr| function.resolve_operands(ptr));
    }
    !tests.is_empty()
}
