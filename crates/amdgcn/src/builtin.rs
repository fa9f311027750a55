//! The `llvm.amdgcn.*` intrinsics, as one table of families.

mod cdna5;
mod names;

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::Marker;
use warpsmith_ir::{CastOp, Effects, Function, Module, Op, RmwOp, Type, Value};
use warpsmith_passes::analysis::Variation;

pub use self::cdna5::{Cdna5, InCluster};
use crate::abi::Inputs;
use crate::constraint::Constraint;
use crate::isa::Opcode::*;
use crate::isa::image::Dimension;
use crate::isa::{Opcode, Traits};
use crate::processor::{Features, Subtarget};
use crate::space;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Builtin {
    Input(Inputs),
    KernelArguments,
    WaveSize,
    WaveId,
    StaticSharedBytes,
    /// One instruction, with the same operands.
    Alu(Opcode),
    /// One instruction for each of `half`, `float` and `double` that has one.
    Real([Option<Opcode>; 3]),
    /// A scalar instruction for an operand of 32 bits, and one for 64.
    Scalar([Opcode; 2]),
    Expanded(Expansion),
    /// Its last operand asks for the result to be clamped.
    Dot(Opcode),
    /// Before each multiplicand, an operand says whether it has a sign.
    MixedDot(Opcode),
    /// A conversion from or to 8-bit floats. Its last operand picks the part of the dword that they are in.
    Float8(Opcode),
    /// An instruction with [`Traits::TUPLES`]. A last constant may pick a part of the scale.
    Tuples(Opcode),
    Matrix(Opcode),
    FastDivision,
    /// A reciprocal square root that is never infinite.
    ClampedRsq,
    DivisionScale,
    InSpace(u32),

    Ballot,
    InverseBallot,
    /// A comparison as a ballot, with the predicate as its last operand.
    Comparison,
    FirstLane,
    ReadLane,
    WriteLane,
    PermuteLanes(Opcode),
    /// Exchanges rows of lanes between two values.
    SwapLanes(Opcode),
    /// Whether an operand gives what the lanes that get nothing keep.
    MoveLanes {
        updates: bool,
    },
    /// Each of eight lanes takes from the one that a constant names.
    PickLanes,
    /// A permutation that goes through the LDS's crossbar.
    Crossbar(Opcode),
    /// Its operand, as it is when all lanes compute it.
    WholeWave,
    /// Its first operand in the running lanes, and its second in the others.
    SetInactive,
    /// A load that transposes a matrix across the lanes.
    TransposingLoad(Opcode),

    /// A scalar instruction with at most a constant operand, and perhaps a result.
    Control(Opcode),
    Barrier,
    SignalBarrier,
    /// A barrier or a semaphore of the whole device.
    GlobalSync(Opcode),
    State(State),
    SendMessage(Opcode),
    SetRegister,
    Sleep,
    /// Nothing moves past it, and it is no instruction.
    Fence,
    /// Constrains the scheduler, by its immediate arguments.
    Schedule(Opcode),
    /// Advice that is not taken.
    Hint,

    /// A load straight into LDS. The program waits for an asynchronous one itself, by marks.
    ToShared {
        is_async: bool,
    },
    Marks(Opcode),
    MakeResource,
    ScalarBufferLoad,
    /// Adds to a counter in global memory when its turn has come.
    OrderedAdd,
    Buffer {
        access: BufferAccess,
        indexed: bool,
    },
    Image(Opcode, Dimension),
    Cdna5(Cdna5),
}

/// The generic intrinsics on a wave's own registers.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum State {
    /// These two name the register in metadata.
    ReadRegister,
    WriteRegister,
    GetEnvironment,
    SetEnvironment,
    GetMode,
    GetRounding,
    SetRounding,
}

/// What [a pass](crate::passes::expansions) turns an intrinsic into.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Expansion {
    Poison,
    Cast,
    /// Of the running lanes' values.
    Reduce(RmwOp),
    Update(RmwOp),
    /// Updates a counter in LDS by the number of running lanes.
    CountLanes(RmwOp),
    /// Each lane takes from the one that it names.
    Shuffle,
    /// Any function of three bits.
    TruthTable,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum BufferAccess {
    Load(Conversion),
    /// A load that is done as often as it is written, for what other waves may change.
    AtomicLoad,
    Store(Conversion),
    /// The instructions for 32 and for 64 bits.
    Update([Opcode; 2]),
    AddFloats,
    CompareAndSwap,
}

/// What says how the elements of a buffer access are converted.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Conversion {
    None,
    ByDescriptor,
    /// The argument before the cache policy.
    ByArgument,
}

impl BufferAccess {
    pub fn conversion(self) -> Conversion {
        match self {
            Self::Load(conversion) | Self::Store(conversion) => conversion,
            _ => Conversion::None,
        }
    }

    /// How many arguments follow the scalar offset.
    pub fn trailing_count(self) -> usize {
        1 + usize::from(self.conversion() == Conversion::ByArgument)
    }

    /// How many arguments come before the descriptor.
    pub fn data_count(self) -> usize {
        match self {
            Self::Load(_) | Self::AtomicLoad => 0,
            Self::CompareAndSwap => 2,
            _ => 1,
        }
    }
}

impl Builtin {
    pub const PREFIX: &str = "llvm.amdgcn.";

    /// The intrinsic that an instruction calls.
    pub fn called_by(module: &Module, function: &Function, value: Value) -> Option<Self> {
        Self::named(&module.symbols[function.callee(value)?].name)
    }

    pub fn effects(self) -> Effects {
        use Builtin::*;
        match self {
            Input(_) | KernelArguments | WaveSize | WaveId | StaticSharedBytes | InSpace(_) | MakeResource => {
                Effects::empty()
            }
            Tuples(op) if op.picks_scale() => Effects::CONVERGENT,
            Alu(_) | Tuples(_) | Real(_) | Dot(_) | MixedDot(_) | Float8(_) | FastDivision | ClampedRsq
            | DivisionScale => Effects::empty(),
            Expanded(Expansion::Poison | Expansion::Cast | Expansion::TruthTable) => Effects::empty(),
            Cdna5(builtin) => builtin.effects(),
            Expanded(Expansion::Reduce(_) | Expansion::Shuffle) | Scalar(_) | WholeWave | SetInactive => {
                Effects::CONVERGENT
            }
            Ballot | InverseBallot | Comparison | FirstLane | ReadLane | WriteLane | Matrix(_) => Effects::CONVERGENT,
            PermuteLanes(_) | SwapLanes(_) | MoveLanes { .. } | PickLanes | Crossbar(_) => Effects::CONVERGENT,
            TransposingLoad(_) => Effects::CONVERGENT | Effects::READS | Effects::MAY_TRAP,
            Control(
                SBarrierWait | SWaitcnt | SWaitLoadcnt | SWaitStorecnt | SWaitSamplecnt | SWaitDscnt | SWaitKmcnt
                | SWaitAsynccnt | SWaitTensorcnt,
            ) => Effects::all(),
            Control(SDcacheInv | SDcacheInvVol | SDcacheWb | SDcacheWbVol | BufferWbinvl1 | BufferWbinvl1Vol)
            | Barrier
            | SignalBarrier
            | SendMessage(_)
            | Fence
            | State(self::State::WriteRegister)
            | Schedule(_) => Effects::all(),
            Control(_) | State(_) | SetRegister | Sleep | Hint => Effects::OBSERVABLE | Effects::CONVERGENT,
            Buffer { access: BufferAccess::Load(_), .. } | ScalarBufferLoad => Effects::READS | Effects::MAY_TRAP,
            Image(op, _) if !op.has(Traits::STORES) => Effects::READS | Effects::MAY_TRAP,
            Buffer { access: BufferAccess::Store(_), .. } | Image(..) => Effects::WRITES | Effects::MAY_TRAP,
            Buffer { access: BufferAccess::AtomicLoad, .. }
            | OrderedAdd
            | ToShared { .. }
            | Marks(_)
            | GlobalSync(_)
            | Expanded(_) => Effects::all(),
            Buffer { .. } => Effects::READS | Effects::WRITES | Effects::MAY_TRAP,
        }
    }

    pub fn variation(self) -> Variation {
        use Builtin::*;
        match self {
            Input(input) if input.intersects(Inputs::ITEMS) => Variation::PerThread,
            Alu(VMbcntLoU32B32 | VMbcntHiU32B32) | Matrix(_) | InverseBallot | WriteLane => Variation::PerThread,
            PermuteLanes(_) | SwapLanes(_) | MoveLanes { .. } | PickLanes | Crossbar(_) | TransposingLoad(_) => {
                Variation::PerThread
            }
            Buffer { access, .. } if access.data_count() > 0 => Variation::PerThread,
            Cdna5(builtin) => builtin.variation(),
            // A lane takes its scale from one that the constant picks.
            Tuples(op) if op.picks_scale() => Variation::PerThread,
            Ballot | Comparison | FirstLane | ReadLane | Control(_) | State(_) | Scalar(_) => Variation::Never,
            Expanded(Expansion::Update(_) | Expansion::Shuffle) | OrderedAdd | SetInactive => Variation::PerThread,
            _ => Variation::WithOperands,
        }
    }

    /// The operands, counted from 0, that the instruction takes from SGPRs and that may well be divergent.
    pub fn descriptors(self, count: usize) -> SmallVec<[usize; 2]> {
        match (self, count) {
            (Self::Buffer { access, .. }, 4..) => smallvec![access.data_count(), count - 1 - access.trailing_count()],
            (Self::ScalarBufferLoad, 3) => smallvec![0],
            (Self::ToShared { .. }, 7..) => smallvec![0, count - 3],
            (Self::Image(op, _), 5..) if op.has(Traits::SAMPLES) => smallvec![count - 5, count - 4],
            (Self::Image(..), 3..) => smallvec![count - 3],
            _ => SmallVec::new(),
        }
    }
}

/// Where divergence starts and stops.
pub fn variation(module: &Module, function: &Function, value: Value) -> Variation {
    let per_thread_if = |holds: bool| if holds { Variation::PerThread } else { Variation::WithOperands };
    match function[value].op {
        Op::Param(index) => {
            let prototype = module.prototype(function.symbol);
            per_thread_if(!prototype.is_kernel() && !prototype.attributes.param(index as usize).has(Marker::InReg))
        }
        Op::AtomicRmw { .. } | Op::CmpXchg { .. } | Op::VaArg(_) => Variation::PerThread,
        // One private address names a different dword in each thread.
        Op::Load { ptr, .. } => {
            per_thread_if(matches!(function.ty(ptr).address_space(), Some(space::FLAT | space::PRIVATE)))
        }
        // What is in an SGPR is uniform, unless it is a mask.
        Op::Call { .. } if let Op::Asm(asm) = function[function.operands(value)[0]].op => {
            let outputs = module.asms[asm].constraints.split(',').filter(|constraint| constraint.starts_with('='));
            let is_scalar = outputs.map(Constraint::parse).all(|constraint| constraint.is_scalar());
            if is_scalar && function.ty(value) != Type::I1 { Variation::Never } else { Variation::PerThread }
        }
        Op::Call { .. } => Builtin::called_by(module, function, value).map_or(Variation::PerThread, Builtin::variation),
        _ => Variation::WithOperands,
    }
}

impl Subtarget {
    /// The same, with what is so only on some processors: on CDNA5, a flat address of the stack names its lane.
    pub(crate) fn variation(self, module: &Module, function: &Function, value: Value) -> Variation {
        match function[value].op {
            Op::Cast { op: CastOp::AddrSpaceCast, arg }
                if self.has(Features::GLOBAL_SCRATCH) && function.ty(arg).address_space() == Some(space::PRIVATE) =>
            {
                Variation::PerThread
            }
            _ => variation(module, function, value),
        }
    }
}
