//! Inline assembly: bare PTX statements that run for some lanes of a warp, on another executor's [`Machine`].
//!
//! The caller replaces each placeholder in the text by a register name of its choice, and lists those registers.
//! Memory, special registers and barriers are the machine's. To a `.sync` operation, lanes outside the run have exited,
//! and at a barrier the run's lanes stand for their whole warp. Asynchronous copies complete at once.

use super::ParseError;
use super::exec::{Progress, Warp};
use super::program::{Lanes, Place, Program};
use super::types::{Kind, Type};
use super::units::Units;
use crate::bits::low_mask;
use crate::runtime::{AddressWidth, Fault, Machine};

/// Decoded inline assembly, which can run any number of times.
pub struct Snippet {
    program: Program,
    /// The slot of each word of the operands, and the bits that it has.
    words: Vec<(usize, u64)>,
    /// The slot of the carry flag, which outlives a statement.
    carry: usize,
}

impl Snippet {
    /// Each operand is a register's name and its width in bits: 1 for a predicate, or 8, 16, 32, 64 or 128.
    pub fn parse(text: &str, operands: &[(&str, u32)], width: AddressWidth) -> Result<Snippet, ParseError> {
        let register = |&(name, bits)| match bits {
            1 => Ok((name, Type::PRED)),
            8 | 16 | 32 | 64 | 128 => Ok((name, Type::new(Kind::Bits, bits))),
            _ => {
                Err(ParseError { line: 1, message: format!("operand `{name}` has {bits} bits, which no register has") })
            }
        };
        let registers = operands.iter().map(register).collect::<Result<Vec<_>, _>>()?;
        let program = Program::parse_snippet(text, &registers, width)?;
        let mut words = Vec::new();
        for (place, (_, ty)) in program.functions[0].params.iter().zip(registers) {
            if let &Place::Register { slot, .. } = place {
                words.extend((slot..slot + ty.words()).map(|slot| (slot as usize, low_mask(ty.bits))));
            }
        }
        let Some(&Place::Register { slot: carry, .. }) = program.functions[0].params.last() else {
            unreachable!("the carry flag follows the operands")
        };
        Ok(Snippet { program, words, carry: carry as usize })
    }

    /// Prepares a run for `lanes` of the `warp`th warp of the machine's block, all of which must exist.
    ///
    /// `inputs` holds the operands in order, with two entries for one of 128 bits, the low half first. An operand that
    /// is `None`, such as a pure output, starts as junk.
    pub fn start(
        &self,
        machine: &mut Machine,
        warp: usize,
        lanes: u32,
        inputs: &[Option<Lanes>],
    ) -> Result<SnippetRun<'_>, Box<Fault>> {
        let mut warp = Warp::start(&self.program, &self.program.functions[0], machine, warp, lanes)?;
        for (&(slot, mask), input) in self.words.iter().zip(inputs) {
            if let Some(values) = input {
                warp.slots()[slot] = values.map(|value| value & mask);
            }
        }
        Ok(SnippetRun { snippet: self, warp, units: Units::eager() })
    }
}

/// A snippet under way. It can stop before its end, because it may wait for other warps.
pub struct SnippetRun<'s> {
    snippet: &'s Snippet,
    warp: Warp<'s>,
    units: Units,
}

impl SnippetRun<'_> {
    /// Runs for a while. Until this gives [`Progress::Finished`], let the other warps run and then call it again.
    pub fn resume(&mut self, machine: &mut Machine) -> Result<Progress, Box<Fault>> {
        self.warp.resume(machine, &mut self.units)
    }

    /// The fault to report if the run is blocked and no other warp can go on.
    pub fn deadlock(&self, machine: &Machine) -> Box<Fault> {
        self.warp.deadlock(machine)
    }

    /// Each lane's carry flag: to set before the run, and to read after it.
    pub fn carry(&mut self) -> &mut Lanes {
        &mut self.warp.slots()[self.snippet.carry]
    }

    /// The lanes that executed `exit`, whose threads must go no further.
    pub fn exited(&self) -> u32 {
        self.warp.exited
    }

    /// The final values of the operands, laid out as the inputs were.
    pub fn into_operands(mut self) -> Vec<Lanes> {
        self.snippet.words.iter().map(|&(slot, _)| self.warp.slots()[slot]).collect()
    }
}
