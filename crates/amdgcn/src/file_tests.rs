//! Runs one machine pass on each case of `tests/machine/*.mir`.
//!
//! A case starts with `; on PROCESSOR:` and says what it shows. Its `; has:` and `; lacks:` lines must hold of the result,
//! where ` | ` is the step to the next line. `; registers:` caps each file.

use warpsmith_ir::{CallConv, Module};
use warpsmith_passes::lower::structors::add_kernel;
use warpsmith_passes::{CommonOptions, Context};

use crate::machine::{MachineFunction, dead_code, hazards, verify, waits};
use crate::program::Program;
use crate::schedule;
use crate::{Amdgcn, Options, allocate, data_layout, select};

fn kernel(processor: &str, case: &str) -> MachineFunction {
    let mut module = Module::new(data_layout("").unwrap());
    add_kernel(&mut module, "k".into(), CallConv::AMDGPU_KERNEL, &[], |_, _, _| {});
    let common = CommonOptions { arch: Some(processor.into()), ..CommonOptions::default() };
    let most_registers = case.lines().find_map(|line| line.strip_prefix("; registers: ")?.parse().ok());
    let target = Amdgcn::new(common, Options { most_registers, ..Options::default() }, &module).unwrap();
    let empty = module.functions().next().unwrap();
    let context = Context::new(&module, &target, empty.symbol);
    let mut function = select::run(empty, &context, &target, &Program::of(&module, target.subtarget)).unwrap();
    function.read_body(case);
    function
}

fn check(cases: &str, pass: fn(&mut MachineFunction)) {
    let mut failures = String::new();
    for case in cases.split("; on ").skip(1) {
        let (title, case) = case.split_once('\n').unwrap();
        let (processor, _) = title.split_once(':').unwrap();
        let mut function = kernel(processor, case);
        assert_eq!(kernel(processor, &function.dump()).dump(), function.dump(), "{title}");
        pass(&mut function);
        verify::run(&function).unwrap_or_else(|error| panic!("{title}: {error}"));
        let dump = function.dump();
        let result = Vec::from_iter(dump.lines().map(str::trim)).join(" | ");
        let is_unmet = |line: &&str| {
            line.strip_prefix("; has: ").is_some_and(|part| !result.contains(part))
                || line.strip_prefix("; lacks: ").is_some_and(|part| result.contains(part))
        };
        assert!(case.contains("; has: ") || case.contains("; lacks: "), "{title} asks for nothing");
        failures.extend(case.lines().find(is_unmet).map(|line| format!("{title}\nfails `{line}`:\n{dump}\n")));
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn waits() {
    check(include_str!("../tests/machine/waits.mir"), waits::run);
}

#[test]
fn hazards() {
    check(include_str!("../tests/machine/hazards.mir"), hazards::run);
}

#[test]
fn scheduler() {
    check(include_str!("../tests/machine/scheduler.mir"), schedule::run);
}

#[test]
fn allocator() {
    check(include_str!("../tests/machine/allocator.mir"), |function| allocate::run(function, true).unwrap());
}

#[test]
fn dead_code() {
    check(include_str!("../tests/machine/dead_code.mir"), dead_code::run);
}
