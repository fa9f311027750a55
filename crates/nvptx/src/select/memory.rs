//! Addresses, loads and stores, casts between state spaces, and the stack.

use warpsmith_ir::{Access, Align, CastOp, Flags, Op, Result, Type, Value, ensure};
use warpsmith_nvptx_isa::Needs;

use super::shape::Shape;
use super::{Operands, Selector};
use crate::machine::{Class, Memory, Mnemonic, Opcode, Operand, Semantics, Ty, Variable};
use crate::space;
use crate::space::Space;

/// The most stack that a thread can have.
const MOST_FRAME_BYTES: u64 = 1 << 31;

impl Selector<'_> {
    /// A pointer as the base and constant offset of an address operand.
    pub(super) fn address(&mut self, mut ptr: Value) -> [Operand; 2] {
        let mut offset = 0i64;
        let moved = |offset: i64, by: i64| offset.checked_add(by).filter(|&sum| i32::try_from(sum).is_ok());
        for _ in 0..8 {
            let Op::PtrAdd { args: [base, index], stride } = self.function[ptr].op else { break };
            let Some(sum) =
                self.function.signed(index).and_then(|index| moved(offset, index.checked_mul(stride.into())?))
            else {
                break;
            };
            ptr = base;
            offset = sum;
        }
        let base = match self.function[ptr].op {
            Op::Alloca { .. }
                if let Some(sum) = self.machine.frame_offsets.get(&ptr).and_then(|&at| moved(offset, at as i64)) =>
            {
                offset = sum;
                Self::variable(Variable::Frame)
            }
            _ => match self.operand(ptr) {
                named @ Operand::Variable(_) => named,
                named @ Operand::Symbol(symbol) if self.module.symbols[symbol].variable().is_some() => named,
                _ => self.register(ptr),
            },
        };
        [base, Operand::int(offset)]
    }

    /// The registers of a legal access are all alike, so it moves them as one vector.
    fn access_type(&self, ty: Type) -> Ty {
        Ty::untyped(Shape::of(self.types, ty).part_at(0).bits)
    }

    pub(super) fn load(&mut self, value: Value, access: Access, ptr: Value) -> Result<()> {
        let function = self.function;
        let node = &self.function[value];
        let mut memory = self.memory(value, access, ptr, self.access_type(node.ty))?;
        memory.non_coherent = memory.space == Space::Global
            && memory.semantics == Semantics::Weak
            && self.target.sm() >= 32
            && self.module.is_invariant_load(function, value);
        let address = self.address(ptr);
        if access.ordering.is_atomic() {
            return self.atomic_load(value, access, memory, address);
        }
        // A narrow load extends for free.
        let mut defined = value;
        if let Type::I8 | Type::I16 = node.ty {
            let extension = self.only_user(value).and_then(|user| match function[user].op {
                Op::Cast { op: op @ (CastOp::ZExt | CastOp::SExt), .. } => Some((user, op == CastOp::SExt)),
                _ => None,
            });
            defined = extension.map_or(value, |(user, _)| user);
            memory.ty = Ty::int(node.ty.lane_bits(), extension.is_some_and(|(_, is_signed)| is_signed));
        }
        let results = self.define_fresh(defined);
        self.push(Opcode::Load(memory), &results, &address);
        Ok(())
    }

    pub(super) fn store(&mut self, store: Value, access: Access, [value, ptr]: [Value; 2]) -> Result<()> {
        let memory = self.memory(store, access, ptr, self.access_type(self.ty(value)))?;
        ensure!(
            !matches!(memory.space, Space::Const | Space::Param),
            "{} memory cannot be written",
            &memory.space.name()[1..]
        );
        let address = self.address(ptr);
        if access.ordering.is_atomic() {
            return self.atomic_store(value, access, memory, address);
        }
        if let Type::I8 | Type::I16 = self.ty(value) {
            let (source, class) = self.low_bits_of(value);
            self.push_store(memory, address, &[source], class);
            return Ok(());
        }
        let class = Class::holding(Shape::of(self.types, self.ty(value)).part_at(0).bits);
        let values = self.operands(value);
        self.push_store(memory, address, &values, class);
        Ok(())
    }

    pub(super) fn push_store(&mut self, memory: Memory, address: [Operand; 2], values: &[Operand], class: Class) {
        let mut uses = Operands::from_slice(&address);
        uses.extend(values.iter().map(|&value| self.plain(value, class)));
        self.push(Opcode::Store(memory), &[], &uses);
    }

    /// The modifiers of an access, but for its ordering.
    pub(super) fn memory(&mut self, instruction: Value, access: Access, ptr: Value, ty: Ty) -> Result<Memory> {
        let mut memory = Memory::plain(self.space(self.ty(ptr))?, ty);
        let shared_with_others =
            self.function[instruction].flags.contains(Flags::VOLATILE) || access.ordering.is_atomic();
        if shared_with_others && memory.space.is_communal() {
            memory.semantics = Semantics::Volatile;
        }
        Ok(memory)
    }

    pub(super) fn space(&mut self, pointer: Type) -> Result<Space> {
        let space = Space::of(pointer)?;
        if space == Space::SharedCluster {
            self.require(Needs::new(90, 78), "shared memory of a cluster")?;
        }
        Ok(space)
    }

    /// `addrspacecast`. Between two specific spaces it goes through generic.
    pub(super) fn change_space(&mut self, ptr: Value, to: Type) -> Result<Operand> {
        let from_space = self.space(self.ty(ptr))?;
        let to_space = self.space(to)?;
        let to_class = Class::holding(self.types.bits(to));
        let wide = Class::holding(self.target.pointer_bits);
        ensure!(
            [(from_space, self.class(ptr)), (to_space, to_class)]
                .iter()
                .all(|&(space, class)| space != Space::Generic || class == wide),
            "a pointer that is used as a generic one must be as wide as those"
        );
        if let Some(named) = self.by_value_param(ptr, to_space) {
            return Ok(if to_space == Space::Local { self.in_register(named, to_class) } else { named });
        }
        let operand = self.operand(ptr);
        let generic = self.make_generic(operand, self.class(ptr), from_space)?;
        let specific = self.convert_address(generic, to_space, true)?;
        Ok(self.reclass(specific, wide, to_class))
    }

    pub(super) fn make_generic(&mut self, address: Operand, class: Class, space: Space) -> Result<Operand> {
        let wide = Class::holding(self.target.pointer_bits);
        let address = match address {
            Operand::Symbol(_) | Operand::Variable(_) => address,
            _ => self.reclass(address, class, wide),
        };
        self.convert_address(address, space, false)
    }

    fn convert_address(&mut self, address: Operand, space: Space, inward: bool) -> Result<Operand> {
        match space {
            Space::Generic => return Ok(address),
            Space::Param => self.require(Needs::new(70, 77), "taking the address of a kernel's parameter")?,
            _ => {}
        }
        let bits = self.target.pointer_bits;
        let class = Class::holding(self.target.pointer_bits);
        let source = match address {
            Operand::Symbol(_) if !inward => address,
            _ => self.in_register(address, class),
        };
        Ok(self.emit(Opcode::Cvta { space, inward, ty: Ty::int(bits, false) }, class, &[source]))
    }

    pub(super) fn alloca(&mut self, value: Value, allocated: Type, count: Value, align: Align) -> Result<Operand> {
        ensure!(
            self.ty(value) == Type::pointer(space::LOCAL),
            "this alloca should have been made local before selection"
        );
        let class = self.class(value);
        let size = self.types.size(allocated);
        let in_entry = self.function.block_of(value) == Some(self.function.entry());
        let Some(count) = self.function.bits(count).filter(|_| in_entry) else {
            return self.dynamic_alloca(count, size, align, class);
        };
        let offset = align.round_up(self.machine.frame_size);
        self.machine.frame_size = offset.saturating_add(size.saturating_mul(count).max(1));
        self.machine.frame_align = self.machine.frame_align.max(align);
        ensure!(
            self.machine.frame_size < MOST_FRAME_BYTES,
            "the function's stack is past the limit of {MOST_FRAME_BYTES} bytes"
        );
        self.machine.frame_offsets.insert(value, offset);
        let frame = self.in_register(Self::variable(Variable::Frame), class);
        let add = Opcode::plain(Mnemonic::Add, Ty::int(class.bits(), true));
        Ok(if offset == 0 { frame } else { self.emit(add, class, &[frame, Operand::int(offset as i64)]) })
    }

    fn dynamic_alloca(&mut self, count: Value, size: u64, align: Align, class: Class) -> Result<Operand> {
        self.require(Needs::new(52, 73), "an alloca of a size that is not constant")?;
        let bits = self.target.pointer_bits;
        let wide = Class::holding(self.target.pointer_bits);
        let count = self.resize(count, bits, false);
        let count = self.in_register(count, wide);
        let bytes =
            self.emit(Opcode::plain(Mnemonic::MulLo, Ty::int(bits, false)), wide, &[count, Operand::int(size as i64)]);
        // The stack pointer stays a multiple of 8.
        let padded = self.emit(Opcode::plain(Mnemonic::Add, Ty::int(bits, false)), wide, &[bytes, Operand::int(7)]);
        let bytes = self.emit(Opcode::plain(Mnemonic::And, Ty::bits(wide)), wide, &[padded, Operand::int(-8)]);
        let address =
            self.emit(Opcode::Alloca(Ty::int(bits, false)), wide, &[bytes, Operand::int(align.bytes().max(8) as i64)]);
        Ok(self.reclass(address, wide, class))
    }

    /// `llvm.stacksave`, whose result is only ever handed back, so it needs no conversion to generic.
    pub(super) fn save_stack(&mut self, value: Value) -> Result<Operand> {
        self.require(Needs::new(52, 73), "llvm.stacksave")?;
        let bits = self.target.pointer_bits;
        let wide = Class::holding(self.target.pointer_bits);
        let saved = self.emit(Opcode::StackSave(Ty::int(bits, false)), wide, &[]);
        Ok(self.reclass(saved, wide, self.class(value)))
    }

    pub(super) fn restore_stack(&mut self, saved: Value) -> Result<()> {
        self.require(Needs::new(52, 73), "llvm.stackrestore")?;
        let bits = self.target.pointer_bits;
        let saved = self.in_one_register(saved, Class::holding(bits));
        self.push(Opcode::StackRestore(Ty::int(bits, false)), &[], &[saved]);
        Ok(())
    }
}
