//! Types. A typed pointer becomes an opaque one at once.
//!
//! The definition of a named type is stepped over, and parsed when first used. Inside one, what a pointer points to is
//! never looked at, which is all that recursive types need.

use smallvec::SmallVec;
use warpsmith_ir::{Error, Result, Signature, Type, bail, ensure, limits};

use super::Parser;
use super::cursor::{Cursor, lossy};
use super::names::{Name, Names};
use crate::upgrade::{function_type, target_type, unsupported};

#[derive(Default)]
pub struct State<'a> {
    named: Names<'a, Definition>,
    /// Whether the whole text has been searched for definitions that come after their use.
    searched: bool,
    in_definition: bool,
    /// What the last typed pointer pointed to.
    pub pointee: Option<Type>,
    /// The last struct without a name, and its text. Each `extractvalue` of a long result spells it out again.
    last_struct: Option<(&'a [u8], Type)>,
}

#[derive(Clone, Copy)]
struct Definition {
    /// Just past the word `type`.
    offset: usize,
    meaning: Meaning,
}

#[derive(Clone, Copy)]
enum Meaning {
    Unread,
    BeingRead,
    Known(Type),
}

impl<'a> Parser<'a> {
    #[inline]
    pub(super) fn ty(&mut self) -> Result<Type> {
        let ty = match self.text.peek() {
            b'i' if let Some((bits, length)) = self.text.peek_digits(1) => {
                let ty = Type::checked_int(bits).map_err(|cause| Error::new(cause).at_offset(self.text.offset()))?;
                self.text.advance(length + 1);
                ty
            }
            b'p' if self.text.eat_word("ptr") => Type::pointer(self.address_space()?.unwrap_or(0)),
            b'f' if self.text.eat_word("float") => Type::F32,
            b'h' if self.text.eat_word("half") => Type::F16,
            b'v' if self.text.eat_word("void") => Type::VOID,
            _ => self.other_type()?,
        };
        if matches!(self.text.peek(), b'*' | b'(' | b'a') { self.type_suffixes(ty) } else { Ok(ty) }
    }

    #[inline(never)]
    fn other_type(&mut self) -> Result<Type> {
        let start = self.text;
        if let Some((text, ty)) = self.types.last_struct
            && start.peek() == b'{'
            && start.rest().starts_with(text)
        {
            self.text.advance(text.len());
            return Ok(ty);
        }
        // A named struct is two levels: its name and its braces. The table enforces the true limit.
        let ty = self.nested("types", 2 * limits::NESTING, |parser| match start.peek() {
            b'%' => parser.named_type(),
            b'[' | b'<' | b'{' => parser.composite_type(),
            _ => parser.keyword_type(),
        });
        let ty = ty.map_err(|error| error.at_offset(start.offset()))?;
        if start.peek() == b'{' {
            self.types.last_struct = Some((&start.rest()[..self.text.offset() - start.offset()], ty));
        }
        Ok(ty)
    }

    #[inline(never)]
    fn keyword_type(&mut self) -> Result<Type> {
        let start = self.text;
        Ok(match self.text.word() {
            b"bfloat" => Type::BF16,
            b"double" => Type::F64,
            b"fp128" => Type::F128,
            b"label" => Type::LABEL,
            b"metadata" => Type::METADATA,
            b"token" => Type::TOKEN,
            b"target" => {
                let mut name = self.text;
                name.expect(b'(')?;
                self.text.skip_item()?;
                target_type(&name.text()?)?
            }
            word @ (b"x86_fp80" | b"ppc_fp128" | b"x86_mmx" | b"x86_amx") => {
                return Err(unsupported(format_args!("the type {}", lossy(word))));
            }
            _ => return Err(start.expected("a type")),
        })
    }

    /// A member of a composite type, or the whole of a definition.
    fn member_type(&mut self) -> Result<Type> {
        if self.types.in_definition
            && let Some(pointer) = self.skip_pointer_type()?
        {
            return Ok(pointer);
        }
        self.ty()
    }

    fn composite_type(&mut self) -> Result<Type> {
        let is_array = self.text.eat(b'[');
        let is_angled = !is_array && self.text.eat(b'<');
        if !is_array && self.text.eat(b'{') {
            let mut fields = SmallVec::<[Type; 8]>::new();
            self.list(b'}', |parser| parser.member_type().map(|field| fields.push(field)))?;
            if is_angled {
                self.text.expect(b'>')?;
            }
            return Ok(self.upgrader.module.types.structure(&fields, is_angled)?);
        }
        if self.text.eat_word("vscale") {
            return Err(unsupported("a scalable vector"));
        }
        let count = self.text.number()?;
        self.text.expect_word("x")?;
        let element = self.member_type()?;
        self.text.expect(if is_array { b']' } else { b'>' })?;
        Ok(if is_array { self.upgrader.module.types.array(element, count) } else { element.checked_vector(count) }?)
    }

    /// Stars and parameter lists.
    #[inline(never)]
    fn type_suffixes(&mut self, mut ty: Type) -> Result<Type> {
        loop {
            ty = if self.text.peek() == b'(' {
                self.nested("types", 2 * limits::NESTING, |parser| parser.function_type(ty))?
            } else if let Some(space) = self.pointer_suffix()? {
                self.types.pointee = Some(ty);
                Type::pointer(space)
            } else {
                return Ok(ty);
            };
        }
    }

    fn pointer_suffix(&mut self) -> Result<Option<u32>> {
        match self.address_space()? {
            Some(space) => self.text.expect(b'*').map(|()| Some(space)),
            None => Ok(self.text.eat(b'*').then_some(0)),
        }
    }

    #[inline(never)]
    fn function_type(&mut self, result: Type) -> Result<Type> {
        let mut params = Vec::new();
        let mut variadic = false;
        self.text.expect(b'(')?;
        self.list(b')', |parser| {
            variadic = parser.text.eat_word("...");
            if !variadic {
                params.push(parser.ty()?);
            }
            Ok(())
        })?;
        function_type(&mut self.upgrader.module.types, Signature { result, params: params.into(), variadic })
    }

    /// An optional `addrspace(N)`.
    #[inline]
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.text.eat_word("addrspace") {
            return Ok(None);
        }
        self.text.expect(b'(')?;
        let space = match self.text.peek_digits(0) {
            Some((space, length)) if space <= limits::ADDRESS_SPACE.into() => {
                self.text.advance(length);
                space as u32
            }
            _ => self.symbolic_address_space()?,
        };
        self.text.expect(b')')?;
        Ok(Some(space))
    }

    #[cold]
    fn symbolic_address_space(&mut self) -> Result<u32> {
        let start = self.text;
        let layout = self.upgrader.module.types.layout();
        match self.text.raw_string() {
            Ok(b"A") => Ok(layout.alloca_space),
            Ok(b"G") => Ok(layout.globals_space),
            Ok(b"P") => Ok(layout.program_space),
            _ => Err(start.expected(&format!("an address space up to the limit of {}", limits::ADDRESS_SPACE))),
        }
    }

    /// Steps over a type without looking up its names. Gives its meaning if it is a typed pointer.
    fn skip_type(&mut self) -> Result<Option<Type>> {
        self.text.eat(b'%');
        self.text.skip_item()?;
        let mut pointer = None;
        loop {
            if self.text.peek() == b'(' {
                self.text.skip_item()?;
                pointer = None;
            } else if let Some(space) = self.address_space()? {
                pointer = self.text.eat(b'*').then_some(Type::pointer(space));
            } else if self.text.eat(b'*') {
                pointer = Some(Type::PTR);
            } else {
                return Ok(pointer);
            }
        }
    }

    /// Moves on only if the type here is a typed pointer.
    #[inline(never)]
    fn skip_pointer_type(&mut self) -> Result<Option<Type>> {
        let start = self.text;
        let pointer = self.skip_type()?;
        if pointer.is_none() {
            self.text = start;
        }
        Ok(pointer)
    }

    pub(super) fn type_definition(&mut self) -> Result<()> {
        let name = self.text.name(b'%')?;
        self.text.expect(b'=')?;
        self.text.expect_word("type")?;
        let offset = self.text.offset();
        match self.types.named.get(&name) {
            Some(known) => ensure!(known.offset == offset, "the type %{name} is defined twice"),
            None => _ = self.types.named.insert(name, Definition { offset, meaning: Meaning::Unread }),
        }
        self.skip_type().map(drop)
    }

    fn named_type(&mut self) -> Result<Type> {
        let name = self.text.name(b'%')?;
        let Definition { offset, meaning } = self.find_type(&name)?;
        if let Meaning::Known(ty) = meaning {
            return Ok(ty);
        }
        self.types.named.insert(name.clone(), Definition { offset, meaning: Meaning::BeingRead });
        let resume = (self.text, std::mem::replace(&mut self.types.in_definition, true));
        self.text = self.text.from(offset);
        let ty = if self.text.eat_word("opaque") { self.opaque_type()? } else { self.member_type()? };
        (self.text, self.types.in_definition) = resume;
        self.name_type(name, offset, ty);
        Ok(ty)
    }

    #[inline(never)]
    fn opaque_type(&mut self) -> Result<Type> {
        Ok(self.upgrader.module.types.structure(&[], false)?)
    }

    #[inline(never)]
    fn name_type(&mut self, name: Name<'a>, offset: usize, ty: Type) {
        if self.keep_names {
            let label = if name.bytes().is_empty() { format!("anon.{name}").into() } else { lossy(name.bytes()) };
            self.upgrader.module.types.set_name(ty, &label);
        }
        self.types.named.insert(name, Definition { offset, meaning: Meaning::Known(ty) });
    }

    #[inline(never)]
    fn find_type(&mut self, name: &Name) -> Result<Definition> {
        let mut found = self.types.named.get(name);
        if found.is_none() && !std::mem::replace(&mut self.types.searched, true) {
            // A mistake that ends the search early is reported when the parser gets there.
            _ = self.search_type_definitions(self.text.from(0));
            found = self.types.named.get(name);
        }
        match found {
            None => bail!("the type %{name} is not defined"),
            Some(Definition { meaning: Meaning::BeingRead, .. }) => bail!("the type %{name} contains itself"),
            Some(definition) => Ok(definition),
        }
    }

    fn search_type_definitions(&mut self, mut text: Cursor<'a>) -> Result<()> {
        while !text.at_end() {
            if text.peek() != b'%' {
                text.skip_item()?;
                continue;
            }
            let name = text.name(b'%')?;
            if text.eat(b'=') && text.eat_word("type") && self.types.named.get(&name).is_none() {
                self.types.named.insert(name, Definition { offset: text.offset(), meaning: Meaning::Unread });
            }
        }
        Ok(())
    }
}
