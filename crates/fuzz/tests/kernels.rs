//! Random kernels, the kernels that once found a fault, and the tester's own ability to find one.

use std::fs;
use std::path::Path;

use warpsmith_fuzz::{Case, Stage, Target, generate, judge, run, warpsmith};

fn assert_agreement(target: Target, seeds: std::ops::Range<u64>) {
    if let Some(finding) = run(target, seeds, &warpsmith).next() {
        panic!("seed {}: {}\n{}", finding.seed, finding.failure, finding.case);
    }
}

#[test]
fn random_kernels_agree() {
    assert_agreement(Target::Nvptx, 0..300);
}

#[test]
fn random_kernels_agree_on_rdna3() {
    assert_agreement(Target::Amdgcn("gfx1100"), 0..60);
}

#[test]
fn random_kernels_agree_on_cdna3() {
    assert_agreement(Target::Amdgcn("gfx942"), 60..120);
}

#[test]
fn random_kernels_agree_on_evergreen() {
    assert_agreement(Target::R600("cypress"), 0..40);
    assert_agreement(Target::R600("cedar"), 40..60);
}

#[test]
fn random_kernels_agree_on_cayman() {
    assert_agreement(Target::R600("cayman"), 60..120);
}

#[test]
fn regressions_stay_fixed() {
    let mut failures = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/regressions")).unwrap() {
        let path = entry.unwrap().path();
        let case: Case = fs::read_to_string(&path).unwrap().parse().unwrap();
        failures.extend(judge(&case, &warpsmith).err().map(|failure| format!("{}: {failure}", path.display())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_planted_fault_is_found_and_shrunk() {
    let faulty = |case: &Case| warpsmith(case).map(|ptx| String::from_utf8_lossy(&ptx).replace("popc.", "clz.").into());
    let finding = run(Target::Nvptx, 0..300, &faulty).next().expect("some kernel counts bits");
    assert_eq!(finding.failure.stage, Stage::Compare);
    assert!(finding.case.ir.len() < generate(Target::Nvptx, finding.seed).ir.len() / 2, "{}", finding.case);
    assert!(judge(&finding.case, &warpsmith).is_ok());
}

/// The fault of taking a load to be invariant because nothing is written before it, whatever comes after.
fn with_first_loads_invariant(case: &Case) -> Case {
    let mut ir = String::new();
    let mut is_unwritten = false;
    for line in case.ir.lines() {
        let may_write = ["store ", "atomic", "cmpxchg", "call void", "br ", "switch "];
        is_unwritten = line.starts_with("define amdgpu_kernel")
            || is_unwritten && !may_write.iter().any(|word| line.contains(word));
        ir += line;
        ir += if is_unwritten && line.contains("= load i32") { ", !invariant.load !{}\n" } else { "\n" };
    }
    Case { ir, settings: case.settings.clone() }
}

#[test]
fn a_scalar_load_that_races_with_a_later_store_is_found() {
    let faulty = |case: &Case| warpsmith(&with_first_loads_invariant(case));
    let mut failures = (0..300).filter_map(|seed| judge(&generate(Target::Amdgcn("gfx942"), seed), &faulty).err());
    assert!(failures.any(|failure| failure.message.contains("scalar load")));
}

#[test]
fn a_case_reads_back_from_its_files() {
    let case = generate(Target::Amdgcn("gfx942"), 1);
    let directory = tempfile::tempdir().unwrap();
    case.write(directory.path()).unwrap();
    assert_eq!(fs::read_to_string(directory.path().join("kernel.ll")).unwrap().parse(), Ok(case));
    warpsmith_sim::launch::Launch::read(&directory.path().join("launch.toml")).unwrap();
}
