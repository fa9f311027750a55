//! Conversions of 8-bit floats and bfloat16, and the intrinsics that only steer the scheduler.

use super::{Case, Gpu, mapping, noise};

/// The value of a finite 8-bit float.
fn decode(byte: u32, fraction_bits: u32, bias: i32) -> f32 {
    let exponent = (byte & 127) >> fraction_bits;
    let fraction = byte % (1 << fraction_bits);
    let significand = fraction + (u32::from(exponent > 0) << fraction_bits);
    let magnitude = significand as f32 * 2f32.powi(exponent.max(1) as i32 - bias - fraction_bits as i32);
    if byte & 128 == 0 { magnitude } else { -magnitude }
}

fn eight_bits(name: &str, fraction_bits: u32, bias: i32) -> Vec<Case> {
    let value = |byte: u32| decode(byte & 255, fraction_bits, bias);
    // Every byte whose neighbour above is finite in all four formats, and no zero, which some have with one sign only.
    let byte = |index: u32| (1 + index % 122) | (index % 3 / 2) << 7;
    let words =
        Vec::from_iter((0..128).map(|at| u32::from_le_bytes([0, 31, 62, 93].map(|skip| byte(at + skip) as u8))));
    let widen = |index: u32| {
        let body =
            format!("%f = call float @llvm.amdgcn.cvt.f32.{name}(i32 %x, i32 {index})\n%r = bitcast float %f to i32");
        mapping(&format!("cvt.f32.{name}.{index}"), &body, &words, |at| value(words[at] >> (8 * index)).to_bits())
    };
    let body = format!(
        "%pair = call <2 x float> @llvm.amdgcn.cvt.pk.f32.{name}(i32 %x, i1 true)
        %low = extractelement <2 x float> %pair, i32 0
        %high = extractelement <2 x float> %pair, i32 1
        %f = fsub float %low, %high
        %r = bitcast float %f to i32"
    );
    let difference = |at: usize| (value(words[at] >> 16) - value(words[at] >> 24)).to_bits();
    let pair = mapping(&format!("cvt.pk.f32.{name}"), &body, &words, difference);

    // Halfway between two neighbours, where the even one must win.
    let halfway = Vec::from_iter((0..128).map(|at| f32::midpoint(value(byte(at)), value(byte(at) + 1)).to_bits()));
    let body = format!(
        "%f = bitcast i32 %x to float
        %negated = fneg float %f
        %low = call i32 @llvm.amdgcn.cvt.pk.{name}.f32(float %f, float %negated, i32 %t, i1 false)
        %r = call i32 @llvm.amdgcn.cvt.pk.{name}.f32(float %negated, float %f, i32 %low, i1 true)"
    );
    let even = |at: usize| (byte(at as u32).next_multiple_of(2) * 0x0101_0101) ^ 0x0080_8000;
    let narrow = mapping(&format!("cvt.pk.{name}.f32"), &body, &halfway, even);
    let body = format!(
        "%f = bitcast i32 %x to float
        %down = call i32 @llvm.amdgcn.cvt.sr.{name}.f32(float %f, i32 0, i32 %t, i32 1)
        %r = call i32 @llvm.amdgcn.cvt.sr.{name}.f32(float %f, i32 -1, i32 %down, i32 2)"
    );
    let both = |at: usize| at as u32 | byte(at as u32) << 8 | (byte(at as u32) + 1) << 16;
    (0..4).map(widen).chain([pair, narrow, mapping(&format!("cvt.sr.{name}.f32"), &body, &halfway, both)]).collect()
}

pub fn cases(gpu: Gpu) -> Vec<Case> {
    let finite = Vec::from_iter(
        noise(128).iter().zip(0..).map(|(word, at)| word & if at % 4 == 0 { 0xbfff_8000 } else { 0xbfff_ffff }),
    );
    let nearest = |bits: u32| (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    let bfloat = "%f = bitcast i32 %x to float
        %negated = fneg float %f
        %one = insertelement <2 x float> poison, float %f, i32 0
        %two = insertelement <2 x float> %one, float %negated, i32 1
        %pair = fptrunc <2 x float> %two to <2 x bfloat>
        %r = bitcast <2 x bfloat> %pair to i32";
    let hints = "call void @llvm.amdgcn.s.setprio(i16 2)
        %y = mul i32 %x, %x
        call void @llvm.amdgcn.sched.barrier(i32 0)
        call void @llvm.amdgcn.s.sleep(i32 1)
        call void @llvm.amdgcn.sched.group.barrier(i32 2, i32 1, i32 0)
        call void @llvm.amdgcn.wave.barrier()
        %r = add i32 %y, %t
        call void @llvm.amdgcn.s.setprio(i16 0)";
    let mut cases = vec![
        mapping("cvt.bf16", bfloat, &finite, |at| (nearest(finite[at]) * 0x1_0001) ^ 1 << 31),
        mapping("scheduling", hints, &finite, |at| finite[at].wrapping_pow(2).wrapping_add(at as u32)),
    ];
    if gpu.is("94 95 12") {
        let extra = i32::from(gpu.is("94"));
        cases.extend(eight_bits("fp8", 3, 7 + extra).into_iter().chain(eight_bits("bf8", 2, 15 + extra)));
    }
    cases
}
