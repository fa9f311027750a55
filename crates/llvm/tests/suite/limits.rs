//! Deep nesting is refused before it costs stack, and long chains cost none.

use crate::support::*;

fn nested(open: &str, core: &str, close: &str, levels: usize) -> String {
    open.repeat(levels) + core + &close.repeat(levels)
}

/// Optimized code must do with the stack of a small thread.
fn on_small_stack(test: fn()) {
    let size = if cfg!(debug_assertions) { 4 << 20 } else { 256 << 10 };
    std::thread::Builder::new().stack_size(size).spawn(test).unwrap().join().unwrap();
}

#[test]
fn nesting_is_read_up_to_the_limit() {
    on_small_stack(|| {
        let named = |levels: usize| {
            (1..levels).map(|level| format!("%t{level} = type {{ %t{} }}\n", level - 1)).collect::<String>()
        };
        let texts: [&dyn Fn(usize) -> String; 5] = [
            &|levels| format!("@g = external global {}", nested("{ ", "i8", " }", levels)),
            &|levels| format!("%t0 = type {{ i8 }}\n{}@g = external global %t{}", named(levels), levels - 1),
            &|levels| format!("@g = global {}", nested("i8 add (i8 1, ", "i8 1", ")", levels)),
            &|levels| function(&format!("store {}, ptr %p", nested("i8 add (i8 1, ", "i8 1", ")", levels))),
            &|levels| format!("!0 = {}", nested("!{", "", "}", levels)),
        ];
        for text in texts {
            read(text(256)).unwrap();
            for levels in [260, 20_000] {
                assert!(read(text(levels)).unwrap_err().message.contains("nest more than 256 levels"));
            }
        }
        let deep_type = format!("{} undef", nested("{ ", "i8", " }", 600));
        assert!(
            read(format!("!0 = {}", nested("!{", &nested("i8 add (i8 1, ", &deep_type, ")", 250), "}", 250))).is_err()
        );
        assert!(read(format!("declare void @f({})", nested("void (", "", ")*", 20_000))).is_err());
    });
}

#[test]
fn long_chains_are_ordinary() {
    on_small_stack(|| {
        let chain = |link: fn(usize) -> String| (0..20_000).map(link).collect::<String>();
        let blocks = chain(|n| format!("br label %b{n}\nb{n}:\n%p{n} = bitcast ptr %p{} to ptr\n", n + 1));
        print(function(&format!("{blocks}%p20000 = bitcast ptr %p to ptr\nstore i8 0, ptr %p0")));
        print(chain(|n| format!("!{n} = !{{!{}}}\n", n + 1)) + "!20000 = !{}\n!all = !{!0}");
    });
}

#[test]
fn sizes_past_the_limits_are_refused() {
    for ty in ["i65537", "<65537 x i8>", "ptr addrspace(4096)", "[9999999999999999 x i64]"] {
        let error = read(format!("@g = external global {ty}")).unwrap_err();
        assert!(error.message.contains("limit"), "{error}");
    }
}

#[test]
fn large_numbers_allocate_nothing() {
    print(
        function("%4000000000 = add i32 %a, 1, !note !4000000000")
            + "!4000000000 = !{}\n@g = global [99999999999 x i8] zeroinitializer",
    );
}
