//! Integer expressions, with the operators and priorities of LLVM's assembler.

use smallvec::SmallVec;

use crate::isa::Dword;
use crate::isa::forms::constant_of;

/// Deeper brackets are refused.
const MOST_DEPTH: u32 = 64;

type Operation = fn(i64, i64) -> Option<i64>;

/// Each with its priority. One that starts another comes after it. A comparison that holds gives -1.
const OPERATORS: [(&str, u8, Operation); 19] = [
    ("||", 0, |a, b| Some((a != 0 || b != 0).into())),
    ("&&", 1, |a, b| Some((a != 0 && b != 0).into())),
    ("<<", 5, |a, b| a.checked_shl(b.try_into().ok()?)),
    (">>", 5, |a, b| Some((a as u64).checked_shr(b.try_into().ok()?)? as i64)),
    ("==", 2, |a, b| Some(-i64::from(a == b))),
    ("!=", 2, |a, b| Some(-i64::from(a != b))),
    ("<>", 2, |a, b| Some(-i64::from(a != b))),
    ("<=", 2, |a, b| Some(-i64::from(a <= b))),
    (">=", 2, |a, b| Some(-i64::from(a >= b))),
    ("<", 2, |a, b| Some(-i64::from(a < b))),
    (">", 2, |a, b| Some(-i64::from(a > b))),
    ("+", 3, |a, b| Some(a.wrapping_add(b))),
    ("-", 3, |a, b| Some(a.wrapping_sub(b))),
    ("|", 4, |a, b| Some(a | b)),
    ("^", 4, |a, b| Some(a ^ b)),
    ("&", 4, |a, b| Some(a & b)),
    ("*", 5, |a, b| Some(a.wrapping_mul(b))),
    ("/", 5, i64::checked_div),
    ("%", 5, i64::checked_rem),
];

pub fn evaluate(text: &str, placeholders: &[Group]) -> Option<i64> {
    let mut evaluator = Evaluator { rest: text, placeholders };
    evaluator.binary(0, 0).filter(|_| evaluator.rest.trim().is_empty())
}

struct Evaluator<'a> {
    rest: &'a str,
    placeholders: &'a [Group],
}

impl Evaluator<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn binary(&mut self, least_priority: u8, depth: u32) -> Option<i64> {
        let mut left = self.unary(depth)?;
        while let Some(&(token, priority, apply)) =
            OPERATORS.iter().find(|&&(operator, ..)| self.rest.trim_start().starts_with(operator))
            && priority >= least_priority
        {
            self.take(token);
            left = apply(left, self.binary(priority + 1, depth)?)?;
        }
        Some(left)
    }

    fn unary(&mut self, depth: u32) -> Option<i64> {
        let depth = Some(depth + 1).filter(|&depth| depth <= MOST_DEPTH)?;
        match ["(", "-", "+", "~", "!"].into_iter().find(|token| self.take(token)) {
            Some("(") => self.binary(0, depth).filter(|_| self.take(")")),
            Some("-") => self.unary(depth).map(i64::wrapping_neg),
            Some("+") => self.unary(depth),
            Some("~") => self.unary(depth).map(|value| !value),
            Some(_) => self.unary(depth).map(|value| (value == 0).into()),
            None => self.atom(),
        }
    }

    fn atom(&mut self) -> Option<i64> {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"${}:".contains(c)).unwrap_or(text.len());
        let (atom, rest) = text.split_at(end);
        self.rest = rest;
        number(atom).or_else(|| Some(constant_of(&placeholder(atom, self.placeholders)?)? as i64))
    }
}

pub type Group = SmallVec<[Dword; 4]>;

pub fn number(text: &str) -> Option<i64> {
    let (digits, is_negative) = text.strip_prefix('-').map_or((text, false), |rest| (rest, true));
    let magnitude = match digits.split_at_checked(2) {
        Some(("0x" | "0X", hex)) => u64::from_str_radix(hex, 16),
        Some(("0b", binary)) => u64::from_str_radix(binary, 2),
        Some((start, _)) if start.starts_with('0') => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    magnitude.ok().map(|magnitude| if is_negative { (magnitude as i64).wrapping_neg() } else { magnitude as i64 })
}

/// What `$1` or `${1:c}` stands for. The modifier `n` negates a constant.
pub fn placeholder(text: &str, all: &[Group]) -> Option<Group> {
    let name = text.strip_prefix('$')?;
    let name = name.strip_prefix('{').map_or(Some(name), |inner| inner.strip_suffix('}'))?;
    let (index, modifier) = name.split_once(':').unwrap_or((name, ""));
    let dwords = all.get(index.parse::<usize>().ok()?)?;
    match modifier {
        "" | "c" | "r" => Some(dwords.clone()),
        "n" => {
            let negated = constant_of(dwords)?.wrapping_neg();
            Some([negated as u32, (negated >> 32) as u32].into_iter().map(Dword::Constant).collect())
        }
        _ => None,
    }
}
