//! Disjoint sets of virtual registers.

use warpsmith_ir::PrimaryMap;

use crate::machine::{MachineFunction, Reg};

pub struct Webs {
    parents: PrimaryMap<Reg, Reg>,
}

impl Webs {
    pub fn new(function: &MachineFunction) -> Self {
        Self { parents: function.files.keys().collect() }
    }

    /// The register that stands for a web.
    pub fn root(&mut self, mut reg: Reg) -> Reg {
        while self.parents[reg] != reg {
            self.parents[reg] = self.parents[self.parents[reg]];
            reg = self.parents[reg];
        }
        reg
    }

    pub fn join(&mut self, regs: impl IntoIterator<Item = Reg>) {
        let mut regs = regs.into_iter();
        let Some(first) = regs.next() else { return };
        let root = self.root(first);
        for reg in regs {
            let other = self.root(reg);
            self.parents[other] = root;
        }
    }
}
