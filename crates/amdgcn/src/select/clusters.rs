//! The ids of work-groups and of their clusters, in the trap handler's SGPRs (CDNA5 ISA, "SGPR Initialization").
//!
//! In a launch with clusters, the registers that RDNA4 has for a work-group's ids hold its cluster's. One more has the
//! work-group's place in the cluster, and means nothing in a launch without them.

use warpsmith_ir::IntPredicate;

use super::Selector;
use super::dwords::IntOp;
use crate::abi::Inputs;
use crate::bounds::Clusters;
use crate::builtin::InCluster;
use crate::isa::Opcode::{SCmpU32, SCselectB32, SGetregB32};
use crate::isa::forms::scalar_predicate;
use crate::machine::{Dword, Physical};
use crate::processor::Features;

/// Two fields of the hardware register `IB_STS2`: the cluster's slot, which is 0 for none, and the flat id in it.
const CLUSTER_SLOT: i32 = 28 | 6 << 6 | 3 << 11;
const FLAT_ID: i32 = 28 | 21 << 6 | 3 << 11;
/// Of each field of [`Physical::IN_CLUSTER`].
const FIELD_BITS: u32 = 4;

impl Selector<'_> {
    /// The id that the hardware gives along the axis of this input.
    pub(super) fn architected_id(&mut self, input: Inputs) -> Dword {
        match input {
            Inputs::GROUP_X => self.snapshot(Physical::GROUP_X.into()),
            _ => self.field(Physical::GROUP_Y_Z.into(), if input == Inputs::GROUP_Y { 0 } else { 16 }, 16, false),
        }
    }

    /// Nothing moves past the reading of a hardware register, so a kernel does that before all else.
    pub(super) fn read_cluster_slot(&mut self) {
        if self.subtarget.has(Features::CLUSTERS) && self.analyses.bounds.clusters == Clusters::Unknown {
            self.incoming.cluster_slot = Some(self.control(SGetregB32, CLUSTER_SLOT)[0]);
        }
    }

    pub(super) fn group_id(&mut self, input: Inputs) -> Dword {
        let given = self.architected_id(input);
        let clusters = self.analyses.bounds.clusters;
        if !self.subtarget.has(Features::CLUSTERS) || clusters == Clusters::None {
            return given;
        }
        let axis = (input.bits() / Inputs::GROUP_X.bits()).ilog2() as usize;
        let highest = self.in_cluster(InCluster::HighestId(axis));
        let size = self.int(IntOp::Add, highest, 1);
        let first = self.int(IntOp::Mul, given, size);
        let place = self.in_cluster(InCluster::Id(axis));
        let id = self.int(IntOp::Add, first, place);
        if clusters != Clusters::Unknown {
            return id;
        }
        let slot = self.incoming.cluster_slot.unwrap_or_else(|| self.control(SGetregB32, CLUSTER_SLOT)[0]);
        self.alu_for_scc(SCmpU32, scalar_predicate(IntPredicate::Eq).into(), &[slot.into(), 0.into()]);
        emit!(self, SCselectB32, given, id).dword()
    }

    pub(super) fn in_cluster(&mut self, what: InCluster) -> Dword {
        let index = match (what, self.analyses.bounds.clusters) {
            (_, Clusters::None) => return Dword::ZERO,
            (InCluster::Id(axis), Clusters::OfSize(sizes)) if sizes[axis] == 1 => return Dword::ZERO,
            (InCluster::HighestId(axis), Clusters::OfSize(sizes)) => return (sizes[axis] - 1).into(),
            (InCluster::FlatId, _) => return self.control(SGetregB32, FLAT_ID)[0],
            (InCluster::Id(axis), _) => axis,
            (InCluster::HighestId(axis), _) => 3 + axis,
            (InCluster::HighestFlatId, _) => 6,
        };
        self.field(Physical::IN_CLUSTER.into(), FIELD_BITS * index as u32, FIELD_BITS, false)
    }
}
