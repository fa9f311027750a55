//! The features of LLVM's `AMDGPU.td` that are not modes, as users give them to `-mattr`.

use super::{Features, Subtarget};

/// These only steer how LLVM selects or schedules, or describe what the HSA runtime has on whatever the code says. Either
/// setting gives the same results.
const TUNING: [&str; 19] = [
    "auto-waitcnt-before-barrier",
    "block-vgpr-csr",
    "dumpcode",
    "enable-ds128",
    "fast-fmaf",
    "flat-for-global",
    "half-rate-64-ops",
    "load-store-opt",
    "max-private-element-size-4",
    "promote-alloca",
    "real-true16",
    "relaxed-buffer-oob-mode",
    "safe-cu-prefetch",
    "safe-smem-prefetch",
    "si-scheduler",
    "trap-handler",
    "unaligned-access-mode",
    "unaligned-scratch-access",
    "unsafe-ds-offset-folding",
];

impl Subtarget {
    /// Whether our code is what a feature asks for. One that changes the ABI must be as the processor has it.
    pub(super) fn agrees_with(self, feature: &str, on: bool) -> bool {
        match feature {
            "architected-flat-scratch" => on == self.has(Features::ARCHITECTED_SCRATCH),
            "architected-sgprs" => on == self.has(Features::ARCHITECTED_SGPRS),
            // An intrinsic is refused where the processor lacks its instruction, whatever these say.
            _ if feature.ends_with("-insts") || feature.ends_with("-inst") => true,
            _ => TUNING.contains(&feature),
        }
    }
}
