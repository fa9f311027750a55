//! A module: the tables that its functions share, and their bodies.
//!
//! A function pass gets one body, taken out of the module, and the module by shared reference. So the tables are
//! frozen while function passes run, and bodies can be compiled in any order or at once.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::{
    Asm, Attributes, CallConv, CallSite, CastOp, Comdat, Const, ConstKind, Constant, DataLayout, EntityRef, Flags,
    Function, KnownKind, Md, Metadata, Op, Prototype, Range, Result, Signature, Symbol, SymbolData, SymbolKind, Type,
    Types, Value,
};

/// What calls have in common; readers share one among all calls that are alike.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct CallSiteData {
    /// The function type through which the callee is called, which need not be its own.
    pub ty: Type,
    pub convention: CallConv,
    pub attributes: Attributes,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct InlineAsm {
    pub text: Box<str>,
    pub constraints: Box<str>,
    pub side_effects: bool,
}

#[derive(Clone, Debug)]
pub struct Module {
    pub source_name: String,
    pub triple: String,
    /// `module asm`, each line ending in a newline.
    pub assembly: String,
    pub types: Types,
    pub symbols: PrimaryMap<Symbol, SymbolData>,
    pub comdats: Vec<Comdat>,
    pub constants: PrimaryMap<Const, Constant>,
    pub call_sites: PrimaryMap<CallSite, CallSiteData>,
    pub asms: PrimaryMap<Asm, InlineAsm>,
    pub metadata: Metadata,
    pub bodies: SecondaryMap<Symbol, Option<Box<Function>>>,
    /// What readers and passes have to tell the user, short of an error.
    pub warnings: Vec<String>,
}

impl Module {
    pub fn new(layout: DataLayout) -> Self {
        Self {
            source_name: String::new(),
            triple: String::new(),
            assembly: String::new(),
            types: Types::new(layout),
            symbols: PrimaryMap::new(),
            comdats: Vec::new(),
            constants: PrimaryMap::new(),
            call_sites: PrimaryMap::new(),
            asms: PrimaryMap::new(),
            metadata: Metadata::default(),
            bodies: SecondaryMap::new(),
            warnings: Vec::new(),
        }
    }

    /// Looks through all symbols; a caller with many names to find builds its own map.
    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.symbols.iter().find(|(_, data)| *data.name == *name && !data.is_absent()).map(|(symbol, _)| symbol)
    }

    /// The prototype of a symbol that is known to be a function.
    pub fn prototype(&self, function: Symbol) -> &Prototype {
        self.symbols[function].prototype().expect("the symbol is a function")
    }

    pub fn prototype_mut(&mut self, function: Symbol) -> &mut Prototype {
        self.symbols[function].prototype_mut().expect("the symbol is a function")
    }

    pub fn signature(&self, function: Symbol) -> &Signature {
        self.types.signature(self.prototype(function).ty)
    }

    /// The bodies that are in the module now, in the order of their symbols.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        self.bodies.values().filter_map(Option::as_deref)
    }

    /// Lends out each body in turn, for an edit that needs the module too.
    pub fn edit_functions(&mut self, mut edit: impl FnMut(&mut Self, &mut Function) -> Result<()>) -> Result<()> {
        for symbol in self.symbols.keys() {
            if let Some(mut body) = self.bodies[symbol].take() {
                let outcome = edit(self, &mut body);
                self.bodies[symbol] = Some(body);
                outcome.map_err(|error| error.within(symbol))?;
            }
        }
        Ok(())
    }

    /// Returns a body that was taken out.
    pub fn put_back(&mut self, body: Box<Function>) {
        let symbol = body.symbol;
        self.bodies[symbol] = Some(body);
    }

    /// Deletes a symbol that no code or initializer refers to.
    pub fn remove(&mut self, symbol: Symbol) {
        self.symbols[symbol].kind = SymbolKind::Absent;
        self.bodies[symbol] = None;
    }

    pub fn constant(&mut self, ty: Type, kind: ConstKind) -> Const {
        self.constants.push(Constant { ty, kind })
    }

    /// The symbol that a constant points to the start of, through any casts.
    pub fn pointee(&self, mut constant: Const) -> Option<Symbol> {
        loop {
            match self.constants[constant].kind {
                ConstKind::Symbol(symbol) => return Some(symbol),
                ConstKind::Cast(CastOp::Bitcast | CastOp::AddrSpaceCast, inner) | ConstKind::PtrAdd(inner, 0) => {
                    constant = inner;
                }
                _ => return None,
            }
        }
    }

    /// Calls `visit` for each symbol that a constant mentions.
    pub fn visit_symbols(&self, root: Const, mut visit: impl FnMut(Symbol)) {
        let mut pending = vec![root];
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(constant) = pending.pop() {
            match &self.constants[constant].kind {
                ConstKind::Symbol(symbol) => visit(*symbol),
                kind if !kind.parts().is_empty() && seen.insert(constant) => pending.extend(kind.parts().iter().rev()),
                _ => {}
            }
        }
    }

    /// The number that a metadata node holds.
    pub fn metadata_number(&self, md: Md) -> Option<u64> {
        match self.constants[self.metadata.constant(md)?].kind {
            ConstKind::Scalar(bits) => Some(bits),
            _ => None,
        }
    }

    /// The range of a parameter, load or call, as its attributes or metadata or an earlier pass state it.
    pub fn stated_range(&self, function: &Function, value: Value) -> Option<Range> {
        let attribute = match function[value].op {
            Op::Param(index) => self.prototype(function.symbol).attributes.param(index as usize).range(),
            Op::Call { site, .. } => function.range(value).or(self.call_sites[site].attributes.result.range()),
            _ => None,
        };
        attribute.or_else(|| {
            let bounds = self.metadata.attached(function.attachments(value), KnownKind::Range)?;
            let &[Some(start), Some(end)] = self.metadata.items(bounds) else { return None };
            Some(Range { start: self.metadata_number(start)?, end: self.metadata_number(end)? })
        })
    }

    /// Whether an instruction loads from memory that nothing writes while the kernel runs.
    pub fn is_invariant_load(&self, function: &Function, value: Value) -> bool {
        function[value].flags.contains(Flags::INVARIANT)
            || self.metadata.attached(function.attachments(value), KnownKind::InvariantLoad).is_some()
    }

    /// The value of a numeric entry of `llvm.module.flags`.
    pub fn flag(&self, name: &str) -> Option<u64> {
        let metadata = &self.metadata;
        let is_named = |&&flag: &&Md| metadata.item(flag, 1).and_then(|key| metadata.string(key)) == Some(name);
        self.metadata_number(metadata.item(*metadata.named("llvm.module.flags").iter().find(is_named)?, 2)?)
    }

    /// A symbol as LLVM's text spells it, for a message.
    pub fn display(&self, symbol: Symbol) -> String {
        match &*self.symbols[symbol].name {
            "" => {
                let numbered = |data: &&SymbolData| data.name.is_empty() && !data.is_absent();
                format!("@{}", self.symbols.values().take(symbol.index()).filter(numbered).count())
            }
            name => format!("@{}", name.escape_debug()),
        }
    }
}
