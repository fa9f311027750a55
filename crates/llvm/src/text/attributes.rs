//! Attributes, and the numbered groups of them that a file defines last.

use smallvec::SmallVec;
use warpsmith_ir::{
    Attr, AttrSet, Attributes, CallConv, CallSite, Marker, MemoryEffects, ModRef, Pointee, Prototype, Result, Symbol,
    SymbolKind, Type, ensure, error,
};

use super::Parser;
use super::cursor::lossy;
use super::names::Numbered;
use crate::spelling::{ACCESSES, CONVENTIONS, FLOAT_CLASSES, meaning};
use crate::upgrade::attributes::{
    add_denormal_modes, add_marker, add_range, add_string, alignment, merge, restrict_memory, with_errno,
};
use crate::upgrade::{TermKind, unsupported};

pub type Groups = SmallVec<[u32; 2]>;

/// The attributes in one place, as written.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Written {
    pub set: AttrSet,
    pub groups: Groups,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// A parameter, an argument or a result.
    Value,
    Function,
    Group,
}

#[derive(Default)]
pub struct State {
    groups: Vec<AttrSet>,
    group_indices: Numbered<usize>,
    pub of_functions: Vec<(Symbol, Groups)>,
    pub of_calls: Vec<(CallSite, Groups)>,
}

/// The attributes that mean nothing on a GPU. Outside a group, only a list can tell them from what follows.
#[rustfmt::skip]
fn is_hint(word: &str) -> bool {
    word.starts_with("sanitize_") || matches!(word,
        "allocalign" | "allockind" | "allocptr" | "allocsize" | "coro_elide_safe" | "coro_only_destroy_when_complete"
        | "dead_on_return" | "disable_sanitizer_instrumentation" | "flatten" | "fn_ret_thunk_extern"
        | "hybrid_patchable" | "initializes" | "jumptable" | "nest" | "nocf_check" | "nocreateundeforpoison" | "noext"
        | "noimplicitfloat" | "noipa" | "nonlazybind" | "nooutline" | "noprofile" | "noredzone" | "nosanitize_bounds"
        | "nosanitize_coverage" | "optdebug" | "optforfuzzing" | "presplitcoroutine" | "safestack"
        | "shadowcallstack" | "skipprofile" | "speculative_load_hardening" | "ssp" | "sspreq" | "sspstrong"
        | "swiftasync" | "swifterror" | "swiftself" | "uwtable" | "vscale_range")
}

impl Parser<'_> {
    /// An optional calling convention.
    pub(super) fn convention(&mut self) -> Result<CallConv> {
        let word = self.text.peek_word();
        let (convention, length) = match word {
            [b'c', b'c'] => {
                self.text.advance(2);
                return self.text.number().map(CallConv);
            }
            [b'c', b'c', b'0'..=b'9', ..] => (lossy(&word[2..]).parse().ok().map(CallConv), word.len()),
            _ if word.ends_with(b"cc") || word.contains(&b'_') => (meaning(&CONVENTIONS, word), word.len()),
            _ => (None, 0),
        };
        Ok(convention.inspect(|_| self.text.advance(length)).unwrap_or(CallConv::C))
    }

    /// A type and the attributes after it, of which an old `byval` takes its type from the pointer's.
    #[inline]
    pub(super) fn type_and_attributes(&mut self) -> Result<(Type, Written)> {
        self.types.pointee = None;
        Ok((self.ty()?, self.attributes(Place::Value)?))
    }

    #[inline]
    pub(super) fn attributes(&mut self, place: Place) -> Result<Written> {
        let mut written = Written::default();
        while matches!(self.text.peek(), b'a'..=b'z' | b'"' | b'#') {
            let offset = self.text.offset();
            if !self.attribute(place, &mut written).map_err(|error| error.at_offset(offset))? {
                break;
            }
        }
        Ok(written)
    }

    /// Returns whether there was one.
    fn attribute(&mut self, place: Place, Written { set, groups }: &mut Written) -> Result<bool> {
        let start = self.text;
        match start.peek() {
            b'"' => {
                let key = self.text.text()?;
                let value = if self.text.eat(b'=') { self.text.text()? } else { "".into() };
                return add_string(set, &key, &value).map(|()| true);
            }
            b'#' if place == Place::Function && start.peek_at(1).is_ascii_digit() => {
                self.text.advance(1);
                groups.push(self.text.number()?);
                return Ok(true);
            }
            b'#' => return Ok(false),
            _ => {}
        }
        match &*lossy(self.text.word()) {
            "align" => set.set(Attr::Align(alignment(self.attribute_number()?)?)),
            "alignstack" => set.set(Attr::StackAlign(alignment(self.attribute_number()?)?)),
            "dereferenceable" => set.set(Attr::Dereferenceable(self.attribute_number()?)),
            "dereferenceable_or_null" => set.set(Attr::DereferenceableOrNull(self.attribute_number()?)),
            "captures" => {
                let mut components = self.text;
                if components.eat(b'(') && components.eat_word("none") && components.eat(b')') {
                    set.mark(Marker::NoCapture);
                }
                self.text.skip_item()?;
            }
            "memory" => restrict_memory(set, self.memory_effects()?),
            "nofpclass" => set.set(Attr::NoFpClass(self.parenthesized(Self::float_classes)?)),
            "range" => self.parenthesized(|parser| parser.range(set))?,
            "denormal_fpenv" => self.denormal_modes(set)?,
            word @ ("inalloca" | "preallocated" | "returns_twice") => {
                return Err(unsupported(format_args!("the attribute {word}")));
            }
            word if let Some(kind) = Pointee::from_name(word) => {
                let ty =
                    if self.text.peek() == b'(' { Some(self.parenthesized(Self::ty)?) } else { self.types.pointee };
                set.set(Attr::Pointee(kind, ty.ok_or_else(|| error!("{kind} needs a type"))?));
            }
            word if add_marker(set, word, place != Place::Value) => {}
            word if place == Place::Group || is_hint(word) => {
                if self.text.peek() == b'(' || place == Place::Group && self.text.eat(b'=') {
                    self.text.skip_item()?;
                }
            }
            _ => {
                self.text = start;
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `N`, `(N)` or `=N`.
    fn attribute_number(&mut self) -> Result<u64> {
        if self.text.peek() == b'(' {
            return self.parenthesized(|parser| parser.text.number());
        }
        self.text.eat(b'=');
        self.text.number()
    }

    /// An optional `label:`.
    fn attribute_label(&mut self) -> &[u8] {
        let mut ahead = self.text;
        let label = ahead.word();
        if !ahead.eat(b':') {
            return &[];
        }
        self.text = ahead;
        label
    }

    fn memory_effects(&mut self) -> Result<MemoryEffects> {
        let mut effects = MemoryEffects::all(ModRef::NONE);
        self.text.expect(b'(')?;
        self.list(b')', |parser| {
            let set: fn(&mut MemoryEffects, ModRef) = match parser.attribute_label() {
                b"" => |effects, access| *effects = MemoryEffects::all(access),
                b"argmem" => |effects, access| effects.arguments = access,
                b"inaccessiblemem" => |effects, access| effects.inaccessible = access,
                b"errnomem" => |effects, access| effects.other = with_errno(effects.other, access),
                // State that only other processors have.
                _ => |_, _| {},
            };
            set(&mut effects, parser.text.keyword("a kind of access", |word| meaning(&ACCESSES, word.as_bytes()))?);
            Ok(())
        })?;
        Ok(effects)
    }

    fn float_classes(&mut self) -> Result<u16> {
        if self.text.peek().is_ascii_digit() {
            return self.text.number::<u16>().map(|classes| classes & 0x3FF);
        }
        let mut classes = 0;
        while self.text.peek() != b')' {
            classes |= self.text.keyword("a class of floats", |word| meaning(&FLOAT_CLASSES, word.as_bytes()))?;
        }
        Ok(classes)
    }

    fn range(&mut self, set: &mut AttrSet) -> Result<()> {
        let ty = self.ty()?;
        ensure!(ty.is_int(), "a range must be of integers");
        let start = self.text.integer(ty)?;
        self.text.expect(b',')?;
        if let (TermKind::Scalar(start), TermKind::Scalar(end)) = (start, self.text.integer(ty)?) {
            add_range(set, ty, start, end);
        }
        Ok(())
    }

    /// `(mode, float: mode)`, where either may be missing and a mode is `both` or `output|input`.
    fn denormal_modes(&mut self, set: &mut AttrSet) -> Result<()> {
        let mut default = 0;
        let mut single = None;
        let kind =
            |word: &str| ["ieee", "preservesign", "positivezero", "dynamic"].iter().position(|&kind| kind == word);
        self.text.expect(b'(')?;
        self.list(b')', |parser| {
            let is_single = parser.attribute_label() == b"float";
            let output = parser.text.keyword("a denormal mode", kind)?;
            let input = if parser.text.eat(b'|') { parser.text.keyword("a denormal mode", kind)? } else { output };
            *(if is_single { single.insert(0) } else { &mut default }) = (input << 2 | output) as u8;
            Ok(())
        })?;
        add_denormal_modes(set, default, single.unwrap_or(default));
        Ok(())
    }

    pub(super) fn attribute_group(&mut self) -> Result<()> {
        self.text.expect(b'#')?;
        let number = self.text.number()?;
        self.text.expect(b'=')?;
        self.text.expect(b'{')?;
        let set = self.attributes(Place::Group)?.set;
        let State { groups, group_indices, .. } = &mut self.attributes;
        match group_indices.get(number) {
            Some(index) => merge(&mut groups[index], &set)?,
            None => {
                group_indices.insert(number, groups.len());
                groups.push(set);
            }
        }
        self.text.expect(b'}')
    }

    /// Merges the groups into what names them. As in LLVM, a group that is never defined is empty.
    pub(super) fn finish_attributes(&mut self) -> Result<()> {
        let state = &self.attributes;
        let module = &mut self.upgrader.module;
        let add = |set: &mut AttrSet, numbers: &Groups| {
            let mut indices = numbers.iter().filter_map(|&number| state.group_indices.get(number));
            indices.try_for_each(|index| merge(set, &state.groups[index]))
        };
        for (site, groups) in &state.of_calls {
            add(&mut module.call_sites[*site].attributes.function, groups)?;
        }
        for (symbol, groups) in &state.of_functions {
            let data = &mut module.symbols[*symbol];
            if let SymbolKind::Function(Prototype { attributes: Attributes { function, .. }, .. }) = &mut data.kind {
                add(function, groups)?;
                // Here `align` is the function's own, and no attribute.
                data.align = function.align().or(data.align);
                function.retain(|attr| !matches!(attr, Attr::Align(_)));
            }
        }
        Ok(())
    }
}
