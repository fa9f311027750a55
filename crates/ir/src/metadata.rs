//! Metadata: a graph of tuples, strings and constants, and debug information.
//!
//! What line tables need has a type for each kind of node. Source types and variables are [entities](Entity).

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use crate::{Attachments, Const, Entity, EntityKind, Expression, Field, Function, Intrinsic, Md, MdKind, Op, Value};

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
    Entity(Box<Entity>),
    Expression(Box<Expression>),
}

impl MdNode {
    /// Whether it is what LLVM calls a node, and so can be attached or listed.
    pub fn is_node(&self) -> bool {
        !matches!(self, Self::Omitted | Self::String(_) | Self::Constant(_))
    }

    /// Whether instructions and local variables can be in it.
    pub fn is_local_scope(&self) -> bool {
        matches!(self, Self::Subprogram(_) | Self::Scope { .. })
    }

    /// The nodes that it refers to.
    pub fn links_mut(&mut self) -> Vec<&mut Md> {
        match self {
            Self::Tuple { items, .. } => items.iter_mut().flatten().collect(),
            Self::Unit(unit) => unit.file.iter_mut().chain(&mut unit.globals).collect(),
            Self::Subprogram(subprogram) => {
                let Subprogram { file, unit, scope, ty, variables, .. } = &mut **subprogram;
                [file, unit, scope, ty, variables].into_iter().flatten().collect()
            }
            Self::Scope { parent, file, .. } => file.iter_mut().chain([parent]).collect(),
            Self::Location(location) => location.inlined_at.iter_mut().chain([&mut location.scope]).collect(),
            Self::Entity(entity) => entity.nodes_mut().collect(),
            Self::Omitted | Self::String(_) | Self::Constant(_) | Self::File(_) | Self::Expression(_) => Vec::new(),
        }
    }
}

/// A `dbg.declare` or a `dbg.value`, taken apart.
#[derive(Clone, Copy, Debug)]
pub struct VariableRecord {
    pub kind: Intrinsic,
    /// The variable's address, or its value.
    pub operand: Value,
    pub variable: Md,
    /// [`MdNode::Omitted`] if it is of a kind that is not kept.
    pub expression: Md,
    pub location: Md,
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
    /// A tuple of its global variables.
    pub globals: Option<Md>,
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
    /// The namespace or type that it is declared in.
    pub scope: Option<Md>,
    pub ty: Option<Md>,
    /// A tuple of the variables to name even if they are optimized away.
    pub variables: Option<Md>,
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
        /// On a global variable. Functions and instructions have fields for theirs.
        Debug = "dbg",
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
        self.lists[list?].iter().find(|&&(attached, _)| attached == kind.into()).map(|&(_, node)| node)
    }

    /// The nodes under a name such as `nvvm.annotations`.
    pub fn named(&self, name: &str) -> &[Md] {
        self.named.iter().find(|(list, _)| **list == *name).map_or(&[], |(_, nodes)| nodes)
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

    pub fn location(&self, md: Md) -> Option<Location> {
        match self.nodes[md] {
            MdNode::Location(location) => Some(location),
            _ => None,
        }
    }

    pub fn subprogram(&self, md: Md) -> Option<&Subprogram> {
        match &self.nodes[md] {
            MdNode::Subprogram(subprogram) => Some(subprogram),
            _ => None,
        }
    }

    pub fn entity(&self, md: Md) -> Option<&Entity> {
        match &self.nodes[md] {
            MdNode::Entity(entity) => Some(entity),
            _ => None,
        }
    }

    /// Those among a tuple's items.
    pub fn entities(&self, tuple: Option<Md>) -> impl Iterator<Item = (Md, &Entity)> {
        let items = tuple.map_or(&[][..], |tuple| self.items(tuple));
        items.iter().flatten().filter_map(|&md| Some((md, self.entity(md)?)))
    }

    pub fn expression(&self, md: Md) -> Option<&Expression> {
        match &self.nodes[md] {
            MdNode::Expression(expression) => Some(expression),
            _ => None,
        }
    }

    pub fn units(&self) -> impl Iterator<Item = &CompileUnit> {
        self.named("llvm.dbg.cu").iter().filter_map(|&md| match &self.nodes[md] {
            MdNode::Unit(unit) => Some(&**unit),
            _ => None,
        })
    }

    /// `None` for any other instruction, and for a record that names no local variable.
    pub fn variable_record(&self, function: &Function, value: Value) -> Option<VariableRecord> {
        let Op::Intrinsic { id: kind, .. } = function[value].op else { return None };
        let &[operand, variable, expression] = function.operands(value) else { return None };
        let (Op::Metadata(variable), Op::Metadata(expression)) = (function[variable].op, function[expression].op)
        else {
            return None;
        };
        let scope =
            self.entity(variable).filter(|entity| entity.kind == EntityKind::LocalVariable)?.node(Field::Scope)?;
        let location = function.location(value).filter(|&location| self.location(location).is_some())?;
        self.nodes[scope].is_local_scope().then_some(VariableRecord { kind, operand, variable, expression, location })
    }

    pub fn constant(&self, md: Md) -> Option<Const> {
        match self.nodes[md] {
            MdNode::Constant(constant) => Some(constant),
            _ => None,
        }
    }
}
