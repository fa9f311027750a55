//! `warpsmith info`: what each kernel needs and does, and remarks on what is slow, as text or as JSON.

mod amdgcn;
pub mod nvptx;

use clap::Args;
use serde_json::{Value, json};
use warpsmith_ir::{Module, SourceMap};
use warpsmith_passes::remarks::{self, Remark};
use warpsmith_r600::R600;

use super::compile::Source;
use super::files;
use crate::Error;
use crate::backend::{Backend, with_backend};
use crate::error::describe_place;
use crate::session::{Linking, Session};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Write JSON instead of a table
    #[arg(long)]
    json: bool,
}

/// One fact about a kernel or a loop: its key in JSON, its heading in the table, and its value.
type Cell = (&'static str, &'static str, Value);

pub struct Row {
    name: String,
    cells: Vec<Cell>,
}

/// What a target says of a lowered module.
#[derive(Default)]
struct Description {
    kernels: Vec<Row>,
    /// Each is named after its function.
    hot_loops: Vec<Row>,
    /// Those that only the target can make.
    remarks: Vec<Remark>,
}

trait Described: Backend {
    fn describe(&self, session: &Session) -> Result<Description, Error>;
}

impl Described for R600 {
    fn describe(&self, session: &Session) -> Result<Description, Error> {
        let row = |kernel: crate::Kernel| Row {
            name: kernel.name,
            cells: vec![
                ("param_bytes", "params", kernel.param_bytes.into()),
                ("stack_bytes", "stack", kernel.frame_bytes.into()),
            ],
        };
        let kernels = session.listing(self)?.kernels.into_iter().map(row).collect();
        Ok(Description { kernels, ..Description::default() })
    }
}

impl Arguments {
    pub fn run(self) -> Result<(), Error> {
        let (options, program) = (self.source.options()?.with_precise_defaults(), self.source.read()?);
        let mut session = Session::link(&program.inputs(), &options, Linking::ForTarget)?;
        let text = with_backend!(session.family()?, B => self.report::<B>(&mut session)?);
        files::print(text)
    }

    fn report<B: Described>(&self, session: &mut Session) -> Result<String, Error> {
        let target: B = session.target()?;
        session.run(&target, &session.pipeline())?;
        session.require_libdevice()?;
        let (module, sources) = (&session.module, SourceMap::new(&session.module));
        let Description { kernels, hot_loops, remarks: own_remarks } = target.describe(session)?;
        let remarks = remarks::of_module(module, &target).into_iter().chain(own_remarks);
        if self.json {
            let report = json!({
                "arch": target.arch(),
                "kernels": rows_as_json(kernels, "name"),
                "hot_loops": rows_as_json(hot_loops, "function"),
                "remarks": Value::from_iter(remarks.map(|remark| as_json(&remark, module, &sources))),
            });
            return Ok(format!("{report:#}\n"));
        }
        let spell = |Remark { function, place, fact, reason, .. }| {
            let place = describe_place(&sources, place);
            format!("\nremark: in {}, {fact}{place}\n  = {reason}\n", module.display(function))
        };
        let mut text = kernel_table(&kernels);
        if !hot_loops.is_empty() {
            text += "\n";
            text += &table(&hot_loops, "hot loop in");
        }
        text.extend(remarks.map(spell));
        Ok(text)
    }
}

fn rows_as_json(rows: Vec<Row>, name_key: &'static str) -> Value {
    let as_object = |Row { name, cells }| {
        let entries = cells.into_iter().map(|(key, _, value): Cell| (key, value));
        Value::from_iter(entries.chain([(name_key, name.into())]))
    };
    rows.into_iter().map(as_object).collect()
}

fn as_json(remark: &Remark, module: &Module, sources: &SourceMap) -> Value {
    let place = remark.place.and_then(|place| sources.line(place));
    json!({
        "topic": remark.topic.name(),
        "function": &*module.symbols[remark.function].name,
        "message": remark.fact,
        "reason": remark.reason,
        "file": place.map(|place| &sources.paths()[place.file as usize - 1]),
        "line": place.map(|place| place.line),
        "column": place.map(|place| place.column),
    })
}

/// A number, or launch bounds such as `maxntid 256x1, minctasm 2`.
fn spell(value: &Value) -> String {
    match value {
        Value::Object(entries) if entries.is_empty() => "-".into(),
        Value::Object(entries) => {
            Vec::from_iter(entries.iter().map(|(name, sizes)| format!("{name} {}", spell(sizes)))).join(", ")
        }
        Value::Array(sizes) => Vec::from_iter(sizes.iter().map(spell)).join("x"),
        Value::Null => "-".into(),
        number => number.to_string(),
    }
}

pub fn kernel_table(rows: &[Row]) -> String {
    if rows.is_empty() { "The module has no kernel.\n".into() } else { table(rows, "kernel") }
}

/// Names can be very long, so they come last.
fn table(rows: &[Row], name_heading: &str) -> String {
    let Some(first) = rows.first() else { return String::new() };
    let headings = (Vec::from_iter(first.cells.iter().map(|cell| cell.1.to_owned())), name_heading.to_owned());
    let spelled =
        |row: &Row| (row.cells.iter().map(|cell| spell(&cell.2)).collect(), row.name.escape_debug().to_string());
    let lines = Vec::from_iter([headings].into_iter().chain(rows.iter().map(spelled)));
    let width = |column: usize| lines.iter().map(|line| line.0[column].len()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..first.cells.len()).map(width));
    let line = |(cells, name): &(Vec<String>, String)| {
        format!(
            "{}{name}\n",
            String::from_iter(cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:>width$}  ")))
        )
    };
    lines.iter().map(line).collect()
}
