//! Finding ROCm's device libraries for a module that calls them.

use std::env;
use std::path::PathBuf;

use warpsmith_ir::{Module, SymbolData};

use crate::libdevice;

/// The libraries of mathematics and of the runtime's services.
const FILES: [&str; 2] = ["ocml.bc", "ockl.bc"];
/// Where their folder is below an installation of ROCm, an environment or a folder of Python packages.
const PLACES: [&str; 8] = [
    "amdgcn/bitcode",
    "lib/llvm/lib/clang/*/lib/amdgcn/bitcode",
    "lib/*/amdgcn/bitcode",
    "lib/llvm-*/lib/clang/*/amdgcn/bitcode",
    "triton/backends/amd/lib",
    "lib/python3*/site-packages/triton/backends/amd/lib",
    "Lib/site-packages/triton/backends/amd/lib",
    ".",
];

pub fn is_wanted(module: &Module) -> bool {
    let is_theirs = |data: &SymbolData| data.name.starts_with("__ocml_") || data.name.starts_with("__ockl_");
    module.symbols.values().any(|data| is_theirs(data) && !data.is_definition())
}

/// The files of the first folder that has them all.
pub fn find(given: &[PathBuf]) -> Option<[PathBuf; 2]> {
    let named = ["HIP_DEVICE_LIB_PATH", "ROCM_PATH"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    libdevice::roots(named.chain(given.iter().cloned()), &["/opt/rocm", "/usr"]).find_map(|root| {
        let first = libdevice::find_below(&root, &PLACES, FILES[0])?;
        Some(FILES.map(|name| first.with_file_name(name))).filter(|files| files.iter().all(|file| file.is_file()))
    })
}
