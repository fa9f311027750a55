//! A function's block: its values by number, its blocks, and the locations, attachments and names of its instructions.

use rustc_hash::FxHashMap;
use warpsmith_ir::{Block, EntityRef, Function, Location, Md, MdNode, PackedOption, Result, Symbol, Type, Value};

use super::codes::{block, function, metadata, names, unknown};
use super::stream::{Entry, Fields, Record, Span, text};
use super::{Reader, malformed};
use crate::upgrade::{AttachmentKind, TermKind};

/// About what a value takes in a function's block, for a guess at how many there are.
const BITS_PER_VALUE: usize = 48;

#[derive(Default)]
pub struct State {
    /// The number of a function's first parameter: that of the module's symbols and constants.
    pub first_number: usize,
    /// By number from there on. A constant has no value until it is used.
    values: Vec<PackedOption<Value>>,
    /// The placeholders of the values that are used but not yet defined.
    awaited: FxHashMap<u32, Value>,
    /// The numbers whose instructions have vanished, and so name no value of their own.
    vanished: Vec<u64>,
    /// For each instruction of the file, the one that takes its attachments.
    subjects: Vec<PackedOption<Value>>,
    /// How many blocks have their terminators.
    finished_blocks: usize,
    locations: FxHashMap<[u32; 4], Md>,
    last_location: Option<Md>,
}

impl State {
    #[inline]
    fn next_number(&self) -> u32 {
        (self.first_number + self.values.len()) as u32
    }

    /// Operands count back from the next number, and wrap around to reach later ones.
    #[inline]
    pub fn absolute(&self, relative: u64) -> u32 {
        self.next_number().wrapping_sub(relative as u32)
    }
}

impl Reader<'_> {
    pub(super) fn read_function(&mut self, symbol: Symbol, span: Span) -> Result<Box<Function>> {
        self.begin_function(symbol, span)?;
        let mut block = self.stream.enter(span);
        let mut record = Record::default();
        loop {
            match block.next(&mut record)? {
                Entry::Record => self.function_record(record.code, Fields(&record.fields), span)?,
                Entry::Block(inner) => self.inner_block(symbol, inner)?,
                Entry::End => break,
            }
        }
        if self.locals.finished_blocks == 0 || self.locals.finished_blocks != self.body.function.block_count() {
            return Err(malformed("a block has no terminator"));
        }
        if let Some(&number) = self.locals.awaited.keys().min() {
            return Err(unknown("value", number.into()));
        }
        self.finish_metadata()?;
        self.upgrader.check_subprogram(symbol)?;
        self.body.finish(&self.upgrader.module.types)
    }

    fn begin_function(&mut self, symbol: Symbol, span: Span) -> Result<()> {
        let locals = &mut self.locals;
        let params = &self.upgrader.module.signature(symbol).params;
        self.budget.spend(params.len())?;
        self.body.begin(symbol, params, span.bits() / BITS_PER_VALUE);
        self.terms.truncate(locals.first_number);
        self.metadata.leave_function();
        locals.values.clear();
        locals.values.extend(self.body.function.params().iter().map(|&param| PackedOption::from(param)));
        locals.vanished.clear();
        locals.subjects.clear();
        (locals.awaited, locals.locations, locals.finished_blocks, locals.last_location) = Default::default();
        Ok(())
    }

    fn inner_block(&mut self, symbol: Symbol, span: Span) -> Result<()> {
        match span.id {
            block::CONSTANTS => {
                while self.terms.len() < self.locals.next_number() as usize {
                    self.terms.push(Type::VOID, TermKind::Variable);
                }
                self.read_constants(span)?;
                self.locals.values.resize(self.terms.len() - self.locals.first_number, None.into());
                Ok(())
            }
            block::METADATA => self.read_function_metadata(span),
            block::ATTACHMENTS => self.read_attachments(symbol, span),
            block::NAMES if self.keep_names => {
                self.each_record(span, |reader, record| reader.name(record.code, Fields(&record.fields)))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn function_record(&mut self, code: u32, mut fields: Fields, span: Span) -> Result<()> {
        match code {
            function::SAME_LOCATION => {
                if let Some(md) = self.locals.last_location {
                    self.body.locate(md);
                }
            }
            function::LOCATION => self.location(fields.array()?.map(|field| field as u32))?,
            function::BLOCK_COUNT => {
                // Each block takes a terminator, of at least the bits that begin a record.
                let count = fields.next()?;
                if count == 0 || count > span.bits() as u64 / 2 || self.body.function.block_count() != 0 {
                    return Err(malformed(format_args!("a function cannot have {count} blocks")));
                }
                for _ in 0..count {
                    self.body.function.create_block();
                }
                self.body.open_block(Block::new(0));
            }
            function::BUNDLE => self.bundle(fields)?,
            function::DEBUG_VALUE..=function::LAST_DEBUG_RECORD if self.upgrader.keeps_variables => {
                if self.locals.subjects.is_empty() {
                    return Err(malformed("a debug record follows no instruction"));
                }
                self.debug_record(code, fields)?;
            }
            function::BLOCK_ADDRESS_USERS | function::DEBUG_VALUE..=function::LAST_DEBUG_RECORD => {}
            _ => self.statement(code, fields)?,
        }
        Ok(())
    }

    #[inline]
    fn statement(&mut self, code: u32, fields: Fields) -> Result<()> {
        let block_count = self.body.function.block_count();
        if self.locals.finished_blocks == block_count {
            return Err(malformed("an instruction is in no block"));
        }
        self.body.next_instruction();
        let result = self.instruction(code, fields)?;
        self.locals.subjects.push(self.body.subject().into());
        if let Some(result) = result.filter(|&result| self.body.ty(result) != Type::VOID) {
            self.define(result)?;
        }
        if self.body.is_terminated() {
            self.locals.finished_blocks += 1;
            if self.locals.finished_blocks < block_count {
                self.body.open_block(Block::new(self.locals.finished_blocks));
            }
        }
        Ok(())
    }

    #[inline]
    fn define(&mut self, value: Value) -> Result<()> {
        let number = self.locals.next_number();
        self.locals.values.push(value.into());
        if self.keep_names && !self.body.is_fresh(value) {
            self.locals.vanished.push(number.into());
        }
        if !self.locals.awaited.is_empty()
            && let Some(placeholder) = self.locals.awaited.remove(&number)
        {
            self.body.resolve_placeholder(&self.upgrader.module.types, placeholder, value)?;
        }
        Ok(())
    }

    #[inline]
    fn known_value(&self, number: u32) -> Option<Value> {
        self.locals.values.get((number as usize).wrapping_sub(self.locals.first_number))?.expand()
    }

    /// The value with this number. `ty` serves only if it is not defined yet.
    #[inline]
    pub(super) fn value(&mut self, number: u32, ty: Type) -> Result<Value> {
        self.known_value(number).map_or_else(|| self.new_value(number, ty), Ok)
    }

    fn new_value(&mut self, number: u32, ty: Type) -> Result<Value> {
        if number >= self.locals.next_number() {
            return Ok(*self.locals.awaited.entry(number).or_insert_with(|| self.body.placeholder(ty)));
        }
        let value = self.terms.value(number, &self.upgrader.module.types, &mut self.body)?;
        if let Some(index) = (number as usize).checked_sub(self.locals.first_number) {
            self.locals.values[index] = value.into();
        }
        Ok(value)
    }

    /// An operand whose type follows from the others.
    #[inline]
    pub(super) fn operand(&mut self, fields: &mut Fields, ty: Type) -> Result<Value> {
        self.value(self.locals.absolute(fields.next()?), ty)
    }

    /// An operand that is followed by its type if it is not defined yet.
    #[inline]
    pub(super) fn typed_operand(&mut self, fields: &mut Fields) -> Result<Value> {
        let number = self.locals.absolute(fields.next()?);
        self.known_value(number).map_or_else(|| self.new_typed_operand(number, fields), Ok)
    }

    pub(super) fn new_typed_operand(&mut self, number: u32, fields: &mut Fields) -> Result<Value> {
        let ty = if self.is_awaited(number) { self.ty(fields.next()?)? } else { Type::VOID };
        self.value(number, ty)
    }

    pub(super) fn is_awaited(&self, number: u32) -> bool {
        number >= self.locals.next_number()
    }

    #[inline]
    pub(super) fn block(&self, number: u64) -> Result<Block> {
        let exists = number < self.body.function.block_count() as u64;
        if exists { Ok(Block::new(number as usize)) } else { Err(unknown("block", number)) }
    }

    /// Locates the instruction before. Records repeat what text shares, so equal ones get one node.
    fn location(&mut self, key @ [line, column, scope, inlined_at]: [u32; 4]) -> Result<()> {
        let md = match self.locals.locations.get(&key) {
            Some(&md) => md,
            None => {
                let Some(scope) = self.optional_node(scope.into())? else { return Ok(()) };
                let location = Location { line, column, scope, inlined_at: self.optional_node(inlined_at.into())? };
                let md = self.upgrader.module.metadata.nodes.push(MdNode::Location(location));
                self.locals.locations.insert(key, md);
                md
            }
        };
        self.locals.last_location = Some(md);
        self.body.locate(md);
        Ok(())
    }

    /// Each record is pairs of a kind and a node, behind an instruction's index unless they are the function's own.
    fn read_attachments(&mut self, symbol: Symbol, span: Span) -> Result<()> {
        let mut list = Vec::new();
        self.each_record(span, |reader, record| {
            reader.load_metadata()?;
            let (index, pairs) = match &*record.fields {
                _ if record.code != metadata::ATTACHMENT => return Ok(()),
                [index, pairs @ ..] if pairs.len().is_multiple_of(2) => (*index, pairs),
                pairs => return reader.attach_to_symbol(symbol, pairs),
            };
            let subject = reader.locals.subjects.get(index as usize).ok_or_else(|| unknown("instruction", index))?;
            let Some(subject) = subject.expand() else { return Ok(()) };
            list.clear();
            for &[kind, node] in pairs.as_chunks().0 {
                if let AttachmentKind::Kept(kind) = reader.attachment_kind(kind)? {
                    list.push((kind, reader.node(node)?));
                }
            }
            reader.body.attach(&mut reader.upgrader.module.metadata, subject, &mut list);
            Ok(())
        })
    }

    fn name(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let number = fields.next()?;
        let name = text(fields.0);
        if code == names::BLOCK {
            self.body.function.set_block_name(self.block(number)?, &name);
        } else if let Some(value) = self.known_value(number as u32)
            && self.locals.vanished.binary_search(&number).is_err()
        {
            self.body.function.set_name(value, &name);
        }
        Ok(())
    }
}
