//! The ELF object: its code, its kernels, and what `.AMDGPU.config` declares for each.

use object::elf::{EM_AMDGPU, FileHeader32, STT_FUNC};
use object::read::elf::{ElfFile32, FileHeader};
use object::{LittleEndian, Object as _, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget};

use crate::bits::{field, read_le, write_le};

const R_AMDGPU_ABS32: u32 = 6;
/// The registers of a compute kernel that the configuration sets.
const SQ_PGM_RESOURCES_LS: u32 = 0x288D4;
const DB_SHADER_CONTROL: u32 = 0x2880C;
const SQ_LDS_ALLOC: u32 = 0x288E8;

/// By the machine number in the ELF header's flags, from 1.
const PROCESSORS: [&str; 16] = [
    "r600", "r630", "rs880", "rv670", "rv710", "rv730", "rv770", "cedar", "cypress", "juniper", "redwood", "sumo",
    "barts", "caicos", "cayman", "turks",
];
const FIRST_WITH_COMPUTE: usize = 7;

/// Why a file is not an object that can be run.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(String);

impl From<object::Error> for LoadError {
    fn from(cause: object::Error) -> Self {
        LoadError(format!("the object is damaged: {cause}"))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Processor {
    pub name: &'static str,
    pub wave_size: usize,
    /// Four slots in a bundle, with no transcendental unit.
    pub is_cayman: bool,
    pub has_fma: bool,
}

#[derive(Default)]
pub(super) struct Kernel {
    pub name: String,
    /// Where it starts in the code.
    pub offset: usize,
    /// `None` for a graphics shader.
    pub resources: Option<Resources>,
    pub lds_bytes: u64,
    /// The size and alignment of each argument, if the object says.
    pub arguments: Option<Vec<[usize; 2]>>,
}

#[derive(Clone, Copy)]
pub(super) struct Resources {
    pub registers: usize,
    pub stack_entries: usize,
}

/// An R600 object, ready for any number of launches.
pub struct Object {
    pub(super) processor: Processor,
    /// `.text`, relocated to address zero.
    pub(super) code: Vec<u8>,
    /// Where it holds addresses within itself.
    pub(super) relocations: Vec<usize>,
    pub(super) kernels: Vec<Kernel>,
}

/// Whether a file is a 32-bit ELF object for an AMD GPU, which only the R600 family has.
pub fn is_object(bytes: &[u8]) -> bool {
    FileHeader32::<LittleEndian>::parse(bytes).is_ok_and(|header| header.e_machine(LittleEndian) == EM_AMDGPU)
}

impl Object {
    pub fn load(bytes: &[u8]) -> Result<Self, LoadError> {
        if !is_object(bytes) {
            return Err(LoadError("this is not an R600 object".into()));
        }
        let file = ElfFile32::<LittleEndian>::parse(bytes)?;
        let processor = processor(file.elf_header().e_flags(LittleEndian))?;
        let section = |name: &str| file.section_by_name(name).ok_or(LoadError(format!("the object has no {name}")));
        let text = section(".text")?;

        let mut code = text.data()?.to_vec();
        let mut relocations = Vec::new();
        for (offset, relocation) in text.relocations() {
            let target = match (relocation.flags(), relocation.target()) {
                (RelocationFlags::Elf { r_type: R_AMDGPU_ABS32 }, RelocationTarget::Symbol(index)) => {
                    Some(file.symbol_by_index(index)?).filter(|symbol| symbol.section_index() == Some(text.index()))
                }
                _ => None,
            };
            let (Some(target), Some(place)) = (target, code.get_mut(offset as usize..offset as usize + 4)) else {
                return Err(LoadError(format!("the relocation at {offset:#x} is not an address within .text")));
            };
            write_le(place, read_le(place) + target.address());
            relocations.push(offset as usize);
        }

        let functions = file.symbols().filter(|symbol| symbol.elf_symbol().st_type() == STT_FUNC);
        let mut kernels = Vec::new();
        for symbol in functions.filter(|symbol| symbol.section_index() == Some(text.index())) {
            kernels.push(Kernel {
                name: symbol.name()?.into(),
                offset: symbol.address() as usize,
                ..Kernel::default()
            });
        }
        kernels.sort_by_key(|kernel| kernel.offset);
        configure(&mut kernels, section(".AMDGPU.config")?.data()?)?;
        if let Ok(arguments) = section(".warpsmith.args") {
            describe_arguments(&mut kernels, arguments.data()?);
        }
        Ok(Object { processor, code, relocations, kernels })
    }

    pub fn processor(&self) -> &'static str {
        self.processor.name
    }
}

fn processor(flags: u32) -> Result<Processor, LoadError> {
    let index = (field(flags, 0, 8) as usize).wrapping_sub(1);
    let name = *PROCESSORS.get(index).ok_or(LoadError(format!("flags {flags:#x} name no R600 processor")))?;
    if index < FIRST_WITH_COMPUTE {
        return Err(LoadError(format!("{name} has no compute mode, so its code cannot be launched")));
    }
    let wave_size = if name == "cedar" { 32 } else { 64 };
    Ok(Processor { name, wave_size, is_cayman: name == "cayman", has_fma: matches!(name, "cypress" | "cayman") })
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
}

/// The section is a list of registers and their values. Each function's part starts with its stage's resources.
fn configure(kernels: &mut [Kernel], config: &[u8]) -> Result<(), LoadError> {
    let settings = Vec::from_iter(words(config));
    let parts = settings.as_chunks::<2>().0.chunk_by(|_, next| matches!(next[0], DB_SHADER_CONTROL | SQ_LDS_ALLOC));
    if parts.clone().count() != kernels.len() {
        return Err(LoadError(".AMDGPU.config does not have one part for each function".into()));
    }
    for (kernel, part) in kernels.iter_mut().zip(parts) {
        for &[register, value] in part {
            let registers = field(value, 0, 8) as usize;
            let stack_entries = field(value, 8, 8) as usize;
            match register {
                SQ_PGM_RESOURCES_LS => kernel.resources = Some(Resources { registers, stack_entries }),
                SQ_LDS_ALLOC => kernel.lds_bytes = 4 * u64::from(value),
                _ => {}
            }
        }
    }
    Ok(())
}

/// For each function: the number of its arguments, and then the size and alignment of each.
fn describe_arguments(kernels: &mut [Kernel], section: &[u8]) {
    let mut words = words(section).map(|word| word as usize);
    for kernel in kernels {
        kernel.arguments =
            words.next().and_then(|count| (0..count).map(|_| Some([words.next()?, words.next()?])).collect());
    }
}
