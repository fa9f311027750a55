//! Names as they are printed: unique, numbered where missing, and quoted where needed.

use std::borrow::Cow;
use std::fmt;
use std::fmt::Write;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Block, EntityRef, Function, Module, SecondaryMap, Symbol, SymbolKind, Type, Value};

use crate::spelling::is_name_byte;

/// Bytes between quotes.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'\\' => f.write_str("\\\\"),
                b' '..=b'~' if byte != b'"' => f.write_char(byte.into()),
                _ => write!(f, "\\{byte:02X}"),
            }?;
        }
        f.write_char('"')
    }
}

/// The name of an attachment or of named metadata, which has escapes but no quotes.
pub fn metadata_name(name: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        f.write_char('!')?;
        name.bytes().enumerate().try_for_each(|(index, byte)| {
            let is_plain = is_name_byte(byte) && (index > 0 || !byte.is_ascii_digit());
            if is_plain { f.write_char(byte.into()) } else { write!(f, "\\{byte:02X}") }
        })
    })
}

/// A name without its sigil.
#[derive(Clone, Default)]
pub enum Label<'a> {
    /// Of a value that is in no block, in a function that is not valid.
    #[default]
    Missing,
    Number(u32),
    Text(Cow<'a, str>),
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("<undefined>"),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => {
                let is_plain = text.bytes().all(is_name_byte) && text.starts_with(|c: char| !c.is_ascii_digit());
                if is_plain { f.write_str(text) } else { Quoted(text.as_bytes()).fmt(f) }
            }
        }
    }
}

/// Hands out the labels of one namespace.
#[derive(Default)]
pub struct Namespace<'a> {
    /// Each name in use, and the last suffix tried for it.
    taken: FxHashMap<Cow<'a, str>, u32>,
    next_number: u32,
}

impl<'a> Namespace<'a> {
    pub fn label(&mut self, name: &'a str) -> Label<'a> {
        if name.is_empty() {
            self.next_number += 1;
            return Label::Number(self.next_number - 1);
        }
        let mut candidate = Cow::Borrowed(name);
        while self.taken.contains_key(&candidate) {
            let suffix = self.taken.entry(name.into()).or_default();
            *suffix += 1;
            candidate = format!("{name}.{suffix}").into();
        }
        self.taken.insert(candidate.clone(), 0);
        Label::Text(candidate)
    }
}

/// The labels of the symbols that are not printed under their own names.
pub struct SymbolNames(FxHashMap<Symbol, Label<'static>>);

impl SymbolNames {
    /// Numbers the unnamed symbols as messages do.
    pub fn as_given(module: &Module) -> Self {
        let unnamed = module.symbols.iter().filter(|(_, data)| data.name.is_empty() && !data.is_absent());
        Self(unnamed.zip(0..).map(|((symbol, _), number)| (symbol, Label::Number(number))).collect())
    }

    /// Numbers them in the order printed, and renames the local symbols that clash with others.
    pub fn unique(module: &Module) -> Self {
        let is_public =
            |&symbol: &Symbol| !module.symbols[symbol].linkage.is_local() && !module.symbols[symbol].name.is_empty();
        let (public, rest): (Vec<Symbol>, Vec<Symbol>) = printed_order(module).into_iter().partition(is_public);
        let mut namespace = Namespace::default();
        let changed = |symbol: Symbol| match namespace.label(&module.symbols[symbol].name) {
            Label::Number(number) => Some((symbol, Label::Number(number))),
            Label::Text(Cow::Owned(name)) => Some((symbol, Label::Text(name.into()))),
            _ => None,
        };
        Self(public.into_iter().chain(rest).filter_map(changed).collect())
    }

    pub fn label<'a>(&self, module: &'a Module, symbol: Symbol) -> Label<'a> {
        self.0.get(&symbol).cloned().unwrap_or(Label::Text(Cow::Borrowed(&module.symbols[symbol].name)))
    }
}

/// Variables, aliases and then functions.
pub fn printed_order(module: &Module) -> Vec<Symbol> {
    let mut symbols: Vec<Symbol> =
        module.symbols.keys().filter(|&symbol| !module.symbols[symbol].is_absent()).collect();
    symbols.sort_by_key(|&symbol| match module.symbols[symbol].kind {
        SymbolKind::Variable(_) => 0,
        SymbolKind::Alias { .. } => 1,
        _ => 2,
    });
    symbols
}

/// A function with the labels of its values and blocks.
pub struct Locals<'f> {
    pub function: &'f Function,
    pub values: SecondaryMap<Value, Label<'f>>,
    pub blocks: SecondaryMap<Block, Label<'f>>,
    /// Where each block comes in the text.
    pub positions: SecondaryMap<Block, usize>,
}

impl<'f> Locals<'f> {
    /// With each number replaced by the id behind it, which stays when other values come and go.
    pub fn by_id(function: &'f Function) -> Self {
        let mut this = Self::of(function);
        let values = this.values.iter_mut().map(|(value, label)| ('v', value.index(), label));
        for (kind, id, label) in values.chain(this.blocks.iter_mut().map(|(block, label)| ('b', block.index(), label)))
        {
            if let Label::Number(_) = label {
                *label = Label::Text(format!("_{kind}{id}").into());
            }
        }
        this
    }

    pub fn of(function: &'f Function) -> Self {
        let mut namespace = Namespace::default();
        let mut values = SecondaryMap::new();
        let mut blocks = SecondaryMap::new();
        for &param in function.params() {
            values[param] = namespace.label(function.name(param));
        }
        let mut positions = SecondaryMap::new();
        for (position, block) in function.blocks().enumerate() {
            positions[block] = position;
            blocks[block] = namespace.label(function.block_name(block));
            for value in function.instructions(block).filter(|&value| function.ty(value) != Type::VOID) {
                values[value] = namespace.label(function.name(value));
            }
        }
        Self { function, values, blocks, positions }
    }
}
