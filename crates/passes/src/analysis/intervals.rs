//! The least and greatest that an integer of up to 64 bits can be, read as unsigned and read as signed.

use warpsmith_ir::{BinaryOp, Flags, IntPredicate};

use super::Known;

/// Both ends are included. If they cross, the value is poison or the code does not run.
pub type Bounds = (i128, i128);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Interval {
    pub unsigned: Bounds,
    pub signed: Bounds,
    width: u32,
}

fn intersection(a: Bounds, b: Bounds) -> Bounds {
    (a.0.max(b.0), a.1.min(b.1))
}

/// Half the number of integers of a width.
fn half_range(width: u32) -> i128 {
    (1u64 << (width - 1)).into()
}

/// The bounds of the exact result of an addition, subtraction or multiplication.
fn exact(op: BinaryOp, a: Bounds, b: Bounds) -> Bounds {
    match op {
        BinaryOp::Add => (a.0 + b.0, a.1 + b.1),
        BinaryOp::Sub => (a.0 - b.1, a.1 - b.0),
        _ => {
            let corners = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(x, y)| x.saturating_mul(y));
            (corners.into_iter().fold(i128::MAX, i128::min), corners.into_iter().fold(i128::MIN, i128::max))
        }
    }
}

impl Interval {
    pub fn full(width: u32) -> Self {
        let half = half_range(width);
        Self { unsigned: (0, 2 * half - 1), signed: (-half, half - 1), width }
    }

    pub fn of_known(known: Known, width: u32) -> Self {
        Self::full(width).within(false, (known.ones.into(), known.max.into()))
    }

    pub fn bounds(self, signed: bool) -> Bounds {
        if signed { self.signed } else { self.unsigned }
    }

    /// Narrows one reading, and the other where they correspond.
    pub fn within(mut self, signed: bool, bounds: Bounds) -> Self {
        let half = half_range(self.width);
        let modulus = 2 * half;
        let narrowed = intersection(self.bounds(signed), bounds);
        if narrowed.0 > narrowed.1 {
            return self;
        }
        let other = match narrowed {
            (least, most) if least >= 0 && most < half => narrowed,
            (least, most) if most < 0 => (least + modulus, most + modulus),
            (least, most) if least >= half => (least - modulus, most - modulus),
            _ => self.bounds(!signed),
        };
        let other = Some(intersection(self.bounds(!signed), other))
            .filter(|&(least, greatest)| least <= greatest)
            .unwrap_or(other);
        (self.signed, self.unsigned) = if signed { (narrowed, other) } else { (other, narrowed) };
        self
    }

    pub fn and(self, other: Self) -> Self {
        self.within(false, other.unsigned).within(true, other.signed)
    }

    pub fn or(self, other: Self) -> Self {
        let hull = |a: Bounds, b: Bounds| (a.0.min(b.0), a.1.max(b.1));
        Self { unsigned: hull(self.unsigned, other.unsigned), signed: hull(self.signed, other.signed), ..self }
    }

    pub fn is_non_negative(self) -> bool {
        self.signed.0 >= 0
    }

    /// Whether a truncation to this width loses nothing.
    pub fn fits(self, signed: bool, width: u32) -> bool {
        intersection(self.bounds(signed), Self::full(width).bounds(signed)) == self.bounds(signed)
    }

    /// What is left if the value stands in this relation to one within `other`.
    pub fn given(self, pred: IntPredicate, other: Self) -> Self {
        let signed = pred.is_signed();
        let (least, most) = other.bounds(signed);
        match pred.unsigned() {
            IntPredicate::Eq => self.and(other),
            IntPredicate::Ne => [false, true].into_iter().fold(self, |this, signed| {
                let bounds = this.bounds(signed);
                let excluded = other.bounds(signed);
                let is_excluded = |end: i128| i128::from(excluded == (end, end));
                this.within(signed, (bounds.0 + is_excluded(bounds.0), bounds.1 - is_excluded(bounds.1)))
            }),
            IntPredicate::Ult => self.within(signed, (i128::MIN, most - 1)),
            IntPredicate::Ule => self.within(signed, (i128::MIN, most)),
            IntPredicate::Ugt => self.within(signed, (least + 1, i128::MAX)),
            _ => self.within(signed, (least, i128::MAX)),
        }
    }

    /// The outcome of a comparison, if it is the same for all values of both.
    pub fn compare(self, pred: IntPredicate, other: Self) -> Option<bool> {
        let a = self.bounds(pred.is_signed());
        let b = other.bounds(pred.is_signed());
        let extremes = [a.0.cmp(&b.1), a.1.cmp(&b.0)];
        if pred.is_equality() && (self.signed.1 < other.signed.0 || other.signed.1 < self.signed.0) {
            return Some(pred == IntPredicate::Ne);
        }
        let settled = if pred.is_equality() {
            extremes[0] == extremes[1]
        } else {
            pred.holds(extremes[0]) == pred.holds(extremes[1])
        };
        settled.then(|| pred.holds(extremes[0]))
    }

    /// Whether an addition, subtraction or multiplication stays within the type.
    pub fn cannot_wrap(self, op: BinaryOp, other: Self, signed: bool) -> bool {
        let result = exact(op, self.bounds(signed), other.bounds(signed));
        intersection(result, Self::full(self.width).bounds(signed)) == result
    }

    /// The result of an addition, subtraction or multiplication with these wrap flags.
    pub fn apply(self, op: BinaryOp, other: Self, flags: Flags) -> Self {
        let full = Self::full(self.width);
        let mut result = full;
        for (signed, flag) in [(false, Flags::NUW), (true, Flags::NSW)] {
            let bounds = exact(op, self.bounds(signed), other.bounds(signed));
            if flags.contains(flag) || intersection(bounds, full.bounds(signed)) == bounds {
                result = result.within(signed, bounds);
            }
        }
        result
    }
}
