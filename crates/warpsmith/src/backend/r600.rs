//! AMD's VLIW processors, from the Radeon HD 2000 to Cayman.

use warpsmith_ir::{self as ir, DataLayout, Module};
use warpsmith_passes::lower::allocas::frame_bytes;
use warpsmith_passes::{Driver, Pass, Stage};
use warpsmith_r600::{self as r600, Form, Processor, R600};

use super::{Backend, Generated};
use crate::{Emit, Kernel, Options};

impl Backend for R600 {
    const TRIPLES: &'static [&'static str] = &[r600::TRIPLE];
    const OPTIMIZER_START: &'static [Pass<Self>] = r600::OPTIMIZER_START;
    const PIPELINE: &'static [Pass<Self>] = r600::PIPELINE;

    fn owns_processor(arch: &str) -> bool {
        arch.parse::<Processor>().is_ok()
    }

    fn owns_triple(triple: &str) -> bool {
        r600::is_r600(triple)
    }

    fn data_layout(_: &str, stated: &str, _: &Options) -> ir::Result<DataLayout> {
        r600::data_layout(stated)
    }

    fn machine_stages() -> Vec<Stage> {
        r600::MACHINE_PIPELINE.stages()
    }

    fn configure(module: &Module, options: &Options) -> ir::Result<Self> {
        Self::new(&options.common, module)
    }

    #[cfg(feature = "run")]
    fn arch(&self) -> String {
        self.processor.name.into()
    }

    fn generate(&self, module: &Module, options: &Options, driver: &mut Driver) -> ir::Result<Generated> {
        let form = match options.emit {
            Emit::Loadable | Emit::Object => Form::Object,
            Emit::Assembly | Emit::LlvmIr => Form::Listing,
        };
        let r600::Code { bytes, kernels } = r600::generate(module, self, form, driver)?;
        let kernels = kernels.iter().map(|entry| kernel(module, entry)).collect();
        Ok(Generated { code: bytes, kernels, ..Generated::default() })
    }
}

fn kernel(module: &Module, entry: &r600::Kernel) -> Kernel {
    let params = entry.arguments.iter().map(|argument| (argument.size.into(), argument.align.into()));
    Kernel {
        shared_bytes: entry.lds_bytes.into(),
        frame_bytes: module.bodies[entry.symbol].as_ref().map_or(0, |body| frame_bytes(body, &module.types)),
        stack_bytes: entry.array_bytes,
        ..Kernel::new(module.symbols[entry.symbol].name.to_string(), params)
    }
}
