//! The text of each function after each pass that changed it.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput};
use rustc_hash::FxHashMap;

/// What one pass did to one function.
pub struct Step {
    pub pass: &'static str,
    /// Each stretch of lines that went, by their numbers before the pass, and the lines that came instead.
    pub edits: Vec<(Range<u32>, Vec<String>)>,
}

/// Only differences are kept, so the size follows the work that passes did.
pub struct Timeline {
    pub function: String,
    /// The first adds the whole text.
    pub steps: Vec<Step>,
    latest: String,
}

#[derive(Default)]
pub struct History {
    pub timelines: Vec<Timeline>,
    places: FxHashMap<String, usize>,
}

impl History {
    pub(super) fn note(&mut self, pass: &'static str, function: String, text: String) {
        let place = *self.places.entry(function).or_insert_with_key(|function| {
            self.timelines.push(Timeline { function: function.clone(), steps: Vec::new(), latest: String::new() });
            self.timelines.len() - 1
        });
        let timeline = &mut self.timelines[place];
        if text == timeline.latest {
            return;
        }
        let input = InternedInput::new(&*timeline.latest, &*text);
        let lines = Vec::from_iter(text.lines());
        let added = |range: Range<u32>| range.map(|line| lines[line as usize].to_owned()).collect();
        let edits =
            Diff::compute(Algorithm::Myers, &input).hunks().map(|hunk| (hunk.before, added(hunk.after))).collect();
        timeline.steps.push(Step { pass, edits });
        timeline.latest = text;
    }
}
