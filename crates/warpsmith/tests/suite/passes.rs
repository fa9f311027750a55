//! Each optimizing pass, seen to fire. Whether its result is right is the random kernels' job.
//!
//! `tests/passes/NAME.ll` has `; has:` and `; lacks:` lines. All must hold after the pass, and not all without it. The
//! pass runs alone, unless `; whole pipeline` asks for the PTX with the pass on and off. In a pattern, ` | ` is the
//! step to the next line. `; processor:` names one other than `sm_80`.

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
        ["docs/optimizer.md", "docs/passes.md"].map(|page| fs::read_to_string(in_project(page)).unwrap()).concat();
    let missing = Vec::from_iter(pipeline(3).into_iter().filter(|pass| !manual.contains(&format!("| `{pass}`"))));
    assert!(missing.is_empty(), "the manual has no row for {missing:?}");
}
