//! A line of assembly as an instruction: the inverse of [printing](super::print), driven by the same table.

mod dual;
mod expression;
mod lines;
mod memory;
mod mnemonics;
mod modifiers;
mod operands;
mod symbols;

use smallvec::SmallVec;
use warpsmith_ir::{Result, ensure, error};

pub use self::dual::parse_dual;
pub use self::expression::Group;
pub use self::lines::lines;
use self::modifiers::Modifiers;
use super::dpp::Dpp;
use super::matrices::Shape;
use super::{Form, Format, Inst, Kind, Mods, Opcode, Physical, Traits, Unit};
use crate::processor::Subtarget;

struct Parser<'a> {
    op: Opcode,
    mods: Mods,
    subtarget: Subtarget,
    operands: std::vec::IntoIter<&'a str>,
    /// The dwords of `$0`, `$1` and so on.
    placeholders: &'a [Group],
}

/// Without what names an encoding.
pub fn plain_mnemonic(written: &str) -> &str {
    ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(written, |name, form| name.strip_suffix(form).unwrap_or(name))
}

pub fn parse(line: &str, subtarget: Subtarget, placeholders: &[Group]) -> Result<Inst> {
    let mut tokens = lines::tokens(line).into_iter();
    let written = tokens.next().unwrap_or_default().to_ascii_lowercase();
    let mnemonic = plain_mnemonic(&written);
    let (mut modifiers, operands): (Vec<&str>, Vec<&str>) = tokens.partition(|token| Modifiers::is_one(token));
    let (op, form) = mnemonics::find(mnemonic, modifiers.contains(&"lds"), subtarget)?;
    if written.ends_with("_sdwa") || operands.iter().any(|operand| operand.starts_with("sext(")) {
        modifiers.insert(0, "src0_sel:DWORD");
    }
    let mods = Modifiers::read(op, form, &modifiers, subtarget, placeholders)?;
    let mut parser = Parser { op, mods, subtarget, operands: operands.into_iter(), placeholders };
    let inst = match op.unit() {
        _ if op.has(Traits::MATRIX) => parser.matrix(),
        Unit::Scalar | Unit::Vector => parser.alu(!modifiers.is_empty()),
        _ => parser.access(mnemonic),
    }?;
    parser.operands.next().map_or(Ok(inst), |extra| Err(error!("`{extra}` is one operand too many")))
}

impl Parser<'_> {
    fn vcc(&self) -> Group {
        Physical::VCC.pair()[..self.subtarget.mask_dwords()].into()
    }

    fn alu(&mut self, has_modifiers: bool) -> Result<Inst> {
        let op = self.op;
        let starts_with_immediate = matches!(op, Opcode::SSetregB32 | Opcode::SSetregImm32B32);
        if starts_with_immediate {
            self.mods.form = Form::Immediate(self.immediate()?);
        }
        let mut results = SmallVec::<[Group; 2]>::new();
        for &kind in op.result_kinds() {
            results.push(match kind {
                _ if op.swaps_lanes() => [self.registers(1)?, self.registers(1)?].into_iter().flatten().collect(),
                Kind::Mask if op.format() == Format::Vopc && self.operands.len() == 2 => self.vcc(),
                Kind::Tuple if op.has(Traits::TUPLES) => self.registers(op.tuple_dwords()[0])?,
                _ => self.result(kind)?,
            });
        }
        let mut operands = SmallVec::<[Group; 4]>::new();
        for (index, &kind) in op.operand_kinds().iter().enumerate() {
            operands.push(match kind {
                Kind::Tied => results[0].clone(),
                Kind::Mask if self.operands.len() == 0 => self.vcc(),
                Kind::ImpliedMask => self.vcc(),
                Kind::Tuple if op.has(Traits::TUPLES) => self.registers(op.tuple_dwords()[index + 1])?,
                _ => self.source(kind, index)?,
            });
        }
        if self.mods.is_dpp() && op.operand_kinds().last() != Some(&Kind::Tied) {
            operands.push(if op.format() == Format::Vopc { Group::new() } else { results[0].clone() });
        }
        let has_signs = self.mods.neg | self.mods.abs != 0 && !matches!(self.mods.form, Form::Dpp(Dpp::Rows(_), _));
        let needs_long_form = has_signs || self.mods.clamp || self.mods.detail() != 0;
        ensure!(!op.is_only_short() || !needs_long_form, "it cannot have these modifiers");
        match op {
            _ if starts_with_immediate || op.has(Traits::NO_IMMEDIATE) => {}
            Opcode::SWaitcnt | Opcode::SWaitcntDepctr if has_modifiers => {}
            _ if op.names_null() => {
                ensure!(self.next()? == "null", "its first operand must be `null`");
                self.mods.form = Form::Immediate(self.immediate()?);
            }
            _ if matches!(op.format(), Format::Sopk | Format::Sopp) || op.newest_name().contains("_rtn_") => {
                self.mods.form = Form::Immediate(self.immediate()?)
            }
            _ => {}
        }
        Ok(self.instruction(&results, &operands))
    }

    /// The scales are written after the accumulator, which is the last group.
    fn matrix(&mut self) -> Result<Inst> {
        let op = self.op;
        let mut shape = Shape::of(op, self.subtarget);
        if let Form::Mfma(mfma) = &mut self.mods.form
            && op.chooses_formats()
        {
            let chosen = shape.with_formats([mfma.cbsz, mfma.blgp], self.subtarget.generation());
            shape = chosen.ok_or_else(|| error!("its multiplicands cannot have these formats"))?;
            mfma.timing = shape.timing;
        }
        let result = self.registers(shape.result_dwords)?;
        let mut operands =
            vec![self.registers(shape.multiplicand_dwords[0])?, self.registers(shape.multiplicand_dwords[1])?];
        let accumulator = match op.has(Traits::SPARSE) {
            true => {
                operands.push(self.registers(shape.extra_dwords)?);
                result.clone()
            }
            false => self.accumulator(shape.addend_dwords)?,
        };
        for _ in 0..if op.takes_scales() { 2 } else { 0 } {
            operands.push(self.source(if shape.extra_dwords == 2 { Kind::Bits64 } else { Kind::Bits32 }, 0)?);
        }
        operands.push(accumulator);
        Ok(self.instruction(&[result], &operands))
    }

    fn instruction(&self, results: &[Group], operands: &[Group]) -> Inst {
        let [results, operands] =
            [results, operands].map(|groups| groups.iter().map(Group::as_slice).collect::<Vec<_>>());
        Inst::new(self.op, self.mods, &results, &operands)
    }
}

#[cfg(test)]
mod tests {
    use super::super::print::print;
    use super::super::samples;
    use super::mnemonics::is_readable;
    use super::*;
    use crate::PROCESSORS;

    #[test]
    fn all_that_is_printed_reads_back() {
        let mut failures = std::collections::BTreeMap::new();
        let mut seen = std::collections::HashSet::new();
        let distinct = PROCESSORS.iter().filter(|processor| seen.insert(processor.features.bits()));
        for subtarget in distinct.map(|processor| Subtarget::named(processor.name).unwrap()) {
            for inst in samples::instances(subtarget).filter(|inst| is_readable(inst.op, subtarget)) {
                let mut text = String::new();
                print(&inst, subtarget, &mut text);
                let read = parse(&text, subtarget, &[]).map_err(|error| error.to_string());
                let mut again = String::new();
                if let Ok(read) = &read {
                    print(read, subtarget, &mut again);
                }
                // GFX9 is told only whether an image has layers.
                let is_same = read.as_ref() == Ok(&inst) || inst.op.format() == Format::Image && again == text;
                if !is_same {
                    failures.insert(text, format!("on {}: {read:?}, not {inst:?}", subtarget.processor.name));
                }
            }
        }
        assert!(failures.is_empty(), "{failures:#?}");
    }
}
