//! Turns a function's instructions into steps on slots.
//!
//! An instruction that cannot be run becomes a step that faults, so it matters only if a thread reaches it: code
//! behind a reflection guard may be meant for another processor.

mod amd;
mod assembly;
mod control;
mod intrinsic;
mod memory;
mod nvvm;
mod nvvm_ptx;

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Block, CastOp, Flags, Function, Intrinsic, Op, POISON_LANE, SecondaryMap, Type, Types, Value};

use super::Prepared;
use super::code::{Action, Code, Compute, Control, Effect, Param, Program, Slot, Step};
use super::compute::{Kind, Operation};
use super::shape::MAX_WORDS;
use super::word::{Field, Word};
use crate::runtime::FaultKind;

/// An instruction counts as one more step for each this many words that it reads and writes.
const WORDS_PER_STEP: u64 = 256;

pub fn function(program: &Program, function: &Function) -> Prepared<Code> {
    let prototype = program.module.prototype(function.symbol);
    let denormals = prototype.string("denormal-fp-math-f32").or(prototype.string("denormal-fp-math"));
    let exchanges = function.collect(|node| matches!(node.op, Op::CmpXchg { .. }));
    let mut decoder = Decoder {
        program,
        types: &program.module.types,
        function,
        flushes: denormals.is_some_and(|mode| mode.starts_with("preserve-sign")),
        slots: SecondaryMap::new(),
        edge_numbers: Default::default(),
        exchanged: exchanges.into_iter().filter_map(|exchange| function.address(exchange)).collect(),
        instruction: function.terminator(function.entry()),
        code: Code {
            symbol: function.symbol,
            steps: Vec::new(),
            constants: Vec::new(),
            params: Vec::new(),
            frame_words: Slot::RESERVED as usize,
        },
    };
    for (index, &param) in function.params().iter().enumerate() {
        let by_value = decoder.by_value(prototype.attributes.param(index), function.ty(param))?;
        let slot = decoder.slot(param)?;
        decoder.code.params.push(Param { slot, by_value });
    }
    decoder.blocks();
    Ok(decoder.code)
}

struct Decoder<'a> {
    program: &'a Program<'a>,
    types: &'a Types,
    function: &'a Function,
    /// Whether the function treats subnormal `float`s as zeros.
    flushes: bool,
    slots: SecondaryMap<Value, Option<Slot>>,
    /// For each edge, its place among the predecessors of its target.
    edge_numbers: FxHashMap<(Block, Block), usize>,
    /// The addresses of compare-and-swaps. A loop around one starts with a plain load of the same word.
    exchanged: FxHashSet<Value>,
    /// The instruction being decoded.
    instruction: Value,
    code: Code,
}

impl<'a> Decoder<'a> {
    fn decode(&mut self, value: Value) {
        self.instruction = value;
        let first_step = self.code.steps.len();
        if let Err(message) = self.instruction().and_then(|()| self.check_fast_math()) {
            self.code.steps.truncate(first_step);
            self.effect(Effect::Fault(FaultKind::Unsupported(message)), &[], Slot::default());
        }
    }

    fn instruction(&mut self) -> Prepared<()> {
        let function = self.function;
        let node = self.function[self.instruction];
        match node.op {
            Op::Phi(_) => Ok(()),
            Op::Binary { op, .. } => self.lanewise(Kind::Binary(op)),
            Op::FNeg(_) => self.lanewise(Kind::Negate),
            Op::ICmp { pred, .. } => self.lanewise(Kind::CompareIntegers(pred)),
            Op::FCmp { pred, .. } => self.lanewise(Kind::CompareFloats(pred)),
            Op::Cast { op: CastOp::Bitcast, .. } | Op::Concat(_) => self.reinterpret(0),
            Op::Slice { offset, .. } => self.reinterpret(offset),
            Op::Cast { op, arg } => self.lanewise(Kind::cast(op, &self.program.target, function.ty(arg), node.ty)?),
            Op::PtrAdd { stride, .. } => {
                self.lanewise(Kind::Offset { index_width: self.types.index_type(node.ty).lane_bits(), stride })
            }
            Op::Select(_) => self.whole(Action::Compute(Compute::Select)),
            Op::Freeze(_) => self.whole(Action::Compute(Compute::Freeze)),
            Op::ExtractElement(_) => self.whole(Action::Compute(Compute::ExtractLane)),
            Op::InsertElement(_) => self.whole(Action::Compute(Compute::InsertLane)),
            Op::Shuffle { args, mask } => {
                let lanes = function.ty(args[0]).lanes();
                let len = self.program.shapes.lane_words(node.ty);
                let sources = [self.slot(args[0])?, self.slot(args[1])?];
                let poison = self.constant(vec![Word::POISON; len as usize])?;
                let pick = |&lane: &u32| match lane {
                    POISON_LANE => poison,
                    _ => sources[(lane / lanes) as usize].part(lane % lanes * len, len),
                };
                self.gather(&Vec::from_iter(function.words(mask).iter().map(pick)))
            }
            Op::ExtractValue { arg, index } => {
                let member = self.member(arg, index)?;
                self.gather(&[member])
            }
            Op::InsertValue { args: [whole, member], index } => {
                let start = self.member(whole, index)?.start - self.slot(whole)?.start;
                self.splice(whole, member, start)
            }
            Op::Intrinsic { id, .. } => self.intrinsic(id),
            Op::Call { site, .. } => self.call(site),
            op if op.is_terminator() => self.terminator(),
            _ => self.memory_instruction(),
        }
    }

    /// Makes the result poison where an instruction that only passes floats on promises no NaN or infinity.
    fn check_fast_math(&mut self) -> Prepared<()> {
        let node = self.function[self.instruction];
        let passes_on = matches!(node.op, Op::Select(_) | Op::Phi(_) | Op::Call { .. });
        if passes_on && node.flags.intersects(Flags::NNAN | Flags::NINF) && node.ty.element().is_float() {
            let result = self.result()?;
            let identity = Kind::Intrinsic(Intrinsic::ArithmeticFence);
            self.compute(Compute::Lanewise(self.operation(identity, &[node.ty], node.ty)), &[result], result);
        }
        Ok(())
    }

    /// The instruction's operands; for a call, its arguments.
    fn arguments(&self) -> &'a [Value] {
        let is_call = matches!(self.function[self.instruction].op, Op::Call { .. });
        &self.function.operands(self.instruction)[usize::from(is_call)..]
    }

    fn argument(&self, index: usize) -> Prepared<Value> {
        self.arguments().get(index).copied().ok_or_else(|| "the call has too few arguments".into())
    }

    fn argument_slots(&mut self) -> Prepared<Vec<Slot>> {
        self.arguments().iter().map(|&argument| self.slot(argument)).collect()
    }

    fn argument_types(&self) -> Vec<Type> {
        self.arguments().iter().map(|&argument| self.function.ty(argument)).collect()
    }

    /// The number that an argument must be.
    fn immediate(&self, index: usize) -> Prepared<u64> {
        self.function.bits(self.argument(index)?).ok_or_else(|| format!("argument {index} must be a constant"))
    }

    fn ty(&self) -> Type {
        self.function.ty(self.instruction)
    }

    fn result(&mut self) -> Prepared<Slot> {
        self.slot(self.instruction)
    }

    fn slot(&mut self, value: Value) -> Prepared<Slot> {
        let value = self.function.resolve(value);
        if let Some(slot) = self.slots[value] {
            return Ok(slot);
        }
        let slot = if self.function[value].op.is_constant() {
            let slot = self.reserve(self.function.ty(value), self.code.constants.len(), true)?;
            self.push_constant(value)?;
            slot
        } else {
            self.temporary(self.function.ty(value))?
        };
        self.slots[value] = Some(slot);
        Ok(slot)
    }

    fn member(&mut self, whole: Value, index: u32) -> Prepared<Slot> {
        let slot = self.slot(whole)?;
        let ty = self.function.ty(whole);
        let shapes = &self.program.shapes;
        let member = self.types.member(ty, index.into()).expect("the verifier checks indices");
        Ok(slot.part(shapes.words_before(ty, index.into()) as u32, shapes.words(member) as u32))
    }

    fn reserve(&self, ty: Type, start: usize, is_constant: bool) -> Prepared<Slot> {
        match self.program.shapes.words(ty) {
            len if len.saturating_add(start as u64) <= MAX_WORDS => {
                Ok(Slot { start: start as u32, len: len as u32, is_constant })
            }
            _ => Err(format!("the function's values take more than {MAX_WORDS} words")),
        }
    }

    fn temporary(&mut self, ty: Type) -> Prepared<Slot> {
        let slot = self.reserve(ty, self.code.frame_words, false)?;
        self.code.frame_words += slot.len as usize;
        Ok(slot)
    }

    fn constant(&mut self, words: Vec<Word>) -> Prepared<Slot> {
        let start = self.reserve(Type::VOID, self.code.constants.len() + words.len(), true)?.start - words.len() as u32;
        self.code.constants.extend(&words);
        Ok(Slot { start, len: words.len() as u32, is_constant: true })
    }

    fn number(&mut self, bits: u64) -> Prepared<Slot> {
        self.constant(vec![Word::new(bits)])
    }

    fn push_constant(&mut self, value: Value) -> Prepared<()> {
        let function = self.function;
        let node = self.function[value];
        let end = self.code.constants.len() + self.program.shapes.words(node.ty) as usize;
        let constants = &mut self.code.constants;
        match node.op {
            _ if constants.len() == end => {}
            Op::Scalar(bits) => constants.push(Word::new(bits.get())),
            Op::Wide(words) => {
                let join =
                    |pair: &[u32]| Word::new(pair.iter().rev().fold(0, |high, &low| high << 32 | u64::from(low)));
                constants.extend(function.words(words).chunks(2).map(join));
            }
            Op::Symbol(symbol) => constants.push(Word::new(self.program.globals.address(self.program.module, symbol)?)),
            Op::Aggregate(members) => {
                function.list(&members).iter().try_for_each(|&member| self.push_constant(member))?
            }
            Op::Poison => constants.resize(end, Word::POISON),
            _ => {}
        }
        self.code.constants.resize(end, Word::default());
        Ok(())
    }

    fn emit(&mut self, action: Action, operands: &[Slot], result: Slot) {
        let words: u64 = operands.iter().chain([&result]).map(|slot| u64::from(slot.len)).sum();
        let weight = 1 + (words.min(MAX_WORDS) / WORDS_PER_STEP) as u32;
        self.code.steps.push(Step { action, operands: operands.into(), result, instruction: self.instruction, weight });
    }

    fn compute(&mut self, compute: Compute, operands: &[Slot], result: Slot) {
        self.emit(Action::Compute(compute), operands, result);
    }

    fn effect(&mut self, effect: Effect, operands: &[Slot], result: Slot) {
        self.emit(Action::Effect(effect), operands, result);
    }

    fn control(&mut self, control: Control, operands: &[Slot], result: Slot) {
        self.emit(Action::Control(control), operands, result);
    }

    /// One step that takes the instruction's arguments and gives its result.
    fn whole(&mut self, action: Action) -> Prepared<()> {
        let operands = self.argument_slots()?;
        let result = self.result()?;
        self.emit(action, &operands, result);
        Ok(())
    }

    fn operation(&self, kind: Kind, inputs: &[Type], output: Type) -> Operation {
        Operation::new(kind, self.types, inputs, output).with(self.function[self.instruction].flags, self.flushes)
    }

    fn lanewise(&mut self, kind: Kind) -> Prepared<()> {
        self.whole(Action::Compute(Compute::Lanewise(self.operation(kind, &self.argument_types(), self.ty()))))
    }

    /// Makes the result from the words of some slots.
    fn gather(&mut self, parts: &[Slot]) -> Prepared<()> {
        let result = self.result()?;
        self.compute(Compute::Gather, parts, result);
        Ok(())
    }

    /// Makes the result a number, cut to its width.
    fn yield_number(&mut self, bits: u64) -> Prepared<()> {
        let number = self.number(bits)?;
        let result = self.result()?;
        self.repack(&[(number, Type::I64)], 0, result, self.ty());
        Ok(())
    }

    /// Makes the result `whole`, with `part` in place of its words from `start` on.
    fn splice(&mut self, whole: Value, part: Value, start: u32) -> Prepared<()> {
        let whole = self.slot(whole)?;
        let part = self.slot(part)?;
        let end = start + part.len;
        self.gather(&[whole.part(0, start), part, whole.part(end, whole.len - end)])
    }

    /// Makes the result from the bits of the arguments, lowest first, from bit `offset` on.
    fn reinterpret(&mut self, offset: u32) -> Prepared<()> {
        let pieces = Vec::from_iter(self.argument_slots()?.into_iter().zip(self.argument_types()));
        let result = self.result()?;
        self.repack(&pieces, offset, result, self.ty());
        Ok(())
    }

    /// Bits past the end of the pieces are zeros.
    fn repack(&mut self, pieces: &[(Slot, Type)], offset: u32, result: Slot, ty: Type) {
        let shapes = &self.program.shapes;
        let mut from = Vec::new();
        let mut to = Vec::new();
        let mut start = 0;
        for &(_, piece) in pieces {
            shapes.push_fields(piece, start, &mut from);
            start += u64::from(self.types.bits(piece));
        }
        shapes.push_fields(ty, offset.into(), &mut to);
        let end = |fields: &[Field]| fields.last().map_or(0, |field| field.offset + u64::from(field.width));
        let bytes = end(&from).max(end(&to)).div_ceil(8) as usize;
        let operands = Vec::from_iter(pieces.iter().map(|&(slot, _)| slot));
        let compute =
            if from == to { Compute::Gather } else { Compute::Repack { from: from.into(), to: to.into(), bytes } };
        self.compute(compute, &operands, result);
    }
}
