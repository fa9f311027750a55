//! The entries of types and namespaces. A type gets its entry when it is first named, and its contents later, from a list:
//! types can be recursive, and as deep as the input is long.

use gimli::write::{AttributeValue, Expression as Location};
use gimli::{DwAte, DwTag};
use warpsmith_ir::{Entity, EntityFlags, EntityKind, Field, Md};

use super::{Dwarf, Entry, MOST_DEPTH};

fn tag(entity: &Entity) -> Option<DwTag> {
    match entity.kind {
        EntityKind::BasicType | EntityKind::DerivedType | EntityKind::CompositeType => {
            entity.number(Field::Tag)?.try_into().ok().map(DwTag)
        }
        EntityKind::SubroutineType => Some(gimli::DW_TAG_subroutine_type),
        EntityKind::Namespace => Some(gimli::DW_TAG_namespace),
        _ => None,
    }
}

impl Dwarf<'_> {
    /// The entry that something declared in `scope` goes in. Scopes are followed `levels` deep.
    pub(super) fn enclosing_entry(&mut self, scope: Option<Md>, levels: u32) -> Entry {
        let entry = scope.zip(levels.checked_sub(1)).and_then(|(scope, levels)| self.entry_of(scope, levels));
        entry.unwrap_or(self.root())
    }

    fn entry_of(&mut self, md: Md, levels: u32) -> Option<Entry> {
        let entity = self.module.metadata.entity(md)?;
        let tag = tag(entity)?;
        if let Some(&entry) = self.entries.get(&md) {
            return Some(entry);
        }
        let parent = self.enclosing_entry(entity.node(Field::Scope), levels);
        // A type that is its own scope has its entry by now.
        let entry = self.entries.get(&md).copied();
        Some(entry.unwrap_or_else(|| self.add_type(parent, md, tag)))
    }

    fn add_type(&mut self, parent: Entry, md: Md, tag: DwTag) -> Entry {
        let entry = self.add(parent, tag);
        self.entries.insert(md, entry);
        self.unfilled.push((md, entry));
        entry
    }

    /// Without a type, the attribute is left out, which means `void`.
    pub(super) fn set_type(&mut self, entry: Entry, ty: Option<Md>) {
        if let Some(ty) = ty.and_then(|ty| self.entry_of(ty, MOST_DEPTH)) {
            self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(ty.id));
        }
    }

    /// What types, members and variables have in common.
    pub(super) fn describe(&mut self, entry: Entry, entity: &Entity) {
        for (field, attribute) in
            [(Field::LinkageName, gimli::DW_AT_MIPS_linkage_name), (Field::Name, gimli::DW_AT_name)]
        {
            if let Some(text) = entity.text(field) {
                self.set_text(entry, attribute, text);
            }
        }
        self.set_declaration(entry, entity.node(Field::File), entity.number(Field::Line));
        self.set_type(entry, entity.node(Field::Type).or(entity.node(Field::BaseType)));
        let flags = [
            (EntityFlags::DECLARATION | EntityFlags::STATIC_MEMBER, gimli::DW_AT_declaration),
            (EntityFlags::ARTIFICIAL, gimli::DW_AT_artificial),
            (EntityFlags::VECTOR, gimli::DW_AT_GNU_vector),
            (EntityFlags::ENUM_CLASS, gimli::DW_AT_enum_class),
        ];
        for (_, attribute) in flags.into_iter().filter(|&(flag, _)| entity.has(flag)) {
            self.set(entry, attribute, AttributeValue::Flag(true));
        }
    }

    pub(super) fn fill_types(&mut self) {
        while let Some((md, entry)) = self.unfilled.pop() {
            let entity = self.module.metadata.entity(md).expect("only entities are listed");
            self.describe(entry, entity);
            match entity.kind {
                EntityKind::SubroutineType => self.signature(entry, entity),
                EntityKind::CompositeType => self.elements(entry, entity),
                _ => {}
            }
            let is_record = entity.kind == EntityKind::CompositeType && entity.node(Field::BaseType).is_none();
            let is_complete_record = is_record && !entity.has(EntityFlags::DECLARATION);
            let bits = entity.number(Field::Size).or(is_complete_record.then_some(0));
            if tag(entity) != Some(gimli::DW_TAG_variant_part) {
                self.set_number(entry, gimli::DW_AT_byte_size, bits.map(|bits| bits.div_ceil(8)));
            }
            self.set_number(entry, gimli::DW_AT_address_class, entity.number(Field::AddressSpace));
            if let Some(encoding) = entity.number(Field::Encoding) {
                self.set(entry, gimli::DW_AT_encoding, AttributeValue::Encoding(DwAte(encoding as u8)));
            }
        }
    }

    fn signature(&mut self, entry: Entry, entity: &Entity) {
        let types = entity.node(Field::Types).map_or(&[][..], |list| self.module.metadata.items(list));
        let Some((&result, params)) = types.split_first() else { return };
        self.set_type(entry, result);
        for &param in params {
            let tag =
                if param.is_some() { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_unspecified_parameters };
            let child = self.add(entry, tag);
            self.set_type(child, param);
        }
    }

    fn elements(&mut self, entry: Entry, composite: &Entity) {
        let metadata = &self.module.metadata;
        if let Some(discriminator) = composite.node(Field::Discriminator).and_then(|md| metadata.entity(md)) {
            let member = self.member(entry, discriminator);
            self.set(entry, gimli::DW_AT_discr, AttributeValue::UnitRef(member.id));
        }
        let has_variants = tag(composite) == Some(gimli::DW_TAG_variant_part);
        for (md, element) in metadata.entities(composite.node(Field::Elements)) {
            match element.kind {
                EntityKind::Subrange => self.subrange(entry, element),
                EntityKind::Enumerator => self.enumerator(entry, element),
                EntityKind::DerivedType if has_variants => {
                    let variant = self.add(entry, gimli::DW_TAG_variant);
                    let value = element.node(Field::ExtraData).and_then(|value| self.module.metadata_number(value));
                    self.set_number(variant, gimli::DW_AT_discr_value, value);
                    self.member(variant, element);
                }
                EntityKind::DerivedType => _ = self.member(entry, element),
                _ if let Some(tag) = tag(element).filter(|_| !self.entries.contains_key(&md)) => {
                    self.add_type(entry, md, tag);
                }
                _ => {}
            }
        }
    }

    fn member(&mut self, parent: Entry, member: &Entity) -> Entry {
        let entry = self.add(parent, tag(member).unwrap_or(gimli::DW_TAG_member));
        self.describe(entry, member);
        let bits = member.number(Field::Offset).unwrap_or(0);
        if member.has(EntityFlags::BIT_FIELD) {
            self.set_number(entry, gimli::DW_AT_bit_size, member.number(Field::Size));
            self.set_number(entry, gimli::DW_AT_data_bit_offset, Some(bits));
        } else if !member.has(EntityFlags::STATIC_MEMBER) {
            // DWARF 2 has no plain number for this.
            let mut location = Location::new();
            location.op_plus_uconst(bits / 8);
            self.set(entry, gimli::DW_AT_data_member_location, AttributeValue::Exprloc(location));
        }
        entry
    }

    fn subrange(&mut self, array: Entry, subrange: &Entity) {
        let entry = self.add(array, gimli::DW_TAG_subrange_type);
        let is_known = |count: &u64| count.cast_signed() >= 0;
        self.set_number(entry, gimli::DW_AT_count, subrange.number(Field::Count).filter(is_known));
        if let Some(bound) = subrange.number(Field::LowerBound) {
            self.set(entry, gimli::DW_AT_lower_bound, AttributeValue::Sdata(bound.cast_signed()));
        }
    }

    fn enumerator(&mut self, enumeration: Entry, enumerator: &Entity) {
        let entry = self.add(enumeration, gimli::DW_TAG_enumerator);
        self.describe(entry, enumerator);
        let value = enumerator.number(Field::Value).unwrap_or(0);
        let value = match enumerator.number(Field::IsUnsigned) {
            Some(_) => AttributeValue::Udata(value),
            None => AttributeValue::Sdata(value.cast_signed()),
        };
        self.set(entry, gimli::DW_AT_const_value, value);
    }
}
