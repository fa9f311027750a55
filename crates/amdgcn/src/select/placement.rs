//! What must be decided ahead of selection: which loads the scalar unit may do, and which uniform phis are better off in
//! vector registers because their inputs are computed there. A wrong guess about a phi costs only a move.

use warpsmith_ir::*;
use warpsmith_passes::Context;
use warpsmith_passes::analysis::{Location, Touch, Uniformity};

use crate::builtin::Builtin;
use crate::space;

/// With more writes than this before it, a load is taken to be clobbered.
const MOST_WRITES: usize = 48;

pub struct Placement {
    unclobbered: EntitySet<Value>,
    in_vectors: EntitySet<Value>,
}

impl Placement {
    pub fn of(function: &Function, context: &Context, uniformity: &Uniformity) -> Self {
        let mut this =
            Self { unclobbered: unclobbered_loads(function, context, uniformity), in_vectors: EntitySet::new() };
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
            Op::Load { .. } if !self.is_unclobbered(value) => true,
            _ => function.operands(value).iter().any(|&operand| self.is_vector(operand)),
        }
    }

    pub fn is_vector(&self, value: Value) -> bool {
        self.in_vectors.contains(value)
    }

    /// Whether a load is uniform, and reads memory that the kernel has not written. The scalar cache is not kept coherent
    /// with stores.
    pub fn is_unclobbered(&self, load: Value) -> bool {
        self.unclobbered.contains(load)
    }
}

/// What an instruction writes of global memory. Another wave runs the same code, so a barrier or a fence within the
/// work-group brings in no write that does not come before it here too.
fn global_write(function: &Function, context: &Context, value: Value) -> Option<Touch> {
    use Scope::*;
    match function[value].op {
        Op::Fence { scope: Thread | Wavefront | Workgroup | WavefrontOneSpace | WorkgroupOneSpace, .. } => return None,
        Op::Call { .. }
            if matches!(
                Builtin::called_by(context.module, function, value),
                Some(
                    Builtin::Control(_)
                        | Builtin::ToShared { .. }
                        | Builtin::Marks(_)
                        | Builtin::Barrier
                        | Builtin::SignalBarrier
                        | Builtin::Fence
                )
            ) =>
        {
            return None;
        }
        _ => {}
    }
    match Touch::of(function, context, value)? {
        Touch::At { location, .. } if space::is_segment(location.space) => None,
        touch @ (Touch::At { writes: true, .. } | Touch::Anywhere { writes: true }) => Some(touch),
        _ => None,
    }
}

fn unclobbered_loads(function: &Function, context: &Context, uniformity: &Uniformity) -> EntitySet<Value> {
    let (loops, is_kernel) = (context.loops(function), context.prototype.is_kernel());
    let (mut found, mut writes, mut waiting) = (EntitySet::new(), Vec::<Touch>::new(), Vec::new());
    for block in function.blocks() {
        for value in function.instructions(block) {
            if let Op::Load { access, ptr } = function[value].op
                && !uniformity.is_divergent(value)
                && !access.ordering.is_atomic()
                && let Some(location) = Location::of(function, context, value).filter(|own| own.space != space::SHARED)
            {
                if space::is_constant(location.space) || location.invariant {
                    found.insert(value);
                } else if is_kernel
                    && function.ty(ptr) == Type::pointer(space::GLOBAL)
                    && !function[value].flags.contains(Flags::VOLATILE)
                {
                    waiting.push((value, location));
                }
            } else if is_kernel && writes.len() <= MOST_WRITES {
                writes.extend(global_write(function, context, value));
            }
            // Within a loop, the writes that follow a load precede it as well.
            if loops.of(block).is_none()
                || function[value].op.is_terminator()
                    && function.next_block(block).is_none_or(|next| loops.of(next).is_none())
            {
                let is_safe = |location: &Location| {
                    writes.len() <= MOST_WRITES && !writes.iter().any(|write| write.clobbers(location, context))
                };
                found.extend(waiting.drain(..).filter(|load| is_safe(&load.1)).map(|load| load.0));
            }
        }
    }
    found
}
