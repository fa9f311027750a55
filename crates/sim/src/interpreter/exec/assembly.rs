//! Hands a group to the PTX simulator for the length of some inline assembly.
//!
//! The simulator knows no poison. A lane with any among its inputs gets it in all its outputs, and assembly that can
//! reach memory freezes what is there.

use super::warp::{Group, State, Warp};
use crate::bits::set_bits;
use crate::interpreter::code::{Action, Assembly, Control, Slot};
use crate::interpreter::memory::Device;
use crate::interpreter::word::Word;
use crate::ptx::{Progress, SnippetRun, WARP_SIZE};
use crate::runtime::Fault;

impl<'p> Warp<'p> {
    pub(super) fn start_assembly(
        &mut self,
        assembly: &'p Assembly,
        group: Group<'p>,
        device: &mut Device,
    ) -> Result<(), Box<Fault>> {
        let column = |slot: Slot| {
            let mut lanes = [0; WARP_SIZE];
            for lane in set_bits(group.lanes) {
                lanes[lane] = self.values(lane, group.frame).get(slot)[0].bits;
            }
            lanes
        };
        let inputs = Vec::from_iter(assembly.inputs.iter().map(|input| input.map(column)));
        let run = assembly.snippet.start(&mut device.machine, self.index, group.lanes as u32, &inputs);
        let mut run = run.map_err(|fault| self.program.locate(fault, group.frame.origin()))?;
        *run.carry() = std::array::from_fn(|lane| self.carries >> lane & 1);
        self.run_assembly(Box::new(run), group, device)
    }

    /// Gives a turn to each group that is in assembly.
    pub(super) fn resume_assembly(&mut self, device: &mut Device) -> Result<(), Box<Fault>> {
        let waiting = Vec::from_iter(self.groups.extract_if(.., |group| matches!(group.state, State::InAssembly(_))));
        for mut group in waiting {
            if let State::InAssembly(run) = std::mem::replace(&mut group.state, State::Ready) {
                self.run_assembly(run, group, device)?;
            }
        }
        Ok(())
    }

    fn run_assembly(
        &mut self,
        mut run: Box<SnippetRun<'p>>,
        mut group: Group<'p>,
        device: &mut Device,
    ) -> Result<(), Box<Fault>> {
        let frame = group.frame;
        let Action::Control(Control::Assembly(assembly)) = &frame.step().action else {
            unreachable!("a group in assembly stays at its step")
        };
        let progress = run.resume(&mut device.machine).map_err(|fault| self.program.locate(fault, frame.origin()))?;
        if assembly.touches_memory {
            device.freeze();
            self.poll(group.lanes);
        }
        if progress != Progress::Finished {
            self.add(Group { state: State::InAssembly(run), ..group });
            return Ok(());
        }
        self.live &= !u64::from(run.exited());
        group.lanes &= self.live;
        let carries = set_bits(group.lanes).fold(0, |carries, lane| carries | (run.carry()[lane] & 1) << lane);
        self.carries = self.carries & !group.lanes | carries;
        let columns = run.into_operands();
        for lane in set_bits(group.lanes) {
            let is_poison =
                assembly.inputs.iter().flatten().any(|&slot| self.values(lane, frame).get(slot)[0].is_poison());
            for (output, column) in assembly.outputs.iter().zip(&columns) {
                if let Some(slot) = *output {
                    self.words_mut(lane, frame, slot)[0] = Word::new(column[lane]).poisoned_if(is_poison);
                }
            }
        }
        self.add(group.advanced());
        Ok(())
    }
}
