//! The operands of memory instructions, which each format writes in an order of its own.

use smallvec::{SmallVec, smallvec};
use warpsmith_ir::{Result, ensure, error};

use super::{Group, Parser, modifiers};
use crate::isa::forms::{TENSOR_PARTS, cache};
use crate::isa::{Dword, Form, Format, Inst, Kind, Opcode, Physical, Segment, Traits};
use crate::processor::{Features, Generation};

/// Of the constant in a scalar prefetch, which has the place of the data.
const SMALL_CONSTANTS: std::ops::Range<i64> = 0..128;

impl Parser<'_> {
    pub(super) fn access(&mut self, mnemonic: &str) -> Result<Inst> {
        let op = self.op;
        let gives_number = mnemonic.ends_with("time") || op == Opcode::SGetWaveidInWorkgroup;
        match op.format() {
            Format::Ds => self.shared_memory(mnemonic),
            Format::Tensor => self.tensor(),
            _ if op.has(Traits::ORDERED) => {
                let result = self.registers(if gives_number { op.data_dwords(self.subtarget) } else { 0 })?;
                Ok(self.instruction(&[result], &[]))
            }
            Format::Smem if op.takes_length() => self.scalar_prefetch(),
            Format::Smem => self.scalar_memory(),
            Format::Flat => self.flat(),
            Format::Buffer => self.buffer(),
            _ => self.image(),
        }
    }

    fn small_constant(&mut self) -> Result<Group> {
        Ok(smallvec![Dword::Constant(self.number_in(SMALL_CONSTANTS)? as u32)])
    }

    fn returns_old_value(&self) -> bool {
        self.op.is_atomic() && self.mods.cache & cache::RETURN != 0
    }

    fn scalar_prefetch(&mut self) -> Result<Inst> {
        let base = self.registers(self.op.base_dwords())?;
        self.mods.offset = self.number_in(modifiers::scalar_offsets(self.subtarget))? as i32;
        let operands = [base, self.registers(1)?, self.small_constant()?];
        Ok(self.instruction(&[Group::new()], &operands))
    }

    fn scalar_memory(&mut self) -> Result<Inst> {
        let op = self.op;
        let data = match op.has(Traits::PREFETCHES) {
            true => self.small_constant()?,
            false => self.registers(op.data_dwords(self.subtarget).max(op.stored_dwords(self.subtarget)))?,
        };
        let base = self.registers(op.base_dwords())?;
        let mut register = Group::new();
        match self.operands.as_slice().first() {
            None => {}
            Some(text) if self.mods.offset == 0 && self.integer(text).is_some() => {
                self.mods.offset = self.number_in(modifiers::scalar_offsets(self.subtarget))? as i32;
            }
            Some(_) => register = self.registers(1)?,
        }
        let has_both = !register.is_empty() && self.mods.offset != 0;
        ensure!(!has_both || self.subtarget.has(Features::TWO_SCALAR_OFFSETS), "it cannot have two offsets");
        if !op.has(Traits::STORES | Traits::PREFETCHES) {
            return Ok(self.instruction(&[data], &[base, register]));
        }
        // An update that gives a result has it in the registers of its data.
        let result = if self.returns_old_value() { data.clone() } else { Group::new() };
        Ok(self.instruction(&[result], &[base, register, data]))
    }

    fn shared_memory(&mut self, mnemonic: &str) -> Result<Inst> {
        let [result, address, data, more] = self.op.lds_dwords(mnemonic.contains("_rtn_"), self.subtarget);
        let result = self.registers(result)?;
        let operands = [self.registers(address)?, self.registers(data)?, self.registers(more)?];
        Ok(self.instruction(&[result], &operands))
    }

    /// The dwords of the result and of the data of a vector access.
    fn sizes(&self) -> [usize; 2] {
        let op = self.op;
        let is_load = !op.has(Traits::STORES | Traits::TO_SHARED | Traits::PREFETCHES);
        let result = if is_load || self.returns_old_value() { op.data_dwords(self.subtarget) } else { 0 };
        if op.has(Traits::ASYNC) { [0, 1] } else { [result, op.stored_dwords(self.subtarget)] }
    }

    fn flat(&mut self) -> Result<Inst> {
        let op = self.op;
        let generation = self.subtarget.generation();
        let [result, data] = self.sizes();
        let segment = self.mods.segment().unwrap_or(Segment::Flat);
        let result = self.registers(result)?;
        let in_lds = self.registers(op.is_async_load().into())?;
        let vector = if op.has(Traits::ADDS_LANE) { Group::new() } else { self.address()? };
        let data = if op.is_async_load() { in_lds } else { self.registers(data)? };
        let has_scalar = segment != Segment::Flat || generation == Generation::Cdna5 && self.operands.len() > 0;
        let mut scalar = if has_scalar { self.address()? } else { Group::new() };
        scalar.retain(|dword| *dword != Physical::NULL.into() || vector.is_empty() && segment == Segment::Scratch);
        let is_whole = match (segment, vector.len(), scalar.len()) {
            (_, _, scalar) if op.has(Traits::ADDS_LANE) => segment == Segment::Global && matches!(scalar, 0 | 2),
            (Segment::Scratch, _, _) if op.is_atomic() => false,
            (Segment::Scratch, 0, 0) => self.subtarget.has(Features::BARE_SCRATCH_OFFSETS),
            (Segment::Scratch, 1, 1) => self.subtarget.has(Features::ARCHITECTED_SCRATCH),
            (Segment::Scratch, vector, scalar) => vector + scalar == 1,
            (_, vector, scalar) => matches!((vector, scalar), (2, 0) | (1, 2)),
        };
        ensure!(is_whole, "its address has too many registers, or too few");
        Ok(self.instruction(&[result], &[vector, data, scalar]))
    }

    fn scalar_offset(&mut self) -> Result<Group> {
        match self.operands.as_slice().first() {
            _ if !self.subtarget.has(Features::RESTRICTED_SOFFSET) => self.source(Kind::Bits32, 0),
            Some(text) if self.integer(text) == Some(0) => self.next().map(|_| smallvec![Physical::NULL.into()]),
            _ => self.registers(1),
        }
    }

    fn buffer(&mut self) -> Result<Inst> {
        let [result, data] = self.sizes();
        let registers = self.registers(result.max(data))?;
        let address = if self.op == Opcode::BufferStoreLdsDword { Group::new() } else { self.address()? };
        ensure!(address.len() == self.mods.buffer().address_vgprs(), "its address does not match `idxen` and `offen`");
        let mut operands: SmallVec<[Group; 5]> =
            smallvec![address, Group::new(), self.registers(4)?, self.scalar_offset()?];
        match (result, data) {
            (_, 0) => {}
            (0, _) => operands[1] = registers.clone(),
            _ => operands.push(registers.clone()),
        }
        Ok(self.instruction(&[if result == 0 { Group::new() } else { registers }], &operands))
    }

    fn tensor(&mut self) -> Result<Inst> {
        let count = if self.operands.len() > 2 { 4 } else { 2 };
        let parts: Result<Vec<Group>> = TENSOR_PARTS[..count].iter().map(|&dwords| self.registers(dwords)).collect();
        Ok(self.instruction(&[Group::new()], &parts?))
    }

    /// The coordinates are taken as they are written, in any registers.
    fn image(&mut self) -> Result<Inst> {
        /// An offset, a bias, a depth, six gradients, three coordinates, and what GFX9's tuples are padded to.
        const MOST_COORDINATES: usize = 16;
        let op = self.op;
        let Form::Image(image) = self.mods.form else { unreachable!("an image instruction has this form") };
        // LLVM's `ImageStoreD16Bug` and `ImageGather4D16Bug`.
        let miscounts = self.subtarget.has(Features::D16_FORMATS) && !self.subtarget.has(Features::PACKED_D16)
            || op.gathers(self.subtarget.generation()) && self.subtarget.has(Features::GATHER_D16_MISCOUNTS);
        ensure!(!image.d16 || !miscounts, "`d16` is not supported there, because of an erratum");
        let texel = self.registers(image.data_dwords(op, self.subtarget))?;
        let text = self.next()?;
        let coordinates = self.list(text).filter(|dwords| dwords.len() <= MOST_COORDINATES);
        let coordinates = coordinates.ok_or_else(|| error!("`{text}` is no address"))?;
        let data = if op.has(Traits::STORES) { texel.clone() } else { Group::new() };
        let result = if data.is_empty() || self.returns_old_value() { texel } else { Group::new() };
        let operands = [coordinates, data, self.registers(8)?, self.registers(op.sampler_dwords())?];
        Ok(self.instruction(&[result], &operands))
    }
}
