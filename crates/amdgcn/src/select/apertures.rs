//! Flat addresses of LDS and of scratch memory.
//!
//! Mostly such an address has the offset in its low dword, below the segment's *aperture*. CDNA5's of scratch memory are
//! valid in any thread instead: they are the wave's base, plus the offset, plus the lane's number in the top bits (CDNA5
//! ISA, "Flat Addressing", and LLVM's `lowerADDRSPACECAST`).

use warpsmith_ir::IntPredicate;

use super::dwords::IntOp;
use super::masks::Comparison;
use super::{Pair, Selector};
use crate::isa::Opcode::{SMovB64, VMbcntLoU32B32};
use crate::machine::{Dword, Physical};
use crate::processor::Features;
use crate::space;

/// Where the high dword has the lane, and where the bits start that all of scratch memory shares.
const LANE_SHIFT: u32 = 20;
const APERTURE_SHIFT: u32 = 26;

impl Selector<'_> {
    /// The flat address of the first lane's scratch memory, if a segment's addresses count from that.
    fn global_scratch(&mut self, segment: u32) -> Option<Pair> {
        let is_global = segment == space::PRIVATE && self.subtarget.has(Features::GLOBAL_SCRATCH);
        is_global.then(|| emit!(self, SMovB64, Physical::SCRATCH_BASE.pair()).dwords)
    }

    pub(super) fn flat_address(&mut self, offset: Dword, segment: u32) -> Pair {
        let Some(base) = self.global_scratch(segment) else { return [offset, self.aperture(segment)] };
        let lane = emit!(self, VMbcntLoU32B32, Dword::ONES, 0).dword();
        let high = self.int(IntOp::Shl, lane, LANE_SHIFT);
        self.add_pairs([offset, high], base)
    }

    pub(super) fn offset_in_segment(&mut self, [low, _]: Pair, segment: u32) -> Dword {
        self.global_scratch(segment).map_or(low, |base| self.int(IntOp::Sub, low, base[0]))
    }

    /// Compares the aperture that a flat address is in with a segment's.
    pub(super) fn compare_apertures(&mut self, pred: IntPredicate, [_, high]: Pair, segment: u32) -> Pair {
        let apertures = match self.global_scratch(segment) {
            Some([_, base]) => [high, base].map(|dword| self.int(IntOp::LShr, dword, APERTURE_SHIFT)),
            None => [high, self.aperture(segment)],
        };
        self.compare(Comparison { pred, operands: apertures.map(|dword| [dword; 2]), bits: 32 })
    }
}
