//! A processor and its features, as the tasks' flags and LLVM's tools name them.

use std::fmt;
use std::process::Command;

use anyhow::Result;

use crate::tools;

/// As in `gfx1100+wavefrontsize64:+cumode`.
#[derive(Clone)]
pub struct Variant {
    pub name: String,
    features: String,
}

impl<T: AsRef<str>> From<T> for Variant {
    fn from(text: T) -> Self {
        let (name, features) = warpsmith_fuzz::split_features(text.as_ref());
        Variant { name: name.into(), features: features.into() }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.features)
    }
}

impl Variant {
    pub fn is_rdna(&self) -> bool {
        self.name.starts_with("gfx1")
    }

    pub fn wave_size(&self) -> usize {
        if self.is_rdna() && !self.features.contains("+wavefrontsize64") { 32 } else { 64 }
    }

    pub fn features_flag(&self) -> Option<String> {
        (!self.features.is_empty()).then(|| format!("--mattr={}", self.features.replace(':', ",")))
    }

    /// The object file that `llc`, or a command with its flags, makes of some IR.
    pub fn compile(&self, llc: &mut Command, ir: &str) -> Result<Vec<u8>> {
        llc.arg(format!("-mcpu={}", self.name)).args(self.features_flag());
        tools::pipe_bytes(llc.args(["-filetype=obj", "-relocation-model=pic", "-", "-o", "-"]), ir.as_bytes())
    }
}
