//! Confirms an assignment without the allocator's own idea of liveness: it follows which value each place holds, along
//! every path, and finds each operand where its instruction will look.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Result, SecondaryMap, ensure};

use super::Assignment;
use super::bundles::alignment;
use crate::isa::{Kind, Opcode};
use crate::machine::liveness::reads_late;
use crate::machine::*;

/// What each place holds. Blocks share the pages that they leave alone, or thousands of spills would be kept for each.
#[derive(Clone, Default, PartialEq, Eq)]
struct Contents(FxHashMap<Place, Rc<FxHashMap<Place, Reg>>>);

impl Contents {
    /// A page is named by its first place.
    fn page_of(place: Place) -> Place {
        match place {
            Place::Register(_) => Place::Register(Physical(0)),
            Place::Lane(register, _) => Place::Lane(register, 0),
            Place::Frame(offset) | Place::CalleeFrame(offset) => Place::Frame(offset & !255),
        }
    }

    fn get(&self, place: Place) -> Option<Reg> {
        self.0.get(&Self::page_of(place))?.get(&place).copied()
    }

    fn write(&mut self, values: Vec<(Reg, Place)>) {
        for (reg, place) in values {
            Rc::make_mut(self.0.entry(Self::page_of(place)).or_default()).insert(place, reg);
        }
    }

    fn retain(&mut self, keeps: impl Fn(Place, Reg) -> bool) {
        for page in self.0.values_mut().filter(|page| !page.iter().all(|(&place, &reg)| keeps(place, reg))) {
            Rc::make_mut(page).retain(|&place, reg| keeps(place, *reg));
        }
    }
}

struct Checker<'a> {
    function: &'a MachineFunction,
    assignment: &'a Assignment,
    /// The file whose graph is followed. Its slots follow the same.
    file: File,
    at_end: SecondaryMap<Label, Option<Contents>>,
}

pub fn run(function: &MachineFunction, assignment: &Assignment) -> Result<()> {
    function.insts().try_for_each(|inst| check_shape(function, assignment, inst))?;
    for file in [File::Scalar, File::Vector] {
        let mut checker = Checker { function, assignment, file, at_end: SecondaryMap::new() };
        // Contents only shrink, so what is missing at any time is missing in the end.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for label in function.blocks.keys() {
                let contents = Some(checker.walk(label).map_err(|error| error.explained(label))?);
                changed |= checker.at_end[label] != contents;
                checker.at_end[label] = contents;
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    fn followed(&self, words: &[Word]) -> Vec<(Reg, Place)> {
        let regs = words.iter().filter_map(|word| word.reg());
        let own = regs.filter(|&reg| self.function.files[reg].is_per_lane() == self.file.is_per_lane());
        own.map(|reg| (reg, self.assignment.place(reg, self.function))).collect()
    }

    fn expect(&self, contents: &Contents, words: &[Word]) -> Result<()> {
        for (reg, place) in self.followed(words) {
            ensure!(contents.get(place) == Some(reg), "{place:?} should hold {reg}, not {:?}", contents.get(place));
        }
        Ok(())
    }

    fn walk(&self, label: Label) -> Result<Contents> {
        let block = &self.function.blocks[label];
        let mut known = block.predecessors_for(self.file).iter().filter_map(|&from| self.at_end[from].as_ref());
        let mut contents = known.next().cloned().unwrap_or_default();
        known.for_each(|other| contents.retain(|place, reg| other.get(place) == Some(reg)));
        for phi in &block.phis {
            for (input, &from) in phi.inputs.iter().zip(&block.predecessors) {
                self.at_end[from].as_ref().map_or(Ok(()), |contents| self.expect(contents, &[*input]))?;
            }
            contents.write(self.followed(&[phi.result.into()]));
        }
        for inst in &block.insts {
            if inst.op.operand_kinds().last() == Some(&Kind::ImpliedMask) {
                let mask = inst.operand(3);
                contents.retain(|place, reg| {
                    mask.contains(&reg.into())
                        || ![Physical::VCC, Physical::VCC_HIGH].map(Place::Register).contains(&place)
                });
            }
            self.expect(&contents, inst.operands())?;
            if inst.op == Opcode::Call {
                contents.retain(
                    |place, _| !matches!(place, Place::Register(own) | Place::Lane(own, _) if self.function.changed_by_calls.contains(own) || own == Physical::VCC),
                );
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
        |words: &[Word]| Vec::from_iter(words.iter().filter_map(|word| Some(assignment.numbers[word.reg()?])));
    for words in inst.groups() {
        let Some(file) = words.first().and_then(|word| word.reg()).map(|reg| function.files[reg]) else { continue };
        let numbers = numbers(words);
        let is_tuple = numbers.len() == words.len() && numbers.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        ensure!(
            !file.is_slot() && is_tuple && numbers[0] % alignment(function, file, words.len()) == 0,
            "{inst:?} has a group in {numbers:?}"
        );
        let is_for_lanes =
            |&number: &u32| file == File::Vector && assignment.lane_registers.contains(&Physical::vector(number));
        ensure!(!numbers.iter().any(is_for_lanes), "{inst:?} uses a register that holds spilled scalars");
    }
    let tied = inst.operand_groups().last().filter(|_| inst.is_tied());
    ensure!(tied.is_none_or(|tied| numbers(tied) == numbers(inst.results())), "{inst:?} is not tied");
    Ok(())
}
