//! What an [`Action`](crate::ptx::program::Action) sees of the warp that runs it.

use super::frame::Frame;
use super::products::Products;
use crate::ptx::program::{Address, Dst, Lanes, Src, WARP_SIZE};
use crate::ptx::units::Units;
use crate::runtime::{FaultKind, Machine, Space};

/// Why a warp gives up its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::ptx) enum Stall {
    /// A test has failed, and the code is likely to try again.
    Polling,
    /// The instruction cannot complete yet, and must be issued again.
    Retry,
}

pub(in crate::ptx) struct Step<'a, 'p> {
    pub(super) frame: &'a mut Frame<'p>,
    pub(super) frame_index: usize,
    pub(super) products: &'a mut Products,
    pub machine: &'a mut Machine,
    pub units: &'a mut Units,
    /// The lane whose registers are meant, and which a fault is blamed on.
    pub lane: usize,
    pub stall: Option<Stall>,
}

impl Step<'_, '_> {
    pub fn thread(&self) -> usize {
        self.frame.first_thread + self.lane
    }

    /// The position of the warp in its block.
    pub fn warp(&self) -> usize {
        self.frame.first_thread / WARP_SIZE
    }

    pub fn get(&self, src: Src) -> u64 {
        self.frame.read(src)[self.lane]
    }

    pub fn set(&mut self, dst: Dst, value: u64) {
        self.frame.write_lane(dst, self.lane, value);
    }

    /// The space that an address operand falls in, and the address there.
    pub fn address(&self, address: Address) -> (Space, u64) {
        self.machine.memory.width().resolve(address.space, self.frame.address(address, self.lane))
    }

    pub fn shared_address(&self, address: Address) -> Result<u64, FaultKind> {
        match self.address(address) {
            (Space::Shared, address) => Ok(address),
            (space, address) => Err(FaultKind::Undefined(format!("{address:#x} is in {space} memory, not shared"))),
        }
    }

    /// An operand that every lane must agree on.
    pub fn uniform(&mut self, src: Src) -> Result<u64, FaultKind> {
        let values = self.frame.read(src);
        let Some(lane) = values.iter().position(|&value| value != values[0]) else { return Ok(values[0]) };
        self.lane = lane;
        Err(FaultKind::Undefined("the threads of the warp differ on an operand that must be the same in all".into()))
    }

    pub fn registers(&self, srcs: &[Src]) -> Vec<&Lanes> {
        srcs.iter().map(|&src| self.frame.read(src)).collect()
    }

    pub fn set_registers(&mut self, dsts: &[Dst], values: &[Lanes]) {
        for (&dst, values) in dsts.iter().zip(values) {
            self.frame.write(dst, u32::MAX, values);
        }
    }
}
