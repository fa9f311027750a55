//! The memory formats, whose fields move from one generation to the next. RDNA4's vector accesses take three dwords.

use super::Encoder;
use crate::isa::forms::cache::{DLC, GLC, HINT, NON_VOLATILE, NT, SC0, SC1, SCALED, SLC, scope};
use crate::isa::forms::constant_of;
use crate::isa::image::Image;
use crate::isa::{Buffer, Dword, Form, Kind, Segment, Traits};
use crate::processor::Generation::*;

/// The scalar address of a `Flat` instruction that has none, before there was a null register.
const NO_ADDRESS: u32 = 0x7F;

impl Encoder<'_> {
    /// Each cache bit that is set, at its position.
    fn cached<const N: usize>(&self, positions: [(u8, u32); N]) -> u32 {
        positions.iter().map(|&(bit, position)| u32::from(self.mods.cache & bit != 0) << position).sum()
    }

    /// RDNA4's scope and hint, as they lie in the second dword.
    fn policy(&self) -> u32 {
        u32::from(self.mods.cache & HINT) << 20 | u32::from(scope(self.mods.cache)) << 18
    }

    /// The one field for the data and the result.
    fn data(&self) -> u32 {
        self.result(0) | self.operand(1)
    }

    /// CDNA's ACC bit.
    fn data_acc(&self) -> u32 {
        self.acc(self.inst.result(0)) | self.acc(self.inst.operand(1))
    }

    pub(super) fn scalar_memory(&self, number: u32) -> [u32; 2] {
        let prefix = if self.rdna { 0xF400_0000 } else { 0xC000_0000 };
        let (operation, offset_bits) = match self.generation {
            Rdna4 | Cdna5 => {
                let policy = (self.mods.cache & HINT) << 2 | scope(self.mods.cache);
                (number << 13 | u32::from(policy) << 21 | self.cached([(NON_VOLATILE, 20)]), 24)
            }
            Rdna3 => (number << 18 | self.cached([(GLC, 14), (DLC, 13)]), 21),
            _ => (number << 18 | self.cached([(GLC, 16), (DLC, 14)]), 21),
        };
        let data = constant_of(self.inst.operand(2)).map_or(self.result(0) | self.operand(2), |number| number as u32);
        let first = prefix | operation | data << 6 | self.operand(0) >> 1;
        let offset = self.mods.offset as u32 & !(!0 << offset_bits) | self.cached([(SCALED, 24)]);
        let register = self.register(self.inst.operand(1));
        match (self.rdna, register) {
            _ if self.inst.op.has(Traits::ORDERED) => [first, 0],
            (true, _) => [first, register.unwrap_or(self.null()) << 25 | offset],
            (false, Some(register)) if offset == 0 => [first, register],
            (false, Some(register)) => [first | 0x2_4000, register << 25 | offset],
            (false, None) => [first | 0x2_0000, offset],
        }
    }

    pub(super) fn shared_memory(&self, mut number: u32) -> [u32; 2] {
        if self.inst.op.has(Traits::STORES)
            && !self.inst.result(0).is_empty()
            && self.inst.op.name(self.generation).contains('*')
        {
            number += 32;
        }
        let offsets = match self.mods.form {
            Form::TwoOffsets(offsets) => u16::from_le_bytes(offsets),
            _ => self.mods.offset as u16,
        };
        let is_global = u32::from(self.inst.op.has(Traits::GLOBAL_SYNC) || self.mods.form == Form::Gds);
        [
            0xD800_0000
                | (self.data_acc() | self.acc(self.inst.operand(0))) << 25
                | (number << 1 | is_global) << if self.rdna { 17 } else { 16 }
                | u32::from(offsets),
            self.result(0) << 24 | self.operand(2) << 16 | self.operand(1) << 8 | self.operand(0),
        ]
    }

    pub(super) fn flat(&mut self, number: u32) -> [u32; 2] {
        let segment = self.inst.encoded_segment(self.generation).unwrap_or(Segment::Flat);
        let seg = segment as u32;
        let offset = self.mods.offset as u32;
        let is_scratch = segment == Segment::Scratch;
        let adds_vector = u32::from(is_scratch && !self.inst.operand(0).is_empty());
        let scalar = self.register(self.inst.operand(2)).unwrap_or(match self.generation {
            Gcn3 | Vega | Cdna2 | Cdna3 if segment == Segment::Flat => 0,
            Gcn3 | Vega | Cdna2 | Cdna3 => NO_ADDRESS,
            Rdna2 if is_scratch && adds_vector == 0 => NO_ADDRESS,
            _ => self.null(),
        });
        let first = 0xDC00_0000 | number << 18;
        let second = self.result(0) << 24 | scalar << 16 | self.operand(1) << 8 | self.operand(0);
        match self.generation {
            Gcn3 | Vega | Cdna2 | Cdna3 => {
                // CDNA3 gave the `LDS` bit to scratch addresses.
                let to_lds = u32::from(self.inst.op.has(Traits::TO_SHARED));
                let mode = seg << 14 | if self.generation == Cdna3 { adds_vector } else { to_lds } << 13;
                [
                    first | self.cached([(SC0, 16), (NT, 17), (SC1, 25)]) | mode | offset & 0x1FFF,
                    second | self.data_acc() << 23,
                ]
            }
            Rdna2 => [first | self.cached([(DLC, 12), (GLC, 16), (SLC, 17)]) | seg << 14 | offset & 0xFFF, second],
            Rdna3 => [
                first | seg << 16 | self.cached([(DLC, 13), (GLC, 14), (SLC, 15)]) | offset & 0x1FFF,
                second | adds_vector << 23,
            ],
            Rdna4 | Cdna5 => {
                let data = self.operand(1) << if self.inst.op.is_async_load() { 0 } else { 23 };
                self.literal = Some(offset << 8 | self.operand(0));
                [
                    0xEC00_0000 | seg << 24 | number << 14 | self.cached([(NON_VOLATILE, 7)]) | scalar,
                    data | self.policy() | self.cached([(SCALED, 16)]) | adds_vector << 17 | self.result(0),
                ]
            }
        }
    }

    pub(super) fn buffer(&mut self, number: u32) -> [u32; 2] {
        let Buffer { idxen, offen, format } = self.mods.buffer();
        let parts = u32::from(idxen) << 1 | u32::from(offen);
        let offset = self.mods.offset as u32;
        let scalar = match self.inst.operand(3) {
            [] => 0,
            dwords => self.source(Kind::Bits32, dwords),
        };
        let is_typed = self.inst.op.has(Traits::TYPED);
        let format = u32::from(format);
        let first = 0xE000_0000 | number << 18 | self.cached([(GLC, 14)]) | offset;
        let second = scalar << 24 | self.operand(2) >> 2 << 16 | self.data() << 8 | self.operand(0);
        let typed = 0xE800_0000 | format << 19 | self.cached([(GLC, 14)]) | offset;
        match self.generation {
            Gcn3 | Vega | Cdna2 | Cdna3 if is_typed => [
                typed | number << 15 | parts << 12,
                second | self.data_acc() << 23 | self.cached([(SC1, 21), (NT, 22)]),
            ],
            Rdna2 if is_typed => [
                typed | (number & 7) << 16 | parts << 12 | self.cached([(DLC, 15)]),
                second | number >> 3 << 21 | self.cached([(SLC, 22)]),
            ],
            Rdna3 if is_typed => [typed | number << 15 | self.cached([(SLC, 12), (DLC, 13)]), second | parts << 22],
            Gcn3 | Vega | Cdna2 | Cdna3 => [
                first
                    | u32::from(self.inst.op.has(Traits::TO_SHARED)) << 16
                    | parts << 12
                    | self.cached([(SC1, 15), (NT, 17)]),
                second | self.data_acc() << 23,
            ],
            Rdna2 => [first | parts << 12 | self.cached([(DLC, 15)]), second | self.cached([(SLC, 22)])],
            Rdna3 => [first | self.cached([(SLC, 12), (DLC, 13)]), second | parts << 22],
            Rdna4 | Cdna5 => {
                self.literal = Some(offset << 8 | self.operand(0));
                [
                    0xC400_0000 | number << 14 | self.cached([(NON_VOLATILE, 7)]) | scalar,
                    parts << 30
                        | if is_typed { format } else { 1 } << 23
                        | self.policy()
                        | self.operand(2) << 9
                        | self.data(),
                ]
            }
        }
    }

    pub(super) fn tensor(&mut self, number: u32) -> [u32; 2] {
        let part = |index: usize| self.register(self.inst.operand(index)).unwrap_or(self.null()) << (8 * index);
        self.literal = Some((0..4).map(part).sum());
        [0xD040_0001 | number << 14 | self.cached([(NON_VOLATILE, 7)]), self.null() << 24 | self.policy()]
    }

    pub(super) fn image(&mut self, number: u32) -> [u32; 2] {
        let Image { dimension, dmask, unorm, a16, d16 } = self.mods.image();
        let [unorm, a16, d16] = [unorm, a16, d16].map(u32::from);
        let dmask = u32::from(dmask);
        let dim = dimension as u32;
        let first = 0xF000_0000 | number << 18 | dmask << 8;
        let second = self.operand(2) >> 2 << 16 | self.data() << 8 | self.operand(0);
        let sampler = self.operand(3);
        match self.generation {
            Rdna4 | Cdna5 => {
                let coordinates = self.inst.operand(0).iter().zip((0..32).step_by(8));
                self.literal =
                    Some(coordinates.map(|(&dword, shift): (&Dword, u32)| self.field(&[dword]) << shift).sum());
                let prefix = if self.inst.op.has(Traits::SAMPLES) { 0xE400_0000 | unorm << 13 } else { 0xD000_0000 };
                [
                    prefix | dmask << 22 | number << 14 | a16 << 6 | d16 << 5 | dim,
                    sampler << 23 | self.policy() | self.operand(2) << 9 | self.data(),
                ]
            }
            Rdna3 => {
                let bits = d16 << 17 | a16 << 16 | self.cached([(SLC, 12), (DLC, 13), (GLC, 14)]);
                [first | bits | unorm << 7 | dim << 2, second | sampler >> 2 << 26]
            }
            _ => {
                // The opcode's eighth bit is apart from the others.
                let first = first & !(1 << 25) | number >> 7;
                let first = first | self.cached([(DLC, 7), (GLC, 13), (SLC, 25)]) | self.data_acc() << 16 | unorm << 12;
                let second = second | d16 << 31 | sampler >> 2 << 21;
                match self.rdna {
                    true => [first | dim << 3, second | a16 << 30],
                    false => [first | a16 << 15 | u32::from(dimension.is_layered()) << 14, second],
                }
            }
        }
    }
}
