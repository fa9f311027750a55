//! Links the command so that it starts sooner. An empty compile takes about a millisecond, of which loading GCC's
//! unwinder as a shared library took a tenth.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |key: &str| env::var(key).unwrap_or_default();
    let is_native_linux = variable("TARGET").ends_with("linux-gnu") && variable("TARGET") == variable("HOST");
    if !is_native_linux || variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        return;
    }
    let asked = Command::new("cc").arg("-print-file-name=libgcc_eh.a").output();
    let unwinder = asked.map(|answer| String::from_utf8_lossy(&answer.stdout).trim().to_owned()).unwrap_or_default();
    if Path::new(&unwinder).is_absolute() {
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,{unwinder},--no-whole-archive");
    }
}
