//! The sizes of memory instructions' operands, most of which their names tell.
//!
//! A memory instruction has at most one result, and these groups of operands, of which those unused are empty:
//!
//! | Format | Operands |
//! |---|---|
//! | `Smem` | base, offset, data or a prefetch's constant |
//! | `Ds` | address, data, more data |
//! | `Flat` | vector address, data, scalar address |
//! | `Buffer` | index and offset, data, resource, scalar offset |
//! | `Image` | coordinates, data, resource, sampler |
//! | `Tensor` | the two or four parts of a descriptor |
//!
//! The data of an asynchronous copy is its address in LDS.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::{Format, Opcode, Traits};
use crate::processor::{Features, Subtarget};

impl Opcode {
    /// The dwords of one datum of a memory instruction, which its newest name tells.
    pub fn data_dwords(self, subtarget: Subtarget) -> usize {
        let name = self.newest_name();
        let last = name.trim_end_matches("_d16_hi").rsplit('_').next().unwrap_or_default();
        match last.trim_start_matches(['*', 'b', 'f', 'i', 'u']).parse::<usize>() {
            _ if self.has(Traits::NO_DATA) => 0,
            _ if name.contains("_b64_tr_") || name.ends_with("time") || name.ends_with("x2") => 2,
            _ if name.contains("_b96_tr_") => 3,
            _ if last == "dwordx4" => 4,
            _ if last == "block" => 32,
            _ if self.has_16_bit_format() && subtarget.has(Features::D16_FORMATS) => last.len().div_ceil(2),
            _ if name.contains("_format_") => last.len(),
            Ok(bits) if self.names().any(|name| name.contains("_tr_")) => bits / subtarget.lanes as usize,
            bits => bits.unwrap_or(32).div_ceil(32),
        }
    }

    /// Those of all its data: a compare-and-swap has two in one tuple.
    pub fn stored_dwords(self, subtarget: Subtarget) -> usize {
        match self.has(Traits::STORES) && !self.has(Traits::TO_SHARED) {
            true => self.data_dwords(subtarget) << usize::from(self.newest_name().contains("cmpswap")),
            false => 0,
        }
    }

    pub fn has_16_bit_format(self) -> bool {
        self.newest_name().contains("_d16_format_")
    }

    /// The VGPRs of the result, the address and the two data of an LDS instruction, in the form that `returns` or the other.
    pub fn lds_dwords(self, returns: bool, subtarget: Subtarget) -> [usize; 4] {
        if self.has(Traits::ORDERED) {
            return [self.result_kinds().len(), self.operand_kinds().len(), 0, 0];
        }
        let name = self.newest_name();
        let dwords = self.data_dwords(subtarget);
        let stores = self.has(Traits::STORES);
        let has_two = self.has(Traits::TWO_ADDRESSES);
        let has_second_datum = stores && has_two || ["_cmpst", "_mskor_", "_wrap_"].iter().any(|it| name.contains(it));
        [
            if returns || !stores { dwords << usize::from(has_two) } else { 0 },
            usize::from(!self.has(Traits::ADDS_LANE)),
            if stores || name.contains("permute") { dwords } else { 0 },
            if has_second_datum { dwords } else { 0 },
        ]
    }

    /// Whether it copies from global memory to LDS without waiting, and names the address in LDS where a result would be.
    pub fn is_async_load(self) -> bool {
        self.has(Traits::ASYNC) && !self.has(Traits::STORES)
    }

    /// The SGPRs of a scalar access's base: an address, a descriptor, or none where it is the program counter.
    pub fn base_dwords(self) -> usize {
        match self.newest_name() {
            name if name.contains("_buffer") => 4,
            name if name.ends_with("_pc_rel") => 0,
            _ => 2,
        }
    }

    /// Whether it is a scalar prefetch, which has both a constant and a register for its length.
    pub fn takes_length(self) -> bool {
        self.format() == Format::Smem && self.newest_name().contains("_prefetch_")
    }

    pub fn is_atomic(self) -> bool {
        self.has(Traits::STORES) && !self.names().any(|name| name.split('_').any(|part| part == "store"))
    }

    /// The `Buffer` instruction that does what this `Flat` one does.
    pub fn through_buffer(self) -> Option<Self> {
        static BUFFER_FORMS: LazyLock<FxHashMap<Opcode, Opcode>> = LazyLock::new(|| {
            let of_format = |format| {
                Opcode::ALL.iter().copied().filter(move |op| op.format() == format && !op.has(Traits::NEVER_RETURNS))
            };
            let twin = |flat: Opcode| {
                of_format(Format::Buffer)
                    .find(|&op| op.newest_name().strip_prefix("buffer_") == Some(flat.newest_name()))
            };
            of_format(Format::Flat).filter_map(|flat| Some((flat, twin(flat)?))).collect()
        });
        BUFFER_FORMS.get(&self).copied()
    }
}
