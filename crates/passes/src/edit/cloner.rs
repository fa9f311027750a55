//! Copies instructions and regions of blocks, within a function or from another one, folding as it goes. A block that
//! only folded branches lead to is never copied.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{Block, EntityRef, Function, Node, Op, Position, Type, Types, Value, ValueList, fold};

use super::Versions;
use crate::propagate;

pub struct Cloner<'a> {
    types: &'a Types,
    /// Where the originals are, if not in the function that gets the copies.
    source: Option<&'a Function>,
    values: Copies,
    /// The copies made within one function.
    pub versions: Versions,
    /// A block whose copies branch to this successor whatever their condition.
    pub decided: Option<(Block, Block)>,
    /// In a cycle with several entries, a block that folding has passed over could be reached again from a later one.
    pub folds_branches: bool,
}

/// What stands for each original. A whole function is copied densely, and a region of one is not.
enum Copies {
    Dense(Vec<Option<Value>>),
    Sparse(FxHashMap<Value, Value>),
}

impl Copies {
    #[inline]
    fn get(&self, original: Value) -> Option<Value> {
        match self {
            Self::Dense(copies) => copies[original.index()],
            Self::Sparse(copies) => copies.get(&original).copied(),
        }
    }

    #[inline]
    fn insert(&mut self, original: Value, copy: Value) {
        match self {
            Self::Dense(copies) => copies[original.index()] = Some(copy),
            Self::Sparse(copies) => _ = copies.insert(original, copy),
        }
    }
}

type Values = SmallVec<[Value; 8]>;

impl<'a> Cloner<'a> {
    pub fn within(types: &'a Types) -> Self {
        Self {
            types,
            source: None,
            values: Copies::Sparse(FxHashMap::default()),
            versions: Versions::default(),
            decided: None,
            folds_branches: true,
        }
    }

    pub fn from(source: &'a Function, types: &'a Types) -> Self {
        let mut this = Self { source: Some(source), ..Self::within(types) };
        // A body that has shrunk to little may be copied many times.
        if source.value_count() <= 64 + 16 * source.instruction_count() {
            this.values = Copies::Dense(vec![None; source.value_count()]);
        }
        this
    }

    fn source<'f>(&self, function: &'f Function) -> &'f Function
    where
        'a: 'f,
    {
        self.source.unwrap_or(function)
    }

    /// Forgets what stands for what, before another region is copied.
    pub fn restart(&mut self) {
        self.values = Copies::Sparse(FxHashMap::default());
        self.decided = None;
    }

    /// From here on in `block`, `copy` stands for `original`.
    pub fn bind(&mut self, function: &Function, original: Value, block: Block, copy: Value) {
        self.values.insert(original, copy);
        if self.source.is_none() {
            self.versions.add(function, original, block, copy);
        }
    }

    /// What stands for an original now.
    #[inline]
    pub fn get(&mut self, function: &mut Function, original: Value) -> Value {
        match (self.values.get(original), self.source) {
            (Some(copy), _) => function.resolve(copy),
            (None, None) => function.resolve(original),
            (None, Some(source)) => {
                let copy = function.adopt_constant(source, original);
                self.values.insert(original, copy);
                copy
            }
        }
    }

    /// The copies of what the phis of `to` take on the edge from `from`.
    pub fn inputs(&mut self, function: &mut Function, from: Block, to: Block) -> Values {
        let source = self.source(function);
        if source.phis(to).next().is_none() {
            return Values::new();
        }
        let mut edge = None;
        let originals: Values = source
            .phis(to)
            .map(|phi| source.operands(phi)[*edge.get_or_insert_with(|| source.edge_index(from, to))])
            .collect();
        originals.iter().map(|&input| self.get(function, input)).collect()
    }

    /// Lets these values stand for the phis of a block whose copy goes into `into`.
    pub fn enter(&mut self, function: &Function, block: Block, into: Block, inputs: &[Value]) {
        let phis: Values = self.source(function).phis(block).collect();
        for (&phi, &input) in phis.iter().zip(inputs) {
            self.bind(function, phi, into, input);
        }
    }

    /// An empty block with a phi for each of `block`'s.
    pub fn open_like(&self, function: &mut Function, block: Block, before: Option<Block>) -> Block {
        let copy = function.add_block(before);
        let phis = Values::from_iter(self.source(function).phis(block));
        for phi in phis {
            function.append(copy, Node { op: Op::Phi(ValueList::new()), ..self.source(function)[phi] });
        }
        copy
    }

    fn node(&mut self, function: &mut Function, original: Value) -> Node {
        let mut node = match self.source {
            Some(source) => function.adopt(source, original),
            None => function.duplicate(original),
        };
        for index in 0..function.operands_of(&node).len() {
            let operand = self.get(function, function.operands_of(&node)[index]);
            function.operands_of_mut(&mut node)[index] = operand;
        }
        node
    }

    fn annotate(&self, function: &mut Function, original: Value, copy: Value) {
        let Some(source) = self.source else {
            function.inherit_name(original, copy);
            return function.copy_annotations(original, copy);
        };
        function.set_location(copy, source.location(original));
        function.set_attachments(copy, source.attachments(original));
        if let Some(range) = matches!(source[original].op, Op::Call { .. }).then(|| source.range(original)).flatten() {
            function.set_range(copy, range);
        }
    }

    /// Copies what lies between a block's phis and its terminator.
    pub fn copy_instructions(&mut self, function: &mut Function, block: Block, position: Position) {
        let source = self.source(function);
        let into = function.block_at(position);
        let (Position::Before(mut original), end) = (source.start_of(block), source.terminator(block)) else { return };
        while original != end {
            let node = self.node(function, original);
            let copy = fold::simplify(function, self.types, &node).unwrap_or_else(|| {
                let copy = function.create(node);
                function.insert(copy, position);
                self.annotate(function, original, copy);
                copy
            });
            if node.ty != Type::VOID {
                self.bind(function, original, into, copy);
            }
            original = self.source(function).next(original).expect("the terminator is still to come");
        }
    }

    /// Ends `into` as `block` ends. `target` gives the block for each successor, which has its phis or none.
    pub fn copy_terminator(
        &mut self,
        function: &mut Function,
        block: Block,
        into: Block,
        mut target: impl FnMut(&Self, &mut Function, Block) -> Block,
    ) -> Value {
        let original = self.source(function).terminator(block);
        let mut node = self.node(function, original);
        let decided = self.decided.filter(|&(from, _)| from == block).map(|(_, taken)| taken);
        if let Some(taken) =
            decided.or_else(|| propagate::taken_target(function, &node).filter(|_| self.folds_branches))
        {
            node.op = Op::Jump(taken);
        }
        let successors = SmallVec::<[Block; 2]>::from_slice(function.targets_of(&node));
        let mut targets = SmallVec::<[Block; 2]>::new();
        for successor in successors {
            targets.push(target(self, function, successor));
            let phis = Values::from_iter(function.phis(targets[targets.len() - 1]));
            let inputs = self.inputs(function, block, successor);
            for (&phi, input) in phis.iter().zip(inputs) {
                function.push_phi_input(phi, input);
            }
        }
        let mut targets = targets.into_iter();
        let copy = function.terminate_like(into, node, |_| targets.next().expect("each target was mapped"));
        self.annotate(function, original, copy);
        copy
    }

    /// Copies blocks that are in reverse postorder. The first, whose phis are bound
    /// already, goes at the end of `into`; edges out of the region keep their targets.
    ///
    /// The copies of the blocks that `stays_open` picks get no terminator, and are returned beside their originals.
    pub fn copy_region(
        &mut self,
        function: &mut Function,
        region: &[Block],
        into: Block,
        stays_open: impl Fn(Block) -> bool,
    ) -> Vec<(Block, Block)> {
        let places: FxHashMap<Block, usize> = region.iter().copied().zip(0..).collect();
        let mut copies = vec![None; region.len()];
        let mut open = Vec::new();
        let before = function.next_block(into);
        copies[0] = Some(into);
        for (place, &block) in region.iter().enumerate() {
            let Some(copy) = copies[place] else { continue };
            if place > 0 {
                function.unlink_block(copy);
                function.place_block(copy, before);
                let edges = self.source(function).predecessors(block);
                let is_header = edges.iter().any(|from| places.get(from).is_some_and(|&from| from >= place));
                let mut phis: Values = function.phis(copy).collect();
                for phi in phis.iter_mut().filter(|_| !is_header) {
                    if let Some(only) = propagate::simplify(function, self.types, *phi) {
                        function.replace(std::mem::replace(phi, only), only);
                    }
                }
                self.enter(function, block, copy, &phis);
            }
            self.copy_instructions(function, block, Position::End(copy));
            if stays_open(block) {
                open.push((block, copy));
                continue;
            }
            self.copy_terminator(function, block, copy, |this, function, successor| match places.get(&successor) {
                Some(&place) => *copies[place].get_or_insert_with(|| this.open_like(function, successor, before)),
                None => successor,
            });
        }
        open
    }
}
