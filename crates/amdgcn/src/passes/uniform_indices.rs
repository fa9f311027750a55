//! Marks the accesses to a vector's lane that can use the hardware's indexing of VGPRs, by passing each one's index
//! through `llvm.amdgcn.readfirstlane`. The legalizer turns the others into a choice among all the lanes.

use warpsmith_ir::{Builder, Function, Module, Op, Result, Type, Types, Value};

use super::divergence::Divergence;
use super::intrinsics::Declared;
use crate::Amdgcn;
use crate::builtin::Builtin;

/// A choice among four takes about as many instructions as an indexed move, and needs no tuple.
pub const FEWEST_LANES: u32 = 5;
/// The widest tuple that any other instruction has.
const MOST_DWORDS: u32 = 32;

/// The index of an access to a vector that the hardware could index.
fn index_of(types: &Types, function: &Function, access: Value) -> Option<Value> {
    let (Op::ExtractElement([vector, index]) | Op::InsertElement([vector, _, index])) = function[access].op else {
        return None;
    };
    let ty = function.ty(vector);
    let fits =
        matches!(types.lane_bits(ty), 32 | 64) && ty.lanes() >= FEWEST_LANES && types.bits(ty) <= 32 * MOST_DWORDS;
    fits.then_some(index)
}

pub fn is_marked(module: &Module, function: &Function, access: Value) -> bool {
    index_of(&module.types, function, access).is_some_and(|index| {
        function.ty(index) == Type::I32 && Builtin::called_by(module, function, index) == Some(Builtin::FirstLane)
    })
}

pub fn run(module: &mut Module, target: &Amdgcn) -> Result<()> {
    let mut first_lane = None;
    module.edit_functions(|module, function| {
        let mut accesses = Vec::new();
        for access in function.collect(|node| matches!(node.op, Op::ExtractElement(_) | Op::InsertElement(_))) {
            let index = index_of(&module.types, function, access).filter(|&index| !function[index].op.is_constant());
            // The scalar unit picks from a table of constants without filling VGPRs first.
            let is_lookup =
                matches!(function[access].op, Op::ExtractElement([table, _]) if function[table].op.is_constant());
            accesses.extend(index.filter(|_| !is_lookup).map(|index| (access, index)));
        }
        if accesses.is_empty() {
            return Ok(());
        }
        let divergence = Divergence::of(module, function, target.subtarget);
        accesses.retain(|&(access, index)| !divergence.varies(function, access, index));
        for (access, index) in accesses {
            let first_lane =
                *first_lane.get_or_insert_with(|| Declared::new(module, "readfirstlane.i32", Type::I32, &[Type::I32]));
            let b = &mut Builder::before(function, &module.types, access);
            let index = b.resize(index, Type::I32, false);
            let marked = first_lane.call(b, module, &[index]);
            if let Op::ExtractElement([_, index]) | Op::InsertElement([_, _, index]) = &mut function[access].op {
                *index = marked;
            }
        }
        Ok(())
    })
}
