//! Registers, placeholders and constants.

use std::ops::Range;

use smallvec::smallvec;
use warpsmith_ir::{FloatKind, Result, bail, ensure, error, fold};

use super::expression::{Group, evaluate, placeholder};
use super::{Parser, symbols};
use crate::isa::constants::is_inline;
use crate::isa::forms::constant_of;
use crate::isa::{Dword, Form, Format, HIGH_RESULT, Kind, Physical, Traits, Unit, is_consecutive};
use crate::processor::{Features, Generation, Subtarget};

impl Physical {
    /// The registers of a name such as `v4`, `s[2:3]` or `vcc`.
    pub fn named(name: &str) -> Option<Group> {
        let (first, count) = match name {
            "vcc" => (Self::VCC, 2),
            "vcc_lo" => (Self::VCC, 1),
            "vcc_hi" => (Self::VCC_HIGH, 1),
            "exec" => (Self::EXEC, 2),
            "exec_lo" => (Self::EXEC, 1),
            "exec_hi" => (Self::EXEC_HIGH, 1),
            "m0" => (Self::M0, 1),
            "null" => (Self::NULL, 1),
            _ => {
                let (file, range) = name.split_at(name.find(|c: char| !c.is_ascii_alphabetic())?);
                let is_number = range.bytes().all(|byte| byte.is_ascii_digit());
                let range = if is_number { range } else { range.strip_prefix('[')?.strip_suffix(']')? };
                let (low, high) = range.split_once(':').unwrap_or((range, range));
                let low = u8::try_from(evaluate(low, &[])?).ok()?;
                let high = u8::try_from(evaluate(high, &[])?).ok()?;
                let base = match file {
                    "s" if u16::from(high) < Self::VCC.0 => Self(0),
                    "ttmp" if high < 16 => Self::TTMP,
                    "v" => Self::vgpr(0),
                    "a" | "acc" => Self::agpr(0),
                    _ => return None,
                };
                (base.plus(low.into()), u32::from(high.checked_sub(low)?) + 1)
            }
        };
        Some((0..count).map(|index| first.plus(index).into()).collect())
    }
}

impl Subtarget {
    /// Before RDNA, the last four SGPRs' codes are those of other registers.
    pub fn registers_named(self, name: &str) -> Option<Group> {
        let exists =
            |dword: &Dword| self.generation().is_rdna() || !dword.physical().is_some_and(Physical::is_last_sgpr);
        Physical::named(name).filter(|registers| registers.iter().all(exists))
    }
}

impl<'a> Parser<'a> {
    pub(super) fn next(&mut self) -> Result<&'a str> {
        self.operands.next().ok_or_else(|| error!("it has too few operands"))
    }

    /// The registers that no constraint can name.
    fn special(&self, name: &str) -> Option<Group> {
        let generation = self.subtarget.generation();
        let flat_scratch = Physical::FLAT_SCRATCH.pair();
        match name {
            "flat_scratch" if !generation.is_rdna() => Some(flat_scratch[..].into()),
            "flat_scratch_lo" if !generation.is_rdna() => Some(flat_scratch[..1].into()),
            "flat_scratch_hi" if !generation.is_rdna() => Some(flat_scratch[1..].into()),
            _ => {
                let name = Some(name.strip_prefix("src_").unwrap_or(name));
                let mut sources = (Physical::SCRATCH_BASE.0..=Physical::SCC.0).map(Physical);
                let exists = |source: &Physical| match *source {
                    Physical::VCCZ | Physical::EXECZ => generation < Generation::Rdna3,
                    Physical::SCC => true,
                    _ if *source < Physical::SHARED_BASE => self.subtarget.has(Features::GLOBAL_SCRATCH),
                    _ => self.subtarget.has(Features::APERTURE_REGISTERS),
                };
                sources
                    .find(|source| source.source_name() == name)
                    .filter(exists)
                    .map(|source| smallvec![source.into()])
            }
        }
    }

    /// Registers or a placeholder, or several of them in brackets.
    pub(super) fn list(&self, text: &str) -> Option<Group> {
        let items = text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text);
        let mut dwords = Group::new();
        for item in items.split(',').map(str::trim) {
            let named = placeholder(item, self.placeholders).or_else(|| self.subtarget.registers_named(item));
            dwords.extend(named.or_else(|| self.special(item))?);
        }
        Some(dwords)
    }

    /// `None` unless the text names one tuple.
    fn dwords(&self, text: &str) -> Option<Group> {
        self.list(text).filter(|dwords| !text.starts_with('[') || is_consecutive(dwords))
    }

    /// `null` and the registers that can only be read are as wide as they need to be.
    fn exactly(&self, text: &str, count: usize) -> Option<Group> {
        let dwords = self.dwords(text.strip_suffix(".l").unwrap_or(text))?;
        let has_any_width = |register: Physical| register == Physical::NULL || register.source_name().is_some();
        match *dwords {
            [only] if only.physical().is_some_and(has_any_width) => Some(smallvec![only; count]),
            _ => Some(dwords).filter(|dwords| dwords.len() == count),
        }
    }

    /// No operand at all for a count of zero.
    pub(super) fn registers(&mut self, count: usize) -> Result<Group> {
        if count == 0 {
            return Ok(Group::new());
        }
        let text = self.next()?;
        self.registers_in(text, count)
    }

    /// That of an ALU instruction.
    pub(super) fn result(&mut self, kind: Kind) -> Result<Group> {
        let text = self.next()?;
        let upper = self.upper_half(text, kind);
        self.mods.high |= if upper.is_some() { HIGH_RESULT } else { 0 };
        self.registers_in(upper.unwrap_or(text), kind.dwords(self.subtarget.mask_dwords()))
    }

    /// The register, if the text names its upper half.
    fn upper_half(&self, text: &'a str, kind: Kind) -> Option<&'a str> {
        text.strip_suffix(".h").filter(|_| kind.is_16_bit() && self.op.picks_halves(self.subtarget))
    }

    fn registers_in(&self, text: &str, count: usize) -> Result<Group> {
        let is_register =
            |dword: &Dword| dword.constant().is_none() && dword.physical().and_then(Physical::source_name).is_none();
        let dwords = self.exactly(text, count).filter(|dwords| dwords.iter().all(is_register));
        dwords.ok_or_else(|| error!("`{text}` is not {count} registers"))
    }

    /// Any number of registers, or `off`.
    pub(super) fn address(&mut self) -> Result<Group> {
        match self.next()? {
            "off" => Ok(Group::new()),
            text => self
                .dwords(text)
                .filter(|dwords| constant_of(dwords).is_none())
                .ok_or_else(|| error!("`{text}` is no address")),
        }
    }

    pub(super) fn integer(&self, text: &str) -> Option<i64> {
        evaluate(text, self.placeholders)
    }

    pub(super) fn number_in(&mut self, range: Range<i64>) -> Result<i64> {
        let text = self.next()?;
        let number = self.integer(text).filter(|number| range.contains(number));
        number.ok_or_else(|| error!("`{text}` is not a number from {} to {}", range.start, range.end - 1))
    }

    /// That of a matrix instruction: registers, or an inline constant.
    pub(super) fn accumulator(&mut self, count: usize) -> Result<Group> {
        let text = self.next()?;
        let is_allowed =
            |dwords: &Group| dwords[0].constant().is_some_and(is_inline) && self.op.takes_constant_accumulator();
        self.constant(text, Kind::Float, 1).filter(is_allowed).map_or_else(|| self.registers_in(text, count), Ok)
    }

    /// The sixteen bits that a scalar instruction holds.
    pub(super) fn immediate(&mut self) -> Result<i32> {
        let text = self.next()?;
        let number = symbols::immediate(text, self.subtarget.generation(), self.placeholders);
        let number = number.filter(|number| (-0x8000..=0xFFFF).contains(number));
        number.map(|number| number as i32 & 0xFFFF).ok_or_else(|| error!("`{text}` is not a number of 16 bits"))
    }

    /// What a floating-point constant becomes. Where the kind does not tell, the end of the instruction's name does. What
    /// an integer of 16 bits would make of one differs between processors.
    fn float_format(&self, kind: Kind, count: usize) -> Option<FloatKind> {
        let is_untyped = matches!(kind, Kind::Bits16 | Kind::PackedBits | Kind::Scalar | Kind::Literal);
        let name = self.op.newest_name();
        Some(match kind {
            Kind::Half | Kind::PackedHalves => FloatKind::Half,
            _ if is_untyped && name.ends_with("_bf16") => FloatKind::BFloat,
            Kind::Bits16 => return None,
            _ if is_untyped && name.ends_with("_f16") => FloatKind::Half,
            Kind::PackedFloats => FloatKind::Single,
            _ if count == 2 => FloatKind::Double,
            _ => FloatKind::Single,
        })
    }

    fn constant(&self, text: &str, kind: Kind, count: usize) -> Option<Group> {
        let bits = match (self.integer(text), kind) {
            // A number that is not inline is the upper half of a double.
            (Some(number @ 65..=0xFFFF_FFFF), Kind::Double) => (number as u64) << 32,
            (Some(number), _) => Some(number as u64).filter(|_| count == 2 || (-1 << 31..1 << 32).contains(&number))?,
            (None, _) => {
                let format = self.float_format(kind, count)?;
                fold::convert_float(FloatKind::Double, format, text.parse::<f64>().ok()?.to_bits().into()) as u64
            }
        };
        Some([bits as u32, (bits >> 32) as u32][..count].iter().map(|&dword| dword.into()).collect())
    }

    /// An operand of an ALU instruction, whose modifiers are recorded.
    pub(super) fn source(&mut self, kind: Kind, index: usize) -> Result<Group> {
        let written = self.next()?;
        let count = kind.dwords(self.subtarget.mask_dwords());
        if let Some(constant) = self.constant(written, kind, count) {
            return Ok(constant);
        }
        let within = |text: &'a str, open: &str, close: char| text.strip_prefix(open)?.strip_suffix(close);
        let extended = within(written, "sext(", ')').filter(|_| !matches!(kind, Kind::Half | Kind::Double));
        if let (Some(_), Form::Sdwa(sdwa, _)) = (extended, &mut self.mods.form) {
            sdwa.sign_extends |= 1 << index;
        }
        let negated = written.strip_prefix('-').or_else(|| within(written, "neg(", ')'));
        let text = negated.or(extended).unwrap_or(written);
        let magnitude = within(text, "|", '|').or_else(|| within(text, "abs(", ')'));
        let text = magnitude.unwrap_or(text);
        let upper = self.upper_half(text, kind);
        let Some(dwords) = self.constant(text, kind, count).or_else(|| self.exactly(upper.unwrap_or(text), count))
        else {
            bail!("`{written}` is not a constant or {count} registers");
        };
        let is_float = match kind {
            Kind::Bits16 | Kind::Scalar => {
                self.op.has(Traits::TRANSCENDENTAL) || self.op.newest_name().ends_with("_bf16")
            }
            _ => matches!(kind, Kind::Half | Kind::Float | Kind::Double),
        };
        let takes_modifiers = is_float
            && self.op.unit() == Unit::Vector
            && (self.op.format() != Format::Vop3p || self.op.has(Traits::MIXED))
            && (magnitude.is_none() || self.op.result_kinds().len() == 1);
        ensure!(takes_modifiers || negated.or(magnitude).is_none(), "`{written}` cannot have a modifier");
        self.mods.neg |= u8::from(negated.is_some()) << index;
        self.mods.abs |= u8::from(magnitude.is_some()) << index;
        self.mods.high |= u8::from(upper.is_some()) << index;
        Ok(dwords)
    }
}
