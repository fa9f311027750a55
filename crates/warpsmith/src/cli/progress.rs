//! A line on standard error that shows long work going on. Where that is not a terminal, nothing is written.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// With the number of steps, if that is known. The line is cleared when the result is dropped.
pub fn start(doing: String, steps: Option<usize>) -> ProgressBar {
    let bar = steps.map_or_else(ProgressBar::no_length, |steps| ProgressBar::new(steps as u64));
    if bar.is_hidden() {
        return bar;
    }
    let template =
        if steps.is_some() { "{bar:24} {pos}/{len} {elapsed} {wide_msg}" } else { "{spinner} {elapsed} {wide_msg}" };
    let style = ProgressStyle::with_template(template).expect("both templates are valid");
    let bar = bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}
