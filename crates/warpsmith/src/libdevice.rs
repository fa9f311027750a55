//! Finding NVIDIA's libdevice for a module that calls it.

use std::env;
use std::path::{Path, PathBuf};

use warpsmith_ir::{self as ir, Module, Op, SymbolData};

const FILE: &str = "libdevice.10.bc";
/// Where the file's folder is below a toolkit, an environment or a folder of Python packages.
const PLACES: [&str; 6] = [
    "nvvm/libdevice",
    "nvidia/*/nvvm/libdevice",
    "lib/python3*/site-packages/nvidia/*/nvvm/libdevice",
    "Lib/site-packages/nvidia/*/nvvm/libdevice",
    "lib/nvidia-cuda-toolkit/libdevice",
    ".",
];

/// CUDA's headers declare others with this prefix, which are nvcc's own.
fn is_undefined_function(data: &SymbolData) -> bool {
    let name = data.name.strip_prefix("__nv_").filter(|name| !name.ends_with("_impl") && !name.starts_with("tex_"));
    name.is_some() && data.prototype().is_some() && !data.is_definition()
}

pub fn is_wanted(module: &Module) -> bool {
    module.symbols.values().any(is_undefined_function)
}

pub fn find(given: &[PathBuf]) -> Option<PathBuf> {
    let chosen = named(&["CUDA_HOME", "CUDA_PATH"]).chain(given.iter().cloned());
    roots(chosen, &["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda", "/usr"])
        .find_map(|root| find_below(&root, &PLACES, FILE))
}

fn named(variables: &'static [&str]) -> impl Iterator<Item = PathBuf> {
    variables.iter().filter_map(env::var_os).map(PathBuf::from)
}

/// Where a toolkit may be: what the user chose comes first, then the environments in use, then the system's.
pub fn roots(chosen: impl Iterator<Item = PathBuf>, system: &'static [&str]) -> impl Iterator<Item = PathBuf> {
    let programs = env::var_os("PATH").map_or(Vec::new(), |path| env::split_paths(&path).collect());
    chosen
        .chain(named(&["VIRTUAL_ENV", "CONDA_PREFIX"]))
        .chain(env::current_exe().ok().and_then(|program| Some(program.parent()?.parent()?.into())))
        .chain(programs.into_iter().filter_map(|folder| Some(folder.parent()?.into())))
        .chain(env::home_dir().map(|home| home.join(".local")))
        .chain(system.iter().map(PathBuf::from))
        .filter(|root: &PathBuf| !root.as_os_str().is_empty())
}

pub fn find_below(root: &Path, places: &[&str], file: &str) -> Option<PathBuf> {
    let root = glob::Pattern::escape(root.to_str()?);
    places
        .iter()
        .find_map(|place| glob::glob(&format!("{root}/{place}/{file}")).ok()?.flatten().find(|path| path.is_file()))
}

/// Fails at the first call that only libdevice could answer.
pub fn refuse_calls(module: &Module) -> ir::Result<()> {
    for function in module.functions() {
        for call in function.collect(|node| matches!(node.op, Op::Call { .. })) {
            if let Some(callee) = function.callee(call).filter(|&callee| is_undefined_function(&module.symbols[callee]))
            {
                let cause = ir::error!(
                    "{} is in NVIDIA's libdevice, which was not found; `pip install nvidia-nvvm`, set CUDA_HOME to a CUDA \
                     toolkit, or give {FILE} with --link",
                    module.display(callee)
                );
                return Err(cause.at(call).within(function.symbol));
            }
        }
    }
    Ok(())
}
