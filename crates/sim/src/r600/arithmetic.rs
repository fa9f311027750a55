//! Runs one bundle. Every operation reads before any writes.

use super::bundle::{Bundle, Operand, Operation, Register, Source, TRANS};
use super::opcodes::Meaning;
use super::wave::{Row, Wave, undefined};
use crate::bits::{read_le, set_bits};
use crate::runtime::{FaultKind, Machine};

const SIGN: u32 = 1 << 31;

impl Wave<'_> {
    /// Returns whether the bundle has a barrier.
    pub fn compute(&mut self, bundle: &Bundle, machine: &mut Machine) -> Result<bool, FaultKind> {
        let active = self.active;
        let predicate = self.predicate;
        let lanes_of = |operation: &Operation| match operation.only_if {
            None => active,
            Some(wanted) => active & if wanted { predicate } else { !predicate },
        };
        let mut results = [[0; 64]; TRANS + 1];
        let mut queued = None;
        let mut has_barrier = false;
        for operation in &bundle.operations {
            let lanes = lanes_of(operation);
            let mut rows = [[0; 64]; 3];
            for (row, source) in rows.iter_mut().zip(&operation.sources) {
                *row = self.read(source, lanes)?;
            }
            let result = &mut results[operation.slot];
            let operands = |lane: usize| rows.each_ref().map(|row| row[lane]);
            match operation.opcode.meaning {
                Meaning::Compute(compute) | Meaning::Dot(compute) => {
                    for lane in set_bits(lanes) {
                        result[lane] = compute(operands(lane));
                    }
                }
                Meaning::Test(test) => {
                    let passed =
                        set_bits(lanes).filter(|&lane| test(operands(lane))).fold(0, |mask, lane| mask | 1 << lane);
                    for lane in set_bits(lanes & !passed) {
                        result[lane] = 1f32.to_bits();
                    }
                    if operation.sets_predicate {
                        self.predicate = predicate & !lanes | passed;
                    }
                    if operation.sets_mask {
                        self.active = active & !lanes | passed;
                    }
                }
                Meaning::SetIndex => {
                    for lane in set_bits(lanes) {
                        self.index_register[lane] = rows[0][lane];
                    }
                }
                Meaning::Barrier => has_barrier = true,
                Meaning::Lds(number) => queued = self.share(number, lanes, &rows, machine)?,
            }
        }
        if matches!(bundle.operations[0].opcode.meaning, Meaning::Dot(_)) {
            let sum = |lane: usize| results[..TRANS].iter().map(|row| f32::from_bits(row[lane])).sum::<f32>().to_bits();
            let sums = std::array::from_fn(sum);
            results[..TRANS].fill(sums);
        }
        self.queue.extend(queued);
        bundle
            .operations
            .iter()
            .try_for_each(|operation| self.retire(operation, lanes_of(operation), &results[operation.slot]))?;
        Ok(has_barrier)
    }

    fn retire(&mut self, operation: &Operation, lanes: u64, result: &Row) -> Result<(), FaultKind> {
        for lane in set_bits(lanes) {
            let number = f32::from_bits(result[lane]);
            let word = match operation.clamps {
                true if number > 0.0 => number.min(1.0).to_bits(),
                true => 0,
                false => result[lane],
            };
            self.forwarded[operation.slot][lane] = word;
            if let Some(register) = operation.destination {
                *self.word(register, lane)? = word;
            }
        }
        Ok(())
    }

    fn word(&mut self, register: Register, lane: usize) -> Result<&mut u32, FaultKind> {
        self.lane = lane;
        let index = if register.is_relative { self.index_register[lane].cast_signed() } else { 0 };
        Ok(&mut self.register(register.number.wrapping_add_signed(index as isize), register.channel)?[lane])
    }

    fn read(&mut self, source: &Source, lanes: u64) -> Result<Row, FaultKind> {
        let row = match source.operand {
            Operand::Register(register) if register.is_relative => {
                let mut row = [0; 64];
                for lane in set_bits(lanes) {
                    self.word(register, lane).map(|word| row[lane] = *word)?;
                }
                row
            }
            Operand::Register(register) => *self.register(register.number, register.channel)?,
            Operand::Constant { buffer, word } => {
                let bytes = self.dispatch.parameters.get(4 * word..4 * word + 4).filter(|_| buffer == 0);
                [read_le(bytes.ok_or_else(|| undefined("a constant is read from outside the kernel's arguments"))?)
                    as u32; 64]
            }
            Operand::Number(number) => [number; 64],
            Operand::Forwarded(slot) => self.forwarded[slot],
            Operand::Queue => {
                self.queue.pop_front().ok_or_else(|| undefined("the queue is popped while it is empty"))?
            }
            Operand::WaveId => [self.index as u32; 64],
            Operand::EngineId => [1; 64],
        };
        let cleared = if source.absolute { SIGN } else { 0 };
        let flipped = if source.negate { SIGN } else { 0 };
        Ok(row.map(|word| word & !cleared ^ flipped))
    }
}
