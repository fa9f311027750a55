//! Calls and returns, and the functions that the driver provides.
//!
//! Arguments and results are copied between the two frames, and their number and sizes must agree exactly.

use smallvec::SmallVec;

use super::frame::Frame;
use super::warp::{Group, State, Warp};
use super::{LaneFault, first_lane, in_lane, undefined};
use crate::bits::{low_mask, read_le, set_bits};
use crate::ptx::program::{Call, Control, Function, Op, Place};
use crate::runtime::{FaultKind, Machine, Memory, Space};

type Bytes = SmallVec<[u8; 32]>;

impl Place {
    /// `None` if it adapts to the other side.
    fn size(self) -> Option<usize> {
        match self {
            Place::Stack { size, .. } => Some(size),
            Place::Register { bits, .. } => Some(bits.div_ceil(8) as usize),
            Place::Immediate(_) | Place::Unsized { .. } => None,
        }
    }
}

impl Frame<'_> {
    fn load(&self, place: Place, lane: usize, memory: &Memory) -> Result<Bytes, FaultKind> {
        Ok(match place {
            Place::Stack { address, size } => {
                memory.read(self.first_thread + lane, Space::Local, self.slots[address as usize][lane], size, 1)?.into()
            }
            Place::Register { slot, bits } => {
                let size = bits.div_ceil(8) as usize;
                self.slots[slot as usize..].iter().flat_map(|words| words[lane].to_le_bytes()).take(size).collect()
            }
            Place::Immediate(value) => value.to_le_bytes()[..].into(),
            Place::Unsized { .. } => Bytes::new(),
        })
    }

    fn store(&mut self, place: Place, lane: usize, memory: &mut Memory, mut bytes: Bytes) -> Result<(), FaultKind> {
        bytes.resize(place.size().unwrap_or(0), 0);
        match place {
            Place::Stack { address, size } => {
                let address = self.slots[address as usize][lane];
                memory.write(self.first_thread + lane, Space::Local, address, size, 1)?.copy_from_slice(&bytes);
            }
            Place::Register { slot, bits } => {
                for (words, chunk) in self.slots[slot as usize..].iter_mut().zip(bytes.chunks(8)) {
                    words[lane] = read_le(chunk) & low_mask(bits);
                }
            }
            Place::Immediate(_) | Place::Unsized { .. } => {}
        }
        Ok(())
    }
}

fn check_signature(call: &Call, callee: &Function) -> Result<(), String> {
    let name = &callee.name;
    let omits_variadic = matches!(callee.params.get(call.args.len()..), Some([Place::Unsized { .. }]));
    let params = &callee.params[..callee.params.len() - usize::from(omits_variadic)];
    // Numba declares a result for every C function. If there is none, the caller finds junk.
    let results = if callee.results.is_empty() { &[] } else { &call.results[..] };
    for (what, given, declared) in [("argument", &call.args[..], params), ("result", results, &callee.results[..])] {
        if given.len() != declared.len() {
            return Err(format!("`{name}` has {} {what}s, but the call has {}", declared.len(), given.len()));
        }
        for (index, (given, declared)) in given.iter().zip(declared).enumerate() {
            if let (Some(given), Some(declared)) = (given.size(), declared.size())
                && given != declared
            {
                return Err(format!("{what} {index} of `{name}` has {declared} bytes, but the call has {given}"));
            }
        }
    }
    Ok(())
}

impl<'p> Warp<'p> {
    pub(super) fn call(
        &mut self,
        call: &Call,
        address: u64,
        group: Group,
        machine: &mut Machine,
    ) -> Result<(), LaneFault> {
        let Some(callee) = self.program.function_at(address).filter(|function| function.kernel.is_none()) else {
            return undefined(first_lane(group.lanes), format!("call of {address:#x}, which is not a device function"));
        };
        check_signature(call, callee).or_else(|message| undefined(first_lane(group.lanes), message))?;
        let caller = &mut self.frames[group.frame];
        if callee.code.is_empty() {
            for lane in set_bits(group.lanes) {
                call_driver(&callee.name, call, caller, lane, machine).map_err(in_lane(lane))?;
            }
            self.add(group.at(group.pc + 1));
            return Ok(());
        }

        let mut frame =
            Frame::enter(callee, &self.program.constants, machine, caller.first_thread, group.lanes, caller.depth)?;
        frame.caller = Some((group.frame, group.pc));
        for (&arg, &param) in call.args.iter().zip(&callee.params) {
            if let (Place::Stack { address: from, .. }, Place::Unsized { address }) = (arg, param) {
                frame.slots[address as usize] = caller.slots[from as usize];
            } else {
                copy((caller, arg), (&mut frame, param), group.lanes, &mut machine.memory)?;
            }
        }
        let index = self.free_frames.pop().unwrap_or(self.frames.len());
        match self.frames.get_mut(index) {
            Some(free) => *free = frame,
            None => self.frames.push(frame),
        }
        self.add(Group { frame: index, pc: 0, lanes: group.lanes, state: State::Ready });
        Ok(())
    }

    pub(super) fn return_from(&mut self, group: Group, machine: &mut Machine) -> Result<(), LaneFault> {
        if let Some((frame, pc)) = self.frames[group.frame].caller {
            let site = Group { frame, pc, ..group };
            let Op::Control(Control::Call(call)) = &self.instruction(site).op else {
                unreachable!("frames come from calls")
            };
            let [callee, caller] =
                self.frames.get_disjoint_mut([group.frame, frame]).expect("a frame is not its own caller");
            for (&result, &place) in callee.function.results.iter().zip(&call.results) {
                copy((callee, result), (caller, place), group.lanes, &mut machine.memory)?;
            }
            self.add(site.at(pc + 1));
        }
        let frame = &self.frames[group.frame];
        for lane in set_bits(group.lanes) {
            machine.memory.stack(frame.first_thread + lane).release(frame.marks[lane]);
        }
        self.leave(group.frame, group.lanes);
        Ok(())
    }

    pub(super) fn exit(&mut self, group: Group) {
        self.exited |= group.lanes;
        let mut next = Some(group.frame);
        while let Some(frame) = next {
            next = self.frames[frame].caller.map(|(caller, _)| caller);
            self.leave(frame, group.lanes);
        }
    }

    fn leave(&mut self, index: usize, lanes: u32) {
        let frame = &mut self.frames[index];
        frame.lanes &= !lanes;
        if frame.lanes == 0 && frame.caller.is_some() {
            frame.slots = Vec::new();
            self.free_frames.push(index);
        }
    }
}

fn copy(from: (&Frame, Place), to: (&mut Frame, Place), lanes: u32, memory: &mut Memory) -> Result<(), LaneFault> {
    set_bits(lanes).try_for_each(|lane| {
        from.0.load(from.1, lane, memory).and_then(|bytes| to.0.store(to.1, lane, memory, bytes)).map_err(in_lane(lane))
    })
}

/// Calls, for one lane, a function that the module only declares.
fn call_driver(
    name: &str,
    call: &Call,
    frame: &mut Frame,
    lane: usize,
    machine: &mut Machine,
) -> Result<(), FaultKind> {
    let thread = frame.first_thread + lane;
    let args = call.args.iter().map(|&arg| Ok(read_le(&frame.load(arg, lane, &machine.memory)?)));
    let result = match (name, &args.collect::<Result<Vec<u64>, FaultKind>>()?[..]) {
        ("vprintf", &[format, arguments]) => machine.vprintf(thread, format, arguments)? as u64,
        ("malloc", &[size]) => machine.memory.require_order().map(|()| machine.memory.malloc(size))?,
        ("free", &[address]) => {
            machine.memory.require_order().and_then(|()| machine.memory.free(address)).map(|()| 0)?
        }
        ("__assertfail", &[condition, file, line, ..]) => {
            return Err(machine.failed_assertion(thread, condition, file, line as u32));
        }
        _ => return Err(FaultKind::Undefined(format!("call of `{name}`, which the module does not define"))),
    };
    call.results
        .iter()
        .try_for_each(|&place| frame.store(place, lane, &mut machine.memory, result.to_le_bytes()[..].into()))
}
