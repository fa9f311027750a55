//! Reads the kernels' resources off finished PTX, from any compiler.
//!
//! Only declarations are understood, so no instruction is too new. The syntax is that of the chapters "State Spaces,
//! Types, and Variables" and "Directives" in NVIDIA's "Parallel Thread Execution ISA".

use std::iter::Peekable;

use rustc_hash::FxHashMap;
use warpsmith_ir::{Align, EntityRef, Result, SecondaryMap, Symbol, bail, error};

use crate::resources;
use crate::resources::{Extent, Footprint, Kernel, LAUNCH_BOUNDS};

/// The processor of the `.target` directive, and the kernels.
pub fn inspect(ptx: &str) -> Result<(String, Vec<Kernel>)> {
    let mut reader = Reader {
        tokens: Tokens(ptx).peekable(),
        symbols: FxHashMap::default(),
        footprints: SecondaryMap::new(),
        kernels: Vec::new(),
    };
    let mut processor = "";
    while let Some(token) = reader.tokens.next() {
        match token {
            ".target" => processor = reader.next()?,
            ".entry" => reader.function(true)?,
            ".func" => reader.function(false)?,
            ".shared" => {
                for (name, extent) in reader.variables()? {
                    let symbol = reader.symbol(name);
                    reader.footprints[symbol].shared = vec![extent];
                }
            }
            _ => {}
        }
    }
    Ok((processor.into(), resources::add_up(reader.kernels, &reader.footprints)))
}

/// Names, numbers, directives, strings and single marks. An instruction's modifiers are part of its name.
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let past = |text: &'a str, end: &str| text.split_once(end).map_or("", |(_, rest)| rest);
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_$%.".contains(c);
        loop {
            let text = self.0.trim_start();
            let first = text.chars().next()?;
            let rest = &text[first.len_utf8()..];
            self.0 = match first {
                '/' if rest.starts_with('/') => past(rest, "\n"),
                '/' if rest.starts_with('*') => past(&rest[1..], "*/"),
                '"' => past(rest, "\""),
                // Directives may follow each other with no space.
                '.' => rest.trim_start_matches(|c| c != '.' && is_in_word(c)),
                _ if is_in_word(first) => rest.trim_start_matches(is_in_word),
                _ => rest,
            };
            let token = &text[..text.len() - self.0.len()];
            if !token.starts_with("//") && !token.starts_with("/*") {
                return Some(token);
            }
        }
    }
}

struct Reader<'a> {
    tokens: Peekable<Tokens<'a>>,
    symbols: FxHashMap<&'a str, Symbol>,
    footprints: SecondaryMap<Symbol, Footprint>,
    kernels: Vec<(Symbol, Kernel)>,
}

/// The bytes of a type such as `.u32` or `.f16x2`.
fn type_bytes(directive: &str) -> Option<u64> {
    if matches!(directive, ".texref" | ".samplerref" | ".surfref") {
        return Some(8);
    }
    let width = directive.strip_prefix(".bf").or_else(|| directive[1..].strip_prefix(['b', 'u', 's', 'f']))?;
    let (bits, lanes) = width.split_once('x').unwrap_or((width, "1"));
    Some(u64::from(bits.parse::<u8>().ok()?) / 8 * u64::from(lanes.parse::<u8>().ok()?))
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<&'a str> {
        self.tokens.next().ok_or_else(|| error!("the PTX ends in the middle of a declaration"))
    }

    fn eat(&mut self, mark: &str) -> bool {
        self.tokens.next_if_eq(&mark).is_some()
    }

    fn number(&mut self) -> Result<u64> {
        let token = self.next()?;
        let digits = token.trim_end_matches('U');
        let parsed = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
            Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16),
            None => u64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
        };
        parsed.map_err(|_| error!("expected a number, found `{token}`"))
    }

    fn symbol(&mut self, name: &'a str) -> Symbol {
        let fresh = Symbol::new(self.symbols.len());
        *self.symbols.entry(name).or_insert(fresh)
    }

    /// The directives between a state space and a name.
    fn element(&mut self) -> Result<Extent> {
        let mut size = 1;
        let mut lanes = 1;
        let mut align = None;
        let mut is_of_pointee = false;
        while let Some(directive) = self.tokens.next_if(|token| token.starts_with('.')) {
            match directive {
                ".align" => {
                    let bytes = self.number()?;
                    align = if is_of_pointee { align } else { Align::new(bytes) };
                }
                ".ptr" => is_of_pointee = true,
                ".v2" => lanes = 2,
                ".v4" => lanes = 4,
                ".v8" => lanes = 8,
                _ => size = type_bytes(directive).unwrap_or(size),
            }
        }
        Ok(Extent { size: size * lanes, align: align.unwrap_or(Align::covering(size * lanes)) })
    }

    /// A name and its dimensions. An array of no stated length takes nothing.
    fn declarator(&mut self, mut extent: Extent) -> Result<(&'a str, Extent)> {
        let name = self.next()?;
        while self.eat("[") {
            let length = if self.tokens.peek() == Some(&"]") { 0 } else { self.number()? };
            extent.size = extent.size.saturating_mul(length);
            self.eat("]");
        }
        Ok((name, extent))
    }

    fn variables(&mut self) -> Result<Vec<(&'a str, Extent)>> {
        let element = self.element()?;
        let mut variables = vec![self.declarator(element)?];
        while self.eat(",") {
            variables.push(self.declarator(element)?);
        }
        Ok(variables)
    }

    /// A list in parentheses, if one comes next.
    fn params(&mut self) -> Result<Vec<Extent>> {
        let mut params = Vec::new();
        if self.eat("(") {
            while !self.eat(")") {
                let element = self.element()?;
                params.push(self.declarator(element)?.1);
                self.eat(",");
            }
        }
        Ok(params)
    }

    fn function(&mut self, is_kernel: bool) -> Result<()> {
        if self.eat(".attribute") {
            self.skip_parentheses()?;
        }
        self.params()?;
        let name = self.next()?;
        let symbol = self.symbol(name);
        let mut kernel = Kernel { name: name.into(), params: self.params()?, ..Kernel::default() };
        loop {
            match self.next()? {
                ";" => return Ok(()),
                "{" => break,
                ".pragma" => while self.next()? != ";" {},
                token => self.launch_bound(token, &mut kernel)?,
            }
        }
        self.footprints[symbol] = self.body()?;
        if is_kernel {
            self.kernels.push((symbol, kernel));
        }
        Ok(())
    }

    fn skip_parentheses(&mut self) -> Result<()> {
        let mut depth = 0;
        loop {
            match self.next()? {
                "(" => depth += 1,
                ")" if depth > 1 => depth -= 1,
                ")" => return Ok(()),
                _ => {}
            }
        }
    }

    fn launch_bound(&mut self, token: &str, kernel: &mut Kernel) -> Result<()> {
        let is_named = |(_, directive): &&(&str, &str)| token.strip_prefix('.') == Some(directive);
        let Some(&(name, _)) = LAUNCH_BOUNDS.iter().find(is_named) else { return Ok(()) };
        let mut sizes = Vec::new();
        while sizes.is_empty() || self.eat(",") {
            let Ok(size) = self.number()?.try_into() else { bail!("`{token}` is too large") };
            sizes.push(size);
        }
        kernel.launch_bounds.push((name, sizes));
        Ok(())
    }

    fn body(&mut self) -> Result<Footprint> {
        let mut footprint = Footprint::default();
        let mut depth = 1_usize;
        let mut starts_statement = true;
        while depth > 0 {
            let token = self.next()?;
            match token {
                "{" => depth += 1,
                "}" => depth -= 1,
                ".shared" if starts_statement => {
                    footprint.shared.extend(self.variables()?.iter().map(|&(_, extent)| extent))
                }
                ".local" if starts_statement => {
                    let variables = self.variables()?;
                    footprint.frame_bytes =
                        variables.iter().fold(footprint.frame_bytes, |end, &(_, extent)| extent.after(end));
                }
                ".callprototype" | ".calltargets" => footprint.has_dynamic_stack = true,
                _ if token.starts_with("alloca.") => footprint.has_dynamic_stack = true,
                _ => footprint.references.extend(self.symbols.get(token)),
            }
            // After a word, a state space is a modifier, as in `cp.async.bulk.shared::cta.shared::cluster`.
            starts_statement = !token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '.');
        }
        Ok(footprint)
    }
}
