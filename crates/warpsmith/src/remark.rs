//! A remark on what is slow, with its place in the user's source spelled out.

use std::fmt;

use warpsmith_ir::{Module, SourceMap};
use warpsmith_passes::remarks;

use crate::error::describe_place;

/// Something slow that the compiler could not mend. It displays as `warpsmith info` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remark {
    /// `local-memory`, `generic-access`, `fence` or `spills`. More may come.
    pub topic: &'static str,
    pub function: String,
    pub message: String,
    /// Why it is so, and what would help.
    pub reason: String,
    /// Known if the module has debug information.
    pub place: Option<Place>,
    text: String,
}

/// A place in the user's source. Lines and columns count from 1, and are 0 if they are not known.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl Remark {
    pub(crate) fn spell_all(module: &Module, found: Vec<remarks::Remark>) -> Vec<Self> {
        let sources = SourceMap::new(module);
        found.into_iter().map(|remark| Self::spell(module, &sources, remark)).collect()
    }

    fn spell(module: &Module, sources: &SourceMap, remark: remarks::Remark) -> Self {
        let remarks::Remark { topic, function, place, fact, reason } = remark;
        let text = format!("in {}, {fact}{}\n  = {reason}", module.display(function), describe_place(sources, place));
        let place = place.and_then(|place| sources.line(place)).map(|source| Place {
            file: sources.paths()[source.file as usize - 1].to_string(),
            line: source.line,
            column: source.column,
        });
        let function = module.symbols[function].name.to_string();
        Self { topic: topic.name(), function, message: fact, reason, place, text }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
