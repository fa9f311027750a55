//! The seam between a compile and its target. A target plugs in with one implementation of [`Backend`], one variant of
//! [`Family`] and one arm of [`with_backend`].

mod amdgcn;
pub(crate) mod nvptx;
mod r600;

use warpsmith_ir::{self as ir, DataLayout, Function, Module};
use warpsmith_passes::remarks::Remark;
use warpsmith_passes::{Driver, Optimizer, Pass, Stage, Target};

use crate::{Error, Kernel, Options};

/// What a target makes of a lowered module.
#[derive(Default)]
pub(crate) struct Generated {
    pub code: Vec<u8>,
    pub kernels: Vec<Kernel>,
    pub warnings: Vec<String>,
    /// Those that only this target can make, if the options ask for remarks.
    pub remarks: Vec<Remark>,
}

/// One fact for `warpsmith info`: its key in JSON, its heading in the table, and its value.
#[cfg(feature = "cli")]
pub(crate) type Cell = (&'static str, &'static str, serde_json::Value);

/// What `warpsmith info` says besides the kernels' resources.
#[cfg(feature = "cli")]
#[derive(Default)]
pub(crate) struct Details {
    /// For each kernel.
    pub kernels: Vec<Vec<Cell>>,
    /// Each with the name of its function.
    pub hot_loops: Vec<(String, Vec<Cell>)>,
}

pub(crate) trait Backend: Target + Sized + 'static {
    /// What the target adds at the start of the optimizer.
    const OPTIMIZER_START: &'static [Pass<Self>];
    /// From optimized IR to IR that selection takes.
    const PIPELINE: &'static [Pass<Self>];

    /// The triple that a processor implies, if the processor is of this target.
    fn triple_of(arch: &str) -> Option<&'static str>;

    fn owns_triple(triple: &str) -> bool;

    /// The layout to read a module with. Its own may be empty.
    fn data_layout(triple: &str, own: &str, options: &Options) -> ir::Result<DataLayout>;

    /// Those after [`Self::PIPELINE`].
    fn machine_stages() -> Vec<Stage>;

    fn configure(module: &Module, options: &Options) -> ir::Result<Self>;

    /// A failure is wrong usage if the options cause it whatever the module holds.
    fn for_module(module: &Module, options: &Options) -> Result<Self, Error> {
        Self::configure(module, options).map_err(|cause| {
            match Self::configure(&Module::new(module.types.layout().clone()), options) {
                Ok(_) => Error::input(cause),
                Err(_) => Error::usage(cause),
            }
        })
    }

    /// The processor that code is generated for.
    #[cfg(feature = "run")]
    fn arch(&self) -> String;

    /// The module has been through [`Self::PIPELINE`].
    fn generate(&self, module: &Module, options: &Options, driver: &mut Driver) -> ir::Result<Generated>;

    /// As [`Self::generate`], but the code may be left out.
    #[cfg(feature = "cli")]
    fn describe(&self, module: &Module, options: &Options, driver: &mut Driver) -> ir::Result<(Generated, Details)> {
        Ok((self.generate(module, options, driver)?, Details::default()))
    }

    /// Folds a library's function as it is linked, so that what only its dead code needs is never read.
    fn prepare_import(&self, _: &Module, _: &mut Function) -> ir::Result<()> {
        Ok(())
    }

    fn passes() -> impl Iterator<Item = &'static Pass<Self>> {
        [Self::OPTIMIZER_START, Optimizer::PIPELINE, Self::PIPELINE].into_iter().flatten().flat_map(Pass::flattened)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Family {
    Nvptx,
    Amdgcn,
    R600,
}

/// Evaluates `$body` with `$B` naming the [`Backend`] of a [`Family`].
macro_rules! with_backend {
    ($family:expr, $B:ident => $body:expr) => {
        match $family {
            $crate::backend::Family::Nvptx => {
                type $B = warpsmith_nvptx::Nvptx;
                $body
            }
            $crate::backend::Family::R600 => {
                type $B = warpsmith_r600::R600;
                $body
            }
            $crate::backend::Family::Amdgcn => {
                type $B = warpsmith_amdgcn::Amdgcn;
                $body
            }
        }
    };
}
pub(crate) use with_backend;

impl Family {
    pub const ALL: &[Self] = &[Self::Nvptx, Self::Amdgcn, Self::R600];

    pub fn of_triple(triple: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|&family| with_backend!(family, B => B::owns_triple(triple)))
    }

    /// The target that a processor belongs to, and the triple that it implies.
    pub fn of_arch(arch: &str) -> Option<(Self, &'static str)> {
        Self::ALL.iter().find_map(|&family| Some((family, with_backend!(family, B => B::triple_of(arch))?)))
    }
}

/// Whether a pass or machine stage is required; `None` if no target has one of this name.
pub(crate) fn is_required(name: &str) -> Option<bool> {
    Family::ALL.iter().find_map(|&family| {
        with_backend!(family, B => {
            let passes = B::passes().map(|pass| Stage { name: pass.name, is_required: pass.is_required() });
            passes.chain(B::machine_stages()).find(|stage| stage.name == name).map(|stage| stage.is_required)
        })
    })
}
