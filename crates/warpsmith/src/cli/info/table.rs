//! Rows of named facts, as JSON or as a table.

use serde_json::Value;

use crate::backend::Cell;

pub struct Row {
    pub name: String,
    /// One with no heading is only in JSON.
    pub cells: Vec<Cell>,
}

pub fn as_json(rows: Vec<Row>, name_key: &'static str) -> Value {
    let as_object = |Row { name, cells }| {
        let entries = cells.into_iter().map(|(key, _, value): Cell| (key, value));
        Value::from_iter(entries.chain([(name_key, name.into())]))
    };
    rows.into_iter().map(as_object).collect()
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

/// Names can be very long, so they come last.
pub fn as_text(rows: &[Row], name_heading: &str) -> String {
    let Some(first) = rows.first() else { return String::new() };
    let shown = |row: &Row, text_of: fn(&Cell) -> String| -> Vec<String> {
        row.cells.iter().filter(|(_, heading, _)| !heading.is_empty()).map(text_of).collect()
    };
    let mut lines = vec![(shown(first, |(_, heading, _)| (*heading).into()), name_heading.to_owned())];
    for row in rows {
        lines.push((shown(row, |(.., value)| spell(value)), row.name.escape_debug().to_string()));
    }
    let width = |column: usize| lines.iter().map(|(texts, _)| texts[column].len()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..lines[0].0.len()).map(width));
    let mut table = String::new();
    for (texts, name) in &lines {
        table.extend(texts.iter().zip(&widths).map(|(text, &width)| format!("{text:>width$}  ")));
        table.extend([name, "\n"]);
    }
    table
}
