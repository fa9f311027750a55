//! Accesses through descriptors: of buffers, and of images.

use warpsmith_ir::{BinaryOp, Flags, Node, Op, Result, Type, Value, bail, ensure, error};

use super::addresses::{Address, Route};
use super::alu::pair_of;
use super::builtins::exactly;
use super::dwords::{IntOp, Range};
use super::{Dwords, Pair, Selector};
use crate::builtin::{BufferAccess, Conversion};
use crate::isa::Opcode::*;
use crate::isa::constants::is_inline;
use crate::isa::forms::cache;
use crate::isa::image::{Dimension, Image};
use crate::isa::{Buffer, Form, Opcode, Traits};
use crate::machine::{Dword, File, Inst, Mods, Motion, Physical};
use crate::processor::Features;

/// A load and a store that convert elements, each by the number of elements less one.
type Formatted = [[Opcode; 4]; 2];

const FORMAT_32: Formatted = [
    [BufferLoadFormatX, BufferLoadFormatXy, BufferLoadFormatXyz, BufferLoadFormatXyzw],
    [BufferStoreFormatX, BufferStoreFormatXy, BufferStoreFormatXyz, BufferStoreFormatXyzw],
];
const FORMAT_16: Formatted = [
    [BufferLoadD16FormatX, BufferLoadD16FormatXy, BufferLoadD16FormatXyz, BufferLoadD16FormatXyzw],
    [BufferStoreD16FormatX, BufferStoreD16FormatXy, BufferStoreD16FormatXyz, BufferStoreD16FormatXyzw],
];
const TYPED_32: Formatted = [
    [TbufferLoadFormatX, TbufferLoadFormatXy, TbufferLoadFormatXyz, TbufferLoadFormatXyzw],
    [TbufferStoreFormatX, TbufferStoreFormatXy, TbufferStoreFormatXyz, TbufferStoreFormatXyzw],
];
const TYPED_16: Formatted = [
    [TbufferLoadD16FormatX, TbufferLoadD16FormatXy, TbufferLoadD16FormatXyz, TbufferLoadD16FormatXyzw],
    [TbufferStoreD16FormatX, TbufferStoreD16FormatXy, TbufferStoreD16FormatXyz, TbufferStoreD16FormatXyzw],
];

/// By the logarithm of the dwords.
const SCALAR_LOADS: [Opcode; 5] = [SBufferLoadB32, SBufferLoadB64, SBufferLoadB128, SBufferLoadB256, SBufferLoadB512];

fn buffer_opcode(access: BufferAccess, ty: Type, bytes: u64) -> Option<Opcode> {
    let plain = || {
        Some(match bytes {
            1 => [BufferLoadU8, BufferStoreB8],
            2 => [BufferLoadU16, BufferStoreB16],
            4 => [BufferLoadB32, BufferStoreB32],
            8 => [BufferLoadB64, BufferStoreB64],
            12 => [BufferLoadB96, BufferStoreB96],
            16 => [BufferLoadB128, BufferStoreB128],
            _ => return None,
        })
    };
    let formatted = || match (access.conversion() == Conversion::ByArgument, ty.lane_bits()) {
        (false, 32) => Some(FORMAT_32),
        (false, 16) => Some(FORMAT_16),
        (true, 32) => Some(TYPED_32),
        (true, 16) => Some(TYPED_16),
        _ => None,
    };
    let by_width = |ops: [Opcode; 2]| matches!(bytes, 4 | 8).then(|| ops[bytes as usize / 8]);
    match access {
        _ if bytes == 0 => None,
        BufferAccess::Load(Conversion::None) | BufferAccess::AtomicLoad => Some(plain()?[0]),
        BufferAccess::Store(Conversion::None) => Some(plain()?[1]),
        BufferAccess::Load(_) => formatted()?[0].get(ty.lanes() as usize - 1).copied(),
        BufferAccess::Store(_) => formatted()?[1].get(ty.lanes() as usize - 1).copied(),
        BufferAccess::Update(ops) => by_width(ops),
        BufferAccess::CompareAndSwap => by_width([BufferAtomicCmpswapB32, BufferAtomicCmpswapB64]),
        BufferAccess::AddFloats => match ty {
            Type::F32 => Some(BufferAtomicAddF32),
            Type::F64 => Some(BufferAtomicAddF64),
            Type::V2F16 => Some(BufferAtomicPkAddF16),
            Type::V2BF16 => Some(BufferAtomicPkAddBf16),
            _ => None,
        },
    }
}

/// gfx908's form of an addition of floats.
fn without_result(op: Opcode) -> Option<Opcode> {
    match op {
        BufferAtomicAddF32 => Some(BufferAtomicAddNoRtnF32),
        BufferAtomicPkAddF16 => Some(BufferAtomicPkAddNoRtnF16),
        _ => None,
    }
}

impl Selector<'_> {
    pub(super) fn make_resource(&mut self, value: Value, args: &[Value]) -> Result<Dwords> {
        let args = exactly(args)?;
        let [base, stride, size, flags] = args.map(|arg| self.pair(arg));
        let descriptor = if self.subtarget.has(Features::WIDE_BUFFERS) {
            ensure!(self.ty(args[2]).is_int(), "its size must be an integer");
            let size = pair_of(&self.extended(args[2], false, 2));
            self.wide_descriptor(base, stride[0], size, flags[0])
        } else {
            let parts = [self.extend_dword(base[1], 16, false), self.int(IntOp::Shl, stride[0], 16)];
            [base[0], self.int(IntOp::Or, parts[0], parts[1]), size[0], flags[0]]
        };
        // A fat or strided pointer starts at the buffer's start.
        let below = self.data_count(self.ty(value)).saturating_sub(descriptor.len());
        Ok(std::iter::repeat_n(Dword::ZERO, below).chain(descriptor).collect())
    }

    /// CDNA5's has 57 bits of base, 45 of size, 6 that are unused, 16 of stride and 4 of flags (CDNA5 ISA, "Buffer Resource").
    fn wide_descriptor(&mut self, base: Pair, stride: Dword, size: Pair, flags: Dword) -> [Dword; 4] {
        let join = |this: &mut Self, low: Dword, bits: u32, above: Dword, shift: u32| {
            let parts = [this.extend_dword(low, bits, false), this.int(IntOp::Shl, above, shift)];
            this.int(IntOp::Or, parts[0], parts[1])
        };
        let [middle, top] = self.shift_pair(IntOp::LShr, size, 7.into());
        let stride_and_flags = join(self, stride, 16, flags, 16);
        [base[0], join(self, base[1], 25, size[0], 25), middle, join(self, top, 6, stride_and_flags, 12)]
    }

    /// That of an access through a fat or strided pointer, whose descriptor a loop over its values has made uniform.
    pub(super) fn buffer_address(&mut self, ptr: Value) -> Address {
        let row = self.row(ptr);
        let (below, descriptor) = row.split_at(row.len() - 4);
        let (offset, imm) = match self.function[ptr].op {
            Op::Concat(_)
                if let first = self.function.operands(ptr)[0]
                    && self.ty(first) == Type::I32 =>
            {
                self.buffer_offset(first)
            }
            _ => (Some(below[0]), 0),
        };
        let index = below.get(1).copied();
        let buffer = Buffer { idxen: index.is_some(), offen: offset.is_some(), format: 0 };
        let mut vector: Dwords = index.into_iter().chain(offset).collect();
        let mut scalar = Dwords::from_slice(descriptor);
        self.move_to_vectors(&mut vector);
        self.move_to_scalars(&mut scalar);
        Address::new(Route::Buffer(buffer), vector, scalar, imm)
    }

    /// The `Buffer` instruction for such an address. An update gives its result in the registers of its data.
    pub(super) fn access_buffer(
        &mut self,
        op: Opcode,
        mods: Mods,
        address: &Address,
        data: &[Dword],
        dwords: usize,
    ) -> Dwords {
        let no_offset =
            [if self.subtarget.has(Features::RESTRICTED_SOFFSET) { Physical::NULL.into() } else { Dword::ZERO }];
        let is_tied = dwords > 0 && !data.is_empty();
        let mut result = self.fresh_row(File::Vector, if is_tied { data.len() } else { dwords });
        self.insts.push(match is_tied {
            true => Inst::new(op, mods, &[&result], &[&address.vector, &[], &address.scalar, &no_offset, data]),
            false => Inst::new(op, mods, &[&result], &[&address.vector, data, &address.scalar, &no_offset]),
        });
        result.truncate(dwords);
        result
    }

    /// A descriptor, which a loop over its values has made uniform.
    pub(super) fn descriptor(&mut self, arg: Value, dwords: usize) -> Result<Dwords> {
        let mut row = self.data(arg);
        ensure!(row.len() == dwords, "a descriptor must have {dwords} dwords");
        self.move_to_scalars(&mut row);
        Ok(row)
    }

    /// The cache bits are the hardware's, and the top bit asks for a volatile access.
    pub(super) fn policy(&self, arg: Value, op: Opcode) -> Result<Mods> {
        let bits = self.immediate(arg)?;
        let generation = self.subtarget.generation();
        let has_scopes = self.subtarget.has(Features::CACHE_SCOPES);
        let known = match has_scopes {
            // A hint only steers the caches, so an unusual one can go.
            true if !cache::is_temporal_hint(op, bits as u8) => cache::SYSTEM,
            true => cache::SYSTEM | cache::HINT,
            false => cache::all_flags(op, generation),
        };
        let cache = match bits {
            _ if op.is_atomic() => bits as u8 & known & !cache::RETURN,
            ..0 => bits as u8 & known | self.volatile_bits(op.has(Traits::STORES)),
            _ => bits as u8 & known,
        };
        let motion = if bits < 0 { Motion::Pinned } else { Motion::Plain };
        // LLVM's `IntrinsicsAMDGPU.td`, "auxiliary data".
        let swizzled = if has_scopes { 1 << 6 } else { 1 << 3 };
        Ok(Mods { cache, motion, is_linear: bits & swizzled == 0, ..Mods::default() })
    }

    /// What is left of an offset once the instruction holds its constant part. The range check is on the sum, so a constant
    /// can move only out of one that does not wrap.
    fn buffer_offset(&mut self, offset: Value) -> (Option<Dword>, i32) {
        let reach = self.subtarget.processor.buffer_reach;
        let small =
            |value: Value| self.function.bits(value).filter(|&bits| bits < reach.into()).map(|bits| bits as i32);
        match self.function[offset] {
            _ if let Some(whole) = small(offset) => (None, whole),
            Node { op: Op::Binary { op, args: [rest, constant] }, flags, .. }
                if (op == BinaryOp::Add && flags.contains(Flags::NUW)
                    || op == BinaryOp::Or && flags.contains(Flags::DISJOINT))
                    && let Some(constant) = small(constant) =>
            {
                (Some(self.dword(rest)), constant)
            }
            _ => (Some(self.dword(offset)), 0),
        }
    }

    pub(super) fn scalar_offset(&mut self, offset: Value) -> Result<[Dword; 1]> {
        ensure!(self.ty(offset) == Type::I32, "a scalar offset must be an i32");
        let mut dword = [self.dword(offset)];
        let takes_constants = !self.subtarget.has(Features::RESTRICTED_SOFFSET);
        match dword[0].constant() {
            Some(bits) if takes_constants && is_inline(bits) => {}
            Some(0) => dword[0] = Physical::NULL.into(),
            _ => self.move_to_scalars(&mut dword),
        }
        Ok(dword)
    }

    pub(super) fn buffer_access(
        &mut self,
        value: Value,
        access: BufferAccess,
        indexed: bool,
        args: &[Value],
    ) -> Result<Dwords> {
        let (given, rest) = args.split_at(access.data_count().min(args.len()));
        let (rest, trailing) = rest.split_at(rest.len().saturating_sub(access.trailing_count()));
        let (resource, index, offset, scalar_offset) = match *rest {
            [resource, ref index @ .., offset, scalar] if index.len() == usize::from(indexed) => {
                (resource, index, offset, scalar)
            }
            _ => bail!("it cannot take {} arguments", args.len()),
        };
        let (format, policy) = match *trailing {
            [format, policy] => (self.immediate(format)? as u8 & 0x7F, policy),
            _ => (0, trailing[0]),
        };
        let ty = self.ty(given.first().copied().unwrap_or(value));
        let bytes = if ty.is_aggregate() || !ty.is_data() || ty == Type::I1 { 0 } else { self.types.store_size(ty) };
        let op = buffer_opcode(access, ty, bytes).filter(|_| given.iter().all(|&arg| self.ty(arg) == ty));
        let op = op.ok_or_else(|| error!("it is not supported on {}", self.types.display(ty)))?;
        let op = without_result(op)
            .filter(|&op| self.analyses.uses[value] == 0 && self.subtarget.has_instruction(op))
            .unwrap_or(op);
        self.require(op)?;
        let is_unpacked = op.has_16_bit_format() && !self.subtarget.has(Features::D16_FORMATS);
        ensure!(!is_unpacked, "16-bit formats are not supported on {}", self.subtarget.processor.name);
        let (offset, imm) = self.buffer_offset(offset);
        let form = Form::Buffer(Buffer { idxen: indexed, offen: offset.is_some(), format });
        let mut mods = Mods { form, offset: imm, ..self.policy(policy, op)? };
        if access == BufferAccess::AtomicLoad {
            mods.motion = Motion::Pinned;
        }
        let mut address: Dwords = index.iter().map(|&index| self.dword(index)).chain(offset).collect();
        let mut data: Dwords = given.iter().flat_map(|&arg| self.row(arg)).collect();
        for group in [&mut address, &mut data] {
            self.move_to_vectors(group);
        }
        let resource = self.descriptor(resource, 4)?;
        let scalar = self.scalar_offset(scalar_offset)?;
        if op.is_atomic() && self.analyses.uses[value] > 0 {
            let result = self.fresh_row(File::Vector, data.len());
            let mods = Mods { cache: mods.cache | cache::RETURN, ..mods };
            self.insts.push(Inst::new(op, mods, &[&result], &[&address, &[], &resource, &scalar, &data]));
            return Ok(result);
        }
        let result = self.fresh_row(File::Vector, if given.is_empty() { bytes.div_ceil(4) as usize } else { 0 });
        self.push_described(Inst::new(op, mods, &[&result], &[&address, &data, &resource, &scalar]));
        // A converted half leaves the rest of its VGPR as it was.
        if let Some(&first) = result.first().filter(|_| access.conversion() == Conversion::None) {
            self.set_range(first, Range::unsigned(8 * bytes as u32));
        }
        Ok(result)
    }

    /// The scalar unit takes whole dwords at a uniform offset. Anything else is an ordinary load from the buffer.
    pub(super) fn scalar_buffer_load(
        &mut self,
        value: Value,
        [resource, offset, policy]: [Value; 3],
    ) -> Result<Dwords> {
        let ty = self.ty(value);
        let bytes = if ty.is_aggregate() || !ty.is_data() || ty == Type::I1 { 0 } else { self.types.store_size(ty) };
        let dwords = bytes.div_ceil(4) as usize;
        ensure!(
            matches!(bytes, 1 | 2) || bytes == 4 * dwords as u64 && (1..=16).contains(&dwords),
            "it is not supported on {}",
            self.types.display(ty)
        );
        ensure!(self.ty(offset) == Type::I32, "its offset must be an i32");
        let descriptor = self.descriptor(resource, 4)?;
        let mut offset = [self.dword(offset)];
        if bytes >= 4 && self.are_scalar(&offset) && self.immediate(policy)? == 0 {
            let count = dwords.next_power_of_two();
            let result = self.fresh_row(File::Scalar, count);
            let mods = Mods { motion: Motion::Invariant, ..Mods::default() };
            self.move_to_scalars(&mut offset);
            self.insts.push(Inst::new(SCALAR_LOADS[count.ilog2() as usize], mods, &[&result], &[&descriptor, &offset]));
            return Ok(result);
        }
        self.move_to_vectors(&mut offset);
        let address = Address::new(Route::Buffer(Buffer::AT_OFFSET), offset[..].into(), descriptor, 0);
        let mut result = Dwords::new();
        for start in (0..bytes).step_by(16) {
            let size = (bytes - start).min(16);
            let op = buffer_opcode(BufferAccess::Load(Conversion::None), ty, size).expect("the size has been checked");
            let mods = Mods { form: Form::Buffer(Buffer::AT_OFFSET), offset: start as i32, ..self.policy(policy, op)? };
            result.extend(self.access_buffer(op, mods, &address, &[], size.div_ceil(4) as usize));
        }
        Ok(result)
    }

    pub(super) fn image_access(
        &mut self,
        value: Value,
        op: Opcode,
        dimension: Dimension,
        stores: bool,
        args: &[Value],
    ) -> Result<Dwords> {
        self.require(op)?;
        let samples = op.has(Traits::SAMPLES);
        let coordinates = match op {
            ImageGetResinfo => 1,
            ImageSampleD => dimension.coordinates() + 2 * dimension.axes(),
            _ => dimension.coordinates() + usize::from(matches!(op, ImageLoadMip | ImageStoreMip | ImageSampleL)),
        };
        let expected = usize::from(stores) + 1 + coordinates + if samples { 5 } else { 3 };
        ensure!(args.len() == expected, "it takes {expected} arguments, not {}", args.len());
        let (stored, rest) = args.split_at(stores.into());
        let channels = self.immediate(rest[0])? & 15;
        let (coordinates, rest) = rest[1..].split_at(coordinates);
        let ty = self.ty(stored.first().copied().unwrap_or(value));
        let is_short = ty.element() == Type::F16 && op != ImageGetResinfo;
        ensure!(
            (ty.lane_bits() == 32 || is_short) && self.immediate(rest[rest.len() - 2])? == 0,
            "only texels of 16 and 32 bits with no status are supported"
        );
        ensure!(op != ImageGather4Lz || channels.count_ones() == 1, "it gathers one channel");
        ensure!(
            op != ImageGather4Lz || !is_short || !self.subtarget.has(Features::GATHER_D16_MISCOUNTS),
            "it cannot gather 16-bit texels on {}",
            self.subtarget.processor.name
        );
        ensure!(
            op != ImageSampleD || coordinates.iter().all(|&arg| self.width(arg) == 32),
            "only gradients and coordinates of 32 bits are supported"
        );
        ensure!(
            self.subtarget.has(Features::PACKED_D16)
                || !is_short && coordinates.iter().all(|&arg| self.width(arg) == 32),
            "16-bit texels and coordinates are not supported on {}",
            self.subtarget.processor.name
        );
        let count = if op == ImageGather4Lz { 4 } else { channels.count_ones() as usize };
        ensure!(count <= ty.lanes() as usize, "it has more channels than its data has lanes");
        if count == 0 {
            return Ok(Dwords::new());
        }
        let count = if is_short { count.div_ceil(2) } else { count };
        let pieces: Vec<_> = coordinates.iter().map(|&arg| (self.row(arg), self.width(arg))).collect();
        let mut address = self.concatenate(&pieces);
        let mut data = stored.iter().flat_map(|&arg| self.row(arg)).take(count).collect();
        for group in [&mut address, &mut data] {
            self.move_to_vectors(group);
        }
        let resource = self.descriptor(rest[0], 8)?;
        let sampler = if samples { self.descriptor(rest[1], 4)? } else { Dwords::new() };
        let is_unnormalized =
            if samples { self.immediate(rest[2])? != 0 } else { !self.subtarget.has(Features::CACHE_SCOPES) };
        let image =
            Image { dimension, dmask: channels as u8, unorm: is_unnormalized, a16: pieces[0].1 == 16, d16: is_short };
        let mods = Mods { form: Form::Image(image), ..self.policy(rest[rest.len() - 1], op)? };
        let result = self.fresh_row(File::Vector, if stores { 0 } else { count });
        self.push_described(Inst::new(op, mods, &[&result], &[&address, &data, &resource, &sampler]));
        Ok(result)
    }
}
