//! The dependencies that each processor does not interlock.
//!
//! Each [`Rule`] pairs a use of a register with a later use of it, and says what must come between. Those of gfx9 are
//! from "Manually Inserted Wait States" and "Dependency Resolution" in its manuals. RDNA's manuals list few: the rest
//! are errata that both LLVM and Mesa work around, by their names there.

use super::{Role, Use};
use crate::amdgcn::instruction::{Kind, Operand, Segment, VectorOperation};
use crate::amdgcn::isa::vector::{Across, Compute, Traits};
use crate::amdgcn::registers::Span;

pub(super) type Pattern = fn(&Kind, Use) -> bool;

#[derive(Debug)]
pub struct Rule {
    pub(super) name: &'static str,
    pub(super) first: Pattern,
    pub(super) second: Pattern,
    pub(super) gap: Gap,
}

/// What must come between the two instructions of a rule.
#[derive(Clone, Copy, Debug)]
pub(super) enum Gap {
    WaitStates(u64),
    /// The same, unless the second instruction has the first one's opcode and only accumulates onto its result.
    UnlessAccumulating(u64),
    /// Any VALU instruction that does something.
    OneVector,
    /// So many of those, or of `v_nop`.
    VectorsOrNops(u64),
    /// Six vector instructions, two transcendental ones, or one that waits for the VALU to drain.
    TranscendentalLatency,
}

const fn rule(name: &'static str, first: Pattern, second: Pattern, gap: Gap) -> Rule {
    Rule { name, first, second, gap }
}

use Gap::*;

/// Each processor has a run of these.
const GFX9: &[Rule] = &[
    // Only gfx908.
    rule("VALU writes VGPR, then MFMA or v_accvgpr_write reads it", writes_vgpr, feeds_matrix_unit, WaitStates(2)),
    rule("v_accvgpr_write, then MFMA reads it", writes_vector, multiplies, WaitStates(1)),
    rule("v_accvgpr_read, then memory reads its result", writes_from_agpr, is_memory_operand, WaitStates(2)),
    // All.
    rule("a store of over 64 bits, then VALU overwrites its data", stores_wide, writes_vector, WaitStates(1)),
    rule("s_setreg, then s_getreg or s_setreg", sets_hardware, |_, _| true, WaitStates(2)),
    rule(
        "SALU writes M0, then s_movrel or a load to LDS",
        scalar_writes,
        |_, it| it.role == Role::Index,
        WaitStates(1),
    ),
    rule("VALU writes VCC or EXEC, then VALU reads VCCZ or EXECZ", writes_scalar, reads_flag, WaitStates(5)),
    rule("VALU writes SGPR, then it selects a lane", writes_scalar, selects_lane, WaitStates(4)),
    rule("VALU writes VCC, then v_div_fmas", writes_scalar, unscales_by_vcc, WaitStates(4)),
    rule("VALU writes SGPR, then VMEM reads it", writes_scalar, memory_reads, WaitStates(5)),
    rule("VALU writes EXEC, then DPP", writes_scalar, |kind, it| it.role == Role::Mask && is_dpp(kind), WaitStates(5)),
    rule(
        "VALU writes VGPR, then DPP reads it",
        writes_vector,
        |kind, it| reads(kind, it) && is_dpp(kind),
        WaitStates(2),
    ),
    // From gfx90a on.
    rule("a dot product's result is used", writes_dot, |_, it| it.role != Role::Mask, UnlessAccumulating(3)),
    rule("VALU writes VGPR, then MFMA reads it", writes_vector, multiplies, WaitStates(2)),
    rule("VALU writes EXEC, then MFMA", writes_scalar, multiplies, WaitStates(4)),
    // From gfx942 on. The manual lets a carry be read at once, but LLVM treats it like any other scalar.
    rule("VALU writes SGPR, then VALU reads it", writes_scalar, reads, WaitStates(2)),
    rule("VALU writes EXEC, then v_readlane or v_writelane", writes_scalar, masks_named_lane, WaitStates(4)),
    rule("VALU writes VGPR, then v_readlane reads it", writes_vector, reads_named_lane, WaitStates(1)),
    rule("VALU writes VGPR, then v_permlane swaps it", writes_vector, exchanges, WaitStates(2)),
    rule("VALU writes part of a VGPR by SDWA or op_sel, then VALU uses it", writes_shifted, consumes, WaitStates(1)),
    rule("a transcendental result is read by ordinary VALU", writes_transcendental, reads_ordinarily, WaitStates(1)),
    rule("a store of over 64 bits, then VALU overwrites its data", stores_wide, writes_vector, WaitStates(2)),
];

pub const GFX900: &[Rule] = GFX908.split_at(3).1;
pub const GFX908: &[Rule] = GFX9.split_at(12).0;
pub const GFX90A: &[Rule] = GFX9.split_at(15).0.split_at(3).1;
pub const GFX942: &[Rule] = GFX9.split_at(4).1;

pub const GFX1100: &[Rule] = &[
    rule("a transcendental result is read (VALUTransUseHazard)", writes_transcendental, reads, TranscendentalLatency),
    rule("v_cmpx, then v_permlane (VcmpxPermlaneHazard)", writes_scalar, masks_permutation, OneVector),
    rule("a WMMA's result is a multiplicand of the next", writes_product, reads_multiplicand, VectorsOrNops(1)),
];

pub const GFX1150: &[Rule] = GFX1100.split_at(1).1;
pub const GFX1010: &[Rule] = GFX1150.split_at(1).0;

/// CDNA5 ISA, "Specific Dependency Cases". The numbers of its "Requirements for WMMA data hazards" are as LLVM's
/// `checkWMMACoexecutionHazards` has them.
pub const GFX1250: &[Rule] = &[
    rule("v_cmpx, then v_permlane (VcmpxPermlaneHazard)", writes_scalar, masks_permutation, OneVector),
    rule("a transcendental result is read by ordinary VALU", writes_transcendental, reads_ordinarily, VectorsOrNops(1)),
    rule("VALU overwrites a transcendental's source", feeds_transcendental, writes_beside, VectorsOrNops(1)),
    rule(MULTIPLICAND, writes_product, reads_multiplicand, VectorsOrNops(1)),
    rule(MULTIPLICAND, leaves::<1, true>, reads_multiplicand, VectorsOrNops(2)),
    rule(MULTIPLICAND, leaves::<2, true>, reads_multiplicand, VectorsOrNops(3)),
    rule(MULTIPLICAND, leaves::<4, true>, reads_multiplicand, VectorsOrNops(5)),
    rule(MULTIPLICAND, leaves::<8, true>, reads_multiplicand, VectorsOrNops(9)),
    rule(RESULT, leaves::<1, true>, uses_beside, VectorsOrNops(1)),
    rule(RESULT, leaves::<2, true>, uses_beside, VectorsOrNops(2)),
    rule(RESULT, leaves::<4, true>, uses_beside, VectorsOrNops(4)),
    rule(RESULT, leaves::<8, true>, uses_beside, VectorsOrNops(8)),
    rule(OVERWRITE, leaves::<1, false>, writes_vector, VectorsOrNops(1)),
    rule(OVERWRITE, leaves::<2, false>, writes_vector, VectorsOrNops(2)),
    rule(OVERWRITE, leaves::<4, false>, writes_vector, VectorsOrNops(4)),
    rule(OVERWRITE, leaves::<8, false>, writes_vector, VectorsOrNops(8)),
];

const MULTIPLICAND: &str = "a WMMA's result is a multiplicand of a later one";
const RESULT: &str = "VALU uses the result of a WMMA that is still running";
const OVERWRITE: &str = "VALU overwrites a multiplicand of a WMMA that is still running";

/// The result or a multiplicand of a WMMA beside which so many vector instructions can run. One on `f32`s runs alone.
fn leaves<const SLOTS: u64, const IS_RESULT: bool>(kind: &Kind, it: Use) -> bool {
    let Kind::Matrix(matrix) = kind else { return false };
    let opcode = matrix.layout.opcode;
    let slots = if opcode.is_sparse || matrix.passes == 1 { matrix.passes } else { 2 * matrix.passes };
    slots == SLOTS
        && opcode.multiplicands[0].width() < 32
        && it.role == if IS_RESULT { Role::Write } else { Role::Read }
}

fn feeds_transcendental(kind: &Kind, it: Use) -> bool {
    reads(kind, it) && it.registers.is_vector() && has(kind, Traits::TRANSCENDENTAL)
}

fn writes_beside(kind: &Kind, it: Use) -> bool {
    writes_vector(kind, it) && !has(kind, Traits::TRANSCENDENTAL)
}

fn uses_beside(kind: &Kind, it: Use) -> bool {
    is_vector(kind) && matches!(it.role, Role::Read | Role::Write)
}

fn is_vector(kind: &Kind) -> bool {
    matches!(kind, Kind::Vector(_))
}

pub(super) fn has(kind: &Kind, traits: Traits) -> bool {
    kind.operations().iter().any(|operation| operation.opcode.has(traits))
}

fn is_dpp(kind: &Kind) -> bool {
    kind.operations().iter().any(|operation| operation.shuffle.is_some())
}

fn across(kind: &Kind) -> Option<Across> {
    if let Compute::Across(across) = kind.operations().first()?.opcode.compute { Some(across) } else { None }
}

fn sets_hardware(_: &Kind, it: Use) -> bool {
    it.role == Role::Write && !it.registers.is_scalar() && !it.registers.is_vector()
}

fn scalar_writes(kind: &Kind, it: Use) -> bool {
    matches!(kind, Kind::Scalar(_)) && it.role == Role::Write && it.registers.first == Span::M0
}

fn writes_scalar(kind: &Kind, it: Use) -> bool {
    is_vector(kind) && it.role == Role::Write && it.registers.is_scalar()
}

fn writes_vector(kind: &Kind, it: Use) -> bool {
    is_vector(kind) && it.role == Role::Write && it.registers.is_vector()
}

fn writes_vgpr(kind: &Kind, it: Use) -> bool {
    writes_vector(kind, it) && it.registers.first < Span::ACCUMULATOR
}

fn writes_from_agpr(kind: &Kind, it: Use) -> bool {
    writes_vector(kind, it) && has(kind, Traits::FROM_ACCUMULATOR)
}

fn feeds_matrix_unit(kind: &Kind, it: Use) -> bool {
    multiplies(kind, it) || reads(kind, it) && has(kind, Traits::TO_ACCUMULATOR)
}

fn is_memory_operand(kind: &Kind, it: Use) -> bool {
    matches!(kind, Kind::Transfer(_)) && it.role != Role::Write
}

fn writes_transcendental(kind: &Kind, it: Use) -> bool {
    writes_vector(kind, it) && has(kind, Traits::TRANSCENDENTAL)
}

fn writes_dot(kind: &Kind, it: Use) -> bool {
    writes_vector(kind, it) && has(kind, Traits::DOT)
}

fn writes_shifted(kind: &Kind, it: Use) -> bool {
    let is_shifted = |operation: &VectorOperation| operation.destination.is_some_and(|it| it.field.low != 0);
    writes_vector(kind, it) && matches!(kind.operations(), [only] if is_shifted(only))
}

fn stores_wide(kind: &Kind, it: Use) -> bool {
    let Kind::Transfer(transfer) = kind else { return false };
    let registers: u16 = transfer.data.iter().map(|span| span.count).sum();
    let is_exposed = match transfer.segment {
        Segment::Lds => false,
        // Reading a scalar offset gives a buffer store the time that it needs.
        Segment::Buffer(address) => !matches!(address.displacement, Operand::Registers(_)),
        _ => true,
    };
    it.role == Role::Data && is_exposed && registers > 2
}

fn reads(kind: &Kind, it: Use) -> bool {
    matches!(kind, Kind::Vector(_) | Kind::Matrix(_)) && matches!(it.role, Role::Read | Role::Addend)
}

fn consumes(kind: &Kind, it: Use) -> bool {
    reads(kind, it) || it.role == Role::Merge
}

fn reads_ordinarily(kind: &Kind, it: Use) -> bool {
    reads(kind, it) && !has(kind, Traits::TRANSCENDENTAL)
}

fn reads_flag(kind: &Kind, it: Use) -> bool {
    is_vector(kind) && it.role == Role::Flag
}

fn selects_lane(_: &Kind, it: Use) -> bool {
    it.role == Role::LaneNumber
}

fn unscales_by_vcc(kind: &Kind, it: Use) -> bool {
    reads(kind, it) && it.registers.first == Span::VCC && has(kind, Traits::READS_VCC)
}

fn memory_reads(kind: &Kind, it: Use) -> bool {
    matches!(kind, Kind::Transfer(_)) && it.role == Role::Read
}

fn reads_named_lane(kind: &Kind, it: Use) -> bool {
    reads(kind, it) && across(kind).is_some()
}

fn masks_named_lane(kind: &Kind, it: Use) -> bool {
    it.role == Role::Mask && across(kind).is_some()
}

fn masks_permutation(kind: &Kind, it: Use) -> bool {
    it.role == Role::Mask
        && matches!(
            across(kind),
            Some(Across::Permute { .. } | Across::PermuteEach { .. } | Across::OtherHalf | Across::InGroups(_))
        )
}

fn exchanges(kind: &Kind, it: Use) -> bool {
    reads(kind, it) && matches!(across(kind), Some(Across::Exchange(_)))
}

fn multiplies(kind: &Kind, it: Use) -> bool {
    matches!(kind, Kind::Matrix(_)) && it.role != Role::Write
}

fn writes_product(kind: &Kind, it: Use) -> bool {
    matches!(kind, Kind::Matrix(_)) && it.role == Role::Write
}

fn reads_multiplicand(kind: &Kind, it: Use) -> bool {
    matches!(kind, Kind::Matrix(_)) && it.role == Role::Read
}
