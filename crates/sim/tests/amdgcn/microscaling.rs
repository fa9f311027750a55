//! gfx950's floats of 4, 6 and 8 bits with scales: their products and conversions, against plain arithmetic.

use warpsmith_sim::amdgcn;
use warpsmith_sim::launch::{Buffer, Element, Launch};

use crate::Gpu::Gfx950;
use crate::instructions::assert_results;
use crate::object::Kernel;
use crate::rules::assert_rules_of;
use crate::{LIMITS, kernel};

/// The bits of the exponent and of the fraction, by the number that `cbsz` and `blgp` give each format.
const FORMATS: [(usize, usize); 5] = [(4, 3), (5, 2), (2, 3), (3, 2), (2, 1)];
const FP6: usize = 2;
const BF6: usize = 3;

/// Each lane's share of the buffer.
type Dwords = [u32; 32];

fn width(format: usize) -> usize {
    1 + FORMATS[format].0 + FORMATS[format].1
}

fn value(format: usize, bits: u32) -> f64 {
    let (exponent_bits, fraction_bits) = FORMATS[format];
    let fraction = f64::from(bits % (1 << fraction_bits)) / f64::from(1 << fraction_bits);
    let exponent = (bits >> fraction_bits) as i32 % (1 << exponent_bits);
    let bias = (1 << (exponent_bits - 1)) - 1;
    let magnitude = (fraction + f64::from(exponent.min(1))) * 2f64.powi(exponent.max(1) - bias);
    if bits >> (exponent_bits + fraction_bits) == 1 { -magnitude } else { magnitude }
}

fn put(dwords: &mut [u32], item: usize, width: usize, bits: u32) {
    for bit in 0..width {
        let at = item * width + bit;
        dwords[at / 32] |= (bits >> bit & 1) << (at % 32);
    }
}

fn scramble(numbers: [usize; 3]) -> u32 {
    numbers.into_iter().fold(1u32, |hash, number| (hash ^ number as u32).wrapping_mul(0x9e37_79b1).rotate_left(15))
}

/// With 48 VGPRs.
fn large_kernel(body: &str) -> Kernel {
    let small = kernel(Gfx950, body);
    Kernel { rsrc1: small.rsrc1 | 7, rsrc3: 11, ..small }
}

/// Runs `body` with each lane's dwords in `v[16:47]`, and returns what it leaves there.
fn transform(body: &str, lanes: &[Dwords]) -> Vec<Dwords> {
    let each = |access: fn(String, usize) -> String| {
        String::from_iter((0..8).map(|at| access(format!("v[{}:{}]", 16 + 4 * at, 19 + 4 * at), 16 * at)))
    };
    let loads = each(|tuple, offset| format!("global_load_dwordx4 {tuple}, v2, s[2:3] offset:{offset};"));
    let stores = each(|tuple, offset| format!("global_store_dwordx4 v2, {tuple}, s[2:3] offset:{offset};"));
    let body =
        format!("v_lshlrev_b32 v2, 7, v0; {loads} s_waitcnt vmcnt(0); {body}; s_nop 15; s_nop 7; {stores} s_endpgm");
    let buffer = Buffer::from_bits(Element::U32, lanes.as_flattened().iter().map(|&dword| dword.into()));
    let launch = Launch::new("k", [1; 3], [lanes.len() as u32, 1, 1]).arg(buffer);
    let outcome = amdgcn::run(&large_kernel(&body).code_object(), &launch, LIMITS).unwrap();
    Vec::from_iter(outcome.buffers[&0].bits().map(|dword| dword as u32)).as_chunks().0.to_vec()
}

/// `A` is in `v16` on, `B` in `v24` on, and their scales in byte 1 of `v32` and byte 2 of `v33`.
fn assert_product(size: usize, formats: [usize; 2], is_scaled: bool) {
    let depth = 2048 / size;
    // A byte's exponent stays near the middle, so that sums are exact.
    let element = |multiplicand: usize, line, step| match (formats[multiplicand], scramble([multiplicand, line, step]))
    {
        (0 | 1, hash) => hash & 0x8f | 0x30,
        (format, hash) => hash % (1 << width(format)),
    };
    let exponent =
        |multiplicand: usize, line, step| if is_scaled { scramble([multiplicand + 2, line, step / 32]) % 4 } else { 0 };
    let mut lanes = [Dwords::default(); 64];
    for (multiplicand, line) in (0..2).flat_map(|multiplicand| (0..size).map(move |line| (multiplicand, line))) {
        for step in 0..depth {
            let (group, item) = match width(formats[multiplicand]) {
                8 => (step % (depth / 2) / 16, step / (depth / 2) * 16 + step % 16),
                _ => (step / 32, step % 32),
            };
            let dwords = &mut lanes[line + size * group][8 * multiplicand..];
            put(dwords, item, width(formats[multiplicand]), element(multiplicand, line, step));
            put(
                &mut lanes[line + size * (step / 32)][16 + multiplicand..],
                1 + multiplicand,
                8,
                127 + exponent(multiplicand, line, step),
            );
        }
    }

    let sums = size * size / 64;
    let [cbsz, blgp] = formats;
    let operands = format!("v[32:{}], v[16:{}], v[24:{}], 0", 31 + sums, 15 + width(cbsz), 23 + width(blgp));
    let shape = format!("f32_{size}x{size}x{depth}_f8f6f4");
    let product = match is_scaled {
        true => format!("v_mfma_scale_{shape} {operands}, v4, v5 op_sel:[1,0,0] op_sel_hi:[0,1,0]"),
        false => format!("v_mfma_{shape} {operands}"),
    };
    let body = format!("v_mov_b32 v4, v32; v_mov_b32 v5, v33; s_nop 1; {product} cbsz:{cbsz} blgp:{blgp}");
    let results = transform(&body, &lanes);

    let number = |multiplicand: usize, line, step| {
        value(formats[multiplicand], element(multiplicand, line, step))
            * f64::from(1 << exponent(multiplicand, line, step))
    };
    for (row, column) in (0..size * size).map(|at| (at / size, at % size)) {
        let expected: f64 = (0..depth).map(|step| number(0, row, step) * number(1, column, step)).sum();
        let groups = 64 / size;
        let got = results[column + size * (row / 4 % groups)][16 + row / 4 / groups * 4 + row % 4];
        assert_eq!(f32::from_bits(got), expected as f32, "{body}: row {row}, column {column}");
    }
}

#[test]
fn each_multiplicand_of_an_mfma_has_its_own_format_and_scales() {
    for a in 0..FORMATS.len() {
        assert_product(16, [a, (a + 2) % 5], true);
        assert_product(32, [a, (a + 4) % 5], true);
        assert_product(16 << (a % 2), [a, (a + 1) % 5], false);
    }
}

#[test]
fn scaled_instructions_have_their_wait_states_and_keep_off_their_sources() {
    let fours = "v_mfma_f32_16x16x128_f8f6f4 v[4:7], v[16:19], v[24:27], 0 cbsz:4 blgp:4";
    let bytes = "v_mfma_f32_16x16x128_f8f6f4 v[4:7], v[16:19], v[24:31], 0 cbsz:4";
    let scaled = "v_mfma_scale_f32_16x16x128_f8f6f4 v[4:7], v[16:23], v[24:31], 0, v2, v3";
    let wide =
        |result| format!("v_mfma_scale_f32_32x32x64_f8f6f4 v[{result}], v[16:19], v[24:27], 0, v2, v3 cbsz:4 blgp:4");
    let interleave = |result| format!("v_cvt_scalef32_2xpk16_fp6_f32 v[{result}], v[16:31], v[32:47], 4.0");
    assert_rules_of(
        large_kernel,
        &[
            (&format!("{fours} <s_nop 7|s_nop 6> v_mov_b32 v1, v5"), "needs 8 wait states"),
            (&format!("{bytes} <s_nop 11|s_nop 10> v_mov_b32 v1, v5"), "needs 12 wait states"),
            (&format!("v_mov_b32 v3, 0 <s_nop 1|s_nop 0> {scaled}"), "then MFMA reads it"),
            (&format!("<{}|{}>", wide("32:47"), wide("16:31")), "overlaps v[16:19]"),
            (&format!("<{}|{}>", interleave("4:9"), interleave("32:37")), "while it reads v[32:47]"),
        ],
    );
}

#[test]
fn every_6_bit_float_widens_and_narrows_back() {
    for (format, name) in [(FP6, "fp6"), (BF6, "bf6")] {
        let mut packed = [Dwords::default(); 2];
        let mut singles = packed;
        for (lane, item) in (0..64).map(|code| (code / 32, code % 32)) {
            let code = (32 * lane + item) as u32;
            put(&mut packed[lane], item, 6, code);
            singles[lane][item] = (4.0 * value(format, code) as f32).to_bits();
        }
        let copy = "v_mov_b64 v[4:5], v[16:17]; v_mov_b64 v[6:7], v[18:19]; v_mov_b64 v[8:9], v[20:21]";
        let widen = format!("{copy}; v_cvt_scalef32_pk32_f32_{name} v[16:47], v[4:9], 4.0");
        assert_eq!(transform(&widen, &packed), singles);

        let copy_back = "v_mov_b64 v[16:17], v[4:5]; v_mov_b64 v[18:19], v[6:7]; v_mov_b64 v[20:21], v[8:9]";
        let narrowed = |narrow: String, lanes: &[Dwords]| {
            let results = transform(&format!("{narrow}; {copy_back}"), lanes);
            assert!(results.iter().zip(&packed).all(|(got, expected)| got[..6] == expected[..6]), "{narrow}");
        };
        narrowed(format!("v_cvt_scalef32_sr_pk32_{name}_f32 v[4:9], v[16:47], -1, 4.0"), &singles);
        let evens_first = singles.map(|lane| std::array::from_fn(|at| lane[at % 16 * 2 + at / 16]));
        narrowed(format!("v_cvt_scalef32_2xpk16_{name}_f32 v[4:9], v[16:31], v[32:47], 4.0"), &evens_first);
        for half in ["f16", "bf16"] {
            let widen = format!("v_cvt_scalef32_pk32_{half}_{name} v[32:47], v[16:21], 0.5");
            narrowed(format!("{widen}; v_cvt_scalef32_pk32_{name}_{half} v[4:9], v[32:47], 0.5"), &packed);
        }
    }
}

#[test]
fn conversions_round_saturate_and_pick_their_bytes() {
    let bits = |pair: [f32; 2]| pair.map(f32::to_bits);
    let to_fours = "v_cvt_scalef32_pk_fp4_f32 v1, v2, v3, 2.0 op_sel:[0,0,1,0]";
    // Three quarters of the way from 1 to the next number up.
    let stochastic = "v_cvt_scalef32_sr_fp8_f32 v1, v2, v3, 1.0";
    let between = 1.09375f32.to_bits();
    assert_results(
        Gfx950,
        &[
            (bits([5.0, -7.0]), to_fours, 0xe400),
            (bits([0.5, f32::NEG_INFINITY]), to_fours, 0xf000),
            ([0x00b1_0000, 0], "v_cvt_scalef32_pk_f16_fp4 v1, v2, 2.0 op_sel:[0,1,0]", 0xc200_3c00),
            ([0x3800, 0], "v_cvt_scalef32_f16_fp8 v1, v2, 2.0 op_sel:[1,0,1]", 0x4000_0000),
            ([between, 0x3fff_ffff], stochastic, 0x38),
            ([between, 0x4000_0000], stochastic, 0x39),
            // Both are 1.25, and the second has the next seed.
            ([0x3d00_3d00, 0x4000_0000], "v_cvt_scalef32_sr_pk_fp4_f16 v1, v2, v3, 1.0", 0x32),
            ([0x8000_0001, 0], "v_prng_b32 v1, v2", 2 ^ 197),
        ],
    );
}
