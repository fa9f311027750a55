//! Inline assembly. Each placeholder, and each register that a statement names, is a variable. A later statement of the
//! block finds the values of the named ones.
//!
//! The instructions are [parsed](crate::isa::parse), so waits and hazards cover them as they do any others. Most statements
//! join the code around them in SSA form, where each write gives its variable a new value and the allocator need know
//! nothing of them. That cannot express a branch, a change of EXEC or a write to part of a register, so a statement with
//! any of those is kept [verbatim].

mod steps;
mod verbatim;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use warpsmith_ir::{InlineAsm, IntPredicate, Result, Type, Value, bail, ensure, error};

use self::steps::{Step, Written};
use super::dwords::IntOp;
use super::{Dwords, Selector};
use crate::constraint::{Constraint, Location};
use crate::isa::Opcode::*;
use crate::isa::constants::Immediate;
use crate::isa::forms::{immediate_of, scalar_predicate};
use crate::isa::{Form, Format, Kind, Segment, Traits, Unit};
use crate::machine::{Dword, File, Inst, Mods, Motion, Physical, verify};
use crate::processor::{Features, Subtarget};

/// The variable that stands for SCC in a constraint. No operand has its code.
const SCC: Dword = Dword::Physical(Physical(254));
const UNSET: &str = "it reads a register that is no input, and that no assembly before it in its block has written";

struct Operand<'a> {
    constraint: &'a str,
    ty: Type,
    /// The variables that its placeholder stands for, or the dwords of an immediate.
    variables: Dwords,
}

impl Operand<'_> {
    /// Its register, if it is only one half of that: `v0.l` or `v0.h`.
    fn half(&self) -> Option<&str> {
        let Location::Named(name) = Constraint::parse(self.constraint).location? else { return None };
        (name.ends_with(".l") || name.ends_with(".h")).then_some(name)
    }

    fn is_high_half(&self) -> bool {
        self.half().is_some_and(|name| name.ends_with(".h"))
    }
}

#[derive(Default)]
struct Statement<'a> {
    /// The outputs, then the inputs.
    operands: Vec<Operand<'a>>,
    output_count: usize,
    values: FxHashMap<Dword, Dword>,
}

impl Statement<'_> {
    fn outputs(&self) -> &[Operand<'_>] {
        &self.operands[..self.output_count]
    }

    fn inputs(&self) -> &[Operand<'_>] {
        &self.operands[self.output_count..]
    }

    /// Whether an instruction leaves part of its result as it was, and that part may matter.
    fn keeps_part(&self, inst: &Inst, written_before: &FxHashSet<Dword>) -> bool {
        let Some(result) = inst.results().first() else { return false };
        let holds_it = |operand: &&Operand| operand.variables.contains(result);
        let is_narrow = |operand: &Operand| operand.ty.is_scalar() && operand.ty.lane_bits() <= 16;
        let was_set = written_before.contains(result) || self.inputs().iter().any(|input| holds_it(&input));
        let is_shared = result.physical().is_some() || was_set && !self.operands.iter().filter(holds_it).all(is_narrow);
        inst.writes_part() || inst.op.result_kinds().first().is_some_and(|kind| kind.is_16_bit()) && is_shared
    }

    fn fits_ssa_form(&self, steps: &[Written], subtarget: Subtarget) -> bool {
        let mut written = FxHashSet::default();
        steps.iter().all(|Written { step, .. }| match step {
            Step::Label(_) => true,
            Step::Branch(..) => false,
            Step::Inst(inst) => {
                let fits =
                    !needs_fixed_registers(inst, subtarget) && !changes_exec(inst) && !self.keeps_part(inst, &written);
                written.extend(inst.results());
                fits
            }
        })
    }
}

/// Whether a register is the hardware's own, and not a variable.
fn is_special(dword: Dword, subtarget: Subtarget) -> bool {
    dword.physical().is_some_and(|register| {
        register.is_last_sgpr() && !subtarget.generation().is_rdna()
            || (Physical::TTMP..=Physical::SCC).contains(&register)
    })
}

fn is_variable(dword: Dword, subtarget: Subtarget) -> bool {
    dword.constant().is_none() && !is_special(dword, subtarget)
}

fn changes_exec(inst: &Inst) -> bool {
    inst.writes_exec() || inst.results().contains(&Physical::EXEC_HIGH.into())
}

/// Whether its registers have a constraint that the allocator does not know, or the passes before it would not expect its
/// modifiers or its operands.
fn needs_fixed_registers(inst: &Inst, subtarget: Subtarget) -> bool {
    let op = inst.op;
    let is_rare = |dword: &Dword| {
        is_special(*dword, subtarget)
            && !dword.physical().is_some_and(|it| (Physical::NULL..=Physical::EXEC_HIGH).contains(&it))
    };
    let has_odd_form = match (inst.mods.form, op.unit()) {
        (Form::Dpp(_, detail), _) => detail != 0 || !inst.mods.is_plain() || !op.can_move_lanes(subtarget),
        (Form::Sdwa(_, detail), _) => detail != 0 || !op.can_pick_parts(subtarget),
        (Form::OutputModifier(_) | Form::Gds | Form::Image(_), _) => true,
        (Form::Flat(Segment::Scratch), _) => !inst.operand(0).is_empty() && !inst.operand(2).is_empty(),
        (Form::Mfma(_), _) => op.takes_scales() || inst.accumulator()[0].constant().is_some_and(|bits| bits != 0),
        (_, Unit::Scalar) => inst.is_tied(),
        (_, Unit::ScalarMemory) => op.has(Traits::STORES),
        _ => false,
    };
    has_odd_form
        || op.has(Traits::TUPLES | Traits::GLOBAL_SYNC | Traits::READS_M0 | Traits::ADDS_LANE | Traits::NO_DATA)
        || op.has(Traits::ASYNC | Traits::MULTICAST | Traits::PREFETCHES | Traits::INDEXES)
        || op == VSwapB32
        || op.is_only_short() && op.has_16_bit_operands()
        || inst.dwords().iter().any(is_rare)
}

fn test_of(condition: Dword) -> Inst {
    Inst::new(SCmpU32, scalar_predicate(IntPredicate::Ne).into(), &[], &[&[condition], &[Dword::ZERO]])
}

impl<'a> Selector<'a> {
    pub(super) fn assembly(&mut self, value: Value, asm: &'a InlineAsm, args: &[Value]) -> Result<Dwords> {
        let mut statement = self.declare_operands(asm, self.ty(value), args)?;
        let steps = self.steps(&asm.text, &statement.operands)?;
        if asm.side_effects {
            // It may change the mode, in which the same instruction has another result.
            self.reuse.fence();
        }
        if statement.fits_ssa_form(&steps, self.subtarget) && !self.may_run_in_fewer_lanes(&steps) {
            self.bind_inputs(&mut statement, args, asm.side_effects)?;
            self.add_in_ssa_form(&mut statement, steps, asm.side_effects)?;
        } else {
            self.add_verbatim(&mut statement, args, steps)?;
        }
        let named = statement.values.iter().filter(|(variable, _)| variable.physical().is_some() && **variable != SCC);
        self.in_block.left_by_assembly.extend(named);
        self.outputs(&statement, self.ty(value))
    }

    fn declare_operands(&mut self, asm: &'a InlineAsm, result: Type, args: &[Value]) -> Result<Statement<'a>> {
        let constraints =
            asm.constraints.split(',').filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'));
        let (outputs, inputs): (Vec<&str>, Vec<&str>) = constraints.partition(|constraint| constraint.starts_with('='));
        ensure!(inputs.len() == args.len(), "the inline assembly's constraints do not match its arguments");
        let mut statement = Statement { output_count: outputs.len(), ..Statement::default() };
        for (index, constraint) in (0..).zip(outputs) {
            let ty = match statement.output_count {
                1 => result,
                _ => self.types.member(result, index).unwrap_or(Type::VOID),
            };
            statement.operands.push(Operand { constraint, ty, variables: self.variables(constraint, ty)? });
        }
        for (constraint, &arg) in inputs.into_iter().zip(args) {
            let variables = self.input_variables(&statement, constraint, arg)?;
            statement.operands.push(Operand { constraint, ty: self.ty(arg), variables });
        }
        Ok(statement)
    }

    fn variables(&mut self, constraint: &str, ty: Type) -> Result<Dwords> {
        let count = self.row_count(ty);
        let refusal = || error!("the constraint {constraint:?} is not supported on a value of {count} dwords");
        Ok(match Constraint::parse(constraint).location {
            Some(Location::Named("scc")) if count == 1 => smallvec![SCC],
            Some(Location::Named(name)) => {
                let registers =
                    self.subtarget.registers_named(name.strip_suffix(".l").or(name.strip_suffix(".h")).unwrap_or(name));
                registers.filter(|registers| registers.len() == count).ok_or_else(refusal)?
            }
            Some(Location::Vgpr) => self.fresh_row(File::Vector, count),
            Some(Location::Sgpr) => self.fresh_row(File::Scalar, count),
            _ => return Err(refusal()),
        })
    }

    fn input_variables(&mut self, statement: &Statement, constraint: &str, arg: Value) -> Result<Dwords> {
        // `true` is 1, and any wider integer has a sign.
        let signed = self.function.signed(arg).filter(|_| self.ty(arg) != Type::I1);
        let number = signed.or(self.function.bits(arg).map(|bits| bits as i64));
        let parsed = Constraint::parse(constraint);
        match (parsed.location, number) {
            (Some(Location::Tied(output)), _) => {
                let count = self.row_count(self.ty(arg));
                let tied = statement.outputs().get(output).map(|output| output.variables.clone());
                tied.filter(|tied| tied.len() == count)
                    .ok_or_else(|| error!("input {constraint:?} has no output of its size"))
            }
            (_, Some(number)) if parsed.takes_constants => {
                Ok(super::pairs::constant_pair(number).into_iter().collect())
            }
            _ => self.variables(constraint, self.ty(arg)),
        }
    }

    fn place_like(&mut self, variables: &[Dword], dwords: &mut [Dword]) {
        if self.are_scalar(variables) { self.move_to_scalars(dwords) } else { self.move_to_vectors(dwords) }
    }

    /// A statement with side effects needs its inputs computed even if its text never reads them.
    fn bind_inputs(&mut self, statement: &mut Statement, args: &[Value], has_side_effects: bool) -> Result<()> {
        let mut needed = Vec::new();
        for (input, &arg) in statement.operands[statement.output_count..].iter().zip(args) {
            let Some(first) = input.variables.first().filter(|first| first.constant().is_none()) else { continue };
            let mut dwords = self.row(arg);
            if input.half().is_some() {
                let other = statement.values.get(first).copied().unwrap_or(Dword::ZERO);
                let half = match input.is_high_half() {
                    true => self.int(IntOp::Shl, dwords[0], 16),
                    false => self.int(IntOp::And, dwords[0], 0xFFFF),
                };
                dwords[0] = self.int(IntOp::Or, half, other);
            }
            self.place_like(&input.variables, &mut dwords);
            for (&variable, dword) in input.variables.iter().zip(dwords) {
                ensure!(
                    !is_special(variable, self.subtarget) || variable == Physical::M0.into(),
                    "an input cannot be in {variable}"
                );
                if is_special(variable, self.subtarget) {
                    self.insts.push(Inst::simple(SMovB32, variable, &[dword]));
                }
                statement.values.insert(variable, dword);
                needed.extend(dword.reg().map(Dword::Virtual));
            }
        }
        if has_side_effects {
            self.insts.push(Inst::ungrouped(Opaque, Mods::default(), &[], &needed));
        }
        Ok(())
    }

    fn outputs(&mut self, statement: &Statement, ty: Type) -> Result<Dwords> {
        let mut data = Dwords::new();
        for output in statement.outputs() {
            let value_of = |&variable: &Dword| match is_special(variable, self.subtarget) {
                true => self.snapshot(variable),
                false => statement.values.get(&variable).copied().unwrap_or(Dword::Undefined),
            };
            let mut dwords: Dwords = output.variables.iter().map(value_of).collect();
            self.place_like(&output.variables, &mut dwords);
            if output.is_high_half() {
                dwords[0] = self.int(IntOp::LShr, dwords[0], 16);
            }
            if output.ty == Type::I1 {
                ensure!(
                    statement.output_count == 1 && self.are_scalar(&dwords),
                    "an i1 from inline assembly must be its one result, and scalar"
                );
                return Ok(dwords);
            }
            data.extend(dwords);
        }
        ensure!(data.len() == self.data_count(ty), "the inline assembly's constraints do not match its result");
        Ok(data)
    }

    fn value_of(&self, statement: &Statement, variable: Dword) -> Option<Dword> {
        statement.values.get(&variable).or(self.in_block.left_by_assembly.get(&variable)).copied()
    }

    fn add_in_ssa_form(&mut self, statement: &mut Statement, steps: Vec<Written>, is_pinned: bool) -> Result<()> {
        let mut has_scc = statement.values.contains_key(&SCC);
        self.insts.extend(statement.values.get(&SCC).copied().map(test_of));
        for Written { step, line } in steps {
            let Step::Inst(mut inst) = step else { continue };
            if !has_scc && inst.op.has(Traits::READS_SCC) {
                return Err(steps::within(&line)(error!("it reads an SCC that it has not set")));
            }
            has_scc |= inst.op.has(Traits::WRITES_SCC);
            inst.mods.motion = if is_pinned { Motion::Pinned } else { Motion::Plain };
            self.add_renamed(statement, inst).map_err(steps::within(&line))?;
        }
        if has_scc && statement.outputs().iter().any(|output| output.variables[..] == [SCC]) {
            statement.values.insert(SCC, emit!(self, SCselectB32, 1, 0).dword());
        }
        Ok(())
    }

    fn add_renamed(&mut self, statement: &mut Statement, mut inst: Inst) -> Result<()> {
        let subtarget = self.subtarget;
        let results = inst.results().len();
        let first_tied = inst.dwords().len() - if inst.is_tied() { inst.result(0).len() } else { 0 };
        for (index, dword) in
            inst.dwords_mut().iter_mut().enumerate().skip(results).filter(|(_, dword)| is_variable(**dword, subtarget))
        {
            *dword = match self.value_of(statement, *dword) {
                Some(value) => value,
                None if index >= first_tied => self.in_vector(Dword::Undefined),
                None => bail!("{UNSET}"),
            };
        }
        self.move_literals(&mut inst);
        for dword in inst.results_mut() {
            let value = if is_special(*dword, subtarget) {
                *dword
            } else {
                self.fresh(if self.is_vector(*dword) { File::Vector } else { File::Scalar })
            };
            statement.values.insert(std::mem::replace(dword, value), value);
        }
        verify::check_operands(&self.machine, &inst)?;
        self.insts.push(inst);
        Ok(())
    }

    /// Only GFX9's short form has a literal, and whether an instruction gets that form is up to the allocator.
    fn move_literals(&mut self, inst: &mut Inst) {
        if self.subtarget.has(Features::VOP3_LITERAL)
            || inst.op.unit() != Unit::Vector
            || inst.op.format() == Format::Vop1 && inst.mods.is_plain()
        {
            return;
        }
        for (&kind, range) in inst.op.operand_kinds().iter().zip(inst.group_ranges().skip(inst.op.result_kinds().len()))
        {
            let dwords = &mut inst.dwords_mut()[range];
            if kind != Kind::Literal && matches!(immediate_of(kind, dwords), Some(Immediate::Literal(_))) {
                self.move_to_vectors(dwords);
            }
        }
    }
}
