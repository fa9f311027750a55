//! Addresses, split as the memory instructions take them: registers, and a constant offset.

use smallvec::smallvec;
use warpsmith_ir::{Flags, Node, Op, Result, Value, bail};
use warpsmith_passes::analysis::split_offset;

use super::alu::pair_of;
use super::dwords::IntOp;
use super::pairs::constant_pair;
use super::{Dwords, Pair, Selector};
use crate::abi::Inputs;
use crate::isa::{Buffer, Opcode, Segment};
use crate::machine::Dword;
use crate::processor::Features;
use crate::space;

const SHARED_REACH: i64 = 1 << 16;
const SCALAR_REACH: i64 = 1 << 20;

/// The format of the instructions that take an address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Flat(Segment),
    Lds,
    Gds,
    /// The scalar part is the descriptor.
    Buffer(Buffer),
}

#[derive(Clone)]
pub struct Address {
    pub route: Route,
    pub vector: Dwords,
    pub scalar: Dwords,
    pub offset: i32,
    /// The vector part counts in units of the access's size.
    pub is_scaled: bool,
}

/// An offset as what must be added to the base, and what the instruction can hold. Neighbours share the first part.
fn within(offset: i64, reach: i64, signed: bool) -> (i64, i32) {
    let held = if signed { offset % reach } else { offset.max(0) % reach };
    (offset - held, held as i32)
}

impl Address {
    pub fn new(route: Route, vector: Dwords, scalar: Dwords, offset: i32) -> Self {
        Self { route, vector, scalar, offset, is_scaled: false }
    }

    /// Of a `Flat` and an LDS instruction, the one that takes this address, or its `Buffer` form.
    pub fn pick(&self, [flat, lds]: [Opcode; 2]) -> Opcode {
        match self.route {
            Route::Flat(_) => flat,
            Route::Lds | Route::Gds => lds,
            Route::Buffer(_) => flat.through_buffer().expect("every plain access and update has a buffer form"),
        }
    }
}

impl Selector<'_> {
    fn flat_reach(&self, segment: Segment) -> i64 {
        self.subtarget.flat_reach(segment).into()
    }

    pub(super) fn address(&mut self, ptr: Value) -> Result<Address> {
        let (base, offset) = split_offset(self.function, ptr);
        Ok(match self.ty(ptr).address_space().unwrap_or(space::FLAT) {
            space::FLAT => {
                // The hardware picks the segment before it adds the offset.
                let folds = self.stays_in_bounds(ptr, base) && (0..self.flat_reach(Segment::Flat)).contains(&offset);
                let mut vector = self.row(if folds { base } else { ptr });
                self.move_to_vectors(&mut vector);
                Address::new(Route::Flat(Segment::Flat), vector, Dwords::new(), if folds { offset as i32 } else { 0 })
            }
            space::GLOBAL | space::CONSTANT => self.global_address(base, offset),
            space::CONSTANT_32 => self.global_address(ptr, 0),
            space::SHARED => {
                let (dword, offset) = self.segment_address(base, offset, SHARED_REACH, false);
                Address::new(Route::Lds, smallvec![self.in_vector(dword)], Dwords::new(), offset)
            }
            space::REGION => {
                self.require_gds()?;
                let (dword, offset) = self.segment_address(base, offset, SHARED_REACH, false);
                Address::new(Route::Gds, smallvec![self.in_vector(dword)], Dwords::new(), offset)
            }
            space::PRIVATE => self.private_address(ptr, base, offset),
            space::BUFFER_FAT | space::BUFFER_STRIDED => self.buffer_address(ptr),
            // As in LLVM's `isExtendedGlobalAddrSpace`.
            other if other > space::BUFFER_STRIDED && self.width(ptr) == 64 => self.global_address(base, offset),
            other => bail!("accesses to address space {other} are not supported"),
        })
    }

    /// For a load or a store of so many bytes.
    pub(super) fn data_address(&mut self, ptr: Value, bytes: u32) -> Result<Address> {
        self.element_address(ptr, bytes).map_or_else(|| self.address(ptr), Ok)
    }

    /// CDNA5 extends and scales the index of an array's element itself (CDNA5 ISA, "Global Addressing").
    fn element_address(&mut self, ptr: Value, bytes: u32) -> Option<Address> {
        if !self.subtarget.has(Features::SIGNED_VECTOR_OFFSETS)
            || !matches!(self.ty(ptr).address_space(), Some(space::GLOBAL | space::CONSTANT))
        {
            return None;
        }
        let (element, offset) = split_offset(self.function, ptr);
        let Op::PtrAdd { args: [array, index], stride } = self.function[element].op else { return None };
        // Scaled accesses cannot be merged, so one that may have a neighbour keeps to bytes.
        let is_scaled = stride != 1;
        if is_scaled && (stride != bytes || self.analyses.uses[element] != 1) || self.width(index) > 64 {
            return None;
        }
        let mut base = self.pair(array);
        let wide = if self.width(index) == 64 { self.wide(index) } else { pair_of(&self.extended(index, true, 2)) };
        let is_dword = self.is_sign_extended(wide) || self.analyses.known.of(self.function, index).fits(31);
        let (excess, offset) = within(offset, self.flat_reach(Segment::Global), true);
        if !self.are_scalar(&base) || !self.is_vector(wide[0]) || !is_dword || excess != 0 {
            return None;
        }
        self.move_to_scalars(&mut base);
        let address = Address::new(Route::Flat(Segment::Global), smallvec![wide[0]], base[..].into(), offset);
        Some(Address { is_scaled, ..address })
    }

    fn stays_in_bounds(&self, mut ptr: Value, base: Value) -> bool {
        while let Node { op: Op::PtrAdd { args, .. }, flags, .. } = self.function[ptr]
            && ptr != base
            && flags.intersects(Flags::INBOUNDS | Flags::NUW)
        {
            ptr = args[0];
        }
        ptr == base
    }

    /// A base in SGPRs, and a dword of bytes that is added to it without a sign.
    pub(super) fn base_and_bytes(&mut self, ptr: Value) -> Option<(Pair, Dword)> {
        let Op::PtrAdd { args: [base, index], stride } = self.function[ptr].op else { return None };
        let pair = self.pair(base);
        let width = self.width(index);
        if self.width(base) != 64 || !self.are_scalar(&pair) || width > 64 {
            return None;
        }
        let most = self.analyses.known.of(self.function, index).max;
        let bits = 32 - u32::from(self.subtarget.has(Features::SIGNED_VECTOR_OFFSETS));
        let fits = most.leading_zeros() > 64 - width
            && most.checked_mul(stride.into()).is_some_and(|bytes| bytes >> bits == 0);
        fits.then(|| (pair, self.scaled_dword(index, stride)))
    }

    pub(super) fn global_address(&mut self, base: Value, offset: i64) -> Address {
        let (excess, offset) = within(offset, self.flat_reach(Segment::Global), true);
        let whole = self.full_address(base);
        let parts = match self.are_scalar(&whole) {
            _ if !self.subtarget.has(Features::SEGMENT_ACCESSES) => None,
            true => Some((whole, Dword::ZERO)),
            false => self.base_and_bytes(base),
        };
        let mut sum = match (parts, self.function[base].op) {
            (Some((scalar, _)), _) => self.add_offset(scalar, excess),
            // The scalar unit takes the constant as a literal, and the vector unit would need it in registers.
            (None, Op::PtrAdd { args: [start, index], stride })
                if excess != 0
                    && self.is_foldable(base)
                    && self.width(start) == 64
                    && let start = self.pair(start)
                    && self.are_scalar(&start) =>
            {
                let moved = self.add_offset(start, excess);
                self.add_scaled(moved, index, stride)
            }
            (None, _) => self.add_offset(whole, excess),
        };
        let (vector, scalar) = match parts {
            Some((_, bytes)) => {
                self.move_to_scalars(&mut sum);
                (smallvec![self.in_vector(bytes)], sum[..].into())
            }
            None => {
                self.move_to_vectors(&mut sum);
                (sum[..].into(), Dwords::new())
            }
        };
        Address::new(Route::Flat(Segment::Global), vector, scalar, offset)
    }

    fn add_offset(&mut self, base: Pair, bytes: i64) -> Pair {
        if bytes == 0 { base } else { self.add_pairs(base, constant_pair(bytes)) }
    }

    /// The base, the register offset and the constant one of a scalar load.
    pub(super) fn scalar_address(&mut self, base: Value, offset: i64) -> (Pair, Option<Dword>, i32) {
        let whole = self.full_address(base);
        if let Some(&start) = self
            .incoming
            .argument_offsets
            .get(&whole)
            .filter(|&&start| start % 4 == 0 && (0..SCALAR_REACH).contains(&(offset + i64::from(start))))
        {
            return (self.given(Inputs::ARGUMENTS), None, (offset + i64::from(start)) as i32);
        }
        let (excess, offset) = within(offset, SCALAR_REACH, false);
        // Each part loses its two lowest bits.
        let is_aligned = |this: &mut Self, value: Value| match this.function[value].op {
            Op::PtrAdd { stride, .. } => stride % 4 == 0,
            _ => false,
        };
        let may_add_register = offset == 0 || self.subtarget.has(Features::TWO_SCALAR_OFFSETS);
        match (may_add_register && is_aligned(self, base)).then(|| self.base_and_bytes(base)).flatten() {
            Some((pair, bytes @ Dword::Virtual(_))) if excess == 0 && !self.is_vector(bytes) => {
                (pair, Some(bytes), offset)
            }
            _ => (self.add_offset(whole, excess), None, offset),
        }
    }

    /// An object's own address, where that is a constant, joins the offset.
    fn segment_address(&mut self, base: Value, mut offset: i64, reach: i64, keeps_base: bool) -> (Dword, i32) {
        let mut dword = self.dword(base);
        if let Op::PtrAdd { args: [object, index], stride } = self.function[base].op
            && let Dword::Constant(start @ 1..) = self.dword(object)
            && self.is_vector(dword)
            && (0..reach).contains(&(offset + i64::from(start)))
            && (!keeps_base || self.is_short_step(index, stride))
        {
            dword = self.scaled_dword(index, stride);
            offset += i64::from(start);
        } else if let Dword::Constant(start) = dword {
            dword = Dword::ZERO;
            offset += i64::from(start);
        }
        let (excess, offset) = within(offset, reach, false);
        (self.int(IntOp::Add, dword, excess as u32), offset)
    }

    /// Whether `index * stride` is far from wrapping round a 32-bit address.
    fn is_short_step(&mut self, index: Value, stride: u32) -> bool {
        let width = self.width(index);
        let most = if width <= 64 { self.analyses.known.of(self.function, index).max } else { u64::MAX };
        most.leading_zeros() > 64u32.saturating_sub(width) && most.saturating_mul(stride.into()) < 1 << 28
    }

    /// Whether a private pointer is a valid offset in its own right, as a register of a scratch instruction must be.
    fn is_valid_base(&mut self, mut ptr: Value) -> bool {
        for _ in 0..8 {
            ptr = match self.function[ptr] {
                Node { op: Op::Alloca { .. }, .. } => return true,
                Node { op: Op::PtrAdd { args: [base, index], stride }, flags, .. } => {
                    if !flags.contains(Flags::INBOUNDS) && !self.is_short_step(index, stride) {
                        return false;
                    }
                    base
                }
                _ => return false,
            };
        }
        false
    }

    fn private_address(&mut self, ptr: Value, base: Value, offset: i64) -> Address {
        let in_frame = self.machine.frame_offsets.get(&base).map(|&start| i64::from(start) + offset);
        let (dword, offset) = match in_frame.filter(|offset| (0..self.flat_reach(Segment::Scratch)).contains(offset)) {
            Some(offset) => (self.frame_base(), offset as i32),
            None if self.stays_in_bounds(ptr, base) || self.is_valid_base(base) => {
                self.segment_address(base, offset, self.flat_reach(Segment::Scratch), true)
            }
            None => (self.dword(ptr), 0),
        };
        let mut address = Address::new(Route::Flat(Segment::Scratch), Dwords::new(), Dwords::new(), offset);
        // A buffer's scalar offset can skip only whole dwords of each lane.
        let needs_vgpr = dword != self.frame_base() && !self.subtarget.has(Features::SEGMENT_ACCESSES);
        if self.is_vector(dword) || needs_vgpr {
            address.vector.push(self.in_vector(dword));
        } else if dword != Dword::ZERO || !self.subtarget.has(Features::BARE_SCRATCH_OFFSETS) {
            address.scalar.push(dword);
            self.move_to_scalars(&mut address.scalar);
        }
        address
    }
}
