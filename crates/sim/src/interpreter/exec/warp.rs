//! Schedules the lanes of one warp.
//!
//! Lanes at the same step of the same chain of calls form a group, and a step issues once for its group. The group
//! that is earliest in the code runs first, which makes lanes reconverge as early as they can. A group that keeps
//! polling memory gives way to the rest, so divergent lanes can wait for each other.

use smallvec::SmallVec;
use warpsmith_ir::Symbol;

use super::effect::Thread;
use super::{LaneFault, defined, first_lane, in_lane};
use crate::bits::{low_mask, set_bits};
use crate::interpreter::code::{Action, Code, Collective, Control, Edge, Program, Slot, Step};
use crate::interpreter::compute::Values;
use crate::interpreter::memory::{Actor, Device};
use crate::interpreter::word::{Word, saturated};
use crate::ptx::{Progress, SnippetRun};
use crate::runtime::{Fault, FaultKind, Origin};

/// About how many steps a warp issues before others get a turn.
const TURN: u64 = 1024;
/// How often a group may poll memory while the rest of its warp waits.
const PATIENCE: u32 = 256;

/// One call in progress. Its words start at `base` in the registers of each of its threads.
#[derive(Clone, Copy)]
pub struct Frame<'p> {
    pub code: &'p Code,
    pub pc: usize,
    pub base: usize,
}

impl<'p> Frame<'p> {
    #[inline]
    pub fn step(self) -> &'p Step {
        &self.code.steps[self.pc]
    }

    pub fn origin(self) -> Origin {
        Origin { function: self.code.symbol, instruction: self.step().instruction }
    }
}

pub enum State<'p> {
    Ready,
    /// At a collective operation, waiting for the rest of these lanes.
    Gathering {
        collective: Collective,
        members: u64,
    },
    /// At a barrier, waiting for other warps.
    AtBarrier,
    /// In inline assembly that has not finished.
    InAssembly(Box<SnippetRun<'p>>),
}

pub struct Group<'p> {
    pub lanes: u64,
    /// The frames that wait for a call to return, outermost first.
    pub callers: Vec<Frame<'p>>,
    pub frame: Frame<'p>,
    pub state: State<'p>,
}

impl<'p> Group<'p> {
    /// Compares lower for a group that the other may be waiting for.
    pub fn place(&self) -> impl Iterator<Item = (Symbol, usize)> {
        self.callers.iter().chain([&self.frame]).map(|frame| (frame.code.symbol, frame.pc))
    }

    /// Some of its lanes, ready at the same step.
    pub fn fork(&self, lanes: u64) -> Self {
        Group { lanes, callers: self.callers.clone(), frame: self.frame, state: State::Ready }
    }

    pub fn advanced(self) -> Self {
        Group { frame: Frame { pc: self.frame.pc + 1, ..self.frame }, state: State::Ready, ..self }
    }
}

/// The lanes that share each key.
pub type Partition<K> = SmallVec<[(K, u64); 2]>;

pub fn partition<K: PartialEq>(
    lanes: u64,
    mut key: impl FnMut(usize) -> Result<K, FaultKind>,
) -> Result<Partition<K>, LaneFault> {
    let mut parts = Partition::new();
    for lane in set_bits(lanes) {
        let key = key(lane).map_err(in_lane(lane))?;
        match parts.iter_mut().find(|(other, _)| *other == key) {
            Some(part) => part.1 |= 1 << lane,
            None => parts.push((key, 1 << lane)),
        }
    }
    Ok(parts)
}

pub struct Warp<'p> {
    pub(super) program: &'p Program<'p>,
    /// The position of the warp in its block.
    pub(super) index: usize,
    /// For each lane, the words of all its frames.
    pub(super) registers: Vec<Vec<Word>>,
    /// All but the group that is running.
    pub(super) groups: Vec<Group<'p>>,
    /// The lanes that have not exited.
    pub(super) live: u64,
    /// A result on its way to its slot.
    pub(super) scratch: Vec<Word>,
    /// The lanes whose inline assembly has left the carry flag set.
    pub(super) carries: u64,
    polls: u32,
    /// The lanes that gave way, and run only once no others can.
    yielded: u64,
}

impl<'p> Warp<'p> {
    pub fn new(program: &'p Program<'p>, index: usize, block_threads: usize) -> Self {
        let size = program.target.warp_size;
        let registers = vec![Vec::new(); size.min(block_threads - index * size)];
        Warp {
            program,
            index,
            registers,
            groups: Vec::new(),
            live: 0,
            scratch: Vec::new(),
            carries: 0,
            polls: 0,
            yielded: 0,
        }
    }

    /// Puts every lane at the start of the kernel.
    pub fn start(&mut self, code: &'p Code, device: &mut Device) -> Result<(), Box<Fault>> {
        let frame = Frame { code, pc: 0, base: 0 };
        self.live = low_mask(self.registers.len() as u32);
        for lane in set_bits(self.live) {
            self.enter_kernel(frame, lane, device)
                .map_err(|kind| self.locate(LaneFault { lane, kind }, frame, device))?;
        }
        self.groups.push(Group { lanes: self.live, callers: Vec::new(), frame, state: State::Ready });
        Ok(())
    }

    pub fn is_live(&self) -> bool {
        self.live != 0
    }

    /// Runs for one turn.
    pub fn resume(&mut self, device: &mut Device) -> Result<Progress, Box<Fault>> {
        let turn_end = device.machine.issued() + TURN;
        while device.machine.issued() < turn_end {
            if self.groups.iter().any(|group| !matches!(group.state, State::Ready)) {
                self.resume_assembly(device)?;
                self.complete_collectives(device)?;
            }
            let Some(mut group) = self.choose() else {
                return Ok(if self.is_live() { Progress::Blocked } else { Progress::Finished });
            };
            let control =
                self.run_to_control(&mut group, device).map_err(|fault| self.locate(fault, group.frame, device))?;
            let frame = group.frame;
            match control {
                Control::Assembly(assembly) => self.start_assembly(assembly, group, device)?,
                _ => self.control(control, group, device).map_err(|fault| self.locate(fault, frame, device))?,
            }
        }
        Ok(if self.is_live() { Progress::Paused } else { Progress::Finished })
    }

    pub(super) fn actor(&self, lane: usize, frame: Frame) -> Actor {
        Actor { thread: self.index * self.program.target.warp_size + lane, origin: frame.origin() }
    }

    pub(super) fn locate(&self, fault: LaneFault, frame: Frame, device: &Device) -> Box<Fault> {
        let actor = self.actor(fault.lane, frame);
        self.program.fault(&device.machine, fault.kind, actor.thread, actor.origin)
    }

    #[inline]
    pub(super) fn values(&self, lane: usize, frame: Frame<'p>) -> Values<'_> {
        Values { frame: &self.registers[lane][frame.base..], constants: &frame.code.constants }
    }

    #[inline]
    pub(super) fn words_mut(&mut self, lane: usize, frame: Frame, slot: Slot) -> &mut [Word] {
        &mut self.registers[lane][frame.base..][slot.range()]
    }

    /// Adds a group, joining it to any that is ready in the same place.
    pub(super) fn add(&mut self, group: Group<'p>) {
        let is_ready = |group: &Group| matches!(group.state, State::Ready);
        let meets =
            |other: &&mut Group| other.frame.pc == group.frame.pc && is_ready(other) && other.place().eq(group.place());
        match self.groups.iter_mut().find(meets).filter(|_| is_ready(&group)) {
            Some(other) => other.lanes |= group.lanes,
            None if group.lanes != 0 => self.groups.push(group),
            None => {}
        }
    }

    /// Removes the group that should run next.
    fn choose(&mut self) -> Option<Group<'p>> {
        let has_yielded = |group: &Group| group.lanes & !self.yielded == 0;
        let ready = self.groups.iter().enumerate().filter(|(_, group)| matches!(group.state, State::Ready));
        let (index, group) = ready
            .min_by(|(_, a), (_, b)| has_yielded(a).cmp(&has_yielded(b)).then_with(|| a.place().cmp(b.place())))?;
        if has_yielded(group) {
            self.yielded = 0;
        }
        if self.groups.len() == 1 {
            self.polls = 0;
        }
        Some(self.groups.swap_remove(index))
    }

    /// Runs a group up to the next step that concerns its lanes together. A fault leaves it at the culprit.
    fn run_to_control(&mut self, group: &mut Group<'p>, device: &mut Device) -> Result<&'p Control, LaneFault> {
        loop {
            let frame = group.frame;
            let step = group.frame.step();
            (0..step.weight).try_for_each(|_| device.machine.issue()).map_err(in_lane(first_lane(group.lanes)))?;
            if let Action::Control(control) = &step.action {
                return Ok(control);
            }
            self.scratch.resize(step.result.len as usize, Word::default());
            for lane in set_bits(group.lanes) {
                let values = Values { frame: &self.registers[lane][frame.base..], constants: &frame.code.constants };
                match &step.action {
                    Action::Compute(compute) => compute.evaluate(values, &step.operands, &mut self.scratch),
                    Action::Effect(effect) => {
                        let actor = self.actor(lane, frame);
                        let program = self.program;
                        Thread { program, device, actor, values, operands: &step.operands }
                            .perform(effect, &mut self.scratch)
                    }
                    Action::Control(_) => Ok(()),
                }
                .map_err(in_lane(lane))?;
                match (&mut self.registers[lane][frame.base..][step.result.range()], &self.scratch[..]) {
                    ([to], [from]) => *to = *from,
                    (to, from) => to.copy_from_slice(from),
                }
            }
            if matches!(&step.action, Action::Effect(effect) if effect.may_spin()) {
                self.poll(group.lanes);
            }
            group.frame.pc += 1;
        }
    }

    /// Notes that some lanes have read memory that they may be waiting on.
    pub(super) fn poll(&mut self, lanes: u64) {
        self.polls += 1;
        if self.polls > PATIENCE {
            self.polls = 0;
            self.yielded |= lanes;
        }
    }

    fn control(&mut self, control: &'p Control, group: Group<'p>, device: &mut Device) -> Result<(), LaneFault> {
        let tested = |lane| self.values(lane, group.frame).get(group.frame.step().operands[0]);
        match control {
            Control::Jump(edge) => self.follow(edge, group),
            Control::Branch(edges) => {
                let parts =
                    partition(group.lanes, |lane| Ok(defined(tested(lane)[0], "a branch's condition")? as usize))?;
                self.diverge(&edges[..], &parts, group);
            }
            Control::Switch { cases, edges } => {
                let parts = partition(group.lanes, |lane| {
                    defined(saturated(tested(lane)), "a switch's condition")?;
                    let key: SmallVec<[u64; 1]> = tested(lane).iter().map(|word| word.bits).collect();
                    Ok(cases.get(&key).copied().unwrap_or(0))
                })?;
                self.diverge(edges, &parts, group);
            }
            Control::Call(call) => {
                for (address, lanes) in partition(group.lanes, |lane| defined(saturated(tested(lane)), "a callee"))? {
                    self.call(call, address, group.fork(lanes), device)?;
                }
            }
            Control::Return => self.return_from(group, device),
            Control::Exit => self.live &= !group.lanes,
            Control::Collective { collective, members } => self.gather(*collective, *members, &group)?,
            Control::Assembly(_) => unreachable!("assembly locates its own faults, and starts elsewhere"),
        }
        Ok(())
    }

    fn diverge(&mut self, edges: &[Edge], parts: &[(usize, u64)], group: Group<'p>) {
        for &(edge, lanes) in &parts[1..] {
            self.follow(&edges[edge], group.fork(lanes));
        }
        self.follow(&edges[parts[0].0], Group { lanes: parts[0].1, ..group });
    }

    /// Takes an edge, whose phis all read their inputs before any is written.
    fn follow(&mut self, edge: &Edge, mut group: Group<'p>) {
        let frame = group.frame;
        for lane in set_bits(if edge.moves.is_empty() { 0 } else { group.lanes }) {
            let words = &mut self.registers[lane][frame.base..];
            let values = Values { frame: words, constants: &frame.code.constants };
            self.scratch.clear();
            for &(_, input) in &edge.moves {
                self.scratch.extend(values.get(input));
            }
            let places = edge.moves.iter().flat_map(|(phi, _)| phi.range());
            for (place, &word) in places.zip(&self.scratch) {
                words[place] = word;
            }
        }
        group.frame.pc = edge.target;
        self.add(group);
    }
}
