//! Where in the user's source an instruction came from.
//!
//! Files and functions are numbered once for a whole module, in the order of their first use. So all its code, and a
//! report on it, agree on the numbers whichever is written first.

use rustc_hash::FxHashMap;

use crate::{
    Checksum, DebugLevel, EntitySet, KnownKind, Md, MdNode, Metadata, Module, SourceFile, Subprogram, SymbolData,
    limits,
};

/// A place in a source file.
#[derive(Clone, Copy, Debug)]
pub struct SourceLine {
    /// Counted from 1, as is the function.
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub function: u32,
    /// The location of the call that it was inlined at.
    pub inlined_at: Option<Md>,
}

pub struct SourceMap<'a> {
    metadata: &'a Metadata,
    paths: Numbered<String>,
    checksums: Vec<Option<&'a Checksum>>,
    functions: Numbered<&'a str>,
    /// For each scope in use, the numbers of its file and its function; `None` if it is to have no lines.
    scopes: FxHashMap<Md, Option<[u32; 2]>>,
    has_inlining: bool,
}

#[derive(Default)]
struct Numbered<T>(Vec<T>, FxHashMap<T, u32>);

impl<T: Clone + Eq + std::hash::Hash> Numbered<T> {
    fn number(&mut self, item: T) -> u32 {
        *self.1.entry(item).or_insert_with_key(|item| {
            self.0.push(item.clone());
            self.0.len() as u32
        })
    }
}

impl SourceFile {
    fn path(&self) -> String {
        let is_whole = self.directory.is_empty() || self.name.starts_with('/') || self.name.get(1..2) == Some(":");
        if is_whole { self.name.to_string() } else { format!("{}/{}", self.directory.trim_end_matches('/'), self.name) }
    }
}

impl<'a> SourceMap<'a> {
    pub fn new(module: &'a Module) -> Self {
        let metadata = &module.metadata;
        let mut map = Self {
            metadata,
            paths: Numbered::default(),
            checksums: Vec::new(),
            functions: Numbered::default(),
            scopes: FxHashMap::default(),
            has_inlining: false,
        };
        let mut seen = EntitySet::new();
        if !metadata.nodes.values().any(|node| matches!(node, MdNode::Subprogram(_))) {
            return map;
        }
        for function in module.functions() {
            if let Some(scope) = module.prototype(function.symbol).subprogram {
                map.add(scope);
            }
            for value in function.blocks().flat_map(|block| function.instructions(block)) {
                let mut link = function.location(value);
                while let Some(MdNode::Location(at)) = link.filter(|&md| seen.insert(md)).map(|md| &metadata.nodes[md])
                {
                    map.add(at.scope);
                    map.has_inlining |= at.inlined_at.is_some();
                    link = at.inlined_at;
                }
            }
        }
        map
    }

    /// With the files that only types and variables are declared in.
    pub fn with_all_files(mut self) -> Self {
        for node in self.metadata.nodes.values() {
            if let MdNode::File(file) = node {
                self.paths.number(file.path());
            }
        }
        self.checksums.resize(self.paths.0.len(), None);
        self
    }

    pub fn file_number(&self, file: Md) -> Option<u32> {
        let MdNode::File(file) = &self.metadata.nodes[file] else { return None };
        self.paths.1.get(&file.path()).copied()
    }

    fn add(&mut self, scope: Md) {
        self.scopes.entry(scope).or_insert_with(|| {
            let (file, function) = file_and_function(self.metadata, scope)?;
            let name = if function.linkage_name.is_empty() { &function.name } else { &function.linkage_name };
            let number = self.paths.number(file.path());
            self.checksums.resize(self.paths.0.len(), None);
            let checksum = &mut self.checksums[number as usize - 1];
            *checksum = checksum.or(file.checksum.as_ref());
            Some([number, self.functions.number(name)])
        });
    }

    /// Each file, in the order of their numbers.
    pub fn paths(&self) -> &[String] {
        &self.paths.0
    }

    /// The same for their checksums.
    pub fn checksums(&self) -> &[Option<&'a Checksum>] {
        &self.checksums
    }

    /// The same for the names that functions have for a linker.
    pub fn functions(&self) -> &[&'a str] {
        &self.functions.0
    }

    pub fn has_inlining(&self) -> bool {
        self.has_inlining
    }

    /// The place of a location, or the first line of a subprogram.
    pub fn line(&self, md: Md) -> Option<SourceLine> {
        let (scope, line, column, inlined_at) = match &self.metadata.nodes[md] {
            MdNode::Location(at) => (at.scope, at.line, at.column, at.inlined_at),
            MdNode::Subprogram(function) => (md, function.line, 0, None),
            _ => return None,
        };
        let [file, function] = (*self.scopes.get(&scope)?)?;
        Some(SourceLine { file, line, column, function, inlined_at })
    }

    /// A place, and then each call that it was inlined at.
    pub fn inlining(&self, md: Md) -> impl Iterator<Item = SourceLine> {
        std::iter::successors(self.line(md), |inner| self.line(inner.inlined_at?)).take(limits::NESTING as usize)
    }

    /// `path:line:column`, for a message.
    pub fn spell(&self, place: SourceLine) -> String {
        let path = self.paths()[place.file as usize - 1].replace(char::is_control, "\u{FFFD}");
        match place.column {
            0 => format!("{path}:{}", place.line),
            column => format!("{path}:{}:{column}", place.line),
        }
    }

    /// An assembler's `.file` for each path, as a string that only ASCII spells.
    pub fn file_directives(&self) -> String {
        let escape = |byte: u8| match byte {
            b' '..=b'~' if !matches!(byte, b'"' | b'\\') => char::from(byte).to_string(),
            _ => format!("\\{byte:03o}"),
        };
        let quoted = self.paths().iter().map(|path| String::from_iter(path.bytes().map(escape)));
        quoted.zip(1..).map(|(path, number)| format!(".file {number} \"{path}\"\n")).collect()
    }
}

fn file_and_function(metadata: &Metadata, mut scope: Md) -> Option<(&SourceFile, &Subprogram)> {
    let mut nearest = None;
    for _ in 0..limits::NESTING {
        let MdNode::Scope { parent, file, .. } = metadata.nodes[scope] else { break };
        scope = parent;
        nearest = nearest.or(file);
    }
    let MdNode::Subprogram(function) = &metadata.nodes[scope] else { return None };
    let MdNode::File(file) = &metadata.nodes[nearest.or(function.file)?] else { return None };
    let wants_none = |unit| matches!(&metadata.nodes[unit], MdNode::Unit(unit) if unit.level == DebugLevel::None);
    (!function.unit.is_some_and(wants_none)).then_some((file, function))
}

impl Module {
    /// Whether a front end asked for variables, and not only for lines.
    pub fn has_variables(&self) -> bool {
        self.metadata.units().any(|unit| unit.level == DebugLevel::Full)
    }

    pub fn strip_debug_info(&mut self) {
        for data in self.symbols.values_mut() {
            data.metadata.retain(|&(kind, _)| kind != KnownKind::Debug.into());
        }
        for function in self.bodies.values_mut().flatten() {
            for value in function.values_since(0) {
                function.set_location(value, None);
            }
        }
        for prototype in self.symbols.values_mut().filter_map(SymbolData::prototype_mut) {
            prototype.subprogram = None;
        }
        self.metadata.named.retain(|(name, _)| &**name != "llvm.dbg.cu");
        for node in self.metadata.nodes.values_mut() {
            if !matches!(node, MdNode::String(_) | MdNode::Constant(_) | MdNode::Tuple { .. }) {
                *node = MdNode::Omitted;
            }
        }
    }
}
