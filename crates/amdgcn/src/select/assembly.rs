//! Inline assembly. Its instructions are [parsed](crate::isa::parse) and join the others in SSA form: each placeholder,
//! and each register that it names, is a variable that a write gives a new value, which a later statement of the
//! block finds in a named one. So allocation, waits and hazards need
//! to know nothing of it. What that cannot express is refused: labels, branches, and writes to EXEC.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use warpsmith_ir::{InlineAsm, IntPredicate, Result, Type, Value, bail, ensure, error};

use super::{Selector, Words};
use crate::constraint::{Constraint, Location};
use crate::isa::Opcode::*;
use crate::isa::constants::Immediate;
use crate::isa::forms::{immediate_of, scalar_predicate};
use crate::isa::parse::{lines, parse};
use crate::isa::{Form, Format, Kind, Traits, Unit};
use crate::machine::{File, Inst, Mods, Motion, Physical, Word, verify};
use crate::processor::Features;

/// The variable that stands for SCC in a constraint. It is the operand code of `src_scc`.
const SCC: Word = Word::Physical(Physical(253));

#[derive(Default)]
struct Statement {
    /// The variables of each placeholder: the outputs', then the inputs'.
    placeholders: Vec<Words>,
    values: FxHashMap<Word, Word>,
    has_scc: bool,
}

/// Whether a register is the hardware's own, and not a variable.
fn is_special(word: Word) -> bool {
    word.physical().is_some_and(|register| (Physical::NULL..=Physical::EXEC_HIGH).contains(&register))
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, value: Value, asm: &InlineAsm, args: &[Value]) -> Result<Words> {
        let constraints =
            asm.constraints.split(',').filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'));
        let (outputs, inputs): (Vec<&str>, Vec<&str>) = constraints.partition(|constraint| constraint.starts_with('='));
        ensure!(inputs.len() == args.len(), "the inline assembly's constraints do not match its arguments");
        let ty = self.ty(value);
        let mut statement = Statement::default();
        let types: Vec<Type> = match outputs.len() {
            1 => vec![ty],
            count => (0..count as u64).map(|index| self.types.member(ty, index).unwrap_or(Type::VOID)).collect(),
        };
        for (output, &ty) in outputs.iter().zip(&types) {
            let count = self.row_count(ty);
            statement.placeholders.push(self.variables(output, count)?);
        }
        if asm.side_effects {
            self.insts.push(Inst::bare(Opaque, 0));
            // It may change the mode, in which the same instruction has another result.
            self.reuse.fence();
        }
        inputs.iter().zip(args).try_for_each(|(input, &arg)| self.bind_input(&mut statement, input, arg))?;
        if let Some(&condition) = statement.values.get(&SCC) {
            let is_set = Mods::from(scalar_predicate(IntPredicate::Ne));
            self.alu_for_scc(SCmpU32, is_set, &[condition.into(), Word::ZERO.into()]);
            statement.has_scc = true;
        }
        for line in &lines(&asm.text) {
            let added = parse(line, self.subtarget, &statement.placeholders)
                .and_then(|inst| self.add_assembled(&mut statement, inst, asm));
            added.map_err(|error| error.explained(format_args!("in the inline assembly {line:?}")))?;
        }
        if statement.has_scc && statement.placeholders[..types.len()].iter().any(|variables| variables[..] == [SCC]) {
            statement.values.insert(SCC, emit!(self, SCselectB32, 1, 0).word());
        }
        let named = statement.values.iter().filter(|(variable, _)| variable.physical().is_some() && **variable != SCC);
        self.in_block.left_by_assembly.extend(named);
        let mut data = Words::new();
        for (variables, ty) in statement.placeholders.iter().zip(types) {
            let mut words: Words = variables
                .iter()
                .map(|variable| statement.values.get(variable).copied().unwrap_or(Word::Undefined))
                .collect();
            self.place_like(variables, &mut words);
            if ty == Type::I1 {
                ensure!(
                    outputs.len() == 1 && self.are_scalar(&words),
                    "an i1 from inline assembly must be its one result, and scalar"
                );
                return Ok(words);
            }
            data.extend(words);
        }
        ensure!(data.len() == self.data_count(ty), "the inline assembly's constraints do not match its result");
        Ok(data)
    }

    fn variables(&mut self, constraint: &str, count: usize) -> Result<Words> {
        let refusal = || error!("the constraint {constraint:?} is not supported on a value of {count} words");
        Ok(match Constraint::parse(constraint).location {
            Some(Location::Named("scc")) if count == 1 => smallvec![SCC],
            Some(Location::Named(name)) => {
                let registers = Physical::named(name.strip_suffix(".l").unwrap_or(name));
                registers.filter(|registers| registers.len() == count).ok_or_else(refusal)?
            }
            Some(Location::Vgpr) => self.fresh_row(File::Vector, count),
            Some(Location::Sgpr) => self.fresh_row(File::Scalar, count),
            _ => return Err(refusal()),
        })
    }

    fn place_like(&mut self, variables: &[Word], words: &mut [Word]) {
        if self.are_scalar(variables) { self.move_to_scalars(words) } else { self.move_to_vectors(words) }
    }

    fn bind_input(&mut self, statement: &mut Statement, constraint: &str, arg: Value) -> Result<()> {
        let mut words = self.row(arg);
        // `true` is 1, and any wider integer has a sign.
        let signed = self.function.signed(arg).filter(|_| self.ty(arg) != Type::I1);
        let number = signed.or(self.function.bits(arg).map(|bits| bits as i64));
        let parsed = Constraint::parse(constraint);
        let variables = match (parsed.location, number) {
            (Some(Location::Tied(tied)), _) => statement
                .placeholders
                .get(tied)
                .filter(|placeholder| placeholder.len() == words.len())
                .cloned()
                .ok_or_else(|| error!("input {constraint:?} has no output of its size"))?,
            (_, Some(number)) if parsed.takes_constants => {
                statement.placeholders.push(super::pairs::constant_pair(number).into_iter().collect());
                return Ok(());
            }
            _ => self.variables(constraint, words.len())?,
        };
        self.place_like(&variables, &mut words);
        for (&variable, word) in variables.iter().zip(words) {
            ensure!(!is_special(variable) || variable == Physical::M0.into(), "an input cannot be in {variable}");
            self.insts.extend(is_special(variable).then(|| Inst::simple(SMovB32, variable, &[word])));
            statement.values.insert(variable, word);
        }
        statement.placeholders.push(variables);
        Ok(())
    }

    fn add_assembled(&mut self, statement: &mut Statement, mut inst: Inst, asm: &InlineAsm) -> Result<()> {
        let jumps = matches!(inst.op, SSetpcB64 | SSwappcB64 | SGetpcB64)
            || inst.op.names().any(|name| name.contains("branch"));
        ensure!(
            !jumps && !inst.writes_exec() && inst.op != VSwapB32,
            "branches, swaps and writes to EXEC are not supported"
        );
        ensure!(statement.has_scc || !inst.op.has(Traits::READS_SCC), "it reads an SCC that it has not set");
        statement.has_scc |= inst.op.has(Traits::WRITES_SCC);
        // AGPRs are variables like any other.
        inst.op = if matches!(inst.op, VAccvgprRead | VAccvgprWrite | VAccvgprMovB32) { VMovB32 } else { inst.op };
        inst.mods.motion = if asm.side_effects { Motion::Pinned } else { Motion::Plain };
        if inst.op == SMovkI32 {
            inst = Inst::new(
                SMovB32,
                Mods { form: Form::Plain, ..inst.mods },
                &[inst.results()],
                &[&[(inst.mods.immediate() as i16 as u32).into()]],
            );
        }
        let results = inst.results().len();
        let first_tied = inst.words().len() - if inst.is_tied() { inst.result(0).len() } else { 0 };
        for (index, word) in inst
            .words_mut()
            .iter_mut()
            .enumerate()
            .skip(results)
            .filter(|(_, word)| word.constant().is_none() && !is_special(**word))
        {
            *word = match statement.values.get(word).or(self.in_block.left_by_assembly.get(word)) {
                Some(&value) => value,
                None if index >= first_tied => self.in_vector(Word::Undefined),
                None => bail!(
                    "it reads a register that is no input, and that no assembly before it in its block has written"
                ),
            };
        }
        self.move_literals(&mut inst);
        for word in inst.results_mut() {
            ensure!(!is_special(*word) || *word == Physical::M0.into(), "writing {word} is not supported");
            let value = if is_special(*word) {
                *word
            } else {
                self.fresh(if self.is_vector(*word) { File::Vector } else { File::Scalar })
            };
            statement.values.insert(std::mem::replace(word, value), value);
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
            let words = &mut inst.words_mut()[range];
            if kind != Kind::Literal && matches!(immediate_of(kind, words), Some(Immediate::Literal(_))) {
                self.move_to_vectors(words);
            }
        }
    }
}
