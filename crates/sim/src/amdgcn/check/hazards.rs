//! The dependencies that hardware does not interlock.
//!
//! Each [`Rule`] pairs a use of a register with a later use of it, and says what must come between. A wave keeps the
//! uses that are still too recent, so the rules hold along the path that it takes, through branches and calls.

use super::{Conflict, Examined, Role, Use};
use crate::amdgcn::instruction::{Control, Kind, Segment, VectorOperation};
use crate::amdgcn::isa::vector::{Across, Compute, Traits};
use crate::amdgcn::registers::Span;
use crate::runtime::FaultKind;

type Pattern = fn(&Kind, Use) -> bool;

#[derive(Debug)]
pub struct Rule {
    name: &'static str,
    first: Pattern,
    second: Pattern,
    gap: Gap,
}

/// What must come between the two instructions of a rule.
#[derive(Clone, Copy, Debug)]
enum Gap {
    /// Every instruction is one wait state, and `s_nop n` is `n + 1`.
    WaitStates(u64),
    /// The same, unless the second instruction has the first one's opcode and only accumulates onto its result.
    UnlessAccumulating(u64),
    /// Any vector ALU instruction.
    OneVector,
    /// Six ordinary vector instructions, two transcendental ones, or one that waits for the vector ALU to drain.
    TranscendentalLatency,
}

const fn rule(name: &'static str, first: Pattern, second: Pattern, gap: Gap) -> Rule {
    Rule { name, first, second, gap }
}

use Gap::*;

/// From "Manually Inserted Wait States" and "Dependency Resolution: Required NOPs" in the CDNA3 manual. The manual lets
/// a carry be read at once, but LLVM gives it two wait states like any other scalar, and so does this.
pub const CDNA3: &[Rule] = &[
    rule("s_setreg, then s_getreg or s_setreg", sets_hardware, |_, _| true, WaitStates(2)),
    rule("SALU writes M0, then s_movrel", scalar_writes, |_, it| it.role == Role::Index, WaitStates(1)),
    rule("VALU writes VCC or EXEC, then VALU reads VCCZ or EXECZ", writes_scalar, reads_flag, WaitStates(5)),
    rule("VALU writes SGPR, then it selects a lane", writes_scalar, selects_lane, WaitStates(4)),
    rule("VALU writes VCC, then v_div_fmas", writes_scalar, unscales_by_vcc, WaitStates(4)),
    rule("VALU writes SGPR, then VMEM reads it", writes_scalar, memory_reads, WaitStates(5)),
    rule("VALU writes SGPR, then VALU reads it", writes_scalar, reads, WaitStates(2)),
    rule("VALU writes EXEC, then DPP", writes_scalar, |kind, it| it.role == Role::Mask && is_dpp(kind), WaitStates(5)),
    rule("VALU writes EXEC, then v_readlane or v_writelane", writes_scalar, masks_named_lane, WaitStates(4)),
    rule(
        "VALU writes VGPR, then DPP reads it",
        writes_vector,
        |kind, it| reads(kind, it) && is_dpp(kind),
        WaitStates(2),
    ),
    rule("VALU writes VGPR, then v_readlane reads it", writes_vector, reads_named_lane, WaitStates(1)),
    rule("VALU writes part of a VGPR by SDWA or op_sel, then VALU uses it", writes_shifted, consumes, WaitStates(1)),
    rule("a transcendental result is read by ordinary VALU", writes_transcendental, reads_ordinarily, WaitStates(1)),
    rule("a store of over 64 bits, then VALU overwrites its data", stores_wide, writes_vector, WaitStates(2)),
    rule("a dot product's result is used", writes_dot, |_, it| it.role != Role::Mask, UnlessAccumulating(3)),
];

/// The RDNA3 manual lists none. These are the errata that both LLVM and Mesa work around, by their names there.
pub const RDNA3_WAVE32: &[Rule] = &[
    rule("a transcendental result is read (VALUTransUseHazard)", writes_transcendental, reads, TranscendentalLatency),
    rule("v_cmpx, then v_permlane (VcmpxPermlaneHazard)", writes_scalar, masks_permutation, OneVector),
];

fn operations(kind: &Kind) -> &[VectorOperation] {
    if let Kind::Vector(operations) = kind { operations } else { &[] }
}

fn is_vector(kind: &Kind) -> bool {
    matches!(kind, Kind::Vector(_))
}

fn has(kind: &Kind, traits: Traits) -> bool {
    operations(kind).iter().any(|operation| operation.opcode.has(traits))
}

fn is_dpp(kind: &Kind) -> bool {
    operations(kind).iter().any(|operation| operation.shuffle.is_some())
}

fn across(kind: &Kind) -> Option<Across> {
    if let Compute::Across(across) = operations(kind).first()?.opcode.compute { Some(across) } else { None }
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

fn writes_transcendental(kind: &Kind, it: Use) -> bool {
    writes_vector(kind, it) && has(kind, Traits::TRANSCENDENTAL)
}

fn writes_dot(kind: &Kind, it: Use) -> bool {
    writes_vector(kind, it) && has(kind, Traits::DOT)
}

fn writes_shifted(kind: &Kind, it: Use) -> bool {
    let is_shifted = |operation: &VectorOperation| operation.destination.is_some_and(|it| it.field.low != 0);
    writes_vector(kind, it) && matches!(operations(kind), [only] if is_shifted(only))
}

fn stores_wide(kind: &Kind, it: Use) -> bool {
    let Kind::Transfer(transfer) = kind else { return false };
    let registers: u16 = transfer.data.iter().map(|span| span.count).sum();
    it.role == Role::Data && transfer.segment != Segment::Lds && registers > 2
}

fn reads(kind: &Kind, it: Use) -> bool {
    is_vector(kind) && it.role == Role::Read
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
    it.role == Role::Mask && matches!(across(kind), Some(Across::Permute { .. }))
}

/// How far a wave has come, in each of the units that gaps are measured in.
#[derive(Clone, Copy, Debug, Default)]
struct Clock {
    wait_states: u64,
    ordinary: u64,
    transcendental: u64,
    drains: u64,
}

impl Clock {
    fn advance(&mut self, kind: &Kind) {
        self.wait_states += if let Kind::Control(Control::Idle(states)) = kind { u64::from(*states) } else { 1 };
        match kind {
            Kind::Vector(_) if has(kind, Traits::TRANSCENDENTAL) => self.transcendental += 1,
            Kind::Vector(_) => self.ordinary += 1,
            Kind::Transfer(_) | Kind::Permute(_) | Kind::Control(Control::DrainVectorAlu) => self.drains += 1,
            _ => {}
        }
    }
}

impl Gap {
    fn has_passed(self, then: &Clock, now: &Clock) -> bool {
        let (ordinary, transcendental) = (now.ordinary - then.ordinary, now.transcendental - then.transcendental);
        match self {
            WaitStates(states) | UnlessAccumulating(states) => now.wait_states - then.wait_states >= states,
            OneVector => ordinary + transcendental > 0,
            TranscendentalLatency => ordinary >= 6 || transcendental >= 2 || now.drains > then.drains,
        }
    }

    fn describe(self, then: &Clock, now: &Clock) -> String {
        match self {
            WaitStates(states) | UnlessAccumulating(states) => {
                format!("{states} wait states, and has {}", now.wait_states - then.wait_states)
            }
            OneVector => "another VALU instruction in between".into(),
            TranscendentalLatency => "`s_waitcnt_depctr` with `va_vdst(0)`, or 6 VALU instructions in between".into(),
        }
    }
}

/// The rules that an instruction can be the first or the second of: their indices, each with the registers at stake.
#[derive(Clone, Debug)]
pub struct Exposure {
    first_of: Vec<(usize, Span)>,
    second_of: Vec<(usize, Span)>,
}

impl Exposure {
    pub fn new(rules: &[Rule], kind: &Kind, uses: &[Use]) -> Exposure {
        let matches = |pattern: fn(&Rule) -> Pattern| {
            let pairs = rules.iter().enumerate().flat_map(|rule| uses.iter().map(move |&it| (rule, it)));
            pairs
                .filter(|&((_, rule), it)| pattern(rule)(kind, it))
                .map(|((index, _), it)| (index, it.registers))
                .collect()
        };
        Exposure { first_of: matches(|rule| rule.first), second_of: matches(|rule| rule.second) }
    }
}

/// The first half of a rule, whose gap has not yet passed.
#[derive(Debug)]
struct Open {
    rule: usize,
    registers: Span,
    since: Clock,
    position: u64,
    /// The name in its opcode's row, if it is a vector instruction.
    opcode: Option<&'static str>,
}

impl Open {
    fn is_accumulated_by(&self, kind: &Kind) -> bool {
        let [operation] = operations(kind) else { return false };
        let mut factors = operation.sources.iter().take(2).filter_map(|source| source.operand.registers());
        opcode_of(kind) == self.opcode && !factors.any(|factor| factor.overlaps(self.registers))
    }
}

fn opcode_of(kind: &Kind) -> Option<&'static str> {
    operations(kind).first().map(|operation| operation.opcode.key.names)
}

#[derive(Debug, Default)]
pub struct Hazards {
    open: Vec<Open>,
    clock: Clock,
}

impl Hazards {
    /// Checks the instruction at `position` against those just before it, and then records it.
    #[inline]
    pub fn issue(&mut self, examined: &Examined, position: u64, rules: &[Rule]) -> Result<(), Conflict> {
        let (kind, Exposure { first_of, second_of }) = (&examined.instruction.kind, &examined.exposure);
        for open in &self.open {
            let Rule { name, gap, .. } = &rules[open.rule];
            if second_of.iter().any(|&(rule, registers)| rule == open.rule && registers.overlaps(open.registers))
                && !(matches!(gap, UnlessAccumulating(_)) && open.is_accumulated_by(kind))
            {
                let needs = gap.describe(&open.since, &self.clock);
                let message = format!("{name}: after {{}}, this use of {} needs {needs}", open.registers);
                return Err(Conflict { kind: FaultKind::Hazard, message, earlier: open.position });
            }
        }
        self.clock.advance(kind);
        let (since, opcode) = (self.clock, opcode_of(kind));
        self.open.retain(|open| !rules[open.rule].gap.has_passed(&open.since, &since));
        self.open.extend(first_of.iter().map(|&(rule, registers)| Open { rule, registers, since, position, opcode }));
        Ok(())
    }
}
