//! One wave: fetches each instruction, has it checked, and carries out those that steer the wave.

use super::{Block, LaneFault, indexing, lanes, matrix, scalar, tensor, transfer, vector};
use crate::amdgcn::check::{Conflict, History};
use crate::amdgcn::dispatch::Dispatch;
use crate::amdgcn::instruction::{Control, Counter, Field, Kind, NamedBarrier};
use crate::amdgcn::isa::memory::Action;
use crate::amdgcn::isa::{Generation, Isa};
use crate::amdgcn::processor::Features;
use crate::amdgcn::registers::{Mode, Registers, Span};
use crate::amdgcn::timing::Alone;
use crate::amdgcn::timing::compute_unit::Path;
use crate::bits::{field, low_mask, set_bits};
use crate::runtime::{Actor, Arrival, Fault, FaultKind, Machine, Manner};

/// The instructions of one turn. Turns must end, since a wave may be spinning on what another will write.
const TURN: usize = 1024;

/// Numbers for `s_getreg` and `s_setreg`.
const HW_ID: u16 = 4;
const XCC_ID: u16 = 20;
const FLAT_SCRATCH: u16 = 20;
const FLAT_SCRATCH_HIGH: u16 = 21;
const HW_ID1: u16 = 23;
const HW_ID2: u16 = 24;
const STATUS_2: u16 = 28;
const SCHEDULING_MODE: u16 = 26;
const SHADER_CYCLES: u16 = 29;
const SHADER_CYCLES_HIGH: u16 = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Running,
    AtBarrier,
    AtNamedBarrier,
    Finished,
}

pub struct Wave {
    pub index: usize,
    /// The position of the next instruction.
    position: u64,
    progress: Progress,
    registers: Registers,
    /// Whether `s_set_gpr_idx_on` is in force.
    is_indexing: bool,
    /// How many barriers it has passed, and whether it has signalled the next without yet waiting for it.
    barriers: usize,
    has_arrived: bool,
    history: History,
    pub alone: Alone,
    pub path: Path,
}

impl Wave {
    pub fn new(block: &Block, index: usize) -> Wave {
        Wave {
            index,
            position: block.dispatch.descriptor.entry,
            progress: Progress::Running,
            registers: block.dispatch.initial_registers(block.machine, index),
            is_indexing: false,
            barriers: 0,
            has_arrived: false,
            history: History::default(),
            alone: Alone::default(),
            path: Path::default(),
        }
    }

    /// Takes a turn.
    pub fn resume(&mut self, block: &mut Block) -> Result<Progress, Box<Fault>> {
        if self.progress == Progress::AtBarrier && block.machine.barriers.take_release(self.index).is_some() {
            self.progress = Progress::Running;
            self.alone.timeline.stall_until(block.arrivals[self.barriers % 2]);
            self.barriers += 1;
        }
        if self.progress == Progress::AtNamedBarrier && block.named_barriers.take_release(self.index) {
            self.progress = Progress::Running;
        }
        for _ in 0..TURN {
            if self.progress != Progress::Running {
                break;
            }
            let position = self.position;
            self.step(block).map_err(|LaneFault { lane, kind }| {
                let lane = lane.unwrap_or_else(|| lanes::first_active(self.registers.exec()));
                block.machine.fault_at(kind, self.first_thread() + lane, position as u32, |site| block.code.cite(site))
            })?;
        }
        Ok(self.progress)
    }

    pub fn first_thread(&self) -> usize {
        self.index * self.registers.wave_size
    }

    fn step(&mut self, block: &mut Block) -> Result<(), LaneFault> {
        let Block { dispatch, code, machine, segments, lds_stores, named_barriers, arrivals, .. } = block;
        machine.issue()?;
        let banks = self.registers.mode.banks();
        let mut examined = code.fetch(self.position, banks)?;
        let rebanked = &mut None;
        if examined.banks != banks {
            examined = rebanked.insert(code.read(self.position, banks)?);
        }
        let indexed = &mut None;
        if let Some(instruction) = indexing::apply(&examined.instruction, self.registers.m0(), self.is_indexing)? {
            examined = indexed.insert(code.examine(instruction, self.position, banks)?);
        }
        let kind = &examined.instruction.kind;
        let position = self.position;
        machine.memory.site = position as u32;
        (self.history.issue(examined, position, dispatch.target, self.registers.mode))
            .and_then(|()| lds_stores.issue(self.index, kind, position, &self.registers, &self.history.waits))
            .map_err(|Conflict { kind, message, earlier }| kind(message.replace("{}", &code.name(earlier))))?;
        self.alone.issue(examined);
        self.position += examined.instruction.size;

        let first_thread = self.first_thread();
        let registers = &mut self.registers;
        match kind {
            Kind::Scalar(operation) => scalar::execute(operation, registers),
            Kind::Vector(operations) => vector::execute(operations, registers),
            Kind::Matrix(it) => matrix::execute(it, registers)?,
            Kind::Permute(permute) => lanes::permute(permute, registers),
            Kind::ScalarLoad(load) => {
                transfer::load_scalars(load, self.index, registers, segments, &mut machine.memory)?
            }
            Kind::Transfer(it) => {
                let is_strong = it.is_coherent || matches!(it.action, Action::Atomic { .. });
                let manner = if is_strong { Manner::Strong } else { Manner::Plain };
                machine
                    .memory
                    .in_manner(manner, |memory| transfer::execute(it, registers, first_thread, segments, memory))?
            }
            Kind::Tensor(it) => {
                let filled = tensor::execute(it, registers, first_thread, segments, &mut machine.memory)?;
                lds_stores.fill(self.index, filled.into_iter(), Counter::Tensor, position, &self.history.waits);
            }
            Kind::Control(Control::Named(NamedBarrier::Wait, _)) => self.progress = Progress::AtNamedBarrier,
            &Kind::Control(Control::Named(action, barrier)) => {
                let operand = registers.uniform(barrier);
                let scc = named_barriers.apply(self.index, action, operand, machine.memory.sanitizer())?;
                registers.scc = scc.unwrap_or(registers.scc);
            }
            &Kind::Control(Control::BarrierState { barrier, destination }) => {
                registers.set_scalar(destination, named_barriers.state(registers.uniform(barrier))?)
            }
            Kind::Control(control) => {
                let next = self.position;
                let scalar_counter = dispatch.target.processor.scalar_counter() as usize;
                match control {
                    Control::Wait(counts) if counts[scalar_counter] == Some(0) => {
                        segments.scalar_cache.complete(self.index)
                    }
                    Control::End => segments.scalar_cache.complete(self.index),
                    Control::InvalidateScalarCache => segments.scalar_cache.invalidate(),
                    _ => {}
                }
                self.control(*control, dispatch, machine, arrivals)?;
                if self.position != next {
                    self.path.record(position, self.position);
                    self.alone.timeline.stall_for(dispatch.target.processor.speeds.branch);
                }
                if self.progress != Progress::Finished && !code.contains(self.position) {
                    let address = dispatch.base.wrapping_add(self.position);
                    return Err(FaultKind::Undefined(format!("a jump to {address:#x}, which is not code")).into());
                }
            }
        }
        Ok(())
    }

    fn barrier(
        &mut self,
        arrives: bool,
        waits: bool,
        machine: &mut Machine,
        arrivals: &mut [u64; 2],
    ) -> Result<(), FaultKind> {
        if arrives == self.has_arrived {
            return Err(FaultKind::Undefined("signals of the barrier and waits for it must alternate".into()));
        }
        if arrives {
            self.attend(machine)?;
            machine.arrive(self.index, Arrival { waits: true, ..Arrival::default() })?;
            let latest = &mut arrivals[self.barriers % 2];
            *latest = self.alone.timeline.now().max(*latest);
        }
        self.has_arrived = !waits;
        if waits {
            self.progress = Progress::AtBarrier;
        }
        Ok(())
    }

    /// Tells the sanitizer which of the wave's threads are at the barrier.
    fn attend(&self, machine: &mut Machine) -> Result<(), FaultKind> {
        let actor = machine.memory.actor(self.first_thread());
        let lanes = (machine.threads_per_block() - self.first_thread()).min(self.registers.wave_size);
        let Some(sanitizer) = machine.memory.sanitizer() else { return Ok(()) };
        match set_bits(low_mask(lanes as u32) & !self.registers.exec()).next() {
            Some(lane) => Err(sanitizer.masked_off(Actor { thread: actor.thread + lane, ..actor })),
            // Waves meet at different instructions on purpose, to run out of step.
            None => sanitizer.attend(actor, 0, false),
        }
    }

    fn control(
        &mut self,
        control: Control,
        dispatch: &Dispatch,
        machine: &mut Machine,
        arrivals: &mut [u64; 2],
    ) -> Result<(), FaultKind> {
        let registers = &mut self.registers;
        let processor = dispatch.target.processor;
        let next = dispatch.base + self.position;
        let mut set = |span: Option<Span>, value| {
            if let Some(span) = span {
                registers.set_scalar(span, value);
            }
        };
        match control {
            Control::Idle(_) | Control::Hint | Control::SetPriority(_) | Control::VectorNop | Control::Cache(_) => {}
            Control::Wait(_) | Control::WaitAlu(_) | Control::InvalidateScalarCache => {}
            Control::Branch { condition, distance, link } => {
                set(link, next);
                if condition.is_none_or(|(condition, wanted)| registers.test(condition) == wanted) {
                    self.position = self.position.wrapping_add_signed(distance);
                }
            }
            Control::Jump { target, link } => {
                self.position = registers.uniform(target).wrapping_sub(dispatch.base);
                if let Some(link) = link {
                    registers.set_scalar(link, next);
                }
            }
            Control::Barrier { arrives, waits } => self.barrier(arrives, waits, machine, arrivals)?,
            Control::End => {
                self.progress = Progress::Finished;
                let actor = machine.memory.actor(self.first_thread());
                machine.memory.sanitizer().map_or(Ok(()), |sanitizer| sanitizer.exit(actor))?;
            }
            Control::ClusterBarrier if dispatch.cluster.is_some_and(|cluster| cluster != [1; 3]) => {
                return Err(FaultKind::Unsupported(
                    "the simulator runs a cluster's blocks one by one, with no barrier".into(),
                ));
            }
            Control::ClusterBarrier | Control::Named(..) | Control::BarrierState { .. } => {}
            Control::Skip(distance) => self.position = self.position.wrapping_add(registers.uniform(distance)),
            Control::Trap => return Err(FaultKind::Trap),
            Control::ReadClock(destination) | Control::ReadCycles(destination) => {
                set(Some(destination), machine.clock()?)
            }
            Control::GetHardware { id, field: Field { low, width }, destination } => {
                let value = match id {
                    Mode::ID => registers.mode.0.into(),
                    // These say where the wave runs, and the simulated GPU has one compute unit.
                    HW_ID if !processor.generation().is_rdna() => 0,
                    XCC_ID if matches!(processor.isa, Isa::Gfx942 | Isa::Gfx950) => 0,
                    HW_ID1 | HW_ID2 if processor.generation().is_rdna() => 0,
                    SHADER_CYCLES if processor.generation() == Generation::Gfx12 => machine.clock()? & low_mask(32),
                    SHADER_CYCLES_HIGH if processor.generation() == Generation::Gfx12 => machine.clock()? >> 32,
                    STATUS_2 if processor.isa == Isa::Gfx1250 => cluster_status(dispatch, machine),
                    SHADER_CYCLES => machine.clock()? & low_mask(20),
                    _ => return Err(FaultKind::Unsupported(format!("the simulator lacks hardware register {id}"))),
                };
                if let Some(span) = destination {
                    registers.set_scalar(span, field(value, low, width));
                }
            }
            Control::SetHardware { id: id @ (FLAT_SCRATCH | FLAT_SCRATCH_HIGH), field, source }
                if processor.generation().is_rdna() && !processor.has(Features::OWN_SCRATCH) =>
            {
                let half = Span::new(Span::FLAT_SCRATCH + id - FLAT_SCRATCH, 1);
                registers.set_scalar(half, field.insert(registers.scalar(half), registers.uniform(source)));
            }
            // The waits that "expert" scheduling leaves to the program are not checked.
            Control::SetHardware { id: SCHEDULING_MODE, .. } if processor.generation() == Generation::Gfx12 => {}
            Control::SetHardware { id, field, source } => {
                let mode = field.insert(registers.mode.0.into(), registers.uniform(source)) as u32;
                let simulated =
                    if processor.isa == Isa::Gfx1250 { Mode::SIMULATED_ON_GFX1250 } else { Mode::SIMULATED };
                if id != Mode::ID || mode & !simulated != 0 {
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

/// `IB_STS2`: a cluster's number, which is not zero, and the block's place in it. LLVM reads the two from bits 6 and 21.
fn cluster_status(dispatch: &Dispatch, machine: &Machine) -> u64 {
    let Some(cluster) = dispatch.cluster else { return 0 };
    let place = (0..3).rev().fold(0, |place, axis| place * cluster[axis] + machine.block[axis] % cluster[axis]);
    1 << 6 | u64::from(place) << 21
}
