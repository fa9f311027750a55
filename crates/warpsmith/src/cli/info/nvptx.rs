//! For NVIDIA, where registers and spills are ptxas's to decide, the facts come from the IR.

use std::collections::BTreeSet;

use serde_json::json;
use warpsmith_ir::{Module, Node, Op, Ordering, Scope};
use warpsmith_nvptx::{KernelInfo, Nvptx, kernel_info};
use warpsmith_passes::remarks::{Remark, Topic};

use super::{Described, Description, Row};
use crate::Error;
use crate::session::Session;

impl Described for Nvptx {
    fn describe(&self, session: &Session) -> Result<Description, Error> {
        let remarks = if self.options.relaxed_updates { Vec::new() } else { fenced_updates(&session.module) };
        Ok(Description { kernels: rows(session)?, remarks, ..Description::default() })
    }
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

pub fn rows(session: &Session) -> Result<Vec<Row>, Error> {
    Ok(kernel_info(&session.module).map_err(|cause| session.explain(&cause))?.into_iter().map(row).collect())
}

fn row(kernel: KernelInfo) -> Row {
    let cells = vec![
        ("param_bytes", "params", kernel.param_bytes.into()),
        ("shared_bytes", "shared", kernel.shared_bytes.into()),
        ("stack_bytes", "stack", kernel.stack_bytes.into()),
        ("dynamic_allocas", "dynamic allocas", kernel.dynamic_allocas.into()),
        ("direct_calls", "calls", kernel.direct_calls.into()),
        ("indirect_calls", "indirect", kernel.indirect_calls.into()),
        ("inline_assembly", "asm", kernel.inline_assembly.into()),
        ("memory_accesses", "accesses", kernel.memory_accesses.into()),
        ("generic_accesses", "generic", kernel.generic_accesses.into()),
        (
            "launch_bounds",
            "launch bounds",
            kernel.launch_bounds.iter().map(|(name, sizes)| (*name, json!(sizes))).collect(),
        ),
    ];
    Row { name: kernel.name, cells }
}
