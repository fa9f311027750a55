//! The final code as the rows of a table, each beside the source line that its `.loc` names.

use std::fmt::Write;
use std::path::Path;

use html_escape::encode_text;
use warpsmith_ir::SourceMap;

/// A larger file is not source code.
const MOST_SOURCE_BYTES: u64 = 16 << 20;

/// Nothing, if the file is not on this machine.
fn lines_of(path: &Path) -> Vec<String> {
    let is_source = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MOST_SOURCE_BYTES);
    let bytes = is_source.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().map(|line| line.trim().into()).collect()
}

/// The file's number and the line.
fn directive(line: &str) -> Option<(usize, usize)> {
    let mut numbers = line.strip_prefix("\t.loc ")?.split(' ').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

pub fn beside_source(code: &str, sources: &SourceMap) -> String {
    let files = Vec::from_iter(sources.paths().iter().map(|path| (Path::new(path), lines_of(path.as_ref()))));
    let (mut rows, mut place, mut shown) = (String::new(), None, None);
    for line in code.lines() {
        if let Some(next) = directive(line) {
            place = Some(next);
            continue;
        }
        // What follows a function belongs to none of its lines.
        place = place.filter(|_| !line.is_empty());
        if shown.replace(place) != Some(place) {
            rows += if rows.is_empty() { "<tr><td>" } else { "</pre><tr><td>" };
            if let Some(((path, lines), number)) =
                place.and_then(|(file, line)| Some((files.get(file.checked_sub(1)?)?, line)))
            {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let text = number.checked_sub(1).and_then(|index| lines.get(index)).map_or("", String::as_str);
                _ = write!(rows, "<span class=place>{}:{number}</span> {}", encode_text(&name), encode_text(text));
            }
            rows += "<td><pre>";
        }
        _ = writeln!(rows, "{}", encode_text(line));
    }
    rows + if shown.is_some() { "</pre>" } else { "<tr><td><td>The compile stopped before any code was generated." }
}
