//! The layer between the readers and the IR, where every dialect becomes the one canonical form.
//!
//! A reader decodes syntax and says what it found. Whatever LLVM can say in several ways, or once said differently, is
//! settled here, so that text and bitcode cannot disagree and no pass knows that dialects exist.

mod address;
mod amdgcn;
mod annotations;
mod asm_goto;
pub mod attributes;
mod body;
mod convergence;
mod debug_info;
mod derived;
mod intrinsics;
mod nvvm;
mod terms;
mod variables;

use std::fmt::Display;

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    CallSite, EntityRef, Error, Intrinsic, KnownKind, Linkage, Md, MdKind, Module, Prototype, Result, Scope,
    SecondaryMap, Signature, Symbol, SymbolData, SymbolKind, Type, Types, Visibility, ensure, error,
};

pub use self::body::Body;
pub use self::debug_info::LANGUAGE_C;
pub use self::intrinsics::{Call, Rewrite, Rewritten};
pub use self::terms::{Operator, TermId, TermKind, Terms};

/// A module being read, and what the upgrade has learned about its symbols.
pub struct Upgrader {
    pub module: Module,
    pub keeps_variables: bool,
    pub keeps_alignments: bool,
    rewrites: SecondaryMap<Symbol, Rewrite>,
    /// The intrinsics among the first `indexed` symbols. Only a rewrite that calls one has to find it by name.
    intrinsics: FxHashMap<Box<str>, Symbol>,
    indexed: usize,
    /// For the calls that rewrites make, by function type.
    plain_sites: FxHashMap<Type, CallSite>,
    /// How many metadata nodes [`Self::check_debug_info`] has seen.
    checked_nodes: usize,
}

impl Upgrader {
    pub fn new(triple: &str, layout: &str, options: &crate::ReadOptions) -> Result<Self> {
        let mut module = Module::new((options.layout)(triple, layout)?);
        module.triple = triple.into();
        Ok(Self {
            module,
            keeps_variables: options.keep_variables,
            keeps_alignments: options.keep_alignments,
            rewrites: SecondaryMap::new(),
            intrinsics: FxHashMap::default(),
            indexed: 0,
            plain_sites: FxHashMap::default(),
            checked_nodes: 0,
        })
    }

    /// Adds a symbol of which only the name is known so far.
    pub fn mention(&mut self, name: &[u8]) -> Result<Symbol> {
        let name = str::from_utf8(name).map_err(|_| error!("the name @{} is not UTF-8", name.escape_ascii()))?;
        let symbol = self.module.symbols.push(SymbolData::new(name, SymbolKind::Absent));
        match Rewrite::for_name(name) {
            Rewrite::None => {}
            // Only AMD's processors have a mode that can change.
            _ if name == "llvm.get.rounding" && self.module.triple.starts_with("amdg") => {}
            Rewrite::Variable(_) if !self.keeps_variables => self.rewrites[symbol] = Rewrite::Dropped,
            rewrite => self.rewrites[symbol] = rewrite,
        }
        Ok(symbol)
    }

    /// Says what a mentioned symbol is. It keeps its name, whatever `data` has.
    pub fn define(&mut self, symbol: Symbol, mut data: SymbolData) {
        data.dso_local |= is_local_by_nature(&data);
        if let SymbolKind::Function(prototype) = &mut data.kind
            && !prototype.defined
            && !self.upgrade_declaration(symbol, prototype)
        {
            data.kind = SymbolKind::Absent;
        }
        let slot = &mut self.module.symbols[symbol];
        data.name = std::mem::take(&mut slot.name);
        *slot = data;
    }

    /// Declares a called intrinsic that the file has not, or not yet.
    pub fn declare_implicitly(&mut self, symbol: Symbol, ty: Type) {
        let data = &mut self.module.symbols[symbol];
        if data.is_absent() && data.is_reserved() {
            data.kind = SymbolKind::Function(Prototype::declaration(ty));
        }
    }

    /// The intrinsic of this name, if a rewrite has had to declare it.
    pub fn synthesized(&self, name: &[u8]) -> Option<Symbol> {
        self.intrinsics.get(str::from_utf8(name).ok()?).copied()
    }

    /// The symbol of the intrinsic with this name, mentioned now if it was not before.
    fn intrinsic(&mut self, name: &str) -> Symbol {
        let symbols = &mut self.module.symbols;
        for symbol in (self.indexed..symbols.len()).map(Symbol::new).filter(|&symbol| symbols[symbol].is_reserved()) {
            self.intrinsics.insert(symbols[symbol].name.clone(), symbol);
        }
        let symbol = self.intrinsics.get(name).copied().unwrap_or_else(|| {
            let symbol = symbols.push(SymbolData::new(name, SymbolKind::Absent));
            self.intrinsics.insert(name.into(), symbol);
            symbol
        });
        self.indexed = symbols.len();
        symbol
    }

    /// What an attachment under this name becomes.
    pub fn attachment_kind(&mut self, name: &str) -> AttachmentKind {
        match name {
            "dbg" => AttachmentKind::Debug,
            "DIAssignID" | "heapallocsite" => AttachmentKind::Dropped,
            _ => AttachmentKind::Kept(self.module.metadata.kind(name)),
        }
    }

    pub fn attach_to_symbol(&mut self, symbol: Symbol, kind: AttachmentKind, node: Md) {
        let data = &mut self.module.symbols[symbol];
        match (kind, &mut data.kind) {
            (AttachmentKind::Kept(kind), _) => data.metadata.push((kind, node)),
            (AttachmentKind::Debug, SymbolKind::Function(prototype)) if prototype.defined => {
                prototype.subprogram = Some(node);
            }
            (AttachmentKind::Debug, SymbolKind::Variable(_)) => data.metadata.push((KnownKind::Debug.into(), node)),
            _ => {}
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum AttachmentKind {
    /// `!dbg`: an instruction's location, a function's subprogram, or a global's source variable.
    Debug,
    /// What only LLVM's own tracking of variables uses.
    Dropped,
    Kept(MdKind),
}

/// Whether a symbol is `dso_local` without saying so.
pub fn is_local_by_nature(data: &SymbolData) -> bool {
    data.linkage.is_local() || data.visibility != Visibility::Default && data.linkage != Linkage::ExternWeak
}

/// The error for a part of LLVM's language that the IR has no place for.
#[cold]
pub fn unsupported(what: impl Display) -> Error {
    error!("{what} is not supported")
}

pub fn sync_scope(name: &str) -> Result<Scope> {
    Scope::from_name(name).ok_or_else(|| unsupported(format_args!("syncscope({name:?})")))
}

/// The operand bundle that names a call's convergence token.
pub const CONVERGENCE_BUNDLE: &str = "convergencectrl";

/// The operand bundle with which an assumption states a pointer's alignment.
pub const ALIGN_BUNDLE: &str = "align";

/// Of the other operand bundles, only an assumption's extra facts can be dropped.
pub fn check_bundle(tag: &str, callee: Rewrite) -> Result<()> {
    if callee == Rewrite::Generic(Intrinsic::Assume) {
        return Ok(());
    }
    Err(unsupported(format_args!("the operand bundle {tag:?}")))
}

/// The type that gives a target extension type its layout.
pub fn target_type(name: &str) -> Result<Type> {
    match name {
        "amdgcn.named.barrier" => Ok(Type::NAMED_BARRIER),
        _ if name.starts_with("spirv.") || name.starts_with("dx.") => Ok(Type::PTR),
        _ => Err(unsupported(format_args!("the type target({name:?})"))),
    }
}

/// Function types do not nest, so nothing has to limit their depth.
pub fn function_type(types: &mut Types, signature: Signature) -> Result<Type> {
    let nests = signature.result.is_function() || signature.params.iter().any(|param| param.is_function());
    ensure!(!nests, "a function cannot take or return a function, only a pointer to one");
    Ok(types.function(signature))
}
