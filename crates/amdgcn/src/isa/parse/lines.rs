//! From the text of inline assembly to lines, and from a line to its mnemonic, operands and modifiers.

/// Those that hold anything, without their comments.
pub fn lines(text: &str) -> Vec<String> {
    let mut lines = vec![String::new()];
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        rest = if let Some(comment) = rest.strip_prefix("/*") {
            if let Some(line) = lines.last_mut() {
                line.push(' ');
            }
            comment.split_once("*/").map_or("", |(_, after)| after)
        } else if next == ';' || rest.starts_with("//") {
            &rest[rest.find('\n').unwrap_or(rest.len())..]
        } else {
            match lines.last_mut() {
                Some(line) if next != '\n' => line.push(next),
                _ => lines.push(String::new()),
            }
            &rest[next.len_utf8()..]
        };
    }
    lines
        .iter()
        .map(|line| line.trim())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(String::from)
        .collect()
}

/// Splits at the commas and spaces that are within neither brackets nor an expression.
pub fn tokens(line: &str) -> Vec<&str> {
    let (mnemonic, operands) = line.split_at(line.find(|c: char| c.is_whitespace() || c == '(').unwrap_or(line.len()));
    let mut tokens = vec![mnemonic];
    let mut depth = 0usize;
    let mut start = 0;
    for (index, c) in operands.char_indices() {
        depth = if "[({".contains(c) { depth + 1 } else { depth.saturating_sub("])}".contains(c).into()) };
        let before = &operands[start..index];
        let after = &operands[index + c.len_utf8()..];
        // `s_waitcnt` may join its counters with `&`.
        let separates =
            c == ',' || c == '&' && before.contains("cnt(") || c.is_whitespace() && !continues(before, after);
        if depth == 0 && separates {
            tokens.push(before.trim());
            start = index + c.len_utf8();
        }
    }
    tokens.push(operands[start..].trim());
    tokens.retain(|token| !token.is_empty());
    tokens
}

/// Whether the text on both sides of a space is one token. A bar is an operator only where it closes no absolute value.
fn continues(before: &str, after: &str) -> bool {
    let is_absolute = before.trim_start().trim_start_matches('-').starts_with('|');
    let is_operator = |c: char| "+-*/%<>=!&^:".contains(c) || c == '|' && !is_absolute;
    before.trim_end().ends_with(is_operator) || after.trim_start().starts_with(is_operator)
}
