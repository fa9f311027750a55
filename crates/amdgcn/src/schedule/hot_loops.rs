//! What `warpsmith info` says of the loops that decide a kernel's speed: those with matrix instructions or spills.
//!
//! The counts are of finished code, and leave out inner loops. The time is that of one wave alone which runs every block of
//! the loop, by the scheduler's own [costs](super::costs).

use std::collections::BTreeMap;

use warpsmith_ir::{Md, Symbol};

use super::costs::{Model, Pipe};
use crate::isa::{Opcode, Traits};
use crate::machine::loops::Loops;
use crate::machine::{Dword, Inst, Label, MachineFunction, Motion, Physical};

#[derive(Clone, Debug)]
pub struct HotLoop {
    pub function: Symbol,
    /// The source location of its first matrix instruction, or else of its first instruction that has one.
    pub place: Option<Md>,
    /// 1 for a loop that is in no other.
    pub depth: u32,
    pub instructions: usize,
    pub matrix_instructions: usize,
    /// Spills and reloads: the accesses to scratch, and those to the VGPR lanes that hold SGPRs.
    pub spills: usize,
    /// Moves from one VGPR or AGPR to another.
    pub copies: usize,
    /// The percentage of a trip for which the matrix pipe is busy.
    pub matrix_pipe_use: u32,
}

pub fn hot_loops(function: &MachineFunction) -> Vec<HotLoop> {
    let loops = Loops::of(function);
    let mut bodies = BTreeMap::<Label, Vec<&Inst>>::new();
    for (label, block) in &function.blocks {
        if let Some(innermost) = loops.innermost(label) {
            bodies.entry(innermost.header).or_default().extend(&block.insts);
        }
    }
    let describe = |(header, body): (Label, Vec<&Inst>)| {
        let count = |is_counted: fn(&Inst) -> bool| body.iter().filter(|inst| is_counted(inst)).count();
        let matrices_first = body.iter().filter(|inst| is_matrix(inst)).chain(&body);
        HotLoop {
            function: function.symbol,
            place: matrices_first.filter_map(|inst| inst.line.0.expand()).next(),
            depth: function.blocks[header].depth,
            instructions: body.len(),
            matrix_instructions: count(is_matrix),
            spills: count(|inst| inst.mods.motion == Motion::Spill),
            copies: count(is_copy),
            matrix_pipe_use: matrix_pipe_use(function, &body),
        }
    };
    bodies.into_iter().map(describe).filter(|found| found.matrix_instructions + found.spills > 0).collect()
}

fn is_matrix(inst: &Inst) -> bool {
    inst.op.has(Traits::MATRIX)
}

fn is_copy(inst: &Inst) -> bool {
    use Opcode::{VAccvgprMovB32, VAccvgprRead, VAccvgprWrite, VMovB32, VMovB64, VSwapB32};
    let is_move = matches!(inst.op, VMovB32 | VMovB64 | VSwapB32 | VAccvgprMovB32 | VAccvgprRead | VAccvgprWrite);
    is_move && !inst.is_dpp() && inst.operands()[0].physical().is_some_and(Physical::is_vector)
}

/// The second trip is timed, since it starts with what the first left in flight.
fn matrix_pipe_use(function: &MachineFunction, body: &[&Inst]) -> u32 {
    let mut wave = Wave::new(function);
    wave.run(body);
    let first_trip_end = wave.clock;
    let busy = wave.run(body);
    (100 * busy).checked_div(wave.clock - first_trip_end).map_or(0, |percent| percent.min(100) as u32)
}

/// A scoreboard for one wave that issues in order. Times are in issue slots.
struct Wave<'a> {
    function: &'a MachineFunction,
    model: &'static Model,
    clock: u64,
    registers_ready: Vec<u64>,
    pipes_free: [u64; Pipe::COUNT],
}

impl<'a> Wave<'a> {
    fn new(function: &'a MachineFunction) -> Self {
        let model = Model::of(function.subtarget);
        Self { function, model, clock: 0, registers_ready: vec![0; Physical::COUNT], pipes_free: [0; Pipe::COUNT] }
    }

    /// Returns the time for which the matrix instructions hold their pipe.
    fn run(&mut self, body: &[&Inst]) -> u64 {
        let index = |dword: &Dword| Some(usize::from(dword.physical()?.0));
        let mut matrix_time = 0;
        for inst in body {
            let cost = self.model.cost(inst, self.function);
            // An accumulator passes from one matrix instruction to the next as soon as the pipe is free.
            let forwarded = if is_matrix(inst) { inst.accumulator().len() } else { 0 };
            let operands = &inst.operands()[..inst.operands().len() - forwarded];
            let ready = operands.iter().filter_map(index).map(|register| self.registers_ready[register]);
            let pipe_free = self.pipes_free[cost.pipe as usize];
            let issued = ready.fold(self.clock, u64::max).max(if cost.pipe.queues() { 0 } else { pipe_free });
            let started = issued.max(pipe_free);
            for register in inst.results().iter().filter_map(index) {
                self.registers_ready[register] = started + u64::from(cost.latency);
            }
            self.pipes_free[cost.pipe as usize] = started + u64::from(cost.busy);
            let wait_states = if inst.op == Opcode::SNop { inst.mods.immediate() as u64 } else { 0 };
            self.clock = issued + 1 + wait_states;
            matrix_time += if is_matrix(inst) { u64::from(cost.busy) } else { 0 };
        }
        matrix_time
    }
}
