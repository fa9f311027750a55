//! How passes make instructions.
//!
//! The builder folds as it goes, so what it returns may be a constant or an existing value. Lowering code can then
//! spell out the general case and pay nothing in the common one.

mod control;
mod scalars;
mod vectors;

use crate::{
    Access, Align, BulkOp, CallSite, Flags, FloatKind, Function, Intrinsic, Md, Node, Op, Ordering, Position, Type,
    Types, Value, fold,
};

pub struct Builder<'a> {
    pub function: &'a mut Function,
    pub types: &'a Types,
    pub position: Position,
    /// The source location that new instructions get.
    pub location: Option<Md>,
}

impl<'a> Builder<'a> {
    pub fn at(function: &'a mut Function, types: &'a Types, position: Position) -> Self {
        Self { function, types, position, location: None }
    }

    /// Builds just before an instruction, at its source location.
    pub fn before(function: &'a mut Function, types: &'a Types, instruction: Value) -> Self {
        let location = function.location(instruction);
        Self { function, types, position: Position::Before(instruction), location }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    /// The value of `node`: a simpler one if folding finds it, or else a new instruction.
    #[inline]
    pub fn build(&mut self, node: Node) -> Value {
        fold::simplify(self.function, self.types, &node).unwrap_or_else(|| self.emit(node))
    }

    /// A new instruction, exactly as given.
    #[inline]
    pub fn emit(&mut self, node: Node) -> Value {
        let value = self.function.create(node);
        self.function.insert(value, self.position);
        self.function.set_location(value, self.location);
        value
    }

    /// The scalar with these bits, or a vector of it.
    pub fn constant(&mut self, ty: Type, bits: u128) -> Value {
        self.function.constant(ty, bits)
    }

    /// A constant of the same type as `like`.
    pub fn like(&mut self, like: Value, bits: u128) -> Value {
        self.constant(self.ty(like), bits)
    }

    pub fn all_ones(&mut self, ty: Type) -> Value {
        self.function.signed_constant(ty, -1)
    }

    /// The float nearest to `number`, or a vector of it.
    pub fn float(&mut self, ty: Type, number: f64) -> Value {
        let kind = ty.float_kind().expect("the type is a float");
        self.constant(ty, fold::convert_float(FloatKind::Double, kind, number.to_bits().into()))
    }

    pub fn intrinsic(&mut self, id: Intrinsic, ty: Type, args: &[Value]) -> Value {
        self.intrinsic_with(id, ty, args, Flags::empty())
    }

    pub fn intrinsic_with(&mut self, id: Intrinsic, ty: Type, args: &[Value], flags: Flags) -> Value {
        let args = self.function.make_list(args);
        self.build(Node::new(ty, Op::Intrinsic { id, args }).with(flags))
    }

    /// An intrinsic whose result has the type of its first argument.
    pub fn apply(&mut self, id: Intrinsic, args: &[Value]) -> Value {
        self.intrinsic(id, self.ty(args[0]), args)
    }

    /// `base + index * stride` bytes, for a scalar `base`.
    pub fn ptr_add(&mut self, base: Value, index: Value, stride: u32, flags: Flags) -> Value {
        self.build(Node::new(self.ty(base), Op::PtrAdd { args: [base, index], stride }).with(flags))
    }

    /// An address `bytes` further on in the same object.
    pub fn offset(&mut self, base: Value, bytes: u64) -> Value {
        let index = self.constant(self.types.index_type(self.ty(base)), bytes.into());
        self.ptr_add(base, index, 1, Flags::INBOUNDS | Flags::NUSW)
    }

    /// One object on the stack, in the data layout's address space for it.
    pub fn alloca(&mut self, allocated: Type, align: Align) -> Value {
        let count = self.constant(Type::I32, 1);
        self.emit(Node::new(Type::pointer(self.types.layout().alloca_space), Op::Alloca { allocated, count, align }))
    }

    pub fn load(&mut self, ty: Type, ptr: Value, access: Access, flags: Flags) -> Value {
        self.emit(Node::new(ty, Op::Load { access, ptr }).with(flags))
    }

    pub fn store(&mut self, value: Value, ptr: Value, access: Access, flags: Flags) -> Value {
        self.emit(Node::new(Type::VOID, Op::Store { access, args: [value, ptr] }).with(flags))
    }

    /// Copies `bytes` between objects that do not overlap.
    pub fn copy(&mut self, to: Value, from: Value, bytes: u64, aligns: [Align; 2]) {
        let length = self.constant(Type::I64, bytes.into());
        self.emit(Node::new(Type::VOID, Op::Bulk { op: BulkOp::Copy, aligns, args: [to, from, length] }));
    }

    /// A compare-and-swap of an integer of 8 to 128 bits. Returns the old value, and whether it was the expected one.
    pub fn cmpxchg(&mut self, args: [Value; 3], access: Access, failure: Ordering, flags: Flags) -> (Value, Value) {
        let ty = Types::flagged(self.ty(args[1])).expect("the operands are integers of an atomic width");
        let args = self.function.make_list(&args);
        let pair = self.emit(Node::new(ty, Op::CmpXchg { access, failure, args }).with(flags));
        (self.extract_value(pair, 0), self.extract_value(pair, 1))
    }

    pub fn call(&mut self, site: CallSite, result: Type, callee: Value, args: &[Value]) -> Value {
        let operands: smallvec::SmallVec<[Value; 8]> = [callee].into_iter().chain(args.iter().copied()).collect();
        let args = self.function.make_list(&operands);
        self.emit(Node::new(result, Op::Call { site, args }))
    }
}
