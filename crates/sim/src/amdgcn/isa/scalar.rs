//! The SALU. Instructions that steer the wave are in the decoder, since each has a form of its own.

use super::Isa::Gfx900;
use super::Type::{self, *};
use super::since;
use super::{
    Key, NO, Opcodes, bit_field, key, leading_signs, leading_zeros, pack, scalar_float, trailing_zeros, vector,
};

#[derive(Debug)]
pub struct ScalarOpcode {
    pub key: Key,
    /// The result's type, then the sources'.
    pub types: &'static [Type],
    pub compute: Compute,
    pub form: Form,
}

#[derive(Clone, Copy, Debug)]
pub enum Compute {
    /// Leaves `scc` alone.
    Plain(fn(i64, i64) -> i64),
    /// Sets `scc` if the result is not zero.
    Logic(fn(i64, i64) -> i64),
    /// Sets `scc` if the result does not fit its type. It is given `scc` as a carry.
    Sum(fn(i64, i64, i64) -> i64),
    /// Gives the first source if `scc` is set, and otherwise the second.
    Select,
    /// The same, having set `scc` by this test.
    Choose(fn(i64, i64) -> bool),
    /// Only sets `scc`.
    Test(fn(i64, i64) -> bool),
    /// As one lane of the VALU would. It leaves `scc` alone.
    Float(vector::Compute),
    /// Only sets `scc`, by this condition of a vector comparison.
    FloatTest(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Ordinary,
    /// The second source is the destination.
    Updates,
    /// The second source is `exec`, which takes the result. The destination takes the old `exec`.
    SavesExec,
    /// The same, but the destination takes the new `exec`.
    WritesExec,
    /// `m0` is added to the number of the source.
    IndexesSource,
    IndexesDestination,
    /// The third source is the destination.
    Accumulates,
    /// A literal follows the instruction, as the second of three sources or as the third.
    LiteralFactor,
    LiteralAddend,
}

#[derive(Clone, Copy, Debug)]
pub enum Table {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
}

impl Table {
    pub fn name(self) -> &'static str {
        ["SOP1", "SOP2", "SOPC", "SOPK"][self as usize]
    }

    pub fn rows(self) -> impl Iterator<Item = &'static ScalarOpcode> {
        let (integers, floats) = match self {
            Self::Sop1 => (SOP1, scalar_float::SOP1),
            Self::Sop2 => (SOP2, scalar_float::SOP2),
            Self::Sopc => (SOPC, scalar_float::SOPC),
            Self::Sopk => (SOPK, &[][..]),
        };
        integers.iter().chain(floats)
    }
}

const fn row(names: &'static str, opcodes: Opcodes, types: &'static [Type], compute: Compute) -> ScalarOpcode {
    ScalarOpcode { key: key(names, opcodes), types, compute, form: Ordinary }
}

impl ScalarOpcode {
    pub(super) const fn with(self, form: Form) -> Self {
        ScalarOpcode { form, ..self }
    }
}

use Compute::*;
use Form::*;

const MOVE: Compute = Plain(|a, _| a);
const AND: Compute = Logic(|a, b| a & b);
const OR: Compute = Logic(|a, b| a | b);
const XOR: Compute = Logic(|a, b| a ^ b);
const NAND: Compute = Logic(|a, b| !(a & b));
const NOR: Compute = Logic(|a, b| !(a | b));
const XNOR: Compute = Logic(|a, b| !(a ^ b));
const AND_NOT_FIRST: Compute = Logic(|a, b| !a & b);
const AND_NOT_SECOND: Compute = Logic(|a, b| a & !b);
const OR_NOT_FIRST: Compute = Logic(|a, b| !a | b);
const OR_NOT_SECOND: Compute = Logic(|a, b| a | !b);
const ADD: Compute = Sum(|a, b, _| a + b);
const SUBTRACT: Compute = Sum(|a, b, _| a - b);
const MULTIPLY: Compute = Plain(i64::wrapping_mul);
const MULTIPLY_HIGH: Compute = Plain(|a, b| a.wrapping_mul(b) >> 32);
const COUNT_ONES: Compute = Logic(|a, _| a.count_ones().into());
const WHOLE_QUADS: Compute = Logic(|a, _| (0..16).map(|quad| any_of_quad(a, quad) * (15 << (4 * quad))).sum());
const QUAD_MASK: Compute = Logic(|a, _| (0..16).map(|quad| any_of_quad(a, quad) << quad).sum());
const EQ: Compute = Test(|a, b| a == b);
const NE: Compute = Test(|a, b| a != b);
const GT: Compute = Test(|a, b| a > b);
const GE: Compute = Test(|a, b| a >= b);
const LT: Compute = Test(|a, b| a < b);
const LE: Compute = Test(|a, b| a <= b);

fn any_of_quad(mask: i64, quad: i64) -> i64 {
    (mask >> (4 * quad) & 15 != 0).into()
}

const SOP1: &[ScalarOpcode] = &[
    row("s_mov_b32", [0, 3, 0, 0], &[U32; 2], MOVE),
    row("s_mov_b64", [1, 4, 1, 1], &[U64; 2], MOVE),
    row("s_cmov_b32", [2, 5, 2, 2], &[U32; 3], Select).with(Updates),
    row("s_cmov_b64", [3, 6, 3, 3], &[U64; 3], Select).with(Updates),
    row("s_not_b32", [4, 7, 30, 30], &[U32; 2], Logic(|a, _| !a)),
    row("s_not_b64", [5, 8, 31, 31], &[U64; 2], Logic(|a, _| !a)),
    row("s_wqm_b32", [6, 9, 28, 28], &[U32; 2], WHOLE_QUADS),
    row("s_wqm_b64", [7, 10, 29, 29], &[U64; 2], WHOLE_QUADS),
    row("s_quadmask_b32", [40, 44, 26, 26], &[U32; 2], QUAD_MASK),
    row("s_quadmask_b64", [41, 45, 27, 27], &[U64; 2], QUAD_MASK),
    row("s_brev_b32", [8, 11, 4, 4], &[U32; 2], Plain(|a, _| a.reverse_bits() >> 32)),
    row("s_brev_b64", [9, 12, 5, 5], &[U64; 2], Plain(|a, _| a.reverse_bits())),
    row("s_bcnt0_i32_b32", [10, 13, 22, 22], &[U32; 2], Logic(|a, _| (32 - a.count_ones()).into())),
    row("s_bcnt0_i32_b64", [11, 14, 23, 23], &[U32, U64], Logic(|a, _| a.count_zeros().into())),
    row("s_bcnt1_i32_b32", [12, 15, 24, 24], &[U32; 2], COUNT_ONES),
    row("s_bcnt1_i32_b64", [13, 16, 25, 25], &[U32, U64], COUNT_ONES),
    row("s_ff0_i32_b32", [14, 17, NO, NO], &[U32; 2], Plain(|a, _| trailing_zeros(a ^ 0xffff_ffff))),
    row("s_ff0_i32_b64", [15, 18, NO, NO], &[U32, U64], Plain(|a, _| trailing_zeros(!a))),
    row("s_ff1_i32_b32||s_ctz_i32_b32", [16, 19, 8, 8], &[U32; 2], Plain(|a, _| trailing_zeros(a))),
    row("s_ff1_i32_b64||s_ctz_i32_b64", [17, 20, 9, 9], &[U32, U64], Plain(|a, _| trailing_zeros(a))),
    row("s_flbit_i32_b32||s_clz_i32_u32", [18, 21, 10, 10], &[U32; 2], Plain(|a, _| leading_zeros(a, 32))),
    row("s_flbit_i32_b64||s_clz_i32_u64", [19, 22, 11, 11], &[U32, U64], Plain(|a, _| leading_zeros(a, 64))),
    row("s_flbit_i32||s_cls_i32", [20, 23, 12, 12], &[I32; 2], Plain(|a, _| leading_signs(a, 32))),
    row("s_flbit_i32_i64||s_cls_i32_i64", [21, 24, 13, 13], &[I32, I64], Plain(|a, _| leading_signs(a, 64))),
    row("s_sext_i32_i8", [22, 25, 14, 14], &[I32; 2], Plain(|a, _| (a as i8).into())),
    row("s_sext_i32_i16", [23, 26, 15, 15], &[I32; 2], Plain(|a, _| (a as i16).into())),
    row("s_abs_i32", [48, 52, 21, 21], &[I32; 2], Logic(|a, _| a.abs())),
    row("s_bitset0_b32", [24, 27, 16, 16], &[U32; 3], Plain(|a, old| old & !(1 << (a & 31)))).with(Updates),
    row("s_bitset0_b64", [25, 28, 17, 17], &[U64, U32, U64], Plain(|a, old| old & !(1 << (a & 63)))).with(Updates),
    row("s_bitset1_b32", [26, 29, 18, 18], &[U32; 3], Plain(|a, old| old | 1 << (a & 31))).with(Updates),
    row("s_bitset1_b64", [27, 30, 19, 19], &[U64, U32, U64], Plain(|a, old| old | 1 << (a & 63))).with(Updates),
    row(
        "s_bitreplicate_b64_b32",
        [since(Gfx900, 55), 59, 20, 20],
        &[U64, U32],
        Plain(|a, _| (0..64).map(|i| (a >> (i / 2) & 1) << i).sum()),
    ),
    row("s_movrels_b32", [42, 46, 64, 64], &[U32; 2], MOVE).with(IndexesSource),
    row("s_movrels_b64", [43, 47, 65, 65], &[U64; 2], MOVE).with(IndexesSource),
    row("s_movreld_b32", [44, 48, 66, 66], &[U32; 2], MOVE).with(IndexesDestination),
    row("s_movreld_b64", [45, 49, 67, 67], &[U64; 2], MOVE).with(IndexesDestination),
    row("s_and_saveexec_b32", [NO, 60, 32, 32], &[U32; 3], AND).with(SavesExec),
    row("s_and_saveexec_b64", [32, 36, 33, 33], &[U64; 3], AND).with(SavesExec),
    row("s_or_saveexec_b32", [NO, 61, 34, 34], &[U32; 3], OR).with(SavesExec),
    row("s_or_saveexec_b64", [33, 37, 35, 35], &[U64; 3], OR).with(SavesExec),
    row("s_xor_saveexec_b32", [NO, 62, 36, 36], &[U32; 3], XOR).with(SavesExec),
    row("s_xor_saveexec_b64", [34, 38, 37, 37], &[U64; 3], XOR).with(SavesExec),
    row("s_nand_saveexec_b32", [NO, 65, 38, 38], &[U32; 3], NAND).with(SavesExec),
    row("s_nand_saveexec_b64", [37, 41, 39, 39], &[U64; 3], NAND).with(SavesExec),
    row("s_nor_saveexec_b32", [NO, 66, 40, 40], &[U32; 3], NOR).with(SavesExec),
    row("s_nor_saveexec_b64", [38, 42, 41, 41], &[U64; 3], NOR).with(SavesExec),
    row("s_xnor_saveexec_b32", [NO, 67, 42, 42], &[U32; 3], XNOR).with(SavesExec),
    row("s_xnor_saveexec_b64", [39, 43, 43, 43], &[U64; 3], XNOR).with(SavesExec),
    row("s_andn1_saveexec_b32||s_and_not0_saveexec_b32", [NO, 68, 44, 44], &[U32; 3], AND_NOT_FIRST).with(SavesExec),
    row("s_andn1_saveexec_b64||s_and_not0_saveexec_b64", [since(Gfx900, 51), 55, 45, 45], &[U64; 3], AND_NOT_FIRST)
        .with(SavesExec),
    row("s_orn1_saveexec_b32||s_or_not0_saveexec_b32", [NO, 69, 46, 46], &[U32; 3], OR_NOT_FIRST).with(SavesExec),
    row("s_orn1_saveexec_b64||s_or_not0_saveexec_b64", [since(Gfx900, 52), 56, 47, 47], &[U64; 3], OR_NOT_FIRST)
        .with(SavesExec),
    row("s_andn2_saveexec_b32||s_and_not1_saveexec_b32", [NO, 63, 48, 48], &[U32; 3], AND_NOT_SECOND).with(SavesExec),
    row("s_andn2_saveexec_b64||s_and_not1_saveexec_b64", [35, 39, 49, 49], &[U64; 3], AND_NOT_SECOND).with(SavesExec),
    row("s_orn2_saveexec_b32||s_or_not1_saveexec_b32", [NO, 64, 50, 50], &[U32; 3], OR_NOT_SECOND).with(SavesExec),
    row("s_orn2_saveexec_b64||s_or_not1_saveexec_b64", [36, 40, 51, 51], &[U64; 3], OR_NOT_SECOND).with(SavesExec),
    row("s_andn1_wrexec_b32||s_and_not0_wrexec_b32", [NO, 70, 52, 52], &[U32; 3], AND_NOT_FIRST).with(WritesExec),
    row("s_andn1_wrexec_b64||s_and_not0_wrexec_b64", [since(Gfx900, 53), 57, 53, 53], &[U64; 3], AND_NOT_FIRST)
        .with(WritesExec),
    row("s_andn2_wrexec_b32||s_and_not1_wrexec_b32", [NO, 71, 54, 54], &[U32; 3], AND_NOT_SECOND).with(WritesExec),
    row("s_andn2_wrexec_b64||s_and_not1_wrexec_b64", [since(Gfx900, 54), 58, 55, 55], &[U64; 3], AND_NOT_SECOND)
        .with(WritesExec),
];

const SOP2: &[ScalarOpcode] = &[
    row("s_add_u32|||s_add_co_u32", [0, 0, 0, 0], &[U32; 3], ADD),
    row("s_sub_u32|||s_sub_co_u32", [1, 1, 1, 1], &[U32; 3], SUBTRACT),
    row("s_add_i32|||s_add_co_i32", [2, 2, 2, 2], &[I32; 3], ADD),
    row("s_sub_i32|||s_sub_co_i32", [3, 3, 3, 3], &[I32; 3], SUBTRACT),
    row("s_addc_u32|||s_add_co_ci_u32", [4, 4, 4, 4], &[U32; 3], Sum(|a, b, carry| a + b + carry)),
    row("s_subb_u32|||s_sub_co_ci_u32", [5, 5, 5, 5], &[U32; 3], Sum(|a, b, borrow| a - b - borrow)),
    row("s_lshl1_add_u32", [since(Gfx900, 46), 46, 14, 14], &[U32; 3], Sum(|a, b, _| (a << 1) + b)),
    row("s_lshl2_add_u32", [since(Gfx900, 47), 47, 15, 15], &[U32; 3], Sum(|a, b, _| (a << 2) + b)),
    row("s_lshl3_add_u32", [since(Gfx900, 48), 48, 16, 16], &[U32; 3], Sum(|a, b, _| (a << 3) + b)),
    row("s_lshl4_add_u32", [since(Gfx900, 49), 49, 17, 17], &[U32; 3], Sum(|a, b, _| (a << 4) + b)),
    row("s_absdiff_i32", [42, 44, 6, 6], &[I32; 3], Logic(|a, b| i64::from((a - b) as i32).abs())),
    row("s_mul_i32", [36, 38, 44, 44], &[I32; 3], MULTIPLY),
    row("s_mul_hi_u32", [since(Gfx900, 44), 53, 45, 45], &[U32; 3], MULTIPLY_HIGH),
    row("s_mul_hi_i32", [since(Gfx900, 45), 54, 46, 46], &[I32; 3], MULTIPLY_HIGH),
    row("s_add_nc_u64", [NO, NO, NO, 83], &[U64; 3], Plain(i64::wrapping_add)),
    row("s_sub_nc_u64", [NO, NO, NO, 84], &[U64; 3], Plain(i64::wrapping_sub)),
    row("s_mul_u64", [NO, NO, NO, 85], &[U64; 3], MULTIPLY),
    row("s_min_i32", [6, 6, 18, 18], &[I32; 3], Choose(|a, b| a < b)),
    row("s_min_u32", [7, 7, 19, 19], &[U32; 3], Choose(|a, b| a < b)),
    row("s_max_i32", [8, 8, 20, 20], &[I32; 3], Choose(|a, b| a >= b)),
    row("s_max_u32", [9, 9, 21, 21], &[U32; 3], Choose(|a, b| a >= b)),
    row("s_cselect_b32", [10, 10, 48, 48], &[U32; 3], Select),
    row("s_cselect_b64", [11, 11, 49, 49], &[U64; 3], Select),
    row("s_and_b32", [12, 14, 22, 22], &[U32; 3], AND),
    row("s_and_b64", [13, 15, 23, 23], &[U64; 3], AND),
    row("s_or_b32", [14, 16, 24, 24], &[U32; 3], OR),
    row("s_or_b64", [15, 17, 25, 25], &[U64; 3], OR),
    row("s_xor_b32", [16, 18, 26, 26], &[U32; 3], XOR),
    row("s_xor_b64", [17, 19, 27, 27], &[U64; 3], XOR),
    row("s_andn2_b32||s_and_not1_b32", [18, 20, 34, 34], &[U32; 3], AND_NOT_SECOND),
    row("s_andn2_b64||s_and_not1_b64", [19, 21, 35, 35], &[U64; 3], AND_NOT_SECOND),
    row("s_orn2_b32||s_or_not1_b32", [20, 22, 36, 36], &[U32; 3], OR_NOT_SECOND),
    row("s_orn2_b64||s_or_not1_b64", [21, 23, 37, 37], &[U64; 3], OR_NOT_SECOND),
    row("s_nand_b32", [22, 24, 28, 28], &[U32; 3], NAND),
    row("s_nand_b64", [23, 25, 29, 29], &[U64; 3], NAND),
    row("s_nor_b32", [24, 26, 30, 30], &[U32; 3], NOR),
    row("s_nor_b64", [25, 27, 31, 31], &[U64; 3], NOR),
    row("s_xnor_b32", [26, 28, 32, 32], &[U32; 3], XNOR),
    row("s_xnor_b64", [27, 29, 33, 33], &[U64; 3], XNOR),
    row("s_lshl_b32", [28, 30, 8, 8], &[U32; 3], Logic(|a, b| a << (b & 31))),
    row("s_lshl_b64", [29, 31, 9, 9], &[U64, U64, U32], Logic(|a, b| a << (b & 63))),
    row("s_lshr_b32", [30, 32, 10, 10], &[U32; 3], Logic(|a, b| a >> (b & 31))),
    row("s_lshr_b64", [31, 33, 11, 11], &[U64, U64, U32], Logic(|a, b| (a as u64 >> (b & 63)) as i64)),
    row("s_ashr_i32", [32, 34, 12, 12], &[I32; 3], Logic(|a, b| a >> (b & 31))),
    row("s_ashr_i64", [33, 35, 13, 13], &[I64, I64, U32], Logic(|a, b| a >> (b & 63))),
    row("s_bfm_b32", [34, 36, 42, 42], &[U32; 3], Plain(|a, b| !(-1 << (a & 31)) << (b & 31))),
    row("s_bfm_b64", [35, 37, 43, 43], &[U64, U32, U32], Plain(|a, b| !(-1 << (a & 63)) << (b & 63))),
    row("s_bfe_u32", [37, 39, 38, 38], &[U32; 3], Logic(|a, b| bit_field(a, b & 31, b >> 16 & 127, false))),
    row("s_bfe_i32", [38, 40, 39, 39], &[I32; 3], Logic(|a, b| bit_field(a, b & 31, b >> 16 & 127, true))),
    row("s_bfe_u64", [39, 41, 40, 40], &[U64, U64, U32], Logic(|a, b| bit_field(a, b & 63, b >> 16 & 127, false))),
    row("s_bfe_i64", [40, 42, 41, 41], &[I64, I64, U32], Logic(|a, b| bit_field(a, b & 63, b >> 16 & 127, true))),
    row("s_pack_ll_b32_b16", [since(Gfx900, 50), 50, 50, 50], &[U32; 3], Plain(pack)),
    row("s_pack_lh_b32_b16", [since(Gfx900, 51), 51, 51, 51], &[U32; 3], Plain(|a, b| pack(a, b >> 16))),
    row("s_pack_hh_b32_b16", [since(Gfx900, 52), 52, 52, 52], &[U32; 3], Plain(|a, b| pack(a >> 16, b >> 16))),
    row("s_pack_hl_b32_b16", [NO, NO, 53, 53], &[U32; 3], Plain(|a, b| pack(a >> 16, b))),
];

const SOPC: &[ScalarOpcode] = &[
    row("s_cmp_eq_i32", [0, 0, 0, 0], &[I32; 3], EQ),
    row("s_cmp_lg_i32", [1, 1, 1, 1], &[I32; 3], NE),
    row("s_cmp_gt_i32", [2, 2, 2, 2], &[I32; 3], GT),
    row("s_cmp_ge_i32", [3, 3, 3, 3], &[I32; 3], GE),
    row("s_cmp_lt_i32", [4, 4, 4, 4], &[I32; 3], LT),
    row("s_cmp_le_i32", [5, 5, 5, 5], &[I32; 3], LE),
    row("s_cmp_eq_u32", [6, 6, 6, 6], &[U32; 3], EQ),
    row("s_cmp_lg_u32", [7, 7, 7, 7], &[U32; 3], NE),
    row("s_cmp_gt_u32", [8, 8, 8, 8], &[U32; 3], GT),
    row("s_cmp_ge_u32", [9, 9, 9, 9], &[U32; 3], GE),
    row("s_cmp_lt_u32", [10, 10, 10, 10], &[U32; 3], LT),
    row("s_cmp_le_u32", [11, 11, 11, 11], &[U32; 3], LE),
    row("s_cmp_eq_u64", [18, 18, 16, 16], &[U64; 3], EQ),
    row("s_cmp_lg_u64", [19, 19, 17, 17], &[U64; 3], NE),
    row("s_bitcmp0_b32", [12, 12, 12, 12], &[U32; 3], Test(|a, b| a >> (b & 31) & 1 == 0)),
    row("s_bitcmp1_b32", [13, 13, 13, 13], &[U32; 3], Test(|a, b| a >> (b & 31) & 1 == 1)),
    row("s_bitcmp0_b64", [14, 14, 14, 14], &[U64, U64, U32], Test(|a, b| a >> (b & 63) & 1 == 0)),
    row("s_bitcmp1_b64", [15, 15, 15, 15], &[U64, U64, U32], Test(|a, b| a >> (b & 63) & 1 == 1)),
];

/// The first source is the instruction's constant and the second its register, so comparisons read backwards.
const SOPK: &[ScalarOpcode] = &[
    row("s_movk_i32", [0, 0, 0, 0], &[I32, I16], MOVE),
    row("s_cmovk_i32", [1, 2, 2, 2], &[I32, I16, I32], Select).with(Updates),
    row("s_addk_i32|||s_addk_co_i32", [14, 15, 15, 15], &[I32, I16, I32], ADD).with(Updates),
    row("s_mulk_i32", [15, 16, 16, 16], &[I32, I16, I32], MULTIPLY).with(Updates),
    row("s_cmpk_eq_i32", [2, 3, 3, NO], &[I32, I16, I32], EQ),
    row("s_cmpk_lg_i32", [3, 4, 4, NO], &[I32, I16, I32], NE),
    row("s_cmpk_gt_i32", [4, 5, 5, NO], &[I32, I16, I32], LT),
    row("s_cmpk_ge_i32", [5, 6, 6, NO], &[I32, I16, I32], LE),
    row("s_cmpk_lt_i32", [6, 7, 7, NO], &[I32, I16, I32], GT),
    row("s_cmpk_le_i32", [7, 8, 8, NO], &[I32, I16, I32], GE),
    row("s_cmpk_eq_u32", [8, 9, 9, NO], &[U32, U16, U32], EQ),
    row("s_cmpk_lg_u32", [9, 10, 10, NO], &[U32, U16, U32], NE),
    row("s_cmpk_gt_u32", [10, 11, 11, NO], &[U32, U16, U32], LT),
    row("s_cmpk_ge_u32", [11, 12, 12, NO], &[U32, U16, U32], LE),
    row("s_cmpk_lt_u32", [12, 13, 13, NO], &[U32, U16, U32], GT),
    row("s_cmpk_le_u32", [13, 14, 14, NO], &[U32, U16, U32], GE),
];
