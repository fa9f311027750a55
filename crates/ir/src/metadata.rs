//! Metadata: a graph of tuples, strings and constants, and the part of debug information that line tables need.
//!
//! Types, variables and expressions of full debug information are read as [`MdNode::Omitted`].

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::{Attachments, Const, Md, MdKind};

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum MdNode {
    /// Debug information that is not kept, or a node not yet loaded.
    Omitted,
    String(Box<str>),
    Constant(Const),
    Tuple {
        distinct: bool,
        items: Box<[Option<Md>]>,
    },
    File(Box<SourceFile>),
    Unit(Box<CompileUnit>),
    Subprogram(Box<Subprogram>),
    /// A lexical block, or a change of file inside a scope.
    Scope {
        parent: Md,
        file: Option<Md>,
        line: u32,
        column: u32,
    },
    Location(Location),
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct SourceFile {
    pub name: Box<str>,
    pub directory: Box<str>,
    pub checksum: Option<Checksum>,
}

/// Of a source file's contents.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Checksum {
    pub kind: ChecksumKind,
    /// Hexadecimal.
    pub digits: Box<str>,
}

crate::keywords! {
    /// In the order of their numbers in bitcode, which start at 1.
    pub enum ChecksumKind {
        Md5 = "CSK_MD5",
        Sha1 = "CSK_SHA1",
        Sha256 = "CSK_SHA256",
    }
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct CompileUnit {
    /// DWARF's number for the source language.
    pub language: u16,
    pub file: Option<Md>,
    pub producer: Box<str>,
    pub optimized: bool,
    pub level: DebugLevel,
}

crate::keywords! {
    /// How much debug information a front end asked for, in LLVM's order.
    pub enum DebugLevel {
        None = "NoDebug",
        Full = "FullDebug",
        LineTables = "LineTablesOnly",
        Directives = "DebugDirectivesOnly",
    }
}

/// A function as its source has it.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Subprogram {
    pub name: Box<str>,
    pub linkage_name: Box<str>,
    pub file: Option<Md>,
    pub line: u32,
    pub unit: Option<Md>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    pub scope: Md,
    pub inlined_at: Option<Md>,
}

crate::keywords! {
    /// The attachments that passes ask for. Any other name gets an [`MdKind`] too, and is carried along.
    pub enum KnownKind {
        Tbaa = "tbaa",
        AliasScope = "alias.scope",
        NoAlias = "noalias",
        Range = "range",
        FpMath = "fpmath",
        InvariantLoad = "invariant.load",
        NonTemporal = "nontemporal",
        Loop = "llvm.loop",
        CallAlign = "callalign",
    }
}

impl From<KnownKind> for MdKind {
    fn from(kind: KnownKind) -> Self {
        Self::new(kind as usize)
    }
}

type AttachmentList = Box<[(MdKind, Md)]>;

#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub nodes: PrimaryMap<Md, MdNode>,
    /// Such as `llvm.module.flags`, in the order read.
    pub named: Vec<(Box<str>, Vec<Md>)>,
    /// The names past the known ones.
    other_kinds: Vec<Box<str>>,
    kind_ids: FxHashMap<Box<str>, MdKind>,
    lists: PrimaryMap<Attachments, AttachmentList>,
    list_ids: FxHashMap<AttachmentList, Attachments>,
}

impl Metadata {
    pub fn kind(&mut self, name: &str) -> MdKind {
        if let Some(kind) = KnownKind::from_name(name).map(MdKind::from).or_else(|| self.kind_ids.get(name).copied()) {
            return kind;
        }
        let kind = MdKind::new(KnownKind::ALL.len() + self.other_kinds.len());
        self.other_kinds.push(name.into());
        self.kind_ids.insert(name.into(), kind);
        kind
    }

    pub fn kind_name(&self, kind: MdKind) -> &str {
        match KnownKind::ALL.get(kind.index()) {
            Some(known) => known.name(),
            None => &self.other_kinds[kind.index() - KnownKind::ALL.len()],
        }
    }

    pub fn intern_attachments(&mut self, list: &[(MdKind, Md)]) -> Attachments {
        if let Some(&id) = self.list_ids.get(list) {
            return id;
        }
        let id = self.lists.push(list.into());
        self.list_ids.insert(list.into(), id);
        id
    }

    pub fn attachments(&self, id: Attachments) -> &[(MdKind, Md)] {
        &self.lists[id]
    }

    pub fn attached(&self, list: Option<Attachments>, kind: KnownKind) -> Option<Md> {
        self.lists[list?].iter().find(|entry| entry.0 == kind.into()).map(|entry| entry.1)
    }

    /// The nodes under a name such as `nvvm.annotations`.
    pub fn named(&self, name: &str) -> &[Md] {
        self.named.iter().find(|entry| *entry.0 == *name).map_or(&[], |entry| &entry.1)
    }

    /// A tuple's items; nothing for any other node.
    pub fn items(&self, md: Md) -> &[Option<Md>] {
        match &self.nodes[md] {
            MdNode::Tuple { items, .. } => items,
            _ => &[],
        }
    }

    pub fn item(&self, md: Md, index: usize) -> Option<Md> {
        *self.items(md).get(index)?
    }

    pub fn string(&self, md: Md) -> Option<&str> {
        match &self.nodes[md] {
            MdNode::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn constant(&self, md: Md) -> Option<Const> {
        match self.nodes[md] {
            MdNode::Constant(constant) => Some(constant),
            _ => None,
        }
    }
}
