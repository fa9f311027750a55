//! Variables, aliases, comdats and the headers of functions.

use warpsmith_ir::{
    Attributes, Comdat, ComdatKind, Const, Linkage, Prototype, Result, SecondaryMap, Signature, Symbol, SymbolData,
    SymbolKind, Type, UnnamedAddr, Variable, Visibility, error,
};

use super::Parser;
use super::attributes::Place;
use super::cursor::lossy;
use super::names::{Name, Names};
use super::outline::Outline;
use crate::upgrade::attributes::alignment;
use crate::upgrade::{function_type, unsupported};

#[derive(Default)]
pub struct State<'a> {
    names: Names<'a, Symbol>,
    facts: SecondaryMap<Symbol, Facts>,
    comdats: Names<'a, u32>,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    defined: bool,
    /// The offset and type of the first use that came before the definition.
    early_use: Option<(usize, Type)>,
    lines: u32,
}

impl<'a> Parser<'a> {
    /// Numbers the symbols in the order of their definitions, rather than of their first uses.
    pub(super) fn reserve_symbols(&mut self, outline: &Outline<'a>) -> Result<()> {
        self.symbols.names.reserve_named(outline.symbols.len());
        self.upgrader.module.symbols.reserve(outline.symbols.len());
        for heading in &outline.symbols {
            if let Ok(name) = { heading.name }.name(b'@') {
                let symbol = self.symbol_named(name).map_err(|error| error.at_offset(heading.name.offset()))?;
                self.symbols.facts[symbol].lines = heading.lines;
            }
        }
        Ok(())
    }

    #[inline]
    fn symbol_named(&mut self, name: Name<'a>) -> Result<Symbol> {
        if let Some(symbol) = self.symbols.names.get(&name) {
            return Ok(symbol);
        }
        let symbol = self.upgrader.synthesized(name.bytes()).map_or_else(|| self.upgrader.mention(name.bytes()), Ok)?;
        self.symbols.names.insert(name, symbol);
        Ok(symbol)
    }

    /// A symbol's name, where its address is to have this type.
    pub(super) fn symbol_use(&mut self, ty: Type) -> Result<Symbol> {
        let offset = self.text.offset();
        let name = self.text.name(b'@')?;
        let symbol = self.symbol_named(name)?;
        let facts = &mut self.symbols.facts[symbol];
        if facts.defined {
            self.check_symbol_type(symbol, ty, offset)?;
        } else {
            facts.early_use.get_or_insert((offset, ty));
        }
        Ok(symbol)
    }

    fn check_symbol_type(&self, symbol: Symbol, ty: Type, offset: usize) -> Result<()> {
        let module = &self.upgrader.module;
        match module.symbols[symbol].pointer_type() {
            found if found == ty => Ok(()),
            found => Err(self.mismatch(module.display(symbol), found, ty, offset)),
        }
    }

    /// The name of the symbol being defined or declared.
    fn symbol_definition(&mut self) -> Result<Symbol> {
        let offset = self.text.offset();
        let name = self.text.name(b'@')?;
        let symbol = self.symbol_named(name.clone())?;
        if self.symbols.facts[symbol].defined {
            return Err(error!("@{name} is defined twice").at_offset(offset));
        }
        Ok(symbol)
    }

    fn define(&mut self, symbol: Symbol, data: SymbolData) {
        self.symbols.facts[symbol].defined = true;
        self.upgrader.define(symbol, data);
    }

    pub(super) fn finish_symbols(&self) -> Result<()> {
        for (symbol, facts) in self.symbols.facts.iter() {
            let Some((offset, ty)) = facts.early_use else { continue };
            let name = &self.upgrader.module.symbols[symbol].name;
            if !facts.defined && !name.starts_with("llvm.") && !name.starts_with("warpsmith.") {
                return Err(error!("@{} is not defined", self.text.from(offset).name(b'@')?).at_offset(offset));
            }
            self.check_symbol_type(symbol, ty, offset)?;
        }
        Ok(())
    }

    /// What all kinds of symbol begin with, and whether it says that the definition is elsewhere.
    fn linkage_and_visibility(&mut self) -> (SymbolData, bool) {
        let mut data = SymbolData::new("", SymbolKind::Absent);
        let linkage = self.text.eat_keyword(Linkage::from_name);
        data.linkage = linkage.unwrap_or(Linkage::External);
        data.dso_local = !self.text.eat_word("dso_preemptable") && self.text.eat_word("dso_local");
        data.visibility = self.text.eat_keyword(Visibility::from_name).unwrap_or(Visibility::Default);
        _ = self.text.eat_word("dllimport") || self.text.eat_word("dllexport");
        (data, matches!(linkage, Some(Linkage::External | Linkage::ExternWeak)))
    }

    fn unnamed_addr(&mut self) -> UnnamedAddr {
        self.text.eat_keyword(UnnamedAddr::from_name).unwrap_or(UnnamedAddr::No)
    }

    pub(super) fn variable_or_alias(&mut self) -> Result<()> {
        let symbol = self.symbol_definition()?;
        self.text.expect(b'=')?;
        let (mut data, is_declaration) = self.linkage_and_visibility();
        let thread_local = self.text.eat_word("thread_local");
        if self.text.peek() == b'(' {
            self.text.skip_item()?;
        }
        data.unnamed_addr = self.unnamed_addr();
        data.address_space = self.address_space()?.unwrap_or(0);
        let externally_initialized = self.text.eat_word("externally_initialized");
        let start = self.text;
        data.kind = match self.text.word() {
            word @ (b"global" | b"constant") => {
                let ty = self.ty()?;
                let initializer = if is_declaration { None } else { Some(self.constant(Some(ty))?) };
                let constant = word == b"constant";
                SymbolKind::Variable(Variable { ty, initializer, constant, externally_initialized, thread_local })
            }
            b"alias" => {
                let (ty, target) = self.alias()?;
                data.address_space = self.upgrader.module.constants[target].ty.address_space().unwrap_or(0);
                SymbolKind::Alias { ty, target }
            }
            b"ifunc" => return Err(unsupported("ifunc").at_offset(start.offset())),
            _ => return Err(start.expected("`global`, `constant` or `alias`")),
        };
        let mut attachments = Vec::new();
        while self.text.eat(b',') {
            if self.text.peek() == b'!' {
                attachments.push(self.attachment()?);
            } else if !self.symbol_property(symbol, &mut data)? {
                return Err(self.text.expected("a property of a variable"));
            }
        }
        self.attributes(Place::Function)?;
        self.define(symbol, data);
        for (kind, node) in attachments {
            self.upgrader.attach_to_symbol(symbol, kind, node);
        }
        Ok(())
    }

    fn alias(&mut self) -> Result<(Type, Const)> {
        let ty = self.ty()?;
        self.text.expect(b',')?;
        let is_bare = matches!(self.text.peek_word(), b"bitcast" | b"getelementptr" | b"addrspacecast" | b"inttoptr");
        let pointer = if is_bare { None } else { Some(self.ty()?) };
        Ok((ty, self.constant(pointer)?))
    }

    /// One of the clauses that end a variable or a function's header. Returns whether there was one.
    fn symbol_property(&mut self, symbol: Symbol, data: &mut SymbolData) -> Result<bool> {
        let start = self.text;
        match self.text.word() {
            b"align" => data.align = Some(alignment(self.text.number()?)?),
            b"section" => data.section = Some(self.text.text()?.into()),
            b"comdat" => {
                let name = match self.text.peek() {
                    b'(' => self.parenthesized(|parser| parser.text.name(b'$'))?,
                    _ => Name::Text(self.upgrader.module.symbols[symbol].name.as_bytes().to_vec().into()),
                };
                data.comdat = Some(self.comdat_named(name));
            }
            b"partition" | b"code_model" | b"gc" => _ = self.text.raw_string()?,
            b"prefalign" => self.text.skip_item()?,
            b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit" | b"sanitize_memtag" => {}
            // Nothing unwinds, so nothing can reach it.
            b"personality" => {
                let ty = self.ty()?;
                self.constant(Some(ty))?;
            }
            word @ (b"prefix" | b"prologue") => {
                return Err(unsupported(format_args!("{} data", lossy(word))).at_offset(start.offset()));
            }
            _ => {
                self.text = start;
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn comdat_named(&mut self, name: Name<'a>) -> u32 {
        self.symbols.comdats.get(&name).unwrap_or_else(|| {
            let comdats = &mut self.upgrader.module.comdats;
            let index = comdats.len() as u32;
            comdats.push(Comdat { name: lossy(name.bytes()).into(), kind: ComdatKind::Any });
            self.symbols.comdats.insert(name, index);
            index
        })
    }

    pub(super) fn comdat_definition(&mut self) -> Result<()> {
        let name = self.text.name(b'$')?;
        self.text.expect(b'=')?;
        self.text.expect_word("comdat")?;
        let kind = |word: &str| ComdatKind::from_name(if word == "noduplicates" { "nodeduplicate" } else { word });
        let index = self.comdat_named(name) as usize;
        self.upgrader.module.comdats[index].kind = self.text.keyword("a kind of comdat", kind)?;
        Ok(())
    }

    pub(super) fn function(&mut self, defined: bool) -> Result<()> {
        let mut attachments = Vec::new();
        while !defined && self.text.peek() == b'!' {
            attachments.push(self.attachment()?);
        }
        let (mut data, _) = self.linkage_and_visibility();
        let convention = self.convention()?;
        let mut attributes = Attributes { result: self.attributes(Place::Value)?.set, ..Attributes::default() };
        let result = self.ty()?;
        let symbol = self.symbol_definition()?;

        let mut params = Vec::new();
        let mut names = Vec::new();
        let mut variadic = false;
        self.text.expect(b'(')?;
        self.list(b')', |parser| {
            variadic = parser.text.eat_word("...");
            if !variadic {
                let (ty, written) = parser.type_and_attributes()?;
                if !written.set.is_empty() {
                    *attributes.param_mut(params.len()) = written.set;
                }
                params.push(ty);
                names.push((
                    parser.text.offset(),
                    (parser.text.peek() == b'%').then(|| parser.text.name(b'%')).transpose()?,
                ));
            }
            Ok(())
        })?;
        data.unnamed_addr = self.unnamed_addr();
        data.address_space = self.address_space()?.unwrap_or(self.upgrader.module.types.layout().program_space);
        let written = self.attributes(Place::Function)?;
        attributes.function = written.set;
        self.attributes.of_functions.push((symbol, written.groups));
        while self.symbol_property(symbol, &mut data)? {}
        while defined && self.text.peek() == b'!' {
            attachments.push(self.attachment()?);
        }

        if defined {
            // Constants and the terms of addresses come on top of the one value of each line.
            let lines = self.symbols.facts[symbol].lines as usize;
            self.body.begin(symbol, &params, lines + lines / 4);
        }
        let ty = function_type(&mut self.upgrader.module.types, Signature { result, params: params.into(), variadic })?;
        data.kind = SymbolKind::Function(Prototype { convention, attributes, defined, ..Prototype::declaration(ty) });
        self.define(symbol, data);
        for (kind, node) in attachments {
            self.upgrader.attach_to_symbol(symbol, kind, node);
        }
        if defined {
            self.upgrader.module.bodies[symbol] = Some(self.function_body(names)?);
        }
        Ok(())
    }
}
