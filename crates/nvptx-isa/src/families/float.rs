//! Floating-point arithmetic with explicit rounding, flushing and saturation.
//!
//! A name lists its modifiers in PTX's order and ends in its type, as in `fma.rn.ftz.sat.f`.

use warpsmith_ir::Type;

use crate::form::{Form, PURE, UNSPECULATED};
use crate::intrinsic::Intrinsic;
use crate::name::{Name, Word};
use crate::needs::Needs;
use crate::signature::{BF16, BF16X2, F16, F16X2, F32, F64, Slot};

pub(super) const ROUNDINGS: &[Word] = &[".rn", ".rz", ".rm", ".rp"];

/// A type as a slot and as a PTX modifier.
type Format = (Slot, Word);

const WIDE: &[(Word, Format)] = &[(".f", (F32, ".f32")), (".d", (F64, ".f64"))];
const HALVES: &[(Word, Format)] = &[(".f16", (F16, ".f16")), (".f16x2", (F16X2, ".f16x2"))];
const BFLOATS: &[(Word, Format)] = &[(".bf16", (BF16, ".bf16")), (".bf16x2", (BF16X2, ".bf16x2"))];

/// `.f` or `.d`, of which only the first takes these modifiers.
fn wide(name: &mut Name<'_>, single_only: &[Word]) -> Option<Format> {
    name.choose(WIDE).filter(|&(ty, _)| ty == F32 || single_only.iter().all(|modifier| modifier.is_empty()))
}

/// `add`, `mul`, `div`, `rcp` and `sqrt`.
pub(super) fn arithmetic(operation: &str, name: &mut Name<'_>) -> Option<Intrinsic> {
    let is_simple = matches!(operation, "add" | "mul");
    let effects = if is_simple { PURE } else { UNSPECULATED };
    let operands = if is_simple || operation == "div" { 2 } else { 1 };
    let form = |ty| Form::new(effects, &[ty], &[ty; 2][..operands]);

    if operation == "sqrt" && name.eat(".f") {
        return Some(form(F32).instruction("sqrt.rn.f32"));
    }
    if operation == "div" && name.eat(".full") {
        return Some(form(F32).instruction(format!("div.full{}.f32", name.optional(".ftz"))));
    }
    if operation == "rcp" && name.eat(".approx.ftz.d") {
        return Some(form(F64).instruction("rcp.approx.ftz.f64"));
    }
    if !is_simple && name.eat(".approx") {
        let ftz = name.optional(".ftz");
        return name.eat(".f").then(|| form(F32).instruction(format!("{operation}.approx{ftz}.f32")));
    }
    let rounding = name.one_of(ROUNDINGS)?;
    let ftz = name.optional(".ftz");
    let sat = if is_simple { name.optional(".sat") } else { "" };
    let mnemonic = |suffix| format!("{operation}{rounding}{ftz}{sat}{suffix}");
    if is_simple && let Some((ty, suffix)) = name.choose(HALVES) {
        return (rounding == ".rn").then(|| form(ty).since(53, 42).instruction(mnemonic(suffix)));
    }
    if is_simple && let Some((ty, suffix)) = name.choose(BFLOATS) {
        let is_plain = rounding == ".rn" && ftz.is_empty() && sat.is_empty();
        return is_plain.then(|| form(ty).since(90, 78).instruction(mnemonic(suffix)));
    }
    let (ty, suffix) = wide(name, &[ftz, sat])?;
    Some(form(ty).instruction(mnemonic(suffix)))
}

pub(super) fn fused_multiply_add(name: &mut Name<'_>) -> Option<Intrinsic> {
    let rounding = name.one_of(ROUNDINGS)?;
    let ftz = name.optional(".ftz");
    let clamp = name.one_of(&[".sat", ".relu"]).unwrap_or("");
    let form = |ty| Form::new(PURE, &[ty], &[ty; 3]);
    let mnemonic = |suffix| format!("fma{rounding}{ftz}{clamp}{suffix}");

    if let Some((ty, suffix)) = name.choose(HALVES) {
        let form = form(ty).since(53, 42).since_if(clamp == ".relu", 80, 70);
        return (rounding == ".rn").then(|| form.instruction(mnemonic(suffix)));
    }
    if let Some((ty, suffix)) = name.choose(BFLOATS) {
        return (rounding == ".rn").then(|| match (ftz, clamp) {
            ("", "" | ".relu") => form(ty).since(80, 70).instruction(mnemonic(suffix)),
            _ => form(ty).missing("`fma` of bfloat with `.ftz` or `.sat`"),
        });
    }
    let (ty, suffix) = wide(name, &[ftz, clamp])?;
    (clamp != ".relu").then(|| form(ty).instruction(mnemonic(suffix)))
}

/// `fmin` and `fmax`.
pub(super) fn extremum(operation: &str, name: &mut Name<'_>) -> Option<Intrinsic> {
    let ftz = name.optional(".ftz");
    let nan = name.renamed(".nan", ".NaN");
    let xorsign = name.optional(".xorsign.abs");
    let (ty, suffix) =
        name.choose(HALVES).or_else(|| name.choose(BFLOATS)).or_else(|| wide(name, &[ftz, nan, xorsign]))?;
    let form = Form::new(PURE, &[ty], &[ty; 2]).since_if(!matches!(ty, F32 | F64) || !nan.is_empty(), 80, 70).since_if(
        !xorsign.is_empty(),
        86,
        72,
    );
    Some(match (ty, ftz) {
        (BF16 | BF16X2, ".ftz") => form.missing("`min` or `max` of bfloat with `.ftz`"),
        _ => form.instruction(format!("{operation}{ftz}{nan}{xorsign}{suffix}")),
    })
}

/// `sin`, `cos`, `lg2` and `rsqrt`.
pub(super) fn approximation(operation: &str, name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".approx")?;
    let ftz = name.optional(".ftz");
    let (ty, suffix) = name.choose(WIDE)?;
    let form = Form::new(UNSPECULATED, &[ty], &[ty]).since_if(ty == F64 && !ftz.is_empty(), 20, 40);
    match (operation, ty) {
        (_, F32) | ("rsqrt", _) => Some(form.instruction(format!("{operation}.approx{ftz}{suffix}"))),
        ("lg2", _) => Some(form.missing("`lg2` of double")),
        _ => None,
    }
}

/// The form of a function of one argument, overloaded on every type that PTX computes with.
const OVERLOADED: Slot = Slot::OneOf(&[Type::F32, Type::F64, Type::F16, Type::V2F16, Type::BF16, Type::V2BF16]);

pub(super) fn exponential(name: &mut Name<'_>) -> Option<Intrinsic> {
    name.expect(".approx")?;
    let ftz = name.optional(".ftz");
    Some(Form::new(UNSPECULATED, &[OVERLOADED], &[Slot::LikeResult]).varying(move |call| {
        let (suffix, needs) = match (call.results[0], ftz) {
            (Type::F32, _) => (".f32", Needs::NOTHING),
            (Type::F16, "") => (".f16", Needs::new(75, 70)),
            (Type::V2F16, "") => (".f16x2", Needs::new(75, 70)),
            (Type::BF16, ".ftz") => (".bf16", Needs::new(90, 78)),
            (Type::V2BF16, ".ftz") => (".bf16x2", Needs::new(90, 78)),
            (ty, _) => return Err(format!("PTX has no `ex2.approx{ftz}` of {ty}")),
        };
        call.require(needs);
        Ok(format!("ex2.approx{ftz}{suffix} $r0, $0;"))
    }))
}

pub(super) fn absolute(name: &mut Name<'_>) -> Intrinsic {
    let ftz = name.optional(".ftz");
    Form::new(PURE, &[OVERLOADED], &[Slot::LikeResult]).varying(move |call| {
        let (suffix, needs) = match (call.results[0], ftz) {
            (Type::F32, _) => (".f32", Needs::NOTHING),
            (Type::F64, "") => (".f64", Needs::NOTHING),
            (Type::F16, _) => (".f16", Needs::new(53, 65)),
            (Type::V2F16, _) => (".f16x2", Needs::new(53, 65)),
            (Type::BF16, "") => (".bf16", Needs::new(80, 70)),
            (Type::V2BF16, "") => (".bf16x2", Needs::new(80, 70)),
            (ty, _) => return Err(format!("PTX has no `abs{ftz}` of {ty}")),
        };
        call.require(needs);
        Ok(format!("abs{ftz}{suffix} $r0, $0;"))
    })
}

pub(super) fn negate(name: &mut Name<'_>) -> Option<Intrinsic> {
    let (ty, suffix) = name.choose(BFLOATS)?;
    Some(Form::new(PURE, &[ty], &[ty]).since(80, 70).instruction(format!("neg{suffix}")))
}

/// Rounding to an integer and saturation, which PTX writes as a conversion from a type to itself.
pub(super) fn within_type(modifier: Word, name: &mut Name<'_>) -> Option<Intrinsic> {
    let ftz = name.optional(".ftz");
    let (ty, suffix) = wide(name, &[ftz])?;
    let (first, second) = if modifier == ".sat" { (ftz, modifier) } else { (modifier, ftz) };
    Some(Form::new(PURE, &[ty], &[ty]).instruction(format!("cvt{first}{second}{suffix}{suffix}")))
}
