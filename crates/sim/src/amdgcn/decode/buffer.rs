//! The buffer instructions, whose addresses are relative to a resource in four SGPRs.

use smallvec::smallvec;

use super::{Decoded, Decoder, Named, illegal, lacks};
use crate::amdgcn::instruction::{BufferAddress, Control, Counter, Delivery, Kind, Segment, Transfer};
use crate::amdgcn::isa::Isa::*;
use crate::amdgcn::isa::memory::Action;
use crate::amdgcn::isa::{Generation, Key, NO, Type, key, only, since, until};
use crate::amdgcn::processor::Features;
use crate::bits::sign_extend;

/// The buffer instructions that need no resource.
const CACHE_CONTROLS: &[(Key, Control)] = &[
    (key("buffer_wbl2", [since(Gfx90a, 40), NO, NO, NO]), Control::Cache(Counter::Load)),
    (key("buffer_inv", [since(Gfx942, 41), NO, NO, NO]), Control::Idle(1)),
    (key("buffer_invl2", [only(Gfx90a, 41), NO, NO, NO]), Control::Idle(1)),
    (key("buffer_wbinvl1", [until(Gfx90a, 62), NO, NO, NO]), Control::Idle(1)),
    (key("buffer_wbinvl1_vol", [until(Gfx90a, 63), NO, NO, NO]), Control::Idle(1)),
    (key("buffer_gl0_inv", [NO, 113, 43, NO]), Control::Idle(1)),
    (key("buffer_gl1_inv", [NO, 114, 44, NO]), Control::Idle(1)),
];

impl Decoder<'_> {
    pub(super) fn buffer(&mut self) -> Decoded<Named> {
        let is_gfx12 = self.generation == Generation::Gfx12;
        let number = self.moved([(18, 7), (18, 8), (18, 8), (14, 8)]);
        if let Some((name, control)) = self.look_up(CACHE_CONTROLS, number) {
            return Ok((name, Kind::Control(control)));
        }
        let (name, action) = self.find_transfer("buffer", number)?;
        let has_accumulators = self.target.processor.has(Features::ACCUMULATORS);
        if self.isa == Gfx942 && name.ends_with("bf16") {
            return illegal(format_args!("this processor has no `{name}`"));
        }
        let delivery = self.delivery(action, self.generation <= Generation::Gfx10 && self.bit(16))?;
        if !has_accumulators && self.bit(self.pick([55, 55, 53, 22])) {
            return lacks("the status of a buffer load (`tfe`)");
        }
        let Some(resource) = self.scalars(if is_gfx12 { self.field(41, 7) } else { 4 * self.field(48, 5) }, 4)? else {
            return illegal("a buffer's resource is the null register");
        };
        let [has_offset, has_index] = [0, 1].map(|next| self.bit(self.pick([12, 12, 54, 62]) + next));
        let displacement = self.operand(self.moved([(56, 8), (56, 8), (56, 8), (0, 7)]), Type::U32)?;
        let address = self.banks.source(0, self.field(self.pick([32, 32, 32, 64]), 8));
        let address_registers = u16::from(has_offset) + u16::from(has_index);

        // What comes back overwrites the data.
        let count = action.registers();
        let operands = action.operands();
        let first = if delivery == Delivery::Lds { 0 } else { self.field(self.pick([40, 40, 40, 32]), 8) };
        let data = self.vectors(
            self.banks.destination(first),
            count * operands.max(1) as u16,
            has_accumulators && self.bit(55),
        )?;
        let returns = match action {
            Action::Atomic { .. } => self.bit(self.pick([14, 14, 14, 52])),
            _ => operands == 0 && delivery != Delivery::Lds,
        };
        let transfer = Transfer {
            segment: Segment::Buffer(BufferAddress { has_index, has_offset, displacement }),
            action,
            vector_address: (address_registers > 0)
                .then(|| self.vectors(address, address_registers, false))
                .transpose()?,
            scalar_address: Some(resource),
            stride: None,
            offsets: smallvec![if is_gfx12 { sign_extend(self.field(72, 24), 24) } else { self.field(0, 12) as i64 }],
            data: (0..operands).map(|index| data.part(index, count)).collect(),
            destination: returns.then(|| data.part(0, count)),
            delivery,
            is_coherent: self.is_coherent(self.pick([14, 14, 14, 50]), 15),
        };
        if transfer.offsets[0] < 0 {
            return illegal("the offset of a buffer access is negative");
        }
        Ok((name, Kind::Transfer(transfer)))
    }
}
