//! RDNA's errata that take three instructions to provoke, by the names that LLVM and Mesa give them.
//!
//! No manual describes them. Where the two compilers differ, a sequence fails only if both would mend it.

use super::{Conflict, Examined, Role};
use crate::amdgcn::instruction::{AluWait, Control, Kind, Operand, Segment};
use crate::amdgcn::processor::{Features, Target};
use crate::amdgcn::registers::Span;
use crate::runtime::FaultKind;

/// A bit for each SGPR.
type Scalars = u128;

const VCC: Scalars = 3 << Span::VCC;
/// The numbered registers and `vcc`.
const TRACKED: Scalars = (1 << (Span::VCC + 2)) - 1;
const EVEN: Scalars = Scalars::MAX / 3;

/// After this many scalar instructions, Mesa takes an earlier one's result to have landed.
const SCALAR_PIPELINE: u64 = 11;

/// What an instruction does with SGPRs.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScalarUses {
    reads: Scalars,
    writes: Scalars,
    /// Those of `reads` that are a carry or a choice.
    masks: Scalars,
    has_literal: bool,
}

fn bits(span: Span) -> Scalars {
    if span.is_scalar() { ((1 << span.count) - 1) << span.first } else { 0 }
}

impl ScalarUses {
    pub fn new(kind: &Kind, uses: &[super::Use]) -> ScalarUses {
        let with = |wanted: fn(Role) -> bool| {
            uses.iter().filter(|it| wanted(it.role)).fold(0, |all, it| all | bits(it.registers))
        };
        let masks = kind.operations().iter().filter_map(|operation| operation.mask_in?.registers());
        let mut sources = kind.operations().iter().flat_map(|operation| &operation.sources);
        ScalarUses {
            reads: with(|role| matches!(role, Role::Read | Role::LaneNumber)) & TRACKED,
            writes: with(|role| role == Role::Write),
            masks: masks.fold(0, |all, span| all | bits(span)) & TRACKED,
            has_literal: sources.any(|source| matches!(source.operand, Operand::Literal(_))),
        }
    }
}

/// A write of SGPRs that the next reader may not see.
#[derive(Debug)]
struct Stale {
    registers: Scalars,
    remedy: AluWait,
    /// The wave's scalar instructions so far, when it was issued.
    since: u64,
    position: u64,
}

/// A recent result of the VALU.
#[derive(Debug)]
struct Forwarded {
    registers: Span,
    /// The vector instructions since.
    age: u32,
    /// How often the SALU had written `exec` by then.
    masks: u64,
    position: u64,
}

#[derive(Debug, Default)]
pub struct Forwarding {
    /// The registers that the VALU may have a copy of.
    copied: Scalars,
    stale: Vec<Stale>,
    scalar_instructions: u64,
    /// The latest first.
    forwarded: Vec<Forwarded>,
    masks: u64,
}

impl Forwarding {
    #[inline]
    pub fn issue(&mut self, examined: &Examined, position: u64, target: Target) -> Result<(), Conflict> {
        if let Kind::Control(Control::WaitAlu(waits)) = examined.instruction.kind {
            self.stale.retain(|stale| !waits.contains(stale.remedy));
            self.forwarded.retain(|_| !waits.contains(AluWait::VECTOR_RESULTS));
            Ok(())
        } else if target.processor.has(Features::CACHES_SCALARS) {
            self.read_scalar(examined, position)
        } else if target.processor.has(Features::FORWARDS_HALVES) && target.wave_size == 64 {
            self.write_mask(examined, position)?;
            self.forward_partly(examined, position)
        } else {
            Ok(())
        }
    }

    fn make_stale(&mut self, registers: Scalars, remedy: AluWait, position: u64) {
        if registers != 0 {
            self.stale.retain(|older| (older.registers, older.remedy) != (registers, remedy));
            self.stale.push(Stale { registers, remedy, since: self.scalar_instructions, position });
        }
    }

    fn check_reads(&self, reads: Scalars, erratum: &str) -> Result<(), Conflict> {
        let Some(stale) = self.stale.iter().find(|stale| stale.registers & reads != 0) else { return Ok(()) };
        let register = Span::new((stale.registers & reads).trailing_zeros() as u16, 1);
        let message =
            format!("{erratum}: after {{}}, this use of {register} needs a wait for `{}`", stale.remedy.field());
        Err(Conflict { kind: FaultKind::Hazard, message, earlier: stale.position })
    }

    /// Once the VALU has read either register of a pair, it may miss any later write of them.
    fn read_scalar(&mut self, examined: &Examined, position: u64) -> Result<(), Conflict> {
        let ScalarUses { reads, writes, .. } = examined.scalars;
        match &examined.instruction.kind {
            Kind::Vector(_) => {
                self.check_reads(reads, "VALUReadSGPRHazard")?;
                let pairs = (reads | reads >> 1) & EVEN;
                self.copied |= pairs | pairs << 1;
                self.make_stale(writes & self.copied & VCC, AluWait::VCC_FROM_VECTOR, position);
                self.make_stale(writes & self.copied & !VCC, AluWait::SCALARS_FROM_VECTOR, position);
            }
            Kind::Scalar(_) => {
                // The SALU itself waits for what the VALU writes.
                self.scalar_instructions += 1;
                let now = self.scalar_instructions;
                self.stale.retain(|stale| match stale.remedy {
                    AluWait::SCALARS_FROM_VECTOR => reads & !VCC == 0,
                    AluWait::VCC_FROM_VECTOR => (reads | writes) & VCC == 0,
                    _ => now - stale.since < SCALAR_PIPELINE,
                });
                self.make_stale(writes & self.copied, AluWait::SCALARS_FROM_SCALAR, position);
            }
            Kind::Transfer(transfer) if transfer.segment == Segment::Lds => {}
            Kind::Transfer(_) | Kind::ScalarLoad(_) => self.stale.clear(),
            _ => {}
        }
        Ok(())
    }

    /// The VALU keeps a lane mask until it reads another scalar, and misses the SALU's writes of it.
    fn write_mask(&mut self, examined: &Examined, position: u64) -> Result<(), Conflict> {
        const ERRATUM: &str = "VALUMaskWriteHazard";
        let ScalarUses { reads, writes, masks, has_literal } = examined.scalars;
        match examined.instruction.kind {
            Kind::Vector(_) => {
                self.check_reads(reads, ERRATUM)?;
                if reads != 0 || has_literal {
                    self.copied = masks;
                }
            }
            Kind::Scalar(_) => {
                self.check_reads(reads, ERRATUM)?;
                self.make_stale(writes & self.copied, AluWait::SCALARS_FROM_SCALAR, position);
                self.copied &= !writes;
            }
            _ => {}
        }
        Ok(())
    }

    /// An instruction must not read two fresh results if the SALU wrote `exec` between them.
    fn forward_partly(&mut self, examined: &Examined, position: u64) -> Result<(), Conflict> {
        /// The most vector instructions after the later result, and between the two, that leave the hazard.
        const AFTER: u32 = 4;
        const BETWEEN: u32 = 2;
        let vectors = |role| examined.uses.iter().filter(move |it| it.role == role && it.registers.is_vector());
        match examined.instruction.kind {
            Kind::Scalar(_) => self.masks += u64::from(examined.scalars.writes >> Span::EXEC != 0),
            Kind::Transfer(_) | Kind::Permute(_) => self.forwarded.clear(),
            Kind::Vector(_) => {
                let latest = |source: Span| self.forwarded.iter().find(|it| it.registers.overlaps(source));
                let sources = || vectors(Role::Read).filter_map(|it| latest(it.registers));
                if let Some(later) = sources().min_by_key(|it| it.age).filter(|it| it.age <= AFTER)
                    && let Some(earlier) =
                        sources().find(|it| it.masks < later.masks && it.age <= later.age + BETWEEN + 1)
                {
                    let message = format!(
                        "VALUPartialForwardingHazard: `exec` changed between {{}} and the write of {}, \
                         so reading both needs a wait for `va_vdst(0)`",
                        later.registers
                    );
                    return Err(Conflict { kind: FaultKind::Hazard, message, earlier: earlier.position });
                }
                for it in &mut self.forwarded {
                    it.age += 1;
                }
                self.forwarded.retain(|it| it.age <= AFTER + BETWEEN + 1);
                let results = vectors(Role::Write).map(|it| Forwarded {
                    registers: it.registers,
                    age: 0,
                    masks: self.masks,
                    position,
                });
                self.forwarded.splice(..0, results);
            }
            _ => {}
        }
        Ok(())
    }
}
