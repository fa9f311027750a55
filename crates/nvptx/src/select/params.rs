//! Moving values in and out of `.param` variables, for a function's own interface and for its calls.

use warpsmith_ir::{
    Align, AttrSet, CastOp, EntityRef, Marker, Op, Pointee, Result, Type, Types, Value, ensure, limits,
};

use super::shape::Shape;
use super::{Operands, Selector, values};
use crate::abi::Slot;
use crate::machine::{Class, Memory, Opcode, Operand, Ty, Variable};
use crate::space::Space;

/// Bytes of a value's image in memory that one register carries.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    offset: u64,
    bytes: u64,
    operand: Operand,
}

impl Chunk {
    fn class(self) -> Class {
        Class::holding(self.bytes as u32 * 8)
    }
}

/// The size of the chunks that carry a leaf: its registers' where alignment allows, and never past its padding.
fn chunk_bytes(types: &Types, leaf: Type, align: Align) -> u64 {
    let register = Shape::of(types, leaf).part_at(0).bits.div_ceil(8).next_power_of_two();
    align.at_offset(types.size(leaf)).bytes().min(register.into())
}

/// Splits chunks into the runs that one vector access can move.
fn vectors(mut chunks: &[Chunk], align: Align) -> impl Iterator<Item = &[Chunk]> {
    std::iter::from_fn(move || {
        let first = *chunks.first()?;
        let fits = |&count: &usize| {
            let in_line = |(chunk, index): (&Chunk, u64)| {
                (chunk.bytes, chunk.offset) == (first.bytes, first.offset + index * first.bytes)
            };
            first.bytes * count as u64 <= align.at_offset(first.offset).bytes().min(16)
                && chunks.get(..count).is_some_and(|run| run.iter().zip(0..).all(in_line))
        };
        chunks.split_off(..[4, 2].into_iter().find(fits).unwrap_or(1))
    })
}

impl Selector<'_> {
    pub(super) fn receive_params(&mut self) -> Result<()> {
        let function = self.function;
        let prototype = self.context.prototype;
        let is_by_value = |index: usize| prototype.attributes.param(index).pointee(Pointee::ByVal).is_some();
        if prototype.is_kernel() && (0..function.params().len()).any(is_by_value) {
            for instruction in function.blocks().flat_map(|block| function.instructions(block)) {
                for ptr in self.copied_arguments(&function[instruction]) {
                    *self.copies.entry(ptr).or_default() += 1;
                }
            }
        }
        for (&param, index) in self.function.params().iter().zip(0..) {
            let variable = Variable::Param(index);
            let slot = self.machine.interface.params[index as usize];
            if !is_by_value(index as usize) {
                self.receive(param, variable, slot);
            } else if self.is_used_as_generic(param) {
                // Taking the address of a device function's parameter makes ptxas copy it to the stack.
                let space = if prototype.is_kernel() { Space::Param } else { Space::Local };
                let address = self.make_generic(Self::variable(variable), self.class(param), space)?;
                self.define(param, &[address]);
            }
        }
        Ok(())
    }

    /// The variable that a cast of a `byval` parameter to its own state space stands for.
    pub(super) fn by_value_param(&self, ptr: Value, space: Space) -> Option<Operand> {
        let (Op::Param(index), prototype) = (self.function[ptr].op, self.context.prototype) else { return None };
        prototype.attributes.param(index as usize).pointee(Pointee::ByVal)?;
        (space == Space::Param || space == Space::Local && !prototype.is_kernel())
            .then_some(Self::variable(Variable::Param(index)))
    }

    /// Whether anything uses a `byval` parameter but casts to its own state space and, in a kernel, calls that copy it.
    fn is_used_as_generic(&self, param: Value) -> bool {
        let function = self.function;
        function.any(|node| match node.op {
            Op::Cast { op: CastOp::AddrSpaceCast, arg } if arg == param => {
                !Space::of(node.ty).is_ok_and(|space| self.by_value_param(param, space).is_some())
            }
            Op::Call { args, .. } if self.context.prototype.is_kernel() => {
                let count = |values: &[Value]| values.iter().filter(|&&value| value == param).count();
                count(function.list(&args)) > count(&self.copied_arguments(node))
            }
            _ => function.operands_of(node).contains(&param),
        })
    }

    pub(super) fn is_only_copied(&self, ptr: Value) -> bool {
        self.copies.get(&ptr) == Some(&self.uses[ptr.index()].count)
    }

    /// Defines a value as what a `.param` variable holds.
    pub(super) fn receive(&mut self, value: Value, variable: Variable, slot: Slot) {
        let types = self.types;
        let mut leaves = Vec::new();
        let mut chunks = Vec::new();
        types.for_each_leaf(self.ty(value), 0, &mut |leaf, offset| leaves.push((leaf, offset)));
        let mut images = Vec::with_capacity(leaves.len());
        for (leaf, offset) in leaves {
            let (size, bytes) = match slot {
                Slot::Scalar { .. } => (types.size(leaf).next_power_of_two().min(slot.size()), 8),
                Slot::Bytes { align, .. } => {
                    (types.store_size(leaf), chunk_bytes(types, leaf, align.at_offset(offset)))
                }
            };
            let bytes = bytes.min(size.next_power_of_two());
            let size = size.next_multiple_of(bytes);
            let first = chunks.len();
            for offset in (offset..offset + size).step_by(bytes as usize) {
                chunks.push(Chunk { offset, bytes, operand: self.fresh(Class::holding(bytes as u32 * 8)).into() });
            }
            let operands: Operands = chunks[first..].iter().map(|chunk| chunk.operand).collect();
            images.push((leaf, self.hold(&operands, Shape::even(size as u32 * 8, bytes as u32 * 8))));
        }
        self.load_chunks(&chunks, Space::Param, [Self::variable(variable), Operand::int(0)], slot.align());
        let row: Operands =
            images.into_iter().flat_map(|(leaf, image)| self.reshape(image, Shape::of(types, leaf))).collect();
        self.define(value, &row);
    }

    fn load_chunks(&mut self, chunks: &[Chunk], space: Space, [base, start]: [Operand; 2], align: Align) {
        let Operand::Int(start) = start else { unreachable!("an address's offset is a number") };
        for run in vectors(chunks, align) {
            let results: Operands = run.iter().map(|chunk| chunk.operand).collect();
            let memory = Memory::plain(space, Ty::untyped(run[0].bytes as u32 * 8));
            let offset = start.get().wrapping_add(run[0].offset);
            self.push(Opcode::Load(memory), &results, &[base, Operand::int(offset as i64)]);
        }
    }

    /// The chunks that pass a value in a slot. A narrow scalar is extended as its attributes say.
    pub(super) fn chunks_of(&mut self, value: Value, slot: Slot, attributes: &AttrSet) -> Vec<Chunk> {
        let types = self.types;
        let mut leaves = Vec::new();
        let mut chunks = Vec::new();
        let align = match slot {
            Slot::Scalar { bits } => {
                let operand = self.resize(value, bits, attributes.has(Marker::SignExt));
                return vec![Chunk { offset: 0, bytes: slot.size(), operand }];
            }
            Slot::Bytes { align, .. } => align,
        };
        types.for_each_leaf(self.ty(value), 0, &mut |leaf, offset| leaves.push((leaf, offset)));
        let mut row = self.row(value);
        for (leaf, offset) in leaves {
            let held = values::Held { row, shape: Shape::of(types, leaf) };
            let bytes = chunk_bytes(types, leaf, align.at_offset(offset));
            for start in (0..held.shape.bits).step_by(bytes as usize * 8) {
                let bits = (held.shape.bits - start).min(bytes as u32 * 8);
                let mut operand = self.gather(held, start, bits);
                if bits < bytes as u32 * 8 {
                    operand = self.extend(operand, bits, Class::holding(bytes as u32 * 8), false);
                }
                chunks.push(Chunk { offset: offset + u64::from(start / 8), bytes, operand });
            }
            row += held.shape.count();
        }
        chunks
    }

    /// The chunks of the object that a `byval` argument points to.
    pub(super) fn chunks_at(&mut self, ptr: Value, size: u64, source: Align, slot: Slot) -> Result<Vec<Chunk>> {
        ensure!(size <= limits::VALUE_BYTES, "a byval argument is past the limit of {} bytes", limits::VALUE_BYTES);
        let ptr = match self.function[ptr].op {
            Op::Cast { op: CastOp::AddrSpaceCast, arg } if self.ty(ptr) == Type::PTR => arg,
            _ => ptr,
        };
        let most = source.min(slot.align()).bytes().min(8);
        let mut chunks = Vec::new();
        let mut offset = 0;
        while offset < size {
            let bytes = most.min(1 << (size - offset).ilog2());
            chunks.push(Chunk { offset, bytes, operand: self.fresh(Class::holding(bytes as u32 * 8)).into() });
            offset += bytes;
        }
        let (space, address) = match self.by_value_param(ptr, Space::Param) {
            Some(named) if self.context.prototype.is_kernel() => (Space::Param, [named, Operand::int(0)]),
            _ => (self.space(self.ty(ptr))?, self.address(ptr)),
        };
        self.load_chunks(&chunks, space, address, source);
        Ok(chunks)
    }

    pub(super) fn send(&mut self, chunks: &[Chunk], variable: Variable, slot: Slot) {
        for run in vectors(chunks, slot.align()) {
            let values: Operands = run.iter().map(|chunk| chunk.operand).collect();
            let memory = Memory::plain(Space::Param, Ty::untyped(run[0].bytes as u32 * 8));
            self.push_store(
                memory,
                [Self::variable(variable), Operand::int(run[0].offset as i64)],
                &values,
                run[0].class(),
            );
        }
    }
}
