//! The text of a statement as labels, branches, and instructions on its variables.

use std::borrow::Cow;

use warpsmith_ir::{Error, Result, ensure, error};

use super::Operand;
use crate::isa::Opcode::*;
use crate::isa::counts::alu_results;
use crate::isa::forms::{constant_of, immediate_of};
use crate::isa::parse::{lines, parse, parse_dual};
use crate::isa::{Form, Format, Kind, Traits, Unit, is_consecutive, overlap};
use crate::machine::{Dword, File, Inst, Mods, Physical, Test};
use crate::processor::Features;
use crate::select::async_copies::MOST_TENSORS;
use crate::select::{Dwords, Selector};

pub enum Step {
    Inst(Inst),
    Label(String),
    /// To a label, if the test holds or there is none.
    Branch(Option<Test>, String),
}

pub struct Written {
    pub step: Step,
    pub line: String,
}

const BRANCHES: [(&str, Option<Test>); 7] = [
    ("s_branch", None),
    ("s_cbranch_scc0", Some(Test::SccClear)),
    ("s_cbranch_scc1", Some(Test::SccSet)),
    ("s_cbranch_execz", Some(Test::NoLanes)),
    ("s_cbranch_execnz", Some(Test::SomeLanes)),
    ("s_cbranch_vccz", Some(Test::VccClear)),
    ("s_cbranch_vccnz", Some(Test::VccSet)),
];

/// Makes an error cite a line.
pub fn within(line: &str) -> impl Fn(Error) -> Error {
    move |error| error.explained(format_args!("in the inline assembly {line:?}"))
}

/// The label that starts a line, and the rest.
fn split_label(line: &str) -> Option<(&str, &str)> {
    let end = line.find(|c: char| !c.is_ascii_alphanumeric() && !"_.$".contains(c)).filter(|&end| end > 0)?;
    Some((&line[..end], line[end..].trim_start().strip_prefix(':')?.trim_start()))
}

/// The text with `${:uid}`, which makes labels unique, filled in, and with each upper half of a register spelled out.
fn substituted<'a>(text: &'a str, operands: &[Operand]) -> Cow<'a, str> {
    if !text.contains("${:uid}") && !operands.iter().any(Operand::is_high_half) {
        return text.into();
    }
    let text = text.replace("${:uid}", "0");
    let mut pieces = text.split('$');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (number, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()));
        let operand = number.parse().ok().and_then(|number: usize| operands.get(number));
        match operand.filter(|operand| operand.is_high_half()).and_then(Operand::half) {
            Some(name) => result.extend([name, rest]),
            None => result.extend(["$", piece]),
        }
    }
    result.into()
}

/// Those that the compiler gives the same instruction when it selects it.
fn waits_around(inst: &Inst) -> [Option<Inst>; 2] {
    match inst.op {
        TensorLoadToLds | TensorStoreFromLds => [Some(Inst::bare(SWaitTensorcnt, MOST_TENSORS)), None],
        DsAtomicAsyncBarrierArriveB64 => {
            [(); 2].map(|()| Some(Inst::bare(SWaitcntDepctr, alu_results::MEMORY_SOURCES)))
        }
        op if op.has(Traits::GLOBAL_SYNC) || inst.mods.form == Form::Gds => [None, Some(Inst::bare(SWaitcnt, 0))],
        _ => [None, None],
    }
}

/// An instruction that adds M0 to a register's number, with all that it can reach: the rest of the statement's operand that
/// has the register. Those stay side by side wherever they are put.
fn with_indexed_tuples(inst: &Inst, operands: &[Dwords]) -> Result<Inst> {
    let name = inst.op.newest_name();
    let reach = |dwords: &[Dword], is_indexed: bool| -> Result<Dwords> {
        let rests =
            operands.iter().filter_map(|tuple| Some(&tuple[tuple.iter().position(|dword| *dword == dwords[0])?..]));
        let longest = rests
            .filter(|rest| rest.starts_with(dwords) && dwords[0].constant().is_none())
            .max_by_key(|rest| rest.len());
        let reached = if is_indexed { longest } else { Some(dwords) };
        Ok(reached.ok_or_else(|| error!("an indexed register must be in an operand, such as \"{{v[4:7]}}\""))?.into())
    };
    let result = reach(inst.result(0), !name.contains("rels_"))?;
    let source = reach(inst.operand(0), !name.contains("reld_"))?;
    Ok(Inst::new(inst.op, inst.mods, &[&result], &[&source]))
}

impl Selector<'_> {
    pub(super) fn steps(&mut self, text: &str, operands: &[Operand]) -> Result<Vec<Written>> {
        let placeholders: Vec<Dwords> = operands.iter().map(|operand| operand.variables.clone()).collect();
        let mut written = Vec::new();
        for line in lines(&substituted(text, operands)) {
            let steps = self.steps_of_line(&line, &placeholders).map_err(within(&line))?;
            written.extend(steps.into_iter().map(|step| Written { step, line: line.clone() }));
        }
        Ok(written)
    }

    fn steps_of_line(&mut self, mut line: &str, placeholders: &[Dwords]) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        while let Some((label, rest)) = split_label(line) {
            steps.push(Step::Label(label.into()));
            line = rest;
        }
        let (mnemonic, operands) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let mnemonic = mnemonic.to_ascii_lowercase();
        if let Some(&(_, test)) = BRANCHES.iter().find(|&&(name, _)| name == mnemonic) {
            steps.push(Step::Branch(test, operands.trim().into()));
        } else if let Some(halves) = parse_dual(line, self.subtarget, placeholders) {
            steps.extend(self.in_turn(halves?)?.into_iter().map(Step::Inst));
        } else if let Some(comparison) = mnemonic.strip_prefix("v_cmpx_") {
            steps.extend(self.compare_into_exec(comparison, operands, placeholders)?.into_iter().map(Step::Inst));
        } else if !line.is_empty() {
            let inst = parse(line, self.subtarget, placeholders)?;
            let inst = if inst.op.has(Traits::INDEXES) { with_indexed_tuples(&inst, placeholders)? } else { inst };
            steps.extend(self.canonical(inst)?.into_iter().map(Step::Inst));
        }
        Ok(steps)
    }

    /// The halves of a dual issue, one after the other. Both read before either writes, so the second may need a copy.
    fn in_turn(&mut self, [first, mut second]: [Inst; 2]) -> Result<Vec<Inst>> {
        ensure!(!overlap(first.results(), second.results()), "its halves write the same register");
        let mut insts = Vec::new();
        for range in second.group_ranges().skip(second.result_groups().count()) {
            let source = &mut second.dwords_mut()[range];
            if overlap(source, first.results()) {
                let copy = self.copy_to_tuple(source, &mut insts);
                source.copy_from_slice(&copy);
            }
        }
        insts.extend(self.canonical(first)?);
        insts.extend(self.canonical(second)?);
        Ok(insts)
    }

    fn copy_to_tuple(&mut self, dwords: &[Dword], insts: &mut Vec<Inst>) -> Dwords {
        let tuple = self.fresh_row(File::Vector, dwords.len());
        insts.extend(tuple.iter().zip(dwords).map(|(&to, &from)| Inst::simple(VMovB32, to, &[from])));
        tuple
    }

    /// An access with its first operand in a tuple of its own, where it needs that. An image's coordinates may be written
    /// in any registers, and from CDNA2 on the VGPR of a global barrier must be an even one.
    fn with_whole_address(&mut self, inst: Inst, insts: &mut Vec<Inst>) -> Inst {
        let address = match *inst.operand(0) {
            [count] if inst.op.has(Traits::GLOBAL_SYNC) && self.subtarget.has(Features::ALIGNED_TUPLES) => {
                self.copy_to_tuple(&[count; 2], insts)
            }
            ref dwords if inst.op.format() == Format::Image && !is_consecutive(dwords) => {
                self.copy_to_tuple(dwords, insts)
            }
            _ => return inst,
        };
        let operands = Vec::from_iter([&address[..]].into_iter().chain(inst.operand_groups().skip(1)));
        Inst::new(inst.op, inst.mods, &[inst.results()], &operands)
    }

    /// `v_cmpx`, as a plain comparison and a move. Before RDNA it also writes the registers that it names.
    fn compare_into_exec(&mut self, comparison: &str, operands: &str, placeholders: &[Dwords]) -> Result<Vec<Inst>> {
        let exec = if self.subtarget.lanes == 32 { "exec_lo" } else { "exec" };
        let has_result = !self.subtarget.generation().is_rdna() || operands.trim_start().starts_with("exec");
        let result = if has_result { String::new() } else { format!("{exec}, ") };
        let inst = parse(&format!("v_cmp_{comparison} {result}{operands}"), self.subtarget, placeholders)?;
        let move_to_exec = (!inst.writes_exec()).then(|| self.move_mask(&self.exec(), inst.results()));
        Ok(self.canonical(inst)?.into_iter().chain(move_to_exec).collect())
    }

    pub(super) fn move_mask(&self, to: &[Dword], from: &[Dword]) -> Inst {
        Inst::new(if to.len() == 1 { SMovB32 } else { SMovB64 }, Mods::default(), &[to], &[from])
    }

    /// The instruction in the form that the compiler's own would have.
    fn canonical(&mut self, mut inst: Inst) -> Result<Vec<Inst>> {
        ensure!(!matches!(inst.op, SSetpcB64 | SSwappcB64), "calls and computed jumps are not supported");
        match inst.op {
            // AGPRs are variables like any other.
            VAccvgprRead | VAccvgprWrite | VAccvgprMovB32 => inst.op = VMovB32,
            SMovkI32 => {
                inst = Inst::simple(SMovB32, inst.results()[0], &[(inst.mods.immediate() as i16 as u32).into()])
            }
            VSwapB32 | VSwapB16 | VSwaprelB32 => {
                let [a, b] = [inst.result(0), inst.operand(0)];
                inst = Inst::new(inst.op, inst.mods, &[a, b], &[b, a]);
            }
            _ => {}
        }
        let mut insts = self.move_constants(&mut inst);
        let mut inst = self.with_whole_address(inst, &mut insts);
        let [before, after] = waits_around(&inst);
        // Only the scalar unit is left to write EXEC, since a vector instruction that does has hazards and errata of its own.
        let is_exec = |dword: &Dword| matches!(dword.physical(), Some(Physical::EXEC | Physical::EXEC_HIGH));
        let into_exec = inst
            .group_ranges()
            .take(inst.result_groups().count())
            .find(|range| inst.op.unit() != Unit::Scalar && inst.dwords()[range.clone()].first().is_some_and(is_exec));
        let copy = into_exec.map(|range| {
            let temporary = self.fresh_row(File::Scalar, range.len());
            let copy = self.move_mask(&inst.dwords()[range.clone()], &temporary);
            inst.dwords_mut()[range].copy_from_slice(&temporary);
            copy
        });
        insts.extend([before, Some(inst), after, copy].into_iter().flatten());
        Ok(insts)
    }

    /// Gives new variables the constants that an ALU instruction has no encoding for, and returns the moves.
    fn move_constants(&mut self, inst: &mut Inst) -> Vec<Inst> {
        let mut moves = Vec::new();
        let op = inst.op;
        for (&kind, range) in op.operand_kinds().iter().zip(inst.group_ranges().skip(op.result_kinds().len())) {
            let dwords = &mut inst.dwords_mut()[range];
            let has_field =
                kind == Kind::Literal || op.format() != Format::Sopk && immediate_of(kind, dwords).is_some();
            if has_field || kind == Kind::Tied || constant_of(dwords).is_none() {
                continue;
            }
            let (file, copy) = match kind {
                Kind::Vector | Kind::Scale => (File::Vector, VMovB32),
                _ => (File::Scalar, SMovB32),
            };
            for dword in dwords {
                let variable = self.fresh(file);
                moves.push(Inst::simple(copy, variable, &[std::mem::replace(dword, variable)]));
            }
        }
        moves
    }
}
