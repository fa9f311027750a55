//! What a finished launch leaves behind, and the files that hold it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Buffer;

/// The results of a launch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The final contents of each buffer, by the position of its argument.
    pub buffers: BTreeMap<usize, Buffer>,
    /// The final contents of each of the launch's mappings.
    pub mappings: Vec<Vec<u8>>,
    /// The final contents of the module's variables, if the launch asked for them.
    pub variables: BTreeMap<String, Vec<u8>>,
    /// What a simulated kernel printed.
    pub printed: String,
    /// Rules of the hardware that the code broke without being stopped.
    pub warnings: Vec<String>,
    /// Instructions issued, each counted once for its warp or wave. Hardware does not report it.
    pub instructions: Option<u64>,
    /// What the AMD simulator's model of time gives: for each block the cycles of its slowest wave, summed.
    pub cycles: Option<u64>,
    /// What that model gives when the waves of a compute unit run together.
    pub compute_unit: Option<Utilization>,
    /// The median time that the kernel took, on hardware.
    pub kernel_time: Option<Duration>,
}

/// How a launch uses one of AMD's compute units, in the simulator's model of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Utilization {
    /// For the whole grid.
    pub cycles: u64,
    /// The most that are resident at once.
    pub waves_per_simd: u64,
    /// The share of the cycles, from 0 to 1, in which a SIMD that has waves runs a matrix instruction.
    pub matrix_busy: f64,
}

impl Outcome {
    /// The names and contents of `arg<N>.npy` for each buffer, and of `stats.json`.
    pub fn files(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let mut stats = serde_json::json!({});
        for (key, count) in [("instructions", self.instructions), ("cycles", self.cycles)] {
            if let Some(count) = count {
                stats[key] = count.into();
            }
        }
        if let Some(Utilization { cycles, waves_per_simd, matrix_busy }) = self.compute_unit {
            stats["compute_unit"] =
                serde_json::json!({ "cycles": cycles, "waves_per_simd": waves_per_simd, "matrix_busy": matrix_busy });
        }
        if let Some(time) = self.kernel_time {
            stats["kernel_seconds"] = time.as_secs_f64().into();
        }
        let arrays = self.buffers.iter().map(|(index, buffer)| (format!("arg{index}.npy"), buffer.to_npy()));
        arrays.chain([("stats.json".into(), format!("{stats:#}\n").into_bytes())])
    }
}
