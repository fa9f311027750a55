//! `warpsmith info`: what each kernel needs and does, and remarks on what is slow, as text or as JSON.

mod table;

use clap::Args;
use serde_json::{Value, json};

use self::table::Row;
use super::compile::Source;
use super::files;
use crate::backend::{Backend, Cell, nvptx, with_backend};
use crate::inspect::code_object;
use crate::run::Code;
use crate::run::execute::check_processor;
use crate::session::{Linking, Session};
use crate::{Error, Input, Kernel, Param, Remark};

#[derive(Args)]
#[command(mut_arg("inputs", |inputs| inputs.help("LLVM IR as `compile` takes it, or PTX or a code object from any compiler")))]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Write JSON instead of a table
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Report {
    arch: String,
    kernels: Vec<Row>,
    hot_loops: Vec<Row>,
    remarks: Vec<Remark>,
    /// Whether the input was compiled already.
    is_finished: bool,
}

impl Arguments {
    pub fn run(self) -> Result<(), Error> {
        let options = self.source.options()?.with_precise_defaults().remarks();
        let program = self.source.read()?;
        let inputs = program.inputs();
        let report = match Code::of(&inputs)? {
            Code::Ir => {
                let mut session = Session::link(&inputs, &options, Linking::ForTarget)?;
                with_backend!(session.family()?, B => Report::of_ir::<B>(&mut session)?)
            }
            Code::Ptx(text) => Report::of_ptx(&inputs[0], &text)?,
            Code::Elf => Report::of_code_object(&inputs[0])?,
        };
        if report.is_finished {
            check_processor(&inputs[0].name, &report.arch, options.common.arch.as_deref())?;
        }
        files::print(if self.json { format!("{:#}\n", report.into_json()) } else { report.into_text() })
    }
}

impl Report {
    fn of_ir<B: Backend>(session: &mut Session) -> Result<Self, Error> {
        let target: B = session.target()?;
        session.run(&target, &session.pipeline())?;
        session.require_libdevice()?;
        let described = target.describe(&session.module, session.options, &mut session.driver);
        let (generated, details) = described.map_err(|cause| session.explain(&cause))?;
        let output = session.finish(&target, generated);
        let mut more_cells = details.kernels.into_iter();
        Ok(Self {
            arch: target.arch(),
            kernels: output.kernels.iter().map(|kernel| row(kernel, more_cells.next().unwrap_or_default())).collect(),
            hot_loops: details.hot_loops.into_iter().map(|(name, cells)| Row { name, cells }).collect(),
            remarks: output.remarks,
            is_finished: false,
        })
    }

    fn of_ptx(input: &Input, text: &str) -> Result<Self, Error> {
        let (arch, entries) =
            warpsmith_nvptx::inspect(text).map_err(|cause| Error::input(format_args!("{}: {cause}", input.name)))?;
        let kernels = entries.iter().map(|entry| row(&nvptx::kernel(entry), nvptx::cells(None, entry))).collect();
        Ok(Self { arch, kernels, is_finished: true, ..Self::default() })
    }

    fn of_code_object(input: &Input) -> Result<Self, Error> {
        let (arch, kernels) =
            code_object::inspect(input.bytes).map_err(|cause| Error::input(format_args!("{}: {cause}", input.name)))?;
        let mut kernels: Vec<Row> = kernels.iter().map(|kernel| row(kernel, Vec::new())).collect();
        // Metadata does not tell a kernel's own objects from the rest of its stack.
        for row in &mut kernels {
            row.cells.retain(|(key, ..)| *key != "frame_bytes");
        }
        Ok(Self { arch, kernels, is_finished: true, ..Self::default() })
    }

    fn into_json(self) -> Value {
        json!({
            "arch": self.arch,
            "kernels": table::as_json(self.kernels, "name"),
            "hot_loops": table::as_json(self.hot_loops, "function"),
            "remarks": Value::from_iter(self.remarks.iter().map(remark_as_json)),
        })
    }

    fn into_text(self) -> String {
        let mut text = kernel_table(&self.kernels);
        if !self.hot_loops.is_empty() {
            text += "\n";
            text += &table::as_text(&self.hot_loops, "hot loop in");
        }
        text.extend(self.remarks.iter().map(|remark| format!("\nremark: {remark}\n")));
        text
    }
}

/// For `opt -passes=kernel-info`, whose module is not lowered.
pub fn estimated_table(session: &Session) -> Result<String, Error> {
    let module = &session.module;
    let entries = warpsmith_nvptx::estimate(module).map_err(|cause| session.explain(&cause))?;
    let rows = entries.iter().map(|entry| row(&nvptx::kernel(entry), nvptx::cells(Some(module), entry)));
    Ok(kernel_table(&Vec::from_iter(rows)))
}

fn kernel_table(rows: &[Row]) -> String {
    if rows.is_empty() { "The module has no kernel.\n".into() } else { table::as_text(rows, "kernel") }
}

fn row(kernel: &Kernel, more_cells: Vec<Cell>) -> Row {
    let param = |param: &Param| json!({ "offset": param.offset, "size": param.size, "align": param.align });
    let bounds = kernel.launch_bounds;
    let mut cells = vec![
        ("params", "", kernel.params.iter().map(param).collect()),
        ("param_bytes", "params", kernel.param_bytes.into()),
        ("shared_bytes", "shared", kernel.shared_bytes.into()),
        ("frame_bytes", "", kernel.frame_bytes.into()),
        ("stack_bytes", "stack", kernel.stack_bytes.into()),
        ("dynamic_stack", "dynamic", u32::from(kernel.has_dynamic_stack).into()),
        ("max_threads", if kernel.registers.is_some() { "threads" } else { "" }, bounds.max_threads.into()),
        ("block", "", json!(bounds.block)),
        ("cluster", "", json!(bounds.cluster)),
    ];
    if let Some(registers) = kernel.registers {
        cells.extend([
            ("wave_size", "wave", registers.wave_size.into()),
            ("scalar_registers", "sgprs", registers.sgprs.into()),
            ("vector_registers", "vgprs", registers.vgprs.into()),
            ("accumulation_registers", "agprs", registers.agprs.into()),
            ("scalar_spills", "sgpr spills", registers.sgpr_spills.into()),
            ("vector_spills", "vgpr spills", registers.vgpr_spills.into()),
            ("occupancy", "occupancy", Some(registers.occupancy).filter(|&waves| waves > 0).into()),
        ]);
    }
    cells.extend(more_cells);
    Row { name: kernel.name.clone(), cells }
}

fn remark_as_json(remark: &Remark) -> Value {
    let place = remark.place.as_ref();
    json!({
        "topic": remark.topic,
        "function": remark.function,
        "message": remark.message,
        "reason": remark.reason,
        "file": place.map(|place| &place.file),
        "line": place.map(|place| place.line),
        "column": place.map(|place| place.column),
    })
}
