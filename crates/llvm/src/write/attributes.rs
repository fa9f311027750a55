//! Attributes: groups that each stand on one function, result or parameter, and lists of groups.

use warpsmith_ir::{Attr, AttrSet, Attributes, MemoryEffects, ModRef, Pointee, sign_extend};

use super::stream::chars;
use super::{Writer, signed};
use crate::bitcode::codes::{attribute, attribute_form, block, marker_name};
use crate::export::Listed;

#[derive(Default)]
pub struct Table {
    /// Each with its place.
    groups: Listed<(u32, AttrSet)>,
    lists: Listed<Vec<u64>>,
}

impl Writer<'_> {
    /// Lists and groups count from 1, and 0 is the empty list.
    pub(super) fn attribute_list(&mut self, attributes: &Attributes) -> u64 {
        let Table { groups, lists } = &mut self.attributes;
        let places = [(attribute::ON_FUNCTION, &attributes.function), (0, &attributes.result)];
        let sets = places.into_iter().chain((1..).zip(&attributes.params)).filter(|(_, set)| !set.is_empty());
        let list: Vec<u64> = sets.map(|(place, set)| groups.number((place, set.clone())) as u64 + 1).collect();
        if list.is_empty() { 0 } else { lists.number(list) as u64 + 1 }
    }

    pub(super) fn attribute_blocks(&mut self) {
        self.block(block::ATTRIBUTE_GROUPS, |writer| {
            for (id, (place, set)) in (1..).zip(writer.attributes.groups.items.clone()) {
                let mut fields = vec![id, place.into()];
                for marker in set.markers() {
                    let kind = (1..attribute::PAST_MARKERS).find(|&kind| marker_name(kind) == marker.name());
                    fields.extend([attribute_form::PLAIN, kind.expect("every marker has a number")].map(u64::from));
                }
                for attr in set.attrs() {
                    fields.extend(writer.attribute(attr));
                }
                writer.stream.record(attribute::GROUP, &fields);
            }
        });
        self.block(block::ATTRIBUTE_LISTS, |Writer { stream, attributes, .. }| {
            for list in &attributes.lists.items {
                stream.record(attribute::LIST, list);
            }
        });
    }

    fn attribute(&mut self, attr: &Attr) -> Vec<u64> {
        let numeric = |kind: u32, number: u64| vec![attribute_form::NUMERIC.into(), kind.into(), number];
        match attr {
            Attr::Align(align) => numeric(attribute::ALIGN, align.bytes()),
            Attr::StackAlign(align) => numeric(attribute::STACK_ALIGN, align.bytes()),
            Attr::Dereferenceable(bytes) => numeric(attribute::DEREFERENCEABLE, *bytes),
            Attr::DereferenceableOrNull(bytes) => numeric(attribute::DEREFERENCEABLE_OR_NULL, *bytes),
            Attr::Memory(effects) => numeric(attribute::MEMORY, memory_effects(*effects)),
            Attr::NoFpClass(classes) => numeric(attribute::NO_FP_CLASS, (*classes).into()),
            Attr::Pointee(kind, ty) => {
                let kind = match kind {
                    Pointee::ByVal => attribute::BY_VAL,
                    Pointee::ByRef => attribute::BY_REF,
                    Pointee::StructRet => attribute::STRUCT_RET,
                    Pointee::ElementType => attribute::ELEMENT_TYPE,
                };
                vec![attribute_form::TYPED.into(), kind.into(), self.ty(*ty)]
            }
            Attr::Range(ty, range) => {
                let bound = |bound: u64| signed(sign_extend(bound.into(), ty.lane_bits()) as i64);
                let head = [attribute_form::RANGE, attribute::RANGE, ty.lane_bits()].map(u64::from);
                [&head[..], &[bound(range.start), bound(range.end)]].concat()
            }
            Attr::String(key, value) if value.is_empty() => {
                [vec![attribute_form::KEY.into()], terminated(key)].concat()
            }
            Attr::String(key, value) => {
                [vec![attribute_form::KEY_AND_VALUE.into()], terminated(key), terminated(value)].concat()
            }
        }
    }
}

fn terminated(text: &str) -> Vec<u64> {
    chars(text).into_iter().filter(|&char| char != 0).chain([0]).collect()
}

/// Two bits for each kind of memory. Version 1 has `errno`, all other memory, and two kinds of the target's own.
fn memory_effects(MemoryEffects { arguments, inaccessible, other }: MemoryEffects) -> u64 {
    const VERSION_1: u64 = 1 << 56;
    let bits = |access: ModRef| u64::from(access.reads) | u64::from(access.writes) << 1;
    let kinds = [arguments, inaccessible, other, other, other, other];
    VERSION_1 | kinds.into_iter().rfold(0, |all, access| all << 2 | bits(access))
}
