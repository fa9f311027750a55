//! A block's tensor memory: 128 lanes of 512 columns of 32 bits (PTX ISA 9.1, "Tensor Memory").

use crate::bits::low_mask;
use crate::runtime::{FaultKind, junk};

pub const LANES: usize = 128;
const COLUMNS: usize = 512;
/// The unit of allocation, in columns.
const GRANULE: usize = 32;

#[derive(Clone, Copy)]
pub struct Place {
    pub lane: usize,
    pub column: usize,
}

impl Place {
    pub fn of(address: u64) -> Place {
        Place { lane: usize::from((address >> 16) as u16), column: usize::from(address as u16) }
    }

    pub fn plus(self, lanes: usize, columns: usize) -> Place {
        Place { lane: self.lane + lanes, column: self.column + columns }
    }
}

#[derive(Default)]
pub struct TensorMemory {
    /// Empty until the first allocation.
    cells: Vec<u32>,
    /// A bit for each granule.
    allocated: u64,
    pub is_relinquished: bool,
}

/// A bit for each granule of so many columns.
fn granules(columns: u64) -> Result<u64, FaultKind> {
    if !columns.is_power_of_two() || !(GRANULE..=COLUMNS).contains(&(columns as usize)) {
        return Err(FaultKind::Undefined(format!("{columns} columns, not a power of two from {GRANULE} to {COLUMNS}")));
    }
    Ok(low_mask((columns as usize / GRANULE) as u32))
}

impl TensorMemory {
    /// Returns the address.
    pub fn allocate(&mut self, columns: u64) -> Result<u32, FaultKind> {
        let granules = granules(columns)?;
        if self.is_relinquished {
            return Err(FaultKind::Undefined("the block has given up its right to allocate tensor memory".into()));
        }
        let is_free = |column: &usize| self.allocated & granules << (column / GRANULE) == 0;
        let Some(column) = (0..COLUMNS).step_by(columns as usize).find(is_free) else {
            return Err(FaultKind::Deadlock(format!("tensor memory has no room for {columns} more columns")));
        };
        self.allocated |= granules << (column / GRANULE);
        self.cells.extend((self.cells.len()..LANES * COLUMNS).map(|index| junk(index as u64) as u32));
        Ok(column as u32)
    }

    pub fn free(&mut self, address: u64, columns: u64) -> Result<(), FaultKind> {
        let is_in_range = address < COLUMNS as u64 && address.is_multiple_of(GRANULE as u64);
        let granules = granules(columns)?.unbounded_shl(address as u32 / GRANULE as u32);
        if !is_in_range || granules & !self.allocated != 0 {
            return Err(FaultKind::Undefined(format!("{columns} columns at {address:#x} were not allocated")));
        }
        self.allocated &= !granules;
        Ok(())
    }

    #[inline]
    pub fn cell(&mut self, Place { lane, column }: Place) -> Result<&mut u32, FaultKind> {
        if lane >= LANES || column >= COLUMNS || self.allocated >> (column / GRANULE) & 1 == 0 {
            return Err(FaultKind::Undefined(format!(
                "lane {lane}, column {column} of tensor memory is not allocated"
            )));
        }
        Ok(&mut self.cells[lane * COLUMNS + column])
    }
}
