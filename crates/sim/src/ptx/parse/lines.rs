//! The directives that tie instructions to lines of source.

use super::Parser;
use super::lexer::Token;
use crate::ptx::Parsed;
use crate::ptx::source::Position;

impl Parser<'_> {
    pub(super) fn file(&mut self) -> Parsed<()> {
        let number = self.lexer.plain_integer()?;
        // DWARF 5's form has the folder in a string of its own.
        let parts = Vec::from_iter(std::iter::from_fn(|| self.lexer.take_string()));
        let absolute = parts.iter().rposition(|part| part.starts_with('/')).unwrap_or(0);
        let path = parts[absolute..].join("/").replace("\\\\", "\\");
        self.builder.program.source_map.files.insert((self.modules, number), path);
        self.lexer.skip_line();
        Ok(())
    }

    pub(super) fn loc(&mut self) -> Parsed<()> {
        let line = self.lexer.line;
        let position = self.position()?;
        let mut inlined_at = None;
        while self.lexer.next_line == line && self.lexer.peek() != Token::End {
            if self.lexer.take() == Token::Name("inlined_at") {
                inlined_at = Some(self.position()?);
            }
        }
        self.source = Some(self.builder.program.source_map.add(position, inlined_at));
        Ok(())
    }

    fn position(&mut self) -> Parsed<Position> {
        let file = (self.modules, self.lexer.plain_integer()?);
        let line = self.lexer.plain_integer()?;
        let has_column = matches!(self.lexer.peek(), Token::Number(_));
        Ok(Position { file, line, column: if has_column { self.lexer.plain_integer()? } else { 0 } })
    }
}
