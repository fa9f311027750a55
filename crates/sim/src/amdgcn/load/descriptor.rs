//! The kernel descriptor: the 64 bytes from which the command processor starts a wave.
//!
//! The layout is that of "Kernel Descriptor" in LLVM's "User Guide for AMDGPU Backend".

use super::{Image, Kernel};
use crate::amdgcn::isa::{Generation, Isa};
use crate::amdgcn::processor::{Features, Target};
use crate::amdgcn::registers::{Budget, Mode};
use crate::bits::{bit, field, read_le};

const SIZE: usize = 64;
const ENTRY_ALIGNMENT: u64 = 256;
/// Firmware that preloads arguments skips a prologue of this size, which loads them where firmware does not.
/// gfx1250's always does, and skips nothing.
const PRELOAD_PROLOGUE: u64 = 256;

/// What a kernel can ask to find in its first SGPRs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserValue {
    /// The two halves of a buffer resource for the scratch of all waves.
    ScratchBuffer,
    ScratchLayout,
    DispatchPointer,
    QueuePointer,
    KernargPointer,
    DispatchId,
    ScratchBase,
    ScratchSize,
    /// The dword of the arguments with this index.
    Preloaded(u64),
}

impl UserValue {
    pub fn registers(self) -> u16 {
        if matches!(self, Self::ScratchSize | Self::Preloaded(_)) { 1 } else { 2 }
    }
}

/// What it can ask to find after those.
#[derive(Clone, Copy, Debug)]
pub enum SystemValue {
    BlockId(usize),
    BlockInfo,
    /// From the scratch of all waves to this one's.
    ScratchOffset,
}

#[derive(Debug)]
pub struct Descriptor {
    /// Its own offset in the image.
    pub offset: u64,
    pub entry: u64,
    pub lds_size: u32,
    pub scratch_size: u32,
    pub has_scratch: bool,
    pub has_dynamic_stack: bool,
    pub budget: Budget,
    pub mode: Mode,
    pub user_values: Vec<UserValue>,
    /// Where the system values start, after the user values and any padding.
    pub user_scalars: u16,
    pub system_values: Vec<SystemValue>,
    pub has_block_id: [bool; 3],
    pub named_barriers: usize,
    /// How many of x, y and z the thread's id has.
    pub thread_id_axes: usize,
}

impl Descriptor {
    /// Reads a kernel's descriptor, and checks it against the processor and the metadata.
    pub fn read(image: &Image, target: Target, kernel: &Kernel) -> Result<Descriptor, String> {
        let processor = target.processor;
        let symbol = image.exported(&kernel.symbol).ok_or("is not among the dynamic symbols")?;
        let offset = symbol.extent.start;
        let bytes = image.get(offset, SIZE).filter(|_| offset.is_multiple_of(SIZE as u64));
        let bytes = bytes.ok_or("is not 64 aligned bytes of a segment")?;
        let number = |start: usize, size: usize| read_le(&bytes[start..start + size]);
        let [rsrc3, rsrc1, rsrc2] = [44, 48, 52].map(|start| number(start, 4));
        let properties = number(56, 2);
        let preload = number(58, 2);

        let wave_size = if bit(properties, 10) { 32 } else { 64 };
        if wave_size != kernel.wave_size {
            return Err(format!("has waves of {wave_size}, but the metadata of {}", kernel.wave_size));
        }
        if wave_size == 32 && !processor.generation().is_rdna() {
            return Err(format!("has waves of 32, which {} lacks", processor.name));
        }
        if processor.has(Features::OWN_SCRATCH) && (bit(properties, 0) || bit(properties, 5)) {
            return Err("asks for registers to set up scratch, which this processor sets up itself".into());
        }
        let is_gfx1250 = processor.isa == Isa::Gfx1250;
        if is_gfx1250 && wave_size == 64 {
            return Err(format!("has waves of 64, which {} lacks", processor.name));
        }
        let prologue = if field(preload, 0, 7) > 0 && !is_gfx1250 { PRELOAD_PROLOGUE } else { 0 };
        let flag = |position, flag| if bit(rsrc1, position) { flag } else { 0 };
        let flags = match processor.generation() {
            Generation::Gfx12 => Mode::DX10_CLAMP,
            _ => flag(21, Mode::DX10_CLAMP) | flag(23, Mode::IEEE),
        };
        let flags = flags | flag(26, Mode::FP16_OVFL);
        let descriptor = Descriptor {
            offset,
            entry: offset.wrapping_add(number(16, 8)).wrapping_add(prologue),
            lds_size: number(0, 4) as u32,
            scratch_size: number(4, 4) as u32,
            has_scratch: bit(rsrc2, 0),
            has_dynamic_stack: bit(properties, 11),
            budget: budget(target, rsrc1, rsrc3, properties)?,
            mode: Mode(field(rsrc1, 12, 8) as u32 | flags),
            user_values: user_values(properties, preload),
            user_scalars: field(rsrc2, 1, if is_gfx1250 { 6 } else { 5 }) as u16,
            named_barriers: if is_gfx1250 { 4 * field(rsrc3, 14, 3) as usize } else { 0 },
            has_block_id: [7, 8, 9].map(|position| bit(rsrc2, position)),
            system_values: system_values(target, rsrc2),
            thread_id_axes: field(rsrc2, 11, 2).min(2) as usize + 1,
        };
        descriptor.validate(target, kernel)?;
        Ok(descriptor)
    }

    fn validate(&self, Target { processor, wave_size, .. }: Target, kernel: &Kernel) -> Result<(), String> {
        let asked: u16 = self.user_values.iter().map(|value| value.registers()).sum();
        let initialized = self.user_scalars + self.system_values.len() as u16;
        Err(if !self.entry.is_multiple_of(ENTRY_ALIGNMENT) {
            format!("has its entry at {:#x}, which is not a multiple of {ENTRY_ALIGNMENT}", self.entry)
        } else if asked > self.user_scalars {
            format!("asks for {asked} user SGPRs, but counts {}", self.user_scalars)
        } else if initialized < 16 && wave_size == 32 && processor.has(Features::INITIALIZES_16_SCALARS) {
            format!(
                "initializes {initialized} SGPRs, but an erratum of {} needs 16: pad the user SGPRs",
                processor.name
            )
        } else if (self.lds_size, self.scratch_size) != (kernel.lds_size, kernel.scratch_size) {
            "disagrees with the metadata on the size of LDS or scratch".into()
        } else {
            return Ok(());
        })
    }
}

fn user_values(properties: u64, preload: u64) -> Vec<UserValue> {
    use UserValue::*;
    let optional = [
        (0, ScratchBuffer),
        (0, ScratchLayout),
        (1, DispatchPointer),
        (2, QueuePointer),
        (3, KernargPointer),
        (4, DispatchId),
        (5, ScratchBase),
        (6, ScratchSize),
    ];
    let enabled = optional.into_iter().filter(|&(position, _)| bit(properties, position)).map(|(_, value)| value);
    enabled.chain((0..field(preload, 0, 7)).map(|index| Preloaded(field(preload, 7, 9) + index))).collect()
}

fn system_values(Target { processor, .. }: Target, rsrc2: u64) -> Vec<SystemValue> {
    use SystemValue::*;
    let optional = [(7, BlockId(0)), (8, BlockId(1)), (9, BlockId(2)), (10, BlockInfo), (0, ScratchOffset)];
    let enabled = optional.into_iter().filter(|&(position, _)| bit(rsrc2, position)).map(|(_, value)| value);
    let is_elsewhere = |value: &SystemValue| match value {
        BlockId(_) => processor.has(Features::IDS_IN_TEMPORARIES),
        BlockInfo => false,
        ScratchOffset => processor.has(Features::OWN_SCRATCH),
    };
    enabled.filter(|value| !is_elsewhere(value)).collect()
}

fn budget(target: Target, rsrc1: u64, rsrc3: u64, properties: u64) -> Result<Budget, String> {
    let processor = target.processor;
    let granules = |word, low, width| field(word, low, width) as u16 + 1;
    let total = granules(rsrc1, 0, 6) * processor.vector_granule * 2 / target.mask_registers();
    let vectors = if processor.has(Features::ACCUMULATORS) { granules(rsrc3, 0, 6) * 4 } else { total };
    if processor.has(Features::FIXED_SCALARS) && granules(rsrc1, 6, 4) * 8 != 96 {
        return Err(format!("does not declare 96 SGPRs, as an erratum of {} needs", processor.name));
    }
    if vectors > total || vectors > processor.isa.vectors() {
        return Err(format!("has {vectors} ordinary VGPRs out of {total}"));
    }
    // On gfx9 the last registers are `flat_scratch`, the mask for replays and `vcc`. On RDNA a wave has them all.
    let has_flat_scratch = processor.has(Features::OWN_SCRATCH) || bit(properties, 5);
    let reserved = if has_flat_scratch { 6 } else { 4 * u16::from(target.may_replay) };
    let scalars = (!processor.generation().is_rdna()).then(|| granules(rsrc1, 6, 4) * 8 - reserved);
    Ok(Budget {
        scalars: scalars.unwrap_or(u16::MAX).min(processor.scalars),
        vectors,
        accumulators: if processor.has(Features::SEPARATE_ACCUMULATORS) { vectors } else { (total - vectors).min(256) },
    })
}
