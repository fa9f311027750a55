//! Decodes an ALU clause: bundles of up to five operations, each followed by its literals.

use smallvec::SmallVec;

use super::load::Processor;
use super::opcodes::{self, Meaning, Opcode, Unit};
use super::rules;
use crate::bits::{bit, field};

/// The slot of the transcendental unit, after the four vector slots.
pub const TRANS: usize = 4;

/// One channel of a register, whose number the index register may add to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Register {
    pub number: usize,
    pub channel: usize,
    pub is_relative: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    /// A word of a constant buffer, through the cache.
    Constant {
        buffer: usize,
        word: usize,
    },
    /// A literal, or a number that the encoding has a name for.
    Number(u32),
    /// What a slot of the bundle before computed.
    Forwarded(usize),
    /// The oldest result from the local data share, which this takes out of the queue.
    Queue,
    WaveId,
    EngineId,
}

#[derive(Clone, Copy)]
pub struct Source {
    pub operand: Operand,
    pub negate: bool,
    pub absolute: bool,
}

pub struct Operation {
    pub opcode: Opcode,
    /// The opcode's number, with 0x100 added for those of three sources.
    pub number: u32,
    pub slot: usize,
    pub sources: SmallVec<[Source; 3]>,
    pub destination: Option<Register>,
    pub bank_swizzle: usize,
    /// The value of the predicate in the lanes that run it.
    pub only_if: Option<bool>,
    pub sets_mask: bool,
    pub sets_predicate: bool,
    pub clamps: bool,
}

pub struct Bundle {
    /// In units of eight bytes from the start of the kernel.
    pub address: usize,
    pub operations: Vec<Operation>,
}

/// Constants that a clause has locked in the cache, counted in vectors of four words.
#[derive(Clone, Copy)]
pub struct Lock {
    pub buffer: usize,
    pub first: usize,
    pub count: usize,
}

pub fn decode_clause(
    words: &[u64],
    start: usize,
    locks: [Lock; 2],
    processor: Processor,
) -> Result<Vec<Bundle>, String> {
    let mut bundles = Vec::<Bundle>::new();
    let mut at = 0;
    while at < words.len() {
        let address = start + at;
        let explain = |cause: String| format!("the bundle at {address} {cause}");
        let length = words[at..].iter().position(|&word| bit(word, 31));
        let (slots, rest) = words[at..].split_at(length.ok_or_else(|| explain("runs past its clause".into()))? + 1);
        let mut decoder = Decoder { literals: rest, literal_slots: 0, locks, processor, last_slot: None };
        let operations =
            slots.iter().map(|&word| decoder.operation(word)).collect::<Result<_, _>>().map_err(explain)?;
        let bundle = Bundle { address, operations };
        rules::check(&bundle, &bundles, processor).map_err(explain)?;
        at += slots.len() + decoder.literal_slots;
        bundles.push(bundle);
    }
    Ok(bundles)
}

struct Decoder<'a> {
    /// The rest of the clause.
    literals: &'a [u64],
    literal_slots: usize,
    locks: [Lock; 2],
    processor: Processor,
    last_slot: Option<usize>,
}

impl Decoder<'_> {
    fn operation(&mut self, word: u64) -> Result<Operation, String> {
        let ternary = field(word, 45, 5) as u32;
        let is_ternary = ternary >= 4;
        let number = if is_ternary { 0x100 + ternary } else { field(word, 39, 11) as u32 };
        let opcode = match ternary {
            ..4 => opcodes::binary(number),
            opcodes::LDS => opcodes::lds(field(word, 53, 6) as u32),
            _ => opcodes::ternary(ternary).filter(|_| ternary != opcodes::FMA || self.processor.has_fma),
        };
        let opcode = opcode.ok_or_else(|| format!("has opcode {number:#x}, unknown on {}", self.processor.name))?;
        let is_lds = matches!(opcode.meaning, Meaning::Lds(_));
        if field(word, 26, 3) != 0 || !is_ternary && field(word, 37, 2) != 0 {
            return Err("has an index mode or an output modifier, which are not modelled".into());
        }

        let mut sources = SmallVec::new();
        for (index, start) in [0, 13, 32].into_iter().enumerate().take(opcode.sources) {
            let operand = self.operand(
                field(word, start, 9) as usize,
                field(word, start + 10, 2) as usize,
                bit(word, start + 9),
            )?;
            let absolute = !is_ternary && bit(word, 32 + index as u32);
            sources.push(Source { operand, negate: !is_lds && bit(word, start + 12), absolute });
        }
        let channel = field(word, 61, 2) as usize;
        let destination = Register { number: field(word, 53, 7) as usize, channel, is_relative: bit(word, 60) };
        Ok(Operation {
            opcode,
            number,
            slot: self.next_slot(opcode.unit, channel)?,
            sources,
            destination: Some(destination).filter(|_| if is_ternary { !is_lds } else { bit(word, 36) }),
            bank_swizzle: field(word, 50, 3) as usize,
            only_if: bit(word, 30).then_some(bit(word, 29)),
            sets_mask: !is_ternary && bit(word, 34),
            sets_predicate: !is_ternary && bit(word, 35),
            clamps: !is_lds && bit(word, 63),
        })
    }

    /// An operation takes the slot of the channel that it writes. One that comes out of order is the fifth.
    fn next_slot(&mut self, unit: Unit, channel: usize) -> Result<usize, String> {
        let in_order = self.last_slot.is_none_or(|last| channel > last);
        let suits_vector = self.processor.is_cayman || matches!(unit, Unit::Any | Unit::Vector);
        let slot = if in_order && suits_vector { channel } else { TRANS };
        if slot == TRANS && (self.processor.is_cayman || unit == Unit::Vector || self.last_slot == Some(TRANS)) {
            return Err("has an operation for which no slot is left".into());
        }
        self.last_slot = Some(slot);
        Ok(slot)
    }

    fn operand(&mut self, select: usize, channel: usize, is_relative: bool) -> Result<Operand, String> {
        Ok(match select {
            0..128 => Operand::Register(Register { number: select, channel, is_relative }),
            _ if is_relative => return Err("indexes something other than a register".into()),
            128..192 => {
                let Lock { buffer, first, count } = self.locks[(select - 128) / 32];
                let index = select % 32;
                if index >= count {
                    return Err("reads a constant that its clause has not locked".into());
                }
                Operand::Constant { buffer, word: 4 * (first + index) + channel }
            }
            221 => Operand::Queue,
            231 => Operand::WaveId,
            233 => Operand::EngineId,
            248 => Operand::Number(0),
            249 => Operand::Number(1f32.to_bits()),
            250 => Operand::Number(1),
            251 => Operand::Number(u32::MAX),
            252 => Operand::Number(0.5f32.to_bits()),
            253 => {
                let pair = self.literals.get(channel / 2).ok_or("has literals past the end of its clause")?;
                self.literal_slots = self.literal_slots.max(channel / 2 + 1);
                Operand::Number((pair >> (32 * (channel % 2))) as u32)
            }
            254 => Operand::Forwarded(channel),
            255 => Operand::Forwarded(TRANS),
            _ => return Err(format!("reads source {select}, which is not modelled")),
        })
    }
}
