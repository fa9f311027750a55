//! C's `printf`.

use super::{FaultKind, Memory, Space};
use crate::bits::{low_mask, read_le, sign_extend};

/// Widths and precisions are clamped to this, since the kernel chooses them.
const MAX_FIELD: usize = 4096;

/// The arguments after the format, in order.
pub trait PrintArguments {
    /// An integer or pointer, with at least so many bits.
    fn number(&mut self, bits: u32) -> Result<u64, FaultKind>;

    /// At most `limit` bytes.
    fn string(&mut self, limit: usize) -> Result<Vec<u8>, FaultKind>;

    fn float(&mut self) -> Result<f64, FaultKind> {
        self.number(64).map(f64::from_bits)
    }

    fn pointer_bits(&self) -> u32 {
        64
    }
}

/// Returns at most `room` bytes of text.
pub(super) fn format(format: &[u8], arguments: &mut dyn PrintArguments, room: usize) -> Result<Vec<u8>, FaultKind> {
    let mut rest = format;
    let mut text = Vec::new();
    while let Some(percent) = rest.iter().position(|&byte| byte == b'%') {
        text.extend_from_slice(&rest[..percent]);
        let directive = &rest[percent..];
        rest = &directive[1..];
        match Conversion::parse(&mut rest, arguments)?.render(arguments)? {
            Some(field) => text.extend(field),
            None => text.extend_from_slice(&directive[..directive.len() - rest.len()]),
        }
        text.truncate(room);
    }
    text.extend_from_slice(rest);
    text.truncate(room);
    Ok(text)
}

/// CUDA's arguments: packed in device memory, each at its natural alignment.
pub(super) struct InMemory<'a> {
    pub memory: &'a Memory,
    pub thread: usize,
    pub next: u64,
    pub used: i32,
}

impl PrintArguments for InMemory<'_> {
    fn number(&mut self, bits: u32) -> Result<u64, FaultKind> {
        let size = u64::from(bits.max(32) / 8);
        let address = self.next.wrapping_add(size - 1) & !(size - 1);
        self.next = address.wrapping_add(size);
        self.used += 1;
        self.memory.read(self.thread, Space::Generic, address, size as usize, size).map(read_le)
    }

    fn string(&mut self, limit: usize) -> Result<Vec<u8>, FaultKind> {
        match self.number(self.pointer_bits())? {
            0 => Ok(b"(null)".into()),
            address => self.memory.c_string(self.thread, address, limit).map(<[u8]>::to_vec),
        }
    }

    fn pointer_bits(&self) -> u32 {
        self.memory.width().bits()
    }
}

/// A width or precision: digits, or `*` for the next argument.
fn field(rest: &mut &[u8], arguments: &mut dyn PrintArguments) -> Result<i64, FaultKind> {
    const LIMIT: i64 = MAX_FIELD as i64;
    if let Some(after) = rest.strip_prefix(b"*") {
        *rest = after;
        return Ok(sign_extend(arguments.number(32)?, 32).clamp(-LIMIT, LIMIT));
    }
    Ok(take_while(rest, b"0123456789").iter().fold(0, |n, digit| (n * 10 + i64::from(digit - b'0')).min(LIMIT)))
}

fn take_while<'a>(rest: &mut &'a [u8], set: &[u8]) -> &'a [u8] {
    let (taken, after) = rest.split_at(rest.iter().take_while(|byte| set.contains(byte)).count());
    *rest = after;
    taken
}

/// What follows a `%`.
struct Conversion<'a> {
    flags: &'a [u8],
    /// Negative to justify left.
    width: i64,
    precision: Option<usize>,
    integer_bits: u32,
    letter: u8,
}

impl<'a> Conversion<'a> {
    fn parse(rest: &mut &'a [u8], arguments: &mut dyn PrintArguments) -> Result<Self, FaultKind> {
        let flags = take_while(rest, b"-+ #0");
        let width = field(rest, arguments)?;
        let precision = match take_while(rest, b".") {
            [] => None,
            _ => usize::try_from(field(rest, arguments)?).ok(),
        };
        let integer_bits = match take_while(rest, b"hljztL") {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            b"l" | b"z" | b"t" => arguments.pointer_bits(),
            _ => 64,
        };
        let letter = rest.split_off_first().copied().unwrap_or(0);
        Ok(Conversion { flags, width, precision, integer_bits, letter })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match () {
            _ if negative => "-",
            _ if self.has(b'+') => "+",
            _ if self.has(b' ') => " ",
            _ => "",
        }
    }

    /// `None` if the conversion is unknown.
    fn render(&self, arguments: &mut dyn PrintArguments) -> Result<Option<Vec<u8>>, FaultKind> {
        let pointer_bits = arguments.pointer_bits();
        let mut field = match self.letter {
            b'%' => vec![b'%'],
            b'c' => self.pad("", &[arguments.number(8)? as u8], false),
            b's' => self.pad("", &arguments.string(self.precision.unwrap_or(usize::MAX))?, false),
            b'p' => self.pad("0x", format!("{:x}", arguments.number(pointer_bits)?).as_bytes(), false),
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                self.integer(arguments.number(self.integer_bits)? & low_mask(self.integer_bits))
            }
            letter if b"aefgAEFG".contains(&letter) => self.float(arguments.float()?),
            _ => return Ok(None),
        };
        if self.letter.is_ascii_uppercase() {
            field.make_ascii_uppercase();
        }
        Ok(Some(field))
    }

    fn pad(&self, prefix: &str, body: &[u8], zeros_allowed: bool) -> Vec<u8> {
        let prefix = prefix.as_bytes();
        let missing = (self.width.unsigned_abs() as usize).saturating_sub(prefix.len() + body.len());
        if self.width < 0 || self.has(b'-') {
            [prefix, body, &vec![b' '; missing]].concat()
        } else if zeros_allowed && self.has(b'0') {
            [prefix, &vec![b'0'; missing], body].concat()
        } else {
            [&vec![b' '; missing], prefix, body].concat()
        }
    }

    fn integer(&self, bits: u64) -> Vec<u8> {
        let signed = sign_extend(bits, self.integer_bits);
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'u' => ("", bits.to_string()),
            b'o' => ("", format!("{bits:o}")),
            _ => (if self.has(b'#') && bits != 0 { "0x" } else { "" }, format!("{bits:x}")),
        };
        let digits = digits.trim_start_matches('0');
        let octal_zero = usize::from(self.letter == b'o' && self.has(b'#'));
        let width = self.precision.unwrap_or(1).max(digits.len() + octal_zero);
        self.pad(prefix, format!("{digits:0>width$}").as_bytes(), self.precision.is_none())
    }

    fn float(&self, value: f64) -> Vec<u8> {
        let sign = self.sign(value.is_sign_negative());
        if !value.is_finite() {
            return self.pad(sign, if value.is_nan() { b"nan" } else { b"inf" }, false);
        }
        let value = value.abs();
        let precision = self.precision.unwrap_or(6);
        let decimal_suffix = |exponent: i32| format!("e{exponent:+03}");
        let (prefix, mut digits, suffix) = match self.letter.to_ascii_lowercase() {
            b'f' => ("", format!("{value:.precision$}"), String::new()),
            b'e' => {
                let (digits, exponent) = scientific(value, precision);
                ("", digits, decimal_suffix(exponent))
            }
            b'g' => {
                let precision = precision.max(1) - 1;
                let (digits, suffix) = match scientific(value, precision) {
                    (_, exponent) if (-4..=precision as i32).contains(&exponent) => {
                        (format!("{value:.*}", (precision as i32 - exponent) as usize), String::new())
                    }
                    (digits, exponent) => (digits, decimal_suffix(exponent)),
                };
                ("", if self.has(b'#') { digits } else { trim_fraction(&digits) }, suffix)
            }
            _ => {
                let (digits, exponent) = hexadecimal(value, self.precision);
                ("0x", digits, format!("p{exponent:+}"))
            }
        };
        if self.has(b'#') && !digits.contains('.') {
            digits.push('.');
        }
        self.pad(&format!("{sign}{prefix}"), (digits + &suffix).as_bytes(), true)
    }
}

fn trim_fraction(digits: &str) -> String {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.into()
}

fn scientific(value: f64, precision: usize) -> (String, i32) {
    let text = format!("{value:.precision$e}");
    let (digits, exponent) = text.split_once('e').expect("a finite number prints with an exponent");
    (digits.into(), exponent.parse().expect("an exponent is an integer"))
}

fn hexadecimal(value: f64, precision: Option<usize>) -> (String, i32) {
    const FRACTION_DIGITS: usize = 13;
    let biased = (value.to_bits() >> 52) as i32;
    let exponent = if value == 0.0 { 0 } else { biased.max(1) - 1023 };
    let significand = value.to_bits() & low_mask(52) | u64::from(biased != 0) << 52;
    let shown = precision.unwrap_or(FRACTION_DIGITS);
    let unit = (1u64 << (4 * FRACTION_DIGITS.saturating_sub(shown))) as f64;
    let rounded = ((significand as f64 / unit).round_ties_even() * unit) as u64;
    let fraction = format!("{:013x}", rounded & low_mask(52));
    let digits = format!("{}.{fraction:0<shown$.shown$}", rounded >> 52);
    (if precision.unwrap_or(0) == 0 { trim_fraction(&digits) } else { digits }, exponent)
}
