//! Debug types, variables and expressions, and the records that say where a variable is.

use warpsmith_ir::{
    ConstKind, Entity, EntityFlags, EntityKind, Field, FieldValue, Intrinsic, MdNode, Op, Result, Type, Value,
};

use super::Reader;
use super::codes::{function, signed};
use super::stream::Fields;
use crate::entities::{Slot, Syntax, layout, syntax};

impl Reader<'_> {
    pub(super) fn build_entity(&mut self, kind: EntityKind, mut fields: Fields) -> Result<MdNode> {
        let header = fields.next()?;
        let mut entity = Entity::new(kind, header & 1 == 1);
        match kind {
            EntityKind::Subrange => self.read_bounds(&mut entity, header >> 1, fields)?,
            EntityKind::Enumerator => self.read_enumerator(&mut entity, header, fields)?,
            _ => {
                let layout = layout(kind);
                for (&slot, &number) in layout.slots.iter().zip(fields.0) {
                    if let Slot::Holds(field) = slot
                        && let Some(value) = self.field_value(field, number, header & layout.sizes_are_nodes != 0)?
                    {
                        entity.set(field, value);
                    }
                }
            }
        }
        Ok(MdNode::Entity(Box::new(entity)))
    }

    fn field_value(&mut self, field: Field, number: u64, sizes_are_nodes: bool) -> Result<Option<FieldValue>> {
        Ok(match (field, syntax(field)) {
            (Field::Size | Field::Offset, _) if sizes_are_nodes => self.constant_node(number)?.map(FieldValue::Number),
            (Field::AddressSpace, _) => number.checked_sub(1).map(FieldValue::Number),
            (_, Syntax::Flags) => Some(FieldValue::Number(number & EntityFlags::all().bits())),
            (_, Syntax::Text) => Some(FieldValue::Text(self.string(number)?)),
            (_, Syntax::Node) => self.optional_node(number)?.map(FieldValue::Node),
            _ => Some(FieldValue::Number(number)),
        })
    }

    /// The count became a node in version 1, and the lower bound in version 2.
    fn read_bounds(&mut self, subrange: &mut Entity, version: u64, mut fields: Fields) -> Result<()> {
        let [count, lower] = fields.array()?;
        let count = if version >= 1 { self.constant_node(count)? } else { Some(count) };
        let lower = if version >= 2 { self.constant_node(lower)? } else { Some(unrotated(lower)) };
        subrange.set(Field::Count, FieldValue::Number(count.unwrap_or(u64::MAX)));
        subrange.set(Field::LowerBound, FieldValue::Number(lower.unwrap_or(0)));
        Ok(())
    }

    fn read_enumerator(&mut self, enumerator: &mut Entity, header: u64, mut fields: Fields) -> Result<()> {
        const IS_UNSIGNED: u64 = 2;
        const HAS_WIDTH: u64 = 4;
        let [first, name] = fields.array()?;
        let is_unsigned = header & IS_UNSIGNED != 0;
        let value = match (header & HAS_WIDTH != 0, first) {
            (false, value) => unrotated(value),
            (true, bits @ 1..64) if !is_unsigned => (signed(fields.or_zero()) << (64 - bits) >> (64 - bits)) as u64,
            (true, _) => signed(fields.or_zero()) as u64,
        };
        enumerator.set(Field::Name, FieldValue::Text(self.string(name)?));
        enumerator.set(Field::Value, FieldValue::Number(value));
        enumerator.set(Field::IsUnsigned, FieldValue::Number(is_unsigned.into()));
        Ok(())
    }

    /// The integer that an optional node holds.
    fn constant_node(&mut self, field: u64) -> Result<Option<u64>> {
        let Some([_, number]) = field.checked_sub(1).and_then(|node| self.metadata.wrapped_value(node)) else {
            return Ok(None);
        };
        let module = &mut self.upgrader.module;
        let constant = self.terms.constant(number as u32, module)?;
        Ok(match module.constants[constant].kind {
            ConstKind::Scalar(bits) => Some(bits),
            _ => None,
        })
    }

    /// Such a record follows the instruction that it stands before.
    pub(super) fn debug_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let id = match code {
            function::DEBUG_DECLARE => Intrinsic::DebugDeclare,
            function::DEBUG_VALUE | function::DEBUG_SIMPLE_VALUE => Intrinsic::DebugValue,
            _ => return Ok(()),
        };
        let [location, variable, expression] = fields.array()?;
        let operand = match code {
            function::DEBUG_SIMPLE_VALUE => self.typed_operand(&mut fields)?,
            _ => self.described_operand(fields.next()?)?,
        };
        let operands = [operand, self.metadata_operand(variable)?, self.metadata_operand(expression)?];
        let location = self.node(location)?;
        self.body.describe_variable_earlier(id, operands, location);
        Ok(())
    }

    /// What a debug record describes: a value, or a node if it has none or several.
    pub(super) fn described_operand(&mut self, node: u64) -> Result<Value> {
        self.load_metadata()?;
        match self.metadata.wrapped_value(node) {
            Some([ty, number]) => self.ty(ty).and_then(|ty| self.value(number as u32, ty)),
            None => self.metadata_operand(node),
        }
    }

    pub(super) fn metadata_operand(&mut self, node: u64) -> Result<Value> {
        let md = self.node(node)?;
        Ok(self.body.function.leaf(Type::METADATA, Op::Metadata(md)))
    }
}

/// Metadata has its own way to put the sign in the lowest bit.
fn unrotated(field: u64) -> u64 {
    if field & 1 == 1 { !(field >> 1) } else { field >> 1 }
}
