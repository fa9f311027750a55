//! Moving values between the lanes of a wave.

use super::vector::Computed;
use crate::amdgcn::instruction::{Permute, Route, Shuffle};
use crate::amdgcn::isa::vector::Across;
use crate::amdgcn::registers::{Lanes, MAX_LANES, Registers};
use crate::bits::{bit, field, set_bits};

/// Lane 0 stands in if there is none.
pub fn first_active(exec: u64) -> usize {
    set_bits(exec).next().unwrap_or(0)
}

/// Shuffles `values`, and returns which of the `active` lanes then have one.
pub fn shuffle(shuffle: &Shuffle, values: &mut Lanes<u64>, active: u64) -> u64 {
    let (before, mut written) = (*values, 0);
    for lane in set_bits(active & shuffle.enabled) {
        let from = shuffle.from[lane].filter(|&from| shuffle.reads_inactive || bit(active, from.into()));
        values[lane] = from.map_or(0, |from| before[usize::from(from)]);
        written |= u64::from(from.is_some() || shuffle.fills_with_zero) << lane;
    }
    written
}

/// A scalar result is in lane 0.
pub fn across(across: Across, variant: u8, [a, b, c]: &[Lanes<u64>; 3], registers: &Registers) -> Computed {
    let (exec, named) = (registers.exec(), b[0] as usize % registers.wave_size);
    let mut values = *a;
    let lanes = match across {
        Across::ReadFirst | Across::Read => {
            values[0] = a[if across == Across::Read { named } else { first_active(exec) }];
            1
        }
        Across::Write => 1 << named,
        Across::Permute { crosses_rows } => {
            let (selectors, other_row) = (c[0] << 32 | b[0], if crosses_rows { 16 } else { 0 });
            let pattern =
                Shuffle::new(|lane| Some((lane & !15 ^ other_row) | field(selectors, 4 * (lane & 15) as u32, 4)));
            let pattern = Shuffle { reads_inactive: bit(variant, 0), fills_with_zero: bit(variant, 1), ..pattern };
            shuffle(&pattern, &mut values, exec)
        }
    };
    Computed { values, flags: 0, lanes }
}

/// An active lane that nothing active feeds gets zero.
pub fn permute(Permute { route, data, destination }: &Permute, registers: &mut Registers) {
    let (exec, mut values) = (registers.exec(), registers.vector(*data));
    let lanes_at = |address, offset| registers.vector(address).map(|at| (at + offset) / 4 % registers.wave_size as u64);
    match *route {
        Route::Swizzle(ref pattern) => _ = shuffle(pattern, &mut values, exec),
        Route::Pull { address, offset } => {
            let from = lanes_at(address, offset);
            shuffle(&Shuffle::new(|lane| Some(from[lane as usize])), &mut values, exec);
        }
        Route::Push { address, offset } => {
            let (to, sent) = (lanes_at(address, offset), std::mem::replace(&mut values, [0; MAX_LANES]));
            set_bits(exec).for_each(|lane| values[to[lane] as usize] = sent[lane]);
        }
    }
    registers.set_vector(*destination, exec, &values);
}
