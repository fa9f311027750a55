//! Soft clauses, where a page fault may be retried (XNACK).
//!
//! Memory instructions of one kind that follow each other form a clause, which is replayed from its start. So none of
//! them may write a register that any of them reads, unless it is alone. See "Scalar Memory Clauses" in the CDNA3
//! manual; LLVM holds vector memory to the same rule.

use super::{Conflict, Examined, Role, Use};
use crate::amdgcn::instruction::{Kind, Segment};
use crate::runtime::FaultKind;

/// How many earlier members an instruction is checked against, which is as far as LLVM looks back.
const REACH: usize = 5;

#[derive(Debug, Default)]
pub struct Clause {
    is_scalar: bool,
    /// The position and uses of each recent member.
    members: Vec<(u64, smallvec::SmallVec<[Use; 4]>)>,
}

impl Clause {
    #[inline]
    pub fn issue(&mut self, examined: &Examined, position: u64) -> Result<(), Conflict> {
        let is_scalar = match &examined.instruction.kind {
            Kind::ScalarLoad(_) => true,
            Kind::Transfer(transfer) if transfer.segment != Segment::Lds => false,
            _ => {
                self.members.clear();
                return Ok(());
            }
        };
        if std::mem::replace(&mut self.is_scalar, is_scalar) != is_scalar {
            self.members.clear();
        }
        if self.members.len() > REACH {
            self.members.remove(0);
        }
        let has_writes = self.uses().any(|it| it.role == Role::Write);
        self.members.push((position, examined.uses.iter().copied().collect()));
        let is_read =
            |written: &&Use| self.uses().any(|it| it.role != Role::Write && it.registers.overlaps(written.registers));
        match self.uses().filter(|it| has_writes && it.role == Role::Write).find(is_read) {
            Some(Use { registers, .. }) => {
                let message = format!(
                    "with XNACK the clause from {{}} may be replayed, but it overwrites its operand {registers}"
                );
                Err(Conflict { kind: FaultKind::Hazard, message, earlier: self.members[0].0 })
            }
            None => Ok(()),
        }
    }

    fn uses(&self) -> impl Iterator<Item = &Use> {
        self.members.iter().flat_map(|(_, uses)| uses)
    }
}
