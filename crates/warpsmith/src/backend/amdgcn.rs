//! AMD's GCN and RDNA.

use warpsmith_amdgcn::{self as amdgcn, Amdgcn, Form, Spills};
use warpsmith_ir::{self as ir, DataLayout, Module};
use warpsmith_passes::lower::allocas::frame_bytes;
use warpsmith_passes::remarks::{Remark, Topic};
use warpsmith_passes::{Driver, Pass, Stage};

use super::{Backend, Generated};
#[cfg(feature = "cli")]
use super::{Cell, Details};
use crate::{Emit, Kernel, LaunchBounds, Options, Registers};

impl Backend for Amdgcn {
    const TRIPLES: &'static [&'static str] = &[amdgcn::TRIPLE];
    const OPTIMIZER_START: &'static [Pass<Self>] = amdgcn::OPTIMIZER_START;
    const PIPELINE: &'static [Pass<Self>] = amdgcn::PIPELINE;

    fn owns_processor(arch: &str) -> bool {
        arch.starts_with("gfx")
    }

    fn owns_triple(triple: &str) -> bool {
        triple.starts_with("amdgcn") || triple.starts_with("amdgpu")
    }

    fn data_layout(_: &str, stated: &str, _: &Options) -> ir::Result<DataLayout> {
        amdgcn::data_layout(stated)
    }

    fn machine_stages() -> Vec<Stage> {
        amdgcn::MACHINE_PIPELINE.stages()
    }

    fn configure(module: &Module, options: &Options) -> ir::Result<Self> {
        Self::new(options.common.clone(), options.amdgcn.clone(), module)
    }

    #[cfg(feature = "run")]
    fn arch(&self) -> String {
        self.subtarget.to_string()
    }

    fn generate(&self, module: &Module, options: &Options, driver: &mut Driver) -> ir::Result<Generated> {
        let form = match options.emit {
            Emit::Loadable if options.wants_listing => Form::ListedCodeObject,
            Emit::Loadable => Form::CodeObject,
            Emit::Object => Form::Relocatable,
            Emit::Assembly | Emit::LlvmIr => Form::Assembly,
        };
        Ok(generated(module, options, amdgcn::generate(module, self, form, driver)?))
    }

    #[cfg(feature = "cli")]
    fn describe(&self, module: &Module, options: &Options, driver: &mut Driver) -> ir::Result<(Generated, Details)> {
        let output = amdgcn::generate(module, self, Form::Summary, driver)?;
        let sources = ir::SourceMap::new(module);
        let row = |found: &amdgcn::HotLoop| (amdgcn::name_of(module, found.function), loop_cells(&sources, found));
        let details = Details { hot_loops: output.hot_loops.iter().map(row).collect(), ..Details::default() };
        Ok((generated(module, options, output), details))
    }
}

fn generated(module: &Module, options: &Options, output: amdgcn::Output) -> Generated {
    let remarked = output.kernels.iter().filter(|_| options.wants_remarks);
    Generated {
        kernels: output.kernels.iter().map(|entry| kernel(module, entry)).collect(),
        remarks: remarked.filter_map(|entry| spills(module, entry)).collect(),
        code: output.bytes,
        listing: output.listing,
        warnings: Vec::new(),
    }
}

fn kernel(module: &Module, entry: &amdgcn::Kernel) -> Kernel {
    let params = entry.arguments.explicit.iter().map(|param| (module.types.size(param.ty), param.align.bytes()));
    Kernel {
        shared_bytes: entry.shared_bytes.into(),
        frame_bytes: module.bodies[entry.symbol].as_ref().map_or(0, |body| frame_bytes(body, &module.types)),
        stack_bytes: entry.stack_bytes.into(),
        has_dynamic_stack: entry.usage.has_dynamic_stack,
        launch_bounds: LaunchBounds {
            max_threads: Some(entry.bounds.most_threads),
            block: entry.bounds.required_size,
            cluster: None,
        },
        registers: Some(Registers {
            sgprs: entry.scalar_registers,
            vgprs: entry.vector_registers,
            agprs: entry.usage.accumulators,
            sgpr_spills: entry.usage.spills.sgprs,
            vgpr_spills: entry.usage.spills.vgprs,
            occupancy: entry.occupancy,
            wave_size: entry.wave_size,
        }),
        ..Kernel::new(amdgcn::name_of(module, entry.symbol), params)
    }
}

fn spills(module: &Module, kernel: &amdgcn::Kernel) -> Option<Remark> {
    let Spills { sgprs, vgprs } = kernel.usage.spills;
    let reason = match (sgprs, vgprs) {
        (0, 0) => return None,
        (_, 0) => {
            "more uniform values are live at once than the SGPRs hold; use fewer arguments, or nest fewer branches"
                .into()
        }
        _ => format!(
            "more values are live at once than {} VGPRs hold; keep fewer, or allow more with a lower \
             `amdgpu-flat-work-group-size` or `amdgpu-waves-per-eu`",
            kernel.vector_registers
        ),
    };
    Some(Remark {
        topic: Topic::Spills,
        function: kernel.symbol,
        place: module.prototype(kernel.symbol).subprogram,
        fact: format!("the kernel spills {vgprs} VGPRs and {sgprs} SGPRs"),
        reason,
    })
}

#[cfg(feature = "cli")]
fn loop_cells(sources: &ir::SourceMap, hot_loop: &amdgcn::HotLoop) -> Vec<Cell> {
    let line = hot_loop.place.and_then(|place| sources.line(place)).map(|place| place.line);
    vec![
        ("line", "line", line.into()),
        ("depth", "depth", hot_loop.depth.into()),
        ("instructions", "instructions", hot_loop.instructions.into()),
        ("matrix_instructions", "matrix", hot_loop.matrix_instructions.into()),
        ("spills", "spills", hot_loop.spills.into()),
        ("copies", "copies", hot_loop.copies.into()),
        ("matrix_pipe_percent", "matrix pipe %", hot_loop.matrix_pipe_use.into()),
    ]
}
