//! Which value each register holds at one point of the splitter's walk.

use warpsmith_ir::SecondaryMap;

use super::Placed;
use crate::machine::{Reg, Registers};

pub struct RegisterFile {
    allowed: Registers,
    taken: Registers,
    holders: [Option<Reg>; 256],
    numbers: SecondaryMap<Reg, Option<u8>>,
}

impl RegisterFile {
    pub fn new(allowed: Registers) -> Self {
        Self { allowed, taken: Registers::default(), holders: [None; 256], numbers: SecondaryMap::new() }
    }

    pub fn free(&self) -> Registers {
        self.allowed - self.taken
    }

    pub fn holder(&self, number: u32) -> Option<Reg> {
        self.holders[number as usize]
    }

    pub fn number_of(&self, value: Reg) -> u32 {
        self.numbers[value].expect("a live value has a register").into()
    }

    pub fn put(&mut self, value: Reg, number: u32) {
        self.taken |= Registers::only(number);
        self.holders[number as usize] = Some(value);
        self.numbers[value] = Some(number as u8);
    }

    pub fn release(&mut self, value: Reg) {
        if let Some(number) = self.numbers[value].take() {
            self.taken = self.taken - Registers::only(number.into());
            self.holders[usize::from(number)] = None;
        }
    }

    /// In the order of the values.
    pub fn contents(&self) -> Vec<Placed> {
        let mut placed: Vec<Placed> = self.taken.numbers().filter_map(|at| Some((self.holder(at)?, at))).collect();
        placed.sort_unstable();
        placed
    }

    /// Leaves every register free.
    pub fn take(&mut self) -> Vec<Placed> {
        let placed = self.contents();
        for &(value, _) in &placed {
            self.release(value);
        }
        placed
    }
}
