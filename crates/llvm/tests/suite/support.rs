use warpsmith_ir::{DataLayout, Module, Result, verify};
use warpsmith_llvm::{ReadOptions, print_module, write_module};

pub const LANGUAGE: &str = include_str!("../fixtures/language.ll");

pub fn options() -> ReadOptions<'static> {
    ReadOptions {
        keep_names: true,
        keep_variables: true,
        keep_alignments: true,
        layout: &|_, layout| Ok(DataLayout::parse(layout)?),
    }
}

pub fn read(input: impl AsRef<[u8]>) -> Result<Module> {
    warpsmith_llvm::read(input.as_ref(), &options())
}

/// Reads, verifies and prints, and checks that the text and the bitcode read back as the same.
#[track_caller]
pub fn print(input: impl AsRef<[u8]>) -> String {
    let module = read(input).unwrap();
    verify(&module).unwrap();
    let text = print_module(&module);
    assert_eq!(print_module(&read(&text).unwrap()), text);
    assert_eq!(print_module(&read(write_module(&module)).unwrap()), text);
    text
}

#[track_caller]
pub fn assert_prints(input: &str, parts: &[&str]) {
    let text = print(input);
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

/// A function with parameters of the common types, and these instructions before its `ret`.
pub fn function(instructions: &str) -> String {
    format!("define void @f(ptr %p, i32 %a, i64 %i, float %x) {{\n{instructions}\nret void\n}}\n")
}

/// Checks all that some instructions become. `context` is the rest of the module.
#[track_caller]
pub fn assert_becomes(context: &str, instructions: &str, expected: &[&str]) {
    let text = print(format!("{context}\n{}", function(instructions)));
    let body: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix("  ")).collect();
    assert_eq!(body, [expected, &["ret void"]].concat());
}

/// Reads a damaged input and does with it all that a compiler would.
pub fn survive(input: &[u8]) {
    match read(input) {
        Ok(module) if verify(&module).is_ok() => _ = (print_module(&module), write_module(&module)),
        Ok(module) => {
            for function in module.functions() {
                function
                    .values()
                    .for_each(|(value, _)| _ = warpsmith_llvm::print_instruction(&module, function, value));
            }
        }
        Err(error) => assert!(error.offset.is_none_or(|offset| offset <= input.len())),
    }
}

/// Cuts the input short, and flips a bit of it, at every seventh byte.
pub fn survive_damage(input: &[u8]) {
    for index in (0..input.len()).step_by(7) {
        survive(&input[..index]);
        let mut flipped = input.to_vec();
        flipped[index] ^= 1 << (index % 8);
        survive(&flipped);
    }
}
