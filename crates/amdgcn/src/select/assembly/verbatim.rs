//! Statements that run as they are written. The variables get fixed registers, and up to allocation the statement is a
//! call that takes its operands in those, and clobbers them. [A later pass](crate::machine::verbatim) puts its code in the
//! call's place.
//!
//! A statement may leave EXEC narrowed for those after it. The moves around each still run in all the block's lanes, so
//! that a variable keeps its value in the lanes that a write leaves out.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use warpsmith_ir::{EntityRef, Result, Value, bail, ensure, error};

use super::steps::{Step, Written, within};
use super::{SCC, Statement, UNSET, changes_exec, is_variable, test_of};
use crate::isa::Opcode::*;
use crate::isa::Traits;
use crate::isa::counts::alu_results;
use crate::machine::verbatim::{self, Verbatim};
use crate::machine::{
    Clobbers, Dword, Exit, File, Inst, Label, MachineBlock, Mods, Motion, Physical, Place, Registers, Transfer, verify,
};
use crate::processor::Features;
use crate::select::masks::Logic;
use crate::select::{Dwords, Selector};

/// A step that the compiler adds.
fn added(inst: Inst) -> Written {
    Written { step: Step::Inst(inst), line: String::new() }
}

fn instructions(steps: &[Written]) -> impl Iterator<Item = &Inst> {
    steps.iter().filter_map(|written| if let Step::Inst(inst) = &written.step { Some(inst) } else { None })
}

fn is_vcc(dword: Dword) -> bool {
    Physical::VCC.pair().contains(&dword)
}

/// Deals out fixed registers.
struct Layout {
    free: Clobbers,
    registers: FxHashMap<Dword, Physical>,
}

impl Layout {
    /// Puts variables side by side, with the first at `phase` past a multiple of `align`.
    fn place(&mut self, variables: &[Dword], is_vector: bool, align: u32, phase: u32) -> Result<()> {
        let (free, file) =
            if is_vector { (&mut self.free.vectors, Physical::vgpr(0)) } else { (&mut self.free.scalars, Physical(0)) };
        let count = variables.len() as u32;
        let first = free.windows(count, 1).numbers().find(|first| first % align == phase);
        let first = first.ok_or_else(|| error!("the inline assembly needs more registers than there are"))?;
        *free = *free - Registers::of(first..first + count);
        self.registers.extend(variables.iter().copied().zip((first..).map(|number| file.plus(number))));
        Ok(())
    }
}

/// The block that each branch leads to. Every label starts a block, and every branch ends one.
fn branch_targets(steps: &[Written]) -> Result<Vec<Label>> {
    let boundaries = || (1..).zip(steps.iter().filter(|written| !matches!(written.step, Step::Inst(_))));
    let mut labelled = FxHashMap::<&str, Vec<usize>>::default();
    for (block, Written { step, line }) in boundaries() {
        let Step::Label(name) = step else { continue };
        let blocks = labelled.entry(name).or_default();
        if !blocks.is_empty() && name.parse::<u64>().is_err() {
            return Err(within(line)(error!("the label is defined twice")));
        }
        blocks.push(block);
    }
    // `1b` is the nearest `1:` backward, and `1f` the nearest forward.
    let find = |name: &str, from: usize| match name.split_at_checked(name.len().saturating_sub(1)) {
        Some((number, way @ ("b" | "f"))) if number.parse::<u64>().is_ok() => {
            let blocks = labelled.get(number)?;
            let after = blocks.partition_point(|&block| block < from);
            blocks.get(after.checked_sub(usize::from(way == "b"))?).copied()
        }
        _ => labelled.get(name).filter(|_| name.parse::<u64>().is_err()).map(|blocks| blocks[0]),
    };
    let mut targets = Vec::new();
    for (block, Written { step, line }) in boundaries() {
        let Step::Branch(_, name) = step else { continue };
        let target = find(name, block).ok_or_else(|| error!("branches can lead only to labels of their own statement"));
        targets.push(Label::new(target.map_err(within(line))?));
    }
    Ok(targets)
}

impl Selector<'_> {
    fn has_vector_variables(&self, steps: &[Written]) -> bool {
        instructions(steps).flat_map(Inst::dwords).any(|&dword| self.is_vector(dword))
    }

    /// Whether an earlier statement may have left lanes out of EXEC, whose variables these steps must then keep.
    pub(super) fn may_run_in_fewer_lanes(&self, steps: &[Written]) -> bool {
        self.in_block.lanes_before_assembly.is_some() && self.has_vector_variables(steps)
    }

    fn exec_now(&mut self) -> Dwords {
        let copy = self.fresh_row(File::Scalar, self.subtarget.mask_dwords());
        self.insts.push(self.move_mask(&copy, &self.exec()));
        copy
    }

    /// A variable of a statement that starts with a mask's value.
    fn mask_variable(&mut self, statement: &mut Statement, mask: &[Dword]) -> Dwords {
        let variables = self.fresh_row(File::Scalar, mask.len());
        statement.values.extend(variables.iter().copied().zip(mask.iter().copied()));
        variables
    }

    fn add_lanes(&self, mask: &[Dword]) -> Inst {
        Inst::new(self.logic_opcode(Logic::Or), Mods::default(), &[&self.exec()], &[&self.exec(), mask])
    }

    /// One instruction on a mask, out of sight of the passes that take a write to EXEC for the start or the end of an arm.
    fn run_on_mask(&mut self, mask: &[Dword], make: impl FnOnce(&Self, &[Dword]) -> Inst) -> Result<()> {
        let mut statement = Statement::default();
        let variables = self.mask_variable(&mut statement, mask);
        let inst = make(self, &variables);
        self.call_verbatim(&mut statement, vec![added(inst)])
    }

    /// For `llvm.write_register`.
    pub(in crate::select) fn write_exec(&mut self, registers: &[Dword], value: &[Dword]) -> Result<()> {
        self.note_block_lanes();
        self.run_on_mask(value, |this, mask| this.move_mask(registers, mask))
    }

    /// Must come before EXEC is changed.
    fn note_block_lanes(&mut self) {
        if self.in_block.lanes_before_assembly.is_none() {
            self.in_block.lanes_before_assembly = Some(self.exec_now());
        }
    }

    pub(super) fn add_verbatim(&mut self, statement: &mut Statement, args: &[Value], body: Vec<Written>) -> Result<()> {
        let may_be_narrow = self.may_run_in_fewer_lanes(&body);
        if instructions(&body).any(changes_exec) {
            self.note_block_lanes();
        }
        let block_lanes = self.in_block.lanes_before_assembly.clone().filter(|_| self.has_vector_variables(&body));
        let mut steps = Vec::new();
        if let Some(block_lanes) = block_lanes.as_ref().filter(|_| may_be_narrow) {
            let running = self.exec_now();
            self.run_on_mask(block_lanes, Self::add_lanes)?;
            let running = self.mask_variable(statement, &running);
            steps.push(added(self.move_mask(&self.exec(), &running)));
        }
        self.bind_inputs(statement, args, false)?;
        // In the steps, this variable is an SGPR like any other.
        if statement.values.contains_key(&SCC) {
            steps.push(added(test_of(SCC)));
        }
        steps.extend(body);
        if statement.outputs().iter().any(|output| output.variables[..] == [SCC]) {
            steps.push(added(Inst::simple(SCselectB32, SCC, &[1.into(), Dword::ZERO])));
        }
        let Some(block_lanes) = block_lanes else { return self.call_verbatim(statement, steps) };
        let left = self.fresh_row(File::Scalar, block_lanes.len());
        let block_lanes = self.mask_variable(statement, &block_lanes);
        steps.extend([self.move_mask(&left, &self.exec()), self.add_lanes(&block_lanes)].map(added));
        self.call_verbatim(statement, steps)?;
        let left: Dwords = left.iter().map(|variable| statement.values[variable]).collect();
        self.run_on_mask(&left, |this, mask| this.move_mask(&this.exec(), mask))
    }

    /// Named variables may be used in runs that overlap, so they keep their neighbours and their alignment. The others are
    /// placed as the widest group that has them.
    fn lay_out(&self, steps: &[Written]) -> Result<FxHashMap<Dword, Physical>> {
        const WIDEST_ALIGNMENT: u32 = 4;
        let mut layout = Layout { free: verbatim::usable_registers(), registers: FxHashMap::default() };
        let mut named = BTreeSet::new();
        let mut groups = Vec::from_iter(instructions(steps).flat_map(Inst::groups));
        groups.sort_by_key(|group| Reverse(group.len()));
        for group in groups {
            match group.first() {
                Some(&first @ Dword::Virtual(_)) => {
                    let is_new = |dword: &Dword| !layout.registers.contains_key(dword);
                    if group.iter().all(is_new) {
                        let align = (group.len() as u32).next_power_of_two().min(WIDEST_ALIGNMENT);
                        layout.place(group, self.is_vector(first), align, 0)?;
                    }
                    let first = layout.registers.get(&first).copied();
                    let is_placed =
                        |(dword, index)| layout.registers.get(dword).copied() == first.map(|first| first.plus(index));
                    ensure!(
                        first.is_some() && group.iter().zip(0..).all(is_placed),
                        "its operands cannot all be side by side"
                    );
                }
                _ if group.iter().any(|dword| dword.reg().is_some()) => {
                    bail!("its operands cannot all be side by side")
                }
                _ => named.extend(
                    group
                        .iter()
                        .filter(|&&dword| is_variable(dword, self.subtarget))
                        .filter_map(|dword| dword.physical()),
                ),
            }
        }
        let named = Vec::from_iter(named.into_iter().filter(|&register| !is_vcc(register.into())));
        for run in named.chunk_by(|a, b| a.plus(1) == *b && b.number() != 0) {
            let variables: Dwords = run.iter().map(|&register| register.into()).collect();
            layout.place(&variables, run[0].is_vector(), WIDEST_ALIGNMENT, run[0].number() % WIDEST_ALIGNMENT)?;
        }
        layout.registers.extend([Physical::VCC, Physical::VCC_HIGH].map(|register| (register.into(), register)));
        Ok(layout.registers)
    }

    fn call_verbatim(&mut self, statement: &mut Statement, steps: Vec<Written>) -> Result<()> {
        let steps = self.with_vcc_refreshed(steps);
        let registers = self.lay_out(&steps)?;
        let in_order = |dwords: fn(&Inst) -> &[Dword]| {
            let variables = instructions(&steps).flat_map(dwords).filter(|&&dword| is_variable(dword, self.subtarget));
            let mut variables = Vec::from_iter(variables.map(|&variable| (registers[&variable], variable)));
            variables.sort_by_key(|&(register, _)| register);
            variables.dedup();
            variables
        };
        let mentioned = in_order(Inst::dwords);
        let written = in_order(Inst::results);
        let mut transfer = Transfer::default();
        let mut operands = Vec::new();
        for &(register, variable) in &mentioned {
            match self.value_of(statement, variable) {
                Some(value) => {
                    operands.push(value);
                    transfer.operands.push(Place::Register(register));
                }
                None => ensure!(written.binary_search_by_key(&register, |entry| entry.0).is_ok(), "{UNSET}"),
            }
        }
        let mut results = Vec::new();
        for (register, variable) in written {
            let value = self.fresh(if register.is_vector() { File::Vector } else { File::Scalar });
            statement.values.insert(variable, value);
            results.push(value);
            transfer.results.push(Place::Register(register));
        }
        transfer.verbatim = Some(Verbatim(self.blocks(steps, &registers)?));
        let used = mentioned.iter().map(|&(register, _)| register).filter(|&register| !is_vcc(register.into()));
        self.machine.make_room_for_verbatim(used.collect());
        let mods = self.transfer(transfer);
        self.insts.push(Inst::ungrouped(Call, mods, &results, &operands));
        self.reuse.fence();
        Ok(())
    }

    /// Before RDNA, a branch on VCC tests a flag that a write to one half leaves stale (LLVM's `partialVCCWritesUpdateVCCZ`).
    /// Moving VCC to itself renews it, and shows the other passes that VCC is read.
    fn with_vcc_refreshed(&self, steps: Vec<Written>) -> Vec<Written> {
        let vcc = &Physical::VCC.pair()[..self.subtarget.mask_dwords()];
        let mut all = Vec::new();
        for written in steps {
            let tests_vcc = match &written.step {
                Step::Branch(Some(test), _) => test.reads_vcc(),
                Step::Inst(inst) => inst.operands().contains(&Physical::VCCZ.into()),
                _ => false,
            };
            if tests_vcc {
                let wait =
                    self.subtarget.loses_scalar_writes().then(|| Inst::bare(SWaitcntDepctr, alu_results::SCALAR));
                all.extend([self.move_mask(vcc, vcc)].into_iter().chain(wait).map(added));
            }
            all.push(written);
        }
        all
    }

    fn blocks(&self, steps: Vec<Written>, registers: &FxHashMap<Dword, Physical>) -> Result<Vec<MachineBlock>> {
        let mut targets = branch_targets(&steps)?.into_iter();
        let mut blocks = Vec::new();
        let mut insts = Vec::new();
        for Written { step, line } in steps {
            let next = Label::new(blocks.len() + 1);
            let mut target = || targets.next().expect("each branch has one");
            let exit = match step {
                Step::Inst(inst) => {
                    insts.push(self.in_registers(inst, registers).map_err(within(&line))?);
                    continue;
                }
                Step::Label(_) => Exit::Jump(next),
                Step::Branch(None, _) => Exit::Jump(target()),
                Step::Branch(Some(test), _) => Exit::Branch(test, [target(), next]),
            };
            blocks.push(MachineBlock { insts: std::mem::take(&mut insts), exit, ..MachineBlock::default() });
        }
        blocks.push(MachineBlock { insts, ..MachineBlock::default() });
        Ok(blocks)
    }

    fn in_registers(&self, mut inst: Inst, registers: &FxHashMap<Dword, Physical>) -> Result<Inst> {
        for dword in inst.dwords_mut().iter_mut().filter(|dword| is_variable(**dword, self.subtarget)) {
            *dword = registers[dword].into();
        }
        inst.mods.motion = Motion::Pinned;
        verify::check_operands(&self.machine, &inst)?;
        let needs_agprs = self.subtarget.has(Features::MFMA) && !self.subtarget.has(Features::UNIFIED_AGPRS);
        ensure!(!needs_agprs || !inst.op.has(Traits::MATRIX), "a statement that runs as written cannot use AGPRs");
        inst.check_encoding(self.subtarget)?;
        Ok(inst)
    }
}
