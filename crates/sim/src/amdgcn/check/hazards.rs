//! Holds a wave to its processor's [rules](super::rules).
//!
//! A wave keeps the uses of registers that are still too recent, so the rules hold along the path that it takes,
//! through branches and calls.

use super::rules::Gap::{self, *};
use super::rules::{Pattern, Rule, has};
use super::{Conflict, Examined, Use};
use crate::amdgcn::instruction::{AluWait, Control, Kind};
use crate::amdgcn::isa::vector::Traits;
use crate::amdgcn::registers::Span;
use crate::runtime::FaultKind;

/// How far a wave has come, in each of the units that gaps are measured in.
#[derive(Clone, Copy, Debug, Default)]
struct Clock {
    wait_states: u64,
    ordinary: u64,
    transcendental: u64,
    nops: u64,
    drains: u64,
}

impl Clock {
    fn advance(&mut self, kind: &Kind) {
        self.wait_states += kind.wait_states();
        match kind {
            Kind::Vector(_) if has(kind, Traits::TRANSCENDENTAL) => self.transcendental += 1,
            Kind::Vector(_) | Kind::Matrix(_) => self.ordinary += 1,
            Kind::Control(Control::VectorNop) => self.nops += 1,
            Kind::Control(Control::WaitAlu(waits)) => self.drains += u64::from(waits.contains(AluWait::VECTOR_RESULTS)),
            Kind::Transfer(_) | Kind::Permute(_) => self.drains += 1,
            _ => {}
        }
    }
}

impl Gap {
    fn has_passed(self, then: &Clock, now: &Clock) -> bool {
        let ordinary = now.ordinary - then.ordinary;
        let transcendental = now.transcendental - then.transcendental;
        match self {
            WaitStates(states) | UnlessAccumulating(states) => now.wait_states - then.wait_states >= states,
            OneVector => ordinary + transcendental > 0,
            VectorsOrNops(count) => ordinary + transcendental + (now.nops - then.nops) >= count,
            TranscendentalLatency => {
                ordinary + transcendental + (now.nops - then.nops) >= 6
                    || transcendental >= 2
                    || now.drains > then.drains
            }
        }
    }

    fn describe(self, then: &Clock, now: &Clock) -> String {
        match self {
            WaitStates(states) | UnlessAccumulating(states) => {
                format!("{states} wait states, and has {}", now.wait_states - then.wait_states)
            }
            OneVector | VectorsOrNops(1) => "another VALU instruction in between".into(),
            VectorsOrNops(count) => format!("{count} VALU instructions in between"),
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
        let [operation] = kind.operations() else { return false };
        let mut multiplicands = operation.sources.iter().take(2).filter_map(|source| source.operand.registers());
        opcode_of(kind) == self.opcode && !multiplicands.any(|multiplicand| multiplicand.overlaps(self.registers))
    }
}

fn opcode_of(kind: &Kind) -> Option<&'static str> {
    kind.operations().first().map(|operation| operation.opcode.key.names)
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
        let kind = &examined.instruction.kind;
        let Exposure { first_of, second_of } = &examined.exposure;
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
        let since = self.clock;
        let opcode = opcode_of(kind);
        self.open.retain(|open| !rules[open.rule].gap.has_passed(&open.since, &since));
        self.open.extend(first_of.iter().map(|&(rule, registers)| Open { rule, registers, since, position, opcode }));
        Ok(())
    }
}
