//! Control flow at the sizes of generated code, where the structurizer, the inliner and liveness take other paths.

use warpsmith::Emit;

use super::{assert_maps_on, mapping, noise, on};
use crate::generated::{Web, chain, chain_result};

const ONE_OF_EACH_WAVE_SIZE: [&str; 2] = ["gfx942", "gfx1100"];

fn listing(ir: &str) -> String {
    String::from_utf8(warpsmith::compile(ir.as_bytes(), &on("gfx1100").emit(Emit::Assembly)).unwrap().code).unwrap()
}

#[test]
fn threads_find_their_way_through_a_web_of_gotos() {
    for (seed, states) in (0..).zip([24, 40, 56, 72, 90]) {
        for (arch, goes_back) in ONE_OF_EACH_WAVE_SIZE.into_iter().flat_map(|arch| [(arch, false), (arch, true)]) {
            let web = Web::new(states, goes_back, seed);
            assert_maps_on(arch, &mapping("", "", &web.body("%x")), &noise(70), |_, x| web.result(x));
        }
    }
}

#[test]
fn a_uniform_web_needs_no_masks() {
    let web = Web::new(60, true, 1);
    let body = format!("%u = load i32, ptr addrspace(4) @start\n{}", web.body("%u"));
    let ir = mapping("@start = addrspace(4) externally_initialized global i32 123456789", "", &body);
    assert_maps_on("gfx1100", &ir, &noise(40), |_, _| web.result(123456789));
    assert!(!listing(&ir).contains("saveexec"));
}

#[test]
fn the_code_of_a_web_grows_in_step_with_it() {
    for goes_back in [false, true] {
        let size = |states: u32| listing(&mapping("", "", &Web::new(states, goes_back, 0).body("%x"))).lines().count();
        let [small, large] = [100, 400].map(size);
        assert!(large < 5 * small, "{small} lines, then {large}");
    }
}

#[test]
fn a_long_chain_of_calls_is_inlined_whole() {
    for attributes in ["", "alwaysinline"] {
        let (functions, body) = chain(200, attributes);
        let ir = mapping(&functions, "", body);
        assert_maps_on("gfx1100", &ir, &noise(40), |_, x| chain_result(0..200, x));
        assert!(!listing(&ir).contains("s_swappc"));
    }
}

/// Each level is an `if` or a loop of one or two trips, and keeps a value until it closes.
#[test]
fn values_live_through_a_deep_nest() {
    const DEPTH: u32 = 300;
    let is_loop = |n: u32| n % 3 == 2;
    let open = |n: u32| {
        let entry = if is_loop(n) {
            format!("br label %in{n}\nin{n}:\n%trip{n} = phi i32 [0, %at{n}], [1, %close{n}]")
        } else {
            format!("%deeper{n} = icmp ugt i32 %reach, {n}\nbr i1 %deeper{n}, label %in{n}, label %close{n}\nin{n}:")
        };
        format!("br label %at{n}\nat{n}:\n%kept{n} = load volatile i32, ptr addrspace(1) %own\n{entry}\n")
    };
    let close = |n: u32| {
        let add = format!(
            "br label %close{n}
            close{n}:
            %old{n} = load volatile i32, ptr addrspace(1) %own
            %tripled{n} = mul i32 %old{n}, 3
            %new{n} = add i32 %tripled{n}, %kept{n}
            store volatile i32 %new{n}, ptr addrspace(1) %own\n"
        );
        let repeat = format!(
            "%key{n} = mul i32 %trip{n}, 1000
            %code{n} = add i32 %key{n}, %reach
            %again{n} = icmp eq i32 %code{n}, {}
            br i1 %again{n}, label %in{n}, label %out{n}
            out{n}:\n",
            n + 1
        );
        add + if is_loop(n) { &repeat } else { "" }
    };
    let nest: String = (0..DEPTH).map(open).chain((0..DEPTH).rev().map(close)).collect();
    let ir = mapping("", "", &format!("%reach = mul i32 %t, 9\n{nest}%r = load volatile i32, ptr addrspace(1) %own"));

    fn level(n: u32, reach: u32, mut word: u32) -> u32 {
        let kept = word;
        let is_loop = n % 3 == 2;
        for _ in 0..1 + u32::from(is_loop && reach == n + 1) {
            if n + 1 < DEPTH && (is_loop || reach > n) {
                word = level(n + 1, reach, word);
            }
            word = word.wrapping_mul(3).wrapping_add(kept);
        }
        word
    }
    for arch in ONE_OF_EACH_WAVE_SIZE {
        assert_maps_on(arch, &ir, &noise(40), |t, x| level(0, 9 * t, x));
    }
}

/// All the values are loaded first. Each is needed only in its own `if` of the row, and a third of them are loops.
#[test]
fn values_live_along_a_row_of_branches() {
    const LENGTH: u32 = 300;
    let load = |n: u32| {
        format!(
            "%kept{n} = load volatile i32, ptr addrspace(1) %own
            %next{n} = mul i32 %kept{n}, 5
            store volatile i32 %next{n}, ptr addrspace(1) %own\n"
        )
    };
    let branch = |n: u32| {
        format!(
            "%bit{n} = and i32 %x, {}
            %takes{n} = icmp ne i32 %bit{n}, 0
            br i1 %takes{n}, label %in{n}, label %after{n}
            in{n}:
            %old{n} = load volatile i32, ptr addrspace(1) %own
            %tripled{n} = mul i32 %old{n}, 3
            %new{n} = add i32 %tripled{n}, %kept{n}
            store volatile i32 %new{n}, ptr addrspace(1) %own
            %rose{n} = icmp sgt i32 %new{n}, %old{n}
            %again{n} = and i1 %rose{n}, {}
            br i1 %again{n}, label %in{n}, label %after{n}
            after{n}:\n",
            1 << (n % 31),
            n.is_multiple_of(3)
        )
    };
    let row: String = (0..LENGTH).map(load).chain((0..LENGTH).map(branch)).collect();
    let ir = mapping("", "", &format!("{row}%r = load volatile i32, ptr addrspace(1) %own"));

    let expected = |_, x: u32| {
        let kept = |n: u32| x.wrapping_mul(5u32.wrapping_pow(n));
        let mut word = kept(LENGTH);
        for n in (0..LENGTH).filter(|n| x & 1 << (n % 31) != 0) {
            loop {
                let old = word;
                word = old.wrapping_mul(3).wrapping_add(kept(n));
                if !n.is_multiple_of(3) || word.cast_signed() <= old.cast_signed() {
                    break;
                }
            }
        }
        word
    };
    for arch in ONE_OF_EACH_WAVE_SIZE {
        assert_maps_on(arch, &ir, &noise(40), expected);
    }
}

#[test]
fn a_web_of_recursive_calls_is_not_unrolled() {
    const COUNT: u32 = 150;
    let callees = |n: u32| [(n + 1) % COUNT, (7 * n + 3) % COUNT];
    let function = |n: u32| {
        let [first, second] = callees(n);
        format!(
            "define internal i32 @f{n}(i32 %depth) {{
              %is_leaf = icmp eq i32 %depth, 0
              br i1 %is_leaf, label %leaf, label %inner
            leaf:
              ret i32 {n}
            inner:
              %less = sub i32 %depth, 1
              %a = call i32 @f{first}(i32 %less)
              %b = call i32 @f{second}(i32 %less)
              %r = sub i32 %a, %b
              ret i32 %r
            }}\n"
        )
    };
    let functions: String = (0..COUNT).map(function).collect();
    let ir = mapping(&functions, "", "%depth = and i32 %x, 3\n%r = call i32 @f0(i32 %depth)");
    let calls = listing(&ir).matches("s_swappc").count();
    assert!(calls < 4 * COUNT as usize, "{calls} calls");
}
