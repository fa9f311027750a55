//! Attributes and calling conventions.

use warpsmith_ir::{Attr, AttrSet, CallConv, Marker, MemoryEffects, ModRef, Range, sign_extend};

use super::Printer;
use super::names::Quoted;
use crate::spelling::{ACCESSES, CONVENTIONS, FLOAT_CLASSES, word_for};

impl<'m> Printer<'m> {
    /// With a space after it, unless it is the default.
    pub(super) fn convention(&mut self, convention: CallConv) {
        match word_for(&CONVENTIONS, convention) {
            Some(word) => self.word_if(convention != CallConv::C, word),
            None => put!(self, "cc {} ", convention.0),
        }
    }

    /// The attributes of a parameter or result, each with a space after it.
    pub(super) fn attributes(&mut self, set: &AttrSet) {
        for marker in set.markers() {
            put!(self, "{} ", if marker == Marker::NoCapture { "captures(none)" } else { marker.name() });
        }
        // As in LLVM, `byval` and its kin come before `align`.
        let is_pointee = |attr: &&Attr| matches!(attr, Attr::Pointee(..));
        for attr in set.attrs().iter().filter(is_pointee).chain(set.attrs().iter().filter(|attr| !is_pointee(attr))) {
            self.attribute(attr);
            self.text(" ");
        }
    }

    /// The number of a function's or call's attributes, with a space before it.
    pub(super) fn group_number(&mut self, set: &'m AttrSet) {
        if !set.is_empty() && !self.is_brief {
            let number = self.groups.number(set);
            put!(self, " #{number}");
        }
    }

    pub(super) fn attribute_groups(&mut self) {
        for (number, set) in std::mem::take(&mut self.groups).items.into_iter().enumerate() {
            put!(self, "{}attributes #{number} = {{ ", if number == 0 { "\n" } else { "" });
            for marker in set.markers() {
                put!(self, "{marker} ");
            }
            for attr in set.attrs() {
                match attr {
                    Attr::Align(align) => put!(self, "align={align}"),
                    Attr::StackAlign(align) => put!(self, "alignstack={align}"),
                    _ => self.attribute(attr),
                }
                self.text(" ");
            }
            self.text("}\n");
        }
    }

    fn attribute(&mut self, attr: &Attr) {
        match *attr {
            Attr::Align(align) => put!(self, "align {align}"),
            Attr::StackAlign(align) => put!(self, "alignstack({align})"),
            Attr::Dereferenceable(bytes) => put!(self, "dereferenceable({bytes})"),
            Attr::DereferenceableOrNull(bytes) => put!(self, "dereferenceable_or_null({bytes})"),
            Attr::Memory(effects) => self.memory(effects),
            Attr::NoFpClass(mut classes) => {
                let takes = |&&(_, class): &&(&str, u16)| {
                    let is_whole = classes & class == class;
                    classes &= if is_whole { !class } else { !0 };
                    is_whole
                };
                let words: Vec<&str> = FLOAT_CLASSES.iter().filter(takes).map(|&(name, _)| name).collect();
                put!(self, "nofpclass({})", words.join(" "));
            }
            Attr::Pointee(kind, ty) => {
                put!(self, "{kind}(");
                self.ty(ty);
                self.text(")");
            }
            Attr::Range(ty, Range { start, end }) => {
                let [start, end] = [start, end].map(|bound| sign_extend(bound.into(), ty.lane_bits().clamp(1, 128)));
                put!(self, "range({ty} {start}, {end})");
            }
            Attr::String(ref key, ref value) if value.is_empty() => put!(self, "{}", Quoted(key.as_bytes())),
            Attr::String(ref key, ref value) => put!(self, "{}={}", Quoted(key.as_bytes()), Quoted(value.as_bytes())),
        }
    }

    /// The default, which may be left out if it is `none`, and then each place that differs from it.
    fn memory(&mut self, effects: MemoryEffects) {
        let MemoryEffects { arguments, inaccessible, other } = effects;
        let needs_default = other != ModRef::NONE || effects == MemoryEffects::all(other);
        let places = [("argmem: ", arguments), ("inaccessiblemem: ", inaccessible)];
        let parts = needs_default
            .then_some(("", other))
            .into_iter()
            .chain(places.into_iter().filter(|&(_, access)| access != other));
        self.text("memory(");
        self.separated(parts, |printer, (place, access)| {
            put!(printer, "{place}{}", word_for(&ACCESSES, access).unwrap_or(""))
        });
        self.text(")");
    }
}
