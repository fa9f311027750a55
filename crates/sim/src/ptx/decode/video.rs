//! The SIMD video instructions, which work on two half-words or four bytes and then merge or sum the results.

use super::Decoder;
use super::integer::is_word_integer;
use crate::bits::low_mask;
use crate::ptx::Parsed;
use crate::ptx::parse::Operand;
use crate::ptx::types::Type;

/// Removes a selector such as `.h10` or `.b3210` from the next operand, and returns its digits from the right.
fn selector(d: &mut Decoder, prefix: char, default: impl Iterator<Item = u32>) -> Vec<u32> {
    if let Some(Operand::Name { component, .. }) = d.operands.front_mut()
        && let Some(digits) = component.and_then(|text| text.strip_prefix(prefix))
        && let Some(indices) = digits.chars().rev().map(|digit| digit.to_digit(8)).collect()
    {
        *component = None;
        return indices;
    }
    default.collect()
}

pub(super) fn simd(d: &mut Decoder) -> Parsed<()> {
    let (name, count) = d.opcode.split_at(d.opcode.len() - 1);
    let (count, bits, prefix) = if count == "2" { (2, 16, 'h') } else { (4, 8, 'b') };
    let operation = if name == "vset" { d.one_of(&["eq", "ne", "lt", "le", "gt", "ge"])? } else { name };
    let apply: fn(i128, i128) -> i128 = match operation {
        "vadd" => |a, b| a + b,
        "vsub" => |a, b| a - b,
        "vavrg" => |a, b| (a + b + i128::from(a + b >= 0)) >> 1,
        "vabsdiff" => |a, b| (a - b).abs(),
        "vmin" => i128::min,
        "vmax" => i128::max,
        "eq" => |a, b| (a == b).into(),
        "ne" => |a, b| (a != b).into(),
        "lt" => |a, b| (a < b).into(),
        "le" => |a, b| (a <= b).into(),
        "gt" => |a, b| (a > b).into(),
        _ => |a, b| (a >= b).into(),
    };
    let result = Type { bits, ..if name == "vset" { Type::U32 } else { d.ty(is_word_integer)? } };
    let left = Type { bits, ..d.ty(is_word_integer)? };
    let right = Type { bits, ..d.ty(is_word_integer)? };
    let sums = d.flag("add");
    let saturates = !sums && d.flag("sat");

    let written = selector(d, prefix, 0..count);
    let dst = d.dst(Type::U32)?;
    let from_left = selector(d, prefix, 0..count);
    let a = d.src(Type::U32)?;
    let from_right = selector(d, prefix, count..2 * count);
    let b = d.src(Type::U32)?;
    let is_source = |indices: &[u32]| indices.len() == count as usize && indices.iter().all(|&index| index < 2 * count);
    if !is_source(&from_left) || !is_source(&from_right) || written.iter().any(|&index| index >= count) {
        return Err("a selector is out of range".into());
    }
    let srcs = [a, b, d.src(Type::U32)?];
    d.assign(dst, &srcs, move |[a, b, c, _]| {
        written.iter().fold(c, |word, &index| {
            let pick = |ty: Type, indices: &[u32]| ty.number((b << 32 | a) >> (indices[index as usize] * bits));
            let number = apply(pick(left, &from_left), pick(right, &from_right));
            let value = if saturates { result.saturate(number) } else { number as u64 };
            let field = low_mask(bits) << (index * bits);
            if sums { word.wrapping_add(value) } else { word & !field | value << (index * bits) & field }
        })
    })
}
