//! Executes the operations that wait for other lanes.
//!
//! A group leaves its operands with the warp and waits. Once every member that is still running has arrived, wherever
//! in the program that was, the operation takes effect and each group gets its results in its own frame.

use smallvec::SmallVec;

use super::step::Stall;
use super::warp::{Group, State, Warp};
use super::{LaneFault, first_lane, in_lane, undefined};
use crate::bits::set_bits;
use crate::ptx::program::{Action, Collective, Control, Effect, Op, WARP_SIZE};
use crate::ptx::units::Units;
use crate::runtime::{Actor, Arrival, Fault, FaultKind, Machine, Manner, Tally};

type Party = SmallVec<[Group; 4]>;

fn lanes_of(party: &[Group]) -> u32 {
    party.iter().fold(0, |lanes, group| lanes | group.lanes)
}

impl<'p> Warp<'p> {
    fn collective(&self, group: Group) -> &'p Collective {
        match &self.instruction(group).op {
            Op::Control(Control::Collective(collective)) => collective,
            _ => unreachable!("groups wait only at collective operations"),
        }
    }

    pub(super) fn gather(&mut self, collective: &Collective, group: Group) -> Result<(), LaneFault> {
        let frame = &self.frames[group.frame];
        if self.gathered.len() < collective.srcs.len() {
            self.gathered.resize(collective.srcs.len(), [0; WARP_SIZE]);
        }
        for (gathered, &src) in self.gathered.iter_mut().zip(&collective.srcs) {
            for lane in set_bits(group.lanes) {
                gathered[lane] = frame.read(src)[lane];
            }
        }
        for (members, lanes) in frame.partition(collective.members, group.lanes) {
            let members = members as u32;
            if lanes & !members != 0 {
                return undefined(
                    first_lane(lanes & !members),
                    format!("the thread is not in its member mask {members:#010x}"),
                );
            }
            self.add(Group { lanes, state: State::Gathering { members }, ..group });
        }
        Ok(())
    }

    /// Completes every operation whose wait is over.
    pub(super) fn wake(&mut self, machine: &mut Machine, units: &mut Units) -> Result<(), Box<Fault>> {
        while let Some(party) = self.groups.iter().find_map(|&group| self.full_party(group)) {
            self.complete(&party, machine, units).map_err(|fault| {
                let culprit = party.iter().find(|group| group.lanes >> fault.lane & 1 == 1).unwrap_or(&party[0]);
                self.locate(fault, *culprit, machine, units.failed_site)
            })?;
        }
        // A barrier holds all of a warp or none of it.
        if self.groups.first().is_some_and(|group| group.state == State::AtBarrier)
            && let Some(tally) = machine.barriers.take_release(self.index)
        {
            for group in self.groups.clone() {
                if let Effect::Barrier { reduce, .. } = self.collective(group).effect {
                    self.release(&[group], |_, _| [reduce(tally), 0, 0, 0]);
                }
            }
        }
        Ok(())
    }

    /// The groups that wait at the same operation as `group`.
    fn party(&self, group: Group) -> Party {
        let identity = |group: Group| {
            let Collective { mnemonic, effect, .. } = self.collective(group);
            (mnemonic, matches!(effect, Effect::Barrier { .. }).then(|| self.gathered[0][first_lane(group.lanes)]))
        };
        self.groups
            .iter()
            .copied()
            .filter(|&other| other.state == group.state && identity(other) == identity(group))
            .collect()
    }

    fn full_party(&self, group: Group) -> Option<Party> {
        let State::Gathering { members } = group.state else { return None };
        Some(self.party(group)).filter(|party| lanes_of(party) == members & self.frames[0].lanes)
    }

    fn complete(&mut self, party: &[Group], machine: &mut Machine, units: &mut Units) -> Result<(), LaneFault> {
        let collective = self.collective(party[0]);
        let lanes = lanes_of(party);
        if let Some(&aligned) = party.iter().find(|&&group| self.collective(group).is_aligned)
            && let Some(&other) =
                party.iter().find(|&&group| !std::ptr::eq(self.collective(group), self.collective(aligned)))
        {
            let line = self.instruction(other).line;
            return undefined(
                first_lane(aligned.lanes),
                format!("the whole warp must execute this together, but part is at line {line}"),
            );
        }
        let thread = self.index * WARP_SIZE + first_lane(lanes);
        if let Some(sanitizer) = machine.memory.sanitizer() {
            sanitizer.converge(thread);
        }
        match &collective.effect {
            Effect::Exchange(exchange) => self.release(party, |warp, lane| exchange(&warp.gathered, lanes, lane)),
            Effect::Act { needs_all_lanes: true, .. } if party[0].lanes != u32::MAX => {
                return undefined(first_lane(lanes), "every thread of the warp must execute this together".into());
            }
            Effect::Act { action, .. } => self.act_together(action, party, machine, units)?,
            &Effect::Barrier { waits, .. } => {
                let arrival = self.arrival(party, waits)?;
                if let Some(sanitizer) = machine.memory.sanitizer().filter(|_| arrival.warps.is_none()) {
                    let actor = Actor { thread, site: self.instruction(party[0]).site(), manner: Manner::Plain };
                    sanitizer
                        .attend(actor, arrival.barrier, collective.is_aligned)
                        .map_err(in_lane(first_lane(lanes)))?;
                }
                machine.arrive(self.index, arrival).map_err(in_lane(first_lane(lanes)))?;
                if waits {
                    for group in &mut self.groups {
                        group.state = State::AtBarrier;
                    }
                } else {
                    self.release(party, |_, _| [0; 4]);
                }
            }
        }
        Ok(())
    }

    fn arrival(&self, party: &[Group], waits: bool) -> Result<Arrival, LaneFault> {
        let lanes = lanes_of(party);
        let leader = first_lane(party[0].lanes);
        let [numbers, counts, predicates] = [0, 1, 2].map(|operand| &self.gathered[operand]);
        let barrier = numbers[leader] as u32;
        let threads = counts[leader] as u32;
        if let Some(lane) =
            set_bits(lanes).find(|&lane| (numbers[lane], counts[lane]) != (numbers[leader], counts[leader]))
        {
            return undefined(lane, "the threads of a warp differ on the barrier's number or thread count".into());
        }
        if !threads.is_multiple_of(WARP_SIZE as u32) {
            return undefined(
                leader,
                format!("the barrier's thread count, {threads}, is not a multiple of the warp size"),
            );
        }
        let ayes = party.iter().map(|&group| {
            let negated = matches!(self.collective(group).effect, Effect::Barrier { negated: true, .. });
            set_bits(group.lanes).filter(|&lane| (predicates[lane] != 0) != negated).count() as u32
        });
        let tally = Tally { threads: lanes.count_ones(), ayes: ayes.sum() };
        Ok(Arrival { barrier, warps: (threads != 0).then_some(threads / WARP_SIZE as u32), waits, tally })
    }

    fn act_together(
        &mut self,
        action: &Action,
        party: &[Group],
        machine: &mut Machine,
        units: &mut Units,
    ) -> Result<(), LaneFault> {
        let leader = first_lane(party[0].lanes);
        let stall = self.act(action, party[0], 1 << leader, machine, units)?;
        // What it stored counts as every lane's.
        if let Some(sanitizer) = machine.memory.sanitizer() {
            sanitizer.converge(self.index * WARP_SIZE);
        }
        let lanes = lanes_of(party);
        self.groups.retain(|group| group.lanes & lanes == 0);
        for &group in party {
            self.add(group.at(if stall == Some(Stall::Retry) { group.pc } else { group.pc + 1 }));
        }
        Ok(())
    }

    /// Writes each lane's results, and moves the party past its operation.
    fn release(&mut self, party: &[Group], results: impl Fn(&Self, usize) -> [u64; 4]) {
        let lanes = lanes_of(party);
        self.groups.retain(|group| group.lanes & lanes == 0);
        for &group in party {
            for lane in set_bits(group.lanes) {
                for (&dst, value) in self.collective(group).dsts.iter().zip(results(self, lane)) {
                    self.frames[group.frame].write_lane(dst, lane, value);
                }
            }
            self.add(group.at(group.pc + 1));
        }
    }

    /// Whether some lanes wait for others of this warp.
    pub(super) fn is_gathering(&self) -> bool {
        self.groups.iter().any(|group| matches!(group.state, State::Gathering { .. }))
    }

    /// The fault to report when this warp is blocked and nothing else can run.
    pub fn deadlock(&self, machine: &Machine) -> Box<Fault> {
        let Some(&group) = self.stalled.as_ref().or(self.groups.first()) else {
            return machine.fault(
                FaultKind::Deadlock("the warp has finished".into()),
                self.index * WARP_SIZE,
                "its end".into(),
            );
        };
        let reason = match group.state {
            _ if self.is_stalled() => "nothing is left that could end the phase that it waits for".into(),
            State::Gathering { members } => {
                let missing = members & self.frames[0].lanes & !lanes_of(&self.party(group));
                format!("lanes {missing:#010x} of the warp wait elsewhere")
            }
            _ => machine.barriers.describe_wait(self.index).unwrap_or_default(),
        };
        self.locate(
            LaneFault { lane: first_lane(group.lanes), kind: FaultKind::Deadlock(reason) },
            group,
            machine,
            None,
        )
    }
}
