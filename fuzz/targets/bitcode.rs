//! The reader of bitcode, whole and lazily.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"!<arch>") {
        warpsmith_fuzz_targets::read_ir(bytes);
    }
});
