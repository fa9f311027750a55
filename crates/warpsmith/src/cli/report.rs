//! `--report`: one self-contained page about a compile.
//!
//! The graphs, the code and the times are plain markup. The IR is stored as each pass's edits, which the page replays.

mod graph;
mod listing;
mod sources;

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use html_escape::encode_text;
use serde_json::{Value, json};
use warpsmith_ir::SourceMap;
use warpsmith_passes::{History, Step};

use crate::Error;
use crate::backend::{Backend, with_backend};
use crate::session::Session;

const PAGE: &str = include_str!("report/page.html");

/// For a session that has compiled its module, and kept a history. Any source under `folders` may be quoted.
pub fn page(session: &Session, title: &str, folders: &[PathBuf]) -> Result<String, Error> {
    let (arch, code) = with_backend!(session.family()?, B => {
        let target: B = session.target()?;
        (target.arch(), if session.is_lowered { session.listing(&target)?.code } else { Vec::new() })
    });
    let module = &session.module;
    let graphs = module.functions().enumerate().map(|(index, function)| {
        let name = module.display(function.symbol);
        let open = if index == 0 { " open" } else { "" };
        format!("<details{open}><summary>{}</summary>{}</details>\n", encode_text(&name), graph::draw(function))
    });
    let parts = [
        ("title", encode_text(&format!("{title} for {arch}")).into_owned()),
        ("graphs", graphs.collect()),
        (
            "code",
            listing::beside_source(&String::from_utf8_lossy(&code), &sources::read(&SourceMap::new(module), folders)?),
        ),
        ("times", times(session.driver.times())),
        // Inside a script element only `<` can end the data.
        ("history", history(&session.driver.history).to_string().replace('<', "\\u003c")),
    ];
    // The template alone is searched for names, so that nothing filled in is taken for one.
    let fill = |piece: &'static str| {
        parts.iter().find(|&&(placeholder, _)| placeholder == piece).map_or(piece, |(_, text)| text.as_str())
    };
    Ok(PAGE.split("@@").map(fill).collect())
}

fn history(history: &History) -> Value {
    let step = |Step { pass, edits }: &Step| json!({ "pass": pass, "edits": Value::from_iter(edits.iter().map(|(gone, came)| json!([gone.start, gone.end, came]))) });
    history
        .timelines
        .iter()
        .map(
            |timeline| json!({ "name": timeline.function, "steps": Value::from_iter(timeline.steps.iter().map(step)) }),
        )
        .collect()
}

fn times(times: &[(&str, Duration)]) -> String {
    let mut sorted = times.to_vec();
    let total = times.iter().map(|&(_, time)| time).sum();
    sorted.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
    let mut rows = String::new();
    for (name, time) in sorted.into_iter().chain([("total", total)]) {
        let micros = time.as_secs_f64() * 1e6;
        let share = 100.0 * time.div_duration_f64(total);
        _ = writeln!(
            rows,
            "<tr><td>{name}<td>{micros:.1}<td>{share:.1}%<td><div class=bar style='width:{share:.1}%'></div>"
        );
    }
    rows
}
