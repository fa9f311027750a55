//! Compares buffers with what a launch expects, or with those of another run.

use super::{Arg, Buffer, Launch, Outcome};

/// Two elements agree if `|got - expected| <= atol + rtol * |expected|`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    pub rtol: f64,
    pub atol: f64,
}

/// The first difference between two sets of buffers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Mismatch {
    /// `index` counts elements in row-major order.
    #[error("argument {arg}: element {index} is {got}, not {expected} ({count} of {total} differ)")]
    Element { arg: usize, index: usize, got: String, expected: String, count: usize, total: usize },
    #[error("argument {arg} is {got}, not {expected}")]
    Layout { arg: usize, got: String, expected: String },
}

impl Launch {
    /// Compares each buffer that has an `expect` with it.
    pub fn check(&self, outcome: &Outcome) -> Result<(), Mismatch> {
        self.args.iter().enumerate().try_for_each(|(index, arg)| match arg {
            Arg::Buffer { expect: Some(expected), tolerance, .. } => compare(index, outcome, expected, *tolerance),
            _ => Ok(()),
        })
    }

    /// Compares every buffer of two runs of this launch, within each argument's tolerance.
    pub fn compare(&self, outcome: &Outcome, reference: &Outcome) -> Result<(), Mismatch> {
        reference.buffers.iter().try_for_each(|(&index, expected)| {
            let tolerance = match self.args.get(index) {
                Some(Arg::Buffer { tolerance, .. }) => *tolerance,
                _ => None,
            };
            compare(index, outcome, expected, tolerance)
        })
    }
}

fn compare(arg: usize, outcome: &Outcome, expected: &Buffer, tolerance: Option<Tolerance>) -> Result<(), Mismatch> {
    let got = match outcome.buffers.get(&arg) {
        Some(got) if got.same_layout(expected) => got,
        other => {
            let got = other.map_or("missing".into(), Buffer::layout);
            return Err(Mismatch::Layout { arg, got, expected: expected.layout() });
        }
    };
    let element = expected.element();
    let agree = |got: u64, expected: u64| {
        let x = element.number(got);
        let y = element.number(expected);
        let close = |Tolerance { rtol, atol }| {
            let allowed = atol + rtol * y.abs();
            // A `double` cannot tell large integers apart.
            match element.integer(got).zip(element.integer(expected)) {
                Some((got, expected)) => got.abs_diff(expected) <= allowed as u128,
                None => y.is_finite() && (x - y).abs() <= allowed,
            }
        };
        got == expected || (x.is_nan() && y.is_nan()) || tolerance.is_some_and(close)
    };
    let mut differing = got.bits().zip(expected.bits()).enumerate().filter(|&(_, (x, y))| !agree(x, y));
    let Some((index, (x, y))) = differing.next() else { return Ok(()) };
    let count = 1 + differing.count();
    let total = got.bytes().len() / element.size();
    Err(Mismatch::Element { arg, index, got: element.show(x), expected: element.show(y), count, total })
}
