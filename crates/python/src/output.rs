//! A compile's output as dictionaries, whose keys are the fields of the package's dataclasses.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use warpsmith::{Kernel, Output, Registers, Remark};

macro_rules! dict {
    ($python:expr, { $($key:ident: $value:expr),* $(,)? }) => {{
        let dict = PyDict::new($python);
        $(dict.set_item(stringify!($key), $value)?;)*
        Ok(dict)
    }};
}

pub type Dict<'py> = Bound<'py, PyDict>;

pub fn output<'py>(python: Python<'py>, output: &Output) -> PyResult<Dict<'py>> {
    dict!(python, {
        code: output.code.as_slice(),
        kernels: output.kernels.iter().map(|entry| kernel(python, entry)).collect::<PyResult<Vec<_>>>()?,
        listing: &output.listing,
        warnings: &output.warnings,
        remarks: output.remarks.iter().map(|found| remark(python, found)).collect::<PyResult<Vec<_>>>()?,
        log: &output.log,
    })
}

pub fn kernel<'py>(python: Python<'py>, kernel: &Kernel) -> PyResult<Dict<'py>> {
    let bounds = kernel.launch_bounds;
    let as_tuple = |sizes: Option<[u32; 3]>| sizes.map(<(u32, u32, u32)>::from);
    dict!(python, {
        name: &kernel.name,
        params: Vec::from_iter(kernel.params.iter().map(|param| (param.offset, param.size, param.align))),
        param_bytes: kernel.param_bytes,
        shared_bytes: kernel.shared_bytes,
        frame_bytes: kernel.frame_bytes,
        stack_bytes: kernel.stack_bytes,
        has_dynamic_stack: kernel.has_dynamic_stack,
        launch_bounds: (bounds.max_threads, as_tuple(bounds.block), as_tuple(bounds.cluster)),
        registers: kernel.registers.map(|used| registers(python, used)).transpose()?,
    })
}

fn registers(python: Python<'_>, used: Registers) -> PyResult<Dict<'_>> {
    dict!(python, {
        sgprs: used.sgprs,
        vgprs: used.vgprs,
        agprs: used.agprs,
        sgpr_spills: used.sgpr_spills,
        vgpr_spills: used.vgpr_spills,
        occupancy: used.occupancy,
        wave_size: used.wave_size,
    })
}

fn remark<'py>(python: Python<'py>, remark: &Remark) -> PyResult<Dict<'py>> {
    dict!(python, {
        topic: remark.topic,
        function: &remark.function,
        message: &remark.message,
        reason: &remark.reason,
        place: remark.place.as_ref().map(|place| (&place.file, place.line, place.column)),
    })
}
