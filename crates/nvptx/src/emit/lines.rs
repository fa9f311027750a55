//! Source lines: `.loc` before the instructions that start one, and the `.file` table and names that those refer to.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use warpsmith_ir::*;

use super::Text;

/// How many enclosing scopes and calls are followed.
const MOST_LEVELS: usize = 256;

#[derive(Default)]
pub(super) struct Lines<'a> {
    /// Each path, numbered from 1.
    files: Numbered<String>,
    /// The functions that code was inlined from.
    functions: Numbered<&'a str>,
    /// For each scope, its file's number and its function; `None` if it is to have no lines.
    scopes: FxHashMap<Md, Option<(usize, &'a Subprogram)>>,
    current: Option<Md>,
    /// The calls that this function has had a `.loc` for, which must come before those inlined at them.
    announced: FxHashSet<Md>,
}

struct Numbered<T>(Vec<T>, FxHashMap<T, usize>);

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self(Vec::new(), FxHashMap::default())
    }
}

impl<T: Clone + Eq + std::hash::Hash> Numbered<T> {
    fn number(&mut self, item: T) -> usize {
        *self.1.entry(item).or_insert_with_key(|item| {
            self.0.push(item.clone());
            self.0.len()
        })
    }
}

fn location(metadata: &Metadata, md: Md) -> Option<Location> {
    if let MdNode::Location(location) = metadata.nodes[md] { Some(location) } else { None }
}

impl<'a> Lines<'a> {
    pub fn start_function(&mut self) {
        self.current = None;
        self.announced.clear();
    }

    /// Before an instruction. Where PTX cannot say what was inlined, the innermost line stands alone.
    #[inline]
    pub fn mark(&mut self, out: &mut Text, metadata: &'a Metadata, md: Option<Md>, with_inlining: bool) {
        if let Some(md) = md.filter(|_| self.current != md) {
            self.current = Some(md);
            let calls = std::iter::successors(Some(md), |&inner| {
                location(metadata, inner)?.inlined_at.filter(|_| with_inlining)
            })
            .skip(1);
            let new: SmallVec<[Md; 4]> =
                calls.take(MOST_LEVELS).take_while(|&call| self.announced.insert(call)).collect();
            new.into_iter().rev().chain([md]).for_each(|md| _ = self.directive(out, metadata, md, with_inlining));
        }
    }

    fn directive(&mut self, out: &mut Text, metadata: &'a Metadata, md: Md, with_inlining: bool) -> Option<()> {
        let own = location(metadata, md)?;
        let (file, function) = self.scope(metadata, own.scope)?;
        let call = own.inlined_at.filter(|_| with_inlining).and_then(|call| location(metadata, call));
        out.word("\t.loc ").number(file).word(" ").number(own.line).word(" ").number(own.column);
        if let Some((call, (file, _))) = call.and_then(|call| Some((call, self.scope(metadata, call.scope)?))) {
            let name = if function.linkage_name.is_empty() { &function.name } else { &function.linkage_name };
            out.put(", function_name $L__function").number(self.functions.number(name));
            out.put(", inlined_at ").number(file).word(" ").number(call.line).word(" ").number(call.column);
        }
        out.word("\n");
        Some(())
    }

    fn scope(&mut self, metadata: &'a Metadata, scope: Md) -> Option<(usize, &'a Subprogram)> {
        *self.scopes.entry(scope).or_insert_with(|| {
            let (mut scope, mut nearest) = (scope, None);
            for _ in 0..MOST_LEVELS {
                let MdNode::Scope { parent, file, .. } = metadata.nodes[scope] else { break };
                (scope, nearest) = (parent, nearest.or(file));
            }
            let MdNode::Subprogram(function) = &metadata.nodes[scope] else { return None };
            let MdNode::File(file) = &metadata.nodes[nearest.or(function.file)?] else { return None };
            if function.unit.is_some_and(
                |unit| matches!(&metadata.nodes[unit], MdNode::Unit(unit) if unit.level == DebugLevel::None),
            ) {
                return None;
            }
            let is_whole = file.directory.is_empty() || file.name.starts_with('/') || file.name.get(1..2) == Some(":");
            let path = if is_whole {
                file.name.to_string()
            } else {
                format!("{}/{}", file.directory.trim_end_matches('/'), file.name)
            };
            Some((self.files.number(path), &**function))
        })
    }

    pub fn finish(self, out: &mut String) {
        let mut text = Text::default();
        for (path, number) in self.files.0.iter().zip(1..) {
            text.put(".file ").number(number).put(" \"");
            for byte in path.bytes() {
                match byte {
                    b' '..=b'~' if !matches!(byte, b'"' | b'\\') => text.format(format_args!("{}", char::from(byte))),
                    _ => text.format(format_args!("\\{byte:03o}")),
                };
            }
            text.put("\"\n");
        }
        if !self.functions.0.is_empty() {
            text.put(".section .debug_str\n{\n");
            for (name, number) in self.functions.0.iter().zip(1..) {
                text.put("$L__function").number(number).put(":\n.b8 ");
                text.list(",", name.bytes().filter(|&byte| byte != 0).chain([0]), |text, byte| _ = text.number(byte))
                    .put("\n");
            }
            text.put("}\n");
        }
        out.push_str(&text);
    }
}
