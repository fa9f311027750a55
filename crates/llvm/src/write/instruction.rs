//! The record of each instruction. Operands count back from the number that its result gets.

use warpsmith_ir::{
    Access, Attr, Attributes, BinaryOp, Block, CallConv, Flags, Node, Op, Position, Scope, Type, Value,
};

use super::function::Locals;
use super::metadata::Item;
use super::stream::chars;
use super::symbols::alignment;
use super::{ValueId, Writer, signed};
use crate::bitcode::codes::{block, call, function};
use crate::export;
use crate::export::{IntrinsicCall, math_flags};
use crate::spelling::{binary_flags, cast_flags};

/// The numbers of integer predicates start here.
const FIRST_INT_PREDICATE: u64 = 32;

pub(super) fn binary_code(op: BinaryOp) -> u64 {
    let on_integers = match op {
        BinaryOp::FAdd => BinaryOp::Add,
        BinaryOp::FSub => BinaryOp::Sub,
        BinaryOp::FMul => BinaryOp::Mul,
        BinaryOp::FDiv => BinaryOp::SDiv,
        BinaryOp::FRem => BinaryOp::SRem,
        _ => op,
    };
    on_integers as u64
}

/// A bit for each of `meanings`, from bit 0 up.
fn bits(flags: Flags, meanings: &[Flags]) -> u64 {
    meanings.iter().rfold(0, |bits, &meaning| bits << 1 | u64::from(flags.intersects(meaning)))
}

/// For flags that an operator allows. Those of integers share bits, and never meet those of floats.
fn operator_flags(flags: Flags) -> u64 {
    let first = Flags::NUW | Flags::EXACT | Flags::DISJOINT | Flags::NNEG | Flags::SAMESIGN;
    let math = [Flags::NNAN, Flags::NINF, Flags::NSZ, Flags::ARCP, Flags::CONTRACT, Flags::AFN, Flags::REASSOC];
    bits(flags, &[first, Flags::NSW]) | bits(flags, &math) << 1
}

/// LLVM fixes the numbers of the first two.
fn scopes() -> impl Iterator<Item = Scope> {
    let named = Scope::ALL.iter().copied().filter(|scope| !matches!(scope, Scope::Thread | Scope::System));
    [Scope::Thread, Scope::System].into_iter().chain(named)
}

fn scope_number(scope: Scope) -> u64 {
    scopes().take_while(|&other| other != scope).count() as u64
}

/// A record being put together.
struct Record<'a, 'm> {
    writer: &'a mut Writer<'m>,
    locals: &'a Locals<'a>,
    fields: Vec<u64>,
}

impl Writer<'_> {
    pub(super) fn instruction(&mut self, locals: &Locals, value: Value) {
        let mut record = Record { writer: self, locals, fields: Vec::new() };
        let code = record.fill(value);
        let fields = record.fields;
        self.stream.record(code, &fields);
    }

    pub(super) fn scope_block(&mut self) {
        self.block(block::SCOPE_NAMES, |writer| {
            for scope in scopes() {
                writer.stream.record(1, &chars(scope.name()));
            }
        });
    }
}

impl Record<'_, '_> {
    fn number(&mut self, number: impl Into<u64>) -> &mut Self {
        self.fields.push(number.into());
        self
    }

    /// An optional last field.
    fn flags(&mut self, flags: Flags) {
        if !flags.is_empty() {
            self.number(operator_flags(flags));
        }
    }

    fn ty(&mut self, ty: Type) -> &mut Self {
        let number = self.writer.ty(ty);
        self.number(number)
    }

    fn block(&mut self, block: Block) -> &mut Self {
        self.number(self.locals.blocks[block])
    }

    fn distance(&self, number: u64) -> i64 {
        self.writer.number(ValueId::Local(self.locals.next)) as i64 - number as i64
    }

    fn relative(&mut self, id: ValueId) -> &mut Self {
        self.number(self.distance(self.writer.number(id)) as u32)
    }

    fn absolute(&mut self, value: Value) -> &mut Self {
        let id = self.writer.value(self.locals, value);
        self.number(self.writer.number(id))
    }

    /// An operand whose type follows from the others.
    fn operand(&mut self, value: Value) -> &mut Self {
        if let Op::Metadata(md) = self.locals.function[value].op {
            let item = if export::is_exported(self.writer.module, md) { Item::Node(md) } else { Item::EmptyTuple };
            let number = self.writer.item(item);
            return self.number(self.distance(number) as u32);
        }
        let id = self.writer.value(self.locals, value);
        self.relative(id)
    }

    /// An operand that is followed by its type if it is not defined yet.
    fn typed(&mut self, value: Value) -> &mut Self {
        let id = self.writer.value(self.locals, value);
        self.relative(id);
        match id {
            ValueId::Local(number) if number >= self.locals.next => self.ty(self.locals.function.ty(value)),
            _ => self,
        }
    }

    fn ordering(&mut self, access: Access) -> &mut Self {
        self.number(access.ordering as u64).number(scope_number(access.scope))
    }

    /// The end of a load's or a store's record. Returns whether it is atomic.
    fn access(&mut self, access: Access, is_volatile: bool) -> bool {
        self.number(alignment(Some(access.align))).number(is_volatile);
        if access.ordering.is_atomic() {
            self.ordering(access);
        }
        access.ordering.is_atomic()
    }

    /// Returns the record's code.
    fn fill(&mut self, value: Value) -> u32 {
        let function = self.locals.function;
        let node = &function[value];
        let Node { op, ty, flags } = *node;
        let operands = function.operands(value);
        let is_volatile = flags.contains(Flags::VOLATILE);
        match op {
            Op::Binary { op, args: [a, b] } => {
                self.typed(a).operand(b).number(binary_code(op)).flags(flags & binary_flags(op));
                function::BINARY
            }
            Op::ICmp { pred, args: [a, b] } => {
                self.typed(a).operand(b).number(FIRST_INT_PREDICATE + pred as u64).flags(flags & Flags::SAMESIGN);
                function::COMPARE
            }
            Op::FCmp { pred, args: [a, b] } => {
                self.typed(a).operand(b).number(pred as u64).flags(flags & Flags::FAST);
                function::COMPARE
            }
            Op::Cast { op, arg } => {
                self.typed(arg).ty(ty).number(op as u64).flags(flags & cast_flags(op));
                function::CAST
            }
            Op::FNeg(arg) => {
                self.typed(arg).number(0u64).flags(flags & Flags::FAST);
                function::UNARY
            }
            Op::Select([cond, then, otherwise]) => {
                self.typed(then).operand(otherwise).typed(cond).flags(math_flags(node));
                function::SELECT
            }
            Op::Freeze(arg) => {
                self.typed(arg);
                function::FREEZE
            }
            Op::PtrAdd { args: [base, index], stride } => {
                let step = match stride {
                    1 => self.writer.ty(Type::I8),
                    _ => self.writer.array_type(Type::I8, stride.into()),
                };
                self.number(bits(flags, &[Flags::INBOUNDS, Flags::INBOUNDS | Flags::NUSW, Flags::NUW]));
                self.number(step).typed(base).typed(index);
                function::ADDRESS
            }
            Op::ExtractElement([vector, lane]) => {
                self.typed(vector).typed(lane);
                function::EXTRACT_ELEMENT
            }
            Op::InsertElement([vector, element, lane]) => {
                self.typed(vector).operand(element).typed(lane);
                function::INSERT_ELEMENT
            }
            Op::Shuffle { args: [a, b], mask } => {
                let mask = self.writer.shuffle_mask(function.words(mask));
                self.typed(a).operand(b).relative(mask);
                function::SHUFFLE
            }
            Op::ExtractValue { arg, index } => {
                self.typed(arg).number(index);
                function::EXTRACT_VALUE
            }
            Op::InsertValue { args: [whole, member], index } => {
                self.typed(whole).typed(member).number(index);
                function::INSERT_VALUE
            }
            Op::Alloca { allocated, count, align } => {
                const HAS_OWN_TYPE: u64 = 1 << 6;
                let align = alignment(Some(align));
                self.ty(allocated).ty(function.ty(count)).absolute(count);
                self.number((align & 0x1F) | HAS_OWN_TYPE | (align >> 5) << 8).number(ty.address_space().unwrap_or(0));
                function::ALLOCA
            }
            Op::Load { access, ptr } => {
                let is_atomic = self.typed(ptr).ty(ty).access(access, is_volatile);
                if is_atomic { function::ATOMIC_LOAD } else { function::LOAD }
            }
            Op::Store { access, args: [stored, ptr] } => {
                let is_atomic = self.typed(ptr).typed(stored).access(access, is_volatile);
                if is_atomic { function::ATOMIC_STORE } else { function::STORE }
            }
            Op::AtomicRmw { op, access, args: [ptr, operand] } => {
                self.typed(ptr).typed(operand).number(op as u64).number(is_volatile);
                self.ordering(access).number(alignment(Some(access.align)));
                function::ATOMIC_UPDATE
            }
            Op::CmpXchg { access, failure, .. } => {
                self.typed(operands[0]).typed(operands[1]).operand(operands[2]).number(is_volatile).ordering(access);
                self.number(failure as u64).number(flags.contains(Flags::WEAK)).number(alignment(Some(access.align)));
                function::COMPARE_EXCHANGE
            }
            Op::Fence { ordering, scope } => {
                self.number(ordering as u64).number(scope_number(scope));
                function::FENCE
            }
            Op::VaArg(list) => {
                self.ty(function.ty(list)).operand(list).ty(ty);
                function::VA_ARG
            }
            Op::Phi(_) => {
                self.ty(ty);
                for (&input, &from) in
                    operands.iter().zip(function.predecessors(function.block_at(Position::Before(value))))
                {
                    let input = self.writer.value(self.locals, input);
                    self.number(signed(self.distance(self.writer.number(input)))).block(from);
                }
                self.flags(math_flags(node));
                function::PHI
            }
            Op::Jump(target) => {
                self.block(target);
                function::BRANCH
            }
            Op::Branch { cond, targets: [taken, other] } => {
                self.block(taken).block(other).operand(cond);
                function::BRANCH
            }
            Op::Switch { .. } => {
                let targets = function.targets_of(node);
                self.ty(function.ty(operands[0])).operand(operands[0]).block(targets[0]);
                for (&case, &target) in operands.iter().zip(targets).skip(1) {
                    self.absolute(case).block(target);
                }
                function::SWITCH
            }
            Op::Return(result) => {
                self.typed(result);
                function::RETURN
            }
            Op::ReturnVoid => function::RETURN,
            Op::Unreachable => function::UNREACHABLE,
            Op::Call { site, .. } => {
                self.call(value, site);
                function::CALL
            }
            _ => {
                self.intrinsic_call(value);
                function::CALL
            }
        }
    }

    fn call_head(&mut self, value: Value, mut attributes: Attributes, convention: CallConv) {
        let function = self.locals.function;
        let node = &function[value];
        attributes.result = export::result_attributes(function, value, &attributes.result);
        let list = self.writer.attribute_list(&attributes);
        let mut bits = u32::from(convention.0) << 1 | call::HAS_TYPE;
        if node.flags.contains(Flags::TAIL) && matches!(node.op, Op::Call { .. }) {
            bits |= call::TAIL;
        }
        if !math_flags(node).is_empty() {
            bits |= call::HAS_MATH_FLAGS;
        }
        self.number(list).number(bits).flags(math_flags(node));
    }

    fn call(&mut self, value: Value, site: warpsmith_ir::CallSite) {
        let module = self.writer.module;
        let function = self.locals.function;
        let site = &module.call_sites[site];
        let (&callee, args) = function.operands(value).split_first().expect("a call has a callee");
        self.call_head(value, site.attributes.clone(), site.convention);
        let ty = self.writer.ty(site.ty);
        self.number(ty);
        if let Op::Asm(asm) = function[callee].op {
            let asm = self.writer.inline_asm(asm, ty);
            self.relative(asm);
        } else {
            self.typed(callee);
        }
        let (fixed, variadic) = args.split_at(module.types.signature(site.ty).params.len());
        for &arg in fixed {
            self.operand(arg);
        }
        for &arg in variadic {
            self.typed(arg);
        }
    }

    fn intrinsic_call(&mut self, value: Value) {
        let function = self.locals.function;
        let IntrinsicCall { callee, aligns, immediate } = IntrinsicCall::of(&self.writer.module.types, function, value);
        let mut attributes = Attributes::default();
        for (index, align) in aligns.into_iter().enumerate() {
            if let Some(align) = align {
                attributes.param_mut(index).set(Attr::Align(align));
            }
        }
        self.call_head(value, attributes, CallConv::C);
        let ty = self.writer.function_type(callee.result, &callee.params, false);
        let callee = ValueId::Declaration(self.writer.declarations.number(callee));
        self.number(ty).relative(callee);
        for &arg in function.operands(value) {
            self.operand(arg);
        }
        if let Some((ty, bits)) = immediate {
            let immediate = self.writer.scalar(ty, bits);
            self.relative(immediate);
        }
    }
}
