//! Phis, and operations on them.
//!
//! An input on a back edge has not been visited yet, so its operands may still be aliases.

use smallvec::SmallVec;
use warpsmith_ir::{Block, Builder, CastOp, Node, Op, Position, Type, Value, sign_extend};

use super::Rules;
use crate::analysis::is_never_poison;

/// The most edges that a rewritten phi may have, and the most phis searched for a twin.
const MOST: usize = 32;
/// A phi of an aggregate with more members than this is split only if it has at most [`MOST_SPLIT_BYTES`].
const FEW_MEMBERS: u64 = 32;
/// Four times the largest register file of a thread, so that any accumulator is split.
const MOST_SPLIT_BYTES: u64 = 8192;

type Values = SmallVec<[Value; 4]>;

impl Rules<'_, '_> {
    pub(super) fn phi(&mut self) -> Option<Value> {
        let inputs = Some(self.b.function.operands(self.value)).filter(|inputs| inputs.len() <= MOST)?.into();
        self.twin()
            .or_else(|| self.only_defined_input(&inputs))
            .or_else(|| self.split(&inputs))
            .or_else(|| self.before_casts(&inputs))
    }

    /// An earlier phi with the same inputs.
    fn twin(&self) -> Option<Value> {
        let function = &*self.b.function;
        let mut earlier =
            std::iter::successors(function.previous(self.value), |&phi| function.previous(phi)).take(MOST);
        earlier.find(|&phi| {
            function.operands(phi) == function.operands(self.value) && function[phi].flags == self.node.flags
        })
    }

    fn only_defined_input(&self, inputs: &Values) -> Option<Value> {
        let function = &*self.b.function;
        let block = self.b.function.block_of(self.value)?;
        let mut defined = inputs.iter().copied().filter(|&input| input != self.value && !function.is_undefined(input));
        let only = defined.next().filter(|&first| defined.all(|input| input == first))?;
        let dominators = self.context.dominators(function);
        let is_available =
            function.block_of(only).is_none_or(|home| home != block && dominators.dominates(home, block));
        let has_undef = inputs.iter().any(|&input| self.op(input) == Op::Undef);
        (is_available && (!has_undef || is_never_poison(function, self.context, only))).then_some(only)
    }

    /// A phi beside `model`, with an input that `make` builds at the end of each predecessor.
    fn phi_like(&mut self, model: Value, ty: Type, mut make: impl FnMut(&mut Builder, Value) -> Value) -> Value {
        let function = &mut *self.b.function;
        let block = function.block_at(Position::Before(model));
        let phi = function.create(Node::new(ty, Op::Placeholder));
        let mut inputs = Values::new();
        for edge in 0..function.predecessors(block).len() {
            let from = function.predecessors(block)[edge];
            let input = function.resolve(function.operands(model)[edge]);
            let repeated = function.predecessors(block)[..edge].iter().position(|&earlier| earlier == from);
            let end = function.terminator(from);
            inputs.push(
                repeated
                    .map_or_else(|| make(&mut Builder::before(function, self.b.types, end), input), |at| inputs[at]),
            );
        }
        function[phi].op = Op::Phi(function.make_list(&inputs));
        function.insert(phi, Position::Before(model));
        phi
    }

    /// An aggregate, or a value that is put together on some edge, becomes a phi for each part.
    fn split(&mut self, inputs: &Values) -> Option<Value> {
        let ty = self.node.ty;
        let types = self.b.types;
        let phi = self.value;
        let mut parts = SmallVec::<[Value; 8]>::new();
        if ty.is_aggregate() {
            let members = types.aggregate(ty).len();
            let fits_registers = members.max(types.size(ty)) <= MOST_SPLIT_BYTES;
            (members <= FEW_MEMBERS || fits_registers).then_some(())?;
            for (member, index) in types.aggregate(ty).members().zip(0..) {
                parts.push(self.phi_like(phi, member, |b, input| b.extract_value(input, index)));
            }
        } else {
            let model = *inputs.iter().find(|&&input| matches!(self.op(input), Op::Concat(_)))?;
            let pieces: SmallVec<[Type; 8]> =
                self.b.function.operands(model).iter().map(|&piece| self.b.ty(piece)).collect();
            (pieces.len() <= MOST && pieces.iter().all(|&piece| types.bits(piece).is_multiple_of(32))).then_some(())?;
            for (&piece, index) in pieces.iter().zip(0..) {
                parts.push(self.phi_like(phi, piece, |b, input| b.slice(input, index * types.bits(pieces[0]), piece)));
            }
        }
        self.b.position = self.b.function.after(phi);
        Some(if ty.is_aggregate() { self.b.aggregate(ty, &parts) } else { self.b.concat(&parts, ty) })
    }

    /// A phi of extensions from one type, or of reinterpretations, is a phi of that type.
    fn before_casts(&mut self, inputs: &Values) -> Option<Value> {
        let model = *inputs.iter().find(|&&input| !self.is_constant(input) && input != self.value)?;
        let Op::Cast { op: op @ (CastOp::ZExt | CastOp::SExt | CastOp::Bitcast | CastOp::PtrToInt), arg } =
            self.op(model)
        else {
            return None;
        };
        let narrow = self.b.ty(arg);
        let phi = self.value;
        let is_lossless = op != CastOp::PtrToInt || self.b.types.bits(narrow) == self.b.types.bits(self.node.ty);
        let is_alike = |input: Value| match self.op(input) {
            Op::Cast { op: same, arg } => {
                same == op && self.b.ty(arg) == narrow && (narrow == Type::I1 || self.is_last_use(input))
            }
            Op::Undef | Op::Poison => true,
            Op::Scalar(bits) => match op {
                CastOp::ZExt => bits.get() >> narrow.lane_bits() == 0,
                CastOp::SExt => {
                    self.b.function.signed(input) == Some(sign_extend(bits.get().into(), narrow.lane_bits()) as i64)
                }
                _ => bits.get() == 0 || op == CastOp::Bitcast,
            },
            _ => input == phi,
        };
        // Narrow integers other than conditions need extending again wherever they are used.
        let is_register = narrow == Type::I1 || self.b.types.bits(narrow) >= 32 || op == CastOp::Bitcast;
        (is_lossless && is_register && inputs.iter().all(|&input| is_alike(input))).then_some(())?;
        let merged = self.phi_like(phi, narrow, |b, input| match b.function[input].op {
            Op::Cast { arg, .. } => b.function.resolve(arg),
            _ if matches!(op, CastOp::ZExt | CastOp::SExt) => b.trunc(input, narrow),
            _ => b.reinterpret(input, narrow),
        });
        self.b.position = self.b.function.after(phi);
        Some(self.b.cast(op, merged, self.node.ty))
    }

    /// A select of a phi is a phi itself, if the branch above the join settles its condition on every edge. The
    /// other arm then need not stay alive beside the phi.
    pub(super) fn select_decided_by_branch(&mut self, cond: Value, arms: [Value; 2]) -> Option<Value> {
        arms.into_iter().find_map(|phi| {
            let join = self.b.function.block_of(phi).filter(|_| self.op(phi).is_phi())?;
            let inputs = self.chosen_on_edges(join, cond, arms)?;
            let function = &mut *self.b.function;
            let own_inputs = function.operands(phi).iter().map(|&input| function.resolve(input));
            if own_inputs.eq(inputs.iter().copied()) {
                return Some(phi);
            }
            (self.uses.of(phi) <= 1).then(|| function.add_phi(join, self.node.ty, &inputs))
        })
    }

    /// What a select below a join would choose, for each edge into the join.
    fn chosen_on_edges(&self, join: Block, cond: Value, arms: [Value; 2]) -> Option<Values> {
        let function = &*self.b.function;
        let dominators = self.context.dominators(function);
        let fork = dominators.parent(join)?;
        let Op::Branch { cond: tested, targets } = function[function.terminator(fork)].op else { return None };
        let edges = function.predecessors(join);
        (targets[0] != targets[1] && edges.len() <= MOST).then_some(())?;
        let chosen = |(edge, &from): (usize, &Block)| {
            let leads_here = |&target: &Block| match function.predecessors(target) {
                [_] => dominators.dominates(target, from),
                _ => target == join && from == fork,
            };
            let is_taken = targets.iter().position(leads_here)? == 0;
            let arm = if self.implied(function.resolve(tested), is_taken, cond)? { arms[0] } else { arms[1] };
            match function.block_of(arm) {
                Some(home) if home == join => {
                    self.op(arm).is_phi().then(|| function.resolve(function.operands(arm)[edge]))
                }
                Some(home) => dominators.dominates(home, join).then_some(arm),
                None => Some(arm),
            }
        };
        edges.iter().enumerate().map(chosen).collect()
    }

    /// An operation on constants and a phi of constants is a phi of constants.
    pub(super) fn through_phi(&mut self, index: usize) -> Option<Value> {
        let phi = self.b.function.operands(self.value)[index];
        let inputs =
            Some(self.b.function.operands(phi)).filter(|inputs| self.op(phi).is_phi() && inputs.len() <= MOST)?;
        (self.is_last_use(phi) && inputs.iter().all(|&input| self.is_constant(input))).then_some(())?;
        let results: Values =
            Values::from_slice(inputs).iter().map(|&input| self.folded_with(index, input)).collect::<Option<_>>()?;
        Some(self.b.function.add_phi(self.b.function.block_of(phi)?, self.node.ty, &results))
    }
}
