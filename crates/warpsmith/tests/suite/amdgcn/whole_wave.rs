//! Values that all lanes compute, the floating-point mode, and the global data share.

use super::*;

const INTRINSICS: &str = "
    declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
    declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
    declare i32 @llvm.amdgcn.update.dpp.i32(i32, i32, i32, i32, i32, i1)
    declare i32 @llvm.amdgcn.readlane.i32(i32, i32)
    declare i32 @llvm.amdgcn.mbcnt.lo(i32, i32)
    declare i32 @llvm.amdgcn.wave.shuffle.i32(i32, i32)
    declare i32 @llvm.amdgcn.s.getreg(i32)
    declare i32 @llvm.get.rounding()
    declare void @llvm.set.rounding(i32)";

/// Every third lane runs `arm`, which gives `%y`. The others keep a value of their own in a VGPR meanwhile.
fn in_some_lanes(arm: &str) -> String {
    let body = format!(
        "%kept = mul i32 %x, %x
        %third = urem i32 %t, 3
        %runs = icmp eq i32 %third, 0
        br i1 %runs, label %then, label %else
        then:
          {arm}
          br label %join
        else:
          %z = udiv i32 %kept, 7
          br label %join
        join: %r = phi i32 [ %y, %then ], [ %z, %else ]"
    );
    mapping(INTRINSICS, "", &body)
}

#[test]
fn a_scan_passes_through_the_lanes_that_are_not_running() {
    let mut arm = "%s0 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 100)".to_owned();
    for step in 0..4 {
        let row_shr = 0x110 + (1 << step);
        arm += &format!(
            "\n%m{step} = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %s{step}, i32 {row_shr}, i32 15, i32 15, i1 false)
            %s{} = add i32 %s{step}, %m{step}",
            step + 1
        );
    }
    let ir = in_some_lanes(&(arm + "\n%y = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %s4)"));
    let words = noise(70);
    let offered = |t: u32| if t.is_multiple_of(3) { words[t as usize] } else { 100 };
    let expected = |t: u32, x: u32| match t % 3 {
        0 => (t & !15..=t).map(offered).fold(0, u32::wrapping_add),
        _ => x.wrapping_mul(x) / 7,
    };
    for arch in PROCESSORS.into_iter().chain(["gfx803", "gfx1010"]) {
        assert_maps_on(arch, &ir, &words, expected);
    }
}

#[test]
fn a_lane_that_is_not_running_computes_from_its_number_and_uniform_values() {
    let arm = "%first = load i32, ptr addrspace(1) @seven
        %lane = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
        %scaled = mul i32 %lane, %first
        %read = call i32 @llvm.amdgcn.readlane.i32(i32 %scaled, i32 5)
        %sum = add i32 %read, %x
        %y = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %sum)";
    let ir = format!("@seven = protected addrspace(1) global i32 7\n{}", in_some_lanes(arm));
    assert_maps(&ir, &noise(30), |t, x| if t % 3 == 0 { x.wrapping_add(35) } else { x.wrapping_mul(x) / 7 });
}

#[test]
fn what_other_lanes_would_have_to_load_is_refused() {
    let arm = "%read = call i32 @llvm.amdgcn.readlane.i32(i32 %x, i32 5)
        %y = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %read)";
    assert_has(refusal(&in_some_lanes(arm), &on("gfx942")), &["@k", "set.inactive"]);
}

#[test]
fn a_shuffle_reaches_the_whole_wave() {
    let ir = mapping(
        INTRINSICS,
        "",
        "%from = add i32 %t, 99\n%r = call i32 @llvm.amdgcn.wave.shuffle.i32(i32 %x, i32 %from)",
    );
    let words = noise(64);
    for arch in PROCESSORS {
        let lanes = lanes(arch);
        assert_maps_on(arch, &ir, &words, |t, _| words[(t / lanes * lanes + (t + 99) % lanes) as usize]);
    }
}

/// The pairs are from the table of rounding modes in LLVM's "User Guide for AMDGPU Backend".
#[test]
fn a_rounding_mode_is_set_and_read_back() {
    let body = "call void @llvm.set.rounding(i32 %x)
        %number = call i32 @llvm.get.rounding()
        %bits = call i32 @llvm.amdgcn.s.getreg(i32 6145)
        call void @llvm.set.rounding(i32 1)
        %high = shl i32 %number, 8
        %r = or i32 %high, %bits";
    let ir = format!("target triple = \"amdgcn-amd-amdhsa\"\n{}", mapping(INTRINSICS, "strictfp", body));
    for (number, bits) in [(0, 0b1111), (1, 0), (2, 0b0101), (3, 0b1010), (8, 0b0100), (12, 0b1001), (19, 0b1011)] {
        assert_maps_on("gfx942", &ir, &[number], |_, _| number << 8 | bits);
    }
}

#[test]
fn the_global_data_share_is_reached_through_m0() {
    let context = "@first = addrspace(2) global i8 poison\n@counter = addrspace(2) global i32 poison";
    let ir = mapping(context, "", "%r = atomicrmw add ptr addrspace(2) @counter, i32 %x monotonic");
    let code = warpsmith::compile(ir.as_bytes(), &on("gfx900").emit(warpsmith::Emit::Assembly)).unwrap().code;
    assert_has(String::from_utf8(code).unwrap(), &["m0, 0xffff", "ds_add_rtn_u32", " gds"]);
    assert_has(refusal(&ir, &on("gfx942")), &["gfx942 has no global data share"]);
}

#[test]
fn the_graphics_convention_is_refused_where_another_object_could_rely_on_it() {
    let define =
        |linkage| format!("define {linkage} amdgpu_gfx i32 @f(i32 %x) noinline {{\n%y = add i32 %x, 1\nret i32 %y\n}}");
    let call = "%r = call amdgpu_gfx i32 @f(i32 %x)";
    assert_maps_on("gfx942", &mapping(&define("internal"), "", call), &[4], |_, x| x + 1);
    for context in [define(""), "declare amdgpu_gfx i32 @f(i32)".into()] {
        assert_has(
            refusal(&mapping(&context, "", call), &on("gfx942").emit(warpsmith::Emit::Object)),
            &["across objects"],
        );
    }
}
