//! The syntax of operands, before any name is looked up.

use super::constant::Constant;
use super::lexer::{Lexer, Token};
use crate::ptx::Parsed;

#[derive(Clone, Debug)]
pub(in crate::ptx) enum Operand<'a> {
    /// `%r1`, `%tid.x`, `table+4`, or the sink `_`.
    Name {
        name: &'a str,
        component: Option<&'a str>,
        offset: u64,
    },
    /// `!%p`.
    Not(&'a str),
    Constant(Constant),
    /// `[base+offset]`.
    Address {
        base: Option<&'a str>,
        offset: u64,
    },
    /// `[map, {coordinates}]`, as an address and a vector.
    Tensor(Box<[Operand<'a>; 2]>),
    /// `{a, b}`.
    Vector(Vec<Operand<'a>>),
    /// `a|b`.
    Pair(Box<[Operand<'a>; 2]>),
    /// The `(a, b)` of a call.
    List(Vec<Operand<'a>>),
}

impl<'a> Operand<'a> {
    pub fn named(name: &'a str) -> Self {
        Operand::Name { name, component: None, offset: 0 }
    }

    pub fn plain_name(&self) -> Option<&'a str> {
        if let Operand::Name { name, component: None, offset: 0 } = *self { Some(name) } else { None }
    }
}

impl<'a> Lexer<'a> {
    /// The operands of an instruction, and its semicolon.
    pub fn operands(&mut self, is_call: bool) -> Parsed<Vec<Operand<'a>>> {
        self.closed_by(";", |lexer| lexer.operand(is_call))
    }

    fn closed_by(
        &mut self,
        close: &str,
        item: impl FnMut(&mut Self) -> Parsed<Operand<'a>>,
    ) -> Parsed<Vec<Operand<'a>>> {
        let items = if self.peek() == Token::Mark(close) { Vec::new() } else { self.separated(item)? };
        self.expect(close)?;
        Ok(items)
    }

    fn operand(&mut self, is_call: bool) -> Parsed<Operand<'a>> {
        if is_call && self.eat("(") {
            return self.closed_by(")", Self::scalar).map(Operand::List);
        }
        if self.eat("{") {
            return self.closed_by("}", Self::scalar).map(Operand::Vector);
        }
        if self.eat("[") {
            let address = match self.peek() {
                Token::Name(_) => Operand::Address { base: Some(self.name()?), offset: self.offset()? },
                _ => Operand::Address { base: None, offset: self.integer()? },
            };
            if self.eat(",") {
                self.expect("{")?;
                let coordinates = Operand::Vector(self.closed_by("}", Self::scalar)?);
                return self.expect("]").map(|()| Operand::Tensor(Box::new([address, coordinates])));
            }
            return self.expect("]").map(|()| address);
        }
        let first = self.scalar()?;
        Ok(if self.eat("|") { Operand::Pair(Box::new([first, self.scalar()?])) } else { first })
    }

    fn scalar(&mut self) -> Parsed<Operand<'a>> {
        let mut ahead = self.clone();
        match (ahead.take(), ahead.peek()) {
            (Token::Name(name), _) if name != "WARP_SZ" => {
                *self = ahead;
                Ok(Operand::Name { name, component: self.take_dotted(), offset: self.offset()? })
            }
            (Token::Mark("!"), Token::Name(_)) => {
                *self = ahead;
                self.name().map(Operand::Not)
            }
            _ => self.constant().map(Operand::Constant),
        }
    }
}
