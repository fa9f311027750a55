//! The reader of LLVM's text.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| warpsmith_fuzz_targets::read_ir(bytes));
