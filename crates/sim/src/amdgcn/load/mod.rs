//! Reads an HSA code object: an ELF file whose note describes its kernels.

mod descriptor;
mod image;
mod lines;
mod link;
mod metadata;

pub(super) use descriptor::{Descriptor, SystemValue, UserValue};
pub(super) use image::Image;
use lines::LineTable;
pub(super) use metadata::Kernel;
use metadata::Metadata;
use object::LittleEndian as LE;
use object::elf;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

use super::processor::{PROCESSORS, Target};
use crate::bits::field;
use crate::runtime::FaultKind;

type Header = elf::FileHeader64<LE>;

const ELFOSABI_AMDGPU_HSA: u8 = 64;

/// Why a file, or an instruction in it, cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(String);

impl From<object::Error> for LoadError {
    fn from(cause: object::Error) -> Self {
        LoadError(format!("the code object is damaged: {cause}"))
    }
}

impl From<FaultKind> for LoadError {
    fn from(cause: FaultKind) -> Self {
        LoadError(cause.to_string())
    }
}

fn refuse<T>(message: impl Into<String>) -> Result<T, LoadError> {
    Err(LoadError(message.into()))
}

/// A code object, ready for any number of launches.
#[derive(Debug)]
pub struct CodeObject {
    /// With the waves of the first kernel.
    pub(super) target: Target,
    pub(super) image: Image,
    pub(super) kernels: Vec<Kernel>,
    pub(super) printf_formats: Vec<String>,
    pub(super) lines: LineTable,
    pub(super) tolerates_llvm: bool,
}

impl CodeObject {
    /// Reads a code object of version 5 or 6, linked or relocatable.
    pub fn load(bytes: &[u8]) -> Result<CodeObject, LoadError> {
        let header = Header::parse(bytes).ok().filter(|header| header.e_machine(LE) == elf::EM_AMDGPU);
        let Some(header) = header.filter(|header| header.e_ident.os_abi == ELFOSABI_AMDGPU_HSA) else {
            return refuse("this is not an HSA code object");
        };
        let version = u32::from(header.e_ident.abi_version) + 2;
        if !(5..=6).contains(&version) {
            return refuse(format!("the code object has version {version}; the simulator takes 5 and 6"));
        }
        let Metadata { kernels, printf_formats } = metadata::read(metadata_note(header, bytes)?)?;
        let is_wave32 = kernels.first().is_some_and(|kernel| kernel.wave_size == 32);
        let target = target(header.e_flags(LE), if is_wave32 { 32 } else { 64 })?;
        let (image, lines) = match header.e_type(LE) {
            elf::ET_DYN => (Image::read(header, bytes)?, LineTable::read(header, bytes)),
            elf::ET_REL => (Image::link(header, bytes)?, LineTable::default()),
            _ => return refuse("the code object is neither a shared object nor a relocatable one"),
        };
        Ok(CodeObject { target, image, kernels, printf_formats, lines, tolerates_llvm: false })
    }

    /// Makes [warnings](crate::launch::Outcome::warnings), and not faults, of the errata that LLVM 22 does not avoid:
    /// those of dual issue, and of a wave of 64's mask or a scaled result that overwrites its source.
    pub fn tolerating_llvm(self) -> CodeObject {
        CodeObject { tolerates_llvm: true, ..self }
    }

    /// The processor that it was compiled for, such as `gfx1100`.
    pub fn processor(&self) -> &'static str {
        self.target.processor.name
    }

    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.kernels.iter().map(|kernel| kernel.name.as_str())
    }
}

fn target(flags: u32, wave_size: usize) -> Result<Target, LoadError> {
    let machine = flags as u8;
    let Some(processor) = PROCESSORS.iter().find(|processor| processor.machine == machine) else {
        let known = Vec::from_iter(PROCESSORS.iter().map(|processor| processor.name)).join(", ");
        return refuse(format!("the code object is for processor {machine:#x}; the simulator knows {known}"));
    };
    // A setting is one of: unsupported, any, off, on.
    let may_be_on = |low| matches!(field(flags, low, 2), 1 | 3);
    Ok(Target { processor, wave_size, may_replay: may_be_on(8), may_correct_errors: may_be_on(10) })
}

fn metadata_note<'a>(header: &Header, bytes: &'a [u8]) -> Result<&'a [u8], LoadError> {
    const NT_AMDGPU_METADATA: u32 = 32;
    let in_segments = header.program_headers(LE, bytes)?.iter().map(|segment| segment.notes(LE, bytes));
    let sections = if header.e_type(LE) == elf::ET_REL { header.section_headers(LE, bytes)? } else { &[] };
    for notes in in_segments.chain(sections.iter().map(|section| section.notes(LE, bytes))) {
        let Some(mut notes) = notes? else { continue };
        while let Some(note) = notes.next()? {
            if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                return Ok(note.desc());
            }
        }
    }
    refuse("the code object has no metadata note")
}
