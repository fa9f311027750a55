//! `warpsmith info`: what each kernel needs and does, as a table or as JSON.

use std::path::Path;

use clap::Args;
use serde_json::{Map, Value, json};
use warpsmith_nvptx::{KernelInfo, Nvptx, kernel_info};

use super::compile::Source;
use super::{amd_info, files};
use crate::Error;
use crate::backend::Family;
use crate::session::{Linking, Session};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Write JSON instead of a table
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<(), Error> {
        let (options, program) = (self.source.options()?.with_precise_defaults(), self.source.read()?);
        let mut session = Session::link(&program.inputs(), &options, Linking::ForTarget)?;
        if session.family()? == Family::Amdgcn {
            return files::write(Path::new("-"), amd_info::report(&mut session, self.json)?.as_bytes());
        }
        let target: Nvptx = session.target()?;
        session.run(&target, &session.pipeline())?;
        let kernels = kernel_info(&session.module).map_err(|cause| session.explain(&cause))?;
        let (arch, described) = (target.processor.to_string(), Value::from_iter(kernels.iter().map(as_json)));
        let text =
            if self.json { format!("{:#}\n", json!({ "arch": arch, "kernels": described })) } else { table(&kernels) };
        files::write(Path::new("-"), text.as_bytes())
    }
}

/// Each number's key in JSON, and its heading in the table.
fn numbers(kernel: &KernelInfo) -> [(&'static str, &'static str, u64); 9] {
    [
        ("param_bytes", "params", kernel.param_bytes),
        ("shared_bytes", "shared", kernel.shared_bytes),
        ("stack_bytes", "stack", kernel.stack_bytes),
        ("dynamic_allocas", "dynamic allocas", kernel.dynamic_allocas),
        ("direct_calls", "calls", kernel.direct_calls),
        ("indirect_calls", "indirect", kernel.indirect_calls),
        ("inline_assembly", "asm", kernel.inline_assembly),
        ("memory_accesses", "accesses", kernel.memory_accesses),
        ("generic_accesses", "generic", kernel.generic_accesses),
    ]
}

fn as_json(kernel: &KernelInfo) -> Value {
    let bounds: Map<_, _> = kernel.launch_bounds.iter().map(|(name, sizes)| (name.to_string(), json!(sizes))).collect();
    let fields = numbers(kernel).map(|(key, _, number)| (key, number.into()));
    fields.into_iter().chain([("name", kernel.name.as_str().into()), ("launch_bounds", Value::from(bounds))]).collect()
}

/// Names can be very long, so they come last.
pub fn table(kernels: &[KernelInfo]) -> String {
    let headings = numbers(&KernelInfo::default()).map(|column| column.1.to_owned());
    let mut rows = vec![(headings, "launch bounds".to_owned(), "kernel")];
    for kernel in kernels {
        let spell = |(name, sizes): &(&str, Vec<u32>)| {
            format!("{name} {}", sizes.iter().map(u32::to_string).collect::<Vec<_>>().join("x"))
        };
        let bounds = kernel.launch_bounds.iter().map(spell).reduce(|all, next| format!("{all}, {next}"));
        rows.push((numbers(kernel).map(|column| column.2.to_string()), bounds.unwrap_or("-".into()), &kernel.name));
    }
    let widths: Vec<usize> =
        (0..rows[0].0.len()).map(|column| rows.iter().map(|row| row.0[column].len()).max().unwrap_or(0)).collect();
    let bounds_width = rows.iter().map(|row| row.1.len()).max().unwrap_or(0);
    let line = |(cells, bounds, name): &([String; 9], String, &str)| {
        let cells: String = cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:>width$}  ")).collect();
        format!("{cells}{bounds:<bounds_width$}  {name}\n")
    };
    rows.iter().map(line).collect()
}
