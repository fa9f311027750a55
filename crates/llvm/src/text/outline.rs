//! A glance at how each line begins, before the text is parsed.
//!
//! It finds the target, which must be known first but may be written last. It also lists the symbols in the order of
//! their definitions, with the size of each; that only sets their order and saves reallocation, so it may be wrong.

use std::borrow::Cow;

use memchr::{memchr, memchr2_iter};

use super::cursor::Cursor;

#[derive(Default)]
pub struct Outline<'a> {
    pub triple: Cow<'a, str>,
    pub layout: Cow<'a, str>,
    /// The offset of the last line that gives either.
    pub last_target_line: usize,
    pub symbols: Vec<Heading<'a>>,
}

pub struct Heading<'a> {
    /// At the `@`, and limited to its line.
    pub name: Cursor<'a>,
    /// The lines of a function's body.
    pub lines: u32,
}

impl<'a> Outline<'a> {
    pub fn of(text: Cursor<'a>) -> Self {
        let mut outline = Self::default();
        let bytes = text.rest();
        let mut start = 0;
        let mut lines = 0;
        for end in memchr2_iter(b'\n', b'\r', bytes).chain([bytes.len()]) {
            let line = bytes[start..end].trim_ascii_start();
            let line_end = text.offset() + end;
            let cursor = |column: usize| text.until(line_end).from(line_end - line.len() + column);
            start = end + 1;
            lines += 1;
            match line {
                [b'@', ..] | [b'd', b'e', b'f' | b'c', ..] => {
                    outline.symbols.extend(memchr(b'@', line).map(|column| Heading { name: cursor(column), lines: 0 }));
                    lines = 0;
                }
                [b'}', ..] if let Some(heading) = outline.symbols.last_mut() => heading.lines = lines,
                [b't', b'a', b'r', ..] => _ = outline.target(cursor(0)),
                _ => {}
            }
        }
        outline
    }

    fn target(&mut self, mut line: Cursor<'a>) -> Option<()> {
        let offset = line.offset();
        line.expect_word("target").ok()?;
        let slot = match line.word() {
            b"triple" => &mut self.triple,
            b"datalayout" => &mut self.layout,
            _ => return None,
        };
        line.expect(b'=').ok()?;
        *slot = line.text().ok()?;
        self.last_target_line = offset;
        Some(())
    }
}
