//! The SALU's floating point, which gives the same results as the VALU's.

use super::Isa::Gfx1150;
use super::Type::{self, *};
use super::compare::FLOAT;
use super::scalar::{Compute, Form, ScalarOpcode};
use super::vector::Compute::General;
use super::vector::{self, FADD, FMA, FMAX, FMAXIMUM, FMIN, FMINIMUM, FMUL, FSUB, PACK_TOWARD_ZERO};
use super::vop1::{CEIL, CONVERT, FLOOR, ROUND_EVEN, TRUNC};
use super::{Cell, NO, key, since};
use crate::float::Format;

const fn row(names: &'static str, opcode: Cell, types: &'static [Type], compute: vector::Compute) -> ScalarOpcode {
    let key = key(names, [NO, NO, since(Gfx1150, opcode), opcode]);
    ScalarOpcode { key, types, compute: Compute::Float(compute), form: Form::Ordinary }
}

const fn newest(name: &'static str, opcode: Cell, types: &'static [Type], compute: vector::Compute) -> ScalarOpcode {
    ScalarOpcode { key: key(name, [NO, NO, NO, opcode]), ..row(name, opcode, types, compute) }
}

/// The low bits of the opcode are the condition, as for a vector comparison.
const fn test(name: &'static str, opcode: Cell, types: &'static [Type]) -> ScalarOpcode {
    ScalarOpcode { compute: Compute::FloatTest(opcode as u8 & 15), ..row(name, opcode, types, FLOAT) }
}

const HIGH_HALF: vector::Compute = General(|lane, a, _, _| lane.real([0; 3], Format::F16.to_f64(a >> 16)));

pub const SOP1: &[ScalarOpcode] = &[
    row("s_ceil_f32", 96, &[F32; 2], CEIL),
    row("s_floor_f32", 97, &[F32; 2], FLOOR),
    row("s_trunc_f32", 98, &[F32; 2], TRUNC),
    row("s_rndne_f32", 99, &[F32; 2], ROUND_EVEN),
    row("s_cvt_f32_i32", 100, &[F32, I32], CONVERT),
    row("s_cvt_f32_u32", 101, &[F32, U32], CONVERT),
    row("s_cvt_i32_f32", 102, &[I32, F32], CONVERT),
    row("s_cvt_u32_f32", 103, &[U32, F32], CONVERT),
    row("s_cvt_f16_f32", 104, &[F16, F32], CONVERT),
    row("s_cvt_f32_f16", 105, &[F32, F16], CONVERT),
    row("s_cvt_hi_f32_f16", 106, &[F32, Pair], HIGH_HALF),
    row("s_ceil_f16", 107, &[F16; 2], CEIL),
    row("s_floor_f16", 108, &[F16; 2], FLOOR),
    row("s_trunc_f16", 109, &[F16; 2], TRUNC),
    row("s_rndne_f16", 110, &[F16; 2], ROUND_EVEN),
];

pub const SOP2: &[ScalarOpcode] = &[
    row("s_add_f32", 64, &[F32; 3], FADD),
    row("s_sub_f32", 65, &[F32; 3], FSUB),
    row("s_min_f32|||s_min_num_f32", 66, &[F32; 3], FMIN),
    row("s_max_f32|||s_max_num_f32", 67, &[F32; 3], FMAX),
    row("s_mul_f32", 68, &[F32; 3], FMUL),
    row("s_fmaak_f32", 69, &[F32; 4], FMA).with(Form::LiteralAddend),
    row("s_fmamk_f32", 70, &[F32; 4], FMA).with(Form::LiteralFactor),
    row("s_fmac_f32", 71, &[F32; 4], FMA).with(Form::Accumulates),
    row("s_cvt_pk_rtz_f16_f32", 72, &[Pair, F32, F32], PACK_TOWARD_ZERO),
    row("s_add_f16", 73, &[F16; 3], FADD),
    row("s_sub_f16", 74, &[F16; 3], FSUB),
    row("s_min_f16|||s_min_num_f16", 75, &[F16; 3], FMIN),
    row("s_max_f16|||s_max_num_f16", 76, &[F16; 3], FMAX),
    row("s_mul_f16", 77, &[F16; 3], FMUL),
    row("s_fmac_f16", 78, &[F16; 4], FMA).with(Form::Accumulates),
    newest("s_minimum_f32", 79, &[F32; 3], FMINIMUM),
    newest("s_maximum_f32", 80, &[F32; 3], FMAXIMUM),
    newest("s_minimum_f16", 81, &[F16; 3], FMINIMUM),
    newest("s_maximum_f16", 82, &[F16; 3], FMAXIMUM),
];

pub const SOPC: &[ScalarOpcode] = &[
    test("s_cmp_lt_f32", 65, &[F32; 3]),
    test("s_cmp_eq_f32", 66, &[F32; 3]),
    test("s_cmp_le_f32", 67, &[F32; 3]),
    test("s_cmp_gt_f32", 68, &[F32; 3]),
    test("s_cmp_lg_f32", 69, &[F32; 3]),
    test("s_cmp_ge_f32", 70, &[F32; 3]),
    test("s_cmp_o_f32", 71, &[F32; 3]),
    test("s_cmp_u_f32", 72, &[F32; 3]),
    test("s_cmp_nge_f32", 73, &[F32; 3]),
    test("s_cmp_nlg_f32", 74, &[F32; 3]),
    test("s_cmp_ngt_f32", 75, &[F32; 3]),
    test("s_cmp_nle_f32", 76, &[F32; 3]),
    test("s_cmp_neq_f32", 77, &[F32; 3]),
    test("s_cmp_nlt_f32", 78, &[F32; 3]),
    test("s_cmp_lt_f16", 81, &[F16; 3]),
    test("s_cmp_eq_f16", 82, &[F16; 3]),
    test("s_cmp_le_f16", 83, &[F16; 3]),
    test("s_cmp_gt_f16", 84, &[F16; 3]),
    test("s_cmp_lg_f16", 85, &[F16; 3]),
    test("s_cmp_ge_f16", 86, &[F16; 3]),
    test("s_cmp_o_f16", 87, &[F16; 3]),
    test("s_cmp_u_f16", 88, &[F16; 3]),
    test("s_cmp_nge_f16", 89, &[F16; 3]),
    test("s_cmp_nlg_f16", 90, &[F16; 3]),
    test("s_cmp_ngt_f16", 91, &[F16; 3]),
    test("s_cmp_nle_f16", 92, &[F16; 3]),
    test("s_cmp_neq_f16", 93, &[F16; 3]),
    test("s_cmp_nlt_f16", 94, &[F16; 3]),
];
