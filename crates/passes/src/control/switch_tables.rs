//! Turns a dense switch that only picks constants into loads from tables, or into arithmetic where the constants lie on
//! a line. A divergent warp would otherwise take every case in turn.

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Access, Block, Builder, Flags, Function, IntPredicate, Intrinsic, Module, Op, Result, Type, Value, low_bits,
};

use super::{edge_inputs, jump_instead, pass_hints, push_inputs};
use crate::memory::tables;
use crate::{Change, Context};

/// Fewer cases become selects.
const LEAST_CASES: usize = 4;
/// The most entries that a table has for each case.
const MOST_SPREAD: u64 = 3;
/// Each phi costs a load.
const MOST_COLUMNS: usize = 8;

/// A switch whose cases all lead straight to one block.
struct Lookup {
    block: Block,
    join: Block,
    first_key: i64,
    /// All keys are a multiple of `1 << shift` from the first.
    shift: u32,
    /// For each phi of the join, its input for each key from the first to the last.
    columns: Vec<Vec<Value>>,
}

pub fn run(function: &mut Function, context: &Context) -> Result<Change> {
    let Some(space) = context.target.table_space() else { return Ok(Change::Nothing) };
    let switches = function.collect(|node| matches!(node.op, Op::Switch { .. }));
    let mut has_joined = false;
    for &switch in &switches {
        has_joined |= join_returns(function, switch);
    }
    let mut edges = FxHashMap::default();
    let lookups: Vec<Lookup> =
        switches.into_iter().filter_map(|switch| Lookup::of(function, &mut edges, switch)).collect();
    if lookups.is_empty() {
        return Ok(Change::control_flow_if(has_joined));
    }
    context.defer(move |module, function| {
        for lookup in lookups {
            lookup.build(module, function, space);
        }
        function.remove_unreachable_blocks();
        Ok(())
    });
    Ok(Change::ControlFlow)
}

/// Where a switch's cases each return a constant, gives them one return with a phi. Returns whether it did.
fn join_returns(function: &mut Function, switch: Value) -> bool {
    let returned = |target: Block| match function[function.first(target)?].op {
        Op::Return(result) => function.bits(result).map(|_| (target, result)),
        _ => None,
    };
    let targets = function.targets_of(&function[switch]);
    let mut returns: Vec<(Block, Value)> = targets.iter().filter_map(|&target| returned(target)).collect();
    let is_lookup = targets.len() > LEAST_CASES && targets[1..].iter().all(|&target| returned(target).is_some());
    returns.sort_unstable();
    returns.dedup();
    if !is_lookup || returns.len() < 2 {
        return false;
    }
    let location = function.location(function.terminator(returns[0].0));
    let join = function.add_block(None);
    let results: Vec<Value> = returns.iter().map(|&(_, result)| result).collect();
    let end = function.terminate(join, Op::Return(results[0]));
    function.set_location(end, location);
    for (block, _) in returns {
        jump_instead(function, block, join, &[]);
    }
    let phi = function.add_phi(join, function.ty(results[0]), &results);
    function.operands_mut(end)[0] = phi;
    true
}

/// For each join that has been looked at, the place of each edge among its predecessors.
type Edges = FxHashMap<Block, FxHashMap<Block, usize>>;

impl Lookup {
    fn of(function: &Function, edges: &mut Edges, switch: Value) -> Option<Self> {
        let block = function.block_of(switch)?;
        let keys: Vec<i64> =
            function.operands(switch)[1..].iter().map(|&key| function.signed(key)).collect::<Option<_>>()?;
        let first_key = *keys.iter().min().filter(|_| keys.len() >= LEAST_CASES)?;
        let shift =
            keys.iter().map(|key| key.abs_diff(first_key).trailing_zeros()).min().filter(|&shift| shift < 64)?;
        let row_of = |key: &i64| key.abs_diff(first_key) >> shift;
        let span = keys.iter().map(row_of).max()?;
        (span < MOST_SPREAD * keys.len() as u64).then_some(())?;

        // The last edge on the way through a target that does nothing but jump.
        let arrival = |target: Block| match function[function.first(target).expect("a block has a terminator")].op {
            Op::Jump(next) => (target, next),
            _ => (block, target),
        };
        let (&default, targets) = function.successors(block).split_first()?;
        let join = arrival(targets[0]).1;
        let phis: Vec<Value> = function.phis(join).take(MOST_COLUMNS + 1).collect();
        (1..=MOST_COLUMNS).contains(&phis.len()).then_some(())?;
        let edges = edges.entry(join).or_insert_with(|| function.predecessors(join).iter().copied().zip(0..).collect());
        let edge_through =
            |target: Block| Some(arrival(target)).filter(|&(_, to)| to == join).map(|(from, _)| edges[&from]);

        let mut rows = vec![edge_through(default); span as usize + 1];
        for (key, &target) in keys.iter().zip(targets) {
            rows[row_of(key) as usize] = edge_through(target);
        }
        let column = |&phi: &Value| {
            let inputs: Vec<Value> =
                rows.iter().map(|&edge| Some(function.operands(phi)[edge?])).collect::<Option<_>>()?;
            let is_number = |&input: &Value| function.bits(input).is_some() && !function.ty(input).is_pointer();
            (is_uniform(&inputs) || inputs.iter().all(is_number)).then_some(inputs)
        };
        Some(Self { block, join, first_key, shift, columns: phis.iter().map(column).collect::<Option<_>>()? })
    }

    fn build(&self, module: &mut Module, function: &mut Function, space: u32) {
        let switch = function.terminator(self.block);
        let default = function.successors(self.block)[0];
        let default_inputs = edge_inputs(function, self.block, default);
        let mut b = Builder::before(function, &module.types, switch);
        let key = b.function.operands(switch)[0];
        let mut index = b.add_with(key, (-i128::from(self.first_key)) as u128);
        if self.shift > 0 {
            // The rotation takes a key between two rows far past the last.
            let amount = b.like(index, self.shift.into());
            index = b.apply(Intrinsic::Fshr, &[index, index, amount]);
        }
        let is_listed = b.icmp_with(IntPredicate::Ule, index, self.columns[0].len() as u128 - 1);

        let listed = function.add_block(function.next_block(self.block));
        function.remove_terminator(self.block);
        let branch = function.terminate(self.block, Op::Branch { cond: is_listed, targets: [listed, default] });
        push_inputs(function, default, &default_inputs);
        let jump = function.terminate(listed, Op::Jump(self.join));
        for terminator in [branch, jump] {
            function.set_location(terminator, function.location(switch));
            pass_hints(function, switch, terminator);
        }
        let inputs: Vec<Value> =
            self.columns.iter().map(|column| look_up(module, function, space, column, index, jump)).collect();
        push_inputs(function, self.join, &inputs);
    }
}

fn is_uniform(column: &[Value]) -> bool {
    column.iter().all(|&input| input == column[0])
}

/// Builds `column[index]` before an instruction.
fn look_up(
    module: &mut Module,
    function: &mut Function,
    space: u32,
    column: &[Value],
    index: Value,
    before: Value,
) -> Value {
    if is_uniform(column) {
        return column[0];
    }
    let ty = function.ty(column[0]);
    let entries: Vec<u64> = column.iter().filter_map(|&entry| function.bits(entry)).collect();
    let step = |pair: &[u64]| u128::from(pair[1].wrapping_sub(pair[0])) & low_bits(ty.lane_bits());
    if ty.is_int() && entries.windows(2).all(|pair| step(pair) == step(&entries)) {
        let mut b = Builder::before(function, &module.types, before);
        let index = b.zext(index, ty);
        let distance = b.mul_with(index, step(&entries));
        return b.add(distance, column[0]);
    }

    let entry_bytes = ty.lane_bits().div_ceil(8).next_power_of_two();
    let entry_type = Type::int(8 * entry_bytes);
    let align = module.types.align(entry_type);
    let bytes = entries.iter().flat_map(|entry| entry.to_le_bytes().into_iter().take(entry_bytes as usize));
    let table = tables::create(module, space, entry_type, bytes.collect(), align);

    let start = function.symbol_address(module, table);
    let mut b = Builder::before(function, &module.types, before);
    let index = b.zext(index, Type::I32);
    let address = b.ptr_add(start, index, entry_bytes, Flags::INBOUNDS | Flags::NUSW);
    let entry = b.load(entry_type, address, Access::plain(align), Flags::empty());
    b.slice(entry, 0, ty)
}
