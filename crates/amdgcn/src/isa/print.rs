//! An instruction as text, in the syntax of LLVM's assembler. Virtual registers and pseudo-instructions print too, for
//! the dumps between passes.

mod memory;

use std::fmt;
use std::fmt::Write;

use super::constants::{FLOATS, Immediate};
use super::counts::{Counts, JOINT};
use super::dpp::{Dpp, Dpp16, movement};
use super::forms::{DUAL, immediate_of, predicates};
use super::matrices::Mfma;
use super::sdwa::Sdwa;
use super::{Dword, Form, Format, HIGH_RESULT, Inst, Kind, OUTPUT_MODIFIERS, Opcode, Physical, Traits, Unit};
use crate::processor::{Features, Generation, Subtarget};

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
            Physical::FLAT_SCRATCH => return f.write_str(if count == 1 { "flat_scratch_lo" } else { "flat_scratch" }),
            Physical::FLAT_SCRATCH_HIGH => return f.write_str("flat_scratch_hi"),
            Physical::NULL => return f.write_str("null"),
            Physical::M0 => return f.write_str("m0"),
            _ if let Some(name) = first.source_name() => return write!(f, "src_{name}"),
            _ if (Physical::TTMP..Physical::NULL).contains(&first) => ("ttmp", usize::from(first.0 - Physical::TTMP.0)),
            _ => (["s", "v", "a"][usize::from(first.0) / 256], usize::from(first.0) % 256),
        };
        if count == 1 { write!(f, "{file}{number}") } else { write!(f, "{file}[{number}:{}]", number + count - 1) }
    }
}

impl fmt::Display for Dword {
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
        if let Form::Dual(numbers) = self.inst.mods.form {
            return self.dual(numbers);
        }
        self.mnemonic(format)?;
        match (self.inst.op.unit(), format) {
            (Unit::Pseudo, _) => self.pseudo(),
            (Unit::Scalar, _) => self.alu().and_then(|()| self.scalar_immediate(format)),
            (Unit::Vector, _) => {
                self.alu().and_then(|()| self.vector_modifiers(format)).and_then(|()| self.extension())
            }
            (_, Format::Smem) => self.scalar_memory(),
            (_, Format::Ds) => self.shared_memory(),
            (_, Format::Flat) => self.flat(),
            (_, Format::Buffer) => self.buffer(),
            (_, Format::Tensor) => self.tensor(),
            _ => self.image(),
        }
    }

    fn mnemonic(&mut self, format: Format) -> fmt::Result {
        let inst = self.inst;
        let name = inst.op.name(self.subtarget.generation());
        let segment = inst.encoded_segment(self.subtarget.generation());
        if let Some(segment) = segment.filter(|_| !inst.op.has(Traits::ORDERED | Traits::MULTICAST)) {
            self.text.push_str(segment.prefix());
        }
        match name.split_once('*') {
            None => self.text.push_str(name),
            Some((before, after)) => {
                let variant = match format {
                    Format::Ds => usize::from(!inst.result(0).is_empty()),
                    _ => usize::from(inst.mods.detail()),
                };
                self.text.extend([before, predicates(format, after)[variant], after])
            }
        }
        let has_two_forms = matches!(format, Format::Vop1 | Format::Vop2 | Format::Vopc)
            && !inst.op.has(Traits::ORDERED | Traits::CROSS_LANE)
            && !inst.op.is_only_short()
            && inst.dwords().iter().all(|dword| dword.reg().is_none());
        self.text.write_str(match has_two_forms {
            _ if inst.is_dpp() && inst.is_short(self.subtarget) => "_dpp",
            _ if inst.is_dpp() => "_e64_dpp",
            _ if inst.is_sdwa() => "_sdwa",
            true if inst.is_short(self.subtarget) => "_e32",
            true => "_e64",
            false => "",
        })
    }

    fn next(&mut self) {
        self.text.push_str(std::mem::replace(&mut self.separator, ", "));
    }

    fn dwords(&mut self, kind: Kind, dwords: &[Dword]) -> fmt::Result {
        match (dwords, immediate_of(kind, dwords)) {
            (_, Some(Immediate::Integer(number))) => write!(self.text, "{number}"),
            (_, Some(Immediate::Float(index))) => self.text.write_str(FLOATS[index].0),
            (_, Some(Immediate::Literal(bits))) => write!(self.text, "{bits:#x}"),
            ([], _) => self.text.write_str("off"),
            // The assembler takes only the bits that the instruction holds.
            (&[Dword::Physical(first), ..], _) if first.is_agpr() && self.subtarget.has(Features::UPPER_VGPRS) => {
                let lower = Physical::vgpr(first.number());
                write!(self.text, "{} /*from v{}*/", Registers(lower, dwords.len()), lower.0)
            }
            (&[Dword::Physical(first), ..], _) => write!(self.text, "{}", Registers(first, dwords.len())),
            ([only], _) => write!(self.text, "{only}"),
            ([first, rest @ ..], _) => {
                write!(self.text, "[{first}")?;
                for dword in rest {
                    write!(self.text, " {dword}")?;
                }
                self.text.write_char(']')
            }
        }
    }

    /// A group, as `off` if it is empty.
    fn group(&mut self, dwords: &[Dword]) -> fmt::Result {
        self.next();
        self.dwords(Kind::Bits32, dwords)
    }

    fn present(&mut self, groups: &[&[Dword]]) -> fmt::Result {
        groups.iter().filter(|dwords| !dwords.is_empty()).try_for_each(|dwords| self.group(dwords))
    }

    fn dual(&mut self, numbers: [u8; 2]) -> fmt::Result {
        let inst = self.inst;
        for (half, before) in ["", " :: "].into_iter().enumerate() {
            let (op, _) = DUAL.iter().find(|&&(_, number)| number == numbers[half]).ok_or(fmt::Error)?;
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
        for dword in self.inst.results().chunks(1) {
            self.group(dword)?;
        }
        self.separator = " <- ";
        for dword in self.inst.operands().chunks(1) {
            self.group(dword)?;
        }
        let number = match self.inst.mods.form {
            Form::Address { symbol, .. } => symbol.as_u32().into(),
            Form::Transfer(index) => index.into(),
            _ => i64::from(self.inst.mods.immediate()),
        };
        self.flag(number != 0, format_args!("#{number}"))
    }

    fn alu(&mut self) -> fmt::Result {
        let inst = self.inst;
        let mods = self.inst.mods;
        let is_packed =
            inst.op.encoding(self.subtarget.generation()).format == Format::Vop3p && !inst.op.has(Traits::MIXED);
        if inst.op.swaps_lanes() {
            return self.present(&[&inst.results()[..1], &inst.results()[1..]]);
        }
        let results = inst.op.result_kinds().iter().copied().zip(inst.groups()).map(|result| (result, HIGH_RESULT));
        for ((kind, dwords), bit) in results.chain(inst.sources().zip([1, 2, 4])) {
            let neg = !is_packed && mods.neg & bit != 0;
            let abs = !is_packed && mods.abs & bit != 0;
            let is_vector = dwords[0].physical().is_some_and(Physical::is_vector);
            self.next();
            // The assembler takes a minus before a number as part of it.
            let (before, after) = match (neg, abs) {
                _ if matches!(mods.form, Form::Sdwa(sdwa, _) if sdwa.sign_extends & bit != 0) => ("sext(", ")"),
                (false, false) => ("", ""),
                (false, true) => ("|", "|"),
                (true, true) => ("-|", "|"),
                (true, false) if dwords[0].constant().is_some() => ("neg(", ")"),
                (true, false) => ("-", ""),
            };
            self.text.push_str(before);
            self.dwords(kind, if inst.op.has(Traits::INDEXES) { &dwords[..kind.dwords(1)] } else { dwords })?;
            if is_vector && kind.is_16_bit() && self.subtarget.has(Features::TRUE16) {
                self.text.push_str(if mods.high & bit != 0 { ".h" } else { ".l" });
            }
            self.text.push_str(after);
        }
        Ok(())
    }

    fn flag(&mut self, is_set: bool, text: impl fmt::Display) -> fmt::Result {
        if is_set { write!(self.text, " {text}") } else { Ok(()) }
    }

    fn field(&mut self, name: impl fmt::Display, value: u8) -> fmt::Result {
        self.flag(value != 0, format_args!("{name}:{value}"))
    }

    /// One bit for each of `count` operands, unless they are all as they would be by default.
    fn bits(&mut self, name: &str, bits: u8, default: u8, count: usize) -> fmt::Result {
        if (bits ^ default) & !(!0 << count) == 0 {
            return Ok(());
        }
        write!(self.text, " {name}:[{}", bits & 1)?;
        for index in 1..count {
            write!(self.text, ",{}", bits >> index & 1)?;
        }
        self.text.write_char(']')
    }

    fn scalar_immediate(&mut self, format: Format) -> fmt::Result {
        let imm = self.inst.mods.immediate() & 0xFFFF;
        match self.inst.op {
            _ if self.inst.op.has(Traits::NO_IMMEDIATE) => Ok(()),
            Opcode::SSetGprIdxOn => write!(self.text, ", {imm}"),
            Opcode::SWaitcnt => {
                let counts = Counts::unpack(imm, self.subtarget);
                if counts == Counts::NONE || counts.pack(self.subtarget) != imm {
                    return self.flag(true, format_args!("{imm:#x}"));
                }
                JOINT.iter().try_for_each(|&(counter, name)| {
                    self.flag(counts[counter] != Counts::NO_WAIT, format_args!("{name}({})", counts[counter]))
                })
            }
            op if op.names_null() => write!(self.text, " null, {imm:#x}"),
            Opcode::SSetregB32 | Opcode::SSetregImm32B32 => {
                let operand = self.text.rfind(' ').unwrap_or(0);
                self.text.insert_str(operand, &format!(" {imm:#x},"));
                Ok(())
            }
            Opcode::SSendmsgRtnB32 | Opcode::SSendmsgRtnB64 => write!(self.text, ", {:#x}", imm & 0xFF),
            _ if format == Format::Sopk => write!(self.text, "{}{imm:#x}", self.separator),
            _ if format == Format::Sopp && imm < 16 => write!(self.text, " {imm}"),
            _ => self.flag(format == Format::Sopp, format_args!("{imm:#x}")),
        }
    }

    fn vector_modifiers(&mut self, format: Format) -> fmt::Result {
        let inst = self.inst;
        let mods = self.inst.mods;
        let count = self.inst.sources().count();
        let generation = self.subtarget.generation();
        if inst.op.has(Traits::MATRIX) && self.subtarget.generation() == Generation::Cdna5 {
            return self.wmma_modifiers();
        }
        if inst.op.picks_scale() {
            return self.field("scale_sel", mods.high);
        }
        if inst.op.takes_scales() {
            self.present(&[inst.operand(2), inst.operand(3)])?;
            self.bits("op_sel", mods.high, 0, 3)?;
            self.bits("op_sel_hi", mods.low, !0, 3)?;
        }
        if inst.op.has(Traits::MATRIX) && !self.subtarget.generation().is_rdna() {
            let mfma @ Mfma { cbsz, abid, blgp, .. } = mods.mfma();
            self.field("cbsz", cbsz)?;
            self.field("abid", abid)?;
            return if mfma.negates(generation) { self.bits("neg", blgp, 0, 3) } else { self.field("blgp", blgp) };
        }
        self.flag(inst.op.takes_truth_table(), format_args!("bitop3:{:#x}", mods.detail()))?;
        // The bits of the sources, and then the result's.
        let op_sel = mods.high & !HIGH_RESULT | u8::from(mods.high & HIGH_RESULT != 0) << count;
        if inst.op.has(Traits::MIXED) {
            self.bits("op_sel", mods.high, 0, count)?;
            self.bits("op_sel_hi", !mods.low, 0, count)?;
        } else if inst.op.has(Traits::PARTIAL) {
            match inst.op.writes_byte() {
                false => self.bits("op_sel", op_sel, 0, count + 1),
                _ if generation.is_rdna() => {
                    self.bits("op_sel", mods.high & 1, 0, 1).and_then(|()| self.field("byte_sel", mods.high >> 2))
                }
                _ => self.bits("op_sel", mods.high, 0, 4),
            }?;
        } else if inst.op.widens_with_scale() {
            self.bits("op_sel", op_sel, 0, count + 1)?;
        } else if inst.op.picks_source_byte(generation) {
            self.bits("op_sel", (mods.high & HIGH_RESULT) >> 2, 0, 2)?;
            self.field("byte_sel", mods.high.reverse_bits() >> 6)?;
        } else if format == Format::Vop3p {
            match inst.op.has(Traits::SPARSE) {
                true => self.field("index_key", mods.high),
                false => self.bits("op_sel", mods.high, 0, count),
            }?;
            self.bits("op_sel_hi", !mods.low, !0, count)?;
            self.bits("neg_lo", mods.neg, 0, count)?;
            self.bits("neg_hi", mods.abs, 0, count)?;
        } else if inst.op.swaps_lanes() {
            self.flag(mods.high & 2 != 0, "bound_ctrl:1")?;
            self.flag(mods.high & 1 != 0, "fi:1")?;
        } else if inst.op.has(Traits::CROSS_LANE) {
            self.bits("op_sel", mods.high, 0, 2)?;
        } else if inst.op.picks_halves(self.subtarget) && !self.names_all_halves() {
            self.bits("op_sel", op_sel, 0, count + 1)?;
        }
        self.flag(mods.clamp, "clamp")?;
        let scale = usize::from(inst.output_modifier());
        self.flag(scale != 0, OUTPUT_MODIFIERS[scale])
    }

    /// Whether `.h` has said all that `op_sel` would. Only a VGPR can have it.
    fn names_all_halves(&self) -> bool {
        let is_named = |((kind, dwords), index): ((Kind, &[Dword]), u8)| {
            self.inst.mods.high >> index & 1 == 0
                || kind.is_16_bit() && dwords[0].physical().is_some_and(Physical::is_vector)
        };
        self.subtarget.has(Features::TRUE16) && self.inst.sources().zip(0..).all(is_named)
    }

    /// What the dword of DPP or SDWA holds.
    fn extension(&mut self) -> fmt::Result {
        match self.inst.mods.form {
            Form::Dpp(dpp, _) => {
                match dpp {
                    Dpp::Rows(rows) => self.dpp16(rows),
                    Dpp::Lanes { .. } => self.dpp8(dpp.bits()),
                }?;
                self.flag(dpp.fetches_inactive(), "fi:1")
            }
            Form::Sdwa(sdwa, _) => self.sdwa(sdwa),
            _ => Ok(()),
        }
    }

    fn wmma_modifiers(&mut self) -> fmt::Result {
        let inst = self.inst;
        let mods = inst.mods;
        let Mfma { cbsz, blgp, scale_formats, .. } = mods.mfma();
        if inst.op.takes_scales() {
            self.present(&[inst.operand(2), inst.operand(3)])?;
        }
        let (index_key, rows) = if inst.op.has(Traits::SPARSE) { (mods.high, 0) } else { (0, mods.high) };
        self.field("index_key", index_key)?;
        let fields = [("fmt", [cbsz, blgp]), ("scale", [rows & 1, rows >> 1]), ("scale_fmt", scale_formats)];
        for (name, values) in fields {
            for (multiplicand, value) in ["a", "b"].into_iter().zip(values) {
                self.field(format_args!("matrix_{multiplicand}_{name}"), value)?;
            }
        }
        self.bits("neg_lo", mods.neg, 0, 3)?;
        self.bits("neg_hi", mods.abs, 0, 3)?;
        self.flag(mods.clamp, "clamp")
    }

    fn sdwa(&mut self, sdwa: Sdwa) -> fmt::Result {
        let operand_count = self.inst.sources().count().min(2);
        self.flag(
            !self.inst.op.widens_fp8() && self.inst.op.format() != Format::Vopc,
            format_args!("dst_sel:{} dst_unused:{}", sdwa.result.name(), sdwa.unused.name()),
        )?;
        (0..operand_count).try_for_each(|index| write!(self.text, " src{index}_sel:{}", sdwa.operands[index].name()))
    }

    fn dpp8(&mut self, selectors: u32) -> fmt::Result {
        let sources: Vec<String> = (0..8).map(|lane| (selectors >> (3 * lane) & 7).to_string()).collect();
        write!(self.text, " dpp8:[{}]", sources.join(","))
    }

    fn dpp16(&mut self, Dpp16 { control, row_mask, bank_mask, bound_ctrl, .. }: Dpp16) -> fmt::Result {
        match movement(control.into(), self.subtarget.generation()) {
            Some((name, Some(amount))) => write!(self.text, " {name}:{amount}"),
            Some((name, None)) => self.flag(true, name),
            None => {
                let [a, b, c, d] = [0, 2, 4, 6].map(|shift| control >> shift & 3);
                write!(self.text, " quad_perm:[{a},{b},{c},{d}]")
            }
        }?;
        write!(self.text, " row_mask:{row_mask:#x} bank_mask:{bank_mask:#x}")?;
        self.flag(bound_ctrl, "bound_ctrl:1")
    }
}
