//! The instructions that reach memory with an address for each lane.

use super::Isa::*;
use super::Type::{self, *};
use super::{Key, NO, Opcodes, key, only, since};
use crate::bits::{bit, field};
use crate::float::{Format, Operation, Rounding};

#[derive(Debug)]
pub struct MemoryOpcode {
    /// The name lacks its prefix, and for an LDS atomic the mark of the variant that returns a value.
    pub key: Key,
    pub action: Action,
    /// If there are two elements, how many of them their offsets count in.
    pub pair_stride: Option<i64>,
    /// What is added to the opcode of an LDS atomic to make it return the old value.
    pub returning: Opcodes,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Load { size: usize, is_signed: bool, part: Part },
    Store { size: usize, part: Part },
    Atomic { ty: Type, update: Update },
}

/// The part of a register that a narrow access uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    Low,
    High,
}

/// The new value in memory, from the old one and the operands.
#[derive(Clone, Copy, Debug)]
pub enum Update {
    Integer(fn(i128, i128) -> i128),
    Ternary(fn(u64, u64, u64) -> u64),
    /// Applied to each float of this format that the value holds.
    Float(Format, fn(Format, u64, u64) -> u64),
}

impl Action {
    /// The bytes of one element.
    pub fn size(self) -> usize {
        match self {
            Self::Load { size, .. } | Self::Store { size, .. } => size,
            Self::Atomic { ty, .. } => ty.width() as usize / 8,
        }
    }

    pub fn registers(self) -> u16 {
        self.size().div_ceil(4) as u16
    }

    /// What is left to do, if anything, when only the first `present` bytes are in range.
    pub fn cut_to(self, present: usize) -> Option<Action> {
        match self {
            _ if present == self.size() => Some(self),
            Self::Load { is_signed, part, .. } if present > 0 => Some(Self::Load { size: present, is_signed, part }),
            Self::Store { part, .. } if present > 0 => Some(Self::Store { size: present, part }),
            _ => None,
        }
    }

    /// How many values an element takes from registers.
    pub fn operands(self) -> usize {
        match self {
            Self::Load { .. } => 0,
            Self::Atomic { update: Ternary(_), .. } => 2,
            _ => 1,
        }
    }
}

impl Update {
    pub fn apply(self, ty: Type, old: u64, [a, b]: [u64; 2]) -> u64 {
        let number = |bits| if ty.is_signed() { i128::from(ty.extend(bits) as i64) } else { i128::from(bits) };
        match self {
            Self::Integer(update) => update(number(old), number(a)) as u64,
            Self::Ternary(update) => update(old, a, b),
            Self::Float(format, update) => {
                let width = format.width();
                let element = |low| update(format, field(old, low, width), field(a, low, width)) << low;
                (0..ty.width()).step_by(width as usize).map(element).sum()
            }
        }
    }
}

const fn row(names: &'static str, opcodes: Opcodes, action: Action) -> MemoryOpcode {
    MemoryOpcode { key: key(names, opcodes), action, pair_stride: None, returning: [NO; 4] }
}

const fn load(names: &'static str, opcodes: Opcodes, size: usize, part: Part) -> MemoryOpcode {
    row(names, opcodes, Action::Load { size, is_signed: false, part })
}

const fn signed_load(names: &'static str, opcodes: Opcodes, size: usize, part: Part) -> MemoryOpcode {
    row(names, opcodes, Action::Load { size, is_signed: true, part })
}

const fn store(names: &'static str, opcodes: Opcodes, size: usize, part: Part) -> MemoryOpcode {
    row(names, opcodes, Action::Store { size, part })
}

const fn atomic(names: &'static str, opcodes: Opcodes, ty: Type, update: Update) -> MemoryOpcode {
    row(names, opcodes, Action::Atomic { ty, update }).returning([32; 4])
}

impl MemoryOpcode {
    const fn paired(self, stride: i64) -> Self {
        MemoryOpcode { pair_stride: Some(stride), ..self }
    }

    const fn returning(self, returning: Opcodes) -> Self {
        MemoryOpcode { returning, ..self }
    }
}

use Part::*;
use Update::*;

const SWAP: Update = Integer(|_, a| a);
const ADD: Update = Integer(|old, a| old + a);
const SUBTRACT: Update = Integer(|old, a| old - a);
const SUBTRACT_FROM: Update = Integer(|old, a| a - old);
const SUBTRACT_CLAMPED: Update = Integer(|old, a| (old - a).max(0));
const SUBTRACT_IF_ENOUGH: Update = Integer(|old, a| if old >= a { old - a } else { old });
const MIN: Update = Integer(i128::min);
const MAX: Update = Integer(i128::max);
const AND: Update = Integer(|old, a| old & a);
const OR: Update = Integer(|old, a| old | a);
const XOR: Update = Integer(|old, a| old ^ a);
const INCREMENT: Update = Integer(|old, limit| if old >= limit { 0 } else { old + 1 });
const DECREMENT: Update = Integer(|old, limit| if old == 0 || old > limit { limit } else { old - 1 });
const MASK_OR: Update = Ternary(|old, mask, bits| old & !mask | bits);
const COMPARE_SWAP: Update = Ternary(|old, new, expected| if old == expected { new } else { old });
/// Before gfx11, LDS takes the operands the other way round.
const COMPARE_STORE: Update = Ternary(|old, expected, new| if old == expected { new } else { old });

/// Takes from the pending count of a barrier in LDS.
const ARRIVE: Update = Integer(|old, count| arrive(old as u64, count as u32).into());

/// CDNA5 ISA, "LDS Barrier Atomic Instructions". It leaves the count's width to the system. 29 bits are what MLIR's
/// `ds_barrier_state` and AMD's emulator take.
pub fn arrive(state: u64, count: u32) -> u64 {
    const PENDING_BITS: u32 = 29;
    let lowered = (state as u32).wrapping_sub(count);
    let is_complete = bit(lowered, PENDING_BITS - 1);
    let pending = if is_complete { field(state, 32, 16) } else { field(lowered, 0, PENDING_BITS) };
    state >> 32 << 32 | u64::from(lowered) >> PENDING_BITS << PENDING_BITS | pending
}

fn add(format: Format, old: u64, a: u64) -> u64 {
    format.apply(Operation::Add, [old, a, 0], Rounding::NearestEven)
}

fn min(format: Format, old: u64, a: u64) -> u64 {
    let is_less = format.to_f64(a).total_cmp(&format.to_f64(old)).is_lt();
    if !format.is_nan(a) && (is_less || format.is_nan(old)) { a } else { old }
}

fn max(format: Format, old: u64, a: u64) -> u64 {
    let sign = format.sign_bit();
    min(format, old ^ sign, a ^ sign) ^ sign
}

/// `flat_*`, `global_*`, `scratch_*` and `buffer_*`.
pub const FLAT: &[MemoryOpcode] = &[
    load("load_ubyte||load_u8", [16, 8, 16, 16], 1, Whole),
    signed_load("load_sbyte||load_i8", [17, 9, 17, 17], 1, Whole),
    load("load_ushort||load_u16", [18, 10, 18, 18], 2, Whole),
    signed_load("load_sshort||load_i16", [19, 11, 19, 19], 2, Whole),
    load("load_dword||load_b32", [20, 12, 20, 20], 4, Whole),
    load("load_dwordx2||load_b64", [21, 13, 21, 21], 8, Whole),
    load("load_dwordx3||load_b96", [22, 15, 22, 22], 12, Whole),
    load("load_dwordx4||load_b128", [23, 14, 23, 23], 16, Whole),
    load("load_ubyte_d16||load_d16_u8", [since(Gfx900, 32), 32, 30, 30], 1, Low),
    load("load_ubyte_d16_hi||load_d16_hi_u8", [since(Gfx900, 33), 33, 33, 33], 1, High),
    signed_load("load_sbyte_d16||load_d16_i8", [since(Gfx900, 34), 34, 31, 31], 1, Low),
    signed_load("load_sbyte_d16_hi||load_d16_hi_i8", [since(Gfx900, 35), 35, 34, 34], 1, High),
    load("load_short_d16||load_d16_b16", [since(Gfx900, 36), 36, 32, 32], 2, Low),
    load("load_short_d16_hi||load_d16_hi_b16", [since(Gfx900, 37), 37, 35, 35], 2, High),
    store("store_byte||store_b8", [24, 24, 24, 24], 1, Whole),
    store("store_short||store_b16", [26, 26, 25, 25], 2, Whole),
    store("store_dword||store_b32", [28, 28, 26, 26], 4, Whole),
    store("store_dwordx2||store_b64", [29, 29, 27, 27], 8, Whole),
    store("store_dwordx3||store_b96", [30, 31, 28, 28], 12, Whole),
    store("store_dwordx4||store_b128", [31, 30, 29, 29], 16, Whole),
    store("store_byte_d16_hi||store_d16_hi_b8", [since(Gfx900, 25), 25, 36, 36], 1, High),
    store("store_short_d16_hi||store_d16_hi_b16", [since(Gfx900, 27), 27, 37, 37], 2, High),
    atomic("atomic_swap||atomic_swap_b32", [64, 48, 51, 51], U32, SWAP),
    atomic("atomic_cmpswap||atomic_cmpswap_b32", [65, 49, 52, 52], U32, COMPARE_SWAP),
    atomic("atomic_add||atomic_add_u32", [66, 50, 53, 53], U32, ADD),
    atomic("atomic_sub||atomic_sub_u32", [67, 51, 54, 54], U32, SUBTRACT),
    atomic(
        "atomic_csub||atomic_csub_u32|atomic_sub_clamp_u32",
        [NO, since(Gfx1030, 52), 55, 55],
        U32,
        SUBTRACT_CLAMPED,
    ),
    atomic("atomic_cond_sub_u32", [NO, NO, NO, 80], U32, SUBTRACT_IF_ENOUGH),
    atomic("atomic_smin||atomic_min_i32", [68, 53, 56, 56], I32, MIN),
    atomic("atomic_umin||atomic_min_u32", [69, 54, 57, 57], U32, MIN),
    atomic("atomic_smax||atomic_max_i32", [70, 55, 58, 58], I32, MAX),
    atomic("atomic_umax||atomic_max_u32", [71, 56, 59, 59], U32, MAX),
    atomic("atomic_and||atomic_and_b32", [72, 57, 60, 60], U32, AND),
    atomic("atomic_or||atomic_or_b32", [73, 58, 61, 61], U32, OR),
    atomic("atomic_xor||atomic_xor_b32", [74, 59, 62, 62], U32, XOR),
    atomic("atomic_inc||atomic_inc_u32", [75, 60, 63, 63], U32, INCREMENT),
    atomic("atomic_dec||atomic_dec_u32", [76, 61, 64, 64], U32, DECREMENT),
    atomic("atomic_swap_x2||atomic_swap_b64", [96, 80, 65, 65], U64, SWAP),
    atomic("atomic_cmpswap_x2||atomic_cmpswap_b64", [97, 81, 66, 66], U64, COMPARE_SWAP),
    atomic("atomic_add_x2||atomic_add_u64", [98, 82, 67, 67], U64, ADD),
    atomic("atomic_sub_x2||atomic_sub_u64", [99, 83, 68, 68], U64, SUBTRACT),
    atomic("atomic_smin_x2||atomic_min_i64", [100, 85, 69, 69], I64, MIN),
    atomic("atomic_umin_x2||atomic_min_u64", [101, 86, 70, 70], U64, MIN),
    atomic("atomic_smax_x2||atomic_max_i64", [102, 87, 71, 71], I64, MAX),
    atomic("atomic_umax_x2||atomic_max_u64", [103, 88, 72, 72], U64, MAX),
    atomic("atomic_and_x2||atomic_and_b64", [104, 89, 73, 73], U64, AND),
    atomic("atomic_or_x2||atomic_or_b64", [105, 90, 74, 74], U64, OR),
    atomic("atomic_xor_x2||atomic_xor_b64", [106, 91, 75, 75], U64, XOR),
    atomic("atomic_inc_x2||atomic_inc_u64", [107, 92, 76, 76], U64, INCREMENT),
    atomic("atomic_dec_x2||atomic_dec_u64", [108, 93, 77, 77], U64, DECREMENT),
    atomic("atomic_add_f32", [since(Gfx908, 77), NO, 86, 86], F32, Float(Format::F32, add)),
    atomic("atomic_fmin||atomic_min_f32|atomic_min_num_f32", [NO, 63, 81, 81], F32, Float(Format::F32, min)),
    atomic("atomic_fmax||atomic_max_f32|atomic_max_num_f32", [NO, 64, 82, 82], F32, Float(Format::F32, max)),
    atomic("atomic_add_f64", [since(Gfx90a, 79), NO, NO, only(Gfx1250, 85)], F64, Float(Format::F64, add)),
    atomic(
        "atomic_min_f64|atomic_fmin_x2||atomic_min_num_f64",
        [since(Gfx90a, 80), 95, NO, only(Gfx1250, 91)],
        F64,
        Float(Format::F64, min),
    ),
    atomic(
        "atomic_max_f64|atomic_fmax_x2||atomic_max_num_f64",
        [since(Gfx90a, 81), 96, NO, only(Gfx1250, 92)],
        F64,
        Float(Format::F64, max),
    ),
    atomic("atomic_pk_add_f16", [since(Gfx908, 78), NO, NO, 89], Pair, Float(Format::F16, add)),
    atomic("atomic_pk_add_bf16", [since(Gfx942, 82), NO, NO, 90], Pair, Float(Format::BF16, add)),
];

/// An exchange has only the variant that returns a value.
const ALWAYS: Opcodes = [0; 4];

/// `ds_*`.
pub const DS: &[MemoryOpcode] = &[
    load("read_u8||load_u8", [58, 58, 58, 58], 1, Whole),
    signed_load("read_i8||load_i8", [57, 57, 57, 57], 1, Whole),
    load("read_u16||load_u16", [60, 60, 60, 60], 2, Whole),
    signed_load("read_i16||load_i16", [59, 59, 59, 59], 2, Whole),
    load("read_b32||load_b32", [54, 54, 54, 54], 4, Whole),
    load("read_b64||load_b64", [118, 118, 118, 118], 8, Whole),
    load("read_b96||load_b96", [254, 254, 254, 254], 12, Whole),
    load("read_b128||load_b128", [255, 255, 255, 255], 16, Whole),
    load("read2_b32||load_2addr_b32", [55, 55, 55, 55], 4, Whole).paired(1),
    load("read2_b64||load_2addr_b64", [119, 119, 119, 119], 8, Whole).paired(1),
    load("read2st64_b32||load_2addr_stride64_b32", [56, 56, 56, 56], 4, Whole).paired(64),
    load("read2st64_b64||load_2addr_stride64_b64", [120, 120, 120, 120], 8, Whole).paired(64),
    load("read_u8_d16||load_u8_d16", [since(Gfx900, 86), 162, 162, 162], 1, Low),
    load("read_u8_d16_hi||load_u8_d16_hi", [since(Gfx900, 87), 163, 163, 163], 1, High),
    signed_load("read_i8_d16||load_i8_d16", [since(Gfx900, 88), 164, 164, 164], 1, Low),
    signed_load("read_i8_d16_hi||load_i8_d16_hi", [since(Gfx900, 89), 165, 165, 165], 1, High),
    load("read_u16_d16||load_u16_d16", [since(Gfx900, 90), 166, 166, 166], 2, Low),
    load("read_u16_d16_hi||load_u16_d16_hi", [since(Gfx900, 91), 167, 167, 167], 2, High),
    store("write_b8||store_b8", [30, 30, 30, 30], 1, Whole),
    store("write_b16||store_b16", [31, 31, 31, 31], 2, Whole),
    store("write_b32||store_b32", [13, 13, 13, 13], 4, Whole),
    store("write_b64||store_b64", [77, 77, 77, 77], 8, Whole),
    store("write_b96||store_b96", [222, 222, 222, 222], 12, Whole),
    store("write_b128||store_b128", [223, 223, 223, 223], 16, Whole),
    store("write2_b32||store_2addr_b32", [14, 14, 14, 14], 4, Whole).paired(1),
    store("write2_b64||store_2addr_b64", [78, 78, 78, 78], 8, Whole).paired(1),
    store("write2st64_b32||store_2addr_stride64_b32", [15, 15, 15, 15], 4, Whole).paired(64),
    store("write2st64_b64||store_2addr_stride64_b64", [79, 79, 79, 79], 8, Whole).paired(64),
    store("write_b8_d16_hi||store_b8_d16_hi", [since(Gfx900, 84), 160, 160, 160], 1, High),
    store("write_b16_d16_hi||store_b16_d16_hi", [since(Gfx900, 85), 161, 161, 161], 2, High),
    atomic("add_u32", [0, 0, 0, 0], U32, ADD),
    atomic("sub_u32", [1, 1, 1, 1], U32, SUBTRACT),
    atomic("rsub_u32", [2, 2, 2, 2], U32, SUBTRACT_FROM),
    atomic("cond_sub_u32", [NO, NO, NO, 152], U32, SUBTRACT_IF_ENOUGH).returning([16; 4]),
    atomic("sub_clamp_u32", [NO, NO, NO, 153], U32, SUBTRACT_CLAMPED).returning([16; 4]),
    atomic("inc_u32", [3, 3, 3, 3], U32, INCREMENT),
    atomic("dec_u32", [4, 4, 4, 4], U32, DECREMENT),
    atomic("min_i32", [5, 5, 5, 5], I32, MIN),
    atomic("max_i32", [6, 6, 6, 6], I32, MAX),
    atomic("min_u32", [7, 7, 7, 7], U32, MIN),
    atomic("max_u32", [8, 8, 8, 8], U32, MAX),
    atomic("and_b32", [9, 9, 9, 9], U32, AND),
    atomic("or_b32", [10, 10, 10, 10], U32, OR),
    atomic("xor_b32", [11, 11, 11, 11], U32, XOR),
    atomic("mskor_b32", [12, 12, 12, 12], U32, MASK_OR),
    atomic("cmpst_b32", [16, 16, NO, NO], U32, COMPARE_STORE),
    atomic("cmpstore_b32", [NO, NO, 16, 16], U32, COMPARE_SWAP),
    atomic("wrxchg_b32||storexchg_b32", [45, 45, 45, 45], U32, SWAP).returning(ALWAYS),
    atomic("wrxchg2_b32||storexchg_2addr_b32", [46, 46, 46, 46], U32, SWAP).returning(ALWAYS).paired(1),
    atomic("wrxchg2st64_b32||storexchg_2addr_stride64_b32", [47, 47, 47, 47], U32, SWAP).returning(ALWAYS).paired(64),
    atomic("add_u64", [64, 64, 64, 64], U64, ADD),
    atomic("sub_u64", [65, 65, 65, 65], U64, SUBTRACT),
    atomic("rsub_u64", [66, 66, 66, 66], U64, SUBTRACT_FROM),
    atomic("inc_u64", [67, 67, 67, 67], U64, INCREMENT),
    atomic("dec_u64", [68, 68, 68, 68], U64, DECREMENT),
    atomic("min_i64", [69, 69, 69, 69], I64, MIN),
    atomic("max_i64", [70, 70, 70, 70], I64, MAX),
    atomic("min_u64", [71, 71, 71, 71], U64, MIN),
    atomic("max_u64", [72, 72, 72, 72], U64, MAX),
    atomic("and_b64", [73, 73, 73, 73], U64, AND),
    atomic("or_b64", [74, 74, 74, 74], U64, OR),
    atomic("xor_b64", [75, 75, 75, 75], U64, XOR),
    atomic("mskor_b64", [76, 76, 76, 76], U64, MASK_OR),
    atomic("cmpst_b64", [80, 80, NO, NO], U64, COMPARE_STORE),
    atomic("cmpstore_b64", [NO, NO, 80, 80], U64, COMPARE_SWAP),
    atomic("wrxchg_b64||storexchg_b64", [109, 109, 109, 109], U64, SWAP).returning(ALWAYS),
    atomic("wrxchg2_b64||storexchg_2addr_b64", [110, 110, 110, 110], U64, SWAP).returning(ALWAYS).paired(1),
    atomic("wrxchg2st64_b64||storexchg_2addr_stride64_b64", [111, 111, 111, 111], U64, SWAP)
        .returning(ALWAYS)
        .paired(64),
    atomic("add_f32", [21, 21, 21, 21], F32, Float(Format::F32, add)).returning([32, 64, 100, 100]),
    atomic("min_f32|||min_num_f32", [18, 18, 18, 18], F32, Float(Format::F32, min)),
    atomic("max_f32|||max_num_f32", [19, 19, 19, 19], F32, Float(Format::F32, max)),
    atomic("add_f64", [since(Gfx90a, 92), NO, NO, only(Gfx1250, 84)], F64, Float(Format::F64, add)),
    atomic("min_f64|||min_num_f64", [82, 82, 82, 82], F64, Float(Format::F64, min)),
    atomic("max_f64|||max_num_f64", [83, 83, 83, 83], F64, Float(Format::F64, max)),
    atomic("pk_add_f16", [since(Gfx942, 23), NO, NO, 154], Pair, Float(Format::F16, add)).returning([160, NO, NO, 16]),
    atomic("pk_add_bf16", [since(Gfx942, 24), NO, NO, 155], Pair, Float(Format::BF16, add))
        .returning([160, NO, NO, 16]),
    atomic("atomic_barrier_arrive_b64", [NO, NO, NO, only(Gfx1250, 117)], U64, ARRIVE).returning(ALWAYS),
];
