//! Schedules the lanes of one warp.
//!
//! Lanes at the same instruction of the same frame form a group, and an instruction issues once for its group. The
//! deepest group runs first, and among those the lowest-ranked, which makes lanes reconverge as early as they can.
//! As on every GPU since Volta, divergent lanes can also wait for each other: a group that keeps polling memory gives
//! way to the rest.

use std::cmp::Reverse;

use super::frame::Frame;
use super::{LaneFault, first_lane, undefined};
use crate::ptx::program::{Control, Function, Instruction, Lanes, Op, Program, WARP_SIZE};
use crate::runtime::{Fault, FaultKind, Machine};

/// About how many instructions a warp issues before others get a turn.
const TURN: u64 = 1024;
/// How often a group may poll memory while the rest of its warp waits.
const PATIENCE: u32 = 256;

/// Why a warp stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Every lane has reached its end.
    Finished,
    /// Its turn is over, and it can go on.
    Paused,
    /// It cannot go on until another warp reaches a barrier.
    Blocked,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Ready,
    /// At a collective operation, waiting for the rest of these lanes.
    Gathering {
        members: u32,
    },
    /// At a barrier, waiting for other warps.
    AtBarrier,
}

#[derive(Clone, Copy)]
pub(super) struct Group {
    pub frame: usize,
    /// The index of its instruction in the frame's function.
    pub pc: usize,
    pub lanes: u32,
    pub state: State,
}

impl Group {
    pub fn at(self, pc: usize) -> Group {
        Group { pc, state: State::Ready, ..self }
    }

    pub fn with(self, lanes: u32) -> Group {
        Group { lanes, ..self }
    }
}

pub(in crate::ptx) struct Warp<'p> {
    pub(super) program: &'p Program,
    /// The position of the warp in its block.
    pub(super) index: usize,
    /// The outermost frame is the first, and outlives its lanes.
    pub(super) frames: Vec<Frame<'p>>,
    pub(super) free_frames: Vec<usize>,
    /// All but the group that is running.
    pub(super) groups: Vec<Group>,
    /// The lanes that executed `exit`.
    pub exited: u32,
    /// The operands that lanes have brought to collective operations.
    pub(super) gathered: Vec<Lanes>,
    results: Vec<Lanes>,
    polls: u32,
    /// The lanes that gave way, and run only once no others can.
    yielded: u32,
}

impl<'p> Warp<'p> {
    pub fn start(
        program: &'p Program,
        function: &'p Function,
        machine: &mut Machine,
        index: usize,
        lanes: u32,
    ) -> Result<Self, Box<Fault>> {
        let first_thread = index * WARP_SIZE;
        let frame = Frame::enter(function, &program.constants, machine, first_thread, lanes, 0).map_err(|fault| {
            machine.fault(fault.kind, first_thread + fault.lane, format!("the start of {}", function.name))
        })?;
        let mut warp = Warp {
            program,
            index,
            frames: vec![frame],
            free_frames: Vec::new(),
            groups: Vec::new(),
            exited: 0,
            gathered: Vec::new(),
            results: Vec::new(),
            polls: 0,
            yielded: 0,
        };
        warp.add(Group { frame: 0, pc: 0, lanes, state: State::Ready });
        Ok(warp)
    }

    /// The slots of the outermost frame.
    pub fn slots(&mut self) -> &mut [Lanes] {
        &mut self.frames[0].slots
    }

    /// Runs for one turn.
    pub fn resume(&mut self, machine: &mut Machine) -> Result<Progress, Box<Fault>> {
        let turn_end = machine.issued() + TURN;
        while !self.groups.is_empty() {
            if machine.issued() >= turn_end {
                return Ok(Progress::Paused);
            }
            self.wake(machine)?;
            let Some(mut group) = self.choose() else { return Ok(Progress::Blocked) };
            self.run(&mut group, machine).map_err(|fault| self.locate(fault, group, machine))?;
        }
        Ok(Progress::Finished)
    }

    pub(super) fn instruction(&self, group: Group) -> &'p Instruction {
        &self.frames[group.frame].function.code[group.pc]
    }

    pub(super) fn locate(&self, fault: LaneFault, group: Group, machine: &Machine) -> Box<Fault> {
        let Instruction { line, text, .. } = self.instruction(group);
        let text = Vec::from_iter(self.program.source[text.clone()].split_whitespace()).join(" ");
        let place = format!("line {line} in {}: {text}", self.frames[group.frame].function.name);
        machine.fault(fault.kind, self.index * WARP_SIZE + fault.lane, place)
    }

    /// Adds a group, joining it to any that is in the same place.
    pub(super) fn add(&mut self, group: Group) {
        let place = |group: &Group| (group.frame, group.pc, group.state);
        match self.groups.iter_mut().find(|other| place(other) == place(&group)) {
            Some(other) => other.lanes |= group.lanes,
            None if group.lanes != 0 => self.groups.push(group),
            None => {}
        }
    }

    /// Removes the group that should run next.
    fn choose(&mut self) -> Option<Group> {
        let ready = self.groups.iter().enumerate().filter(|(_, group)| group.state == State::Ready);
        let (index, _) = ready.min_by_key(|&(_, &group)| {
            (group.lanes & !self.yielded == 0, Reverse(self.frames[group.frame].depth), self.instruction(group).rank)
        })?;
        let group = self.groups.swap_remove(index);
        if group.lanes & !self.yielded == 0 {
            self.yielded = 0;
        }
        if self.groups.is_empty() {
            self.polls = 0;
        }
        Some(group)
    }

    /// Runs a group until it reaches a control instruction or may meet other lanes. A fault leaves it at the culprit.
    fn run(&mut self, group: &mut Group, machine: &mut Machine) -> Result<(), LaneFault> {
        let frame = &mut self.frames[group.frame];
        let code = &frame.function.code;
        loop {
            let instruction = &code[group.pc];
            let lanes = instruction.guard.map_or(group.lanes, |guard| frame.passing(guard, group.lanes));
            // Only the return implied at the end of inline assembly has no text, and it is not an instruction.
            if !instruction.text.is_empty() {
                machine.issue().map_err(|kind| LaneFault { lane: first_lane(group.lanes), kind })?;
            }
            match &instruction.op {
                Op::Compute(assignments) => frame.compute(assignments, lanes, &mut self.results),
                Op::Access(access) => {
                    frame.access(access, lanes, &mut machine.memory)?;
                    self.polls += u32::from(access.may_spin());
                    if self.polls > PATIENCE {
                        self.polls = 0;
                        self.yielded = self.yielded | group.lanes;
                    }
                }
                Op::ActiveMask(dst) => frame.write(*dst, lanes, &[lanes.into(); WARP_SIZE]),
                Op::Clock { dst, shift } => frame.write(*dst, lanes, &[machine.issued() >> shift; WARP_SIZE]),
                Op::Control(control) => {
                    self.add(group.with(group.lanes & !lanes).at(group.pc + 1));
                    return if lanes == 0 { Ok(()) } else { self.control(control, group.with(lanes), machine) };
                }
            }
            group.pc += 1;
            if code[group.pc].is_join && !self.groups.is_empty() {
                self.add(*group);
                return Ok(());
            }
        }
    }

    fn control(&mut self, control: &'p Control, group: Group, machine: &mut Machine) -> Result<(), LaneFault> {
        let frame = &self.frames[group.frame];
        let function = frame.function;
        match control {
            Control::Branch(target) => self.add(group.at(function.targets[*target] as usize)),
            Control::BranchIndexed { index, targets } => {
                for (index, lanes) in frame.partition(*index, group.lanes) {
                    let Some(&target) = function.targets[targets.clone()].get(index as usize) else {
                        return undefined(
                            first_lane(lanes),
                            format!("index {index} is past the {} branch targets", targets.len()),
                        );
                    };
                    self.add(group.with(lanes).at(target as usize));
                }
            }
            Control::Call(call) => {
                for (address, lanes) in frame.partition(call.callee, group.lanes) {
                    self.call(call, address, group.with(lanes), machine)?;
                }
            }
            Control::Return => self.return_from(group, machine)?,
            Control::Exit => self.exit(group),
            Control::Trap => return Err(LaneFault { lane: first_lane(group.lanes), kind: FaultKind::Trap }),
            Control::Collective(collective) => self.gather(collective, group)?,
        }
        Ok(())
    }
}
