//! Declarations of registers and variables, and their initializers.

use super::builder::RegisterRange;
use super::constant::Constant;
use super::lexer::Token;
use super::{Linkage, MAX_NESTING, Parser, Symbol};
use crate::bits::write_le;
use crate::ptx::Parsed;
use crate::ptx::program::{Place, Program, Variable};
use crate::ptx::types::Type;
use crate::runtime::Space;

/// What comes between a state space and the names that it declares.
#[derive(Clone, Copy)]
struct Layout {
    ty: Type,
    /// The length of a vector type, otherwise 1.
    count: u32,
    alignment: u64,
}

/// The array dimensions after a name, outermost first, with a vector's length last.
struct Shape {
    extents: Vec<u64>,
    /// Whether the outermost is left empty; it is then 0 in `extents`.
    is_open: bool,
}

impl Shape {
    fn size(&self, ty: Type) -> Parsed<u64> {
        let size = self.extents.iter().try_fold(ty.size() as u64, |size, &extent| size.checked_mul(extent));
        size.ok_or_else(|| "the array is too large".into())
    }
}

/// One element of an initializer.
struct Initial<'a> {
    /// Its position in the flattened array.
    index: u64,
    value: Value<'a>,
    /// Selects one byte of the value.
    mask: Option<u64>,
}

enum Value<'a> {
    Constant(Constant),
    Address { name: &'a str, is_generic: bool, offset: u64 },
}

impl<'a> Parser<'a> {
    /// Parses what follows a state space's directive. Returns false if `directive` is not one.
    pub(super) fn declaration(&mut self, directive: &str, linkage: Linkage) -> Parsed<bool> {
        let in_function = self.builder.depth() > 0;
        let space = match directive {
            "global" => Some(Space::Global),
            "const" => Some(Space::Constant),
            "shared" => Some(Space::Shared),
            "reg" | "local" | "param" if in_function => None,
            _ => return Ok(false),
        };
        let layout = self.layout()?;
        loop {
            let name = self.lexer.name()?;
            match space {
                Some(space) => self.static_variable(name, space, layout, linkage)?,
                None if directive == "reg" && self.lexer.eat("<") => {
                    let range =
                        RegisterRange { limit: self.lexer.plain_integer()?, ty: layout.ty, count: layout.count };
                    self.lexer.expect(">")?;
                    self.builder.declare_range(name, range)?;
                }
                None if directive == "reg" => _ = self.register(name, layout.ty, layout.count)?,
                None => _ = self.stack_variable(name, layout, directive == "param")?,
            }
            if !self.lexer.eat(",") {
                return self.lexer.expect(";").map(|()| true);
            }
        }
    }

    /// A parameter or result of a `.func`.
    pub(super) fn function_param(&mut self) -> Parsed<Place> {
        let is_register = self.lexer.eat_dotted("reg");
        if !is_register && !self.lexer.eat_dotted("param") {
            return self.lexer.expected("`.param` or `.reg`");
        }
        let layout = self.layout()?;
        let name = self.lexer.name()?;
        match is_register {
            true if layout.count > 1 => Err("a vector register as a parameter is not supported".into()),
            true => self.register(name, layout.ty, 1),
            false => self.stack_variable(name, layout, true),
        }
    }

    /// A parameter of an `.entry`: its address and size.
    pub(super) fn kernel_param(&mut self) -> Parsed<(u64, usize)> {
        if !self.lexer.eat_dotted("param") {
            return self.lexer.expected("`.param`");
        }
        let layout = self.layout()?;
        if self.lexer.eat_dotted("ptr") {
            // These describe what the pointer points to.
            _ = ["global", "shared", "const", "local", "texref", "surfref", "samplerref"]
                .iter()
                .any(|space| self.lexer.eat_dotted(space));
            if self.lexer.eat_dotted("align") {
                self.lexer.integer()?;
            }
        }
        let name = self.lexer.name()?;
        let size = self.shape(layout)?.size(layout.ty)?;
        let address = self.allocate(name, Space::Param, size, layout.alignment)?;
        self.builder.declare(name, Symbol::Static { space: Space::Param, address, size })?;
        Ok((address, size as usize))
    }

    pub(super) fn register(&mut self, name: &'a str, ty: Type, count: u32) -> Parsed<Place> {
        let slot = self.builder.new_register(ty, count);
        self.builder.declare(name, Symbol::Register { slot, ty, count })?;
        Ok(Place::Register { slot, bits: ty.bits })
    }

    fn layout(&mut self) -> Parsed<Layout> {
        let mut ty = None;
        let mut count = 1;
        let mut alignment = None;
        while let Token::Dotted(word) = self.lexer.peek()
            && word != "ptr"
        {
            self.lexer.take();
            match word {
                "align" => alignment = Some(self.lexer.integer()?),
                "attribute" => self.lexer.skip_past(")")?,
                "v2" => count = 2,
                "v4" => count = 4,
                _ => ty = Some(Type::parse(word).ok_or_else(|| format!("`.{word}` is not a supported type"))?),
            }
        }
        let Some(ty) = ty else { return self.lexer.expected("a type") };
        let alignment = alignment.unwrap_or(ty.size() as u64 * u64::from(count));
        if !alignment.is_power_of_two() {
            return Err(format!("alignment {alignment} is not a power of two"));
        }
        Ok(Layout { ty, count, alignment })
    }

    fn shape(&mut self, layout: Layout) -> Parsed<Shape> {
        let mut shape = Shape { extents: Vec::new(), is_open: false };
        while self.lexer.eat("[") {
            let is_open = shape.extents.is_empty() && self.lexer.peek() == Token::Mark("]");
            shape.is_open |= is_open;
            shape.extents.push(if is_open { 0 } else { self.lexer.integer()? });
            self.lexer.expect("]")?;
        }
        if layout.count > 1 {
            shape.extents.push(u64::from(layout.count));
        }
        if shape.extents.len() > MAX_NESTING { Err("the array has too many dimensions".into()) } else { Ok(shape) }
    }

    fn stack_variable(&mut self, name: &'a str, layout: Layout, is_param: bool) -> Parsed<Place> {
        let shape = self.shape(layout)?;
        let size = shape.size(layout.ty)?;
        let address = self.builder.new_stack_object(size, layout.alignment, is_param);
        self.builder.declare(name, Symbol::Stack { address, size, is_param })?;
        Ok(if shape.is_open { Place::Unsized { address } } else { Place::Stack { address, size: size as usize } })
    }

    fn allocate(&mut self, name: &str, space: Space, size: u64, alignment: u64) -> Parsed<u64> {
        let allocated = self.builder.program.image.allocate(space, &format!("`{name}`"), size, alignment);
        allocated.map_err(|fault| format!("`{name}`: {fault}"))
    }

    fn static_variable(&mut self, name: &'a str, space: Space, layout: Layout, linkage: Linkage) -> Parsed<()> {
        if self.is_snippet {
            return Err(format!("inline assembly that declares a {space} variable is not supported"));
        }
        let mut shape = self.shape(layout)?;
        let is_extern = linkage == Linkage::Extern;
        if is_extern && space == Space::Shared {
            return self.builder.declare(name, Symbol::DynamicShared);
        }
        if linkage != Linkage::Private {
            self.builder.exported.insert(name);
        }
        let mut initials = Vec::new();
        if self.lexer.eat("=") {
            if space == Space::Shared {
                return Err("a shared variable cannot have an initializer".into());
            }
            let length = self.initializer(&shape.extents, shape.is_open, 0, &mut initials)?;
            if shape.is_open {
                shape.extents[0] = length;
            }
        }
        let size = shape.size(layout.ty)?;
        let address = match self.builder.module_symbol(name).cloned() {
            // The definition of a variable that was first declared `.extern`.
            Some(Symbol::Static { space: declared_space, address, size: declared_size })
                if (declared_space, declared_size) == (space, size)
                    && !is_extern
                    && self.builder.undefined.remove(name) =>
            {
                address
            }
            // Another module has declared or defined it.
            Some(Symbol::Static { .. }) if matches!(linkage, Linkage::Extern | Linkage::Weak) => return Ok(()),
            _ => {
                let address = self.allocate(name, space, size, layout.alignment)?;
                self.builder.declare(name, Symbol::Static { space, address, size })?;
                address
            }
        };
        if is_extern {
            self.builder.undefined.insert(name);
        }
        if space == Space::Shared {
            return Ok(());
        }
        if self.builder.depth() == 0 {
            self.builder.program.variables.entry(name.into()).or_insert(Variable {
                space,
                address,
                size: size as usize,
            });
        }
        // Unlike other memory, global and constant variables are defined to start as zeros.
        let mut bytes = vec![0; size as usize];
        for initial in initials {
            let element = &mut bytes[initial.index as usize * layout.ty.size()..][..layout.ty.size()];
            write_le(element, self.evaluate(initial, layout.ty)?);
        }
        self.builder.program.image.initialize(space, address, &bytes).map_err(|fault| fault.to_string())
    }

    /// Parses the initializer of the `index`th subarray with these extents, and returns how many items it lists.
    fn initializer(
        &mut self,
        extents: &[u64],
        is_open: bool,
        index: u64,
        initials: &mut Vec<Initial<'a>>,
    ) -> Parsed<u64> {
        let Some((&extent, inner)) = extents.split_first() else {
            initials.push(self.initial(index)?);
            return Ok(1);
        };
        self.lexer.expect("{")?;
        let mut length = 0;
        while !self.lexer.eat("}") {
            if length > 0 {
                self.lexer.expect(",")?;
            }
            if length == extent && !is_open {
                return Err(format!("the initializer has more than {extent} elements"));
            }
            // An index that wraps belongs to an array too large to allocate, so it is never used.
            self.initializer(inner, false, index.wrapping_mul(extent).wrapping_add(length), initials)?;
            length += 1;
        }
        Ok(length)
    }

    fn initial(&mut self, index: u64) -> Parsed<Initial<'a>> {
        let value = self.value()?;
        let Value::Constant(Constant::Integer { bits: mask, .. }) = value else {
            return Ok(Initial { index, value, mask: None });
        };
        if !self.lexer.eat("(") {
            return Ok(Initial { index, value, mask: None });
        }
        let value = self.value()?;
        self.lexer.expect(")")?;
        Ok(Initial { index, value, mask: Some(mask) })
    }

    fn value(&mut self) -> Parsed<Value<'a>> {
        let Token::Name(mut name) = self.lexer.peek() else { return self.lexer.constant().map(Value::Constant) };
        self.lexer.take();
        let is_generic = name == "generic" && self.lexer.eat("(");
        if is_generic {
            name = self.lexer.name()?;
            self.lexer.expect(")")?;
        }
        Ok(Value::Address { name, is_generic, offset: self.lexer.offset()? })
    }

    fn evaluate(&mut self, initial: Initial<'a>, ty: Type) -> Parsed<u64> {
        let value = match initial.value {
            Value::Constant(Constant::Integer { bits, .. }) if initial.mask.is_some() => bits,
            Value::Constant(constant) => constant.encode(ty)?,
            Value::Address { name, is_generic, offset } => offset.wrapping_add(match self.builder.lookup(name)? {
                Symbol::Static { space, address, .. } if is_generic => address + self.builder.width().window(space),
                Symbol::Static { address, .. } => address,
                Symbol::Function(index) => Program::function_address(index),
                _ => return Err(format!("`{name}` has no constant address")),
            }),
        };
        Ok(initial.mask.map_or(value, |mask| (value & mask).unbounded_shr(mask.trailing_zeros())))
    }
}
