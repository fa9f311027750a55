//! `ldmatrix` and the dense `mma` shapes `m16n8k*`.
//!
//! A fragment is made of tiles of 8 rows by 16 bytes, one register each. Lanes `4r` to `4r + 3` hold row `r` of a tile,
//! a word apiece. A's tiles go down the rows first and then along k; B is held transposed, and its tiles go along k.
//! Products are summed in double precision and rounded once, where the manual leaves order and rounding open.

use super::Decoder;
use crate::bits::low_mask;
use crate::float::{Format, Rounding};
use crate::ptx::Parsed;
use crate::ptx::program::{Effect, Lanes};
use crate::ptx::types::{Kind, Type};
use crate::runtime::Space;

/// The element at a row and column of a tile.
fn element(tile: &Lanes, bits: u32, row: usize, column: usize) -> u64 {
    let position = column * bits as usize;
    tile[4 * row + position / 32] >> (position % 32) & low_mask(bits)
}

pub(super) fn load(d: &mut Decoder) -> Parsed<()> {
    d.sync_aligned()?;
    d.one_of(&["m8n8"])?;
    d.one_of(&["b16"])?;
    let count = usize::from(d.one_of(&["x1", "x2", "x4"])?.as_bytes()[1] - b'0');
    let is_transposed = d.flag("trans");
    let space = if d.any_of(&["shared", "shared::cta"]).is_some() { Space::Shared } else { Space::Generic };
    let dsts = d.dst_words(Type::B32, count, Type::accepts)?;
    let address = d.address(space)?;
    d.whole_warp(d.mnemonic.clone(), true, dsts, vec![address.base], Effect::LoadMatrix { address, is_transposed })
}

/// The value of an element of A, B or C. Every integer sum is exact as a double.
fn value(ty: Type, bits: u64) -> f64 {
    match ty.format() {
        Some(format) => format.to_f64(bits >> (ty.bits - format.width())),
        None => ty.number(bits) as f64,
    }
}

fn element_type(d: &mut Decoder) -> Parsed<Type> {
    let ty = d.take(|name| match name {
        "e4m3" => Some(Type::new(Kind::Float(Format::E4M3), 8)),
        "e5m2" => Some(Type::new(Kind::Float(Format::E5M2), 8)),
        "s4" => Some(Type::new(Kind::Signed, 4)),
        "u4" => Some(Type::new(Kind::Unsigned, 4)),
        "f16" | "bf16" | "tf32" | "f32" | "s8" | "u8" | "s32" => Type::parse(name),
        _ => None,
    });
    ty.ok_or_else(|| "a type is missing or not supported".into())
}

pub(super) fn multiply(d: &mut Decoder) -> Parsed<()> {
    d.sync_aligned()?;
    let depth = d
        .take(|name| name.strip_prefix("m16n8k")?.parse::<u8>().ok())
        .ok_or("only the shapes m16n8k* are supported")?;
    d.one_of(&["row"]).and(d.one_of(&["col"]))?;
    let result = element_type(d)?;
    let a = element_type(d)?;
    let b = element_type(d)?;
    let c = element_type(d)?;
    let saturates = result == Type::S32 && d.flag("satfinite");
    let depth = usize::from(depth);
    let per_tile = 128 / a.bits as usize;
    let is_accumulator = |ty: Type| matches!(ty.format(), Some(Format::F16 | Format::F32)) || ty == Type::S32;
    if a.bits != b.bits || ![per_tile, 2 * per_tile].contains(&depth) || !is_accumulator(result) || !is_accumulator(c) {
        return Err("these types do not go with this shape".into());
    }
    let b_tiles = depth / per_tile;
    let first_b = 2 * b_tiles;
    let first_c = 3 * b_tiles;
    // Each lane has four elements of an accumulator.
    let dsts = d.dst_words(Type::B32, result.size(), Type::accepts)?;
    let mut srcs = Vec::new();
    for count in [2 * b_tiles, b_tiles, c.size()] {
        srcs.extend(d.src_words(Type::B32, count, Type::accepts)?);
    }
    let exchange = move |inputs: &[Lanes], _, lane: usize| {
        let mut words = [0; 4];
        for index in 0..4 {
            let half = index / 2;
            let row = lane / 4;
            let column = lane % 4 * 2 + index % 2;
            let product = |k: usize| {
                let tile = k / per_tile;
                let along = k % per_tile;
                value(a, element(&inputs[2 * tile + half], a.bits, row, along))
                    * value(b, element(&inputs[first_b + tile], b.bits, column, along))
            };
            let from = index * c.bits as usize;
            let to = index * result.bits as usize;
            let addend = value(c, inputs[first_c + from / 32][lane] >> (from % 32) & low_mask(c.bits));
            let sum = (0..depth).map(product).fold(addend, |sum, term| sum + term);
            let bits = match result.format() {
                Some(format) => format.round(sum, Rounding::NearestEven),
                None if saturates => result.saturate(sum as i128),
                None => sum as i64 as u64,
            };
            words[to / 32] |= bits << (to % 32);
        }
        words
    };
    d.whole_warp(d.mnemonic.clone(), true, dsts, srcs, Effect::Exchange(Box::new(exchange)))
}
