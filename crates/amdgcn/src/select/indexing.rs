//! Reads and writes a vector's lane by the hardware's indexing of VGPRs.
//!
//! Only the accesses that [`amdgpu-uniform-indices`](crate::passes::uniform_indices) has marked come here. Each is one
//! pseudo-instruction over the whole tuple, until [registers are known](crate::machine::indexing).

use warpsmith_ir::Value;

use super::dwords::IntOp;
use super::{Dwords, Selector};
use crate::isa::Opcode::{IndexedRead, IndexedWrite};
use crate::machine::{File, Inst, Mods};

impl Selector<'_> {
    /// For each dword of a lane, its place in the tuple. An index past the end gives poison, but must touch nothing else.
    fn dword_indices(&mut self, vector: Value, index: Value) -> Dwords {
        let ty = self.ty(vector);
        let last_lane = ty.lanes() - 1;
        let lane_dwords = self.types.lane_bits(ty) / 32;
        let given = self.dword(index);
        let mut lane = self.as_scalar(given);
        if self.range(lane).unsigned > ty.lanes().ilog2() {
            lane = self.int(IntOp::UMin, lane, last_lane);
        }
        let first = self.int(IntOp::Mul, lane, lane_dwords);
        let mut indices: Dwords = (0..lane_dwords).map(|dword| self.int(IntOp::Add, first, dword)).collect();
        for index in indices.chunks_mut(1) {
            self.move_to_scalars(index);
        }
        indices
    }

    fn tuple(&mut self, vector: Value) -> Dwords {
        let mut tuple = self.row(vector);
        self.move_to_tuple(&mut tuple);
        tuple
    }

    pub(super) fn indexed_read(&mut self, [vector, index]: [Value; 2]) -> Dwords {
        let tuple = self.tuple(vector);
        let indices = self.dword_indices(vector, index);
        let lane = self.fresh_row(File::Vector, indices.len());
        for (&dword, &index) in lane.iter().zip(&indices) {
            self.insts.push(Inst::new(IndexedRead, Mods::default(), &[&[dword]], &[&tuple, &[index]]));
        }
        lane
    }

    pub(super) fn indexed_write(&mut self, [vector, element, index]: [Value; 3]) -> Dwords {
        let mut tuple = self.tuple(vector);
        for (dword, index) in self.row(element).into_iter().zip(self.dword_indices(vector, index)) {
            let dword = self.in_vector(dword);
            let updated = self.fresh_row(File::Vector, tuple.len());
            self.insts.push(Inst::new(IndexedWrite, Mods::default(), &[&updated], &[&[dword], &[index], &tuple]));
            tuple = updated;
        }
        tuple
    }
}
