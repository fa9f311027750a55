//! The extra word that picks parts of registers (SDWA) or other lanes (DPP), and the patterns of `ds_swizzle`.

use super::operands::VECTOR;
use super::vector::{Fields, Found, SCALES};
use super::{Decoded, Decoder, illegal, lacks};
use crate::amdgcn::instruction::{Field, Rest, Shuffle, VectorOperation};
use crate::amdgcn::isa::vector::Traits;
use crate::amdgcn::isa::{Generation, Isa};
use crate::amdgcn::registers::MAX_LANES;
use crate::bits::{bit, field};

/// In place of the first source, these say that the word follows.
const DPP8: u64 = 233;
const DPP8_READING_INACTIVE: u64 = 234;
const SDWA: u64 = 249;
const DPP16: u64 = 250;

fn selection(code: u64) -> Decoded<Field> {
    match code as u32 {
        byte @ 0..4 => Ok(Field { low: 8 * byte, width: 8 }),
        word @ 4..6 => Ok(Field::half(word == 5)),
        6 => Ok(Field { low: 0, width: 32 }),
        _ => illegal("SDWA has no selection 7"),
    }
}

fn within_quad(pattern: u64, lane: u64) -> u64 {
    lane & !3 | field(pattern, 2 * (lane & 3) as u32, 2)
}

impl Decoder<'_> {
    pub(super) fn is_sdwa(&self, first_source: u64) -> bool {
        first_source == SDWA && self.generation <= Generation::Gfx10
    }

    pub(super) fn sdwa(&mut self, found: &Found, mut fields: Fields) -> Decoded<VectorOperation> {
        let word = self.next_word()?;
        // A conversion from 8 bits ignores all but the choice of its source.
        let only_selects = found.opcode.has(Traits::EIGHT_BIT);
        let mut irregular = Traits::SWAPS | Traits::PACKED;
        // LLVM's `FeatureSDWAMac`.
        irregular.set(Traits::ACCUMULATES, self.isa != Isa::Gfx803);
        if found.opcode.has(irregular) || found.opcode.types.iter().any(|ty| ty.width() == 64) && !only_selects {
            return illegal(format_args!("`{}` has no SDWA form", found.name));
        }
        // A byte for each source: its selection, `sext`, `neg`, `abs`, a gap, and whether it is a scalar.
        let controls = [field(word, 16, 8), field(word, 24, 8)];
        fields.sources[0] = VECTOR + field(word, 0, 8);
        for (index, control) in controls.into_iter().enumerate() {
            fields.neg |= field(control, 4, 1) << index;
            fields.abs |= field(control, 5, 1) << index;
            fields.sources[index] -= VECTOR * field(control, 7, 1);
        }
        if self.isa == Isa::Gfx803 && controls.iter().any(|&control| bit(control, 7)) {
            return illegal("on this processor SDWA takes only VGPRs");
        }
        if found.comparison.is_some() && bit(word, 15) {
            fields.mask_out = field(word, 8, 7);
        }
        let mut operation = self.operation(found, fields)?;
        for (source, control) in operation.sources.iter_mut().zip(controls) {
            source.field = selection(field(control, 0, 3))?;
            source.extends_sign = bit(control, 3);
        }
        if let Some(destination) = operation.destination.as_mut().filter(|_| !only_selects) {
            let rests = [Rest::Zeroed, Rest::SignExtended, Rest::Preserved];
            let Some(&rest) = rests.get(field(word, 11, 2) as usize) else {
                return illegal("SDWA has no `dst_unused` 3");
            };
            destination.field = selection(field(word, 8, 3))?;
            destination.rest = rest;
            operation.clamp = bit(word, 13);
            operation.scale = SCALES[field(word, 14, 2) as usize];
        }
        Ok(operation)
    }

    /// Reads the DPP word if there is one, and puts its source and modifiers in `fields`.
    pub(super) fn dpp(&mut self, fields: &mut Fields) -> Decoded<Option<Box<Shuffle>>> {
        let marker = fields.sources[0];
        let is_short = self.size == 4;
        let is_rdna = self.generation.is_rdna();
        let is_marked = marker == DPP16 || matches!(marker, DPP8 | DPP8_READING_INACTIVE) && is_rdna;
        if !is_marked || !is_short && self.generation < Generation::Gfx11 {
            return Ok(None);
        }
        let word = self.next_word()?;
        fields.sources[0] = VECTOR + field(word, 0, 8);
        if marker != DPP16 {
            let from = |lane: u64| Some(lane & !7 | field(word, 8 + 3 * (lane & 7) as u32, 3));
            return Ok(Some(Box::new(Shuffle {
                reads_inactive: marker == DPP8_READING_INACTIVE,
                ..Shuffle::new(from)
            })));
        }
        if is_short {
            fields.neg = field(word, 20, 1) | field(word, 22, 1) << 1;
            fields.abs = field(word, 21, 1) | field(word, 23, 1) << 1;
        }
        let is_enabled = |&lane: &u32| bit(word, 28 + lane / 16) && bit(word, 24 + lane / 4 % 4);
        Ok(Some(Box::new(Shuffle {
            enabled: (0..MAX_LANES as u32).filter(is_enabled).map(|lane| 1 << lane).sum(),
            reads_inactive: is_rdna && bit(word, 18),
            fills_with_zero: bit(word, 19),
            ..self.dpp_pattern(field(word, 8, 9))?
        })))
    }

    fn dpp_pattern(&self, control: u64) -> Decoded<Shuffle> {
        let n = control & 15;
        let last = MAX_LANES as u64 - 1;
        let in_row = |from: &dyn Fn(u64) -> Option<u64>| {
            Shuffle::new(|lane| from(lane & 15).filter(|&place| place < 16).map(|place| lane & !15 | place))
        };
        Ok(match (control, self.generation.is_rdna()) {
            (0..=0xff, _) => Shuffle::new(|lane| Some(within_quad(control, lane))),
            (0x101..=0x10f, _) => in_row(&|place| Some(place + n)),
            (0x111..=0x11f, _) => in_row(&|place| place.checked_sub(n)),
            (0x121..=0x12f, _) => in_row(&|place| Some((place + 16 - n) % 16)),
            (0x130, false) => Shuffle::new(|lane| (lane < last).then_some(lane + 1)),
            (0x134, false) => Shuffle::new(|lane| Some((lane + 1) & last)),
            (0x138, false) => Shuffle::new(|lane| lane.checked_sub(1)),
            (0x13c, false) => Shuffle::new(|lane| Some((lane + last) & last)),
            (0x140, _) => in_row(&|place| Some(place ^ 15)),
            (0x141, _) => in_row(&|place| Some(place ^ 7)),
            (0x142, false) => Shuffle::new(|lane| (lane & !15).checked_sub(1)),
            (0x143, false) => Shuffle::new(|lane| (lane & !31).checked_sub(1)),
            (0x150..=0x15f, _) if self.isa >= Isa::Gfx90a => in_row(&|_| Some(n)),
            (0x160..=0x16f, true) => in_row(&|place| Some(place ^ n)),
            _ => return illegal(format_args!("this processor has no DPP control {control:#x}")),
        })
    }
}

/// The pattern that the offset of a `ds_swizzle` stands for.
pub fn swizzle(offset: u64) -> Decoded<Shuffle> {
    let [low, middle, high] = [0, 5, 10].map(|low| field(offset, low, 5));
    Ok(match offset {
        0..0x8000 => Shuffle::new(|lane| Some(lane & 32 | (lane & low | middle) ^ high)),
        0x8000..0xc000 => Shuffle::new(|lane| Some(within_quad(offset, lane))),
        0xc000..0xe000 => {
            // The bits of the lane's number that are set in the mask stay as they are.
            let rotation = if bit(offset, 10) { 32 - middle } else { middle };
            Shuffle::new(|lane| Some(lane & (32 | low) | (lane + rotation) & 31 & !low))
        }
        _ => return lacks("the FFT mode of `ds_swizzle_b32`"),
    })
}
