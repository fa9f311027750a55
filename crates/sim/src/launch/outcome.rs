//! What a finished launch leaves behind, and how that is written to a directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use super::{Buffer, LaunchError};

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
    /// Writes `arg<N>.npy` for each buffer and `stats.json`, creating `directory` if need be.
    pub fn write(&self, directory: &Path) -> Result<(), LaunchError> {
        fs::create_dir_all(directory).map_err(|source| LaunchError::Io { path: directory.into(), source })?;
        let write = |name: &str, contents: &[u8]| {
            let path = directory.join(name);
            fs::write(&path, contents).map_err(|source| LaunchError::Io { path, source })
        };
        for (index, buffer) in &self.buffers {
            write(&format!("arg{index}.npy"), &buffer.to_npy())?;
        }
        let mut stats = serde_json::json!({});
        for (key, count) in [("instructions", self.instructions), ("cycles", self.cycles)] {
            count.into_iter().for_each(|count| stats[key] = count.into());
        }
        if let Some(time) = self.kernel_time {
            stats["kernel_seconds"] = time.as_secs_f64().into();
        }
        write("stats.json", format!("{stats:#}\n").as_bytes())
    }
}
