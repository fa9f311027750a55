//! Source lines: `.loc` before the instructions that start one, and the `.file` table and names that those refer to.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use warpsmith_ir::{Md, SourceLine, SourceMap};

use super::text::Text;

/// The state within one function.
pub(super) struct Lines<'a> {
    pub sources: &'a SourceMap<'a>,
    /// Where PTX cannot say what was inlined, the innermost line stands alone.
    with_inlining: bool,
    current: Option<Md>,
    /// The calls that have had a `.loc`, which must come before those inlined at them.
    announced: FxHashSet<Md>,
}

impl<'a> Lines<'a> {
    pub fn new(sources: &'a SourceMap<'a>, with_inlining: bool) -> Self {
        Self { sources, with_inlining, current: None, announced: FxHashSet::default() }
    }

    /// Before an instruction.
    #[inline]
    pub fn mark(&mut self, out: &mut Text, md: Option<Md>) {
        if let Some(md) = md.filter(|_| self.current != md) {
            self.current = Some(md);
            let calls = self.sources.inlining(md).map_while(|place| place.inlined_at.filter(|_| self.with_inlining));
            let new: SmallVec<[Md; 4]> = calls.take_while(|&call| self.announced.insert(call)).collect();
            for md in new.into_iter().rev().chain([md]) {
                self.directive(out, md);
            }
        }
    }

    fn directive(&self, out: &mut Text, md: Md) {
        let Some(source) = self.sources.line(md) else { return };
        let place = |out: &mut Text, place: SourceLine| {
            out.number(place.file).word(" ").number(place.line).word(" ").number(place.column);
        };
        place(out.word("\t.loc "), source);
        if let Some(call) = source.inlined_at.filter(|_| self.with_inlining).and_then(|call| self.sources.line(call)) {
            place(out.put(", function_name $L__function").number(source.function).put(", inlined_at "), call);
        }
        out.word("\n");
    }

    pub fn finish(&self, out: &mut Text) {
        out.put(&self.sources.file_directives());
        if self.with_inlining && self.sources.has_inlining() {
            out.put(".section .debug_str\n{\n");
            for (name, number) in self.sources.functions().iter().zip(1..) {
                out.put("$L__function").number(number).put(":\n.b8 ");
                out.list(",", name.bytes().filter(|&byte| byte != 0).chain([0]), |out, byte| _ = out.number(byte))
                    .put("\n");
            }
            out.put("}\n");
        }
    }
}
