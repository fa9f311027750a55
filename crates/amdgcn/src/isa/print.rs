//! An instruction as text, in the syntax of LLVM's assembler. Virtual registers and pseudo-instructions print too, for
//! the dumps between passes.

use std::fmt::{self, Write};

use super::constants::{FLOATS, Immediate};
use super::forms::*;
use super::{Format, Kind, Opcode, Traits, Unit};
use crate::machine::{Inst, Physical, Word};
use crate::processor::Subtarget;

pub fn print(inst: &Inst, subtarget: Subtarget, text: &mut String) {
    _ = Printer { inst, subtarget, text, separator: " " }.instruction();
}

struct Printer<'a> {
    inst: &'a Inst,
    subtarget: Subtarget,
    text: &'a mut String,
    /// What goes before the next operand.
    separator: &'static str,
}

/// Consecutive registers.
struct Registers(Physical, usize);

impl fmt::Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(first, count) = *self;
        let (file, number) = match first {
            Physical::VCC => return f.write_str(if count == 1 { "vcc_lo" } else { "vcc" }),
            Physical::VCC_HIGH => return f.write_str("vcc_hi"),
            Physical::EXEC => return f.write_str(if count == 1 { "exec_lo" } else { "exec" }),
            Physical::EXEC_HIGH => return f.write_str("exec_hi"),
            Physical::NULL => return f.write_str("null"),
            Physical::M0 => return f.write_str("m0"),
            Physical::SHARED_BASE => return f.write_str("src_shared_base"),
            Physical::PRIVATE_BASE => return f.write_str("src_private_base"),
            _ => (['s', 'v', 'a'][usize::from(first.0) / 256], usize::from(first.0) % 256),
        };
        if count == 1 { write!(f, "{file}{number}") } else { write!(f, "{file}[{number}:{}]", number + count - 1) }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Virtual(reg) => reg.fmt(f),
            Self::Physical(register) => Registers(register, 1).fmt(f),
            Self::Constant(bits) => write!(f, "{bits:#x}"),
            Self::Undefined => f.write_str("undef"),
        }
    }
}

impl Printer<'_> {
    fn instruction(&mut self) -> fmt::Result {
        let format = self.inst.op.encoding(self.subtarget.generation()).format;
        if format == Format::Vopd {
            return self.dual();
        }
        self.mnemonic(format)?;
        match (self.inst.op.unit(), format) {
            (Unit::Pseudo, _) => self.pseudo(),
            (Unit::Scalar, _) => self.alu().and_then(|()| self.scalar_immediate(format)),
            (Unit::Vector, _) => self.alu().and_then(|()| self.vector_modifiers(format)),
            (_, Format::Smem) => self.scalar_memory(),
            (_, Format::Ds) => self.shared_memory(),
            (_, Format::Flat) => self.flat(),
            (_, Format::Buffer) => self.buffer(),
            _ => self.image(),
        }
    }

    fn mnemonic(&mut self, format: Format) -> fmt::Result {
        let (inst, code) = (self.inst, usize::from(self.inst.mods.code));
        let name = inst.op.name(self.subtarget.generation());
        if format == Format::Flat {
            self.text.push_str(["flat_", "scratch_", "global_"][code]);
        }
        match name.split_once('*') {
            None => self.text.push_str(name),
            Some((before, after)) => self.text.extend([
                before,
                match format {
                    Format::Sopc => SCALAR_PREDICATES[code],
                    Format::Vopc if after.starts_with("_f") => FLOAT_PREDICATES[code],
                    Format::Vopc => INTEGER_PREDICATES[code],
                    _ if inst.result(0).is_empty() => "",
                    _ => "rtn_",
                },
                after,
            ]),
        }
        let has_two_forms = matches!(format, Format::Vop1 | Format::Vop2 | Format::Vopc)
            && !inst.op.has(Traits::ORDERED | Traits::CROSS_LANE)
            && !inst.op.operand_kinds().contains(&Kind::Literal)
            && inst.words().iter().all(|word| word.reg().is_none());
        self.text.write_str(match has_two_forms {
            _ if inst.is_dpp() => "_dpp",
            true if inst.is_short(self.subtarget) => "_e32",
            true => "_e64",
            false => "",
        })
    }

    fn next(&mut self) {
        self.text.push_str(std::mem::replace(&mut self.separator, ", "));
    }

    fn words(&mut self, kind: Kind, words: &[Word]) -> fmt::Result {
        match (words, immediate_of(kind, words)) {
            (_, Some(Immediate::Integer(number))) => write!(self.text, "{number}"),
            (_, Some(Immediate::Float(index))) => self.text.write_str(FLOATS[index].0),
            (_, Some(Immediate::Literal(bits))) => write!(self.text, "{bits:#x}"),
            ([], _) => self.text.write_str("off"),
            (&[Word::Physical(first), ..], _) => write!(self.text, "{}", Registers(first, words.len())),
            ([only], _) => write!(self.text, "{only}"),
            ([first, rest @ ..], _) => {
                write!(self.text, "[{first}")?;
                rest.iter().try_for_each(|word| write!(self.text, " {word}"))?;
                self.text.write_char(']')
            }
        }
    }

    /// A group, as `off` if it is empty.
    fn group(&mut self, words: &[Word]) -> fmt::Result {
        self.next();
        self.words(Kind::Bits32, words)
    }

    fn present(&mut self, groups: &[&[Word]]) -> fmt::Result {
        groups.iter().filter(|words| !words.is_empty()).try_for_each(|words| self.group(words))
    }

    fn dual(&mut self) -> fmt::Result {
        let inst = self.inst;
        for (half, before) in ["", " :: "].into_iter().enumerate() {
            let (op, _) = DUAL.iter().find(|row| row.1 == (inst.mods.imm >> (8 * half)) as u8).ok_or(fmt::Error)?;
            write!(self.text, "{before}v_dual{}", &op.name(self.subtarget.generation())[1..])?;
            self.separator = " ";
            self.present(&[
                inst.result(half),
                inst.operand(2 * half),
                inst.operand(2 * half + 1).get(..1).unwrap_or_default(),
            ])?;
        }
        Ok(())
    }

    fn pseudo(&mut self) -> fmt::Result {
        self.inst.results().chunks(1).try_for_each(|word| self.group(word))?;
        self.separator = " <- ";
        self.inst.operands().chunks(1).try_for_each(|word| self.group(word))?;
        self.flag(self.inst.mods.imm != 0, format_args!("#{}", self.inst.mods.imm))
    }

    fn alu(&mut self) -> fmt::Result {
        let (inst, mods) = (self.inst, self.inst.mods);
        let is_packed = inst.op.encoding(self.subtarget.generation()).format == Format::Vop3p;
        let results = inst.op.result_kinds().iter().copied().zip(inst.groups()).map(|result| (result, 0));
        for ((kind, words), bit) in results.chain(inst.sources().zip([1, 2, 4])) {
            let (neg, abs) = (!is_packed && mods.neg & bit != 0, !is_packed && mods.abs & bit != 0);
            let is_vector = words[0].physical().is_some_and(Physical::is_vector);
            self.next();
            self.text.extend([if neg { "-" } else { "" }, if abs { "|" } else { "" }]);
            self.words(kind, words)?;
            if is_vector && kind.is_16_bit() && self.subtarget.is_rdna() {
                self.text.push_str(if mods.high & bit != 0 { ".h" } else { ".l" });
            }
            self.text.push_str(if abs { "|" } else { "" });
        }
        Ok(())
    }

    fn flag(&mut self, is_set: bool, text: impl fmt::Display) -> fmt::Result {
        if is_set { write!(self.text, " {text}") } else { Ok(()) }
    }

    /// One bit for each of `count` operands, unless they are all as they would be by default.
    fn bits(&mut self, name: &str, bits: u8, default: u8, count: usize) -> fmt::Result {
        if (bits ^ default) & !(!0 << count) == 0 {
            return Ok(());
        }
        write!(self.text, " {name}:[{}", bits & 1)?;
        (1..count).try_for_each(|index| write!(self.text, ",{}", bits >> index & 1))?;
        self.text.write_char(']')
    }

    fn scalar_immediate(&mut self, format: Format) -> fmt::Result {
        let imm = self.inst.mods.imm & 0xFFFF;
        match self.inst.op {
            Opcode::SEndpgm | Opcode::SBarrier | Opcode::SIcacheInv => Ok(()),
            Opcode::SWaitcnt => {
                let (counts, most) = (Counts::unpack(imm, self.subtarget), Counts::most(self.subtarget));
                self.flag(counts.vector != most.vector || counts == most, format_args!("vmcnt({})", counts.vector))?;
                self.flag(counts.exports != most.exports, format_args!("expcnt({})", counts.exports))?;
                self.flag(counts.others != most.others, format_args!("lgkmcnt({})", counts.others))
            }
            Opcode::SWaitcntVscnt => write!(self.text, " null, {imm:#x}"),
            Opcode::SSetregB32 => {
                let operand = self.text.rfind(' ').unwrap_or(0);
                self.text.insert_str(operand, &format!(" {imm:#x},"));
                Ok(())
            }
            Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64 => write!(self.text, ", {:#x}", imm & 0xFF),
            _ if format == Format::Sopk => write!(self.text, ", {imm:#x}"),
            _ if format == Format::Sopp && imm < 16 => write!(self.text, " {imm}"),
            _ => self.flag(format == Format::Sopp, format_args!("{imm:#x}")),
        }
    }

    fn vector_modifiers(&mut self, format: Format) -> fmt::Result {
        let (inst, mods, count) = (self.inst, self.inst.mods, self.inst.sources().count());
        if inst.is_dpp() {
            return self.lane_movement(mods.imm);
        }
        if inst.op.has(Traits::MATRIX) && !self.subtarget.is_rdna() {
            let fields = [("cbsz", mods.imm & 7), ("abid", mods.imm >> 3 & 15), ("blgp", mods.imm >> 7)];
            return fields.iter().try_for_each(|(name, value)| self.flag(*value != 0, format_args!("{name}:{value}")));
        }
        if format == Format::Vop3p {
            self.bits("op_sel", mods.high, 0, count)?;
            self.bits("op_sel_hi", !mods.low, !0, count)?;
            self.bits("neg_lo", mods.neg, 0, count)?;
            self.bits("neg_hi", mods.abs, 0, count)?;
        } else if inst.op.has(Traits::CROSS_LANE) {
            self.bits("op_sel", mods.high, 0, 2)?;
        }
        self.flag(mods.clamp, "clamp")
    }

    fn lane_movement(&mut self, word: i32) -> fmt::Result {
        let (control, amount) = (word & 0x1FF, word & 15);
        match control >> 4 {
            ..0x10 => {
                let [a, b, c, d] = [0, 2, 4, 6].map(|shift| control >> shift & 3);
                write!(self.text, " quad_perm:[{a},{b},{c},{d}]")
            }
            row @ 0x10..=0x12 => write!(self.text, " {}:{amount}", ["row_shl", "row_shr", "row_ror"][row as usize & 3]),
            0x13 => write!(self.text, " {}:1", ["wave_shl", "wave_rol", "wave_shr", "wave_ror"][amount as usize / 4]),
            0x14 => {
                self.flag(true, ["row_mirror", "row_half_mirror", "row_bcast:15", "row_bcast:31"][amount as usize & 3])
            }
            0x15 => {
                write!(self.text, " {}:{amount}", if self.subtarget.is_rdna() { "row_share" } else { "row_newbcast" })
            }
            _ => write!(self.text, " row_xmask:{amount}"),
        }?;
        write!(self.text, " row_mask:{:#x} bank_mask:{:#x}", word >> 20 & 15, word >> 16 & 15)?;
        self.flag(word >> 11 & 1 == 1, "bound_ctrl:1")
    }

    fn offset(&mut self) -> fmt::Result {
        self.flag(self.inst.mods.imm != 0, format_args!("offset:{}", self.inst.mods.imm))
    }

    fn cache_bits(&mut self) -> fmt::Result {
        let names = match self.subtarget.is_rdna() {
            true => [(cache::GLC, "glc"), (cache::SLC, "slc"), (cache::DLC, "dlc")],
            false => [(cache::SC0, "sc0"), (cache::NT, "nt"), (cache::SC1, "sc1")],
        };
        names.iter().try_for_each(|&(bit, name)| self.flag(self.inst.mods.cache & bit != 0, name))
    }

    fn scalar_memory(&mut self) -> fmt::Result {
        let inst = self.inst;
        self.present(&[inst.result(0), inst.operand(0), inst.operand(1)])?;
        match (inst.operand(0), inst.operand(1)) {
            ([], _) => Ok(()),
            (_, []) => write!(self.text, ", {:#x}", inst.mods.imm),
            _ => write!(self.text, " offset:{:#x}", inst.mods.imm),
        }
    }

    fn shared_memory(&mut self) -> fmt::Result {
        let (inst, imm) = (self.inst, self.inst.mods.imm);
        self.present(&[inst.result(0), inst.operand(0), inst.operand(1), inst.operand(2)])?;
        if !inst.op.has(Traits::TWO_ADDRESSES) {
            return self.offset();
        }
        self.flag(imm & 0xFF != 0, format_args!("offset0:{}", imm & 0xFF))?;
        self.flag(imm >> 8 != 0, format_args!("offset1:{}", imm >> 8))
    }

    fn flat(&mut self) -> fmt::Result {
        let inst = self.inst;
        self.present(&[inst.result(0)])?;
        self.group(inst.operand(0))?;
        self.present(&[inst.operand(1)])?;
        if inst.mods.code != segment::FLAT {
            self.group(inst.operand(2))?;
        }
        self.offset()?;
        self.cache_bits()
    }

    fn buffer(&mut self) -> fmt::Result {
        let inst = self.inst;
        if !inst.operand(2).is_empty() {
            self.present(&[inst.result(0), inst.operand(1)])?;
            [0, 2, 3].iter().try_for_each(|&index| self.group(inst.operand(index)))?;
            self.flag(inst.mods.code & addressing::INDEX != 0, "idxen")?;
            self.flag(inst.mods.code & addressing::OFFSET != 0, "offen")?;
            self.offset()?;
        }
        self.cache_bits()
    }

    fn image(&mut self) -> fmt::Result {
        let (inst, mods) = (self.inst, self.inst.mods);
        self.present(&[inst.result(0), inst.operand(1), inst.operand(0), inst.operand(2), inst.operand(3)])?;
        let shape = DIMENSIONS[usize::from(mods.code)].0.replace("array", "_array").to_uppercase();
        write!(self.text, " dmask:{:#x} dim:SQ_RSRC_IMG_{shape}", mods.imm & 15)?;
        self.flag(mods.imm & image::UNNORMALIZED != 0, "unorm")?;
        self.cache_bits()?;
        self.flag(mods.imm & image::ADDRESS_16 != 0, "a16")
    }
}
