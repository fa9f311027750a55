//! Variables, aliases and functions, in the order of their value numbers.

use warpsmith_ir::{Align, Comdat, Linkage, Prototype, Symbol, SymbolData, SymbolKind, Variable, Visibility};

use super::Writer;
use crate::bitcode::codes::{SymbolFields, module};
use crate::print::names::{Label, SymbolNames};

/// Zero for none, or else one more than the logarithm.
pub(super) fn alignment(align: Option<Align>) -> u64 {
    align.map_or(0, |align| u64::from(align.bytes().ilog2()) + 1)
}

impl<'m> Writer<'m> {
    pub(super) fn symbol_records(&mut self) {
        let module = self.module;
        for index in self.comdats.items.clone() {
            let Comdat { name, kind } = &module.comdats[index as usize];
            self.named_record(module::COMDAT, name, &[*kind as u64 + 1]);
        }
        let names = SymbolNames::unique(module);
        for symbol in self.symbols.clone() {
            let (code, fields) = self.symbol_fields(symbol);
            match names.label(module, symbol) {
                Label::Text(name) => self.named_record(code, &name, &fields),
                _ => self.named_record(code, "", &fields),
            }
        }
        for declaration in self.declarations.items.clone() {
            let ty = self.function_type(declaration.result, &declaration.params, false);
            let is_declaration = 1;
            self.named_record(module::FUNCTION, &declaration.name, &[ty, 0, is_declaration, 0, 0, 0, 0, 0]);
        }
    }

    fn named_record(&mut self, code: u32, name: &str, fields: &[u64]) {
        let place = [self.string_table.len() as u64, name.len() as u64];
        self.string_table.extend_from_slice(name.as_bytes());
        self.stream.record(code, &[&place, fields].concat());
    }

    fn symbol_fields(&mut self, symbol: Symbol) -> (u32, Vec<u64>) {
        let data = &self.module.symbols[symbol];
        match &data.kind {
            SymbolKind::Variable(variable) => (module::VARIABLE, self.variable(data, variable)),
            SymbolKind::Function(prototype) => {
                (module::FUNCTION, self.prototype(data, prototype, self.module.bodies[symbol].is_some()))
            }
            &SymbolKind::Alias { ty, target } => {
                let SymbolFields { linkage, visibility, unnamed_addr, dso_local, space, .. } = self.common(data, true);
                let target = self.module_constant(target);
                let fields =
                    [self.ty(ty), space, self.number(target), linkage, visibility, 0, 0, unnamed_addr, dso_local];
                (module::ALIAS, fields.into())
            }
            SymbolKind::Absent => unreachable!("only the symbols that are present have numbers"),
        }
    }

    fn common(&mut self, data: &'m SymbolData, is_definition: bool) -> SymbolFields {
        let keeps_linkage = is_definition || data.linkage == Linkage::ExternWeak;
        let visibility = if data.linkage.is_local() { Visibility::Default } else { data.visibility };
        let comdat = data.comdat.filter(|_| is_definition);
        SymbolFields {
            linkage: linkage(if keeps_linkage { data.linkage } else { Linkage::External }),
            visibility: visibility as u64,
            unnamed_addr: data.unnamed_addr as u64,
            dso_local: data.dso_local.into(),
            space: data.address_space.into(),
            align: alignment(data.align),
            section: data.section.as_deref().map_or(0, |name| self.sections.number(name) as u64 + 1),
            comdat: comdat.map_or(0, |index| self.comdats.number(index) as u64 + 1),
        }
    }

    #[rustfmt::skip]
    fn variable(&mut self, data: &'m SymbolData, variable: &Variable) -> Vec<u64> {
        const HAS_OWN_TYPE: u64 = 2;
        let SymbolFields { linkage, visibility, unnamed_addr, dso_local, space, align, section, comdat } =
            self.common(data, variable.initializer.is_some());
        let initializer = variable.initializer.map(|initializer| self.module_constant(initializer));
        let initializer = initializer.map_or(0, |initializer| self.number(initializer) + 1);
        let bits = space << 2 | HAS_OWN_TYPE | u64::from(variable.constant);
        vec![
            self.ty(variable.ty), bits, initializer, linkage, align, section, visibility, variable.thread_local.into(),
            unnamed_addr, variable.externally_initialized.into(), 0, comdat, 0, dso_local,
        ]
    }

    #[rustfmt::skip]
    fn prototype(&mut self, data: &'m SymbolData, prototype: &Prototype, has_body: bool) -> Vec<u64> {
        let SymbolFields { linkage, visibility, unnamed_addr, dso_local, space, align, section, comdat } =
            self.common(data, has_body);
        let attributes = self.attribute_list(&prototype.attributes);
        vec![
            self.ty(prototype.ty), prototype.convention.0.into(), (!has_body).into(), linkage, attributes, align, section,
            visibility, 0, unnamed_addr, 0, 0, comdat, 0, 0, dso_local, space,
        ]
    }
}

fn linkage(linkage: Linkage) -> u64 {
    match linkage {
        Linkage::External => 0,
        Linkage::Appending => 2,
        Linkage::Internal => 3,
        Linkage::ExternWeak => 7,
        Linkage::Common => 8,
        Linkage::Private => 9,
        Linkage::AvailableExternally => 12,
        Linkage::Weak => 16,
        Linkage::WeakOdr => 17,
        Linkage::LinkOnce => 18,
        Linkage::LinkOnceOdr => 19,
    }
}
