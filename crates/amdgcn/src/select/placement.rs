//! What must be decided ahead of selection: which loads the scalar unit may do, and which uniform phis are better off in
//! VGPRs because their inputs are computed there. A wrong guess about a phi costs only a move.

use warpsmith_ir::{CastOp, EntitySet, Function, Op, Type, Value};
use warpsmith_passes::Context;
use warpsmith_passes::analysis::Uniformity;

use super::scalar_loads::ScalarLoads;

pub struct Placement {
    pub scalar_loads: ScalarLoads,
    in_vectors: EntitySet<Value>,
}

impl Placement {
    pub fn of(function: &Function, context: &Context, uniformity: &Uniformity) -> Self {
        let mut this =
            Self { scalar_loads: ScalarLoads::of(function, context, uniformity), in_vectors: EntitySet::new() };
        function
            .params()
            .iter()
            .filter(|&&param| uniformity.is_divergent(param))
            .for_each(|&param| _ = this.in_vectors.insert(param));
        // The second round sees what comes back along the loops.
        for _ in 0..if context.loops(function).is_empty() { 1 } else { 2 } {
            for value in function.blocks().flat_map(|block| function.instructions(block)) {
                if uniformity.is_divergent(value) || this.is_computed_in_vectors(function, value) {
                    this.in_vectors.insert(value);
                }
            }
        }
        this
    }

    fn is_computed_in_vectors(&self, function: &Function, value: Value) -> bool {
        let node = &function[value];
        match node.op {
            Op::ICmp { .. } | Op::FCmp { .. } | Op::Cast { op: CastOp::FpToSi | CastOp::FpToUi, .. } => false,
            Op::Call { .. } => node.ty.element().is_float(),
            Op::Binary { .. } | Op::Intrinsic { .. } if node.ty.element().is_float() || node.ty == Type::V2I16 => true,
            Op::Cast { op: CastOp::SiToFp | CastOp::UiToFp | CastOp::FpExt | CastOp::FpTrunc, .. } => true,
            Op::ExtractElement(_) | Op::InsertElement(_) => true,
            Op::Load { .. } if self.scalar_loads.motion(value).is_none() => true,
            _ => function.operands(value).iter().any(|&operand| self.is_vector(operand)),
        }
    }

    pub fn is_vector(&self, value: Value) -> bool {
        self.in_vectors.contains(value)
    }
}
