//! AMD's GCN and RDNA.

use warpsmith_amdgcn::{self as amdgcn, Amdgcn, Form};
use warpsmith_ir::{self as ir, DataLayout, Module};
use warpsmith_passes::{Driver, Pass, Stage};

use super::Backend;
use crate::{Emit, Kernel, Options, Output};

impl Backend for Amdgcn {
    const OPTIMIZER_START: &'static [Pass<Self>] = amdgcn::OPTIMIZER_START;
    const PIPELINE: &'static [Pass<Self>] = amdgcn::PIPELINE;

    fn triple_of(arch: &str) -> Option<&'static str> {
        arch.starts_with("gfx").then_some(amdgcn::TRIPLE)
    }

    fn owns_triple(triple: &str) -> bool {
        triple.starts_with("amdgcn") || triple.starts_with("amdgpu")
    }

    fn data_layout(_: &str, own: &str, _: &Options) -> ir::Result<DataLayout> {
        amdgcn::data_layout(own)
    }

    fn machine_stages() -> Vec<Stage> {
        amdgcn::MACHINE_PIPELINE.stages()
    }

    fn configure(module: &Module, options: &Options) -> ir::Result<Self> {
        let (processor, level, features) = (options.arch.clone(), options.level, options.features.clone());
        let warpsmith_nvptx::Options { contract, flush_denormals, .. } = options.nvptx;
        let own = amdgcn::Options { processor, level, features, contract, flush_denormals, ..options.amdgcn.clone() };
        Self::new(own, module)
    }

    #[cfg(feature = "cli")]
    fn arch(&self) -> String {
        self.subtarget.to_string()
    }

    fn generate(&self, module: &Module, options: &Options, driver: &mut Driver) -> ir::Result<Output> {
        let form = match options.emit {
            Emit::Loadable => Form::CodeObject,
            Emit::Object => Form::Relocatable,
            Emit::Assembly | Emit::LlvmIr => Form::Assembly,
        };
        let amdgcn::Output { bytes, kernels, .. } = amdgcn::generate(module, self, form, driver)?;
        let kernel = |own: &amdgcn::Kernel| Kernel {
            name: amdgcn::name_of(module, own.symbol),
            param_bytes: own.arguments.bytes.into(),
            frame_bytes: own.stack_bytes.into(),
        };
        Ok(Output { code: bytes, kernels: kernels.iter().map(kernel).collect(), ..Output::default() })
    }
}
