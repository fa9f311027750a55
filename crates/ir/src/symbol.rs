//! What a module declares and defines: functions, variables and aliases.

use crate::{Align, Attributes, Const, Effects, Marker, Md, MdKind, Type, keywords};

keywords! {
    pub enum Linkage {
        External = "external",
        AvailableExternally = "available_externally",
        LinkOnce = "linkonce",
        LinkOnceOdr = "linkonce_odr",
        Weak = "weak",
        WeakOdr = "weak_odr",
        Appending = "appending",
        Internal = "internal",
        Private = "private",
        ExternWeak = "extern_weak",
        Common = "common",
    }
}

impl Linkage {
    /// Whether no other module can name the symbol.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }

    /// Whether linking may replace the definition with one that behaves differently.
    pub fn is_interposable(self) -> bool {
        matches!(self, Self::LinkOnce | Self::Weak | Self::ExternWeak | Self::Common)
    }
}

keywords! {
    pub enum Visibility {
        Default = "default",
        Hidden = "hidden",
        Protected = "protected",
    }
}

keywords! {
    pub enum UnnamedAddr {
        No = "",
        Global = "unnamed_addr",
        Local = "local_unnamed_addr",
    }
}

keywords! {
    pub enum ComdatKind {
        Any = "any",
        ExactMatch = "exactmatch",
        Largest = "largest",
        NoDeduplicate = "nodeduplicate",
        SameSize = "samesize",
    }
}

/// A group of symbols that a linker keeps or drops together.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Comdat {
    pub name: Box<str>,
    pub kind: ComdatKind,
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
pub struct CallConv(pub u16);

impl CallConv {
    pub const C: Self = Self(0);
    pub const FAST: Self = Self(8);
    pub const PTX_KERNEL: Self = Self(71);
    pub const SPIR_KERNEL: Self = Self(76);
    pub const AMDGPU_KERNEL: Self = Self(91);

    pub fn is_kernel(self) -> bool {
        matches!(self, Self::PTX_KERNEL | Self::SPIR_KERNEL | Self::AMDGPU_KERNEL)
    }
}

#[derive(Clone, Debug)]
pub struct SymbolData {
    /// Empty for a numbered symbol such as `@0`.
    pub name: Box<str>,
    pub kind: SymbolKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub unnamed_addr: UnnamedAddr,
    pub dso_local: bool,
    pub address_space: u32,
    pub align: Option<Align>,
    pub section: Option<Box<str>>,
    /// An index into the module's comdats.
    pub comdat: Option<u32>,
    /// Attachments other than `!dbg`.
    pub metadata: Vec<(MdKind, Md)>,
}

#[derive(Clone, Debug)]
pub enum SymbolKind {
    Function(Prototype),
    Variable(Variable),
    Alias {
        ty: Type,
        target: Const,
    },
    /// Deleted, or named by a reader before its definition. Ids are never reused.
    Absent,
}

/// What callers know of a function.
#[derive(Clone, Debug)]
pub struct Prototype {
    /// A function type.
    pub ty: Type,
    pub convention: CallConv,
    pub attributes: Attributes,
    /// Whether it has a body, even one that is not loaded yet or that a pass holds at the moment.
    pub defined: bool,
    /// Its `!dbg`.
    pub subprogram: Option<Md>,
    /// The truth about a target's intrinsic, from that target's table. It overrides the attributes.
    pub effects: Option<Effects>,
}

impl Prototype {
    pub fn declaration(ty: Type) -> Self {
        Self {
            ty,
            convention: CallConv::C,
            attributes: Attributes::default(),
            defined: false,
            subprogram: None,
            effects: None,
        }
    }

    pub fn is_kernel(&self) -> bool {
        self.convention.is_kernel()
    }

    pub fn has(&self, marker: Marker) -> bool {
        self.attributes.function.has(marker)
    }

    /// The value of a string attribute of the function.
    pub fn string(&self, key: &str) -> Option<&str> {
        self.attributes.function.string(key)
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub ty: Type,
    /// `None` for a declaration.
    pub initializer: Option<Const>,
    pub constant: bool,
    pub externally_initialized: bool,
    pub thread_local: bool,
}

impl Variable {
    pub fn new(ty: Type, initializer: Option<Const>) -> Self {
        Self { ty, initializer, constant: false, externally_initialized: false, thread_local: false }
    }
}

impl SymbolData {
    /// An external symbol in address space 0, with nothing else said about it.
    pub fn new(name: impl Into<Box<str>>, kind: SymbolKind) -> Self {
        Self {
            name: name.into(),
            kind,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            unnamed_addr: UnnamedAddr::No,
            dso_local: false,
            address_space: 0,
            align: None,
            section: None,
            comdat: None,
            metadata: Vec::new(),
        }
    }

    /// The type of its address.
    pub fn pointer_type(&self) -> Type {
        Type::pointer(self.address_space)
    }

    pub fn prototype(&self) -> Option<&Prototype> {
        match &self.kind {
            SymbolKind::Function(prototype) => Some(prototype),
            _ => None,
        }
    }

    pub fn prototype_mut(&mut self) -> Option<&mut Prototype> {
        match &mut self.kind {
            SymbolKind::Function(prototype) => Some(prototype),
            _ => None,
        }
    }

    pub fn variable(&self) -> Option<&Variable> {
        match &self.kind {
            SymbolKind::Variable(variable) => Some(variable),
            _ => None,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self.kind, SymbolKind::Absent)
    }

    pub fn is_definition(&self) -> bool {
        match &self.kind {
            SymbolKind::Function(prototype) => prototype.defined,
            SymbolKind::Variable(variable) => variable.initializer.is_some(),
            SymbolKind::Alias { .. } => true,
            SymbolKind::Absent => false,
        }
    }

    /// Whether LLVM reserves the name: an intrinsic, or a list such as `llvm.used`.
    pub fn is_reserved(&self) -> bool {
        self.name.starts_with("llvm.")
    }
}
