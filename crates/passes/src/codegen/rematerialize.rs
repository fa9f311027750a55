//! Shortens the live ranges that hoisting, value numbering and front ends have made long, in a function that is near
//! its register limit.
//!
//! Cheap arithmetic moves down to its first use, where that keeps no more registers alive than it frees. It moves
//! into a loop only as one of a family that differ from one value by a constant each: then that one value is all
//! that the loop holds.
//!
//! One backward pass: each instruction settles after its users.

use smallvec::SmallVec;
use warpsmith_ir::{BinaryOp, Block, CastOp, Function, Node, Op, PackedOption, Position, Result, SecondaryMap, Value};

use crate::analysis::pressure;
use crate::analysis::pressure::registers;
use crate::{Change, Context};

/// How many levels of the dominator tree a search climbs.
const MOST_LEVELS: usize = 64;
/// An operand with this many uses is taken to be alive anyway.
const SHARED_USES: u32 = 3;

/// An operand of an instruction that has settled.
#[derive(Clone, Copy)]
struct Use {
    user: Value,
    operand: u32,
    /// The instruction that has not moved and before which the value is needed.
    anchor: Value,
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    if !pressure::is_tight(function, context) {
        return Ok(Change::Nothing);
    }
    let order = context.dominators(function).reverse_postorder();
    let mut mover = Mover {
        context,
        counts: function.use_counts(),
        uses: SecondaryMap::new(),
        places: SecondaryMap::new(),
        heads: SecondaryMap::new(),
    };
    mover.places.resize(function.value_count());
    mover.uses.resize(function.value_count());
    let instructions: Vec<Value> = order.iter().flat_map(|&block| function.instructions(block)).collect();
    for (&value, place) in instructions.iter().zip(0..) {
        mover.places[value] = place;
        if function[value].op.is_phi() {
            let block = function.block_at(Position::Before(value));
            for (operand, (&input, &from)) in
                (0..).zip(function.operands(value).iter().zip(function.predecessors(block)))
            {
                mover.uses[input].push(Use { user: value, operand, anchor: function.terminator(from) });
            }
        }
    }
    for &value in instructions.iter().rev() {
        if !function[value].op.is_phi() {
            mover.settle(function, value);
        }
    }
    Ok(Change::Instructions)
}

/// Whether an instruction only renames bits.
fn is_free(node: &Node) -> bool {
    use CastOp::{Bitcast, IntToPtr, PtrToInt, Trunc};
    matches!(node.op, Op::Cast { op: Bitcast | IntToPtr | PtrToInt | Trunc, .. } | Op::Concat(_))
}

/// Integer and address arithmetic that takes an instruction or two.
fn is_cheap(node: &Node) -> bool {
    let is_integral = node.ty.element().is_int() || node.ty.is_pointer();
    is_integral
        && match node.op {
            Op::Binary { op, .. } => !op.is_division() && !node.ty.is_vector(),
            Op::Cast { op: CastOp::ZExt | CastOp::SExt | CastOp::AddrSpaceCast, .. }
            | Op::PtrAdd { .. }
            | Op::ICmp { .. } => true,
            _ => is_free(node),
        }
}

struct Mover<'a> {
    context: &'a Context<'a>,
    counts: SecondaryMap<Value, u32>,
    uses: SecondaryMap<Value, SmallVec<[Use; 1]>>,
    /// Orders the anchors of a block.
    places: SecondaryMap<Value, u32>,
    /// The first of the instructions that have moved before an anchor.
    heads: SecondaryMap<Value, PackedOption<Value>>,
}

impl Mover<'_> {
    fn settle(&mut self, function: &mut Function, value: Value) {
        let mut uses = std::mem::take(&mut self.uses[value]);
        if uses.is_empty() || !is_cheap(&function[value]) {
            return self.note_operands(function, value, value);
        }
        if self.is_of_family(function, value) {
            uses.sort_by_key(|usage| self.places[usage.anchor]);
            let by_block: Vec<&[Use]> =
                uses.chunk_by(|a, b| function.block_of(a.anchor) == function.block_of(b.anchor)).collect();
            for group in &by_block[1..] {
                let copy = function.duplicate(value);
                let copy = function.create(copy);
                function.copy_annotations(value, copy);
                for usage in *group {
                    function.operands_mut(usage.user)[usage.operand as usize] = copy;
                }
                self.place(function, copy, group[0].anchor);
            }
            return self.place(function, value, by_block[0][0].anchor);
        }
        match self.latest_anchor(function, value, &uses).filter(|_| self.frees_registers(function, value)) {
            Some(anchor) => self.place(function, value, anchor),
            None => self.note_operands(function, value, value),
        }
    }

    fn place(&mut self, function: &mut Function, value: Value, anchor: Value) {
        let head = std::mem::replace(&mut self.heads[anchor], value.into());
        function.move_to(value, Position::Before(head.expand().unwrap_or(anchor)));
        self.note_operands(function, value, anchor);
    }

    fn note_operands(&mut self, function: &Function, user: Value, anchor: Value) {
        for (operand, &used) in (0..).zip(function.operands(user)) {
            if function.block_of(used).is_some() && is_cheap(&function[used]) {
                self.uses[used].push(Use { user, operand, anchor });
            }
        }
    }

    /// Whether a value is one step by a constant from a shared one, renamings aside.
    fn is_of_family(&self, function: &Function, mut value: Value) -> bool {
        for _ in 0..4 {
            let node = &function[value];
            let mut variable = function.operands(value).iter().filter(|&&operand| !function[operand].op.is_constant());
            let source = match (variable.next(), variable.next()) {
                _ if !is_cheap(node) => return false,
                (None, _) => return true,
                (Some(&source), None) => source,
                _ => return false,
            };
            let is_step = matches!(
                node.op,
                Op::Binary { op: BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor, .. } | Op::PtrAdd { .. }
            );
            if !is_free(node) {
                return is_step && self.counts[source] >= SHARED_USES;
            }
            value = source;
        }
        false
    }

    /// Whether the operands that would live longer take no more registers than the result.
    fn frees_registers(&self, function: &Function, value: Value) -> bool {
        let size = |value: Value| registers(self.context.types, function.ty(value));
        let is_held = |&&operand: &&Value| function.block_of(operand).is_some() && self.counts[operand] < SHARED_USES;
        let held: u32 = function.operands(value).iter().filter(is_held).map(|&operand| size(operand)).sum();
        // A predicate has a register file of its own.
        if function.ty(value).lane_bits() == 1 { held == 0 } else { held <= size(value) }
    }

    /// The last anchor that comes before all the uses, and that runs no more often than the value does now.
    fn latest_anchor(&self, function: &Function, value: Value, uses: &[Use]) -> Option<Value> {
        let dominators = self.context.dominators(function);
        let loops = self.context.loops(function);
        let home = function.block_of(value)?;
        let block_of = |usage: &Use| function.block_at(Position::Before(usage.anchor));
        let mut above =
            std::iter::successors(Some(block_of(&uses[0])), |&block| dominators.parent(block)).take(MOST_LEVELS);
        let mut lowest = above.next()?;
        for usage in uses {
            while !dominators.dominates(lowest, block_of(usage)) {
                lowest = above.next()?;
            }
        }
        let is_as_rare = |&block: &Block| loops.of(block).is_none_or(|id| loops.contains(id, home));
        let block = [lowest].into_iter().chain(above).find(is_as_rare)?;
        let here = uses.iter().filter(|usage| block_of(usage) == block).map(|usage| usage.anchor);
        Some(here.min_by_key(|&anchor| self.places[anchor]).unwrap_or(function.terminator(block)))
    }
}
