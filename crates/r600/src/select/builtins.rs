//! Calls. Everything has been inlined, so all that can be left is the target's intrinsics.

use smallvec::SmallVec;
use warpsmith_ir::{Op, Result, Type, Value, bail, ensure, error};

use super::writer::Writer;
use super::{Operands, Selector};
use crate::builtin::Builtin;
use crate::isa::AluOp::*;
use crate::isa::{AluOp, WriteOp};
use crate::machine;
use crate::machine::{MachineFunction, Operand, Stage};

impl Selector<'_> {
    pub(super) fn call(&mut self, call: Value) -> Result<()> {
        let function = self.function;
        let module = self.context.module;
        let (callee, args) = function.operands(call).split_first().expect("a call has a callee");
        ensure!(!matches!(function[*callee].op, Op::Asm(_)), "inline assembly is not supported on R600");
        let callee = function.callee(call).ok_or_else(|| error!("R600 has no indirect calls"))?;
        let name = || module.display(callee);
        let Some(builtin) = Builtin::named(&module.symbols[callee].name) else {
            ensure!(module.symbols[callee].is_reserved(), "R600 has no calls, and {} has no body to inline", name());
            bail!("{} is not an intrinsic that R600 has", name());
        };
        let types = SmallVec::<[Type; 4]>::from_iter(args.iter().map(|&arg| self.ty(arg)));
        ensure!(builtin.takes(self.ty(call), &types), "{} is called with the wrong types", name());
        let row = self.builtin(builtin, args).map_err(|error| error.explained(name()))?;
        self.define(call, &row);
        Ok(())
    }

    /// A constant argument that must fit a field of so many bits.
    fn immediate(&self, arg: Value, bits: u32) -> Result<u16> {
        let number = self.function.bits(arg).filter(|number| number >> bits == 0);
        number.map(|number| number as u16).ok_or_else(|| error!("an argument must be a constant below {}", 1 << bits))
    }

    fn builtin(&mut self, builtin: Builtin, args: &[Value]) -> Result<Operands> {
        let needs_kernel = matches!(builtin, Builtin::ThreadId(_) | Builtin::BlockId(_) | Builtin::ImplicitArguments);
        ensure!(!needs_kernel || self.writer.machine.stage == Stage::Kernel, "only a kernel has this");
        let mut data = SmallVec::<[Operand; 8]>::new();
        for &arg in args.iter().take_while(|&&arg| self.function.ty(arg) != Type::I32) {
            data.extend(self.operands(arg));
        }
        let one = |word: Operand| Ok([word].into_iter().collect());
        let effect = match builtin {
            Builtin::ThreadId(axis) => return one(self.thread_id[usize::from(axis)]),
            Builtin::BlockId(axis) => return one(self.block_id[usize::from(axis)]),
            Builtin::GridWord(word) => return one(Operand::Constant { buffer: 0, word: word as u16 }),
            Builtin::ImplicitArguments => return one(Operand::Literal(self.implicit_arguments)),
            Builtin::Math(op) => return Ok(data.into_iter().map(|lane| self.writer.math(op, lane)).collect()),
            Builtin::Dot => return Ok(self.writer.across_slots(Dot, &data, 1)),
            Builtin::Cube => {
                let [x, y, z] = [0, 1, 2].map(|lane| self.writer.in_register(data[lane]));
                return Ok(self.writer.across_slots(Cube, &[z, z, x, y, y, x, z, z], 4));
            }
            Builtin::Texture(op) => {
                let mut offsets = [0; 3];
                for (offset, &arg) in offsets.iter_mut().zip(&args[1..]) {
                    let number = self.function.signed(arg).filter(|number| (-16..32).contains(number));
                    *offset = number.ok_or_else(|| error!("an offset must be a constant of five bits"))? as u8 % 32;
                }
                let resource = self.immediate(args[4], 8)? as u8;
                let sampler = self.immediate(args[5], 5)? as u8;
                let normalized = args[6..]
                    .iter()
                    .rev()
                    .try_fold(0, |all, &arg| self.immediate(arg, 1).map(|bit| all << 1 | bit as u8))?;
                // A texture fetch must name some register.
                data[0] = self.writer.in_register(data[0]);
                let fetch = machine::Op::Texture { op, offsets, resource, sampler, normalized };
                return Ok(self.writer.produce_vector(fetch, &data, 4, 0));
            }
            Builtin::Barrier => machine::Op::Alu(Barrier),
            Builtin::Kill => {
                data = self.writer.readable([Operand::ZERO, data[0]])[..].into();
                machine::Op::Alu(KillIfGreater)
            }
            Builtin::Export => machine::Op::Export {
                base: self.immediate(args[1], 13)?,
                kind: self.immediate(args[2], 2)? as u8,
                is_last: false,
            },
            Builtin::StreamOut => {
                let channels = self.immediate(args[3], 4)? as u8;
                let written = data.into_iter().zip(0..).filter(|&(_, channel)| channels >> channel & 1 == 1);
                data = written.map(|(word, _)| word).collect();
                machine::Op::StreamOut {
                    base: self.immediate(args[1], 13)?,
                    buffer: self.immediate(args[2], 2)? as u8,
                    channels,
                }
            }
            Builtin::StoreTyped => {
                ensure!(
                    self.writer.machine.processor.has_compute(),
                    "there are no random access targets before Evergreen"
                );
                data.rotate_left(4);
                machine::Op::Write {
                    op: WriteOp::StoreTyped,
                    target: self.immediate(args[2], 4)? as u8,
                    channels: 0b1111,
                    returns: false,
                }
            }
        };
        self.writer.push(effect, &[], &data);
        Ok(Operands::new())
    }
}

impl Writer {
    /// An operation of all four vector slots: their first sources, and then their second. Results start at channel x.
    fn across_slots(&mut self, op: AluOp, operands: &[Operand], count: u32) -> Operands {
        let results = self.produce_vector(machine::Op::Alu(op), operands, count, 0);
        for (var, channel) in results.iter().filter_map(|result| result.var()).zip(0..) {
            self.machine.vars[var].channel = Some(channel);
        }
        results
    }
}

/// The hardware must be told when the exports of each kind are done.
pub fn mark_last_exports(function: &mut MachineFunction) {
    let mut seen = [false; 4];
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts).rev() {
        if let machine::Op::Export { kind, is_last, .. } = &mut inst.op {
            *is_last = !std::mem::replace(&mut seen[usize::from(*kind)], true);
        }
    }
}
