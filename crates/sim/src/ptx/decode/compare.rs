//! Comparison and selection.

use std::cmp::Ordering;

use super::Decoder;
use super::float::{Mode, is_computable};
use crate::bits::low_mask;
use crate::float::Format;
use crate::ptx::Parsed;
use crate::ptx::program::Src;
use crate::ptx::types::{Kind, Type};

// A comparison is the set of outcomes for which it holds.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

fn outcomes(name: &str, kind: Kind) -> Option<u8> {
    let ordered = |name: &str| match name {
        "eq" => Some(EQUAL),
        "ne" => Some(LESS | GREATER),
        _ if kind == Kind::Bits => None,
        "lt" => Some(LESS),
        "le" => Some(LESS | EQUAL),
        "gt" => Some(GREATER),
        "ge" => Some(GREATER | EQUAL),
        _ => None,
    };
    match (name, kind) {
        ("lo", Kind::Unsigned) => ordered("lt"),
        ("ls", Kind::Unsigned) => ordered("le"),
        ("hi", Kind::Unsigned) => ordered("gt"),
        ("hs", Kind::Unsigned) => ordered("ge"),
        ("num", Kind::Float(_)) => Some(LESS | EQUAL | GREATER),
        ("nan", Kind::Float(_)) => Some(UNORDERED),
        (_, Kind::Float(_)) if name.ends_with('u') => Some(ordered(&name[..name.len() - 1])? | UNORDERED),
        _ => ordered(name),
    }
}

/// A comparison of two operands, and how its result combines with a third.
#[derive(Clone, Copy)]
struct Test {
    ty: Type,
    mode: Option<Mode>,
    outcomes: u8,
    /// A truth table, indexed by twice the comparison's result plus the third operand.
    combine: u64,
}

impl Test {
    /// Takes the modifiers and the source operands.
    fn decode(d: &mut Decoder, ty: Type) -> Parsed<(Test, Vec<Src>)> {
        let outcomes =
            d.take(|name| outcomes(name, ty.kind)).ok_or_else(|| format!("it needs a comparison that {ty} has"))?;
        let mode =
            ty.format().map(|format| Mode { ftz: format != Format::F64 && d.flag("ftz"), ..Mode::plain(format) });
        let mut srcs = d.srcs(&[ty; 2])?;
        let mut combine = 0b1100;
        if let Some(operator) = d.any_of(&["and", "or", "xor"]) {
            let condition = d.condition()?;
            srcs.push(condition.predicate);
            let third = if condition.negated { 0b0101 } else { 0b1010 };
            combine = match operator {
                "and" => combine & third,
                "or" => combine | third,
                _ => combine ^ third,
            };
        }
        Ok((Test { ty, mode, outcomes, combine }, srcs))
    }

    /// Compares the `index`th elements, and inverts that if asked before combining it.
    #[inline]
    fn evaluate(self, [a, b, third, _]: [u64; 4], index: u32, inverted: bool) -> u64 {
        let ordering = match self.mode {
            Some(mode) => {
                let element =
                    |bits: u64| mode.value(bits >> (index * mode.format.width()) & low_mask(mode.format.width()));
                element(a).partial_cmp(&element(b))
            }
            None => Some(self.ty.number(a).cmp(&self.ty.number(b))),
        };
        let outcome = match ordering {
            Some(Ordering::Less) => LESS,
            Some(Ordering::Equal) => EQUAL,
            Some(Ordering::Greater) => GREATER,
            None => UNORDERED,
        };
        let holds = (self.outcomes & outcome != 0) != inverted;
        self.combine >> (2 * u64::from(holds) + third) & 1
    }
}

fn is_comparable(ty: Type) -> bool {
    ty.is_word() || ty.is_arithmetic() || (is_computable(ty) && ty.bits <= 32) || ty.format() == Some(Format::F64)
}

fn is_selectable(ty: Type) -> bool {
    is_comparable(ty) && !ty.is_pair
}

/// The second destination gets the complement, or for a pair the comparison of the upper elements.
pub(super) fn set_predicate(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(is_comparable)?;
    let (first, second) = d.dst_and_predicate(Type::PRED)?;
    let (test, srcs) = Test::decode(d, ty)?;
    if let Some(second) = second {
        d.assign(second, &srcs, move |operands| test.evaluate(operands, ty.is_pair.into(), !ty.is_pair))?;
    }
    d.assign(first, &srcs, move |operands| test.evaluate(operands, 0, false))
}

pub(super) fn set(d: &mut Decoder) -> Parsed<()> {
    let result = d.ty(|ty| is_comparable(ty) && ty.kind != Kind::Bits && ty.bits <= 32)?;
    let ty = d.ty(is_comparable)?;
    let dst = d.dst(result)?;
    let (test, srcs) = Test::decode(d, ty)?;
    let count = 1 + u32::from(ty.is_pair);
    let width = result.bits / count;
    let truth = result.format().map_or(low_mask(width), Format::one);
    d.assign(dst, &srcs, move |operands| {
        (0..count).fold(0, |set, index| set | (test.evaluate(operands, index, false) * truth) << (index * width))
    })
}

pub(super) fn select(d: &mut Decoder) -> Parsed<()> {
    let ty = d.ty(is_selectable)?;
    let dst = d.dst(ty)?;
    let mut srcs = d.srcs(&[ty; 2])?;
    let condition = d.condition()?;
    if condition.negated {
        srcs.reverse();
    }
    srcs.push(condition.predicate);
    d.assign(dst, &srcs, |[a, b, condition, _]| if condition != 0 { a } else { b })
}

pub(super) fn select_by_sign(d: &mut Decoder) -> Parsed<()> {
    let (ty, sign) = (d.ty(is_selectable)?, d.ty(|ty| ty == Type::S32 || ty == Type::F32)?);
    let mode = sign.format().map(|format| Mode { ftz: d.flag("ftz"), ..Mode::plain(format) });
    d.compute(
        ty,
        &[ty, ty, sign],
        move |[a, b, c, _]| {
            if mode.map_or(c as i32 >= 0, |mode| mode.value(c) >= 0.0) { a } else { b }
        },
    )
}
