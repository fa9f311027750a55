//! The seam between a compile and its target. A new target takes three edits: its crate in `Cargo.toml`, a module here that
//! implements [`Backend`], and a row in `backends!`.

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
    pub listing: Vec<u8>,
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
    /// One for each of its architectures. A processor implies the first.
    const TRIPLES: &'static [&'static str];
    /// What the target adds at the start of the optimizer.
    const OPTIMIZER_START: &'static [Pass<Self>];
    /// From optimized IR to IR that selection takes.
    const PIPELINE: &'static [Pass<Self>];

    fn owns_processor(arch: &str) -> bool;

    fn owns_triple(triple: &str) -> bool;

    /// The layout to read a module with. The one that it states may be empty.
    fn data_layout(triple: &str, stated: &str, options: &Options) -> ir::Result<DataLayout>;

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

/// Declares each target's variant of `Family` and its arm of `with_backend`. `$d` is a dollar sign.
macro_rules! backends {
    ($d:tt $($krate:ident::$target:ident,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub(crate) enum Family {
            $($target,)*
        }

        const FAMILIES: &[Family] = &[$(Family::$target,)*];

        /// Evaluates `$body` with `$B` naming the [`Backend`] of a [`Family`].
        macro_rules! with_backend {
            ($d family:expr, $d B:ident => $d body:expr) => {
                match $d family {
                    $($crate::backend::Family::$target => {
                        type $d B = $krate::$target;
                        $d body
                    })*
                }
            };
        }
        pub(crate) use with_backend;
    };
}

backends! { $
    warpsmith_nvptx::Nvptx,
    warpsmith_amdgcn::Amdgcn,
    warpsmith_r600::R600,
}

/// The triple that one of llc's names for an architecture stands for.
pub(crate) fn triple_of_march(march: &str) -> Option<&'static str> {
    let mut triples = FAMILIES.iter().flat_map(|&family| with_backend!(family, B => B::TRIPLES));
    triples.find(|triple| triple.split('-').next() == Some(march)).copied()
}

impl Family {
    pub fn of_triple(triple: &str) -> Option<Self> {
        FAMILIES.iter().copied().find(|&family| with_backend!(family, B => B::owns_triple(triple)))
    }

    /// The target that a processor belongs to, and the triple that it implies.
    pub fn of_arch(arch: &str) -> Option<(Self, &'static str)> {
        FAMILIES.iter().find_map(|&family| {
            Some((family, with_backend!(family, B => B::owns_processor(arch).then_some(B::TRIPLES[0]))?))
        })
    }
}

/// Whether a pass or machine stage is required; `None` if no target has one of this name.
pub(crate) fn is_required(name: &str) -> Option<bool> {
    FAMILIES.iter().find_map(|&family| {
        with_backend!(family, B => {
            let passes = B::passes().map(|pass| Stage { name: pass.name, is_required: pass.is_required() });
            passes.chain(B::machine_stages()).find(|stage| stage.name == name).map(|stage| stage.is_required)
        })
    })
}
