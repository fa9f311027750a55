//! A line of assembly as an instruction: the inverse of [printing](super::print), driven by the same table. It takes
//! the ALUs' instructions and the plain accesses to memory, by any generation's name for them.

mod expression;
mod lines;
mod modifiers;
mod operands;
mod symbols;

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Error, Result, ensure, error};

pub use self::expression::Group;
pub use self::lines::lines;
use self::modifiers::Modifiers;
use super::forms::{cache, predicates};
use super::matrices::{Mfma, Shape};
use super::{Buffer, Form, Format, Inst, Kind, Mods, Opcode, Physical, Segment, Traits, Unit, Word};
use crate::processor::{Features, Generation, Subtarget};

/// The assembler's other names for instructions.
const ALIASES: [(&str, &str); 2] =
    [("v_accvgpr_read", "v_accvgpr_read_b32"), ("v_accvgpr_write", "v_accvgpr_write_b32")];

fn is_readable(op: Opcode) -> bool {
    !matches!(op.format(), Format::Pseudo | Format::Vopd | Format::Image | Format::Tensor)
        && !op.has(Traits::GLOBAL_SYNC | Traits::INDEXES)
        && !op.has(Traits::TUPLES | Traits::ASYNC | Traits::MULTICAST | Traits::PREFETCHES)
        && op != Opcode::SSetVgprMsb
        && !op.names().any(|name| name.ends_with("f4"))
}

/// The form of an instruction before its modifiers are read, if `name`, one of its names, spells this mnemonic.
fn form_spelled(mnemonic: &str, op: Opcode, name: &str, subtarget: Subtarget) -> Option<Form> {
    if let Some((before, after)) = name.split_once('*') {
        let middle = mnemonic.strip_prefix(before)?.strip_suffix(after)?;
        let all = predicates(op.format(), after);
        let number = all.iter().position(|&candidate| candidate == middle)?;
        // The scalar unit compares 64 bits only for equality, and RDNA4 has no constant predicates.
        let exists = match op.format() {
            Format::Vopc => subtarget.generation() < Generation::Rdna4 || (1..all.len() - 1).contains(&number),
            Format::Sopc if after.starts_with("_f") => (1..all.len() - 1).contains(&number),
            Format::Sopc => op != Opcode::SCmpU64 || number < 2,
            _ => return Some(unmodified_form(op, subtarget)),
        };
        return exists.then_some(Form::Compare(number as u8));
    }
    if op.format() == Format::Flat && !op.has(Traits::ORDERED) {
        let prefix = mnemonic.strip_suffix(name)?;
        let segment = Segment::ALL.into_iter().find(|segment| segment.prefix() == prefix)?;
        return (segment == Segment::Flat || subtarget.has(Features::SEGMENT_ACCESSES)).then_some(Form::Flat(segment));
    }
    (name == mnemonic).then(|| unmodified_form(op, subtarget))
}

fn unmodified_form(op: Opcode, subtarget: Subtarget) -> Form {
    match op.format() {
        Format::Flat => Form::Flat(Segment::Global),
        Format::Buffer if !op.has(Traits::ORDERED) => Form::Buffer(Buffer::default()),
        _ if op.has(Traits::TWO_ADDRESSES) => Form::TwoOffsets([0; 2]),
        _ if op.has(Traits::MATRIX) => Form::Mfma(Mfma::plain(Shape::of(op, subtarget).timing)),
        _ if op == Opcode::VBitop3B32 => Form::TruthTable(0),
        _ => Form::Plain,
    }
}

/// A load into LDS may have the name of a plain one, and then says `lds` after its operands.
fn find(mnemonic: &str, says_lds: bool, subtarget: Subtarget) -> Option<(Opcode, Form)> {
    let is_meant = |op: Opcode| says_lds == (op.has(Traits::TO_SHARED) && !mnemonic.contains("_lds_"));
    let mut known = Opcode::ALL.iter().filter(|&&op| subtarget.has_instruction(op) && is_meant(op) && is_readable(op));
    known.find_map(|&op| Some((op, op.names().find_map(|name| form_spelled(mnemonic, op, name, subtarget))?)))
}

/// The table may lack an instruction that the processor has, so the processor is never blamed.
fn refusal(written: &str, subtarget: Subtarget) -> Error {
    if written.starts_with('.') {
        return error!("directives are not supported");
    }
    error!("`{written}` is not among the instructions that inline assembly may use for {}", subtarget.processor.name)
}

struct Parser<'a> {
    op: Opcode,
    mods: Mods,
    subtarget: Subtarget,
    operands: std::vec::IntoIter<&'a str>,
    /// The words of `$0`, `$1` and so on.
    placeholders: &'a [Group],
}

/// Whether a line that names only the hardware's registers can be read.
pub fn check_assembly(line: &str, subtarget: Subtarget) -> Result<()> {
    parse(line, subtarget, &[]).map(drop)
}

pub fn parse(line: &str, subtarget: Subtarget, placeholders: &[Group]) -> Result<Inst> {
    let mut tokens = lines::tokens(line).into_iter();
    let written = tokens.next().unwrap_or_default().to_ascii_lowercase();
    let mnemonic =
        ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(&*written, |name, form| name.strip_suffix(form).unwrap_or(name));
    let mnemonic = ALIASES.iter().find(|alias| alias.0 == mnemonic).map_or(mnemonic, |alias| alias.1);
    let (modifiers, operands): (Vec<&str>, Vec<&str>) = tokens.partition(|token| Modifiers::is_one(token));
    let (op, form) =
        find(mnemonic, modifiers.contains(&"lds"), subtarget).ok_or_else(|| refusal(&written, subtarget))?;
    let mods = Modifiers::read(op, form, &modifiers, subtarget, placeholders)?;
    let mut parser = Parser { op, mods, subtarget, operands: operands.into_iter(), placeholders };
    let inst = match op.format() {
        _ if matches!(op.unit(), Unit::Scalar | Unit::Vector) => parser.alu(!modifiers.is_empty()),
        _ if matches!(op, Opcode::DsAppend | Opcode::DsConsume) => {
            parser.registers(1).map(|result| parser.instruction(&[result], &[]))
        }
        _ if op.has(Traits::ORDERED) && !mnemonic.ends_with("time") && op != Opcode::SGetWaveidInWorkgroup => {
            Ok(Inst::new(op, mods, &[&[]], &[]))
        }
        Format::Smem => parser.scalar_memory(),
        Format::Ds => parser.shared_memory(mnemonic),
        Format::Flat => parser.flat(),
        _ => parser.buffer(),
    }?;
    parser.operands.next().map_or(Ok(inst), |extra| Err(error!("`{extra}` is one operand too many")))
}

impl Parser<'_> {
    fn alu(&mut self, has_modifiers: bool) -> Result<Inst> {
        let op = self.op;
        let mask_words = self.subtarget.mask_words();
        let shape = op.has(Traits::MATRIX).then(|| Shape::of(op, self.subtarget));
        let starts_with_immediate = matches!(op, Opcode::SSetregB32 | Opcode::SSetregImm32B32);
        if starts_with_immediate {
            self.mods.form = Form::Immediate(self.immediate()?);
        }
        let mut results = SmallVec::<[Group; 2]>::new();
        for kind in op.result_kinds() {
            results.push(match shape {
                _ if op.swaps_lanes() => [self.registers(1)?, self.registers(1)?].into_iter().flatten().collect(),
                Some(shape) => self.registers(shape.result_words)?,
                None => self.result(*kind)?,
            });
        }
        let mut operands = SmallVec::<[Group; 4]>::new();
        for (index, &kind) in op.operand_kinds().iter().enumerate() {
            operands.push(match (kind, shape) {
                (Kind::Tied, Some(_)) if op.has(Traits::SPARSE) => results[0].clone(),
                (Kind::Tied, Some(_)) if self.operands.as_slice() == ["0"] => self.source(Kind::Bits32, index)?,
                (Kind::Tied, Some(shape)) => self.registers(shape.result_words)?,
                (_, Some(shape)) => self.registers(shape.operand_words(op, index))?,
                (Kind::Tied, None) => results[0].clone(),
                (Kind::Mask, _) if self.operands.len() == 0 => Physical::VCC.pair()[..mask_words].into(),
                (Kind::ImpliedMask, _) => Physical::VCC.pair()[..mask_words].into(),
                _ => self.source(kind, index)?,
            });
        }
        operands
            .extend((self.mods.is_dpp() && op.operand_kinds().last() != Some(&Kind::Tied)).then(|| results[0].clone()));
        match op {
            _ if starts_with_immediate || op.has(Traits::NO_IMMEDIATE) => {}
            Opcode::SWaitcnt | Opcode::SWaitcntDepctr if has_modifiers => {}
            _ if op.names_null() => {
                ensure!(self.next()? == "null", "its first operand must be `null`");
                self.mods.form = Form::Immediate(self.immediate()?);
            }
            _ if matches!(op.format(), Format::Sopk | Format::Sopp)
                || op.names().any(|name| name.contains("_rtn_")) =>
            {
                self.mods.form = Form::Immediate(self.immediate()?)
            }
            _ => {}
        }
        Ok(self.instruction(&results, &operands))
    }

    fn instruction(&self, results: &[Group], operands: &[Group]) -> Inst {
        let [results, operands] =
            [results, operands].map(|groups| groups.iter().map(Group::as_slice).collect::<Vec<_>>());
        Inst::new(self.op, self.mods, &results, &operands)
    }

    /// `count` registers, or no operand at all.
    fn registers_if(&mut self, is_there: bool, count: usize) -> Result<Group> {
        if is_there { self.registers(count) } else { Ok(Group::new()) }
    }

    fn scalar_memory(&mut self) -> Result<Inst> {
        let result = self.registers(self.op.data_words(self.subtarget))?;
        if self.op.has(Traits::ORDERED) {
            return Ok(self.instruction(&[result], &[]));
        }
        let base = self.registers(self.op.base_words())?;
        let mut offset = self.source(Kind::Bits32, 0)?;
        if let [Word::Constant(bytes)] = *offset {
            ensure!(bytes < 1 << 20 && self.mods.offset == 0, "its offset is out of range");
            self.mods.offset = bytes as i32;
            offset = Group::new();
        }
        let has_both = !offset.is_empty() && self.mods.offset != 0;
        ensure!(!has_both || self.subtarget.has(Features::TWO_SCALAR_OFFSETS), "it cannot have two offsets");
        if !self.op.has(Traits::STORES) {
            return Ok(self.instruction(&[result], &[base, offset]));
        }
        // An update that gives a result has it in the registers of its data.
        let data = result;
        let returns = self.op.is_atomic() && self.mods.cache & cache::RETURN != 0;
        Ok(self.instruction(&[if returns { data.clone() } else { Group::new() }], &[base, offset, data]))
    }

    fn shared_memory(&mut self, mnemonic: &str) -> Result<Inst> {
        let op = self.op;
        let stores = self.op.has(Traits::STORES);
        let words = self.op.data_words(self.subtarget);
        let has_two = op.has(Traits::TWO_ADDRESSES);
        let result = self.registers_if(!stores || mnemonic.contains("_rtn_"), words << usize::from(has_two))?;
        let address = self.registers(1)?;
        let data = self.registers_if(stores || mnemonic.contains("permute"), words)?;
        let more = self.registers_if(stores && has_two || op.has_second_datum(), words)?;
        Ok(self.instruction(&[result], &[address, data, more]))
    }

    /// The words of the result and of the data of a vector access.
    fn sizes(&self) -> [usize; 2] {
        let op = self.op;
        let words = self.op.data_words(self.subtarget);
        let has_result =
            !op.has(Traits::STORES | Traits::TO_SHARED) || op.is_atomic() && self.mods.cache & cache::RETURN != 0;
        let compares = op.names().any(|name| name.contains("cmpswap"));
        [if has_result { words } else { 0 }, if op.has(Traits::STORES) { words << usize::from(compares) } else { 0 }]
    }

    fn flat(&mut self) -> Result<Inst> {
        let [result, data] = self.sizes();
        let segment = self.mods.segment().unwrap_or(Segment::Flat);
        let result = self.registers_if(result > 0, result)?;
        let vector = self.address()?;
        let data = self.registers_if(data > 0, data)?;
        let scalar = if segment == Segment::Flat { Group::new() } else { self.address()? };
        let is_whole = match (segment, vector.len(), scalar.len()) {
            (Segment::Scratch, 0, 0) => self.subtarget.has(Features::BARE_SCRATCH_OFFSETS),
            (Segment::Scratch, vector, scalar) => vector + scalar == 1 && !self.op.is_atomic(),
            (_, vector, scalar) => matches!((vector, scalar), (2, 0) | (1, 2)),
        };
        ensure!(is_whole, "its address has too many registers, or too few");
        Ok(self.instruction(&[result], &[vector, data, scalar]))
    }

    fn buffer(&mut self) -> Result<Inst> {
        let [result, data] = self.sizes();
        let registers = self.registers_if(!self.op.has(Traits::TO_SHARED), result.max(data))?;
        let address = self.address()?;
        ensure!(address.len() == self.mods.buffer().address_vgprs(), "its address does not match `idxen` and `offen`");
        let mut operands: SmallVec<[Group; 5]> =
            smallvec![address, Group::new(), self.registers(4)?, self.source(Kind::Bits32, 0)?];
        match (result, data) {
            (_, 0) => {}
            (0, _) => operands[1] = registers.clone(),
            _ => operands.push(registers.clone()),
        }
        Ok(self.instruction(&[if result == 0 { Group::new() } else { registers }], &operands))
    }
}

#[cfg(test)]
mod tests {
    use super::super::print::print;
    use super::super::samples;
    use super::*;
    use crate::PROCESSORS;

    #[test]
    fn all_that_is_printed_reads_back() {
        let mut failures = std::collections::BTreeMap::new();
        for subtarget in PROCESSORS.iter().map(|processor| Subtarget::named(processor.name).unwrap()) {
            for inst in samples::instances(subtarget).filter(|inst| is_readable(inst.op)) {
                let mut text = String::new();
                print(&inst, subtarget, &mut text);
                let read = parse(&text, subtarget, &[]).map_err(|error| error.to_string());
                if read.as_ref() != Ok(&inst) {
                    failures.insert(text, format!("on {}: {read:?}, not {inst:?}", subtarget.processor.name));
                }
            }
        }
        assert!(failures.is_empty(), "{failures:#?}");
    }
}
