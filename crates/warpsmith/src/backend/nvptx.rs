//! NVIDIA's PTX.

use warpsmith_ir::{self as ir, DataLayout, Function, Module};
use warpsmith_nvptx::{self as nvptx, Nvptx};
use warpsmith_passes::{Driver, Pass, Stage};

use super::Backend;
use crate::{Emit, Kernel, Options, Output};

impl Backend for Nvptx {
    const OPTIMIZER_START: &'static [Pass<Self>] = nvptx::OPTIMIZER_START;
    const PIPELINE: &'static [Pass<Self>] = nvptx::PIPELINE;

    fn triple_of(arch: &str) -> Option<&'static str> {
        arch.starts_with("sm_").then_some("nvptx64-nvidia-cuda")
    }

    fn owns_triple(triple: &str) -> bool {
        nvptx::is_nvptx(triple)
    }

    fn data_layout(triple: &str, own: &str, options: &Options) -> ir::Result<DataLayout> {
        nvptx::data_layout(triple, own, options.short_pointers)
    }

    fn machine_stages() -> Vec<Stage> {
        nvptx::MACHINE_PIPELINE.stages()
    }

    fn configure(module: &Module, options: &Options) -> ir::Result<Self> {
        ir::ensure!(
            options.emit != Emit::Object,
            "there is no object to write: PTX is text, and ptxas makes objects of it"
        );
        let processor = options.arch.as_deref().map(str::parse).transpose()?;
        let (level, features) = (options.level, options.features.clone());
        Self::new(nvptx::Options { processor, level, features, ..options.nvptx.clone() }, module)
    }

    fn prepare_import(&self, module: &Module, function: &mut Function) -> ir::Result<()> {
        nvptx::reflect_on_import(module, function, self)
    }

    #[cfg(feature = "cli")]
    fn arch(&self) -> String {
        self.processor.to_string()
    }

    fn generate(&self, module: &Module, _: &Options, driver: &mut Driver) -> ir::Result<Output> {
        let nvptx::Ptx { text, kernels, warnings } = nvptx::generate(module, self, driver)?;
        let kernel = |nvptx::Kernel { name, param_bytes, frame_bytes }| Kernel { name, param_bytes, frame_bytes };
        let kernels = kernels.into_iter().map(kernel).collect();
        Ok(Output { code: text.into(), kernels, warnings, ..Output::default() })
    }
}
