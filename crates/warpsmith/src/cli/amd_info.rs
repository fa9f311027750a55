//! `warpsmith info` for AMD's processors, where the compiler knows what the hardware will be asked for.

use serde_json::{Value, json};
use warpsmith_amdgcn::{self as amdgcn, Amdgcn, Form, Kernel};
use warpsmith_passes::Driver;

use crate::Error;
use crate::session::{PRINTER, Session};

/// Each number's key in JSON, its heading in the table, and where it comes from.
type Column = (&'static str, &'static str, fn(&Kernel) -> u32);

const COLUMNS: [Column; 9] = [
    ("param_bytes", "params", |kernel| kernel.arguments.bytes),
    ("shared_bytes", "lds", |kernel| kernel.shared_bytes),
    ("stack_bytes", "scratch", |kernel| kernel.stack_bytes),
    ("dynamic_stack", "dynamic", |kernel| kernel.usage.has_dynamic_stack.into()),
    ("scalar_registers", "sgprs", |kernel| kernel.scalar_registers),
    ("vector_registers", "vgprs", |kernel| kernel.vector_registers),
    ("scalar_spills", "sgpr spills", |kernel| kernel.usage.spills[0]),
    ("vector_spills", "vgpr spills", |kernel| kernel.usage.spills[1]),
    ("occupancy", "occupancy", |kernel| kernel.occupancy),
];

pub fn report(session: &mut Session, as_json: bool) -> Result<String, Error> {
    let target: Amdgcn = session.target()?;
    session.run(&target, &session.pipeline())?;
    let output =
        amdgcn::generate(&session.module, &target, Form::Relocatable, &mut Driver::new(session.debugging(), PRINTER));
    let kernels = output.map_err(|cause| session.explain(&cause))?.kernels;
    let name = |kernel: &Kernel| amdgcn::name_of(&session.module, kernel.symbol);
    if as_json {
        let describe = |kernel: &Kernel| {
            Value::from_iter(
                COLUMNS
                    .iter()
                    .map(|column| (column.0, column.2(kernel).into()))
                    .chain([("name", Value::from(name(kernel)))]),
            )
        };
        let described = Value::from_iter(kernels.iter().map(describe));
        return Ok(format!("{:#}\n", json!({ "arch": target.subtarget.to_string(), "kernels": described })));
    }
    let line = |cell: &dyn Fn(&Column) -> String, name: &str| {
        let cells: String =
            COLUMNS.iter().map(|column| format!("{:>1$}  ", cell(column), column.1.len().max(6))).collect();
        format!("{cells}{name}\n")
    };
    let rows = kernels.iter().map(|kernel| line(&|column| column.2(kernel).to_string(), &name(kernel)));
    Ok([line(&|column| column.1.into(), "kernel")].into_iter().chain(rows).collect())
}
