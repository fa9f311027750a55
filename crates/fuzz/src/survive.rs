//! What must hold of a compile whatever its input.

use warpsmith::{ErrorKind, OptLevel, Options};

const NVIDIA: &[&str] = &["sm_50", "sm_80", "sm_90a", "sm_100a"];
const AMD: &[&str] = &["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];
const R600: &[&str] = &["cypress", "cayman"];

/// Runs the work with the least stack that the compiler promises to do with.
pub fn on_small_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, work).expect("a thread starts");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Compiles a module, for a processor and at a level that its length chooses. It may be refused, but no pass may panic
/// or leave invalid code. Returns whether it compiled.
pub fn survives(ir: &[u8]) -> Result<bool, String> {
    let mentions = |word: &str| ir.windows(word.len()).any(|window| window == word.as_bytes());
    let family = [("r600", R600), ("amdgcn", AMD), ("nvptx", NVIDIA), ("nvvm", NVIDIA)]
        .into_iter()
        .find(|&(name, _)| mentions(name));
    let processors = family.map_or([NVIDIA, AMD, R600][ir.len() % 3], |(_, processors)| processors);
    let arch = processors[ir.len() / 7 % processors.len()];
    let level = if ir.len().is_multiple_of(5) { OptLevel::O0 } else { OptLevel::O3 };
    let options = Options::new().arch(arch).level(level).flag("-verify-each").expect("the flag exists");
    match warpsmith::compile(ir, &options) {
        Err(error) if error.kind() == ErrorKind::Internal || error.message().contains("left invalid code") => {
            Err(format!("for {arch} at {level:?}: {error}"))
        }
        outcome => Ok(outcome.is_ok()),
    }
}
