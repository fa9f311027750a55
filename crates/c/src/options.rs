//! The options that C callers spell as text.

use compiler::{Emit, OptLevel, Options};

use crate::result::Failure;

pub fn apply(options: Options, option: &str) -> Result<Options, Failure> {
    let unknown = |what: &str| Failure::usage(format!("`{option}` needs {what}"));
    Ok(match option.split_once('=').unwrap_or((option, "")) {
        ("--arch", "") => return Err(unknown("a processor, as in --arch=sm_90")),
        ("--arch", arch) => options.arch(arch),
        ("-O0", "") => options.level(OptLevel::O0),
        ("-O1", "") => options.level(OptLevel::O1),
        ("-O2", "") => options.level(OptLevel::O2),
        ("-O3", "") => options.level(OptLevel::O3),
        ("--emit", "code-object") => options.emit(Emit::Loadable),
        ("--emit", "asm") => options.emit(Emit::Assembly),
        ("--emit", "obj") => options.emit(Emit::Object),
        ("--emit", "llvm-ir") => options.emit(Emit::LlvmIr),
        ("--emit", _) => return Err(unknown("one of code-object, asm, obj and llvm-ir")),
        ("--jobs", jobs) => options.jobs(jobs.parse().map_err(|_| unknown("a number of threads"))?),
        ("--remarks", "") => options.remarks(),
        ("--find-libdevice", "") => options.find_libdevice(),
        _ => options.flag(option)?,
    })
}
