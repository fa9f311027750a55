//! How long each kind of instruction takes, in cycles of the shader clock.
//!
//! The ALU's rates are from the ISA manuals and LLVM's scheduling models. Memory has one round figure for each kind.

use crate::amdgcn::instruction::{Control, Kind, Matrix, Segment, VectorOperation};
use crate::amdgcn::isa::matrix::Element;
use crate::amdgcn::isa::vector::Traits;
use crate::amdgcn::isa::{Isa, Type};
use crate::amdgcn::processor::Target;
use crate::float::Format;

/// The parts of a compute unit that work on one instruction at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Scalar,
    Vector,
    Transcendental,
    Matrix,
    Lds,
    Memory,
}

impl Unit {
    pub const COUNT: usize = 6;

    /// A port queues what it cannot start, so the wave goes on.
    pub fn is_port(self) -> bool {
        matches!(self, Self::Lds | Self::Memory)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// Until its unit can start another.
    pub busy: u64,
    /// Until its result can be used.
    pub latency: u64,
}

const fn pace(busy: u64, latency: u64) -> Pace {
    Pace { busy, latency }
}

#[derive(Debug)]
pub struct Speeds {
    /// A wave issues at most one instruction in this many cycles.
    issue: u64,
    /// The lanes that the vector paces are for. A wider wave takes more turns.
    lanes: usize,
    scalar: Pace,
    vector: Pace,
    /// 32-bit multiplies.
    slow: Pace,
    double: Pace,
    transcendental: Pace,
    /// Where transcendental instructions run, and where matrix instructions do.
    units: [Unit; 2],
    /// What a branch adds if it is taken.
    pub branch: u64,
}

pub const VEGA: Speeds = Speeds {
    issue: 4,
    lanes: 64,
    scalar: pace(4, 4),
    vector: pace(4, 4),
    slow: pace(16, 16),
    double: pace(16, 16),
    transcendental: pace(16, 16),
    units: [Unit::Vector, Unit::Matrix],
    branch: 16,
};

pub const CDNA: Speeds = Speeds { slow: pace(4, 4), double: pace(4, 4), ..VEGA };

pub const RDNA: Speeds = Speeds {
    issue: 1,
    lanes: 32,
    scalar: pace(1, 2),
    vector: pace(1, 5),
    slow: pace(4, 8),
    double: pace(16, 22),
    transcendental: pace(4, 10),
    units: [Unit::Transcendental, Unit::Vector],
    branch: 16,
};

/// LLVM's `GFX1250SpeedModel`, in which matrix instructions run beside the VALU.
pub const CDNA5: Speeds = Speeds { transcendental: pace(2, 7), units: [Unit::Transcendental, Unit::Matrix], ..RDNA };

const SCALAR_LOAD: u64 = 40;
/// The latency, and the bytes that pass in a cycle.
const LDS: [u64; 2] = [64, 128];
const MEMORY: [u64; 2] = [320, 64];

/// What one instruction costs.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// Until the wave can issue its next instruction.
    pub issue: u64,
    pub unit: Unit,
    pub pace: Pace,
    pub claim: Claim,
}

/// What it takes from the other waves of a compute unit.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    /// Waits, no-ops and branches take none.
    pub unit: Option<Unit>,
    pub pace: Pace,
    /// For an instruction that runs beside the VALU, how long it keeps that from issuing.
    pub vector_issue: u64,
    /// It cannot run beside an MFMA.
    pub awaits_matrix: bool,
}

impl Claim {
    /// What runs beside an MFMA is from the thread traces of gfx942 and gfx950 in llvm-project pull request 233721.
    fn new(kind: &Kind, unit: Unit, pace: Pace, target: Target) -> Claim {
        let issue = target.processor.speeds.issue;
        let mut claim = Claim { unit: Some(unit), pace, vector_issue: 0, awaits_matrix: false };
        match kind {
            Kind::Control(_) if unit == Unit::Scalar => claim.unit = None,
            Kind::Matrix(matrix) if unit == Unit::Matrix => {
                claim.vector_issue = (issue * vector_slots(matrix)).min(pace.busy);
            }
            Kind::Vector(_) if unit == Unit::Transcendental => claim.vector_issue = issue,
            Kind::Vector(operations) => {
                let opcode = operations[0].opcode;
                let is_packed_single = opcode.has(Traits::PACKED) && opcode.types[0].width() == 32;
                claim.awaits_matrix = is_packed_single || opcode.has(Traits::DOT);
            }
            // The CDNA4 whitepaper: LDS reads 256 bytes a cycle.
            Kind::Transfer(it) if unit == Unit::Lds && it.data.is_empty() && target.processor.isa == Isa::Gfx950 => {
                claim.pace.busy /= 2;
                claim.pace.latency -= claim.pace.busy;
            }
            _ => {}
        }
        claim
    }
}

/// How many of the VALU's issue slots an MFMA takes: one, and one for each 16 bytes of its wider multiplicand.
fn vector_slots(matrix: &Matrix) -> u64 {
    let [a, b, _] = &matrix.inputs;
    if matches!(a.element, Element::Float(Format::F32 | Format::F64)) {
        return matrix.passes;
    }
    let dwords = [a, b].map(|multiplicand| multiplicand.operand.registers().map_or(0, |span| span.count));
    1 + u64::from(dwords[0].max(dwords[1]) / 4)
}

impl Cost {
    pub fn new(kind: &Kind, target: Target) -> Cost {
        let speeds = target.processor.speeds;
        let memory = |unit, [latency, rate]: [u64; 2], bytes: usize| {
            let busy = (bytes.max(4) * target.wave_size) as u64 / rate;
            (unit, pace(busy, latency + busy))
        };
        let (unit, pace) = match kind {
            Kind::Control(Control::Hint) => (Unit::Scalar, pace(0, 0)),
            Kind::Control(Control::Cache(_)) => memory(Unit::Memory, MEMORY, 0),
            // Its size is in its descriptor, which a replay does not have.
            Kind::Tensor(_) => memory(Unit::Memory, MEMORY, 16),
            Kind::ScalarLoad(_) | Kind::Control(Control::ReadClock(_) | Control::BarrierState { .. }) => {
                (Unit::Scalar, pace(speeds.issue, SCALAR_LOAD))
            }
            Kind::Scalar(_) | Kind::Control(_) => (Unit::Scalar, speeds.scalar),
            Kind::Vector(operations) => {
                let (unit, Pace { busy, latency }) = speeds.of_vector(&operations[0]);
                let more = busy * (target.wave_size / speeds.lanes - 1) as u64;
                (unit, pace(busy + more, latency + more))
            }
            Kind::Matrix(matrix) => (speeds.units[1], pace(4 * matrix.passes, 4 * matrix.passes)),
            Kind::Permute(_) => memory(Unit::Lds, LDS, 4),
            Kind::Transfer(transfer) => {
                let (unit, figures) =
                    if transfer.segment == Segment::Lds { (Unit::Lds, LDS) } else { (Unit::Memory, MEMORY) };
                memory(unit, figures, transfer.action.size() * transfer.offsets.len())
            }
        };
        let issue = if let Kind::Control(Control::Hint) = kind { 0 } else { speeds.issue * kind.wait_states() };
        Cost { issue, unit, pace, claim: Claim::new(kind, unit, pace, target) }
    }
}

impl Speeds {
    fn of_vector(&self, VectorOperation { opcode, .. }: &VectorOperation) -> (Unit, Pace) {
        match (opcode.has(Traits::TRANSCENDENTAL), opcode.types.contains(&Type::F64)) {
            (true, false) => (self.units[0], self.transcendental),
            (true, true) => (Unit::Vector, pace(4 * self.double.busy, 4 * self.double.latency)),
            (false, true) => (Unit::Vector, self.double),
            (false, false) => (Unit::Vector, if opcode.has(Traits::SLOW) { self.slow } else { self.vector }),
        }
    }
}
