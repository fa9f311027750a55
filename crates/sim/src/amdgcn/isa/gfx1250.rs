//! The vector instructions that only gfx1250 has, apart from [conversions with a scale](super::scaled). From the CDNA5 ISA.

use super::Isa::Gfx1250;
use super::Type::{self, *};
use super::narrow::{BF8, FP8, narrow_at_random, narrow_halves, widen_to_halves};
use super::packed::{FMA_TO_HALF, parts};
use super::vector::Compute::{self, *};
use super::vector::{Across, FADD, FMA, FMAX, FMIN, FMUL, GroupMove, MAD, MAX, MIN, Traits, VectorOpcode, row};
use super::vop1::{COSINE, RECIPROCAL, RECIPROCAL_ROOT, SINE};
use super::vop3::{FMAX3, FMIN3, MAX3, MIN3};
use super::{Lane, NO, only};
use crate::bits::field;

const fn own(name: &'static str, opcode: u32, types: &'static [Type], compute: Compute) -> VectorOpcode {
    row(name, [NO, NO, NO, only(Gfx1250, opcode)], types, compute)
}

const fn approximate(name: &'static str, opcode: u32, types: &'static [Type], compute: Compute) -> VectorOpcode {
    own(name, opcode, types, compute).with(Traits::TRANSCENDENTAL)
}

const fn packed(name: &'static str, opcode: u32, types: &'static [Type], compute: Compute) -> VectorOpcode {
    own(name, opcode, types, compute).with(Traits::PACKED)
}

const fn in_groups(name: &'static str, opcode: u32, movement: GroupMove) -> VectorOpcode {
    own(name, opcode, &[U32; 4], Across(Across::InGroups(movement)))
}

const FROM_FP8: Compute = General(|lane, a, _, _| widen_to_halves(lane, FP8, a));
const FROM_BF8: Compute = General(|lane, a, _, _| widen_to_halves(lane, BF8, a));
const ADD_MAX: Compute = General(|lane, a, b, c| clamped_sum(lane, a, b).max(c as i64) as u64);
const ADD_MIN: Compute = General(|lane, a, b, c| clamped_sum(lane, a, b).min(c as i64) as u64);
const MIXED: Traits = Traits::MIXED.union(Traits::MIXES_BF16);

pub const VOP1: &[VectorOpcode] = &[
    approximate("v_tanh_f32", 30, &[F32; 2], Real(f64::tanh)),
    approximate("v_tanh_f16", 31, &[F16; 2], Real(f64::tanh)),
    approximate("v_tanh_bf16", 74, &[BF16; 2], Real(f64::tanh)),
    approximate("v_rcp_bf16", 121, &[BF16; 2], RECIPROCAL),
    approximate("v_sqrt_bf16", 122, &[BF16; 2], Real(f64::sqrt)),
    approximate("v_rsq_bf16", 123, &[BF16; 2], RECIPROCAL_ROOT),
    approximate("v_log_bf16", 124, &[BF16; 2], Real(f64::log2)),
    approximate("v_exp_bf16", 125, &[BF16; 2], Real(f64::exp2)),
    approximate("v_sin_bf16", 126, &[BF16; 2], SINE),
    approximate("v_cos_bf16", 127, &[BF16; 2], COSINE),
    own("v_sat_pk4_i4_i8", 115, &[U16, U32], Integer(|a, _, _| pack_nibbles(a, -8))),
    own("v_sat_pk4_u4_u8", 116, &[U16, U32], Integer(|a, _, _| pack_nibbles(a, 0))),
    own("v_cvt_pk_f16_fp8", 117, &[U32, U16], FROM_FP8),
    own("v_cvt_pk_f16_bf8", 118, &[U32, U16], FROM_BF8),
    own("v_cvt_f16_fp8", 119, &[U16, U32], FROM_FP8).with(Traits::FROM_BYTE),
    own("v_cvt_f16_bf8", 120, &[U16, U32], FROM_BF8).with(Traits::FROM_BYTE),
];

pub const VOP2: &[VectorOpcode] = &[
    own("v_fmamk_f64", 35, &[F64; 4], FMA).with(Traits::LITERAL_FACTOR),
    own("v_fmaak_f64", 36, &[F64; 4], FMA).with(Traits::LITERAL_ADDEND),
    own("v_add_nc_u64", 40, &[U64; 3], General(|lane, a, b, _| unless_clamped(lane, a.overflowing_add(b), u64::MAX))),
    own("v_sub_nc_u64", 41, &[U64; 3], General(|lane, a, b, _| unless_clamped(lane, a.overflowing_sub(b), 0))),
    own("v_mul_u64", 42, &[U64; 3], MAD).with(Traits::SLOW),
];

pub const VOP3: &[VectorOpcode] = &[
    own("v_mad_u32", 565, &[U32; 4], MAD).with(Traits::SLOW),
    own("v_mad_nc_u64_u32", 762, &[U64, U32, U32, U64], MAD).with(Traits::SLOW),
    own("v_mad_nc_i64_i32", 763, &[I64, I32, I32, I64], MAD).with(Traits::SLOW),
    own("v_min_u64", 792, &[U64; 3], General(|_, a, b, _| a.min(b))),
    own("v_max_u64", 793, &[U64; 3], General(|_, a, b, _| a.max(b))),
    own("v_min_i64", 794, &[I64; 3], MIN),
    own("v_max_i64", 795, &[I64; 3], MAX),
    own("v_add_max_i32", 606, &[I32; 4], ADD_MAX),
    own("v_add_max_u32", 607, &[U32; 4], ADD_MAX),
    own("v_add_min_i32", 608, &[I32; 4], ADD_MIN),
    own("v_add_min_u32", 609, &[U32; 4], ADD_MIN),
    own("v_perm_pk16_b4_u4", 575, &[U64, U32, U32, U64], General(look_up_nibbles)),
    in_groups("v_permlane_bcast_b32", 624, GroupMove::Broadcast),
    in_groups("v_permlane_up_b32", 625, GroupMove::Up),
    in_groups("v_permlane_down_b32", 626, GroupMove::Down),
    in_groups("v_permlane_xor_b32", 627, GroupMove::Xor),
    own("v_permlane_idx_gen_b32", 788, &[U32; 3], General(permute_address)),
    own("v_cvt_sr_pk_bf16_f32", 878, &[Pair, F32, F32, U32], General(pack_bf16_at_random)),
    own("v_cvt_pk_fp8_f16", 882, &[U16, Pair], General(|lane, pair, _, _| narrow_halves(lane, FP8, pair))),
    own("v_cvt_pk_bf8_f16", 883, &[U16, Pair], General(|lane, pair, _, _| narrow_halves(lane, BF8, pair))),
    own("v_cvt_sr_fp8_f16", 884, &[U32, F16, U32], General(|lane, a, b, _| narrow_at_random(lane, FP8, a, b)))
        .with(Traits::TO_BYTE),
    own("v_cvt_sr_bf8_f16", 885, &[U32, F16, U32], General(|lane, a, b, _| narrow_at_random(lane, BF8, a, b)))
        .with(Traits::TO_BYTE),
];

pub const PACKED: &[VectorOpcode] = &[
    packed("v_pk_fma_bf16", 17, &[BF16; 4], FMA),
    packed("v_pk_add_bf16", 35, &[BF16; 3], FADD),
    packed("v_pk_mul_bf16", 42, &[BF16; 3], FMUL),
    packed("v_pk_min_num_bf16", 43, &[BF16; 3], FMIN),
    packed("v_pk_max_num_bf16", 44, &[BF16; 3], FMAX),
    packed("v_pk_add_max_i16", 20, &[I16; 4], ADD_MAX),
    packed("v_pk_add_max_u16", 21, &[U16; 4], ADD_MAX),
    packed("v_pk_add_min_i16", 45, &[I16; 4], ADD_MIN),
    packed("v_pk_add_min_u16", 46, &[U16; 4], ADD_MIN),
    packed("v_pk_max3_i16", 47, &[I16; 4], MAX3),
    packed("v_pk_max3_u16", 48, &[U16; 4], MAX3),
    packed("v_pk_min3_i16", 49, &[I16; 4], MIN3),
    packed("v_pk_min3_u16", 50, &[U16; 4], MIN3),
    packed("v_pk_min3_num_f16", 56, &[F16; 4], FMIN3),
    packed("v_pk_max3_num_f16", 57, &[F16; 4], FMAX3),
    own("v_fma_mix_f32_bf16", 61, &[F32; 4], FMA).with(MIXED),
    own("v_fma_mixlo_bf16", 62, &[BF16, F32, F32, F32], FMA_TO_HALF).with(MIXED),
    own("v_fma_mixhi_bf16", 63, &[BF16, F32, F32, F32], FMA_TO_HALF).with(MIXED).with(Traits::TO_HIGH_HALF),
];

fn clamped_sum(lane: &Lane, a: u64, b: u64) -> i64 {
    lane.result.saturate(a as i64 + b as i64)
}

fn unless_clamped(lane: &Lane, (result, has_overflowed): (u64, bool), limit: u64) -> u64 {
    if has_overflowed && lane.clamps { limit } else { result }
}

/// Each byte, brought into the 16 numbers from `least` on.
fn pack_nibbles(bytes: i64, least: i64) -> i64 {
    let nibbles = parts(bytes, 8, least < 0).map(|byte| byte.clamp(least, least + 15) & 15);
    nibbles.zip(0..).map(|(nibble, index)| nibble << (4 * index)).sum()
}

fn look_up_nibbles(_: &mut Lane, high: u64, low: u64, indices: u64) -> u64 {
    let entry = |index: u64| field(high << 32 | low, 4 * index as u32, 4);
    (0..64).step_by(4).map(|at| entry(field(indices, at, 4)) << at).sum()
}

/// What `ds_bpermute_b32` takes to read a place in the lane's own group.
fn permute_address(lane: &mut Lane, place: u64, width: u64, _: u64) -> u64 {
    let within = width.wrapping_sub(1);
    4 * (place & 63 & within | u64::from(lane.index) & !within)
}

fn pack_bf16_at_random(_: &mut Lane, low: u64, high: u64, random: u64) -> u64 {
    let narrow = |single: u64, at: u32| field(single + field(random, at, 16), 16, 16) << at;
    narrow(low, 0) | narrow(high, 16)
}
