//! Constants, parsed into terms.

use warpsmith_ir::{
    Aggregate, BinaryOp, CastOp, Const, Error, FloatPredicate, IntPredicate, Result, Type, TypeKind, Value, ensure,
    limits,
};

use super::Parser;
use super::cursor::lossy;
use crate::spelling::{ADDRESS_FLAGS, binary_flags};
use crate::upgrade::{Operator, TermId, TermKind, unsupported};

impl Parser<'_> {
    /// A constant of this type, for an initializer or for metadata. An alias's target may come without a type.
    pub(super) fn constant(&mut self, ty: Option<Type>) -> Result<Const> {
        let offset = self.text.offset();
        let term = match ty {
            Some(ty) => self.term(ty)?,
            None => self.expression(None)?,
        };
        let constant = self.terms.constant(term, &mut self.upgrader.module);
        self.terms.truncate(0);
        constant.map_err(|error| error.at_offset(offset))
    }

    /// A constant of this type, as an operand.
    pub(super) fn constant_operand(&mut self, ty: Type) -> Result<Value> {
        if ty.is_int()
            && let Some(number) = self.text.eat_small_integer()
        {
            return Ok(self.body.function.signed_constant(ty, number));
        }
        let offset = self.text.offset();
        let term = self.term(ty)?;
        let value = self.terms.value(term, &self.upgrader.module.types, &mut self.body);
        self.terms.truncate(0);
        value.map_err(|error| error.at_offset(offset))
    }

    fn typed_term(&mut self) -> Result<TermId> {
        let ty = self.ty()?;
        self.nested("constants", limits::NESTING - 1, |parser| parser.term(ty))
    }

    fn term(&mut self, ty: Type) -> Result<TermId> {
        let kind = match self.text.peek() {
            b'[' | b'{' | b'<' => self.aggregate(ty)?,
            b's' if self.text.eat_word("splat") => TermKind::Splat(self.parenthesized(Self::typed_term)?),
            _ => match self.leaf(ty)? {
                Some(kind) => kind,
                None => return self.expression(Some(ty)),
            },
        };
        Ok(self.terms.push(ty, kind))
    }

    fn aggregate(&mut self, ty: Type) -> Result<TermKind> {
        let expected = match ty.kind() {
            TypeKind::Vector(..) => "<>",
            TypeKind::Aggregate => match self.upgrader.module.types.aggregate(ty) {
                Aggregate::Array { .. } => "[]",
                Aggregate::Struct { packed: false, .. } => "{}",
                Aggregate::Struct { packed: true, .. } => "<{}>",
            },
            _ => return Err(self.not_a_constant(ty)),
        };
        let (open, close) = expected.as_bytes().split_at(expected.len() / 2);
        for &bracket in open {
            self.text.expect(bracket)?;
        }
        let mut members = Vec::new();
        self.list(close[0], |parser| parser.typed_term().map(|member| members.push(member)))?;
        for &bracket in &close[1..] {
            self.text.expect(bracket)?;
        }
        Ok(TermKind::Aggregate(members.into()))
    }

    /// A constant without parts, or `None` before the word that begins an expression.
    #[inline(never)]
    fn leaf(&mut self, ty: Type) -> Result<Option<TermKind>> {
        let word = self.text.peek_word();
        let kind = match word {
            b"poison" => TermKind::Poison,
            b"undef" => TermKind::Undef,
            b"zeroinitializer" => TermKind::Zero,
            b"null" if ty.is_pointer() => TermKind::Zero,
            b"none" if ty == Type::TOKEN => TermKind::Zero,
            b"true" | b"false" if ty == Type::I1 => TermKind::Scalar((word == b"true").into()),
            b"c" if self.text.peek_at(1) == b'"' => {
                self.text.advance(1);
                ensure!(
                    self.upgrader.module.types.member(ty, 0).is_none_or(|element| element == Type::I8),
                    "a string must be an array of i8"
                );
                return Ok(Some(TermKind::Data(self.text.string()?.into())));
            }
            b"dso_local_equivalent" | b"no_cfi" | [] if ty.is_pointer() => {
                self.text.advance(word.len());
                return match self.text.peek() {
                    b'@' => Ok(Some(TermKind::Symbol(self.symbol_use(ty)?))),
                    _ => Err(self.not_a_constant(ty)),
                };
            }
            [b'f' | b'u' | b's', b'0', b'x', ..] | [b'0'..=b'9' | b'-', ..] | [] => {
                return match ty.kind() {
                    TypeKind::Int(_) => self.text.integer(ty).map(Some),
                    TypeKind::Float(kind) => self.text.float(kind).map(Some),
                    _ => Err(self.not_a_constant(ty)),
                };
            }
            _ => return Ok(None),
        };
        self.text.advance(word.len());
        Ok(Some(kind))
    }

    fn expression(&mut self, written: Option<Type>) -> Result<TermId> {
        let offset = self.text.offset();
        let operator = self.operator(written)?;
        let mut operands = Vec::new();
        let mut ty = written;
        self.list(b')', |parser| {
            parser.text.eat_word("inrange");
            operands.push(parser.typed_term()?);
            if let Operator::Cast(_) = operator {
                parser.text.expect_word("to")?;
                ty = Some(parser.ty()?);
            }
            Ok(())
        })?;
        let Some(&first) = operands.first() else { return Err(self.text.from(offset).expected("operands")) };
        let ty = ty.unwrap_or(self.terms.ty(first));
        match written {
            Some(written) if written != ty => Err(self.mismatch("this expression", ty, written, offset)),
            _ => Ok(self.terms.push(ty, TermKind::Expression(operator, operands.into()))),
        }
    }

    /// All of an expression that comes before its operands.
    #[inline(never)]
    fn operator(&mut self, written: Option<Type>) -> Result<Operator> {
        let start = self.text;
        let operator = match &*lossy(self.text.word()) {
            "getelementptr" => {
                let flags = self.flags(ADDRESS_FLAGS);
                if self.text.eat_word("inrange") {
                    self.text.skip_item()?;
                }
                self.text.expect(b'(')?;
                let source = self.ty()?;
                self.text.expect(b',')?;
                return Ok(Operator::Address { source, flags });
            }
            "ptrtoaddr" => Operator::Cast(CastOp::PtrToInt),
            "fneg" => Operator::FNeg,
            "icmp" => Operator::ICmp(self.text.keyword("a predicate", IntPredicate::from_name)?),
            "fcmp" => Operator::FCmp(self.text.keyword("a predicate", FloatPredicate::from_name)?),
            "select" => Operator::Select,
            "extractelement" => Operator::ExtractElement,
            "insertelement" => Operator::InsertElement,
            "shufflevector" => Operator::Shuffle,
            word @ ("blockaddress" | "ptrauth") => return Err(unsupported(word).at_offset(start.offset())),
            word if let Some(op) = CastOp::from_name(word) => Operator::Cast(op),
            word if let Some(op) = BinaryOp::from_name(word) => Operator::Binary(op, self.flags(binary_flags(op))),
            _ => {
                self.text = start;
                return Err(self.not_a_constant(written.unwrap_or(Type::PTR)));
            }
        };
        self.text.expect(b'(')?;
        Ok(operator)
    }

    #[cold]
    #[inline(never)]
    fn not_a_constant(&self, ty: Type) -> Error {
        self.text.expected(&format!("a value of type {}", self.upgrader.module.types.display(ty)))
    }
}
