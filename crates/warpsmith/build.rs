//! Links the command so that it starts sooner. An empty compile takes about a millisecond, of which relocating the
//! program took a quarter of the page faults, and loading GCC's unwinder as a shared library a tenth of the time.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |key: &str| env::var(key).unwrap_or_default();
    if !variable("TARGET").ends_with("linux-gnu") || variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return;
    }
    println!("cargo::rustc-link-arg-bins=-no-pie");
    let asked = Command::new("cc").arg("-print-file-name=libgcc_eh.a").output();
    let unwinder = asked.map(|answer| String::from_utf8_lossy(&answer.stdout).trim().to_owned()).unwrap_or_default();
    if variable("TARGET") == variable("HOST") && Path::new(&unwinder).is_absolute() {
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,{unwinder},--no-whole-archive");
    }
}
