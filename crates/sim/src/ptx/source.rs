//! Where an instruction is: in the PTX, and by `.loc` in the source that it was compiled from.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::program::Program;
use crate::runtime::source_line;

/// Deeper chains of inlined calls are cut short.
const MAX_FRAMES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Position {
    /// The module, counted within the text, and its number for the file.
    pub file: (u32, u64),
    pub line: u64,
    pub column: u64,
}

#[derive(Default)]
pub(super) struct SourceMap {
    pub files: BTreeMap<(u32, u64), String>,
    /// Each `.loc`, with the one for the call that it was inlined at.
    entries: Vec<(Position, Option<u32>)>,
    latest: FxHashMap<Position, u32>,
}

impl SourceMap {
    /// Returns the number of the new entry.
    pub fn add(&mut self, position: Position, inlined_at: Option<Position>) -> u32 {
        let caller = inlined_at.map(|call| self.latest.get(&call).copied().unwrap_or_else(|| self.add(call, None)));
        let index = self.entries.len() as u32;
        self.entries.push((position, caller));
        self.latest.insert(position, index);
        index
    }

    /// A line of text for the entry and for each call around it, innermost first.
    fn describe(&self, entry: Option<u32>) -> String {
        let chain = std::iter::successors(entry, |&entry| self.entries[entry as usize].1).take(MAX_FRAMES);
        let lines = chain.filter_map(|entry| {
            let Position { file, line, column } = self.entries[entry as usize].0;
            let file = self.files.get(&file).filter(|_| line != 0)?;
            Some(source_line(file, line, column))
        });
        lines.collect()
    }
}

impl Program {
    /// Puts a [site](super::program::Instruction::site) into words.
    pub(super) fn describe(&self, site: u32) -> String {
        let mut instructions = self
            .functions
            .iter()
            .flat_map(|function| function.code.iter().map(move |instruction| (function, instruction)));
        let Some((function, instruction)) = instructions.find(|(_, instruction)| instruction.site() == site) else {
            return "an unknown instruction".into();
        };
        let text = Vec::from_iter(self.source[instruction.text.clone()].split_whitespace()).join(" ");
        let source = self.source_map.describe(instruction.source);
        format!("line {} in {}: {}{source}", instruction.line, function.name, abridge(&text))
    }
}

/// Leaves out the middle of a long list of registers.
fn abridge(text: &str) -> String {
    const LONGEST_LIST: usize = 8;
    let shorten = |part: &str| {
        let Some((before, list)) = part.split_once('{') else { return part.to_owned() };
        match Vec::from_iter(list.split(','))[..] {
            ref all @ [first, .., last] if all.len() > LONGEST_LIST => format!("{before}{{{first}, ...,{last}"),
            _ => part.to_owned(),
        }
    };
    text.split_inclusive('}').map(shorten).collect()
}
