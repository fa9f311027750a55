//! Attributes of functions, results and parameters.
//!
//! Those that bear on GPU code have a place here. The rest are hints to CPU back ends, and readers leave them out.

use std::sync::Arc;

use crate::{Align, Effects, Type, keywords};

keywords! {
    /// An attribute with no argument.
    pub enum Marker {
        AlwaysInline = "alwaysinline",
        Builtin = "builtin",
        Cold = "cold",
        Convergent = "convergent",
        DeadOnUnwind = "dead_on_unwind",
        Hot = "hot",
        ImmArg = "immarg",
        InlineHint = "inlinehint",
        InReg = "inreg",
        MinSize = "minsize",
        MustProgress = "mustprogress",
        Naked = "naked",
        NoAlias = "noalias",
        NoBuiltin = "nobuiltin",
        NoCallback = "nocallback",
        /// Spelled `captures(none)` since LLVM 21.
        NoCapture = "nocapture",
        NoDivergenceSource = "nodivergencesource",
        NoDuplicate = "noduplicate",
        NoFree = "nofree",
        NoInline = "noinline",
        NoMerge = "nomerge",
        NonNull = "nonnull",
        NoRecurse = "norecurse",
        NoReturn = "noreturn",
        NoSync = "nosync",
        NoUndef = "noundef",
        NoUnwind = "nounwind",
        NullPointerIsValid = "null_pointer_is_valid",
        OptNone = "optnone",
        OptSize = "optsize",
        /// On a parameter. A function's memory effects are an [`Attr::Memory`].
        ReadNone = "readnone",
        ReadOnly = "readonly",
        Returned = "returned",
        SignExt = "signext",
        Speculatable = "speculatable",
        StrictFp = "strictfp",
        WillReturn = "willreturn",
        Writable = "writable",
        WriteOnly = "writeonly",
        ZeroExt = "zeroext",
    }
}

keywords! {
    /// An attribute that says what a pointer points to.
    pub enum Pointee {
        ByVal = "byval",
        ByRef = "byref",
        StructRet = "sret",
        ElementType = "elementtype",
    }
}

/// Whether memory is read and written.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ModRef {
    pub reads: bool,
    pub writes: bool,
}

impl ModRef {
    pub const NONE: Self = Self { reads: false, writes: false };
    pub const READ: Self = Self { reads: true, writes: false };
    pub const WRITE: Self = Self { reads: false, writes: true };
    pub const BOTH: Self = Self { reads: true, writes: true };
}

/// What a function may do to memory that its arguments point to, that the program cannot address, and all other.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MemoryEffects {
    pub arguments: ModRef,
    pub inaccessible: ModRef,
    pub other: ModRef,
}

impl MemoryEffects {
    pub const fn all(access: ModRef) -> Self {
        Self { arguments: access, inaccessible: access, other: access }
    }
}

/// The integers from `start` up to but not including `end`, wrapping around. At most 64 bits wide.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Range {
    pub start: u64,
    pub end: u64,
}

/// An attribute with an argument.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub enum Attr {
    Align(Align),
    /// `alignstack`: on NVPTX, the alignment with which a parameter or result is passed.
    StackAlign(Align),
    Dereferenceable(u64),
    DereferenceableOrNull(u64),
    Memory(MemoryEffects),
    /// The classes that a float is not in, as `llvm.is.fpclass` numbers them.
    NoFpClass(u16),
    Pointee(Pointee, Type),
    Range(Type, Range),
    /// Shared, since hundreds of functions repeat the same long feature list.
    String(Arc<str>, Arc<str>),
}

/// The attributes of one function, result or parameter.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct AttrSet {
    markers: u64,
    /// Never empty. Shared until written, since whole libraries of functions have the same ones.
    attrs: Option<Arc<Vec<Attr>>>,
}

/// The argument of the first attribute that matches.
macro_rules! find {
    ($set:expr, $pattern:pat $(if $guard:expr)? => $value:expr) => {
        $set.attrs().iter().find_map(|attr| match attr {
            $pattern $(if $guard)? => Some($value),
            _ => None,
        })
    };
}

impl AttrSet {
    pub fn is_empty(&self) -> bool {
        self.markers == 0 && self.attrs.is_none()
    }

    #[inline]
    pub fn has(&self, marker: Marker) -> bool {
        self.markers >> marker as u32 & 1 == 1
    }

    pub fn mark(&mut self, marker: Marker) {
        self.markers |= 1 << marker as u32;
    }

    pub fn unmark(&mut self, marker: Marker) {
        self.markers &= !(1 << marker as u32);
    }

    pub fn markers(&self) -> impl Iterator<Item = Marker> {
        Marker::ALL.iter().copied().filter(|&marker| self.has(marker))
    }

    pub fn attrs(&self) -> &[Attr] {
        self.attrs.as_ref().map_or(&[], |attrs| attrs)
    }

    /// Adds an attribute in place of any other of its kind.
    pub fn set(&mut self, attr: Attr) {
        let same_kind = |old: &&mut Attr| match (&**old, &attr) {
            (Attr::String(old, _), Attr::String(new, _)) => old == new,
            (Attr::Pointee(old, _), Attr::Pointee(new, _)) => old == new,
            (old, new) => std::mem::discriminant(old) == std::mem::discriminant(new),
        };
        let attrs = Arc::make_mut(self.attrs.get_or_insert_default());
        match attrs.iter_mut().find(same_kind) {
            Some(old) => *old = attr,
            None => attrs.push(attr),
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&Attr) -> bool) {
        if !self.attrs().iter().all(&keep) {
            let kept: Vec<Attr> = self.attrs().iter().filter(|attr| keep(attr)).cloned().collect();
            self.attrs = (!kept.is_empty()).then(|| Arc::new(kept));
        }
    }

    /// Adds everything in `other`.
    pub fn extend(&mut self, other: &Self) {
        self.markers |= other.markers;
        if self.attrs.is_none() {
            self.attrs.clone_from(&other.attrs);
        } else {
            for attr in other.attrs() {
                self.set(attr.clone());
            }
        }
    }

    pub fn align(&self) -> Option<Align> {
        find!(self, Attr::Align(align) => *align)
    }

    pub fn stack_align(&self) -> Option<Align> {
        find!(self, Attr::StackAlign(align) => *align)
    }

    pub fn memory(&self) -> Option<MemoryEffects> {
        find!(self, Attr::Memory(memory) => *memory)
    }

    pub fn pointee(&self, kind: Pointee) -> Option<Type> {
        find!(self, Attr::Pointee(found, ty) if *found == kind => *ty)
    }

    pub fn range(&self) -> Option<Range> {
        find!(self, Attr::Range(_, range) => *range)
    }

    pub fn string(&self, key: &str) -> Option<&str> {
        find!(self, Attr::String(found, value) if **found == *key => &**value)
    }

    /// What a call of a function with these attributes may do, convergence aside.
    pub(crate) fn call_effects(&self) -> Effects {
        let MemoryEffects { arguments, inaccessible, other } =
            self.memory().unwrap_or(MemoryEffects::all(ModRef::BOTH));
        let mut effects = Effects::empty();
        effects.set(Effects::READS, arguments.reads || other.reads || inaccessible.reads);
        effects.set(Effects::WRITES, arguments.writes || other.writes);
        effects.set(Effects::OBSERVABLE, inaccessible.writes || !self.has(Marker::WillReturn));
        effects.set(Effects::MAY_TRAP, !self.has(Marker::Speculatable));
        effects
    }
}

/// All the attributes of a function or of a call.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Default)]
pub struct Attributes {
    pub function: AttrSet,
    pub result: AttrSet,
    /// May be shorter than the parameter list.
    pub params: Vec<AttrSet>,
}

impl Attributes {
    pub fn param(&self, index: usize) -> &AttrSet {
        static NONE: AttrSet = AttrSet { markers: 0, attrs: None };
        self.params.get(index).unwrap_or(&NONE)
    }

    pub fn param_mut(&mut self, index: usize) -> &mut AttrSet {
        if self.params.len() <= index {
            self.params.resize_with(index + 1, AttrSet::default);
        }
        &mut self.params[index]
    }
}
