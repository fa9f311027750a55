//! NVIDIA's PTX.

use std::collections::BTreeSet;

use warpsmith_ir::{self as ir, DataLayout, Function, Module, Node, Op, Ordering, Scope};
use warpsmith_nvptx::{self as nvptx, Nvptx};
use warpsmith_passes::remarks::{Remark, Topic};
use warpsmith_passes::{Driver, Pass, Stage};

use super::{Backend, Generated};
#[cfg(feature = "cli")]
use super::{Cell, Details};
use crate::{Emit, Kernel, LaunchBounds, Options};

impl Backend for Nvptx {
    const TRIPLES: &'static [&'static str] = &["nvptx64-nvidia-cuda", "nvptx-nvidia-cuda"];
    const OPTIMIZER_START: &'static [Pass<Self>] = nvptx::OPTIMIZER_START;
    const PIPELINE: &'static [Pass<Self>] = nvptx::PIPELINE;

    fn owns_processor(arch: &str) -> bool {
        arch.starts_with("sm_")
    }

    fn owns_triple(triple: &str) -> bool {
        nvptx::is_nvptx(triple)
    }

    fn data_layout(triple: &str, stated: &str, options: &Options) -> ir::Result<DataLayout> {
        nvptx::data_layout(triple, stated, options.short_pointers)
    }

    fn machine_stages() -> Vec<Stage> {
        nvptx::MACHINE_PIPELINE.stages()
    }

    fn configure(module: &Module, options: &Options) -> ir::Result<Self> {
        ir::ensure!(
            options.emit != Emit::Object,
            "there is no object to write: PTX is text, and ptxas makes objects of it"
        );
        Self::new(options.common.clone(), options.nvptx.clone(), module)
    }

    fn prepare_import(&self, module: &Module, function: &mut Function) -> ir::Result<()> {
        nvptx::reflect_on_import(module, function, self)
    }

    #[cfg(feature = "run")]
    fn arch(&self) -> String {
        self.processor.to_string()
    }

    fn generate(&self, module: &Module, options: &Options, driver: &mut Driver) -> ir::Result<Generated> {
        Ok(generated(self, module, options, nvptx::generate(module, self, driver)?))
    }

    #[cfg(feature = "cli")]
    fn describe(&self, module: &Module, options: &Options, driver: &mut Driver) -> ir::Result<(Generated, Details)> {
        let ptx = nvptx::generate(module, self, driver)?;
        let kernels = ptx.kernels.iter().map(|entry| cells(Some(module), entry)).collect();
        Ok((generated(self, module, options, ptx), Details { kernels, ..Details::default() }))
    }
}

fn generated(target: &Nvptx, module: &Module, options: &Options, ptx: nvptx::Ptx) -> Generated {
    let remarks_on_fences = options.wants_remarks && !target.options.relaxed_updates;
    Generated {
        code: ptx.text.into(),
        listing: Vec::new(),
        kernels: ptx.kernels.iter().map(kernel).collect(),
        warnings: ptx.warnings,
        remarks: if remarks_on_fences { fenced_updates(module) } else { Vec::new() },
    }
}

pub fn kernel(entry: &nvptx::Kernel) -> Kernel {
    // A zero leaves a size to the launch.
    let bound = |name: &str| {
        let (_, sizes) = entry.launch_bounds.iter().find(|(known, sizes)| *known == name && !sizes.contains(&0))?;
        Some([0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
    };
    let threads = |sizes: [u32; 3]| sizes.into_iter().fold(1, u32::saturating_mul);
    let block = bound("reqntid");
    Kernel {
        shared_bytes: entry.shared_bytes,
        frame_bytes: entry.frame_bytes,
        stack_bytes: entry.stack_bytes,
        has_dynamic_stack: entry.has_dynamic_stack,
        launch_bounds: LaunchBounds {
            max_threads: block.or(bound("maxntid")).map(threads),
            block,
            cluster: bound("cluster_dim"),
        },
        ..Kernel::new(entry.name.clone(), entry.params.iter().map(|param| (param.size, param.align.bytes())))
    }
}

/// The counts come from the IR, where there is any.
#[cfg(feature = "cli")]
pub fn cells(module: Option<&Module>, entry: &nvptx::Kernel) -> Vec<Cell> {
    let counted =
        |module: &Module| Some(nvptx::KernelInfo::of(module, module.bodies[module.find(&entry.name)?].as_ref()?));
    let mut cells = module.and_then(counted).map_or_else(Vec::new, |info| {
        vec![
            ("dynamic_allocas", "dynamic allocas", info.dynamic_allocas.into()),
            ("direct_calls", "calls", info.direct_calls.into()),
            ("indirect_calls", "indirect", info.indirect_calls.into()),
            ("inline_assembly", "asm", info.inline_assembly.into()),
            ("memory_accesses", "accesses", info.memory_accesses.into()),
            ("generic_accesses", "generic", info.generic_accesses.into()),
        ]
    });
    let bounds = entry.launch_bounds.iter().map(|(name, sizes)| (*name, sizes.as_slice()));
    cells.push(("launch_bounds", "launch bounds", bounds.collect()));
    cells
}

/// clang makes a `seq_cst` update of CUDA's `atomicAdd`, which is relaxed.
fn fenced_updates(module: &Module) -> Vec<Remark> {
    const FACT: &str = "an atomic update has a fence before it";
    const REASON: &str = "it is `seq_cst`; make it `monotonic`, or relax every update with -nvptx-relaxed-atomics";
    let is_fenced = |node: &Node| match node.op {
        Op::AtomicRmw { access, .. } | Op::CmpXchg { access, .. } => {
            access.ordering == Ordering::SeqCst && access.scope != Scope::Thread
        }
        _ => false,
    };
    let mut remarks = Vec::new();
    for body in module.functions() {
        let function = body.symbol;
        let place_of = |update| body.location(update).or(module.prototype(function).subprogram);
        let places = BTreeSet::from_iter(body.collect(is_fenced).into_iter().map(place_of));
        let remark = |place| Remark { topic: Topic::Fence, function, place, fact: FACT.into(), reason: REASON.into() };
        remarks.extend(places.into_iter().map(remark));
    }
    remarks
}
