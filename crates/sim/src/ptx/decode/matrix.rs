//! `ldmatrix`, `stmatrix` and `movmatrix`: tiles between rows of 16 bytes in shared memory and a warp's registers.

use super::Decoder;
use crate::bits::{field, low_mask};
use crate::ptx::Parsed;
use crate::ptx::program::WARP_SIZE;
use crate::ptx::types::Type;
use crate::ptx::units::shared_matrix::{CHUNK, load_chunk};
use crate::runtime::Space;

/// Some tiles, whose rows are named by the lanes in turn.
#[derive(Clone, Copy)]
struct Tiles {
    count: usize,
    /// For each tile. One of 16 rows takes two registers.
    rows: usize,
    element_bits: u32,
    is_transposed: bool,
}

impl Tiles {
    fn decode(d: &mut Decoder, shapes: &[&str]) -> Parsed<Tiles> {
        d.sync_aligned()?;
        let shape = d.one_of(shapes)?;
        let count = usize::from(d.one_of(&["x1", "x2", "x4"])?.as_bytes()[1] - b'0');
        let is_transposed = d.flag("trans");
        let rows = if shape == "m16n16" { 16 } else { 8 };
        let is_valid = match shape {
            "m8n8" => d.flag("b16"),
            "m8n16" => d.flag("b8x16") && !is_transposed,
            "m16n16" => d.any_of(&["b8", "b8x16"]).is_some() && is_transposed && count < 4,
            _ => d.flag("b8") && is_transposed,
        };
        let element_bits = if shape == "m8n8" { 16 } else { 8 };
        let tiles = Tiles { count, rows, element_bits, is_transposed };
        if is_valid { Ok(tiles) } else { Err("these modifiers do not go with this shape".into()) }
    }

    fn registers(self) -> usize {
        self.count * self.rows / 8
    }

    /// Calls `visit` with each element's register, lane and first bit, and with its row and column in memory.
    ///
    /// The manual shows bytes only in figures. Their order is from Triton's `lowerLdStMatrix`.
    fn for_each(self, mut visit: impl FnMut(usize, usize, u32, usize, usize)) {
        let per_register = (32 / self.element_bits) as usize;
        let per_tile = per_register * self.rows / 8;
        let run = self.rows / 4;
        for index in 0..self.count * per_tile {
            let within = index % per_tile;
            let shift = (index % per_register) as u32 * self.element_bits;
            for lane in 0..WARP_SIZE {
                let (row, column) = match self.is_transposed {
                    true => (lane % 4 * run + within % run, lane / 4 + within / run * 8),
                    false => (lane / 4, lane % 4 * per_register + within),
                };
                visit(index / per_register, lane, shift, index / per_tile * self.rows + row, column);
            }
        }
    }
}

fn space(d: &mut Decoder) -> Space {
    if d.any_of(&["shared", "shared::cta"]).is_some() { Space::Shared } else { Space::Generic }
}

pub(super) fn load(d: &mut Decoder) -> Parsed<()> {
    let tiles = Tiles::decode(d, &["m8n8", "m8n16", "m16n16"])?;
    let stored_bits = match d.any_of(&["b4x16_p64", "b6x16_p32"]) {
        Some("b4x16_p64") => 4,
        Some(_) => 6,
        None => tiles.element_bits,
    };
    let space = space(d);
    let dsts = d.dst_words(Type::B32, tiles.registers(), Type::accepts)?;
    let address = d.address(space)?;
    d.full_warp(Vec::new(), move |step| {
        let mut rows = [0; WARP_SIZE];
        for (lane, row) in rows.iter_mut().enumerate().take(tiles.count * tiles.rows) {
            step.lane = lane;
            let thread = step.thread();
            let address = step.shared_address(address)?;
            *row = u128::from_le_bytes(load_chunk(&mut step.machine.memory, thread, address)?);
        }
        let mut registers = [[0; WARP_SIZE]; 4];
        tiles.for_each(|register, lane, shift, row, column| {
            let element = (rows[row] >> (column as u32 * stored_bits)) as u64 & low_mask(stored_bits);
            registers[register][lane] |= element << shift;
        });
        step.set_registers(&dsts, &registers);
        Ok(())
    })
}

pub(super) fn store(d: &mut Decoder) -> Parsed<()> {
    let tiles = Tiles::decode(d, &["m8n8", "m16n8"])?;
    let space = space(d);
    let address = d.address(space)?;
    let srcs = d.src_words(Type::B32, tiles.registers(), Type::accepts)?;
    d.full_warp(srcs.clone(), move |step| {
        let registers = step.registers(&srcs);
        let mut rows = [0u128; WARP_SIZE];
        tiles.for_each(|register, lane, shift, row, column| {
            let element = field(registers[register][lane], shift, tiles.element_bits);
            rows[row] |= u128::from(element) << (column as u32 * tiles.element_bits);
        });
        for (lane, row) in rows.iter().enumerate().take(tiles.count * tiles.rows) {
            step.lane = lane;
            let thread = step.thread();
            let address = step.shared_address(address)?;
            step.machine.memory.store(thread, Space::Shared, address, &row.to_le_bytes(), CHUNK as u64)?;
        }
        Ok(())
    })
}

pub(super) fn transpose(d: &mut Decoder) -> Parsed<()> {
    d.sync_aligned()?;
    d.one_of(&["m8n8"]).and(d.one_of(&["trans"])).and(d.one_of(&["b16"]))?;
    let dst = d.dst(Type::B32)?;
    let src = d.src(Type::B32)?;
    d.full_warp(vec![src], move |step| {
        let tile = step.registers(&[src])[0];
        let element = |row: usize, column: usize| field(tile[4 * row + column / 2], 16 * (column as u32 % 2), 16);
        let transposed = std::array::from_fn(|lane| {
            let row = lane % 4 * 2;
            element(row + 1, lane / 4) << 16 | element(row, lane / 4)
        });
        step.set_registers(&[dst], &[transposed]);
        Ok(())
    })
}
