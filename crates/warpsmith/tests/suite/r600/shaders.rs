//! Shaders cannot be simulated, so their words are compared with those that llc 22 gives for the same instructions.

use super::*;

const SHADERS: &str = "
    declare <4 x float> @llvm.r600.tex(<4 x float>, i32, i32, i32, i32, i32, i32, i32, i32, i32)
    declare <4 x float> @llvm.r600.cube(<4 x float>)
    declare float @llvm.r600.dot4(<4 x float>, <4 x float>)
    declare void @llvm.r600.kill(float)
    declare void @llvm.r600.store.swizzle(<4 x float>, i32, i32)
    declare void @llvm.r600.store.stream.output(<4 x float>, i32, i32, i32)

    define amdgpu_ps void @pixel(<4 x float> inreg %a, <4 x float> inreg %b) {
      %c = call <4 x float> @llvm.r600.cube(<4 x float> %a)
      %t = call <4 x float> @llvm.r600.tex(<4 x float> %c, i32 1, i32 2, i32 3, i32 17, i32 5, i32 1, i32 0, i32 1, i32 0)
      %d = call float @llvm.r600.dot4(<4 x float> %t, <4 x float> %b)
      call void @llvm.r600.kill(float %d)
      %k = load <4 x float>, ptr addrspace(9) getelementptr (<4 x float>, ptr addrspace(9) null, i32 40)
      %v = insertelement <4 x float> %k, float %d, i32 0
      %w = insertelement <4 x float> %v, float 1.0, i32 3
      call void @llvm.r600.store.swizzle(<4 x float> %w, i32 0, i32 0)
      ret void
    }

    define amdgpu_vs void @vertex(<4 x float> inreg %a, <4 x float> inreg %b) {
      call void @llvm.r600.store.stream.output(<4 x float> %b, i32 4, i32 1, i32 7)
      call void @llvm.r600.store.swizzle(<4 x float> %b, i32 0, i32 2)
      call void @llvm.r600.store.swizzle(<4 x float> %a, i32 1, i32 2)
      ret void
    }";

/// What an instruction is, its first word, and its second on `r600`, `rv770` and `cypress`.
const FROM_LLC: [(&str, u32, [u32; 3]); 14] = [
    ("TEX 0 @6", 0x0000_0006, [0x8080_0000, 0x8080_0000, 0x8040_0000]),
    ("TEX_SAMPLE", 0x0000_1110, [0x500d_1000; 3]),
    ("its offsets and sampler", 0x6882_8c41, [0; 3]),
    ("CUBE in slot x", 0x0080_0800, [0x0000_5210, 0x0000_2910, 0x0000_6010]),
    ("CUBE in slot w", 0x8100_0400, [0x6000_5210, 0x6000_2910, 0x6000_6010]),
    ("EXPORT T0.XYZ1, the last", 0xc000_0000, [0x9420_0a88, 0x9420_0a88, 0x9520_0a88]),
    ("CF_END", 0, [0x8020_0000; 3]),
    ("CALL_FS", 0, [0x8980_0000, 0x8980_0000, 0x84c0_0000]),
    ("a write to stream 1", 0x0000_8004, [0x9080_7fff, 0x9080_7fff, 0x9040_7fff]),
    ("EXPORT T1 as a parameter", 0xc000_c000, [0x9380_0688, 0x9380_0688, 0x94c0_0688]),
    ("EXPORT T0 as the last parameter", 0xc000_4001, [0x9420_0688, 0x9420_0688, 0x9520_0688]),
    ("the pixel shader kills", 0x0002_880c, [64; 3]),
    ("the vertex shader does not", 0x0002_880c, [0; 3]),
    ("DOT4 in slot w", 0x8180_2c00, [0x6000_5000, 0x6000_2800, 0x6000_5f00]),
];

#[test]
fn encodings_are_llcs() {
    for (index, arch) in ["r600", "rv770", "cypress"].into_iter().enumerate() {
        let object = compiled(SHADERS, &on(arch));
        for (what, first, second) in FROM_LLC {
            let bytes = [first, second[index]].map(u32::to_le_bytes).concat();
            assert!(object.chunks(8).any(|word| word == bytes), "{arch} lacks {what}");
        }
    }
}

#[test]
fn the_listing_is_in_llcs_syntax() {
    let parts = [
        "TEX_SAMPLE T0.XYZW, T0.XYZW RID:17 SID:5 CT:NUNU",
        "KC0[CB1:32-64]",
        "KILLGT",
        "EXPORT T0.XYZ1",
        ".long\t165968",
    ];
    assert_has(listing(SHADERS, on("rv670")), &parts);
}

#[test]
fn the_first_generation_has_short_fetch_clauses() {
    let sample = |n| {
        format!(
            "%t{n} = call <4 x float> @llvm.r600.tex(<4 x float> %a, i32 0, i32 0, i32 0, i32 {n}, i32 0, i32 1, i32 1, i32 1, i32 1)\n"
        )
    };
    let export = |n| format!("call void @llvm.r600.store.swizzle(<4 x float> %t{n}, i32 {n}, i32 2)\n");
    let body = String::from_iter((0..10).map(sample).chain((0..10).map(export)));
    let ir = format!("{SHADERS}\ndefine amdgpu_vs void @many(<4 x float> inreg %a) {{\n{body}ret void\n}}");
    let longest = |arch| {
        let code = listing(&ir, on(arch).level(OptLevel::O0));
        code.lines()
            .filter_map(|line| line.strip_prefix("\tTEX ")?.split(' ').next()?.parse::<u32>().ok())
            .max()
            .unwrap()
            + 1
    };
    assert_eq!([longest("r630"), longest("rv730")], [8, 10]);
}
