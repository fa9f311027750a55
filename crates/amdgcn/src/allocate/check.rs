//! Confirms an assignment without the allocator's own idea of liveness: it follows which value each place holds, along
//! every path, and finds each operand where its instruction will look.

mod contents;

use warpsmith_ir::{Result, SecondaryMap, ensure};

use self::contents::Contents;
use super::assignment::Assignment;
use super::bundles::alignment;
use crate::isa::{Kind, Opcode};
use crate::machine::liveness::reads_late;
use crate::machine::{Dword, File, Inst, Label, MachineFunction, Physical, Place, Reg};

struct Checker<'a> {
    function: &'a MachineFunction,
    assignment: &'a Assignment,
    /// The file whose graph is followed. Its slots follow the same.
    file: File,
    /// The first block that defines each register.
    homes: &'a SecondaryMap<Reg, Option<Label>>,
    at_end: SecondaryMap<Label, Option<Contents>>,
}

pub fn run(function: &MachineFunction, assignment: &Assignment) -> Result<()> {
    for inst in function.insts() {
        check_shape(function, assignment, inst)?;
    }
    let mut homes = SecondaryMap::new();
    for (label, block) in function.blocks.iter().rev() {
        for reg in block.insts.iter().flat_map(Inst::defs).chain(block.phis.iter().map(|phi| phi.result)) {
            homes[reg] = Some(label);
        }
    }
    for file in [File::Scalar, File::Vector] {
        let mut checker = Checker { function, assignment, file, homes: &homes, at_end: SecondaryMap::new() };
        // Contents only shrink, so what is missing at any time is missing in the end.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for label in function.blocks.keys() {
                let contents = Some(checker.walk(label).map_err(|error| error.explained(label))?);
                // Keeping the old when they are equal keeps its pages shared with the next blocks.
                if checker.at_end[label] != contents {
                    checker.at_end[label] = contents;
                    changed = true;
                }
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    /// Each value, and where the given piece of its live range is.
    fn followed(&self, dwords: &[Dword]) -> Vec<(Reg, Place)> {
        let regs = dwords.iter().filter_map(|dword| dword.reg());
        let lane_regs = regs.filter(|&reg| self.function.files[reg].is_per_lane() == self.file.is_per_lane());
        lane_regs
            .map(|reg| (self.assignment.originals[reg].unwrap_or(reg), self.assignment.place(reg, self.function)))
            .collect()
    }

    fn expect(&self, contents: &Contents, dwords: &[Dword]) -> Result<()> {
        for (reg, place) in self.followed(dwords) {
            ensure!(contents.get(place) == Some(reg), "{place:?} should hold {reg}, not {:?}", contents.get(place));
        }
        Ok(())
    }

    fn walk(&self, label: Label) -> Result<Contents> {
        let block = &self.function.blocks[label];
        let mut known = block.predecessors_for(self.file).iter().filter_map(|&from| self.at_end[from].as_ref());
        let mut contents = known.next().cloned().unwrap_or_default();
        for other in known {
            contents.intersect(other, |_| false);
        }
        if let Some(branch) = block.skipped_from.filter(|_| !self.file.is_per_lane())
            && let Some(skipping) = &self.at_end[branch]
        {
            // What the arm defines matters to no lane if it is skipped. All else must be where the branch left it.
            contents.intersect(skipping, |reg| self.homes[reg] > Some(branch));
        }
        for phi in &block.phis {
            for (input, &from) in phi.inputs.iter().zip(&block.predecessors) {
                self.at_end[from].as_ref().map_or(Ok(()), |contents| self.expect(contents, &[*input]))?;
            }
            contents.write(self.followed(&[phi.result.into()]));
        }
        for inst in &block.insts {
            if inst.op.operand_kinds().last() == Some(&Kind::ImpliedMask) {
                let mask = inst.operand(3);
                let is_vcc = |register| matches!(register, Physical::VCC | Physical::VCC_HIGH);
                contents.clobber(|register, reg| is_vcc(register) && !mask.contains(&reg.into()));
            }
            self.expect(&contents, inst.operands())?;
            if inst.op == Opcode::Call {
                let clobbered = &self.function.call_clobbered;
                contents.clobber(|register, _| clobbered.contains(register) || register == Physical::VCC);
            }
            contents.write(self.followed(inst.results()));
            if reads_late(inst, self.function.subtarget) {
                self.expect(
                    &contents,
                    &inst.operands()[..inst.operands().len() - if inst.is_tied() { inst.results().len() } else { 0 }],
                )?;
            }
        }
        Ok(contents)
    }
}

/// Each group is in consecutive, aligned registers that nothing else has a claim on.
fn check_shape(function: &MachineFunction, assignment: &Assignment, inst: &Inst) -> Result<()> {
    let numbers =
        |dwords: &[Dword]| Vec::from_iter(dwords.iter().filter_map(|dword| Some(assignment.numbers[dword.reg()?])));
    for dwords in inst.groups() {
        let Some(file) = dwords.first().and_then(|dword| dword.reg()).map(|reg| function.files[reg]) else { continue };
        let numbers = numbers(dwords);
        let is_in_file = |dword: &Dword| dword.reg().is_some_and(|reg| function.files[reg] == file);
        ensure!(dwords.iter().all(is_in_file), "{inst:?} has a group in two files");
        let is_tuple = numbers.len() == dwords.len() && numbers.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        ensure!(
            !file.is_slot() && is_tuple && numbers[0] % alignment(function, file, dwords.len()) == 0,
            "{inst:?} has a group in {numbers:?}"
        );
        let is_for_lanes =
            |&number: &u32| file == File::Vector && assignment.lane_vgprs.contains(&Physical::vgpr(number));
        ensure!(!numbers.iter().any(is_for_lanes), "{inst:?} uses a register that holds spilled scalars");
    }
    let tied = inst.tied_operand();
    let places = |dwords: &[Dword]| Vec::from_iter(dwords.iter().map(|w| Some(assignment.place(w.reg()?, function))));
    ensure!(tied.is_none_or(|tied| places(tied) == places(inst.results())), "{inst:?} is not tied");
    Ok(())
}
