//! The scalar ALU. Instructions that steer the wave are in the decoder, since each has a form of its own.

use super::Type::{self, *};
use super::{Key, NO, Opcodes, bit_field, leading_signs, leading_zeros, pack, trailing_zeros};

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
}

const fn row(names: &'static str, opcodes: Opcodes, types: &'static [Type], compute: Compute) -> ScalarOpcode {
    ScalarOpcode { key: Key { names, opcodes }, types, compute, form: Ordinary }
}

impl ScalarOpcode {
    const fn with(self, form: Form) -> Self {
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

pub const SOP1: &[ScalarOpcode] = &[
    row("s_mov_b32", [0, 0], &[U32; 2], MOVE),
    row("s_mov_b64", [1, 1], &[U64; 2], MOVE),
    row("s_cmov_b32", [2, 2], &[U32; 3], Select).with(Updates),
    row("s_cmov_b64", [3, 3], &[U64; 3], Select).with(Updates),
    row("s_not_b32", [4, 30], &[U32; 2], Logic(|a, _| !a)),
    row("s_not_b64", [5, 31], &[U64; 2], Logic(|a, _| !a)),
    row("s_wqm_b32", [6, 28], &[U32; 2], WHOLE_QUADS),
    row("s_wqm_b64", [7, 29], &[U64; 2], WHOLE_QUADS),
    row("s_quadmask_b32", [40, 26], &[U32; 2], QUAD_MASK),
    row("s_quadmask_b64", [41, 27], &[U64; 2], QUAD_MASK),
    row("s_brev_b32", [8, 4], &[U32; 2], Plain(|a, _| a.reverse_bits() >> 32)),
    row("s_brev_b64", [9, 5], &[U64; 2], Plain(|a, _| a.reverse_bits())),
    row("s_bcnt0_i32_b32", [10, 22], &[U32; 2], Logic(|a, _| (32 - a.count_ones()).into())),
    row("s_bcnt0_i32_b64", [11, 23], &[U32, U64], Logic(|a, _| a.count_zeros().into())),
    row("s_bcnt1_i32_b32", [12, 24], &[U32; 2], COUNT_ONES),
    row("s_bcnt1_i32_b64", [13, 25], &[U32, U64], COUNT_ONES),
    row("s_ff0_i32_b32", [14, NO], &[U32; 2], Plain(|a, _| trailing_zeros(a ^ 0xffff_ffff))),
    row("s_ff0_i32_b64", [15, NO], &[U32, U64], Plain(|a, _| trailing_zeros(!a))),
    row("s_ff1_i32_b32|s_ctz_i32_b32", [16, 8], &[U32; 2], Plain(|a, _| trailing_zeros(a))),
    row("s_ff1_i32_b64|s_ctz_i32_b64", [17, 9], &[U32, U64], Plain(|a, _| trailing_zeros(a))),
    row("s_flbit_i32_b32|s_clz_i32_u32", [18, 10], &[U32; 2], Plain(|a, _| leading_zeros(a, 32))),
    row("s_flbit_i32_b64|s_clz_i32_u64", [19, 11], &[U32, U64], Plain(|a, _| leading_zeros(a, 64))),
    row("s_flbit_i32|s_cls_i32", [20, 12], &[I32; 2], Plain(|a, _| leading_signs(a, 32))),
    row("s_flbit_i32_i64|s_cls_i32_i64", [21, 13], &[I32, I64], Plain(|a, _| leading_signs(a, 64))),
    row("s_sext_i32_i8", [22, 14], &[I32; 2], Plain(|a, _| (a as i8).into())),
    row("s_sext_i32_i16", [23, 15], &[I32; 2], Plain(|a, _| (a as i16).into())),
    row("s_abs_i32", [48, 21], &[I32; 2], Logic(|a, _| a.abs())),
    row("s_bitset0_b32", [24, 16], &[U32; 3], Plain(|a, old| old & !(1 << (a & 31)))).with(Updates),
    row("s_bitset0_b64", [25, 17], &[U64, U32, U64], Plain(|a, old| old & !(1 << (a & 63)))).with(Updates),
    row("s_bitset1_b32", [26, 18], &[U32; 3], Plain(|a, old| old | 1 << (a & 31))).with(Updates),
    row("s_bitset1_b64", [27, 19], &[U64, U32, U64], Plain(|a, old| old | 1 << (a & 63))).with(Updates),
    row("s_bitreplicate_b64_b32", [55, 20], &[U64, U32], Plain(|a, _| (0..64).map(|i| (a >> (i / 2) & 1) << i).sum())),
    row("s_movrels_b32", [42, 64], &[U32; 2], MOVE).with(IndexesSource),
    row("s_movrels_b64", [43, 65], &[U64; 2], MOVE).with(IndexesSource),
    row("s_movreld_b32", [44, 66], &[U32; 2], MOVE).with(IndexesDestination),
    row("s_movreld_b64", [45, 67], &[U64; 2], MOVE).with(IndexesDestination),
    row("s_and_saveexec_b32", [NO, 32], &[U32; 3], AND).with(SavesExec),
    row("s_and_saveexec_b64", [32, 33], &[U64; 3], AND).with(SavesExec),
    row("s_or_saveexec_b32", [NO, 34], &[U32; 3], OR).with(SavesExec),
    row("s_or_saveexec_b64", [33, 35], &[U64; 3], OR).with(SavesExec),
    row("s_xor_saveexec_b32", [NO, 36], &[U32; 3], XOR).with(SavesExec),
    row("s_xor_saveexec_b64", [34, 37], &[U64; 3], XOR).with(SavesExec),
    row("s_nand_saveexec_b32", [NO, 38], &[U32; 3], NAND).with(SavesExec),
    row("s_nand_saveexec_b64", [37, 39], &[U64; 3], NAND).with(SavesExec),
    row("s_nor_saveexec_b32", [NO, 40], &[U32; 3], NOR).with(SavesExec),
    row("s_nor_saveexec_b64", [38, 41], &[U64; 3], NOR).with(SavesExec),
    row("s_xnor_saveexec_b32", [NO, 42], &[U32; 3], XNOR).with(SavesExec),
    row("s_xnor_saveexec_b64", [39, 43], &[U64; 3], XNOR).with(SavesExec),
    row("s_and_not0_saveexec_b32", [NO, 44], &[U32; 3], AND_NOT_FIRST).with(SavesExec),
    row("s_andn1_saveexec_b64|s_and_not0_saveexec_b64", [51, 45], &[U64; 3], AND_NOT_FIRST).with(SavesExec),
    row("s_or_not0_saveexec_b32", [NO, 46], &[U32; 3], OR_NOT_FIRST).with(SavesExec),
    row("s_orn1_saveexec_b64|s_or_not0_saveexec_b64", [52, 47], &[U64; 3], OR_NOT_FIRST).with(SavesExec),
    row("s_and_not1_saveexec_b32", [NO, 48], &[U32; 3], AND_NOT_SECOND).with(SavesExec),
    row("s_andn2_saveexec_b64|s_and_not1_saveexec_b64", [35, 49], &[U64; 3], AND_NOT_SECOND).with(SavesExec),
    row("s_or_not1_saveexec_b32", [NO, 50], &[U32; 3], OR_NOT_SECOND).with(SavesExec),
    row("s_orn2_saveexec_b64|s_or_not1_saveexec_b64", [36, 51], &[U64; 3], OR_NOT_SECOND).with(SavesExec),
    row("s_and_not0_wrexec_b32", [NO, 52], &[U32; 3], AND_NOT_FIRST).with(WritesExec),
    row("s_andn1_wrexec_b64|s_and_not0_wrexec_b64", [53, 53], &[U64; 3], AND_NOT_FIRST).with(WritesExec),
    row("s_and_not1_wrexec_b32", [NO, 54], &[U32; 3], AND_NOT_SECOND).with(WritesExec),
    row("s_andn2_wrexec_b64|s_and_not1_wrexec_b64", [54, 55], &[U64; 3], AND_NOT_SECOND).with(WritesExec),
];

pub const SOP2: &[ScalarOpcode] = &[
    row("s_add_u32", [0, 0], &[U32; 3], ADD),
    row("s_sub_u32", [1, 1], &[U32; 3], SUBTRACT),
    row("s_add_i32", [2, 2], &[I32; 3], ADD),
    row("s_sub_i32", [3, 3], &[I32; 3], SUBTRACT),
    row("s_addc_u32", [4, 4], &[U32; 3], Sum(|a, b, carry| a + b + carry)),
    row("s_subb_u32", [5, 5], &[U32; 3], Sum(|a, b, borrow| a - b - borrow)),
    row("s_lshl1_add_u32", [46, 14], &[U32; 3], Sum(|a, b, _| (a << 1) + b)),
    row("s_lshl2_add_u32", [47, 15], &[U32; 3], Sum(|a, b, _| (a << 2) + b)),
    row("s_lshl3_add_u32", [48, 16], &[U32; 3], Sum(|a, b, _| (a << 3) + b)),
    row("s_lshl4_add_u32", [49, 17], &[U32; 3], Sum(|a, b, _| (a << 4) + b)),
    row("s_absdiff_i32", [42, 6], &[I32; 3], Logic(|a, b| i64::from((a - b) as i32).abs())),
    row("s_mul_i32", [36, 44], &[I32; 3], MULTIPLY),
    row("s_mul_hi_u32", [44, 45], &[U32; 3], MULTIPLY_HIGH),
    row("s_mul_hi_i32", [45, 46], &[I32; 3], MULTIPLY_HIGH),
    row("s_min_i32", [6, 18], &[I32; 3], Choose(|a, b| a < b)),
    row("s_min_u32", [7, 19], &[U32; 3], Choose(|a, b| a < b)),
    row("s_max_i32", [8, 20], &[I32; 3], Choose(|a, b| a >= b)),
    row("s_max_u32", [9, 21], &[U32; 3], Choose(|a, b| a >= b)),
    row("s_cselect_b32", [10, 48], &[U32; 3], Select),
    row("s_cselect_b64", [11, 49], &[U64; 3], Select),
    row("s_and_b32", [12, 22], &[U32; 3], AND),
    row("s_and_b64", [13, 23], &[U64; 3], AND),
    row("s_or_b32", [14, 24], &[U32; 3], OR),
    row("s_or_b64", [15, 25], &[U64; 3], OR),
    row("s_xor_b32", [16, 26], &[U32; 3], XOR),
    row("s_xor_b64", [17, 27], &[U64; 3], XOR),
    row("s_andn2_b32|s_and_not1_b32", [18, 34], &[U32; 3], AND_NOT_SECOND),
    row("s_andn2_b64|s_and_not1_b64", [19, 35], &[U64; 3], AND_NOT_SECOND),
    row("s_orn2_b32|s_or_not1_b32", [20, 36], &[U32; 3], OR_NOT_SECOND),
    row("s_orn2_b64|s_or_not1_b64", [21, 37], &[U64; 3], OR_NOT_SECOND),
    row("s_nand_b32", [22, 28], &[U32; 3], NAND),
    row("s_nand_b64", [23, 29], &[U64; 3], NAND),
    row("s_nor_b32", [24, 30], &[U32; 3], NOR),
    row("s_nor_b64", [25, 31], &[U64; 3], NOR),
    row("s_xnor_b32", [26, 32], &[U32; 3], XNOR),
    row("s_xnor_b64", [27, 33], &[U64; 3], XNOR),
    row("s_lshl_b32", [28, 8], &[U32; 3], Logic(|a, b| a << (b & 31))),
    row("s_lshl_b64", [29, 9], &[U64, U64, U32], Logic(|a, b| a << (b & 63))),
    row("s_lshr_b32", [30, 10], &[U32; 3], Logic(|a, b| a >> (b & 31))),
    row("s_lshr_b64", [31, 11], &[U64, U64, U32], Logic(|a, b| (a as u64 >> (b & 63)) as i64)),
    row("s_ashr_i32", [32, 12], &[I32; 3], Logic(|a, b| a >> (b & 31))),
    row("s_ashr_i64", [33, 13], &[I64, I64, U32], Logic(|a, b| a >> (b & 63))),
    row("s_bfm_b32", [34, 42], &[U32; 3], Plain(|a, b| !(-1 << (a & 31)) << (b & 31))),
    row("s_bfm_b64", [35, 43], &[U64, U32, U32], Plain(|a, b| !(-1 << (a & 63)) << (b & 63))),
    row("s_bfe_u32", [37, 38], &[U32; 3], Logic(|a, b| bit_field(a, b & 31, b >> 16 & 127, false))),
    row("s_bfe_i32", [38, 39], &[I32; 3], Logic(|a, b| bit_field(a, b & 31, b >> 16 & 127, true))),
    row("s_bfe_u64", [39, 40], &[U64, U64, U32], Logic(|a, b| bit_field(a, b & 63, b >> 16 & 127, false))),
    row("s_bfe_i64", [40, 41], &[I64, I64, U32], Logic(|a, b| bit_field(a, b & 63, b >> 16 & 127, true))),
    row("s_pack_ll_b32_b16", [50, 50], &[U32; 3], Plain(pack)),
    row("s_pack_lh_b32_b16", [51, 51], &[U32; 3], Plain(|a, b| pack(a, b >> 16))),
    row("s_pack_hh_b32_b16", [52, 52], &[U32; 3], Plain(|a, b| pack(a >> 16, b >> 16))),
    row("s_pack_hl_b32_b16", [NO, 53], &[U32; 3], Plain(|a, b| pack(a >> 16, b))),
];

pub const SOPC: &[ScalarOpcode] = &[
    row("s_cmp_eq_i32", [0, 0], &[I32; 3], EQ),
    row("s_cmp_lg_i32", [1, 1], &[I32; 3], NE),
    row("s_cmp_gt_i32", [2, 2], &[I32; 3], GT),
    row("s_cmp_ge_i32", [3, 3], &[I32; 3], GE),
    row("s_cmp_lt_i32", [4, 4], &[I32; 3], LT),
    row("s_cmp_le_i32", [5, 5], &[I32; 3], LE),
    row("s_cmp_eq_u32", [6, 6], &[U32; 3], EQ),
    row("s_cmp_lg_u32", [7, 7], &[U32; 3], NE),
    row("s_cmp_gt_u32", [8, 8], &[U32; 3], GT),
    row("s_cmp_ge_u32", [9, 9], &[U32; 3], GE),
    row("s_cmp_lt_u32", [10, 10], &[U32; 3], LT),
    row("s_cmp_le_u32", [11, 11], &[U32; 3], LE),
    row("s_cmp_eq_u64", [18, 16], &[U64; 3], EQ),
    row("s_cmp_lg_u64", [19, 17], &[U64; 3], NE),
    row("s_bitcmp0_b32", [12, 12], &[U32; 3], Test(|a, b| a >> (b & 31) & 1 == 0)),
    row("s_bitcmp1_b32", [13, 13], &[U32; 3], Test(|a, b| a >> (b & 31) & 1 == 1)),
    row("s_bitcmp0_b64", [14, 14], &[U64, U64, U32], Test(|a, b| a >> (b & 63) & 1 == 0)),
    row("s_bitcmp1_b64", [15, 15], &[U64, U64, U32], Test(|a, b| a >> (b & 63) & 1 == 1)),
];

/// The first source is the instruction's constant and the second its register, so comparisons read backwards.
pub const SOPK: &[ScalarOpcode] = &[
    row("s_movk_i32", [0, 0], &[I32, I16], MOVE),
    row("s_cmovk_i32", [1, 2], &[I32, I16, I32], Select).with(Updates),
    row("s_addk_i32", [14, 15], &[I32, I16, I32], ADD).with(Updates),
    row("s_mulk_i32", [15, 16], &[I32, I16, I32], MULTIPLY).with(Updates),
    row("s_cmpk_eq_i32", [2, 3], &[I32, I16, I32], EQ),
    row("s_cmpk_lg_i32", [3, 4], &[I32, I16, I32], NE),
    row("s_cmpk_gt_i32", [4, 5], &[I32, I16, I32], LT),
    row("s_cmpk_ge_i32", [5, 6], &[I32, I16, I32], LE),
    row("s_cmpk_lt_i32", [6, 7], &[I32, I16, I32], GT),
    row("s_cmpk_le_i32", [7, 8], &[I32, I16, I32], GE),
    row("s_cmpk_eq_u32", [8, 9], &[U32, U16, U32], EQ),
    row("s_cmpk_lg_u32", [9, 10], &[U32, U16, U32], NE),
    row("s_cmpk_gt_u32", [10, 11], &[U32, U16, U32], LT),
    row("s_cmpk_ge_u32", [11, 12], &[U32, U16, U32], LE),
    row("s_cmpk_lt_u32", [12, 13], &[U32, U16, U32], GT),
    row("s_cmpk_le_u32", [13, 14], &[U32, U16, U32], GE),
];
