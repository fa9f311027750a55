//! Variables, aliases and functions.

use warpsmith_ir::{
    Comdat, Const, Function, Linkage, Md, Symbol, SymbolData, SymbolKind, Type, UnnamedAddr, Variable, Visibility,
};

use super::Printer;
use super::names::{Label, Locals, Quoted, printed_order};
use crate::export;
use crate::upgrade::is_local_by_nature;

impl Printer<'_> {
    pub(super) fn symbols(&mut self) {
        let module = self.module;
        for (index, symbol) in printed_order(module).into_iter().enumerate() {
            let data = &module.symbols[symbol];
            self.text(if index == 0 || data.prototype().is_some() { "\n" } else { "" });
            match data.kind {
                SymbolKind::Function(_) => self.function(symbol, module.bodies[symbol].as_deref()),
                SymbolKind::Variable(ref variable) => self.variable(symbol, data, variable),
                SymbolKind::Alias { ty, target } => self.alias(symbol, data, ty, target),
                SymbolKind::Absent => {}
            }
        }
    }

    pub(super) fn comdat_definitions(&mut self) {
        for (position, index) in std::mem::take(&mut self.comdats).items.into_iter().enumerate() {
            let Comdat { name, kind } = &self.module.comdats[index as usize];
            put!(self, "{}${} = comdat {kind}\n", if position == 0 { "\n" } else { "" }, Label::Text((**name).into()));
        }
    }

    fn linkage_and_visibility(&mut self, data: &SymbolData, is_definition: bool) {
        self.word_if(
            data.linkage == Linkage::ExternWeak || is_definition && data.linkage != Linkage::External,
            data.linkage.name(),
        );
        self.word_if(data.dso_local && !is_local_by_nature(data), "dso_local");
        self.word_if(data.visibility != Visibility::Default && !data.linkage.is_local(), data.visibility.name());
    }

    /// The section, comdat and alignment, each behind `separator`.
    fn placement(&mut self, data: &SymbolData, is_definition: bool, separator: &str) {
        if let Some(section) = &data.section {
            put!(self, "{separator}section {}", Quoted(section.as_bytes()));
        }
        if let Some(index) = data.comdat.filter(|_| is_definition) {
            self.comdats.number(index);
            put!(self, "{separator}comdat(${})", Label::Text((*self.module.comdats[index as usize].name).into()));
        }
        if let Some(align) = data.align {
            put!(self, "{separator}align {align}");
        }
    }

    fn variable(&mut self, symbol: Symbol, data: &SymbolData, variable: &Variable) {
        let is_definition = variable.initializer.is_some();
        self.symbol_name(symbol);
        self.text(" = ");
        self.word_if(!is_definition && data.linkage != Linkage::ExternWeak, "external");
        self.linkage_and_visibility(data, is_definition);
        self.word_if(variable.thread_local, "thread_local");
        self.word_if(data.unnamed_addr != UnnamedAddr::No, data.unnamed_addr.name());
        if data.address_space != 0 {
            put!(self, "addrspace({}) ", data.address_space);
        }
        self.word_if(variable.externally_initialized, "externally_initialized");
        self.text(if variable.constant { "constant " } else { "global " });
        match variable.initializer {
            Some(initializer) => self.typed_constant(initializer),
            None => self.ty(variable.ty),
        }
        self.placement(data, is_definition, ", ");
        self.attachments(&data.metadata, ", ");
        self.text("\n");
    }

    fn alias(&mut self, symbol: Symbol, data: &SymbolData, ty: Type, target: Const) {
        self.symbol_name(symbol);
        self.text(" = ");
        self.linkage_and_visibility(data, true);
        self.word_if(data.unnamed_addr != UnnamedAddr::No, data.unnamed_addr.name());
        self.text("alias ");
        self.ty(ty);
        self.text(", ");
        self.typed_constant(target);
        self.text("\n");
    }

    /// Without a body, as when it is not loaded, a function is a declaration.
    pub(super) fn function(&mut self, symbol: Symbol, body: Option<&Function>) {
        let module = self.module;
        let data = &module.symbols[symbol];
        let prototype = module.prototype(symbol);
        let signature = module.signature(symbol);
        let locals = body.map(if self.labels_by_id { Locals::by_id } else { Locals::of });
        self.text(if body.is_some() { "define" } else { "declare" });
        if body.is_none() {
            self.attachments(&data.metadata, " ");
        }
        self.text(" ");
        self.linkage_and_visibility(data, body.is_some());
        self.convention(prototype.convention);
        self.attributes(&prototype.attributes.result);
        self.ty(signature.result);
        self.text(" ");
        self.symbol_name(symbol);
        self.text("(");
        self.separated(signature.params.iter().enumerate(), |printer, (index, &ty)| {
            printer.ty(ty);
            printer.text(" ");
            printer.attributes(prototype.attributes.param(index));
            match locals.as_ref().and_then(|locals| Some(&locals.values[*locals.function.params().get(index)?])) {
                Some(label) => put!(printer, "%{label}"),
                None => _ = printer.out.pop(),
            }
        });
        self.close_parameters(signature.params.len(), signature.variadic);
        if data.unnamed_addr != UnnamedAddr::No {
            put!(self, " {}", data.unnamed_addr);
        }
        if data.address_space != module.types.layout().program_space {
            put!(self, " addrspace({})", data.address_space);
        }
        self.group_number(&prototype.attributes.function);
        self.placement(data, body.is_some(), " ");
        if let Some(locals) = &locals {
            if let Some(subprogram) = prototype.subprogram.filter(|_| !self.is_brief) {
                self.text(" !dbg ");
                self.metadata_item(subprogram, "!{}");
            }
            self.attachments(&data.metadata, " ");
            self.body(locals, prototype.subprogram);
        }
        self.text("\n");
    }

    fn body(&mut self, locals: &Locals, subprogram: Option<Md>) {
        let function = locals.function;
        self.text(" {\n");
        for (index, block) in function.blocks().enumerate() {
            match (index, &locals.blocks[block]) {
                (0, Label::Number(_)) => {}
                (0, label) => put!(self, "{label}:\n"),
                (_, label) => put!(self, "\n{label}:\n"),
            }
            for value in function.instructions(block) {
                if function[value].is_debug_record() {
                    let record = export::variable_record(self.module, function, value);
                    if let Some(record) = record.filter(|_| !self.is_brief) {
                        self.debug_record(locals, record);
                    }
                    continue;
                }
                self.text("  ");
                self.instruction(locals, value);
                self.instruction_metadata(function, value, subprogram);
                self.text("\n");
            }
        }
        self.text("}");
    }
}
