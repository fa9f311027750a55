//! One wave: fetches each instruction, has it checked, and carries out those that steer the wave.

use super::{Block, LaneFault, indexing, lanes, scalar, transfer, vector};
use crate::amdgcn::check::barriers::LdsStores;
use crate::amdgcn::check::clauses::Clause;
use crate::amdgcn::check::hazards::Hazards;
use crate::amdgcn::check::waits::Waits;
use crate::amdgcn::check::{Conflict, Examined};
use crate::amdgcn::dispatch::Dispatch;
use crate::amdgcn::instruction::{Control, Field, Kind};
use crate::amdgcn::registers::{Mode, Registers, Span};
use crate::bits::{field, low_mask};
use crate::runtime::{Arrival, Fault, FaultKind, Machine};

/// The instructions of one turn. Turns must end, since a wave may be spinning on what another will write.
const TURN: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Running,
    AtBarrier,
    Finished,
}

pub struct Wave {
    index: usize,
    /// The position of the next instruction.
    position: u64,
    progress: Progress,
    registers: Registers,
    /// Whether `s_set_gpr_idx_on` is in force.
    is_indexing: bool,
    waits: Waits,
    hazards: Hazards,
    clause: Clause,
}

impl Wave {
    pub fn new(block: &Block, index: usize) -> Wave {
        Wave {
            index,
            position: block.dispatch.descriptor.entry,
            progress: Progress::Running,
            registers: block.dispatch.initial_registers(&block.machine, index),
            is_indexing: false,
            waits: Waits::default(),
            hazards: Hazards::default(),
            clause: Clause::default(),
        }
    }

    /// Takes a turn.
    pub fn resume(&mut self, block: &mut Block) -> Result<Progress, Box<Fault>> {
        if self.progress == Progress::AtBarrier && block.machine.barriers.take_release(self.index).is_some() {
            self.progress = Progress::Running;
        }
        for _ in 0..TURN {
            if self.progress != Progress::Running {
                break;
            }
            let position = self.position;
            self.step(block).map_err(|LaneFault { lane, kind }| {
                let lane = lane.unwrap_or_else(|| lanes::first_active(self.registers.exec()));
                block.machine.fault(kind, self.first_thread() + lane, block.code.describe(position))
            })?;
        }
        Ok(self.progress)
    }

    fn first_thread(&self) -> usize {
        self.index * self.registers.wave_size
    }

    fn step(&mut self, block: &mut Block) -> Result<(), LaneFault> {
        let Block { dispatch, code, machine, segments, lds_stores } = block;
        machine.issue()?;
        let (mut examined, indexed) = (code.fetch(self.position)?, &mut None);
        if let Some(instruction) = indexing::apply(&examined.instruction, self.registers.m0(), self.is_indexing)? {
            examined = indexed.insert(code.examine(instruction)?);
        }
        self.check(examined, dispatch, lds_stores)
            .map_err(|Conflict { kind, message, earlier }| kind(message.replace("{}", &code.name(earlier))))?;
        self.position += examined.instruction.size;

        let (first_thread, registers) = (self.first_thread(), &mut self.registers);
        match &examined.instruction.kind {
            Kind::Scalar(operation) => scalar::execute(operation, registers),
            Kind::Vector(operations) => vector::execute(operations, registers),
            Kind::Permute(permute) => lanes::permute(permute, registers),
            Kind::ScalarLoad(load) => transfer::load_scalars(load, registers, segments, &mut machine.memory)?,
            Kind::Transfer(it) => transfer::execute(it, registers, first_thread, segments, &mut machine.memory)?,
            Kind::Control(control) => {
                self.control(*control, dispatch, machine)?;
                if self.progress != Progress::Finished && !code.contains(self.position) {
                    let address = dispatch.base.wrapping_add(self.position);
                    return Err(FaultKind::Undefined(format!("a jump to {address:#x}, which is not code")).into());
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn check(&mut self, examined: &Examined, dispatch: &Dispatch, lds_stores: &mut LdsStores) -> Result<(), Conflict> {
        let target = dispatch.object.target;
        self.waits.issue(examined, self.position, target.processor)?;
        lds_stores.issue(self.index, &examined.instruction.kind, self.position, &self.registers, &self.waits)?;
        self.hazards.issue(examined, self.position, target.processor.hazards)?;
        if target.may_replay { self.clause.issue(examined, self.position) } else { Ok(()) }
    }

    fn control(&mut self, control: Control, dispatch: &Dispatch, machine: &mut Machine) -> Result<(), FaultKind> {
        let registers = &mut self.registers;
        let next = dispatch.base + self.position;
        let mut set = |span: Option<Span>, value| span.into_iter().for_each(|span| registers.set_scalar(span, value));
        match control {
            Control::Idle(_) | Control::Wait { .. } | Control::DrainVectorAlu | Control::WriteBack => {}
            Control::Branch { condition, distance, link } => {
                set(link, next);
                if condition.is_none_or(|(condition, wanted)| registers.test(condition) == wanted) {
                    self.position = self.position.wrapping_add_signed(distance);
                }
            }
            Control::Jump { target, link } => {
                self.position = registers.uniform(target).wrapping_sub(dispatch.base);
                link.into_iter().for_each(|link| registers.set_scalar(link, next));
            }
            Control::Barrier => {
                machine.barriers.arrive(self.index, Arrival { waits: true, ..Arrival::default() })?;
                self.progress = Progress::AtBarrier;
            }
            Control::End => self.progress = Progress::Finished,
            Control::Trap => return Err(FaultKind::Trap),
            Control::ReadClock(destination) => set(Some(destination), machine.issued()),
            Control::GetHardware { id, field: Field { low, width }, destination } => {
                const SHADER_CYCLES: u16 = 29;
                let value = match id {
                    Mode::ID => registers.mode.0.into(),
                    SHADER_CYCLES => machine.issued() & low_mask(20),
                    _ => return Err(FaultKind::Unsupported(format!("the simulator lacks hardware register {id}"))),
                };
                destination.into_iter().for_each(|span| registers.set_scalar(span, field(value, low, width)));
            }
            Control::SetHardware { id, field, source } => {
                let mode = field.insert(registers.mode.0.into(), registers.uniform(source)) as u32;
                if id != Mode::ID || mode & !Mode::SIMULATED != 0 {
                    return Err(FaultKind::Unsupported(format!(
                        "the simulator lacks this setting of hardware register {id}"
                    )));
                }
                registers.mode = Mode(mode);
            }
            Control::StartIndexing { index, operands } => {
                let m0 = indexing::OPERANDS
                    .insert(indexing::INDEX.insert(registers.m0(), registers.uniform(index)), operands);
                registers.set_scalar(Span::new(Span::M0, 1), m0);
                self.is_indexing = true;
            }
            Control::StopIndexing => self.is_indexing = false,
        }
        Ok(())
    }
}
