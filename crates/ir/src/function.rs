//! A function's body: one arena of values, and blocks that thread some of them in order.
//!
//! There are no use lists. To replace a value, a pass turns it into an alias of the new one, and the users catch up
//! when it walks over them or in one sweep at the end.

mod compact;
mod constants;
mod edges;
mod order;
mod sweep;
mod transplant;

use std::ops::{Index, IndexMut};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, ListPool, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

pub use self::constants::{low_bits, sign_extend};
pub use self::edges::PhiSources;
pub use self::order::Position;
pub use self::transplant::Translation;
use crate::{Attachments, Block, BlockList, Md, Node, Op, Range, Symbol, Type, Value, ValueList, Words};

/// Where an instruction stands, in its block and in the source.
#[derive(Clone, Copy, Default, Debug)]
struct Place {
    block: PackedOption<Block>,
    previous: PackedOption<Value>,
    next: PackedOption<Value>,
    location: PackedOption<Md>,
}

#[derive(Clone, Copy, Default, Debug)]
struct BlockData {
    first: PackedOption<Value>,
    last: PackedOption<Value>,
    previous: PackedOption<Block>,
    next: PackedOption<Block>,
    /// One entry for each edge, so a block can appear twice.
    predecessors: BlockList,
    name: Name,
}

/// A range of the function's name text.
#[derive(Clone, Copy, Default, Debug)]
struct Name {
    start: u32,
    end: u32,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub symbol: Symbol,
    params: Vec<Value>,
    nodes: PrimaryMap<Value, Node>,
    places: PrimaryMap<Value, Place>,
    blocks: PrimaryMap<Block, BlockData>,
    first_block: PackedOption<Block>,
    last_block: PackedOption<Block>,
    value_lists: ListPool<Value>,
    block_lists: ListPool<Block>,
    /// Runs of words, each behind its length.
    words: Vec<u32>,
    interned: constants::Interner,
    has_aliases: bool,
    /// How many instructions are in blocks.
    placed: usize,
    attachments: SecondaryMap<Value, PackedOption<Attachments>>,
    ranges: FxHashMap<Value, Range>,
    names: SecondaryMap<Value, Name>,
    name_text: String,
}

impl Function {
    /// A body with no blocks yet, whose first values are the parameters.
    pub fn new(symbol: Symbol, params: &[Type]) -> Self {
        let mut function = Self {
            symbol,
            params: Vec::with_capacity(params.len()),
            nodes: PrimaryMap::new(),
            places: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            first_block: None.into(),
            last_block: None.into(),
            value_lists: ListPool::new(),
            block_lists: ListPool::new(),
            words: Vec::new(),
            interned: Default::default(),
            has_aliases: false,
            placed: 0,
            attachments: SecondaryMap::new(),
            ranges: FxHashMap::default(),
            names: SecondaryMap::new(),
            name_text: String::new(),
        };
        for &ty in params {
            function.push_param(ty);
        }
        function
    }

    /// Makes room for this many more values.
    pub fn reserve(&mut self, values: usize) {
        self.nodes.reserve(values);
        self.places.reserve(values);
    }

    pub fn params(&self) -> &[Value] {
        &self.params
    }

    /// Adds a parameter after the others.
    pub fn push_param(&mut self, ty: Type) -> Value {
        let param = self.create(Node::new(ty, Op::Param(self.params.len() as u32)));
        self.params.push(param);
        param
    }

    /// Deletes the parameters at these places, which nothing uses.
    pub fn remove_params(&mut self, mut is_removed: impl FnMut(usize) -> bool) {
        for (index, param) in std::mem::take(&mut self.params).into_iter().enumerate() {
            if is_removed(index) {
                self.nodes[param].op = Op::Poison;
            } else {
                self.nodes[param].op = Op::Param(self.params.len() as u32);
                self.params.push(param);
            }
        }
    }

    /// One more than the highest value id, for sizing side tables.
    pub fn value_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn instruction_count(&self) -> usize {
        self.placed
    }

    /// Every value ever made, deleted instructions included, in the order of their ids.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = (Value, &Node)> {
        self.nodes.iter()
    }

    /// The values made since there were `count`, oldest first.
    pub fn values_since(&self, count: usize) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (count..self.value_count()).map(Value::new)
    }

    /// Whether any instruction in a block matches. One scan of the arena: the cheap way to find there is no work.
    pub fn any(&self, mut test: impl FnMut(&Node) -> bool) -> bool {
        self.nodes.iter().any(|(value, node)| test(node) && self.places[value].block.is_some())
    }

    /// The instructions in blocks that match, in the order of their ids.
    pub fn collect(&self, mut test: impl FnMut(&Node) -> bool) -> Vec<Value> {
        let found = self.nodes.iter().filter(|&(value, node)| test(node) && self.places[value].block.is_some());
        found.map(|(value, _)| value).collect()
    }

    /// Makes a value that is in no block.
    #[inline]
    pub fn create(&mut self, node: Node) -> Value {
        self.places.push(Place::default());
        self.nodes.push(node)
    }

    /// A copy of an instruction's node that shares no list with it.
    pub fn duplicate(&mut self, value: Value) -> Node {
        let mut node = self.nodes[value];
        if let Some(list) = node.op.list_mut() {
            *list = list.deep_clone(&mut self.value_lists);
        }
        if let Op::Switch { targets, .. } = &mut node.op {
            *targets = targets.deep_clone(&mut self.block_lists);
        }
        node
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.nodes[value].ty
    }

    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        self.nodes[value].op.operands(&self.value_lists)
    }

    #[inline]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        self.nodes[value].op.operands_mut(&mut self.value_lists)
    }

    /// The operands of a node that is not a value yet.
    #[inline]
    pub fn operands_of<'a>(&'a self, node: &'a Node) -> &'a [Value] {
        node.op.operands(&self.value_lists)
    }

    pub fn operands_of_mut<'a>(&'a mut self, node: &'a mut Node) -> &'a mut [Value] {
        node.op.operands_mut(&mut self.value_lists)
    }

    /// The address of a load, store or atomic operation.
    pub fn address(&self, value: Value) -> Option<Value> {
        self.nodes[value].op.address_operand().map(|index| self.operands(value)[index])
    }

    /// The function that a call names directly.
    pub fn callee(&self, value: Value) -> Option<Symbol> {
        let Op::Call { args, .. } = &self.nodes[value].op else { return None };
        match self.nodes[self.list(args)[0]].op {
            Op::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    #[inline]
    pub fn make_list(&mut self, values: &[Value]) -> ValueList {
        ValueList::from_slice(values, &mut self.value_lists)
    }

    #[inline]
    pub fn list(&self, list: &ValueList) -> &[Value] {
        list.as_slice(&self.value_lists)
    }

    pub fn make_block_list(&mut self, blocks: &[Block]) -> BlockList {
        BlockList::from_slice(blocks, &mut self.block_lists)
    }

    pub fn make_words(&mut self, words: &[u32]) -> Words {
        let start = self.words.len() as u32;
        self.words.push(words.len() as u32);
        self.words.extend_from_slice(words);
        Words(start)
    }

    pub fn words(&self, words: Words) -> &[u32] {
        let start = words.0 as usize;
        &self.words[start + 1..][..self.words[start] as usize]
    }

    /// Takes `old` out of its block and makes it stand for `new`.
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        debug_assert!(old != new && self.ty(old) == self.ty(new), "{:?} replaced by {:?}", self[old], self[new]);
        self.unlink(old);
        self.nodes[old].op = Op::Alias(new);
        self.has_aliases = true;
    }

    /// The value that an alias stands for; any other value is its own.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Op::Alias(target) = self.nodes[value].op {
            value = target;
        }
        value
    }

    /// Rewrites one instruction's operands past their aliases.
    #[inline]
    pub fn resolve_operands(&mut self, value: Value) {
        if self.has_aliases && self.operands(value).iter().any(|&operand| matches!(self[operand].op, Op::Alias(_))) {
            self.shorten_operands(value);
        }
    }

    #[inline(never)]
    fn shorten_operands(&mut self, value: Value) {
        for index in 0..self.operands(value).len() {
            self.operands_mut(value)[index] = self.shorten(self.operands(value)[index]);
        }
    }

    /// Resolves an alias, and points the chain straight at its end so that no chain is walked twice.
    fn shorten(&mut self, mut value: Value) -> Value {
        let end = self.resolve(value);
        while let Op::Alias(target) = &mut self.nodes[value].op {
            value = std::mem::replace(target, end);
        }
        end
    }

    /// Rewrites all operands past their aliases. The pass driver does this after every pass.
    pub fn resolve_aliases(&mut self) {
        if self.has_aliases {
            for value in self.nodes.keys() {
                if self.places[value].block.is_some() {
                    self.resolve_operands(value);
                }
            }
            self.has_aliases = false;
        }
    }

    pub fn replace_operand(&mut self, user: Value, old: Value, new: Value) {
        for operand in self.operands_mut(user).iter_mut().filter(|operand| **operand == old) {
            *operand = new;
        }
    }

    /// Rewrites every operand in every block through `map`.
    pub fn map_operands(&mut self, mut map: impl FnMut(Value, Value) -> Value) {
        for (user, node) in &mut self.nodes {
            if self.places[user].block.is_some() {
                for used in node.op.operands_mut(&mut self.value_lists).iter_mut() {
                    *used = map(user, *used);
                }
            }
        }
    }

    /// How often each value is an operand of an instruction in a block.
    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut counts = SecondaryMap::new();
        counts.resize(self.value_count());
        for (value, node) in &self.nodes {
            if self.places[value].block.is_some() {
                for &operand in node.op.operands(&self.value_lists) {
                    counts[operand] += 1;
                }
            }
        }
        counts
    }

    /// The source location: a [location](crate::MdNode::Location).
    #[inline]
    pub fn location(&self, value: Value) -> Option<Md> {
        self.places[value].location.expand()
    }

    #[inline]
    pub fn set_location(&mut self, value: Value, location: Option<Md>) {
        self.places[value].location = location.into();
    }

    /// The metadata attached to an instruction, other than its location.
    pub fn attachments(&self, value: Value) -> Option<Attachments> {
        self.attachments[value].expand()
    }

    pub fn set_attachments(&mut self, value: Value, attachments: Option<Attachments>) {
        if self.attachments(value) != attachments {
            self.attachments[value] = attachments.into();
        }
    }

    /// The range that a pass has worked out for a call's result. It replaces the call's own `range` attribute.
    pub fn range(&self, call: Value) -> Option<Range> {
        self.ranges.get(&call).copied()
    }

    pub fn set_range(&mut self, call: Value, range: Range) {
        self.ranges.insert(call, range);
    }

    /// Gives `to` the location, attachments and range of `from`, whose place it takes.
    pub fn copy_annotations(&mut self, from: Value, to: Value) {
        self.set_location(to, self.location(from));
        self.set_attachments(to, self.attachments(from));
        if let Some(range) = self.range(from) {
            self.set_range(to, range);
        }
    }

    /// Empty for a numbered value. Names need not be unique: the printer makes them so.
    pub fn name(&self, value: Value) -> &str {
        self.spell(self.names[value])
    }

    pub fn set_name(&mut self, value: Value, name: &str) {
        self.names[value] = self.store_name(name);
    }

    /// Passes a name on to the instruction that takes a value's place, unless that has one.
    pub fn inherit_name(&mut self, from: Value, to: Value) {
        if !self.name(from).is_empty() && self.name(to).is_empty() {
            self.names[to] = self.names[from];
        }
    }

    pub fn block_name(&self, block: Block) -> &str {
        self.spell(self.blocks[block].name)
    }

    pub fn set_block_name(&mut self, block: Block, name: &str) {
        self.blocks[block].name = self.store_name(name);
    }

    fn spell(&self, name: Name) -> &str {
        &self.name_text[name.start as usize..name.end as usize]
    }

    fn store_name(&mut self, name: &str) -> Name {
        let start = self.name_text.len() as u32;
        self.name_text.push_str(name);
        Name { start, end: self.name_text.len() as u32 }
    }
}

impl Index<Value> for Function {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}

/// For editing an instruction in place. Constants are shared, and a terminator's targets belong to the edge API.
impl IndexMut<Value> for Function {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Node {
        &mut self.nodes[value]
    }
}
