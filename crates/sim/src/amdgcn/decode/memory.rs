//! The formats that reach memory with an address for each lane: LDS, and flat, global and scratch.
//!
//! The bits that choose a cache policy mean nothing here, since every access takes effect at once.

use smallvec::smallvec;

use super::extension::swizzle;
use super::{Decoded, Decoder, Named, illegal, lacks};
use crate::amdgcn::instruction::{Control, Kind, Permute, Route, Segment, Transfer};
use crate::amdgcn::isa::memory::{Action, DS, FLAT, MemoryOpcode};
use crate::amdgcn::isa::{Key, NO, key};
use crate::amdgcn::processor::Features;
use crate::amdgcn::registers::Span;
use crate::bits::sign_extend;

/// Each makes its route from the address and the offset.
type Routing = fn(Span, u64) -> Decoded<Route>;

const PERMUTES: &[(Key, Routing)] = &[
    (key("ds_swizzle_b32", [61, 53]), |_, offset| Ok(Route::Swizzle(Box::new(swizzle(offset)?)))),
    (key("ds_permute_b32", [62, 178]), |address, offset| Ok(Route::Push { address, offset })),
    (key("ds_bpermute_b32", [63, 179]), |address, offset| Ok(Route::Pull { address, offset })),
];

/// The only buffer instructions that need no resource.
const CACHE_CONTROLS: &[(Key, Control)] = &[
    (key("buffer_wbl2", [40, NO]), Control::WriteBack),
    (key("buffer_inv", [41, NO]), Control::Idle(1)),
    (key("buffer_gl0_inv", [NO, 43]), Control::Idle(1)),
    (key("buffer_gl1_inv", [NO, 44]), Control::Idle(1)),
];

/// In place of a scalar address, on gfx9 and for RDNA's scratch.
const NO_ADDRESS: u64 = 0x7f;

impl Decoder<'_> {
    pub(super) fn cache_control(&self) -> Decoded<Named> {
        match self.look_up(CACHE_CONTROLS, self.field(18, self.pick([7, 8]))) {
            Some((name, control)) => Ok((name, Kind::Control(control))),
            None => lacks("buffer loads, stores and atomics"),
        }
    }

    pub(super) fn ds(&self) -> Decoded<Named> {
        let gds = self.pick([16, 17]);
        if self.bit(gds) {
            return lacks("the global data share");
        }
        let number = self.field(gds + 1, 8);
        let are_accumulators = self.target.processor.has(Features::ACCUMULATORS) && self.bit(25);
        let data = |low, count| self.vectors(self.field(low, 8), count, are_accumulators);
        let address = self.vectors(self.field(32, 8), 1, false)?;
        if let Some((name, routing)) = self.look_up(PERMUTES, number) {
            let route = routing(address, self.field(0, 16))?;
            let data = data(if matches!(route, Route::Swizzle(_)) { 32 } else { 40 }, 1)?;
            let destination = self.vectors(self.field(56, 8), 1, are_accumulators)?;
            return Ok((name, Kind::Permute(Permute { route, data, destination })));
        }

        let (name, &MemoryOpcode { action, pair_stride, .. }, returns) = self.find_ds(number)?;
        let offsets: smallvec::SmallVec<_> = match pair_stride {
            Some(stride) => [0, 8].map(|low| self.field(low, 8) as i64 * stride * action.size() as i64).into(),
            None => smallvec![self.field(0, 16) as i64],
        };
        let operands = [40, 48].into_iter().take(action.operands() * offsets.len());
        let transfer = Transfer {
            segment: Segment::Lds,
            action,
            vector_address: Some(address),
            scalar_address: None,
            data: operands.map(|low| data(low, action.registers())).collect::<Decoded<_>>()?,
            destination: returns.then(|| data(56, action.registers() * offsets.len() as u16)).transpose()?,
            offsets,
        };
        Ok((name, Kind::Transfer(transfer)))
    }

    /// The name, the row, and whether it returns a value.
    fn find_ds(&self, number: u64) -> Decoded<(String, &'static MemoryOpcode, bool)> {
        for row in DS {
            let name = row.key.name(self.generation);
            let plain = number.checked_sub(self.pick(row.returning).into());
            if let Some((stem, ty)) = name.rsplit_once('_')
                && plain.is_some_and(|plain| row.key.is(self.generation, plain))
            {
                return Ok((format!("ds_{stem}_rtn_{ty}"), row, true));
            }
            if row.key.is(self.generation, number) {
                return Ok((format!("ds_{name}"), row, matches!(row.action, Action::Load { .. })));
            }
        }
        lacks(format_args!("DS opcode {number}"))
    }

    pub(super) fn flat(&self) -> Decoded<Named> {
        let (prefix, segment) = match self.field(self.pick([14, 16]), 2) {
            0 => ("flat", Segment::Flat),
            1 => ("scratch", Segment::Scratch),
            2 => ("global", Segment::Global),
            _ => return illegal("there is no segment 3"),
        };
        let number = self.field(18, 7);
        let Some(&MemoryOpcode { key, action, .. }) = FLAT.iter().find(|row| row.key.is(self.generation, number))
        else {
            return lacks(format_args!("{prefix} opcode {number}"));
        };
        let offset = sign_extend(self.bits, 13);
        if segment == Segment::Flat && offset < 0 {
            return illegal("the offset of a flat access has only 12 bits and no sign");
        }
        let scalar_address = match (segment, self.field(48, 7)) {
            (Segment::Flat, _) | (_, NO_ADDRESS) => None,
            (_, number) => self.scalars(number, if segment == Segment::Global { 2 } else { 1 })?,
        };
        let address_registers = match segment {
            Segment::Scratch => self.bit(self.pick([13, 55])).then_some(1),
            _ => Some(if scalar_address.is_some() { 1 } else { 2 }),
        };
        let returns = match action {
            Action::Atomic { .. } if segment == Segment::Scratch => return illegal("scratch has no atomics"),
            Action::Atomic { .. } => self.bit(self.pick([16, 14])),
            _ => matches!(action, Action::Load { .. }),
        };
        let are_accumulators = self.target.processor.has(Features::ACCUMULATORS) && self.bit(55);
        let (count, operands) = (action.registers(), action.operands());
        let data = self.vectors(self.field(40, 8), count * operands as u16, are_accumulators)?;
        let transfer = Transfer {
            segment,
            action,
            vector_address: address_registers.map(|count| self.vectors(self.field(32, 8), count, false)).transpose()?,
            scalar_address,
            offsets: smallvec![offset],
            data: (0..operands).map(|index| data.part(index, count)).collect(),
            destination: returns.then(|| self.vectors(self.field(56, 8), count, are_accumulators)).transpose()?,
        };
        Ok((format!("{prefix}_{}", key.name(self.generation)), Kind::Transfer(transfer)))
    }
}
