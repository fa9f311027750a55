//! Each optional machine stage, seen to fire, and the control flow that the errata shape.

use super::*;

/// How often something is in the listing with a stage, and without it.
#[track_caller]
fn with_and_without(stage: &str, ir: &str, part: &str) -> [usize; 2] {
    let without = on("cypress").flag(&format!("-disable-pass={stage}")).unwrap();
    [on("cypress"), without].map(|options| listing(ir, options).matches(part).count())
}

/// Loops around `%x * 3 + 1`, each of which runs twice or three times.
fn nested_loops(depth: usize) -> String {
    let open = |level: usize| {
        let (from, sum) = level
            .checked_sub(1)
            .map_or(("entry".into(), "x".into()), |outer| (format!("head{outer}"), format!("sum{outer}")));
        format!(
            "br label %head{level}\nhead{level}:\n%i{level} = phi i32 [0, %{from}], [%next{level}, %tail{level}]
            %sum{level} = phi i32 [%{sum}, %{from}], [%r, %tail{level}]\n"
        )
    };
    let close = |level: usize| {
        format!(
            "br label %tail{level}\ntail{level}:\n%next{level} = add i32 %i{level}, 1\n%more{level} = icmp ult i32 %next{level}, %trips
            br i1 %more{level}, label %head{level}, label %done{level}\ndone{level}:\n"
        )
    };
    let opening = String::from_iter((0..depth).map(open));
    let closing = String::from_iter((0..depth).rev().map(close));
    let body = format!(
        "%odd = and i32 %y, 1\n%trips = add i32 %odd, 2\n{opening}%m = mul i32 %sum{}, 3\n%r = add i32 %m, 1\n{closing}",
        depth - 1
    );
    mapping("", &body)
}

#[test]
fn nested_loops_fit_their_stack_and_avoid_caymans_erratum() {
    let expected = |[x, y, _]: [u32; 3]| (0..(2 + y % 2).pow(4)).fold(x, |sum, _| sum.wrapping_mul(3).wrapping_add(1));
    assert_maps(&nested_loops(4), &random_words(1), expected);
    let pushes = |arch| listing(&nested_loops(2), on(arch).level(OptLevel::O0)).matches("\tPUSH").count();
    assert_eq!([pushes("cypress"), pushes("cayman")], [0, 1]);
}

#[test]
fn a_row_of_early_exits_takes_one_place_on_the_stack() {
    const EXITS: u32 = 40;
    let exit = |n| {
        format!(
            "%c{n} = icmp eq i32 %limit, {n}\nbr i1 %c{n}, label %done, label %on{n}\non{n}:\nstore volatile i32 {n}, ptr addrspace(1) %from\n"
        )
    };
    let exits = String::from_iter((0..EXITS).map(exit));
    let ir = mapping(
        "",
        &format!(
            "%limit = and i32 %y, 63\n{exits}br label %done\ndone:\n%r = load volatile i32, ptr addrspace(1) %from"
        ),
    );
    assert_maps(&ir, &random_words(2), |[x, y, _]| (y % 64).min(EXITS).checked_sub(1).unwrap_or(x));
    assert_has(listing(&ir, on("cypress")), &["STACK_SIZE = 1\n"]);
}

#[test]
fn the_coalescer_removes_a_loops_copies() {
    let [with, without] = with_and_without("register-coalescer", &nested_loops(1), "MOV");
    assert!(with + 4 <= without, "{with} against {without}");
}

fn guarded(effect: &str) -> String {
    let body = format!(
        "%c = icmp ult i32 %x, %y\nbr i1 %c, label %then, label %end\nthen:\n{effect}\nbr label %end\nend:\n%r = phi i32 [%v, %then], [7, %entry]"
    );
    mapping("@shared = addrspace(3) global i32 undef", &body)
}

#[test]
fn an_arm_that_only_sets_a_default_is_lifted() {
    let ir = guarded("%v = load volatile i32, ptr addrspace(1) %from");
    assert_eq!(with_and_without("r600-lift-arms", &ir, "ELSE"), [0, 1]);
    assert_maps(&ir, &random_words(1), |[x, y, _]| if x < y { x } else { 7 });
}

#[test]
fn a_short_arm_is_predicated() {
    let ir = guarded("store volatile i32 %z, ptr addrspace(3) @shared\n%v = xor i32 %x, %z");
    assert_eq!(with_and_without("r600-if-convert", &ir, "JUMP"), [0, 1]);
    assert_maps(&ir, &random_words(1), |[x, y, z]| if x < y { x ^ z } else { 7 });
}

#[test]
fn a_vector_goes_from_its_fetch_to_its_store_in_place() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
        %v = load <4 x i32>, ptr addrspace(1) %in
        %w = shufflevector <4 x i32> %v, <4 x i32> poison, <4 x i32> <i32 3, i32 2, i32 1, i32 0>
        store <4 x i32> %w, ptr addrspace(1) %out
        ret void
    }";
    let code = listing(ir, on("cypress"));
    assert_has(&code, &[".WZYX"]);
    assert_eq!(code.matches("MOV").count(), 1, "only the address moves:\n{code}");
}

#[test]
fn every_pass_is_in_the_manual() {
    let manual = std::fs::read_to_string(in_project("docs/r600.md")).unwrap();
    let passes = Folder::new().run("llc -O3 -mcpu=cypress -print-pipeline-passes").quiet();
    let missing = Vec::from_iter(passes.trim().split(',').filter(|pass| !manual.contains(&format!("`{pass}`"))));
    assert!(missing.is_empty(), "the manual does not mention {missing:?}");
}
