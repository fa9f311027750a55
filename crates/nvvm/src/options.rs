//! libNVVM's options, as warpsmith's.

use std::io::Write;

use warpsmith::{OptLevel, Options};

/// What holds unless an option says otherwise. NVIDIA's library writes its newest PTX version, so inline assembly
/// counts on a recent one; 8.0 is the newest that every CUDA 12 driver takes. Its options alone set the precision
/// of divisions and square roots: fast-math flags do not.
const DEFAULTS: [&str; 5] =
    ["-fp-contract=fast", "-nvptx-prec-divf32=2", "-nvptx-prec-sqrtf32", "-nvptx-least-ptx=80", "-nvvmir-version=2"];

/// Before this architecture NVIDIA's library, as of 13.5, makes a bare `atom` of an update of any ordering and scope.
const FIRST_WITH_ORDERINGS: u32 = 100;

const NO_LTO: &str = "-gen-lto asks for NVIDIA's LTO-IR, a closed format that warpsmith cannot write; compile to PTX \
    instead. Numba asks for it wherever nvJitLink is installed: call warpsmith.numba.enable() in place of LD_PRELOAD, \
    or write @cuda.jit(lto=False).";

/// The processor of a virtual architecture such as `compute_90a`.
pub fn processor(arch: &str) -> Option<String> {
    let processor = format!("sm_{}", arch.strip_prefix("compute_")?);
    let is_known = warpsmith::compile(b"", &Options::new().arch(&processor).level(OptLevel::O0)).is_ok();
    is_known.then_some(processor)
}

pub fn parse(given: &[String]) -> Result<Options, String> {
    let flag = |options: Options, flag: &str| options.flag(flag).map_err(|error| error.to_string());
    let mut options = DEFAULTS.into_iter().try_fold(Options::new().arch("sm_75"), flag)?;
    let mut has_orderings = false;
    for option in given {
        let unsupported = || format!("{option} is an unsupported option");
        options = match option.split_once('=').unwrap_or((option, "")) {
            ("-arch", arch) => {
                let number = arch.trim_matches(|c: char| !c.is_ascii_digit()).parse();
                has_orderings = number.is_ok_and(|number: u32| number >= FIRST_WITH_ORDERINGS);
                options.arch(processor(arch).ok_or_else(unsupported)?)
            }
            ("-opt", "0") => options.level(OptLevel::O0),
            ("-opt", "1") => options.level(OptLevel::O1),
            ("-opt", "2") => options.level(OptLevel::O2),
            ("-opt", "3") => options.level(OptLevel::O3),
            ("-ftz", "0") => flag(options, "-denormal-fp-math-f32=ieee")?.reflect("__CUDA_FTZ", 0),
            ("-ftz", "1") => flag(options, "-denormal-fp-math-f32=preserve-sign")?.reflect("__CUDA_FTZ", 1),
            ("-prec-div", "0") => flag(options, "-nvptx-prec-divf32=1")?,
            ("-prec-div", "1") => flag(options, "-nvptx-prec-divf32=2")?,
            ("-prec-sqrt", on @ ("0" | "1")) => flag(options, &format!("-nvptx-prec-sqrtf32={on}"))?,
            ("-fma", "0") => flag(options, "-fp-contract=off")?,
            ("-fma", "1") => flag(options, "-fp-contract=fast")?,
            ("-ptx-version-target", version) => options.features(&format!("+ptx{version}")),
            // Source lines are written whenever a module has them.
            ("-g" | "-generate-line-info", "") => options,
            // These choose among NVIDIA's own ways to do the same thing.
            ("-nvvm-latest", "") => options,
            ("-jump-table-density", percent) if percent.parse().is_ok_and(|percent: u8| percent <= 101) => options,
            ("-split-compile", threads) => options.jobs(threads.parse().map_err(|_| unsupported())?),
            // NVIDIA's library, as of 13.5, writes the same PTX with these as without.
            ("--device-c", "") => options,
            ("-maxreg", count) if count.parse::<u32>().is_ok() => options,
            ("-gen-lto", "") => return Err(refuse_lto()),
            _ => return Err(unsupported()),
        };
    }
    if has_orderings { Ok(options) } else { flag(options, "-nvptx-relaxed-atomics") }
}

/// The one thing that the library ever prints. A program that it was preloaded into has not chosen it, and Numba
/// shows no log of a failure.
fn refuse_lto() -> String {
    if std::env::var("LD_PRELOAD").is_ok_and(|libraries| libraries.contains("libnvvm")) {
        _ = writeln!(std::io::stderr(), "warpsmith's libnvvm: {NO_LTO}");
    }
    NO_LTO.into()
}
