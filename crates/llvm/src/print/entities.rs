//! Debug types, variables and expressions, and the records that say where a variable is.

use warpsmith_ir::{Entity, EntityFlags, Expression, Field, FieldValue, Intrinsic, VariableRecord};

use super::Printer;
use super::names::{Locals, Quoted};
use crate::entities::{FLAG_WORDS, Syntax, encode_expression, layout, syntax, word_of};
use crate::export;

impl Printer<'_> {
    pub(super) fn entity(&mut self, entity: &Entity) {
        self.word_if(entity.distinct, "distinct");
        put!(self, "!{}(", entity.kind);
        let is_printed = |field: &Field| entity.get(*field).is_some() || layout(entity.kind).required == Some(*field);
        self.separated(Field::ALL.iter().copied().filter(is_printed), |printer, field| {
            put!(printer, "{field}: ");
            let absent = if field == Field::Expression { "!DIExpression()" } else { "null" };
            match entity.get(field) {
                None => printer.text(absent),
                Some(FieldValue::Text(text)) => put!(printer, "{}", Quoted(text.as_bytes())),
                Some(&FieldValue::Node(md)) if export::lists_entities(field) => printer.entity_list(md),
                Some(&FieldValue::Node(md)) => printer.metadata_item(md, absent),
                Some(&FieldValue::Number(number))
                    if entity.get(Field::IsUnsigned).is_some() && field == Field::Value =>
                {
                    put!(printer, "{number}");
                }
                Some(&FieldValue::Number(number)) => printer.entity_number(syntax(field), number),
            }
        });
        self.text(")");
    }

    fn entity_number(&mut self, syntax: Syntax, number: u64) {
        match syntax {
            Syntax::Signed => put!(self, "{}", number.cast_signed()),
            Syntax::Boolean => put!(self, "{}", number != 0),
            Syntax::Tag | Syntax::Encoding if let Some(word) = word_of(syntax, number) => self.text(word),
            Syntax::Flags => {
                let flags = EntityFlags::from_bits_truncate(number);
                let words = FLAG_WORDS.iter().filter(|(_, flag)| flags.contains(*flag)).map(|(word, _)| *word);
                self.text(&Vec::from_iter(words).join(" | "));
            }
            _ => put!(self, "{number}"),
        }
    }

    pub(super) fn expression(&mut self, expression: &Expression) {
        self.text("!DIExpression(");
        self.separated(encode_expression(expression), |printer, (operation, operands)| {
            printer.text(operation.word);
            for operand in &operands {
                put!(printer, ", {operand}");
            }
        });
        self.text(")");
    }

    pub(super) fn debug_record(&mut self, locals: &Locals, record: VariableRecord) {
        self.text(if record.kind == Intrinsic::DebugDeclare { "    #dbg_declare(" } else { "    #dbg_value(" });
        self.typed_operand(locals, record.operand);
        for md in [record.variable, record.expression, self.first_equal(record.location)] {
            self.text(", ");
            self.metadata_item(md, "!{}");
        }
        self.text(")\n");
    }
}
