//! Entering and leaving functions.

use super::warp::{Frame, Group, Warp};
use super::{LaneFault, defined, first_lane, in_lane};
use crate::bits::set_bits;
use crate::interpreter::code::{Call, Pointee, Slot};
use crate::interpreter::globals::Globals;
use crate::interpreter::memory::{Actor, Device};
use crate::interpreter::word::{Word, saturated, unpack};
use crate::runtime::{FaultKind, Space, StackMark};

const MAX_CALL_DEPTH: usize = 1 << 14;
/// The most words in the frames of all the threads of a block: a gibibyte.
const MAX_BLOCK_WORDS: usize = 1 << 26;

impl<'p> Warp<'p> {
    /// Makes room for a frame, and notes where the thread's stack stands.
    fn enter(&mut self, frame: Frame<'p>, lane: usize, device: &mut Device) -> Result<(), FaultKind> {
        let end = frame.base + frame.code.frame_words;
        if end > MAX_BLOCK_WORDS / device.machine.threads_per_block() {
            return Err(FaultKind::StackOverflow);
        }
        if self.registers[lane].len() < end {
            self.registers[lane].resize(end, Word::default());
        }
        let mark = device.machine.memory.stack(self.actor(lane, frame).thread).mark();
        self.words_mut(lane, frame, Slot::STACK_MARK)[0] = Word::new(mark.0);
        self.words_mut(lane, frame, Slot::VARIADIC)[0] = Word::POISON;
        Ok(())
    }

    pub(super) fn enter_kernel(&mut self, frame: Frame<'p>, lane: usize, device: &mut Device) -> Result<(), FaultKind> {
        self.enter(frame, lane, device)?;
        let program = self.program;
        let actor = self.actor(lane, frame);
        let types = &program.module.signature(frame.code.symbol).params;
        for ((param, image), &ty) in frame.code.params.iter().zip(&program.arguments.images).zip(types) {
            let words = self.words_mut(lane, frame, param.slot);
            match param.by_value {
                Some(Pointee { size, align, window }) => {
                    let copy = device.push(actor, size, align)?;
                    device
                        .machine
                        .memory
                        .write(actor.thread, Space::Generic, copy, image.len(), 1)?
                        .copy_from_slice(image);
                    words[0] = Word::new(window.narrow(copy));
                }
                None => unpack(image, &program.shapes.fields(ty).map_err(FaultKind::Unsupported)?, words),
            }
        }
        Ok(())
    }

    pub(super) fn call(
        &mut self,
        call: &Call,
        address: u64,
        mut group: Group<'p>,
        device: &mut Device,
    ) -> Result<(), LaneFault> {
        let caller = group.frame;
        let callee = self.callee_frame(call, address, &group).map_err(in_lane(first_lane(group.lanes)))?;
        for lane in set_bits(group.lanes) {
            self.enter(callee, lane, device)
                .and_then(|()| self.pass(call, caller, callee, lane, device))
                .map_err(in_lane(lane))?;
        }
        group.callers.push(caller);
        self.add(Group { frame: callee, ..group });
        Ok(())
    }

    fn callee_frame(&self, call: &Call, address: u64, group: &Group<'p>) -> Result<Frame<'p>, FaultKind> {
        let module = self.program.module;
        let caller = group.frame;
        let Some(symbol) = Globals::function_at(module, address) else {
            return Err(FaultKind::Undefined(format!("call of {address:#x}, which is not a function")));
        };
        let code = self.program.code(symbol).map_err(FaultKind::Unsupported)?;
        if module.prototype(symbol).ty != call.ty {
            let [assumed, actual] = [call.ty, module.prototype(symbol).ty].map(|ty| module.types.display(ty));
            return Err(FaultKind::Undefined(format!(
                "{} is called as {assumed}, but is {actual}",
                module.display(symbol)
            )));
        }
        if group.callers.len() == MAX_CALL_DEPTH {
            return Err(FaultKind::StackOverflow);
        }
        Ok(Frame { code, pc: 0, base: caller.base + caller.code.frame_words })
    }

    fn pass(
        &mut self,
        call: &Call,
        caller: Frame<'p>,
        callee: Frame<'p>,
        lane: usize,
        device: &mut Device,
    ) -> Result<(), FaultKind> {
        let actor = self.actor(lane, caller);
        let arguments = &caller.step().operands[1..];
        for (param, &argument) in callee.code.params.iter().zip(arguments) {
            self.transfer(lane, caller, argument, callee, param.slot);
            if let Some(pointee) = param.by_value {
                let pointer = &mut self.words_mut(lane, callee, param.slot)[0];
                let copy = device.push(actor, pointee.size, pointee.align)?;
                copy_pointee(device, actor, pointee, *pointer, copy)?;
                *pointer = Word::new(pointee.window.narrow(copy));
            }
        }
        if self.program.module.types.signature(call.ty).variadic {
            let buffer = device.push(actor, call.extra_bytes, call.extra_align)?;
            for (extra, &argument) in call.extras.iter().zip(&arguments[callee.code.params.len()..]) {
                let words = self.values(lane, caller).get(argument);
                match extra.by_value {
                    Some(pointee) => copy_pointee(device, actor, pointee, saturated(words), buffer + extra.offset)?,
                    None => device.store(actor, &extra.access, buffer + extra.offset, words)?,
                }
            }
            self.words_mut(lane, callee, Slot::VARIADIC)[0] = Word::new(buffer);
        }
        Ok(())
    }

    pub(super) fn return_from(&mut self, mut group: Group<'p>, device: &mut Device) {
        let callee = group.frame;
        let Some(caller) = group.callers.pop() else {
            self.live &= !group.lanes;
            return;
        };
        for lane in set_bits(group.lanes) {
            let mark = StackMark(self.words_mut(lane, callee, Slot::STACK_MARK)[0].bits);
            device.machine.memory.stack(self.actor(lane, callee).thread).release(mark);
            if let Some(&result) = callee.step().operands.first() {
                self.transfer(lane, callee, result, caller, caller.step().result);
            }
        }
        self.add(Group { frame: caller, ..group }.advanced());
    }

    /// Copies a value from one frame of a thread to another.
    fn transfer(&mut self, lane: usize, source: Frame, from: Slot, target: Frame, to: Slot) {
        if from.is_constant {
            self.words_mut(lane, target, to).copy_from_slice(&source.code.constants[from.range()]);
        } else {
            let start = source.base + from.start as usize;
            self.registers[lane].copy_within(start..start + from.len as usize, target.base + to.start as usize);
        }
    }
}

/// Copies an argument that is passed by value to the generic address `copy`.
fn copy_pointee(
    device: &mut Device,
    actor: Actor,
    pointee: Pointee,
    pointer: Word,
    copy: u64,
) -> Result<(), FaultKind> {
    if pointee.size == 0 {
        return Ok(());
    }
    let addresses = [copy, defined(pointer, "an address")?];
    device.copy(actor, [Space::Generic, pointee.window.space], addresses, [1, 1], pointee.size as usize)
}
