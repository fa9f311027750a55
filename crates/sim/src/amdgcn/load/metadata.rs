//! The part of the MessagePack metadata that a runtime needs for a launch.

use serde::Deserialize;

use super::LoadError;

/// Real metadata nests five deep.
const MAX_DEPTH: usize = 32;

#[derive(Deserialize)]
pub struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    pub kernels: Vec<Kernel>,
    #[serde(rename = "amdhsa.printf", default)]
    pub printf_formats: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Kernel {
    #[serde(rename = ".name")]
    pub name: String,
    /// The symbol of its descriptor.
    #[serde(rename = ".symbol")]
    pub symbol: String,
    #[serde(rename = ".args", default)]
    pub args: Vec<Argument>,
    #[serde(rename = ".kernarg_segment_size")]
    pub kernarg_size: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    pub lds_size: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    pub scratch_size: u32,
    #[serde(rename = ".wavefront_size")]
    pub wave_size: usize,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_threads: usize,
    #[serde(rename = ".reqd_workgroup_size")]
    pub required_block: Option<[u32; 3]>,
    /// The blocks of a cluster, along each axis.
    #[serde(rename = ".cluster_dims")]
    pub cluster: Option<[u32; 3]>,
}

#[derive(Debug, Deserialize)]
pub struct Argument {
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
}

impl Argument {
    /// What the runtime passes here, if the caller does not.
    pub fn hidden(&self) -> Option<&str> {
        self.kind.strip_prefix("hidden_")
    }
}

pub fn read(note: &[u8]) -> Result<Metadata, LoadError> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(note);
    reader.set_max_depth(MAX_DEPTH);
    match Metadata::deserialize(&mut reader) {
        Ok(metadata) => Ok(metadata),
        Err(cause) => super::refuse(format!("the code object's metadata is damaged: {cause}")),
    }
}
