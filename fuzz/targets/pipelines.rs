//! Every pass of every target, on IR that was valid before a few edits.
#![no_main]

use warpsmith_fuzz::{mutate, on_small_stack, survives};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    on_small_stack(|| survives(bytes)).unwrap();
});

libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    let edited = mutate(&String::from_utf8_lossy(&bytes[..size]), seed.into());
    if edited.len() > most {
        return size;
    }
    bytes[..edited.len()].copy_from_slice(edited.as_bytes());
    edited.len()
});
