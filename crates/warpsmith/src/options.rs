//! What a caller can ask of a compile.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use warpsmith_nvptx as nvptx;
use warpsmith_passes::{CommonOptions, Debugging, Level};

/// How hard to optimize.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum OptLevel {
    O0,
    O1,
    O2,
    #[default]
    O3,
}

/// The form of the output.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Emit {
    /// What a driver loads: for NVIDIA, PTX; for AMD, a code object.
    #[default]
    Loadable,
    /// Assembly text: for NVIDIA, PTX.
    Assembly,
    /// A relocatable ELF file, for a linker. NVIDIA's come from ptxas instead.
    Object,
    /// LLVM's text for the linked and optimized module, as it goes into code generation.
    LlvmIr,
}

/// The settings of a compile, built by chaining. Names are checked when they are used, by [`compile`](crate::compile).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pub(crate) common: CommonOptions,
    pub(crate) triple: Option<String>,
    pub(crate) emit: Emit,
    pub(crate) input_name: Option<String>,
    pub(crate) short_pointers: bool,
    pub(crate) nvvm_ir_version: Option<u64>,
    pub(crate) list_passes: bool,
    pub(crate) wants_remarks: bool,
    pub(crate) wants_listing: bool,
    pub(crate) jobs: Option<NonZeroUsize>,
    /// If libdevice is to be looked for, the places to try besides the usual ones.
    pub(crate) libdevice_places: Option<Vec<PathBuf>>,
    /// What to take from libraries even if no module declares it.
    pub(crate) roots: Vec<String>,
    pub(crate) strip_debug: bool,
    pub(crate) hides_functions: bool,
    /// For each function that has none of that name.
    pub(crate) attributes: BTreeMap<&'static str, String>,
    pub(crate) bitcode_members_only: bool,
    pub(crate) debugging: Debugging,
    pub(crate) nvptx: nvptx::Options,
    pub(crate) amdgcn: warpsmith_amdgcn::Options,
}

impl Options {
    /// `-O3`, for the processor that the module's functions name.
    pub fn new() -> Self {
        Self::default()
    }

    /// The processor, such as `sm_90a`. It decides the target, and overrides each function's `target-cpu`.
    pub fn arch(mut self, arch: impl Into<String>) -> Self {
        self.common.arch = Some(arch.into());
        self
    }

    pub fn level(mut self, level: OptLevel) -> Self {
        self.common.level = match level {
            OptLevel::O0 => Level::O0,
            OptLevel::O1 => Level::O1,
            OptLevel::O2 => Level::O2,
            OptLevel::O3 => Level::O3,
        };
        self
    }

    /// Adds features, separated by commas, such as `+ptx87`. With no PTX version, the lowest that serves is used.
    pub fn features(mut self, features: &str) -> Self {
        self.common.features.extend([",", features]);
        self
    }

    /// Makes `__nvvm_reflect(key)` give `value`.
    pub fn reflect(mut self, key: impl Into<String>, value: i64) -> Self {
        self.nvptx.reflect.push((key.into(), value));
        self
    }

    pub fn emit(self, emit: Emit) -> Self {
        Self { emit, ..self }
    }

    /// The most threads to use; the output is the same with any number. 0, the default, uses several on large modules.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: NonZeroUsize::new(jobs), ..self }
    }

    /// If a module calls libdevice, links it from a CUDA toolkit or NVIDIA's wheel, and fails if there is none.
    pub fn find_libdevice(mut self) -> Self {
        self.libdevice_places.get_or_insert_default();
        self
    }

    /// Fills [`Output::remarks`](crate::Output::remarks).
    pub fn remarks(self) -> Self {
        Self { wants_remarks: true, ..self }
    }

    /// Fills [`Output::listing`](crate::Output::listing) with the assembly of an HSA code object, in the same compile.
    pub fn listing(self) -> Self {
        Self { wants_listing: true, ..self }
    }

    /// What errors call the input.
    pub fn input_name(self, name: impl Into<String>) -> Self {
        Self { input_name: Some(name.into()), ..self }
    }

    pub(crate) fn add_attribute(&mut self, key: &'static str, value: impl ToString) {
        self.attributes.insert(key, value.to_string());
    }

    /// Optimized code has no places for source variables, so their records are not even read.
    pub(crate) fn keeps_variables(&self) -> bool {
        self.common.level == Level::O0 && !self.strip_debug
    }

    /// `llc` and `opt` leave libdevice's precision switches off, as LLVM does. A whole compile turns them on.
    pub(crate) fn with_precise_defaults(mut self) -> Self {
        let exact = [
            ("__CUDA_PREC_SQRT", self.nvptx.exact_sqrt != Some(false)),
            ("__CUDA_PREC_DIV", self.nvptx.division.is_none_or(|method| method == nvptx::Division::Exact)),
        ];
        self.nvptx.reflect.splice(..0, exact.map(|(key, on)| (key.to_owned(), on.into())));
        self
    }
}
