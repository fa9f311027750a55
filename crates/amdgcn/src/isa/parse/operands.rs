//! Registers, placeholders and constants.

use warpsmith_ir::{FloatKind, Result, bail, ensure, error, fold};

use super::expression::{Group, evaluate, placeholder};
use super::{Parser, symbols};
use crate::isa::forms::constant_of;
use crate::isa::{Form, Format, HIGH_RESULT, Kind, Physical, Traits, Unit};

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
                let (file, range) = name.split_at_checked(1)?;
                let is_number = range.bytes().all(|byte| byte.is_ascii_digit());
                let range = if is_number { range } else { range.strip_prefix('[')?.strip_suffix(']')? };
                let (low, high) = range.split_once(':').unwrap_or((range, range));
                let low = u8::try_from(evaluate(low, &[])?).ok()?;
                let high = u8::try_from(evaluate(high, &[])?).ok()?;
                let base = match file {
                    "s" if u16::from(high) < Self::FLAT_SCRATCH.0 => Self(0),
                    "v" => Self::vgpr(0),
                    "a" => Self::agpr(0),
                    _ => return None,
                };
                (base.plus(low.into()), u32::from(high.checked_sub(low)?) + 1)
            }
        };
        Some((0..count).map(|index| first.plus(index).into()).collect())
    }
}

impl<'a> Parser<'a> {
    pub(super) fn next(&mut self) -> Result<&'a str> {
        self.operands.next().ok_or_else(|| error!("it has too few operands"))
    }

    /// `None` if the text is neither registers nor a placeholder.
    fn words(&self, text: &str) -> Option<Group> {
        placeholder(text, self.placeholders).or_else(|| Physical::named(text))
    }

    pub(super) fn registers(&mut self, count: usize) -> Result<Group> {
        let text = self.next()?;
        self.registers_in(text, count)
    }

    /// That of an ALU instruction.
    pub(super) fn result(&mut self, kind: Kind) -> Result<Group> {
        let text = self.next()?;
        let upper = self.upper_half(text, kind);
        self.mods.high |= if upper.is_some() { HIGH_RESULT } else { 0 };
        self.registers_in(upper.unwrap_or(text), kind.words(self.subtarget.mask_words()))
    }

    /// The register, if the text names its upper half.
    fn upper_half(&self, text: &'a str, kind: Kind) -> Option<&'a str> {
        text.strip_suffix(".h").filter(|_| kind.is_16_bit() && self.op.picks_halves(self.subtarget))
    }

    fn registers_in(&self, text: &str, count: usize) -> Result<Group> {
        let words = self.words(text.strip_suffix(".l").unwrap_or(text));
        let words = words.filter(|words| words.len() == count && constant_of(words).is_none());
        words.ok_or_else(|| error!("`{text}` is not {count} registers"))
    }

    /// Any number of registers, or `off`.
    pub(super) fn address(&mut self) -> Result<Group> {
        match self.next()? {
            "off" => Ok(Group::new()),
            text => self
                .words(text)
                .filter(|words| constant_of(words).is_none())
                .ok_or_else(|| error!("`{text}` is no address")),
        }
    }

    fn integer(&self, text: &str) -> Option<i64> {
        evaluate(text, self.placeholders)
    }

    /// The sixteen bits that a scalar instruction holds.
    pub(super) fn immediate(&mut self) -> Result<i32> {
        let text = self.next()?;
        let number = symbols::immediate(text, self.subtarget.generation(), self.placeholders);
        let number = number.filter(|number| (-0x8000..=0xFFFF).contains(number));
        number.map(|number| number as i32 & 0xFFFF).ok_or_else(|| error!("`{text}` is not a number of 16 bits"))
    }

    fn constant(&self, text: &str, kind: Kind, count: usize) -> Option<Group> {
        let bits = match (self.integer(text), kind) {
            // A number that is not inline is the upper half of a double.
            (Some(number @ 65..=0xFFFF_FFFF), Kind::Double) => (number as u64) << 32,
            (Some(number), _) => Some(number as u64).filter(|_| count == 2 || (-1 << 31..1 << 32).contains(&number))?,
            (None, _) => {
                let format = match kind {
                    Kind::Half | Kind::PackedHalves => FloatKind::Half,
                    _ if count == 2 => FloatKind::Double,
                    _ => FloatKind::Single,
                };
                fold::convert_float(FloatKind::Double, format, text.parse::<f64>().ok()?.to_bits().into()) as u64
            }
        };
        Some([bits as u32, (bits >> 32) as u32][..count].iter().map(|&word| word.into()).collect())
    }

    /// An operand of an ALU instruction, whose modifiers are recorded.
    pub(super) fn source(&mut self, kind: Kind, index: usize) -> Result<Group> {
        let written = self.next()?;
        let count = kind.words(self.subtarget.mask_words());
        if let Some(constant) = self.constant(written, kind, count) {
            return Ok(constant);
        }
        let within = |text: &'a str, open: &str, close: char| text.strip_prefix(open)?.strip_suffix(close);
        if let (Some(inner), Form::Sdwa(sdwa), Kind::Bits32 | Kind::Bits16) =
            (within(written, "sext(", ')'), &mut self.mods.form, kind)
        {
            sdwa.sign_extends |= 1 << index;
            return self.registers_in(inner, count);
        }
        let negated = written.strip_prefix('-').or_else(|| within(written, "neg(", ')'));
        let text = negated.unwrap_or(written);
        let magnitude = within(text, "|", '|').or_else(|| within(text, "abs(", ')'));
        let text = magnitude.unwrap_or(text);
        let upper = self.upper_half(text, kind);
        let Some(words) =
            self.words(upper.or(text.strip_suffix(".l")).unwrap_or(text)).filter(|words| words.len() == count)
        else {
            bail!("`{written}` is not a constant or {count} registers");
        };
        let takes_modifiers = matches!(kind, Kind::Half | Kind::Float | Kind::Double)
            && self.op.unit() == Unit::Vector
            && (self.op.format() != Format::Vop3p || self.op.has(Traits::MIXED))
            && !self.op.operand_kinds().contains(&Kind::Literal)
            && (magnitude.is_none() || self.op.result_kinds().len() == 1);
        ensure!(takes_modifiers || negated.or(magnitude).is_none(), "`{written}` cannot have a modifier");
        self.mods.neg |= u8::from(negated.is_some()) << index;
        self.mods.abs |= u8::from(magnitude.is_some()) << index;
        self.mods.high |= u8::from(upper.is_some()) << index;
        Ok(words)
    }
}
