//! Attributes: groups that each stand on one function, result or parameter, and lists of groups.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Align, Attr, AttrSet, Attributes, Marker, MemoryEffects, Pointee, Result, Type, ensure};

use super::codes::{attribute, attribute_form, block, marker_name, signed, unknown};
use super::contents::Contents;
use super::stream::{Fields, Shelf, Shelved, text};
use super::{Reader, malformed};
use crate::spelling::ACCESSES;
use crate::upgrade::attributes::{
    add_denormal_modes, add_marker, add_range, add_string, alignment, merge, restrict_memory, with_errno,
};
use crate::upgrade::unsupported;

#[derive(Default)]
pub struct Table {
    groups: FxHashMap<u64, Group>,
    shelf: Shelf,
    lists: Vec<Shelved>,
}

#[derive(Default)]
struct Group {
    /// The result's is 0, and parameters count from 1.
    place: u32,
    set: AttrSet,
    /// Before LLVM 12, these could leave their type to the pointer's.
    untyped: Option<Pointee>,
}

impl Table {
    /// The groups of a list. Lists count from 1, and 0 is the empty one.
    fn groups(&self, list: u64) -> Result<impl Iterator<Item = &Group>> {
        let ids = match list.checked_sub(1) {
            Some(index) => {
                self.shelf.get(*self.lists.get(index as usize).ok_or_else(|| unknown("attribute list", list))?)
            }
            None => &[],
        };
        Ok(ids.iter().filter_map(|id| self.groups.get(id)))
    }

    /// The `align` of the first two parameters.
    pub fn leading_aligns(&self, list: u64) -> Result<[Option<Align>; 2]> {
        let mut aligns = [None; 2];
        for group in self.groups(list)?.filter(|group| matches!(group.place, 1 | 2)) {
            aligns[group.place as usize - 1] = group.set.align();
        }
        Ok(aligns)
    }
}

impl Reader<'_> {
    pub(super) fn read_attributes(&mut self, contents: &Contents) -> Result<()> {
        for span in contents.blocks(block::ATTRIBUTE_GROUPS) {
            self.each_record(span, |reader, record| {
                if record.code == attribute::GROUP { reader.read_group(Fields(&record.fields)) } else { Ok(()) }
            })?;
        }
        for span in contents.blocks(block::ATTRIBUTE_LISTS) {
            self.each_record(span, |Reader { attributes, .. }, record| {
                ensure!(record.code == attribute::LIST, "attributes from before LLVM 3.3 are not supported");
                attributes.lists.push(attributes.shelf.put(&record.fields));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// A list, for a function or call with the function type `type_id` and `count` parameters or arguments.
    pub(super) fn attribute_list(&mut self, list: u64, type_id: u64, count: usize) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        for group in self.attributes.groups(list)? {
            self.budget.spend(1 + group.set.attrs().len())?;
            let set = match group.place as usize {
                0 => &mut attributes.result,
                _ if group.place == attribute::ON_FUNCTION => &mut attributes.function,
                place if place <= count && (group.untyped.is_some() || !group.set.is_empty()) => {
                    attributes.param_mut(place - 1)
                }
                _ => continue,
            };
            merge(set, &group.set)?;
            if let Some(kind) = group.untyped {
                let param = self.types.params(type_id).get((group.place as usize).wrapping_sub(1));
                let pointee = param.and_then(|&param| self.types.pointee(param));
                let pointee = pointee.ok_or_else(|| malformed(format_args!("{kind} has no type")))?;
                set.set(Attr::Pointee(kind, self.types.get(pointee, &mut self.upgrader.module.types)?));
            }
        }
        Ok(attributes)
    }

    fn read_group(&mut self, mut fields: Fields) -> Result<()> {
        let [id, place] = fields.array()?;
        let mut group = Group { place: place as u32, ..Group::default() };
        while let Some(form) = fields.optional() {
            match code(form) {
                attribute_form::PLAIN | attribute_form::UNTYPED => add_plain(&mut group, code(fields.next()?))?,
                attribute_form::NUMERIC => add_numeric(&mut group.set, fields.array()?)?,
                attribute_form::KEY => add_string(&mut group.set, &terminated_text(&mut fields)?, "")?,
                attribute_form::KEY_AND_VALUE => {
                    add_string(&mut group.set, &terminated_text(&mut fields)?, &terminated_text(&mut fields)?)?
                }
                attribute_form::TYPED => {
                    let [kind, ty] = fields.array()?;
                    if let Some(kind) = pointee_kind(code(kind))? {
                        group.set.set(Attr::Pointee(kind, self.ty(ty)?));
                    }
                }
                attribute_form::RANGE => {
                    let [kind, bits] = fields.array()?;
                    if let (attribute::RANGE, Some([start, end])) = (code(kind), range(&mut fields, bits)?) {
                        add_range(&mut group.set, Type::checked_int(bits)?, start, end);
                    }
                }
                attribute_form::RANGES => {
                    let [_kind, count, bits] = fields.array()?;
                    for _ in 0..count {
                        range(&mut fields, bits).map(drop)?;
                    }
                }
                _ => return Err(unknown("the form of attribute", form)),
            }
        }
        self.attributes.groups.insert(id, group);
        Ok(())
    }
}

/// A field that holds a code. One that is too large for any matches none.
fn code(field: u64) -> u32 {
    field.try_into().unwrap_or(u32::MAX)
}

fn terminated_text(fields: &mut Fields) -> Result<String> {
    let length = fields.0.iter().take_while(|&&field| field != 0).count();
    Ok(text(&fields.take(length as u64 + 1)?[..length]))
}

/// The bounds of a range of integers of this width, unless they are wider than 64 bits.
pub(super) fn range(fields: &mut Fields, bits: u64) -> Result<Option<[u64; 2]>> {
    if bits <= 64 {
        return Ok(Some(fields.array()?.map(|bound| signed(bound) as u64)));
    }
    let words = fields.next()?;
    fields.take((words >> 32) + (words & u64::from(u32::MAX))).map(|_| None)
}

fn pointee_kind(kind: u32) -> Result<Option<Pointee>> {
    Ok(Some(match kind {
        attribute::BY_VAL => Pointee::ByVal,
        attribute::STRUCT_RET => Pointee::StructRet,
        attribute::BY_REF => Pointee::ByRef,
        attribute::ELEMENT_TYPE => Pointee::ElementType,
        23 => return Err(unsupported("the attribute returns_twice")),
        38 => return Err(unsupported("the attribute inalloca")),
        65 => return Err(unsupported("the attribute preallocated")),
        _ => return Ok(None),
    }))
}

fn add_plain(group: &mut Group, kind: u32) -> Result<()> {
    group.untyped = pointee_kind(kind)?.or(group.untyped);
    add_marker(&mut group.set, marker_name(kind), group.place == attribute::ON_FUNCTION);
    Ok(())
}

fn add_numeric(set: &mut AttrSet, [kind, number]: [u64; 2]) -> Result<()> {
    use attribute::{
        ALIGN, CAPTURES, DENORMAL_MODES, DEREFERENCEABLE, DEREFERENCEABLE_OR_NULL, MEMORY, NO_FP_CLASS, STACK_ALIGN,
    };
    match (code(kind), number) {
        (ALIGN, 1..) => set.set(Attr::Align(alignment(number)?)),
        (STACK_ALIGN, 1..) => set.set(Attr::StackAlign(alignment(number)?)),
        (DEREFERENCEABLE, 1..) => set.set(Attr::Dereferenceable(number)),
        (DEREFERENCEABLE_OR_NULL, 1..) => set.set(Attr::DereferenceableOrNull(number)),
        (MEMORY, _) => restrict_memory(set, memory_effects(number)),
        (NO_FP_CLASS, 1..=0x3FF) => set.set(Attr::NoFpClass(number as u16)),
        (CAPTURES, 0) => set.mark(Marker::NoCapture),
        (DENORMAL_MODES, _) => add_denormal_modes(set, number as u8 & 0xF, number as u8 >> 4),
        _ => {}
    }
    Ok(())
}

/// Two bits for each kind of memory. The top byte is a version, and from 1 on `errno` comes before all other memory.
fn memory_effects(number: u64) -> MemoryEffects {
    let [arguments, inaccessible, third, fourth] = [0, 2, 4, 6].map(|shift| ACCESSES[(number >> shift & 3) as usize].1);
    MemoryEffects { arguments, inaccessible, other: if number >> 56 == 0 { third } else { with_errno(fourth, third) } }
}
