//! Metadata, with the debug nodes that line tables need. A debug node of a kind that is not kept is stepped over.

use rustc_hash::FxHashMap;
use warpsmith_ir::{
    Checksum, ChecksumKind, CompileUnit, DebugLevel, EntityKind, Location, Md, MdKind, MdNode, Op, Result,
    SecondaryMap, SourceFile, Subprogram, Type, Value, ensure, error, limits,
};

use super::Parser;
use super::cursor::lossy;
use super::names::Numbered;
use crate::upgrade::{AttachmentKind, LANGUAGE_C};

/// DWARF's source languages, numbered from 1. One that is not here is read as C.
const LANGUAGES: &str = "C89 C Ada83 C_plus_plus Cobol74 Cobol85 Fortran77 Fortran90 Pascal83 Modula2 Java C99 Ada95 \
    Fortran95 PLI ObjC ObjC_plus_plus UPC D Python OpenCL Go Modula3 Haskell C_plus_plus_03 C_plus_plus_11 OCaml Rust \
    C11 Swift Julia Dylan C_plus_plus_14 Fortran03 Fortran08 RenderScript BLISS Kotlin Zig Crystal - C_plus_plus_17 \
    C_plus_plus_20 C17 Fortran18 Ada2005 Ada2012 HIP";

#[derive(Default)]
pub struct State {
    numbered: Numbered<Md>,
    facts: SecondaryMap<Md, Facts>,
    /// Indices into the module's named metadata.
    named: FxHashMap<Box<str>, usize>,
    attachments: Vec<(MdKind, Md)>,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    /// Of the definition, or until then of the first use.
    offset: u32,
    is_awaited: bool,
    is_used_as_location: bool,
}

/// The fields that are kept, of whichever kind of debug node.
#[derive(Default)]
struct Fields {
    line: u32,
    column: u32,
    scope: Option<Md>,
    inlined_at: Option<Md>,
    file: Option<Md>,
    unit: Option<Md>,
    ty: Option<Md>,
    /// Those that a subprogram retains, or a unit's globals.
    variables: Option<Md>,
    /// Of a subprogram or file, or the producer of a unit.
    name: Box<str>,
    /// A subprogram's linkage name, or a file's directory.
    detail: Box<str>,
    checksum_kind: Option<ChecksumKind>,
    checksum: Option<Box<str>>,
    language: Option<u16>,
    optimized: bool,
    level: Option<DebugLevel>,
}

impl Parser<'_> {
    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        if !self.text.peek_at(1).is_ascii_digit() {
            return self.named_metadata();
        }
        let start = self.text;
        let md = self.numbered_node()?;
        let facts = &mut self.metadata.facts[md];
        ensure!(facts.is_awaited, "!{} is defined twice", start.from(start.offset() + 1).number::<u32>()?);
        facts.is_awaited = false;
        facts.offset = start.offset() as u32;
        self.text.expect(b'=')?;
        self.upgrader.module.metadata.nodes[md] = self.node_body()?;
        Ok(())
    }

    fn named_metadata(&mut self) -> Result<()> {
        let name = Box::<str>::from(lossy(&self.text.metadata_name()?));
        for &byte in b"=!{" {
            self.text.expect(byte)?;
        }
        let mut nodes = Vec::new();
        self.list(b'}', |parser| parser.node().map(|node| nodes.push(node)))?;
        let named = &mut self.upgrader.module.metadata.named;
        let index = *self.metadata.named.entry(name.clone()).or_insert_with(|| {
            named.push((name, Vec::new()));
            named.len() - 1
        });
        named[index].1.append(&mut nodes);
        Ok(())
    }

    #[inline]
    fn numbered_node(&mut self) -> Result<Md> {
        let offset = self.text.offset() as u32;
        self.text.expect(b'!')?;
        let number = self.text.number()?;
        Ok(self.metadata.numbered.get(number).unwrap_or_else(|| {
            let md = self.upgrader.module.metadata.nodes.push(MdNode::Omitted);
            self.metadata.numbered.insert(number, md);
            self.metadata.facts[md] = Facts { offset, is_awaited: true, is_used_as_location: false };
            md
        }))
    }

    /// A node by its number, or written in place.
    #[inline]
    fn node(&mut self) -> Result<Md> {
        if self.text.peek_at(1).is_ascii_digit() { self.numbered_node() } else { self.node_in_place() }
    }

    fn node_in_place(&mut self) -> Result<Md> {
        let offset = self.text.offset() as u32;
        let node = self.nested("metadata nodes", limits::NESTING, Self::node_body)?;
        let md = self.upgrader.module.metadata.nodes.push(node);
        self.metadata.facts[md].offset = offset;
        Ok(md)
    }

    fn node_body(&mut self) -> Result<MdNode> {
        let distinct = self.text.eat_word("distinct");
        self.text.expect(b'!')?;
        if !self.text.eat(b'{') {
            return self.debug_node(distinct);
        }
        let mut items = Vec::new();
        self.list(b'}', |parser| parser.item().map(|item| items.push(item)))?;
        Ok(MdNode::Tuple { distinct, items: items.into() })
    }

    /// What a tuple can hold.
    pub(super) fn item(&mut self) -> Result<Option<Md>> {
        match self.text.rest() {
            [b'!', b'"', ..] => self.leaf_item().map(Some),
            [b'!', ..] | [b'd', b'i', ..] => self.node().map(Some),
            _ if self.text.eat_word("null") => Ok(None),
            _ => self.leaf_item().map(Some),
        }
    }

    #[inline(never)]
    fn leaf_item(&mut self) -> Result<Md> {
        let node = if self.text.eat(b'!') {
            MdNode::String(self.text.text()?.into())
        } else {
            let ty = self.ty()?;
            MdNode::Constant(self.constant(Some(ty))?)
        };
        Ok(self.upgrader.module.metadata.nodes.push(node))
    }

    pub(super) fn metadata_operand(&mut self) -> Result<Value> {
        let start = self.text;
        let md = self.item()?.ok_or_else(|| start.expected("metadata"))?;
        Ok(self.body.function.leaf(Type::METADATA, Op::Metadata(md)))
    }

    #[inline(never)]
    fn debug_node(&mut self, distinct: bool) -> Result<MdNode> {
        let start = self.text;
        let kind = self.text.word();
        if kind.is_empty() || self.text.peek() != b'(' {
            return Err(start.expected("a metadata node"));
        }
        let scope = |fields: &Fields| fields.scope.ok_or_else(|| start.expected("a node with a scope"));
        let mut fields = Fields::default();
        if !matches!(
            kind,
            b"DILocation" | b"DILexicalBlock" | b"DILexicalBlockFile" | b"DISubprogram" | b"DIFile" | b"DICompileUnit"
        ) {
            return match EntityKind::from_name(&lossy(kind)) {
                Some(kind) => self.entity_node(kind, distinct),
                None if kind == b"DIExpression" => self.expression_node(),
                None => self.text.skip_item().map(|()| MdNode::Omitted),
            };
        }
        self.text.expect(b'(')?;
        self.list(b')', |parser| parser.field(&mut fields))?;
        let Fields { line, column, inlined_at, file, unit, ty, variables, optimized, .. } = fields;
        Ok(match kind {
            b"DILocation" => MdNode::Location(Location { line, column, scope: scope(&fields)?, inlined_at }),
            b"DIFile" => {
                let checksum =
                    fields.checksum_kind.zip(fields.checksum).map(|(kind, digits)| Checksum { kind, digits });
                MdNode::File(Box::new(SourceFile { name: fields.name, directory: fields.detail, checksum }))
            }
            b"DISubprogram" => MdNode::Subprogram(Box::new(Subprogram {
                name: fields.name,
                linkage_name: fields.detail,
                file,
                line,
                unit,
                scope: fields.scope,
                ty,
                variables,
            })),
            b"DICompileUnit" => {
                let language = fields.language.unwrap_or(LANGUAGE_C);
                let level = fields.level.unwrap_or(DebugLevel::None);
                MdNode::Unit(Box::new(CompileUnit {
                    language,
                    file,
                    producer: fields.name,
                    optimized,
                    level,
                    globals: variables,
                }))
            }
            _ => MdNode::Scope { parent: scope(&fields)?, file, line, column },
        })
    }

    #[inline]
    fn field(&mut self, fields: &mut Fields) -> Result<()> {
        let name = self.text.word();
        self.text.expect(b':')?;
        match name {
            b"line" => fields.line = self.text.number()?,
            b"column" => fields.column = self.text.number()?,
            b"scope" => fields.scope = self.item()?,
            b"inlinedAt" => fields.inlined_at = self.item()?,
            b"file" => fields.file = self.item()?,
            b"unit" => fields.unit = self.item()?,
            _ => return self.plain_field(name, fields),
        }
        Ok(())
    }

    #[inline(never)]
    fn plain_field(&mut self, name: &[u8], fields: &mut Fields) -> Result<()> {
        match name {
            b"name" | b"filename" | b"producer" => fields.name = self.text.text()?.into(),
            b"linkageName" | b"directory" => fields.detail = self.text.text()?.into(),
            b"checksumkind" => fields.checksum_kind = ChecksumKind::from_name(&lossy(self.text.word())),
            b"checksum" => fields.checksum = Some(self.text.text()?.into()),
            b"type" => fields.ty = self.item()?,
            b"retainedNodes" | b"variables" | b"globals" => fields.variables = self.item()?,
            b"isOptimized" => fields.optimized = self.text.word() == b"true",
            b"language" => {
                let word = lossy(self.text.word());
                let position =
                    LANGUAGES.split(' ').position(|language| word.strip_prefix("DW_LANG_") == Some(language));
                fields.language = position.map(|index| index as u16 + 1).or(word.parse().ok());
            }
            b"emissionKind" => {
                let by_number = |word: &str| DebugLevel::ALL.get(word.parse::<usize>().ok()?).copied();
                let level = |word: &str| DebugLevel::from_name(word).or_else(|| by_number(word));
                fields.level = Some(self.text.keyword("an emission kind", level)?);
            }
            _ => self.skip_field()?,
        }
        Ok(())
    }

    /// Steps over what is left of a field.
    pub(super) fn skip_field(&mut self) -> Result<()> {
        while !matches!(self.text.peek(), b',' | b')') {
            self.text.skip_item()?;
        }
        Ok(())
    }

    pub(super) fn location_node(&mut self) -> Result<Md> {
        let location = self.node()?;
        self.metadata.facts[location].is_used_as_location = true;
        Ok(location)
    }

    /// `!kind !node`.
    #[inline]
    pub(super) fn attachment(&mut self) -> Result<(AttachmentKind, Md)> {
        let kind = if self.text.eat_word("!dbg") {
            AttachmentKind::Debug
        } else {
            self.upgrader.attachment_kind(&lossy(&self.text.metadata_name()?))
        };
        Ok((kind, self.node()?))
    }

    #[inline]
    pub(super) fn instruction_attachments(&mut self) -> Result<()> {
        while self.text.eat(b',') {
            match self.attachment()? {
                (AttachmentKind::Debug, location) => {
                    self.metadata.facts[location].is_used_as_location = true;
                    self.body.locate(location);
                }
                (AttachmentKind::Kept(kind), node) => self.metadata.attachments.push((kind, node)),
                (AttachmentKind::Dropped, _) => {}
            }
        }
        if !self.metadata.attachments.is_empty() {
            if let Some(subject) = self.body.subject() {
                self.body.attach(&mut self.upgrader.module.metadata, subject, &mut self.metadata.attachments);
            }
            self.metadata.attachments.clear();
        }
        Ok(())
    }

    pub(super) fn finish_metadata(&mut self) -> Result<()> {
        let facts = &self.metadata.facts;
        for (md, fact) in facts.iter() {
            let offset = fact.offset as usize;
            if fact.is_awaited {
                return Err(error!("!{} is not defined", self.text.from(offset + 1).number::<u32>()?).at_offset(offset));
            }
            if fact.is_used_as_location && !matches!(self.upgrader.module.metadata.nodes[md], MdNode::Location(_)) {
                return Err(error!("this is an instruction's !dbg, but not a DILocation").at_offset(offset));
            }
        }
        self.upgrader.check_debug_info(|error, md| error.at_offset(facts[md].offset as usize))?;
        for (symbol, data) in &self.upgrader.module.symbols {
            if let Some(md) = data.prototype().and_then(|prototype| prototype.subprogram) {
                self.upgrader.check_subprogram(symbol).map_err(|error| error.at_offset(facts[md].offset as usize))?;
            }
        }
        self.upgrader.apply_annotations();
        Ok(())
    }
}
