//! A function's bytes. Every field's place has been compared with llc's output, or where llc has no such instruction,
//! with Mesa's.

use super::Finished;
use crate::isa::{CACHE_WINDOW, Class, RETURNING, WriteOp};
use crate::machine::{Buffer, Inst, Op, Operand, Source};
use crate::processor::Generation;
use crate::program::{AluClause, Control, StackEffect};
use crate::schedule::{Bundle, Destination, Slot};

/// Makes an instruction wait for those before it.
const BARRIER: u32 = 1 << 31;
const END_OF_PROGRAM: u32 = 1 << 21;

/// Packs fields, each given with the position of its lowest bit.
macro_rules! fields {
    ($($value:expr => $position:expr),* $(,)?) => { 0 $(| ($value as u32) << $position)* };
}

fn swizzle(selects: [u8; 4]) -> u32 {
    selects.into_iter().rev().fold(0, |all, select| all << 3 | u32::from(select))
}

/// The words of `.text`.
#[derive(Default)]
pub struct Text {
    pub words: Vec<u32>,
    /// Which of them are offsets into the tables.
    pub table_references: Vec<usize>,
}

impl Finished {
    pub(super) fn encode(&self, text: &mut Text) {
        let start = text.words.len();
        let addresses = self.clause_addresses();
        let controls = || self.program.controls.iter().zip(&addresses);
        for (index, (control, &address)) in controls().enumerate() {
            text.words.extend(self.control(control, index, address));
        }
        for (control, address) in controls() {
            if let Control::Fetches { insts, .. } = control {
                text.words.resize(start + 2 * address, 0);
                text.words.extend(insts.iter().flat_map(|inst| self.fetch(inst)));
            }
        }
        for (control, _) in controls() {
            if let Control::Alu(clause) = control {
                for bundle in &clause.bundles {
                    self.bundle(bundle, clause, text);
                }
            }
        }
    }

    /// The opcode's field of a control-flow instruction other than an ALU clause.
    fn opcode(&self, code: u32, old_code: u32) -> u32 {
        BARRIER | if self.machine.processor.has_compute() { code << 22 } else { old_code << 23 }
    }

    fn control(&self, control: &Control, index: usize, clause: usize) -> [u32; 2] {
        let processor = self.machine.processor;
        let plain = |code: u32, address: usize, rest: u32| [address as u32, self.opcode(code, code) | rest];
        match *control {
            Control::Alu(AluClause { words, locks, effect, .. }) => {
                // A lock of mode 2 takes two lines of 64 words.
                let [first, second] =
                    locks.0.map(|lock| lock.map_or([0; 3], |(buffer, window)| [buffer.into(), 2, 2 * window]));
                let code = match effect {
                    StackEffect::None => 8,
                    StackEffect::PushBefore => 9,
                    StackEffect::PopAfter => 10,
                };
                [
                    fields!(clause => 0, first[0] => 22, second[0] => 26, first[1] => 30),
                    fields!(second[1] => 0, first[2] => 2, second[2] => 10, words - 1 => 18, code => 26) | BARRIER,
                ]
            }
            Control::Fetches { ref insts, by_vertex_cache } => {
                let count = insts.len() as u32 - 1;
                let count =
                    if processor.has_compute() { count << 10 } else { fields!(count % 8 => 10, count / 8 => 19) };
                plain(1 + u32::from(by_vertex_cache), clause, count)
            }
            Control::Memory(ref inst) => self.memory(inst, if self.ends_program(index) { END_OF_PROGRAM } else { 0 }),
            Control::LoopEnd { body } => plain(0x05, body, 0),
            Control::LoopStart { exit } => plain(0x06, exit, 0),
            Control::Break { end } => plain(0x09, end, 0),
            Control::Jump { target, pops } => plain(0x0A, target, pops),
            Control::Push => plain(0x0B, index + 1, 1),
            Control::Else { target } => plain(0x0D, target, 1),
            Control::Pop => plain(0x0E, index + 1, 1),
            Control::FetchVertex => plain(0x13, 0, 0),
            Control::End if processor.is_cayman() => plain(0x20, 0, 0),
            Control::End => plain(0x00, 0, END_OF_PROGRAM),
        }
    }

    fn memory(&self, inst: &Inst, end: u32) -> [u32; 2] {
        match inst.op {
            Op::Write { op, target, channels, returns } => {
                let [index, data] = self.write_registers(inst, channels);
                let is_plain = matches!(op, WriteOp::Store | WriteOp::StoreWords) && !returns;
                let (code, mask) = if is_plain { (0x57, channels) } else { (0x56, 0b1111) };
                // An indexed write is of type 1, and of type 3 if it is marked and acknowledged.
                let (op, kind) = if returns { (op as u32 + RETURNING, 3) } else { (op as u32, 1) };
                [
                    fields!(target => 0, op => 4, kind => 13, data => 15, index => 23),
                    fields!(mask => 12, code => 22, returns => 30) | BARRIER | end,
                ]
            }
            Op::Export { kind, base, is_last } => [
                fields!(base => 0, kind => 13, self.register(&inst.sources) => 15, 3 => 30),
                swizzle(self.source_swizzle(inst))
                    | self.opcode(0x53 + u32::from(is_last), 0x27 + u32::from(is_last))
                    | end,
            ],
            Op::StreamOut { buffer, base, channels } => [
                fields!(base => 0, self.register(&inst.sources) => 15),
                fields!(0xFFF => 0, channels => 12)
                    | self.opcode(0x40 + u32::from(buffer), 0x20 + u32::from(buffer))
                    | end,
            ],
            Op::WaitForWrites => [0, self.opcode(0x1A, 0x1A)],
            _ => unreachable!("nothing else is a control-flow instruction"),
        }
    }

    fn fetch(&self, inst: &Inst) -> [u32; 4] {
        let (register, selects) = self.result_swizzle(inst);
        let result = fields!(register => 0, swizzle(selects) => 9);
        match inst.op {
            Op::Fetch { buffer, offset, bytes, .. } => {
                let address = self.location(&inst.sources[0]).expect("an address is in a register");
                let format = match (buffer, bytes) {
                    // Four scaled, signed floats, which is to say their bits.
                    (Buffer::Constants(_), _) => fields!(0x23 => 22, 2 => 28, 0b11 => 30),
                    (_, bytes) => fields!([0x01, 0x05, 0x0D, 0x1D, 0x22][bytes.ilog2() as usize] => 22, 1 => 28),
                };
                let is_mega = !self.machine.processor.is_cayman();
                let mega_count = if is_mega { bytes } else { 0 };
                [
                    fields!(2 => 5, buffer.number() => 8, address.register => 16, address.channel => 24, mega_count => 26),
                    result | format,
                    fields!(offset => 0, is_mega => 19),
                    0,
                ]
            }
            Op::Texture { op, offsets: [x, y, z], resource, sampler, normalized } => [
                fields!(op.code => 0, resource => 8, self.register(&inst.sources) => 16),
                result | fields!(normalized => 28),
                fields!(x => 0, y => 5, z => 10, sampler => 15, swizzle(self.source_swizzle(inst)) => 20),
                0,
            ],
            _ => unreachable!("nothing else is in a fetch clause"),
        }
    }

    fn bundle(&self, bundle: &Bundle, clause: &AluClause, text: &mut Text) {
        for (index, slot) in bundle.slots.iter().enumerate() {
            let mut sources = [0; 3];
            sources
                .iter_mut()
                .zip(slot.sources())
                .for_each(|(bits, source)| *bits = self.source(source, bundle, clause));
            let predicate = bundle.only_if.map_or(0, |wanted| 2 + u32::from(wanted));
            let is_last = index == bundle.slots.len() - 1;
            text.words.push(fields!(sources[0] => 0, sources[1] => 13, predicate => 29, is_last => 31));
            text.words
                .push(self.operation(slot, bundle) | sources[2] | fields!(slot.bank_swizzle => 18, slot.channel => 29));
        }
        for &literal in &bundle.literals {
            let (Operand::Literal(bits) | Operand::Table(bits)) = literal else {
                unreachable!("only these take words")
            };
            if literal.literal().is_none() {
                text.table_references.push(text.words.len());
            }
            text.words.push(bits);
        }
        text.words.resize(text.words.len().next_multiple_of(2), 0);
    }

    /// The opcode and the destination.
    fn operation(&self, slot: &Slot, bundle: &Bundle) -> u32 {
        const LDS: u32 = 0x11;
        let processor = self.machine.processor;
        let op = slot.op;
        let written = self.destination(slot.destination);
        let code = op.code(processor);
        let destination = written.map_or(0, |(register, is_indexed)| fields!(register => 21, is_indexed => 28));
        if op.class() == Class::Lds {
            return fields!(LDS => 13, code + if slot.destination == Destination::Queue { RETURNING } else { 0 } => 21);
        }
        if op.is_ternary() {
            return destination | code << 13;
        }
        let absolute = slot.sources().iter().rev().fold(0, |all, source| all << 1 | u32::from(source.absolute));
        let is_test = op.class() == Class::Test;
        let code_position = if processor.generation == Generation::R600 { 8 } else { 7 };
        destination
            | fields!(absolute => 0, is_test && !bundle.only_predicates => 2, is_test => 3, written.is_some() => 4, code => code_position)
    }

    fn source(&self, source: &Source, bundle: &Bundle, clause: &AluClause) -> u32 {
        let (select, channel) = match source.operand {
            _ if let Some(location) = self.location(source) => (location.register.into(), location.channel.into()),
            operand if let Some(code) = operand.inline_code() => (code, 0),
            Operand::Constant { buffer, word } => {
                (128 + 32 * clause.lock_of(buffer, word) + u32::from(word) % CACHE_WINDOW / 4, u32::from(word) % 4)
            }
            Operand::Queue => (221, 0),
            Operand::WaveId => (231, 0),
            Operand::EngineId => (233, 0),
            Operand::Forwarded(channel @ ..4) => (254, channel.into()),
            Operand::Forwarded(_) => (255, 0),
            literal => (253, bundle.place_of(literal) as u32),
        };
        let is_indexed = matches!(source.operand, Operand::Element(element) if element.is_indexed);
        fields!(select => 0, is_indexed => 9, channel => 10, source.negate => 12)
    }
}

impl AluClause {
    pub(super) fn lock_of(&self, buffer: u8, word: u16) -> u32 {
        { self.locks }.cover(buffer, word).expect("the clause has locked its constants") as u32
    }
}

impl Bundle {
    pub(super) fn place_of(&self, literal: Operand) -> usize {
        self.literals.iter().position(|&held| held == literal).expect("the bundle has its literals")
    }
}

impl Buffer {
    /// The first three are LLVM's, and the return buffer is Mesa's.
    pub(super) fn number(self) -> u8 {
        match self {
            Self::Global => 1,
            Self::Tables => 2,
            Self::Parameters => 3,
            Self::Returned => 160,
            Self::Constants(number) => number,
        }
    }
}
