//! Kernels that need more registers than there are.

use serde_json::Value;

use super::{PROCESSORS, assert_maps, assert_maps_on, mapping, noise, output};
use crate::support::{Folder, assert_has};

fn lines(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

pub fn info(ir: &str, arguments: &str) -> Value {
    let folder = Folder::new();
    folder.write("k.ll", ir);
    folder.run(&format!("info k.ll --json {arguments}")).quiet().parse().unwrap()
}

/// A loop of three trips, from block `from`, that mixes `%{name}0` and on into `%{name}.sum`.
fn mixing_loop(name: &str, from: &str, count: u32) -> String {
    let steps = lines(count, |n| {
        format!("%{name}.m{n} = mul i32 %{name}.s{n}, 3\n%{name}.s{} = add i32 %{name}.m{n}, %{name}{n}", n + 1)
    });
    format!(
        "br label %{name}
        {name}:
        %{name}.i = phi i32 [0, %{from}], [%{name}.next, %{name}]
        %{name}.s0 = phi i32 [%t, %{from}], [%{name}.sum, %{name}]
        {steps}%{name}.sum = call i32 @llvm.bitreverse.i32(i32 %{name}.s{count})
        %{name}.next = add i32 %{name}.i, 1
        %{name}.trips = load volatile i32, ptr addrspace(4) @trips
        %{name}.more = icmp ult i32 %{name}.next, %{name}.trips
        br i1 %{name}.more, label %{name}, label %{name}.done
        {name}.done:
        "
    )
}

fn two_loops(count: u32) -> String {
    let loads = |name: &str| lines(count, |n| format!("%{name}{n} = load volatile i32, ptr addrspace(1) %own"));
    let loops = mixing_loop("a", "entry", count) + &mixing_loop("b", "a.done", count);
    let body = format!("{}{}{loops}%r = add i32 %a.sum, %b.sum", loads("a"), loads("b"));
    mapping("@trips = addrspace(4) constant i32 3", "", &body)
}

#[test]
fn what_a_loop_does_not_use_is_spilled_around_it() {
    const COUNT: u32 = 30;
    let trip = |start: u32, x: u32| (0..COUNT).fold(start, |sum, _| sum.wrapping_mul(3).wrapping_add(x)).reverse_bits();
    assert_maps(&two_loops(COUNT), &noise(40), |t, x| trip(trip(trip(t, x), x), x).wrapping_mul(2));

    let report = info(&two_loops(COUNT), "--arch gfx1100 --flag=-amdgpu-max-registers=48");
    assert!(report["kernels"][0]["vector_spills"].as_u64().unwrap() > 0, "{report}");
    assert_eq!(report["hot_loops"], Value::Array(Vec::new()));
}

#[test]
fn info_counts_the_spills_in_a_loop() {
    let report = info(&two_loops(60), "--arch gfx1100 --flag=-amdgpu-max-registers=48");
    let hot_loops = report["hot_loops"].as_array().unwrap();
    assert_eq!(hot_loops.len(), 2, "{report}");
    assert!(hot_loops.iter().all(|found| found["spills"].as_u64().unwrap() > 0 && found["function"] == "k"));
}

#[test]
fn tuples_are_spilled_and_reloaded_whole() {
    const COUNT: u32 = 80;
    let loads = lines(COUNT, |n| format!("%v{n} = load volatile <4 x i32>, ptr addrspace(1) %data"));
    let stores = lines(COUNT, |n| format!("store volatile <4 x i32> %v{n}, ptr addrspace(3) @sink"));
    let body = format!("{loads}{stores}%r = extractelement <4 x i32> %v{}, i32 3", COUNT - 1);
    let ir = mapping("@sink = addrspace(3) global <4 x i32> undef", "", &body);
    let words = noise(8);
    assert_maps(&ir, &words, |_, _| words[3]);

    let code = output::assembly(&ir, "gfx1100");
    assert_has(&code, &["scratch_store_b128", "scratch_load_b128"]);
    // The file may end in the middle of one tuple.
    assert!(code.matches("scratch_load_b32").count() <= 1, "{code}");
}

#[test]
fn cheap_values_are_computed_again_rather_than_spilled() {
    const COUNT: u32 = 60;
    let values = lines(COUNT, |n| format!("%v{n} = xor i32 %x, {}", 1000 + n));
    let stores = lines(COUNT, |n| format!("store volatile i32 %v{n}, ptr addrspace(1) %own"));
    let ir = mapping("", "", &format!("{values}{stores}{stores}%r = add i32 %v7, %t"));
    assert_maps(&ir, &noise(40), |t, x| (x ^ 1007).wrapping_add(t));
    let report = info(&ir, "--arch gfx1100 --flag=-amdgpu-max-registers=32");
    assert_eq!(report["kernels"][0]["stack_bytes"], 0, "{report}");
}

/// 20 VGPRs of 32 lanes cannot hold this many.
#[test]
fn sgprs_spill_on_to_scratch() {
    const COUNT: u32 = 700;
    let define = |n| format!("%u{n} = call i32 asm sideeffect \"s_mov_b32 $0, {n}\", \"=s\"()");
    let mix = |n| {
        format!("%s{} = call i32 asm sideeffect \"v_xad_u32 $0, $1, 5, $2\", \"=v,v,s\"(i32 %s{n}, i32 %u{n})", n + 1)
    };
    let body = format!("{}%s0 = add i32 %x, 0\n{}%r = add i32 %s{COUNT}, 0", lines(COUNT, define), lines(COUNT, mix));
    let expected = |_, x: u32| (0..COUNT).fold(x, |sum, n| (sum ^ 5).wrapping_add(n));
    for arch in ["gfx900", "gfx1100"] {
        assert_maps_on(arch, &mapping("", "", &body), &noise(40), expected);
    }
}

#[test]
fn a_long_row_of_early_exits_spills_no_masks() {
    const COUNT: u32 = 150;
    let tests = lines(COUNT, |n| {
        format!(
            "test{n}:
            %v{n} = load volatile i32, ptr addrspace(1) %own
            %c{n} = icmp eq i32 %v{n}, {n}
            br i1 %c{n}, label %done, label %test{}",
            n + 1
        )
    });
    let exits: String = (0..COUNT).map(|n| format!(", [{}, %test{n}]", 7 * n)).collect();
    let body =
        format!("br label %test0\n{tests}test{COUNT}:\nbr label %done\ndone:\n%r = phi i32 [-1, %test{COUNT}]{exits}");
    let ir = mapping("", "", &body);
    let words: Vec<u32> = (0..40).map(|thread| 5 * thread).collect();
    assert_maps(&ir, &words, |_, x| if x < COUNT { 7 * x } else { u32::MAX });
    for arch in PROCESSORS {
        assert!(!output::assembly(&ir, arch).contains("v_writelane"), "on {arch}");
    }
}

#[test]
fn calls_go_to_any_depth() {
    const DEPTH: u32 = 70;
    let links = lines(DEPTH, |n| {
        format!(
            "define internal i32 @f{}(ptr addrspace(1) %p) noinline {{
              %a = load volatile i32, ptr addrspace(1) %p
              %b = load volatile i32, ptr addrspace(1) %p
              %c = load volatile i32, ptr addrspace(1) %p
              %inner = call i32 @f{n}(ptr addrspace(1) %p)
              %d = xor i32 %inner, %a
              %e = mul i32 %d, %b
              %f = add i32 %e, %c
              ret i32 %f
            }}",
            n + 1
        )
    });
    let context = format!("define internal i32 @f0(ptr addrspace(1) %p) noinline {{\nret i32 1\n}}\n{links}");
    let ir = mapping(&context, "", &format!("%r = call i32 @f{DEPTH}(ptr addrspace(1) %own)"));
    for arch in ["gfx942", "gfx1100"] {
        assert_maps_on(arch, &ir, &noise(40), |_, x| {
            (0..DEPTH).fold(1, |r: u32, _| (r ^ x).wrapping_mul(x).wrapping_add(x))
        });
    }
}
