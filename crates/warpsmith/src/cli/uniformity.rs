//! `opt -passes='print<uniformity>'`: each function's text, with what may differ between threads marked.

use std::fmt::Write;

use warpsmith_ir::{Dominators, Function, Module, Value};
use warpsmith_passes::analysis::{Loops, Uniformity};

const MARK: &str = "DIVERGENT:";

pub fn report(module: &Module) -> String {
    let mut text = String::new();
    for function in module.functions() {
        describe(module, function, &mut text);
    }
    text
}

fn describe(module: &Module, function: &Function, text: &mut String) {
    let dominators = Dominators::new(function);
    let variation = |body: &Function, value: Value| warpsmith_amdgcn::variation(module, body, value);
    let uniformity = Uniformity::new(function, &dominators, &Loops::new(function, &dominators), &variation);
    _ = writeln!(text, "UniformityInfo for function {}:", module.display(function.symbol));
    if function.params().iter().any(|&param| uniformity.is_divergent(param)) {
        _ = writeln!(text, "{MARK} all arguments");
    }
    let mut instructions = function.blocks().flat_map(|block| function.instructions(block));
    for line in warpsmith_llvm::print_function(module, function).lines() {
        // A switch's cases, and the bracket after them, have lines of their own.
        let starts_instruction = line.strip_prefix("  ").is_some_and(|rest| !rest.starts_with([' ', ']']));
        let is_divergent =
            starts_instruction && instructions.next().is_some_and(|value| uniformity.is_divergent(value));
        _ = writeln!(
            text,
            "{}",
            format!("{:width$} {line}", if is_divergent { MARK } else { "" }, width = MARK.len()).trim_end()
        );
    }
}
