//! For NVIDIA, where registers and spills are ptxas's to decide, the facts come from the IR.

use serde_json::json;
use warpsmith_nvptx::{KernelInfo, Nvptx, kernel_info};
use warpsmith_passes::remarks::Remark;

use super::{Described, Row};
use crate::Error;
use crate::session::Session;

impl Described for Nvptx {
    fn describe(&self, session: &Session) -> Result<(Vec<Row>, Vec<Remark>), Error> {
        Ok((rows(session)?, Vec::new()))
    }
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
