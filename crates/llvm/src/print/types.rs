//! Types, by name where a struct has one.

use rustc_hash::{FxHashMap, FxHashSet};
use warpsmith_ir::{Aggregate, Signature, Type, TypeKind};

use super::Printer;
use super::names::Label;

#[derive(Default)]
pub struct Structs {
    /// The shapes that get no name.
    pub literal: FxHashSet<Type>,
    /// The named structs that have been printed, in order.
    used: Vec<Type>,
    labels: FxHashMap<Type, String>,
    taken: FxHashSet<String>,
}

impl Printer<'_> {
    pub(super) fn ty(&mut self, ty: Type) {
        let types = &self.module.types;
        match ty.kind() {
            TypeKind::Aggregate => match types.name(ty).filter(|_| !self.structs.literal.contains(&ty)) {
                Some(name) if matches!(types.aggregate(ty), Aggregate::Struct { .. }) => self.struct_name(ty, name),
                _ => self.aggregate_type(ty),
            },
            TypeKind::Function => {
                let Signature { result, params, variadic } = types.signature(ty);
                self.ty(*result);
                self.text(" (");
                self.separated(params, |printer, &param| printer.ty(param));
                self.close_parameters(params.len(), *variadic);
            }
            _ => put!(self, "{ty}"),
        }
    }

    pub(super) fn close_parameters(&mut self, count: usize, variadic: bool) {
        self.text(match (variadic, count) {
            (false, _) => ")",
            (true, 0) => "...)",
            (true, _) => ", ...)",
        });
    }

    fn struct_name(&mut self, ty: Type, name: &str) {
        let Structs { used, labels, taken, .. } = &mut self.structs;
        let label = labels.entry(ty).or_insert_with(|| {
            let mut unique = name.to_owned();
            while unique.is_empty() || !taken.insert(unique.clone()) {
                unique += &format!(".{}", used.len());
            }
            used.push(ty);
            Label::Text(unique.into()).to_string()
        });
        put!(self, "%{label}");
    }

    fn aggregate_type(&mut self, ty: Type) {
        match self.module.types.aggregate(ty) {
            Aggregate::Array { element, count } => {
                put!(self, "[{count} x ");
                self.ty(*element);
                self.text("]");
            }
            Aggregate::Struct { fields, .. } => self.bracketed(ty, fields, |printer, &field| printer.ty(field)),
        }
    }

    /// Items between the brackets of a vector, array or struct.
    pub(super) fn bracketed<T>(
        &mut self,
        ty: Type,
        items: impl IntoIterator<Item = T>,
        print: impl FnMut(&mut Self, T),
    ) {
        let (open, close) = match ty.is_aggregate().then(|| self.module.types.aggregate(ty)) {
            None => ("<", ">"),
            Some(Aggregate::Array { .. }) => ("[", "]"),
            Some(Aggregate::Struct { fields, packed: false }) => {
                if fields.is_empty() {
                    ("{", "}")
                } else {
                    ("{ ", " }")
                }
            }
            Some(Aggregate::Struct { fields, packed: true }) => {
                if fields.is_empty() {
                    ("<{", "}>")
                } else {
                    ("<{ ", " }>")
                }
            }
        };
        self.text(open);
        self.separated(items, print);
        self.text(close);
    }

    /// Printing one definition may bring up others.
    pub(super) fn struct_definitions(&mut self) {
        let mut printed = 0;
        while let Some(&ty) = self.structs.used.get(printed) {
            self.text(if printed == 0 { "\n" } else { "" });
            self.ty(ty);
            self.text(" = type ");
            self.aggregate_type(ty);
            self.text("\n");
            printed += 1;
        }
    }
}
