//! Flattens types into words: lane after lane, and member after member.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Aggregate, Type, Types};

use super::Prepared;
use super::word::Field;

/// The most words in one value, in a function's constants, or in its frame.
pub const MAX_WORDS: u64 = 1 << 22;

pub struct Shapes<'m> {
    types: &'m Types,
    aggregate_words: FxHashMap<Type, u64>,
    fields: RefCell<FxHashMap<Type, Rc<[Field]>>>,
}

impl<'m> Shapes<'m> {
    pub fn new(types: &'m Types) -> Self {
        let mut shapes = Shapes { types, aggregate_words: FxHashMap::default(), fields: RefCell::default() };
        for ty in types.aggregates() {
            let words = shapes.words_before(ty, types.aggregate(ty).len());
            shapes.aggregate_words.insert(ty, words);
        }
        shapes
    }

    /// The words of a value. A type that is not data has none.
    pub fn words(&self, ty: Type) -> u64 {
        if ty.is_aggregate() { self.aggregate_words[&ty] } else { u64::from(self.lane_words(ty) * ty.lanes()) }
    }

    pub fn lane_words(&self, ty: Type) -> u32 {
        self.types.lane_bits(ty).div_ceil(64)
    }

    /// The words of an aggregate's first `count` members.
    pub fn words_before(&self, ty: Type, count: u64) -> u64 {
        match self.types.aggregate(ty) {
            Aggregate::Array { element, .. } => self.words(*element).saturating_mul(count),
            Aggregate::Struct { fields, .. } => {
                fields[..count as usize].iter().fold(0, |sum, &field| self.words(field).saturating_add(sum))
            }
        }
    }

    /// Where each word of a value lies in memory.
    pub fn fields(&self, ty: Type) -> Prepared<Rc<[Field]>> {
        if self.words(ty) > MAX_WORDS {
            return Err(format!("a value of type {} is too large", self.types.display(ty)));
        }
        let list = || {
            let mut fields = Vec::new();
            self.push_fields(ty, 0, &mut fields);
            fields.into()
        };
        Ok(self.fields.borrow_mut().entry(ty).or_insert_with(list).clone())
    }

    /// Appends the fields of a value that starts at bit `start`.
    pub fn push_fields(&self, ty: Type, start: u64, fields: &mut Vec<Field>) {
        if !ty.is_aggregate() {
            let width = self.types.lane_bits(ty);
            for lane in 0..ty.lanes() {
                let field =
                    |low: u32| Field { offset: start + u64::from(lane * width + low), width: (width - low).min(64) };
                fields.extend((0..width).step_by(64).map(field));
            }
        } else if self.words(ty) > 0 {
            for (index, member) in (0..).zip(self.types.aggregate(ty).members()) {
                self.push_fields(member, start + 8 * self.types.member_offset(ty, index), fields);
            }
        }
    }
}
