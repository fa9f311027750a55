//! Literals and constant expressions, which have C's operators and 64-bit values.

use super::MAX_NESTING;
use super::lexer::{Lexer, Token};
use crate::bits::low_mask;
use crate::float::{Format, Rounding};
use crate::ptx::types::{Kind, Type};
use crate::ptx::{Parsed, WARP_SIZE};

#[derive(Clone, Copy, Debug)]
pub(in crate::ptx) enum Constant {
    Integer {
        bits: u64,
        is_unsigned: bool,
    },
    /// A `0f` literal, which keeps its exact bits.
    Single(u32),
    Double(f64),
}

impl Constant {
    fn signed(bits: u64) -> Constant {
        Constant::Integer { bits, is_unsigned: false }
    }

    /// The bits of this constant as a value of type `ty`.
    pub fn encode(self, ty: Type) -> Parsed<u64> {
        let is_plain_float = matches!(ty.format(), Some(Format::F32 | Format::F64)) && !ty.is_pair;
        match (self, ty.kind) {
            (Constant::Integer { bits, .. }, Kind::Predicate) => Ok((bits != 0).into()),
            (Constant::Integer { bits, .. }, _) if !is_plain_float => Ok(bits & low_mask(ty.bits)),
            (Constant::Single(bits), Kind::Bits | Kind::Float(Format::F32)) if ty.bits == 32 => Ok(bits.into()),
            (Constant::Double(value), Kind::Bits | Kind::Float(Format::F64)) if ty.bits == 64 => Ok(value.to_bits()),
            (Constant::Single(bits), Kind::Float(Format::F64)) => Ok(f64::from(f32::from_bits(bits)).to_bits()),
            (Constant::Double(value), Kind::Float(format)) if !ty.is_pair => {
                Ok(format.round(value, Rounding::NearestEven))
            }
            (Constant::Integer { .. }, _) => Err(format!("an integer constant cannot have type {ty}")),
            _ => Err(format!("this floating-point constant cannot have type {ty}")),
        }
    }

    fn integer(self) -> Parsed<u64> {
        if let Constant::Integer { bits, .. } = self { Ok(bits) } else { Err("expected an integer".into()) }
    }
}

/// From the loosest to the tightest.
const PRECEDENCE: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

impl Lexer<'_> {
    pub fn constant(&mut self) -> Parsed<Constant> {
        self.conditional(0)
    }

    pub fn integer(&mut self) -> Parsed<u64> {
        self.constant()?.integer()
    }

    /// An integer with no operators, for where `>` closes a bracket.
    pub fn plain_integer(&mut self) -> Parsed<u64> {
        self.unary(0)?.integer()
    }

    /// The `+ 4` or `- 4` that may follow a name.
    pub fn offset(&mut self) -> Parsed<u64> {
        if matches!(self.peek(), Token::Mark("+" | "-")) { self.integer() } else { Ok(0) }
    }

    fn conditional(&mut self, depth: usize) -> Parsed<Constant> {
        let condition = self.binary(0, depth)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let if_true = self.conditional(depth + 1)?;
        self.expect(":")?;
        let if_false = self.conditional(depth + 1)?;
        Ok(if condition.integer()? != 0 { if_true } else { if_false })
    }

    fn binary(&mut self, least_level: usize, depth: usize) -> Parsed<Constant> {
        let mut left = self.unary(depth)?;
        while let Token::Mark(operator) = self.peek()
            && let Some(level) = (least_level..PRECEDENCE.len()).find(|&level| PRECEDENCE[level].contains(&operator))
        {
            self.take();
            left = apply(operator, left, self.binary(level + 1, depth + 1)?)?;
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Parsed<Constant> {
        if depth > MAX_NESTING {
            return Err("the expression is nested too deeply".into());
        }
        if !matches!(self.peek(), Token::Number(_) | Token::Name("WARP_SZ") | Token::Mark("(" | "+" | "-" | "!" | "~"))
        {
            return self.expected("a constant");
        }
        Ok(match self.take() {
            Token::Number(text) => literal(text).ok_or_else(|| format!("`{text}` is not a valid number"))?,
            Token::Mark("(") => {
                let cast = ["s64", "u64"].into_iter().find(|name| self.eat_dotted(name));
                let inner = if cast.is_none() { Some(self.conditional(depth + 1)?) } else { None };
                self.expect(")")?;
                match inner {
                    Some(inner) => inner,
                    None => {
                        Constant::Integer { bits: self.unary(depth + 1)?.integer()?, is_unsigned: cast == Some("u64") }
                    }
                }
            }
            Token::Mark("+") => self.unary(depth + 1)?,
            Token::Mark("-") => match self.unary(depth + 1)? {
                Constant::Integer { bits, is_unsigned } => Constant::Integer { bits: bits.wrapping_neg(), is_unsigned },
                Constant::Single(bits) => Constant::Single(bits ^ 1 << 31),
                Constant::Double(value) => Constant::Double(-value),
            },
            Token::Mark("!") => Constant::signed((self.unary(depth + 1)?.integer()? == 0).into()),
            Token::Mark("~") => Constant::Integer { bits: !self.unary(depth + 1)?.integer()?, is_unsigned: true },
            _ => Constant::signed(WARP_SIZE as u64),
        })
    }
}

fn literal(text: &str) -> Option<Constant> {
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'f' | b'F', ..] if text.len() == 10 => {
            return u32::from_str_radix(&text[2..], 16).ok().map(Constant::Single);
        }
        [b'0', b'd' | b'D', ..] if text.len() == 18 => {
            return u64::from_str_radix(&text[2..], 16).ok().map(|bits| Constant::Double(f64::from_bits(bits)));
        }
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        _ if text.contains(['.', 'e', 'E']) => return text.parse().ok().map(Constant::Double),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    let bits = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()?;
    Some(Constant::Integer { bits, is_unsigned: digits.ends_with('U') || bits > i64::MAX as u64 })
}

fn apply(operator: &str, left: Constant, right: Constant) -> Parsed<Constant> {
    use Constant::{Double, Integer};
    let unfit = || format!("`{operator}` does not apply to these operands");
    let (a, b, a_is_unsigned, is_unsigned) = match (left, right) {
        (Integer { bits: a, is_unsigned }, Integer { bits: b, is_unsigned: other }) => {
            (a, b, is_unsigned, is_unsigned || other)
        }
        (Double(a), Double(b)) => {
            return match operator {
                "+" => Ok(Double(a + b)),
                "-" => Ok(Double(a - b)),
                "*" => Ok(Double(a * b)),
                "/" => Ok(Double(a / b)),
                _ => compare(operator, a, b).ok_or_else(unfit),
            };
        }
        _ => return Err(unfit()),
    };
    let number = |bits: u64| if is_unsigned { i128::from(bits) } else { i128::from(bits as i64) };
    let bits = match operator {
        "/" | "%" if b == 0 => return Err("division by zero in a constant".into()),
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => (number(a) / number(b)) as u64,
        "%" => a % b,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "<<" => a.unbounded_shl(b as u32),
        ">>" if a_is_unsigned => a.unbounded_shr(b as u32),
        ">>" => (a as i64).unbounded_shr(b as u32) as u64,
        "&&" => return Ok(Constant::signed((a != 0 && b != 0).into())),
        "||" => return Ok(Constant::signed((a != 0 || b != 0).into())),
        _ => return compare(operator, number(a), number(b)).ok_or_else(unfit),
    };
    Ok(Integer { bits, is_unsigned })
}

fn compare<T: PartialOrd>(operator: &str, a: T, b: T) -> Option<Constant> {
    let holds = match operator {
        "==" => a == b,
        "!=" => a != b,
        "<" => a < b,
        ">" => a > b,
        "<=" => a <= b,
        ">=" => a >= b,
        _ => return None,
    };
    Some(Constant::signed(holds.into()))
}
