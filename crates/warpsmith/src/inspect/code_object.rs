//! Reads the kernels' resources off a finished HSA code object, from any compiler.
//!
//! The keys are those of the section "Code Object V3 Metadata" and its sequels in LLVM's "User Guide for AMDGPU Backend".

use object::Endianness;
use object::elf::{FileHeader64, SHT_NOTE};
use object::read::elf::{FileHeader, SectionHeader};
use serde::Deserialize;
use warpsmith_amdgcn::Subtarget;

use crate::{Kernel, LaunchBounds, Param, Registers};

const NT_AMDGPU_METADATA: u32 = 32;
/// Real metadata nests five deep.
const MAX_DEPTH: usize = 32;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.target", default)]
    target: String,
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<Entry>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Entry {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args")]
    arguments: Vec<Argument>,
    #[serde(rename = ".kernarg_segment_align")]
    segment_align: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    shared_bytes: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    stack_bytes: u32,
    #[serde(rename = ".uses_dynamic_stack")]
    has_dynamic_stack: bool,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_threads: Option<u32>,
    #[serde(rename = ".reqd_workgroup_size")]
    block: Option<[u32; 3]>,
    #[serde(rename = ".cluster_dims")]
    cluster: Option<[u32; 3]>,
    #[serde(rename = ".sgpr_count")]
    sgprs: u16,
    #[serde(rename = ".vgpr_count")]
    vgprs: u16,
    #[serde(rename = ".agpr_count")]
    agprs: u16,
    #[serde(rename = ".sgpr_spill_count")]
    sgpr_spills: u32,
    #[serde(rename = ".vgpr_spill_count")]
    vgpr_spills: u32,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
}

#[derive(Deserialize)]
struct Argument {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
}

/// The target id and the kernels. Each has an occupancy of 0 if the processor is not one of ours.
pub fn inspect(bytes: &[u8]) -> Result<(String, Vec<Kernel>), String> {
    let notes = metadata_notes(bytes).map_err(|cause| format!("it is not a 64-bit code object: {cause}"))?;
    if notes.is_empty() {
        return Err("it has no metadata of AMD's HSA".into());
    }
    let mut id = String::new();
    let mut kernels = Vec::new();
    for note in notes {
        let mut reader = rmp_serde::Deserializer::from_read_ref(note);
        reader.set_max_depth(MAX_DEPTH);
        let metadata =
            Metadata::deserialize(&mut reader).map_err(|cause| format!("its metadata is damaged: {cause}"))?;
        id = metadata.target.splitn(5, '-').last().unwrap_or_default().into();
        kernels.extend(metadata.kernels.into_iter().map(|entry| entry.into_kernel(&id)));
    }
    Ok((id, kernels))
}

/// A linked file has one for each object that went into it.
fn metadata_notes(bytes: &[u8]) -> object::Result<Vec<&[u8]>> {
    let header = FileHeader64::<Endianness>::parse(bytes)?;
    let endian = header.endian()?;
    let mut found = Vec::new();
    for section in header.section_headers(endian, bytes)?.iter().filter(|section| section.sh_type(endian) == SHT_NOTE) {
        for note in section.notes(endian, bytes)?.into_iter().flatten() {
            let note = note?;
            if note.name() == b"AMDGPU" && note.n_type(endian) == NT_AMDGPU_METADATA {
                found.push(note.desc());
            }
        }
    }
    Ok(found)
}

impl Entry {
    fn occupancy(&self, id: &str) -> Option<u32> {
        let mut subtarget = Subtarget::named(id).ok()?;
        subtarget.set(&format!("wavefrontsize{}", self.wave_size), true).ok()?;
        Some(subtarget.occupancy(self.vgprs.into()))
    }

    fn into_kernel(self, id: &str) -> Kernel {
        // Metadata states no argument's alignment, so this is the highest that its place and size allow.
        let param = |argument: &Argument| Param {
            offset: argument.offset.into(),
            size: argument.size.into(),
            align: 1 << (argument.offset | argument.size | self.segment_align).trailing_zeros(),
        };
        let explicit = self.arguments.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
        let params: Vec<Param> = explicit.map(param).collect();
        Kernel {
            param_bytes: params.iter().map(|param| param.offset + param.size).max().unwrap_or(0),
            params,
            shared_bytes: self.shared_bytes.into(),
            frame_bytes: 0,
            stack_bytes: self.stack_bytes.into(),
            has_dynamic_stack: self.has_dynamic_stack,
            launch_bounds: LaunchBounds { max_threads: self.max_threads, block: self.block, cluster: self.cluster },
            registers: Some(Registers {
                sgprs: self.sgprs.into(),
                vgprs: self.vgprs.into(),
                agprs: self.agprs.into(),
                sgpr_spills: self.sgpr_spills,
                vgpr_spills: self.vgpr_spills,
                occupancy: self.occupancy(id).unwrap_or(0),
                wave_size: self.wave_size,
            }),
            name: self.name,
        }
    }
}
