//! Moving code between functions and between modules.

use smallvec::SmallVec;

use super::Function;
use crate::{Asm, Attachments, CallSite, Md, Node, Op, Symbol, Type, Value};

/// What the ids of one module are called in another.
pub trait Translation {
    fn ty(&mut self, ty: Type) -> Type;
    fn symbol(&mut self, symbol: Symbol) -> Symbol;
    fn call_site(&mut self, site: CallSite) -> CallSite;
    fn asm(&mut self, asm: Asm) -> Asm;
    fn md(&mut self, md: Md) -> Md;
    fn attachments(&mut self, list: Attachments) -> Attachments;
}

impl Function {
    /// Like [`Self::duplicate`] for an instruction of another function, whose operands and targets it still names.
    #[inline]
    pub fn adopt(&mut self, source: &Function, value: Value) -> Node {
        let mut node = source[value];
        if let Some(list) = node.op.list_mut() {
            *list = self.make_list(source.list(list));
        }
        match &mut node.op {
            Op::Switch { targets, .. } => *targets = self.make_block_list(source.targets_of(&source[value])),
            Op::Shuffle { mask, .. } => *mask = self.make_words(source.words(*mask)),
            _ => {}
        }
        node
    }

    /// A constant, inline assembly or metadata of another function, as a value of this one.
    pub fn adopt_constant(&mut self, source: &Function, value: Value) -> Value {
        let Node { op, ty, .. } = source[value];
        match op {
            Op::Scalar(bits) => self.constant(ty, bits.get().into()),
            Op::Wide(words) => self.constant_from_words(ty, source.words(words)),
            Op::Aggregate(members) => {
                let adopt = |&member: &Value| self.adopt_constant(source, member);
                let members: SmallVec<[Value; 8]> = source.list(&members).iter().map(adopt).collect();
                self.aggregate(ty, &members)
            }
            _ => self.leaf(ty, op),
        }
    }

    /// Makes this a body of another module.
    pub fn translate(&mut self, to: &mut impl Translation) {
        self.resolve_aliases();
        self.symbol = to.symbol(self.symbol);
        for (value, node) in &mut self.nodes {
            node.ty = to.ty(node.ty);
            match &mut node.op {
                Op::Symbol(symbol) => *symbol = to.symbol(*symbol),
                Op::Asm(asm) => *asm = to.asm(*asm),
                Op::Metadata(md) => *md = to.md(*md),
                Op::Call { site, .. } => *site = to.call_site(*site),
                Op::Alloca { allocated, .. } => *allocated = to.ty(*allocated),
                _ => {}
            }
            let location = &mut self.places[value].location;
            *location = location.map(|md| to.md(md)).into();
        }
        for list in self.attachments.values_mut() {
            *list = list.map(|list| to.attachments(list)).into();
        }
        self.interned.rekey(&self.nodes);
    }
}
