//! What a finished launch leaves behind, and the files that hold it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Buffer;

/// The results of a launch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// The final contents of each buffer, by the position of its argument.
    pub buffers: BTreeMap<usize, Buffer>,
    /// What a simulated kernel printed.
    pub printed: String,
    /// Instructions issued, each counted once for its warp or wave. Hardware does not report it.
    pub instructions: Option<u64>,
    /// What the AMD simulator's model of time gives: for each block the cycles of its slowest wave, summed.
    pub cycles: Option<u64>,
    /// The median time that the kernel took, on hardware.
    pub kernel_time: Option<Duration>,
}

impl Outcome {
    /// The names and contents of `arg<N>.npy` for each buffer, and of `stats.json`.
    pub fn files(&self) -> impl Iterator<Item = (String, Vec<u8>)> {
        let mut stats = serde_json::json!({});
        for (key, count) in [("instructions", self.instructions), ("cycles", self.cycles)] {
            count.into_iter().for_each(|count| stats[key] = count.into());
        }
        if let Some(time) = self.kernel_time {
            stats["kernel_seconds"] = time.as_secs_f64().into();
        }
        let arrays = self.buffers.iter().map(|(index, buffer)| (format!("arg{index}.npy"), buffer.to_npy()));
        arrays.chain([("stats.json".into(), format!("{stats:#}\n").into_bytes())])
    }
}
