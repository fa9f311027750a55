//! The special registers that stay the same for a thread's whole life.
//!
//! The simulated GPU has one multiprocessor.

use super::program::WARP_SIZE;
use crate::bits::low_mask;
use crate::runtime::{Machine, Memory};

#[derive(Clone, Copy)]
pub(super) struct Special {
    pub bits: u32,
    axis: usize,
    read: fn(&Machine, usize) -> [u32; 3],
}

fn shared_base(machine: &Machine) -> u32 {
    machine.cluster_rank() as u32 * Memory::RANK_STRIDE as u32
}

impl Special {
    /// What the block's place in its cluster adds to the address of a shared variable. No PTX names it.
    pub const SHARED_BASE: Special = Special { bits: 32, axis: 0, read: |machine, _| [shared_base(machine); 3] };
    /// The address of the block's dynamic shared memory.
    pub const DYNAMIC_SHARED: Special = Special {
        bits: 32,
        axis: 0,
        read: |machine, _| [shared_base(machine) + machine.memory.dynamic_shared() as u32; 3],
    };

    pub fn parse(name: &str, component: Option<&str>) -> Option<Special> {
        fn lane(thread: usize) -> u32 {
            (thread % WARP_SIZE) as u32
        }
        fn below(lane: u32) -> u32 {
            low_mask(lane) as u32
        }
        fn in_clusters(machine: &Machine, blocks: [u32; 3]) -> [u32; 3] {
            [0, 1, 2].map(|axis| blocks[axis] / machine.cluster_size[axis])
        }
        let name = name.strip_prefix('%')?;
        let read: fn(&Machine, usize) -> [u32; 3] = match (name, component) {
            ("tid", Some(_)) => |machine, thread| machine.thread_id(thread),
            ("ntid", Some(_)) => |machine, _| machine.block_size,
            ("ctaid", Some(_)) => |machine, _| machine.block,
            ("nctaid", Some(_)) => |machine, _| machine.grid_size,
            ("clusterid", Some(_)) => |machine, _| in_clusters(machine, machine.block),
            ("nclusterid", Some(_)) => |machine, _| in_clusters(machine, machine.grid_size),
            ("cluster_ctaid", Some(_)) => {
                |machine, _| [0, 1, 2].map(|axis| machine.block[axis] % machine.cluster_size[axis])
            }
            ("cluster_nctaid", Some(_)) => |machine, _| machine.cluster_size,
            (_, Some(_)) => return None,
            ("laneid", _) => |_, thread| [lane(thread); 3],
            ("warpid", _) => |_, thread| [(thread / WARP_SIZE) as u32; 3],
            ("nwarpid", _) => |_, _| [64; 3],
            ("lanemask_eq", _) => |_, thread| [1 << lane(thread); 3],
            ("lanemask_lt", _) => |_, thread| [below(lane(thread)); 3],
            ("lanemask_le", _) => |_, thread| [below(lane(thread) + 1); 3],
            ("lanemask_ge", _) => |_, thread| [!below(lane(thread)); 3],
            ("lanemask_gt", _) => |_, thread| [!below(lane(thread) + 1); 3],
            ("dynamic_smem_size", _) => |machine, _| [machine.dynamic_shared_size; 3],
            ("cluster_ctarank", _) => |machine, _| [machine.cluster_rank() as u32; 3],
            ("cluster_nctarank", _) => |machine, _| [machine.cluster().len() as u32; 3],
            ("is_explicit_cluster", _) => |machine, _| [(machine.cluster().len() > 1).into(); 3],
            ("nsmid" | "gridid", _) => |_, _| [1; 3],
            ("smid", _) => |_, _| [0; 3],
            _ if is_numbered(name, "envreg", 32) || is_numbered(name, "pm", 8) => |_, _| [0; 3],
            _ => return None,
        };
        let bits = match name {
            "gridid" => 64,
            "is_explicit_cluster" => 1,
            _ => 32,
        };
        let axis =
            component.map_or(Some(0), |component| ["x", "y", "z", "w"].iter().position(|it| *it == component))?;
        Some(Special { bits, axis, read })
    }

    pub fn read(self, machine: &Machine, thread: usize) -> u64 {
        (self.read)(machine, thread).get(self.axis).map_or(0, |&value| value.into())
    }
}

fn is_numbered(name: &str, prefix: &str, count: u32) -> bool {
    name.strip_prefix(prefix).and_then(|number| number.parse::<u32>().ok()).is_some_and(|number| number < count)
}
