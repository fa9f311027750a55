//! Floating-point arithmetic.
//!
//! An instruction with no rounding modifier rounds to nearest and is never fused with its neighbours. An approximate
//! instruction gives the accurately rounded result, which is within every error bound of the manual.

use super::Decoder;
use crate::bits::low_mask;
use crate::float::{Format, Operation, Rounding};
use crate::ptx::Parsed;
use crate::ptx::types::{Kind, Type};

/// The format of an instruction's values, and what its modifiers do to them on the way in and out.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Mode {
    pub format: Format,
    pub ftz: bool,
    pub sat: bool,
    pub relu: bool,
}

impl Mode {
    pub fn plain(format: Format) -> Mode {
        Mode { format, ftz: false, sat: false, relu: false }
    }

    #[inline]
    pub fn input(self, bits: u64) -> u64 {
        if self.ftz { self.format.flush(bits) } else { bits }
    }

    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        self.format.to_f64(self.input(bits))
    }

    #[inline]
    pub fn output(self, bits: u64) -> u64 {
        let is_nan = self.format.is_nan(bits);
        let is_negative = bits & self.format.sign_bit() != 0;
        if (self.sat && (is_nan || is_negative)) || (self.relu && is_negative && !is_nan) {
            return 0;
        }
        self.input(if self.sat { bits.min(self.format.one()) } else { bits })
    }
}

/// Whether instructions compute in this type, rather than only convert to it.
pub(super) fn is_computable(ty: Type) -> bool {
    matches!(ty.format(), Some(Format::F16 | Format::BF16 | Format::F32 | Format::F64))
}

impl Decoder<'_, '_> {
    /// Takes `.rn`, `.rz`, `.rm` or `.rp`, followed by `suffix`.
    pub(super) fn rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.take(|name| match name.strip_suffix(suffix)? {
            "rn" => Some(Rounding::NearestEven),
            "rz" => Some(Rounding::TowardZero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }

    /// Takes a floating-point type and `.ftz`, which only approximations have for `.f64`.
    pub(super) fn float_type(&mut self) -> Parsed<(Type, Mode)> {
        let ty = self.ty(is_computable)?;
        let format = ty.format().expect("a computable type is floating-point");
        let ftz = (format != Format::F64 || self.modifiers.contains(&"approx")) && self.flag("ftz");
        Ok((ty, Mode { ftz, ..Mode::plain(format) }))
    }

    /// Applies `f` to each element of `arity` operands, under `mode`.
    fn compute_float(
        &mut self,
        ty: Type,
        mode: Mode,
        arity: usize,
        f: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
    ) -> Parsed<()> {
        self.compute(ty, &[ty; 3][..arity], move |operands| {
            ty.each_element(operands, |elements| mode.output(f(elements.map(|bits| mode.input(bits)))))
        })
    }
}

pub(super) fn arithmetic(d: &mut Decoder) -> Parsed<()> {
    let (ty, mut mode) = d.float_type()?;
    let format = mode.format;
    let is_half = ty.element_bits() == 16;
    let (operation, arity) = match d.opcode {
        "add" => (Operation::Add, 2),
        "sub" => (Operation::Sub, 2),
        "mul" => (Operation::Mul, 2),
        "fma" | "mad" => (Operation::Fma, 3),
        _ if is_half || ty.is_pair => return Err(format!("it has no form with type {ty}")),
        "div" => (Operation::Div, 2),
        "rcp" => (Operation::Div, 1),
        _ => (Operation::Sqrt, 1),
    };
    let is_slow = matches!(operation, Operation::Div | Operation::Sqrt);
    let is_approximate = is_slow && (format == Format::F32 || (d.opcode == "rcp" && mode.ftz)) && d.flag("approx");
    let is_full_range = d.opcode == "div" && format == Format::F32 && d.flag("full");
    let rounding = if is_approximate || is_full_range {
        Rounding::NearestEven
    } else {
        match d.rounding("") {
            Some(rounding) if is_half && rounding != Rounding::NearestEven => {
                return Err("halves round only to nearest".into());
            }
            Some(rounding) => rounding,
            None if is_slow || operation == Operation::Fma => return Err("it needs a rounding modifier".into()),
            None => Rounding::NearestEven,
        }
    };
    mode.sat = !is_slow && matches!(format, Format::F16 | Format::F32) && d.flag("sat");
    mode.relu = operation == Operation::Fma && is_half && d.flag("relu");

    // In the mixed forms, all but the last operand are halves.
    if ty == Type::F32
        && d.opcode != "mul"
        && !is_slow
        && let Some(narrow) = d.any_of(&["f16", "bf16"])
    {
        let half = if narrow == "f16" { Format::F16 } else { Format::BF16 };
        let narrow = Type::new(Kind::Float(half), 16);
        return d.compute(ty, &[narrow, narrow, ty][3 - arity..], move |[a, b, c, _]| {
            let widen = |bits| format.round(half.to_f64(bits), rounding);
            mode.output(format.apply(operation, [widen(a), if arity == 3 { widen(b) } else { b }, c], rounding))
        });
    }
    match d.opcode {
        "rcp" if is_approximate && format == Format::F64 => {
            d.compute_float(ty, mode, 1, |[a, ..]| on_upper_word(a, f64::recip))
        }
        "rcp" => d.compute_float(ty, mode, 1, move |[a, ..]| format.apply(operation, [format.one(), a, 0], rounding)),
        "div" if is_approximate => d.compute_float(ty, mode, 2, move |[a, b, ..]| {
            // It multiplies by the reciprocal, which is flushed to zero for a divisor past 2^126.
            let reciprocal = format.flush(format.apply(Operation::Div, [format.one(), b, 0], rounding));
            match format.abs(reciprocal) {
                0 => format.apply(Operation::Mul, [a, reciprocal, 0], rounding),
                _ => format.apply(Operation::Div, [a, b, 0], rounding),
            }
        }),
        // The commonest case by far, with the format and rounding known to the host's compiler.
        _ if ty == Type::F32 && mode == Mode::plain(format) && rounding == Rounding::NearestEven => {
            d.compute(ty, &[ty; 3][..arity], move |[a, b, c, _]| {
                Format::F32.apply(operation, [a, b, c], Rounding::NearestEven)
            })
        }
        _ => d.compute_float(ty, mode, arity, move |[a, b, c, _]| format.apply(operation, [a, b, c], rounding)),
    }
}

/// The `.approx.ftz.f64` instructions read and write only the upper 32 bits.
fn on_upper_word(bits: u64, f: fn(f64) -> f64) -> u64 {
    let argument = if Format::F64.is_nan(bits) { f64::NAN } else { f64::from_bits(bits & !low_mask(32)) };
    Format::F64.round(f(argument), Rounding::NearestEven) & !low_mask(32)
}

pub(super) fn approximate(d: &mut Decoder) -> Parsed<()> {
    let (ty, mode) = d.float_type()?;
    d.one_of(&["approx"])?;
    let is_half = ty.element_bits() == 16;
    let f: fn(f64) -> f64 = match d.opcode {
        "rsqrt" if !is_half && !ty.is_pair => |x| x.sqrt().recip(),
        "ex2" if is_half || ty == Type::F32 => f64::exp2,
        "tanh" if is_half || ty == Type::F32 => f64::tanh,
        "sin" if ty == Type::F32 => f64::sin,
        "cos" if ty == Type::F32 => f64::cos,
        "lg2" if ty == Type::F32 => f64::log2,
        _ => return Err(format!("it has no form with type {ty}")),
    };
    d.compute_float(ty, mode, 1, move |[a, ..]| match mode.format {
        Format::F64 if mode.ftz => on_upper_word(a, f),
        format => format.round(f(format.to_f64(a)), Rounding::NearestEven),
    })
}

/// The greater or lesser number, with -0 below +0. A NaN operand is ignored unless `propagates_nan`.
#[inline]
pub(super) fn extremum(format: Format, is_max: bool, propagates_nan: bool, a: u64, b: u64) -> u64 {
    match (format.is_nan(a), format.is_nan(b)) {
        (false, false) if format.to_f64(a).total_cmp(&format.to_f64(b)).is_gt() == is_max => a,
        (false, false) => b,
        (false, true) if !propagates_nan => a,
        (true, false) if !propagates_nan => b,
        _ => format.nan(),
    }
}

pub(super) fn min_max(d: &mut Decoder) -> Parsed<()> {
    let (ty, mode) = d.float_type()?;
    let is_max = d.opcode == "max";
    let format = mode.format;
    let [propagates_nan, xor_sign, abs] = ["NaN", "xorsign", "abs"].map(|name| format != Format::F64 && d.flag(name));
    let arity = if ty == Type::F32 && d.operands.len() == 4 { 3 } else { 2 };
    d.compute_float(ty, mode, arity, move |operands| {
        let values = operands[..arity].iter().map(|&bits| if abs { format.abs(bits) } else { bits });
        let result = values.reduce(|a, b| extremum(format, is_max, propagates_nan, a, b)).unwrap_or(0);
        let sign = (operands[0] ^ operands[1]) & format.sign_bit();
        if xor_sign && !format.is_nan(result) { format.abs(result) | sign } else { result }
    })
}

pub(super) fn sign(d: &mut Decoder) -> Parsed<()> {
    let (ty, mode) = d.float_type()?;
    let sign = mode.format.sign_bit();
    match d.opcode {
        "abs" => d.compute_float(ty, mode, 1, move |[a, ..]| a & !sign),
        "neg" => d.compute_float(ty, mode, 1, move |[a, ..]| a ^ sign),
        _ => d.compute_float(ty, mode, 2, move |[a, b, ..]| a & sign | b & !sign),
    }
}

pub(super) fn test(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(|ty| matches!(ty.format(), Some(Format::F32 | Format::F64)) && !ty.is_pair)?;
    let format = if ty == Type::F32 { Format::F32 } else { Format::F64 };
    let holds: fn(Format, u64) -> bool =
        match d.one_of(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])? {
            "finite" => |format, bits| format.to_f64(bits).is_finite(),
            "infinite" => |format, bits| format.to_f64(bits).is_infinite(),
            "number" => |format, bits| !format.is_nan(bits),
            "notanumber" => Format::is_nan,
            // The manual counts zeros as normal.
            "normal" => |format, bits| format.to_f64(bits).is_finite() && !format.is_subnormal(bits),
            _ => Format::is_subnormal,
        };
    d.compute(Type::PRED, &[ty], move |[a, ..]| holds(format, a).into())
}
