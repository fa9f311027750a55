//! A function body under construction.
//!
//! One instruction of the file may become several of ours, or none. The methods here work out result types and fill in
//! defaults; they check only what they need in order to do so.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpsmith_ir::{
    Access, Aggregate, Align, BinaryOp, Block, CallSite, CastOp, EntityRef, Flags, FloatPredicate, Function,
    IntPredicate, Intrinsic, KnownKind, Md, MdKind, Metadata, Node, Op, Ordering, POISON_LANE, PhiSources, Position,
    Result, Scope, Symbol, Type, Types, Value, bail, ensure, error, limits,
};

use super::convergence::{Convergence, Use};

/// Reused from one function to the next, with its buffers.
pub struct Body {
    pub function: Function,
    /// Tells this function from earlier ones, for caches that outlive it.
    pub(super) generation: u32,
    block: Block,
    /// The first instruction made for the file's current one.
    first_emitted: Option<Value>,
    /// The instruction that takes the attachments of the file's current one.
    pub(super) subject: Option<Value>,
    phis: PhiSources,
    /// While set, instructions come from a constant expression and are bound for the entry block.
    pub(super) hoisting: bool,
    hoisted: Vec<Value>,
    hoisted_ids: FxHashMap<Node, Value>,
    /// Lifetime markers of the old kind, which could stand on any pointer.
    pub(super) sized_lifetimes: Vec<Value>,
    pub(super) variable_records: Vec<Value>,
    convergence: Convergence,
}

impl Default for Body {
    fn default() -> Self {
        Self {
            function: Function::new(Symbol::new(0), &[]),
            generation: 0,
            block: Block::new(0),
            first_emitted: None,
            subject: None,
            phis: PhiSources::default(),
            hoisting: false,
            hoisted: Vec::new(),
            hoisted_ids: FxHashMap::default(),
            sized_lifetimes: Vec::new(),
            variable_records: Vec::new(),
            convergence: Convergence::default(),
        }
    }
}

impl Body {
    pub fn begin(&mut self, symbol: Symbol, params: &[Type], expected_values: usize) {
        self.function = Function::new(symbol, &[]);
        self.function.reserve(params.len() + expected_values);
        for &ty in params {
            self.function.push_param(ty);
        }
        self.generation += 1;
        self.phis.clear();
        self.hoisted.clear();
        self.hoisted_ids = FxHashMap::default();
        self.sized_lifetimes.clear();
        self.variable_records.clear();
        self.convergence = Convergence::default();
        self.next_instruction();
    }

    /// Completes a body whose blocks all have their terminators, and whose placeholders are all resolved.
    pub fn finish(&mut self, types: &Types) -> Result<Box<Function>> {
        let mut function = Box::new(std::mem::replace(&mut self.function, Function::new(Symbol::new(0), &[])));
        let head = Position::Before(function.first(function.entry()).expect("the entry has a terminator"));
        for &instruction in &self.hoisted {
            function.insert(instruction, head);
        }
        function.resolve_aliases();
        for &marker in &self.sized_lifetimes {
            move_marker_to_alloca(&mut function, marker);
        }
        function.link_edges(&self.phis)?;
        if !self.variable_records.is_empty() {
            super::variables::drop_invalid(&mut function, &self.variable_records);
        }
        if !self.convergence.uses.is_empty() {
            self.convergence.extend_loops(&mut function, types);
        }
        Ok(function)
    }

    /// Places a block last, and goes on in it.
    pub fn open_block(&mut self, block: Block) {
        self.function.place_block(block, None);
        self.block = block;
    }

    /// Begins the next instruction of the file.
    #[inline]
    pub fn next_instruction(&mut self) {
        self.first_emitted = None;
        self.subject = None;
    }

    #[inline]
    pub fn subject(&self) -> Option<Value> {
        self.subject
    }

    pub(super) fn start_of_instruction(&self) -> Position {
        self.first_emitted.map_or(Position::End(self.block), Position::Before)
    }

    /// Whether the current instruction has ended its block.
    #[inline]
    pub fn is_terminated(&self) -> bool {
        self.function.last(self.block).is_some_and(|last| self.function[last].op.is_terminator())
    }

    /// Whether a result was made for the current instruction, rather than being one of its operands.
    pub fn is_fresh(&self, result: Value) -> bool {
        self.first_emitted.is_some() && [self.subject, self.function.last(self.block)].contains(&Some(result))
    }

    /// Gives a location to everything made for the current instruction.
    #[inline]
    pub fn locate(&mut self, location: Md) {
        let mut cursor = self.first_emitted;
        while let Some(instruction) = cursor {
            self.function.set_location(instruction, Some(location));
            cursor = self.function.next(instruction);
        }
    }

    /// Gives an instruction its attachments. `!invariant.load` becomes a flag.
    pub fn attach(&mut self, metadata: &mut Metadata, instruction: Value, list: &mut Vec<(MdKind, Md)>) {
        if let Some(index) = list.iter().position(|&(kind, _)| kind == KnownKind::InvariantLoad.into())
            && let Op::Load { .. } = self.function[instruction].op
        {
            list.remove(index);
            self.function[instruction].flags |= Flags::INVARIANT;
        }
        if !list.is_empty() {
            self.function.set_attachments(instruction, Some(metadata.intern_attachments(list)));
        }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    #[inline]
    pub fn emit(&mut self, ty: Type, op: Op, flags: Flags) -> Value {
        let node = Node { op, ty, flags };
        if self.hoisting {
            return self.hoist(node);
        }
        let instruction = self.function.append(self.block, node);
        self.first_emitted.get_or_insert(instruction);
        self.subject = Some(instruction);
        instruction
    }

    #[inline]
    pub fn plain(&mut self, ty: Type, op: Op) -> Value {
        self.emit(ty, op, Flags::empty())
    }

    #[cold]
    fn hoist(&mut self, node: Node) -> Value {
        *self.hoisted_ids.entry(node).or_insert_with(|| {
            let instruction = self.function.create(node);
            self.hoisted.push(instruction);
            instruction
        })
    }

    /// Stands for a value that is used before it is defined.
    pub fn placeholder(&mut self, ty: Type) -> Value {
        self.function.create(Node::new(ty, Op::Placeholder))
    }

    pub fn resolve_placeholder(&mut self, types: &Types, placeholder: Value, mut value: Value) -> Result<()> {
        // Vanished casts of values defined later form chains; skipping links on each walk keeps them short.
        while let Op::Alias(parent) = self.function[value].op {
            if let skip @ Op::Alias(_) = self.function[parent].op {
                self.function[value].op = skip;
            }
            value = parent;
        }
        let used = self.ty(placeholder);
        let defined = self.ty(value);
        ensure!(
            used == defined,
            "this value has type {}, but was used earlier as {}",
            types.display(defined),
            types.display(used)
        );
        ensure!(value != placeholder, "this value is defined as itself");
        self.function.replace(placeholder, value);
        Ok(())
    }

    #[inline]
    pub fn binary(&mut self, op: BinaryOp, args: [Value; 2], flags: Flags) -> Value {
        self.emit(self.ty(args[0]), Op::Binary { op, args }, flags)
    }

    #[inline]
    pub fn icmp(&mut self, pred: IntPredicate, args: [Value; 2], flags: Flags) -> Value {
        self.emit(self.ty(args[0]).with_element(Type::I1), Op::ICmp { pred, args }, flags)
    }

    #[inline]
    pub fn fcmp(&mut self, pred: FloatPredicate, args: [Value; 2], flags: Flags) -> Value {
        self.emit(self.ty(args[0]).with_element(Type::I1), Op::FCmp { pred, args }, flags)
    }

    #[inline]
    pub fn select(&mut self, args: [Value; 3], flags: Flags) -> Value {
        self.emit(self.ty(args[1]), Op::Select(args), flags)
    }

    /// A bitcast to the same type, as between typed pointers, is its operand.
    #[inline]
    pub fn cast(&mut self, op: CastOp, arg: Value, to: Type, flags: Flags) -> Value {
        if op == CastOp::Bitcast && self.ty(arg) == to { arg } else { self.emit(to, Op::Cast { op, arg }, flags) }
    }

    /// The same bits, or the same address, in another type.
    pub(super) fn reinterpret(&mut self, arg: Value, to: Type) -> Value {
        let op = if to.is_pointer() && self.ty(arg) != to { CastOp::AddrSpaceCast } else { CastOp::Bitcast };
        self.cast(op, arg, to, Flags::empty())
    }

    /// Truncates or extends an integer, or each lane of a vector of them.
    pub(super) fn resize(&mut self, arg: Value, to: Type, signed: bool) -> Value {
        let op = match self.ty(arg).lane_bits().cmp(&to.lane_bits()) {
            std::cmp::Ordering::Less => CastOp::extension(signed),
            std::cmp::Ordering::Equal => CastOp::Bitcast,
            std::cmp::Ordering::Greater => CastOp::Trunc,
        };
        self.cast(op, arg, to, Flags::empty())
    }

    pub(super) fn intrinsic(&mut self, id: Intrinsic, ty: Type, args: &[Value], flags: Flags) -> Value {
        let args = self.function.make_list(args);
        self.emit(ty, Op::Intrinsic { id, args }, flags)
    }

    /// Spells an `align` bundle as the assumption that an address has its low bits clear. The operands are the pointer,
    /// the alignment, and perhaps an offset from the aligned address.
    pub fn assume_aligned(&mut self, operands: &[Value]) -> Option<()> {
        let (&ptr, numbers) = operands.split_first().filter(|&(&first, _)| self.ty(first).is_pointer())?;
        let offset = numbers.get(1).map_or(Some(0), |&offset| self.function.bits(offset))?;
        let align = Align::new(self.function.bits(*numbers.first()?)?)?.at_offset(offset);
        let address = self.cast(CastOp::PtrToInt, ptr, Type::I64, Flags::empty());
        let [mask, zero] = [align.bytes() - 1, 0].map(|bits| self.function.constant(Type::I64, bits.into()));
        let low_bits = self.binary(BinaryOp::And, [address, mask], Flags::empty());
        let is_aligned = self.icmp(IntPredicate::Eq, [low_bits, zero], Flags::empty());
        let args = self.function.make_list(&[is_aligned]);
        self.plain(Type::VOID, Op::Intrinsic { id: Intrinsic::Assume, args });
        Some(())
    }

    #[inline]
    pub fn extract_element(&mut self, args: [Value; 2]) -> Value {
        self.plain(self.ty(args[0]).element(), Op::ExtractElement(args))
    }

    #[inline]
    pub fn insert_element(&mut self, args: [Value; 3]) -> Value {
        self.plain(self.ty(args[0]), Op::InsertElement(args))
    }

    /// A shuffle whose mask is a constant vector.
    pub fn shuffle(&mut self, args: [Value; 2], mask: Value) -> Result<Value> {
        let function = &self.function;
        let shape = self.ty(mask);
        let lane = |lane: &Value| match function[*lane].op {
            Op::Scalar(bits) => Some(bits.get() as u32),
            _ => function.is_undefined(*lane).then_some(POISON_LANE),
        };
        let lanes: Option<SmallVec<[u32; 32]>> = match function[mask].op {
            _ if !shape.is_vector() || shape.element() != Type::I32 => None,
            Op::Zero => Some(SmallVec::from_elem(0, shape.lanes() as usize)),
            Op::Undef | Op::Poison => Some(SmallVec::from_elem(POISON_LANE, shape.lanes() as usize)),
            Op::Aggregate(lanes) => function.list(&lanes).iter().map(lane).collect(),
            _ => None,
        };
        let lanes = lanes.ok_or_else(|| error!("a shuffle's mask must be a constant vector of i32"))?;
        let ty = self.ty(args[0]).element().checked_vector(lanes.len() as u64)?;
        let mask = self.function.make_words(&lanes);
        Ok(self.plain(ty, Op::Shuffle { args, mask }))
    }

    pub fn extract_value(&mut self, types: &Types, mut arg: Value, path: &[u64]) -> Result<Value> {
        ensure!(!path.is_empty(), "extractvalue needs an index");
        for &index in path {
            let (ty, index) = member(types, self.ty(arg), index)?;
            arg = self.plain(ty, Op::ExtractValue { arg, index });
        }
        Ok(arg)
    }

    /// Takes out each aggregate on the path, and puts each back with its member replaced.
    pub fn insert_value(&mut self, types: &Types, [whole, mut new]: [Value; 2], path: &[u64]) -> Result<Value> {
        let Some((_, outer)) = path.split_last() else { bail!("insertvalue needs an index") };
        let mut levels = SmallVec::<[Value; 4]>::from_slice(&[whole]);
        for (level, &index) in outer.iter().enumerate() {
            levels.push(self.extract_value(types, levels[level], &[index])?);
        }
        for (&level, &index) in levels.iter().zip(path).rev() {
            let (_, index) = member(types, self.ty(level), index)?;
            new = self.plain(self.ty(level), Op::InsertValue { args: [level, new], index });
        }
        Ok(new)
    }

    pub fn alloca(&mut self, types: &Types, ty: Type, allocated: Type, count: Value, align: Option<Align>) -> Value {
        // LLVM prefers eight bytes for structs, and code that gives no alignment may count on that.
        let is_struct =
            allocated.is_aggregate() && matches!(types.aggregate(allocated), Aggregate::Struct { packed: false, .. });
        let preferred = if is_struct { Align::covering(8) } else { Align::ONE };
        let align = align.unwrap_or_else(|| types.align(allocated).max(preferred));
        self.plain(ty, Op::Alloca { allocated, count, align })
    }

    /// The terms of an access to `ty`. An atomic one defaults to the alignment of its size.
    #[inline]
    pub fn access(types: &Types, ty: Type, align: Option<Align>, ordering: Ordering, scope: Scope) -> Access {
        let by_size = ordering.is_atomic() && !ty.is_aggregate();
        let natural = || if by_size { Align::covering(types.store_size(ty)) } else { types.align(ty) };
        Access { align: align.unwrap_or_else(natural), ordering, scope }
    }

    /// `args` are the address, the expected value and the new one.
    pub fn compare_exchange(
        &mut self,
        types: &mut Types,
        args: [Value; 3],
        access: Access,
        failure: Ordering,
        flags: Flags,
    ) -> Result<Value> {
        let ty = types.structure(&[self.ty(args[1]), Type::I1], false)?;
        let args = self.function.make_list(&args);
        Ok(self.emit(ty, Op::CmpXchg { access, failure, args }, flags))
    }

    /// `operands` are the callee and then the arguments.
    #[inline]
    pub fn call(&mut self, site: CallSite, result: Type, operands: &[Value], flags: Flags) -> Value {
        let args = self.function.make_list(operands);
        self.emit(result, Op::Call { site, args }, flags)
    }

    /// A constant that stands for a convergence token made here.
    pub(super) fn convergence_token(&mut self) -> Value {
        let token = self.function.create(Node::new(Type::TOKEN, Op::Zero));
        self.convergence.tokens.insert(token, self.block);
        token
    }

    /// Notes that the call just read has this token in its bundle.
    pub fn control_convergence(&mut self, token: Value) {
        self.convergence.uses.push(Use { token, block: self.block, last: self.function.last(self.block) });
    }

    /// Ends the block of an `invoke`. Nothing unwinds on a GPU; the edge that is never taken stays for its phis.
    pub fn end_invoke(&mut self, targets: [Block; 2]) {
        let call = self.subject;
        let cond = self.function.constant(Type::I1, 1);
        self.plain(Type::VOID, Op::Branch { targets, cond });
        self.subject = call;
    }

    /// What a `landingpad` would have caught.
    pub fn exception(&mut self, ty: Type) -> Result<Value> {
        ensure!(ty.is_data(), "a landingpad must give a value");
        Ok(self.function.poison(ty))
    }

    pub fn phi(&mut self, ty: Type, inputs: &[Value], sources: &[Block], flags: Flags) -> Value {
        let inputs = self.function.make_list(inputs);
        let phi = self.emit(ty, Op::Phi(inputs), flags);
        self.phis.add(phi, sources);
        phi
    }

    /// The tested value and the default target come first.
    pub fn switch(&mut self, values: &[Value], targets: &[Block]) -> Value {
        let args = self.function.make_list(values);
        let targets = self.function.make_block_list(targets);
        self.plain(Type::VOID, Op::Switch { args, targets })
    }
}

fn member(types: &Types, whole: Type, index: u64) -> Result<(Type, u32)> {
    let ty = types.member(whole, index).filter(|_| whole.is_aggregate());
    ty.zip(index.try_into().ok()).ok_or_else(|| error!("{} has no member {index}", types.display(whole)))
}

/// A marker now stands on an `alloca` itself. One that does not lead to an `alloca` is only a hint, and goes.
fn move_marker_to_alloca(function: &mut Function, marker: Value) {
    let mut pointer = function.operands(marker)[0];
    for _ in 0..limits::NESTING {
        pointer = match function[pointer].op {
            Op::Cast { op: CastOp::AddrSpaceCast, arg } => arg,
            Op::PtrAdd { args: [base, offset], .. } if function.is_zero(offset) => base,
            Op::Alloca { .. } => {
                function.operands_mut(marker)[0] = pointer;
                return;
            }
            _ => break,
        };
    }
    function.unlink(marker);
}
