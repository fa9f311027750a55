//! Loads, stores and stack objects.

use smallvec::smallvec;
use warpsmith_ir::{Access, CastOp, Op, Pointee, Result, Value, ensure};
use warpsmith_passes::analysis::split_offset;

use super::addresses::{Address, Route};
use super::dwords::{IntOp, Range};
use super::{Dwords, Pair, Selector};
use crate::abi::{FRAME_POINTER, MOST_FRAME_BYTES, STACK_ALIGN, STACK_POINTER};
use crate::builtin::Builtin;
use crate::isa::Opcode::*;
use crate::isa::forms::cache;
use crate::isa::{Form, Opcode};
use crate::machine::{Dword, File, Inst, Mods, Motion};
use crate::space;

/// By the logarithm of the size: the `Flat` instruction and the LDS one.
const LOADS: [[Opcode; 2]; 5] = [
    [FlatLoadU8, DsLoadU8],
    [FlatLoadU16, DsLoadU16],
    [FlatLoadB32, DsLoadB32],
    [FlatLoadB64, DsLoadB64],
    [FlatLoadB128, DsLoadB128],
];
const SIGNED_LOADS: [[Opcode; 2]; 2] = [[FlatLoadI8, DsLoadI8], [FlatLoadI16, DsLoadI16]];
const STORES: [[Opcode; 2]; 5] = [
    [FlatStoreB8, DsStoreB8],
    [FlatStoreB16, DsStoreB16],
    [FlatStoreB32, DsStoreB32],
    [FlatStoreB64, DsStoreB64],
    [FlatStoreB128, DsStoreB128],
];
const UPPER_HALF_STORES: [[Opcode; 2]; 2] = [[FlatStoreD16HiB8, DsStoreB8D16Hi], [FlatStoreD16HiB16, DsStoreB16D16Hi]];
pub const SCALAR_LOADS: [Opcode; 5] = [SLoadB32, SLoadB64, SLoadB128, SLoadB256, SLoadB512];

impl Selector<'_> {
    /// One of a `Flat` and an LDS instruction, with a result of so many dwords.
    pub(super) fn access(
        &mut self,
        ops: [Opcode; 2],
        mods: Mods,
        address: &Address,
        data: [&[Dword]; 2],
        dwords: usize,
    ) -> Dwords {
        let op = address.pick(ops);
        if let Route::Buffer(buffer) = address.route {
            let mut data = Dwords::from_vec(data.concat());
            self.move_to_tuple(&mut data);
            return self.access_buffer(
                op,
                Mods { form: Form::Buffer(buffer), offset: address.offset, ..mods },
                address,
                &data,
                dwords,
            );
        }
        let result = self.fresh_row(File::Vector, dwords);
        self.facts.loaded_pairs.extend(result.chunks_exact(2).filter_map(|pair| pair[0].reg()));
        let mut data = data.map(Dwords::from_slice);
        for group in &mut data {
            self.move_to_tuple(group);
        }
        let mods = Mods { offset: address.offset, ..mods };
        let inst = match address.route {
            Route::Flat(segment) => {
                let data = [&data[0][..], &data[1][..]].concat();
                let cache = if address.is_scaled { mods.cache | cache::SCALED } else { mods.cache };
                Inst::new(
                    op,
                    Mods { form: Form::Flat(segment), cache, ..mods },
                    &[&result],
                    &[&address.vector, &data, &address.scalar],
                )
            }
            _ => Inst::new(op, Mods { cache: 0, ..mods }, &[&result], &[&address.vector, &data[0], &data[1]]),
        };
        match address.route {
            Route::Gds => self.access_gds(inst, super::gds::ALL_OF_IT),
            _ => self.insts.push(inst),
        }
        result
    }

    /// A scalar load of what nothing writes.
    pub(super) fn invariant_load(&mut self, base: Pair, offset: i32, dwords: usize) -> Dwords {
        self.scalar_load(base, None, Mods { motion: Motion::Invariant, ..Mods::at_offset(offset) }, dwords)
    }

    fn scalar_load(&mut self, mut base: Pair, register: Option<Dword>, mods: Mods, dwords: usize) -> Dwords {
        self.move_to_scalars(&mut base);
        let result = self.fresh_row(File::Scalar, dwords);
        self.insts.push(Inst::new(
            SCALAR_LOADS[dwords.ilog2() as usize],
            mods,
            &[&result],
            &[&base, register.as_slice()],
        ));
        result
    }

    /// Whether a pointer is known to be a multiple of four.
    fn is_dword_aligned(&mut self, ptr: Value) -> bool {
        let prototype = self.context.prototype;
        let builtin = Builtin::called_by(self.module, self.function, ptr);
        let by_reference = match self.function[ptr].op {
            Op::Param(index) if prototype.is_kernel() => {
                prototype.attributes.param(index as usize).pointee(Pointee::ByRef)
            }
            _ => None,
        };
        matches!(builtin, Some(Builtin::Input(_) | Builtin::KernelArguments))
            || by_reference.is_some_and(|ty| self.types.align(ty).bytes() >= 4)
            || self.analyses.known.of(self.function, ptr).trailing_zeros() >= 2
    }

    /// The scalar unit loads only whole, aligned dwords. A narrower value is cut out of the one that holds it.
    fn load_uniformly(&mut self, access: Access, ptr: Value, bytes: u32, motion: Motion) -> Option<Dwords> {
        let (base, offset) = split_offset(self.function, ptr);
        let skipped = offset.rem_euclid(4) as u32;
        let is_aligned = access.align.bytes() >= 4;
        let (base, offset, skipped) = match is_aligned {
            _ if self.width(ptr) != 64 || is_aligned && skipped != 0 => is_aligned.then_some((ptr, 0, 0))?,
            true => (base, offset, 0),
            false if skipped + bytes <= 4 && self.is_dword_aligned(base) => {
                (base, offset - i64::from(skipped), skipped)
            }
            false if access.align.bytes() >= bytes.into() => return self.load_from_any_byte(ptr, motion),
            false => return None,
        };
        let whole = self.row(base);
        if !self.are_scalar(&whole) {
            return None;
        }
        let (base, register, offset) = self.scalar_address(base, offset);
        let mut dwords =
            self.scalar_load(base, register, Mods { motion, ..Mods::at_offset(offset) }, bytes.div_ceil(4) as usize);
        dwords[0] = self.int(IntOp::LShr, dwords[0], 8 * skipped);
        Some(dwords)
    }

    /// As for a narrow value whose place in its dword is known only when the kernel runs.
    fn load_from_any_byte(&mut self, ptr: Value, motion: Motion) -> Option<Dwords> {
        let [low, high] = Some(self.pair(ptr)).filter(|whole| self.are_scalar(whole))?;
        let aligned = self.int(IntOp::And, low, !3);
        let skipped = self.int(IntOp::Shl, low, 3);
        let dword = self.scalar_load([aligned, high], None, Mods { motion, ..Mods::default() }, 1)[0];
        Some(smallvec![self.int(IntOp::LShr, dword, skipped)])
    }

    fn is_only_sign_extended(&self, load: Value) -> bool {
        let extends = |&user: &Value| self.function[user].op == Op::Cast { op: CastOp::SExt, arg: load };
        self.analyses.uses[load] == 1
            && std::iter::successors(Some(load), |&at| self.function.next(at)).take(32).any(|user| extends(&user))
    }

    pub(super) fn load(&mut self, value: Value, access: Access, ptr: Value) -> Result<Dwords> {
        let bytes = self.types.store_size(self.ty(value)) as u32;
        if let Some(motion) = self.analyses.placement.scalar_loads.motion(value)
            && let Some(dwords) = self.load_uniformly(access, ptr, bytes, motion)
        {
            return Ok(dwords);
        }
        let address = self.data_address(ptr, bytes)?;
        let signed = bytes < 4 && self.is_only_sign_extended(value);
        let ops = if signed { SIGNED_LOADS[bytes.ilog2() as usize] } else { LOADS[bytes.ilog2() as usize] };
        let dwords = self.in_order(value, access, |this, mods| {
            this.access(ops, mods, &address, [&[], &[]], bytes.div_ceil(4) as usize)
        });
        self.set_range(dwords[0], if signed { Range::signed(8 * bytes) } else { Range::unsigned(8 * bytes) });
        Ok(dwords)
    }

    pub(super) fn store(&mut self, value: Value, access: Access, [stored, ptr]: [Value; 2]) -> Result<()> {
        let in_space = self.ty(ptr).address_space().unwrap_or(space::FLAT);
        let size = self.types.store_size(self.ty(stored)).ilog2() as usize;
        let address = self.data_address(ptr, 1 << size)?;
        let has_upper_stores = self.subtarget.has_instruction(FlatStoreD16HiB8) && !space::is_buffer(in_space);
        let (ops, data) = match self.half(stored) {
            (dword, 1) if has_upper_stores && size < 2 && self.is_vector(dword) => {
                (UPPER_HALF_STORES[size], smallvec![dword])
            }
            _ => (STORES[size], self.row(stored)),
        };
        self.in_order(value, access, |this, mods| this.access(ops, mods, &address, [&data, &[]], 0));
        Ok(())
    }

    pub(super) fn frame_base(&self) -> Dword {
        match self.machine.frame.is_dynamic {
            _ if self.machine.is_kernel => Dword::ZERO,
            true => FRAME_POINTER.into(),
            false => STACK_POINTER.into(),
        }
    }

    pub(super) fn alloca(&mut self, value: Value) -> Result<Dwords> {
        let Op::Alloca { allocated, count, align } = self.function[value].op else {
            unreachable!("only allocas come here")
        };
        ensure!(align.bytes() <= MOST_FRAME_BYTES, "a stack object cannot be aligned to {} bytes", align.bytes());
        // Only a kernel's frame is at a known address.
        let slack = align.bytes().saturating_sub(STACK_ALIGN.into()) as u32;
        let Some(count) = self.function.bits(count).filter(|_| self.block == self.function.entry()) else {
            return self.allocate_dynamically(count, self.types.size(allocated), slack);
        };
        let slack = if self.machine.is_kernel { 0 } else { slack };
        let bytes = self.types.size(allocated).saturating_mul(count);
        let start = self.machine.frame.bytes.next_multiple_of((align.bytes() as u32 - slack).max(4));
        let end = bytes.saturating_add((start + slack).into());
        ensure!(end <= MOST_FRAME_BYTES, "the stack frame is past the hardware's limit of {MOST_FRAME_BYTES} bytes");
        self.machine.frame.bytes = end as u32;
        if slack == 0 {
            self.machine.frame_offsets.insert(value, start);
        }
        Ok(smallvec![self.aligned_address(self.frame_base(), start, slack)])
    }

    pub(super) fn aligned_address(&mut self, base: Dword, offset: u32, slack: u32) -> Dword {
        let address = match self.int(IntOp::Add, base, offset + slack) {
            Dword::Physical(_) => self.snapshot(base),
            address => address,
        };
        if slack == 0 { address } else { self.int(IntOp::And, address, !(slack + STACK_ALIGN - 1)) }
    }

    /// What a register of the hardware holds now.
    pub(super) fn snapshot(&mut self, register: Dword) -> Dword {
        let copy = self.fresh(File::Scalar);
        self.insts.push(Inst::simple(SMovB32, copy, &[register]));
        copy
    }

    pub(super) fn set_stack_pointer(&mut self, top: Dword) {
        let top = self.as_scalar(top);
        self.insts.push(Inst::simple(
            SMovB32,
            STACK_POINTER.into(),
            &[if top == Dword::Undefined { Dword::ZERO } else { top }],
        ));
        self.reuse.fence();
    }

    fn allocate_dynamically(&mut self, count: Value, size: u64, slack: u32) -> Result<Dwords> {
        ensure!(
            !self.analyses.uniformity.is_divergent(count),
            "a stack object whose size differs between threads is not supported"
        );
        let count = self.extended(count, false, 1)[0];
        let top = self.snapshot(STACK_POINTER.into());
        let address = self.aligned_address(top, 0, slack);
        let bytes = self.int(IntOp::Mul, count, size as u32);
        let end = self.int(IntOp::Add, address, bytes);
        let padded = self.int(IntOp::Add, end, STACK_ALIGN - 1);
        let top = self.int(IntOp::And, padded, !(STACK_ALIGN - 1));
        self.set_stack_pointer(top);
        Ok(smallvec![address])
    }
}
