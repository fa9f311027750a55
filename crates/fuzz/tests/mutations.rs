//! A short, seeded stand-in for the `pipelines` target of cargo-fuzz.

use warpsmith_fuzz::{Target, generate, mutate, survives};

#[test]
fn edited_kernels_are_compiled_or_refused() {
    let mut compiled = 0;
    let mut refused = 0;
    for target in [Target::Nvptx, Target::Amdgcn("gfx1100"), Target::R600("cayman")] {
        for kernel in 0..10 {
            let mut ir = generate(target, kernel).ir;
            for edit in 0..12 {
                let edited = mutate(&ir, kernel << 8 | edit);
                // An edit that compiles is kept, so that edits add up.
                match survives(edited.as_bytes()) {
                    Ok(true) => (ir, compiled) = (edited, compiled + 1),
                    Ok(false) => refused += 1,
                    Err(fault) => panic!("{fault}\n{edited}"),
                }
            }
        }
    }
    assert!(compiled > 50 && refused > 50, "{compiled} compiled and {refused} were refused");
}
