//! Integers of up to 64 bits, held zero-extended in a `u64`.

/// The lowest `width` bits set.
#[inline]
pub fn low_mask(width: u32) -> u64 {
    1u64.checked_shl(width).map_or(u64::MAX, |bit| bit - 1)
}

/// The lowest `width` bits of `value` as a signed number. `width` is from 1 to 64.
#[inline]
pub fn sign_extend(value: u64, width: u32) -> i64 {
    ((value << (64 - width)) as i64) >> (64 - width)
}

/// The `width` bits of `value` from bit `low` up.
#[inline]
pub fn field(value: impl Into<u64>, low: u32, width: u32) -> u64 {
    value.into() >> low & low_mask(width)
}

#[inline]
pub fn bit(value: impl Into<u64>, position: u32) -> bool {
    value.into() >> position & 1 == 1
}

/// Reads up to eight little-endian bytes.
#[inline]
pub fn read_le(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

/// Fills up to eight little-endian bytes.
#[inline]
pub fn write_le(bytes: &mut [u8], value: u64) {
    match bytes.len() {
        4 => bytes.copy_from_slice(&(value as u32).to_le_bytes()),
        8 => bytes.copy_from_slice(&value.to_le_bytes()),
        _ => {
            for (byte, value) in bytes.iter_mut().zip(value.to_le_bytes()) {
                *byte = value;
            }
        }
    }
}

/// The positions of the set bits, lowest first: the lanes of a mask.
#[inline]
pub fn set_bits(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut rest = mask.into();
    std::iter::from_fn(move || {
        let position = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
        rest &= rest - 1;
        Some(position)
    })
}
