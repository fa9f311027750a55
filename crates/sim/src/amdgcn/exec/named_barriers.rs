//! gfx1250's named barriers (CDNA5 ISA, "Named Barriers", and the pseudocode of `S_BARRIER_*`).
//!
//! One completes when it has had as many signals as it has members, whoever sent them. It then tells the waves that have
//! joined it.

use crate::amdgcn::instruction::NamedBarrier;
use crate::bits::field;
use crate::runtime::{FaultKind, Sanitizer};

#[derive(Clone, Copy, Default)]
struct Counts {
    members: u64,
    signals: u64,
}

#[derive(Clone, Copy, Default)]
struct Member {
    /// Zero is no barrier.
    joined: usize,
    is_complete: bool,
}

#[derive(Default)]
pub struct NamedBarriers {
    /// Barrier 1 is the first.
    barriers: Vec<Counts>,
    waves: Vec<Member>,
}

impl NamedBarriers {
    pub fn new(count: usize, waves: usize) -> Self {
        NamedBarriers { barriers: vec![Counts::default(); count], waves: vec![Member::default(); waves] }
    }

    /// Hardware would ignore a barrier that the descriptor does not ask for, and the waves would run ahead.
    fn number(&self, operand: u64) -> Result<usize, FaultKind> {
        let number = field(operand, 0, 5) as usize;
        match self.barriers.len() {
            count if number > count => {
                Err(FaultKind::Undefined(format!("barrier {number} is used, but the descriptor has {count}")))
            }
            _ => Ok(number),
        }
    }

    /// Does anything but wait, and returns the new `scc` if there is one.
    pub fn apply(
        &mut self,
        wave: usize,
        action: NamedBarrier,
        operand: u64,
        sanitizer: Option<&mut Sanitizer>,
    ) -> Result<Option<bool>, FaultKind> {
        let number = if action == NamedBarrier::Leave { self.waves[wave].joined } else { self.number(operand)? };
        if matches!(action, NamedBarrier::Join | NamedBarrier::Leave) {
            self.waves[wave].joined = if action == NamedBarrier::Join { number } else { 0 };
        }
        let Some(counts) = number.checked_sub(1).map(|index| &mut self.barriers[index]) else { return Ok(None) };
        if let members @ 1.. = field(operand, 16, 7)
            && action != NamedBarrier::Join
        {
            counts.members = members;
        }
        let scc = match action {
            NamedBarrier::Join | NamedBarrier::Wait => return Ok(None),
            NamedBarrier::Initialize => {
                counts.signals = 0;
                return Ok(None);
            }
            _ if counts.members == 0 => return Err(FaultKind::Undefined(format!("barrier {number} has no members"))),
            NamedBarrier::Leave => {
                counts.members -= 1;
                Some(counts.members == 0)
            }
            NamedBarrier::Signal { asks_if_first } => {
                counts.signals += 1;
                asks_if_first.then_some(counts.signals == 1)
            }
        };
        let is_complete = counts.signals > 0 && counts.signals >= counts.members;
        let mut released = 0;
        if is_complete {
            counts.signals = 0;
            for (index, member) in self.waves.iter_mut().enumerate().filter(|(_, member)| member.joined == number) {
                member.is_complete = true;
                released |= 1 << index;
            }
        }
        if let Some(sanitizer) = sanitizer {
            sanitizer.arrive(wave, number as u32, is_complete.then_some(released));
        }
        Ok(scc)
    }

    /// Whether a wave gets past its wait now.
    pub fn take_release(&mut self, wave: usize) -> bool {
        let member = &mut self.waves[wave];
        member.joined == 0 || std::mem::take(&mut member.is_complete)
    }

    /// As `s_get_barrier_state` gives it.
    pub fn state(&self, operand: u64) -> Result<u64, FaultKind> {
        if (operand as i32) < 0 {
            return Err(FaultKind::Unsupported("the simulator lacks the state of barriers without a name".into()));
        }
        let counts = self.number(operand)?.checked_sub(1).map_or(Counts::default(), |index| self.barriers[index]);
        Ok((self.barriers.len() as u64 / 4) << 24 | counts.signals << 16 | counts.members << 4 | 1)
    }
}
