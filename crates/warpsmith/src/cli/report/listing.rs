//! The final code as the rows of a table, each beside the source line that its `.loc` names.

use std::fmt::Write;

use html_escape::encode_text;

use super::sources::Source;

const NOT_QUOTED: &str =
    "<tr><td colspan=2>Some sources are not quoted. Give their folder with <code>--sources</code>.";

/// The file's number and the line.
fn directive(line: &str) -> Option<(usize, usize)> {
    let mut numbers = line.strip_prefix("\t.loc ")?.split(' ').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

pub fn beside_source(code: &str, files: &[Source]) -> String {
    let mut rows = String::new();
    let mut place = None;
    let mut shown = None;
    for line in code.lines() {
        if let Some(next) = directive(line) {
            place = Some(next);
            continue;
        }
        // What follows a function belongs to none of its lines.
        place = place.filter(|_| !line.is_empty());
        if shown.replace(place) != Some(place) {
            rows += if rows.is_empty() { "<tr><td>" } else { "</pre><tr><td>" };
            if let Some((Source { name, lines }, number)) =
                place.and_then(|(file, line)| Some((files.get(file.checked_sub(1)?)?, line)))
            {
                let text =
                    number.checked_sub(1).and_then(|index| lines.as_ref()?.get(index)).map_or("", String::as_str);
                _ = write!(rows, "<span class=place>{}:{number}</span> {}", encode_text(name), encode_text(text));
            }
            rows += "<td><pre>";
        }
        _ = writeln!(rows, "{}", encode_text(line));
    }
    rows += if shown.is_some() { "</pre>" } else { "<tr><td><td>The compile stopped before any code was generated." };
    if files.iter().any(|file| file.lines.is_none()) {
        rows.insert_str(0, NOT_QUOTED);
    }
    rows
}
