//! The reader of PTX, and its simulator.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| warpsmith_fuzz_targets::run_code(bytes));
