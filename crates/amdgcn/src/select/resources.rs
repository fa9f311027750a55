//! Accesses through descriptors: of buffers, and of images.

use smallvec::smallvec;
use warpsmith_ir::*;

use super::builtins::exactly;
use super::words::{IntOp, Range};
use super::{Selector, Words};
use crate::isa::Opcode::{self, *};
use crate::isa::constants::is_inline;
use crate::isa::forms::{DIMENSIONS, addressing, cache, image};
use crate::machine::*;

/// A `Buffer` instruction's offset is below this.
const BUFFER_REACH: u64 = 1 << 12;

impl Selector<'_> {
    pub(super) fn make_resource(&mut self, args: &[Value]) -> Result<Words> {
        let [base, stride, size, flags] = exactly(args)?.map(|arg| self.pair(arg));
        let parts = [self.extend_word(base[1], 16, false), self.int(IntOp::Shl, stride[0], 16)];
        Ok(smallvec![base[0], self.int(IntOp::Or, parts[0], parts[1]), size[0], flags[0]])
    }

    /// A descriptor, which a loop over its values has made uniform.
    fn descriptor(&mut self, arg: Value, words: usize) -> Result<Words> {
        let mut row = self.data(arg);
        ensure!(row.len() == words, "a descriptor must have {words} words");
        self.move_to_scalars(&mut row);
        Ok(row)
    }

    /// The cache bits are the hardware's, and the top bit asks for a volatile access.
    fn policy(&self, arg: Value) -> Result<Mods> {
        let known = cache::GLC | cache::SLC | if self.subtarget.is_rdna() { cache::DLC } else { cache::SC1 };
        let bits = self.immediate(arg)?;
        let motion = if bits < 0 { Motion::Pinned } else { Motion::Plain };
        Ok(Mods { cache: bits as u8 & known, motion, ..Mods::default() })
    }

    pub(super) fn buffer_access(&mut self, value: Value, stores: bool, indexed: bool, args: &[Value]) -> Result<Words> {
        let (before, [mut offset, scalar_offset, policy]) = match args.split_last_chunk() {
            Some((before, &last)) if before.len() == 1 + usize::from(stores) + usize::from(indexed) => (before, last),
            _ => bail!("it cannot take {} arguments", args.len()),
        };
        let ty = self.ty(if stores { before[0] } else { value });
        let bytes = if ty.is_aggregate() || !ty.is_data() || ty == Type::I1 { 0 } else { self.types.store_size(ty) };
        let ops = match bytes {
            1 => [BufferLoadU8, BufferStoreB8],
            2 => [BufferLoadU16, BufferStoreB16],
            4 => [BufferLoadB32, BufferStoreB32],
            8 => [BufferLoadB64, BufferStoreB64],
            12 => [BufferLoadB96, BufferStoreB96],
            16 => [BufferLoadB128, BufferStoreB128],
            _ => bail!("it is not supported on {}", self.types.display(ty)),
        };
        let mut mods = self.policy(policy)?;
        // The range check is on the sum, so a constant can move only out of one that does not wrap.
        if let Node { op: Op::Binary { op, args: [rest, constant] }, flags, .. } = self.function[offset]
            && (op == BinaryOp::Add && flags.contains(Flags::NUW)
                || op == BinaryOp::Or && flags.contains(Flags::DISJOINT))
            && let Some(constant @ ..BUFFER_REACH) = self.function.bits(constant)
        {
            (offset, mods.imm) = (rest, constant as i32);
        }
        let mut address: Words = before[1 + usize::from(stores)..].iter().map(|&index| self.word(index)).collect();
        address.push(self.word(offset));
        mods.code = addressing::OFFSET | if indexed { addressing::INDEX } else { 0 };
        let mut data = if stores { self.row(before[0]) } else { Words::new() };
        [&mut address, &mut data].into_iter().for_each(|group| self.move_to_vectors(group));
        let (resource, mut scalar) = (self.descriptor(before[usize::from(stores)], 4)?, [self.word(scalar_offset)]);
        ensure!(
            !self.uniformity.is_divergent(scalar_offset),
            "a scalar offset that differs between threads is not supported"
        );
        if !scalar[0].constant().is_some_and(is_inline) {
            self.move_to_scalars(&mut scalar);
        }
        let result = self.fresh_row(File::Vector, if stores { 0 } else { bytes.div_ceil(4) as usize });
        self.insts.push(Inst::new(ops[usize::from(stores)], mods, &[&result], &[&address, &data, &resource, &scalar]));
        result.first().map(|&word| self.set_range(word, Range::unsigned(8 * bytes as u32)));
        Ok(result)
    }

    pub(super) fn image_access(
        &mut self,
        value: Value,
        op: Opcode,
        shape: u8,
        stores: bool,
        args: &[Value],
    ) -> Result<Words> {
        self.require(op)?;
        let samples = matches!(op, ImageSample | ImageSampleL | ImageSampleLz);
        let coordinates =
            DIMENSIONS[usize::from(shape)].1 + usize::from(matches!(op, ImageLoadMip | ImageStoreMip | ImageSampleL));
        let expected = usize::from(stores) + 1 + coordinates + if samples { 5 } else { 3 };
        ensure!(args.len() == expected, "it takes {expected} arguments, not {}", args.len());
        let (stored, rest) = args.split_at(stores.into());
        let (channels, (coordinates, rest)) = (self.immediate(rest[0])? & 15, rest[1..].split_at(coordinates));
        let ty = self.ty(stored.first().copied().unwrap_or(value));
        ensure!(
            ty.lane_bits() == 32 && self.immediate(rest[rest.len() - 2])? == 0,
            "only 32-bit texels with no status are supported"
        );
        let count = channels.count_ones() as usize;
        ensure!(count <= ty.lanes() as usize, "it has more channels than its data has lanes");
        if count == 0 {
            return Ok(Words::new());
        }
        let pieces: Vec<_> = coordinates.iter().map(|&arg| (self.row(arg), self.width(arg))).collect();
        let (mut address, mut data) =
            (self.concatenate(&pieces), stored.iter().flat_map(|&arg| self.row(arg)).take(count).collect());
        [&mut address, &mut data].into_iter().for_each(|group| self.move_to_vectors(group));
        let (resource, sampler) =
            (self.descriptor(rest[0], 8)?, if samples { self.descriptor(rest[1], 4)? } else { Words::new() });
        let unnormalized = if !samples || self.immediate(rest[2])? != 0 { image::UNNORMALIZED } else { 0 };
        let imm = channels | unnormalized | if pieces[0].1 == 16 { image::ADDRESS_16 } else { 0 };
        let mods = Mods { code: shape, imm, ..self.policy(rest[rest.len() - 1])? };
        let result = self.fresh_row(File::Vector, if stores { 0 } else { count });
        self.insts.push(Inst::new(op, mods, &[&result], &[&address, &data, &resource, &sampler]));
        Ok(result)
    }
}
