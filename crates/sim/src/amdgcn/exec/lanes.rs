//! Moving values between the lanes of a wave.

use super::vector::Computed;
use crate::amdgcn::instruction::{Permute, Route, Shuffle};
use crate::amdgcn::isa::vector::{Across, GroupMove};
use crate::amdgcn::registers::{Lanes, MAX_LANES, Registers, Span};
use crate::bits::{bit, field, low_mask, set_bits};
use crate::runtime::FaultKind;

/// Lane 0 stands in if there is none.
pub fn first_active(exec: u64) -> usize {
    set_bits(exec).next().unwrap_or(0)
}

/// Shuffles `values`, and returns which of the `active` lanes then have one.
pub fn shuffle(shuffle: &Shuffle, values: &mut Lanes<u64>, active: u64) -> u64 {
    let before = *values;
    let mut written = 0;
    for lane in set_bits(active & shuffle.enabled) {
        let from = shuffle.from[lane].filter(|&from| shuffle.reads_inactive || bit(active, from.into()));
        values[lane] = from.map_or(0, |from| before[usize::from(from)]);
        written |= u64::from(from.is_some() || shuffle.fills_with_zero) << lane;
    }
    written
}

/// A scalar result is in lane 0.
pub fn across(across: Across, variant: u8, [a, b, c]: &[Lanes<u64>; 3], registers: &Registers) -> Computed {
    let exec = registers.exec();
    let named = b[0] as usize % registers.wave_size;
    let mut values = *a;
    let mut permute = |from: &dyn Fn(u64) -> u64| {
        let reads_inactive = variant & Across::READS_INACTIVE != 0;
        let fills_with_zero = variant & Across::FILLS_WITH_ZERO != 0;
        shuffle(
            &Shuffle { reads_inactive, fills_with_zero, ..Shuffle::new(|lane| Some(from(lane))) },
            &mut values,
            exec,
        )
    };
    let row_start = |lane: u64, crosses_rows| lane & !15 ^ if crosses_rows { 16 } else { 0 };
    let lanes = match across {
        Across::ReadFirst | Across::Read => {
            values[0] = a[if across == Across::Read { named } else { first_active(exec) }];
            1
        }
        Across::Write => 1 << named,
        Across::Permute { crosses_rows } => {
            permute(&|lane| row_start(lane, crosses_rows) | field(c[0] << 32 | b[0], 4 * (lane & 15) as u32, 4))
        }
        Across::PermuteEach { crosses_rows } => permute(&|lane| row_start(lane, crosses_rows) | b[lane as usize] & 15),
        // A wave of 32 skips it.
        Across::OtherHalf if registers.wave_size == 32 => 0,
        Across::OtherHalf => {
            values.rotate_left(32);
            exec
        }
        Across::InGroups(movement) => {
            let from = |lane| Some(source_in_group(movement, lane, b[0], c[0]) % registers.wave_size as u64);
            shuffle(&Shuffle { reads_inactive: true, ..Shuffle::new(from) }, &mut values, exec)
        }
        Across::Exchange(distance) => {
            let distance = usize::from(distance);
            let is_backwards = variant & Across::BACKWARDS != 0;
            let taking: u64 =
                (0..MAX_LANES).filter(|lane| (lane & distance == 0) == is_backwards).map(|lane| 1 << lane).sum();
            permute(&|lane| lane ^ distance as u64) & taking
        }
    };
    Computed { values, flags: 0, lanes }
}

/// A lane with nothing to read keeps its own value (CDNA5 ISA, `V_PERMLANE_BCAST_B32` and those after it).
fn source_in_group(movement: GroupMove, lane: u64, amount: u64, width: u64) -> u64 {
    let within = width.wrapping_sub(1);
    let first = lane & !within;
    let source = match movement {
        GroupMove::Broadcast => Some(first | amount & 63 & within),
        GroupMove::Up => lane.checked_sub(amount).filter(|&source| source >= first),
        GroupMove::Down => Some(lane + amount),
        GroupMove::Xor => (amount < 32).then_some(lane ^ amount),
    };
    source.filter(|&source| source < first + width).unwrap_or(lane)
}

/// An active lane that nothing active feeds gets zero.
pub fn permute(Permute { route, reach, data, destination }: &Permute, registers: &mut Registers) {
    let exec = registers.exec();
    let mut values = registers.vector(*data);
    let lanes_at = |address, offset| -> Lanes<u64> {
        let addresses = registers.vector(address);
        std::array::from_fn(|lane| lane as u64 / reach * reach + (addresses[lane] + offset) / 4 % reach)
    };
    match *route {
        Route::Swizzle(ref pattern) => _ = shuffle(pattern, &mut values, exec),
        Route::Pull { address, offset } => {
            let from = lanes_at(address, offset);
            shuffle(&Shuffle::new(|lane| Some(from[lane as usize])), &mut values, exec);
        }
        Route::Push { address, offset } => {
            let to = lanes_at(address, offset);
            let sent = std::mem::replace(&mut values, [0; MAX_LANES]);
            for lane in set_bits(exec) {
                values[to[lane] as usize] = sent[lane];
            }
        }
    }
    registers.set_vector(*destination, exec, &values);
}

/// Gives each lane a column of what the lanes have loaded.
pub fn transpose(width: u32, span: Span, registers: &mut Registers) -> Result<(), FaultKind> {
    if registers.exec() != low_mask(registers.wave_size as u32) {
        return Err(FaultKind::Undefined("a transposing load needs every lane active".into()));
    }
    let items = 32 * usize::from(span.count) / width as usize;
    // The lane that loaded an item, and its place there. Waves of 32 are as in Triton's `MemoryOpToLLVM.cpp`.
    let source = |lane: usize, item: usize| match (registers.wave_size, width) {
        (64, _) => (lane / 16 * 16 + (16 * item + lane % 16) / items, lane % items),
        (_, 8) => (lane / 16 * 16 + item / 4 * 8 + lane / 8 % 2 * 4 + item % 4, lane % 8),
        _ => (lane / 8 * 8 + item, lane % 8),
    };
    let places = || (0..registers.wave_size).flat_map(|lane| (0..items).map(move |item| (lane, item)));
    let moved = Vec::from_iter(places().map(|(lane, item)| {
        let (from, place) = source(lane, item);
        (lane, item as u32, registers.bits(span, from, place as u32 * width, width))
    }));
    for (lane, item, bits) in moved {
        registers.set_bits(span, lane, item * width, width, bits);
    }
    Ok(())
}
