//! Each optimizing pass, seen to fire. Whether its result is right is the random kernels' job.
//!
//! `tests/passes/NAME.ll` has `; has:` and `; lacks:` lines. All must hold after the pass, and not all without it. The
//! pass runs alone, unless `; whole pipeline` asks for the PTX with the pass on and off. In a pattern, ` | ` is the
//! step to the next line. `; processor:` names one other than `sm_80`.
//!
//! `tests/optimizer/NAME.ll` has many cases, a function each, with such lines or `; unchanged` above it.

use std::collections::BTreeSet;
use std::fs;

use crate::support::*;

/// The passes of the optimizer and of code generation.
fn pipeline(level: u32) -> BTreeSet<String> {
    let list = |tool| Folder::new().run(&format!("{tool} -O{level} -print-pipeline-passes")).quiet();
    ["opt", "llc"].map(list).iter().flat_map(|list| list.trim().split(',')).map(str::to_owned).collect()
}

fn unmet<'a>(case: &'a str, output: &str) -> Option<&'a str> {
    let output = Vec::from_iter(output.lines().map(str::trim).filter(|line| !line.is_empty())).join(" | ");
    case.lines().find(|line| {
        line.strip_prefix("; has: ").is_some_and(|part| !output.contains(part))
            || line.strip_prefix("; lacks: ").is_some_and(|part| output.contains(part))
    })
}

#[test]
fn every_optimizing_pass_fires() {
    let folder = Folder::new();
    let required = pipeline(0);
    let mut failures = Vec::new();
    for pass in pipeline(3).into_iter().filter(|pass| !required.contains(pass)) {
        let Ok(case) = fs::read_to_string(in_project(&format!("crates/warpsmith/tests/passes/{pass}.ll"))) else {
            failures.push(format!("{pass} has no case in tests/passes"));
            continue;
        };
        let commands = match case.contains("; whole pipeline") {
            true => ["llc -O3".into(), format!("llc -O3 -disable-pass={pass}")],
            false => [format!("opt -passes={pass}"), "opt".into()],
        };
        let processor = case.lines().find_map(|line| line.strip_prefix("; processor: ")).unwrap_or("sm_80");
        let run =
            |command| folder.pipe(WARPSMITH.as_ref(), &format!("{command} -mcpu={processor} -verify-each"), &case);
        let [with, without] = commands.map(|command| run(command).quiet());
        if let Some(line) = unmet(&case, &with) {
            failures.push(format!("{pass} fails `{line}`:\n{with}"));
        } else if unmet(&case, &without).is_none() {
            failures.push(format!("{pass}'s case holds without it:\n{without}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_pass_is_in_the_manual() {
    let manual =
        ["docs/optimizer.md", "docs/nvptx.md"].map(|page| fs::read_to_string(in_project(page)).unwrap()).concat();
    let missing = Vec::from_iter(pipeline(3).into_iter().filter(|pass| !manual.contains(&format!("`{pass}`"))));
    assert!(missing.is_empty(), "the manual does not name {missing:?}");
}

/// The lines of a printed function after its header.
fn body<'a>(module: &'a str, name: &str) -> &'a str {
    let (_, rest) = module.split_once(name).unwrap_or_else(|| panic!("{name} is not in:\n{module}"));
    &rest[rest.find('\n').unwrap()..rest.find("\n}").unwrap()]
}

#[test]
fn each_case_of_the_optimizer_holds_on_every_target() {
    let folder = Folder::new();
    let mut failures = Vec::new();
    for entry in fs::read_dir(in_project("crates/warpsmith/tests/optimizer")).unwrap() {
        let path = entry.unwrap().path();
        let pass = path.file_stem().unwrap().display();
        let cases = fs::read_to_string(&path).unwrap();
        for processor in ["sm_80", "gfx942", "cypress"] {
            let opt = |flag: &str| {
                folder.pipe(WARPSMITH.as_ref(), &format!("opt -mcpu={processor} -verify-each {flag}"), &cases).quiet()
            };
            let modules = [opt(&format!("-passes={pass}")), opt("-S")];
            for case in cases.split("\n\n") {
                let name = &case[case.find(" @").unwrap()..=case.find('(').unwrap()];
                let name = &name[name.rfind('@').unwrap()..];
                let [with, without] = modules.each_ref().map(|module| body(module, name));
                let holds = match case.contains("; unchanged") {
                    true => with == without,
                    false => unmet(case, with).is_none() && unmet(case, without).is_some(),
                };
                if !holds {
                    failures.push(format!("{pass} on {processor}:\n{case}\ngives{with}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
