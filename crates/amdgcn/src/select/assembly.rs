//! Inline assembly, as far as libraries use it to steer a compiler: statements with no instructions, whose results are
//! their tied operands, and the few instructions that take no registers.

use warpsmith_ir::*;

use super::{Selector, Words};
use crate::isa::Opcode::{self, *};
use crate::isa::forms::Counts;
use crate::machine::*;
use crate::processor::Subtarget;

const WITH_A_NUMBER: [Opcode; 4] = [SNop, SSleep, SSetprio, SWaitcnt];

fn number(text: &str) -> Option<u32> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u32::from_str_radix(hex, 16)).ok()
}

/// Such as `vmcnt(0) lgkmcnt(1)`.
fn counts(text: &str, subtarget: Subtarget) -> Option<Counts> {
    let mut counts = Counts::most(subtarget);
    for term in text.split([' ', '&', ',']).filter(|term| !term.is_empty()) {
        let (name, count) = term.strip_suffix(')')?.split_once('(')?;
        let counter = match name {
            "vmcnt" => &mut counts.vector,
            "expcnt" => &mut counts.exports,
            "lgkmcnt" => &mut counts.others,
            _ => return None,
        };
        *counter = number(count).filter(|count| count <= counter)?;
    }
    Some(counts)
}

fn parse(line: &str, subtarget: Subtarget) -> Option<Inst> {
    let (name, rest) = line.split_once(char::is_whitespace).map_or((line, ""), |(name, rest)| (name, rest.trim()));
    let named = |ops: &[Opcode]| ops.iter().copied().find(|op| op.name(subtarget.generation()) == name);
    Some(match (named(&WITH_A_NUMBER), number(rest)) {
        (Some(op), Some(imm @ ..=0xFFFF)) => Inst::bare(op, imm as i32),
        (Some(SWaitcnt), _) => Inst::bare(SWaitcnt, counts(rest, subtarget)?.pack(subtarget)),
        _ => Inst::bare(named(&[SBarrier, VNop]).filter(|_| rest.is_empty())?, 0),
    })
}

impl Selector<'_> {
    pub(super) fn assembly(&mut self, value: Value, asm: &InlineAsm, args: &[Value]) -> Result<Words> {
        self.insts.push(Inst::bare(Opaque, 0));
        for line in asm
            .text
            .lines()
            .filter_map(|line| line.split([';', '/']).next())
            .map(str::trim)
            .filter(|line| !line.is_empty())
        {
            let inst =
                parse(line, self.subtarget).ok_or_else(|| error!("the inline assembly {line:?} is not supported"))?;
            self.insts.push(inst);
        }
        let (outputs, inputs): (Vec<&str>, Vec<&str>) =
            asm.constraints.split(',').filter(|own| !own.starts_with('~')).partition(|own| own.starts_with('='));
        let (ty, mut data) = (self.ty(value), Words::new());
        for (index, output) in outputs.iter().enumerate() {
            let member = if outputs.len() > 1 { self.types.member(ty, index as u64).unwrap_or(Type::VOID) } else { ty };
            let tied = inputs.iter().zip(args).find(|(input, _)| input.parse() == Ok(index));
            let mut words = tied.map(|(_, &arg)| self.data(arg)).unwrap_or_default();
            words.resize(self.data_count(member), Word::Undefined);
            match output.trim_start_matches(['=', '&', '{']).bytes().next() {
                Some(b's') => self.move_to_scalars(&mut words),
                _ => self.move_to_vectors(&mut words),
            }
            data.extend(words);
        }
        ensure!(data.len() == self.data_count(ty), "the inline assembly's constraints do not match its result");
        Ok(self.row_from_data(ty, data))
    }
}
