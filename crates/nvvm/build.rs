//! Clients ask the loader for `libnvvm.so.4`, and get this library if it is loaded already under that name.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // Cargo passes `rustc-link-arg-cdylib` on to dependents, and the Python module must not have this name.
        println!("cargo::rustc-link-arg=-Wl,-soname,libnvvm.so.4");
    }
}
