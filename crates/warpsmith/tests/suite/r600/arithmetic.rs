//! What the hardware has only in part, against the host's answers.

use super::*;

/// Random floats, with the edges of the format and near cancellations among them.
fn floats() -> Vec<[u32; 3]> {
    const EDGES: [u32; 10] =
        [0, 1, 3, 0x7F_FFFF, 0x80_0000, 0x3F80_0000, 0x4040_0000, 0x7F7F_FFFF, 0x7F80_0000, 0x7FC0_0000];
    let mut next = random(11);
    let mut triple = || {
        let [x, y, z] = [(); 3].map(|()| match (next() % 8, next() as u32) {
            (0, bits) => EDGES[bits as usize % EDGES.len()] | bits & 1 << 31,
            (1, bits) => bits & 0x81FF_FFFF,
            (2..5, bits) => bits & 0x81FF_F000 | 0x3E00_0000,
            (_, bits) => bits,
        });
        let opposite = (-f32::from_bits(x) * f32::from_bits(y)).to_bits().wrapping_add(z % 3);
        [x, y, if next().is_multiple_of(4) { opposite } else { z }]
    };
    (0..samples().next_multiple_of(THREADS)).map(|_| triple()).collect()
}

#[track_caller]
fn assert_rounds(operation: &str, expected: fn([f32; 3]) -> f32) {
    let body = format!(
        "%a = bitcast i32 %x to float\n%b = bitcast i32 %y to float\n%c = bitcast i32 %z to float
        %f = {operation}
        %nan = fcmp uno float %f, 0.0\n%bits = bitcast float %f to i32\n%r = select i1 %nan, i32 -1, i32 %bits"
    );
    let ir = mapping("declare float @llvm.sqrt.f32(float)\ndeclare float @llvm.fma.f32(float, float, float)", &body);
    assert_maps(&ir, &floats(), |words| {
        Some(expected(words.map(f32::from_bits))).filter(|f| !f.is_nan()).map_or(!0, f32::to_bits)
    });
}

#[test]
fn division_is_correctly_rounded() {
    assert_rounds("fdiv float %a, %b", |[a, b, _]| a / b);
    assert_rounds("fdiv float %a, 3.0", |[a, ..]| a / 3.0);
}

#[test]
fn square_roots_are_correctly_rounded() {
    assert_rounds("call float @llvm.sqrt.f32(float %a)", |[a, ..]| a.sqrt());
}

#[test]
fn a_fused_multiply_add_rounds_once_on_every_processor() {
    assert_rounds("call float @llvm.fma.f32(float %a, float %b, float %c)", |[a, b, c]| a.mul_add(b, c));
}

#[test]
fn an_approximate_division_is_a_reciprocal() {
    let body = "%a = bitcast i32 %x to float\n%f = fdiv float 2.0, %a, !fpmath !0\n%r = bitcast float %f to i32";
    let code = listing(&mapping("!0 = !{float 2.5}", body), on("cypress"));
    assert!(code.contains("RECIP_IEEE") && !code.contains("FFBH"), "{code}");
}

const WIDE: &str =
    "%low = zext i32 %x to i64\n%high = zext i32 %y to i64\n%up = shl i64 %high, 32\n%w = or i64 %up, %low";

fn wide([x, y, _]: [u32; 3]) -> u64 {
    u64::from(y) << 32 | u64::from(x)
}

#[test]
fn wide_integers_convert_without_doubles() {
    let ir = |cast| mapping("", &format!("{WIDE}\n%f = {cast} i64 %w to float\n%r = bitcast float %f to i32"));
    assert_maps(&ir("uitofp"), &random_words(4), |words| (wide(words) as f32).to_bits());
    assert_maps(&ir("sitofp"), &random_words(4), |words| (wide(words).cast_signed() as f32).to_bits());
}

#[test]
fn integers_divide() {
    let ir = mapping("", "%d = or i32 %y, 1\n%q = udiv i32 %x, %d\n%m = urem i32 %z, %d\n%r = xor i32 %q, %m");
    assert_maps(&ir, &random_words(8), |[x, y, z]| (x / (y | 1)) ^ (z % (y | 1)));
    let body = format!(
        "{WIDE}\n%by = and i32 %x, 31\n%by64 = zext i32 %by to i64\n%z64 = zext i32 %z to i64\n%s = shl i64 %z64, %by64
        %d = or i64 %s, 1\n%q = udiv i64 %w, %d\n%m = urem i64 %w, %d\n%both = add i64 %q, %m
        %top = lshr i64 %both, 32\n%all = xor i64 %both, %top\n%r = trunc i64 %all to i32"
    );
    assert_maps(&mapping("", &body), &random_words(8), |words| {
        let divisor = u64::from(words[2]) << (words[0] % 32) | 1;
        let both = (wide(words) / divisor).wrapping_add(wide(words) % divisor);
        (both ^ both >> 32) as u32
    });
}
