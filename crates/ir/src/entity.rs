//! What a debugger needs beyond line tables: the types and variables of the source program.
//!
//! No pass looks into these, and they become DWARF entries almost one for one. So one sparse record serves every kind, under
//! LLVM's own names for the kinds and their fields.

use crate::{Md, keywords};

keywords! {
    pub enum EntityKind {
        BasicType = "DIBasicType",
        DerivedType = "DIDerivedType",
        CompositeType = "DICompositeType",
        SubroutineType = "DISubroutineType",
        Subrange = "DISubrange",
        Enumerator = "DIEnumerator",
        Namespace = "DINamespace",
        LocalVariable = "DILocalVariable",
        GlobalVariable = "DIGlobalVariable",
        /// What a global variable's `!dbg` names: the source's variable, and the way to it from the symbol's address.
        GlobalVariableExpression = "DIGlobalVariableExpression",
    }
}

keywords! {
    /// In the order printed. Sizes, alignments and offsets are in bits.
    pub enum Field {
        Tag = "tag",
        Name = "name",
        LinkageName = "linkageName",
        /// Which parameter a variable is, counted from 1.
        Argument = "arg",
        Scope = "scope",
        File = "file",
        Line = "line",
        Type = "type",
        BaseType = "baseType",
        Size = "size",
        Align = "align",
        Offset = "offset",
        Encoding = "encoding",
        Flags = "flags",
        Elements = "elements",
        /// A function's result, and then its parameters.
        Types = "types",
        /// Among other things, the value of the discriminator that selects a variant.
        ExtraData = "extraData",
        Discriminator = "discriminator",
        /// The target's DWARF number for the address space that a pointer points into.
        AddressSpace = "dwarfAddressSpace",
        Count = "count",
        LowerBound = "lowerBound",
        Value = "value",
        IsUnsigned = "isUnsigned",
        IsLocal = "isLocal",
        Variable = "var",
        Expression = "expr",
    }
}

bitflags::bitflags! {
    /// Those of LLVM's `DIFlags` that change what a debugger shows.
    #[derive(Clone, Copy, PartialEq, Eq, Debug)]
    pub struct EntityFlags: u64 {
        const DECLARATION = 1 << 2;
        const ARTIFICIAL = 1 << 6;
        const VECTOR = 1 << 11;
        const STATIC_MEMBER = 1 << 12;
        const BIT_FIELD = 1 << 19;
        const ENUM_CLASS = 1 << 24;
    }
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum FieldValue {
    Number(u64),
    Text(Box<str>),
    Node(Md),
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Entity {
    pub kind: EntityKind,
    pub distinct: bool,
    /// Sorted, and without those that have their default.
    fields: Vec<(Field, FieldValue)>,
}

impl Entity {
    pub fn new(kind: EntityKind, distinct: bool) -> Self {
        Self { kind, distinct, fields: Vec::new() }
    }

    pub fn set(&mut self, field: Field, value: FieldValue) {
        let is_default = match &value {
            FieldValue::Number(0) => !matches!(field, Field::AddressSpace | Field::Count | Field::Value),
            FieldValue::Text(text) => text.is_empty(),
            _ => false,
        };
        self.fields.retain(|(other, _)| *other != field);
        if !is_default {
            let place = self.fields.partition_point(|(other, _)| *other < field);
            self.fields.insert(place, (field, value));
        }
    }

    pub fn get(&self, field: Field) -> Option<&FieldValue> {
        self.fields.iter().find(|(other, _)| *other == field).map(|(_, value)| value)
    }

    pub fn number(&self, field: Field) -> Option<u64> {
        match self.get(field)? {
            FieldValue::Number(number) => Some(*number),
            _ => None,
        }
    }

    pub fn text(&self, field: Field) -> Option<&str> {
        match self.get(field)? {
            FieldValue::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn node(&self, field: Field) -> Option<Md> {
        match self.get(field)? {
            FieldValue::Node(md) => Some(*md),
            _ => None,
        }
    }

    pub fn has(&self, flag: EntityFlags) -> bool {
        self.number(Field::Flags).is_some_and(|flags| flags & flag.bits() != 0)
    }

    pub(crate) fn nodes_mut(&mut self) -> impl Iterator<Item = &mut Md> {
        self.fields.iter_mut().filter_map(|(_, value)| match value {
            FieldValue::Node(md) => Some(md),
            _ => None,
        })
    }
}

/// A `DIExpression` of the kinds that front ends write: the way from an address or a value to a variable.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct Expression {
    pub steps: Vec<ExpressionStep>,
    /// The bits of the variable that it leads to, unless that is all.
    pub fragment: Option<std::ops::Range<u64>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ExpressionStep {
    Deref,
    Offset(u64),
    /// The address is in the address space that has this number in the target's DWARF.
    InSpace(u64),
}
