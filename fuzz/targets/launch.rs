//! The readers of launch files and of their arrays.
#![no_main]

use warpsmith_sim::launch::{Buffer, Launch};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/saxpy");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| warpsmith_fuzz::on_small_stack(|| {
    if let Ok(buffer) = Buffer::from_npy(bytes) {
        assert_eq!(Buffer::from_npy(&buffer.to_npy()).unwrap(), buffer);
    }
    // Without these a launch names no file outside the folder.
    if !bytes.contains(&b'/') && !bytes.contains(&b'\\') {
        _ = Launch::parse(&String::from_utf8_lossy(bytes), FOLDER.as_ref());
    }
}));
