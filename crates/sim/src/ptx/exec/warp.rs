//! Schedules the lanes of one warp.
//!
//! Lanes at the same instruction of the same frame form a group, and an instruction issues once for its group. The
//! deepest group runs first, and among those the lowest-ranked, which makes lanes reconverge as early as they can.
//! As on every GPU since Volta, divergent lanes can also wait for each other: a group that keeps polling memory gives
//! way to the rest.

use std::cmp::Reverse;

use super::frame::Frame;
use super::products::Products;
use super::step::{Stall, Step};
use super::{LaneFault, first_lane, in_lane, undefined};
use crate::bits::set_bits;
use crate::ptx::program::{Action, Control, Function, Instruction, Lanes, Op, Program, WARP_SIZE};
use crate::ptx::units::Units;
use crate::runtime::{Actor, Fault, FaultKind, Machine, Manner};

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
    /// The group whose failed wait ended the last turn.
    pub(super) stalled: Option<Group>,
    products: Products,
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
            stalled: None,
            products: Products::default(),
        };
        warp.add(Group { frame: 0, pc: 0, lanes, state: State::Ready });
        Ok(warp)
    }

    /// The slots of the outermost frame.
    pub fn slots(&mut self) -> &mut [Lanes] {
        &mut self.frames[0].slots
    }

    /// Runs for one turn.
    pub fn resume(&mut self, machine: &mut Machine, units: &mut Units) -> Result<Progress, Box<Fault>> {
        let turn_end = machine.issued() + TURN;
        self.stalled = None;
        while !self.groups.is_empty() {
            if machine.issued() >= turn_end {
                return Ok(Progress::Paused);
            }
            self.wake(machine, units)?;
            if self.is_stalled() {
                return Ok(Progress::Paused);
            }
            let Some(mut group) = self.choose() else { return Ok(Progress::Blocked) };
            self.run(&mut group, machine, units)
                .map_err(|fault| self.locate(fault, group, machine, units.failed_site))?;
        }
        Ok(Progress::Finished)
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.stalled.is_some()
    }

    /// Takes a warp that has finished out of its block and its cluster.
    pub(super) fn retire(self, machine: &mut Machine, units: &mut Units) -> Result<(), Box<Fault>> {
        for thread in self.index * WARP_SIZE..(self.index + 1) * WARP_SIZE {
            units.exit_thread(machine, thread).map_err(|kind| {
                machine
                    .fault_at(kind, thread, units.failed_site.unwrap_or_default(), |site| self.program.describe(site))
            })?;
        }
        machine.barriers.exit_warp();
        units.exit_warp(machine, self.index);
        Ok(())
    }

    pub(super) fn instruction(&self, group: Group) -> &'p Instruction {
        &self.frames[group.frame].function.code[group.pc]
    }

    /// Blames the group's instruction, unless the fault is that of an earlier one, at `issued_at`.
    pub(super) fn locate(
        &self,
        fault: LaneFault,
        group: Group,
        machine: &Machine,
        issued_at: Option<u32>,
    ) -> Box<Fault> {
        let site = issued_at.unwrap_or(self.instruction(group).site());
        machine.fault_at(fault.kind, self.index * WARP_SIZE + fault.lane, site, |site| self.program.describe(site))
    }

    /// Runs an action once for each of `lanes`, at the group's instruction.
    pub(super) fn act(
        &mut self,
        action: &Action,
        group: Group,
        lanes: u32,
        machine: &mut Machine,
        units: &mut Units,
    ) -> Result<Option<Stall>, LaneFault> {
        machine.memory.site = self.instruction(group).site();
        let frame = &mut self.frames[group.frame];
        let products = &mut self.products;
        let mut step = Step { frame, frame_index: group.frame, products, machine, units, lane: 0, stall: None };
        for lane in set_bits(lanes) {
            step.lane = lane;
            action(&mut step).map_err(|kind| LaneFault { lane: step.lane, kind })?;
        }
        if step.stall.is_some() {
            self.stalled = Some(group);
            self.yielded |= group.lanes;
        }
        Ok(step.stall)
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
    fn run(&mut self, group: &mut Group, machine: &mut Machine, units: &mut Units) -> Result<(), LaneFault> {
        let code = &self.frames[group.frame].function.code;
        let in_group = |lanes: u32| in_lane(first_lane(lanes));
        loop {
            let frame = &mut self.frames[group.frame];
            let instruction = &code[group.pc];
            let lanes = instruction.guard.map_or(group.lanes, |guard| frame.passing(guard, group.lanes));
            // Only the return implied at the end of inline assembly has no text, and it is not an instruction.
            if !instruction.text.is_empty() {
                machine.issue().map_err(in_group(group.lanes))?;
            }
            if !self.products.is_idle() && lanes != 0 {
                self.products.check(group.frame, instruction).map_err(in_group(lanes))?;
            }
            match &instruction.op {
                Op::Compute(assignments) => frame.compute(assignments, lanes, &mut self.results),
                Op::Access(access) => {
                    machine.memory.site = instruction.site();
                    frame.access(access, lanes, &mut machine.memory)?;
                    self.polls += u32::from(access.may_spin());
                    if self.polls > PATIENCE {
                        self.polls = 0;
                        self.yielded |= group.lanes;
                    }
                }
                Op::Act(action) => {
                    if self.act(action, *group, lanes, machine, units)?.is_some() {
                        self.add(group.at(group.pc + 1));
                        return Ok(());
                    }
                }
                Op::ActiveMask(dst) => frame.write(*dst, lanes, &[lanes.into(); WARP_SIZE]),
                Op::Clock { dst, shift } => {
                    let time = machine.clock().map_err(in_group(group.lanes))?;
                    frame.write(*dst, lanes, &[time >> shift; WARP_SIZE]);
                }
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
        let ends_threads = matches!(control, Control::Exit) || matches!(control, Control::Return) && group.frame == 0;
        if ends_threads {
            let lane = first_lane(group.lanes);
            let actor = Actor {
                thread: frame.first_thread + lane,
                site: self.instruction(group).site(),
                manner: Manner::Plain,
            };
            machine.memory.sanitizer().map_or(Ok(()), |sanitizer| sanitizer.exit(actor)).map_err(in_lane(lane))?;
        }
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
