//! A wave, and how the control-flow program steers its lanes with a stack of masks.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::bundle::TRANS;
use super::control::{Action, Instruction};
use super::dispatch::Dispatch;
use crate::bits::low_mask;
use crate::runtime::{Fault, FaultKind, Machine, junk};

/// A word for each lane.
pub type Row = [u32; 64];

/// A loop takes a whole entry of the stack, and a branch one of its four elements.
const ELEMENTS_IN_AN_ENTRY: usize = 4;

#[derive(PartialEq, Eq)]
pub enum Pause {
    AtBarrier,
    Ended,
}

/// The lanes that were active when a branch or a loop began.
#[derive(Clone, Copy)]
enum Frame {
    Branch(u64),
    Loop { entered: u64, broken: u64, continued: u64 },
}

pub struct Wave<'a> {
    pub dispatch: &'a Dispatch,
    /// Its place in its block.
    pub index: usize,
    pub active: u64,
    /// The lane that is being worked on, which a fault is blamed on.
    pub lane: usize,
    /// Four rows for each register.
    registers: Vec<Row>,
    stack: Vec<Frame>,
    pc: usize,
    /// How far the running ALU clause has come.
    next_bundle: usize,

    pub predicate: u64,
    pub index_register: Row,
    pub forwarded: [Row; TRANS + 1],
    pub queue: VecDeque<Row>,
    /// What atomics gave back, by where they were told to put it, and whether that has been waited for.
    pub returned: FxHashMap<u32, (u32, bool)>,
}

impl<'a> Wave<'a> {
    pub fn new(dispatch: &'a Dispatch, machine: &Machine, index: usize) -> Self {
        let size = dispatch.processor.wave_size;
        let lanes = size.min(machine.threads_per_block() - index * size);
        let junk_row = |row: usize| std::array::from_fn(|lane| junk((64 * row + lane) as u64) as u32);
        let mut registers = Vec::from_iter((0..4 * dispatch.resources.registers).map(junk_row));
        for lane in 0..lanes {
            let ids = [machine.thread_id(index * size + lane), machine.block];
            for (register, id) in registers.chunks_mut(4).zip(ids) {
                for (row, coordinate) in register.iter_mut().zip(id) {
                    row[lane] = coordinate;
                }
            }
        }
        Wave {
            dispatch,
            index,
            active: low_mask(lanes as u32),
            lane: 0,
            registers,
            stack: Vec::new(),
            pc: 0,
            next_bundle: 0,
            predicate: 0,
            index_register: junk_row(0),
            forwarded: [junk_row(1); TRANS + 1],
            queue: VecDeque::new(),
            returned: FxHashMap::default(),
        }
    }

    pub fn register(&mut self, number: usize, channel: usize) -> Result<&mut Row, FaultKind> {
        let declared = self.dispatch.resources.registers;
        if number >= declared {
            return Err(FaultKind::UndeclaredRegister(format!("T{}, of {declared} declared", number as isize)));
        }
        Ok(&mut self.registers[4 * number + channel])
    }

    pub fn run(&mut self, program: &[Instruction], machine: &mut Machine) -> Result<Pause, Box<Fault>> {
        self.advance(program, machine).map_err(|kind| {
            let place = match program.get(self.pc).map(|instruction| &instruction.action) {
                Some(Action::Alu { bundles, .. }) if self.next_bundle > 0 => {
                    format!("the bundle at {}", bundles[self.next_bundle - 1].address)
                }
                _ => format!("control-flow instruction {}", self.pc),
            };
            machine.fault(kind, self.index * self.dispatch.processor.wave_size + self.lane, place)
        })
    }

    fn advance(&mut self, program: &[Instruction], machine: &mut Machine) -> Result<Pause, FaultKind> {
        loop {
            let instruction = program.get(self.pc).ok_or_else(|| undefined("a jump leads out of the program"))?;
            if self.next_bundle == 0 {
                machine.issue()?;
            }
            let mut target = None;
            match &instruction.action {
                Action::Alu { bundles, pushes, pops } => {
                    if *pushes && self.next_bundle == 0 {
                        self.push_before_clause()?;
                    }
                    while let Some(bundle) = bundles.get(self.next_bundle) {
                        self.next_bundle += 1;
                        machine.issue()?;
                        if self.compute(bundle, machine)? {
                            return Ok(Pause::AtBarrier);
                        }
                    }
                    if !self.queue.is_empty() {
                        return Err(undefined("a clause ends with a result left in the queue"));
                    }
                    self.next_bundle = 0;
                    self.pop(*pops)?;
                }
                Action::Fetch(fetches) => {
                    for fetch in fetches {
                        machine.issue().and_then(|()| self.fetch(fetch, machine))?;
                    }
                }
                Action::Write(write) => self.write(write, machine)?,
                Action::WaitForAcknowledgements => {
                    for result in self.returned.values_mut() {
                        result.1 = true;
                    }
                }
                action => target = self.steer(action)?,
            }
            if instruction.ends_program {
                return Ok(Pause::Ended);
            }
            self.pc = target.unwrap_or(self.pc + 1);
        }
    }

    /// Returns where to go, if not to the next instruction.
    fn steer(&mut self, action: &Action) -> Result<Option<usize>, FaultKind> {
        match *action {
            Action::Push => self.push(Frame::Branch(self.active))?,
            Action::Pop(count) => self.pop(count)?,
            Action::Jump { target, pops } | Action::Else { target, pops } => {
                if matches!(action, Action::Else { .. }) {
                    let Some(&Frame::Branch(before)) = self.stack.last() else {
                        return Err(undefined("ELSE is outside a branch"));
                    };
                    self.active = before & !self.active & !self.waiting_in_loop();
                }
                if self.active == 0 {
                    return self.pop(pops).map(|()| Some(target));
                }
            }
            Action::LoopStart { exit } if self.active == 0 => return Ok(Some(exit)),
            Action::LoopStart { .. } => self.push(Frame::Loop { entered: self.active, broken: 0, continued: 0 })?,
            Action::Break { end } | Action::Continue { end } => {
                let depth = self.stack.iter().rposition(|frame| matches!(frame, Frame::Loop { .. }));
                let Some((Frame::Loop { entered, broken, continued }, depth)) =
                    depth.map(|at| (&mut self.stack[at], at))
                else {
                    return Err(undefined("a break or a continue is outside a loop"));
                };
                let leaving = std::mem::take(&mut self.active);
                if matches!(action, Action::Break { .. }) {
                    *broken |= leaving
                } else {
                    *continued |= leaving
                }
                if *entered == *broken | *continued {
                    self.stack.truncate(depth + 1);
                    return Ok(Some(end));
                }
            }
            Action::LoopEnd { body } => {
                let Some(Frame::Loop { entered, broken, .. }) = self.stack.pop() else {
                    return Err(undefined("a loop ends inside a branch"));
                };
                self.active = entered & !broken;
                if self.active != 0 {
                    self.stack.push(Frame::Loop { entered, broken, continued: 0 });
                    return Ok(Some(body));
                }
                self.active = entered;
            }
            _ => {}
        }
        Ok(None)
    }

    /// The lanes that sit out the rest of the innermost loop's iteration.
    fn waiting_in_loop(&self) -> u64 {
        let waiting = |frame: &Frame| match *frame {
            Frame::Loop { broken, continued, .. } => Some(broken | continued),
            Frame::Branch(_) => None,
        };
        self.stack.iter().rev().find_map(waiting).unwrap_or(0)
    }

    fn loop_depth(&self) -> usize {
        self.stack.iter().filter(|frame| matches!(frame, Frame::Loop { .. })).count()
    }

    fn push_before_clause(&mut self) -> Result<(), FaultKind> {
        // An erratum that both Mesa and LLVM work around.
        if self.dispatch.processor.is_cayman && self.loop_depth() > 1 {
            return Err(FaultKind::Hazard(
                "ALU_PUSH_BEFORE in nested loops, where Cayman needs a PUSH of its own".into(),
            ));
        }
        self.push(Frame::Branch(self.active))
    }

    fn push(&mut self, frame: Frame) -> Result<(), FaultKind> {
        self.stack.push(frame);
        let elements = self.stack.len() + (ELEMENTS_IN_AN_ENTRY - 1) * self.loop_depth();
        let fits = elements <= ELEMENTS_IN_AN_ENTRY * self.dispatch.resources.stack_entries;
        if fits { Ok(()) } else { Err(FaultKind::StackOverflow) }
    }

    fn pop(&mut self, count: usize) -> Result<(), FaultKind> {
        for _ in 0..count {
            let Some(Frame::Branch(before)) = self.stack.pop() else {
                return Err(undefined("a pop finds no branch on the stack"));
            };
            self.active = before & !self.waiting_in_loop();
        }
        Ok(())
    }
}

pub fn undefined(what: &str) -> FaultKind {
    FaultKind::Undefined(what.into())
}
