//! The type table. An entry is resolved when first used, so one that has no place in the IR is harmless until then:
//! Zig lists every type that it knows.

use smallvec::SmallVec;
use warpsmith_ir::{Result, Signature, Type, Types, ensure, limits};

use super::codes::{ty, unknown};
use super::malformed;
use super::stream::{Fields, Shelf, Shelved, Span, Stream, text};
use crate::upgrade::{function_type, target_type, unsupported};

#[derive(Default)]
pub struct Table {
    shelf: Shelf,
    entries: Vec<Entry>,
    /// Failures too, so that none is worked out twice.
    resolved: Vec<Option<Result<Type>>>,
    keep_names: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    code: u32,
    fields: Shelved,
    name: Shelved,
}

impl Table {
    pub fn read(stream: &Stream, span: Option<Span>, keep_names: bool) -> Result<Self> {
        let mut table = Self { keep_names, ..Self::default() };
        let mut name = Shelved::default();
        let Some(span) = span else { return Ok(table) };
        stream.enter(span).each_record(|record| {
            let fields = table.shelf.put(&record.fields);
            match record.code {
                ty::COUNT => {}
                ty::NAME => name = fields,
                code => table.entries.push(Entry { code, fields, name: std::mem::take(&mut name) }),
            }
            Ok(())
        })?;
        table.resolved.resize(table.entries.len(), None);
        Ok(table)
    }

    #[inline]
    pub fn get(&mut self, id: u64, types: &mut Types) -> Result<Type> {
        match self.resolved.get(id as usize) {
            Some(&Some(Ok(ty))) => Ok(ty),
            _ => self.resolve(id, types, 0),
        }
    }

    fn entry(&self, id: u64) -> Option<(u32, &[u64])> {
        self.entries.get(id as usize).map(|entry| (entry.code, self.shelf.get(entry.fields)))
    }

    /// What a typed pointer points to.
    pub fn pointee(&self, id: u64) -> Option<u64> {
        match self.entry(id)? {
            (ty::TYPED_POINTER, &[pointee, ..]) => Some(pointee),
            _ => None,
        }
    }

    /// The numbers of a function type's parameters.
    pub fn params(&self, id: u64) -> &[u64] {
        match self.entry(id) {
            Some((ty::FUNCTION, [_variadic, _result, params @ ..])) => params,
            _ => &[],
        }
    }

    fn resolve(&mut self, id: u64, types: &mut Types, depth: u32) -> Result<Type> {
        if let Some(outcome) = self.resolved.get(id as usize).ok_or_else(|| unknown("type", id))? {
            return outcome.clone();
        }
        let entry = self.entries[id as usize];
        let outcome = self.members(entry, types, depth).and_then(|members| self.assemble(entry, &members, types));
        self.resolved[id as usize] = Some(outcome.clone());
        outcome
    }

    /// Resolves the types that an entry is made of. A pointer is made of none, which is what ends recursive types.
    fn members(&mut self, entry: Entry, types: &mut Types, depth: u32) -> Result<SmallVec<[Type; 8]>> {
        let length = self.shelf.get(entry.fields).len();
        let end = match entry.code {
            ty::ARRAY | ty::VECTOR => length.min(2),
            ty::STRUCT | ty::NAMED_STRUCT | ty::FUNCTION => length,
            _ => 0,
        };
        // A function type and a vector come on top of the aggregates, whose true limit their own table enforces.
        ensure!(depth <= limits::NESTING + 2, "types nest more than {} levels deep", limits::NESTING);
        let mut members = SmallVec::new();
        for index in 1..end {
            members.push(self.resolve(self.shelf.get(entry.fields)[index], types, depth + 1)?);
        }
        Ok(members)
    }

    #[inline(never)]
    fn assemble(&self, entry: Entry, members: &[Type], types: &mut Types) -> Result<Type> {
        let [first, second, third] = Fields(self.shelf.get(entry.fields)).padded();
        let name = || text(self.shelf.get(entry.name));
        Ok(match (entry.code, members) {
            (ty::VOID, _) => Type::VOID,
            (ty::LABEL, _) => Type::LABEL,
            (ty::METADATA, _) => Type::METADATA,
            (ty::TOKEN, _) => Type::TOKEN,
            (ty::HALF, _) => Type::F16,
            (ty::BFLOAT, _) => Type::BF16,
            (ty::FLOAT, _) => Type::F32,
            (ty::DOUBLE, _) => Type::F64,
            (ty::FP128, _) => Type::F128,
            (ty::INTEGER, _) => Type::checked_int(first)?,
            (ty::POINTER, _) => Type::checked_pointer(first)?,
            (ty::TYPED_POINTER, _) => Type::checked_pointer(second)?,
            (ty::ARRAY, &[element]) => types.array(element, first)?,
            (ty::VECTOR, _) if third != 0 => return Err(unsupported("a scalable vector")),
            (ty::VECTOR, &[lane]) => lane.checked_vector(first)?,
            (ty::STRUCT, _) => types.structure(members, first != 0)?,
            (ty::NAMED_STRUCT | ty::OPAQUE, _) => {
                let ty = types.structure(members, first != 0)?;
                if self.keep_names {
                    types.set_name(ty, Some(name()).filter(|name| !name.is_empty()).as_deref().unwrap_or("anon"));
                }
                ty
            }
            (ty::FUNCTION, &[result, ref params @ ..]) => {
                function_type(types, Signature { result, params: params.into(), variadic: first != 0 })?
            }
            (ty::TARGET, _) => target_type(&name())?,
            (ty::X86_FP80, _) => return Err(unsupported("the type x86_fp80")),
            (ty::PPC_FP128, _) => return Err(unsupported("the type ppc_fp128")),
            (ty::X86_MMX, _) => return Err(unsupported("the type x86_mmx")),
            (ty::X86_AMX, _) => return Err(unsupported("the type x86_amx")),
            (ty::ARRAY | ty::VECTOR | ty::FUNCTION, _) => return Err(malformed("a type's record is too short")),
            (code, _) => return Err(unknown("the kind of type", code.into())),
        })
    }
}
