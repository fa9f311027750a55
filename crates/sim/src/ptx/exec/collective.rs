//! Executes the operations that wait for other lanes.
//!
//! A group leaves its operands with the warp and waits. Once every member that is still running has arrived, wherever
//! in the program that was, the operation takes effect and each group gets its results in its own frame.

use smallvec::SmallVec;

use super::warp::{Group, State, Warp};
use super::{LaneFault, first_lane, in_lane, undefined};
use crate::bits::{read_le, set_bits};
use crate::ptx::program::{Address, Collective, Control, Effect, Op, WARP_SIZE};
use crate::runtime::{Arrival, Fault, FaultKind, Machine, Memory, Tally};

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
            set_bits(group.lanes).for_each(|lane| gathered[lane] = frame.read(src)[lane]);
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
    pub(super) fn wake(&mut self, machine: &mut Machine) -> Result<(), Box<Fault>> {
        while let Some(party) = self.groups.iter().find_map(|&group| self.full_party(group)) {
            self.complete(&party, machine).map_err(|fault| {
                let culprit = party.iter().find(|group| group.lanes >> fault.lane & 1 == 1).unwrap_or(&party[0]);
                self.locate(fault, *culprit, machine)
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

    fn complete(&mut self, party: &[Group], machine: &mut Machine) -> Result<(), LaneFault> {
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
        match &collective.effect {
            Effect::Exchange(exchange) => self.release(party, |warp, lane| exchange(&warp.gathered, lanes, lane)),
            &Effect::LoadMatrix { address, is_transposed } => {
                let rows = self.load_rows(address, 8 * collective.dsts.len(), lanes, &machine.memory)?;
                self.release(party, |_, lane| {
                    let major = lane / 4;
                    let minor = lane % 4 * 2;
                    let at = |tile: usize, minor: usize| match is_transposed {
                        true => rows[8 * tile + minor][major],
                        false => rows[8 * tile + major][minor],
                    };
                    [0, 1, 2, 3].map(|tile| at(tile, minor + 1) << 16 | at(tile, minor))
                });
            }
            &Effect::Barrier { waits, .. } => {
                let arrival = self.arrival(party, waits)?;
                machine.barriers.arrive(self.index, arrival).map_err(in_lane(first_lane(lanes)))?;
                if waits {
                    self.groups.iter_mut().for_each(|group| group.state = State::AtBarrier);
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

    /// The 16-bit elements of the rows that the first `count` lanes point to.
    fn load_rows(
        &self,
        address: Address,
        count: usize,
        lanes: u32,
        memory: &Memory,
    ) -> Result<[[u64; 8]; WARP_SIZE], LaneFault> {
        if lanes != u32::MAX {
            return undefined(first_lane(lanes), "a matrix load needs every thread of the warp".into());
        }
        let mut rows = [[0; 8]; WARP_SIZE];
        for (lane, row) in rows.iter_mut().enumerate().take(count) {
            let start = self.gathered[0][lane].wrapping_add(address.offset) & address.mask;
            let bytes =
                memory.read(self.index * WARP_SIZE + lane, address.space, start, 16, 16).map_err(in_lane(lane))?;
            row.iter_mut().zip(bytes.chunks(2)).for_each(|(element, bytes)| *element = read_le(bytes));
        }
        Ok(rows)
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
        let Some(&group) = self.groups.first() else {
            return machine.fault(
                FaultKind::Deadlock("the warp has finished".into()),
                self.index * WARP_SIZE,
                "its end".into(),
            );
        };
        let reason = match group.state {
            State::Gathering { members } => {
                let missing = members & self.frames[0].lanes & !lanes_of(&self.party(group));
                format!("lanes {missing:#010x} of the warp wait elsewhere")
            }
            _ => machine.barriers.describe_wait(self.index).unwrap_or_default(),
        };
        self.locate(LaneFault { lane: first_lane(group.lanes), kind: FaultKind::Deadlock(reason) }, group, machine)
    }
}
