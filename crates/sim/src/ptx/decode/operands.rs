//! Resolves operands, in order, and checks each against the type that its instruction gives it.

use super::Decoder;
use crate::bits::low_mask;
use crate::ptx::Parsed;
use crate::ptx::parse::{Constant, Operand, Symbol};
use crate::ptx::program::{Address, Dst, Guard, Program, Slot, Src};
use crate::ptx::special::Special;
use crate::ptx::types::{Kind, Type};
use crate::runtime::Space;

/// Which registers fit a type: [`Type::accepts`] or [`Type::accepts_wider`].
pub(super) type Fit = fn(Type, Type) -> bool;

/// The address of a variable or function.
pub(super) struct Location {
    pub space: Space,
    pub base: Src,
    pub offset: u64,
}

impl<'a> Decoder<'a, '_> {
    pub fn guard(&mut self, name: &'a str, negated: bool) -> Parsed<Guard> {
        Ok(Guard { predicate: self.as_src(&Operand::named(name), Type::PRED, Type::accepts)?, negated })
    }

    pub(super) fn next(&mut self) -> Parsed<Operand<'a>> {
        self.operands.pop_front().ok_or_else(|| "too few operands".into())
    }

    pub(super) fn has_more(&self) -> bool {
        !self.operands.is_empty()
    }

    /// The slot and declared type of a register, or of one element of a vector register.
    pub(super) fn register(&mut self, operand: &Operand<'a>) -> Parsed<(Slot, Type)> {
        let Operand::Name { name, component, offset: 0 } = *operand else { return Err("expected a register".into()) };
        let Symbol::Register { slot, ty, count } = self.builder.lookup(name)? else {
            return Err(format!("`{name}` is not a register"));
        };
        let index = match component {
            None if count == 1 => 0,
            None => return Err(format!("`{name}` is a vector")),
            Some(component) => ["xyzw", "rgba"]
                .iter()
                .find_map(|letters| letters.find(component))
                .filter(|&index| count > 1 && index < count as usize && component.len() == 1)
                .ok_or_else(|| format!("`{name}` has no component `.{component}`"))?,
        };
        Ok((slot + index as u32 * ty.words(), ty))
    }

    fn typed_register(&mut self, operand: &Operand<'a>, ty: Type, fits: Fit) -> Parsed<(Slot, Type)> {
        match (self.register(operand)?, operand) {
            ((_, declared), Operand::Name { name, .. }) if !fits(ty, declared) => {
                Err(format!("`{name}` is {declared}, which does not fit an operand of type {ty}"))
            }
            (register, _) => Ok(register),
        }
    }

    pub(super) fn as_src(&mut self, operand: &Operand<'a>, ty: Type, fits: Fit) -> Parsed<Src> {
        if let Operand::Constant(constant) = operand {
            return self.builder.constant(constant.encode(ty)?);
        }
        if let Operand::Name { name, component, offset: 0 } = *operand
            && self.builder.find(name).is_none()
            && let Some((slot, bits)) = self.builder.special(name, component)
        {
            // Old code reads special registers at less than their present width.
            let fits = ty.bits <= bits && (ty == Type::PRED) == (bits == 1) && ty.format().is_none();
            return if fits { Ok(Src::Slot(slot)) } else { Err(format!("`{name}` cannot be read as {ty}")) };
        }
        Ok(Src::Slot(self.typed_register(operand, ty, fits)?.0))
    }

    pub(super) fn as_dst(&mut self, operand: &Operand<'a>, ty: Type, fits: Fit) -> Parsed<Dst> {
        if operand.plain_name() == Some("_") {
            return Ok(self.sink());
        }
        let (slot, declared) = self.typed_register(operand, ty, fits)?;
        Ok(Dst { slot, mask: low_mask(declared.bits) })
    }

    /// Where unwanted results go.
    pub(super) fn sink(&mut self) -> Dst {
        Dst { slot: self.builder.implicit_slot("sink", Type::new(Kind::Bits, 128)), mask: 0 }
    }

    pub(super) fn src(&mut self, ty: Type) -> Parsed<Src> {
        let operand = self.next()?;
        self.as_src(&operand, ty, Type::accepts)
    }

    pub(super) fn srcs(&mut self, types: &[Type]) -> Parsed<Vec<Src>> {
        types.iter().map(|&ty| self.src(ty)).collect()
    }

    pub(super) fn dst(&mut self, ty: Type) -> Parsed<Dst> {
        let operand = self.next()?;
        self.as_dst(&operand, ty, Type::accepts)
    }

    /// A destination that may be followed by `|` and a predicate.
    pub(super) fn dst_and_predicate(&mut self, ty: Type) -> Parsed<(Dst, Option<Dst>)> {
        match self.next()? {
            Operand::Pair(pair) => {
                Ok((self.as_dst(&pair[0], ty, Type::accepts)?, Some(self.as_dst(&pair[1], Type::PRED, Type::accepts)?)))
            }
            single => Ok((self.as_dst(&single, ty, Type::accepts)?, None)),
        }
    }

    /// A predicate that may be written with `!`.
    pub(super) fn condition(&mut self) -> Parsed<Guard> {
        match self.next()? {
            Operand::Not(name) => self.guard(name, true),
            plain => Ok(Guard { predicate: self.as_src(&plain, Type::PRED, Type::accepts)?, negated: false }),
        }
    }

    pub(super) fn immediate(&mut self) -> Parsed<u64> {
        match self.next()? {
            Operand::Constant(Constant::Integer { bits, .. }) => Ok(bits),
            _ => Err("expected an integer constant".into()),
        }
    }

    /// Takes `.v2`, `.v4` or `.v8`; 1 if there is none.
    pub(super) fn vector_length(&mut self) -> usize {
        self.any_of(&["v2", "v4", "v8"]).map_or(1, |name| usize::from(name.as_bytes()[1] - b'0'))
    }

    /// The elements of an operand that is `count` long: a list in braces, a vector register, or a lone scalar.
    fn elements(&mut self, count: usize) -> Parsed<Vec<Operand<'a>>> {
        let operand = self.next()?;
        let elements = match (operand.plain_name().map(|name| (name, self.builder.find(name))), operand) {
            (_, Operand::Vector(elements)) => elements,
            (Some((name, Some(Symbol::Register { count: length @ 2.., .. }))), _) => {
                let components = ["x", "y", "z", "w"].into_iter().take(length as usize);
                components.map(|component| Operand::Name { name, component: Some(component), offset: 0 }).collect()
            }
            (_, scalar) => vec![scalar],
        };
        if elements.len() == count {
            Ok(elements)
        } else {
            Err(format!("expected {count} elements, not {}", elements.len()))
        }
    }

    /// A source of `count` elements, as words: a `.b128` gives two.
    pub(super) fn src_words(&mut self, ty: Type, count: usize, fits: Fit) -> Parsed<Vec<Src>> {
        let mut words = Vec::new();
        for element in self.elements(count)? {
            match self.as_src(&element, ty, fits)? {
                Src::Slot(slot) => words.extend((slot..slot + ty.words()).map(Src::Slot)),
                constant if ty.words() == 1 => words.push(constant),
                constant => words.extend([constant, self.builder.constant(0)?]),
            }
        }
        Ok(words)
    }

    /// A destination of `count` elements, as words.
    pub(super) fn dst_words(&mut self, ty: Type, count: usize, fits: Fit) -> Parsed<Vec<Dst>> {
        let mut words = Vec::new();
        for element in self.elements(count)? {
            let Dst { slot, mask } = self.as_dst(&element, ty, fits)?;
            words.extend((slot..slot + ty.words()).map(|slot| Dst { slot, mask }));
        }
        Ok(words)
    }

    pub(super) fn space(&mut self) -> Space {
        let space = self.take(|name| match name {
            "global" => Some(Space::Global),
            "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
            "local" | "param::func" => Some(Space::Local),
            "const" => Some(Space::Constant),
            "param" | "param::entry" => Some(Space::Param),
            _ => None,
        });
        space.unwrap_or(Space::Generic)
    }

    /// Where the operand points, if it names a variable or function.
    pub(super) fn location(&mut self, operand: &Operand<'a>) -> Parsed<Option<Location>> {
        let Operand::Name { name, component: None, offset } = *operand else { return Ok(None) };
        let (space, base) = match self.builder.find(name) {
            Some(Symbol::Static { space: space @ Space::Shared, address, .. }) => {
                let base = Src::Slot(self.builder.special_slot("shared base", None, Special::SHARED_BASE));
                return Ok(Some(Location { space, base, offset: offset.wrapping_add(address) }));
            }
            Some(Symbol::DynamicShared) => {
                (Space::Shared, Src::Slot(self.builder.special_slot("dynamic shared", None, Special::DYNAMIC_SHARED)))
            }
            Some(Symbol::Static { space, address, .. }) => (space, self.builder.constant(address)?),
            Some(Symbol::Stack { address, .. }) => (Space::Local, Src::Slot(address)),
            Some(Symbol::Function(index)) => (Space::Generic, self.builder.constant(Program::function_address(index))?),
            _ => return Ok(None),
        };
        Ok(Some(Location { space, base, offset }))
    }

    /// How many bits an address in `space` needs.
    pub(super) fn address_bits(&self, space: Space) -> u32 {
        if matches!(space, Space::Generic | Space::Global) { self.builder.width().bits() } else { 32 }
    }

    /// An operand in brackets, for an instruction that names `space`.
    pub(super) fn address(&mut self, mut space: Space) -> Parsed<Address> {
        let Operand::Address { base, mut offset } = self.next()? else {
            return Err("expected an address in brackets".into());
        };
        let base = match base {
            None => self.builder.constant(0)?,
            Some(name) => match self.location(&Operand::named(name))? {
                Some(location) => {
                    let is_call_param = matches!(self.builder.find(name), Some(Symbol::Stack { is_param: true, .. }));
                    let matches = space == location.space || (space == Space::Param && is_call_param);
                    if !matches && space != Space::Generic {
                        return Err(format!("`{name}` is not in {space} memory"));
                    }
                    space = location.space;
                    offset = offset.wrapping_add(location.offset);
                    location.base
                }
                None => {
                    // A device function's parameters live on its stack.
                    if space == Space::Param
                        && self.builder.function.kernel.is_none()
                        && !self.mnemonic.contains("::entry")
                    {
                        space = Space::Local;
                    }
                    let (slot, ty) = self.register(&Operand::named(name))?;
                    if ty.format().is_some() || !(self.address_bits(space)..=64).contains(&ty.bits) {
                        return Err(format!("`{name}` is {ty}, which cannot hold a {space} address"));
                    }
                    Src::Slot(slot)
                }
            },
        };
        Ok(Address { space, base, offset, mask: low_mask(self.address_bits(space)) })
    }
}
