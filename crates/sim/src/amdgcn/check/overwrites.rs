//! RDNA1's hazards in which a write overtakes an earlier memory instruction's read, by their names in Mesa's
//! `README-ISA.md`. They last until a certain instruction comes between, however late.

use super::{Conflict, Examined, Role, Use};
use crate::amdgcn::instruction::{AluWait, Control, Counter, Kind, Segment};
use crate::amdgcn::registers::Span;
use crate::runtime::FaultKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Memory {
    Lds,
    Vector,
}

#[derive(Clone, Copy, Debug)]
struct Access {
    memory: Memory,
    position: u64,
    has_branch_followed: bool,
}

/// The SGPRs that may still be read, each with the position of its reader.
type Reads = Vec<(Span, u64)>;

#[derive(Debug, Default)]
pub struct Overwrites {
    by_vector_memory: Reads,
    by_scalar_memory: Reads,
    last_access: Option<Access>,
}

fn hazard(message: String, earlier: u64) -> Result<(), Conflict> {
    Err(Conflict { kind: FaultKind::Hazard, message, earlier })
}

fn check_writes(examined: &Examined, reads: &Reads, name: &str, remedy: &str) -> Result<(), Conflict> {
    // LLVM sees only the results that an instruction names, and so not the EXEC of `s_and_saveexec`.
    let saves_exec = examined.instruction.name.contains("saveexec");
    let is_named = |it: &&Use| it.role == Role::Write && !(saves_exec && it.registers.first == Span::EXEC);
    for written in examined.uses.iter().filter(is_named) {
        if let Some(&(span, reader)) = reads.iter().find(|&&(read, _)| read.overlaps(written.registers)) {
            return hazard(format!("{name}: after {{}}, this write of {span} needs {remedy} in between"), reader);
        }
    }
    Ok(())
}

fn note_reads(reads: &mut Reads, spans: impl Iterator<Item = Span>, position: u64) {
    for span in spans {
        reads.retain(|&(read, _)| read != span);
        reads.push((span, position));
    }
}

impl Overwrites {
    pub fn issue(&mut self, examined: &Examined, position: u64) -> Result<(), Conflict> {
        let read = examined.uses.iter().filter(|it| it.role != Role::Write).map(|it| it.registers);
        let read = read.filter(|span| span.is_scalar());
        let kind = &examined.instruction.kind;
        if matches!(kind, Kind::Scalar(_) | Kind::ScalarLoad(_)) {
            check_writes(examined, &self.by_vector_memory, "VMEMtoScalarWriteHazard", "a VALU instruction or a wait")?;
        }
        match kind {
            Kind::Scalar(_) => self.by_scalar_memory.clear(),
            Kind::ScalarLoad(_) => note_reads(&mut self.by_scalar_memory, read, position),
            Kind::Vector(_) | Kind::Matrix(_) => {
                check_writes(examined, &self.by_scalar_memory, "SMEMtoVectorWriteHazard", "a SALU instruction")?;
                self.by_vector_memory.clear();
            }
            Kind::Transfer(_) | Kind::Permute(_) => {
                note_reads(&mut self.by_vector_memory, read.chain([Span::new(Span::EXEC, 2)]), position);
                return self.access(kind, position);
            }
            // LLVM counts an invalidate as a vector access.
            Kind::Control(_) if examined.instruction.name.starts_with("buffer_") => self.last_access = None,
            Kind::Control(control) => self.control(*control),
            Kind::Tensor(_) => {}
        }
        Ok(())
    }

    fn control(&mut self, control: Control) {
        match control {
            Control::VectorNop => self.by_vector_memory.clear(),
            Control::WaitAlu(waits) if waits.contains(AluWait::MEMORY_SOURCES) => self.by_vector_memory.clear(),
            Control::Wait(counts) => {
                let empties = |counter: Counter| counts[counter as usize] == Some(0);
                if empties(Counter::Lds) {
                    self.by_scalar_memory.clear();
                }
                if empties(Counter::Lds) && empties(Counter::Load) {
                    self.by_vector_memory.clear();
                }
                self.last_access.take_if(|_| empties(Counter::Store));
            }
            Control::Branch { link: None, .. } => {
                if let Some(access) = &mut self.last_access {
                    access.has_branch_followed = true;
                }
            }
            Control::Branch { .. } | Control::GetHardware { .. } | Control::SetHardware { .. } => {
                self.by_scalar_memory.clear()
            }
            // LLVM follows none of these across a call.
            Control::Jump { .. } => *self = Self::default(),
            _ => {}
        }
    }

    fn access(&mut self, kind: &Kind, position: u64) -> Result<(), Conflict> {
        let memory = match kind {
            Kind::Transfer(transfer) if transfer.segment == Segment::Flat => return Ok(()),
            Kind::Transfer(transfer) if transfer.segment != Segment::Lds => Memory::Vector,
            _ => Memory::Lds,
        };
        match self.last_access.replace(Access { memory, position, has_branch_followed: false }) {
            Some(last) if last.has_branch_followed && last.memory != memory => hazard(
                "LdsBranchVmemWARHazard: after {} and a branch, this access needs `s_waitcnt_vscnt null, 0`".into(),
                last.position,
            ),
            _ => Ok(()),
        }
    }
}
