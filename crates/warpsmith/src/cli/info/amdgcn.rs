//! For AMD's processors the compiler knows what the hardware will be asked for.

use warpsmith_amdgcn::{self as amdgcn, Amdgcn, Form, HotLoop, Kernel};
use warpsmith_ir::{Module, SourceMap};
use warpsmith_passes::Driver;
use warpsmith_passes::remarks::{Remark, Topic};

use super::{Described, Description, Row};
use crate::Error;
use crate::session::{PRINTER, Session};

impl Described for Amdgcn {
    fn describe(&self, session: &Session) -> Result<Description, Error> {
        let module = &session.module;
        let sources = SourceMap::new(module);
        let mut driver = Driver::new(session.debugging(), PRINTER);
        let output = amdgcn::generate(module, self, Form::Summary, &mut driver);
        let output = output.map_err(|cause| session.explain(&cause))?;
        Ok(Description {
            kernels: output.kernels.iter().map(|kernel| row(module, kernel)).collect(),
            hot_loops: output.hot_loops.iter().map(|hot_loop| loop_row(module, &sources, hot_loop)).collect(),
            remarks: output.kernels.iter().filter_map(|kernel| spills(module, kernel)).collect(),
        })
    }
}

fn loop_row(module: &Module, sources: &SourceMap, hot_loop: &HotLoop) -> Row {
    let line = hot_loop.place.and_then(|place| sources.line(place)).map(|place| place.line);
    let cells = vec![
        ("line", "line", line.into()),
        ("depth", "depth", hot_loop.depth.into()),
        ("instructions", "instructions", hot_loop.instructions.into()),
        ("matrix_instructions", "matrix", hot_loop.matrix_instructions.into()),
        ("spills", "spills", hot_loop.spills.into()),
        ("copies", "copies", hot_loop.copies.into()),
        ("matrix_pipe_percent", "matrix pipe %", hot_loop.matrix_pipe_use.into()),
    ];
    Row { name: amdgcn::name_of(module, hot_loop.function), cells }
}

fn row(module: &Module, kernel: &Kernel) -> Row {
    let cells = vec![
        ("param_bytes", "params", kernel.arguments.bytes.into()),
        ("shared_bytes", "lds", kernel.shared_bytes.into()),
        ("stack_bytes", "scratch", kernel.stack_bytes.into()),
        ("dynamic_stack", "dynamic", u32::from(kernel.usage.has_dynamic_stack).into()),
        ("scalar_registers", "sgprs", kernel.scalar_registers.into()),
        ("vector_registers", "vgprs", kernel.vector_registers.into()),
        ("scalar_spills", "sgpr spills", kernel.usage.spills[0].into()),
        ("vector_spills", "vgpr spills", kernel.usage.spills[1].into()),
        ("occupancy", "occupancy", kernel.occupancy.into()),
    ];
    Row { name: amdgcn::name_of(module, kernel.symbol), cells }
}

fn spills(module: &Module, kernel: &Kernel) -> Option<Remark> {
    let [scalars, vectors] = kernel.usage.spills;
    let reason = match (scalars, vectors) {
        (0, 0) => return None,
        (_, 0) => "more uniform values are live at once than the scalar registers hold; use fewer arguments, or nest fewer branches".into(),
        _ => format!(
            "more values are live at once than {} vector registers hold; keep fewer, or allow more with a lower \
             `amdgpu-flat-work-group-size` or `amdgpu-waves-per-eu`",
            kernel.vector_registers
        ),
    };
    let (function, fact) =
        (kernel.symbol, format!("the kernel spills {vectors} vector and {scalars} scalar registers"));
    Some(Remark { topic: Topic::Spills, function, place: module.prototype(function).subprogram, fact, reason })
}
