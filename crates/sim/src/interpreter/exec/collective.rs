//! Operations at which lanes meet: shuffles, votes, reductions and barriers.
//!
//! A group waits until every live member has arrived at the same kind of operation, if need be at another instruction.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{RmwOp, Type};

use super::warp::{Group, State, Warp, partition};
use super::{LaneFault, defined, first_lane, in_lane};
use crate::bits::set_bits;
use crate::interpreter::code::{Action, Collective, Control, ShuffleMode, Slot, Vote};
use crate::interpreter::compute::{Kind, Operation};
use crate::interpreter::memory::Device;
use crate::interpreter::word::{Word, saturated};
use crate::runtime::{Arrival, Fault, FaultKind, Tally, junk};

type Words = SmallVec<[Word; 4]>;

/// The operands that some lanes have brought.
struct Meeting {
    lanes: u64,
    warp_size: usize,
    operands: Vec<Words>,
}

impl<'p> Warp<'p> {
    pub(super) fn gather(
        &mut self,
        collective: Collective,
        members: Option<Slot>,
        group: &Group<'p>,
    ) -> Result<(), LaneFault> {
        let members_of = |lane| {
            let mask =
                members.map_or(Word::new(group.lanes), |slot| saturated(self.values(lane, group.frame).get(slot)));
            match defined(mask, "a member mask")? {
                mask if mask >> lane & 1 == 1 => Ok(mask),
                mask => Err(FaultKind::Undefined(format!("lane {lane} is not in its own member mask, {mask:#x}"))),
            }
        };
        for (members, lanes) in partition(group.lanes, members_of)? {
            self.add(Group { state: State::Gathering { collective, members }, ..group.fork(lanes) });
        }
        Ok(())
    }

    pub fn is_gathering(&self) -> bool {
        self.groups.iter().any(|group| matches!(group.state, State::Gathering { .. }))
    }

    /// The lanes that wait at an operation with these members.
    fn arrived(&self, collective: Collective, members: u64) -> u64 {
        let is_there = |group: &&Group| match group.state {
            State::Gathering { collective: awaited, members: named } => (awaited, named) == (collective, members),
            _ => false,
        };
        self.groups.iter().filter(is_there).fold(0, |lanes, group| lanes | group.lanes)
    }

    /// Carries out each operation whose members have all arrived, and releases lanes from a completed barrier.
    pub(super) fn complete_collectives(&mut self, device: &mut Device) -> Result<(), Box<Fault>> {
        while let Some((collective, lanes, frame)) = self.groups.iter().find_map(|group| match group.state {
            State::Gathering { collective, members } if self.arrived(collective, members) == members & self.live => {
                Some((collective, members & self.live, group.frame))
            }
            _ => None,
        }) {
            let groups = Vec::from_iter(self.groups.extract_if(.., |group| group.lanes & lanes != 0));
            self.complete(collective, lanes, groups, device).map_err(|fault| self.locate(fault, frame, device))?;
        }
        if self.groups.iter().any(|group| matches!(group.state, State::AtBarrier))
            && let Some(tally) = device.machine.barriers.take_release(self.index)
        {
            for group in std::mem::take(&mut self.groups) {
                let verdict = match group.frame.step().action {
                    Action::Control(Control::Collective {
                        collective: Collective::Barrier { reduction: Some(vote), .. },
                        ..
                    }) => verdict(vote, tally, 0),
                    _ => 0,
                };
                self.leave(group, |_| smallvec![Word::new(verdict)]);
            }
        }
        Ok(())
    }

    fn complete(
        &mut self,
        collective: Collective,
        lanes: u64,
        groups: Vec<Group<'p>>,
        device: &mut Device,
    ) -> Result<(), LaneFault> {
        let warp_size = self.program.target.warp_size;
        let mut meeting = Meeting { lanes, warp_size, operands: vec![Words::new(); warp_size] };
        for group in &groups {
            for lane in set_bits(group.lanes) {
                meeting.operands[lane].extend(self.values(lane, group.frame).joined(&group.frame.step().operands));
            }
        }
        let Collective::Barrier { waits, is_aligned, .. } = collective else {
            let reduce = |op| Operation::new(Kind::Update(op), &self.program.module.types, &[Type::I32; 2], Type::I32);
            let reduction = if let Collective::Reduce(op) = collective { reduce(op) } else { reduce(RmwOp::Add) };
            for group in groups {
                self.leave(group, |lane| meeting.result(collective, &reduction, lane));
            }
            return Ok(());
        };
        let lane = first_lane(lanes);
        if is_aligned && groups.iter().any(|group| group.frame.origin() != groups[0].frame.origin()) {
            let kind =
                FaultKind::Undefined("the lanes of a warp reach an aligned barrier at different instructions".into());
            return Err(LaneFault { lane, kind });
        }
        meeting.arrival(waits).and_then(|arrival| device.machine.arrive(self.index, arrival)).map_err(in_lane(lane))?;
        for group in groups {
            self.add(if waits { Group { state: State::AtBarrier, ..group } } else { group.advanced() });
        }
        Ok(())
    }

    /// Gives each lane of a group as much of its result as the call takes, and lets the group go on.
    fn leave(&mut self, group: Group<'p>, result: impl Fn(usize) -> Words) {
        for lane in set_bits(group.lanes) {
            let mut words = result(lane).into_iter();
            self.words_mut(lane, group.frame, group.frame.step().result).fill_with(|| words.next().unwrap_or_default());
        }
        self.add(group.advanced());
    }

    /// The fault to report when no warp of the block can go on.
    pub fn deadlock(&self, device: &Device) -> Box<Fault> {
        let group = self.groups.iter().min_by_key(|group| !matches!(group.state, State::Gathering { .. }));
        let group = group.expect("a live warp has a group");
        let reason = match &group.state {
            State::InAssembly(run) => return self.program.locate(run.deadlock(&device.machine), group.frame.origin()),
            &State::Gathering { collective, members } => {
                format!(
                    "lanes {:#x} of the warp never arrive",
                    members & self.live & !self.arrived(collective, members)
                )
            }
            _ => device.machine.barriers.describe_wait(self.index).unwrap_or_default(),
        };
        self.locate(LaneFault { lane: first_lane(group.lanes), kind: FaultKind::Deadlock(reason) }, group.frame, device)
    }
}

fn verdict(vote: Vote, Tally { threads, ayes }: Tally, ballot: u64) -> u64 {
    match vote {
        Vote::All => (ayes == threads).into(),
        Vote::Any => (ayes > 0).into(),
        Vote::Uniform => (ayes == 0 || ayes == threads).into(),
        Vote::Ballot => ballot,
        Vote::Count => ayes.into(),
    }
}

impl Meeting {
    /// A lane that is not there gives junk.
    fn operand(&self, lane: usize, index: usize) -> Word {
        self.operands[lane].get(index).copied().unwrap_or(Word::new(junk(lane as u64) as u32))
    }

    fn lanes_where(&self, test: impl Fn(usize) -> bool) -> u64 {
        set_bits(self.lanes).filter(|&lane| test(lane)).fold(0, |lanes, lane| lanes | 1 << lane)
    }

    /// The lanes in which an operand is true, and their count.
    fn poll(&self, index: usize) -> (u64, Tally) {
        let ballot = self.lanes_where(|lane| self.operand(lane, index).bits != 0);
        (ballot, Tally { threads: self.lanes.count_ones(), ayes: ballot.count_ones() })
    }

    fn arrival(&self, waits: bool) -> Result<Arrival, FaultKind> {
        let number = |index, role| defined(self.operand(first_lane(self.lanes), index), role).map(|bits| bits as u32);
        let barrier = number(0, "a barrier's number")?;
        let threads = number(1, "a count of threads")?;
        let warp_size = self.warp_size as u32;
        if !threads.is_multiple_of(warp_size) {
            return Err(FaultKind::Undefined(format!("a barrier's count of {threads} threads is not whole warps")));
        }
        Ok(Arrival { barrier, warps: (threads > 0).then_some(threads / warp_size), waits, tally: self.poll(2).1 })
    }

    fn result(&self, collective: Collective, reduction: &Operation, lane: usize) -> Words {
        let value = |lane| self.operand(lane, 0);
        let shared = |bits: u64| Word::new(bits).poisoned_if(set_bits(self.lanes).any(|lane| value(lane).is_poison()));
        let alike = || self.lanes_where(|other| value(other).bits == value(lane).bits);
        let addressed = |lane| (value(lane).bits / 4) as usize % self.warp_size;
        let first = first_lane(self.lanes);
        match collective {
            Collective::Shuffle(mode) => {
                let distance = self.operand(lane, 1);
                let bounds = self.operand(lane, 2);
                let source = shuffle_source(mode, lane as i32, distance.bits as i32, bounds.bits as i32);
                let words = [value(source.unwrap_or(lane)), Word::new(source.is_some())];
                words.iter().map(|word| word.poisoned_if(distance.is_poison() || bounds.is_poison())).collect()
            }
            Collective::Vote(vote) => {
                let (ballot, tally) = self.poll(0);
                smallvec![shared(verdict(vote, tally, ballot))]
            }
            Collective::MatchAny => smallvec![shared(alike())],
            Collective::MatchAll if alike() == self.lanes => smallvec![shared(self.lanes), shared(1)],
            Collective::MatchAll => smallvec![shared(0); 2],
            Collective::Reduce(_) => {
                set_bits(self.lanes).skip(1).fold(smallvec![value(first)], |mut sum: Words, lane| {
                    reduction.apply([&[sum[0]], &[value(lane)], &[]], &mut sum).expect("no reduction divides");
                    sum
                })
            }
            Collective::Elect => smallvec![Word::new(first as u64), Word::new(lane == first)],
            Collective::ReadFirstLane => self.operands[first].clone(),
            Collective::ReadLane => {
                let source = value(lane).bits as usize % self.warp_size;
                self.operands[source].iter().skip(1).map(|word| word.poisoned_if(value(lane).is_poison())).collect()
            }
            Collective::Pull => self.operands[addressed(lane)].iter().skip(1).copied().collect(),
            Collective::Push => {
                let source = set_bits(self.lanes).filter(|&other| addressed(other) == lane).last();
                source.map(|source| self.operand(source, 1)).into_iter().collect()
            }
            Collective::Meet | Collective::Barrier { .. } => Words::new(),
        }
    }
}

/// The lane that a shuffle reads, if it is in range, as the PTX manual defines it.
fn shuffle_source(mode: ShuffleMode, lane: i32, distance: i32, bounds: i32) -> Option<usize> {
    let distance = distance & 31;
    let clamp = bounds & 31;
    let segment = bounds >> 8 & 31;
    let limit = lane & segment | clamp & !segment;
    let source = match mode {
        ShuffleMode::Index => lane & segment | distance & !segment,
        ShuffleMode::Up => lane - distance,
        ShuffleMode::Down => lane + distance,
        ShuffleMode::Butterfly => lane ^ distance,
    };
    (if mode == ShuffleMode::Up { source >= limit } else { source <= limit }).then_some(source as usize)
}
