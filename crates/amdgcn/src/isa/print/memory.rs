//! The operands and modifiers of memory instructions.

use std::fmt;
use std::fmt::Write;

use super::Printer;
use crate::isa::forms::cache;
use crate::isa::image::Image;
use crate::isa::{Buffer, Form, Segment, Traits};
use crate::processor::{Features, Generation};

impl Printer<'_> {
    fn offset(&mut self) -> fmt::Result {
        self.flag(self.inst.mods.offset != 0, format_args!("offset:{}", self.inst.mods.offset))
    }

    fn cache_bits(&mut self) -> fmt::Result {
        let op = self.inst.op;
        let bits = self.inst.mods.cache;
        let generation = self.subtarget.generation();
        if generation < Generation::Rdna4 {
            return cache::flags(generation).iter().try_for_each(|&(bit, name)| self.flag(bits & bit != 0, name));
        }
        let (kind, hints) = cache::hints(op);
        let hint = usize::from(bits & cache::HINT);
        let scope = usize::from(cache::scope(bits));
        self.flag(bits & cache::SCALED != 0, "scale_offset")?;
        self.flag(hint != 0, format_args!("th:TH_{kind}_{}", hints[hint]))?;
        self.flag(scope != 0, format_args!("scope:{}", cache::SCOPES[scope]))
    }

    pub(super) fn scalar_memory(&mut self) -> fmt::Result {
        let inst = self.inst;
        let data = if inst.op.has(Traits::STORES) { inst.operand(2) } else { inst.result(0) };
        self.present(&[data, inst.operand(0), inst.operand(1)])?;
        match (inst.operand(0), inst.operand(1)) {
            ([], _) => Ok(()),
            (_, []) => write!(self.text, ", {:#x}", inst.mods.offset),
            _ if !self.subtarget.has(Features::TWO_SCALAR_OFFSETS) => Ok(()),
            _ => write!(self.text, " offset:{:#x}", inst.mods.offset),
        }?;
        self.flag(inst.mods.cache & cache::GLC != 0, "glc")
    }

    pub(super) fn shared_memory(&mut self) -> fmt::Result {
        let inst = self.inst;
        if inst.op.has(Traits::GLOBAL_SYNC) {
            self.present(&[inst.operand(0).get(..1).unwrap_or_default()])?;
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
        let is_to_lds = inst.op.has(Traits::ASYNC) && !inst.op.has(Traits::STORES);
        let [target, data] = if is_to_lds { [inst.operand(1), &[]] } else { [inst.result(0), inst.operand(1)] };
        self.present(&[target])?;
        self.group(inst.operand(0))?;
        self.present(&[data])?;
        if inst.encoded_segment(self.subtarget.generation()) != Some(Segment::Flat) {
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
            [0, 2, 3].iter().try_for_each(|&index| self.group(inst.operand(index)))?;
            let Buffer { idxen, offen, format } = inst.mods.buffer();
            self.flag(inst.op.has(Traits::TYPED), format_args!("format:{format}"))?;
            self.flag(idxen, "idxen")?;
            self.flag(offen, "offen")?;
            self.offset()?;
        }
        self.cache_bits()?;
        self.flag(inst.op.has(Traits::TO_SHARED), "lds")
    }

    pub(super) fn tensor(&mut self) -> fmt::Result {
        self.inst.operand_groups().try_for_each(|part| self.group(part))?;
        self.cache_bits()
    }

    pub(super) fn image(&mut self) -> fmt::Result {
        let inst = self.inst;
        let Image { dimension, dmask, unorm, a16, d16 } = inst.mods.image();
        self.present(&[inst.result(0), inst.operand(1)])?;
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
        let shape = dimension.name().replace("array", "_array");
        let rdna = self.subtarget.generation().is_rdna();
        self.flag(rdna, format_args!("dim:SQ_RSRC_IMG_{}", shape.to_uppercase()))?;
        self.flag(unorm, "unorm")?;
        self.cache_bits()?;
        self.flag(a16, "a16")?;
        self.flag(!rdna && dimension.is_layered(), "da")?;
        self.flag(d16, "d16")
    }
}
