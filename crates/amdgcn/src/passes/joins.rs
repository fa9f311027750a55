//! Gives the phis at joins the form that takes the fewest registers.
//!
//! - A pipelined loop clears its accumulator with selects, on the same condition on which it then branches to store it.
//!   Both the old and the cleared accumulator are live through that arm. As phis at the join, only one is.
//! - A 16-bit or 8-bit lane that crosses a join alone takes a whole VGPR, and must be unpacked and packed again. The phis
//!   of several lanes of one vector become one phi of the vector.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Block, Builder, Dominators, Function, Node, Op, Result, Type, Types, Value};
use warpsmith_passes::analysis::Users;
use warpsmith_passes::{Change, Context};

/// Fewer selects than this cost less than the moves that a phi may need.
const FEWEST_SELECTS: usize = 4;

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let dominators = context.dominators(function);
    let joins: Vec<Block> = function.blocks().filter(|&block| function.predecessors(block).len() > 1).collect();
    let mut users = None;
    let mut changed = false;
    for join in joins {
        changed |= selects_to_phis(function, dominators, &mut users, join);
        changed |= gather_lanes(function, context.types, join);
    }
    Ok(Change::instructions_if(changed))
}

/// For each edge into a join, whether it comes from the taken side of the branch that ends `fork`.
fn sides(function: &Function, dominators: &Dominators, fork: Block, join: Block) -> Option<SmallVec<[bool; 2]>> {
    let &[taken, other] = function.successors(fork) else { return None };
    let leads_to = |target: Block, from: Block| match function.predecessors(target) {
        [_] => dominators.dominates(target, from),
        _ => target == join && from == fork,
    };
    let side = |&from: &Block| (leads_to(taken, from) != leads_to(other, from)).then(|| leads_to(taken, from));
    function.predecessors(join).iter().map(side).collect()
}

fn selects_to_phis(function: &mut Function, dominators: &Dominators, users: &mut Option<Users>, join: Block) -> bool {
    let Some(fork) = dominators.parent(join) else { return false };
    let Op::Branch { cond, .. } = function[function.terminator(fork)].op else { return false };
    let is_on_branch = |&value: &Value| matches!(function[value].op, Op::Select([tested, ..]) if tested == cond);
    let mut selects: Vec<Value> = function.instructions(fork).filter(is_on_branch).collect();
    let Some(sides) = sides(function, dominators, fork, join).filter(|_| selects.len() >= FEWEST_SELECTS) else {
        return false;
    };
    let users = users.get_or_insert_with(|| Users::new(function));
    let is_past_join = |select: Value, user: Value| {
        let Some(block) = function.block_of(user) else { return false };
        if !function[user].op.is_phi() {
            return dominators.dominates(join, block);
        }
        let edges = function.operands(user).iter().zip(function.predecessors(block));
        edges.filter(|&(&input, _)| input == select).all(|(_, &from)| dominators.dominates(join, from))
    };
    selects.retain(|&select| users.of(select).iter().all(|&user| is_past_join(select, user)));
    for &select in &selects {
        let &[_, then, otherwise] = function.operands(select) else { continue };
        let inputs: SmallVec<[Value; 2]> =
            sides.iter().map(|&is_taken| if is_taken { then } else { otherwise }).collect();
        let phi = function.add_phi(join, function.ty(select), &inputs);
        function.replace(select, phi);
    }
    !selects.is_empty()
}

/// For each edge, the vector that a phi's input is a lane of; `None` where the input is a constant.
type Sources = SmallVec<[Option<Value>; 2]>;

/// A phi whose inputs are constants, or the same lane of vectors of one type.
fn as_lane(function: &Function, phi: Value) -> Option<(Sources, Type, u32)> {
    let mut found = None;
    let mut sources = Sources::new();
    for &input in function.operands(phi) {
        match function[function.resolve(input)].op {
            Op::ExtractElement([vector, index]) => {
                let vector = function.resolve(vector);
                let lane = (function.ty(vector), u32::try_from(function.bits(index)?).ok()?);
                (*found.get_or_insert(lane) == lane && lane.1 < lane.0.lanes()).then_some(())?;
                sources.push(Some(vector));
            }
            Op::Scalar(_) | Op::Undef | Op::Poison => sources.push(None),
            _ => return None,
        }
    }
    found.map(|(ty, lane)| (sources, ty, lane))
}

fn gather_lanes(function: &mut Function, types: &Types, join: Block) -> bool {
    let is_narrow = |&phi: &Value| function.ty(phi).is_scalar() && matches!(types.bits(function.ty(phi)), 8 | 16);
    let mut vectors = Vec::<(Sources, Type, Vec<Option<Value>>)>::new();
    let mut indices = FxHashMap::default();
    for phi in function.phis(join).filter(is_narrow) {
        let Some((sources, ty, lane)) = as_lane(function, phi) else { continue };
        let index = *indices.entry(sources.clone()).or_insert(vectors.len());
        if index == vectors.len() {
            vectors.push((sources, ty, vec![None; ty.lanes() as usize]));
        }
        vectors[index].2[lane as usize].get_or_insert(phi);
    }
    vectors.retain(|(_, _, lanes)| 2 * lanes.iter().flatten().count() > lanes.len());

    for (sources, ty, lanes) in &vectors {
        let mut inputs = SmallVec::<[Value; 2]>::new();
        for (edge, source) in sources.iter().enumerate() {
            inputs.push(source.unwrap_or_else(|| {
                let unused = function.undef(ty.element());
                let constant =
                    |phi: &Option<Value>| phi.map_or(unused, |phi| function.resolve(function.operands(phi)[edge]));
                let constants: Vec<Value> = lanes.iter().map(constant).collect();
                function.aggregate(*ty, &constants)
            }));
        }
        let whole = function.add_phi(join, *ty, &inputs);
        for (lane, phi) in (0..).zip(lanes).filter_map(|(lane, phi)| Some((lane, (*phi)?))) {
            let index = function.constant(Type::I32, lane);
            let node = Node::new(ty.element(), Op::ExtractElement([whole, index]));
            let extracted = Builder::at(function, types, function.after(whole)).build(node);
            function.replace(phi, extracted);
        }
    }
    !vectors.is_empty()
}
