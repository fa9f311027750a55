//! A shortcut for the stack slots that front ends make of parameters and temporaries: those that are loaded and stored
//! whole, as one type, and that need no phi. It takes two walks, and no users or dominators.

use warpsmith_ir::{Block, EntityRef, Flags, Function, Intrinsic, Op, Type, Types, Value};

use crate::analysis::fixed_size;

#[derive(Clone, Copy)]
struct Slot {
    alloca: Value,
    /// Of the accesses seen so far.
    ty: Option<Type>,
    is_simple: bool,
    /// Then it holds everywhere else what it held at the entry block's end.
    is_stored_only_in_entry: bool,
    /// The block of the last store, while each load has followed a store in its own block.
    stored_in: Option<Block>,
    is_local: bool,
    content: Option<Value>,
}

/// Returns whether any was promoted, and whether any other is left.
pub(super) fn promote(function: &mut Function, types: &Types) -> (bool, bool) {
    let mut slots = Vec::new();
    let mut numbers = Vec::new();
    let entry = function.entry();
    for alloca in function.instructions(entry).filter(|&value| matches!(function[value].op, Op::Alloca { .. })) {
        numbers.resize(numbers.len().max(alloca.index() + 1), u32::MAX);
        numbers[alloca.index()] = slots.len() as u32;
        slots.push(Slot {
            alloca,
            ty: None,
            is_simple: true,
            is_stored_only_in_entry: true,
            stored_in: None,
            is_local: true,
            content: None,
        });
    }
    if slots.is_empty() {
        return (false, true);
    }
    let number = |value: Value| *numbers.get(value.index()).unwrap_or(&u32::MAX) as usize;
    let mut accesses = Vec::with_capacity(4 * slots.len());
    let mut others = false;
    for block in function.blocks() {
        for user in function.instructions(block) {
            let node = &function[user];
            others |= block != entry && matches!(node.op, Op::Alloca { .. });
            for (index, &operand) in function.operands_of(node).iter().enumerate() {
                let Some(slot) = slots.get_mut(number(operand)) else { continue };
                accesses.push((user, number(operand)));
                let moved = match (node.op, index) {
                    (Op::Intrinsic { id: Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd, .. }, _) => continue,
                    (Op::Load { .. }, _) => {
                        slot.is_local &= slot.stored_in == Some(block);
                        Some(node.ty)
                    }
                    (Op::Store { args: [value, _], .. }, 1) => {
                        slot.stored_in = Some(block);
                        slot.is_stored_only_in_entry = slot.is_stored_only_in_entry && block == entry;
                        Some(function.ty(value))
                    }
                    _ => None,
                };
                slot.is_simple &=
                    moved.is_some_and(|ty| *slot.ty.get_or_insert(ty) == ty) && !node.flags.contains(Flags::VOLATILE);
            }
        }
    }
    for slot in &mut slots {
        let fits = |ty: Type| fixed_size(function, types, slot.alloca).is_some_and(|size| types.store_size(ty) <= size);
        slot.is_simple &= (slot.is_local || slot.is_stored_only_in_entry) && slot.ty.is_none_or(fits);
    }
    for (access, number) in accesses {
        let slot = &mut slots[number];
        match function[access].op {
            _ if !slot.is_simple => continue,
            Op::Store { args: [value, _], .. } => slot.content = Some(value),
            Op::Load { .. } => {
                let content = slot.content.unwrap_or_else(|| function.undef(function.ty(access)));
                function.replace(access, content);
            }
            _ => {}
        }
        function.unlink(access);
    }
    for slot in slots.iter().filter(|slot| slot.is_simple) {
        function.unlink(slot.alloca);
    }
    function.resolve_aliases();
    (slots.iter().any(|slot| slot.is_simple), others || slots.iter().any(|slot| !slot.is_simple))
}
