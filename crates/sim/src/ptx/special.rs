//! The special registers that stay the same for a thread's whole life.
//!
//! The simulated GPU has one multiprocessor, and each block is a cluster of its own.

use super::program::WARP_SIZE;
use crate::bits::low_mask;
use crate::runtime::Machine;

#[derive(Clone, Copy)]
pub(super) struct Special {
    pub bits: u32,
    axis: usize,
    read: fn(&Machine, usize) -> [u32; 3],
}

impl Special {
    pub fn parse(name: &str, component: Option<&str>) -> Option<Special> {
        fn lane(thread: usize) -> u32 {
            (thread % WARP_SIZE) as u32
        }
        fn below(lane: u32) -> u32 {
            low_mask(lane) as u32
        }
        let name = name.strip_prefix('%')?;
        let read: fn(&Machine, usize) -> [u32; 3] = match (name, component) {
            ("tid", Some(_)) => |machine, thread| machine.thread_id(thread),
            ("ntid", Some(_)) => |machine, _| machine.block_size,
            ("ctaid" | "clusterid", Some(_)) => |machine, _| machine.block,
            ("nctaid" | "nclusterid", Some(_)) => |machine, _| machine.grid_size,
            ("cluster_ctaid", Some(_)) => |_, _| [0; 3],
            ("cluster_nctaid", Some(_)) => |_, _| [1; 3],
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
            ("nsmid" | "cluster_nctarank" | "gridid", _) => |_, _| [1; 3],
            ("smid" | "cluster_ctarank" | "is_explicit_cluster", _) => |_, _| [0; 3],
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
