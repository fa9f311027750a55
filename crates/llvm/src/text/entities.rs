//! Debug types, variables and expressions. The fields that are not kept are stepped over.

use warpsmith_ir::{Entity, EntityFlags, EntityKind, Field, FieldValue, Intrinsic, MdNode, Result, Value};

use super::Parser;
use super::cursor::lossy;
use crate::entities::{FLAG_WORDS, OPERATIONS, Syntax, decode_expression, layout, number_of, syntax};
use crate::spelling::meaning;

impl Parser<'_> {
    pub(super) fn entity_node(&mut self, kind: EntityKind, distinct: bool) -> Result<MdNode> {
        let mut entity = Entity::new(kind, distinct);
        match kind {
            EntityKind::BasicType => entity.set(Field::Tag, FieldValue::Number(gimli::DW_TAG_base_type.0.into())),
            EntityKind::Subrange => entity.set(Field::Count, FieldValue::Number(u64::MAX)),
            _ => {}
        }
        self.text.expect(b'(')?;
        self.list(b')', |parser| {
            let name = lossy(parser.text.word());
            parser.text.expect(b':')?;
            if let Some(field) = Field::from_name(&name).filter(|&field| layout(kind).has(field))
                && let Some(value) = parser.field_value(syntax(field))?
            {
                entity.set(field, value);
            }
            parser.skip_field()
        })?;
        Ok(MdNode::Entity(Box::new(entity)))
    }

    /// `None` for `null`, and for a number that is known only when the program runs.
    fn field_value(&mut self, syntax: Syntax) -> Result<Option<FieldValue>> {
        let number = match syntax {
            Syntax::Text => return Ok(Some(FieldValue::Text(self.text.text()?.into()))),
            Syntax::Node => return Ok(self.item()?.map(FieldValue::Node)),
            _ if self.text.peek() == b'!' => None,
            Syntax::Unsigned | Syntax::Signed => integer(self.text.word()),
            Syntax::Boolean => Some((self.text.word() == b"true").into()),
            Syntax::Tag | Syntax::Encoding => {
                let word = self.text.word();
                number_of(syntax, word).or_else(|| integer(word))
            }
            Syntax::Flags => Some(self.entity_flags().bits()),
        };
        Ok(number.map(FieldValue::Number))
    }

    fn entity_flags(&mut self) -> EntityFlags {
        let mut flags = EntityFlags::empty();
        loop {
            let word = self.text.word();
            let by_number = || EntityFlags::from_bits_truncate(integer(word).unwrap_or(0));
            flags |= meaning(&FLAG_WORDS, word).unwrap_or_else(by_number);
            if !self.text.eat(b'|') {
                return flags;
            }
        }
    }

    pub(super) fn expression_node(&mut self) -> Result<MdNode> {
        let mut numbers = Some(Vec::new());
        self.text.expect(b'(')?;
        self.list(b')', |parser| {
            let word = parser.text.word();
            let operation = OPERATIONS.iter().find(|operation| operation.word.as_bytes() == word);
            match (&mut numbers, operation.map(|operation| operation.code).or_else(|| integer(word))) {
                (Some(numbers), Some(number)) => numbers.push(number),
                _ => numbers = None,
            }
            parser.skip_field()
        })?;
        let expression = numbers.as_deref().and_then(decode_expression);
        Ok(expression.map_or(MdNode::Omitted, |expression| MdNode::Expression(Box::new(expression))))
    }

    /// `#dbg_declare(...)` and its kin, after the `#`.
    pub(super) fn debug_record(&mut self) -> Result<()> {
        let id = match self.text.word() {
            b"dbg_declare" if self.upgrader.keeps_variables => Intrinsic::DebugDeclare,
            b"dbg_value" if self.upgrader.keeps_variables => Intrinsic::DebugValue,
            _ => return self.text.skip_item(),
        };
        self.text.expect(b'(')?;
        let operand = self.described_operand()?;
        self.text.expect(b',')?;
        let variable = self.metadata_operand()?;
        self.text.expect(b',')?;
        let expression = self.metadata_operand()?;
        self.text.expect(b',')?;
        let location = self.location_node()?;
        self.text.expect(b')')?;
        self.body.describe_variable(id, [operand, variable, expression]);
        self.body.locate(location);
        Ok(())
    }

    /// What a debug record describes: a value, or a node if it has none or several.
    pub(super) fn described_operand(&mut self) -> Result<Value> {
        if self.text.peek() == b'!' { self.metadata_operand() } else { self.typed_operand() }
    }
}

/// The low 64 bits.
fn integer(word: &[u8]) -> Option<u64> {
    lossy(word).parse::<i128>().ok().map(|number| number as u64)
}
