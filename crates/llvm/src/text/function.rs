//! A function's blocks, and the one namespace that they share with its values.

use warpsmith_ir::{Block, Error, Function, Op, Result, Type, Value, bail, ensure, error};

use super::Parser;
use super::cursor::lossy;
use super::names::{Name, Names};

#[derive(Default)]
pub struct State<'a> {
    names: Names<'a, Local>,
    /// What the next value or block without a name is called.
    next_number: u64,
    /// Each use that came before its definition, with its offset.
    early_uses: Vec<(Local, usize)>,
    /// Each phi and its offset.
    pub phis: Vec<(Value, usize)>,
}

#[derive(Clone, Copy)]
enum Local {
    Value(Value),
    /// A placeholder.
    Awaited(Value),
    Block(Block),
}

impl<'a> Parser<'a> {
    /// `params` has the offset and any name of each parameter.
    pub(super) fn function_body(&mut self, params: Vec<(usize, Option<Name<'a>>)>) -> Result<Box<Function>> {
        self.locals.names.clear();
        self.locals.early_uses.clear();
        self.locals.phis.clear();
        self.locals.next_number = 0;
        for (index, (offset, name)) in params.into_iter().enumerate() {
            let param = self.body.function.params()[index];
            self.define_value(name, param, true).map_err(|error| error.at_offset(offset))?;
        }
        self.text.expect(b'{')?;
        loop {
            let offset = self.text.offset();
            self.block().map_err(|error| error.at_offset(offset))?;
            while self.text.eat_word("uselistorder") {
                self.text.skip_line();
            }
            if self.text.eat(b'}') {
                break;
            }
        }
        self.check_early_uses()?;
        self.body.finish(&self.upgrader.module.types).map_err(|error| {
            let phi = self.locals.phis.iter().find(|&&(phi, _)| Some(phi) == error.instruction);
            Error::new(&error.message).at_offset(phi.map_or(self.text.offset(), |&(_, offset)| offset))
        })
    }

    fn block(&mut self) -> Result<()> {
        let mut ahead = self.text;
        let label = if ahead.peek() == b'%' { None } else { ahead.bare_name().ok().filter(|_| ahead.eat(b':')) };
        if label.is_some() {
            self.text = ahead;
        }
        let name = self.number_or(label)?;
        let block = match self.locals.names.get(&name) {
            None => self.body.function.create_block(),
            Some(Local::Block(block)) if !self.body.function.is_placed(block) => block,
            Some(Local::Awaited(_)) => bail!("%{name} is a block, but was used earlier as a value"),
            Some(_) => bail!("%{name} is defined twice"),
        };
        if self.keep_names {
            self.body.function.set_block_name(block, &lossy(name.bytes()));
        }
        self.locals.names.insert(name, Local::Block(block));
        self.body.open_block(block);
        loop {
            let offset = self.text.offset();
            self.statement().map_err(|error| error.at_offset(offset))?;
            if self.body.is_terminated() {
                return Ok(());
            }
        }
    }

    /// An instruction with its name and attachments, or a debug record.
    #[inline]
    fn statement(&mut self) -> Result<()> {
        self.body.next_instruction();
        let name = match self.text.peek() {
            b'%' => {
                let name = self.text.name(b'%')?;
                self.text.expect(b'=')?;
                Some(name)
            }
            b'#' if self.text.rest().starts_with(b"#dbg_") => {
                self.text.advance(1);
                return self.debug_record();
            }
            _ => None,
        };
        let result = self.instruction()?.filter(|&result| self.body.ty(result) != Type::VOID);
        self.instruction_attachments()?;
        match (result, name) {
            (Some(result), name) => self.define_value(name, result, self.keep_names && self.body.is_fresh(result)),
            (None, Some(name)) => bail!("%{name} names an instruction that has no result"),
            (None, None) => Ok(()),
        }
    }

    /// The name of a value or block, which is the next number if it has none. Numbers may skip, but not go back.
    #[inline]
    fn number_or(&mut self, name: Option<Name<'a>>) -> Result<Name<'a>> {
        let next = self.locals.next_number;
        let number = match name {
            Some(Name::Number(number)) => number,
            Some(name) if !name.bytes().is_empty() => return Ok(name),
            _ => next as u32,
        };
        ensure!(u64::from(number) >= next, "%{number} is defined twice or out of order: the next number is {next}");
        self.locals.next_number = u64::from(number) + 1;
        Ok(Name::Number(number))
    }

    #[inline]
    fn define_value(&mut self, name: Option<Name<'a>>, value: Value, takes_name: bool) -> Result<()> {
        let name = self.number_or(name)?;
        if takes_name && self.keep_names && !name.bytes().is_empty() {
            self.body.function.set_name(value, &lossy(name.bytes()));
        }
        match self.locals.names.insert(name.clone(), Local::Value(value)) {
            None => Ok(()),
            Some(Local::Awaited(placeholder)) => {
                self.body.resolve_placeholder(&self.upgrader.module.types, placeholder, value)
            }
            Some(Local::Block(block)) if !self.body.function.is_placed(block) => {
                bail!("%{name} is a value, but was used earlier as a block")
            }
            Some(_) => bail!("%{name} is defined twice"),
        }
    }

    fn check_early_uses(&self) -> Result<()> {
        let function = &self.body.function;
        for &(local, offset) in &self.locals.early_uses {
            let kind = match local {
                Local::Awaited(value) if function[value].op == Op::Placeholder => "value",
                Local::Block(block) if !function.is_placed(block) => "label",
                _ => continue,
            };
            return Err(error!("the {kind} %{} is not defined", self.text.from(offset).name(b'%')?).at_offset(offset));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn typed_operand(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.operand(ty)
    }

    pub(super) fn operand(&mut self, ty: Type) -> Result<Value> {
        if self.text.peek() != b'%' {
            return self.constant_operand(ty);
        }
        let offset = self.text.offset();
        let name = self.text.name(b'%')?;
        match self.locals.names.get(&name) {
            Some(Local::Value(value) | Local::Awaited(value)) if self.body.ty(value) == ty => Ok(value),
            Some(Local::Value(value) | Local::Awaited(value)) => {
                Err(self.mismatch(format_args!("%{name}"), self.body.ty(value), ty, offset))
            }
            Some(Local::Block(_)) => Err(error!("%{name} is a block, not a value").at_offset(offset)),
            None => {
                let placeholder = self.body.placeholder(ty);
                self.use_early(name, Local::Awaited(placeholder), offset);
                Ok(placeholder)
            }
        }
    }

    pub(super) fn label(&mut self) -> Result<Block> {
        self.text.expect_word("label")?;
        self.block_name()
    }

    pub(super) fn block_name(&mut self) -> Result<Block> {
        let offset = self.text.offset();
        let name = self.text.name(b'%')?;
        match self.locals.names.get(&name) {
            Some(Local::Block(block)) => Ok(block),
            Some(_) => Err(error!("%{name} is a value, not a block").at_offset(offset)),
            None => {
                let block = self.body.function.create_block();
                self.use_early(name, Local::Block(block), offset);
                Ok(block)
            }
        }
    }

    fn use_early(&mut self, name: Name<'a>, local: Local, offset: usize) {
        self.locals.names.insert(name, local);
        self.locals.early_uses.push((local, offset));
    }
}
