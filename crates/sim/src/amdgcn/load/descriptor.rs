//! The kernel descriptor: the 64 bytes from which the command processor starts a wave.
//!
//! The layout is that of "Kernel Descriptor" in LLVM's "User Guide for AMDGPU Backend".

use super::{CodeObject, Kernel};
use crate::amdgcn::processor::{Features, Processor};
use crate::amdgcn::registers::{Budget, Mode};
use crate::bits::{bit, field, read_le};

const SIZE: usize = 64;
const ENTRY_ALIGNMENT: u64 = 256;
/// Firmware that preloads arguments skips a prologue of this size, which loads them where firmware does not.
const PRELOAD_PROLOGUE: u64 = 256;

/// What a kernel can ask to find in its first scalar registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserValue {
    DispatchPointer,
    QueuePointer,
    KernargPointer,
    DispatchId,
    ScratchSize,
    /// The dword of the arguments with this index.
    Preloaded(u64),
}

impl UserValue {
    pub fn registers(self) -> u16 {
        if matches!(self, Self::ScratchSize | Self::Preloaded(_)) { 1 } else { 2 }
    }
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
    /// Where the block's ids start, after the user values and any padding.
    pub user_scalars: u16,
    pub has_block_id: [bool; 3],
    pub has_block_info: bool,
    /// How many of x, y and z the thread's id has.
    pub thread_id_axes: usize,
}

impl Descriptor {
    /// Reads a kernel's descriptor, and checks it against the processor and the metadata.
    pub fn read(object: &CodeObject, kernel: &Kernel) -> Result<Descriptor, String> {
        let processor = object.target.processor;
        let symbol = object.image.exported(&kernel.symbol).ok_or("is not among the dynamic symbols")?;
        let offset = symbol.extent.start;
        let bytes = object.image.get(offset, SIZE).filter(|_| offset.is_multiple_of(SIZE as u64));
        let bytes = bytes.ok_or("is not 64 aligned bytes of a segment")?;
        let number = |start: usize, size: usize| read_le(&bytes[start..start + size]);
        let [rsrc3, rsrc1, rsrc2] = [44, 48, 52].map(|start| number(start, 4));
        let (properties, preload) = (number(56, 2), number(58, 2));

        let wave_size = if bit(properties, 10) { 32 } else { 64 };
        if wave_size != processor.wave_size || wave_size != kernel.wave_size {
            let (name, simulated, stated) = (processor.name, processor.wave_size, kernel.wave_size);
            return Err(format!(
                "has waves of {wave_size}, the metadata of {stated}, and the simulator's {name} of {simulated}"
            ));
        }
        if bit(properties, 0) || bit(properties, 5) {
            return Err("asks for registers to set up scratch, which this processor sets up itself".into());
        }
        if bit(rsrc1, 26) {
            return Err("asks for FP16_OVFL, which the simulator lacks".into());
        }
        let prologue = if field(preload, 0, 7) > 0 { PRELOAD_PROLOGUE } else { 0 };
        let flag = |position, flag| if bit(rsrc1, position) { flag } else { 0 };
        let descriptor = Descriptor {
            offset,
            entry: offset.wrapping_add(number(16, 8)).wrapping_add(prologue),
            lds_size: number(0, 4) as u32,
            scratch_size: number(4, 4) as u32,
            has_scratch: bit(rsrc2, 0),
            has_dynamic_stack: bit(properties, 11),
            budget: budget(processor, rsrc1, rsrc3)?,
            mode: Mode(field(rsrc1, 12, 8) as u32 | flag(21, Mode::DX10_CLAMP) | flag(23, Mode::IEEE)),
            user_values: user_values(properties, preload),
            user_scalars: field(rsrc2, 1, 5) as u16,
            has_block_id: [7, 8, 9].map(|position| bit(rsrc2, position)),
            has_block_info: bit(rsrc2, 10),
            thread_id_axes: field(rsrc2, 11, 2) as usize + 1,
        };
        descriptor.validate(processor, kernel)?;
        Ok(descriptor)
    }

    fn validate(&self, processor: &Processor, kernel: &Kernel) -> Result<(), String> {
        let asked: u16 = self.user_values.iter().map(|value| value.registers()).sum();
        let system = self.has_block_id.into_iter().chain([self.has_block_info]).map(u16::from);
        let initialized = self.user_scalars + system.sum::<u16>();
        Err(if !self.entry.is_multiple_of(ENTRY_ALIGNMENT) {
            format!("has its entry at {:#x}, which is not a multiple of {ENTRY_ALIGNMENT}", self.entry)
        } else if asked > self.user_scalars {
            format!("asks for {asked} user SGPRs, but counts {}", self.user_scalars)
        } else if initialized < 16 && processor.has(Features::INITIALIZES_16_SCALARS) {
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
    let optional = [(1, DispatchPointer), (2, QueuePointer), (3, KernargPointer), (4, DispatchId), (6, ScratchSize)];
    let enabled = optional.into_iter().filter(|&(position, _)| bit(properties, position)).map(|(_, value)| value);
    enabled.chain((0..field(preload, 0, 7)).map(|index| Preloaded(field(preload, 7, 9) + index))).collect()
}

fn budget(processor: &Processor, rsrc1: u64, rsrc3: u64) -> Result<Budget, String> {
    let granules = |word, low, width| field(word, low, width) as u16 + 1;
    let total = granules(rsrc1, 0, 6) * processor.vector_granule;
    let vectors = if processor.has(Features::ACCUMULATORS) { granules(rsrc3, 0, 6) * 4 } else { total };
    if vectors > total || vectors > 256 {
        return Err(format!("has {vectors} ordinary VGPRs out of {total}"));
    }
    let scalars = processor.reserved_scalars.map(|reserved| granules(rsrc1, 6, 4) * 8 - reserved);
    Ok(Budget {
        scalars: scalars.unwrap_or(u16::MAX).min(processor.scalars),
        vectors,
        accumulators: (total - vectors).min(256),
    })
}
