//! Loads, stores and atomics. Each address space has its own way: fetches and writes through a random access target
//! for global memory, ALU operations for shared memory, the constant cache for arguments, registers for the stack.

use smallvec::SmallVec;
use warpsmith_ir::{Flags, Marker, Op, Result, RmwOp, Type, Value, ensure, error};
use warpsmith_passes::analysis::origins;

use super::rows::Shape;
use super::writer::{Writer, low_bits};
use super::{Operands, Selector};
use crate::isa::AluOp::*;
use crate::isa::{AluOp, WriteOp};
use crate::machine::Operand::Literal;
use crate::machine::{Buffer, Operand, Order, Stage, Var};
use crate::{machine, space};

const CONSTANT_BUFFER_BYTES: u32 = 64 << 10;

impl Selector<'_> {
    pub(super) fn access(&mut self, value: Value) -> Result<()> {
        let function = self.function;
        let node = self.function[value];
        let pointer = function.address(value).expect("an access has an address");
        let space = self.ty(pointer).address_space().unwrap_or(space::GENERIC);
        let address = self.word(pointer);
        let [address] = self.writer.readable([address]);
        if let Op::Load { access, .. } = node.op {
            let is_ordered = access.ordering.is_atomic() || node.flags.contains(Flags::VOLATILE);
            let row =
                self.load(value, pointer, space, address, if is_ordered { Order::Fixed } else { Order::AfterWrites })?;
            self.define(value, &row);
            return Ok(());
        }
        let processor = self.writer.machine.processor;
        ensure!(processor.has_compute(), "{} has no compute mode, and cannot write to memory", processor.name);
        let is_writable =
            matches!(space, space::GLOBAL | space::SHARED) || space == space::PRIVATE && node.ty == Type::VOID;
        ensure!(is_writable, "address space {space} cannot be written on R600");
        let operands = function.operands(value);
        let ((lds_op, global_op), new, expected) = match node.op {
            Op::AtomicRmw { op, .. } => (atomic(op), self.word(operands[1]), None),
            Op::CmpXchg { .. } => {
                ((LdsCompareSwap, WriteOp::CompareSwap), self.word(operands[2]), Some(self.word(operands[1])))
            }
            _ => return self.store(operands[0], pointer, space, address),
        };
        let returns = self.use_counts[value] > 0;
        let old = match (space, expected) {
            (space::SHARED, None) => self.shared(lds_op, [address, new], returns),
            (space::SHARED, Some(expected)) => self.shared(lds_op, [address, expected, new], returns),
            _ => self.global_atomic(global_op, address, new, expected, returns)?,
        };
        let succeeded = expected.map(|expected| self.writer.alu(Eq, [old, expected]));
        self.define(value, &Operands::from_iter([old].into_iter().chain(succeeded)));
        Ok(())
    }

    fn load(&mut self, load: Value, pointer: Value, space: u32, address: Operand, order: Order) -> Result<Operands> {
        let ty = self.ty(load);
        let shape = Shape::of(self.types, ty);
        let bytes = self.types.store_size(ty) as u32;
        let space = if self.points_to_arguments(pointer)? { space::PARAMETERS } else { space };
        let cached = space::CONSTANT_BUFFERS.contains(&space).then(|| (space - space::CONSTANT_BUFFERS.start) as u8);
        if let (Some(buffer), Literal(offset)) = (cached.or((space == space::PARAMETERS).then_some(0)), address) {
            ensure!(offset <= CONSTANT_BUFFER_BYTES - bytes, "this load is past the end of a constant buffer");
            return Ok(self.constants(buffer, offset, ty));
        }
        let words: Operands = match space {
            space::PRIVATE => {
                [self.frame.load(&mut self.writer, self.function, pointer, address, bytes)].into_iter().collect()
            }
            space::SHARED => {
                let op = match bytes {
                    1 => LdsReadByte,
                    2 | 3 => LdsReadShort,
                    _ => LdsRead,
                };
                [self.writer.produce(machine::Op::Lds(op, order), &[address], !low_bits(8 * bytes))]
                    .into_iter()
                    .collect()
            }
            space::GLOBAL | space::CONSTANT => {
                let (buffer, is_invariant) = self.source_of(load, pointer, space);
                let order = if is_invariant && order != Order::Fixed { Order::Free } else { order };
                self.writer.fetch(buffer, address, bytes, order)
            }
            space::PARAMETERS => self.writer.fetch(Buffer::Parameters, address, bytes, Order::Free),
            _ => {
                let buffer = cached.ok_or_else(|| error!("address space {space} cannot be read on R600"))?;
                self.writer.fetch_constants(buffer, address, bytes)
            }
        };
        let bits = self.bits_of_words(words);
        Ok(self.gather(&[bits], 0, shape))
    }

    /// The buffer for a load of global or constant memory, and whether nothing writes what it reads.
    fn source_of(&self, load: Value, pointer: Value, space: u32) -> (Buffer, bool) {
        let origins = origins(self.function, pointer).unwrap_or_default();
        let all = |test: &dyn Fn(Op) -> bool| {
            !origins.is_empty() && origins.iter().all(|&origin| test(self.function[origin].op))
        };
        if all(&|op| matches!(op, Op::Symbol(_))) {
            return (Buffer::Tables, true);
        }
        let is_only_read = |op| {
            let Op::Param(index) = op else { return false };
            let attributes = self.context.prototype.attributes.param(index as usize);
            attributes.has(Marker::NoAlias) && attributes.has(Marker::ReadOnly)
        };
        let is_invariant = space == space::CONSTANT
            || self.context.module.is_invariant_load(self.function, load)
            || all(&is_only_read);
        (Buffer::Global, is_invariant)
    }

    fn store(&mut self, stored: Value, pointer: Value, space: u32, address: Operand) -> Result<()> {
        self.forbid_escape(stored)?;
        let bytes = self.types.store_size(self.ty(stored)) as u32;
        let bits = self.bits_of(stored);
        let words = self.gather(&[bits], 0, Shape::packed(8 * bytes));
        match space {
            space::PRIVATE => self.frame.store(&mut self.writer, self.function, pointer, address, words[0], bytes),
            space::SHARED => {
                let op = match bytes {
                    1 => LdsWriteByte,
                    2 | 3 => LdsWriteShort,
                    _ => LdsWrite,
                };
                self.shared(op, [address, words[0]], false);
            }
            _ if bytes >= 4 => self.writer.write(WriteOp::Store, address, low_bits(bytes / 4) as u8, &words, false),
            _ => {
                let shift = self.writer.bit_offset(address, bytes);
                let value = self.writer.field(words[0], 0, 8 * bytes);
                let data = [value, Literal(low_bits(8 * bytes))].map(|word| self.writer.alu(Shl, [word, shift]));
                self.writer.write(WriteOp::MaskedOr, address, 0b1001, &data, false);
            }
        }
        Ok(())
    }

    fn shared<const N: usize>(&mut self, op: AluOp, operands: [Operand; N], returns: bool) -> Operand {
        let op = machine::Op::Lds(op, Order::Fixed);
        let operands = self.writer.readable(operands);
        if returns {
            return self.writer.produce(op, &operands, 0);
        }
        self.writer.push(op, &[], &operands);
        Operand::Undefined
    }

    /// As in Mesa: the operand is in channel x, and what to compare with in w, or on Cayman z. The old value goes to
    /// a buffer of its own, at the index in y, and can be fetched once the write is acknowledged.
    fn global_atomic(
        &mut self,
        op: WriteOp,
        address: Operand,
        new: Operand,
        expected: Option<Operand>,
        returns: bool,
    ) -> Result<Operand> {
        let slot = if returns { Some(self.return_slot()?) } else { None };
        let expected_channel = if self.writer.machine.processor.is_cayman() { 0b0100 } else { 0b1000 };
        let channels = 1 | slot.map_or(0, |_| 0b10) | expected.map_or(0, |_| expected_channel);
        let data = Operands::from_iter([new].into_iter().chain(slot).chain(expected));
        self.writer.write(op, address, channels, &data, returns);
        let Some(slot) = slot else { return Ok(Operand::Undefined) };
        self.writer.push(machine::Op::WaitForWrites, &[], &[]);
        let fetch = machine::Op::Fetch { buffer: Buffer::Returned, offset: 0, bytes: 4, order: Order::Fixed };
        Ok(self.writer.produce(fetch, &[slot], 0))
    }

    /// An index that no other running thread has: 64 for each wave, and 256 waves for each shader engine.
    fn return_slot(&mut self) -> Result<Operand> {
        ensure!(
            self.writer.machine.stage == Stage::Kernel,
            "only a kernel can use the result of an atomic on global memory"
        );
        let [x, y, z] = self.thread_id;
        let writer = &mut self.writer;
        let [width, height] = [6, 7].map(|word| Operand::Constant { buffer: 0, word });
        let row = writer.alu(MulAdd24, [z, height, y]);
        let thread = writer.alu(MulAdd24, [row, width, x]);
        let lane = writer.field(thread, 0, 6);
        let wave = writer.alu(MulAdd24, [Operand::EngineId, Literal(256), Operand::WaveId]);
        Ok(writer.alu(MulAdd24, [wave, Literal(64), lane]))
    }
}

fn atomic(op: RmwOp) -> (AluOp, WriteOp) {
    match op {
        RmwOp::Xchg => (LdsWrite, WriteOp::Store),
        RmwOp::Add => (LdsAdd, WriteOp::Add),
        RmwOp::Sub => (LdsSub, WriteOp::Sub),
        RmwOp::And => (LdsAnd, WriteOp::And),
        RmwOp::Or => (LdsOr, WriteOp::Or),
        RmwOp::Xor => (LdsXor, WriteOp::Xor),
        RmwOp::Max => (LdsSMax, WriteOp::SMax),
        RmwOp::Min => (LdsSMin, WriteOp::SMin),
        RmwOp::UMax => (LdsUMax, WriteOp::UMax),
        RmwOp::UMin => (LdsUMin, WriteOp::UMin),
        RmwOp::UIncWrap => (LdsIncrement, WriteOp::Increment),
        RmwOp::UDecWrap => (LdsDecrement, WriteOp::Decrement),
        _ => unreachable!("the others have become loops"),
    }
}

impl Writer {
    fn fetch(&mut self, buffer: Buffer, address: Operand, bytes: u32, order: Order) -> Operands {
        let (base, offset) = self.split_constant(address);
        let (base, offset) = u16::try_from(offset).map_or((address, 0), |offset| (base, offset));
        let op = machine::Op::Fetch { buffer, offset, bytes: bytes as u8, order };
        let base = self.in_register(base);
        self.produce_vector(op, &[base], bytes.div_ceil(4), !low_bits(8 * bytes))
    }

    /// A constant buffer is fetched from in whole vectors.
    fn fetch_constants(&mut self, buffer: u8, address: Operand, bytes: u32) -> Operands {
        let index = self.alu(LShr, [address, Literal(4)]);
        let first = self.alu(LShr, [address, Literal(2)]);
        let vector = self.fetch(Buffer::Constants(buffer), index, 16, Order::Free);
        let count = bytes.div_ceil(4) as usize;
        let shift = self.bit_offset(address, bytes);
        let choice = self.alu(LShr, [first, Literal(count.ilog2())]);
        let word = |word: usize| {
            let picked = self.pick(choice, &Operands::from_iter(vector[word..].iter().copied().step_by(count)));
            self.alu(LShr, [picked, shift])
        };
        (0..count).map(word).collect()
    }

    /// Adds an instruction whose results share a register.
    pub fn produce_vector(&mut self, op: machine::Op, operands: &[Operand], count: u32, zeros: u32) -> Operands {
        let results: SmallVec<[Var; 4]> = (0..count).map(|_| self.machine.fresh()).collect();
        self.machine.bind(&results);
        self.push(op, &results, operands);
        results.into_iter().map(|result| self.assume(result, zeros, false)).collect()
    }

    fn write(&mut self, op: WriteOp, address: Operand, channels: u8, data: &[Operand], returns: bool) {
        let op = if op == WriteOp::Store && !returns && self.machine.processor.is_cayman() {
            WriteOp::StoreWords
        } else {
            op
        };
        let operands =
            SmallVec::<[Operand; 5]>::from_iter([self.word_index(address)].into_iter().chain(data.iter().copied()));
        self.push(machine::Op::Write { op, target: 0, channels, returns }, &[], &operands);
    }

    /// A write counts in words. One near an earlier one takes its index from that, and needs no address.
    fn word_index(&mut self, address: Operand) -> Operand {
        let (base, offset) = self.split_constant(address);
        if let Some(&(earlier, index)) = self.word_indices.get(&base) {
            let distance = offset.wrapping_sub(earlier).cast_signed();
            if distance % 4 == 0 && distance.unsigned_abs() < 1 << 28 {
                return self.alu(Add, [index, Literal((distance / 4).cast_unsigned())]);
            }
        }
        let index = self.alu(LShr, [address, Literal(2)]);
        self.word_indices.insert(base, (offset, index));
        index
    }
}
