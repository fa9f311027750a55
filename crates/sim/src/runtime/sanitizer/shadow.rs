//! Shadow memory: the last accesses of each location.

use std::ops::Range;

use rustc_hash::FxHashMap;

const PAGE_BYTES: u64 = 1024;
const DWORD: usize = 4;

/// One access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    /// How many blocks had started before its own.
    pub block: u32,
    pub time: u32,
    pub site: u32,
    pub thread: u16,
    pub manner: Manner,
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Manner {
    #[default]
    Plain,
    /// Atomic or volatile: meant to be seen by other threads, and taken to synchronize with them.
    Strong,
    /// The start of an asynchronous copy, which owns its destination until it lands.
    CopyStart,
    CopyEnd,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cell {
    pub write: Option<Stamp>,
    /// Two of the reads since then. One is enough for most races; the other survives the writer's own read.
    pub reads: [Option<Stamp>; 2],
    pub is_initialized: bool,
}

/// A page has a cell for each dword, until a narrower access makes that one for each byte.
#[derive(Clone, Debug, Default)]
pub(super) struct Shadow(FxHashMap<u64, Vec<Cell>>);

impl Shadow {
    /// Calls `visit` with each cell of an access, and the part of the access that falls in it.
    pub fn visit<E>(
        &mut self,
        address: u64,
        size: usize,
        mut visit: impl FnMut(&mut Cell, Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        const PAGE: usize = PAGE_BYTES as usize;
        let is_narrow = !(address as usize | size).is_multiple_of(DWORD);
        let mut done = 0;
        while done < size {
            let start = address + done as u64;
            let cells = self.0.entry(start / PAGE_BYTES).or_insert_with(|| vec![Cell::default(); PAGE / DWORD]);
            if is_narrow && cells.len() < PAGE {
                *cells = cells.iter().flat_map(|&cell| [cell; DWORD]).collect();
            }
            let width = PAGE / cells.len();
            let offset = (start % PAGE_BYTES) as usize;
            for cell in &mut cells[offset / width..PAGE.min(offset + size - done) / width] {
                visit(cell, done..done + width)?;
                done += width;
            }
        }
        Ok(())
    }
}
