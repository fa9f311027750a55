//! The loaders of HSA code objects and R600 objects, and their simulators.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"\x7fELF") {
        warpsmith_fuzz_targets::run_code(bytes);
    }
});
