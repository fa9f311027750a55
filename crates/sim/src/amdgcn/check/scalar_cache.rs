//! The scalar cache, which is not kept coherent with vector stores, nor ordered with them.
//!
//! So a scalar load may miss a store of the same launch, and one that is still in flight may see a later store. See
//! "Memory Spaces" in LLVM's "User Guide for AMDGPU Backend".
//!
//! Compilers load a whole dword for one of its bytes, whatever becomes of the others. So only a dword that is written
//! whole is a fault. Of any other, a scalar load finds junk in the written bytes. So it does in a dword that atomics
//! update, since a loop of compare-and-swap may start from any guess.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::runtime::FaultKind;

const PAGE_DWORDS: u64 = 1024;
const WHOLE: u8 = 0b1111;
const ATOMIC: u8 = 0b1_0000;

/// The scalar loads that no wait has proven complete: their waves and their bytes.
pub type LoadsInFlight = Vec<(usize, Range<u64>)>;

#[derive(Default)]
pub struct ScalarCache {
    /// By page, for each dword, a bit for each byte that has been stored to since the cache was last invalidated.
    written: FxHashMap<u64, Box<[u8; PAGE_DWORDS as usize]>>,
    /// Those of the running block.
    pub in_flight: LoadsInFlight,
    was_invalidated: bool,
}

impl ScalarCache {
    pub fn load(&mut self, wave: usize, address: u64, bytes: &mut [u8]) -> Result<(), FaultKind> {
        for (at, byte) in (address..).zip(&mut *bytes) {
            let dword = at / 4;
            let written =
                self.written.get(&(dword / PAGE_DWORDS)).map_or(0, |page| page[(dword % PAGE_DWORDS) as usize]);
            if written == WHOLE {
                return Err(FaultKind::Hazard(format!(
                    "this scalar load may be stale: a vector store has written {at:#x}, and the caches are not coherent"
                )));
            }
            if written >> (at % 4) & 1 == 1 {
                *byte = !*byte;
            }
        }
        let load = (wave, address..address + bytes.len() as u64);
        if !self.in_flight.contains(&load) {
            self.in_flight.push(load);
        }
        Ok(())
    }

    #[inline]
    pub fn store(&mut self, address: u64, size: usize) -> Result<(), FaultKind> {
        let end = address + size as u64;
        for dword in address / 4..end.div_ceil(4) {
            let bytes = (4 * dword).max(address)..(4 * dword + 4).min(end);
            let mask = bytes.clone().fold(0, |mask, at| mask | 1 << (at % 4));
            let written = self.written_of(dword);
            let is_plain = mask | *written & ATOMIC == WHOLE;
            *written |= mask;
            if let Some((wave, _)) =
                self.in_flight.iter().find(|(_, addresses)| is_plain && addresses.contains(&bytes.start))
            {
                return Err(FaultKind::MissingWait(format!(
                    "{:#x} is stored to while a scalar load of it by wave {wave} is still in flight",
                    bytes.start
                )));
            }
        }
        Ok(())
    }

    /// The next store is an atomic's.
    pub fn update_atomically(&mut self, address: u64, size: usize) {
        for dword in address / 4..(address + size as u64).div_ceil(4) {
            *self.written_of(dword) |= ATOMIC;
        }
    }

    fn written_of(&mut self, dword: u64) -> &mut u8 {
        &mut self.written.entry(dword / PAGE_DWORDS).or_insert_with(|| Box::new([0; _]))[(dword % PAGE_DWORDS) as usize]
    }

    /// A wave has waited for all its scalar loads, or ended.
    pub fn complete(&mut self, wave: usize) {
        self.in_flight.retain(|&(loader, _)| loader != wave);
    }

    pub fn invalidate(&mut self) {
        self.written.clear();
        self.was_invalidated = true;
    }

    /// Adds what later blocks did to a cache of their own.
    pub fn join(&mut self, later: ScalarCache) {
        if later.was_invalidated {
            self.invalidate();
        }
        for (page, dwords) in later.written {
            for (dword, written) in (page * PAGE_DWORDS..).zip(*dwords).filter(|&(_, written)| written != 0) {
                *self.written_of(dword) |= written;
            }
        }
    }
}
