//! The splitter: completes a colouring in which some bundles found no room, by splitting live ranges with parallel copies.
//!
//! The colouring gives most values a *home*, and no two homes interfere. The other values are *guests*. A walk in layout
//! order tracks what each register holds. A guest takes a register that stays free for long, and moves on when a home is
//! claimed. Where an instruction's tuples are not in place, one parallel copy [arranges](arrange) them. At each merge, all
//! values go home, so a loop whose values all have homes gets no copy.
//!
//! Every value is one dword and can go anywhere, so this succeeds wherever the [demand](super::demand) is met. The idea is
//! that of Colombet and others, "Graph-Coloring and Treescan Register Allocation Using Repairing", CASES 2011.
//!
//! A value has one virtual register for each physical one that it visits, so the result is no longer in SSA form.

mod arrange;
mod register_file;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{EntityRef, SecondaryMap};

use self::register_file::RegisterFile;
use super::bundles::Bundles;
use super::colour::Colouring;
use super::edits::Edits;
use super::palette::Palette;
use crate::isa::Opcode;
use crate::machine::liveness::Liveness;
use crate::machine::{Dword, Inst, Label, MachineFunction, Mods, Phi, Reg, Registers};

/// An instruction's tuples alone do not fit in the palette.
pub struct NoRoom;

/// A value, and the number of its register.
type Placed = (Reg, u32);

struct Splitter<'a> {
    function: &'a MachineFunction,
    liveness: &'a Liveness,
    bundles: &'a Bundles,
    palette: &'a Palette,
    /// The first register of each bundle's home.
    homes: Vec<Option<u32>>,
    /// For a bundle of guests, where its first value went. The rest follow if they can.
    lodgings: Vec<Option<u32>>,
    /// For each register, the points at which a value whose home it is becomes live, in order.
    claims: Vec<Vec<u32>>,

    label: Label,
    registers: RegisterFile,
    at_start: SecondaryMap<Label, Vec<Placed>>,
    at_end: SecondaryMap<Label, Vec<Placed>>,
    names: FxHashMap<Placed, Reg>,
    used: Registers,
    edits: &'a mut Edits,
}

/// Numbers every register of the palette's file in `edits`, and records there the copies and phis that this takes.
/// Returns the registers that it has used.
pub fn run(
    function: &MachineFunction,
    liveness: &Liveness,
    bundles: &Bundles,
    palette: &Palette,
    colouring: Colouring,
    edits: &mut Edits,
) -> Result<Registers, NoRoom> {
    let mut homes = colouring.firsts;
    let mut claims = vec![Vec::new(); Registers::ALL.len() as usize];
    for (id, home) in homes.iter_mut().enumerate() {
        // A mask that had VCC becomes a guest, since the moves into VCC that lowering adds are not seen here.
        *home = home.filter(|&first| palette.allowed.contains(first));
        for (column, number) in home.iter().flat_map(|&first| bundles.get(id as u32).columns.iter().zip(first..)) {
            claims[number as usize].extend(column.iter().map(|span| span.start));
        }
    }
    for points in &mut claims {
        points.sort_unstable();
    }
    let mut splitter = Splitter {
        function,
        liveness,
        bundles,
        palette,
        lodgings: vec![None; homes.len()],
        homes,
        claims,
        label: Label::new(0),
        registers: RegisterFile::new(palette.allowed),
        at_start: SecondaryMap::new(),
        at_end: SecondaryMap::new(),
        names: FxHashMap::default(),
        used: Registers::default(),
        edits,
    };
    for label in function.blocks.keys() {
        splitter.walk(label)?;
    }
    for label in function.blocks.keys() {
        splitter.resolve_edges(label);
    }
    Ok(splitter.used)
}

fn number_in(placed: &[Placed], value: Reg) -> Option<u32> {
    placed.binary_search_by_key(&value, |&(other, _)| other).ok().map(|index| placed[index].1)
}

impl Splitter<'_> {
    fn in_file(&self, dwords: &[Dword]) -> SmallVec<[Reg; 16]> {
        let regs = dwords.iter().filter_map(|dword| dword.reg());
        regs.filter(|&reg| self.function.files[reg] == self.palette.file).collect()
    }

    fn home(&self, value: Reg) -> Option<u32> {
        let in_bundle = self.bundles.position_of(value);
        Some(self.homes[in_bundle.bundle as usize]? + in_bundle.column)
    }

    /// The register of a value's home, or else the one beside the rest of its bundle.
    fn wanted(&self, value: Reg) -> Option<u32> {
        let in_bundle = self.bundles.position_of(value);
        self.home(value).or(self.lodgings[in_bundle.bundle as usize].map(|first| first + in_bundle.column))
    }

    /// The next point at which a register is needed as a home.
    fn next_claim(&self, number: u32, point: u32) -> u32 {
        let claims = &self.claims[number as usize];
        claims.get(claims.partition_point(|&claim| claim <= point)).copied().unwrap_or(u32::MAX)
    }

    /// The best of the `free` registers for a value: the one that it wants, or one from which it is least soon displaced.
    fn choose(&mut self, value: Reg, free: Registers, point: u32) -> Result<u32, NoRoom> {
        if let Some(wanted) = self.wanted(value).filter(|&wanted| free.contains(wanted)) {
            return Ok(wanted);
        }
        let in_bundle = self.bundles.position_of(value);
        let bundle = self.bundles.get(in_bundle.bundle);
        let width = bundle.columns.len() as u32;
        let lasting = |first: u32, width: u32, end: u32| {
            let claimed = (first..first + width).map(|number| self.next_claim(number, point)).min();
            (claimed.map(|claimed| claimed.min(end)), std::cmp::Reverse(first))
        };
        if self.wanted(value).is_none()
            && let Some(first) =
                free.windows(width, bundle.align).numbers().max_by_key(|&first| lasting(first, width, bundle.end()))
        {
            self.lodgings[in_bundle.bundle as usize] = Some(first);
            return Ok(first + in_bundle.column);
        }
        let end = self.liveness.spans[value].last().map_or(point, |span| span.end);
        free.numbers().max_by_key(|&number| lasting(number, 1, end)).ok_or(NoRoom)
    }

    /// The virtual register that stands for a value while it is in a physical one.
    fn name(&mut self, (value, number): Placed) -> Dword {
        if self.edits.numbers[value] == number {
            return value.into();
        }
        self.used |= Registers::only(number);
        (*self.names.entry((value, number)).or_insert_with(|| self.edits.split_off(value, number))).into()
    }

    fn define(&mut self, value: Reg, number: u32) {
        self.registers.put(value, number);
        self.edits.numbers[value] = number;
        self.used |= Registers::only(number);
    }

    /// Before the instruction at `index`, copies each value from its first number to its second.
    fn copy(&mut self, label: Label, index: usize, moves: &[(Reg, u32, u32)]) {
        let moves = moves.iter().filter(|(_, from, to)| from != to);
        let (results, operands): (Vec<Dword>, Vec<Dword>) =
            moves.map(|&(value, from, to)| (self.name((value, to)), self.name((value, from)))).unzip();
        if !results.is_empty() {
            self.edits.insert(label, index, Inst::ungrouped(Opcode::Copy, Mods::default(), &results, &operands));
        }
    }

    fn walk(&mut self, label: Label) -> Result<(), NoRoom> {
        self.label = label;
        self.enter()?;
        for (index, inst) in self.function.blocks[label].insts.iter().enumerate() {
            let point = self.liveness.point(label, index);
            if inst.is_grouped() {
                self.pass_instruction(inst, index)?;
            } else {
                self.pass_pseudo(inst, index)?;
            }
            for value in self.in_file(inst.dwords()) {
                if !self.liveness.outlives(value, label, point) {
                    self.registers.release(value);
                }
            }
        }
        self.at_end[label] = self.registers.take();
        Ok(())
    }

    /// Such an instruction takes each value wherever it is. Only a call constrains the values that live across it.
    fn pass_pseudo(&mut self, inst: &Inst, index: usize) -> Result<(), NoRoom> {
        let point = self.liveness.point(self.label, index);
        if inst.op == Opcode::Call {
            self.clear_call_clobbered(index)?;
        }
        for (position, dword) in inst.dwords().iter().enumerate().skip(inst.results().len()) {
            if let Some(value) = self.in_file(&[*dword]).pop() {
                let name = self.name((value, self.registers.number_of(value)));
                self.edits.rename(self.label, index, position, name);
            }
        }
        self.release_dying(inst, point);
        self.define_anywhere(inst.results(), point + 1)
    }

    fn release_dying(&mut self, inst: &Inst, point: u32) {
        for value in self.in_file(inst.operands()) {
            if !self.liveness.is_live_at(value, point + 1) {
                self.registers.release(value);
            }
        }
    }

    /// Those whose homes are free go first, so that no guest takes one.
    fn define_anywhere(&mut self, results: &[Dword], point: u32) -> Result<(), NoRoom> {
        let mut values = self.in_file(results);
        values.sort_by_key(|&value| !self.home(value).is_some_and(|home| self.registers.free().contains(home)));
        for value in values {
            let number = self.choose(value, self.registers.free(), point)?;
            self.define(value, number);
        }
        Ok(())
    }

    fn clear_call_clobbered(&mut self, index: usize) -> Result<(), NoRoom> {
        let point = self.liveness.point(self.label, index);
        let mut placed = self.registers.take();
        let survives = |value: Reg| self.liveness.is_live_at(value, point + 1);
        placed.sort_by_key(|&(value, _)| !survives(value));
        let survivors = placed.partition_point(|&(value, _)| survives(value));
        self.settle(&placed[..survivors], self.palette.preserved(), point)?;
        self.settle(&placed[survivors..], self.palette.allowed, point)?;
        let moves: Vec<_> =
            placed.iter().map(|&(value, from)| (value, from, self.registers.number_of(value))).collect();
        self.copy(self.label, index, &moves);
        Ok(())
    }

    /// Puts each value in the register given with it if that is free and `within` a set, and the rest elsewhere in the set.
    fn settle(&mut self, values: &[Placed], within: Registers, point: u32) -> Result<(), NoRoom> {
        let mut displaced = Vec::new();
        for &(value, number) in values {
            if (self.registers.free() & within).contains(number) {
                self.registers.put(value, number);
            } else {
                displaced.push(value);
            }
        }
        for value in displaced {
            let number = self.choose(value, self.registers.free() & within, point)?;
            self.registers.put(value, number);
        }
        Ok(())
    }

    fn enter(&mut self) -> Result<(), NoRoom> {
        let label = self.label;
        let block = &self.function.blocks[label];
        let start = self.liveness.start(label);
        let predecessors = block.predecessors_for(self.palette.file);
        let Some(&from) = predecessors.iter().find(|&&from| from < label) else { return Ok(()) };
        let mut arriving = self.at_end[from].clone();
        arriving.retain(|&(value, _)| self.liveness.is_live_at(value, start));

        if let Some(branch) = block.skipped_from.filter(|_| !self.palette.file.is_per_lane()) {
            return self.restore_for_skip(from, branch, &arriving);
        }
        if predecessors.len() == 1 {
            return self.settle(&arriving, self.palette.allowed, start);
        }

        let phis: Vec<Dword> = block.phis.iter().map(|phi| phi.result.into()).collect();
        let values = arriving.iter().map(|&(value, _)| value).chain(self.in_file(&phis));
        let at_home: Vec<Placed> = values.filter_map(|value| Some((value, self.home(value)?))).collect();
        self.settle(&at_home, self.palette.allowed, start)?;
        arriving.retain(|&(value, _)| self.home(value).is_none());
        self.settle(&arriving, self.palette.allowed, start)?;
        for phi in self.in_file(&phis) {
            let number = self.home(phi).map_or_else(|| self.choose(phi, self.registers.free(), start), Ok)?;
            self.define(phi, number);
        }
        for unused in self.in_file(&phis).into_iter().filter(|&phi| !self.liveness.is_live_at(phi, start + 1)) {
            self.registers.release(unused);
        }
        self.at_start[label] = self.registers.contents();
        Ok(())
    }

    /// A branch that skips an arm has no place for copies. So the arm ends by putting its SGPRs back where they were.
    fn restore_for_skip(&mut self, arm_end: Label, branch: Label, arriving: &[Placed]) -> Result<(), NoRoom> {
        // The arm's phi inputs are read after the copy, so all that is live at its end takes part.
        let leaving = std::mem::take(&mut self.at_end[arm_end]);
        let point = self.liveness.end(arm_end) - 1;
        let at_branch = |&(value, _): &Placed| Some((value, number_in(&self.at_end[branch], value)?));
        let restored: Vec<Placed> = arriving.iter().filter_map(at_branch).collect();
        let others: Vec<Placed> =
            leaving.iter().copied().filter(|&(value, _)| number_in(&restored, value).is_none()).collect();
        self.settle(&restored, self.palette.allowed, point)?;
        self.settle(&others, self.palette.allowed, point)?;

        let moves: Vec<_> =
            leaving.iter().map(|&(value, from)| (value, from, self.registers.number_of(value))).collect();
        self.copy(arm_end, self.function.blocks[arm_end].insts.len(), &moves);
        self.at_end[arm_end] = self.registers.contents();
        for (value, _) in leaving.into_iter().filter(|&(value, _)| number_in(arriving, value).is_none()) {
            self.registers.release(value);
        }
        Ok(())
    }

    /// Renames the inputs of a block's phis, and adds a phi for each value that some edge brings in another register.
    fn resolve_edges(&mut self, label: Label) {
        let block = &self.function.blocks[label];
        for (index, phi) in block.phis.iter().enumerate() {
            for (edge, (input, &from)) in phi.inputs.iter().zip(&block.predecessors).enumerate() {
                if let Some(value) = self.in_file(&[*input]).pop() {
                    let number = number_in(&self.at_end[from], value).expect("a phi's input is live on its edge");
                    let name = self.name((value, number));
                    self.edits.rename_input(label, index, edge, name);
                }
            }
        }
        for (value, number) in std::mem::take(&mut self.at_start[label]) {
            let is_phi = self.liveness.spans[value][0].start == self.liveness.start(label);
            let on_edges = block.predecessors.iter().map(|&from| number_in(&self.at_end[from], value));
            let Some(on_edges) = on_edges.collect::<Option<Vec<u32>>>().filter(|_| !is_phi) else { continue };
            if on_edges.iter().any(|&arriving| arriving != number) {
                let inputs = on_edges.into_iter().map(|arriving| self.name((value, arriving))).collect();
                let result = self.name((value, number)).reg().expect("a name is a register");
                self.edits.add_phi(label, Phi { result, inputs });
            }
        }
    }
}
