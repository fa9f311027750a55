//! Variables, functions and aliases. A symbol's id is its value number.

use warpsmith_ir::{
    Attr, CallConv, Comdat, ComdatKind, Linkage, Prototype, Result, Symbol, SymbolData, SymbolKind, Type, UnnamedAddr,
    Variable, Visibility,
};

use super::codes::{SymbolFields, alignment, block, module, names, numbered, unknown};
use super::contents::Contents;
use super::stream::{Fields, bytes, text};
use super::{Reader, malformed};
use crate::upgrade::{TermKind, unsupported};

/// What needs the module's constants, which may in turn name any symbol.
enum Pending {
    Initializer(u64),
    Alias(Type, u64),
}

impl<'a> Reader<'a> {
    pub(super) fn read_symbols(&mut self, contents: &Contents<'a>, program_space: u32) -> Result<()> {
        self.read_comdats(contents)?;
        let (old_names, old_ranges) = self.read_old_names(contents)?;
        let mut pending = Vec::new();
        let mut bodies = contents.functions.iter();
        self.upgrader.module.symbols.reserve(contents.symbols.len());
        for (index, &(code, fields)) in contents.symbols.iter().enumerate() {
            let mut fields = Fields(contents.shelf.get(fields));
            let name = match contents.string_table {
                Some(table) => self.table_string(table, &mut fields)?,
                None => &old_names[old_ranges[index].clone()],
            };
            let symbol = self.upgrader.mention(name)?;
            let later = |work| pending.push((symbol, work));
            let data = match code {
                module::VARIABLE => self.variable(fields, later),
                module::FUNCTION => self.function(fields, program_space),
                _ => self.alias(fields, code, later),
            };
            let data = data.and_then(|(kind, common)| self.symbol_data(kind, &common, contents));
            let data = data.map_err(|error| error.explained(self.module().display(symbol)))?;
            if data.prototype().is_some_and(|prototype| prototype.defined) {
                self.bodies[symbol] = Some(*bodies.next().ok_or_else(|| malformed("a function's body is missing"))?);
            }
            self.terms.push(data.pointer_type(), TermKind::Symbol(symbol));
            self.upgrader.define(symbol, data);
        }
        for span in contents.blocks(block::CONSTANTS) {
            self.read_constants(span)?;
        }
        self.locals.first_number = self.terms.len();
        for (symbol, work) in pending {
            self.complete(symbol, work).map_err(|error| error.explained(self.module().display(symbol)))?;
        }
        Ok(())
    }

    fn table_string(&mut self, table: &'a [u8], fields: &mut Fields) -> Result<&'a [u8]> {
        let [offset, length] = fields.array()?.map(|field| field as usize);
        let found = table.get(offset..).and_then(|rest| rest.get(..length));
        let found = found.ok_or_else(|| malformed("a name lies outside the string table"))?;
        self.budget.spend(length).map(|()| found)
    }

    /// Without a string table, names are in a block of their own. Gives their bytes, and each symbol's range of them.
    fn read_old_names(&self, contents: &Contents) -> Result<(Vec<u8>, Vec<std::ops::Range<usize>>)> {
        if contents.string_table.is_some() {
            return Ok(Default::default());
        }
        let mut all = Vec::new();
        let mut ranges = vec![0..0; contents.symbols.len()];
        for span in contents.blocks(block::NAMES) {
            self.stream.enter(span).each_record(|record| {
                if let (names::VALUE, [value, name @ ..]) | (names::FUNCTION, [value, _, name @ ..]) =
                    (record.code, &*record.fields)
                {
                    *ranges.get_mut(*value as usize).ok_or_else(|| unknown("symbol", *value))? =
                        all.len()..all.len() + name.len();
                    all.extend(bytes(name));
                }
                Ok(())
            })?;
        }
        Ok((all, ranges))
    }

    fn read_comdats(&mut self, contents: &Contents<'a>) -> Result<()> {
        for &fields in &contents.comdats {
            let mut fields = Fields(contents.shelf.get(fields));
            let (name, kind) = match contents.string_table {
                Some(table) => (String::from_utf8_lossy(self.table_string(table, &mut fields)?).into(), fields.next()?),
                None => {
                    let [kind, length] = fields.array()?;
                    (text(fields.take(length)?).into(), kind)
                }
            };
            let kind = numbered(ComdatKind::ALL, kind.wrapping_sub(1), "the kind of comdat")?;
            self.upgrader.module.comdats.push(Comdat { name, kind });
        }
        Ok(())
    }

    /// The pointee and address space of a symbol's type, where an old record gives the type of its address.
    fn split_pointer(&mut self, id: u64) -> Result<(u64, u64)> {
        let pointee = self.types.pointee(id).ok_or_else(|| malformed("a symbol's type is not a typed pointer"))?;
        Ok((pointee, self.ty(id)?.address_space().unwrap_or(0).into()))
    }

    fn variable(&mut self, mut fields: Fields, later: impl FnOnce(Pending)) -> Result<(SymbolKind, SymbolFields)> {
        const CONSTANT: u64 = 1;
        const HAS_OWN_TYPE: u64 = 2;
        let [ty, bits, initializer, linkage, align, section] = fields.array()?;
        let [visibility, thread_local, unnamed_addr, externally_initialized, _dll, comdat, _attributes, dso_local] =
            fields.padded();
        let (ty, space) = if bits & HAS_OWN_TYPE != 0 { (ty, bits >> 2) } else { self.split_pointer(ty)? };
        if let Some(number) = initializer.checked_sub(1) {
            later(Pending::Initializer(number));
        }
        let variable = Variable {
            ty: self.ty(ty)?,
            initializer: None,
            constant: bits & CONSTANT != 0,
            externally_initialized: externally_initialized != 0,
            thread_local: thread_local != 0,
        };
        let common = SymbolFields { linkage, visibility, unnamed_addr, dso_local, space, align, section, comdat };
        Ok((SymbolKind::Variable(variable), common))
    }

    fn function(&mut self, mut fields: Fields, program_space: u32) -> Result<(SymbolKind, SymbolFields)> {
        let [type_id, convention, is_declaration, linkage, list, align, section, visibility] = fields.array()?;
        let [_gc, unnamed_addr, prologue, _dll, comdat, prefix, _personality, dso_local] = fields.padded();
        let space = fields.optional().unwrap_or(program_space.into());
        if prologue != 0 || prefix != 0 {
            return Err(unsupported(if prefix != 0 { "prefix data" } else { "prologue data" }));
        }
        let type_id = self.types.pointee(type_id).unwrap_or(type_id);
        let ty = self.ty(type_id)?;
        if !ty.is_function() {
            return Err(malformed("a function has some other type"));
        }
        let mut attributes = self.attribute_list(list, type_id, self.types.params(type_id).len())?;
        attributes.function.retain(|attr| !matches!(attr, Attr::Align(_)));
        let convention = CallConv(convention.try_into().map_err(|_| unknown("calling convention", convention))?);
        let prototype =
            Prototype { convention, attributes, defined: is_declaration == 0, ..Prototype::declaration(ty) };
        let common = SymbolFields { linkage, visibility, unnamed_addr, dso_local, space, align, section, comdat };
        Ok((SymbolKind::Function(prototype), common))
    }

    fn alias(
        &mut self,
        mut fields: Fields,
        code: u32,
        later: impl FnOnce(Pending),
    ) -> Result<(SymbolKind, SymbolFields)> {
        let ty = fields.next()?;
        let (ty, space) = if code == module::ALIAS { (ty, fields.next()?) } else { self.split_pointer(ty)? };
        let [target, linkage] = fields.array()?;
        let [visibility, _dll, _thread_local, unnamed_addr, dso_local] = fields.padded();
        later(Pending::Alias(self.ty(ty)?, target));
        Ok((
            SymbolKind::Absent,
            SymbolFields { linkage, visibility, unnamed_addr, dso_local, space, ..SymbolFields::default() },
        ))
    }

    fn symbol_data(&mut self, kind: SymbolKind, common: &SymbolFields, contents: &Contents) -> Result<SymbolData> {
        let section = common.section.checked_sub(1).map(|index| contents.sections.get(index as usize));
        let section = section.map(|found| found.ok_or_else(|| unknown("section", common.section))).transpose()?;
        self.budget.spend(section.map_or(0, String::len))?;
        if common.comdat > contents.comdats.len() as u64 {
            return Err(unknown("comdat", common.comdat));
        }
        Ok(SymbolData {
            linkage: linkage(common.linkage)?,
            visibility: numbered(Visibility::ALL, common.visibility, "visibility")?,
            unnamed_addr: numbered(UnnamedAddr::ALL, common.unnamed_addr, "the kind of unnamed_addr")?,
            dso_local: common.dso_local != 0,
            address_space: Type::checked_pointer(common.space)?.address_space().unwrap_or(0),
            align: alignment(common.align)?,
            section: section.map(|name| name.as_str().into()),
            comdat: (common.comdat as u32).checked_sub(1),
            ..SymbolData::new("", kind)
        })
    }

    fn complete(&mut self, symbol: Symbol, work: Pending) -> Result<()> {
        let (Pending::Initializer(number) | Pending::Alias(_, number)) = work;
        let constant = self.terms.constant(number as u32, &mut self.upgrader.module)?;
        match (work, &mut self.upgrader.module.symbols[symbol].kind) {
            (Pending::Alias(ty, _), kind) => *kind = SymbolKind::Alias { ty, target: constant },
            (_, SymbolKind::Variable(variable)) => variable.initializer = Some(constant),
            _ => {}
        }
        Ok(())
    }
}

/// Several numbers are those of linkages that have since been merged into others.
fn linkage(number: u64) -> Result<Linkage> {
    Ok(match number {
        0 | 5 | 6 | 15 => Linkage::External,
        2 => Linkage::Appending,
        3 => Linkage::Internal,
        7 => Linkage::ExternWeak,
        8 => Linkage::Common,
        9 | 13 | 14 => Linkage::Private,
        12 => Linkage::AvailableExternally,
        1 | 16 => Linkage::Weak,
        10 | 17 => Linkage::WeakOdr,
        4 | 18 => Linkage::LinkOnce,
        11 | 19 => Linkage::LinkOnceOdr,
        _ => return Err(unknown("linkage", number)),
    })
}
