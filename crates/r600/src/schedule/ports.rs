//! Bank swizzles. A bundle reads its registers over three cycles, in each of which each channel gives up one register,
//! and an operation's swizzle says which of its sources is read in which cycle.

/// The cycle of each source, by the swizzle's number.
const VECTOR: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 2, 0], [1, 0, 2], [2, 0, 1], [2, 1, 0]];
const TRANS: [[usize; 3]; 4] = [[2, 1, 0], [1, 2, 2], [2, 1, 2], [2, 2, 1]];

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Read {
    #[default]
    Nothing,
    /// `name` tells the registers of a channel apart, and is never zero.
    Register {
        name: u32,
        channel: u8,
    },
    Forwarded,
    Constant,
}

#[derive(Clone, Copy, Default)]
pub struct Demand {
    pub reads: [Read; 3],
    pub is_trans: bool,
}

/// The register that each channel gives in each cycle.
type Ports = [[u32; 4]; 3];

/// Finds a swizzle for each operation, if there is a choice that lets all read what they need.
pub fn assign(demands: &[Demand], swizzles: &mut [u8]) -> bool {
    is_plausible(demands) && search(demands, swizzles, Ports::default())
}

/// No channel is asked for more than three registers. This spares most searches that would fail.
fn is_plausible(demands: &[Demand]) -> bool {
    let mut seen = [[0; 3]; 4];
    demands.iter().flat_map(|demand| demand.reads).all(|read| match read {
        Read::Register { name, channel } => {
            let entry = seen[usize::from(channel)].iter_mut().find(|known| **known == name || **known == 0);
            let Some(entry) = entry else { return false };
            *entry = name;
            true
        }
        _ => true,
    })
}

fn search(demands: &[Demand], swizzles: &mut [u8], ports: Ports) -> bool {
    let Some((demand, rest)) = demands.split_first() else { return true };
    let choices: &[[usize; 3]] = if demand.is_trans { &TRANS } else { &VECTOR };
    let mut tried = [Ports::default(); 6];
    let mut count = 0;
    for (cycles, swizzle) in choices.iter().zip(0..) {
        let Some(after) = demand.reserve(cycles, ports).filter(|after| !tried[..count].contains(after)) else {
            continue;
        };
        if search(rest, &mut swizzles[1..], after) {
            swizzles[0] = swizzle;
            return true;
        }
        tried[count] = after;
        count += 1;
    }
    false
}

impl Demand {
    fn reserve(&self, cycles: &[usize; 3], mut ports: Ports) -> Option<Ports> {
        // The trans slot spends its first cycles on its constants, and has two at most.
        let first_cycle =
            if self.is_trans { self.reads.iter().filter(|&&read| read == Read::Constant).count() } else { 0 };
        for (index, (&read, &cycle)) in self.reads.iter().zip(cycles).enumerate() {
            match read {
                Read::Register { .. } | Read::Forwarded if cycle < first_cycle => return None,
                // A second source that repeats the first comes with it.
                Read::Register { .. } if index == 1 && read == self.reads[0] && !self.is_trans => {}
                Read::Register { name, channel } => {
                    let port = &mut ports[cycle][usize::from(channel)];
                    if ![0, name].contains(port) {
                        return None;
                    }
                    *port = name;
                }
                _ => {}
            }
        }
        (first_cycle < 3).then_some(ports)
    }
}
