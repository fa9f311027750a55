//! Gives the ids of an input their counterparts in the linked module, each on first use.

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Aggregate, Asm, Attachments, Attr, Attributes, CallSite, CallSiteData, Const, ConstKind, EntityRef, Linkage, Md,
    MdKind, MdNode, Module, PackedOption, Prototype, SecondaryMap, Signature, Symbol, SymbolData, SymbolKind,
    Translation, Type, Variable,
};

use super::Linker;

#[derive(Default)]
pub(super) struct Maps {
    pub symbols: SecondaryMap<Symbol, PackedOption<Symbol>>,
    /// From the counterpart of each symbol that has no name outside its module, back to that symbol.
    pub locals: FxHashMap<Symbol, Symbol>,
    types: FxHashMap<Type, Type>,
    constants: FxHashMap<Const, Const>,
    sites: FxHashMap<CallSite, CallSite>,
    asms: FxHashMap<Asm, Asm>,
    nodes: FxHashMap<Md, Md>,
    lists: FxHashMap<Attachments, Attachments>,
    /// The metadata that has an id and no contents yet. It may be cyclic, and its chains long.
    unfinished: Vec<(Md, Md)>,
}

pub(super) struct Translator<'a> {
    pub from: &'a Module,
    pub maps: &'a mut Maps,
    pub number: u32,
    pub linker: &'a mut Linker,
}

/// Looks an id up in one of the maps, or else makes its counterpart and records it.
macro_rules! remembered {
    ($this:ident.$map:ident, $id:expr, $make:expr) => {
        if let Some(&known) = $this.maps.$map.get(&$id) {
            known
        } else {
            let made = $make;
            $this.maps.$map.insert($id, made);
            made
        }
    };
}

impl Translation for Translator<'_> {
    #[inline]
    fn ty(&mut self, ty: Type) -> Type {
        if ty.is_aggregate() || ty.is_function() { remembered!(self.types, ty, self.interned(ty)) } else { ty }
    }

    fn symbol(&mut self, original: Symbol) -> Symbol {
        let symbol = self.maps.symbols[original].expand().unwrap_or_else(|| self.declare(original));
        self.maps.symbols[original] = symbol.into();
        symbol
    }

    fn call_site(&mut self, site: CallSite) -> CallSite {
        remembered!(self.sites, site, {
            let original = &self.from.call_sites[site];
            let data = CallSiteData {
                ty: self.ty(original.ty),
                convention: original.convention,
                attributes: self.attributes(&original.attributes),
            };
            self.linker.module.call_sites.push(data)
        })
    }

    fn asm(&mut self, asm: Asm) -> Asm {
        remembered!(self.asms, asm, self.linker.module.asms.push(self.from.asms[asm].clone()))
    }

    fn md(&mut self, md: Md) -> Md {
        remembered!(self.nodes, md, {
            let copy = self.linker.module.metadata.nodes.push(MdNode::Omitted);
            self.maps.unfinished.push((md, copy));
            copy
        })
    }

    fn attachments(&mut self, list: Attachments) -> Attachments {
        remembered!(self.lists, list, {
            let entries = self.attached(self.from.metadata.attachments(list));
            self.linker.module.metadata.intern_attachments(&entries)
        })
    }
}

impl Translator<'_> {
    fn interned(&mut self, ty: Type) -> Type {
        let types = &self.from.types;
        if ty.is_function() {
            let Signature { result, params, variadic } = types.signature(ty);
            let signature = Signature {
                result: self.ty(*result),
                params: params.iter().map(|&param| self.ty(param)).collect(),
                variadic: *variadic,
            };
            return self.linker.module.types.function(signature);
        }
        let copy = match types.aggregate(ty) {
            &Aggregate::Array { element, count } => {
                let element = self.ty(element);
                self.linker.module.types.array(element, count)
            }
            Aggregate::Struct { fields, packed } => {
                let fields: Vec<Type> = fields.iter().map(|&field| self.ty(field)).collect();
                self.linker.module.types.structure(&fields, *packed)
            }
        };
        let copy = copy.expect("every input is read with one layout, and this type was within the limits there");
        if let Some(name) = types.name(ty) {
            self.linker.module.types.set_name(copy, name);
        }
        copy
    }

    fn attributes(&mut self, original: &Attributes) -> Attributes {
        let mut copy = original.clone();
        for (set, original_set) in copy.params.iter_mut().zip(&original.params) {
            for attr in original_set.attrs() {
                if let Attr::Pointee(kind, ty) = *attr {
                    set.set(Attr::Pointee(kind, self.ty(ty)));
                }
            }
        }
        copy
    }

    fn attached(&mut self, entries: &[(MdKind, Md)]) -> Vec<(MdKind, Md)> {
        entries
            .iter()
            .map(|&(kind, md)| (self.linker.module.metadata.kind(self.from.metadata.kind_name(kind)), self.md(md)))
            .collect()
    }

    fn constant(&mut self, constant: Const) -> Const {
        remembered!(self.constants, constant, {
            let original = &self.from.constants[constant];
            let kind = match original.kind {
                ConstKind::Aggregate(ref members) => {
                    ConstKind::Aggregate(members.iter().map(|&member| self.constant(member)).collect())
                }
                ConstKind::Symbol(symbol) => ConstKind::Symbol(self.symbol(symbol)),
                ConstKind::Cast(op, inner) => ConstKind::Cast(op, self.constant(inner)),
                ConstKind::PtrAdd(base, offset) => ConstKind::PtrAdd(self.constant(base), offset),
                ConstKind::Binary(op, parts) => ConstKind::Binary(op, parts.map(|part| self.constant(part))),
                ref plain => plain.clone(),
            };
            let ty = self.ty(original.ty);
            self.linker.module.constant(ty, kind)
        })
    }

    /// What a symbol is to those who do not have its definition.
    pub fn declaration(&mut self, original: Symbol) -> SymbolData {
        let data = &self.from.symbols[original];
        let kind = match data.kind {
            SymbolKind::Function(ref prototype) => {
                let ty = self.ty(prototype.ty);
                let attributes = self.attributes(&prototype.attributes);
                SymbolKind::Function(Prototype {
                    convention: prototype.convention,
                    attributes,
                    ..Prototype::declaration(ty)
                })
            }
            SymbolKind::Variable(ref variable) => {
                SymbolKind::Variable(Variable { ty: self.ty(variable.ty), initializer: None, ..*variable })
            }
            SymbolKind::Alias { ty, .. } if ty.is_function() => {
                SymbolKind::Function(Prototype::declaration(self.ty(ty)))
            }
            SymbolKind::Alias { ty, .. } => SymbolKind::Variable(Variable::new(self.ty(ty), None)),
            SymbolKind::Absent => SymbolKind::Absent,
        };
        let linkage = if data.linkage.is_local() || data.linkage == Linkage::ExternWeak {
            data.linkage
        } else {
            Linkage::External
        };
        let name = data.name.clone();
        let section = data.section.clone();
        SymbolData { name, kind, linkage, section, comdat: None, metadata: Vec::new(), ..*data }
    }

    pub fn definition(&mut self, original: Symbol) -> SymbolData {
        let data = &self.from.symbols[original];
        let mut copy = self.declaration(original);
        match (&data.kind, &mut copy.kind) {
            (SymbolKind::Function(prototype), SymbolKind::Function(copy)) => {
                copy.defined = prototype.defined;
                copy.subprogram = prototype.subprogram.map(|md| self.md(md));
            }
            (SymbolKind::Variable(variable), SymbolKind::Variable(copy)) => {
                copy.initializer = variable.initializer.map(|constant| self.constant(constant))
            }
            (&SymbolKind::Alias { ty, target }, kind) => {
                *kind = SymbolKind::Alias { ty: self.ty(ty), target: self.constant(target) }
            }
            _ => {}
        }
        let comdat = data.comdat.map(|comdat| self.linker.comdat(&self.from.comdats[comdat as usize]));
        SymbolData { linkage: data.linkage, comdat, metadata: self.attached(&data.metadata), ..copy }
    }

    /// The symbol of this name, declared now if there is none. Where two want one name, the local one gives way.
    fn declare(&mut self, original: Symbol) -> Symbol {
        let data = &self.from.symbols[original];
        let is_shared = !data.linkage.is_local() && !data.name.is_empty() && !data.is_absent();
        let holder = self.linker.names.get(&data.name).copied();
        if let Some(symbol) =
            holder.filter(|&holder| is_shared && !self.linker.module.symbols[holder].linkage.is_local())
        {
            return symbol;
        }
        let declaration = self.declaration(original);
        let Linker { module, names, origins, .. } = &mut *self.linker;
        let symbol = module.symbols.push(declaration);
        origins[symbol] = self.number;
        if !is_shared {
            self.maps.locals.insert(symbol, original);
        }
        if !data.name.is_empty() && !data.is_absent() {
            let (keeper, loser) =
                if is_shared { (symbol, holder) } else { (holder.unwrap_or(symbol), holder.map(|_| symbol)) };
            names.insert(data.name.clone(), keeper);
            if let Some(loser) = loser {
                let numbered = (symbol.index()..).map(|number| Box::from(format!("{}.{number}", data.name)));
                let name = numbered
                    .into_iter()
                    .find(|name| !names.contains_key(name))
                    .expect("there are more numbers than names");
                module.symbols[loser].name.clone_from(&name);
                names.insert(name, loser);
            }
        }
        symbol
    }

    /// Fills in the metadata that has been given ids.
    pub fn finish(&mut self) {
        while let Some((original, copy)) = self.maps.unfinished.pop() {
            let mut node = self.from.metadata.nodes[original].clone();
            if let MdNode::Constant(constant) = &mut node {
                *constant = self.constant(*constant);
            }
            for link in node.links_mut() {
                *link = self.md(*link);
            }
            self.linker.module.metadata.nodes[copy] = node;
        }
    }
}
