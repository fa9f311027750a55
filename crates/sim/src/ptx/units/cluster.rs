//! The barrier of a cluster, at which a warp arrives and later waits.

use rustc_hash::FxHashSet;

use super::Units;
use crate::ptx::WARP_SIZE;
use crate::runtime::{FaultKind, Machine, SyncObject};

/// Warps are known by their block's position and their own.
#[derive(Default)]
pub(super) struct ClusterBarrier {
    /// In the present phase.
    arrived: FxHashSet<(usize, usize)>,
    exited: usize,
}

impl Units {
    fn cluster_barrier(&mut self, machine: &Machine) -> &mut ClusterBarrier {
        self.cluster_barriers.entry(machine.cluster().start).or_default()
    }

    pub fn arrive_in_cluster(&mut self, machine: &mut Machine, warp: usize) -> Result<(), FaultKind> {
        if self.is_eager {
            return Err(FaultKind::Unsupported("a cluster's barrier in inline assembly".into()));
        }
        if !self.cluster_barrier(machine).arrived.insert((machine.resident(), warp)) {
            return Err(FaultKind::Undefined("a warp arrives twice at one phase of its cluster's barrier".into()));
        }
        let object = SyncObject::ClusterBarrier(machine.cluster().start);
        if let Some(sanitizer) = machine.memory.sanitizer() {
            sanitizer.release(warp * WARP_SIZE, object);
        }
        self.complete_cluster_phase(machine);
        Ok(())
    }

    /// Whether the phase that the warp arrived in is over.
    pub fn wait_in_cluster(&mut self, machine: &mut Machine, warp: usize) -> bool {
        let is_over = !self.cluster_barrier(machine).arrived.contains(&(machine.resident(), warp));
        let object = SyncObject::ClusterBarrier(machine.cluster().start);
        if let Some(sanitizer) = machine.memory.sanitizer().filter(|_| is_over) {
            sanitizer.acquire_completed(warp * WARP_SIZE, object);
        }
        is_over
    }

    /// The barrier no longer waits for a warp that has ended.
    pub fn exit_warp(&mut self, machine: &mut Machine, warp: usize) {
        let barrier = self.cluster_barrier(machine);
        barrier.arrived.remove(&(machine.resident(), warp));
        barrier.exited += 1;
        self.complete_cluster_phase(machine);
    }

    fn complete_cluster_phase(&mut self, machine: &mut Machine) {
        let cluster = machine.cluster();
        let warps = cluster.len() * machine.threads_per_block().div_ceil(WARP_SIZE);
        let barrier = self.cluster_barrier(machine);
        if barrier.arrived.len() + barrier.exited < warps {
            return;
        }
        barrier.arrived.clear();
        self.phases += 1;
        if let Some(sanitizer) = machine.memory.sanitizer() {
            sanitizer.complete_phase(SyncObject::ClusterBarrier(cluster.start));
        }
    }
}
