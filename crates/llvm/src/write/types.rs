//! The type table. Each type comes after those that it is made of.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Aggregate, FloatKind, Module, Type, TypeKind};

use super::Writer;
use super::stream::chars;
use crate::bitcode::codes::{block, ty};
use crate::export::{Listed, literal_structs};

pub struct Table {
    entries: Listed<Entry>,
    numbers: FxHashMap<Type, u64>,
    literal: FxHashSet<Type>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Entry {
    code: u32,
    fields: Vec<u64>,
    /// The struct whose name it has.
    named: Option<Type>,
}

impl Table {
    pub fn new(module: &Module) -> Self {
        Self { entries: Listed::default(), numbers: FxHashMap::default(), literal: literal_structs(module) }
    }

    fn add(&mut self, code: u32, fields: Vec<u64>) -> u64 {
        self.entries.number(Entry { code, fields, named: None }) as u64
    }
}

impl Writer<'_> {
    pub(super) fn ty(&mut self, ty: Type) -> u64 {
        if let Some(&number) = self.types.numbers.get(&ty) {
            return number;
        }
        let number = self.new_type(ty);
        self.types.numbers.insert(ty, number);
        number
    }

    fn new_type(&mut self, of: Type) -> u64 {
        let types = &self.module.types;
        let (code, fields) = match of.kind() {
            TypeKind::Int(bits) => (ty::INTEGER, vec![bits.into()]),
            TypeKind::Float(FloatKind::Half) => (ty::HALF, vec![]),
            TypeKind::Float(FloatKind::BFloat) => (ty::BFLOAT, vec![]),
            TypeKind::Float(FloatKind::Single) => (ty::FLOAT, vec![]),
            TypeKind::Float(FloatKind::Double) => (ty::DOUBLE, vec![]),
            TypeKind::Float(_) => (ty::FP128, vec![]),
            TypeKind::Pointer(space) => (ty::POINTER, vec![space.into()]),
            TypeKind::Vector(lane, lanes) => (ty::VECTOR, vec![lanes.into(), self.ty(lane)]),
            TypeKind::Aggregate => match types.aggregate(of) {
                Aggregate::Array { element, count } => return self.array_type(*element, *count),
                Aggregate::Struct { fields, packed } => return self.struct_type(of, fields, *packed),
            },
            TypeKind::Function => {
                let signature = types.signature(of);
                return self.function_type(signature.result, &signature.params, signature.variadic);
            }
            _ if of == Type::METADATA => (ty::METADATA, vec![]),
            _ if of == Type::TOKEN => (ty::TOKEN, vec![]),
            _ if of == Type::LABEL => (ty::LABEL, vec![]),
            _ => (ty::VOID, vec![]),
        };
        self.types.add(code, fields)
    }

    pub(super) fn array_type(&mut self, element: Type, count: u64) -> u64 {
        let element = self.ty(element);
        self.types.add(ty::ARRAY, vec![count, element])
    }

    fn struct_type(&mut self, of: Type, members: &[Type], is_packed: bool) -> u64 {
        let mut fields = vec![is_packed.into()];
        fields.extend(members.iter().map(|&member| self.ty(member)));
        if self.module.types.name(of).is_none() || self.types.literal.contains(&of) {
            return self.types.add(ty::STRUCT, fields);
        }
        self.types.entries.number(Entry { code: ty::NAMED_STRUCT, fields, named: Some(of) }) as u64
    }

    pub(super) fn function_type(&mut self, result: Type, params: &[Type], is_variadic: bool) -> u64 {
        let mut fields = vec![is_variadic.into(), self.ty(result)];
        fields.extend(params.iter().map(|&param| self.ty(param)));
        self.types.add(ty::FUNCTION, fields)
    }

    pub(super) fn type_block(&mut self) {
        self.block(block::TYPES, |Writer { module, stream, types, .. }| {
            stream.record(ty::COUNT, &[types.entries.items.len() as u64]);
            for Entry { code, fields, named } in &types.entries.items {
                if let Some(name) = named.and_then(|named| module.types.name(named)) {
                    stream.record(ty::NAME, &chars(name));
                }
                stream.record(*code, fields);
            }
        });
    }
}
