//! The verifier: everything that later stages take for granted.
//!
//! It runs on all input, so that no pass has to defend itself, and after each pass in tests. Readers guarantee only
//! that ids are in range.

mod instruction;
mod symbols;

use cranelift_entity::{EntitySet, SecondaryMap};

pub use self::symbols::verify_symbols;
use crate::{
    Attr, Attributes, Block, Dominators, EntityRef, Function, Module, Node, Op, Pointee, Result, Type, Types, Value,
    bail, ensure, error,
};

/// Checks the module's symbols and all the bodies that it holds.
pub fn verify(module: &Module) -> Result<()> {
    verify_symbols(module)?;
    module.functions().try_for_each(|function| verify_function(module, function))
}

pub fn verify_function(module: &Module, function: &Function) -> Result<()> {
    check_body(module, function).map_err(|error| error.within(function.symbol))
}

fn check_body(module: &Module, function: &Function) -> Result<()> {
    let signature = module.signature(function.symbol);
    let params = function.params().iter().map(|&param| function.ty(param));
    ensure!(params.eq(signature.params.iter().copied()), "the body's parameters differ from the function's type");
    check_blocks(function)?;
    for (_, node) in function.values() {
        check_constant(module, function, node)?;
    }

    let dominators = Dominators::new(function);
    let mut defined = EntitySet::with_capacity(function.value_count());
    for block in function.blocks() {
        for value in function.instructions(block) {
            check_operands(function, &dominators, &defined, block, value)
                .and_then(|()| instruction::check(module, function, value))
                .map_err(|error| error.at(value))?;
            defined.insert(value);
        }
    }
    Ok(())
}

/// Each block is phis, other instructions, then one terminator; and predecessor lists match the terminators.
fn check_blocks(function: &Function) -> Result<()> {
    ensure!(function.blocks().next().is_some(), "a function's body has no block");
    let mut edges_in = SecondaryMap::<Block, (usize, usize)>::with_capacity(function.block_count());
    for block in function.blocks() {
        let Some(last) = function.last(block) else { bail!("a block is empty") };
        if !function[last].op.is_terminator() {
            return Err(error!("a block does not end in a terminator").at(last));
        }
        for &target in function.successors(block) {
            if !function.is_placed(target) || target == function.entry() {
                return Err(error!("a branch goes to the entry block, or to one that is not in the function").at(last));
            }
            edges_in[target] = (edges_in[target].0 + 1, edges_in[target].1 + block.index());
        }
    }
    for block in function.blocks() {
        let listed = function.predecessors(block);
        let checksum = (listed.len(), listed.iter().map(|from| from.index()).sum());
        ensure!(edges_in[block] == checksum, "the predecessors of {block} differ from the branches to it");
    }
    Ok(())
}

fn check_constant(module: &Module, function: &Function, node: &Node) -> Result<()> {
    let types = &module.types;
    let ty = node.ty;
    let fits = match node.op {
        Op::Scalar(bits) => ty.is_scalar() && ty.lane_bits() <= 64 && bits.get().unbounded_shr(ty.lane_bits()) == 0,
        Op::Wide(words) => ty.is_scalar() && function.words(words).len() as u32 == ty.lane_bits().div_ceil(32),
        Op::Zero => ty.is_vector() || ty.is_aggregate() || ty == Type::TOKEN,
        Op::Undef | Op::Poison => ty.is_data() || ty == Type::TOKEN,
        Op::Metadata(_) => ty == Type::METADATA,
        Op::Aggregate(members) => {
            let members = function.list(&members);
            members.iter().all(|&member| function[member].op.is_constant())
                && symbols::has_members(types, ty, members.iter().map(|&member| function.ty(member)))
        }
        _ => true,
    };
    ensure!(fits, "a constant does not fit its type, {}", types.display(ty));
    Ok(())
}

/// Every operand exists, and its definition dominates this use.
fn check_operands(
    function: &Function,
    dominators: &Dominators,
    defined: &EntitySet<Value>,
    block: Block,
    user: Value,
) -> Result<()> {
    let op = &function[user].op;
    ensure!(!op.is_terminator() || function.next(user).is_none(), "a terminator is in the middle of a block");
    if op.is_phi() {
        ensure!(
            function.previous(user).is_none_or(|before| function[before].op.is_phi()),
            "a phi follows another kind of instruction"
        );
        ensure!(
            function.operands(user).len() == function.predecessors(block).len(),
            "a phi needs one input for each predecessor"
        );
    }
    for (index, &operand) in function.operands(user).iter().enumerate() {
        let available = match function.block_of(operand) {
            Some(home) if op.is_phi() => dominators.dominates(home, function.predecessors(block)[index]),
            Some(home) if home == block => defined.contains(operand) || !dominators.is_reachable(block),
            Some(home) => dominators.dominates(home, block),
            None => match function[operand].op {
                Op::Asm(_) => {
                    ensure!(index == 0 && matches!(op, Op::Call { .. }), "inline assembly can only be called");
                    true
                }
                Op::Param(_) | Op::Metadata(_) => true,
                other => {
                    ensure!(other.is_constant(), "operand {index} is not defined");
                    true
                }
            },
        };
        ensure!(available, "operand {index} is used where its definition does not dominate");
    }
    Ok(())
}

/// `byval` and its kin stand on pointers, and name data.
fn check_pointees(types: &Types, attributes: &Attributes, params: impl Iterator<Item = Type>) -> Result<()> {
    for (set, ty) in attributes.params.iter().zip(params) {
        for attr in set.attrs() {
            if let Attr::Pointee(kind @ (Pointee::ByVal | Pointee::ByRef), pointee) = *attr {
                let ty_text = types.display(ty);
                let pointee_text = types.display(pointee);
                ensure!(ty.is_pointer() && pointee.is_data(), "{kind}({pointee_text}) cannot stand on {ty_text}");
            }
        }
    }
    Ok(())
}
