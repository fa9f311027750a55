//! The options that mean the same on every target.

use crate::Level;

#[derive(Clone, Debug, Default)]
pub struct CommonOptions {
    pub level: Level,
    /// The processor. Without it, the functions' `target-cpu` serves.
    pub arch: Option<String>,
    /// Such as `+ptx87` or `+cumode`, separated by commas.
    pub features: String,
    /// Whether multiplies and adds may fuse: `Some` overrides the instructions' flags.
    pub contract: Option<bool>,
    /// Whether every function may flush `float` denormals.
    pub flush_denormals: bool,
}
