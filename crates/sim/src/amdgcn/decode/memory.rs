//! The formats that reach memory with an address for each lane: LDS, and flat, global and scratch.
//!
//! The bits that choose a cache policy matter only to the sanitizer, since every access takes effect at once.

use smallvec::smallvec;

use super::extension::swizzle;
use super::{Decoded, Decoder, Named, illegal, lacks};
use crate::amdgcn::instruction::{Control, Counter, Delivery, Kind, Permute, Route, Segment, Transfer};
use crate::amdgcn::isa::memory::{Action, DS, FLAT, MemoryOpcode, Part, Update, arrive};
use crate::amdgcn::isa::{Generation, Isa, Key, NO, Type, key, only, since};
use crate::amdgcn::processor::Features;
use crate::amdgcn::registers::Span;
use crate::bits::sign_extend;

/// Each makes its route from the address and the offset.
type Routing = fn(Span, u64) -> Decoded<Route>;

const PERMUTES: &[(Key, Routing)] = &[
    (key("ds_swizzle_b32", [61, 53, 53, 53]), |_, offset| Ok(Route::Swizzle(Box::new(swizzle(offset)?)))),
    (key("ds_permute_b32", [62, 178, 178, 178]), |address, offset| Ok(Route::Push { address, offset })),
    (key("ds_bpermute_b32", [63, 179, 179, 179]), |address, offset| Ok(Route::Pull { address, offset })),
];

const CACHE_CONTROLS: &[(Key, Counter)] = &[
    (key("global_inv", [NO, NO, NO, 43]), Counter::Load),
    (key("global_wb", [NO, NO, NO, 44]), Counter::Store),
    (key("global_wbinv", [NO, NO, NO, 79]), Counter::Store),
];

/// Each with the bits of its elements.
const TRANSPOSES: &[(Key, u32)] = &[
    (key("ds_read_b64_tr_b8", [only(Isa::Gfx950, 226), NO, NO, NO]), 8),
    (key("ds_read_b64_tr_b16", [only(Isa::Gfx950, 227), NO, NO, NO]), 16),
    (key("ds_load_tr16_b128", [NO, NO, NO, only(Isa::Gfx1250, 252)]), 16),
    (key("ds_load_tr8_b64", [NO, NO, NO, only(Isa::Gfx1250, 253)]), 8),
];

/// Each with the opcode of the ordinary load. Earlier processors set a bit of that instead.
const LOADS_TO_LDS: &[(Key, u64)] = &[
    (key("load_lds_ubyte", [since(Isa::Gfx942, 38), NO, NO, NO]), 16),
    (key("load_lds_sbyte", [since(Isa::Gfx942, 39), NO, NO, NO]), 17),
    (key("load_lds_ushort", [since(Isa::Gfx942, 40), NO, NO, NO]), 18),
    (key("load_lds_sshort", [since(Isa::Gfx942, 41), NO, NO, NO]), 19),
    (key("load_lds_dword", [since(Isa::Gfx942, 42), NO, NO, NO]), 20),
    (key("load_lds_dwordx3", [only(Isa::Gfx950, 126), NO, NO, NO]), 22),
    (key("load_lds_dwordx4", [only(Isa::Gfx950, 125), NO, NO, NO]), 23),
];

/// How one of gfx1250's accesses differs from an ordinary one.
#[derive(Clone, Copy)]
enum Variant {
    /// Not at all, to a block that runs by itself.
    Plain,
    Transposed(u32),
    Async,
}

/// Each with the opcode of the ordinary access. A name without a prefix takes its segment's.
const VARIANTS: &[(&str, u64, u64, Variant)] = &[
    ("global_load_tr16_b128", 87, 23, Variant::Transposed(16)),
    ("global_load_tr8_b64", 88, 21, Variant::Transposed(8)),
    ("global_load_async_to_lds_b8", 95, 16, Variant::Async),
    ("global_load_async_to_lds_b32", 96, 20, Variant::Async),
    ("global_load_async_to_lds_b64", 97, 21, Variant::Async),
    ("global_load_async_to_lds_b128", 98, 23, Variant::Async),
    ("global_store_async_from_lds_b8", 99, 24, Variant::Async),
    ("global_store_async_from_lds_b32", 100, 26, Variant::Async),
    ("global_store_async_from_lds_b64", 101, 27, Variant::Async),
    ("global_store_async_from_lds_b128", 102, 29, Variant::Async),
    ("cluster_load_b32", 103, 20, Variant::Plain),
    ("cluster_load_b64", 104, 21, Variant::Plain),
    ("cluster_load_b128", 105, 23, Variant::Plain),
    ("cluster_load_async_to_lds_b8", 106, 16, Variant::Async),
    ("cluster_load_async_to_lds_b32", 107, 20, Variant::Async),
    ("cluster_load_async_to_lds_b64", 108, 21, Variant::Async),
    ("cluster_load_async_to_lds_b128", 109, 23, Variant::Async),
    ("load_monitor_b32", 112, 20, Variant::Plain),
    ("load_monitor_b64", 113, 21, Variant::Plain),
    ("load_monitor_b128", 114, 23, Variant::Plain),
];

/// In place of a scalar address, on gfx9 and for RDNA's scratch.
const NO_ADDRESS: u64 = 0x7f;

impl Decoder<'_> {
    pub(super) fn ds(&self) -> Decoded<Named> {
        let gds = self.pick([16, 17, 17, 17]);
        if self.bit(gds) {
            return lacks("the global data share");
        }
        let number = self.field(gds + 1, 8);
        let are_accumulators = self.target.processor.has(Features::ACCUMULATORS) && self.bit(25);
        // The address, two data and the result have a byte each.
        let number_at = |low| match low {
            56 => self.banks.destination(self.field(low, 8)),
            _ => self.banks.source((low - 32) / 8, self.field(low, 8)),
        };
        let data = |low, count| self.vectors(number_at(low), count, are_accumulators);
        let address = self.vectors(number_at(32), 1, false)?;
        if let Some((name, routing)) = self.look_up(PERMUTES, number) {
            let route = routing(address, self.field(0, 16))?;
            let data = data(if matches!(route, Route::Swizzle(_)) { 32 } else { 40 }, 1)?;
            let destination = self.vectors(number_at(56), 1, are_accumulators)?;
            let reach =
                if self.target.processor.has(Features::PERMUTES_HALVES) { 32 } else { self.target.wave_size as u64 };
            return Ok((name, Kind::Permute(Permute { route, reach, data, destination })));
        }

        const ASYNC_ARRIVE: u64 = 86;
        if self.isa == Isa::Gfx1250 && number == ASYNC_ARRIVE {
            return Ok(("ds_atomic_async_barrier_arrive_b64".into(), Kind::Transfer(self.async_arrival(address))));
        }
        const READ_B64: u64 = 118;
        const READ_B128: u64 = 255;
        let transpose = self.look_up(TRANSPOSES, number);
        let (name, &MemoryOpcode { action, pair_stride, .. }, returns) = self.find_ds(match &transpose {
            Some((name, _)) if name.ends_with("b128") => READ_B128,
            Some(_) => READ_B64,
            None => number,
        })?;
        let (name, delivery) =
            transpose.map_or((name, Delivery::OwnLane), |(name, width)| (name, Delivery::Transposed(width)));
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
            stride: None,
            data: operands.map(|low| data(low, action.registers())).collect::<Decoded<_>>()?,
            destination: returns.then(|| data(56, action.registers() * offsets.len() as u16)).transpose()?,
            offsets,
            delivery,
            is_coherent: false,
        };
        Ok((name, Kind::Transfer(transfer)))
    }

    fn async_arrival(&self, address: Span) -> Transfer {
        Transfer {
            segment: Segment::Lds,
            action: Action::Atomic { ty: Type::U64, update: Update::Integer(|old, _| arrive(old as u64, 1).into()) },
            vector_address: Some(address),
            scalar_address: None,
            stride: None,
            offsets: smallvec![self.field(0, 16) as i64],
            data: smallvec![],
            destination: None,
            delivery: Delivery::AfterAsync,
            is_coherent: false,
        }
    }

    /// The name, the row, and whether it returns a value.
    fn find_ds(&self, number: u64) -> Decoded<(String, &'static MemoryOpcode, bool)> {
        for row in DS {
            let name = row.key.name(self.isa);
            let plain = number.checked_sub(self.pick(row.returning).into());
            if let Some((stem, ty)) = name.rsplit_once('_')
                && plain.is_some_and(|plain| row.key.is(self.isa, plain))
            {
                return Ok((format!("ds_{stem}_rtn_{ty}"), row, true));
            }
            if row.key.is(self.isa, number) {
                return Ok((format!("ds_{name}"), row, matches!(row.action, Action::Load { .. })));
            }
        }
        lacks(format_args!("DS opcode {number}"))
    }

    /// An opcode of the formats that reach vector memory, which all number them alike.
    pub(super) fn find_transfer(&self, prefix: &str, number: u64) -> Decoded<(String, Action)> {
        match FLAT.iter().find(|row| row.key.is(self.isa, number)) {
            Some(row) => Ok((format!("{prefix}_{}", row.key.name(self.isa)), row.action)),
            None => lacks(format_args!("{prefix} opcode {number}")),
        }
    }

    pub(super) fn delivery(&self, action: Action, is_to_lds: bool) -> Decoded<Delivery> {
        match action {
            _ if !is_to_lds => Ok(Delivery::OwnLane),
            Action::Load { size: ..=4, part: Part::Whole, .. } => Ok(Delivery::Lds),
            Action::Load { size: 12 | 16, .. } if self.isa == Isa::Gfx950 => Ok(Delivery::Lds),
            _ => illegal("this access cannot go to LDS"),
        }
    }

    /// Whether `glc` is set, or the scope that starts at the same bit is wider than a wave's. CDNA 3 splits that scope.
    pub(super) fn is_coherent(&self, glc: u32, sc1: u32) -> bool {
        match self.isa {
            Isa::Gfx1200 | Isa::Gfx1250 => self.field(glc, 2) != 0,
            Isa::Gfx942 | Isa::Gfx950 => self.bit(glc) || self.bit(sc1),
            _ => self.bit(glc),
        }
    }

    pub(super) fn flat(&self) -> Decoded<Named> {
        let (prefix, segment) = match self.field(self.pick([14, 14, 16, 24]), 2) {
            0 => ("flat", Segment::Flat),
            1 => ("scratch", Segment::Scratch),
            2 => ("global", Segment::Global),
            _ => return illegal("there is no segment 3"),
        };
        let number = self.moved([(18, 7), (18, 7), (18, 7), (14, 8)]);
        if let Some((name, counter)) = self.look_up(CACHE_CONTROLS, number) {
            return Ok((name, Kind::Control(Control::Cache(counter))));
        }
        let is_gfx1250 = self.isa == Isa::Gfx1250;
        const PREFETCH: u64 = 93;
        if is_gfx1250 && number == PREFETCH {
            return Ok((format!("{prefix}_prefetch_b8"), Kind::Control(Control::Idle(1))));
        }
        let variant = VARIANTS.iter().find(|&&(_, opcode, ..)| is_gfx1250 && opcode == number);
        let number = variant.map_or(number, |&(_, _, ordinary, _)| ordinary);
        let to_lds = self.look_up(LOADS_TO_LDS, number);
        let (name, action) = self.find_transfer(prefix, to_lds.as_ref().map_or(number, |&(_, ordinary)| ordinary))?;
        // Where the hardware sets scratch up, a bit says whether there is a vector address. Elsewhere it asks for LDS.
        let has_both = self.target.processor.has(Features::OWN_SCRATCH);
        let [address, data, result] =
            [[32, 32, 32, 64], [40, 40, 40, 55], [56, 56, 56, 32]].map(|lows| self.field(self.pick(lows), 8));
        let address = self.banks.source(0, address);
        let data = self.banks.source(1, data);
        let result = self.banks.destination(result);
        let is_load = matches!(action, Action::Load { .. });
        let delivery = match variant.map(|&(.., variant)| variant) {
            Some(Variant::Transposed(width)) => Delivery::Transposed(width),
            Some(Variant::Async) => Delivery::Async(self.vectors(if is_load { result } else { data }, 1, false)?),
            _ => self.delivery(action, to_lds.is_some() || !has_both && self.bit(13))?,
        };
        let is_async = matches!(delivery, Delivery::Async(_));
        let name = match (variant, to_lds) {
            (Some(&(name, ..)), _) if name.starts_with("load_") => format!("{prefix}_{name}"),
            (Some(&(name, ..)), _) if segment == Segment::Global => name.into(),
            (Some(&(name, ..)), _) => return illegal(format_args!("`{name}` is only for global memory")),
            (None, Some((name, _))) => format!("{prefix}_{name}"),
            (None, None) => name,
        };
        if segment == Segment::Flat && delivery == Delivery::Lds {
            return illegal("a flat load cannot go to LDS");
        }
        let (low, width) = self.pick([(0, 13), (0, 12), (0, 13), (72, 24)]);
        let offset = sign_extend(self.field(low, width), width);
        if segment == Segment::Flat && offset < 0 && self.generation < Generation::Gfx12 {
            return illegal("the offset of a flat access has no sign");
        }
        let scalar = self.field(self.pick([48, 48, 48, 0]), 7);
        let scalar_address = match (segment, scalar) {
            (Segment::Flat, _) if !is_gfx1250 => None,
            (_, NO_ADDRESS) => None,
            _ => self.scalars(scalar, if segment == Segment::Scratch { 1 } else { 2 })?,
        };
        let address_registers = match segment {
            Segment::Scratch if has_both => self.bit(self.pick([13, 13, 55, 49])).then_some(1),
            Segment::Scratch if self.isa == Isa::Gfx1030 && scalar == NO_ADDRESS => None,
            Segment::Scratch => scalar_address.is_none().then_some(1),
            _ => Some(if scalar_address.is_some() { 1 } else { 2 }),
        };
        let returns = match action {
            Action::Atomic { .. } if segment == Segment::Scratch => return illegal("scratch has no atomics"),
            Action::Atomic { .. } => self.bit(self.pick([16, 16, 14, 52])),
            _ => is_load && delivery != Delivery::Lds && !is_async,
        };
        let are_accumulators = self.target.processor.has(Features::ACCUMULATORS) && self.bit(55);
        let stride = if self.bit(48) { action.size() as i64 } else { 1 };
        let count = action.registers();
        let operands = if is_async { 0 } else { action.operands() };
        let data = self.vectors(data, count * operands as u16, are_accumulators)?;
        let transfer = Transfer {
            segment,
            action,
            vector_address: address_registers.map(|count| self.vectors(address, count, false)).transpose()?,
            scalar_address,
            stride: (is_gfx1250 && address_registers == Some(1)).then_some(stride),
            offsets: smallvec![offset],
            data: (0..operands).map(|index| data.part(index, count)).collect(),
            destination: returns.then(|| self.vectors(result, count, are_accumulators)).transpose()?,
            delivery,
            is_coherent: self.is_coherent(self.pick([16, 16, 14, 50]), 25),
        };
        Ok((name, Kind::Transfer(transfer)))
    }
}
