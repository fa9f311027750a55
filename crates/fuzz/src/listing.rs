//! A module as lines of text, with the ways in which it can be cut down.
//!
//! Only the generator knows which edits keep a kernel free of undefined behaviour, so it records them as it writes.
//! Names are unique in the whole module, which lets both renaming and the removal of dead lines work on text alone.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

/// The name from which everything live is reached.
pub const KERNEL: &str = "@k";

pub struct Line {
    /// Lines print by section, and within one in the order that they were added.
    pub section: usize,
    /// The line is needed as long as a needed line mentions this name.
    pub owner: String,
    pub text: String,
}

/// An edit that leaves a valid kernel, whichever others are made with it.
pub struct Cut {
    /// It deletes those of these lines that are in this section.
    pub lines: Range<usize>,
    pub section: usize,
    /// Names, and what stands for them afterwards.
    pub renames: Vec<(String, String)>,
}

impl Cut {
    pub fn renaming(old: &str, new: &str) -> Self {
        Cut { lines: 0..0, section: 0, renames: vec![(old.into(), new.into())] }
    }
}

#[derive(Default)]
pub struct Listing {
    pub lines: Vec<Line>,
    /// A cut comes after those that lie inside it.
    pub cuts: Vec<Cut>,
}

impl Listing {
    pub fn whole(&self) -> String {
        print(self.lines.iter().map(|line| (line.section, line.text.as_str())))
    }

    /// The text after some of the cuts, without the lines that nothing needs any more.
    pub fn cut(&self, is_made: &[bool]) -> String {
        let mut is_deleted = vec![false; self.lines.len()];
        let mut renames = FxHashMap::default();
        for (cut, _) in self.cuts.iter().zip(is_made).filter(|(_, is_made)| **is_made) {
            for index in cut.lines.clone() {
                is_deleted[index] |= self.lines[index].section == cut.section;
            }
            renames.extend(cut.renames.iter().map(|(old, new)| (old.as_str(), new.as_str())));
        }
        let mut owned = FxHashMap::<&str, Vec<usize>>::default();
        for (index, line) in self.lines.iter().enumerate().filter(|&(index, _)| !is_deleted[index]) {
            owned.entry(&line.owner).or_default().push(index);
        }

        let mut texts = vec![None; self.lines.len()];
        let mut pending = vec![KERNEL];
        let mut seen = FxHashSet::from_iter([KERNEL]);
        while let Some(name) = pending.pop() {
            for &index in owned.get(name).into_iter().flatten() {
                let (defined, rest) = split_definition(&self.lines[index].text);
                let mut text = defined.to_owned();
                for mut token in tokens(rest) {
                    while let Some(new) = renames.get(token) {
                        token = new;
                    }
                    pending.extend(Some(token).filter(|token| token.starts_with(['%', '@']) && seen.insert(token)));
                    text.push_str(token);
                }
                texts[index] = Some(text);
            }
        }
        print(self.lines.iter().zip(&texts).filter_map(|(line, text)| Some((line.section, text.as_deref()?))))
    }
}

/// Splits off the name that an instruction defines, which stays even if its users no longer want it.
fn split_definition(line: &str) -> (&str, &str) {
    line.split_at(line.find(" = ").filter(|_| line.starts_with("  %")).unwrap_or(0))
}

/// Names, and the text between them.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_name = text.starts_with(['%', '@']);
        let ends = |next: char| {
            if is_name { !next.is_alphanumeric() && next != '.' && next != '_' } else { "%@".contains(next) }
        };
        let token;
        (token, text) = text.split_at(text.get(1..)?.find(ends).map_or(text.len(), |end| end + 1));
        Some(token)
    })
}

fn print<'a>(lines: impl Iterator<Item = (usize, &'a str)>) -> String {
    let mut lines = Vec::from_iter(lines);
    lines.sort_by_key(|&(place, _)| place);
    lines.iter().flat_map(|&(_, line)| [line, "\n"]).collect()
}
