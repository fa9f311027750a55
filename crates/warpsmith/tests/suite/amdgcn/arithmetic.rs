//! What is built from the hardware's approximations: division, roots, exponentials and wide conversions.

use super::*;

const FLUSH: &str = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;

#[test]
fn integer_division_is_exact() {
    let mut words = noise(1000);
    words.extend([1, 2, 3, 0xFFFF, 0x1_0000, 0xFF_FFFF, 0x100_0001, u32::MAX - 1, u32::MAX]);
    for dividend in [u64::MAX, 1 << 63, 0x1_0000_0000, 0xFFFF_FFFF, 0xF_FFFF] {
        for shift in [0, 17, 32] {
            let body = format!(
                "%wide = zext i32 %x to i64
                 %up = shl i64 %wide, {shift}
                 %y = or i64 %up, 1
                 %q = udiv i64 {dividend}, %y
                 %m = urem i64 {dividend}, %y
                 %both = xor i64 %q, %m
                 %high = lshr i64 %both, 32
                 %sum = add i64 %both, %high
                 %r = trunc i64 %sum to i32"
            );
            assert_maps(&mapping("", "", &body), &words, |_, x| {
                let divisor = u64::from(x) << shift | 1;
                let both = (dividend / divisor) ^ (dividend % divisor);
                both.wrapping_add(both >> 32) as u32
            });
        }
    }
}

/// Floats of every exponent, and the special ones.
fn floats() -> Vec<u32> {
    let ordinary =
        (0..1000u32).map(|index| index.wrapping_mul(2_654_435_761) >> 9 | (index % 255) << 23 | (index / 900) << 31);
    ordinary.chain([0, 1 << 31, 1, 0x7F80_0000, 0xFF80_0000, 0x7FC0_0000, 0x3F80_0000]).collect()
}

/// `operation` takes `%f` and gives `%g`.
#[track_caller]
fn assert_within(ulps: u32, attributes: &str, operation: &str, expected: impl Fn(f64) -> f64) {
    let body = format!("%f = bitcast i32 %x to float\n{operation}\n%r = bitcast float %g to i32");
    let ir = mapping("!0 = !{float 2.5}", attributes, &body);
    let words = floats();
    let flushed =
        |number: f32| if attributes == FLUSH && number.is_subnormal() { 0f32.copysign(number) } else { number };
    for results in PROCESSORS.iter().flat_map(|arch| results_on(arch, &ir, &words)) {
        for (x, got) in words.iter().zip(results).map(|(&x, got)| (f32::from_bits(x), f32::from_bits(got))) {
            let wanted = flushed(expected(flushed(x).into()) as f32);
            let is_near = flushed(got).to_bits().abs_diff(wanted.to_bits()) <= ulps || got.is_nan() && wanted.is_nan();
            assert!(is_near, "`{operation}` of {x:e} is {got:e}, not {wanted:e}");
        }
    }
}

#[test]
fn float_division_is_as_exact_as_asked() {
    for attributes in ["", FLUSH] {
        assert_within(0, attributes, "%g = fdiv float 7.0, %f", |x| 7.0 / x);
        assert_within(0, attributes, "%g = fdiv float %f, 7.0", |x| x / 7.0);
        assert_within(2, attributes, "%g = fdiv float 7.0, %f, !fpmath !0", |x| 7.0 / x);
        assert_within(1, attributes, "%g = fdiv float -1.0, %f, !fpmath !0", |x| -1.0 / x);
    }
}

#[test]
fn square_roots_are_as_exact_as_asked() {
    for attributes in ["", FLUSH] {
        assert_within(0, attributes, "%g = call float @llvm.sqrt.f32(float %f)", f64::sqrt);
        assert_within(1, attributes, "%g = call float @llvm.sqrt.f32(float %f), !fpmath !0", f64::sqrt);
    }
}

#[test]
fn exponentials_and_logarithms_are_within_two_ulp() {
    let functions = [
        ("exp", f64::exp as fn(f64) -> f64),
        ("exp2", f64::exp2),
        ("exp10", |x| 10f64.powf(x)),
        ("log", f64::ln),
        ("log2", f64::log2),
        ("log10", f64::log10),
    ];
    for (name, function) in functions {
        assert_within(2, "", &format!("%g = call float @llvm.{name}.f32(float %f)"), function);
    }
}

#[test]
fn a_wide_integer_rounds_once() {
    let body = "%wide = sext i32 %x to i64
        %big = mul i64 %wide, 4294967297
        %f = sitofp i64 %big to float
        %r = bitcast float %f to i32";
    let words: Vec<u32> = noise(200).into_iter().flat_map(|word| [word, word.wrapping_neg()]).collect();
    assert_maps(&mapping("", "", body), &words, |_, x| {
        (i64::from(x as i32).wrapping_mul(4_294_967_297) as f32).to_bits()
    });
}

#[test]
fn bytes_are_regrouped_from_where_they_started() {
    let byte = |name: &str, from: &str, shift: u32, to: u32| {
        format!(
            "%{name}0 = lshr i32 {from}, {shift}\n%{name}1 = and i32 %{name}0, 255\n%{name} = shl i32 %{name}1, {to}\n"
        )
    };
    let bytes =
        [byte("a", "%x", 16, 0), byte("b", "%t", 0, 8), byte("c", "%y", 8, 16), byte("d", "%x", 8, 24)].concat();
    let body = format!("%y = mul i32 %x, %x\n{bytes}%ab = or i32 %a, %b\n%abc = or i32 %ab, %c\n%r = or i32 %abc, %d");
    let regrouped =
        |t: u32, x: u32| u32::from_le_bytes([x >> 16, t, x.wrapping_mul(x) >> 8, x >> 8].map(|word| word as u8));
    assert_maps(&mapping("", "", &body), &noise(64), regrouped);
    assert_has(output::assembly(&mapping("", "", &body), "gfx1100"), &["v_perm_b32"]);
}

/// `body` makes the `float` `%g`, and its code for `arch` has `sign`.
#[track_caller]
fn assert_selects(body: &str, arch: &str, sign: &str, expected: impl Fn(u32) -> f32) {
    let ir = mapping("", "", &format!("{body}\n%r = bitcast float %g to i32"));
    assert_maps(&ir, &noise(64), |_, x| expected(x).to_bits());
    assert_has(output::assembly(&ir, arch), &[sign]);
}

#[test]
fn a_multiply_add_takes_halves_as_they_are() {
    let body = "%small = and i32 %x, 67044351
        %normal = or i32 %small, 1006648320
        %both = bitcast i32 %normal to <2 x half>
        %wide = fpext <2 x half> %both to <2 x float>
        %a = extractelement <2 x float> %wide, i32 0
        %b = extractelement <2 x float> %wide, i32 1
        %minus = fneg float %b
        %g = call float @llvm.fma.f32(float %a, float %minus, float 3.0)";
    let half = |bits: u32| 1.0 + (bits & 1023) as f32 / 1024.0;
    assert_selects(body, "gfx942", "v_fma_mix_f32", |x| half(x).mul_add(-half(x >> 16), 3.0));
}

#[test]
fn a_byte_is_converted_where_it_lies() {
    let body = "%high = lshr i32 %x, 16\n%byte = and i32 %high, 255\n%g = uitofp i32 %byte to float";
    assert_selects(body, "gfx1100", "v_cvt_f32_ubyte2", |x| (x >> 16 & 255) as f32);
}

#[test]
fn a_choice_between_powers_of_two_scales_by_its_exponent() {
    let body = "%odd = trunc i32 %x to i1
        %scale = select i1 %odd, double 1024.0, double 0.125
        %d = uitofp i32 %x to double
        %scaled = fmul double %d, %scale
        %g = fptrunc double %scaled to float";
    assert_selects(body, "gfx1100", "v_ldexp_f64", |x| x as f32 * if x % 2 == 1 { 1024.0 } else { 0.125 });
}

#[test]
fn a_clamp_is_one_instruction_and_takes_a_nan_to_its_lower_bound() {
    let body = "%f = bitcast i32 %x to float
        %twice = fadd float %f, %f
        %raised = call float @llvm.maxnum.f32(float %twice, float -1.0)
        %g = call float @llvm.minnum.f32(float %raised, float 2.0)";
    let clamped = |x: u32| if f32::from_bits(x).is_nan() { -1.0 } else { (2.0 * f32::from_bits(x)).clamp(-1.0, 2.0) };
    assert_selects(body, "gfx1100", "v_med3_f32", clamped);
    let ir = mapping("", "", &format!("{body}\n%r = bitcast float %g to i32"));
    assert_maps(&ir, &[0x7FC0_0000, 0x7F80_0001, 0xFF80_0000], |_, x| clamped(x).to_bits());
}
