//! The operands and modifiers of memory instructions.

use std::fmt;
use std::fmt::Write;

use super::Printer;
use crate::isa::forms::cache;
use crate::isa::image::Image;
use crate::isa::{Buffer, Form, Format, Opcode, Segment, Traits};
use crate::processor::Generation;

impl Printer<'_> {
    fn offset(&mut self) -> fmt::Result {
        self.flag(self.inst.mods.offset != 0, format_args!("offset:{}", self.inst.mods.offset))
    }

    fn cache_bits(&mut self) -> fmt::Result {
        let op = self.inst.op;
        let bits = self.inst.mods.cache;
        let generation = self.subtarget.generation();
        if generation == Generation::Cdna3 && op.format() == Format::Smem {
            return self.flag(bits != 0, "glc");
        }
        if generation < Generation::Rdna4 {
            return cache::flags(generation).iter().try_for_each(|&(bit, name)| self.flag(bits & bit != 0, name));
        }
        let scope = usize::from(cache::scope(bits));
        self.flag(bits & cache::SCALED != 0, "scale_offset")?;
        if let Some([kind, hint]) = cache::hint_name(op, bits).filter(|_| bits & cache::HINT != 0) {
            write!(self.text, " th:TH_{kind}_{hint}")?;
        }
        self.flag(scope != 0, format_args!("scope:{}", cache::SCOPES[scope]))?;
        self.flag(bits & cache::NON_VOLATILE != 0, "nv")
    }

    pub(super) fn scalar_memory(&mut self) -> fmt::Result {
        let inst = self.inst;
        let [base, register, data] = [0, 1, 2].map(|index| inst.operand(index));
        let sign = if inst.mods.offset < 0 { "-" } else { "" };
        let offset = format_args!("{sign}{:#x}", inst.mods.offset.unsigned_abs());
        if inst.op.takes_length() {
            self.present(&[base])?;
            self.next();
            self.text.write_fmt(offset)?;
            return self.present(&[register, data]);
        }
        self.present(&[if data.is_empty() { inst.result(0) } else { data }, base, register])?;
        match (base, register) {
            ([], _) => Ok(()),
            (_, []) => write!(self.text, ", {offset}"),
            _ => self.flag(inst.mods.offset != 0, format_args!("offset:{offset}")),
        }?;
        self.cache_bits()
    }

    pub(super) fn shared_memory(&mut self) -> fmt::Result {
        let inst = self.inst;
        if inst.op.has(Traits::GLOBAL_SYNC) {
            self.present(&[inst.result(0), inst.operand(0).get(..1).unwrap_or_default()])?;
            self.offset()?;
            return self.flag(true, "gds");
        }
        self.present(&[inst.result(0), inst.operand(0), inst.operand(1), inst.operand(2)])?;
        let Form::TwoOffsets([first, second]) = inst.mods.form else {
            self.offset()?;
            return self.flag(inst.mods.form == Form::Gds, "gds");
        };
        self.flag(first != 0, format_args!("offset0:{first}"))?;
        self.flag(second != 0, format_args!("offset1:{second}"))
    }

    pub(super) fn flat(&mut self) -> fmt::Result {
        let inst = self.inst;
        if inst.op.has(Traits::ORDERED) {
            return self.cache_bits();
        }
        let [target, data] =
            if inst.op.is_async_load() { [inst.operand(1), &[]] } else { [inst.result(0), inst.operand(1)] };
        self.present(&[target])?;
        if !inst.op.has(Traits::ADDS_LANE) {
            self.group(inst.operand(0))?;
        }
        self.present(&[data])?;
        if inst.encoded_segment(self.subtarget.generation()) != Some(Segment::Flat) || !inst.operand(2).is_empty() {
            self.group(inst.operand(2))?;
        }
        self.offset()?;
        self.cache_bits()?;
        self.flag(inst.op.has(Traits::TO_SHARED) && self.subtarget.generation() < Generation::Cdna3, "lds")
    }

    pub(super) fn buffer(&mut self) -> fmt::Result {
        let inst = self.inst;
        if !inst.operand(2).is_empty() {
            self.present(&[inst.result(0), inst.operand(1)])?;
            let skipped = usize::from(inst.op == Opcode::BufferStoreLdsDword);
            for &index in &[0, 2, 3][skipped..] {
                self.group(inst.operand(index))?;
            }
            let Buffer { idxen, offen, format } = inst.mods.buffer();
            self.flag(inst.op.has(Traits::TYPED), format_args!("format:{format}"))?;
            self.flag(idxen, "idxen")?;
            self.flag(offen, "offen")?;
            self.offset()?;
        }
        let (to_lds, stores) = (inst.op.has(Traits::TO_SHARED), inst.op.has(Traits::STORES));
        self.flag(to_lds && stores, "lds")?;
        self.cache_bits()?;
        self.flag(to_lds && !stores, "lds")
    }

    pub(super) fn tensor(&mut self) -> fmt::Result {
        for part in self.inst.operand_groups() {
            self.group(part)?;
        }
        self.cache_bits()
    }

    pub(super) fn image(&mut self) -> fmt::Result {
        let inst = self.inst;
        let Image { dimension, dmask, unorm, a16, d16 } = inst.mods.image();
        self.group(if inst.op.has(Traits::STORES) { inst.operand(1) } else { inst.result(0) })?;
        match inst.operand(0) {
            // RDNA4 names the registers of three coordinates, and the first of the rest.
            [first, rest @ ..] if self.subtarget.generation() == Generation::Rdna4 && !rest.is_empty() => {
                write!(self.text, ", [{first}")?;
                self.present(&rest.chunks(1).take(2).chain(rest.get(2..)).collect::<Vec<_>>())?;
                self.text.push(']');
            }
            coordinates => self.group(coordinates)?,
        }
        self.present(&[inst.operand(2), inst.operand(3)])?;
        write!(self.text, " dmask:{dmask:#x}")?;
        let rdna = self.subtarget.generation().is_rdna();
        self.flag(rdna, format_args!("dim:SQ_RSRC_IMG_{}", dimension.name()))?;
        self.flag(unorm, "unorm")?;
        self.cache_bits()?;
        self.flag(a16, "a16")?;
        self.flag(!rdna && dimension.is_layered(), "da")?;
        self.flag(d16, "d16")
    }
}
